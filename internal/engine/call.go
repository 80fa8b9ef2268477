package engine

import (
	"slices"
	"sync"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A call is one run of an op or, without the operands, one check of its shapes.
type call struct {
	def    *Definition
	in     []operand.Operand
	shapes []tensor.Shape // that the inputs are taken to have
	x      int            // which of them is x
	out    operand.Operand
	serial bool // only the calling goroutine may run

	axis    int            // counted from the start
	pairing kernel.Pairing // of the shared inputs

	// This memory is only kept for the next call.
	spareShape tensor.Shape
	matrix     [2]int // the shape of some slices
	shared32   kernel.Shared[float32]
	shared64   kernel.Shared[float64]
}

// calls spares each call an allocation, since what is handed to an interface cannot be on the stack.
var calls = sync.Pool{New: func() any { return new(call) }}

func (d *Definition) newCall() *call {
	c, n := calls.Get().(*call), len(d.inputs)
	if cap(c.in) < n {
		c.in, c.shapes = make([]operand.Operand, n), make([]tensor.Shape, n)
	}
	c.def, c.serial, c.x, c.in, c.shapes = d, false, d.find(roleX), c.in[:n], c.shapes[:n]
	return c
}

func (c *call) release() {
	for i := range c.in {
		c.in[i].Reset()
	}
	c.out.Reset()
	calls.Put(c)
}

// double reports the dtype of x, in which the op computes.
func (c *call) double() bool { return c.in[c.x].Double }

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
	if k, ok := d.runner.(mapping); ok && k.runUsual(d, out, inputs) {
		return out, nil
	}
	if err := d.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	c := d.newCall()
	err := c.setInputs(inputs)
	if err == nil {
		out, err = c.setOutput(out)
	}
	if err == nil {
		err = d.runner.run(c)
	}
	c.release()
	if err != nil {
		return nil, d.named(err)
	}
	return out, nil
}

// setInputs repeats the checks made on the graph, since Gorgonia lets a node
// take a value of another shape or dtype.
func (c *call) setInputs(inputs []G.Value) (err error) {
	d := c.def
	for i, v := range inputs {
		switch d.inputs[i].role {
		case roleClasses:
			err = c.in[i].SetClasses(v)
		case roleMask:
			err = c.in[i].SetMask(v)
		default:
			err = c.in[i].Set(v)
		}
		if err != nil {
			return errors.Errorf("%s %v", d.inputs[i].name, err)
		}
		c.shapes[i] = c.in[i].Shape()
	}
	// An x of another size, such as a smaller batch, is taken as it is.
	if d.built != nil && c.in[c.x].Size() == Size(d.built[c.x]) {
		for i, shape := range d.built {
			if !sameShape(c.shapes[i], shape) {
				return errors.Errorf("%s has shape %v, want %v like its node", d.inputs[i].name, c.shapes[i], shape)
			}
			c.shapes[i] = shape
		}
	}
	if err := c.checkShapes(); err != nil {
		return err
	}
	return d.errFor(c.double())
}

// setOutput returns out, or a new value if that is nil.
func (c *call) setOutput(out G.Value) (G.Value, error) {
	model := c.def.model()
	double, shape := c.in[model].Double || c.def.result.kind == kindTotals, c.shapeOf(c.def.result, c.shapes[model])
	switch {
	case out != nil:
	case c.in[model].IsTensor() && (c.def.result == likeX || c.def.result == likeShared):
		out = operand.NewTensor(double, shape)
	default:
		out = operand.New(double, shape)
	}
	switch err := c.out.Set(out); {
	case err != nil:
		return nil, errors.Errorf("the output %v", err)
	case c.out.Double != double:
		return nil, errors.Errorf("the output has dtype %v, want %v", operand.Dtype(c.out.Double), operand.Dtype(double))
	case !sameShape(c.out.Shape(), shape):
		return nil, errors.Errorf("the output has shape %v, want %v", c.out.Shape(), slices.Clone(shape))
	default:
		return out, nil
	}
}

// elements returns those of the input that has a role, and nil if there is none. They are a
// copy unless its memory is plain and apart from the result's or, if inPlace is set, the same.
func elements[T kernel.Float](c *call, r role, inPlace bool) []T {
	i := c.def.find(r)
	if i < 0 {
		return nil
	}
	o := &c.in[i]
	if own, ok := operand.Plain[T](o); ok && (!o.Overlaps(&c.out) || inPlace && o.Coincides(&c.out)) {
		return own
	}
	return operand.Gather[T](o)
}

// destination returns where a kernel should write: out's own memory if that is
// plain, or else spare, or else a new slice. [finish] must follow.
func destination[T kernel.Float](out *operand.Operand, spare []T) []T {
	if dst, ok := operand.Plain[T](out); ok {
		return dst
	}
	if spare != nil {
		return spare
	}
	return make([]T, out.Size())
}

func finish[T kernel.Float](out *operand.Operand, dst []T) {
	if out.Strided() {
		operand.Scatter(out, dst)
	}
}
