package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// RReLU is [LeakyReLU] with random slopes, as in PyTorch, whose usual bounds are 1/8
// and 1/3. In training, each element draws a new slope between lower and upper on each
// run, and the backward pass uses that slope. In evaluation the slope is their mean.
//
// As with G.Dropout, the mode is that of the machine that was last built on the graph:
// training, unless it has the option G.EvalMode.
//
// A graph that is built again with the same seed repeats its draws. The layers of one
// graph never share theirs, even with one seed.
func RReLU(x *G.Node, lower, upper float64, seed uint64) (*G.Node, error) {
	return engine.RReLU(x, engine.Finite.Of("lower", lower), engine.Finite.Of("upper", upper), seed)
}
