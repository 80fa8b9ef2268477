package engine

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// This file fuses two ops of a backward pass. A [Parametric] such as PReLU needs the gradient of x and
// the gradients of the parameters. Both come from the same inputs, so one pass over memory can compute
// both. A Gorgonia op has only one result, so the fused op writes its second result to an extra input.
// Package backprop decides when to use the fused op.

// A paramGradKernel computes the gradients of a Parametric's parameters. It remembers which
// derivative they belong to, so that [Fused] can recognize the matching gradient of x.
type paramGradKernel struct {
	totalsKernel
	function   *Parametric
	derivative derivative
	broadcast  Broadcast
}

// Fused returns an op that computes both dx and dparams in one pass, and reports whether there is such
// an op. There is one if they are the gradients of x and of the parameters for the same use of a Parametric.
//
// The op returns dx. It takes the inputs of dx and then a buffer, to which it writes dparams.
func Fused(dx, dparams *Value) (*Op, bool) {
	k, ok := dparams.Op.kernel.(paramGradKernel)
	if !ok || !slices.Equal(dx.Inputs, dparams.Inputs) {
		return nil, false
	}
	ofDx, both := k.derivative, k.derivative
	ofDx.order, ofDx.results, both.results = ofDx.order+1, forEachElement, totalsAndNextOrder
	// Ops are made anew for each use, so they are compared by their labels.
	if dx.Op.label != k.function.label(ofDx, k.broadcast) {
		return nil, false
	}
	return dx.Op.withInput("WithTotals", inputBuffer, byDtype(k.function.program(both), runFused[float32], runFused[float64])), true
}

var inputBuffer = input{name: "the buffer", role: roleBuffer, form: anyShape, noGrad: true}

func runFused[T kernel.Float](both *kernel.Map, c *Call) error {
	buffer := &c.in[c.op.find(roleBuffer)]
	if want := both.Totals() * c.pairing.Count; buffer.Size() != want {
		return errors.Errorf("the totals have %d elements, want %d", buffer.Size(), want)
	}
	runWithTotals[T](both, c, buffer, &c.out)
	return nil
}
