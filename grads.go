package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A GradOp is the backward pass of an activation, for one of the activation's inputs. Its first
// input is the upstream gradient, which is the gradient of the activation's result. The
// activation's own inputs follow. The upstream gradient must have the shape of x, except that axes
// of length 1 are ignored.
//
// Most programs never need a GradOp, because G.Grad and the Lisp machine use these ops by
// themselves. It is exported for backward passes that are written by hand, with [GradOp.Do] or
// [GradOp.UsePreallocDo]. A GradOp is itself differentiable in all its inputs.
type GradOp struct{ op }

func gradOpFor(d *engine.Op) GradOp { return GradOp{op: opFor(d)} }

func (o GradOp) apply(inputs ...*G.Node) (*G.Node, error) {
	o.op = o.on(inputs...)
	return o.inner().ApplyAs(o, inputs...)
}

// LeakyReLUGrad returns the gradient of [LeakyReLU], given the upstream gradient grad. That is grad
// where x > 0, and alpha·grad elsewhere. If alpha ≥ 0, you may pass LeakyReLU's output in place of
// x.
func LeakyReLUGrad(grad, x *G.Node, alpha float64) (*G.Node, error) {
	return NewLeakyReLUOp(alpha).Grad().apply(grad, x)
}

// ReLU6Grad returns the gradient of [ReLU6], given the upstream gradient grad. That is grad where
// 0 < x < 6, and exactly 0 elsewhere.
func ReLU6Grad(grad, x *G.Node) (*G.Node, error) { return NewReLU6Op(0).Grad().apply(grad, x) }

// SoftplusGrad returns the gradient of [Softplus], given the upstream gradient grad. That is
// grad·sigmoid(x).
func SoftplusGrad(grad, x *G.Node) (*G.Node, error) { return NewSoftplusOp(1).Grad().apply(grad, x) }

// PReLUGrad returns the gradients of [PReLU], given the upstream gradient grad.
//
// dx is grad where x > 0, and alpha·grad elsewhere. dalpha has the shape and dtype of alpha. Each
// of its values is the sum of grad·x over the elements that use that slope, leaving out those where
// x > 0.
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
