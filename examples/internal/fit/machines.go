package fit

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
)

// Machines returns one machine that computes the loss and leaves its gradients in the
// weights, and one that computes only the outputs.
func Machines(loss *G.Node, weights G.Nodes, outputs ...*G.Node) (learn, predict G.VM, err error) {
	grads, err := activation.Grad(loss, weights...)
	if err != nil {
		return nil, nil, err
	}
	learning, err := activation.Subgraph(append(grads, loss)...)
	if err != nil {
		return nil, nil, err
	}
	predicting, err := activation.Subgraph(outputs...)
	if err != nil {
		return nil, nil, err
	}
	return G.NewTapeMachine(learning, G.BindDualValues(weights...)), G.NewTapeMachine(predicting), nil
}

// A MachinesFunc is [Machines], or a stand-in that a benchmark compares it with.
type MachinesFunc func(loss *G.Node, weights G.Nodes, outputs ...*G.Node) (learn, predict G.VM, err error)
