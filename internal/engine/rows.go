package engine

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// This file has the kernels that work along an axis, such as Softmax's. A row is the elements of x
// whose indexes differ only on that axis.

// hasAxis returns the check of an op that works along an axis.
func hasAxis(axis Parameter) func(c *Call) error {
	return func(c *Call) error { return c.setAxis(axis) }
}

// setAxis checks that x has the axis, and records the axis as counted from the start.
func (c *Call) setAxis(axis Parameter) (err error) {
	c.axis, err = kernel.ResolveAxis(int(axis.Value), c.op.inputs[c.x].name, c.shapes[c.x])
	return err
}

func (c *Call) alongAxis() kernel.Axis { return kernel.AxisOf(c.shapes[c.x], c.axis) }

// rowArgs returns the arguments of a row kernel. inPlaceOnG says that the kernel also works when the
// result has the memory of its argument G, which is the upstream gradient or the target.
func rowArgs[T kernel.Float](c *Call, inPlaceOnG bool) kernel.RowArgs[T] {
	inPlace := c.op.result == likeX
	args := kernel.RowArgs[T]{Axis: c.alongAxis(), Serial: c.serial, X: elements[T](c, roleX, inPlace), G: elements[T](c, roleTarget, inPlace && inPlaceOnG)}
	if i := c.op.find(roleGrad); i >= 0 && c.op.inputs[i].form == likeX {
		args.G = elements[T](c, roleGrad, inPlace && inPlaceOnG)
	} else {
		args.Factors = elements[T](c, roleGrad, false)
	}
	return args
}

// classes returns the op's target of classes, or the zero Classes if it has none. A class past the last
// is an error, unless it is one of the ignored classes.
func (c *Call) classes(ignored []int64) (classes kernel.Classes, err error) {
	i, count := c.op.find(roleClasses), int64(c.shapes[c.x][c.axis])
	if i < 0 {
		return classes, nil
	}
	if classes = c.in[i].Classes(); classes.Largest() < count {
		return classes, nil
	}
	for row := 0; row < c.in[i].Size(); row++ {
		if class := classes.At(row); class >= count && !slices.Contains(ignored, class) {
			return classes, errors.Errorf("the class of row %d is %d, want one below %d", row, class, count)
		}
	}
	return classes, nil
}

// mask returns the op's mask, broadcast to the shape of x, or nil if the op has no mask.
func (c *Call) mask() *kernel.Mask {
	i := c.op.find(roleMask)
	if i < 0 {
		return nil
	}
	c.scratchMask.Set(c.in[i].Bools(), c.shapes[i], c.shapes[c.x])
	return &c.scratchMask
}

// A rowKernel computes each row of the result from the same row of x, which is the op's only
// input. Short rows can also run on plain slices.
type rowKernel struct{ op *kernel.RowOp }

func (k rowKernel) Run(c *Call) error {
	if c.out.Double {
		return runRows[float64](k.op, c)
	}
	return runRows[float32](k.op, c)
}

// runRows computes each row from the same row of the inputs.
func runRows[T kernel.Float](op *kernel.RowOp, c *Call) (err error) {
	args := rowArgs[T](c, true)
	if args.Classes, err = c.classes(nil); err != nil {
		return err
	}
	dst := destination[T](&c.out, nil)
	kernel.RunRows(op, dst, &args)
	finish(&c.out, dst)
	return nil
}

var addBias = newMap(1, func(in terms) *term { return in.X.Add(in.Broadcast[0]) })

// runBiased adds a bias to x, and then does what runRows does.
func runBiased[T kernel.Float](op *kernel.RowOp, c *Call) error {
	rows, dst := rowArgs[T](c, false), destination[T](&c.out, nil)
	sum := kernel.Args[T]{X: kernel.View[T]{Data: rows.X}, Size: len(dst), Serial: c.serial}
	addBroadcast(&sum, c, elements[T](c, roleBroadcast, c.serial))
	kernel.RunMap(addBias, kernel.View[T]{Data: dst}, &sum)
	sum.Broadcast.Forget()
	rows.X = dst
	kernel.RunRows(op, dst, &rows)
	finish(&c.out, dst)
	return nil
}

// runMasked does what runRows does, but only on the elements that the mask keeps.
func runMasked[T kernel.Float](op *kernel.RowOp, c *Call) error {
	args, dst := rowArgs[T](c, false), destination[T](&c.out, nil)
	kernel.RunMasked(op, c.mask(), dst, &args)
	finish(&c.out, dst)
	return nil
}

// fillMasked copies x, and writes fill wherever the mask is false.
func fillMasked[T kernel.Float](fill float64, c *Call) error {
	dst := destination[T](&c.out, nil)
	kernel.ApplyMask(c.mask(), dst, elements[T](c, roleX, true), T(fill))
	finish(&c.out, dst)
	return nil
}

// runFromOutput computes the gradient of a softmax from the softmax's result, if that is faster for rows
// of this shape. Otherwise it runs fromX, which computes the same gradient from x.
func runFromOutput[T kernel.Float](fromX Kernel, c *Call) error {
	if !kernel.SuitsGradFromOutput[T](c.alongAxis()) {
		return fromX.Run(c)
	}
	dst := destination[T](&c.out, nil)
	kernel.RunRows(kernel.SoftmaxGradFromOutput, dst, &kernel.RowArgs[T]{
		Axis: c.alongAxis(), X: elements[T](c, roleOutput, true), G: elements[T](c, roleGrad, true),
		Logits: elements[T](c, roleX, false), LogitsMask: c.mask(),
	})
	finish(&c.out, dst)
	return nil
}

// A meanKernel holds the settings of runMean, which computes MeanCrossEntropy or one of its
// derivatives.
type meanKernel struct {
	op   *kernel.MeanOp
	mean *kernel.Mean
}

func runMean[T kernel.Float](k meanKernel, c *Call) (err error) {
	args := rowArgs[T](c, true)
	if args.Classes, err = c.classes(k.mean.Ignored); err != nil {
		return err
	}
	dst := destination[T](&c.out, nil)
	kernel.RunMean(k.op, k.mean, dst, args)
	finish(&c.out, dst)
	return nil
}
