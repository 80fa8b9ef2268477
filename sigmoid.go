package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

func init() {
	register(NewSigmoidOp())
	register(NewLogSigmoidOp())
	register(NewTanhOp())
	register(NewSoftsignOp())
}

// Sigmoid returns 1/(1 + e^−x), within 4 ULP. Its gradient comes from x and not
// from the output, so it keeps its digits where the output has rounded to 1.
func Sigmoid(x *G.Node) (*G.Node, error) { return NewSigmoidOp().Apply(x) }

// NewSigmoidOp returns [Sigmoid] as an op.
func NewSigmoidOp() Op {
	return newOp(curve{
		name:      "Sigmoid",
		names:     Names{ND4J: "sigmoid", ONNX: "Sigmoid", TensorFlow: "Sigmoid"},
		gradNames: Names{ND4J: "sigmoid_bp", TensorFlow: "SigmoidGrad"},
		f32:       kernel.Sigmoid[float32](),
		f64:       kernel.Sigmoid[float64](),
	})
}

// LogSigmoid returns log(sigmoid(x)), which is −Softplus(−x), within 1.5 ULP.
func LogSigmoid(x *G.Node) (*G.Node, error) { return NewLogSigmoidOp().Apply(x) }

// NewLogSigmoidOp returns [LogSigmoid] as an op.
func NewLogSigmoidOp() Op {
	return newOp(curve{
		name:  "LogSigmoid",
		names: Names{ND4J: "logsigmoid"},
		f32:   kernel.LogSigmoid[float32](),
		f64:   kernel.LogSigmoid[float64](),
	})
}

// Tanh returns the hyperbolic tangent of x, within 4 ULP.
func Tanh(x *G.Node) (*G.Node, error) { return NewTanhOp().Apply(x) }

// NewTanhOp returns [Tanh] as an op.
func NewTanhOp() Op {
	return newOp(curve{
		name:      "Tanh",
		names:     Names{ND4J: "tanh", ONNX: "Tanh", TensorFlow: "Tanh"},
		gradNames: Names{ND4J: "tanh_bp", TensorFlow: "TanhGrad"},
		f32:       kernel.Tanh[float32](),
		f64:       kernel.Tanh[float64](),
	})
}

// Softsign returns x/(1 + |x|), within 4 ULP.
func Softsign(x *G.Node) (*G.Node, error) { return NewSoftsignOp().Apply(x) }

// NewSoftsignOp returns [Softsign] as an op.
func NewSoftsignOp() Op {
	return newOp(curve{
		name:      "Softsign",
		names:     Names{ND4J: "softsign", ONNX: "Softsign", TensorFlow: "Softsign"},
		gradNames: Names{ND4J: "softsign_bp", TensorFlow: "SoftsignGrad"},
		f32:       kernel.Softsign[float32](),
		f64:       kernel.Softsign[float64](),
	})
}
