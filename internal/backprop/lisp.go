package backprop

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/operand"
)

// The Lisp machine calls every node's DoDiff, from the last node to the first, whether
// or not a gradient reaches it. So mirrors cannot keep it from the stock ones, of which
// some write over their input's gradient, some fail and some panic.
//
// Each gradient from InputGrad has a fixed op that comes after the whole forward pass.
// The first fixed op that the machine meets therefore does the rest of the backward
// pass by this package's rules, and ends the machine's own loop.

// DoDiff implements G.ADOp.
func (o *fixedOp) DoDiff(ctx G.ExecutionContext, inputs G.Nodes, output *G.Node) (err error) {
	defer func() { err = errors.WithMessage(err, "activation: InputGrad") }()
	defer recoverInto(&err)
	machine, err := lispMachineOf(ctx)
	if err != nil {
		return err
	}
	if machine == nil {
		return addByRule(output, inputs)
	}
	for _, n := range machine.Nodes {
		if err := checkKnown(n.Op()); err != nil {
			return err
		}
	}
	at := slices.Index(machine.Nodes, output)
	if err := checkHostsPart(machine.Nodes[at+1:]); err != nil {
		return err
	}
	for ; at >= 0; at-- {
		if err := addGradients(ctx, machine.Nodes[at]); err != nil {
			return err
		}
	}
	machine.finish()
	return nil
}

// checkHostsPart checks the nodes that the machine has already differentiated itself.
func checkHostsPart(nodes G.Nodes) error {
	read := map[*G.Node]bool{}
	for i := len(nodes) - 1; i >= 0; i-- {
		n, children := nodes[i], engine.Children(nodes[i])
		if len(children) > 0 && !rightOnLisp(n, children, read[children[0]]) {
			return errors.Errorf("the Lisp machine has no right derivative of %v; use the tape machine", n.Op())
		}
		for _, child := range children {
			read[child] = true
		}
	}
	return nil
}

// rightOnLisp reports whether the machine's own backward pass is right for n, or else
// fails. started says that the first child had some of its gradient by then.
func rightOnLisp(n *G.Node, children G.Nodes, started bool) bool {
	if !isFloat(n) || !passesGradient(n, children) {
		return true
	}
	switch stockName(n.Op()) {
	case "":
		_, hasDoDiff := n.Op().(G.ADOp)
		return hasDoDiff
	case "sumOp", "transposeOp", "sliceOp":
		return true
	case "reshapeOp": // it writes over that gradient
		return !started
	case "linAlgBinOp":
		return decode[productFields](n.Op()).Kind != vectorDot || size(children[0]) > 1
	case "elemUnaryOp", "elemBinOp":
		if size(n) == 1 && !n.IsScalar() { // a product of such tensors writes over its factor
			return slices.Contains([]string{"+", "-", "neg"}, symbol(n.Op()))
		}
		return !slices.Contains(wrongUnary, symbol(n.Op()))
	default:
		return false
	}
}

// addGradients adds to the gradients of n's children.
func addGradients(ctx G.ExecutionContext, n *G.Node) error {
	children := engine.Children(n)
	if !passesGradient(n, children) || !hasGradient(n) {
		return nil
	}
	if op, ok := n.Op().(G.ADOp); ok && (isForeign(op) || engine.DefinitionOf(op) != nil) {
		return op.DoDiff(ctx, children, n)
	}
	return addByRule(n, children)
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

// addByRule builds the gradients of n's children in a graph of their own, and computes
// them at once.
func addByRule(n *G.Node, children G.Nodes) error {
	seed, err := n.Grad()
	if err != nil {
		return err
	}
	g := scratchGraph{ExprGraph: G.NewGraph(), values: map[*G.Node]G.Value{}}
	s := site{builder: new(builder), op: n.Op(), output: g.input(n, n.Value()), seed: g.input(n, seed)}
	wanted := flows(n.Op(), len(children))
	for i, child := range children {
		s.inputs = append(s.inputs, g.input(child, child.Value()))
		isConstant := child.Op() != nil && len(engine.Children(child)) == 0 // or a random number
		wanted[i] = wanted[i] && isFloat(child) && !isConstant
	}
	parts := s.gradients(wanted)
	if s.err != nil {
		return s.err
	}
	for i, part := range parts {
		if part == nil {
			continue
		}
		if err := g.addTo(children[i], part); err != nil {
			return err
		}
	}
	return nil
}

// A scratchGraph computes its nodes without a machine.
type scratchGraph struct {
	*G.ExprGraph
	values map[*G.Node]G.Value
}

// input adds a node of the same type as like, which holds v.
func (g scratchGraph) input(like *G.Node, v G.Value) *G.Node {
	name := fmt.Sprint(len(g.values))
	n := G.NewUniqueNode(G.WithType(like.Type()), G.In(g.ExprGraph), G.WithShape(like.Shape()...), G.WithName(name))
	g.values[n] = v
	return n
}

// addTo adds the value of part to the gradient that n holds.
func (g scratchGraph) addTo(n, part *G.Node) error {
	total, err := n.Grad()
	if err != nil {
		return err
	}
	addend, err := g.value(part)
	if err != nil {
		return err
	}
	_, err = engine.Add.UnsafeDo(total, addend)
	return err
}

func (g scratchGraph) value(n *G.Node) (v G.Value, err error) {
	if g.values[n] != nil {
		return g.values[n], nil
	}
	children := engine.Children(n)
	inputs := make([]G.Value, len(children))
	for i, child := range children {
		if inputs[i], err = g.value(child); err != nil {
			return nil, err
		}
	}
	g.values[n], err = n.Op().Do(inputs...)
	return g.values[n], err
}
