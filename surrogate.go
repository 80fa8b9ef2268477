package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// StopGradient returns a copy of x that passes no gradient back to x, as PyTorch's detach does.
//
// [Grad], [InputGrad] and the Lisp machine do not differentiate the nodes that only serve to
// compute x. Those nodes cost no time in the backward pass, and may use ops that have no
// derivative. Grad returns an error if the cost depends on a weight only through StopGradient.
//
// Once the Lisp machine's backward pass meets this node, it uses Grad's derivatives in place of
// Gorgonia's for all the nodes that it has yet to differentiate.
func StopGradient(x *G.Node) (*G.Node, error) { return engine.StopGradient.Apply(x) }

// StraightThrough returns a node that equals value, bit for bit, and has the derivatives of
// surrogate in every order. The two nodes must have the same shape and dtype. No gradient is passed
// back to value, as with [StopGradient].
//
// Other libraries write this as surrogate + StopGradient(value − surrogate), which gives NaN if the
// surrogate is infinite or NaN. Here the surrogate never affects the result's value.
func StraightThrough(value, surrogate *G.Node) (*G.Node, error) {
	return engine.ApplyStraightThrough(value, surrogate)
}

// StopGradient returns a's value, with derivatives of 0. It is [StopGradient] for a formula.
func (a Expr) StopGradient() Expr { return a.StraightThrough(Const(0)) }

// StraightThrough returns a's value, with the surrogate's derivatives. It is [StraightThrough] for
// a formula. For example, x.Round().StraightThrough(x) rounds x, and has a slope of 1. The forward
// pass does not compute the surrogate.
func (a Expr) StraightThrough(surrogate Expr) Expr {
	return Expr{step: engine.StraightThrough(a.step, surrogate.step)}
}
