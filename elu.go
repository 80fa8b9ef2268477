package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

func init() {
	register(NewELUOp(1))
	register(NewCELUOp(1))
	register(NewSELUOp(seluAlpha, seluGamma))
}

// ELU returns x where x > 0, and alpha·(e^x − 1) elsewhere, within 4 ULP. At 0 its
// slope is alpha, which must be finite.
func ELU(x *G.Node, alpha float64) (*G.Node, error) { return NewELUOp(alpha).Apply(x) }

// NewELUOp returns [ELU] as an op. The usual alpha is 1.
func NewELUOp(alpha float64) Op {
	return newOp(curve{
		name:      "ELU",
		names:     Names{ND4J: "elu", ONNX: "Elu", TensorFlow: "Elu"},
		gradNames: Names{ND4J: "elu_bp", TensorFlow: "EluGrad"},
		params:    []parameter{{"alpha", alpha, finite}},
		f32:       kernel.ELU(float32(alpha), 1),
		f64:       kernel.ELU(alpha, 1),
	})
}

// CELU returns x where x > 0, and alpha·(e^(x/alpha) − 1) elsewhere, within 4 ULP.
// Its slope at 0 is 1 from both sides. Alpha must be finite and not 0.
func CELU(x *G.Node, alpha float64) (*G.Node, error) { return NewCELUOp(alpha).Apply(x) }

// NewCELUOp returns [CELU] as an op. The usual alpha is 1.
func NewCELUOp(alpha float64) Op {
	return newOp(curve{
		name:   "CELU",
		names:  Names{ONNX: "Celu"},
		params: []parameter{{"alpha", alpha, nonzero}},
		f32:    kernel.CELU(float32(alpha)),
		f64:    kernel.CELU(alpha),
	})
}

// The constants that make SELU self-normalizing (Klambauer and others, 2017).
const (
	seluAlpha = 1.6732632423543772848170429916717
	seluGamma = 1.0507009873554804934193349852946
)

// SELU returns gamma·ELU(x, alpha), within 4 ULP, for the self-normalizing
// constants alpha = 1.67326… and gamma = 1.05070….
func SELU(x *G.Node) (*G.Node, error) { return NewSELUOp(seluAlpha, seluGamma).Apply(x) }

// NewSELUOp returns [SELU] as an op, with any finite constants, as ONNX allows.
// ByName("selu") has the usual ones.
func NewSELUOp(alpha, gamma float64) Op {
	return newOp(curve{
		name:      "SELU",
		names:     Names{ND4J: "selu", ONNX: "Selu", TensorFlow: "Selu"},
		gradNames: Names{ND4J: "selu_bp", TensorFlow: "SeluGrad"},
		params:    []parameter{{"alpha", alpha, finite}, {"gamma", gamma, finite}},
		f32:       kernel.ELU(float32(alpha), float32(gamma)),
		f64:       kernel.ELU(alpha, gamma),
	})
}
