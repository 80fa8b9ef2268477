package main

import (
	"strconv"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// This file compares our layers with the same layers built from Gorgonia's stock ops.

// A layerPair is one layer built in two ways: from stock ops, and from ours. Its input is a matrix.
type layerPair struct {
	name        string
	stock, ours layer
	params      []bool // see stack.params
}

// constant returns a scalar constant with the dtype of x.
func constant(x *G.Node, v float64) *G.Node {
	if x.Dtype() == tensor.Float32 {
		return G.NewConstant(float32(v))
	}
	return G.NewConstant(v)
}

var layers = []layerPair{
	{
		name:  "LeakyReLU",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return G.LeakyRelu(x, 0.01) },
		ours:  func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.LeakyReLU(x, 0.01) },
	},
	{
		name: "PReLU",
		stock: func(x *G.Node, slope G.Nodes) (*G.Node, error) {
			right := G.Must(G.Rectify(x))
			return G.Add(right, G.Must(G.BroadcastHadamardProd(G.Must(G.Sub(x, right)), slope[0], nil, []byte{0})))
		},
		ours:   func(x *G.Node, slope G.Nodes) (*G.Node, error) { return activation.PReLU(x, slope[0]) },
		params: []bool{true},
	},
	{
		name: "ReLU6",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) {
			return G.Sub(G.Must(G.Rectify(x)), G.Must(G.Rectify(G.Must(G.Sub(x, constant(x, 6))))))
		},
		ours: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.ReLU6(x) },
	},
	{
		name:  "Softplus",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return G.Softplus(x) },
		ours:  func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.Softplus(x) },
	},
	{
		name: "bias and LeakyReLU",
		stock: func(x *G.Node, bias G.Nodes) (*G.Node, error) {
			return G.LeakyRelu(G.Must(G.BroadcastAdd(x, bias[0], nil, []byte{0})), 0.01)
		},
		ours: func(x *G.Node, bias G.Nodes) (*G.Node, error) {
			return activation.NewLeakyReLUOp(0.01).ApplyBias(x, bias[0], 1)
		},
		params: []bool{true},
	},
	{
		name:  "Softmax",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return G.SoftMax(x) },
		ours:  func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.Softmax(x, 1) },
	},
	{
		name: "SoftmaxCrossEntropy",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) {
			return G.Neg(G.Must(G.Sum(G.Must(G.HadamardProd(G.Must(G.LogSoftMax(x)), uniformLike(x, "target"))), 1)))
		},
		ours: composed["SoftmaxCrossEntropy"],
	},
	{
		name: "SigmoidCrossEntropy",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) {
			return G.BinaryXent(G.Must(G.Sigmoid(x)), uniformLike(x, "target"))
		},
		ours: composed["SigmoidCrossEntropy"],
	},
	{
		name: "SwiGLU",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) {
			return G.HadamardProd(G.Must(G.HadamardProd(G.Must(G.Sigmoid(x)), x)), uniformLike(x, "value"))
		},
		ours: composed["SwiGLU"],
	},
	{
		name: "Split",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) {
			const width = 250 // Gorgonia would merge slices that start 256 apart into one node.
			var gates G.Nodes
			for i := range 4 {
				gates = append(gates, G.Must(G.Slice(x, nil, G.S(i*width, (i+1)*width))))
			}
			return G.ReduceAdd(gates)
		},
		ours: func(x *G.Node, _ G.Nodes) (*G.Node, error) {
			gates, err := activation.Split(x, 1, 4)
			if err != nil {
				return nil, err
			}
			return G.ReduceAdd(gates)
		},
	},
	{
		name:  "Snake",
		stock: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return G.Add(G.Must(G.Square(G.Must(G.Sin(x)))), x) },
		ours:  func(x *G.Node, _ G.Nodes) (*G.Node, error) { return defined["Snake"].Apply(x) },
	},
}

// uniformLike returns a new input of x's shape and dtype, with random values between 0 and 1.
// For a scalar x it returns the constant 0.5.
func uniformLike(x *G.Node, name string) *G.Node {
	if x.IsScalar() {
		return x.Graph().AddNode(constant(x, 0.5))
	}
	return G.NewTensor(x.Graph(), x.Dtype(), x.Dims(), G.WithName(name), G.WithShape(x.Shape()...), G.WithInit(G.Uniform(0, 1)))
}

// withStockGrad differentiates cost with G.Grad, and returns the graph that computes the gradients.
func withStockGrad(cost *G.Node, weights G.Nodes) (*G.ExprGraph, error) {
	grads, err := G.Grad(cost, weights...)
	if err != nil {
		return nil, err
	}
	return cost.Graph().SubgraphRoots(grads...), nil
}

// graphs prints the time of each layer and its backward pass on the tape machine, from stock ops and from ours.
func (b *bench) graphs() error {
	b.table("A layer and its backward pass beside stock ops, float32",
		"Layer", "Elements", "Stock, ns an element", "Ours", "Stock over ours")
	for _, l := range layers {
		for _, size := range []int{inCache, b.large / 16, b.large} {
			if !b.ops.MatchString(l.name) {
				continue
			}
			shape := []int{size / 1024, 1024}
			stock, err := stack{depth: 1, params: l.params, layer: l.stock}.step(shape, withStockGrad)
			if err != nil {
				return err
			}
			ours, err := stack{depth: 1, params: l.params, layer: l.ours}.step(shape, withOurGrad)
			if err != nil {
				return err
			}
			t, err := b.measure(timed(stock), timed(ours))
			if err != nil {
				return err
			}
			b.row(l.name, strconv.Itoa(size), ratio(t[0], float64(size)), ratio(t[1], float64(size)), ratio(t[0], t[1]))
		}
	}
	return nil
}
