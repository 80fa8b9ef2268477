package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

func init() {
	register1(func(axis float64) Op { return newSoftmaxOp(axis, false) }, -1)
	register1(func(axis float64) Op { return newSoftmaxOp(axis, true) }, -1)
}

// Softmax returns e^x divided by its sum along an axis, within 4 ULP in every
// element. A negative axis counts from the end. A row is the elements along the axis,
// and no row affects another.
//
// −Inf is a mask: its probability is exactly 0, and so is its gradient. A row that is
// all −Inf, or that holds +Inf or NaN, is NaN.
func Softmax(x *G.Node, axis int) (*G.Node, error) { return NewSoftmaxOp(axis).Apply(x) }

// NewSoftmaxOp returns [Softmax] as an op. Its Grad takes (grad, x), like every Op's.
func NewSoftmaxOp(axis int) Op { return newSoftmaxOp(float64(axis), false) }

// LogSoftmax returns the logarithm of [Softmax], within 4 ULP in every element. That
// includes the largest, which may be very near 0.
func LogSoftmax(x *G.Node, axis int) (*G.Node, error) { return NewLogSoftmaxOp(axis).Apply(x) }

// NewLogSoftmaxOp returns [LogSoftmax] as an op.
func NewLogSoftmaxOp(axis int) Op { return newSoftmaxOp(float64(axis), true) }

func newSoftmaxOp(axis float64, log bool) Op {
	return newOp(engine.Softmax{Axis: axisOf(axis), Log: log})
}

func axisOf(axis float64) engine.Parameter { return engine.AxisNumber.Of("axis", axis+0) } // never −0
