package engine

import (
	"fmt"
	"slices"
	"testing"

	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// FuzzSlopeShape compares the rules for a slope's shape with an independent implementation. The fuzzer
// gives a shape as a string with one byte for each length.
func FuzzSlopeShape(f *testing.F) {
	f.Add([]byte{2, 3, 4}, []byte{3, 1}, []byte{2}, false)
	f.Add([]byte{2, 3, 4}, []byte{12}, []byte{}, false)
	f.Add([]byte{2, 3, 4}, []byte{4, 3}, []byte{0, 0}, false)
	f.Add([]byte{2, 0, 4}, []byte{1, 4}, []byte{}, true)
	f.Add([]byte{3}, []byte{}, []byte{255, 7}, false)
	f.Fuzz(func(t *testing.T, xBytes, slopeBytes, axisBytes []byte, onnx bool) {
		ints := func(b []byte, mod int) (s []int) {
			for _, v := range b[:min(len(b), 5)] {
				s = append(s, int(int8(v))%mod)
			}
			return s
		}
		x, slope, axes := ints(xBytes, 6), ints(slopeBytes, 13), ints(axisBytes, 7)
		if slices.ContainsFunc(append(slices.Clone(x), slope...), func(n int) bool { return n < 0 }) {
			t.Skip()
		}
		rule, valid := Broadcast(SharedAxes(axes)), sharedShapeFits(x, slope, axes)
		if onnx {
			rule, valid = TrailingAxes{}, len(slope) <= len(x)
			for i := 1; valid && i <= len(slope); i++ {
				valid = slope[len(slope)-i] == 1 || slope[len(slope)-i] == x[len(x)-i]
			}
		}
		o, _, slopeGrad := PReLU(rule)
		xs, slopes := tensor.NewDense(tensor.Float64, x), tensor.NewDense(tensor.Float64, slope)
		_, err := o.Do(xs, slopes)
		_, sumErr := slopeGrad.Do(xs, xs, slopes)
		if (err == nil) != valid || (sumErr == nil) != valid {
			t.Errorf("%v on %v and %v: got %v and %v, but valid is %v", o, x, slope, err, sumErr, valid)
		}
	})
}

func sharedShapeFits(x, slope, axes []int) bool {
	want := slices.Clone(x)
	if len(x) > 1 {
		want[0] = 1
	}
	for _, axis := range axes {
		if axis < -len(x) || axis >= len(x) {
			return false
		}
		want[(axis+len(x))%len(x)] = 1
	}
	squeeze := func(s ...int) string {
		return fmt.Sprint(slices.DeleteFunc(slices.Clone(s), func(n int) bool { return n == 1 }))
	}
	return slices.Contains([]string{"[]", squeeze(want...), squeeze(kernel.Size(want))}, squeeze(slope...))
}
