package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// Softplus returns log(1 + e^x). Its derivative is sigmoid(x).
//
// There is no threshold above which it turns into x. Special cases are:
//
//	Softplus(+Inf) = +Inf
//	Softplus(-Inf) = 0
//	Softplus(NaN) = NaN
//
// The value is within 1.5 ULP and the gradient within 2.5 ULP, subnormal results
// included. In float32 the value is monotonic: a larger x never gives a smaller result.
func Softplus(x *G.Node) (*G.Node, error) { return NewSoftplusOp(1).Apply(x) }

// NewSoftplusOp returns the op log(1 + e^(beta·x))/beta, whose derivative is
// sigmoid(beta·x). Beta must be positive and finite in the dtype of x.
//
// For a beta other than 1, the value is within 3.5 ULP and the gradient within 2.5.
func NewSoftplusOp(beta float64) Op {
	return describe(engine.Description{
		Name:      "Softplus",
		Names:     namesIf(beta == 1, engine.Names{ND4J: "softplus", ONNX: "Softplus", TensorFlow: "Softplus"}),
		GradNames: namesIf(beta == 1, engine.Names{ND4J: "softplus_bp", TensorFlow: "SoftplusGrad"}),
		Params:    []engine.Parameter{engine.Positive.Of("beta", beta)},
		Function:  calculus.Softplus(beta),
	})
}
