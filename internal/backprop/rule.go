package backprop

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// inputShape returns a copy of the shape of the site's first input.
func inputShape(s engine.Site) tensor.Shape { return slices.Clone(s.Inputs[0].Shape) }

// uniqueName returns a name that no other site has. A gradient op that reads its stock op's state at
// run time needs one, so that its node does not merge with another site's.
func uniqueName(s engine.Site, name string) string {
	return fmt.Sprint(name, " at node ", s.Output.Node.ID())
}

// ruleOf returns the rule of a stock op, or of one of our ops. It returns nil for one of our ops
// whose derivative is 0. For a stock op that has no rule, the gradients are errors that give a workaround.
func ruleOf(op G.Op) engine.Rule {
	if _, ok := op.(proxyOp); ok {
		return engine.IdentityRule
	}
	if own := engine.OpOf(op); own != nil {
		return own.Rule()
	}
	known, _ := lookup(op)
	return func(s engine.Site) []*value {
		if known.rule != nil {
			s.Stock = op
			return known.rule(s)
		}
		grads := make([]*value, len(s.Inputs))
		for i := range grads {
			grads[i] = engine.Failed(checkDifferentiable(op))
		}
		return grads
	}
}

// thirdPartyRule returns a rule that calls the SymDiff method of a third-party op.
//
// SymDiff takes nodes and not values, so the rule has e emit them first. It passes copies, because the
// nodes that SymDiff adds may overwrite their inputs.
func thirdPartyRule(op G.Op, wanted []bool, e emitter) engine.Rule {
	return func(s engine.Site) []*value {
		upstream, output, inputs := copyNamed("Upstream gradient for a SymDiff", s.Upstream), s.Output.Copy(), slices.Clone(s.Inputs)
		for i, in := range inputs {
			if isFloat(in.Node) {
				inputs[i] = in.Copy()
			}
		}
		var nodes G.Nodes
		err := checkDifferentiable(op)
		if err == nil {
			err = e.emit(append([]*value{upstream, output}, inputs...)...)
		}
		if err == nil {
			nodes, err = op.(G.SDOp).SymDiff(engine.NodesOf(inputs), output.Node, upstream.Node)
			err = errors.WithMessagef(err, "differentiating %v", op)
		}
		grads := make([]*value, len(inputs))
		for i := range grads {
			switch {
			case !wanted[i]:
			case err != nil:
				grads[i] = engine.Failed(err)
			case i >= len(nodes) || nodes[i] == nil:
				grads[i] = engine.Failed(errors.Errorf("the SymDiff of %v returned no gradient for input %d", op, i))
			case !engine.IsZero(nodes[i].Op()):
				grads[i] = e.adopt(nodes[i], s.Upstream)
			}
		}
		return grads
	}
}

// both is Custom.Differentiable for an op with two inputs that both have gradients.
func both(int) bool { return true }

// firstOrderOnly returns the gradient of the site's first input, as computed by the kernel k. The
// kernel gets the upstream gradient, followed by the site's inputs. Differentiating the result again is
// an error, whose text ends with the workaround.
func firstOrderOnly(s engine.Site, k engine.Kernel, workaround string) []*value {
	known, _ := lookup(s.Stock)
	refusal := engine.Failed(errors.Errorf("Gorgonia has no right second derivative of %s; %s", known.name, workaround))
	grad := engine.Custom{
		Name: uniqueName(s, "Gradient of "+known.name), Result: s.Inputs[0].Type, Kernel: k,
		Rule:           func(engine.Site) []*value { return []*value{refusal, refusal} },
		Differentiable: func(input int) bool { return input < 2 },
	}.Of(append([]*value{s.Upstream}, s.Inputs...)...)
	return []*value{grad}
}
