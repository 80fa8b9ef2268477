package onnxops

import (
	"math"
	"testing"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"gorgonia.org/tensor"
)

// Each layer has one feature and one hidden unit, and all its weights are 1 unless r says otherwise.
func TestRecurrentLayersAtTheExtremes(t *testing.T) {
	for _, c := range []struct {
		op      string
		gates   int
		r       float64
		x, want []float64
	}{
		{"LSTM", 4, 1, []float64{-1.5e9}, []float64{0}},
		{"LSTM", 4, 1, []float64{1.5e9}, []float64{math.Tanh(1)}},
		{"LSTM", 4, nan, []float64{1}, []float64{nan}},
		{"GRU", 3, 1, []float64{-1.5e9}, []float64{-1}},
		{"GRU", 3, inf, []float64{1}, []float64{nan}},
		{"RNN", 1, 1, []float64{inf, 1}, []float64{1, math.Tanh(2)}},
		{"RNN", 1, nan, []float64{1}, []float64{nan}},
	} {
		for _, dtype := range floatDtypes.dtypes {
			in := func(t *tensor.Dense) *tensor.Dense { return arithmetics[tensor.Float64].cast(t, dtype) }
			w := tensor.Ones(tensor.Float64, 1, c.gates, 1)
			r := mapped(w, func(float64) float64 { return c.r })
			got, err := run(t, c.op, attrs{&onnx.AttributeProto{Name: "hidden_size", I: 1}}, tensors{in(dense(c.x, len(c.x), 1, 1)), in(w), in(r)})
			check(t, err)
			wantClose(t, got, in(dense(c.want, len(c.x), 1, 1, 1)), 1e-7)
		}
	}
}
