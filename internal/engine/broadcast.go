package engine

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A Broadcast says how a slope, a bias or a learnable parameter is repeated over x. Such an input
// varies along some axes of x and is repeated along the others, and that determines its shape. For
// example, a bias along axis 1 of an x of shape (2, 3, 4) has 3 values, and each is used 8 times.
type Broadcast interface {
	// pair checks the shape of a broadcast input, and sets p to say which of its values goes with each
	// element of x. For an input that is a single number, which suits any pairing, it may leave p alone
	// and return false.
	pair(p *kernel.Pairing, name string, x, param tensor.Shape) (varies bool, err error)

	// inputName returns the name of the op's broadcast input with the given index, for errors.
	inputName(index int) string

	// settings returns the text that identifies the Broadcast in an op's label.
	settings() []string
}

// SlopeAxes is Keras's Broadcast for PReLU's slope. The slope is repeated along the batch axis and
// along the listed axes, and varies along the others. It may also be a single number.
type SlopeAxes struct{ axes []int }

// SharedAxes returns the SlopeAxes for a list of axes, which may be in any order.
func SharedAxes(axes []int) SlopeAxes {
	axes = slices.Clone(axes)
	slices.Sort(axes)
	return SlopeAxes{axes: slices.Compact(axes)}
}

// Shape returns the shape of the slope for an x of the given shape.
func (s SlopeAxes) Shape(x tensor.Shape) (tensor.Shape, error) {
	return appendVarying(nil, x, func(axis int) bool { return s.varies(axis, len(x)) }), checkAxes("the slope", x, s.axes...)
}

// varies reports whether the slope varies along an axis of an x of the given rank. A vector counts as
// one sample, so it has no batch axis.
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

// TrailingAxes is ONNX's Broadcast for a slope, and also NumPy's. The slope's axes line up with the
// last axes of x, and it is repeated wherever its length is 1.
type TrailingAxes struct{}

func (TrailingAxes) pair(p *kernel.Pairing, name string, x, param tensor.Shape) (bool, error) {
	if err := checkTrailingAxes(name, param, x); err != nil {
		return false, err
	}
	skipped := len(x) - len(param)
	p.Set(x, func(axis int) bool { return axis >= skipped && param[axis-skipped] != 1 })
	return true, nil
}

func (TrailingAxes) inputName(int) string { return "alpha" }
func (TrailingAxes) settings() []string   { return []string{"broadcast"} }

// A BiasAxis is the Broadcast of a bias, which has one value for each index of that axis.
type BiasAxis int

func (a BiasAxis) pair(p *kernel.Pairing, name string, x, param tensor.Shape) (bool, error) {
	if err := checkAxes(name, x, int(a)); err != nil {
		return false, err
	}
	return true, pairAlong(p, name, x, param, func(axis int) bool { return axis == int(a) || axis-len(x) == int(a) })
}

func (BiasAxis) inputName(int) string { return "bias" }
func (a BiasAxis) settings() []string { return []string{"bias", fmt.Sprintf("axis=%d", a)} }

// SingleParams is the Broadcast of learnable parameters that are each a single number.
type SingleParams struct{}

func (SingleParams) pair(_ *kernel.Pairing, name string, _, param tensor.Shape) (bool, error) {
	if !param.IsScalarEquiv() {
		return false, errors.Errorf("%s has shape %v, want a single number; for one with each index of an axis, call Along", name, param)
	}
	return false, nil
}

func (SingleParams) inputName(index int) string { return fmt.Sprintf("p[%d]", index) }
func (SingleParams) settings() []string         { return nil }

// A ParamAxis is the Broadcast of learnable parameters that are each either a single number or shaped
// like a bias along that axis.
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

// pairAlong implements pair for an input that varies along the axes for which varies is true. The
// input's shape must be the lengths of those axes, or a vector with as many elements.
func pairAlong(p *kernel.Pairing, name string, x, param tensor.Shape, varies func(axis int) bool) error {
	if p.Set(x, varies); len(param) == 1 && param[0] == p.Count {
		return nil
	}
	var buffer [16]int // This stays on the stack, so ranks up to 16 need no allocation.
	if !equivalentShapes(param, appendVarying(buffer[:0], x, varies)) && !equivalentShapes(param, tensor.Shape{p.Count}) {
		return errors.Errorf("%s has shape %v, want %v for x of shape %v", name, param, appendVarying(nil, x, varies), x)
	}
	return nil
}

// appendVarying appends to shape the length of each axis of x for which varies is true.
func appendVarying(shape, x tensor.Shape, varies func(axis int) bool) tensor.Shape {
	for axis, n := range x {
		if varies(axis) {
			shape = append(shape, n)
		}
	}
	return shape
}

func broadcastInput(b Broadcast, index int) input {
	return input{name: b.inputName(index), role: roleBroadcast, form: broadcastOverX, broadcast: b}
}

// total sums x along the axes on which param is broadcast, so the result is shaped like param. It is
// the adjoint of repeat. If x is nil, which is a gradient of 0, the result is nil too.
func total(b Broadcast, x, param *Value) *Value {
	if x == nil {
		return nil
	}
	o := &Op{inputs: []input{inputX, broadcastInput(b, 0)}, result: broadcastOverX, kernel: totalsKernel{kernel.Total}}
	o.label = newLabel("Total", nil, b.settings()...)
	o.rule = rule2(func(upstream, x, _ *Value) (dx, _ *Value) { return repeat(b, upstream, x), nil })
	return o.Of(x, param)
}

// repeat returns param, broadcast to the shape of x.
func repeat(b Broadcast, param, x *Value) *Value {
	o := mapping(kernel.Repeat, inputX, broadcastInput(b, 0))
	o.label = newLabel("Broadcast", nil, b.settings()...)
	o.rule = rule2(func(upstream, _, param *Value) (_, dparam *Value) { return nil, total(b, upstream, param) })
	return o.Of(x, param)
}
