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

func newWalk(p purpose, targets G.Nodes, wrap engine.Wrapper) *walk {
	w := &walk{
		builder: builder{purpose: p, wrap: wrap}, forward: newForward(), targets: targets,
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
	shared, err := w.survey(cost)
	w.fail(err)
	shared = append(shared, w.reshapesElsewhere(cost.Graph())...)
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
	sums := map[*G.Node]*G.Node{}
	add := func(n, part *G.Node) {
		if target := w.targetOf(n); target != nil {
			n = target
		}
		if sums[n] != nil {
			part = w.apply(engine.Add, sums[n], part)
		}
		sums[n] = part
	}
	add(cost, seed)
	for i := len(w.path) - 1; i >= 0 && w.err == nil; i-- {
		n := w.path[i]
		if sums[n] == nil {
			continue
		}
		for j, part := range w.partsOf(n, sums[n]) {
			if part != nil && w.err == nil {
				add(w.children[n][j], part)
			}
		}
	}

	grads := make(G.Nodes, len(w.targets))
	for i, n := range w.targets {
		grads[i] = sums[n]
		if grads[i] == nil {
			grads[i] = w.apply(engine.Cast, w.expand(w.apply(zero, seed), n.Shape()), n)
		}
	}
	return grads
}

// partsOf returns what n adds to the gradient of each child on the path. The rest are nil.
func (w *walk) partsOf(n, seed *G.Node) G.Nodes {
	wanted := flows(n.Op(), len(w.children[n]))
	for i, child := range w.children[n] {
		wanted[i] = wanted[i] && w.reach[child] == active
	}
	s := site{builder: &w.builder, op: n.Op(), inputs: w.standInsOfChildren(n), output: w.standIn(n), seed: seed}
	parts := s.gradients(wanted)
	if !isForeign(n.Op()) {
		return parts
	}
	// Another package's SymDiff may be made of stock nodes.
	for i, part := range parts {
		if part != nil && w.err == nil {
			shared, err := w.survey(part)
			w.fail(err)
			parts[i] = w.after("After", w.standIn(part), append(shared, seed))
		}
	}
	return parts
}
