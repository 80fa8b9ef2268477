package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// Dropout makes each element 0 with probability p in training, and divides the others by 1 − p.
// In evaluation its result is a copy of x. p is from 0 to 1. The mode, the seed and the
// layers of one graph behave as [RReLU]'s do.
//
// The backward pass uses the same draws, so it is right where x is 0. A dropped element is 0 even
// if x is infinite or NaN, and so is its gradient.
func Dropout(x *G.Node, p float64, seed uint64) (*G.Node, error) {
	return engine.Dropout(x, engine.Probability.Of("p", p), seed)
}
