package backprop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// A site is one use of an op, with the gradient of its result.
type site struct {
	*builder
	op           G.Op
	inputs       G.Nodes
	output, seed *G.Node
}

// A rule returns the gradient of one input, in any shape with the right elements. It
// returns nil for a gradient that is 0.
type rule func(s site, input int) *G.Node

// seedRule is for an op that keeps the elements and their order.
func seedRule(s site, _ int) *G.Node { return s.seed }

// shape returns that of the first input.
func (s site) shape() tensor.Shape { return slices.Clone(s.inputs[0].Shape()) }

// A part is what one site adds to the gradient of an input. The zero part is 0.
type part struct {
	node   *G.Node
	within *selection // of the input, where the node is the gradient of those elements alone
}

// parts returns that of each wanted input. One that is whole has its input's type.
func (s site) parts(wanted []bool) []part {
	if original := mirrored(s.op); original != nil {
		s.op, s.inputs = original, s.inputs[1:]
		return append([]part{{}}, s.parts(wanted[1:])...)
	}
	parts := make([]part, len(s.inputs))
	s.fail(checkDifferentiable(s.op))
	if s.err != nil {
		return parts
	}
	if selects := selectorOf(s.op); selects != nil {
		if within := selects(s); wanted[0] {
			parts[0] = part{node: s.seed, within: &within}
		}
		return parts
	}
	for i, grad := range s.wholeParts(wanted) {
		if grad != nil {
			parts[i].node = s.reshape(grad, typeOf(s.inputs[i]))
		}
	}
	return parts
}

func (s site) wholeParts(wanted []bool) G.Nodes {
	switch rule := ruleOf(s.op); {
	case rule != nil:
		grads := make(G.Nodes, len(s.inputs))
		for i := range grads {
			if wanted[i] && s.err == nil {
				grads[i] = rule(s, i)
			}
		}
		return grads
	case isForeign(s.op):
		return s.foreignGradients(wanted)
	default:
		return s.engineGradients(wanted)
	}
}

// gradients returns that of each wanted input, with that input's type. The others are
// nil, and so is a gradient that is 0.
func (s site) gradients(wanted []bool) G.Nodes {
	grads := make(G.Nodes, len(s.inputs))
	for i, p := range s.parts(wanted) {
		if p.node != nil {
			grads[i] = s.total([]part{p}, typeOf(s.inputs[i]))
		}
	}
	return grads
}

// total returns the sum of some parts, or nil if there are none.
func (b *builder) total(parts []part, result nodeType) (sum *G.Node) {
	var selected []part
	add := func(n *G.Node) {
		if sum != nil {
			n = b.apply(engine.Add, sum, n)
		}
		sum = n
	}
	for _, p := range parts {
		if p.within == nil {
			add(p.node)
		} else {
			selected = append(selected, p)
		}
	}
	if selected != nil {
		add(b.scatter(selected, result))
	}
	return sum
}

func selectorOf(op G.Op) func(site) selection {
	if fixed, ok := op.(*fixedOp); ok {
		return fixed.selects
	}
	if d := engine.DefinitionOf(op); d != nil && d.PartTaken() != nil && !isForeign(op) {
		return partSelection
	}
	known, _ := lookup(op)
	return known.selects
}

func ruleOf(op G.Op) rule {
	if fixed, ok := op.(*fixedOp); ok {
		return fixed.rule
	}
	known, _ := lookup(op)
	return known.rule
}

func (s site) engineGradients(wanted []bool) G.Nodes {
	grads, err := s.owned.Gradients(engine.DefinitionOf(s.op), s.inputs, s.output, s.seed, wanted)
	if err != nil {
		s.fail(errors.New(strings.TrimPrefix(err.Error(), "activation: "))) // the caller adds that
	}
	return grads
}

// foreignGradients gives SymDiff copies, since its nodes may write over what they get.
func (s site) foreignGradients(wanted []bool) G.Nodes {
	inputs := slices.Clone(s.inputs)
	for i, in := range inputs {
		if isFloat(in) {
			inputs[i] = s.apply(engine.Copy, in)
		}
	}
	output, seed := s.apply(engine.Copy, s.output), s.after("Seed for a SymDiff", s.seed, nil)
	delete(s.owned, seed)
	if s.err != nil {
		return nil
	}
	all, err := s.op.(G.SDOp).SymDiff(inputs, output, seed)
	s.fail(errors.WithMessagef(err, "differentiating %v", s.op))
	grads := make(G.Nodes, len(inputs))
	for i := range grads {
		switch {
		case !wanted[i]:
		case i >= len(all) || all[i] == nil:
			s.fail(errors.Errorf("the SymDiff of %v returned no gradient for input %d", s.op, i))
		case !engine.IsZero(all[i].Op()):
			grads[i] = all[i]
		}
	}
	return grads
}

// firstOrderOnly adds the gradient of the first input, from an op that has no
// derivative. run gets the seed, and then the site's inputs.
func (s site) firstOrderOnly(run runFunc, instead string) *G.Node {
	known, _ := lookup(s.op)
	wrt := firstOf(1 + len(s.inputs))
	wrt[1] = true
	refuse := func(s site, _ int) *G.Node {
		s.fail(errors.Errorf("Gorgonia has no right second derivative of %s; %s", known.name, instead))
		return nil
	}
	op := &fixedOp{name: s.uniqueName("Gradient of " + known.name), wrt: wrt, run: run, rule: refuse}
	return s.add(op, typeOf(s.inputs[0]), append(G.Nodes{s.seed}, s.inputs...)...)
}

// uniqueName is for an op that reads the stock op's state, and so must not merge with
// that of another site.
func (s site) uniqueName(name string) string { return fmt.Sprint(name, " at node ", s.output.ID()) }
