package activation

import (
	"math/rand/v2"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// RReLU is [LeakyReLU] with random slopes, as in PyTorch, whose usual bounds are 1/8
// and 1/3. In training, each element draws a new slope between lower and upper on each
// run, and the backward pass uses that slope. In evaluation the slope is (lower + upper)/2.
//
// The slopes come from src or, if src is nil, from the global generator of math/rand/v2.
// [Dropout] explains how the mode is set, and how to make the draws reproducible.
func RReLU(x *G.Node, lower, upper float64, src rand.Source) (*G.Node, error) {
	return engine.RReLU(x, engine.Finite.Of("lower", lower), engine.Finite.Of("upper", upper), src)
}
