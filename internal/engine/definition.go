// Package engine is what an op is: its inputs, its checks, its run and its
// derivative. The root package describes activations to it, and it runs them on
// package kernel. It knows Gorgonia's interfaces, and none of its stock ops.
//
// The package's words:
//
//   - A [Definition] is one op, and its runner hands a call to one kind of kernel.
//   - A role is what an input means to its op, and a form is its shape, given that of x.
//   - A family is the ops that serve every order of one elementwise function, and each is a member.
//   - A seed is the gradient of an op's result, from which those of its inputs follow.
//   - A formula is what a user gives to Define, and a [Step] is one operation in it.
package engine

import (
	"slices"
	"strings"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Definition is all that sets one op apart from another. It never changes, and
// it implements Gorgonia's interfaces.
type Definition struct {
	Pure
	label
	inputs []input
	result form
	runner runner
	built  []tensor.Shape // of the inputs' nodes; see On

	// derive returns the gradient of each input, given seed, that of the result. It is nil
	// if the result depends on the shape of x alone.
	derive func(in arguments, seed *value) gradients
}

var _ interface {
	G.SDOp
	G.ADOp
} = (*Definition)(nil)

// A runner is one kind of kernel, as an op uses it.
type runner interface {
	// check is for what the kernel asks of the shape of x. It sets the call's axis, if there is one.
	check(c *call) error

	// run writes the result of a call whose shapes are right. After an error nothing is written.
	run(c *call) error
}

// Invalid returns an op whose every use is the error err.
func Invalid(name string, err error) *Definition {
	return &Definition{label: label{name: name, err32: err, err64: err}}
}

// IsConstant reports whether o is an op whose result does not depend on its input's values.
func IsConstant(o G.Op) bool {
	d, ok := o.(*Definition)
	return ok && d.derive == nil
}

// IsZero reports whether o is an op whose result is 0 throughout.
func IsZero(o G.Op) bool { return IsConstant(o) && o.Hashcode() == zeros.Hashcode() }

// find returns the number of the first input that has a role, or −1.
func (d *Definition) find(r role) int {
	for i := range d.inputs {
		if d.inputs[i].role == r {
			return i
		}
	}
	return -1
}

// model returns the number of the input from which the result's shape and dtype follow.
func (d *Definition) model() int {
	if d.result == likeShared {
		return d.find(roleShared)
	}
	return d.find(roleX)
}

func (d *Definition) checkCount(n int) error {
	if err := d.Err(); err != nil || n == len(d.inputs) {
		return err
	}
	names := make([]string, len(d.inputs))
	for i, in := range d.inputs {
		names[i] = in.name
	}
	return d.errorf("got %d inputs, want %d (%s)", n, len(names), strings.Join(names, ", "))
}

// Arity returns the number of inputs.
func (d *Definition) Arity() int { return max(1, len(d.inputs)) }

// On returns the definition for a node with the given inputs.
//
// A node's value need not have the node's shape. G.Let takes (n), (n, 1) and (1, n) for
// one another, G.WithValue takes anything, and a stock slice of one element is a scalar. That
// would change what an axis means, or how a mask lines up, or make a later op panic. So an op
// to which such things matter remembers the shapes of its nodes.
func (d *Definition) On(inputs ...*G.Node) *Definition {
	if slices.Contains(inputs, nil) {
		return d
	}
	shapes := make([]tensor.Shape, len(inputs))
	for i, n := range inputs {
		shapes[i] = n.Shape()
	}
	return d.builtFor(shapes)
}

func (d *Definition) builtFor(shapes []tensor.Shape) *Definition {
	_, elementwise := d.runner.(mapping)
	single := slices.ContainsFunc(shapes, func(s tensor.Shape) bool { return len(s) > 0 && Size(s) == 1 })
	if elementwise && d.find(roleShared) < 0 && !single {
		return d
	}
	bound := *d
	bound.built = shapes
	return &bound
}

// Unbound returns the definition without the shapes that On gave it.
func (d *Definition) Unbound() *Definition {
	free := *d
	free.built = nil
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
