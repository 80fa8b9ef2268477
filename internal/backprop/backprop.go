// Package backprop builds gradients that are right and can be differentiated again, and subgraphs that are
// safe to run. It knows Gorgonia's graphs, its machines, and its own ops down to their unexported fields.
//
// Gorgonia's gradient nodes will not do. Some of its ops have a wrong SymDiff, and its compiler lets an op
// overwrite memory that another node still aliases. So this package builds each gradient itself, in steps:
//
//   - Read (forward.go, stock.go, fields.go and faults.go) learns what each node's op is, whether Gorgonia
//     computes its value correctly, and whose memory it may alias.
//   - Differentiate (walk.go) goes backward from the cost, and applies each op's derivative rule. The
//     result is a lazy expression, an [engine.Value], which is neither a node nor a tensor yet.
//   - Emit (emit.go and proxy.go) turns the expressions into nodes. Only this step knows what the compiler
//     may overwrite, and what to fuse, copy or keep alive.
//   - Evaluate (lisp.go) takes the place of Emit on the Lisp machine. It computes the expressions as tensors.
//
// A subgraph (subgraph.go) gets hooks that run before and after its nodes (run.go). They check the layouts
// of the inputs (layout.go), and decide which values stay and which memory is reused (results.go).
//
// # Gorgonia's terms
//
//   - The children of a node are the inputs of its op. An input node has no op: the user binds its value.
//   - The tape machine runs a program that Gorgonia's compiler makes from the graph. Its gradients are more
//     nodes, which G.Grad builds by calling each op's SymDiff method.
//   - The Lisp machine interprets the graph. It then computes the gradients itself, by calling each op's DoDiff.
//   - A solver is an optimizer, such as Adam. It updates each weight from the gradient that is linked to it.
//   - A statement is a node that has no value, such as one from G.Read.
//   - Two nodes merge if they have the same op and children: the graph returns the old node in place of the new.
//
// # This package's terms
//
//   - A stock op is one of Gorgonia's own. "Our" ops are this module's, and any other is a third-party op.
//   - An op is opaque if nothing is known of what it does with its inputs' memory. That holds for every
//     third-party op, and for a stock op that is not in the table in stock.go.
//   - The upstream gradient of a node is the gradient of the cost with respect to that node's result.
//   - A site, an [engine.Site], is what a rule is applied to: one node's inputs, result and upstream gradient.
//   - A gradient flows into an op's input if the op is differentiated with respect to that input. It flows
//     into the logits of a loss, for example, but not into the labels.
//   - A node is trusted if its own SymDiff is known to be right, so that G.Grad may go through it.
package backprop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A value is a lazy expression. It is not a G.Value, which is the scalar or tensor that a node holds in a run.
type value = engine.Value

// InputGrad returns d cost/dx. Unlike G.Grad, it does not record in any node that it is another's
// derivative. Those records are what makes a second G.Grad give wrong values.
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
	e := &inputGradEmitter{forwardGraph: w.forwardGraph, proxies: map[*G.Node]*value{}}
	grads, err := w.backpropagate(e.start(cost, w.aliased), e)
	if err != nil {
		return nil, err
	}
	err = e.emit(grads...)
	return grads[0].Node, err
}

// Grad returns the gradients of the weights. Like G.Grad, it links each weight to its gradient, for the solvers.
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
	e := newGradEmitter(w.forwardGraph, cost, weights)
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
