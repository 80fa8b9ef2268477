package engine

import (
	"cmp"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/operand"
)

// This file reads Gorgonia's nodes.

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

// graphOf returns the graph of the first input that is not a constant or, failing that,
// of any. A constant has none until it is added to one, and may serve several.
func graphOf(inputs G.Nodes) (g *G.ExprGraph) {
	for _, n := range inputs {
		if !isStockConstant(n) {
			return n.Graph()
		}
		g = cmp.Or(g, n.Graph())
	}
	return g
}

var errNil = errors.New("is nil")

// CheckNode reports whether n is float64 or float32. An error is a predicate for
// the node's name: "is nil".
func CheckNode(n *G.Node) (double bool, err error) {
	if n == nil {
		return false, errNil
	}
	return TypeOf(n).IsDouble(), inputX.checkType(TypeOf(n))
}

// HoldsClasses reports whether n is a node of a dtype that classes may have.
func HoldsClasses(n *G.Node) bool { return operand.IsClass(TypeOf(n).Dtype) }
