package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// SoftmaxCrossEntropy returns −Σ target·[LogSoftmax](logits) for each row, within
// 8 ULP. The result has the shape of logits without the axis, so a vector gives a
// scalar. For the loss of a whole batch, use [MeanCrossEntropy].
//
// A float target is shaped like the logits, need not sum to 1, and is differentiable.
// A term whose target is 0 is 0, even at a logit of −Inf. So a row whose target is all 0
// has a loss of 0, and its logits a gradient of 0, whatever they hold.
//
// An Int, Int32, Int64 or Uint8 target holds one class for each row. A negative class
// marks padding: that row's loss and gradient are exactly 0. A class past the last is an
// error when the graph runs.
func SoftmaxCrossEntropy(logits, target *G.Node, axis int) (*G.Node, error) {
	if engine.HoldsClasses(target) {
		return engine.ClassCrossEntropy(axisOf(float64(axis))).Apply(logits, target)
	}
	return engine.SoftmaxCrossEntropy(axisOf(float64(axis))).Apply(logits, target)
}

// MeanCrossEntropy returns the loss of a batch as a scalar, within 8 ULP. It is PyTorch's
// cross_entropy with the default reduction, for both kinds of target that
// [SoftmaxCrossEntropy] takes. It sums in float64, and never expands classes.
//
// For classes, the rows' losses are divided by the summed weight of the rows that are not
// padding. For probabilities, they are divided by the number of rows. Where that divisor
// is 0, the loss and its gradient are 0.
func MeanCrossEntropy(logits, target *G.Node, axis int, options ...LossOption) (*G.Node, error) {
	var all kernel.MeanOptions
	for _, o := range options {
		if o.set != nil {
			o.set(&all)
		}
	}
	return engine.MeanCrossEntropy(logits, target, axisOf(float64(axis)), all).Apply(logits, target)
}

// A LossOption is a setting of [MeanCrossEntropy], which reports a bad one. The zero
// value changes nothing.
type LossOption struct{ set func(*kernel.MeanOptions) }

// WithSmoothing mixes the target with the uniform distribution over the classes, which
// gets the share epsilon. That is from 0 to 1, and not so small that it passes the limit
// of [WithClassWeights].
func WithSmoothing(epsilon float64) LossOption {
	return LossOption{set: func(o *kernel.MeanOptions) { o.Smoothing = epsilon }}
}

// WithClassWeights multiplies each class's terms by its weight. There is one weight for
// each class, which is finite and at least 0.
//
// The least positive weight over the greatest must be at least 1e-32 for float32 logits, and
// 1e-280 for float64. With smoothing, that is after it is multiplied by epsilon over the number of classes.
func WithClassWeights(weights ...float64) LossOption {
	weights = append([]float64{}, weights...) // never nil, which would mean no weights
	return LossOption{set: func(o *kernel.MeanOptions) { o.Weights = weights }}
}

// WithIgnoredClass makes the rows of a class padding, as those of a negative class are.
// The class may be past the last, as 255 often is in Uint8 labels. Each such option adds
// a class. It is an error for a target of probabilities.
func WithIgnoredClass(class int) LossOption {
	return LossOption{set: func(o *kernel.MeanOptions) { o.Ignored = append(o.Ignored, int64(class)) }}
}

// SigmoidCrossEntropy returns −t·log σ(x) − (1 − t)·log σ(−x) for each logit x and
// its target t, where σ is the sigmoid. It is within 8 ULP for targets between 0 and 1.
//
// The target has the shape of logits, and is differentiable. A term whose weight is 0
// is 0, even at an infinite logit.
func SigmoidCrossEntropy(logits, target *G.Node) (*G.Node, error) {
	return engine.SigmoidCrossEntropy.Apply(logits, target)
}
