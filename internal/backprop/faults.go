package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// This file knows the shapes and options for which a stock op gives a wrong value or
// panics. No gradient of such a value is right. Each function returns the cause and
// what to write instead, or "". Where Gorgonia returns an error itself, they need not.

// reductionFault follows Gorgonia, which reduces one axis at a time, from the first.
// Its loop for an axis in the middle loses its place after the first block.
func reductionFault(n *G.Node, children G.Nodes) string {
	shape, axes := slices.Clone(children[0].Shape()), intsField(n.Op(), "along")
	slices.Sort(axes)
	if len(slices.Compact(slices.Clone(axes))) < len(axes) || len(axes) > 0 && axes[0] < 0 {
		return fmt.Sprintf("the axes are %v; name each once, and count from 0", axes)
	}
	for done, named := range axes {
		axis := named - done
		if axis >= len(shape) {
			return "" // Gorgonia refuses that
		}
		if axis > 1 && axis < len(shape)-1 && engine.Size(shape[1:axis]) > 1 && shape[axis] != 2 {
			return fmt.Sprintf("it is wrong along axis %d; Reshape to three axes, with that one in the middle", named)
		}
		shape = slices.Delete(shape, axis, axis+1)
	}
	return ""
}

func sliceFault(n *G.Node, children G.Nodes) string {
	if size(children[0]) == 1 && stockName(children[0].Op()) == "sliceOp" {
		return "a slice of one element is a scalar, which has no axis to slice; use Reshape"
	}
	s := sliceSpan(n.Op(), children[0].Shape())
	if s.Outer*s.count*s.Inner == size(n) {
		return ""
	}
	return fmt.Sprintf("%v has %d indexes, but its node has the shape %v; "+
		"give it a length that the step divides, or Transpose and use ByIndices on axis 0", n.Op(), s.count, n.Shape())
}

func concatFault(n *G.Node, children G.Nodes) string {
	if intField(n.Op(), "axis") < 0 && len(children) > 1 {
		return "the axis is negative; count from 0"
	}
	return ""
}

func byIndicesFault(n *G.Node, children G.Nodes) string {
	shape, axis := children[0].Shape(), intField(n.Op(), "axis")
	switch {
	case engine.Size(shape) == 1 && size(n) > 1:
		return "it does not repeat a single element; use a broadcast"
	case axis < len(shape)-1 && engine.Size(shape[:axis]) > 1 && shape[axis] != 2: // as in reductionFault
		return fmt.Sprintf("it is wrong along axis %d; Transpose that axis to the front", axis)
	default:
		return ""
	}
}

func sparsemaxFault(n *G.Node, children G.Nodes) string {
	shape, axis := children[0].Shape(), intField(n.Op(), "axis")
	switch {
	case axis == -1, axis == 1 && len(shape) == 2, axis >= 0 && size(n) == 1:
		return ""
	case axis == 0 && len(shape) == 2 && (shape[0] == shape[1] || min(shape[0], shape[1]) == 1):
		return ""
	default:
		return fmt.Sprintf("it is wrong along axis %d; Transpose that axis to the end, and leave the axis out", axis)
	}
}

func im2colFault(n *G.Node, _ G.Nodes) string {
	if slices.Min(n.Shape()) < 1 {
		return "the window is larger than the padded image; pad more"
	}
	return ""
}

func maxPoolFault(n *G.Node, children G.Nodes) string {
	w := poolWindows(n.Op(), children[0].Shape(), n.Shape())
	for _, s := range []slide{w.down, w.across} {
		if s.pad >= s.taps || s.index(s.places-1, 0) >= s.length {
			return "a window lies wholly in the padding; pad by less than the window's size"
		}
	}
	return ""
}

// averagePoolFault is for a pool that no gradient goes through, such as one of the images.
func averagePoolFault(n *G.Node, children G.Nodes) string {
	if intField(n.Op(), "h")*intField(n.Op(), "w") != children[0].Shape()[3] {
		return "it divides by the image's width; " + averageByHand
	}
	return ""
}

const averageByHand = "use Reshape and Mean, or Conv2d with a constant filter"

func groupNormFault(n *G.Node, _ G.Nodes) string {
	// From this size, Gorgonia adds a part of the variance to the mean.
	const firstWrongSize = 264
	shape, groups := n.Shape(), intField(n.Op(), "numGroups")
	switch {
	case len(shape) < 2 || groups < 1 || shape[1]%groups != 0:
		return fmt.Sprintf("the channels do not make %d equal groups; choose a divisor", groups)
	case engine.Size(shape[1:])/groups >= firstWrongSize:
		return fmt.Sprintf("it is wrong for groups of %d elements or more; %s", firstWrongSize, normalizeByHand)
	default:
		return ""
	}
}
