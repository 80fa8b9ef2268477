package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// DefaultAlpha is the usual slope of [LeakyReLU], as in ONNX, ND4J and PyTorch.
const DefaultAlpha = 0.01

// LeakyReLU returns x where x > 0, and alpha·x elsewhere. At 0 its slope is alpha.
//
// Alpha may be anything but NaN: 0, negative, above 1 or infinite. alpha·x is the
// plain IEEE product, so the result is correctly rounded, and 0·Inf is NaN.
func LeakyReLU(x *G.Node, alpha float64) (*G.Node, error) { return NewLeakyReLUOp(alpha).Apply(x) }

// NewLeakyReLUOp returns [LeakyReLU] as an op.
func NewLeakyReLUOp(alpha float64) Op {
	return describe(engine.Description{
		Name:      "LeakyReLU",
		Names:     engine.Names{ND4J: "leakyrelu", ONNX: "LeakyRelu", TensorFlow: "LeakyRelu"},
		GradNames: engine.Names{ND4J: "lrelu_bp", TensorFlow: "LeakyReluGrad"},
		Params:    []engine.Parameter{engine.Number.Of("alpha", alpha)},
		Function:  calculus.Leaky(alpha),
	})
}
