package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// ReLU6 returns min(max(x, 0), 6), exactly. Its slope is 1 for 0 < x < 6. Everywhere else it is 0,
// including at 0, at 6 and at NaN.
func ReLU6(x *G.Node) (*G.Node, error) { return NewReLU6Op(0).Apply(x) }

// NewReLU6Op returns [ReLU6] as an op that computes min(max(x, cutoff), 6). The usual cutoff is 0.
func NewReLU6Op(cutoff float64) Op {
	return describe(engine.Description{
		Name:      "ReLU6",
		Names:     engine.Names{ND4J: "relu6", TensorFlow: nameIf(cutoff == 0, "Relu6")},
		GradNames: engine.Names{ND4J: nameIf(cutoff == 0, "relu6_bp"), TensorFlow: nameIf(cutoff == 0, "Relu6Grad")},
		Params:    []engine.Parameter{engine.Number.Of("cutoff", cutoff)},
		Function:  calculus.Clamp(cutoff, 6),
	})
}
