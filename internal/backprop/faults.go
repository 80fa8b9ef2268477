package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// This file detects the shapes and options for which a stock op computes a wrong value or panics. No
// gradient of such a value can be right, so Grad, InputGrad and Subgraph refuse the node.
//
// Each function whose name ends in Fault checks one node. It returns "" if the node is fine, and
// otherwise the cause and what to write instead. It need not report a case for which Gorgonia returns
// an error itself.

// reductionFault checks Sum and Max. Gorgonia reduces one axis at a time, in increasing order, so this
// does the same to the shape. Gorgonia's loop for a middle axis computes wrong offsets after its first
// block, unless the axis has length 2.
func reductionFault(n *G.Node, children G.Nodes) string {
	shape, axes := slices.Clone(children[0].Shape()), sortedAxes(n.Op())
	if len(slices.Compact(slices.Clone(axes))) < len(axes) || len(axes) > 0 && axes[0] < 0 {
		return fmt.Sprintf("the axes are %v; name each once, and count from 0", axes)
	}
	for done, named := range axes {
		axis := named - done
		if axis >= len(shape) {
			return "" // Gorgonia reports this itself.
		}
		if axis > 1 && axis < len(shape)-1 && kernel.Size(shape[1:axis]) > 1 && shape[axis] != 2 {
			return fmt.Sprintf("it is wrong along axis %d; Reshape to three axes, with that one in the middle", named)
		}
		shape = slices.Delete(shape, axis, axis+1)
	}
	return ""
}

// sliceFault checks that Gorgonia's shape for a slice agrees with the number of indexes that it selects.
func sliceFault(n *G.Node, children G.Nodes) string {
	s := sliced(n.Op(), children[0].Shape())
	if s.Size() == size(n) {
		return ""
	}
	return fmt.Sprintf("%v has %d indexes, but its node has the shape %v; "+
		"give it a length that the step divides, or Transpose and use ByIndices on axis 0", n.Op(), len(s.Starts)*s.Run, n.Shape())
}

// isHiddenScalar reports whether n's value will be a scalar although the node's shape has axes. That happens to
// a slice of one element. Most stock ops panic on such a value, or pass it on to an op that does.
func isHiddenScalar(n *G.Node) bool {
	name := stockName(n.Op())
	if name != "sliceOp" && name != "byIndicesOp" || size(n) != 1 || n.IsScalar() {
		return false
	}
	return name == "sliceOp" || size(engine.Children(n)[0]) == 1 // ByIndices slices an input of one element.
}

// acceptsHiddenScalar reports whether op works on a node for which [isHiddenScalar] is true.
func acceptsHiddenScalar(op G.Op) bool {
	name := stockName(op)
	return name == "reshapeOp" || name == "readOp" || isOurs(op)
}

func atFault(*G.Node, G.Nodes) string { return "the tape machine does not run it; use Slice" }

func yoloFault(*G.Node, G.Nodes) string {
	return "it writes over its input; use Slice, Exp and this package's Sigmoid"
}

// softmaxFault refuses every use of SoftMax and LogSoftMax. They return NaN for some rows, and G.Log
// turns a SoftMax node into a LogSoftMax for all its readers. The graph does not show whether either
// fault will strike.
func softmaxFault(n *G.Node, children G.Nodes) string {
	op := decode[softmaxFields](n.Op())
	if op.Axis == -1 && children[0].Shape().IsColVec() {
		op.Axis = 0 // as Gorgonia computes it
	}
	if op.Log {
		return fmt.Sprintf("it is NaN for some rows, and G.Log turns a SoftMax node itself into logarithms; write activation.LogSoftmax(x, %[1]d) "+
			"for G.LogSoftMax(x) or G.Log(G.SoftMax(x)), and activation.Softmax(x, %[1]d) for the probabilities", op.Axis)
	}
	return fmt.Sprintf("it is NaN for some rows; write activation.Softmax(x, %[1]d) for G.SoftMax(x), and activation.LogSoftmax(x, %[1]d) for G.LogSoftMax(x)", op.Axis)
}

func repeatFault(n *G.Node, children G.Nodes) string {
	if size(children[0]) == 1 && !children[0].IsScalar() && !isFloat(n) {
		return "a broadcast of one element that is not a float gives zeros; use a scalar node, without a broadcast"
	}
	return ""
}

func tensordotFault(*G.Node, G.Nodes) string {
	if _, queues := G.WhichBLAS().(kernel.Queue); queues {
		return "it does not wait for a BLAS that queues its work; Reshape to matrices, and use Mul"
	}
	return ""
}

func concatFault(n *G.Node, children G.Nodes) string {
	if decode[axisFields](n.Op()).Axis < 0 && len(children) > 1 {
		return "the axis is negative; count from 0"
	}
	return ""
}

func byIndicesFault(n *G.Node, children G.Nodes) string {
	shape, axis := children[0].Shape(), decode[axisFields](n.Op()).Axis
	switch {
	case kernel.Size(shape) == 1 && size(n) > 1:
		return "it does not repeat a single element; use a broadcast"
	case axis < len(shape)-1 && kernel.Size(shape[:axis]) > 1 && shape[axis] != 2: // as in reductionFault
		return fmt.Sprintf("it is wrong along axis %d; Transpose that axis to the front", axis)
	default:
		return ""
	}
}

func sparsemaxFault(n *G.Node, children G.Nodes) string {
	shape, axis := children[0].Shape(), decode[axisFields](n.Op()).Axis
	switch {
	case axis == -1, axis == 1 && len(shape) == 2, axis >= 0 && size(n) == 1:
		return ""
	case axis == 0 && len(shape) == 2 && min(shape[0], shape[1]) == 1:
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
	for _, s := range []kernel.Slide{w.Down, w.Across} {
		if s.Pad >= s.Taps || s.Index(s.Places-1, 0) >= s.Length {
			return "a window lies wholly in the padding; pad by less than the window's size"
		}
	}
	return ""
}

// averagePoolFault checks the value of an average pool. The op has no rule, so this only matters where
// no gradient flows through it, as when it pools the input images.
func averagePoolFault(n *G.Node, children G.Nodes) string {
	if w := decode[windowFields](n.Op()); w.Height*w.Width != children[0].Shape()[3] {
		return "it divides by the image's width; " + averageByHand
	}
	return ""
}

const averageByHand = "use Reshape and Mean, or Conv2d with a constant filter"

func groupNormFault(n *G.Node, _ G.Nodes) string {
	// From this size, Gorgonia adds a part of the variance to the mean.
	const firstWrongSize = 264
	shape, groups := n.Shape(), decode[groupNormFields](n.Op()).Groups
	switch {
	case len(shape) < 2 || groups < 1 || shape[1]%groups != 0:
		return fmt.Sprintf("the channels do not make %d equal groups; choose a divisor", groups)
	case kernel.Size(shape[1:])/groups >= firstWrongSize:
		return fmt.Sprintf("it is wrong for groups of %d elements or more; %s", firstWrongSize, normalizeByHand)
	default:
		return ""
	}
}
