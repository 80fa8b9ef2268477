package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

func init() {
	register(NewSiLUOp())
	register(NewMishOp())
	register(NewGELUOp())
	register(NewGELUTanhOp())
}

// SiLU returns x·sigmoid(x), within 4 ULP. It is also called Swish. SiLU(−Inf) is 0.
func SiLU(x *G.Node) (*G.Node, error) { return NewSiLUOp().Apply(x) }

// NewSiLUOp returns [SiLU] as an op.
func NewSiLUOp() Op {
	return newOp(curve{
		name:  "SiLU",
		names: Names{ND4J: "swish", ONNX: "Swish"},
		f32:   kernel.SiLU[float32](),
		f64:   kernel.SiLU[float64](),
	})
}

// Mish returns x·tanh(softplus(x)), within 4 ULP. Mish(−Inf) is 0.
func Mish(x *G.Node) (*G.Node, error) { return NewMishOp().Apply(x) }

// NewMishOp returns [Mish] as an op.
func NewMishOp() Op {
	return newOp(curve{
		name:  "Mish",
		names: Names{ND4J: "mish", ONNX: "Mish"},
		f32:   kernel.Mish[float32](),
		f64:   kernel.Mish[float64](),
	})
}

// GELU returns x·Φ(x), where Φ is the standard normal distribution function. It is
// within 4 ULP, the negative tail included. GELU(−Inf) is 0.
func GELU(x *G.Node) (*G.Node, error) { return NewGELUOp().Apply(x) }

// NewGELUOp returns [GELU] as an op.
func NewGELUOp() Op {
	return newOp(curve{
		name:  "GELU",
		names: Names{ONNX: "Gelu"},
		f32:   kernel.GELU[float32](),
		f64:   kernel.GELU[float64](),
	})
}

// GELUTanh returns x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2, within 4 ULP. Use it
// for models that were trained with this approximation of [GELU].
func GELUTanh(x *G.Node) (*G.Node, error) { return NewGELUTanhOp().Apply(x) }

// NewGELUTanhOp returns [GELUTanh] as an op.
func NewGELUTanhOp() Op {
	return newOp(curve{
		name:  "GELUTanh",
		names: Names{ND4J: "precise_gelu"},
		f32:   kernel.GELUTanh[float32](),
		f64:   kernel.GELUTanh[float64](),
	})
}
