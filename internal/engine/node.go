package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// Apply adds a node whose op is o, which must do what d defines. It checks the
// inputs first, since G.ApplyOp panics on some and blames others on the wrong thing.
func (d *Definition) Apply(o G.Op, inputs ...*G.Node) (*G.Node, error) {
	if err := d.checkNodes(inputs); err != nil {
		return nil, err
	}
	n, err := AddNode(o, inputs...)
	if err != nil {
		return nil, d.errorf("%v", err)
	}
	return n, nil
}

// AddNode is G.ApplyOp for an op whose first input is a float.
//
// Gorgonia takes two nodes of one op for the same if their 32-bit hashes are equal,
// whatever their children. A copy of the first input gives the new node another hash.
func AddNode(o G.Op, inputs ...*G.Node) (*G.Node, error) {
	n, err := G.ApplyOp(o, slices.Clone(inputs)...) // the node keeps and edits the slice
	if err != nil {
		return nil, err
	}
	// A constant enters a graph as a clone, which has its name.
	same := func(child, input *G.Node) bool {
		return child == input || input.Op() != nil && input.Op().Arity() == 0 && child.Name() == input.Name()
	}
	if slices.EqualFunc(Children(n), inputs, same) {
		return n, nil
	}
	if o == G.Op(Cast) && inputs[0] == inputs[1] {
		return nil, errors.New("the graph is so large that the hashes of its nodes collide")
	}
	first, err := AddNode(Cast, inputs[0], inputs[0])
	if err != nil {
		return nil, err
	}
	return AddNode(o, append(G.Nodes{first}, inputs[1:]...)...)
}

// Children returns the inputs of n. The whole graph's From method reads an index
// that goes stale when Gorgonia rewrites a logarithm, and takes linear time. So does
// Subgraph if it is given just one node.
func Children(n *G.Node) (children G.Nodes) {
	if n.Op() == nil || n.Op().Arity() == 0 {
		return nil
	}
	for it := n.Graph().Subgraph(n, n).From(n.ID()); it.Next(); {
		children = append(children, it.Node().(*G.Node))
	}
	return children
}

func (d *Definition) checkNodes(inputs G.Nodes) error {
	if err := d.checkCount(len(inputs)); err != nil {
		return err
	}
	var graph *G.ExprGraph
	shapes := make([]G.DimSizer, len(inputs))
	for i, n := range inputs {
		in := d.inputs[i]
		double, err := in.checkNode(n)
		if err != nil {
			return d.errorf("%s %v", in.name, err)
		}
		if in.role == roleX {
			if err := d.checkParams(double); err != nil {
				return err
			}
			if d.result == perRow && n.IsVector() && len(n.Shape()) > 1 {
				return d.errorf("%s is a vector of shape %v; make it a matrix, or give it one axis", in.name, n.Shape())
			}
		}
		if g := n.Graph(); g != nil { // a constant has none until it is used
			if graph != nil && g != graph {
				return d.errorf("%s is in a different graph from the inputs before it", in.name)
			}
			graph = g
		}
		shapes[i] = n.Shape()
	}
	if graph == nil {
		return d.errorf("no input is in a graph; add a constant with the graph's AddNode")
	}
	_, err := d.InferShape(shapes...)
	return err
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
