package activation_test

import (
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
	check(err)
	evaluate(attention)
	// Output: [0 0 0 0 1 0 0 0.2689 0.7311]
}

func ExampleMeanCrossEntropy() {
	g := G.NewGraph()
	logits := node(g, "logits", []float64{1, 2, 3, 0, 0, 0, 2, 0, 1}, 3, 3)
	labels := G.NodeFromAny(g, tensor.New(tensor.WithBacking([]int{2, -1, 1})), G.WithName("labels"))
	loss, err := activation.MeanCrossEntropy(logits, labels, 1,
		activation.WithSmoothing(0.1), activation.WithClassWeights(1, 2, 4))
	check(err)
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
	check(err)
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

// Dynamic tanh is g·tanh(a·x) + b, with a single a. The other two have a value for each channel.
func ExampleDefineLearnable_dynamicTanh() {
	dynamicTanh := activation.DefineLearnable("DynamicTanh", 3, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return p[1].Mul(p[0].Mul(x).Apply(activation.NewTanhOp())).Add(p[2])
	})
	g := G.NewGraph()
	x, a := node(g, "x", []float64{0, 1, 2, -1}, 2, 2), node(g, "a", []float64{0.5}, 1)
	gain, bias := node(g, "g", []float64{2, 3}, 2), node(g, "b", []float64{0, 1}, 2)
	y := G.Must(dynamicTanh.Along(-1).Apply(x, a, gain, bias))
	evaluate(y, G.Must(activation.InputGrad(G.Must(G.Sum(y)), a)))
	// Output:
	// [0 2.386 1.523 -0.3864]
	// [1.68]
}

// MobileNet's depthwise convolution has one filter for each channel. Im2Col lays out the
// windows as (N, H, W, C·taps), and each channel's taps meet only its own filter.
func ExampleReLU6_depthwiseConvolution() {
	const batch, channels, side, taps = 1, 2, 2, 4 // side is that of the result
	g := G.NewGraph()
	x := node(g, "x", []float64{
		0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25,
		2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.25, 4.5,
	}, batch, channels, 3, 3)
	filter := node(g, "filter", []float64{1, 0, 0, -0.45, 0.5, 1, -1, 1.25}, 1, channels, taps)

	windows := G.Must(G.Im2Col(x, tensor.Shape{2, 2}, tensor.Shape{0, 0}, tensor.Shape{1, 1}, tensor.Shape{1, 1}))
	windows = G.Must(G.Reshape(windows, tensor.Shape{batch * side * side, channels, taps}))
	sums := G.Must(G.Sum(G.Must(G.BroadcastHadamardProd(windows, filter, nil, []byte{0})), 2))
	nhwc := G.Must(G.Reshape(sums, tensor.Shape{batch, side, side, channels}))
	y := G.Must(activation.ReLU6(G.Must(G.Transpose(nhwc, 0, 3, 1, 2))))

	grads, err := activation.Grad(G.Must(G.Sum(y)), filter)
	check(err)
	evaluate(y, grads[0])
	// Output:
	// [0 0 0.1 0.2375 5.125 5.562 6 6]
	// [2.25 2.75 3.75 4.25 5.25 5.75 6.75 7.25]
}

// A GAN's transposed convolution is the gradient of a convolution for its image. That is
// linear, so the image may be zeros. The filter is (in, out, H, W), as PyTorch has it.
func ExampleLeakyReLU_transposedConvolution() {
	g := G.NewGraph()
	x := node(g, "x", []float64{1, -2, 3, 4}, 1, 1, 2, 2)
	filter := node(g, "filter", []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}, 1, 1, 3, 3)

	image := node(g, "zeros in the result's shape", make([]float64, 16), 1, 1, 4, 4)
	small := G.Must(G.Conv2d(image, filter, tensor.Shape{3, 3}, []int{1, 1}, []int{2, 2}, []int{1, 1}))
	large := G.Must(activation.InputGrad(G.Must(G.Sum(G.Must(G.HadamardProd(small, x)))), image))
	y := G.Must(activation.LeakyReLU(large, 0.2))

	grads, err := activation.Grad(G.Must(G.Sum(y)), filter, x)
	check(err)
	evaluate(y, grads[0], grads[1])
	// Output:
	// [5 -0.4 -2 -2.4 14 8 -1.6 -1.2 15 34 20 24 24 55 32 36]
	// [4 3.8 3.8 3.6 7.6 6.8 2 7.6 7.6]
	// [23.2 13.4 33 41]
}

// Log-sum-exp is x − LogSoftmax(x) at any place of a row. At the maximum, neither is infinite.
func ExampleLogSoftmax_logSumExp() {
	x := node(G.NewGraph(), "x", []float64{1, 2, 3, 1000, 1000, math.Inf(-1)}, 2, 3)
	logSumExp := G.Must(G.Sub(G.Must(G.Max(x, 1)), G.Must(G.Max(G.Must(activation.LogSoftmax(x, 1)), 1))))
	evaluate(logSumExp, G.Must(activation.InputGrad(G.Must(G.Sum(logSumExp)), x)))
	// Output:
	// [3.408 1001]
	// [0.09003 0.2447 0.6652 0.5 0.5 0]
}
