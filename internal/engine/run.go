package engine

import (
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A call is one run of an op on values that have passed every check.
type call struct {
	def     *Definition
	in      [slots]operand.Operand
	out     operand.Operand
	pairing kernel.Pairing
	axis    int
	classes kernel.Classes
}

// Do returns the result as a new value.
func (d *Definition) Do(inputs ...G.Value) (G.Value, error) { return d.run(nil, inputs) }

// UsePreallocDo writes the result to out, and returns out.
func (d *Definition) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	if out == nil {
		return nil, d.errorf("the output is nil")
	}
	return d.run(out, inputs)
}

// UnsafeDo writes the result over the first input, and returns that.
func (d *Definition) UnsafeDo(inputs ...G.Value) (G.Value, error) {
	if len(inputs) == 0 {
		return d.Do() // which reports the count
	}
	return d.run(inputs[0], inputs)
}

// run writes the result to out, or to a new value if out is nil.
func (d *Definition) run(out G.Value, inputs []G.Value) (G.Value, error) {
	var c call
	c.def = d
	if err := c.setInputs(inputs); err != nil {
		return nil, err
	}
	like := &c.in[slotOf[d.resultRole()]]
	switch {
	case out != nil:
	case d.result == likeX || d.result == likeShared:
		out = like.NewLike()
	default:
		out = operand.New(like.Double, d.appendShape(nil, d.result, like.Shape(), c.axis))
	}
	switch err := c.out.Set(out); {
	case err != nil:
		return nil, d.errorf("the output %v", err)
	case c.out.Double != like.Double:
		return nil, d.errorf("the output has dtype %v, want %v", operand.Dtype(c.out.Double), operand.Dtype(like.Double))
	case !d.fits(c.out.Shape(), d.result, like.Shape(), c.axis):
		return nil, d.errorf("the output has shape %v, want %v", c.out.Shape(), d.appendShape(nil, d.result, like.Shape(), c.axis))
	}

	if c.in[slotX].Double {
		execute[float64](&c)
	} else {
		execute[float32](&c)
	}
	return out, nil
}

// setInputs repeats the checks made on the graph, since Gorgonia lets a node
// take a value of another shape or dtype.
func (c *call) setInputs(inputs []G.Value) (err error) {
	d := c.def
	if err := d.checkCount(len(inputs)); err != nil {
		return err
	}
	var shapes [slots]tensor.Shape
	hasClasses := false
	for i := range d.inputs {
		in := &d.inputs[i]
		switch in.role {
		case roleClasses:
			err = c.in[slotExact].SetClasses(inputs[i])
			hasClasses = true
		case roleMask:
			err = c.in[slotExact].SetMask(inputs[i])
		default:
			err = c.in[in.slot()].Set(inputs[i])
		}
		if err != nil {
			return d.errorf("%s %v", in.name, err)
		}
		shapes[in.slot()] = c.in[in.slot()].Shape()
	}
	if d.built != nil {
		switch reshaped, err := d.asBuilt(inputs); {
		case err != nil:
			return err
		case reshaped != nil:
			*c = call{def: d}
			return c.setInputs(reshaped)
		}
	}
	if len(d.inputs) > 1 || d.mode != mapping {
		if c.axis, err = d.checkShapes(&shapes, &c.pairing); err != nil {
			return err
		}
	}
	if hasClasses {
		if err := c.setClasses(int64(shapes[slotX][c.axis])); err != nil {
			return err
		}
	}
	return d.checkParams(c.in[slotX].Double)
}

func (c *call) setClasses(count int64) error {
	d, rows := c.def, c.in[slotExact].Size()
	c.classes = c.in[slotExact].Classes()
	if c.classes.Largest() < count {
		return nil
	}
	for row := 0; row < rows; row++ {
		class := c.classes.At(row)
		if class >= count && (d.mean == nil || !slices.Contains(d.mean.Ignored, class)) {
			return d.errorf("the class of row %d is %d, want one below %d", row, class, count)
		}
	}
	return nil
}

// execute runs the op's kernel. T is the dtype of x.
func execute[T kernel.Float](c *call) {
	var args kernel.Args[T]
	args.Size = c.in[slotX].Size()
	if c.def.mode == mapping {
		args.Width = c.rowWidth()
	}
	spare := setOperands(c, &args)

	switch c.def.mode {
	case mapping:
		if dst, ok := operand.InRows[T](&c.out, args.Width); ok {
			kernel.RunMap(c.def.program, dst, &args)
			return
		}
		dst, direct := destination(&c.out, spare)
		kernel.RunMap(c.def.program, kernel.View[T]{Data: dst}, &args)
		finish(&c.out, dst, direct)
	case summing:
		if c.out.Double {
			writeSum[float64](c, &args)
		} else {
			writeSum[float32](c, &args)
		}
	case alongRows:
		executeRows(c, &args)
	case onParts:
		dst, direct := destination[T](&c.out, nil)
		runParts(c.def, dst, &args, c.alongAxis())
		finish(&c.out, dst, direct)
	}
}

func executeRows[T kernel.Float](c *call, args *kernel.Args[T]) {
	d := c.def
	dst, direct := destination[T](&c.out, nil)
	rows := kernel.RowArgs[T]{Axis: c.alongAxis(), X: args.X.Data, Grad: args.Second.Data, Classes: c.classes, Mean: d.mean}
	if d.has(roleTarget) {
		rows.Target = args.Third.Data
	}
	if d.has(roleMask) {
		rows.Mask = c.in[slotExact].Mask(c.in[slotX].Shape())
	}
	if d.sharing != nil {
		kernel.RunMap(addBias, kernel.View[T]{Data: dst}, args)
		rows.X = dst
	}
	kernel.RunRows(d.rowOp, dst, &rows)
	finish(&c.out, dst, direct)
}

var addBias = newMap(func(in terms) *term { return in.X.Add(in.Shared) })

func (c *call) alongAxis() kernel.Axis { return kernel.AxisOf(c.in[slotX].Shape(), c.axis) }

// rowWidth returns the width of the first operand that is a view of some columns, or 0.
func (c *call) rowWidth() int {
	for _, o := range [...]*operand.Operand{&c.out, &c.in[slotX], &c.in[slotSecond], &c.in[slotThird]} {
		if o.Strided() {
			if width, pitch := o.Rows(); pitch != 0 {
				return width
			}
		}
	}
	return 0
}

// setOperands gives the kernel each input's own memory where it can, and a copy
// elsewhere. It returns one of the copies that is as long as x, if there is one.
func setOperands[T kernel.Float](c *call, args *kernel.Args[T]) (spare []T) {
	for i := range c.def.inputs {
		in := &c.def.inputs[i]
		if in.slot() == slotExact {
			continue
		}
		o := &c.in[in.slot()]
		elements, ok := operand.Plain[T](o)
		view := kernel.View[T]{Data: elements}
		if !ok && in.form == likeX {
			view, ok = operand.InRows[T](o, args.Width)
		}
		if !ok || o.Overlaps(&c.out) && !c.mayOverwrite(in) {
			view = (kernel.View[T]{Data: operand.Gather[T](o)})
			if in.form == likeX {
				spare = view.Data
			}
		}
		switch in.slot() {
		case slotX:
			args.X = view
		case slotSecond:
			args.Second = view
		case slotThird:
			args.Third = view
		default:
			args.Shared, args.Pairing = view.Data, c.pairing
		}
	}
	if args.Second.Data == nil {
		args.Second = args.X
	}
	if args.Third.Data == nil {
		args.Third = args.X
	}
	return spare
}

// mayOverwrite reports whether the kernel is done with each element of an input
// that overlaps the result, by the time that it writes there.
func (c *call) mayOverwrite(in *input) bool {
	d, same := c.def, in.form == likeX && c.in[in.slot()].Coincides(&c.out)
	switch d.mode {
	case summing:
		return true
	case mapping:
		return same
	case alongRows:
		return same && d.result == likeX && (in.role == roleX || d.sharing == nil && !d.has(roleMask))
	default:
		return false
	}
}

func writeSum[D, T kernel.Float](c *call, args *kernel.Args[T]) {
	dst, direct := destination[D](&c.out, nil)
	kernel.RunSum(c.def.sum, dst, args)
	finish(&c.out, dst, direct)
}

// destination returns where a kernel should write: out's own memory if that is
// plain, or else spare, or else a new slice.
func destination[T kernel.Float](out *operand.Operand, spare []T) (dst []T, direct bool) {
	dst, direct = operand.Plain[T](out)
	if direct {
		return dst, true
	}
	if spare == nil {
		spare = make([]T, out.Size())
	}
	return spare, false
}

func finish[T kernel.Float](out *operand.Operand, dst []T, direct bool) {
	if !direct {
		operand.Scatter(out, dst)
	}
}
