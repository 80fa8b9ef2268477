package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// SoftmaxCrossEntropy returns −Σ target·[LogSoftmax](logits) for each row, within
// 8 ULP. The result has the shape of logits without the axis, so a vector gives a
// scalar. G.Mean does the rest.
//
// A float target is shaped like the logits, need not sum to 1, and is differentiable.
// A term whose target is 0 is 0, even at a logit of −Inf.
//
// An Int, Int32 or Int64 target holds one class for each row. A negative class marks
// padding: that row's loss and gradient are exactly 0, and G.Mean still counts it. A
// class past the last is an error when the graph runs.
func SoftmaxCrossEntropy(logits, target *G.Node, axis int) (*G.Node, error) {
	if engine.HoldsClasses(target) {
		return apply(engine.ClassCrossEntropy(axisOf(float64(axis))), logits, target)
	}
	return apply(engine.SoftmaxCrossEntropy(axisOf(float64(axis))), logits, target)
}

// SigmoidCrossEntropy returns −t·log σ(x) − (1 − t)·log σ(−x) for each logit x and
// its target t, where σ is the sigmoid. It is within 8 ULP for targets between 0 and 1.
//
// The target has the shape of logits, and is differentiable. A term whose weight is 0
// is 0, even at an infinite logit.
func SigmoidCrossEntropy(logits, target *G.Node) (*G.Node, error) {
	return apply(engine.SigmoidCrossEntropy, logits, target)
}
