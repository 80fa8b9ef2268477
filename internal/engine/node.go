package engine

import (
	"cmp"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/operand"
)

// This file reads Gorgonia's nodes.

// Children returns the inputs of n.
//
// Gorgonia does not export them, so they are read from a graph that holds n alone. The whole graph's
// From method will not do: it takes linear time, and it reads an index that goes stale when Gorgonia
// rewrites a logarithm. n is passed twice because Subgraph has the same two faults when it is given a
// single node.
func Children(n *G.Node) (children G.Nodes) {
	if n.Op() == nil || n.Graph() == nil {
		return nil
	}
	for it := n.Graph().Subgraph(n, n).From(n.ID()); it.Next(); {
		children = append(children, it.Node().(*G.Node))
	}
	return children
}

// graphOf returns the graph that a node with these inputs belongs in, or nil if no input is in a graph. It
// prefers an input that is not a constant, because a constant may be in no graph yet, or be used by several.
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

// CheckNode checks that n is a float32 or float64 node with a valid shape, and reports whether it is
// float64. The error is a sentence fragment such as "is nil", so that the caller can put the node's
// name in front of it.
func CheckNode(n *G.Node) (double bool, err error) {
	if n == nil {
		return false, errNil
	}
	return TypeOf(n).IsDouble(), inputX.checkType(TypeOf(n))
}

// HoldsClasses reports whether n has one of the integer dtypes that class labels may have.
func HoldsClasses(n *G.Node) bool { return operand.IsClass(TypeOf(n).Dtype) }
