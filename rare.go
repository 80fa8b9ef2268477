package activation

import (
	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// This file has the rare activations that take parameters. Only ByName returns them.

// newSquareplusOp returns the op (x + √(x² + b))/2.
func newSquareplusOp(b float64) Op {
	return describe(engine.Description{
		Name:     "Squareplus",
		Params:   []engine.Parameter{engine.Moderate.Of("b", b)},
		Function: calculus.Squareplus(b),
	})
}

// newThresholdOp returns the op that is value where x ≤ theta, and x elsewhere.
func newThresholdOp(theta, value float64) Op {
	return describe(engine.Description{
		Name:      "Threshold",
		Names:     namesIf(value == 0, engine.Names{ND4J: "thresholdedrelu", ONNX: "ThresholdedRelu"}),
		GradNames: namesIf(value == 0, engine.Names{ND4J: "thresholdedrelu_bp"}),
		Params:    []engine.Parameter{engine.Number.Of("theta", theta), engine.Number.Of("value", value)},
		Function:  calculus.Threshold(theta, value),
	})
}
