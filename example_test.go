package activation_test

import (
	"encoding/json"
	"fmt"
	"log"
	"math"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func dense(values []float64, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

func node(g *G.ExprGraph, name string, values []float64, shape ...int) *G.Node {
	return G.NodeFromAny(g, dense(values, shape...), G.WithName(name))
}

// evaluate runs the graph, and prints the values of the nodes.
func evaluate(nodes ...*G.Node) {
	sub, err := activation.Subgraph(nodes...)
	check(err)
	check(G.NewTapeMachine(sub).RunAll())
	for _, n := range nodes {
		fmt.Printf("%.4g\n", n.Value().Data())
	}
}

// Four activations, their gradients, and a run. The output is what PyTorch gives.
func Example() {
	g := G.NewGraph()
	x, w1 := node(g, "x", []float64{1, -2, 3, -4}, 2, 2), node(g, "w1", []float64{1, 2, 1.5, -1}, 2, 2)
	w2, w3 := node(g, "w2", []float64{1, -1, 0.5, 0.25}, 2, 2), node(g, "w3", []float64{1, -2, -1, 0.5}, 2, 2)
	slope := node(g, "slope", []float64{0.25, 0.25}, 2)

	h := G.Must(activation.LeakyReLU(G.Must(G.Mul(x, w1)), 0.01))
	h = G.Must(activation.ReLU6(G.Must(G.Mul(h, w2))))
	h = G.Must(activation.PReLU(G.Must(G.Mul(h, w3)), slope))
	cost := G.Must(G.Mean(G.Must(activation.Softplus(h))))

	grads, err := activation.Grad(cost, w1, w2, w3, slope) // in place of G.Grad
	check(err)
	sub, err := activation.Subgraph(append(grads, cost)...) // in place of g.SubgraphRoots
	check(err)
	check(G.NewTapeMachine(sub).RunAll())

	fmt.Printf("%.4g %.4g %.4g\n", cost.Value().Data(), grads[0].Value().Data(), grads[3].Value().Data())
	// Output: 1.067 [0.01647 0.1846 -0.02406 -0.2654] [0 -0.4785]
}

// A classifier, down to its loss.
func Example_classifier() {
	g := G.NewGraph()
	x, b1 := node(g, "x", []float64{1, -2, 3, 4}, 2, 2), node(g, "b1", []float64{0, 0}, 2)
	w1, w2 := node(g, "w1", []float64{1, 0, 0, 1}, 2, 2), node(g, "w2", []float64{0, 0, 0, 0}, 2, 2)
	labels := G.NodeFromAny(g, tensor.New(tensor.WithBacking([]int{0, 1})), G.WithName("labels"))

	h := G.Must(activation.NewGELUOp().ApplyBias(G.Must(G.Mul(x, w1)), b1, 1))
	logits := G.Must(G.Mul(h, w2))
	loss := G.Must(activation.MeanCrossEntropy(logits, labels, 1)) // one class for each row
	grads, err := activation.Grad(loss, w1, b1, w2)
	check(err)

	evaluate(loss, grads[2])
	// Output:
	// 0.6931
	// [0.5387 -0.5387 1.011 -1.011]
}

func ExampleDefine() {
	snake := activation.Define("Snake", func(x activation.Expr) activation.Expr {
		return x.Add(x.Sin().Square())
	})
	evaluate(G.Must(snake.Apply(node(G.NewGraph(), "x", []float64{0, 1}, 2))))
	// Output: [0 1.708]
}

// Snake, with an alpha for each column. It learns log alpha, so that alpha never reaches 0.
// The output is what PyTorch gives.
func ExampleDefineLearnable() {
	g := G.NewGraph()
	x, logAlpha := node(g, "x", []float64{0, 1, 2, -1}, 2, 2), node(g, "logAlpha", []float64{0, math.Ln2}, 2)

	snake := activation.DefineLearnable("Snake", 1, func(x activation.Expr, p []activation.Expr) activation.Expr {
		alpha := p[0].Exp()                                  // never 0, wherever the solver takes p[0]
		return x.Add(alpha.Mul(x).Sin().Square().Div(alpha)) // x + sin²(alpha·x)/alpha
	})
	y, err := snake.Along(1).Apply(x, logAlpha) // one for each channel, to train like any weight
	check(err)

	grads, err := activation.Grad(G.Must(G.Sum(y)), logAlpha)
	check(err)
	evaluate(y, grads[0])
	// Output:
	// [0 1.413 2.827 -0.5866]
	// [-2.34 -2.34]
}

// A quantizer that learns its step. The output is what PyTorch gives.
func ExampleExpr_StraightThrough() {
	g := G.NewGraph()
	x, step := node(g, "x", []float64{0.3, -1.2, 9}, 3), node(g, "step", []float64{0.5}, 1)

	quantizer := activation.DefineLearnable("Quantize", 1, func(x activation.Expr, p []activation.Expr) activation.Expr {
		levels := x.Div(p[0]).Apply(activation.NewHardTanhOp(-8, 7))
		return levels.Round().StraightThrough(levels).Mul(p[0])
	})
	y := G.Must(quantizer.Apply(x, step))

	grads, err := activation.Grad(G.Must(G.Sum(y)), x, step)
	check(err)
	evaluate(y, grads[0], grads[1])
	// Output:
	// [0.5 -1 3.5]
	// [1 1 0]
	// [7.8]
}

// The target passes no gradient on, so that of (x − 3·x)² is 2·(x − 3·x).
func ExampleStopGradient() {
	x := node(G.NewGraph(), "x", []float64{1, -2}, 2)
	target := G.Must(activation.StopGradient(G.Must(G.Mul(x, G.NewConstant(3.0)))))
	grads, err := activation.Grad(G.Must(G.Sum(G.Must(G.Square(G.Must(G.Sub(x, target)))))), x)
	check(err)
	evaluate(grads[0])
	// Output: [-4 8]
}

// Tensors that wrap a loop's slices serve the ops that Map does not take.
func ExamplePReLUOp_slices() {
	h, slope := []float32{-4, 2, 6, -8}, []float32{0.5, 0.25}

	prelu := activation.NewPReLUOp() // these three once, outside the loop
	rows := tensor.New(tensor.WithShape(2, 2), tensor.WithBacking(h))
	inputs := []G.Value{rows, tensor.New(tensor.WithBacking(slope))}

	_, err := prelu.UsePreallocDo(rows, inputs...) // reads and writes h

	fmt.Println(h, err)
	// Output: [-2 2 6 -2] <nil>
}

// One layer of a loop that has no tensors.
func ExampleMapBias() {
	h, bias := []float32{1, 2, 3, 4}, []float32{-2, 3}

	relu6 := activation.NewReLU6Op(0)            // once, outside the loop
	err := activation.MapBias(relu6, h, h, bias) // h is rows of len(bias)
	fmt.Println(h, err)
	// Output: [0 5 1 6] <nil>
}

// A logit of −Inf has probability 0, and large ones do not overflow.
func ExampleSoftmax() {
	scores := node(G.NewGraph(), "scores", []float64{5, math.Inf(-1), 1000, 1000}, 2, 2)
	evaluate(G.Must(activation.Softmax(scores, -1)))
	// Output: [1 0 0.5 0.5]
}

func ExampleOp_ApplyGate() {
	g := G.NewGraph()
	gate, value := node(g, "gate", []float64{0, 1}, 2), node(g, "value", []float64{3, 2}, 2)

	swiGLU, err := activation.NewSiLUOp().ApplyGate(gate, value)
	check(err)
	evaluate(swiGLU)
	// Output: [0 1.462]
}

func ExampleOp_UnmarshalText() {
	var config struct{ Activation activation.Op }
	err := json.Unmarshal([]byte(`{"activation": "leaky_relu(0.2)"}`), &config)
	fmt.Println(config.Activation, err)
	// Output: LeakyReLU(alpha=0.2) <nil>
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
	check(err)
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
		check(err)
		fmt.Println(y.Data(), x.Data(), out.Data())
	}
	// Output:
	// [0 6] [-1 7] [0 0]
	// [0 6] [-1 7] [0 6]
	// [0 6] [0 6] [0 6]
}

func ExampleByName() {
	op, err := activation.ByName("leaky_relu")
	check(err)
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
	grads, err := activation.Grad(penalty, w)
	check(err)

	evaluate(penalty, grads[0]) // at x = 0, the penalty is the sum of (w/2)²
	// Output:
	// 5
	// [1 2]
}

// Training: Grad stands where G.Grad does.
func ExampleGrad() {
	w := node(G.NewGraph(), "w", []float64{4, 16}, 2)
	cost := G.Must(G.Sum(G.Must(G.InverseSqrt(w))))
	grads, err := activation.Grad(cost, w)
	check(err)
	sub, err := activation.Subgraph(grads...)
	check(err)
	check(G.NewTapeMachine(sub, G.BindDualValues(w)).RunAll())
	check(G.NewVanillaSolver(G.WithLearnRate(1)).Step(G.NodesToValueGrads(G.Nodes{w})))
	fmt.Println(w.Value().Data())
	// Output: [4.0625 16.0078125]
}
