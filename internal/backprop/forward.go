package backprop

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A forward is what is known of the nodes that a gradient may read.
//
// Gorgonia's compiler lets an op write over a node that nothing will read again, and
// does not see that a reshaped node shares its input's memory. So a gradient has to
// keep all such nodes alive, by waiting for them with [builder.after].
type forward struct {
	children map[*G.Node]G.Nodes
	shares   map[*G.Node]bool
}

func newForward() forward {
	return forward{children: map[*G.Node]G.Nodes{}, shares: map[*G.Node]bool{}}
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
			if err == nil {
				err = checkValue(n, f.children[n])
			}
		}
		if sharesMemory(n, f.children[n]) && !broadcastsInput(parent, n, f.children[n][0]) {
			shared = f.appendSharers(shared, n)
		}
	}
	visit(root, nil)
	return shared, err
}

// appendSharers appends n and the nodes whose memory it has, unless they are known.
func (f *forward) appendSharers(shared G.Nodes, n *G.Node) G.Nodes {
	for isFloat(n) && !f.shares[n] {
		f.shares[n] = true
		shared = append(shared, n)
		if sharesMemory(n, f.children[n]) {
			n = f.children[n][0]
		}
	}
	return shared
}

// reshapesElsewhere is survey for the reshapes of known nodes that the cost does not
// need, such as a metric's. Writing over one of those does the same harm.
func (f *forward) reshapesElsewhere(g *G.ExprGraph) (shared G.Nodes) {
	for _, n := range g.AllNodes() { // each comes after its children
		if _, seen := f.children[n]; seen || stockName(n.Op()) != "reshapeOp" {
			continue
		}
		children := engine.Children(n)
		if _, known := f.children[children[0]]; known {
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
