package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// GELU returns x·Φ(x), where Φ is the standard normal distribution function. It is within 4 ULP,
// even for a very negative x, where the result is tiny. GELU(−Inf) is 0.
func GELU(x *G.Node) (*G.Node, error) { return NewGELUOp().Apply(x) }

// NewGELUOp returns [GELU] as an op.
func NewGELUOp() Op {
	return describe(engine.Description{
		Name:     "GELU",
		Names:    engine.Names{ONNX: "Gelu"},
		Function: calculus.GELU,
	})
}

// GELUTanh returns x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2, within 4 ULP. Use it
// for models that were trained with this approximation of [GELU].
func GELUTanh(x *G.Node) (*G.Node, error) { return NewGELUTanhOp().Apply(x) }

// NewGELUTanhOp returns [GELUTanh] as an op.
func NewGELUTanhOp() Op {
	return describe(engine.Description{
		Name:     "GELUTanh",
		Function: calculus.GELUTanh,
	})
}
