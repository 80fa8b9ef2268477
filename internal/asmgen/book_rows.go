package asmgen

import (
	"math"
	"slices"
)

// rows holds the folds of softmax and its relatives. Package simd says what each does,
// and package kernel how they fit together.
var rows = book{
	name: "rows",
	folds: []fold{
		{name: "FoldMax", body: foldMax},
		{name: "FoldExp", body: foldExp, slow: true},
		{name: "FoldExpDot", body: foldExpDot, slow: true, cutOn: []arch{avx512, avx2}},
		{name: "FoldExpTotal", body: foldExpTotal, slow: true, cutOn: []arch{avx2}},
		{name: "FoldRest", body: foldRest, slow: true, cutOn: []arch{avx2}},
		{name: "FoldDot", body: foldDot, slow: true},
		{name: "FoldTotal", body: foldTotal},
		{name: "FoldEntropy", body: foldEntropy},
		{name: "FoldNormalize", body: foldNormalize},
		{name: "FoldShare", body: foldShare},
		{name: "FoldSoftmaxGrad", body: foldSoftmaxGrad},
		{name: "FoldCentred", body: foldCentred},
		{name: "FoldResidual", body: foldResidual},
		{name: "FoldLogShare", body: foldLogShare},
		{name: "FoldScaledLogShare", body: foldScaledLogShare},
		{name: "FoldSpread", body: foldSpread},
	},
	overlapped: []fold{
		{name: "OverlappedSoftmax", body: overlappedSoftmax, slow: true},
		{name: "OverlappedLogSoftmax", body: overlappedLogSoftmax, slow: true},
	},
	updates: []update{
		{name: "UpdateBegin", body: updateBegin},
		{name: "UpdateBeginRest", body: updateBeginRest},
		{name: "UpdateInvert", body: updateInvert},
		{name: "UpdateDivide", body: updateDivide},
		{name: "UpdateShareOut", body: updateShareOut},
		{name: "UpdateLog", body: updateLog},
		{name: "AdvanceSoftmax", body: advance(updateInvert, updateBegin)},
		{name: "AdvanceLogSoftmax", body: advance(updateLog, updateBeginRest)},
	},
	sequences: []sequence{
		{name: "ShortSoftmax", stages: []stage{
			{update: startMax}, {fold: foldMax}, {update: updateBegin}, {fold: foldExp}, {update: updateInvert}, {fold: foldNormalize},
		}},
		{name: "ShortLogSoftmax", stages: []stage{
			{update: startMax}, {fold: foldMax}, {update: updateBeginRest}, {fold: foldRest}, {update: updateLog}, {fold: foldLogShare},
		}},
	},
}

// The totals.
var (
	maximum     = total{slot: slotMax, kind: largest}
	nextMaximum = total{slot: slotNextMax, kind: largest}
	ties        = total{slot: slotTies, kind: count}
	peak        = total{slot: slotPeak, kind: largest}
	lostGrad    = total{slot: slotLostGrad, kind: largest}
	sizes       = total{slot: slotTermSizes, kind: count}
	weight      = total{slot: slotWeight, kind: signedSum}
	sumOfAll    = total{slot: slotSum, kind: boundedSum}
	sumOfRest   = total{slot: slotSum, kind: positiveSum, inFours: true}
)

// The numbers of a row's state. A pair takes its slot and the next.
const (
	slotMax slot = iota
	slotSum
	_
	slotTies
	slotWeight
	_
	slotInverse
	_
	slotLog
	slotScale
	slotShift
	slotRounder
	slotFloor
	slotNextMax
	slotLastMax
	slotLostGrad
	slotTermSizes
	slotPeak
	slots
)

var slotNames = [slots]string{"Max", "Sum", "SumLow", "Ties", "Weight", "WeightLow", "Inverse", "InverseLow", "Log", "Scale", "Shift", "Rounder", "Floor", "NextMax", "LastMax", "LostGrad", "TermSizes", "Peak"}

// A pair is the unevaluated sum hi + lo, where lo is small beside hi.
type pair struct{ hi, lo *expr }

func (s slot) pair() pair             { return pair{hi: s.get(), lo: (s + 1).get()} }
func (s slot) setPair(p pair) []*expr { return []*expr{s.set(p.hi), (s + 1).set(p.lo)} }

// twoSum is Knuth's exact sum. fastTwoSum is Dekker's, and requires |a| ≥ |b|.
func twoSum(a, b *expr) pair {
	hi := a.add(b)
	v := hi.sub(a)
	return pair{hi: hi, lo: a.sub(hi.sub(v)).add(b.sub(v))}
}

func fastTwoSum(a, b *expr) pair {
	hi := a.add(b)
	return pair{hi: hi, lo: b.sub(hi.sub(a))}
}

// times returns v·p, with little more than one rounding.
func (p pair) times(v *expr) *expr { return fma(v, p.hi, v.mul(p.lo)) }

func foldMax(_ format, x, _ *expr) effect    { return effect{terms: []term{maximum.of(x)}} }
func foldTotal(_ format, _, g *expr) effect  { return effect{terms: []term{weight.of(g)}} }
func foldSpread(format, *expr, *expr) effect { return effect{out: slotScale.get()} }

// A softmax needs e^(x − max) only up to a factor that is the same for a whole row. The exact
// difference would cost five steps for each element, so the factor is a power of 2 instead,
// which joins the exponential's rounder and costs none.
//
// Only a maximum that is far from 0 is subtracted, lest the reduction lose its digits. Every x that
// is not lost beside it is then within a factor of 2 of it, which makes the difference exact.
func beginExponentials(f format) []*expr {
	top := slotMax.get()
	far := num(math.Exp2(math.Ceil(math.Log2(-1.9 * f.floor())))).lessEq(top.abs())
	k := fma(drop(far, top), num(math.Log2E), f.rounder(0)).sub(f.rounder(0))
	return []*expr{
		slotShift.set(keep(far, top)), slotRounder.set(f.rowRounder().sub(k)), slotFloor.set(fma(k, num(math.Ln2), num(f.floor()))),
	}
}

// updateBegin starts the sum from the lift, which no term is twice as large as.
func updateBegin(f format) []*expr {
	return append(beginExponentials(f), slotSum.setPair(pair{hi: pow2(f.lift), lo: num(0)})...)
}

func updateBeginRest(f format) []*expr {
	return append(append(beginExponentials(f), slotSum.setPair(pair{hi: num(0), lo: num(0)})...), slotTies.set(num(0)))
}

// rowExp returns e, which for the maximum is between 0.7 and 1.42 times the lift.
func rowExp(f format, x *expr) *expr { return unshiftedRowExp(f, x.sub(slotShift.get())) }

// unshiftedRowExp is rowExp for a row whose Shift is 0.
func unshiftedRowExp(f format, x *expr) *expr {
	exp := f.exp
	if f.bits == 32 {
		exp = quarterStepExp
	}
	s, p := exp(exactly(x.atLeast(slotFloor.get())), slotRounder.get())
	return fma(p, s, s)
}

// rowRounder is the rounder of rowExp for a row whose maximum is 0.
func (f format) rowRounder() *expr {
	if f.bits == 32 {
		return quarterRounder(f.lift)
	}
	return f.rounder(f.lift)
}

func foldExp(f format, x, _ *expr) effect {
	e := rowExp(f, x)
	return effect{out: e, terms: []term{sumOfAll.of(e)}}
}

// exactRowExp is rowExp with a factor of 1, for the gradients that subtract a share of a total
// from each term. They are then exactly 0 where one element has all the probability.
//
// The difference is Knuth's sum, which leaves AMD's multipliers to the exponential: they also do
// the min and the max that Dekker's would need.
func exactRowExp(f format, x *expr) (e, itsExcess *expr) {
	top := slotMax.get()
	gap := x.sub(top)
	ofX := gap.add(top)
	excess := ofX.sub(x).add(top.sub(ofX.sub(gap)))
	s, p := f.exp(exponent{hi: gap, excess: excess}, f.rounder(f.lift))
	lost := gap.less(num(f.floor()))
	e = fma(p, s, s)
	return drop(lost, e), drop(lost, fnma(p, s, e.sub(s)))
}

func weightOfProduct(a, b *expr) term {
	dot := product(a, b)
	return term{total: weight, value: dot.hi, excess: dot.excess}
}

// foldExpDot ignores g where x is −Inf, since 0 times an infinite g would spoil the row. Its sums
// take back the rounding of each e, which would count three times in a product of two probabilities.
func foldExpDot(f format, x, g *expr) effect {
	e, excess := exactRowExp(f, x)
	e, excess, g = cut(e), cut(excess), drop(x.lessEq(num(math.Inf(-1))), g)
	factor, unit := unlifted(f, e)
	dot := weightOfProduct(factor, shrink(g, unit))
	dot.excess = fma(f.lower(excess), g, dot.excess)
	return effect{out: e, terms: []term{{total: sumOfAll, value: e, excess: excess}, dot}}
}

// unlifted returns two factors of an exponential without its lift. The first is not subnormal,
// since a large gradient would magnify its rounding, and neither is above 1.
func unlifted(f format, e *expr) (factor, unit *expr) {
	small := e.less(num(1))
	return e.mul(choose(small, num(1), pow2(-f.lift))), choose(small, pow2(-f.lift), num(1))
}

func foldDot(f format, p, g *expr) effect {
	lost := keep(p.less(pow2(1-f.bias)), g.abs().add(num(1)))
	dot := weightOfProduct(p, g)
	return effect{terms: []term{sumOfAll.of(p.mul(pow2(f.lift))), dot, sizes.of(dot.value.abs()), lostGrad.of(lost)}}
}

func foldExpTotal(f format, x, g *expr) effect {
	e, _ := exactRowExp(f, x)
	return effect{out: e, terms: []term{sumOfAll.of(e), weight.of(g)}}
}

// foldRest counts the maxima and sums the others, which would be lost beside them.
func foldRest(f format, x, _ *expr) effect { return effect{terms: restTerms(x, rowExp(f, x))} }

func restTerms(x, e *expr) []term {
	tie := slotMax.get().lessEq(x)
	return []term{sumOfRest.of(drop(tie, e)), ties.of(keep(tie, num(1)))}
}

// timesSurprise returns v·(max − x + log). Where only the difference overflows, the
// logarithm is lost beside it, and the two products have one sign.
func timesSurprise(v, x *expr) *expr {
	top := slotMax.get()
	gap := top.sub(x)
	apart := fnma(v, x, v.mul(top.add(slotLog.get())))
	return choose(num(math.Inf(1)).lessEq(gap), apart, v.mul(gap.add(slotLog.get())))
}

func foldEntropy(_ format, x, g *expr) effect {
	return effect{terms: []term{weight.of(drop(g.abs().lessEq(num(0)), timesSurprise(g, x)))}}
}

// plusLifted returns a whole number plus a pair that has the lift.
func plusLifted(f format, n *expr, lifted pair) pair {
	s := twoSum(f.lower(lifted.hi), n)
	return fastTwoSum(s.hi, fma(lifted.lo, pow2(-f.lift), s.lo))
}

func inverseDenominator(f format) pair {
	d := plusLifted(f, num(-1), slotSum.pair())
	r := num(1).div(d.hi)
	return pair{hi: r, lo: r.mul(fnma(r, d.lo, fnma(r, d.hi, num(1))))}
}

// timesPair returns p·q, to about twice the format's precision.
func (p pair) timesPair(q pair) pair {
	first := product(p.hi, q.hi)
	return pair{hi: first.hi, lo: fma(p.lo, q.hi, p.hi.mul(q.lo)).sub(first.excess)}
}

// summedWeight has a small low part, which a sum that has cancelled may not.
func summedWeight() pair { return twoSum(slotWeight.get(), (slotWeight + 1).get()) }

// updateInvert sets Weight to the inverse of the lifted sum. Its high part is rounded down, so that
// both parts are positive. Each product in normalized then rises with e, and so does their sum.
func updateInvert(f format) []*expr {
	d := plusLifted(f, num(-1), slotSum.pair())
	r := num(1 - math.Ldexp(4, -f.mantissa)).div(d.hi)
	lo := r.mul(fnma(r, d.lo, fnma(r, d.hi, num(1))))
	return slotWeight.setPair(pair{hi: r.mul(pow2(-f.lift)), lo: lo.mul(pow2(-f.lift))})
}

// normalized returns the probability of a lifted exponential, after updateInvert.
func normalized(e *expr) *expr {
	inverse := slotWeight.pair()
	return fma(e, inverse.hi, shrink(e, inverse.lo))
}

func foldNormalize(_ format, _, g *expr) effect { return effect{out: normalized(g)} }

// overlappedSoftmax does the three passes of a softmax at once, each on different rows. g has the
// exponentials of the last rows, and receives those of x.
func overlappedSoftmax(f format, x, g *expr) effect {
	e := unshiftedRowExp(f, x)
	return effect{out: normalized(g), gOut: e, terms: []term{sumOfAll.of(e), nextMaximum.of(input(inNext))}}
}

// overlappedLogSoftmax is the same for the logarithm. g has the logits of the last rows.
func overlappedLogSoftmax(f format, x, g *expr) effect {
	return effect{
		out:   g.sub(slotLastMax.get()).sub(slotLog.get()),
		terms: append(restTerms(x, unshiftedRowExp(f, x)), nextMaximum.of(input(inNext))),
	}
}

// advance returns the update between two overlapped folds. It finishes the rows that were
// just summed, and begins those whose maximum was just found.
func advance(finish, begin func(format) []*expr) func(format) []*expr {
	return func(f format) []*expr {
		ofNextRows := rewriter(func(e *expr) *expr {
			if e.op == opInput && e.offset == slotMax.get().offset {
				return slotNextMax.get()
			}
			return nil
		})
		moves := []*expr{slotLastMax.set(slotMax.get()), slotMax.set(slotNextMax.get()), slotNextMax.set(num(math.Inf(-1)))}
		return slices.Concat(finish(f), moves, mapped(begin(f), ofNextRows))
	}
}

func updateDivide(f format) []*expr {
	inverse := inverseDenominator(f)
	return append(slotInverse.setPair(inverse), slotWeight.setPair(summedWeight().timesPair(inverse))...)
}

// updateShareOut takes the lift out of the larger factor, like foldResidual.
func updateShareOut(f format) []*expr {
	inverse, scale := inverseDenominator(f), slotScale.get()
	share := summedWeight().timesPair(inverse)
	large := num(1).less(scale.abs())
	product := share.times(scale.neg().mul(choose(large, pow2(-f.lift), num(1))))
	return append(slotWeight.setPair(inverse.timesPair(pair{hi: scale, lo: num(0)})), slotLog.set(shrink(product, choose(large, num(1), pow2(-f.lift)))))
}

// updateLog divides the sum by the e of the maximum, whose inverse is 1 + p.
func updateLog(f format) []*expr {
	sum := slotSum.pair()
	p := uncut()(f.reduced(exactly(slotShift.get().sub(slotMax.get())), slotRounder.get().sub(f.rowRounder())))
	d := plusLifted(f, slotTies.get(), pair{hi: sum.hi, lo: fma(sum.hi, p, fma(sum.lo, p, sum.lo))})
	return []*expr{slotLog.set(f.log(d.hi, d.lo.div(d.hi)))}
}

// stored returns the exponential that an earlier fold left in dst.
func stored(f format) *expr { return f.lower(input(dst)) }

func foldShare(f format, _, _ *expr) effect { return effect{out: slotWeight.pair().times(stored(f))} }

// foldSoftmaxGrad ignores g where the exponential is 0. If x is finite there, a g that
// is not has already spoilt the mean.
func foldSoftmaxGrad(f format, _, g *expr) effect {
	g = drop(input(dst).lessEq(num(0)), g)
	e, unit := unlifted(f, input(dst))
	inverse, mean := slotInverse.pair(), slotWeight.pair()
	p, centred := product(e, inverse.hi), twoSum(g, mean.hi.neg())
	pExcess := fnma(e, inverse.lo, p.excess)
	small := fnma(pExcess, centred.hi, p.hi.mul(centred.lo.sub(mean.lo)))
	return effect{out: shrink(fma(p.hi, centred.hi, small), unit)}
}

// foldCentred takes its peak from the high part alone. Where g − mean overflows, that is infinite,
// while the result is NaN, whose maximum would depend on the instruction set.
func foldCentred(_ format, p, g *expr) effect {
	mean := slotWeight.pair()
	centred := twoSum(g, mean.hi.neg())
	out := pair{hi: centred.hi, lo: centred.lo.sub(mean.lo)}.times(p)
	return effect{out: out, terms: []term{peak.of(p.mul(centred.hi).abs())}}
}

// foldResidual takes the lift out of the larger factor, since a large weight would
// magnify the rounding of a subnormal exponential.
func foldResidual(f format, _, g *expr) effect {
	w := slotWeight.pair()
	large := num(1).less(w.hi.abs())
	e, unit := input(dst).mul(choose(large, num(1), pow2(-f.lift))), choose(large, pow2(-f.lift), num(1))
	return effect{out: fnma(e, w.lo.mul(unit), fnma(e, w.hi.mul(unit), g)).mul(slotScale.get())}
}

func foldLogShare(_ format, x, _ *expr) effect {
	return effect{out: x.sub(slotMax.get()).sub(slotLog.get())}
}

func foldScaledLogShare(_ format, x, _ *expr) effect {
	return effect{out: timesSurprise(slotScale.get().neg(), x)}
}
