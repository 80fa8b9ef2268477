package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// GLU cuts x in two along an axis of even length, and returns the first half times
// the sigmoid of the second, as PyTorch does. A negative axis counts from the end.
//
// For halves that are separate nodes, or another activation, see [Op.ApplyGate].
func GLU(x *G.Node, axis int) (*G.Node, error) { return apply(engine.GLU(axisOf(float64(axis))), x) }
