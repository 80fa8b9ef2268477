package main

import (
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A layer takes x of shape (N, F), and a slope or a bias of shape (1, F).
type layer func(x, side *G.Node) (*G.Node, error)

// A layerPair is one layer from stock ops and from ours.
type layerPair struct {
	name        string
	stock, ours layer
	learns      bool // its slope or bias needs a gradient
}

func constant(like *G.Node, v float64) *G.Node {
	if like.Dtype() == tensor.Float32 {
		return G.NewConstant(float32(v))
	}
	return G.NewConstant(v)
}

var layers = []layerPair{
	{
		name:  "LeakyReLU",
		stock: func(x, _ *G.Node) (*G.Node, error) { return G.LeakyRelu(x, 0.01) },
		ours:  func(x, _ *G.Node) (*G.Node, error) { return activation.LeakyReLU(x, 0.01) },
	},
	{
		name: "PReLU",
		stock: func(x, slope *G.Node) (*G.Node, error) {
			right := G.Must(G.Rectify(x))
			return G.Add(right, G.Must(G.BroadcastHadamardProd(G.Must(G.Sub(x, right)), slope, nil, []byte{0})))
		},
		ours:   func(x, slope *G.Node) (*G.Node, error) { return activation.PReLU(x, slope) },
		learns: true,
	},
	{
		name: "ReLU6",
		stock: func(x, _ *G.Node) (*G.Node, error) {
			return G.Sub(G.Must(G.Rectify(x)), G.Must(G.Rectify(G.Must(G.Sub(x, constant(x, 6))))))
		},
		ours: func(x, _ *G.Node) (*G.Node, error) { return activation.ReLU6(x) },
	},
	{
		name:  "Softplus",
		stock: func(x, _ *G.Node) (*G.Node, error) { return G.Softplus(x) },
		ours:  func(x, _ *G.Node) (*G.Node, error) { return activation.Softplus(x) },
	},
	{
		name: "bias and LeakyReLU",
		stock: func(x, bias *G.Node) (*G.Node, error) {
			return G.LeakyRelu(G.Must(G.BroadcastAdd(x, bias, nil, []byte{0})), 0.01)
		},
		ours: func(x, bias *G.Node) (*G.Node, error) {
			return activation.NewLeakyReLUOp(0.01).ApplyBias(x, bias, 1)
		},
		learns: true,
	},
}

// step returns one run of l on the tape machine. For a backward pass the incoming
// gradient is an input, so no loss is timed, and unused gradients are pruned.
func (l layer) step(data *tensor.Dense, backward, learns bool) (func() error, error) {
	g := G.NewGraph()
	matrix := func(name string, init G.NodeConsOpt, shape ...int) *G.Node {
		return G.NewMatrix(g, data.Dtype(), G.WithName(name), G.WithShape(shape...), init)
	}
	x := matrix("x", G.WithValue(data.Clone()), data.Shape()...)
	side := matrix("side", G.WithInit(G.Uniform(0.1, 0.3)), 1, data.Shape()[1])
	y, err := l(x, side)
	if err != nil {
		return nil, err
	}
	roots := G.Nodes{y}
	if backward {
		wrt := G.Nodes{x}
		if learns {
			wrt = append(wrt, side)
		}
		grads, err := G.Backpropagate(roots, G.Nodes{matrix("grad", G.WithValue(data.Clone()), data.Shape()...)}, wrt)
		if err != nil {
			return nil, err
		}
		roots = append(roots, grads...)
	}
	m := G.NewTapeMachine(g.SubgraphRoots(roots...))
	return func() error {
		m.Reset()
		return m.RunAll()
	}, nil
}
