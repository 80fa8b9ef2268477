package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A call is one run of an op on values that have passed every check.
type call struct {
	def    *definition
	in     [roles]operand.Operand
	out    operand.Operand
	layout kernel.Layout
}

// run writes the result to out, or to a new value if out is nil.
func (d *definition) run(out G.Value, inputs []G.Value) (G.Value, error) {
	var c call
	c.def = d
	if err := c.setInputs(inputs); err != nil {
		return nil, err
	}
	like := &c.in[d.resultRole()]
	if out == nil {
		out = like.NewLike()
	}
	switch err := c.out.Set(out); {
	case err != nil:
		return nil, d.errorf("the output %v", err)
	case c.out.Double != like.Double:
		return nil, d.errorf("the output has dtype %v, want %v", operand.Dtype(c.out.Double), operand.Dtype(like.Double))
	case !sameShape(c.out.Shape(), like.Shape()):
		return nil, d.errorf("the output has shape %v, want %v", c.out.Shape(), like.Shape())
	}

	if c.in[roleX].Double {
		execute(&c, d.maps.f64, d.sums.f64)
	} else {
		execute(&c, d.maps.f32, d.sums.f32)
	}
	return out, nil
}

// setInputs repeats the checks made on the graph, since Gorgonia lets a node
// take a value of another shape or dtype.
func (c *call) setInputs(inputs []G.Value) error {
	d, x := c.def, &c.in[roleX]
	if err := d.checkCount(len(inputs)); err != nil {
		return err
	}
	for i, r := range d.inputs {
		if err := c.in[r].Set(inputs[i]); err != nil {
			return d.errorf("%s %v", d.roleName(r), err)
		}
	}
	for _, r := range d.inputs {
		if r != roleX {
			if err := d.checkShape(r, c.in[r].Shape(), x.Shape(), &c.layout); err != nil {
				return err
			}
		}
	}
	return d.checkParams(x.Double)
}

// execute runs whichever of m and sum is not nil. T is the dtype of x.
func execute[T kernel.Float](c *call, m *kernel.Map[T], sum *kernel.Sum[T]) {
	var args kernel.Args[T]
	var spare []T // a copy of an input that is as long as x
	for _, r := range c.def.inputs {
		o := &c.in[r]
		elements, ok := operand.Plain[T](o)
		// A map reads an element before it writes that element's result, and a sum
		// reads everything first. No other overlap is safe.
		if !ok || m != nil && o.Overlaps(&c.out) && (r == roleSide || !o.Coincides(&c.out)) {
			if elements = operand.Gather[T](o); r != roleSide {
				spare = elements
			}
		}
		switch r {
		case roleX:
			args.X = elements
		case roleGrad:
			args.G = elements
		case roleFactor:
			args.A = elements
		default:
			args.Side, args.Layout = elements, c.layout
		}
	}
	if args.G == nil {
		args.G = args.X
	}
	if args.A == nil {
		args.A = args.X
	}

	switch {
	case m != nil:
		dst, direct := destination(&c.out, spare)
		if m.Run(dst, &args); !direct {
			operand.Scatter(&c.out, dst)
		}
	case c.out.Double:
		writeSum[float64](&c.out, sum, &args)
	default:
		writeSum[float32](&c.out, sum, &args)
	}
}

func writeSum[D, T kernel.Float](out *operand.Operand, sum *kernel.Sum[T], args *kernel.Args[T]) {
	dst, direct := destination[D](out, nil)
	if kernel.RunSum(sum, dst, args); !direct {
		operand.Scatter(out, dst)
	}
}

// destination returns where a kernel should write: out's own memory if that is
// plain, or else spare, or else a new slice.
func destination[T kernel.Float](out *operand.Operand, spare []T) (dst []T, direct bool) {
	if dst, direct = operand.Plain[T](out); direct {
		return dst, true
	}
	if spare == nil {
		spare = make([]T, out.Size())
	}
	return spare, false
}
