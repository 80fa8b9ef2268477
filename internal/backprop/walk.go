package backprop

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A walk is one call of [Grad] or [InputGrad].
type walk struct {
	builder
	forward
	targets  G.Nodes
	isTarget map[*G.Node]bool
	reach    map[*G.Node]reach
	path     G.Nodes // the active nodes other than the targets, each after its children
	standIns map[*G.Node]*G.Node
}

// A reach says how a node depends on the targets.
type reach int

const (
	unreached reach = iota
	constant        // only through nodes whose gradient is 0
	active
)

func newWalk(owned engine.Owned, targets G.Nodes) *walk {
	w := &walk{
		builder: builder{owned: owned}, forward: newForward(), targets: targets,
		isTarget: map[*G.Node]bool{}, reach: map[*G.Node]reach{}, standIns: map[*G.Node]*G.Node{},
	}
	for _, n := range targets {
		w.isTarget[n] = true
	}
	return w
}

// plan finds the path and whatever is wrong with it, before any node is added. It
// returns the nodes that share memory.
func (w *walk) plan(cost *G.Node) (shared G.Nodes) {
	shared, w.err = w.survey(cost)
	if w.err != nil {
		return nil
	}
	shared = append(shared, w.sharersElsewhere(cost.Graph())...)
	w.trace(cost)
	for _, n := range w.targets {
		if w.reach[n] == unreached {
			w.fail(errors.Errorf("cost does not depend on %s in a differentiable way", n.Name()))
		}
	}
	for _, n := range w.path {
		w.fail(checkDifferentiable(n.Op()))
	}
	return shared
}

// targetOf returns the target that n is, or nil. A target is also known by its
// mirror, which stands for it in an earlier gradient.
func (w *walk) targetOf(n *G.Node) *G.Node {
	switch {
	case w.isTarget[n]:
		return n
	case isMirror(n.Op()):
		return w.targetOf(w.children[n][0])
	default:
		return nil
	}
}

// trace leaves constants off the path. Each order's seed depends on all the orders
// before it, and following those zeros would take exponential time.
func (w *walk) trace(n *G.Node) reach {
	if r, seen := w.reach[n]; seen {
		return r
	}
	if target := w.targetOf(n); target != nil {
		w.reach[n], w.reach[target] = active, active
		return active
	}
	r := unreached
	for i, flows := range flows(n.Op(), len(w.children[n])) {
		if flows {
			r = max(r, w.trace(w.children[n][i]))
		}
	}
	if engine.IsConstant(n.Op()) {
		r = min(r, constant)
	}
	w.reach[n] = r
	if r == active {
		w.path = append(w.path, n)
	}
	return r
}

// backpropagate returns the gradient of each target.
func (w *walk) backpropagate(cost, seed *G.Node) G.Nodes {
	parts := map[*G.Node][]part{}
	add := func(n *G.Node, p part) {
		if target := w.targetOf(n); target != nil {
			n = target
		}
		if p.node != nil {
			parts[n] = append(parts[n], p)
		}
	}
	add(cost, part{node: seed})
	for i := len(w.path) - 1; i >= 0 && w.err == nil; i-- {
		n := w.path[i]
		if sum := w.total(parts[n], typeOf(n)); sum != nil {
			for j, p := range w.partsOf(n, sum) {
				add(w.children[n][j], p)
			}
		}
	}

	grads := make(G.Nodes, len(w.targets))
	for i, n := range w.targets {
		grads[i] = w.total(parts[n], typeOf(n))
		if grads[i] == nil {
			grads[i] = w.apply(engine.Cast, w.expand(w.apply(zero, seed), n.Shape()), n)
		}
	}
	return grads
}

// partsOf returns what n adds to the gradient of each child on the path.
func (w *walk) partsOf(n, seed *G.Node) []part {
	wanted := flows(n.Op(), len(w.children[n]))
	for i, child := range w.children[n] {
		wanted[i] = wanted[i] && w.reach[child] == active
	}
	s := site{builder: &w.builder, op: n.Op(), inputs: w.standInsOfChildren(n), output: w.standIn(n), seed: seed}
	parts := s.parts(wanted)
	// Another package's SymDiff may be made of stock nodes.
	if original := mirrored(n.Op()); isForeign(n.Op()) || original != nil && isForeign(original) {
		for i, p := range parts {
			if p.node != nil && w.err == nil {
				shared, err := w.survey(p.node)
				w.fail(err)
				parts[i].node = w.after("After", w.standIn(p.node), append(shared, seed))
			}
		}
	}
	return parts
}
