package engine

import (
	"cmp"
	"slices"
	"sync/atomic"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Value is an expression: a given node, or an op of other values. Writing one down
// does no work, so a gradient that nobody wants costs nothing.
//
// [Emit] makes it a node, for the tape machine, and [AddGradients] a tensor, for the Lisp
// machine. Both start from the same rules, so the machines cannot disagree.
type Value struct {
	Op     *Op // nil for a given value
	Inputs []*Value
	Type

	Node   *G.Node // once it has been emitted
	tensor G.Value // once it has been evaluated

	// Err says why there is no such value. Whatever is made of it has the same.
	Err error

	// FromOutput is an equal value that costs less, since it reads the result of the op that is being differentiated.
	FromOutput *Value

	selection *Selection // for a value from Pad
	sequence  uint64     // the order in which values were written down
}

var sequence atomic.Uint64

// Given returns the value of a node. That may be nil, which any op then reports.
func Given(n *G.Node) *Value { return &Value{Node: n, Type: TypeOf(n)} }

// Givens is Given for several nodes.
func Givens(nodes G.Nodes) []*Value {
	values := make([]*Value, len(nodes))
	for i, n := range nodes {
		values[i] = Given(n)
	}
	return values
}

// Failed returns a value that is the error err.
func Failed(err error) *Value { return &Value{Err: err} }

// Of returns the op's result.
func (o *Op) Of(inputs ...*Value) *Value {
	shapes := make([]tensor.Shape, len(inputs))
	for i, in := range inputs {
		if in.Err != nil {
			return in
		}
		shapes[i] = in.Shape
	}
	result, err := o.resultType(inputs)
	if err != nil {
		return Failed(err)
	}
	return &Value{Op: o.builtFor(shapes), Inputs: inputs, Type: result, sequence: sequence.Add(1)}
}

// Become makes v stand for w, in all the values that are made of v.
func (v *Value) Become(w *Value) { v.Op, v.Inputs, v.Err = w.Op, w.Inputs, w.Err }

// Pending returns all that the results are made of and that has no node yet, in the order in which it was written down.
func Pending(results ...*Value) (pending []*Value) {
	seen := map[*Value]bool{}
	for todo := slices.Clone(results); len(todo) > 0; {
		v := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if v.Node == nil && v.Err == nil && !seen[v] {
			seen[v], pending, todo = true, append(pending, v), append(todo, v.Inputs...)
		}
	}
	slices.SortFunc(pending, func(a, b *Value) int { return cmp.Compare(a.sequence, b.sequence) })
	return pending
}
