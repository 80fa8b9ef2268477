package activation_test

import (
	"fmt"
	"log"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

func dense(values []float64, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

func node(g *G.ExprGraph, name string, values []float64, shape ...int) *G.Node {
	return G.NodeFromAny(g, dense(values, shape...), G.WithName(name))
}

// evaluate runs the graph, and prints the values of the nodes.
func evaluate(nodes ...*G.Node) {
	values := make([]G.Value, len(nodes))
	for i, n := range nodes {
		G.Read(n, &values[i])
	}
	if err := G.NewTapeMachine(nodes[0].Graph()).RunAll(); err != nil {
		log.Fatal(err)
	}
	for _, v := range values {
		fmt.Printf("%.4g\n", v.Data())
	}
}

func Example() {
	g := G.NewGraph()
	x := node(g, "x", []float64{1, -2, 3, 4}, 2, 2)
	w1, w2 := node(g, "w1", []float64{1, 0, 0, 1}, 2, 2), node(g, "w2", []float64{-1, 0, 0, 1}, 2, 2)

	h := G.Must(activation.LeakyReLU(G.Must(G.Mul(x, w1)), 0.01))
	h = G.Must(G.Mul(h, w2))
	slope := G.Must(activation.NewSlope(h, "slope", 0.25)) // learnt, like w1 and w2
	y := G.Must(activation.PReLU(h, slope))
	grads, err := G.Grad(G.Must(G.Sum(y)), w1, w2, slope)
	if err != nil {
		log.Fatal(err)
	}

	evaluate(y, grads[2])
	// Output:
	// [-0.25 -0.005 -0.75 4]
	// [-4 -0.02]
}

func ExampleLeakyReLU() {
	x := node(G.NewGraph(), "x", []float64{-2, 0, 3}, 3)
	evaluate(G.Must(activation.LeakyReLU(x, activation.DefaultAlpha)))
	// Output: [-0.02 0 3]
}

func ExampleReLU6() {
	x := node(G.NewGraph(), "x", []float64{-2, 3, 1e9}, 3)
	evaluate(G.Must(activation.ReLU6(x)))
	// Output: [0 3 6]
}

func ExampleSoftplus() {
	x := node(G.NewGraph(), "x", []float64{-700, 0, 1000}, 3)
	evaluate(G.Must(activation.Softplus(x)))
	// Output: [9.86e-305 0.6931 1000]
}

// One slope for each channel of an (N, C, H, W) tensor.
func ExamplePReLU() {
	g := G.NewGraph()
	x := node(g, "x", []float64{-1, 2, -3, 4, -1, 2, -3, 4}, 1, 2, 2, 2)
	alpha := node(g, "alpha", []float64{0.5, 0.1}, 2)
	evaluate(G.Must(activation.PReLU(x, alpha, 2, 3)))
	// Output: [-0.5 2 -1.5 4 -0.1 2 -0.3 4]
}

func ExampleOp_ApplyBias() {
	g := G.NewGraph()
	xw, bias := node(g, "xw", []float64{1, 2, 3, 4}, 2, 2), node(g, "bias", []float64{-2, 10}, 2)

	h, err := activation.NewReLUOp().ApplyBias(xw, bias, 1)
	if err != nil {
		log.Fatal(err)
	}
	evaluate(h)
	// Output: [0 12 1 14]
}

// An op runs on tensors without a graph, in three ways.
func ExampleOp() {
	x, out := dense([]float64{-1, 7}, 2), dense(make([]float64, 2), 2)
	for _, run := range []func(op activation.Op) (G.Value, error){
		func(op activation.Op) (G.Value, error) { return op.Do(x) },
		func(op activation.Op) (G.Value, error) { return op.UsePreallocDo(out, x) },
		func(op activation.Op) (G.Value, error) { return op.UnsafeDo(x) },
	} {
		y, err := run(activation.NewReLU6Op(0))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(y.Data(), x.Data(), out.Data())
	}
	// Output:
	// [0 6] [-1 7] [0 0]
	// [0 6] [-1 7] [0 6]
	// [0 6] [0 6] [0 6]
}

func ExampleByName() {
	op, err := activation.ByName("leaky_relu")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(op, op.Names().ONNX)
	// Output: LeakyReLU(alpha=0.01) LeakyRelu
}

// A gradient penalty: the cost has the gradient of a score in it.
func ExampleInputGrad() {
	g := G.NewGraph()
	x, w := node(g, "x", []float64{0, 0}, 2), node(g, "w", []float64{2, 4}, 2)

	score := G.Must(G.Sum(G.Must(activation.Softplus(G.Must(G.HadamardProd(x, w))))))
	dx := G.Must(activation.InputGrad(score, x))
	penalty := G.Must(G.Sum(G.Must(G.Square(dx))))
	grads, err := G.Grad(penalty, w)
	if err != nil {
		log.Fatal(err)
	}

	evaluate(penalty, grads[0]) // at x = 0, the penalty is the sum of (w/2)²
	// Output:
	// 5
	// [1 2]
}
