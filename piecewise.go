package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// ReLU returns max(x, 0). At 0 its slope is 0.
func ReLU(x *G.Node) (*G.Node, error) { return NewReLUOp().Apply(x) }

// NewReLUOp returns [ReLU] as an op.
func NewReLUOp() Op {
	return describe(engine.Description{
		Name:      "ReLU",
		Names:     engine.Names{ND4J: "relu", ONNX: "Relu", TensorFlow: "Relu"},
		GradNames: engine.Names{ND4J: "relu_bp", TensorFlow: "ReluGrad"},
		Function:  calculus.ThresholdedReLU(0),
	})
}

// ThresholdedReLU returns 0 where x ≤ theta, and x elsewhere. At theta its slope is 0.
func ThresholdedReLU(x *G.Node, theta float64) (*G.Node, error) {
	return NewThresholdedReLUOp(theta).Apply(x)
}

// NewThresholdedReLUOp returns [ThresholdedReLU] as an op. ONNX's default theta is 1.
func NewThresholdedReLUOp(theta float64) Op {
	return describe(engine.Description{
		Name:      "ThresholdedReLU",
		Names:     engine.Names{ND4J: "thresholdedrelu", ONNX: "ThresholdedRelu"},
		GradNames: engine.Names{ND4J: "thresholdedrelu_bp"},
		Params:    []engine.Parameter{engine.Number.Of("theta", theta)},
		Function:  calculus.ThresholdedReLU(theta),
	})
}

// HardTanh returns min(max(x, lo), hi). Its slope is 1 for lo < x < hi, and 0
// elsewhere. A bound may be infinite, and if lo > hi the result is hi.
func HardTanh(x *G.Node, lo, hi float64) (*G.Node, error) { return NewHardTanhOp(lo, hi).Apply(x) }

// NewHardTanhOp returns [HardTanh] as an op. The usual bounds are −1 and 1.
func NewHardTanhOp(lo, hi float64) Op {
	usual := lo == -1 && hi == 1
	return describe(engine.Description{
		Name:      "HardTanh",
		Names:     engine.Names{ND4J: nameIf(usual, "hardtanh"), ONNX: "Clip"},
		GradNames: engine.Names{ND4J: nameIf(usual, "hardtanh_bp")},
		Params:    []engine.Parameter{engine.Number.Of("lo", lo), engine.Number.Of("hi", hi)},
		Function:  calculus.Clamp(lo, hi),
	})
}

// HardSigmoid returns min(max(slope·x + offset, 0), 1), correctly rounded. At its
// kinks its gradient is 0. Both parameters must be finite.
func HardSigmoid(x *G.Node, slope, offset float64) (*G.Node, error) {
	return NewHardSigmoidOp(slope, offset).Apply(x)
}

// NewHardSigmoidOp returns [HardSigmoid] as an op. The usual offset is 0.5, with a
// slope of 0.2 in ONNX and 1/6 in PyTorch.
func NewHardSigmoidOp(slope, offset float64) Op {
	usual := float32(slope) == 0.2 && offset == 0.5
	return describe(engine.Description{
		Name:      "HardSigmoid",
		Names:     engine.Names{ND4J: nameIf(usual, "hardsigmoid"), ONNX: "HardSigmoid"},
		GradNames: engine.Names{ND4J: nameIf(usual, "hardsigmoid_bp")},
		Params:    []engine.Parameter{engine.Finite.Of("slope", slope), engine.Finite.Of("offset", offset)},
		Function:  calculus.HardSigmoid(slope, offset),
	})
}

// HardSwish returns x·min(max(x + 3, 0), 6)/6, within 4 ULP. Its slope is 0 at −3
// and 1 at 3.
func HardSwish(x *G.Node) (*G.Node, error) { return NewHardSwishOp().Apply(x) }

// NewHardSwishOp returns [HardSwish] as an op.
func NewHardSwishOp() Op {
	return describe(engine.Description{
		Name:     "HardSwish",
		Names:    engine.Names{ONNX: "HardSwish"},
		Function: calculus.HardSwish,
	})
}

// NewIdentityOp returns the op whose value is x. Use its [Op.ApplyBias] to add a bias with no
// activation.
func NewIdentityOp() Op {
	return describe(engine.Description{
		Name:     "Identity",
		Names:    engine.Names{ND4J: "identity", ONNX: "Identity", TensorFlow: "Identity"},
		Function: calculus.Identity,
	})
}
