package onnxops

import (
	"testing"
)

// A·B is [19 22; 43 50], in whichever way the two are stored.
func TestGemmWithEverySign(t *testing.T) {
	a, b := [2][]float32{{1, 2, 3, 4}, {1, 3, 2, 4}}, [2][]float32{{5, 6, 7, 8}, {5, 7, 6, 8}}
	for _, alpha := range []float32{-2, 0, 0.5, 1} {
		for _, beta := range []float32{-3, 0, 0.5, 1} {
			for flags := int64(0); flags < 4; flags++ {
				attributes := attrs{
					float("alpha", float64(alpha)), float("beta", float64(beta)),
					{Name: "transA", I: flags / 2}, {Name: "transB", I: flags % 2},
				}
				got, err := run(t, "Gemm", attributes, tensors{dense(a[flags/2], 2, 2), dense(b[flags%2], 2, 2), dense([]float32{1, 10}, 2)})
				check(t, err)
				wantClose(t, got, dense([]float32{19*alpha + beta, 22*alpha + 10*beta, 43*alpha + beta, 50*alpha + 10*beta}, 2, 2), 0)
			}
		}
	}
}
