package engine

import G "gorgonia.org/gorgonia"

// This file has the ops whose gradient a user chooses.

// FinishBackwardPass does the rest of the Lisp machine's backward pass, from the given node on. An op that stops
// a gradient calls it, because that machine would otherwise still differentiate the nodes behind the op. Only
// package backprop knows how to do that. This package cannot import it, so backprop sets this variable at start-up.
var FinishBackwardPass func(ctx G.ExecutionContext, from *G.Node) error

// StopGradient is the op that copies x, and passes no gradient back.
var StopGradient = elementwise("StopGradient", firstTerm, input{name: "x", role: roleX, noGrad: true})

var straightThrough = elementwise("StraightThrough", firstTerm,
	input{name: "value", role: roleX, noGrad: true}, input{name: "surrogate", role: roleY})

func init() {
	StopGradient.stopsGradient, straightThrough.stopsGradient = true, true
	straightThrough.rule = rule2(func(upstream, _, _ *Value) (_, dsurrogate *Value) { return nil, upstream })
}

// ApplyStraightThrough adds a node that has one node's value and the other's gradient.
func ApplyStraightThrough(value, surrogate *G.Node) (*G.Node, error) {
	v, s := Given(value), Given(surrogate)
	if straightThrough.Of(v, s).Err == nil && !v.HasType(s.Type) {
		return nil, straightThrough.errorf("surrogate has dtype %v and shape %v, want value's %v and %v", s.Dtype, s.Shape, v.Dtype, v.Shape)
	}
	return straightThrough.Apply(value, surrogate)
}
