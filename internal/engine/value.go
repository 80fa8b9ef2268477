package engine

import (
	"cmp"
	"slices"
	"sync/atomic"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Value is a lazy expression. It is either given, which means that it stands for an existing node, or
// it is an op applied to other values. Making a value adds no node and computes nothing, so a gradient
// that nobody uses costs nothing at run time.
//
// [Emit] turns a value into a node, for the tape machine, and [AddGradients] into a tensor, for the
// Lisp machine. Both start from the same rules, so the two machines cannot disagree.
type Value struct {
	Op     *Op // nil for a given value
	Inputs []*Value
	Type

	Node   *G.Node // set if the value is given or has been emitted
	tensor G.Value // set once the value has been evaluated

	// Err says why the value could not be made. Any value that is built on this one has the same error, so
	// rules need not check for errors.
	Err error

	// FromOutput, if set, is a cheaper way to compute this gradient, which reads the result of the op that is
	// being differentiated. Package backprop decides whether to use it.
	FromOutput *Value

	selection *Selection // set if the value comes from Pad, for Sum
	sequence  uint64     // increases in the order in which values are made
}

var sequence atomic.Uint64

// Given returns the value that stands for the node n. If n is nil, any op that gets the value reports an error.
func Given(n *G.Node) *Value { return &Value{Node: n, Type: TypeOf(n)} }

// Givens is Given for several nodes.
func Givens(nodes G.Nodes) []*Value {
	values := make([]*Value, len(nodes))
	for i, n := range nodes {
		values[i] = Given(n)
	}
	return values
}

// Failed returns a value that carries the error err.
func Failed(err error) *Value { return &Value{Err: err} }

// Of returns the result of the op on the given inputs. If they do not suit the op, the result carries the
// error.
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
	return &Value{Op: o.forShapes(shapes), Inputs: inputs, Type: result, sequence: sequence.Add(1)}
}

// Become replaces v's op and inputs with w's, which must compute the same result. Every value that is
// built on v sees the change.
func (v *Value) Become(w *Value) { v.Op, v.Inputs, v.Err = w.Op, w.Inputs, w.Err }

// Pending returns the values that still need a node before the results have theirs, the results
// included. They come in the order in which they were made, which is a topological order.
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
