package engine

import (
	"slices"
	"sync"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
	"github.com/activation/activation/internal/simd"
)

// This file runs ops on Go slices. That skips most of the checks and copies that tensors need, which
// matters for small inputs.

// SliceOps holds an activation's ops for [OnSlices]. An op that has an axis works along the last one.
type SliceOps struct{ Value, Grad, Biased, Gate *Op }

// Slices makes the SliceOps of an activation on first use, and keeps them.
type Slices struct {
	Of   Activation
	once sync.Once
	ops  SliceOps
}

// Ops returns the activation's SliceOps.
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

// OnSlices runs an op on the calling goroutine, and writes its result to dst. It treats x as a single
// row. If the op has a broadcast input, it treats x as a matrix whose rows are as long as that input.
func OnSlices[T kernel.Float](o *Op, dst []T, inputs ...[]T) error {
	return runOnSlices(o, true, dst, inputs)
}

// BiasOnSlices computes what OnSlices does for o.Biased, but is faster for a single short row, as when
// a server handles one request.
func BiasOnSlices[T kernel.Float](o *SliceOps, dst, x, bias []T) error {
	// Up to this length, two passes over the row (add the bias, then run the op) cost less than setting up
	// the broadcast for one fused pass.
	const shortRow = 2048
	if len(bias) == len(dst) && len(dst) <= shortRow && o.Value.errFor(simd.IsDouble[T]()) == nil &&
		OnSlices(add, dst, x, bias) == nil {
		return OnSlices(o.Value, dst, dst)
	}
	// Bad arguments end up here too, so that the error names the biased op and its inputs.
	return OnSlices(o.Biased, dst, x, bias)
}

// runContiguous is the fast path of UsePreallocDo and UnsafeDo. It runs an elementwise op whose inputs
// are all contiguous and have out's shape and dtype. For any other call it does nothing and returns
// false. On a small tensor, the general path would take longer than the kernel itself.
func (o *Op) runContiguous(out G.Value, inputs []G.Value) bool {
	var dst operand.Operand
	switch _, isMap := o.kernel.(mapKernel); {
	case !isMap || len(o.nodeShapes) > 0 || len(inputs) != len(o.inputs) || dst.Set(out) != nil:
		return false
	case dst.Double:
		return runContiguous[float64](o, &dst, inputs)
	default:
		return runContiguous[float32](o, &dst, inputs)
	}
}

func runContiguous[T kernel.Float](o *Op, out *operand.Operand, inputs []G.Value) bool {
	var own [3][]T // A program has at most three inputs shaped like x.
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

// runOnSlices checks the lengths of the slices and that none partly overlaps dst, and then runs the op.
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
		case in.role == roleBroadcast && n != len(dst) && (n == 0 || len(dst)%n != 0):
			return o.errorf("x has %d elements, want a multiple of the %d of %s", len(dst), n, in.name)
		case in.role != roleBroadcast && n != len(dst):
			return o.errorf("%s has %d elements, want the %d of dst", in.name, n, len(dst))
		case !kernel.SameOrApart(inputs[i], dst):
			return o.errorf("dst partly overlaps %s", in.name)
		case in.role == roleBroadcast:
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

// runOnRows runs an op that needs shapes, by treating the slices as matrices with rows of the given width.
func runOnRows[T kernel.Float](o *Op, dst []T, inputs [][]T, width int) error {
	c := o.newCall()
	defer c.release()
	c.serial, c.matrix = true, [...]int{len(dst) / width, width}
	operand.SetSlice(&c.out, dst)
	for i := range c.in {
		operand.SetSlice(&c.in[i], inputs[i])
		c.shapes[i] = c.matrix[:]
		if o.inputs[i].role == roleBroadcast {
			c.shapes[i] = c.matrix[1:]
		}
	}
	if err := c.checkShapes(); err != nil {
		return err
	}
	return o.kernel.Run(c)
}
