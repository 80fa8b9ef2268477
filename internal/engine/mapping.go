package engine

import (
	"math"
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the runners of elementwise programs.

// noAxis is the check of a runner that takes any x.
type noAxis struct{}

func (noAxis) check(*call) error { return nil }

// A mapping computes each element from the same element of the inputs.
type mapping struct {
	noAxis
	program *kernel.Map
}

func (k mapping) run(c *call) error {
	if c.double() {
		runMap[float64](k.program, c)
	} else {
		runMap[float32](k.program, c)
	}
	return nil
}

// runUsual runs an op whose inputs are all plain and like out, and reports false for any other
// call. A small tensor would feel the general way more than the kernel.
func (k mapping) runUsual(d *Definition, out G.Value, inputs []G.Value) bool {
	var dst operand.Operand
	switch {
	case out == nil || d.built != nil || d.err32 != nil || len(inputs) != len(d.inputs) || d.inputs[len(inputs)-1].form != likeX:
		return false
	case dst.Set(out) != nil || dst.Strided():
		return false
	case dst.Double:
		return runUsual[float64](k.program, d, &dst, inputs)
	default:
		return runUsual[float32](k.program, d, &dst, inputs)
	}
}

func runUsual[T kernel.Float](program *kernel.Map, d *Definition, out *operand.Operand, inputs []G.Value) bool {
	dst, _ := operand.Plain[T](out)
	args := kernel.Args[T]{Size: len(dst)}
	for i, v := range inputs {
		var o operand.Operand
		if o.Set(v) != nil || !slices.Equal(o.Shape(), out.Shape()) {
			return false
		}
		own, ok := operand.Plain[T](&o)
		if !ok || !kernel.SameOrApart(own, dst) {
			return false
		}
		viewOf(&args, d.inputs[i].role).Data = own
	}
	kernel.RunMap(program, kernel.View[T]{Data: dst}, &args)
	return true
}

func runMap[T kernel.Float](program *kernel.Map, c *call) {
	args := kernel.Args[T]{Width: c.rowWidth()}
	spare := setArgs(&args, c, &c.out)
	if dst, ok := operand.InRows[T](&c.out, args.Width); ok {
		kernel.RunMap(program, dst, &args)
	} else {
		dst := destination(&c.out, spare)
		kernel.RunMap(program, kernel.View[T]{Data: dst}, &args)
		finish(&c.out, dst)
	}
	args.Shared.Forget()
}

// A totalling computes totals for each value of the shared inputs.
type totalling struct {
	noAxis
	program *kernel.Map
}

func (k totalling) run(c *call) error {
	if c.double() {
		runTotals[float64](k.program, c, &c.out, new(operand.Operand))
	} else {
		runTotals[float32](k.program, c, &c.out, new(operand.Operand))
	}
	return nil
}

// A fused is a mapping that also writes some rows of totals, over its partner.
type fused struct {
	noAxis
	program *kernel.Map
	rows    int
}

func (k fused) run(c *call) error {
	totals := &c.in[c.def.find(rolePartner)]
	switch {
	case totals.Size() != k.rows*c.pairing.Count:
		return errors.Errorf("the totals have %d elements, want %d", totals.Size(), k.rows*c.pairing.Count)
	case c.double():
		runTotals[float64](k.program, c, totals, &c.out)
	default:
		runTotals[float32](k.program, c, totals, &c.out)
	}
	return nil
}

// A promising gives NaN in place of totals, for a fused to write over.
type promising struct{ noAxis }

func (promising) run(c *call) error {
	if c.out.Double {
		setNaN[float64](&c.out)
	} else {
		setNaN[float32](&c.out)
	}
	return nil
}

func setNaN[T kernel.Float](out *operand.Operand) {
	dst := destination[T](out, nil)
	for i := range dst {
		dst[i] = T(math.NaN())
	}
	finish(out, dst)
}

// runTotals also writes the program's result for each element, unless each is the zero Operand.
func runTotals[T kernel.Float](program *kernel.Map, c *call, totals, each *operand.Operand) {
	var args kernel.Args[T]
	dst := destination(each, setArgs(&args, c, each))
	if totals.Double {
		writeTotals[float64](program, totals, dst, &args)
	} else {
		writeTotals[float32](program, totals, dst, &args)
	}
	finish(each, dst)
	args.Shared.Forget()
}

func writeTotals[D, T kernel.Float](program *kernel.Map, out *operand.Operand, dst []T, args *kernel.Args[T]) {
	totals := destination[D](out, nil)
	kernel.RunTotals(program, totals, dst, args)
	finish(out, totals)
}

// rowWidth returns the width of the first operand that is a view of some columns, or 0.
func (c *call) rowWidth() int {
	for i := -1; i < len(c.in); i++ {
		o := &c.out
		if i >= 0 {
			o = &c.in[i]
		}
		if o.Strided() && (i < 0 || c.def.inputs[i].form == likeX) {
			if width, pitch := o.Rows(); pitch != 0 {
				return width
			}
		}
	}
	return 0
}

// setArgs gives a program that writes to dst each input's own memory where it can, and a copy
// elsewhere. It returns one of the copies that is as long as x, if there is one.
func setArgs[T kernel.Float](args *kernel.Args[T], c *call, dst *operand.Operand) (spare []T) {
	for i := range c.in {
		in, o := &c.def.inputs[i], &c.in[i]
		own, ok := operand.Plain[T](o)
		switch {
		case in.role == roleShared:
			inPlace := c.serial && o.Coincides(dst) // which is safe, since each value then serves one element
			if !ok || o.Overlaps(dst) && !inPlace {
				own = operand.Gather[T](o)
			}
			for rows := max(in.form.parts, 1); rows > 0; rows-- {
				n := len(own) / rows
				addShared(args, c, own[:n])
				own = own[n:]
			}
		case in.form == likeX:
			view := kernel.View[T]{Data: own}
			if !ok {
				view, ok = operand.InRows[T](o, args.Width)
			}
			if !ok || o.Overlaps(dst) && !o.Coincides(dst) {
				spare = operand.Gather[T](o)
				view = kernel.View[T]{Data: spare}
			}
			*viewOf(args, in.role) = view
		}
	}
	args.Size, args.Serial = c.in[c.x].Size(), c.serial
	return spare
}

func addShared[T kernel.Float](args *kernel.Args[T], c *call, values []T) {
	if args.Shared == nil {
		args.Shared = (*kernel.Shared[T])(unsafe.Pointer(&c.shared32))
		if c.double() {
			args.Shared = (*kernel.Shared[T])(unsafe.Pointer(&c.shared64))
		}
		args.Shared.Pairing = c.pairing
	}
	args.Shared.Values = append(args.Shared.Values, values)
}
