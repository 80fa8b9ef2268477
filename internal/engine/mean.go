package engine

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// MeanCrossEntropy returns the op (logits, target) → the mean loss of a batch. It needs the two nodes
// to choose between classes and probabilities, and to check the options.
func MeanCrossEntropy(logits, target *G.Node, axis Parameter, options kernel.MeanOptions) *Op {
	m := meanOps{axisOps: axisOps{axis: axis}, target: inputProbabilities}
	if HoldsClasses(target) {
		m.target = inputClasses
	}
	classes, err := m.checkOptions(logits, options)
	if err != nil {
		return Invalid("MeanCrossEntropy", err)
	}
	m.mean = kernel.NewMean(options, classes)
	return m.loss()
}

// meanOps makes the ops of one MeanCrossEntropy: the loss and its derivatives.
type meanOps struct {
	axisOps
	mean   *kernel.Mean
	target input
}

// checkOptions checks the options against the logits, and returns the number of classes.
func (m meanOps) checkOptions(logits *G.Node, options kernel.MeanOptions) (int, error) {
	double, err := CheckNode(logits)
	if err != nil {
		return 0, errors.Errorf("logits %v", err)
	}
	if err := m.axis.Err(); err != nil {
		return 0, err
	}
	axis, err := kernel.ResolveAxis(int(m.axis.Value), "logits", logits.Shape())
	if err != nil {
		return 0, err
	}
	classes := logits.Shape()[axis]
	switch {
	case !(0 <= options.Smoothing && options.Smoothing <= 1):
		return 0, errors.Errorf("the smoothing is %v, want it to be from 0 to 1", options.Smoothing)
	case options.Weights != nil && len(options.Weights) != classes:
		return 0, errors.Errorf("got %d class weights, want one for each of the %d classes", len(options.Weights), classes)
	case options.Ignored != nil && m.target.role != roleClasses:
		return 0, errors.Errorf("an ignored class needs a target of classes, and classes must be integers (%s)", operand.ClassDtypes)
	}
	for class, weight := range options.Weights {
		if !Nonnegative.contains(weight) {
			return 0, errors.Errorf("the weight of class %d is %v, want it to be %s", class, weight, Nonnegative.description)
		}
	}
	return classes, checkWeightRange(options, classes, double)
}

// checkWeightRange refuses class weights and smoothing under which one class counts for too little
// beside another. The terms of that class would underflow, or the inverse of its weight would overflow.
func checkWeightRange(options kernel.MeanOptions, classes int, double bool) error {
	// The limits leave a margin above the smallest normal number of each dtype, which is about 1e-38 and
	// 2e-308.
	least, share := 1e-32, 1.0
	if double {
		least = 1e-280
	}
	positive := slices.DeleteFunc(slices.Clone(options.Weights), func(weight float64) bool { return weight == 0 })
	if len(positive) > 0 {
		share = slices.Min(positive) / slices.Max(positive)
	}
	if options.Smoothing > 0 {
		share *= options.Smoothing / float64(classes)
	}
	if share < least {
		return errors.Errorf("the least positive class weight over the greatest, times any smoothing over the number of classes, is %.3g; want at least %v in %v",
			share, least, operand.Dtype(double))
	}
	return nil
}

// checkClasses checks at run time that the logits still have the number of classes that the op was made for.
func (m meanOps) checkClasses(c *Call) error {
	err := c.setAxis(m.axis)
	if x := c.shapes[c.x]; err == nil && x[c.axis] != m.mean.Classes() {
		return errors.Errorf("axis %d of logits has length %d, want the %d of its node", int(m.axis.Value), x[c.axis], m.mean.Classes())
	}
	return err
}

// define returns one of the ops, without its rule.
func (m meanOps) define(suffix string, op *kernel.MeanOp, inputs ...input) *Op {
	d := &Op{inputs: inputs, check: m.checkClasses, kernel: byDtype(meanKernel{op: op, mean: m.mean}, runMean[float32], runMean[float64])}
	params, more := []Parameter{m.axis}, []string(nil)
	if m.mean.Smoothing != 0 {
		params = append(params, Parameter{Name: "smoothing", Value: m.mean.Smoothing})
	}
	if m.mean.Weights != nil { // There may be thousands, so the label holds only their hash.
		more = append(more, fmt.Sprintf("weights=%.8x", sha256.Sum256(fmt.Append(nil, m.mean.Weights))))
	}
	if m.mean.Ignored != nil {
		more = append(more, fmt.Sprint("ignored=", m.mean.Ignored))
	}
	d.label = newLabel("MeanCrossEntropy"+suffix, params, more...)
	d.key = fmt.Sprint(d.name, m.target.role, m.mean.Classes())
	return d
}

// loss returns the op of the loss, with the rules of all its derivatives.
//
// The loss and its first derivative have kernels of their own. Higher derivatives reuse
// SoftmaxCrossEntropy's. For that, the op blended folds the class weights, the smoothing and the
// divisor into a target of probabilities, such that the rows' losses add up to the mean. The op slope
// carries a gradient of that blended target back to the user's target.
func (m meanOps) loss() *Op {
	loss := m.define("", kernel.MeanEntropy, inputLogits, m.target)
	loss.result = single
	grad := m.define("Grad", kernel.MeanEntropyGrad, input{name: "grad", role: roleGrad, form: single}, inputLogits, m.target)
	blended := m.define("Target", kernel.MeanTarget, inputLogits, m.target)
	slope := m.define("TargetGrad", kernel.MeanTargetSlope, inputLogits, inputTarget)
	rows := m.entropy()
	forEachRow := func(number, x *Value) *Value { return repeat(TrailingAxes{}, number, m.total(x.Fill(0), x)) }

	loss.rule = rule2(func(upstream, x, target *Value) (dx, dtarget *Value) {
		return grad.Of(upstream, x, target), slope.Of(x, rows.targetGrad.Of(forEachRow(upstream, x), x))
	})
	grad.rule = rule3(func(upstream, g, x, target *Value) (dg, dx, dtarget *Value) {
		dg, dx, dtarget = rows.secondOrder(upstream, forEachRow(g, x), x, blended.Of(x, target))
		return total(TrailingAxes{}, dg, g), dx, slope.Of(x, dtarget)
	})
	blended.rule = rule2(func(upstream, x, _ *Value) (dx, dtarget *Value) { return nil, slope.Of(x, upstream) })
	slope.rule = blended.rule
	return loss
}
