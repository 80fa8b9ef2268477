package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A form is the shape of an input or a result, given that of x.
type form int

const (
	likeX      form = iota
	likeShared      // as the op's Sharing says
	perRow          // x's shape without the op's axis
	onePart         // x's shape with one of the equal parts of the op's axis
	single          // one number
	linedUp         // the last axes of x's shape, with 1 for any of them
)

// appendShape appends the lengths of a form that has only one shape. The axis counts from the start.
func (d *Definition) appendShape(shape tensor.Shape, f form, x tensor.Shape, axis int) tensor.Shape {
	switch f {
	case perRow:
		return append(append(shape, x[:axis]...), x[axis+1:]...)
	case onePart:
		return append(append(append(shape, x[:axis]...), x[axis]/d.parts), x[axis+1:]...)
	case single:
		return shape
	default:
		return append(shape, x...)
	}
}

func resolveAxis(axis int, name string, shape tensor.Shape) (int, error) {
	if axis < -len(shape) || axis >= len(shape) {
		return 0, errors.Errorf("axis %d is out of range for %s of shape %v", axis, name, shape)
	}
	return (axis + len(shape)) % len(shape), nil
}

// checkShapes checks each input's shape against that of x. It sets pairing if there
// is a shared input, and returns the op's axis, if it has one, counted from the start.
func (d *Definition) checkShapes(shapes *[slots]tensor.Shape, pairing *kernel.Pairing) (axis int, err error) {
	x := shapes[slotX]
	if d.mode == alongRows || d.mode == onParts {
		if axis, err = d.checkAxis(x); err != nil {
			return 0, d.errorf("%v", err)
		}
	}
	for i := range d.inputs {
		in := &d.inputs[i]
		shape := shapes[in.slot()]
		switch {
		case in.role == roleX:
		case in.form == likeShared:
			err = d.sharing.pair(pairing, x, shape)
		case in.form == linedUp:
			err = checkLinedUp(in.name, shape, x)
		case in.form == likeX && !sameShape(shape, x):
			err = errors.Errorf("%s has shape %v, want %s's shape %v", in.name, shape, d.nameOf(roleX), x)
		case !d.fits(shape, in.form, x, axis):
			err = errors.Errorf("%s has shape %v, want %v for axis %d of %s of shape %v",
				in.name, shape, d.appendShape(nil, in.form, x, axis), d.axis, d.nameOf(roleX), x)
		}
		if err != nil {
			return 0, d.errorf("%v", err)
		}
	}
	return axis, nil
}

func (d *Definition) checkAxis(x tensor.Shape) (int, error) {
	axis, err := resolveAxis(d.axis, d.nameOf(roleX), x)
	switch {
	case err != nil:
		return 0, err
	case d.parts == 2 && x[axis]%2 != 0:
		return 0, errors.Errorf("axis %d of x has the odd length %d, want an even one", d.axis, x[axis])
	case d.parts > 0 && x[axis]%d.parts != 0:
		return 0, errors.Errorf("axis %d of x has length %d, want a multiple of the %d parts", d.axis, x[axis], d.parts)
	case d.mean != nil && x[axis] != d.mean.Classes():
		return 0, errors.Errorf("axis %d of logits has length %d, want the %d of its node", d.axis, x[axis], d.mean.Classes())
	default:
		return axis, nil
	}
}

func checkLinedUp(name string, shape, x tensor.Shape) error {
	skipped := len(x) - len(shape)
	fits := skipped >= 0
	for i := 0; fits && i < len(shape); i++ {
		fits = shape[i] == 1 || shape[i] == x[skipped+i]
	}
	if !fits {
		return errors.Errorf("%s has shape %v, want the last axes of x's shape %v, or 1 for any of them", name, shape, x)
	}
	return nil
}

func (d *Definition) fits(shape tensor.Shape, f form, x tensor.Shape, axis int) bool {
	if f == likeX || f == likeShared {
		return sameShape(shape, x)
	}
	var buffer [16]int
	return sameShape(shape, d.appendShape(buffer[:0], f, x, axis))
}

// InferShape checks the shapes of the inputs, and returns that of the result.
func (d *Definition) InferShape(inputs ...G.DimSizer) (tensor.Shape, error) {
	if err := d.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	var shapes [slots]tensor.Shape
	for i, in := range d.inputs {
		switch sizer := inputs[i].(type) {
		case tensor.Shape:
			shapes[in.slot()] = sizer
		case G.Op: // a node made by G.SizeOf, a scalar, comes as its op
			shapes[in.slot()] = tensor.ScalarShape()
		default:
			return nil, d.errorf("%s comes with a %T, want a tensor.Shape", in.name, sizer)
		}
	}
	axis, err := d.checkShapes(&shapes, new(kernel.Pairing))
	if err != nil {
		return nil, err
	}
	return d.appendShape(tensor.Shape{}, d.result, shapes[slotOf[d.resultRole()]], axis), nil
}

// Size returns the number of elements in a shape, which is 1 for a scalar.
func Size(shape tensor.Shape) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// sameShape reports whether a and b are equal, axes of length 1 aside.
func sameShape(a, b tensor.Shape) bool { return slices.Equal(a, b) || sameSqueezed(a, b) }

func sameSqueezed(a, b tensor.Shape) bool {
	for {
		for len(a) > 0 && a[0] == 1 {
			a = a[1:]
		}
		for len(b) > 0 && b[0] == 1 {
			b = b[1:]
		}
		if len(a) == 0 || len(b) == 0 || a[0] != b[0] {
			return len(a) == 0 && len(b) == 0
		}
		a, b = a[1:], b[1:]
	}
}
