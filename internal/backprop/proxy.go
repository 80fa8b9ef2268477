package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// This file emits the gradients of [InputGrad], which a later G.Grad may go through.
//
// It would go on through the forward nodes that they read. Two things can go wrong there: a node's
// stock SymDiff may be wrong, and a node that shares memory with another may be written over.
// So in place of such a node, and of all that depend on it, a gradient reads a proxy: a copy with a
// custom gradient, which is our rule for the node's op on the proxies of its children.

// An inputGradEmitter writes over nothing, since users and stock ops may read any of its nodes.
type inputGradEmitter struct {
	*forward
	proxies map[*G.Node]*value
}

// seed is not a constant, which would merge with others across dtypes. It also lets G.Grad
// reach all that the cost depends on, such as a last layer's bias.
func (e *inputGradEmitter) seed(cost *G.Node, shared G.Nodes) *value {
	return emitted(barrier(e.proxy(cost), shared), asInputGradOp).Fill(1)
}

func (e *inputGradEmitter) emit(values ...*value) error {
	pending := engine.Pending(values...)
	for _, v := range pending {
		for i, differentiable := range v.Op.DiffWRT(len(v.Inputs)) {
			if in := v.Inputs[i]; differentiable && in.Op == nil && in.Err == nil {
				v.Inputs[i] = e.proxy(in.Node)
			}
		}
	}
	return engine.Emit(append(pending, values...), asInputGradOp)
}

func (e *inputGradEmitter) adopt(n *G.Node, seed *value) *value {
	shared, err := e.survey(n)
	if err != nil {
		return engine.Failed(err)
	}
	return emitted(barrier(e.proxy(n), shared, seed), asInputGradOp)
}

// emitted returns v once it has a node, or else the error.
func emitted(v *value, opOf func(*value) G.Op) *value {
	if err := engine.Emit([]*value{v}, opOf); err != nil {
		return engine.Failed(err)
	}
	return v
}

// proxy returns n's, or n itself if G.Grad may go through that.
func (e *inputGradEmitter) proxy(n *G.Node) *value {
	if _, isProxy := n.Op().(proxyOp); isProxy || !isFloat(n) {
		return engine.Given(n)
	}
	if e.proxies[n] != nil {
		return e.proxies[n]
	}
	children, needed := engine.Givens(e.children[n]), e.shares[n] || !trusted(n, e.children[n])
	for i, flows := range flows(n.Op(), len(children)) {
		if flows {
			children[i] = e.proxy(e.children[n][i])
			needed = needed || children[i].Node != e.children[n][i]
		}
	}
	e.proxies[n] = engine.Given(n)
	if needed {
		e.proxies[n] = emitted(newProxy(n, children), func(v *value) G.Op { return proxyOp{inputGradOp{v.Op}} })
	}
	return e.proxies[n]
}

// newProxy returns a copy of n whose further inputs stand for n's children.
func newProxy(n *G.Node, children []*value) *value {
	if len(children) == 0 {
		return copyNamed("Proxy", engine.Given(n))
	}
	op := n.Op()
	wanted := flows(op, len(children))
	rule := func(s engine.Site) []*value {
		own := ruleOf(op)
		if isThirdParty(op) {
			own = thirdPartyRule(op, wanted, plainEmitter{})
		}
		s.Inputs = s.Inputs[1:]
		return append([]*value{nil}, own.Gradients(s, wanted)...)
	}
	return engine.Custom{
		Name: fmt.Sprint("Proxy of ", op), Result: engine.TypeOf(n), Kernel: engine.CopyFirst, Rule: rule,
		Differentiable: func(input int) bool { return input > 0 && wanted[input-1] },
	}.Of(append([]*value{engine.Given(n)}, children...)...)
}

// A plainEmitter serves G.Grad, which adds each node as it stands.
type plainEmitter struct{}

func (plainEmitter) emit(values ...*value) error      { return engine.Emit(values, engine.OwnOp) }
func (plainEmitter) adopt(n *G.Node, _ *value) *value { return engine.Given(n) }

// An inputGradOp is the op of a node from InputGrad. lisp.go has its DoDiff.
type inputGradOp struct{ *engine.Op }

func asInputGradOp(v *value) G.Op { return inputGradOp{v.Op} }

func (o inputGradOp) SymDiff(inputs G.Nodes, output, grad *G.Node) (grads G.Nodes, err error) {
	defer finishError(&err, "InputGrad")
	return o.Op.SymDiff(inputs, output, grad)
}

// A proxyOp has its custom gradient for G.Grad alone. To this package it is a plain copy of its first input.
type proxyOp struct{ inputGradOp }
