package activation_test

import (
	"math"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
)

// The gradient of a row's maximum is 1 at the maximum and 0 elsewhere. Of tied maxima, the first gets the 1.
func ExampleInputGrad_oneHot() {
	scores := node(G.NewGraph(), "scores", []float64{1, 3, 2, 5, 5, 0}, 2, 3)

	oneHot := G.Must(activation.InputGrad(G.Must(G.Sum(G.Must(G.Max(scores, 1)))), scores))

	evaluate(oneHot)
	// Output: [0 1 0 1 0 0]
}

// A hard Gumbel-softmax has the value of a one-hot and the gradient of a softmax. The scores
// are log 1 and log 3, so the softmax is p = [1/4 3/4], and the gradient of p₀ is p₀·p₁·[1 −1].
func ExampleStraightThrough_gumbelSoftmax() {
	g := G.NewGraph()
	logits, noise := node(g, "logits", []float64{1, 0}, 1, 2), node(g, "noise", []float64{-1, math.Log(3)}, 1, 2)

	scores := G.Must(G.Add(logits, noise))
	oneHot := G.Must(activation.InputGrad(G.Must(G.Sum(G.Must(G.Max(scores, 1)))), scores))
	sample := G.Must(activation.StraightThrough(oneHot, G.Must(activation.Softmax(scores, 1))))

	grads, err := activation.Grad(G.Must(G.Sum(G.Must(G.HadamardProd(sample, node(g, "first", []float64{1, 0}, 1, 2))))), logits)
	check(err)
	evaluate(sample, grads[0])
	// Output:
	// [0 1]
	// [0.1875 -0.1875]
}

// A codebook replaces each row of z by the code with the highest score, here the greatest dot
// product. The gradient of Σ quantized² is 2·quantized, and it goes to z unchanged.
func ExampleStraightThrough_codebook() {
	g := G.NewGraph()
	z, codebook := node(g, "z", []float64{0.2, 0.9, -2, 1}, 2, 2), node(g, "codebook", []float64{1, 0, 0, 1, -1, 0}, 3, 2)
	scores := G.Must(G.Mul(z, G.Must(G.Transpose(codebook))))
	oneHot := G.Must(activation.InputGrad(G.Must(G.Sum(G.Must(G.Max(scores, 1)))), scores))

	codes := G.Must(G.Mul(oneHot, codebook))
	quantized := G.Must(activation.StraightThrough(codes, z))

	grads, err := activation.Grad(G.Must(G.Sum(G.Must(G.Square(quantized)))), z)
	check(err)
	// A cost on the codes themselves trains the codebook: each code's gradient counts its uses.
	codeGrads, err := activation.Grad(G.Must(G.Sum(codes)), codebook)
	check(err)
	evaluate(quantized, grads[0], codeGrads[0])
	// Output:
	// [0 1 -1 0]
	// [0 2 -2 0]
	// [0 0 1 1 1 1]
}
