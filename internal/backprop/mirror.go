package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A gradient reads values of the forward pass, and the final G.Grad goes on through
// the nodes that it reads. Two things can go wrong there: a node's stock SymDiff may be
// wrong, and a node that shares memory with another may be written over.
//
// So in place of such a node, and of all that depend on it, a gradient reads a mirror:
// a copy of the node's value, whose derivative is our rule for the node's op on the
// mirrors of its children.

// A forward is what is known of the nodes that a gradient may read.
type forward struct {
	builder
	children map[*G.Node]G.Nodes
	shares   map[*G.Node]bool
	views    map[*G.Node]*G.Node
}

func newForward() *forward {
	return &forward{children: map[*G.Node]G.Nodes{}, shares: map[*G.Node]bool{}, views: map[*G.Node]*G.Node{}}
}

// survey learns the nodes that root depends on, and returns the new ones that share memory.
func (f *forward) survey(root *G.Node) (shared G.Nodes) {
	var mark func(n *G.Node)
	mark = func(n *G.Node) {
		if _, err := engine.CheckNode(n); err == nil && !f.shares[n] {
			f.shares[n], shared = true, append(shared, n)
			if sharesMemory(n, f.children[n]) {
				mark(f.children[n][0])
			}
		}
	}
	var visit func(n, parent *G.Node)
	visit = func(n, parent *G.Node) {
		if _, seen := f.children[n]; !seen {
			f.children[n] = engine.Children(n)
			for _, child := range f.children[n] {
				visit(child, n)
			}
		}
		if sharesMemory(n, f.children[n]) && !broadcastsInput(parent, n, f.children[n][0]) {
			mark(n)
		}
	}
	visit(root, nil)
	return shared
}

// after returns a copy of n that waits for the shared nodes. Gorgonia only writes over a
// node that nothing will read again, so they stay intact until n and its mirrors are made.
func (f *forward) after(n *G.Node, shared G.Nodes) *G.Node {
	const most = 32 // Gorgonia's type check is slow for many inputs
	for ; len(shared) > 0; shared = shared[min(len(shared), most):] {
		inputs := append(G.Nodes{n}, shared[:min(len(shared), most)]...)
		n = f.add(&step{
			name: "After", wrt: append([]bool{true}, make([]bool, len(inputs)-1)...), run: copyOfFirst,
			derive: func(_ *builder, inputs G.Nodes, _, seed *G.Node) G.Nodes {
				return append(G.Nodes{seed}, make(G.Nodes, len(inputs)-1)...)
			},
		}, like(n), inputs...)
	}
	return n
}

func isMirror(n *G.Node) bool {
	s, ok := n.Op().(*step)
	return ok && s.mirror
}

// view returns n or its mirror.
func (f *forward) view(n *G.Node) *G.Node {
	if v, ok := f.views[n]; ok {
		return v
	}
	if isMirror(n) {
		return n
	}
	views, mirrored := f.viewsOf(n), f.shares[n] || !trusted(n, f.children[n])
	for i, v := range views {
		mirrored = mirrored || v != f.children[n][i]
	}
	v := n
	switch _, err := engine.CheckNode(n); {
	case !mirrored || err != nil:
	case len(views) == 0:
		v = f.add(&step{
			name: "Mirror", mirror: true, wrt: []bool{true}, run: copyOfFirst,
			derive: func(_ *builder, _ G.Nodes, _, seed *G.Node) G.Nodes { return G.Nodes{seed} },
		}, like(n), n)
	default:
		op, wrt := n.Op(), flows(n.Op(), len(views))
		v = f.add(&step{
			name: fmt.Sprint("Mirror of ", op), mirror: true, wrt: append([]bool{false}, wrt...), run: copyOfFirst,
			derive: func(b *builder, inputs G.Nodes, output, seed *G.Node) G.Nodes {
				return append(G.Nodes{nil}, b.differentiate(op, inputs[1:], output, seed, wrt)...)
			},
		}, like(n), append(G.Nodes{n}, views...)...)
	}
	f.views[n] = v
	return v
}

// viewsOf returns the children of n, as views where a gradient flows into them.
func (f *forward) viewsOf(n *G.Node) G.Nodes {
	views := append(G.Nodes(nil), f.children[n]...)
	for i, flows := range flows(n.Op(), len(views)) {
		if flows {
			views[i] = f.view(views[i])
		}
	}
	return views
}
