package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// ELU returns x where x > 0, and alpha·(e^x − 1) elsewhere, within 4 ULP. Its slope at 0 is alpha.
// Alpha must be finite. In float32, with an alpha of 1, it is monotonic.
func ELU(x *G.Node, alpha float64) (*G.Node, error) { return NewELUOp(alpha).Apply(x) }

// NewELUOp returns [ELU] as an op. The usual alpha is 1.
func NewELUOp(alpha float64) Op {
	return describe(engine.Description{
		Name:      "ELU",
		Names:     engine.Names{ND4J: "elu", ONNX: "Elu", TensorFlow: nameIf(alpha == 1, "Elu")},
		GradNames: engine.Names{ND4J: "elu_bp", TensorFlow: nameIf(alpha == 1, "EluGrad")},
		Params:    []engine.Parameter{engine.Finite.Of("alpha", alpha)},
		Function:  calculus.ELU(alpha, 1),

		HasLevelPart: alpha == 0,
	})
}

// CELU returns x where x > 0, and alpha·(e^(x/alpha) − 1) elsewhere, within 4 ULP.
// Its slope at 0 is 1 from both sides. Alpha must be finite and not 0.
func CELU(x *G.Node, alpha float64) (*G.Node, error) { return NewCELUOp(alpha).Apply(x) }

// NewCELUOp returns [CELU] as an op. The usual alpha is 1.
func NewCELUOp(alpha float64) Op {
	return describe(engine.Description{
		Name:     "CELU",
		Names:    engine.Names{ONNX: "Celu"},
		Params:   []engine.Parameter{engine.Nonzero.Of("alpha", alpha)},
		Function: calculus.CELU(alpha),
	})
}

// The constants that make SELU self-normalizing (Klambauer and others, 2017).
const (
	seluAlpha = 1.6732632423543772848170429916717
	seluGamma = 1.0507009873554804934193349852946
)

// SELU returns gamma·ELU(x, alpha), within 4 ULP, for the self-normalizing
// constants alpha = 1.67326… and gamma = 1.05070…. In float32 it is monotonic.
func SELU(x *G.Node) (*G.Node, error) { return NewSELUOp(seluAlpha, seluGamma).Apply(x) }

// NewSELUOp returns [SELU] as an op. It takes any finite alpha and gamma, as ONNX does. For the
// self-normalizing constants, use ByName("selu").
func NewSELUOp(alpha, gamma float64) Op {
	usual := float32(alpha) == seluAlpha && float32(gamma) == seluGamma
	return describe(engine.Description{
		Name:      "SELU",
		Names:     engine.Names{ND4J: nameIf(usual, "selu"), ONNX: "Selu", TensorFlow: nameIf(usual, "Selu")},
		GradNames: namesIf(usual, engine.Names{ND4J: "selu_bp", TensorFlow: "SeluGrad"}),
		Params:    []engine.Parameter{engine.Finite.Of("alpha", alpha), engine.Finite.Of("gamma", gamma)},
		Function:  calculus.ELU(alpha, gamma),

		HasLevelPart: alpha == 0 || gamma == 0,
	})
}
