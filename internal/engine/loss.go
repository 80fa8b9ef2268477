package engine

import (
	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

var (
	inputLogits        = input{name: "logits", role: roleX}
	inputTarget        = input{name: "target", role: roleTarget}
	inputProbabilities = input{name: "target", role: roleTarget, orClasses: true}
	inputClasses       = input{name: "target", role: roleClasses, form: perRow, noGrad: true}
)

// SoftmaxCrossEntropy returns the op (logits, target) → a loss for each row, for a
// target of probabilities.
func SoftmaxCrossEntropy(axis Parameter) *Op { return axisOps{axis: axis}.entropy().loss }

// entropyOps holds the parts of [SoftmaxCrossEntropy] that [MeanCrossEntropy] builds on.
type entropyOps struct {
	loss, targetGrad *Op

	// secondOrder is the rule of the op (g, x, target) → the gradient of the logits x. Here and below, g
	// is the upstream gradient of the loss, which that op takes as an input.
	secondOrder func(upstream, g, x, target *Value) (dg, dx, dtarget *Value)
}

func (a axisOps) entropy() entropyOps {
	loss := a.define("SoftmaxCrossEntropy", kernel.Entropy, inputLogits, inputProbabilities)
	logitsGrad := a.define("SoftmaxCrossEntropyGrad", kernel.EntropyGrad, inputRowGrad, inputLogits, inputTarget)
	targetGrad := a.define("SoftmaxCrossEntropyTargetGrad", kernel.EntropyTargetGrad, inputRowGrad, inputLogits)
	mend := a.define("MendUnused", kernel.ClearUnusedRows, inputLogits, input{name: "target", role: roleTarget, noGrad: true})

	loss.rule = rule2(func(upstream, x, target *Value) (dx, dtarget *Value) {
		return logitsGrad.Of(upstream, x, target), targetGrad.Of(upstream, x)
	})
	secondOrder := func(upstream, g, x, target *Value) (dg, dx, dtarget *Value) {
		// A row whose target is all 0 may hold any logits, even NaN. mend replaces them with harmless ones.
		x = mend.Of(x, target)
		centred := a.centred(upstream, x).Neg()
		scale := a.spread(g.Mul(a.total(target, x)), x)
		return a.total(centred.Mul(target), x), a.jacobian(upstream.Mul(scale), x), centred.Mul(a.spread(g, x))
	}
	logitsGrad.rule = rule3(secondOrder)
	targetGrad.rule = rule2(func(upstream, g, x *Value) (dg, dx *Value) {
		return loss.Of(x, upstream), logitsGrad.Of(g, x, upstream)
	})
	// The gradient of a mended row is a multiple of its target, which is 0. So it needs no masking.
	mend.rule = IdentityRule
	return entropyOps{loss: loss, targetGrad: targetGrad, secondOrder: secondOrder}
}

// ClassCrossEntropy is [SoftmaxCrossEntropy] for a target of integer classes.
func ClassCrossEntropy(axis Parameter) *Op {
	a := axisOps{axis: axis}
	loss := a.define("SoftmaxCrossEntropy", kernel.ClassEntropy, inputLogits, inputClasses)
	grad := a.define("SoftmaxCrossEntropyGrad", kernel.ClassEntropyGrad, inputRowGrad, inputLogits, inputClasses)
	loss.key, grad.key = "ClassCrossEntropy", "ClassCrossEntropyGrad"
	unpadded := selfAdjoint(a.define("DropPadding", kernel.DropPadding, inputX, inputClasses))

	loss.rule = rule2(func(upstream, x, classes *Value) (dx, _ *Value) { return grad.Of(upstream, x, classes), nil })
	grad.rule = rule3(func(upstream, g, x, classes *Value) (dg, dx, _ *Value) {
		// A row of padding may hold any logits, even NaN. So those rows are zeroed both in x and in dx.
		dg = a.total(grad.Of(g.Fill(1), x, classes).Mul(upstream), x)
		dx = a.jacobian(upstream.Mul(a.spread(g, x)), unpadded.Of(x, classes))
		return dg, unpadded.Of(dx, classes), nil
	})
	return loss
}

// SigmoidCrossEntropy is the op (logits, target) → a loss for each element.
//
// Let w be the target's probability of the class that the logit x does not predict: 1 − target if x > 0, and
// target otherwise. Then the loss is w·|x| + softplus(−|x|), and its slope is ±(w − sigmoid(−|x|)). In this
// form neither suffers cancellation when the model is confident and right.
var SigmoidCrossEntropy = elementwise("SigmoidCrossEntropy", func(in terms) *term {
	w, size := againstLogit(in), in.X.Abs()
	return w.ZeroWithin(0, w.Mul(size)).Sub(calculus.LogSigmoid(0, size))
}, inputLogits, inputTarget)

var sigmoidCrossEntropyGrad = elementwise("SigmoidCrossEntropyGrad", func(in terms) *term {
	slope := againstLogit(in).Sub(calculus.LogSigmoid(1, in.X.Abs()))
	return in.X.LeakGrad(slope, slope.Const(-1)).Mul(in.Grad)
}, inputGrad, inputLogits, inputTarget)

// againstLogit returns the target's probability of the class that the logit does not predict. That is the
// w of [SigmoidCrossEntropy].
func againstLogit(in terms) *term { return in.X.IfPositive(in.X.Const(1).Sub(in.Target), in.Target) }

func init() {
	SigmoidCrossEntropy.rule = rule2(func(upstream, x, target *Value) (dx, dtarget *Value) {
		return sigmoidCrossEntropyGrad.Of(upstream, x, target), x.mulNeg(upstream)
	})
	sigmoidCrossEntropyGrad.rule = rule3(func(upstream, g, x, target *Value) (dg, dx, dtarget *Value) {
		return sigmoidCrossEntropyGrad.Of(upstream, x, target), sigmoid.derivative(1, upstream, g, x), upstream.mulNeg(g)
	})
}
