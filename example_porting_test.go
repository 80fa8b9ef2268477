package activation_test

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
)

// A training loop in stock Gorgonia, and then the same with this package. PyTorch learns these weights too.
func Example_porting() {
	for _, train := range []func(x, w1, w2, target *G.Node) G.Value{trainWithStock, trainWithActivation} {
		g := G.NewGraph()
		x, target := node(g, "x", []float64{1, -2, -1, 0.5}, 2, 2), node(g, "target", []float64{1, 0, 0, 1}, 2, 2)
		w1, w2 := node(g, "w1", []float64{0.3, -0.2, 0.1, 0.4}, 2, 2), node(g, "w2", []float64{0.2, 0.5, -0.3, 0.1}, 2, 2)
		fmt.Printf("%.3f\n", train(x, w1, w2, target).Data())
	}
	// Output:
	// [0.288 0.412 -0.504 0.304]
	// [0.288 0.412 -0.504 0.304]
}

const steps = 20

func trainWithStock(x, w1, w2, target *G.Node) G.Value {
	g := x.Graph()

	h := G.Must(G.LeakyRelu(G.Must(G.Mul(x, w1)), 0.01))
	p := G.Must(G.SoftMax(G.Must(G.Mul(h, w2))))
	loss := G.Must(G.Neg(G.Must(G.Mean(G.Must(G.Sum(G.Must(G.HadamardProd(G.Must(G.Log(p)), target)), 1))))))
	_, err := G.Grad(loss, w1, w2)
	check(err)
	machine := G.NewTapeMachine(g, G.BindDualValues(w1, w2))
	solver := G.NewAdamSolver(G.WithLearnRate(0.01))
	for step := 0; step < steps; step++ {
		machine.Reset()
		check(machine.RunAll())
		check(solver.Step(G.NodesToValueGrads(G.Nodes{w1, w2})))
	}
	return w2.Value()
}

func trainWithActivation(x, w1, w2, target *G.Node) G.Value {
	h := G.Must(activation.LeakyReLU(G.Must(G.Mul(x, w1)), 0.01))
	logits := G.Must(G.Mul(h, w2))
	loss := G.Must(activation.MeanCrossEntropy(logits, target, 1))
	grads, err := activation.Grad(loss, w1, w2)
	check(err)
	sub, err := activation.Subgraph(append(grads, loss, logits)...) // all that you will read
	check(err)
	machine := G.NewTapeMachine(sub, G.BindDualValues(w1, w2))
	solver := G.NewAdamSolver(G.WithLearnRate(0.01))
	for step := 0; step < steps; step++ {
		machine.Reset()
		check(machine.RunAll())
		check(solver.Step(G.NodesToValueGrads(G.Nodes{w1, w2})))
	}
	return w2.Value()
}
