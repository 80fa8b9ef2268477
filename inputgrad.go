package activation

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/backprop"
)

// InputGrad returns d cost/dx as ordinary nodes, which InputGrad and G.Grad can then
// differentiate through. Gradient penalties and physics-informed networks need
// that, and calling G.Grad twice gives wrong values without an error.
//
// The cost is a scalar, and x is any node that it depends on. Call InputGrad as
// often as needed, and then G.Grad once, on the final cost. An activation has
// derivatives up to order 16.
//
// The result is right, and so is every derivative of it, or the call that would be
// wrong returns an error that names the op. That holds for this package's ops and for
// Gorgonia's own. Any other op needs a right SymDiff.
func InputGrad(cost, x *G.Node) (dx *G.Node, err error) {
	dx, err = backprop.Gradient(cost, x)
	return dx, errors.WithMessage(err, "activation: InputGrad")
}
