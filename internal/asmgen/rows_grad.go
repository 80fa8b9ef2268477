package asmgen

import "math"

// This file computes the gradients of Softmax and LogSoftmax, and the cross-entropy losses and
// their gradients. rows_softmax.go defines e and D.

// exactRowExp returns e and its rounding error. Unlike rowExp it subtracts Max, so the row's common
// factor is exactly 1. A gradient that subtracts a weighted mean needs that, to be exactly 0 where one
// element has all the probability.
//
// The error of x − Max is found as in twoSum. fastTwoSum would need a minimum and a maximum, which
// AMD's cores run on the multipliers that the exponential keeps busy.
func exactRowExp(f format, x *expr) (e, itsExcess *expr) {
	top := slotMax.get()
	gap := x.sub(top)
	ofX := gap.add(top)
	excess := ofX.sub(x).add(top.sub(ofX.sub(gap)))
	s, p := f.exp(exponent{hi: gap, excess: excess}, f.rounder(f.lift))
	vanishes := gap.less(num(f.expFloor()))
	e = fma(p, s, s)
	return drop(vanishes, e), drop(vanishes, fnma(p, s, e.sub(s)))
}

// unliftedFactors returns e/2^lift as a product of two factors, neither of which is above 1. factor
// is not subnormal, since a large gradient would magnify its rounding error. unit is 1 or 2^−lift.
func unliftedFactors(f format, e *expr) (factor, unit *expr) {
	small := e.less(num(1))
	return e.mul(choose(small, num(1), pow2(-f.lift))), choose(small, pow2(-f.lift), num(1))
}

// weightOfProduct returns the term that adds a·b to Weight, with the product's rounding error.
func weightOfProduct(a, b *expr) term {
	dot := product(a, b)
	return term{reduction: weight, value: dot.hi, excess: dot.excess}
}

// summedWeight returns Weight as a pair whose low part is small. After cancellation, the two slots
// of a sum may be of similar size.
func summedWeight() pair { return twoSum(slotWeight.get(), (slotWeight + 1).get()) }

// foldExpDot starts Softmax's gradient. It writes each e to dst, adds it to Sum, and adds
// g·e/2^lift to Weight.
//
// It ignores g where x is −Inf, since 0 times an infinite g would make the whole row NaN. Both sums
// correct for the rounding error of each e, which would otherwise count three times in a product of
// two probabilities.
func foldExpDot(f format, x, g *expr) effect {
	e, excess := exactRowExp(f, x)
	e, excess, g = cut(e), cut(excess), drop(x.lessEq(num(math.Inf(-1))), g)
	factor, unit := unliftedFactors(f, e)
	dot := weightOfProduct(factor, underflowMul(g, unit))
	dot.excess = fma(f.unlift(excess), g, dot.excess)
	return effect{out: e, terms: []term{{reduction: sumOfAll, value: e, excess: excess}, dot}}
}

// updateDivide sets Inverse to 1/D, and divides Weight by D. After foldExpDot, Weight is then the
// mean of g, weighted by the probabilities.
func updateDivide(f format) []*expr {
	inverse := inverseDenominator(f, 1)
	return append(slotInverse.setPair(inverse), slotWeight.setPair(summedWeight().timesPair(inverse))...)
}

// foldSoftmaxGrad finishes Softmax's gradient. It replaces each e in dst with p·(g − mean), where p
// is the probability and the mean is in Weight. Both factors are carried as pairs.
//
// It ignores g where e is 0. If x is finite there and g is not, the mean is not finite either, so
// nothing is hidden.
func foldSoftmaxGrad(f format, _, g *expr) effect {
	g = drop(input(dst).lessEq(num(0)), g)
	e, unit := unliftedFactors(f, input(dst))
	inverse, mean := slotInverse.pair(), slotWeight.pair()
	p, centred := product(e, inverse.hi), twoSum(g, mean.hi.neg())
	pExcess := fnma(e, inverse.lo, p.excess)
	small := fnma(pExcess, centred.hi, p.hi.mul(centred.lo.sub(mean.lo)))
	return effect{out: underflowMul(fma(p.hi, centred.hi, small), unit)}
}

// foldDot is foldExpDot for when the probabilities p are known and the logits are not. It also
// accumulates what the caller needs to judge whether the rounded p are accurate enough: the sum of
// |p·g| in TermSizes, and in LostGrad the largest 1 + |g| whose p is subnormal or 0.
func foldDot(f format, p, g *expr) effect {
	lost := keep(p.less(pow2(1-f.bias)), g.abs().add(num(1)))
	dot := weightOfProduct(p, g)
	return effect{terms: []term{sumOfAll.of(p.mul(pow2(f.lift))), dot, sumOfMagnitudes.of(dot.value.abs()), lostGrad.of(lost)}}
}

// foldCentred writes p·(g − mean), after foldDot and updateDivide, and keeps its largest magnitude
// in Peak. Peak uses only the high part of g − mean. If that difference overflows, the high part is
// infinite but the result is NaN, and the maximum of a NaN depends on the instruction set.
func foldCentred(_ format, p, g *expr) effect {
	mean := slotWeight.pair()
	centred := twoSum(g, mean.hi.neg())
	out := pair{hi: centred.hi, lo: centred.lo.sub(mean.lo)}.times(p)
	return effect{out: out, terms: []term{peak.of(p.mul(centred.hi).abs())}}
}

// foldExpTotal starts LogSoftmax's gradient. It writes each e to dst, adds it to Sum, and adds g to
// Weight.
func foldExpTotal(f format, x, g *expr) effect {
	e, _ := exactRowExp(f, x)
	return effect{out: e, terms: []term{sumOfAll.of(e), weight.of(g)}}
}

// foldResidual replaces each e in dst with (g − Weight·e/2^lift)·Scale. It divides the lift out of
// Weight if |Weight| > 1, and otherwise out of e. A large Weight would magnify the rounding error
// of a subnormal exponential.
func foldResidual(f format, _, g *expr) effect {
	w := slotWeight.pair()
	large := num(1).less(w.hi.abs())
	e, unit := input(dst).mul(choose(large, num(1), pow2(-f.lift))), choose(large, pow2(-f.lift), num(1))
	return effect{out: fnma(e, w.lo.mul(unit), fnma(e, w.hi.mul(unit), g)).mul(slotScale.get())}
}

// timesNegLogProb returns v·(Max − x + Log), which is −v times the log-probability of x. Max − x
// can overflow although the result does not. There it computes v·(Max + Log) − v·x, which does not
// cancel, because Max and x then have opposite signs.
func timesNegLogProb(v, x *expr) *expr {
	top := slotMax.get()
	gap := top.sub(x)
	apart := fnma(v, x, v.mul(top.add(slotLog.get())))
	return choose(num(math.Inf(1)).lessEq(gap), apart, v.mul(gap.add(slotLog.get())))
}

// foldEntropy adds the cross-entropy of the targets g to Weight. A target of 0 adds nothing, even
// if x is −Inf.
func foldEntropy(_ format, x, g *expr) effect {
	return effect{terms: []term{weight.of(drop(g.abs().lessEq(num(0)), timesNegLogProb(g, x)))}}
}

// foldTotal adds g to Weight.
func foldTotal(_ format, _, g *expr) effect { return effect{terms: []term{weight.of(g)}} }

// updateShareOut prepares the cross-entropy's gradient for a class index. Weight has the sum of e
// over the other classes. The update sets Log to the gradient at the class itself,
// −Scale·Weight/(D·2^lift), which does not cancel as Scale·(p − 1) would. It sets Weight to
// Scale/D, for foldShare. Like foldResidual, it divides the lift out of Scale if that is large, and
// otherwise out of the product.
func updateShareOut(f format) []*expr {
	inverse, scale := inverseDenominator(f, 1), slotScale.get()
	share := summedWeight().timesPair(inverse)
	large := num(1).less(scale.abs())
	product := share.times(scale.neg().mul(choose(large, pow2(-f.lift), num(1))))
	return append(slotWeight.setPair(inverse.timesPair(pair{hi: scale, lo: num(0)})), slotLog.set(underflowMul(product, choose(large, num(1), pow2(-f.lift)))))
}

// stored returns the exponential that an earlier fold left in dst, without its lift.
func stored(f format) *expr { return f.unlift(input(dst)) }

// foldShare replaces each e in dst with Weight·e/2^lift.
func foldShare(f format, _, _ *expr) effect { return effect{out: slotWeight.pair().times(stored(f))} }

// foldScaledLogShare writes the log-probabilities times Scale.
func foldScaledLogShare(_ format, x, _ *expr) effect {
	return effect{out: timesNegLogProb(slotScale.get().neg(), x)}
}

// foldSpread writes the row's Scale to every element.
func foldSpread(format, *expr, *expr) effect { return effect{out: slotScale.get()} }
