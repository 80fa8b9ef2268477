package fittest

import (
	"math/rand/v2"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/examples/internal/dataset"
	"github.com/activation/activation/examples/internal/fit"
)

// stock is a layer of Gorgonia's own ops: it adds a bias along axis 1, and applies LeakyRelu.
func stock(p *fit.Params, name string, x *G.Node) (*G.Node, error) {
	shape, along := []int{1, x.Shape()[1], 1, 1}, []byte{0, 2, 3}
	x, err := G.BroadcastAdd(x, p.Bias(name+".bias", shape[:x.Dims()]...), nil, along[:x.Dims()-1])
	if err != nil {
		return nil, err
	}
	return G.LeakyRelu(x, 0.01)
}

func none(_ *fit.Params, _ string, x *G.Node) (*G.Node, error) { return x, nil }

// StockMachines is like fit.Machines, but uses only Gorgonia: G.Grad and SubgraphRoots.
func StockMachines(loss *G.Node, weights G.Nodes, outputs ...*G.Node) (learn, predict G.VM, err error) {
	grads, err := G.Grad(loss, weights...)
	if err != nil {
		return nil, nil, err
	}
	g := loss.Graph()
	learn = G.NewTapeMachine(g.SubgraphRoots(append(grads, loss)...), G.BindDualValues(weights...))
	return learn, G.NewTapeMachine(g.SubgraphRoots(outputs...)), nil
}

// Steps times whole training steps on 28×28 images, in four ways: with stock ops, with our ops,
// with our ops but G.Grad, and with no activation or bias at all.
func Steps(b *testing.B, network func(fit.Layer) fit.Network, ours fit.Layer) {
	rng := rand.New(rand.NewPCG(1, 0))
	set := dataset.Set{Height: 28, Width: 28}
	for range fit.BatchSize {
		set.Labels = append(set.Labels, uint8(rng.IntN(10)))
		for range set.Height * set.Width {
			set.Pixels = append(set.Pixels, rng.Float32())
		}
	}
	batch := rng.Perm(set.Len())

	steps := map[string]func() error{}
	for name, with := range map[string]struct {
		layer    fit.Layer
		machines fit.MachinesFunc
	}{
		"stock":  {layer: stock, machines: StockMachines},
		"ours":   {layer: ours, machines: fit.Machines},
		"G.Grad": {layer: ours, machines: StockMachines},
		"none":   {layer: none, machines: fit.Machines},
	} {
		c, err := fit.NewClassifier(network(with.layer), dataset.Data{Train: set, Classes: 10}, rng, with.machines)
		if err != nil {
			b.Fatal(err)
		}
		// Learn nothing, because a trained network's gradients can shrink to subnormal numbers,
		// which are slow.
		c.SetRate(1e-9)
		steps[name] = func() error { _, err := c.Step(set, batch); return err }
	}
	Race(b, steps)
}
