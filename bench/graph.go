package main

import (
	"strconv"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A layer takes x of shape (N, F), and a slope or a bias of shape (1, F).
type layer func(x, shared *G.Node) (*G.Node, error)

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
	{
		name:  "Softmax",
		stock: func(x, _ *G.Node) (*G.Node, error) { return G.SoftMax(x) },
		ours:  func(x, _ *G.Node) (*G.Node, error) { return activation.Softmax(x, 1) },
	},
	{
		name: "SoftmaxCrossEntropy",
		stock: func(x, _ *G.Node) (*G.Node, error) {
			return G.Neg(G.Must(G.Sum(G.Must(G.HadamardProd(G.Must(G.LogSoftMax(x)), like(x, "target"))), 1)))
		},
		ours: composed["SoftmaxCrossEntropy"],
	},
	{
		name:  "SigmoidCrossEntropy",
		stock: func(x, _ *G.Node) (*G.Node, error) { return G.BinaryXent(G.Must(G.Sigmoid(x)), like(x, "target")) },
		ours:  composed["SigmoidCrossEntropy"],
	},
	{
		name: "SwiGLU",
		stock: func(x, _ *G.Node) (*G.Node, error) {
			return G.HadamardProd(G.Must(G.HadamardProd(G.Must(G.Sigmoid(x)), x)), like(x, "value"))
		},
		ours: composed["SwiGLU"],
	},
	{
		name: "Split",
		stock: func(x, _ *G.Node) (*G.Node, error) {
			const width = 250 // slices that lie 256 apart would be one node
			var gates G.Nodes
			for i := range 4 {
				gates = append(gates, G.Must(G.Slice(x, nil, G.S(i*width, (i+1)*width))))
			}
			return G.ReduceAdd(gates)
		},
		ours: func(x, _ *G.Node) (*G.Node, error) {
			gates, err := activation.Split(x, 1, 4)
			if err != nil {
				return nil, err
			}
			return G.ReduceAdd(gates)
		},
	},
	{
		name:  "Snake",
		stock: func(x, _ *G.Node) (*G.Node, error) { return G.Add(G.Must(G.Square(G.Must(G.Sin(x)))), x) },
		ours:  func(x, _ *G.Node) (*G.Node, error) { return defined["Snake"].Apply(x) },
	},
}

// like returns an input of x's shape, with values between 0 and 1.
func like(x *G.Node, name string) *G.Node {
	if x.IsScalar() {
		return x.Graph().AddNode(constant(x, 0.5))
	}
	return G.NewTensor(x.Graph(), x.Dtype(), x.Dims(), G.WithName(name), G.WithShape(x.Shape()...), G.WithInit(G.Uniform(0, 1)))
}

// step returns one run of l on the tape machine. For a backward pass the incoming
// gradient is an input, so no loss is timed, and unused gradients are pruned.
func (l layer) step(data *tensor.Dense, backward, learns bool) (func() error, error) {
	g := G.NewGraph()
	matrix := func(name string, init G.NodeConsOpt, shape ...int) *G.Node {
		return G.NewMatrix(g, data.Dtype(), G.WithName(name), G.WithShape(shape...), init)
	}
	x := matrix("x", G.WithValue(data.Clone()), data.Shape()...)
	shared := matrix("shared", G.WithInit(G.Uniform(0.1, 0.3)), 1, data.Shape()[1])
	y, err := l(x, shared)
	if err != nil {
		return nil, err
	}
	roots := G.Nodes{y}
	if backward {
		wrt := G.Nodes{x}
		if learns {
			wrt = append(wrt, shared)
		}
		grads, err := G.Backpropagate(roots, G.Nodes{like(y, "grad")}, append(wrt, g.ByName("value")...))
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

func (b *bench) graphs() error {
	b.table("Forward and backward on the tape machine, float32",
		"Layer", "Elements", "Stock, ns an element", "Ours", "Stock over ours")
	for _, l := range layers {
		for _, size := range []int{inCache, b.large / 16, b.large} {
			if !b.ops.MatchString(l.name) {
				continue
			}
			c, err := newJob("ReLU", value, "float32", size, 1).prepare()
			if err != nil {
				return err
			}
			stock, err := l.stock.step(c.x, true, l.learns)
			if err != nil {
				return err
			}
			ours, err := l.ours.step(c.x, true, l.learns)
			if err != nil {
				return err
			}
			t, err := b.race(timed(stock), timed(ours))
			if err != nil {
				return err
			}
			b.row(l.name, strconv.Itoa(size), ratio(t[0], float64(size)), ratio(t[1], float64(size)), ratio(t[0], t[1]))
		}
	}
	return nil
}
