// Command train fits a dense network to handwritten digits.
//
//	go run ./examples/train [-activation NAME] [-data DIR] [-plot FILE.png]
//
// With -activation prelu or snake it learns a parameter for each column, and prints their range.
//
// The embedded digits are by E. Alpaydin and C. Kaynak, under CC BY 4.0.
package main

import (
	"fmt"
	"io"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
	"github.com/activation/activation/examples/internal/fit"
)

// network returns a perceptron with two hidden layers, each of which ends in activate.
func network(activate fit.Layer) fit.Network {
	return func(p *fit.Params, images *G.Node, classes int) (*G.Node, error) {
		batch := images.Shape()[0]
		inputs := images.Shape().TotalSize() / batch
		h, err := G.Reshape(images, tensor.Shape{batch, inputs})
		if err != nil {
			return nil, err
		}
		for i, outputs := range []int{256, 128} {
			name := fmt.Sprint("hidden", i)
			if h, err = activate(p, name, G.Must(G.Mul(h, p.Weights(name, inputs, inputs, outputs)))); err != nil {
				return nil, err
			}
			inputs = outputs
		}
		return G.Mul(h, p.Weights("output", inputs, inputs, classes))
	}
}

// prelu adds a bias, and learns a slope, for each column.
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

// snake is z + sin²(alpha·z)/alpha for z = x + bias, in one node. It learns an alpha and a bias for each column.
func snake(p *fit.Params, name string, x *G.Node) (*G.Node, error) {
	op := activation.DefineLearnable("Snake", 2, func(x activation.Expr, p []activation.Expr) activation.Expr {
		alpha, z := p[0], x.Add(p[1])
		return z.Add(alpha.Mul(z).Sin().Square().Div(alpha))
	})
	alpha, err := p.Slope(name+".alpha", x, 1)
	if err != nil {
		return nil, err
	}
	return op.Along(1).Apply(x, alpha, p.Bias(name+".bias", x.Shape()[1]))
}

func run(args []string, out io.Writer) error {
	options := fit.ParseFlags("train", args, map[string]fit.Layer{"PReLU": prelu, "Snake": snake})
	layer, err := options.Layer()
	if err != nil {
		return err
	}
	return fit.Run(network(layer), options, out)
}

func main() { cli.Main(run) }
