package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
)

// This file turns values into nodes, each as it stands.

// Emit gives each value a node, after those of its inputs. opOf returns the op for a value's node, which must do what its Op does.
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

// OwnOp is Emit's opOf for a node that needs nothing more than its value's op.
func OwnOp(v *Value) G.Op { return v.Op }

// Apply adds a node of the op. Unlike G.ApplyOp, it panics on no input, and takes a constant for any of them.
func (o *Op) Apply(inputs ...*G.Node) (*G.Node, error) { return o.ApplyAs(o.On(inputs...), inputs...) }

// ApplyAs is Apply for a node whose op is as, which must do what o does.
func (o *Op) ApplyAs(as G.Op, inputs ...*G.Node) (*G.Node, error) {
	v := o.Of(Givens(inputs)...)
	err := Emit([]*Value{v}, func(*Value) G.Op { return as })
	return v.Node, err
}

// SymDiff returns a node for the gradient of each input, given that of the output.
//
// A gradient of 0 is a real node, because G.Grad refuses a node that it can only
// reach through an input that is marked as not differentiable.
func (o *Op) SymDiff(inputs G.Nodes, output, grad *G.Node) (G.Nodes, error) {
	s := Site{Inputs: Givens(inputs), Output: Given(output), Upstream: Given(grad)}
	result := o.Of(s.Inputs...)
	if result.Err != nil {
		return nil, result.Err
	}
	if _, err := CheckNode(grad); err != nil {
		return nil, o.errorf("grad %v", err)
	}
	if !sameShape(s.Upstream.Shape, result.Shape) && s.Upstream.Size() == result.Size() { // as some stock SymDiffs leave it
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

// addNode adds a node whose op is as.
//
// Gorgonia takes two nodes of one op for the same if their 32-bit hashes are equal,
// whatever their children. A copy of the first input gives the new node another hash.
func (o *Op) addNode(as G.Op, t Type, inputs G.Nodes) (*G.Node, error) {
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
	// The node keeps and edits its slice.
	n := G.NewUniqueNode(G.WithType(t.forGorgonia()), G.WithOp(as), G.WithChildren(slices.Clone(children)), G.In(g), G.WithShape(t.Shape...))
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
	return o.addNode(as, t, children)
}
