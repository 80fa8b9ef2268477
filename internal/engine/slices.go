package engine

import (
	"sync"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// SliceOps are an activation's ops for [OnSlices]. Those that have an axis work along the last.
type SliceOps struct{ Value, Grad, Biased, Gate *Definition }

// Slices makes the SliceOps of an activation, when they are first asked for.
type Slices struct {
	Of   Activation
	once sync.Once
	ops  SliceOps
}

// Ops returns them.
func (s *Slices) Ops() *SliceOps {
	s.once.Do(func() {
		a := s.Of
		if softmax, ok := a.(Softmax); ok && softmax.Axis.Err() == nil {
			softmax.Axis.Value = -1
			a = softmax
		}
		s.ops = SliceOps{Value: a.Value(nil), Grad: a.Grad(), Biased: a.Value(BiasAlong(-1)), Gate: a.Gate()}
	})
	return &s.ops
}

// OnSlices runs an op of one or two inputs on the calling goroutine. It takes x for one row or, if there
// is a shared input, for rows of that length.
func OnSlices[T kernel.Float](d *Definition, dst, first, second []T) error {
	if err := d.errFor(kernel.IsDouble[T]()); err != nil {
		return d.named(err)
	}
	inputs, args, width := [...][]T{first, second}, kernel.Args[T]{Size: len(dst), Serial: true}, len(dst)
	for i := range d.inputs {
		switch in, n := &d.inputs[i], len(inputs[i]); {
		case in.role == roleShared && n != len(dst) && (n == 0 || len(dst)%n != 0):
			return d.errorf("x has %d elements, want a multiple of the %d of %s", len(dst), n, in.name)
		case in.role != roleShared && n != len(dst):
			return d.errorf("%s has %d elements, want the %d of dst", in.name, n, len(dst))
		case !kernel.SameOrApart(inputs[i], dst):
			return d.errorf("dst partly overlaps %s", in.name)
		case in.role == roleShared:
			width = n
		default:
			viewOf(&args, in.role).Data = inputs[i]
		}
	}
	switch k, elementwise := d.runner.(mapping); {
	case len(dst) == 0:
		return nil
	case elementwise && d.inputs[len(d.inputs)-1].role != roleShared:
		kernel.RunMap(k.program, kernel.View[T]{Data: dst}, &args)
		return nil
	default:
		return d.named(runOnRows(d, dst, inputs, width))
	}
}

// BiasOnSlices is OnSlices for o.Biased. For one short row, as a single request has, pairing
// the bias with x would take most of the time, so it adds the two and then runs the op.
func BiasOnSlices[T kernel.Float](o *SliceOps, dst, x, bias []T) error {
	const shortRow = 2048
	if len(bias) == len(dst) && len(dst) <= shortRow && o.Value.errFor(kernel.IsDouble[T]()) == nil &&
		OnSlices(Add, dst, x, bias) == nil {
		return OnSlices(o.Value, dst, dst, nil)
	}
	return OnSlices(o.Biased, dst, x, bias) // which also words any error
}

func runOnRows[T kernel.Float](d *Definition, dst []T, inputs [2][]T, width int) error {
	c := d.newCall()
	defer c.release()
	c.serial, c.matrix = true, [...]int{len(dst) / width, width}
	operand.SetSlice(&c.out, dst)
	for i := range c.in {
		operand.SetSlice(&c.in[i], inputs[i])
		if c.shapes[i] = c.matrix[:]; d.inputs[i].role == roleShared {
			c.shapes[i] = c.matrix[1:]
		}
	}
	if err := c.checkShapes(); err != nil {
		return err
	}
	return d.runner.run(c)
}
