package engine

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/operand"
)

// This file evaluates values at once, without adding nodes. The Lisp machine needs that, because it
// differentiates while it runs.

// givenWith returns the value of the node n, with v for its tensor. The value has n's shape if v
// differs from that only in axes of length 1, and v's shape otherwise.
func givenWith(n *G.Node, v G.Value) *Value {
	given := Given(n)
	given.tensor = v
	if v != nil && !equivalentShapes(v.Shape(), n.Shape()) {
		given.Shape, given.Dims = v.Shape(), len(v.Shape())
	}
	return given
}

// evaluate computes v's tensor, and keeps it for later calls.
func (v *Value) evaluate() (_ G.Value, err error) {
	if v.Err != nil || v.Op == nil || v.tensor != nil {
		return v.tensor, v.Err
	}
	inputs := make([]G.Value, len(v.Inputs))
	for i, in := range v.Inputs {
		if inputs[i], err = in.evaluate(); err != nil {
			return nil, err
		}
	}
	v.tensor, err = v.Op.Do(inputs...)
	return v.tensor, err
}

// DoDiff adds to the gradient that each input node holds, given the upstream gradient that the output
// node holds. The Lisp machine calls it.
func (o *Op) DoDiff(ctx G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	if err := o.Of(Givens(inputs)...).Err; err != nil {
		return err
	}
	if output == nil {
		return o.errorf("the output node is nil")
	}
	if _, err := output.Grad(); err != nil {
		return o.errorf("the output has no gradient: %v", err)
	}
	if o.stopsGradient {
		return FinishBackwardPass(ctx, output)
	}
	return AddGradients(o.rule, o.DiffWRT(len(inputs)), inputs, output)
}

// AddGradients applies a rule to the upstream gradient that the output node holds, and adds the results
// to the gradients that the wanted inputs hold. It computes and checks all the results first, so an
// error leaves every gradient as it was.
func AddGradients(rule Rule, wanted []bool, inputs G.Nodes, output *G.Node) error {
	upstream, err := output.Grad()
	if err != nil {
		return err
	}
	s := Site{Output: givenWith(output, output.Value()), Upstream: givenWith(output, upstream)}
	for _, n := range inputs {
		s.Inputs = append(s.Inputs, givenWith(n, n.Value()))
	}
	var additions [][]G.Value
	for i, grad := range rule.Gradients(s, wanted) {
		if grad == nil {
			continue
		}
		addend, err := grad.evaluate()
		if err != nil {
			return err
		}
		held, err := gradientToAddTo(inputs[i], addend)
		if err != nil {
			return errors.Errorf("activation: %v: the gradient of input %d: %v", output.Op(), i, err)
		}
		additions = append(additions, []G.Value{held, addend})
	}
	for _, pair := range additions {
		if _, err := add.UnsafeDo(pair...); err != nil {
			return err
		}
	}
	return nil
}

// gradientToAddTo returns the gradient that n holds, or an error if addend cannot be added to it.
func gradientToAddTo(n *G.Node, addend G.Value) (G.Value, error) {
	held, err := n.Grad()
	if err != nil {
		return nil, err
	}
	var o operand.Operand
	if err := o.Set(held); err != nil {
		return nil, errors.Errorf("it %v", err)
	}
	if !equivalentShapes(o.Shape(), addend.Shape()) {
		return nil, errors.Errorf("it has shape %v, want %v", o.Shape(), addend.Shape())
	}
	return held, nil
}
