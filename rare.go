package activation

import (
	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// These activations come through ByName alone, which keeps the reference short.
// The README has their formulas.
func init() {
	plain := func(name string, f calculus.Function, names engine.Names, aliases ...string) {
		register(describe(engine.Description{Name: name, Function: f, Names: names}), aliases...)
	}
	plain("Cube", calculus.Cube, engine.Names{ND4J: "cube"})
	plain("Exponential", calculus.Exp, engine.Names{ND4J: "exp", ONNX: "Exp", TensorFlow: "Exp"}, "exp")
	plain("QuickGELU", calculus.Swish(1.702), engine.Names{ND4J: "gelu"})
	plain("RationalTanh", calculus.RationalTanh, engine.Names{ND4J: "rationaltanh"})
	plain("SparsePlus", calculus.SparsePlus, engine.Names{})
	plain("SparseSigmoid", calculus.HardSigmoid(0.5, 0.5), engine.Names{})
	plain("SquaredReLU", calculus.SquaredReLU, engine.Names{}, "relu2")
	register(describe(engine.Description{
		Name: "RectifiedTanh", Function: calculus.RectifiedTanh, HasLevelPart: true, Names: engine.Names{ND4J: "rectifiedtanh"},
	}))
	register1(newSquareplusOp, 4)
	register2(newThresholdOp, 1, 0)
}

func newSquareplusOp(b float64) Op {
	return describe(engine.Description{
		Name:     "Squareplus",
		Params:   []engine.Parameter{engine.Moderate.Of("b", b)},
		Function: calculus.Squareplus(b),
	})
}

func newThresholdOp(theta, value float64) Op {
	return describe(engine.Description{
		Name:      "Threshold",
		Names:     namesIf(value == 0, engine.Names{ND4J: "thresholdedrelu", ONNX: "ThresholdedRelu"}),
		GradNames: namesIf(value == 0, engine.Names{ND4J: "thresholdedrelu_bp"}),
		Params:    []engine.Parameter{engine.Number.Of("theta", theta), engine.Number.Of("value", value)},
		Function:  calculus.Threshold(theta, value),
	})
}
