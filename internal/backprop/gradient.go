// Package backprop builds gradients that can be differentiated again.
//
// Gorgonia's own gradient nodes cannot: some have a wrong SymDiff, and some share
// memory that its compiler lets others write over. So the table in stock.go has a rule
// for each stock op, and the rules use only ops that never share memory and whose own
// derivatives are such ops too. mirror.go keeps the final G.Grad away from the stock
// nodes of the forward pass that it would get wrong.
package backprop

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// Gradient returns d cost/dx. Unlike G.Backpropagate, it marks no node as a
// derivative. Such marks are what mislead a second G.Grad.
func Gradient(cost, x *G.Node) (dx *G.Node, err error) {
	defer func() {
		// Other packages' SymDiff methods run here, and some panic.
		if p := recover(); p != nil {
			dx, err = nil, errors.Errorf("an op's SymDiff failed: %v", p)
		}
	}()
	if _, err := engine.CheckNode(cost); err != nil {
		return nil, errors.Errorf("cost %v", err)
	}
	if _, err := engine.CheckNode(x); err != nil {
		return nil, errors.Errorf("x %v", err)
	}
	if !cost.IsScalar() {
		return nil, errors.Errorf("cost has shape %v, want a scalar", cost.Shape())
	}
	if cost.Graph() == nil || cost.Graph() != x.Graph() {
		return nil, errors.New("cost and x are in different graphs")
	}

	w := walk{x: x, forward: newForward(), reach: map[*G.Node]reach{}}
	shared := w.survey(cost)
	if w.trace(cost) == unreached {
		return nil, errors.Errorf("cost does not depend on %s in a differentiable way", x.Name())
	}
	for _, n := range w.path {
		if err := checkDifferentiable(n.Op()); err != nil {
			return nil, err
		}
	}
	// A constant would merge with others across dtypes. This seed also lets G.Grad
	// reach all that cost depends on, such as a last layer's bias.
	seed := w.apply(one, w.after(w.view(cost), shared))
	if dx = w.backpropagate(cost, seed); dx == nil {
		dx = w.apply(engine.Cast, w.expand(w.apply(zero, seed), x.Shape()), x)
	}
	if w.err != nil {
		return nil, w.err
	}
	return dx, nil
}

var zero, one = engine.Fill(0), engine.Fill(1)

// A reach says how a node depends on x.
type reach int

const (
	unreached reach = iota
	constant        // only through nodes whose gradient is 0
	active
)

// A walk is one call of Gradient.
type walk struct {
	*forward
	x     *G.Node
	reach map[*G.Node]reach
	path  G.Nodes // the active nodes other than x, each after its children
}

// isX also knows x by its mirror, which stands for it in an earlier gradient.
func (w *walk) isX(n *G.Node) bool {
	return n == w.x || isMirror(n) && w.isX(w.children[n][0])
}

// trace leaves constants off the path. Each order's seed depends on all the orders
// before it, and following those zeros would take exponential time.
func (w *walk) trace(n *G.Node) reach {
	if r, seen := w.reach[n]; seen {
		return r
	}
	r := unreached
	if w.isX(n) {
		w.reach[n] = active
		return active
	}
	for i, flows := range flows(n.Op(), len(w.children[n])) {
		if flows {
			r = max(r, w.trace(w.children[n][i]))
		}
	}
	if engine.IsConstant(n.Op()) {
		r = min(r, constant)
	}
	if w.reach[n] = r; r == active {
		w.path = append(w.path, n)
	}
	return r
}

// backpropagate returns nil for a gradient that is 0.
func (w *walk) backpropagate(cost, seed *G.Node) *G.Node {
	grads := map[*G.Node]*G.Node{}
	add := func(n, part *G.Node) {
		if w.isX(n) {
			n = w.x
		}
		if grads[n] != nil {
			part = w.apply(engine.Add, grads[n], part)
		}
		grads[n] = part
	}
	add(cost, seed)
	for i := len(w.path) - 1; i >= 0 && w.err == nil; i-- {
		n := w.path[i]
		if grads[n] == nil {
			continue
		}
		children := w.children[n]
		wanted := flows(n.Op(), len(children))
		for j, child := range children {
			wanted[j] = wanted[j] && w.reach[child] == active
		}
		for j, part := range w.differentiate(n.Op(), w.viewsOf(n), w.view(n), grads[n], wanted) {
			if wanted[j] && w.err == nil && !engine.IsZero(part.Op()) {
				// Another package's SymDiff may be made of stock nodes.
				shared := w.survey(part)
				add(children[j], w.after(w.view(part), shared))
			}
		}
	}
	return grads[w.x]
}
