// Package backprop builds gradients that are right, and can be differentiated again, and
// subgraphs that are safe to run. It knows Gorgonia's graphs and machines, and its stock ops down to their fields.
//
// Gorgonia's own gradient nodes will not do: some have a wrong SymDiff, and some share
// memory that its compiler lets others write over. So a gradient is made in steps:
//
//   - Read (stock.go, fields.go, faults.go and forward.go) learns what each node's op is, whether its
//     value is right, and whose memory it shares.
//   - Differentiate (walk.go) goes backward from the cost, and applies each op's rule. The rules of the
//     stock ops are formulas on package engine's values, as those of our own ops are.
//   - Emit (emit.go and proxy.go) turns those values into nodes. It alone knows what Gorgonia's compiler
//     may write over, and what to fuse, copy or keep alive. subgraph.go does the like for a whole run.
//   - Evaluate (lisp.go) computes the same values at once, for the Lisp machine.
package backprop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

type value = engine.Value

// InputGrad returns d cost/dx. Unlike G.Backpropagate, it marks no node as a
// derivative. Such marks are what mislead a second G.Grad.
func InputGrad(cost, x *G.Node) (dx *G.Node, err error) {
	defer finishError(&err, "InputGrad")
	if err := checkCost(cost); err != nil {
		return nil, err
	}
	if err := checkTarget(cost, x, "x"); err != nil {
		return nil, err
	}
	w, err := newWalk(cost, G.Nodes{x})
	if err != nil {
		return nil, err
	}
	e := &inputGradEmitter{forward: w.forward, proxies: map[*G.Node]*value{}}
	grads, err := w.backpropagate(e.seed(cost, w.aliased), e)
	if err != nil {
		return nil, err
	}
	err = e.emit(grads...)
	return grads[0].Node, err
}

// Grad returns the gradients of the weights, and marks them as G.Grad does.
func Grad(cost *G.Node, weights G.Nodes) (nodes G.Nodes, err error) {
	defer finishError(&err, "Grad")
	if err := checkCost(cost); err != nil {
		return nil, err
	}
	if err := checkWeights(cost, weights); err != nil {
		return nil, err
	}
	w, err := newWalk(cost, weights)
	if err != nil {
		return nil, err
	}
	e := newGradEmitter(w.forward, cost, weights)
	grads, err := w.backpropagate(e.start, e)
	if err != nil {
		return nil, err
	}
	if nodes, err = e.deliver(grads, w.aliased); err != nil {
		return nil, err
	}
	for i, weight := range weights {
		G.SetDerivOf(nodes[i], weight)
	}
	return nodes, nil
}

// finishError puts the public function's name in front of an error. It also turns a panic into
// one, since the SymDiff methods of other packages may panic.
func finishError(err *error, function string) {
	if p := recover(); p != nil {
		*err = errors.Errorf("an op's SymDiff failed: %v", p)
	}
	if *err != nil {
		*err = errors.Errorf("activation: %s: %s", function, strings.TrimPrefix((*err).Error(), "activation: "))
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
		if weight != nil && !isUnnamed(weight) {
			name += " (" + weight.Name() + ")"
		}
		if err := checkTarget(cost, weight, name); err != nil {
			return err
		}
		switch earlier := slices.Index(weights[:i], weight); {
		case weight.Op() != nil:
			return errors.Errorf("%s is not an input node; InputGrad takes any node", name)
		case earlier >= 0 && isUnnamed(weight):
			return errors.Errorf("weights %d and %d are one node, as are all unnamed inputs of one type and shape; give each a name with G.WithName", earlier, i)
		case earlier >= 0:
			return errors.Errorf("%s is listed twice; inputs of one name, type and shape are one node", name)
		case weight.Deriv() != nil:
			return errors.Errorf("%s already has a gradient, and a solver reads only one; to train it on another cost, "+
				"build a second graph on the same tensors", name)
		}
		if err := checkWeightLayout(weight); err != nil {
			return err
		}
	}
	return nil
}
