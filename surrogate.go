package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/backprop"
	"github.com/activation/activation/internal/engine"
)

// StopGradient returns a copy of x through which no gradient goes, as PyTorch's detach does.
//
// [Grad] and [InputGrad] do not look behind it, so what leads to x costs no backward time, and may
// have ops with no derivative. It is an error if the cost depends on a weight only that way.
// The Lisp machine does not look behind it either. From this node backward, it uses Grad's derivatives.
func StopGradient(x *G.Node) (*G.Node, error) { return engine.ApplyStopGradient(x, backprop.Stopping) }

// StraightThrough returns a node that has the first one's value, bit for bit, and the surrogate's
// derivatives of every order. The two have one shape and dtype. No gradient reaches the first, as
// with [StopGradient].
//
// It is not a subtraction: a surrogate that is infinite or NaN does not touch the value.
func StraightThrough(value, surrogate *G.Node) (*G.Node, error) {
	return engine.ApplyStraightThrough(value, surrogate, backprop.Stopping)
}

// StopGradient returns a's value, with derivatives of 0. It is [StopGradient] for a formula.
func (a Expr) StopGradient() Expr { return a.StraightThrough(Const(0)) }

// StraightThrough returns a's value, with the surrogate's derivatives. It is [StraightThrough] for a
// formula, whose forward pass does not compute the surrogate. So x.Round().StraightThrough(x)
// rounds, and passes the gradient on.
func (a Expr) StraightThrough(surrogate Expr) Expr {
	return Expr{step: engine.StraightThrough(a.step, surrogate.step)}
}
