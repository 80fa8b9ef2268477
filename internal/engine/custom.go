package engine

import (
	"fmt"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A Custom describes an op that is made for one place in a graph, such as the gradient of one matrix
// product. The type of its result is fixed in advance. It takes any number of inputs, of which the
// first must hold floats. At run time an input may have any shape, as long as it has as many elements
// as its node.
type Custom struct {
	Name   string // must identify the computation, since only Name and Result are hashed
	Result Type
	Kernel Kernel
	Rule   Rule

	// Differentiable reports whether a gradient flows into an input. By default one flows into the first input
	// only.
	Differentiable func(input int) bool

	// InPlace says that the kernel also works when the result has the memory of the first input.
	InPlace bool
}

// Of returns the result of the op on the given inputs.
func (c Custom) Of(inputs ...*Value) *Value {
	o := &Op{label: label{name: c.Name, key: fmt.Sprint(c.Name, c.Result)}, result: exactly(c.Result), kernel: c.Kernel, rule: c.Rule}
	for i, v := range inputs {
		in := input{name: fmt.Sprint("input ", i), role: roleOther, form: ofSize(v.Size()), noGrad: i > 0}
		if i == 0 {
			in.role, in.inPlace = roleX, c.InPlace
		}
		if c.Differentiable != nil {
			in.noGrad = !c.Differentiable(i)
		}
		o.inputs = append(o.inputs, in)
	}
	return o.Of(inputs...)
}

// A SliceFunc computes dst from the inputs, for one dtype. All the slices are in row-major order, and
// dst is not empty.
type SliceFunc[T kernel.Float] func(dst []T, inputs [][]T)

// OnFloats returns a kernel for a [Custom] op. The kernel converts the op's first count inputs to the
// dtype of the result, and passes them to f32 or f64. It ignores any further inputs.
func OnFloats(count int, f32 SliceFunc[float32], f64 SliceFunc[float64]) Kernel {
	return byDtype(count, f32.run, f64.run)
}

func (f SliceFunc[T]) run(count int, c *Call) (err error) {
	inputs := make([][]T, count)
	for i := range inputs {
		if inputs[i], err = floatsOf[T](c, i); err != nil {
			return err
		}
	}
	if dst := destination[T](&c.out, nil); len(dst) > 0 {
		f(dst, inputs)
		finish(&c.out, dst)
	}
	return nil
}

// floatsOf returns the elements of an input as T, in row-major order. They may be the input's own memory.
func floatsOf[T kernel.Float](c *Call, input int) ([]T, error) {
	var o operand.Operand
	if err := o.Set(c.Values[input]); err != nil {
		return nil, errors.Errorf("input %d %v", input, err)
	}
	return operand.Elements[T](&o), nil
}

// Integers returns the elements of an integer value, such as indexes or lengths. The name is for errors.
func Integers(v G.Value, name string) ([]int, error) {
	var o operand.Operand
	if err := o.SetClasses(v); err != nil {
		return nil, errors.Errorf("%s %v", name, err)
	}
	classes, all := o.Classes(), make([]int, o.Size())
	for i := range all {
		all[i] = int(classes.At(i))
	}
	return all, nil
}

// CopyFirst is the kernel whose result has the elements of the first input.
var CopyFirst = byDtype(0, copyInput[float32], copyInput[float64])

// CopySecond is the kernel whose result has the elements of the second input.
var CopySecond = byDtype(1, copyInput[float32], copyInput[float64])

// copyInput copies one input to the result. It does not read the other inputs, which may be large and
// of another dtype.
func copyInput[T kernel.Float](input int, c *Call) error {
	from, err := floatsOf[T](c, input)
	if dst := destination[T](&c.out, nil); err == nil && len(dst) > 0 {
		if &dst[0] != &from[0] {
			copy(dst, from)
		}
		finish(&c.out, dst)
	}
	return err
}

// Reshape returns v's elements with the given shape and dtype. It returns v itself if v already has them.
func (v *Value) Reshape(to Type) *Value {
	switch {
	case v.Err != nil || v.HasType(to):
		return v
	case v.Size() != to.Size():
		return Failed(errors.Errorf("activation: a gradient has shape %v, want %v", v.Shape, to.Shape))
	default:
		return Custom{Name: "Reshape", Result: to, Kernel: CopyFirst, Rule: IdentityRule, InPlace: true}.Of(v)
	}
}
