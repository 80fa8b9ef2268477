package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// Subgraph returns the nodes that the roots need, and a last one that has as its inputs the
// roots and all that share memory. The compiler lets nothing write over a node that is still
// to be read.
func Subgraph(roots G.Nodes) (*G.ExprGraph, error) {
	if err := checkRoots(roots); err != nil {
		return nil, err
	}
	var kept G.Nodes
	f := newForward()
	for _, root := range roots {
		shared, err := f.survey(root)
		if err != nil {
			return nil, err
		}
		if stockName(root.Op()) == "readOp" {
			root = f.children[root][0]
		}
		kept = append(append(kept, root), shared...)
	}
	g := roots[0].Graph()
	sub := g.SubgraphRoots(append(slices.Clone(roots), outsider(g, kept))...)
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

// outsider returns a node that has the children and an ID of g's, but of which g knows nothing.
// A node in g would run on its other machines, and its children would no longer be roots there,
// which is how the Lisp machine finds a cost.
func outsider(g *G.ExprGraph, children G.Nodes) *G.Node {
	n := engine.AddConstant(G.NewGraph(), tensor.New(tensor.FromScalar(true))).CloneTo(g)
	g.RemoveNode(n)
	G.WithChildren(children)(n)
	return n
}

// checkCompiles refuses what Gorgonia's compiler would panic on, or get wrong.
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
