package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// Softmax returns e^x divided by its sum along an axis, within 4 ULP in every
// element. A negative axis counts from the end. A row is the elements along the axis,
// and no row affects another. Within a row, a larger float32 logit never gets a smaller result.
//
// At a logit of −Inf the probability is exactly 0, and so is the gradient, whatever
// gradient comes in there. A row that is all −Inf, or that holds +Inf or NaN, is NaN.
// [MaskedSoftmax] gives 0 for a row in which every place is masked.
func Softmax(x *G.Node, axis int) (*G.Node, error) { return NewSoftmaxOp(axis).Apply(x) }

// MaskedSoftmax is [Softmax] over the places where a Bool mask is true. It is within 4 ULP too.
//
// The mask lines up with the last axes of x, and is broadcast where its length is 1. So
// masks of shape (T, T), (B, 1, 1, T) and (B, 1, T, T) all serve scores of (B, H, T, T).
// The mask is never copied out to the shape of x. A mask of floats is an error: an additive
// mask marks a kept place with 0, so reading it as true or false would invert it.
//
// A masked place has probability 0 and gradient 0, whatever x and the upstream gradient
// hold there. A row in which nothing is kept is all 0, and so are its derivatives of every order.
func MaskedSoftmax(x, mask *G.Node, axis int) (*G.Node, error) {
	return engine.MaskedSoftmax(axisOf(float64(axis))).Apply(x, mask)
}

// NewSoftmaxOp returns [Softmax] as an op. Its Grad takes (grad, x), like every Op's.
func NewSoftmaxOp(axis int) Op { return newSoftmaxOp(float64(axis), false) }

// LogSoftmax returns the logarithm of [Softmax], within 4 ULP in every element. That
// includes the largest, which may be very near 0. It keeps the order of a row as Softmax does.
func LogSoftmax(x *G.Node, axis int) (*G.Node, error) { return NewLogSoftmaxOp(axis).Apply(x) }

// NewLogSoftmaxOp returns [LogSoftmax] as an op.
func NewLogSoftmaxOp(axis int) Op { return newSoftmaxOp(float64(axis), true) }

func newSoftmaxOp(axis float64, log bool) Op {
	return newOp(engine.Softmax{Axis: axisOf(axis), Log: log})
}

func axisOf(axis float64) engine.Parameter { return engine.AxisNumber.Of("axis", axis+0) } // never −0
