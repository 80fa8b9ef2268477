// Package engine implements ops: their inputs, their checks, their kernels and their derivatives. The
// root package uses it to make activations, and package backprop to make the gradients of Gorgonia's
// own ops. It knows Gorgonia's interfaces, but not Gorgonia's ops or its compiler.
//
// There are three main types:
//
//   - An [Op] is one operation. Its main input is always called x, and its [Kernel] computes the
//     result.
//   - A [Value] is a lazy expression: an op applied to other values. To emit a value is to add its node
//     to a graph. To evaluate it is to compute its tensor at once.
//   - A [Rule] is an op's derivative. Given the upstream gradient, which is the gradient of the op's
//     result, it returns the gradient of each input as a value.
//
// A kernel's arithmetic is in package kernel. For an elementwise op it is a program: an expression that
// package kernel has compiled into SIMD loops. A machine is one of Gorgonia's two ways to run a graph.
// The tape machine compiles the graph, gradients included. The Lisp machine interprets the graph, and
// differentiates while it runs.
//
// To follow one run, start at [Op.Do] in call.go. To follow one gradient, start at rule.go.
package engine

import (
	"cmp"
	"slices"
	"strings"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// An Op is one operation, with its settings fixed. It implements Gorgonia's op interfaces. It never
// changes once it is in use, so any number of graphs and goroutines can use the same Op.
type Op struct {
	Pure
	label
	inputs []input
	result form // the result's shape
	kernel Kernel

	// check is an optional check of the shapes that the inputs' forms cannot express, such as that x has
	// the op's axis.
	check func(c *Call) error

	// rule is the op's derivative. The nil Rule means that the derivative is 0.
	rule Rule

	// stopsGradient says that the user has stopped the gradient of some input. See [FinishBackwardPass].
	stopsGradient bool

	// nodeShapes are the shapes that the input nodes were declared with. See [Op.On].
	nodeShapes []tensor.Shape
}

var _ interface {
	G.SDOp
	G.ADOp
} = (*Op)(nil)

// Invalid returns an op that reports err whenever it is used.
func Invalid(name string, err error) *Op {
	return &Op{label: label{name: name, err32: err, err64: err}}
}

// Rule returns the op's derivative, or nil if the derivative is 0.
func (o *Op) Rule() Rule { return o.rule }

// IsZero reports whether o is the op that fills its result with zeros.
func IsZero(o G.Op) bool { return OpOf(o) != nil && o.Hashcode() == zeros.Hashcode() }

// find returns the index of the first input that has the role r, or −1 if there is none.
func (o *Op) find(r role) int {
	for i := range o.inputs {
		if o.inputs[i].role == r {
			return i
		}
	}
	return -1
}

// template returns the index of the input from which the result takes its shape and dtype. That is x,
// unless the result is the gradient of a broadcast input.
func (o *Op) template() int {
	if o.result == broadcastOverX {
		return o.find(roleBroadcast)
	}
	return o.find(roleX)
}

// checkCount returns an error if the op is invalid, or if it does not take n inputs.
func (o *Op) checkCount(n int) error {
	if err := o.Err(); err != nil || n == len(o.inputs) {
		return err
	}
	names := make([]string, len(o.inputs))
	for i, in := range o.inputs {
		names[i] = in.name
	}
	return o.errorf("got %d inputs, want %d (%s)", n, len(names), strings.Join(names, ", "))
}

// Arity returns the number of inputs. An invalid op claims one, so that Gorgonia gets as far as a
// method that can report the op's error.
func (o *Op) Arity() int { return max(1, len(o.inputs)) }

// DiffWRT reports, for each input, whether a gradient flows into it.
func (o *Op) DiffWRT(inputs int) []bool {
	wrt := make([]bool, max(inputs, 0))
	for i := range wrt {
		wrt[i] = i >= len(o.inputs) || !o.inputs[i].noGrad
	}
	return wrt
}

// RunsInPlace reports whether the kernel is still right, and needs no copy, when the result has
// the memory of the given input.
func (o *Op) RunsInPlace(input int) bool {
	return o.inputs[input].inPlace || o.result == likeX && o.inputs[input].form == likeX
}

// WithKernel returns a copy of o that runs another kernel. The suffix is added to the op's name,
// so that the nodes of the two ops do not merge.
func (o *Op) WithKernel(suffix string, k Kernel) *Op {
	other := *o
	other.name, other.key, other.kernel = o.name+suffix, o.key+o.name+suffix, k
	return &other
}

// withInput returns a copy of o that takes one more input and runs another kernel. The kernel must
// compute the same result as o's, because the copy keeps o's rule. The extra input comes last, and has
// no gradient.
func (o *Op) withInput(suffix string, extra input, k Kernel) *Op {
	more := o.WithKernel(suffix, k)
	more.inputs = append(slices.Clip(o.inputs), extra)
	more.rule = func(s Site) []*Value {
		s.Inputs = s.Inputs[:len(o.inputs)]
		return o.rule(s)
	}
	return more
}

// On returns the op to put in a node that has the given inputs. If the inputs do not suit o, it returns
// o itself, which reports the error when it is applied.
//
// A node's value need not have the node's shape. G.Let treats (n), (n, 1) and (1, n) as equal,
// G.WithValue accepts any shape, and Gorgonia's slice of one element is a scalar. Such a value would
// change what an axis means or how a mask is broadcast, or would make a later op panic. So the returned
// op remembers the shapes of the input nodes, and reads each value as having its node's shape.
func (o *Op) On(inputs ...*G.Node) *Op { return cmp.Or(o.Of(Givens(inputs)...).Op, o) }

// forShapes returns a copy of o that remembers the shapes of its input nodes, or o itself if it does not
// need them. A [Custom] op does not, because only the sizes of its inputs matter. An elementwise op with
// no broadcast input needs them only if an input is a tensor of one element, whose value may arrive as a
// scalar.
func (o *Op) forShapes(shapes []tensor.Shape) *Op {
	hasOneElement := slices.ContainsFunc(shapes, func(s tensor.Shape) bool { return len(s) > 0 && kernel.Size(s) == 1 })
	_, isMap := o.kernel.(mapKernel)
	if o.inputs[o.find(roleX)].form.kind == kindSize || isMap && !hasOneElement {
		return o
	}
	bound := *o
	bound.nodeShapes = shapes
	return &bound
}

// Unbound returns a copy of the op without the node shapes that [Op.On] gave it.
func (o *Op) Unbound() *Op {
	free := *o
	free.nodeShapes = nil
	return &free
}

// Pure is embedded in an op to tell Gorgonia that the op always returns a new value. Working in place would be
// wrong in a graph, because Gorgonia's compiler does not see that a reshaped tensor aliases its input.
type Pure struct{}

// ReturnsPtr returns false.
func (Pure) ReturnsPtr() bool { return false }

// CallsExtern returns false.
func (Pure) CallsExtern() bool { return false }

// OverwritesInput returns −1.
func (Pure) OverwritesInput() int { return -1 }
