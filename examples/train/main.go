// Command train fits a dense network to handwritten digits.
//
//	go run ./examples/train [-activation NAME] [-bits 4] [-data DIR] [-plot FILE.png]
//
// With -activation prelu or snake it learns a parameter for each column, and prints their range.
// With -bits N it quantizes the weights and the activations to N bits while it trains.
//
// The embedded digits are by E. Alpaydin and C. Kaynak, under CC BY 4.0.
package main

import (
	"flag"
	"fmt"
	"io"
	"math"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
	"github.com/activation/activation/examples/internal/fit"
)

// network returns a perceptron with two hidden layers, each of which ends in activate.
func network(activate fit.Layer, multiply product) fit.Network {
	return func(p *fit.Params, images *G.Node, classes int) (*G.Node, error) {
		batch := images.Shape()[0]
		inputs := images.Shape().TotalSize() / batch
		h, err := G.Reshape(images, tensor.Shape{batch, inputs})
		if err != nil {
			return nil, err
		}
		for i, outputs := range []int{256, 128} {
			name := fmt.Sprint("hidden", i)
			if h, err = activate(p, name, multiply(p, h, p.Weights(name, inputs, inputs, outputs))); err != nil {
				return nil, err
			}
			inputs = outputs
		}
		return multiply(p, h, p.Weights("output", inputs, inputs, classes)), nil
	}
}

// A product multiplies a layer's input x by its matrix of weights.
type product func(p *fit.Params, x, weights *G.Node) *G.Node

// inFloats is the ordinary matrix product.
func inFloats(_ *fit.Params, x, weights *G.Node) *G.Node { return G.Must(G.Mul(x, weights)) }

// inBits returns a product that first quantizes x and the weights. Each is rounded to a signed
// integer of the given number of bits, times a step size. The logarithm of the step size is learnt,
// so that the step stays positive. Rounding has a gradient of 0, so the gradient is passed straight
// through it.
//
// The method and the initial step size are from Esser et al., "Learned Step Size Quantization"
// (2020). They also scale the step's gradient. That is left out, because Adam would cancel the
// scale.
func inBits(bits int) product {
	top := float64(int(1)<<(bits-1) - 1)
	quantizer := activation.DefineLearnable("Quantize", 1, func(x activation.Expr, p []activation.Expr) activation.Expr {
		step := p[0].Exp()
		levels := x.Div(step).Apply(activation.NewHardTanhOp(-top-1, top))
		return levels.Round().StraightThrough(levels).Mul(step)
	})
	return func(p *fit.Params, x, weights *G.Node) *G.Node {
		quantize := func(v *G.Node, name string, typicalMagnitude float64) *G.Node {
			return G.Must(quantizer.Apply(v, p.Number(weights.Name()+name, math.Log(2*typicalMagnitude/math.Sqrt(top)))))
		}
		return inFloats(p, quantize(x, ".logInputStep", 0.5), quantize(weights, ".logStep", 1/math.Sqrt(float64(x.Shape()[1]))))
	}
}

// prelu adds a bias and applies PReLU. It learns one bias and one slope for each column.
func prelu(p *fit.Params, name string, x *G.Node) (*G.Node, error) {
	x, err := fit.Fused(activation.NewIdentityOp())(p, name, x)
	if err != nil {
		return nil, err
	}
	slope, err := p.Slope(name+".slope", x, 0.25)
	if err != nil {
		return nil, err
	}
	return activation.PReLU(x, slope)
}

// snake computes z + sin²(alpha·z)/alpha for z = x + bias, in one node. It learns a bias and an
// alpha for each column. The parameter is the logarithm of alpha, so that alpha never reaches 0.
func snake(p *fit.Params, name string, x *G.Node) (*G.Node, error) {
	op := activation.DefineLearnable("Snake", 2, func(x activation.Expr, p []activation.Expr) activation.Expr {
		alpha, z := p[0].Exp(), x.Add(p[1])
		return z.Add(alpha.Mul(z).Sin().Square().Div(alpha))
	})
	logAlpha, err := p.Slope(name+".logAlpha", x, 0)
	if err != nil {
		return nil, err
	}
	return op.Along(1).Apply(x, logAlpha, p.Bias(name+".bias", x.Shape()[1]))
}

func run(args []string, out io.Writer) error {
	var bits int
	options := fit.ParseFlags("train", args, map[string]fit.Layer{"PReLU": prelu, "Snake": snake}, func(flags *flag.FlagSet) {
		flags.IntVar(&bits, "bits", 0, "quantize the weights and the activations to so many bits, from 2 to 16 (default: floats)")
	})
	layer, err := options.Layer()
	switch {
	case err != nil:
		return err
	case bits == 0:
		return fit.Run(network(layer, inFloats), options, out)
	case bits < 2 || bits > 16:
		return fmt.Errorf("-bits is %d, want a number from 2 to 16", bits)
	default:
		return fit.Run(network(layer, inBits(bits)), options, out)
	}
}

func main() { cli.Main(run) }
