package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// Sigmoid returns 1/(1 + e^−x), within 4 ULP. Its gradient comes from x and not
// from the output, so it keeps its digits where the output has rounded to 1.
// In float32 it is monotonic: a larger x never gives a smaller result.
func Sigmoid(x *G.Node) (*G.Node, error) { return NewSigmoidOp().Apply(x) }

// NewSigmoidOp returns [Sigmoid] as an op.
func NewSigmoidOp() Op {
	return describe(engine.Description{
		Name:      "Sigmoid",
		Names:     engine.Names{ND4J: "sigmoid", ONNX: "Sigmoid", TensorFlow: "Sigmoid"},
		GradNames: engine.Names{ND4J: "sigmoid_bp", TensorFlow: "SigmoidGrad"},
		Function:  calculus.Sigmoid,
	})
}

// LogSigmoid returns log(sigmoid(x)), which is −Softplus(−x), within 1.5 ULP.
// In float32 it is monotonic.
func LogSigmoid(x *G.Node) (*G.Node, error) { return NewLogSigmoidOp().Apply(x) }

// NewLogSigmoidOp returns [LogSigmoid] as an op.
func NewLogSigmoidOp() Op {
	return describe(engine.Description{
		Name:     "LogSigmoid",
		Names:    engine.Names{ND4J: "logsigmoid"},
		Function: calculus.LogSigmoid,
	})
}

// Tanh returns the hyperbolic tangent of x, within 4 ULP. In float32 it is monotonic.
func Tanh(x *G.Node) (*G.Node, error) { return NewTanhOp().Apply(x) }

// NewTanhOp returns [Tanh] as an op.
func NewTanhOp() Op {
	return describe(engine.Description{
		Name:      "Tanh",
		Names:     engine.Names{ND4J: "tanh", ONNX: "Tanh", TensorFlow: "Tanh"},
		GradNames: engine.Names{ND4J: "tanh_bp", TensorFlow: "TanhGrad"},
		Function:  calculus.Tanh,
	})
}

// Softsign returns x/(1 + |x|), within 4 ULP. Within that bound, a larger x can give a smaller result.
func Softsign(x *G.Node) (*G.Node, error) { return NewSoftsignOp().Apply(x) }

// NewSoftsignOp returns [Softsign] as an op.
func NewSoftsignOp() Op {
	return describe(engine.Description{
		Name:      "Softsign",
		Names:     engine.Names{ND4J: "softsign", ONNX: "Softsign", TensorFlow: "Softsign"},
		GradNames: engine.Names{ND4J: "softsign_bp", TensorFlow: "SoftsignGrad"},
		Function:  calculus.Softsign,
	})
}
