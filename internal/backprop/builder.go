package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// A builder adds nodes. After an error it adds no more, and returns nil.
type builder struct {
	// owned is for a gradient that only its own nodes read until it is delivered. It is nil for one that
	// G.Grad may go through and that stock ops may write over, which therefore reads mirrors.
	owned engine.Owned

	err error
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) apply(d *engine.Definition, inputs ...*G.Node) (n *G.Node) {
	if b.err == nil {
		n, b.err = b.owned.Apply(d, inputs...)
	}
	return n
}

// add adds a node of op, and fixes op for these inputs and this result.
func (b *builder) add(op *fixedOp, result nodeType, inputs ...*G.Node) (n *G.Node) {
	if b.err != nil {
		return nil
	}
	op.result, op.overwrites = result, op.inPlace && b.owned[inputs[0]]
	for _, in := range inputs {
		op.sizes = append(op.sizes, size(in))
	}
	n, b.err = engine.AddNode(op, engine.NodeType(result.dtype, result.dims), result.shape, inputs...)
	b.owned.Claim(n, inputs)
	return n
}

// passOn returns an op whose result is its first input. It only waits for the others.
func passOn(name string, inputs int) *fixedOp {
	return &fixedOp{name: name, wrt: firstOf(inputs), run: copyOfFirst, rule: seedRule, inPlace: true}
}

// firstOf returns the DiffWRT of an op that is differentiable in its first input alone.
func firstOf(inputs int) []bool {
	wrt := make([]bool, inputs)
	wrt[0] = true
	return wrt
}

// after returns a copy of n that waits for the others, which stay intact until it is made.
func (b *builder) after(name string, n *G.Node, others G.Nodes) *G.Node {
	return b.add(passOn(name, 1+len(others)), typeOf(n), append(G.Nodes{n}, others...)...)
}

// reshape returns x if it has the type, and else a node of x's elements that has.
func (b *builder) reshape(x *G.Node, to nodeType) *G.Node {
	from := typeOf(x)
	if from.dtype == to.dtype && from.dims == to.dims && slices.Equal(from.shape, to.shape) {
		return x
	}
	if engine.Size(from.shape) != engine.Size(to.shape) {
		b.fail(errors.Errorf("a gradient has shape %v, want %v", from.shape, to.shape))
	}
	return b.add(passOn("Reshape", 1), to, x)
}

// A nodeType is the type and the shape of a node. They may disagree: a vector may have
// the shape (n, 1).
type nodeType struct {
	dtype tensor.Dtype
	dims  int
	shape tensor.Shape
}

// typeOf takes nil too, which is what a builder returns after an error.
func typeOf(n *G.Node) nodeType {
	if n == nil {
		return nodeType{}
	}
	dtype, dims := engine.DescribeType(n.Type())
	return nodeType{dtype: dtype, dims: dims, shape: slices.Clone(n.Shape())}
}

// shaped returns the type of a node with n's dtype.
func shaped(n *G.Node, shape ...int) nodeType {
	return nodeType{dtype: typeOf(n).dtype, dims: len(shape), shape: shape}
}

func size(n *G.Node) int { return engine.Size(typeOf(n).shape) }

func isFloat(n *G.Node) bool {
	_, err := engine.CheckNode(n)
	return err == nil
}
