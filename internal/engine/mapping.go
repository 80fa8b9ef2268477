package engine

import (
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
	"github.com/activation/activation/internal/simd"
)

// This file has the kernels of elementwise ops. Each runs a program, which is a [kernel.Map].

// elementwise returns the op that computes each element from the same element of its inputs.
func elementwise(name string, result func(terms) *term, inputs ...input) *Op {
	o := mapping(newMap(0, result), inputs...)
	o.name = name
	return o
}

// mapping returns an op that runs an elementwise program. The caller sets its label and its rule.
func mapping(program *kernel.Map, inputs ...input) *Op {
	o := &Op{inputs: inputs, kernel: mapKernel{program}}
	if o.find(roleBroadcast) >= 0 {
		o.kernel = byDtype(program, runMap[float32], runMap[float64])
	}
	return o
}

// A mapKernel runs an elementwise program whose inputs all have the shape of x. Nothing is
// broadcast, so the program needs no shapes and can also run on plain slices.
type mapKernel struct{ program *kernel.Map }

func (k mapKernel) Run(c *Call) error {
	if c.out.Double {
		return runMap[float64](k.program, c)
	}
	return runMap[float32](k.program, c)
}

// runMap runs an elementwise program on the inputs of c.
func runMap[T kernel.Float](program *kernel.Map, c *Call) error {
	args := kernel.Args[T]{Width: c.rowWidth()}
	spare := setArgs(&args, c, &c.out)
	if dst, ok := operand.InRows[T](&c.out, args.Width); ok {
		kernel.RunMap(program, dst, &args)
	} else {
		dst := destination(&c.out, spare)
		kernel.RunMap(program, kernel.View[T]{Data: dst}, &args)
		finish(&c.out, dst)
	}
	args.Broadcast.Forget()
	return nil
}

// A totalsKernel runs a program that returns only totals. A total is a sum over all the elements of x
// that use one value of a broadcast input, as the gradient of a bias is. The kernel computes in the
// dtype of x, which need not be the dtype of the result.
type totalsKernel struct{ program *kernel.Map }

func (k totalsKernel) Run(c *Call) error {
	if c.in[c.x].Double {
		runWithTotals[float64](k.program, c, &c.out, new(operand.Operand))
	} else {
		runWithTotals[float32](k.program, c, &c.out, new(operand.Operand))
	}
	return nil
}

// runWithTotals runs a program and writes its totals. It also writes the program's result for each
// element to each, unless each is the zero Operand.
func runWithTotals[T kernel.Float](program *kernel.Map, c *Call, totals, each *operand.Operand) {
	var args kernel.Args[T]
	dst := destination(each, setArgs(&args, c, each))
	if totals.Double {
		writeTotals[float64](program, totals, dst, &args)
	} else {
		writeTotals[float32](program, totals, dst, &args)
	}
	finish(each, dst)
	args.Broadcast.Forget()
}

func writeTotals[D, T kernel.Float](program *kernel.Map, out *operand.Operand, dst []T, args *kernel.Args[T]) {
	totals := destination[D](out, nil)
	kernel.RunTotals(program, totals, dst, args)
	finish(out, totals)
}

// rowWidth looks for an operand that is a view of some columns of a matrix, and returns the width of
// its rows, or 0 if there is none. A program can run on views of that width row by row, without copying
// them. The output is tried first, and then the inputs.
func (c *Call) rowWidth() int {
	for i := -1; i < len(c.in); i++ {
		o := &c.out
		if i >= 0 {
			o = &c.in[i]
		}
		if o.Strided() && (i < 0 || c.op.inputs[i].form == likeX) {
			if width, pitch := o.Rows(); pitch != 0 {
				return width
			}
		}
	}
	return 0
}

// setArgs fills in the arguments of a program that will write to dst. It passes an input's own memory
// where it can. It passes a copy if the program cannot read the input's layout or dtype, or if writing
// to dst would destroy elements that are still to be read.
//
// It returns one of the copies that is as long as x, or nil. The caller may use that as scratch memory
// for the result.
func setArgs[T kernel.Float](args *kernel.Args[T], c *Call, dst *operand.Operand) (spare []T) {
	for i := range c.in {
		in, o := &c.op.inputs[i], &c.in[i]
		own, ok := operand.Plain[T](o)
		switch {
		case in.role == roleBroadcast:
			// A broadcast input that coincides with dst is as long as x. Each of its values is then read once,
			// just before it is overwritten.
			inPlace := c.serial && o.Coincides(dst)
			if !ok || o.Overlaps(dst) && !inPlace {
				own = operand.Gather[T](o)
			}
			// A matrix of totals has a row for each parameter, and each row is one input of the program.
			for rows := max(in.form.count, 1); rows > 0; rows-- {
				n := len(own) / rows
				addBroadcast(args, c, own[:n])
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

// addBroadcast appends one broadcast input to a program's arguments.
func addBroadcast[T kernel.Float](args *kernel.Args[T], c *Call, values []T) {
	if args.Broadcast == nil {
		args.Broadcast = simd.ForDtype[*kernel.Broadcast[T]](&c.broadcast32, &c.broadcast64)
		args.Broadcast.Pairing = c.pairing
	}
	args.Broadcast.Values = append(args.Broadcast.Values, values)
}
