package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
)

// Subgraph returns a graph of the nodes that the roots depend on, together with the nodes of its [runHooks].
func Subgraph(roots G.Nodes) (sub *G.ExprGraph, err error) {
	defer finishError(&err, "Subgraph")
	if err := checkRoots(roots); err != nil {
		return nil, err
	}
	if err := checkFields(structOf[nodeFields](), structOf[G.Node]()); err != nil {
		return nil, err
	}
	var aliased G.Nodes
	f := newForwardGraph()
	for _, root := range roots {
		more, err := f.survey(root)
		if err != nil {
			return nil, err
		}
		aliased = append(aliased, more...)
	}
	hooks, err := newRunHooks(f, roots, aliased)
	if err != nil {
		return nil, err
	}
	sub = roots[0].Graph().SubgraphRoots(append(slices.Clone(roots), hooks.cleanUpNode)...)
	if err := checkCompiles(sub); err != nil {
		return nil, err
	}
	return sub, nil
}

func checkRoots(roots G.Nodes) error {
	if len(roots) == 0 {
		return errors.New("got no roots, want at least one")
	}
	for i, root := range roots {
		switch {
		case root == nil:
			return errors.Errorf("root %d is nil", i)
		case root.Graph() == nil:
			return errors.Errorf("root %d is not in a graph", i)
		case root.Graph() != roots[0].Graph():
			return errors.Errorf("roots 0 and %d are in different graphs", i)
		}
	}
	return nil
}

// checkCompiles refuses a subgraph that Gorgonia's compiler would panic on, or compile wrongly.
func checkCompiles(sub *G.ExprGraph) error {
	if len(sub.Inputs()) == 0 {
		return errors.New("the roots depend on no input node, and Gorgonia runs no graph without one")
	}
	byHash := map[uint32]*G.Node{}
	for _, n := range sub.AllNodes() {
		if stockName(n.Op()) == "letOp" {
			return errors.Errorf("the roots need a node that G.Set writes over or reads, in %s; use G.Let between runs", n.Name())
		}
		if twin := byHash[n.Hashcode()]; twin != nil {
			return errors.Errorf("Gorgonia would take %s and %s for one node, since their hashes collide; give an input of either another name",
				twin.Name(), n.Name())
		}
		byHash[n.Hashcode()] = n
	}
	return nil
}
