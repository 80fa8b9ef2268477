package engine

import G "gorgonia.org/gorgonia"

// This file has the ops whose gradient a user chooses. The Lisp machine would still differentiate the nodes
// that compute an input that gets no gradient, and only package backprop can prevent that. This package
// cannot import backprop, so the caller passes a function wrap, and the node holds the op that wrap returns.

var stopGradient = elementwise("StopGradient", firstTerm, input{name: "x", role: roleX, noGrad: true})

var straightThrough = elementwise("StraightThrough", firstTerm,
	input{name: "value", role: roleX, noGrad: true}, input{name: "surrogate", role: roleY})

func init() {
	straightThrough.rule = rule2(func(upstream, _, _ *Value) (_, dsurrogate *Value) { return nil, upstream })
}

// ApplyStopGradient adds a copy of x through which no gradient goes.
func ApplyStopGradient(x *G.Node, wrap func(*Op) G.Op) (*G.Node, error) {
	return stopGradient.ApplyAs(wrap(stopGradient.On(x)), x)
}

// ApplyStraightThrough adds a node that has one node's value and the other's gradient.
func ApplyStraightThrough(value, surrogate *G.Node, wrap func(*Op) G.Op) (*G.Node, error) {
	v, s := Given(value), Given(surrogate)
	if straightThrough.Of(v, s).Err == nil && !v.HasType(s.Type) {
		return nil, straightThrough.errorf("surrogate has dtype %v and shape %v, want value's %v and %v", s.Dtype, s.Shape, v.Dtype, v.Shape)
	}
	return straightThrough.ApplyAs(wrap(straightThrough.On(value, surrogate)), value, surrogate)
}
