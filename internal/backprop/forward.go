package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A forward is what is known of the nodes that a gradient or a subgraph needs.
type forward struct {
	nodes    G.Nodes // each after its children
	children map[*G.Node]G.Nodes
	shares   map[*G.Node]bool // its memory with another
}

func newForward() *forward {
	return &forward{children: map[*G.Node]G.Nodes{}, shares: map[*G.Node]bool{}}
}

// survey learns the nodes that root depends on, and returns the new ones that share
// memory. The error is for the first whose value Gorgonia gets wrong.
func (f *forward) survey(root *G.Node) (shared G.Nodes, err error) {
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
		if aliasedBy(n, f.children[n]) != nil && !broadcastsInput(parent, n, f.children[n][0]) {
			shared = f.appendSharers(shared, n)
		}
	}
	visit(root, nil)
	return shared, err
}

// appendSharers appends n and the nodes whose memory it may have, unless they are known.
func (f *forward) appendSharers(shared G.Nodes, n *G.Node) G.Nodes {
	if f.shares[n] || n.Type() == nil { // a statement has no value
		return shared
	}
	f.shares[n], shared = true, append(shared, n)
	for _, source := range aliasedBy(n, f.children[n]) {
		shared = f.appendSharers(shared, source)
	}
	return shared
}

// sharersElsewhere is survey for the nodes that the cost does not need, such as a metric's
// Reshape or Dropout, but that share the memory of one that it does. Writing over those does the same harm.
func (f *forward) sharersElsewhere(g *G.ExprGraph) (shared G.Nodes) {
	unknown := func(n *G.Node) bool {
		_, known := f.children[n]
		return !known
	}
	for _, n := range g.AllNodes() { // each comes after its children
		if !unknown(n) {
			continue
		}
		// A gradient must not come to need an input that the cost does not.
		if children := engine.Children(n); aliasedBy(n, children) != nil && !slices.ContainsFunc(children, unknown) {
			f.children[n] = children
			shared = f.appendSharers(shared, n)
		}
	}
	return shared
}

// broadcastsInput reports whether parent is the usual broadcast of a bias, whose
// Reshape shares the memory of an input that nothing writes over.
func broadcastsInput(parent, reshaped, source *G.Node) bool {
	if parent == nil || source.Op() != nil || source.IsScalar() {
		return false
	}
	return stockName(parent.Op()) == "repeatOp" && size(parent) > size(reshaped)
}

// readBy returns the node that n reads if n is from G.Read, and otherwise n itself.
func (f *forward) readBy(n *G.Node) *G.Node {
	if stockName(n.Op()) == "readOp" {
		return f.children[n][0]
	}
	return n
}

func size(n *G.Node) int { return engine.TypeOf(n).Size() }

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
