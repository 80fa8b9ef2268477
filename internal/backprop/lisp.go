package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/operand"
)

// This file takes over the backward pass of the Lisp machine.
//
// That machine calls every node's DoDiff, from the last node to the first, whether or not a gradient reaches the
// node. So neither a proxy nor a stopped gradient can keep it away from the stock ops' DoDiff methods. Some of
// those overwrite their input's gradient, some fail or panic, and some turn a gradient of 0 into Inf or NaN.
//
// Three kinds of node therefore take over: those of InputGrad, those whose op stops a gradient, and the
// cleanUp hook of a Subgraph. The first such node that the machine meets does the rest of the backward pass by this
// package's rules, and then ends the machine's own loop.

// DoDiff implements G.ADOp.
func (o inputGradOp) DoDiff(ctx G.ExecutionContext, _ G.Nodes, output *G.Node) (err error) {
	defer finishError(&err, "InputGrad")
	return finishBackwardPass(ctx, output)
}

func init() {
	engine.FinishBackwardPass = func(ctx G.ExecutionContext, from *G.Node) (err error) {
		defer finishError(&err, from.Op().String())
		return finishBackwardPass(ctx, from)
	}
}

// finishBackwardPass differentiates the given node and every node that ran before it, in reverse order. It then
// stops the machine, so that the machine does not differentiate those nodes again.
func finishBackwardPass(ctx G.ExecutionContext, from *G.Node) error {
	machine, err := lispMachineOf(ctx)
	if err != nil {
		return err
	}
	if machine == nil { // the user has called DoDiff directly, for this one node
		return addByRule(from, engine.Children(from))
	}
	for _, n := range machine.Nodes {
		if err := checkKnown(n.Op()); err != nil {
			return err
		}
	}
	at := slices.Index(machine.Nodes, from)
	// The machine has already differentiated the later nodes, with their own DoDiff methods. InputGrad
	// promises a right gradient, so those nodes must be checked. StopGradient and StraightThrough make no
	// promise about other nodes.
	if slices.ContainsFunc(machine.Nodes, isFromInputGrad) {
		if err := checkAlreadyDifferentiated(machine.Nodes[at+1:]); err != nil {
			return err
		}
	}
	for ; at >= 0; at-- {
		if err := addGradients(ctx, machine.Nodes[at]); err != nil {
			return err
		}
	}
	machine.finish()
	return nil
}

func isFromInputGrad(n *G.Node) bool {
	switch n.Op().(type) {
	case inputGradOp, proxyOp:
		return true
	default:
		return false
	}
}

// checkOneCost refuses roots whose gradients the Lisp machine would mix. That machine treats every root as
// a cost and adds up their gradients, so only one root may pass a gradient to an input.
func checkOneCost(f *forwardGraph, roots G.Nodes) error {
	flowsToInput := map[*G.Node]bool{} // a gradient flows from the node to an input
	for _, n := range f.nodes {
		flowsToInput[n] = n.Op() == nil && isFloat(n)
		for i, flowsIn := range flows(n.Op(), len(f.children[n])) {
			flowsToInput[n] = flowsToInput[n] || flowsIn && flowsToInput[f.children[n][i]]
		}
	}
	cost := -1 // the index of the first root that passes a gradient to an input
	for i, root := range roots {
		switch n := f.unwrapRead(root); {
		case len(n.DerivOf()) > 0:
			return errors.New("a root is a gradient, which the Lisp machine would differentiate too; use the tape machine")
		case n.Op() == nil || !flowsToInput[n]:
		case cost < 0:
			cost = i
		case n != f.unwrapRead(roots[cost]):
			return errors.Errorf("the Lisp machine would add up the gradients of roots %d and %d; "+
				"pass each root but the cost through StopGradient, or use the tape machine", cost, i)
		}
	}
	return nil
}

// checkAlreadyDifferentiated returns an error if the machine may have got a gradient wrong before this package
// took over. The nodes are those that the machine has differentiated, in the order of the forward pass.
func checkAlreadyDifferentiated(nodes G.Nodes) error {
	hasLaterReader := map[*G.Node]bool{}
	for i := len(nodes) - 1; i >= 0; i-- {
		n, children := nodes[i], engine.Children(nodes[i])
		if len(children) > 0 && !hasReliableDoDiff(n, children, hasLaterReader[children[0]]) {
			return errors.Errorf("the Lisp machine has no right derivative of %v; use the tape machine", n.Op())
		}
		for _, child := range children {
			hasLaterReader[child] = true
		}
	}
	return nil
}

// hasReliableDoDiff reports whether n's own DoDiff either is right or returns an error. childHadGradient says that
// a later node had already added to the gradient of n's first child when that DoDiff ran.
func hasReliableDoDiff(n *G.Node, children G.Nodes, childHadGradient bool) bool {
	if !isFloat(n) || !passesGradient(n, children) {
		return true
	}
	switch stockName(n.Op()) {
	case "": // one of our ops, or a third-party op
		_, hasDoDiff := n.Op().(G.ADOp)
		return hasDoDiff
	case "sumOp", "transposeOp", "sliceOp":
		return true
	case "reshapeOp": // it overwrites its child's gradient, where it should add to it
		return !childHadGradient
	case "linAlgBinOp":
		return decode[productFields](n.Op()).Kind != vectorDot || size(children[0]) > 1
	case "elemUnaryOp", "elemBinOp":
		if size(n) == 1 && !n.IsScalar() { // a product of one-element tensors overwrites one of its factors
			return slices.Contains([]string{"+", "-", "neg"}, symbol(n.Op()))
		}
		return !slices.Contains(wrongUnary, symbol(n.Op()))
	default:
		return false
	}
}

// addGradients adds n's contribution to the gradient of each of its children. It skips a node whose own
// gradient is 0, such as the input of a StopGradient. That node's derivative may be missing, or may be
// infinite, which would turn the 0 into NaN.
func addGradients(ctx G.ExecutionContext, n *G.Node) error {
	children := engine.Children(n)
	if !passesGradient(n, children) || !hasGradient(n) {
		return nil
	}
	if !isThirdParty(n.Op()) {
		return addByRule(n, children)
	}
	if op, ok := n.Op().(G.ADOp); ok {
		return op.DoDiff(ctx, children, n)
	}
	return errors.Errorf("%v has no DoDiff; use the tape machine", n.Op())
}

// hasGradient reports whether n holds a gradient that is not 0 throughout.
func hasGradient(n *G.Node) bool {
	var o operand.Operand
	grad, err := n.Grad()
	if err != nil || o.Set(grad) != nil {
		return false
	}
	return slices.ContainsFunc(operand.Elements[float64](&o), func(v float64) bool { return v != 0 })
}

// addByRule is addGradients for a stock op or one of ours. It applies the op's rule, and does not call DoDiff.
func addByRule(n *G.Node, children G.Nodes) error {
	wanted := flows(n.Op(), len(children))
	for i, child := range children {
		isConstant := child.Op() != nil && len(engine.Children(child)) == 0 // or a random node
		wanted[i] = wanted[i] && isFloat(child) && !isConstant
	}
	return engine.AddGradients(ruleOf(n.Op()), wanted, children, n)
}
