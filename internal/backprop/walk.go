package backprop

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A walk is one pass of reverse-mode differentiation. It goes backward from a cost to the targets,
// which are the nodes whose gradients are wanted.
type walk struct {
	*forwardGraph
	aliased G.Nodes // the nodes that may alias another's memory

	cost       *G.Node
	targets    G.Nodes
	dependence map[*G.Node]dependence
	path       G.Nodes // the active nodes other than the targets, in topological order
}

// A dependence says how a node depends on the targets. The order matters: trace compares
// the dependences of a node's children, and takes the greatest.
type dependence int

const (
	independent  dependence = iota // no gradient flows from the node to a target
	zeroGradient                   // one flows, but it is always 0
	active                         // the node is a target, or has a gradient that may not be 0
)

// newWalk finds the nodes between the cost and the targets, and checks that they can be differentiated.
// It adds nothing to the graph, so an error leaves the graph as it was.
func newWalk(cost *G.Node, targets G.Nodes) (w *walk, err error) {
	w = &walk{forwardGraph: newForwardGraph(), cost: cost, targets: targets, dependence: map[*G.Node]dependence{}}
	if w.aliased, err = w.survey(cost); err != nil {
		return nil, err
	}
	w.aliased = append(w.aliased, w.aliasedElsewhere(cost.Graph())...)

	isTarget := map[*G.Node]bool{}
	for _, n := range targets {
		isTarget[n] = true
	}
	w.trace(cost, isTarget)
	for _, n := range targets {
		if w.dependence[n] == independent {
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

// trace returns how n depends on the targets, and appends the active nodes to w.path.
//
// Nodes whose gradient is always 0 stay off the path. That matters when InputGrad is applied
// repeatedly. Each gradient starts from a 1 that formally depends on the cost, and therefore on all the
// earlier gradients. Following those zeros would take time exponential in the order.
func (w *walk) trace(n *G.Node, isTarget map[*G.Node]bool) dependence {
	if isTarget[n] {
		w.dependence[n] = active
	}
	if d, seen := w.dependence[n]; seen {
		return d
	}
	d := independent
	for i, flowsIn := range flows(n.Op(), len(w.children[n])) {
		if flowsIn {
			d = max(d, w.trace(w.children[n][i], isTarget))
		}
	}
	if isOurs(n.Op()) && ruleOf(n.Op()) == nil {
		d = min(d, zeroGradient)
	}
	w.dependence[n] = d
	if d == active {
		w.path = append(w.path, n)
	}
	return d
}

// backpropagate returns the gradient of each target, given the upstream gradient of the cost. It only
// builds values, except at third-party ops. Their SymDiff methods take nodes, so it has e emit the values there.
func (w *walk) backpropagate(upstream *value, e emitter) ([]*value, error) {
	parts := map[*G.Node][]*value{w.cost: {upstream}} // the terms of each node's gradient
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

// gradientsAt returns what n adds to the gradient of each of its children, given n's own gradient. The
// entry for a child that is not active is nil.
func (w *walk) gradientsAt(n *G.Node, upstream *value, e emitter) []*value {
	wanted := flows(n.Op(), len(w.children[n]))
	for i, child := range w.children[n] {
		wanted[i] = wanted[i] && w.dependence[child] == active
	}
	rule := ruleOf(n.Op())
	if isThirdParty(n.Op()) {
		rule = thirdPartyRule(n.Op(), wanted, e)
	}
	return rule.Gradients(engine.Site{Inputs: engine.Givens(w.children[n]), Output: engine.Given(n), Upstream: upstream}, wanted)
}
