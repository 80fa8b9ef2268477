package engine

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A Broadcast says along which axes of x a slope, a bias or a parameter varies, and so what
// shape it must have.
type Broadcast interface {
	// pair checks a shared input's shape. If the input varies, it sets p to pair its values with x.
	// A single number fits any pairing.
	pair(p *kernel.Pairing, name string, x, param tensor.Shape) (varies bool, err error)

	// inputName returns that of an op's shared input of the given number.
	inputName(index int) string

	// settings returns what an op's label says of the broadcast.
	settings() []string
}

// SlopeAxes are those, beside the batch axis, along which a slope is shared. A single number will do as well.
type SlopeAxes struct{ axes []int }

// SharedAxes returns the SlopeAxes of a list in any order.
func SharedAxes(axes []int) SlopeAxes {
	axes = slices.Clone(axes)
	slices.Sort(axes)
	return SlopeAxes{axes: slices.Compact(axes)}
}

// Shape returns the slope's.
func (s SlopeAxes) Shape(x tensor.Shape) (tensor.Shape, error) {
	return appendVarying(nil, x, func(axis int) bool { return s.varies(axis, len(x)) }), checkAxes("the slope", x, s.axes...)
}

// varies takes a vector for one sample, which has no batch axis.
func (s SlopeAxes) varies(axis, rank int) bool {
	return (axis > 0 || rank == 1) && !slices.Contains(s.axes, axis) && !slices.Contains(s.axes, axis-rank)
}

func (s SlopeAxes) pair(p *kernel.Pairing, name string, x, param tensor.Shape) (bool, error) {
	if err := checkAxes(name, x, s.axes...); err != nil || param.IsScalarEquiv() {
		return false, err
	}
	return true, pairAlong(p, name, x, param, func(axis int) bool { return s.varies(axis, len(x)) })
}

func (SlopeAxes) inputName(int) string { return "alpha" }
func (s SlopeAxes) settings() []string { return []string{fmt.Sprintf("sharedAxes=%v", s.axes)} }

// TrailingAxes is ONNX's rule for a slope, which varies along the last axes of x where its own length is not 1.
type TrailingAxes struct{}

func (TrailingAxes) pair(p *kernel.Pairing, name string, x, param tensor.Shape) (bool, error) {
	if err := checkLinedUp(name, param, x); err != nil {
		return false, err
	}
	skipped := len(x) - len(param)
	p.Set(x, func(axis int) bool { return axis >= skipped && param[axis-skipped] != 1 })
	return true, nil
}

func (TrailingAxes) inputName(int) string { return "alpha" }
func (TrailingAxes) settings() []string   { return []string{"broadcast"} }

// A BiasAxis is the one for whose every index a bias has a value.
type BiasAxis int

func (a BiasAxis) pair(p *kernel.Pairing, name string, x, param tensor.Shape) (bool, error) {
	if err := checkAxes(name, x, int(a)); err != nil {
		return false, err
	}
	return true, pairAlong(p, name, x, param, func(axis int) bool { return axis == int(a) || axis-len(x) == int(a) })
}

func (BiasAxis) inputName(int) string { return "bias" }
func (a BiasAxis) settings() []string { return []string{"bias", fmt.Sprintf("axis=%d", a)} }

// SingleParams is the broadcast of a formula's parameters that are each one number.
type SingleParams struct{}

func (SingleParams) pair(_ *kernel.Pairing, name string, _, param tensor.Shape) (bool, error) {
	if !param.IsScalarEquiv() {
		return false, errors.Errorf("%s has shape %v, want a single number; for one with each index of an axis, call Along", name, param)
	}
	return false, nil
}

func (SingleParams) inputName(index int) string { return fmt.Sprintf("p[%d]", index) }
func (SingleParams) settings() []string         { return nil }

// A ParamAxis is the broadcast of those that may also be shaped as a bias is.
type ParamAxis int

func (a ParamAxis) pair(p *kernel.Pairing, name string, x, param tensor.Shape) (bool, error) {
	if param.IsScalarEquiv() {
		return false, checkAxes(name, x, int(a))
	}
	return BiasAxis(a).pair(p, name, x, param)
}

func (ParamAxis) inputName(index int) string { return SingleParams{}.inputName(index) }
func (a ParamAxis) settings() []string       { return []string{fmt.Sprintf("axis=%d", a)} }

func checkAxes(name string, x tensor.Shape, axes ...int) error {
	for _, axis := range axes {
		if _, err := kernel.ResolveAxis(axis, "x", x); err != nil {
			return errors.Errorf("%v (given for %s)", err, name)
		}
	}
	return nil
}

// pairAlong is for a shared input that has the lengths of the axes that vary, or comes flat.
func pairAlong(p *kernel.Pairing, name string, x, param tensor.Shape, varies func(axis int) bool) error {
	if p.Set(x, varies); len(param) == 1 && param[0] == p.Count {
		return nil
	}
	var buffer [16]int // which spares all but absurd ranks an allocation
	if !sameShape(param, appendVarying(buffer[:0], x, varies)) && !sameShape(param, tensor.Shape{p.Count}) {
		return errors.Errorf("%s has shape %v, want %v for x of shape %v", name, param, appendVarying(nil, x, varies), x)
	}
	return nil
}

func appendVarying(shape, x tensor.Shape, varies func(axis int) bool) tensor.Shape {
	for axis, n := range x {
		if varies(axis) {
			shape = append(shape, n)
		}
	}
	return shape
}

func paramInput(b Broadcast, index int) input {
	return input{name: b.inputName(index), role: roleParam, form: likeParam, broadcast: b}
}

// total returns the sum of x for each value of shared. That of nil, a gradient of 0, is nil.
func total(b Broadcast, x, param *Value) *Value {
	if x == nil {
		return nil
	}
	o := &Op{inputs: []input{inputX, paramInput(b, 0)}, result: likeParam, kernel: totalsKernel{kernel.Total}}
	o.label = newLabel("Total", nil, b.settings()...)
	o.rule = rule2(func(upstream, x, _ *Value) (dx, _ *Value) { return repeat(b, upstream, x), nil })
	return o.Of(x, param)
}

// repeat returns shared, repeated to the shape of x.
func repeat(b Broadcast, param, x *Value) *Value {
	o := mapping(kernel.Repeat, inputX, paramInput(b, 0))
	o.label = newLabel("Broadcast", nil, b.settings()...)
	o.rule = rule2(func(upstream, _, param *Value) (_, dparam *Value) { return nil, total(b, upstream, param) })
	return o.Of(x, param)
}
