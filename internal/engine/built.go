package engine

import (
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// A node's value need not have the node's shape. G.Let takes (n), (n, 1) and (1, n) for
// one another, G.WithValue takes anything, and a stock slice of one element is a scalar. That
// would change what an axis means, or how a mask lines up, or make a later op panic. So an op
// to which such things matter remembers the shapes of its nodes.

// On returns the definition for a node with the given inputs.
func (d *Definition) On(inputs ...*G.Node) *Definition {
	if slices.Contains(inputs, nil) {
		return d
	}
	bound, single := *d, false
	bound.built = make([]tensor.Shape, len(inputs))
	for i, n := range inputs {
		bound.built[i] = n.Shape()
		single = single || len(bound.built[i]) > 0 && Size(bound.built[i]) == 1
	}
	if d.mode == mapping && d.sharing == nil && !single {
		return d
	}
	return &bound
}

// Unbound returns the definition without the shapes that On gave it.
func (d *Definition) Unbound() *Definition {
	free := *d
	free.built = nil
	return &free
}

// asBuilt returns valid inputs in the shapes of their nodes, or nil if they are to be
// taken as they are. That is so for an x of another size, such as a smaller batch.
func (d *Definition) asBuilt(inputs []G.Value) (reshaped []G.Value, err error) {
	for i, v := range inputs {
		if d.inputs[i].role == roleX && Size(v.Shape()) != Size(d.built[i]) {
			return nil, nil
		}
	}
	for i, v := range inputs {
		switch {
		case slices.Equal(v.Shape(), d.built[i]):
			continue
		case !sameShape(v.Shape(), d.built[i]):
			return nil, d.errorf("%s has shape %v, want %v like its node", d.inputs[i].name, v.Shape(), d.built[i])
		case reshaped == nil:
			reshaped = slices.Clone(inputs)
		}
		reshaped[i] = operand.WithShape(v, d.built[i])
	}
	return reshaped, nil
}

// shapedLike returns v in the shape of n, if the two differ only in axes of length 1.
func shapedLike(v G.Value, n *G.Node) G.Value {
	if v == nil || slices.Equal(v.Shape(), n.Shape()) || !sameShape(v.Shape(), n.Shape()) {
		return v
	}
	return operand.WithShape(v, n.Shape())
}
