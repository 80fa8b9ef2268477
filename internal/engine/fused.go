package engine

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// This file has the one op with two results. The backward pass of a [Parametric] such as PReLU
// needs the gradient of x and the gradients of the parameters. Both come from the same inputs, so
// one pass over memory can compute both. Package backprop decides when to use that op.

// A paramGradKernel computes the gradients of a Parametric's parameters. It remembers which
// derivative they belong to, so that [Fused] can recognize the matching gradient of x.
type paramGradKernel struct {
	totalsKernel
	function   *Parametric
	derivative derivative
	broadcast  Broadcast
}

// Fused returns an op that computes two values in one pass, and reports whether there is such an op.
// There is one if dx is the gradient of a Parametric's x, and dparams holds the gradients of its parameters.
//
// The op returns dx. It takes the inputs of dx and then a buffer, to which it writes dparams.
func Fused(dx, dparams *Value) (*Op, bool) {
	k, ok := dparams.Op.kernel.(paramGradKernel)
	if !ok || !slices.Equal(dx.Inputs, dparams.Inputs) {
		return nil, false
	}
	inX, both := k.derivative, k.derivative
	inX.order, inX.results, both.results = inX.order+1, forEachElement, totalsAndNextOrder
	if dx.Op.label != k.function.label(inX, k.broadcast) {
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
