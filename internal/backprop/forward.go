package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A forwardGraph lists the nodes that a cost or a subgraph's roots depend on, and records which of them
// may alias another's memory.
type forwardGraph struct {
	nodes     G.Nodes // in topological order: each comes after its children
	children  map[*G.Node]G.Nodes
	isAliased map[*G.Node]bool // true for both nodes of a pair, such as a Reshape and its input
}

func newForwardGraph() *forwardGraph {
	return &forwardGraph{children: map[*G.Node]G.Nodes{}, isAliased: map[*G.Node]bool{}}
}

// survey adds root and the nodes that it depends on. It returns the aliased nodes that no earlier call has
// returned. It returns an error for the first node whose value Gorgonia would get wrong.
func (f *forwardGraph) survey(root *G.Node) (aliased G.Nodes, err error) {
	var visit func(n, parent *G.Node)
	visit = func(n, parent *G.Node) {
		if _, seen := f.children[n]; !seen {
			f.children[n] = engine.Children(n)
			for _, child := range f.children[n] {
				visit(child, n)
			}
			f.nodes = append(f.nodes, n)
			if err == nil {
				err = checkValue(n, f.children[n])
			}
		}
		if aliasedChildren(n, f.children[n]) != nil && !broadcastsInput(parent, n, f.children[n][0]) {
			aliased = f.appendAliased(aliased, n)
		}
	}
	visit(root, nil)
	return aliased, err
}

// appendAliased appends n and the nodes whose memory n may alias, and records them in f.isAliased. It skips
// the nodes that are recorded already.
func (f *forwardGraph) appendAliased(aliased G.Nodes, n *G.Node) G.Nodes {
	if f.isAliased[n] || n.Type() == nil { // a statement has no value
		return aliased
	}
	f.isAliased[n], aliased = true, append(aliased, n)
	for _, source := range aliasedChildren(n, f.children[n]) {
		aliased = f.appendAliased(aliased, source)
	}
	return aliased
}

// aliasedElsewhere finds the nodes of g that the cost does not depend on, but that alias a node that it does
// depend on. An example is a Reshape of a hidden layer that only a metric reads. An op that overwrote
// that Reshape would also destroy the layer, which the backward pass needs.
func (f *forwardGraph) aliasedElsewhere(g *G.ExprGraph) (aliased G.Nodes) {
	unknown := func(n *G.Node) bool {
		_, known := f.children[n]
		return !known
	}
	for _, n := range g.AllNodes() { // each comes after its children
		if !unknown(n) {
			continue
		}
		// Skip a node with an unknown child. Keeping it alive would make the gradient depend on an input
		// that the cost does not need, and that may have no value.
		if children := engine.Children(n); aliasedChildren(n, children) != nil && !slices.ContainsFunc(children, unknown) {
			f.children[n] = children
			aliased = f.appendAliased(aliased, n)
		}
	}
	return aliased
}

// broadcastsInput reports whether the three nodes are Gorgonia's usual broadcast of a bias: an input, a Reshape
// of it, and a repetition of that. The Reshape aliases the input, but the repetition only reads it, so it needs
// no protection.
func broadcastsInput(parent, reshaped, source *G.Node) bool {
	if parent == nil || source.Op() != nil || source.IsScalar() {
		return false
	}
	return stockName(parent.Op()) == "repeatOp" && size(parent) > size(reshaped)
}

// unwrapRead returns the node that n reads if n is from G.Read, and otherwise n itself.
func (f *forwardGraph) unwrapRead(n *G.Node) *G.Node {
	if stockName(n.Op()) == "readOp" {
		return f.children[n][0]
	}
	return n
}

// size returns the number of elements in n's shape.
func size(n *G.Node) int { return engine.TypeOf(n).Size() }

// isFloat reports whether n is a valid node of float32 or float64.
func isFloat(n *G.Node) bool {
	_, err := engine.CheckNode(n)
	return err == nil
}

// isUnnamed reports whether n is an input that was given no name, which Gorgonia then prints as garbage.
func isUnnamed(n *G.Node) bool { return n.Op() == nil && n.Name() == fmt.Sprintf("%s()", n.Op()) }

// nameOf returns n's name, for an error.
func nameOf(n *G.Node) string {
	if isUnnamed(n) {
		return fmt.Sprint("the unnamed input of shape ", n.Shape())
	}
	return n.Name()
}
