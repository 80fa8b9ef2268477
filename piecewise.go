package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

func init() {
	register(NewReLUOp())
	register(NewThresholdedReLUOp(1), "threshold")
	register(NewHardTanhOp(-1, 1))
	register(NewHardSigmoidOp(0.2, 0.5))
	register(NewHardSwishOp(), "hard_silu")
}

// ReLU returns max(x, 0). At 0 its slope is 0.
func ReLU(x *G.Node) (*G.Node, error) { return NewReLUOp().Apply(x) }

// NewReLUOp returns [ReLU] as an op.
func NewReLUOp() Op {
	return newOp(curve{
		name:      "ReLU",
		names:     Names{ND4J: "relu", ONNX: "Relu", TensorFlow: "Relu"},
		gradNames: Names{ND4J: "relu_bp", TensorFlow: "ReluGrad"},
		f32:       kernel.Threshold[float32](0),
		f64:       kernel.Threshold[float64](0),
	})
}

// ThresholdedReLU returns 0 where x ≤ theta, and x elsewhere. At theta its slope is 0.
func ThresholdedReLU(x *G.Node, theta float64) (*G.Node, error) {
	return NewThresholdedReLUOp(theta).Apply(x)
}

// NewThresholdedReLUOp returns [ThresholdedReLU] as an op. ONNX's default theta is 1.
func NewThresholdedReLUOp(theta float64) Op {
	return newOp(curve{
		name:      "ThresholdedReLU",
		names:     Names{ND4J: "thresholdedrelu", ONNX: "ThresholdedRelu"},
		gradNames: Names{ND4J: "thresholdedrelu_bp"},
		params:    []parameter{{"theta", theta, number}},
		f32:       kernel.Threshold(float32(theta)),
		f64:       kernel.Threshold(theta),
	})
}

// HardTanh returns min(max(x, lo), hi). Its slope is 1 for lo < x < hi, and 0
// elsewhere. A bound may be infinite, and if lo > hi the result is hi.
func HardTanh(x *G.Node, lo, hi float64) (*G.Node, error) { return NewHardTanhOp(lo, hi).Apply(x) }

// NewHardTanhOp returns [HardTanh] as an op. The usual bounds are −1 and 1.
func NewHardTanhOp(lo, hi float64) Op {
	return newOp(curve{
		name:      "HardTanh",
		names:     Names{ND4J: "hardtanh", ONNX: "Clip"},
		gradNames: Names{ND4J: "hardtanh_bp"},
		params:    []parameter{{"lo", lo, number}, {"hi", hi, number}},
		f32:       kernel.Clamp(float32(lo), float32(hi)),
		f64:       kernel.Clamp(lo, hi),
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
	return newOp(curve{
		name:      "HardSigmoid",
		names:     Names{ND4J: "hardsigmoid", ONNX: "HardSigmoid"},
		gradNames: Names{ND4J: "hardsigmoid_bp"},
		params:    []parameter{{"slope", slope, finite}, {"offset", offset, finite}},
		f32:       kernel.HardSigmoid(float32(slope), float32(offset)),
		f64:       kernel.HardSigmoid(slope, offset),
	})
}

// HardSwish returns x·min(max(x + 3, 0), 6)/6, within 4 ULP. Its slope is 0 at −3
// and 1 at 3.
func HardSwish(x *G.Node) (*G.Node, error) { return NewHardSwishOp().Apply(x) }

// NewHardSwishOp returns [HardSwish] as an op.
func NewHardSwishOp() Op {
	return newOp(curve{
		name:  "HardSwish",
		names: Names{ONNX: "HardSwish"},
		f32:   kernel.HardSwish[float32](),
		f64:   kernel.HardSwish[float64](),
	})
}
