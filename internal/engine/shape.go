package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// A form is the shape of an input or a result, given that of x.
type form struct {
	kind  formKind
	parts int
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
	kindGiven
)

var (
	likeX     = form{kind: kindX}
	likeParam = form{kind: kindParam}   // as the input's Broadcast says
	perRow    = form{kind: kindPerRow}  // x's shape without the op's axis
	single    = form{kind: kindSingle}  // one number
	linedUp   = form{kind: kindLinedUp} // the last axes of x's shape, with 1 for any of them
	anyShape  = form{kind: kindAny}
	asGiven   = form{kind: kindGiven} // as the op says, whatever its inputs
)

// rowsOfTotals is a float64 matrix, with a column for each value of the shared inputs.
func rowsOfTotals(rows int) form { return form{kind: kindTotals, parts: rows} }

// onePart is x's shape with one of the equal parts of the op's axis.
func onePart(parts int) form { return form{kind: kindPart, parts: parts} }

// shapeOf returns the shape of a form that has only one, given its model's. It is good until the next is asked for.
func (c *Call) shapeOf(f form, model tensor.Shape) tensor.Shape {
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
	case kindGiven:
		return c.op.given.Shape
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
	case i == c.x || in.form == anyShape || in.form == likeParam:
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
