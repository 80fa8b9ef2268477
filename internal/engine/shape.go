package engine

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A form says which shape an input or a result has, usually in terms of the shape of x. For example, if x has
// the shape (2, 6) and the op's axis is 1, then likeX is (2, 6), perRow is (2), and onePart(2) is (2, 3).
type form struct {
	kind  formKind
	count int   // the argument of rowsOfTotals, onePart or ofSize
	exact *Type // the argument of exactly
}

type formKind int

const (
	kindX formKind = iota
	kindBroadcast
	kindPerRow
	kindPart
	kindSingle
	kindTrailing
	kindTotals
	kindAny
	kindSize
	kindExact
)

var (
	likeX          = form{kind: kindX}         // the shape of x
	broadcastOverX = form{kind: kindBroadcast} // a shape that the input's Broadcast accepts
	perRow         = form{kind: kindPerRow}    // x's shape without the op's axis
	single         = form{kind: kindSingle}    // one number
	trailingAxes   = form{kind: kindTrailing}  // the last axes of x's shape, any of which may be 1
	anyShape       = form{kind: kindAny}
)

// rowsOfTotals is a float64 matrix with a row for each parameter, and a column for each of that
// parameter's values.
func rowsOfTotals(rows int) form { return form{kind: kindTotals, count: rows} }

// onePart is x's shape, with the length of the op's axis divided by parts.
func onePart(parts int) form { return form{kind: kindPart, count: parts} }

// ofSize is any shape that has the given number of elements.
func ofSize(elements int) form { return form{kind: kindSize, count: elements} }

// exactly is the shape and the dtype of t, whatever the inputs are.
func exactly(t Type) form { return form{kind: kindExact, exact: &t} }

// isDouble reports whether a result of this form is float64, given whether its template input is; see
// [Op.template].
func (f form) isDouble(template bool) bool {
	if f.kind == kindExact {
		return f.exact.IsDouble()
	}
	return template || f.kind == kindTotals
}

// shapeOf returns the shape that the form f stands for, given the shape of the template input. The form
// must not be one that accepts several shapes. The result may be scratch memory, which the next call of
// shapeOf overwrites.
func (c *Call) shapeOf(f form, template tensor.Shape) tensor.Shape {
	switch f.kind {
	case kindPerRow:
		c.scratchShape = append(append(c.scratchShape[:0], template[:c.axis]...), template[c.axis+1:]...)
	case kindPart:
		c.scratchShape = append(c.scratchShape[:0], template...)
		c.scratchShape[c.axis] /= f.count
	case kindTotals:
		c.scratchShape = append(c.scratchShape[:0], f.count, c.pairing.Count)
	case kindSingle:
		return nil
	case kindExact:
		return f.exact.Shape
	default:
		return template
	}
	return c.scratchShape
}

// checkShapes checks the shape of each input against the shape of x. It also sets c.axis and c.pairing.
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

// setPairing checks the shapes of any broadcast inputs, and records which of their values goes with
// each element of x.
func (c *Call) setPairing() error {
	x, hasBroadcast, paired := c.shapes[c.x], false, false
	for i := range c.op.inputs {
		if in := &c.op.inputs[i]; in.form == broadcastOverX {
			varies, err := in.broadcast.pair(&c.pairing, in.name, x, c.shapes[i])
			if err != nil {
				return err
			}
			hasBroadcast, paired = true, paired || varies
		}
	}
	if hasBroadcast && !paired { // Each broadcast input is a single number.
		c.pairing.Set(x, func(int) bool { return false })
	}
	return nil
}

// checkForm checks that input i has a shape that its form accepts.
func (c *Call) checkForm(i int) error {
	in, shape, x, xName := &c.op.inputs[i], c.shapes[i], c.shapes[c.x], c.op.inputs[c.x].name
	switch {
	case in.form.kind == kindSize && kernel.Size(shape) != in.form.count:
		return errors.Errorf("%s does not have the %d elements of its node", in.name, in.form.count)
	case i == c.x || in.form.kind == kindSize || in.form == anyShape || in.form == broadcastOverX:
		return nil
	case in.form == trailingAxes:
		return checkTrailingAxes(in.name, shape, x)
	case equivalentShapes(shape, c.shapeOf(in.form, x)):
		return nil
	case in.orClasses && equivalentShapes(shape, c.shapeOf(perRow, x)):
		return errors.Errorf("%s has shape %v, as classes do, but it holds floats; classes must be integers (%s), and probabilities must have %s's shape %v",
			in.name, shape, operand.ClassDtypes, xName, x)
	case in.form == likeX:
		return errors.Errorf("%s has shape %v, want %s's shape %v", in.name, shape, xName, x)
	default:
		return errors.Errorf("%s has shape %v, want %v for axis %d of %s of shape %v", in.name, shape, c.shapeOf(in.form, x), c.axis, xName, x)
	}
}

// checkTrailingAxes checks that shape can be broadcast to the shape x by NumPy's rule.
func checkTrailingAxes(name string, shape, x tensor.Shape) error {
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
		case G.Op: // For a node from G.SizeOf, which is a scalar, Gorgonia passes the node's op.
			c.shapes[i] = tensor.ScalarShape()
		default:
			return nil, o.errorf("%s comes with a %T, want a tensor.Shape", in.name, sizer)
		}
	}
	if err := c.checkShapes(); err != nil {
		return nil, o.named(err)
	}
	return append(tensor.Shape{}, c.shapeOf(o.result, c.shapes[o.template()])...), nil
}

// equivalentShapes reports whether a and b are equal, apart from axes of length 1.
func equivalentShapes(a, b tensor.Shape) bool { return slices.Equal(a, b) || sameSqueezed(a, b) }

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
