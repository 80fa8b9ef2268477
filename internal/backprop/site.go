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

// gradients returns that of each wanted input, with that input's type. The others are
// nil, and so is a gradient that is 0.
func (s site) gradients(wanted []bool) G.Nodes {
	grads := make(G.Nodes, len(s.inputs))
	s.fail(checkDifferentiable(s.op))
	if s.err != nil {
		return grads
	}
	switch rule := ruleOf(s.op); {
	case rule != nil:
		for i := range grads {
			if wanted[i] && s.err == nil {
				grads[i] = rule(s, i)
			}
		}
	case isForeign(s.op):
		copy(grads, s.foreignGradients(wanted))
	default:
		copy(grads, s.engineGradients(wanted))
	}
	for i, grad := range grads {
		if grad != nil {
			grads[i] = s.reshape(grad, typeOf(s.inputs[i]))
		}
	}
	return grads
}

func ruleOf(op G.Op) rule {
	if fixed, ok := op.(*fixedOp); ok {
		return fixed.rule
	}
	known, _ := lookup(op)
	return known.rule
}

func (s site) engineGradients(wanted []bool) G.Nodes {
	grads, err := engine.DefinitionOf(s.op).Gradients(s.inputs, s.seed, wanted, s.wrap)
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
	output, seed := s.apply(engine.Copy, s.output), s.apply(engine.Copy, s.seed)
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
