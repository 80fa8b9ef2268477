package engine

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/operand"
)

// differentiate returns the gradient of each of d's inputs, or nil where that is 0. The output may be nil.
func (d *Definition) differentiate(inputs []*value, output, seed *value) []*value {
	grads := make([]*value, len(inputs))
	if d.derive == nil {
		return grads
	}
	var in arguments
	for i := range d.inputs {
		if d.inputs[i].role == roleShared {
			in.Shared = append(in.Shared, nil)
		}
		*in.at(&d.inputs[i]) = inputs[i]
	}
	if in.Output == nil {
		in.Output = output
	}
	byRole := d.derive(in, seed)
	for i := range grads {
		grads[i] = byRole.of(&d.inputs[i])
	}
	return grads
}

// DiffWRT reports that the op is differentiable in all its inputs but the fixed ones.
func (d *Definition) DiffWRT(inputs int) []bool {
	wrt := make([]bool, max(inputs, 0))
	for i := range wrt {
		wrt[i] = i >= len(d.inputs) || !d.inputs[i].fixed
	}
	return wrt
}

// SymDiff returns a node for the gradient of each input, given that of the output.
//
// A gradient of 0 is a real node, because G.Grad refuses a node that it can only
// reach through an input that is marked as not differentiable.
func (d *Definition) SymDiff(inputs G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	wrt := d.DiffWRT(len(inputs))
	grads, err := Owned(nil).Gradients(d, inputs, nil, grad, wrt)
	if err != nil {
		return nil, err
	}
	for i, in := range inputs {
		if grads[i] != nil || !wrt[i] {
			continue
		}
		if grads[i], err = zeros.Apply(in); err != nil {
			return nil, err
		}
	}
	return grads, nil
}

// Gradients adds nodes for the gradients of d's wanted inputs, and no others. A
// gradient that is 0 is nil.
func (o Owned) Gradients(d *Definition, inputs G.Nodes, output, grad *G.Node, wanted []bool) (G.Nodes, error) {
	if _, err := d.checkNodes(inputs); err != nil {
		return nil, err
	}
	given := make([]*value, len(inputs))
	for i, n := range inputs {
		given[i] = &value{node: n, wanted: wanted[i]}
	}
	var intact *value
	if o != nil {
		intact = &value{node: output}
	}
	e, nodes := addingNodes(o), make(G.Nodes, len(inputs))
	for i, v := range d.differentiate(given, intact, &value{node: grad}) {
		if v == nil || !wanted[i] {
			continue
		}
		nodes[i] = e.evaluate(v).node
		// A gradient may differ from its input in dtype and in axes of length 1.
		if nodes[i] != nil && !sameType(nodes[i], inputs[i]) {
			nodes[i] = e.evaluate(v.like(given[i])).node
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	return nodes, nil
}

func sameType(a, b *G.Node) bool { return a.Type().Eq(b.Type()) && slices.Equal(a.Shape(), b.Shape()) }

// DoDiff adds to the gradient of each input, from that of the output.
func (d *Definition) DoDiff(_ G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	if _, err := d.checkNodes(inputs); err != nil {
		return err
	}
	if output == nil {
		return d.errorf("the output node is nil")
	}
	seed, err := output.Grad()
	if err != nil {
		return d.errorf("the output has no gradient: %v", err)
	}
	given := make([]*value, len(inputs))
	for i, n := range inputs {
		given[i] = heldBy(n, n.Value())
	}

	// Nothing is added until every input is known to take its part.
	var additions [][]G.Value
	e := computingAtOnce()
	for i, part := range d.differentiate(given, nil, heldBy(output, seed)) {
		if d.inputs[i].fixed {
			continue
		}
		if part == nil {
			part = zeros.of(arguments{X: given[i]})
		}
		addend := e.evaluate(part).tensor
		if e.err != nil {
			return e.err
		}
		total, err := d.gradientToAddTo(inputs[i], d.inputs[i].name, addend)
		if err != nil {
			return err
		}
		additions = append(additions, []G.Value{total, addend})
	}
	for _, pair := range additions {
		if _, err := Add.UnsafeDo(pair...); err != nil {
			return err
		}
	}
	return nil
}

// gradientToAddTo returns the gradient that n holds, if addend can be added to it.
func (d *Definition) gradientToAddTo(n *G.Node, name string, addend G.Value) (G.Value, error) {
	var o operand.Operand
	total, err := n.Grad()
	if err == nil {
		err = o.Set(total)
	}
	if err != nil {
		return nil, d.errorf("the gradient of %s: %v", name, err)
	}
	if !sameShape(o.Shape(), addend.Shape()) {
		return nil, d.errorf("the gradient of %s has shape %v, want %v", name, o.Shape(), addend.Shape())
	}
	return total, nil
}
