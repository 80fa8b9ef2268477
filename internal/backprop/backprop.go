// Package backprop builds gradients that are right, and can be differentiated again, and
// subgraphs that are safe to run. It knows Gorgonia's graphs and machines, and its stock ops down to their fields.
//
// Gorgonia's own gradient nodes will not do: some have a wrong SymDiff, and some share
// memory that its compiler lets others write over. So the table in stock.go has a rule
// for each stock op. The rules use only this module's ops, whose own derivatives are
// such ops too.
//
// The package's words:
//
//   - A walk goes backward from a cost to some targets, and adds their gradients.
//   - A seed is the gradient of an op's result, from which those of its inputs follow.
//   - A rule builds the gradient of one input at a site, which is one use of an op.
//   - A part is what one site adds to the gradient of one input.
//   - A fixed op is made for one place in a graph, and knows its shapes.
//   - A move is a fixed op that is linear in its first input, and has an adjoint.
//   - A mirror is a copy of a forward node that G.Grad can safely go through.
//   - A stand-in is what a gradient reads for a forward node: that node, or its mirror.
package backprop

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// InputGrad returns d cost/dx. Unlike G.Backpropagate, it marks no node as a
// derivative. Such marks are what mislead a second G.Grad.
func InputGrad(cost, x *G.Node) (dx *G.Node, err error) {
	defer recoverInto(&err)
	if err := checkCost(cost); err != nil {
		return nil, err
	}
	if err := checkTarget(cost, x, "x"); err != nil {
		return nil, err
	}
	w := newWalk(nil, G.Nodes{x})
	shared := w.plan(cost)
	if w.err != nil {
		return nil, w.err
	}
	// A constant would merge with others across dtypes. This seed also lets G.Grad
	// reach all that cost depends on, such as a last layer's bias.
	seed := w.apply(one, w.after("After", w.standIn(cost), shared))
	grads := w.backpropagate(cost, seed)
	if w.err != nil {
		return nil, w.err
	}
	return grads[0], nil
}

// Grad returns the gradients of the weights, and marks them as G.Grad does.
func Grad(cost *G.Node, weights G.Nodes) (grads G.Nodes, err error) {
	defer recoverInto(&err)
	if err := checkCost(cost); err != nil {
		return nil, err
	}
	if err := checkWeights(cost, weights); err != nil {
		return nil, err
	}
	w := newWalk(engine.Owned{}, weights)
	shared := w.plan(cost)
	if w.err != nil {
		return nil, w.err
	}
	// A weight has one gradient, so this name keeps each call's nodes apart from another's.
	seed := w.apply(one, w.after(fmt.Sprint("Start for node ", weights[0].ID()), cost, nil))
	w.owned[seed] = true
	grads = w.backpropagate(cost, seed)
	end := seed
	if len(shared) > 0 {
		end = w.after("After", seed, append(shared, grads...))
	}
	grads = w.deliver(grads, end)
	if w.err != nil {
		return nil, w.err
	}
	for i, weight := range weights {
		G.SetDerivOf(grads[i], weight)
	}
	return grads, nil
}

var zero, one = engine.Fill(0), engine.Fill(1)

// recoverInto is for the SymDiff methods of other packages, some of which panic.
func recoverInto(err *error) {
	if p := recover(); p != nil {
		*err = errors.Errorf("an op's SymDiff failed: %v", p)
	}
}

func checkCost(cost *G.Node) error {
	if _, err := engine.CheckNode(cost); err != nil {
		return errors.Errorf("cost %v", err)
	}
	if !cost.IsScalar() {
		return errors.Errorf("cost has shape %v, want a scalar", cost.Shape())
	}
	return nil
}

func checkTarget(cost, target *G.Node, name string) error {
	if _, err := engine.CheckNode(target); err != nil {
		return errors.Errorf("%s %v", name, err)
	}
	if cost.Graph() == nil || cost.Graph() != target.Graph() {
		return errors.Errorf("cost and %s are in different graphs", name)
	}
	return nil
}

func checkWeights(cost *G.Node, weights G.Nodes) error {
	if len(weights) == 0 {
		return errors.New("got no weights, want at least one")
	}
	for i, weight := range weights {
		name := fmt.Sprint("weight ", i)
		if weight != nil {
			name += " (" + weight.Name() + ")"
		}
		if err := checkTarget(cost, weight, name); err != nil {
			return err
		}
		switch {
		case weight.Op() != nil:
			return errors.Errorf("%s is not an input node; InputGrad takes any node", name)
		case slices.Contains(weights[:i], weight):
			return errors.Errorf("%s is listed twice; inputs of one name, type and shape are one node", name)
		case weight.Deriv() != nil:
			return errors.Errorf("%s already has a gradient; take any other with InputGrad", name)
		}
	}
	return nil
}

// deliver gives each gradient a node that waits for end, and whose memory is its own, since
// solvers write over it. Only a gradient that is still to be read is copied.
//
// The node that is handed out is a second one. The compiler lets an op write over any input, even
// one that is to be read again, if G.Set reads the op's result.
func (w *walk) deliver(grads G.Nodes, end *G.Node) G.Nodes {
	delivered := make(G.Nodes, len(grads))
	for i, weight := range w.targets {
		own := w.add(passOn(fmt.Sprint("Memory for node ", weight.ID()), 2), typeOf(weight), grads[i], end)
		op := passOn(fmt.Sprint("Gradient of node ", weight.ID()), 1)
		op.inPlace, op.alias = false, true
		delivered[i] = w.add(op, typeOf(weight), own)
	}
	return delivered
}
