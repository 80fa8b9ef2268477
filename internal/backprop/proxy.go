package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// This file emits the gradients of [InputGrad], which G.Grad may later differentiate again.
//
// A gradient reads nodes of the forward pass, so G.Grad goes on through those too. Two things can go wrong
// there. A stock op's SymDiff may be wrong, and a node that aliases another may be overwritten. So the gradient
// reads a proxy in place of such a node, and in place of every node that depends on one. A proxy is a copy of
// the node, whose SymDiff applies our rule for the node's op to the proxies of the node's children.
//
// For example, let h = Log2(x) and cost = Sum(Square(h)). Gorgonia's derivative of Log2 is wrong. The gradient
// is dx = 2·h/(x·ln 2), which reads h. If it read h directly, G.Grad of dx would call the SymDiff of Log2.
// So it reads
//
//	p = Proxy(h, x)
//
// instead. The value of p is that of h. But its SymDiff sends no gradient to h, and sends upstream/(x·ln 2)
// straight to x. G.Grad therefore never visits h. The input x needs no proxy, and stands for itself.

// An inputGradEmitter is the emitter for [InputGrad]. It lets no op overwrite a node, because the user and
// stock ops may later read any node that it adds.
type inputGradEmitter struct {
	*forwardGraph
	proxies map[*G.Node]*value
}

// start returns the gradient of the cost with respect to itself, which is 1. For two reasons, this 1 is a node
// that has the cost as an input, and not a constant:
//
//   - Constants that print alike merge, even if their dtypes differ.
//   - G.Grad refuses a weight that its cost does not depend on. With cost = w·x + b, the gradient d cost/dx is
//     just w. A later G.Grad of a penalty on that gradient would refuse b, where it should return 0.
func (e *inputGradEmitter) start(cost *G.Node, aliased G.Nodes) *value {
	return emitted(barrier(e.proxy(cost), aliased), asInputGradOp).Fill(1)
}

// emit adds the nodes for the values. First it replaces each forward node that they read by its proxy, unless
// no gradient can flow into that input.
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

// adopt implements emitter.
func (e *inputGradEmitter) adopt(n *G.Node, upstream *value) *value {
	aliased, err := e.survey(n)
	if err != nil {
		return engine.Failed(err)
	}
	return emitted(barrier(e.proxy(n), aliased, upstream), asInputGradOp)
}

// emitted adds the node for v and returns v. If that fails, it returns a value that holds the error.
func emitted(v *value, opOf func(*value) G.Op) *value {
	if err := engine.Emit([]*value{v}, opOf); err != nil {
		return engine.Failed(err)
	}
	return v
}

// proxy returns the proxy of n, and adds it to the graph if it is new. It returns n itself if G.Grad can safely
// go through n and all that n depends on.
func (e *inputGradEmitter) proxy(n *G.Node) *value {
	if _, isProxy := n.Op().(proxyOp); isProxy || !isFloat(n) {
		return engine.Given(n)
	}
	if e.proxies[n] != nil {
		return e.proxies[n]
	}
	children := engine.Givens(e.children[n])
	needed := e.isAliased[n] || !trusted(n, e.children[n])
	for i, flowsIn := range flows(n.Op(), len(children)) {
		if flowsIn {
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

// newProxy returns a proxy of n. The proxy's first input is n, whose result it copies. Its other inputs are
// the children, which are the proxies of n's own children. Only they receive gradients.
func newProxy(n *G.Node, children []*value) *value {
	if len(children) == 0 {
		return copyNamed("Proxy", engine.Given(n))
	}
	op := n.Op()
	wanted := flows(op, len(children))
	rule := func(s engine.Site) []*value {
		opRule := ruleOf(op)
		if isThirdParty(op) {
			opRule = thirdPartyRule(op, wanted, bareEmitter{})
		}
		s.Inputs = s.Inputs[1:]
		return append([]*value{nil}, opRule.Gradients(s, wanted)...)
	}
	return engine.Custom{
		Name: fmt.Sprint("Proxy of ", op), Result: engine.TypeOf(n), Kernel: engine.CopyFirst, Rule: rule,
		Differentiable: func(input int) bool { return input > 0 && wanted[input-1] },
	}.Of(append([]*value{engine.Given(n)}, children...)...)
}

// A bareEmitter is the emitter for the proxy of a third-party op, when G.Grad differentiates that proxy. It adds
// a node for each value, without further proxies or barriers.
type bareEmitter struct{}

func (bareEmitter) emit(values ...*value) error      { return engine.Emit(values, engine.OwnOp) }
func (bareEmitter) adopt(n *G.Node, _ *value) *value { return engine.Given(n) }

// An inputGradOp is the op of a node from InputGrad. lisp.go has its DoDiff.
type inputGradOp struct{ *engine.Op }

func asInputGradOp(v *value) G.Op { return inputGradOp{v.Op} }

// SymDiff implements G.SDOp. It differs from the embedded op's method only in naming InputGrad in its errors.
func (o inputGradOp) SymDiff(inputs G.Nodes, output, grad *G.Node) (grads G.Nodes, err error) {
	defer finishError(&err, "InputGrad")
	return o.Op.SymDiff(inputs, output, grad)
}

// A proxyOp is the op of a proxy. Only G.Grad uses the rule that newProxy gives it. [Grad] and [InputGrad] can
// differentiate the original node correctly, so they treat a proxy as a copy and pass its gradient to that node.
type proxyOp struct{ inputGradOp }
