package activation

import (
	"math"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/operand"
)

// PReLU returns x where x > 0, and alpha·x elsewhere. Unlike the slope of [LeakyReLU], alpha is a
// node, so it can be learnt. [NewSlope] makes such a node. The result is correctly rounded.
//
// As in Keras, sharedAxes lists the axes of x along which the slope is broadcast. The slope has one
// value for each index of the remaining axes. Axis 0 is the batch, and the slope is always
// broadcast along it, unless x is a vector, which counts as one sample. A negative axis counts from
// the end. For example:
//
//	x             sharedAxes  alpha
//	(N, F)        none        (F) or (1, F)
//	(N, C, H, W)  2, 3        (C), (C, 1, 1) or (1, C, 1, 1)
//	(N, H, W, C)  1, 2        (C)
//	(N, C, H, W)  none        (C, H, W) or (C·H·W)
//
// Axes of length 1 in the slope's shape are ignored, and the slope may also be flattened to a
// vector. A slope that has a single value applies to all of x.
func PReLU(x, alpha *G.Node, sharedAxes ...int) (*G.Node, error) {
	return NewPReLUOp(sharedAxes...).Apply(x, alpha)
}

// A PReLUOp is [PReLU] as an op, whose inputs are x and alpha. [PReLUOp.Apply] adds it to a graph,
// and [PReLUOp.Do] and [PReLUOp.UsePreallocDo] run it on tensors. Like an [Op], it is immutable,
// and any use of its zero value is an error.
type PReLUOp struct {
	op
	grad, slopeGrad *engine.Op
}

// NewPReLUOp returns [PReLU] as an op.
func NewPReLUOp(sharedAxes ...int) PReLUOp { return newPReLUOp(engine.SharedAxes(sharedAxes)) }

// NewBroadcastPReLUOp returns [PReLU] as an op that follows ONNX's rule for the slope's shape. The
// slope's axes line up with the last axes of x, and it is broadcast along those where its length is
// 1. So, unlike PReLU's usual slope, it can also vary along the batch.
func NewBroadcastPReLUOp() PReLUOp { return newPReLUOp(engine.TrailingAxes{}) }

func newPReLUOp(broadcast engine.Broadcast) PReLUOp {
	value, grad, slopeGrad := engine.PReLU(broadcast)
	return PReLUOp{op: opFor(value), grad: grad, slopeGrad: slopeGrad}
}

// Apply adds the node op(x, alpha) to the graph of x, and returns it.
func (o PReLUOp) Apply(x, alpha *G.Node) (*G.Node, error) {
	o.op = o.on(x, alpha)
	return o.inner().ApplyAs(o, x, alpha)
}

// Grad returns the op that computes the gradient of x. Its inputs are the upstream gradient, x and
// alpha.
func (o PReLUOp) Grad() GradOp { return gradOpFor(o.grad) }

// SlopeGrad returns the op that computes the gradient of alpha. Its inputs are the upstream
// gradient, x and alpha. It sums in float64, in an order that depends only on the shapes.
func (o PReLUOp) SlopeGrad() GradOp { return gradOpFor(o.slopeGrad) }

// maxSlopes limits the number of values that NewSlope allocates, so that a mistake in the shapes
// gives an error, and does not exhaust the memory.
const maxSlopes = 1 << 28

// NewSlope returns a learnable slope for [PReLU] on x. Pass the same sharedAxes to both. The slope
// has the dtype of x, and all its values are init. PyTorch starts from 0.25.
//
// No other node of the graph may have the same name, because Gorgonia would silently merge two
// slopes of one name into one node. A slope may have at most 2²⁸ values.
func NewSlope(x *G.Node, name string, init float64, sharedAxes ...int) (*G.Node, error) {
	fail := func(err error) (*G.Node, error) { return nil, errors.WithMessage(err, "activation: NewSlope") }
	double, err := engine.CheckNode(x)
	switch {
	case err != nil:
		return fail(errors.Errorf("x %v", err))
	case x.Graph() == nil:
		return fail(errors.New("x is not in a graph"))
	case name == "":
		return fail(errors.New("the name is empty"))
	case len(x.Graph().ByName(name)) > 0:
		return fail(errors.Errorf("the name %q is taken", name))
	case math.IsNaN(init):
		return fail(errors.New("init is NaN"))
	}
	shape, err := engine.SharedAxes(sharedAxes).Shape(x.Shape())
	if err != nil {
		return fail(err)
	}
	size := 1.0 // Count in a float, because an int could overflow.
	for _, n := range shape {
		size *= float64(max(n, 1))
	}
	if size > maxSlopes {
		return fail(errors.Errorf("the slope would have shape %v, want at most %d values; share more axes", shape, maxSlopes))
	}
	if len(shape) == 0 {
		shape = tensor.Shape{1} // The Momentum and AdaGrad solvers lose their state for a scalar.
	}
	value, err := engine.Fill(init).UnsafeDo(operand.New(double, shape))
	if err != nil {
		return fail(err)
	}
	return G.NewTensor(x.Graph(), value.Dtype(), len(shape), G.WithShape(shape...), G.WithName(name), G.WithValue(value)), nil
}
