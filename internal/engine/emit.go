package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
)

// This file turns values into nodes, one node for each value. Package backprop decides beforehand what
// to fuse, and what a node may overwrite.

// Emit adds a node for each value that has none yet, after adding the nodes of its inputs. opOf chooses
// the op to put in a value's node. It may wrap the value's Op, but must compute the same result.
func Emit(values []*Value, opOf func(*Value) G.Op) (err error) {
	for _, v := range values {
		if v.Err != nil {
			return v.Err
		}
		if v.Node != nil {
			continue
		}
		if err := Emit(v.Inputs, opOf); err != nil {
			return err
		}
		if v.Node, err = v.Op.addNode(opOf(v), v.Type, NodesOf(v.Inputs)); err != nil {
			return err
		}
	}
	return nil
}

// NodesOf returns the node of each value. It is nil for a value that has not been emitted.
func NodesOf(values []*Value) G.Nodes {
	nodes := make(G.Nodes, len(values))
	for i, v := range values {
		nodes[i] = v.Node
	}
	return nodes
}

// OwnOp returns v's Op. Pass it to [Emit] when the ops need no wrapper.
func OwnOp(v *Value) G.Op { return v.Op }

// Apply adds a node that applies the op to the inputs. Unlike G.ApplyOp, it returns an error for a nil
// or shapeless input and does not panic, and it accepts a constant in any position.
func (o *Op) Apply(inputs ...*G.Node) (*G.Node, error) { return o.ApplyAs(o.On(inputs...), inputs...) }

// ApplyAs is like Apply, but the node holds wrapper in place of o. The two must compute the same result.
func (o *Op) ApplyAs(wrapper G.Op, inputs ...*G.Node) (*G.Node, error) {
	v := o.Of(Givens(inputs)...)
	err := Emit([]*Value{v}, func(*Value) G.Op { return wrapper })
	return v.Node, err
}

// SymDiff returns a node for the gradient of each input, given the upstream gradient grad. G.Grad calls it.
//
// A gradient of 0 becomes a node full of zeros. Marking the input as not differentiable would not do,
// because G.Grad refuses a weight that it can only get to through such an input.
func (o *Op) SymDiff(inputs G.Nodes, output, grad *G.Node) (G.Nodes, error) {
	s := Site{Inputs: Givens(inputs), Output: Given(output), Upstream: Given(grad)}
	result := o.Of(s.Inputs...)
	if result.Err != nil {
		return nil, result.Err
	}
	if _, err := CheckNode(grad); err != nil {
		return nil, o.errorf("grad %v", err)
	}
	// Some of Gorgonia's own SymDiff methods return the right elements in the wrong shape.
	if !equivalentShapes(s.Upstream.Shape, result.Shape) && s.Upstream.Size() == result.Size() {
		s.Upstream = s.Upstream.Reshape(result.Type)
	}
	wrt, nodes := o.DiffWRT(len(inputs)), make(G.Nodes, len(inputs))
	for i, v := range o.rule.Gradients(s, wrt) {
		if !wrt[i] {
			continue
		}
		switch v {
		case nil:
			v = s.Inputs[i].Fill(0)
		case s.Upstream:
			v = v.Copy() // G.Grad may give grad to another weight too, and solvers zero what they get.
		}
		if err := Emit([]*Value{v}, OwnOp); err != nil {
			return nil, err
		}
		nodes[i] = v.Node
	}
	return nodes, nil
}

// addNode adds a node of type t that applies wrapper to the inputs. wrapper is o, or an op that wraps o.
//
// Gorgonia merges two nodes of one op if their 32-bit hashes are equal, even if their children differ.
// When such a collision happens, addNode tries again with a copy of the first input, which gives the
// node another hash.
func (o *Op) addNode(wrapper G.Op, t Type, inputs G.Nodes) (*G.Node, error) {
	g := graphOf(inputs)
	if g == nil {
		return nil, o.errorf("no input is in a graph; add a constant with the graph's AddNode")
	}
	if i := slices.IndexFunc(inputs, func(n *G.Node) bool { return n.Graph() != g && !isStockConstant(n) }); i >= 0 {
		return nil, o.errorf("%s is in a different graph from the inputs before it", o.inputs[i].name)
	}
	children := slices.Clone(inputs)
	for i, in := range inputs {
		if in.Graph() != g {
			children[i] = addConstant(g, in.Value())
		}
	}
	// The node keeps the slice of children and may edit it, so it gets a clone.
	n := G.NewUniqueNode(G.WithType(t.forGorgonia()), G.WithOp(wrapper), G.WithChildren(slices.Clone(children)), G.In(g), G.WithShape(t.Shape...))
	if slices.Equal(Children(n), children) {
		return n, nil
	}
	if o.Hashcode() == rehash.Hashcode() {
		return nil, o.named(errors.New("the graph is so large that the hashes of its nodes collide"))
	}
	first, err := rehash.Apply(children[0])
	if err != nil {
		return nil, err
	}
	children[0] = first
	return o.addNode(wrapper, t, children)
}
