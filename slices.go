package activation

import "github.com/activation/activation/internal/engine"

// Map sets dst to op(x). It is for inference loops that have no tensors.
//
// Like [MapGrad], [MapBias] and [MapGate], it gives the bits of the op's Do, runs on the
// calling goroutine alone, and allocates nothing after an op's first use. Making an op costs
// microseconds, so that belongs outside the loop.
//
// dst may be any input of its own length. A partial overlap, or a wrong length, is an
// error. Softmax and LogSoftmax take the slice as one row, whatever their axis.
func Map[T float32 | float64](op Op, dst, x []T) error {
	return engine.OnSlices(op.forSlices().Value, dst, x)
}

// MapGrad is [Map] for the op's gradient, given the incoming one. For Softmax on a long row,
// a graph from [Grad] computes that from the output, and its last bits differ.
func MapGrad[T float32 | float64](op Op, dst, grad, x []T) error {
	return engine.OnSlices(op.forSlices().Grad, dst, grad, x)
}

// MapBias is [Map] for op(x + bias), where x is rows of len(bias). Softmax and LogSoftmax work on each of those rows.
func MapBias[T float32 | float64](op Op, dst, x, bias []T) error {
	return engine.BiasOnSlices(op.forSlices(), dst, x, bias)
}

// MapGate is [Map] for op(gate)·value, with an elementwise op.
func MapGate[T float32 | float64](op Op, dst, gate, value []T) error {
	return engine.OnSlices(op.forSlices().Gate, dst, gate, value)
}

func (o *Op) forSlices() *engine.SliceOps {
	if o.slices == nil {
		return &engine.SliceOps{Value: undefined, Grad: undefined, Biased: undefined, Gate: undefined}
	}
	return o.slices.Ops()
}
