package asmgen

import "math"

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
		{name: "FoldExpRest", body: foldExpRest, slow: true, cutOn: []arch{avx512, avx2}},
		{name: "FoldTotal", body: foldTotal},
		{name: "FoldEntropy", body: foldEntropy},
		{name: "FoldShare", body: foldShare},
		{name: "FoldSoftmaxGrad", body: foldSoftmaxGrad},
		{name: "FoldResidual", body: foldResidual},
		{name: "FoldLogShare", body: foldLogShare},
		{name: "FoldScaledLogShare", body: foldScaledLogShare},
		{name: "FoldSpread", body: foldSpread},
	},
	updates: []update{
		{name: "UpdateInvert", body: updateInvert},
		{name: "UpdateDivide", body: updateDivide},
		{name: "UpdateLog", body: updateLog},
	},
}

// The totals. A gradient's bound has no room for adding in fours.
var (
	maximum   = total{slot: slotMax, kind: largest}
	ties      = total{slot: slotTies, kind: count}
	weight    = total{slot: slotWeight, kind: signedSum}
	exactSum  = total{slot: slotSum, kind: boundedSum}
	quickSum  = total{slot: slotSum, kind: boundedSum, inFours: true}
	exactRest = total{slot: slotSum, kind: positiveSum}
	quickRest = total{slot: slotSum, kind: positiveSum, inFours: true}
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
	slots
)

var slotNames = [slots]string{"Max", "Sum", "SumLow", "Ties", "Weight", "WeightLow", "Inverse", "InverseLow", "Log", "Scale"}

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

// belowMax returns x − max rounded, and 2^lift·e^(x − max) from the exact difference.
// That is Knuth's sum, which leaves AMD's multipliers to the exponential: they also do
// the min and the max that Dekker's would need.
func belowMax(f format, x *expr) (gap, e *expr) {
	top := slotMax.get()
	gap = x.sub(top)
	ofX := gap.add(top)
	excess := ofX.sub(x).add(top.sub(ofX.sub(gap)))
	return gap, drop(gap.less(num(f.floor())), f.lifted(exponent{hi: gap, excess: excess}))
}

func foldExp(f format, x, _ *expr) effect {
	_, e := belowMax(f, x)
	return effect{out: e, terms: []term{quickSum.of(e)}}
}

// foldExpDot ignores g where x is −Inf, since 0 times an infinite g would spoil the row.
func foldExpDot(f format, x, g *expr) effect {
	_, e := belowMax(f, x)
	e = cut(e)
	dot := product(f.lower(e), drop(x.lessEq(num(math.Inf(-1))), g))
	return effect{out: e, terms: []term{exactSum.of(e), {total: weight, value: dot.hi, excess: dot.excess}}}
}

func foldExpTotal(f format, x, g *expr) effect {
	_, e := belowMax(f, x)
	return effect{out: e, terms: []term{exactSum.of(e), weight.of(g)}}
}

// apartFromTies counts the maxima and sums the others, which would be lost beside them.
func apartFromTies(f format, x *expr, rest total) effect {
	gap, e := belowMax(f, x)
	tie := num(0).lessEq(gap)
	return effect{out: e, terms: []term{rest.of(drop(tie, e)), ties.of(keep(tie, num(1)))}}
}

func foldRest(f format, x, _ *expr) effect {
	return effect{terms: apartFromTies(f, x, quickRest).terms}
}
func foldExpRest(f format, x, _ *expr) effect { return apartFromTies(f, x, exactRest) }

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

// denominator returns the sum of a row's exponentials.
func denominator(f format) pair {
	sum := slotSum.pair()
	s := twoSum(f.lower(sum.hi), slotTies.get())
	return fastTwoSum(s.hi, fma(sum.lo, pow2(-f.lift), s.lo))
}

func inverseDenominator(f format) pair {
	d := denominator(f)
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

func updateInvert(f format) []*expr { return slotWeight.setPair(inverseDenominator(f)) }

func updateDivide(f format) []*expr {
	inverse := inverseDenominator(f)
	return append(slotInverse.setPair(inverse), slotWeight.setPair(summedWeight().timesPair(inverse))...)
}

func updateLog(f format) []*expr {
	d := denominator(f)
	return []*expr{slotLog.set(f.log(d.hi, d.lo.div(d.hi)))}
}

// stored returns the exponential that an earlier fold left in dst.
func stored(f format) *expr { return f.lower(input(dst)) }

func foldShare(f format, _, _ *expr) effect { return effect{out: slotWeight.pair().times(stored(f))} }

// foldSoftmaxGrad ignores g where the exponential is 0. If x is finite there, a g that
// is not has already spoilt the mean.
func foldSoftmaxGrad(f format, _, g *expr) effect {
	g = drop(input(dst).lessEq(num(0)), g)
	e, inverse, mean := stored(f), slotInverse.pair(), slotWeight.pair()
	p, centred := product(e, inverse.hi), twoSum(g, mean.hi.neg())
	pExcess := fnma(e, inverse.lo, p.excess)
	small := fnma(pExcess, centred.hi, p.hi.mul(centred.lo.sub(mean.lo)))
	return effect{out: fma(p.hi, centred.hi, small)}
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
