package backprop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A site is one use of a stock op, with the gradient of its result.
type site struct {
	*builder
	op           G.Op
	inputs       G.Nodes
	output, seed *G.Node
}

func (s site) refuse(why string) *G.Node {
	s.fail(errors.Errorf("%v cannot be differentiated: %s", s.op, why))
	return nil
}

// differentiate returns the gradient of each wanted input, with that input's layout.
func (b *builder) differentiate(op G.Op, inputs G.Nodes, output, seed *G.Node, wanted []bool) G.Nodes {
	grads := make(G.Nodes, len(inputs))
	if b.fail(checkDifferentiable(op)); b.err != nil {
		return grads
	}
	known, isStock := lookup(op)
	if !isStock {
		copy(grads, b.symDiff(op, inputs, output, seed))
	}
	for i := 0; i < len(inputs) && b.err == nil; i++ {
		if !wanted[i] {
			continue
		}
		if isStock {
			grads[i] = known.rule(site{b, op, inputs, output, seed}, i)
		} else if grads[i] == nil {
			b.fail(errors.Errorf("the SymDiff of %v returned no gradient for input %d", op, i))
		}
		grads[i] = b.reshape(grads[i], like(inputs[i]))
	}
	return grads
}

func (b *builder) symDiff(op G.Op, inputs G.Nodes, output, seed *G.Node) G.Nodes {
	inputs = slices.Clone(inputs)
	if !isOurs(op) { // its nodes may write over what they are given
		for i, in := range inputs {
			if _, err := engine.CheckNode(in); err == nil {
				inputs[i] = b.apply(engine.Copy, in)
			}
		}
		if output, seed = b.apply(engine.Copy, output), b.apply(engine.Copy, seed); b.err != nil {
			return nil
		}
	}
	grads, err := op.(G.SDOp).SymDiff(inputs, output, seed)
	if err != nil {
		// This package's errors already name the op.
		message, ours := strings.CutPrefix(strings.Replace(err.Error(), "activation: InputGrad: ", "activation: ", 1), "activation: ")
		if b.fail(errors.New(message)); !ours {
			b.err = errors.Wrapf(err, "differentiating %v", op)
		}
	}
	return grads
}

// firstOnly is the rule of an op whose own gradient is right, and has no right derivative.
func firstOnly(instead string) func(site, int) *G.Node {
	return func(s site, i int) *G.Node {
		known, _ := lookup(s.op)
		grads := s.symDiff(s.op, s.inputs, s.output, s.seed)
		if s.err != nil {
			return nil
		}
		// G.Grad rejects a graph in which only an op without SymDiff reads a node.
		read := engine.Children(grads[i])
		return s.add(&step{
			name: fmt.Sprint("Gradient of ", known.name), wrt: append([]bool{false, true, true}, make([]bool, len(read))...), run: copyOfFirst,
			derive: func(b *builder, inputs G.Nodes, _, _ *G.Node) G.Nodes {
				b.fail(errors.Errorf("Gorgonia has no right second derivative of %s; %s", known.name, instead))
				return make(G.Nodes, len(inputs))
			},
		}, like(s.inputs[i]), append(G.Nodes{grads[i], s.inputs[i], s.seed}, read...)...)
	}
}
