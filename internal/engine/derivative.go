package engine

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/operand"
)

// A Value is a node on the tape machine, and a tensor on the Lisp machine. Both
// run the same derivatives, so they cannot disagree.
type Value struct {
	node  *G.Node
	value G.Value
}

func (v Value) missing() bool { return v.node == nil && v.value == nil }

// Inputs are a Value for each role that an op has.
type Inputs struct{ X, Grad, Factor, Shared, Classes Value }

func (in *Inputs) at(r role) *Value {
	return [...]*Value{&in.X, &in.Grad, &in.Factor, &in.Shared, &in.Classes}[r]
}

// A Builder applies ops to Values. After an error it does nothing more.
type Builder struct {
	adapt func(*Definition) G.Op // gives a node its op; nil to compute at once
	err   error
}

func (b *Builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *Builder) apply(d *Definition, in Inputs) (result Value) {
	if b.err != nil {
		return result
	}
	nodes, values := make(G.Nodes, len(d.inputs)), make([]G.Value, len(d.inputs))
	for i, input := range d.inputs {
		nodes[i], values[i] = in.at(input.role).node, in.at(input.role).value
	}
	switch {
	case b.adapt == nil:
		result.value, b.err = d.Do(values...)
	case d.constant: // stays recognizable
		result.node, b.err = d.Apply(d, nodes...)
	default:
		result.node, b.err = d.Apply(b.adapt(d), nodes...)
	}
	return result
}

// gradients returns one for each of d's inputs, and none for a fixed one.
func (b *Builder) gradients(d *Definition, inputs []Value, seed Value) []Value {
	var in Inputs
	for i, input := range d.inputs {
		*in.at(input.role) = inputs[i]
	}
	byRole, grads := d.derive(b, in, seed), make([]Value, len(inputs))
	for i, input := range d.inputs {
		// The zeros are real, because G.Grad refuses a node that it can only reach
		// through an input that is marked as not differentiable.
		if grads[i] = *byRole.at(input.role); grads[i].missing() && d.differentiable(i) {
			grads[i] = b.apply(zeros, Inputs{X: inputs[i]})
		}
	}
	return grads
}

func (d *Definition) differentiable(input int) bool { return !d.fixed || input != len(d.inputs)-1 }

// DiffWRT reports that the op is differentiable in all its inputs but a fixed one.
func (d *Definition) DiffWRT(inputs int) []bool {
	wrt := make([]bool, max(inputs, 0))
	for i := range wrt {
		wrt[i] = d.differentiable(i)
	}
	return wrt
}

// SymDiff returns a node for the gradient of each input, given that of the output.
func (d *Definition) SymDiff(inputs G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	return d.Differentiate(inputs, grad, func(d *Definition) G.Op { return d })
}

// Differentiate is SymDiff, where adapt gives each new node its op.
func (d *Definition) Differentiate(inputs G.Nodes, grad *G.Node, adapt func(*Definition) G.Op) (G.Nodes, error) {
	if err := d.checkNodes(inputs); err != nil {
		return nil, err
	}
	b, values := Builder{adapt: adapt}, make([]Value, len(inputs))
	for i, n := range inputs {
		values[i].node = n
	}
	nodes := make(G.Nodes, len(inputs))
	for i, v := range b.gradients(d, values, Value{node: grad}) {
		// A gradient may differ from its input in dtype and in axes of length 1.
		if in := inputs[i]; v.node != nil && (!v.node.Type().Eq(in.Type()) || !slices.Equal(v.node.Shape(), in.Shape())) {
			v = b.apply(Cast, Inputs{Grad: v, X: values[i]})
		}
		nodes[i] = v.node
	}
	if b.err != nil {
		return nil, b.err
	}
	return nodes, nil
}

// DoDiff adds to the gradient of each input, from that of the output.
func (d *Definition) DoDiff(_ G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	if err := d.checkNodes(inputs); err != nil {
		return err
	}
	if output == nil {
		return d.errorf("the output node is nil")
	}
	seed, err := output.Grad()
	if err != nil {
		return d.errorf("the output has no gradient: %v", err)
	}
	var b Builder
	values := make([]Value, len(inputs))
	for i, n := range inputs {
		values[i].value = n.Value()
	}
	parts := b.gradients(d, values, Value{value: seed})
	if b.err != nil {
		return b.err
	}

	// Nothing is added until every input is known to take its part.
	var additions [][]G.Value
	for i, part := range parts {
		if part.missing() {
			continue
		}
		var o operand.Operand
		total, err := inputs[i].Grad()
		if err == nil {
			err = o.Set(total)
		}
		if err != nil {
			return d.errorf("the gradient of %s: %v", d.inputs[i].name, err)
		}
		if !sameShape(o.Shape(), part.value.Shape()) {
			return d.errorf("the gradient of %s has shape %v, want %v", d.inputs[i].name, o.Shape(), part.value.Shape())
		}
		additions = append(additions, []G.Value{total, part.value})
	}
	for _, pair := range additions {
		if _, err := Add.DoInPlace(pair); err != nil {
			return err
		}
	}
	return nil
}
