package engine

import (
	"slices"
	"sync"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
	"github.com/activation/activation/internal/simd"
)

// This file runs ops on plain slices, without the checks and the copies that other operands need.

// SliceOps are an activation's ops for [OnSlices]. Those that have an axis work along the last.
type SliceOps struct{ Value, Grad, Biased, Gate *Op }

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
		s.ops = SliceOps{Value: a.Value(), Grad: a.Grad(), Biased: a.Biased(-1), Gate: a.Gate()}
	})
	return &s.ops
}

// OnSlices runs an op on the calling goroutine. It takes x for one row or, if there
// is a shared input, for rows of that length.
func OnSlices[T kernel.Float](o *Op, dst []T, inputs ...[]T) error {
	return runOnSlices(o, true, dst, inputs)
}

// BiasOnSlices is OnSlices for o.Biased. For one short row, as a single request has, pairing
// the bias with x would take most of the time, so it adds the two and then runs the op.
func BiasOnSlices[T kernel.Float](o *SliceOps, dst, x, bias []T) error {
	const shortRow = 2048
	if len(bias) == len(dst) && len(dst) <= shortRow && o.Value.errFor(simd.IsDouble[T]()) == nil &&
		OnSlices(add, dst, x, bias) == nil {
		return OnSlices(o.Value, dst, dst)
	}
	return OnSlices(o.Biased, dst, x, bias) // which also words any error
}

// runUsual runs an elementwise op on tensors that are all plain and like out, and reports false for any
// other call. A small tensor would feel the general way more than the kernel.
func (o *Op) runUsual(out G.Value, inputs []G.Value) bool {
	var dst operand.Operand
	switch _, isMap := o.kernel.(mapKernel); {
	case !isMap || len(o.nodeShapes) > 0 || len(inputs) != len(o.inputs) || dst.Set(out) != nil:
		return false
	case dst.Double:
		return runUsual[float64](o, &dst, inputs)
	default:
		return runUsual[float32](o, &dst, inputs)
	}
}

func runUsual[T kernel.Float](o *Op, out *operand.Operand, inputs []G.Value) bool {
	var own [3][]T
	dst, plain := operand.Plain[T](out)
	for i := 0; plain && i < len(inputs); i++ {
		var in operand.Operand
		if in.Set(inputs[i]) != nil || !slices.Equal(in.Shape(), out.Shape()) {
			return false
		}
		own[i], plain = operand.Plain[T](&in)
	}
	return plain && runOnSlices(o, false, dst, own[:len(inputs)]) == nil
}

func runOnSlices[T kernel.Float](o *Op, serial bool, dst []T, inputs [][]T) error {
	if err := o.errFor(simd.IsDouble[T]()); err != nil {
		return o.named(err)
	}
	rows, isRows := o.kernel.(rowKernel)
	if x := inputs[0]; isRows && len(x) == len(dst) && kernel.SameOrApart(x, dst) && kernel.RunShortRows(rows.op, dst, x, len(x)) {
		return nil
	}
	args, width := kernel.Args[T]{Size: len(dst), Serial: serial}, len(dst)
	for i := range o.inputs {
		switch in, n := &o.inputs[i], len(inputs[i]); {
		case in.role == roleParam && n != len(dst) && (n == 0 || len(dst)%n != 0):
			return o.errorf("x has %d elements, want a multiple of the %d of %s", len(dst), n, in.name)
		case in.role != roleParam && n != len(dst):
			return o.errorf("%s has %d elements, want the %d of dst", in.name, n, len(dst))
		case !kernel.SameOrApart(inputs[i], dst):
			return o.errorf("dst partly overlaps %s", in.name)
		case in.role == roleParam:
			width = n
		default:
			viewOf(&args, in.role).Data = inputs[i]
		}
	}
	switch k, isMap := o.kernel.(mapKernel); {
	case len(dst) == 0:
		return nil
	case isMap:
		kernel.RunMap(k.program, kernel.View[T]{Data: dst}, &args)
		return nil
	default:
		return o.named(runOnRows(o, dst, inputs, width))
	}
}

func runOnRows[T kernel.Float](o *Op, dst []T, inputs [][]T, width int) error {
	c := o.newCall()
	defer c.release()
	c.serial, c.matrix = true, [...]int{len(dst) / width, width}
	operand.SetSlice(&c.out, dst)
	for i := range c.in {
		operand.SetSlice(&c.in[i], inputs[i])
		c.shapes[i] = c.matrix[:]
		if o.inputs[i].role == roleParam {
			c.shapes[i] = c.matrix[1:]
		}
	}
	if err := c.checkShapes(); err != nil {
		return err
	}
	return o.kernel.Run(c)
}
