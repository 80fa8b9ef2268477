package engine

import (
	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

var (
	inputLogits  = input{"logits", roleX, likeX}
	inputTarget  = input{"target", roleFactor, likeX}
	inputClasses = input{"target", roleClasses, perRow}
)

// SoftmaxCrossEntropy returns the op (logits, target) → a loss for each row, for a
// target of probabilities.
func SoftmaxCrossEntropy(axis Parameter) *Definition {
	a := axisOps{axis}
	loss := a.define("SoftmaxCrossEntropy", kernel.Entropy, nil, inputLogits, inputTarget)
	logitsGrad := a.define("SoftmaxCrossEntropyGrad", kernel.EntropyGrad, nil, inputRowGrad, inputLogits, inputTarget)
	targetGrad := a.define("SoftmaxCrossEntropyTargetGrad", kernel.EntropyTargetGrad, nil, inputRowGrad, inputLogits)

	loss.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.Grad = seed
		return Inputs{X: b.apply(logitsGrad, in), Factor: b.apply(targetGrad, in)}
	}
	logitsGrad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		x, target := in.X, in.Factor
		centred := b.neg(a.centred(b, seed, x))
		return Inputs{
			Grad:   a.total(b, b.mul(centred, target), x),
			X:      a.jacobian(b, b.mul(seed, a.spread(b, b.mul(in.Grad, a.total(b, target, x)), x)), x),
			Factor: b.mul(centred, a.spread(b, in.Grad, x)),
		}
	}
	targetGrad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.Factor = seed
		return Inputs{Grad: b.apply(loss, in), X: b.apply(logitsGrad, in)}
	}
	return loss
}

// ClassCrossEntropy is [SoftmaxCrossEntropy] for a target of classes.
func ClassCrossEntropy(axis Parameter) *Definition {
	a := axisOps{axis}
	loss := a.define("SoftmaxCrossEntropy", kernel.ClassEntropy, nil, inputLogits, inputClasses)
	grad := a.define("SoftmaxCrossEntropyGrad", kernel.ClassEntropyGrad, nil, inputRowGrad, inputLogits, inputClasses)
	loss.key, grad.key = "ClassCrossEntropy", "ClassCrossEntropyGrad"
	unpadded := a.define("DropPadding", kernel.DropPadding, nil, inputX, inputClasses)

	loss.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.Grad = seed
		return Inputs{X: b.apply(grad, in)}
	}
	grad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		// A padded row may hold anything, so it is cleared on the way in and on the way out.
		drop := func(v Value) Value { return b.apply(unpadded, Inputs{X: v, Classes: in.Classes}) }
		unit := in
		unit.Grad = b.apply(ones, Inputs{X: in.Grad})
		return Inputs{
			Grad: a.total(b, b.mul(b.apply(grad, unit), seed), in.X),
			X:    drop(a.jacobian(b, b.mul(seed, a.spread(b, in.Grad, in.X)), drop(in.X))),
		}
	}
	unpadded.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.X = b.apply(Cast, Inputs{Grad: seed, X: in.X})
		return Inputs{X: b.apply(unpadded, in)}
	}
	return loss
}

var ones = Fill(1)

// SigmoidCrossEntropy is the op (logits, target) → a loss for each element.
//
// With w the target's weight on the class that the logit x speaks against, the loss
// is w·|x| + softplus(−|x|), and its slope is ±(w − sigmoid(−|x|)). Neither cancels
// when the model is sure and right.
var SigmoidCrossEntropy = elementwise("SigmoidCrossEntropy", func(in terms) *term {
	w, size := againstLogit(in), in.X.Abs()
	return w.Step(kernel.Outside, w.Mul(size), nil, 0).Sub(calculus.LogSigmoid(0, size))
}, inputLogits, inputTarget)

var sigmoidCrossEntropyGrad = elementwise("SigmoidCrossEntropyGrad", func(in terms) *term {
	slope := againstLogit(in).Sub(calculus.LogSigmoid(1, in.X.Abs()))
	return in.X.Step(kernel.LeakyGrad, slope, nil, -1).Mul(in.Grad)
}, inputGrad, inputLogits, inputTarget)

func againstLogit(in terms) *term { return in.X.IfPositive(in.X.Const(1).Sub(in.Factor), in.Factor) }

// negatedProduct is (x, y) → −x·y.
var negatedProduct = elementwise("NegatedProduct", func(in terms) *term { return in.X.Mul(in.Grad).Scale(-1) }, inputX, inputY)

func init() {
	minus := func(b *Builder, x, y Value) Value { return b.apply(negatedProduct, Inputs{X: x, Grad: y}) }
	negatedProduct.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{X: minus(b, seed, in.Grad), Grad: minus(b, seed, in.X)}
	}
	SigmoidCrossEntropy.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.Grad = seed
		return Inputs{X: b.apply(sigmoidCrossEntropyGrad, in), Factor: minus(b, in.X, seed)}
	}
	sigmoidCrossEntropyGrad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{
			Grad:   b.apply(sigmoidCrossEntropyGrad, Inputs{Grad: seed, X: in.X, Factor: in.Factor}),
			X:      b.derivative(sigmoid, 1, seed, in.Grad, in.X),
			Factor: minus(b, seed, in.Grad),
		}
	}
}
