package backprop

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A walk is reverse-mode differentiation, from one cost to some targets.
type walk struct {
	*forward
	shared G.Nodes // that share memory

	cost    *G.Node
	targets G.Nodes
	reach   map[*G.Node]reach
	path    G.Nodes // the active nodes other than the targets, each after its children
}

// A reach says how a node depends on the targets.
type reach int

const (
	unreached reach = iota
	constant        // only through nodes whose gradient is 0
	active
)

// newWalk finds the path, and whatever is wrong with it. It adds no node.
func newWalk(cost *G.Node, targets G.Nodes) (w *walk, err error) {
	w = &walk{forward: newForward(), cost: cost, targets: targets, reach: map[*G.Node]reach{}}
	if w.shared, err = w.survey(cost); err != nil {
		return nil, err
	}
	w.shared = append(w.shared, w.sharersElsewhere(cost.Graph())...)

	isTarget := map[*G.Node]bool{}
	for _, n := range targets {
		isTarget[n] = true
	}
	w.trace(cost, isTarget)
	for _, n := range targets {
		if w.reach[n] == unreached {
			return nil, errors.Errorf("cost does not depend on %s in a differentiable way", nameOf(n))
		}
	}
	for _, n := range w.path {
		if err := checkDifferentiable(n.Op()); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// trace leaves constants off the path. Each order's seed depends on all the orders
// before it, and following those zeros would take exponential time.
func (w *walk) trace(n *G.Node, isTarget map[*G.Node]bool) reach {
	if isTarget[n] {
		w.reach[n] = active
	}
	if r, seen := w.reach[n]; seen {
		return r
	}
	r := unreached
	for i, flows := range flows(n.Op(), len(w.children[n])) {
		if flows {
			r = max(r, w.trace(w.children[n][i], isTarget))
		}
	}
	if isOurs(n.Op()) && ruleOf(n.Op()) == nil {
		r = min(r, constant)
	}
	w.reach[n] = r
	if r == active {
		w.path = append(w.path, n)
	}
	return r
}

// backpropagate returns the gradient of each target. The emitter is only for the ops of other
// packages, whose derivatives take nodes.
func (w *walk) backpropagate(upstream *value, e emitter) ([]*value, error) {
	parts := map[*G.Node][]*value{w.cost: {upstream}}
	for i := len(w.path) - 1; i >= 0; i-- {
		n := w.path[i]
		sum := engine.Sum(parts[n])
		if sum == nil {
			continue
		}
		for j, grad := range w.gradientsAt(n, sum, e) {
			switch child := w.children[n][j]; {
			case grad == nil:
			case grad.Err != nil:
				return nil, grad.Err
			default:
				parts[child] = append(parts[child], grad)
			}
		}
	}

	grads := make([]*value, len(w.targets))
	for i, n := range w.targets {
		grads[i] = engine.Sum(parts[n])
		if grads[i] == nil {
			grads[i] = expand(upstream.Fill(0), n.Shape()).Reshape(engine.TypeOf(n))
		}
	}
	return grads, nil
}

// gradientsAt returns what n adds to the gradient of each child on the path.
func (w *walk) gradientsAt(n *G.Node, upstream *value, e emitter) []*value {
	wanted := flows(n.Op(), len(w.children[n]))
	for i, child := range w.children[n] {
		wanted[i] = wanted[i] && w.reach[child] == active
	}
	rule := ruleOf(n.Op())
	if isForeign(n.Op()) {
		rule = foreignRule(n.Op(), wanted, e)
	}
	return rule.Gradients(engine.Site{Inputs: engine.Givens(w.children[n]), Output: engine.Given(n), Upstream: upstream}, wanted)
}
