package engine

import (
	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

var (
	inputLogits        = input{name: "logits", role: roleX}
	inputTarget        = input{name: "target", role: roleTarget}
	inputProbabilities = input{name: "target", role: roleTarget, orClasses: true}
	inputClasses       = input{name: "target", role: roleClasses, form: perRow, fixed: true}
)

// SoftmaxCrossEntropy returns the op (logits, target) → a loss for each row, for a
// target of probabilities.
func SoftmaxCrossEntropy(axis Parameter) *Op { return axisOps{axis: axis}.entropy().loss }

// entropyOps are the loss for a target of probabilities, and its derivatives.
type entropyOps struct {
	loss, targetGrad *Op

	// secondOrder is the rule of the logits' gradient.
	secondOrder func(upstream, g, x, target *Value) (dg, dx, dtarget *Value)
}

func (a axisOps) entropy() entropyOps {
	loss := a.define("SoftmaxCrossEntropy", kernel.Entropy, inputLogits, inputProbabilities)
	logitsGrad := a.define("SoftmaxCrossEntropyGrad", kernel.EntropyGrad, inputRowGrad, inputLogits, inputTarget)
	targetGrad := a.define("SoftmaxCrossEntropyTargetGrad", kernel.EntropyTargetGrad, inputRowGrad, inputLogits)
	mend := a.define("MendUnused", kernel.MendUnused, inputLogits, input{name: "target", role: roleTarget, fixed: true})

	loss.rule = rule2(func(upstream, x, target *Value) (dx, dtarget *Value) {
		return logitsGrad.Of(upstream, x, target), targetGrad.Of(upstream, x)
	})
	secondOrder := func(upstream, g, x, target *Value) (dg, dx, dtarget *Value) {
		x = mend.Of(x, target) // a row without a target may hold anything
		centred := a.centred(upstream, x).Neg()
		scale := a.spread(g.Mul(a.total(target, x)), x)
		return a.total(centred.Mul(target), x), a.jacobian(upstream.Mul(scale), x), centred.Mul(a.spread(g, x))
	}
	logitsGrad.rule = rule3(secondOrder)
	targetGrad.rule = rule2(func(upstream, g, x *Value) (dg, dx *Value) {
		return loss.Of(x, upstream), logitsGrad.Of(g, x, upstream)
	})
	mend.rule = IdentityRule // what reaches a mended row is a multiple of its target, and so is 0 already
	return entropyOps{loss: loss, targetGrad: targetGrad, secondOrder: secondOrder}
}

// ClassCrossEntropy is [SoftmaxCrossEntropy] for a target of classes.
func ClassCrossEntropy(axis Parameter) *Op {
	a := axisOps{axis: axis}
	loss := a.define("SoftmaxCrossEntropy", kernel.ClassEntropy, inputLogits, inputClasses)
	grad := a.define("SoftmaxCrossEntropyGrad", kernel.ClassEntropyGrad, inputRowGrad, inputLogits, inputClasses)
	loss.key, grad.key = "ClassCrossEntropy", "ClassCrossEntropyGrad"
	unpadded := selfAdjoint(a.define("DropPadding", kernel.DropPadding, inputX, inputClasses))

	loss.rule = rule2(func(upstream, x, classes *Value) (dx, _ *Value) { return grad.Of(upstream, x, classes), nil })
	grad.rule = rule3(func(upstream, g, x, classes *Value) (dg, dx, _ *Value) {
		// A padded row may hold anything, so it is cleared on the way in and on the way out.
		dg = a.total(grad.Of(g.Fill(1), x, classes).Mul(upstream), x)
		dx = a.jacobian(upstream.Mul(a.spread(g, x)), unpadded.Of(x, classes))
		return dg, unpadded.Of(dx, classes), nil
	})
	return loss
}

// SigmoidCrossEntropy is the op (logits, target) → a loss for each element.
//
// With w the target's weight on the class that the logit x speaks against, the loss
// is w·|x| + softplus(−|x|), and its slope is ±(w − sigmoid(−|x|)). Neither cancels
// when the model is sure and right.
var SigmoidCrossEntropy = elementwise("SigmoidCrossEntropy", func(in terms) *term {
	w, size := againstLogit(in), in.X.Abs()
	return w.ZeroWithin(0, w.Mul(size)).Sub(calculus.LogSigmoid(0, size))
}, inputLogits, inputTarget)

var sigmoidCrossEntropyGrad = elementwise("SigmoidCrossEntropyGrad", func(in terms) *term {
	slope := againstLogit(in).Sub(calculus.LogSigmoid(1, in.X.Abs()))
	return in.X.LeakGrad(slope, slope.Const(-1)).Mul(in.Grad)
}, inputGrad, inputLogits, inputTarget)

func againstLogit(in terms) *term { return in.X.IfPositive(in.X.Const(1).Sub(in.Target), in.Target) }

func init() {
	SigmoidCrossEntropy.rule = rule2(func(upstream, x, target *Value) (dx, dtarget *Value) {
		return sigmoidCrossEntropyGrad.Of(upstream, x, target), x.mulNeg(upstream)
	})
	sigmoidCrossEntropyGrad.rule = rule3(func(upstream, g, x, target *Value) (dg, dx, dtarget *Value) {
		return sigmoidCrossEntropyGrad.Of(upstream, x, target), sigmoid.derivative(1, upstream, g, x), upstream.mulNeg(g)
	})
}
