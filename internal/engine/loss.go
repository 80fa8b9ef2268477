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
func SoftmaxCrossEntropy(axis Parameter) *Definition { return axisOps{axis: axis}.entropy().loss }

// entropyOps are the loss for a target of probabilities, and its two gradients.
type entropyOps struct{ loss, logitsGrad, targetGrad *Definition }

func (a axisOps) entropy() entropyOps {
	loss := a.define("SoftmaxCrossEntropy", kernel.Entropy, inputLogits, inputProbabilities)
	logitsGrad := a.define("SoftmaxCrossEntropyGrad", kernel.EntropyGrad, inputRowGrad, inputLogits, inputTarget)
	targetGrad := a.define("SoftmaxCrossEntropyTargetGrad", kernel.EntropyTargetGrad, inputRowGrad, inputLogits)
	mend := a.define("MendUnused", kernel.MendUnused, inputLogits, input{name: "target", role: roleTarget, fixed: true})

	loss.derive = func(in arguments, seed *value) gradients {
		in.Grad = seed
		return gradients{DX: logitsGrad.of(in), DTarget: targetGrad.of(in)}
	}
	logitsGrad.derive = func(in arguments, seed *value) gradients {
		x := mend.of(in) // a row without a target may hold anything
		centred := a.centred(seed, x).negated()
		scale := a.spread(in.Grad.times(a.total(in.Target, x)), x)
		return gradients{
			DGrad:   a.total(centred.times(in.Target), x),
			DX:      a.jacobian(seed.times(scale), x),
			DTarget: centred.times(a.spread(in.Grad, x)),
		}
	}
	targetGrad.derive = func(in arguments, seed *value) gradients {
		in.Target = seed
		return gradients{DGrad: loss.of(in), DX: logitsGrad.of(in)}
	}
	// What reaches a mended row is a multiple of its target, and so is 0 already.
	mend.derive = func(_ arguments, seed *value) gradients { return gradients{DX: seed} }
	return entropyOps{loss: loss, logitsGrad: logitsGrad, targetGrad: targetGrad}
}

// ClassCrossEntropy is [SoftmaxCrossEntropy] for a target of classes.
func ClassCrossEntropy(axis Parameter) *Definition {
	a := axisOps{axis: axis}
	loss := a.define("SoftmaxCrossEntropy", kernel.ClassEntropy, inputLogits, inputClasses)
	grad := a.define("SoftmaxCrossEntropyGrad", kernel.ClassEntropyGrad, inputRowGrad, inputLogits, inputClasses)
	loss.key, grad.key = "ClassCrossEntropy", "ClassCrossEntropyGrad"
	unpadded := a.define("DropPadding", kernel.DropPadding, inputX, inputClasses)

	loss.derive = func(in arguments, seed *value) gradients { return gradients{DX: grad.of(in.withGrad(seed))} }
	grad.derive = func(in arguments, seed *value) gradients {
		// A padded row may hold anything, so it is cleared on the way in and on the way out.
		drop := func(v *value) *value { return unpadded.of(arguments{X: v, Classes: in.Classes}) }
		unit := grad.of(in.withGrad(ones.of(arguments{X: in.Grad})))
		return gradients{
			DGrad: a.total(unit.times(seed), in.X),
			DX:    drop(a.jacobian(seed.times(a.spread(in.Grad, in.X)), drop(in.X))),
		}
	}
	unpadded.derive = func(in arguments, seed *value) gradients {
		return gradients{DX: unpadded.of(arguments{X: seed.like(in.X), Classes: in.Classes})}
	}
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
	SigmoidCrossEntropy.derive = func(in arguments, seed *value) gradients {
		return gradients{DX: sigmoidCrossEntropyGrad.of(in.withGrad(seed)), DTarget: in.X.timesMinus(seed)}
	}
	sigmoidCrossEntropyGrad.derive = func(in arguments, seed *value) gradients {
		return gradients{
			DGrad:   sigmoidCrossEntropyGrad.of(in.withGrad(seed)),
			DX:      sigmoid.derivative(1, seed, in.Grad, in.X),
			DTarget: seed.timesMinus(in.Grad),
		}
	}
}
