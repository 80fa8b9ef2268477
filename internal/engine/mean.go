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

// MeanCrossEntropy returns the op (logits, target) → the loss of a batch, for two nodes.
func MeanCrossEntropy(logits, target *G.Node, axis Parameter, options kernel.MeanOptions) *Definition {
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

// meanOps make the ops of one MeanCrossEntropy.
type meanOps struct {
	axisOps
	mean   *kernel.Mean
	target input
}

// checkOptions returns the number of classes.
func (m meanOps) checkOptions(logits *G.Node, options kernel.MeanOptions) (int, error) {
	double, err := CheckNode(logits)
	if err != nil {
		return 0, errors.Errorf("logits %v", err)
	}
	if err := m.axis.Err(); err != nil {
		return 0, err
	}
	axis, err := resolveAxis(int(m.axis.Value), "logits", logits.Shape())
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
		return 0, errors.New("an ignored class needs a target of classes, not of probabilities")
	}
	for class, weight := range options.Weights {
		if !Nonnegative.contains(weight) {
			return 0, errors.Errorf("the weight of class %d is %v, want it to be %s", class, weight, Nonnegative.description)
		}
	}
	return classes, checkSpread(options, classes, double)
}

// checkSpread refuses a class that counts for so little beside another that its terms
// would underflow, or the inverse of its weight overflow.
func checkSpread(options kernel.MeanOptions, classes int, double bool) error {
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

func (m meanOps) define(suffix string, op *kernel.MeanOp, inputs ...input) *Definition {
	d := &Definition{inputs: inputs, runner: averaging{along: m.along(), op: op, mean: m.mean}}
	params, more := []Parameter{m.axis}, []string(nil)
	if m.mean.Smoothing != 0 {
		params = append(params, Parameter{Name: "smoothing", Value: m.mean.Smoothing})
	}
	if m.mean.Weights != nil { // they may be thousands
		more = append(more, fmt.Sprintf("weights=%.8x", sha256.Sum256(fmt.Append(nil, m.mean.Weights))))
	}
	if m.mean.Ignored != nil {
		more = append(more, fmt.Sprint("ignored=", m.mean.Ignored))
	}
	d.label = newLabel("MeanCrossEntropy"+suffix, params, more...)
	d.key = fmt.Sprint(d.name, m.target.role, m.mean.Classes())
	return d
}

// loss runs the first order on kernels of its own. The higher orders are those of
// SoftmaxCrossEntropy, for the target whose rows' losses add up to the mean.
func (m meanOps) loss() *Definition {
	loss := m.define("", kernel.MeanEntropy, inputLogits, m.target)
	loss.result = single
	grad := m.define("Grad", kernel.MeanEntropyGrad, input{name: "grad", role: roleGrad, form: single}, inputLogits, m.target)
	blended := m.define("Target", kernel.MeanTarget, inputLogits, m.target)
	slope := m.define("TargetGrad", kernel.MeanTargetSlope, inputLogits, inputTarget)
	rows, everywhere := m.entropy(), Broadcasting()

	forEachRow := func(number, x *value) *value {
		return everywhere.broadcast(number, m.total(zeros.of(arguments{X: x}), x))
	}
	toTarget := func(v, x *value) *value { return slope.of(arguments{X: x, Target: v}) }

	loss.derive = func(in arguments, seed *value) gradients {
		byTarget := rows.targetGrad.of(arguments{Grad: forEachRow(seed, in.X), X: in.X})
		return gradients{DX: grad.of(in.withGrad(seed)), DTarget: toTarget(byTarget, in.X)}
	}
	grad.derive = func(in arguments, seed *value) gradients {
		same := arguments{Grad: forEachRow(in.Grad, in.X), X: in.X, Target: blended.of(in)}
		grads := rows.logitsGrad.derive(same, seed)
		return gradients{DGrad: everywhere.total(grads.DGrad, in.Grad), DX: grads.DX, DTarget: toTarget(grads.DTarget, in.X)}
	}
	blended.derive = func(in arguments, seed *value) gradients { return gradients{DTarget: toTarget(seed, in.X)} }
	slope.derive = blended.derive
	return loss
}
