package engine

import (
	"slices"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// Apply adds a node of the op.
func (d *Definition) Apply(inputs ...*G.Node) (*G.Node, error) { return Owned(nil).Apply(d, inputs...) }

// ApplyAs adds a node whose op is o, which must do what d defines. Unlike G.ApplyOp, it
// panics on no input, and takes a constant for any of them.
func (d *Definition) ApplyAs(o G.Op, inputs ...*G.Node) (*G.Node, error) {
	shape, err := d.checkNodes(inputs)
	if err != nil {
		return nil, err
	}
	n, err := AddNode(o, d.result.typeFrom(inputs[d.model()].Type()), shape, inputs...)
	return n, d.named(err)
}

// AddNode adds a node of the given type and shape. Its first input is a float.
//
// Gorgonia takes two nodes of one op for the same if their 32-bit hashes are equal,
// whatever their children. A copy of the first input gives the new node another hash.
func AddNode(o G.Op, t hm.Type, shape tensor.Shape, inputs ...*G.Node) (*G.Node, error) {
	g := graphOf(inputs)
	children := make(G.Nodes, len(inputs))
	for i, in := range inputs {
		children[i] = in
		if in.Graph() != g {
			children[i] = AddConstant(g, in.Value())
		}
	}
	// The node keeps and edits its slice.
	n := G.NewUniqueNode(G.WithType(t), G.WithOp(o), G.WithChildren(slices.Clone(children)), G.In(g), G.WithShape(shape...))
	if slices.Equal(Children(n), children) {
		return n, nil
	}
	if o.Hashcode() == Cast.Hashcode() && children[0] == children[1] {
		return nil, errors.New("the graph is so large that the hashes of its nodes collide")
	}
	first, err := AddNode(Cast, children[0].Type(), children[0].Shape(), children[0], children[0])
	if err != nil {
		return nil, err
	}
	children[0] = first
	return AddNode(o, t, shape, children...)
}

// graphOf returns the graph of the first input that is not a constant or, failing that,
// of any. A constant has none until it is added to one, and may serve several.
func graphOf(inputs G.Nodes) (g *G.ExprGraph) {
	for _, n := range inputs {
		if !isStockConstant(n) {
			return n.Graph()
		}
		if g == nil {
			g = n.Graph()
		}
	}
	return g
}

// Children returns the inputs of n. The whole graph's From method reads an index
// that goes stale when Gorgonia rewrites a logarithm, and takes linear time. So does
// Subgraph if it is given just one node.
func Children(n *G.Node) (children G.Nodes) {
	if n.Op() == nil || n.Graph() == nil {
		return nil
	}
	for it := n.Graph().Subgraph(n, n).From(n.ID()); it.Next(); {
		children = append(children, it.Node().(*G.Node))
	}
	return children
}

// checkNodes returns the shape of the result.
func (d *Definition) checkNodes(inputs G.Nodes) (tensor.Shape, error) {
	if err := d.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	shapes := make([]G.DimSizer, len(inputs))
	for i, n := range inputs {
		in := d.inputs[i]
		double, err := in.checkNode(n)
		if err != nil {
			return nil, d.errorf("%s %v", in.name, err)
		}
		if in.role == roleX {
			if err := d.errFor(double); err != nil {
				return nil, d.named(err)
			}
			if d.result == perRow && n.IsVector() && len(n.Shape()) > 1 {
				return nil, d.errorf("%s is a vector of shape %v; make it a matrix, or give it one axis", in.name, n.Shape())
			}
		}
		shapes[i] = n.Shape()
	}
	g := graphOf(inputs)
	if g == nil {
		return nil, d.errorf("no input is in a graph; add a constant with the graph's AddNode")
	}
	if i := slices.IndexFunc(inputs, func(n *G.Node) bool { return n.Graph() != g && !isStockConstant(n) }); i >= 0 {
		return nil, d.errorf("%s is in a different graph from the inputs before it", d.inputs[i].name)
	}
	return d.InferShape(shapes...)
}

// checkNode is CheckNode for any role.
func (in *input) checkNode(n *G.Node) (double bool, err error) {
	if n == nil {
		return CheckNode(n)
	}
	dt, _ := DescribeType(n.Type())
	switch {
	case in.role == roleClasses && operand.IsClass(dt):
		return false, checkNodeShape(n)
	case in.role == roleMask && dt == tensor.Bool:
		return false, checkNodeShape(n)
	case in.role == roleMask:
		return false, operand.CheckMaskDtype(dt)
	case in.orClasses && dt.Type != nil && dt != tensor.Float32 && dt != tensor.Float64:
		return false, errors.Errorf("has dtype %v, want float32 or float64 for probabilities, or %s for classes", dt, operand.ClassDtypes)
	default:
		return CheckNode(n)
	}
}

// CheckNode reports whether n is float64 or float32. An error is a predicate for
// the node's name: "is nil".
func CheckNode(n *G.Node) (double bool, err error) {
	if n == nil {
		return false, errors.New("is nil")
	}
	dt, _ := DescribeType(n.Type())
	if double, err = operand.IsDouble(dt); err != nil {
		return false, err
	}
	return double, checkNodeShape(n)
}

// HoldsClasses reports whether n is a node of a dtype that classes may have.
func HoldsClasses(n *G.Node) bool {
	if n == nil {
		return false
	}
	dt, _ := DescribeType(n.Type())
	return operand.IsClass(dt)
}

func checkNodeShape(n *G.Node) error {
	_, dims := DescribeType(n.Type())
	switch shape := n.Shape(); {
	case len(shape) == 0 && dims > 0:
		return errors.New("has no shape; give it one with WithShape")
	case len(shape) != dims && (dims != 1 || !shape.IsVector()):
		return errors.Errorf("has shape %v, but a type of %d dimensions", shape, dims)
	case slices.ContainsFunc(shape, func(n int) bool { return n < 0 }):
		return errors.Errorf("has shape %v, with a negative length", shape)
	}
	return nil
}
