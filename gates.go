package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// GLU is the gated linear unit. It cuts x in two along an axis of even length, and returns the
// first half times the sigmoid of the second, as PyTorch does. A negative axis counts from the end.
//
// If the halves are separate nodes, or to use another activation than the sigmoid, see
// [Op.ApplyGate].
func GLU(x *G.Node, axis int) (*G.Node, error) { return engine.GLU(axisOf(float64(axis))).Apply(x) }

// Split cuts x into equal parts along an axis, such as an LSTM's four gates. Each part keeps the
// rank of x, and is a copy and not a view. A negative axis counts from the end.
//
// It is an error if parts is more than 65,536, or does not divide the axis's length. PyTorch's
// chunk, by contrast, allows a shorter last part.
//
// Use Split in place of G.Slice. Gorgonia silently merges two slices of one node if their bounds
// differ by a multiple of 256.
func Split(x *G.Node, axis, parts int) (G.Nodes, error) {
	return engine.Split(x, axisOf(float64(axis)), parts)
}
