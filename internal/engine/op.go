// Package engine is what an op is: its inputs, its checks, its kernel and its derivative. The root
// package describes activations to it, and package backprop the gradients of stock ops. It knows
// Gorgonia's interfaces, and neither its stock ops nor its compiler.
//
// The package's words:
//
//   - An [Op] is one operation, and a [Value] is an op with its inputs and its type.
//   - A seed is the gradient of an op's result. A [Rule] is the formula for the inputs' gradients, given the seed.
//   - To emit a value is to add its node to a graph, and to evaluate it is to compute its tensor at once.
//   - A role is what an input means to its op's kernel, and a form is its shape, given that of x.
//   - A formula is what a user gives to Define, and a [Step] is one operation in it.
package engine

import (
	"cmp"
	"slices"
	"strings"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// An Op is all that sets one operation apart from another. It never changes once it is in use, and
// it implements Gorgonia's interfaces.
type Op struct {
	Pure
	label
	inputs []input
	result form
	kernel Kernel

	// check is for what the kernel asks of the inputs beside their forms, such as that x has its axis. It may be nil.
	check func(c *Call) error

	// rule is nil if the result does not depend on the inputs' values.
	rule Rule

	nodeShapes []tensor.Shape // of the inputs' nodes; see On
}

var _ interface {
	G.SDOp
	G.ADOp
} = (*Op)(nil)

// Invalid returns an op whose every use is the error err.
func Invalid(name string, err error) *Op {
	return &Op{label: label{name: name, err32: err, err64: err}}
}

// Rule returns the op's derivative, which is nil if that is 0.
func (o *Op) Rule() Rule { return o.rule }

// IsZero reports whether o is an op whose result is 0 throughout.
func IsZero(o G.Op) bool { return OpOf(o) != nil && o.Hashcode() == zeros.Hashcode() }

// find returns the number of the first input that has a role, or −1.
func (o *Op) find(r role) int {
	for i := range o.inputs {
		if o.inputs[i].role == r {
			return i
		}
	}
	return -1
}

// model returns the number of the input from which the result's shape and dtype follow.
func (o *Op) model() int {
	if o.result == likeParam {
		return o.find(roleParam)
	}
	return o.find(roleX)
}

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

// Arity returns the number of inputs.
func (o *Op) Arity() int { return max(1, len(o.inputs)) }

// DiffWRT reports that the op is differentiable in all its inputs but the fixed ones.
func (o *Op) DiffWRT(inputs int) []bool {
	wrt := make([]bool, max(inputs, 0))
	for i := range wrt {
		wrt[i] = i >= len(o.inputs) || !o.inputs[i].fixed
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

// withInput returns an op that also takes a last input, which has no gradient, and that has another kernel.
// It must compute what o does.
func (o *Op) withInput(suffix string, extra input, k Kernel) *Op {
	more := o.WithKernel(suffix, k)
	more.inputs = append(slices.Clip(o.inputs), extra)
	more.rule = func(s Site) []*Value {
		s.Inputs = s.Inputs[:len(o.inputs)]
		return o.rule(s)
	}
	return more
}

// On returns the op for a node with the given inputs.
//
// A node's value need not have the node's shape. G.Let takes (n), (n, 1) and (1, n) for
// one another, G.WithValue takes anything, and a stock slice of one element is a scalar. That
// would change what an axis means, or how a mask lines up, or make a later op panic. So an op
// to which such things matter remembers the shapes of its nodes.
func (o *Op) On(inputs ...*G.Node) *Op { return cmp.Or(o.Of(Givens(inputs)...).Op, o) }

func (o *Op) builtFor(shapes []tensor.Shape) *Op {
	single := slices.ContainsFunc(shapes, func(s tensor.Shape) bool { return len(s) > 0 && kernel.Size(s) == 1 })
	_, isMap := o.kernel.(mapKernel)
	if o.inputs[o.find(roleX)].form.kind == kindSize || isMap && !single {
		return o
	}
	bound := *o
	bound.nodeShapes = shapes
	return &bound
}

// Unbound returns the op without the shapes that On gave it.
func (o *Op) Unbound() *Op {
	free := *o
	free.nodeShapes = nil
	return &free
}

// Pure gives an op the methods of one that always returns a new value. Working in
// place would be wrong in a graph, whose compiler does not see that a reshaped
// tensor shares its input's memory.
type Pure struct{}

// ReturnsPtr returns false.
func (Pure) ReturnsPtr() bool { return false }

// CallsExtern returns false.
func (Pure) CallsExtern() bool { return false }

// OverwritesInput returns −1.
func (Pure) OverwritesInput() int { return -1 }
