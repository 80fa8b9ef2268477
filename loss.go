package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// SoftmaxCrossEntropy returns −Σ target·[LogSoftmax](logits) for each row along the axis, within 8
// ULP. The result has the shape of logits without that axis, so a vector gives a scalar. For the
// loss of a whole batch, use [MeanCrossEntropy].
//
// There are two kinds of target.
//
// A float target holds probabilities, and has the shape of logits. Its rows need not sum to 1, and
// the loss is differentiable in it. A term whose target is 0 is 0, even if its logit is −Inf. So a
// row whose target is all 0 has a loss of 0 and gives its logits a gradient of 0, whatever their
// values.
//
// An Int, Int32, Int64 or Uint8 target holds one class index for each row. A negative class marks
// the row as padding, and its loss and gradient are exactly 0. A class beyond the last one is an
// error when the graph runs.
func SoftmaxCrossEntropy(logits, target *G.Node, axis int) (*G.Node, error) {
	if engine.HoldsClasses(target) {
		return engine.ClassCrossEntropy(axisOf(float64(axis))).Apply(logits, target)
	}
	return engine.SoftmaxCrossEntropy(axisOf(float64(axis))).Apply(logits, target)
}

// MeanCrossEntropy returns the mean cross-entropy of a batch as a scalar, within 8 ULP. It matches
// PyTorch's cross_entropy with the default reduction, and takes both kinds of target that
// [SoftmaxCrossEntropy] does. It sums in float64, and never expands class indexes into one-hot
// rows.
//
// For a target of classes, the sum of the rows' losses is divided by the number of rows that are
// not padding or, with [WithClassWeights], by the sum of those rows' weights. For a target of
// probabilities, it is divided by the number of rows. If that divisor is 0, the loss and its
// gradient are 0.
func MeanCrossEntropy(logits, target *G.Node, axis int, options ...LossOption) (*G.Node, error) {
	var all kernel.MeanOptions
	for _, o := range options {
		if o.set != nil {
			o.set(&all)
		}
	}
	return engine.MeanCrossEntropy(logits, target, axisOf(float64(axis)), all).Apply(logits, target)
}

// A LossOption is an option of [MeanCrossEntropy]. If its argument is invalid, MeanCrossEntropy
// returns the error. The zero LossOption changes nothing.
type LossOption struct{ set func(*kernel.MeanOptions) }

// WithSmoothing turns on label smoothing. With C classes, each target probability t becomes
// (1 − epsilon)·t + epsilon/C.
//
// Epsilon must be from 0 to 1. An extremely small positive one is refused: see the limit under
// [WithClassWeights], which applies with equal weights too.
func WithSmoothing(epsilon float64) LossOption {
	return LossOption{set: func(o *kernel.MeanOptions) { o.Smoothing = epsilon }}
}

// WithClassWeights multiplies each class's terms of the loss by that class's weight. There must be
// one weight for each class, and each must be finite and at least 0.
//
// The smallest positive weight divided by the largest must be at least 1e-32 for float32 logits,
// and at least 1e-280 for float64. With smoothing over C classes, that limit applies to the ratio
// times epsilon/C.
func WithClassWeights(weights ...float64) LossOption {
	weights = append([]float64{}, weights...) // The copy is never nil, which would mean no weights.
	return LossOption{set: func(o *kernel.MeanOptions) { o.Weights = weights }}
}

// WithIgnoredClass treats the rows of the given class as padding, like those of a negative class.
// The class may be beyond the last one, as 255 often is in Uint8 labels. Repeat the option to
// ignore several classes. It is an error to use it with a target of probabilities.
func WithIgnoredClass(class int) LossOption {
	return LossOption{set: func(o *kernel.MeanOptions) { o.Ignored = append(o.Ignored, int64(class)) }}
}

// SigmoidCrossEntropy returns the binary cross-entropy −t·log σ(x) − (1 − t)·log σ(−x), for each
// logit x and its target t, where σ is the sigmoid. It is within 8 ULP for targets between 0 and 1.
//
// The target has the shape of logits, and the loss is differentiable in it. If t or 1 − t is 0, the
// term that it multiplies is 0, even for an infinite logit.
func SigmoidCrossEntropy(logits, target *G.Node) (*G.Node, error) {
	return engine.SigmoidCrossEntropy.Apply(logits, target)
}
