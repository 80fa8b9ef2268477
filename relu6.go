package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

func init() { register(NewReLU6Op(0)) }

// ReLU6 returns min(max(x, 0), 6), exactly. Its slope is 1 for 0 < x < 6, and 0
// elsewhere: at both kinks and at NaN too.
func ReLU6(x *G.Node) (*G.Node, error) { return NewReLU6Op(0).Apply(x) }

// NewReLU6Op returns [ReLU6] as an op, with cutoff in place of the lower bound 0.
func NewReLU6Op(cutoff float64) Op {
	return newOp(curve{
		name:      "ReLU6",
		names:     Names{ND4J: "relu6", TensorFlow: "Relu6"},
		gradNames: Names{ND4J: "relu6_bp", TensorFlow: "Relu6Grad"},
		params:    []parameter{{"cutoff", cutoff, number}},
		f32:       kernel.Clamp(float32(cutoff), 6),
		f64:       kernel.Clamp(cutoff, 6),
	})
}
