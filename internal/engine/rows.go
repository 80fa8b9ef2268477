package engine

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// This file has the runners that work along an axis.

// along is the check of such a runner.
type along struct{ axis int }

func (a along) check(c *call) (err error) {
	c.axis, err = resolveAxis(a.axis, c.def.inputs[c.x].name, c.shapes[c.x])
	return err
}

func (c *call) alongAxis() kernel.Axis { return kernel.AxisOf(c.shapes[c.x], c.axis) }

// rowArgs returns all that a call has for a kernel. overG says that the kernel may write over the gradient or the target.
func rowArgs[T kernel.Float](c *call, overG bool) kernel.RowArgs[T] {
	inPlace := c.def.result == likeX
	args := kernel.RowArgs[T]{Axis: c.alongAxis(), Serial: c.serial, X: elements[T](c, roleX, inPlace), G: elements[T](c, roleTarget, inPlace && overG)}
	if i := c.def.find(roleGrad); i >= 0 && c.def.inputs[i].form == likeX {
		args.G = elements[T](c, roleGrad, inPlace && overG)
	} else {
		args.Factors = elements[T](c, roleGrad, false)
	}
	return args
}

// classes returns the target's, if it has any. Only those that are ignored may be past the last.
func (c *call) classes(ignored []int64) (classes kernel.Classes, err error) {
	i, count := c.def.find(roleClasses), int64(c.shapes[c.x][c.axis])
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

// mask returns nil if the op has none.
func (c *call) mask() *kernel.Mask {
	i := c.def.find(roleMask)
	if i < 0 {
		return nil
	}
	return kernel.NewMask(c.in[i].Bools(), c.shapes[i], c.shapes[c.x])
}

// A rowwise computes each row from the same row of the inputs.
type rowwise struct {
	along
	op *kernel.RowOp
}

func (k rowwise) run(c *call) error {
	if c.double() {
		return runRows[float64](k.op, c)
	}
	return runRows[float32](k.op, c)
}

func runRows[T kernel.Float](op *kernel.RowOp, c *call) (err error) {
	args := rowArgs[T](c, true)
	if args.Classes, err = c.classes(nil); err != nil {
		return err
	}
	dst := destination[T](&c.out, nil)
	kernel.RunRows(op, dst, &args)
	finish(&c.out, dst)
	return nil
}

// A biasedRows is a rowwise that first adds a bias to x.
type biasedRows rowwise

func (k biasedRows) run(c *call) error {
	if c.double() {
		runBiased[float64](k.op, c)
	} else {
		runBiased[float32](k.op, c)
	}
	return nil
}

var addBias = newMap(1, func(in terms) *term { return in.X.Add(in.Shared[0]) })

func runBiased[T kernel.Float](op *kernel.RowOp, c *call) {
	rows, dst := rowArgs[T](c, false), destination[T](&c.out, nil)
	sum := kernel.Args[T]{X: kernel.View[T]{Data: rows.X}, Size: len(dst), Serial: c.serial}
	addShared(&sum, c, elements[T](c, roleShared, c.serial))
	kernel.RunMap(addBias, kernel.View[T]{Data: dst}, &sum)
	sum.Shared.Forget()
	rows.X = dst
	kernel.RunRows(op, dst, &rows)
	finish(&c.out, dst)
}

// A maskedRows is a rowwise that sees only the places that a mask keeps. Without an op, it only clears the others.
type maskedRows rowwise

func (k maskedRows) run(c *call) error {
	if c.double() {
		runMasked[float64](k.op, c)
	} else {
		runMasked[float32](k.op, c)
	}
	return nil
}

func runMasked[T kernel.Float](op *kernel.RowOp, c *call) {
	mask, args, dst := c.mask(), rowArgs[T](c, false), destination[T](&c.out, nil)
	if op == nil {
		kernel.ApplyMask(mask, dst, args.X, 0)
	} else {
		kernel.RunMasked(op, mask, dst, &args)
	}
	finish(&c.out, dst)
}

// A fromOutput computes the gradient of a softmax from its result, where that pays.
type fromOutput struct {
	runner // from x, with or without a mask
}

func (k fromOutput) run(c *call) error {
	switch {
	case c.double() && kernel.SuitsSoftmaxBack[float64](c.alongAxis()):
		runFromOutput[float64](c)
	case !c.double() && kernel.SuitsSoftmaxBack[float32](c.alongAxis()):
		runFromOutput[float32](c)
	default:
		return k.runner.run(c)
	}
	return nil
}

func runFromOutput[T kernel.Float](c *call) {
	dst := destination[T](&c.out, nil)
	kernel.RunRows(kernel.SoftmaxBack, dst, &kernel.RowArgs[T]{
		Axis: c.alongAxis(), X: elements[T](c, roleOutput, true), G: elements[T](c, roleGrad, true),
		Logits: elements[T](c, roleX, false), LogitsMask: c.mask(),
	})
	finish(&c.out, dst)
}

// An averaging computes the mean of the rows' losses, or one of its derivatives.
type averaging struct {
	along
	op   *kernel.MeanOp
	mean *kernel.Mean
}

func (k averaging) check(c *call) error {
	err := k.along.check(c)
	if x := c.shapes[c.x]; err == nil && x[c.axis] != k.mean.Classes() {
		return errors.Errorf("axis %d of logits has length %d, want the %d of its node", k.axis, x[c.axis], k.mean.Classes())
	}
	return err
}

func (k averaging) run(c *call) error {
	if c.double() {
		return runMean[float64](k, c)
	}
	return runMean[float32](k, c)
}

func runMean[T kernel.Float](k averaging, c *call) (err error) {
	args := rowArgs[T](c, true)
	if args.Classes, err = c.classes(k.mean.Ignored); err != nil {
		return err
	}
	dst := destination[T](&c.out, nil)
	kernel.RunMean(k.op, k.mean, dst, args)
	finish(&c.out, dst)
	return nil
}
