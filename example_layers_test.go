package activation_test

import (
	"log"
	"math"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// The outputs in this file are what PyTorch gives in float64.

// With left padding and a causal mask, the first query has no key. Its row is 0.
func ExampleMaskedSoftmax() {
	g := G.NewGraph()
	scores := node(g, "scores", []float64{1, 2, 3, 1, 2, 3, math.NaN(), 2, 3}, 3, 3)
	keep := tensor.New(tensor.WithShape(3, 3), tensor.WithBacking([]bool{
		false, false, false,
		false, true, false,
		false, true, true,
	}))
	mask := G.NodeFromAny(g, keep, G.WithName("mask"))
	attention, err := activation.MaskedSoftmax(scores, mask, -1)
	if err != nil {
		log.Fatal(err)
	}
	evaluate(attention)
	// Output: [0 0 0 0 1 0 0 0.2689 0.7311]
}

func ExampleMeanCrossEntropy() {
	g := G.NewGraph()
	logits := node(g, "logits", []float64{1, 2, 3, 0, 0, 0, 2, 0, 1}, 3, 3)
	labels := G.NodeFromAny(g, tensor.New(tensor.WithBacking([]int{2, -1, 1})), G.WithName("labels"))
	loss, err := activation.MeanCrossEntropy(logits, labels, 1,
		activation.WithSmoothing(0.1), activation.WithClassWeights(1, 2, 4))
	if err != nil {
		log.Fatal(err)
	}
	evaluate(loss)
	// Output: 1.065
}

// Distillation's loss is the divergence of the student from the teacher. That is the
// student's cross-entropy under the teacher's probabilities, less the teacher's own.
func ExampleMeanCrossEntropy_distillation() {
	const temperature = 2.0
	g := G.NewGraph()
	soften := activation.Define("Soften", func(x activation.Expr) activation.Expr { return x.Scale(1 / temperature) })
	student := G.Must(soften.Apply(node(g, "student", []float64{1, 2, 3, 0, 0, 0}, 2, 3)))
	teacher := G.Must(soften.Apply(node(g, "teacher", []float64{3, 1, 0, 0, 4, 1}, 2, 3)))
	p := G.Must(activation.Softmax(teacher, 1))
	divergence := G.Must(G.Sub(
		G.Must(activation.MeanCrossEntropy(student, p, 1)),
		G.Must(activation.MeanCrossEntropy(teacher, p, 1))))
	evaluate(G.Must(G.Mul(divergence, G.NewConstant(temperature*temperature))))
	// Output: 1.73
}

// One step of an LSTM cell with two units. The gates are in PyTorch's order.
func ExampleSplit() {
	g := G.NewGraph()
	cell := node(g, "cell", []float64{0.5, -1}, 1, 2)
	linear := node(g, "x·W + h·U + b", []float64{0, 1, 2, -1, 0.5, -2, 1, 3}, 1, 8)
	gates, err := activation.Split(linear, 1, 4)
	if err != nil {
		log.Fatal(err)
	}
	input, forget, candidate, output := gates[0], gates[1], gates[2], gates[3]
	gate := activation.NewSigmoidOp().ApplyGate
	cell = G.Must(G.Add(G.Must(gate(forget, cell)), G.Must(gate(input, G.Must(activation.Tanh(candidate))))))
	hidden := G.Must(gate(output, G.Must(activation.Tanh(cell))))
	evaluate(cell, hidden)
	// Output:
	// [0.6715 -0.9737]
	// [0.4284 -0.7147]
}

// A weight w on the positive class adds (w − 1)·target times the loss of a positive.
func ExampleSigmoidCrossEntropy_positiveWeight() {
	const weight = 3.0
	g := G.NewGraph()
	logits, target := node(g, "logits", []float64{-1, 2, 0.5}, 3), node(g, "target", []float64{1, 0, 0.25}, 3)
	extra := activation.Define("Extra", func(x activation.Expr) activation.Expr {
		return x.Apply(activation.NewLogSigmoidOp()).Scale(1 - weight)
	})
	evaluate(G.Must(G.Add(G.Must(activation.SigmoidCrossEntropy(logits, target)), G.Must(extra.ApplyGate(logits, target)))))
	// Output: [3.94 2.127 1.086]
}

// The focal loss is −(1 − p)^gamma·log p, where p is the probability of the true label.
// The power comes from log(1 − p), so its gradient stays finite when p rounds to 1.
func ExampleDefine_focalLoss() {
	const gamma = 0.5
	focal := activation.Define("Focal", func(margin activation.Expr) activation.Expr {
		logSigmoid := activation.NewLogSigmoidOp()
		return margin.Neg().Apply(logSigmoid).Scale(gamma).Exp().Mul(margin.Apply(logSigmoid)).Neg()
	})
	g := G.NewGraph()
	logits, signs := node(g, "logits", []float64{0.5, 40, -40}, 3), node(g, "labels as ±1", []float64{-1, 1, 1}, 3)
	losses := G.Must(focal.Apply(G.Must(G.HadamardProd(logits, signs))))
	evaluate(losses, G.Must(activation.InputGrad(G.Must(G.Sum(losses)), logits)))
	// Output:
	// [0.7685 8.757e-27 40]
	// [0.6362 -1.313e-26 -1]
}
