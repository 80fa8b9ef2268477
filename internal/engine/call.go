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

// A Call holds the inputs and the output of one run of an op, and what the checks have learnt about
// them. InferShape uses a Call too, with shapes but no values.
type Call struct {
	Values []G.Value // the inputs as they were passed, for the kernel of a [Custom] op

	op     *Op
	in     []operand.Operand // the inputs, checked and unpacked
	shapes []tensor.Shape    // the shape that each input is read as; see [Op.On]
	x      int               // the index of x among the inputs
	out    operand.Operand
	serial bool // the kernel must not start goroutines

	axis    int            // the op's axis, never negative
	pairing kernel.Pairing // which value of a broadcast input goes with each element of x

	// The rest is scratch memory. It stays with the pooled Call, so that a run need not allocate it.
	scratchShape tensor.Shape
	scratchMask  kernel.Mask
	matrix       [2]int // the shape that runOnRows gives its slices
	broadcast32  kernel.Broadcast[float32]
	broadcast64  kernel.Broadcast[float64]
}

// calls is a pool of Calls. A Call is passed to an interface method, so it cannot live on the stack,
// and without the pool each run would allocate one.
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

// release returns c to the pool. It first drops c's references to tensors, so that they can be collected.
func (c *Call) release() {
	for i := range c.in {
		c.Values[i] = nil
		c.in[i].Reset()
	}
	c.out.Reset()
	c.scratchMask.Forget()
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

// UnsafeDo writes the result over the first input, and returns that input.
func (o *Op) UnsafeDo(inputs ...G.Value) (G.Value, error) {
	if len(inputs) == 0 {
		return o.Do() // Do returns the usual error for a wrong number of inputs.
	}
	return o.run(inputs[0], inputs)
}

// run writes the result to out, or to a new value if out is nil.
func (o *Op) run(out G.Value, inputs []G.Value) (G.Value, error) {
	if out != nil && o.runContiguous(out, inputs) {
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

// setInputs unpacks and checks the inputs. It repeats the checks that were made when the graph was
// built, because Gorgonia lets a node hold a value of another shape or dtype.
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
	// Read each input as having its node's shape. If x has another size than its node, as a smaller last
	// batch does, the values' own shapes are used.
	if len(o.nodeShapes) > 0 && c.in[c.x].Size() == kernel.Size(o.nodeShapes[c.x]) {
		for i, shape := range o.nodeShapes {
			if !equivalentShapes(c.shapes[i], shape) {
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

// setOutput checks that out can hold the result, and returns it. If out is nil, it allocates the result.
func (c *Call) setOutput(out G.Value) (G.Value, error) {
	template := c.op.template()
	double, shape := c.op.result.isDouble(c.in[template].Double), c.shapeOf(c.op.result, c.shapes[template])
	switch {
	case out != nil:
	case c.in[template].IsTensor() && (c.op.result == likeX || c.op.result == broadcastOverX):
		out = operand.NewTensor(double, shape)
	default:
		out = operand.New(double, shape)
	}
	switch err := c.out.Set(out); {
	case err != nil:
		return nil, errors.Errorf("the output %v", err)
	case c.out.Double != double:
		return nil, errors.Errorf("the output has dtype %v, want %v", operand.Dtype(c.out.Double), operand.Dtype(double))
	case !equivalentShapes(c.out.Shape(), shape):
		return nil, errors.Errorf("the output has shape %v, want %v", c.out.Shape(), slices.Clone(shape))
	default:
		return out, nil
	}
}

// elements returns the elements of the input that has the role r, in row-major order, or nil if the op
// has no such input.
//
// It returns the input's own memory if that is contiguous and does not overlap the result, and a copy
// otherwise. Set inPlace if the kernel also works when the input and the result are exactly the same memory.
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

// destination returns the slice that a kernel should write its result to. That is out's own memory if
// out is contiguous. Otherwise it is spare, or a new slice if spare is nil. The kernel must call
// [finish] afterwards.
func destination[T kernel.Float](out *operand.Operand, spare []T) []T {
	if dst, ok := operand.Plain[T](out); ok {
		return dst
	}
	if spare != nil {
		return spare
	}
	return make([]T, out.Size())
}

// finish copies dst to out, unless dst already is out's memory.
func finish[T kernel.Float](out *operand.Operand, dst []T) {
	if out.Strided() {
		operand.Scatter(out, dst)
	}
}
