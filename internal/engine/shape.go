package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A form is the shape of an input or a result, given that of x.
type form struct {
	kind  formKind
	count int   // of parts, of rows or of elements, as the kind says
	exact *Type // for kindExact
}

type formKind int

const (
	kindX formKind = iota
	kindParam
	kindPerRow
	kindPart
	kindSingle
	kindLinedUp
	kindTotals
	kindAny
	kindSize
	kindExact
)

var (
	likeX     = form{kind: kindX}
	likeParam = form{kind: kindParam}   // as the input's Broadcast says
	perRow    = form{kind: kindPerRow}  // x's shape without the op's axis
	single    = form{kind: kindSingle}  // one number
	linedUp   = form{kind: kindLinedUp} // the last axes of x's shape, with 1 for any of them
	anyShape  = form{kind: kindAny}
)

// rowsOfTotals is a float64 matrix, with a column for each value of the shared inputs.
func rowsOfTotals(rows int) form { return form{kind: kindTotals, count: rows} }

// onePart is x's shape with one of the equal parts of the op's axis.
func onePart(parts int) form { return form{kind: kindPart, count: parts} }

// ofSize is any shape that has the given number of elements.
func ofSize(elements int) form { return form{kind: kindSize, count: elements} }

// exactly is the shape and the dtype of t, whatever the inputs are.
func exactly(t Type) form { return form{kind: kindExact, exact: &t} }

// isDouble reports whether a result of this form is float64, given whether its model is.
func (f form) isDouble(model bool) bool {
	if f.kind == kindExact {
		return f.exact.IsDouble()
	}
	return model || f.kind == kindTotals
}

// shapeOf returns the shape of a form that has only one, given its model's. It is good until the next is asked for.
func (c *Call) shapeOf(f form, model tensor.Shape) tensor.Shape {
	switch f.kind {
	case kindPerRow:
		c.spareShape = append(append(c.spareShape[:0], model[:c.axis]...), model[c.axis+1:]...)
	case kindPart:
		c.spareShape = append(c.spareShape[:0], model...)
		c.spareShape[c.axis] /= f.count
	case kindTotals:
		c.spareShape = append(c.spareShape[:0], f.count, c.pairing.Count)
	case kindSingle:
		return nil
	case kindExact:
		return f.exact.Shape
	default:
		return model
	}
	return c.spareShape
}

// checkShapes checks each input's shape against that of x, and sets the axis and the pairing.
func (c *Call) checkShapes() error {
	if c.op.check != nil {
		if err := c.op.check(c); err != nil {
			return err
		}
	}
	if err := c.setPairing(); err != nil {
		return err
	}
	for i := range c.shapes {
		if err := c.checkForm(i); err != nil {
			return err
		}
	}
	return nil
}

// setPairing checks the shapes of any shared inputs, and pairs their values with x.
func (c *Call) setPairing() error {
	x, shares, paired := c.shapes[c.x], false, false
	for i := range c.op.inputs {
		if in := &c.op.inputs[i]; in.form == likeParam {
			varies, err := in.broadcast.pair(&c.pairing, in.name, x, c.shapes[i])
			if err != nil {
				return err
			}
			shares, paired = true, paired || varies
		}
	}
	if shares && !paired {
		c.pairing.Set(x, func(int) bool { return false })
	}
	return nil
}

func (c *Call) checkForm(i int) error {
	in, shape, x, xName := &c.op.inputs[i], c.shapes[i], c.shapes[c.x], c.op.inputs[c.x].name
	switch {
	case in.form.kind == kindSize && kernel.Size(shape) != in.form.count:
		return errors.Errorf("%s does not have the %d elements of its node", in.name, in.form.count)
	case i == c.x || in.form.kind == kindSize || in.form == anyShape || in.form == likeParam:
		return nil
	case in.form == linedUp:
		return checkLinedUp(in.name, shape, x)
	case sameShape(shape, c.shapeOf(in.form, x)):
		return nil
	case in.orClasses && sameShape(shape, c.shapeOf(perRow, x)):
		return errors.Errorf("%s has shape %v, as classes do, but it holds floats; classes must be integers (%s), and probabilities must have %s's shape %v",
			in.name, shape, operand.ClassDtypes, xName, x)
	case in.form == likeX:
		return errors.Errorf("%s has shape %v, want %s's shape %v", in.name, shape, xName, x)
	default:
		return errors.Errorf("%s has shape %v, want %v for axis %d of %s of shape %v", in.name, shape, c.shapeOf(in.form, x), c.axis, xName, x)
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

// InferShape checks the shapes of the inputs, and returns that of the result.
func (o *Op) InferShape(inputs ...G.DimSizer) (tensor.Shape, error) {
	if err := o.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	c := o.newCall()
	defer c.release()
	for i, in := range o.inputs {
		switch sizer := inputs[i].(type) {
		case tensor.Shape:
			c.shapes[i] = sizer
		case G.Op: // a node made by G.SizeOf, a scalar, comes as its op
			c.shapes[i] = tensor.ScalarShape()
		default:
			return nil, o.errorf("%s comes with a %T, want a tensor.Shape", in.name, sizer)
		}
	}
	if err := c.checkShapes(); err != nil {
		return nil, o.named(err)
	}
	return append(tensor.Shape{}, c.shapeOf(o.result, c.shapes[o.model()])...), nil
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
