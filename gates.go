package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// GLU cuts x in two along an axis of even length, and returns the first half times
// the sigmoid of the second, as PyTorch does. A negative axis counts from the end.
//
// For halves that are separate nodes, or another activation, see [Op.ApplyGate].
func GLU(x *G.Node, axis int) (*G.Node, error) { return engine.GLU(axisOf(float64(axis))).Apply(x) }

// Split cuts x into equal parts along an axis, such as an LSTM's four gates. Each part
// keeps the rank of x, and has its own memory. A negative axis counts from the end.
//
// It is an error if parts does not divide the axis's length, or is more than 65,536.
//
// Use it in place of G.Slice, which takes two slices for one node if their bounds
// differ by a multiple of 256.
func Split(x *G.Node, axis, parts int) (G.Nodes, error) {
	return engine.Split(x, axisOf(float64(axis)), parts)
}
