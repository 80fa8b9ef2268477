package activation

import (
	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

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
