package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A form is the shape of an input or a result, given that of x.
type form struct {
	kind  formKind
	parts int
}

type formKind int

const (
	kindX formKind = iota
	kindShared
	kindPerRow
	kindPart
	kindSingle
	kindLinedUp
	kindTotals
	kindAny
)

var (
	likeX      = form{kind: kindX}
	likeShared = form{kind: kindShared}  // as the input's Sharing says
	perRow     = form{kind: kindPerRow}  // x's shape without the op's axis
	single     = form{kind: kindSingle}  // one number
	linedUp    = form{kind: kindLinedUp} // the last axes of x's shape, with 1 for any of them
	anyShape   = form{kind: kindAny}
)

// rowsOfTotals is a float64 matrix, with a column for each value of the shared inputs.
func rowsOfTotals(rows int) form { return form{kind: kindTotals, parts: rows} }

// onePart is x's shape with one of the equal parts of the op's axis.
func onePart(parts int) form { return form{kind: kindPart, parts: parts} }

// shapeOf returns the shape of a form that has only one, given its model's. It is good until the next is asked for.
func (c *call) shapeOf(f form, model tensor.Shape) tensor.Shape {
	switch f.kind {
	case kindPerRow:
		c.spareShape = append(append(c.spareShape[:0], model[:c.axis]...), model[c.axis+1:]...)
	case kindPart:
		c.spareShape = append(c.spareShape[:0], model...)
		c.spareShape[c.axis] /= f.parts
	case kindTotals:
		c.spareShape = append(c.spareShape[:0], f.parts, c.pairing.Count)
	case kindSingle:
		return nil
	default:
		return model
	}
	return c.spareShape
}

func resolveAxis(axis int, name string, shape tensor.Shape) (int, error) {
	if axis < -len(shape) || axis >= len(shape) {
		return 0, errors.Errorf("axis %d is out of range for %s of shape %v", axis, name, shape)
	}
	if axis < 0 {
		axis += len(shape)
	}
	return axis, nil
}

// checkShapes checks each input's shape against that of x, and sets the axis and the pairing.
func (c *call) checkShapes() error {
	d, x := c.def, c.shapes[c.x]
	err := d.runner.check(c)
	for i := 0; i < len(c.shapes) && err == nil; i++ {
		switch in, shape := &d.inputs[i], c.shapes[i]; {
		case i == c.x || in.form == anyShape:
		case in.form == likeShared:
			err = in.sharing.pair(&c.pairing, in, x, shape)
		case in.form == linedUp:
			err = checkLinedUp(in.name, shape, x)
		case sameShape(shape, c.shapeOf(in.form, x)):
		case in.form == likeX:
			err = errors.Errorf("%s has shape %v, want %s's shape %v", in.name, shape, d.inputs[c.x].name, x)
		default:
			err = errors.Errorf("%s has shape %v, want %v for axis %d of %s of shape %v",
				in.name, shape, c.shapeOf(in.form, x), c.axis, d.inputs[c.x].name, x)
		}
	}
	return err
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

// InferShape checks the shapes of the inputs, and returns that of the result.
func (d *Definition) InferShape(inputs ...G.DimSizer) (tensor.Shape, error) {
	if err := d.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	c := d.newCall()
	defer c.release()
	for i, in := range d.inputs {
		switch sizer := inputs[i].(type) {
		case tensor.Shape:
			c.shapes[i] = sizer
		case G.Op: // a node made by G.SizeOf, a scalar, comes as its op
			c.shapes[i] = tensor.ScalarShape()
		default:
			return nil, d.errorf("%s comes with a %T, want a tensor.Shape", in.name, sizer)
		}
	}
	if err := c.checkShapes(); err != nil {
		return nil, d.named(err)
	}
	return append(tensor.Shape{}, c.shapeOf(d.result, c.shapes[d.model()])...), nil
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
