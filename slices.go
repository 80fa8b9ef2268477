package activation

import "github.com/activation/activation/internal/engine"

// Map sets dst to op(x). It is for inference code that works on plain slices, with no tensors or
// graph.
//
// Map, [MapGrad], [MapBias] and [MapGate] give the same bits as the op's Do. They run only on the
// calling goroutine, and allocate nothing after an op's first use. Making an op takes microseconds,
// so make it once, outside any loop.
//
// dst may be the same slice as an input. It is an error if it partly overlaps one, or if the
// lengths do not match. Softmax and LogSoftmax treat the whole slice as one row, whatever their
// axis.
func Map[T float32 | float64](op Op, dst, x []T) error {
	return engine.OnSlices(op.forSlices().Value, dst, x)
}

// MapGrad is like [Map], but sets dst to the gradient of x, given the upstream gradient grad.
//
// For Softmax on a long row, the last bits may differ from those in a graph that [Grad] has built,
// because that graph computes the gradient from Softmax's output and not from x.
func MapGrad[T float32 | float64](op Op, dst, grad, x []T) error {
	return engine.OnSlices(op.forSlices().Grad, dst, grad, x)
}

// MapBias is like [Map], but sets dst to op(x + bias). x is a sequence of rows of len(bias)
// elements, and the bias is added to each. Softmax and LogSoftmax normalize each of those rows.
func MapBias[T float32 | float64](op Op, dst, x, bias []T) error {
	return engine.BiasOnSlices(op.forSlices(), dst, x, bias)
}

// MapGate is like [Map], but sets dst to op(gate)·value. The op must be elementwise.
func MapGate[T float32 | float64](op Op, dst, gate, value []T) error {
	return engine.OnSlices(op.forSlices().Gate, dst, gate, value)
}

// forSlices returns the ops that the Map functions run. For the zero Op, each of them returns an
// error.
func (o *Op) forSlices() *engine.SliceOps {
	if o.slices == nil {
		return &engine.SliceOps{Value: undefined, Grad: undefined, Biased: undefined, Gate: undefined}
	}
	return o.slices.Ops()
}
