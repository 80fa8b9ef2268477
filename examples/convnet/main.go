// Command convnet fits a small convolutional network to handwritten digits.
//
//	go run ./examples/convnet [-activation NAME] [-data DIR] [-plot FILE.png]
//
// With -activation prelu it learns a slope for each channel. With any other activation it
// learns a bias for each channel, which is added in the same node as the activation.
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

// network returns a network of two stages and then a dense layer. Each stage is a 3×3 convolution,
// the layer activate, and 2×2 max pooling.
func network(activate fit.Layer) fit.Network {
	return func(p *fit.Params, h *G.Node, classes int) (*G.Node, error) {
		height, width := h.Shape()[2], h.Shape()[3]
		if min(height, width) < 4 {
			return nil, fmt.Errorf("images are %d×%d, want at least 4×4", height, width)
		}
		for i, outputs := range []int{16, 32} {
			name, inputs := fmt.Sprint("conv", i), h.Shape()[1]
			filter := p.Weights(name, inputs*3*3, outputs, inputs, 3, 3)
			x, err := G.Conv2d(h, filter, tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1})
			if err != nil {
				return nil, err
			}
			if x, err = activate(p, name, x); err != nil {
				return nil, err
			}
			if h, err = G.MaxPool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}); err != nil {
				return nil, err
			}
		}
		batch := h.Shape()[0]
		features := h.Shape().TotalSize() / batch
		return G.Mul(G.Must(G.Reshape(h, tensor.Shape{batch, features})), p.Weights("output", features, features, classes))
	}
}

// prelu learns one slope for each channel. The slope is broadcast along axes 2 and 3 of
// (N, C, H, W).
func prelu(p *fit.Params, name string, x *G.Node) (*G.Node, error) {
	slope, err := p.Slope(name+".slope", x, 0.25, 2, 3)
	if err != nil {
		return nil, err
	}
	return activation.PReLU(x, slope, 2, 3)
}

func run(args []string, out io.Writer) error {
	options := fit.ParseFlags("convnet", args, map[string]fit.Layer{"PReLU": prelu})
	layer, err := options.Layer()
	if err != nil {
		return err
	}
	return fit.Run(network(layer), options, out)
}

func main() { cli.Main(run) }
