package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// SiLU returns x·sigmoid(x), within 4 ULP. It is also called Swish. SiLU(−Inf) is 0.
func SiLU(x *G.Node) (*G.Node, error) { return NewSiLUOp().Apply(x) }

// NewSiLUOp returns [SiLU] as an op.
func NewSiLUOp() Op {
	return describe(engine.Description{
		Name:     "SiLU",
		Names:    engine.Names{ND4J: "swish", ONNX: "Swish"},
		Function: calculus.Swish(1),
	})
}

// Swish returns x·sigmoid(beta·x), within 4 ULP, for any finite beta.
func Swish(x *G.Node, beta float64) (*G.Node, error) { return NewSwishOp(beta).Apply(x) }

// NewSwishOp returns [Swish] as an op. With beta 1 it computes what [SiLU] does.
func NewSwishOp(beta float64) Op {
	return describe(engine.Description{
		Name:     "Swish",
		Names:    engine.Names{ND4J: nameIf(beta == 1, "swish"), ONNX: "Swish"},
		Params:   []engine.Parameter{engine.Finite.Of("beta", beta)},
		Function: calculus.Swish(beta),
	})
}

// Mish returns x·tanh(softplus(x)), within 4 ULP. Mish(−Inf) is 0.
func Mish(x *G.Node) (*G.Node, error) { return NewMishOp().Apply(x) }

// NewMishOp returns [Mish] as an op.
func NewMishOp() Op {
	return describe(engine.Description{
		Name:     "Mish",
		Names:    engine.Names{ND4J: "mish", ONNX: "Mish"},
		Function: calculus.Mish,
	})
}
