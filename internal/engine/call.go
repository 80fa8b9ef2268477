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

// A Call is one run of an op or, without the operands, one check of its shapes.
type Call struct {
	Values []G.Value // the inputs, for a custom kernel

	op     *Op
	in     []operand.Operand
	shapes []tensor.Shape // that the inputs are taken to have
	x      int            // which of them is x
	out    operand.Operand
	serial bool // only the calling goroutine may run

	axis    int            // counted from the start
	pairing kernel.Pairing // of the shared inputs

	// This memory is only kept for the next call.
	spareShape tensor.Shape
	spareMask  kernel.Mask
	matrix     [2]int // the shape of some slices
	params32   kernel.Shared[float32]
	params64   kernel.Shared[float64]
}

// calls spares each call an allocation, since what is handed to an interface cannot be on the stack.
var calls = sync.Pool{New: func() any { return new(Call) }}

func (o *Op) newCall() *Call {
	c, n := calls.Get().(*Call), len(o.inputs)
	if cap(c.in) < n {
		c.Values, c.in, c.shapes = make([]G.Value, n), make([]operand.Operand, n), make([]tensor.Shape, n)
	}
	c.op, c.serial, c.x = o, false, o.find(roleX)
	c.Values, c.in, c.shapes = c.Values[:n], c.in[:n], c.shapes[:n]
	return c
}

func (c *Call) release() {
	for i := range c.in {
		c.Values[i] = nil
		c.in[i].Reset()
	}
	c.out.Reset()
	c.spareMask.Forget()
	calls.Put(c)
}

// Do returns the result as a new value.
func (o *Op) Do(inputs ...G.Value) (G.Value, error) { return o.run(nil, inputs) }

// UsePreallocDo writes the result to out, and returns out.
func (o *Op) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	if out == nil {
		return nil, o.errorf("the output is nil")
	}
	return o.run(out, inputs)
}

// UnsafeDo writes the result over the first input, and returns that.
func (o *Op) UnsafeDo(inputs ...G.Value) (G.Value, error) {
	if len(inputs) == 0 {
		return o.Do() // which reports the count
	}
	return o.run(inputs[0], inputs)
}

// run writes the result to out, or to a new value if out is nil.
func (o *Op) run(out G.Value, inputs []G.Value) (G.Value, error) {
	if out != nil && o.runUsual(out, inputs) {
		return out, nil
	}
	if err := o.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	c := o.newCall()
	err := c.setInputs(inputs)
	if err == nil {
		out, err = c.setOutput(out)
	}
	if err == nil {
		err = o.kernel.Run(c)
	}
	c.release()
	if err != nil {
		return nil, o.named(err)
	}
	return out, nil
}

// setInputs repeats the checks made on the graph, since Gorgonia lets a node
// take a value of another shape or dtype.
func (c *Call) setInputs(inputs []G.Value) (err error) {
	o := c.op
	for i, v := range inputs {
		c.Values[i] = v
		switch o.inputs[i].role {
		case roleOther:
			if v != nil {
				c.shapes[i] = v.Shape()
				continue
			}
			err = errNil
		case roleClasses:
			err = c.in[i].SetClasses(v)
		case roleMask:
			err = c.in[i].SetMask(v)
		default:
			err = c.in[i].Set(v)
		}
		if err != nil {
			return errors.Errorf("%s %v", o.inputs[i].name, err)
		}
		c.shapes[i] = c.in[i].Shape()
	}
	// An x of another size, such as a smaller batch, is taken as it is.
	if len(o.nodeShapes) > 0 && c.in[c.x].Size() == kernel.Size(o.nodeShapes[c.x]) {
		for i, shape := range o.nodeShapes {
			if !sameShape(c.shapes[i], shape) {
				return errors.Errorf("%s has shape %v, want %v like its node", o.inputs[i].name, c.shapes[i], shape)
			}
			c.shapes[i] = shape
		}
	}
	if err := c.checkShapes(); err != nil {
		return err
	}
	return o.errFor(c.in[c.x].Double)
}

// setOutput returns out, or a new value if that is nil.
func (c *Call) setOutput(out G.Value) (G.Value, error) {
	model := c.op.model()
	double, shape := c.op.result.isDouble(c.in[model].Double), c.shapeOf(c.op.result, c.shapes[model])
	switch {
	case out != nil:
	case c.in[model].IsTensor() && (c.op.result == likeX || c.op.result == likeParam):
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
func elements[T kernel.Float](c *Call, r role, inPlace bool) []T {
	i := c.op.find(r)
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
