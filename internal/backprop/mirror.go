package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"
)

// A gradient reads values of the forward pass, and a later G.Grad goes on through
// the nodes that it reads. Two things can go wrong there: a node's stock SymDiff may be
// wrong, and a node that shares memory with another may be written over.
//
// So in place of such a node, and of all that depend on it, a gradient reads a mirror:
// a copy of the node's value, whose derivative is our rule for the node's op on the
// stand-ins of its children.

func isMirror(op G.Op) bool {
	fixed, ok := op.(*fixedOp)
	return ok && fixed.mirror
}

// mirrored returns the op whose derivative a mirror has, and nil for any other op.
func mirrored(op G.Op) G.Op {
	if fixed, ok := op.(*fixedOp); ok {
		return fixed.original
	}
	return nil
}

// standIn returns n or its mirror.
func (w *walk) standIn(n *G.Node) *G.Node {
	if w.owned != nil || isMirror(n.Op()) || !isFloat(n) {
		return n
	}
	if known, ok := w.standIns[n]; ok {
		return known
	}
	children, result := w.standInsOfChildren(n), n
	if w.shares[n] || !trusted(n, w.children[n]) || !slices.Equal(children, w.children[n]) {
		result = w.mirror(n, children)
	}
	w.standIns[n] = result
	return result
}

// standInsOfChildren leaves the children into which no gradient flows as they are.
func (w *walk) standInsOfChildren(n *G.Node) G.Nodes {
	children := slices.Clone(w.children[n])
	for i, flows := range flows(n.Op(), len(children)) {
		if flows {
			children[i] = w.standIn(children[i])
		}
	}
	return children
}

func (w *walk) mirror(n *G.Node, children G.Nodes) *G.Node {
	op := passOn("Mirror", 1)
	op.mirror = true
	if len(children) > 0 {
		op.name, op.original = fmt.Sprint("Mirror of ", n.Op()), n.Op()
		op.wrt = append([]bool{false}, flows(n.Op(), len(children))...)
	}
	return w.add(op, typeOf(n), append(G.Nodes{n}, children...)...)
}
