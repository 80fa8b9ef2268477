package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A GradOp is the backward pass of an activation for one of its inputs. It takes
// the incoming gradient first, and then the activation's inputs. That gradient
// has the shape of x, axes of length 1 aside.
//
// G.Grad and the Lisp machine use these ops by themselves. They are public for
// backward passes written by hand, with [GradOp.Do] or [GradOp.UsePreallocDo], and are
// differentiable in all their inputs.
type GradOp struct{ op }

func gradOpFor(d *engine.Op) GradOp { return GradOp{op: opFor(d)} }

func (o GradOp) apply(inputs ...*G.Node) (*G.Node, error) {
	o.op = o.on(inputs...)
	return o.inner().ApplyAs(o, inputs...)
}

// LeakyReLUGrad returns grad where x > 0, and alpha·grad elsewhere. For
// alpha ≥ 0, the output of LeakyReLU will do in place of x.
func LeakyReLUGrad(grad, x *G.Node, alpha float64) (*G.Node, error) {
	return NewLeakyReLUOp(alpha).Grad().apply(grad, x)
}

// ReLU6Grad returns grad where 0 < x < 6, and exactly 0 elsewhere.
func ReLU6Grad(grad, x *G.Node) (*G.Node, error) { return NewReLU6Op(0).Grad().apply(grad, x) }

// SoftplusGrad returns grad·sigmoid(x).
func SoftplusGrad(grad, x *G.Node) (*G.Node, error) { return NewSoftplusOp(1).Grad().apply(grad, x) }

// PReLUGrad returns the gradients of [PReLU]. dx is grad where x > 0, and
// alpha·grad elsewhere. dalpha is the sum of grad·x over the x that are not > 0,
// and has the shape and dtype of alpha.
func PReLUGrad(grad, x, alpha *G.Node, sharedAxes ...int) (dx, dalpha *G.Node, err error) {
	o := NewPReLUOp(sharedAxes...)
	if dx, err = o.Grad().apply(grad, x, alpha); err != nil {
		return nil, nil, err
	}
	if dalpha, err = o.SlopeGrad().apply(grad, x, alpha); err != nil {
		return nil, nil, err
	}
	return dx, dalpha, nil
}
