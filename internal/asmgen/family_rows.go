package asmgen

// rows holds the passes of softmax and its relatives. Package simd says how
// they fit together.
var rows = family{
	name: "rows",
	folds: []fold{
		{"FoldMax", func(_ format, x, _ *expr) []*expr { return []*expr{slotMax.set(x.atLeast(slotMax.get()))} }},
		{"FoldExp", foldExp},
		{"FoldRest", func(f format, x, _ *expr) []*expr { return foldRest(f, x)[1:] }},
		{"FoldExpRest", func(f format, x, _ *expr) []*expr { return foldRest(f, x) }},
		{"FoldTotal", func(_ format, _, g *expr) []*expr { return slotWeight.setPair(slotWeight.pair().plus(g, nil)) }},
		{"FoldDot", foldDot},
		{"FoldEntropy", foldEntropy},
		{"FoldDivide", foldDivide},
		{"FoldLog", foldLog},
		{"FoldShare", foldShare},
		{"FoldSoftmaxGrad", foldSoftmaxGrad},
		{"FoldResidual", foldResidual},
		{"FoldLogShare", foldLogShare},
		{"FoldSpread", func(format, *expr, *expr) []*expr { return []*expr{output(slotScale.get())} }},
	},
	merges: []merge{
		{"MergeMax", 1, func(a, b []*expr) []*expr { return []*expr{a[0].atLeast(b[0])} }},
		{"MergeCount", 1, func(a, b []*expr) []*expr { return []*expr{a[0].add(b[0])} }},
		{"MergeSum", 2, func(a, b []*expr) []*expr {
			s := twoSum(a[0], b[0])
			return []*expr{s.hi, a[1].add(b[1]).add(s.lo)}
		}},
	},
}

// The numbers of a lane's state. A pair takes its slot and the next.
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

func (s slot) pair() pair             { return pair{s.get(), (s + 1).get()} }
func (s slot) setPair(p pair) []*expr { return []*expr{s.set(p.hi), (s + 1).set(p.lo)} }

// twoSum is Knuth's exact sum. fastTwoSum is Dekker's, and requires |a| ≥ |b|.
func twoSum(a, b *expr) pair {
	hi := a.add(b)
	v := hi.sub(a)
	return pair{hi, a.sub(hi.sub(v)).add(b.sub(v))}
}

func fastTwoSum(a, b *expr) pair {
	hi := a.add(b)
	return pair{hi, b.sub(hi.sub(a))}
}

// plus adds a term of any size and sign, less its excess if it has one. An
// infinite sum stays in hi.
func (p pair) plus(term, excess *expr) pair {
	s := twoSum(p.hi, term)
	lo := p.lo
	if excess != nil {
		lo = lo.sub(excess)
	}
	return fastTwoSum(s.hi, keep(finite(s.hi), s.lo.add(lo)))
}

// times returns v·p, with little more than one rounding.
func (p pair) times(v *expr) *expr { return fma(v, p.hi, v.mul(p.lo)) }

// belowMax returns x − max rounded, and 2^lift·e^(x − max) from the exact
// difference. Of x and −max the lower is the larger in size, as their sum is not positive.
func belowMax(f format, x *expr) (gap, e *expr) {
	minusMax := slotMax.get().neg()
	large, small := x.atMost(minusMax), x.atLeast(minusMax)
	gap = large.add(small)
	return gap, drop(gap.less(num(f.floor())), f.lifted(exponent{gap, gap.sub(large).sub(small)}))
}

// foldExp sums by Kahan's method. The sum starts at 2^lift, which no term exceeds.
func foldExp(f format, x, _ *expr) []*expr {
	_, e := belowMax(f, x)
	sum := slotSum.pair()
	return append(slotSum.setPair(fastTwoSum(sum.hi, e.add(sum.lo))), output(e))
}

// foldRest counts the maxima and sums the others, which would be lost beside them.
// Its first store is the exponential.
func foldRest(f format, x *expr) []*expr {
	gap, e := belowMax(f, x)
	tie, sum := num(0).lessEq(gap), slotSum.pair()
	term := drop(tie, e).add(sum.lo)
	rest := fastTwoSum(term.atLeast(sum.hi), term.atMost(sum.hi))
	return append([]*expr{output(e), slotTies.set(slotTies.get().add(keep(tie, num(1))))}, slotSum.setPair(rest)...)
}

// stored returns the exponential that an earlier fold left in dst.
func stored(f format) *expr { return f.lower(input(dst)) }

func foldDot(f format, _, g *expr) []*expr {
	term := product(stored(f), g)
	return slotWeight.setPair(slotWeight.pair().plus(term.hi, term.excess))
}

func foldEntropy(_ format, x, g *expr) []*expr {
	surprise := slotMax.get().sub(x).add(slotLog.get())
	return slotWeight.setPair(slotWeight.pair().plus(drop(g.abs().lessEq(num(0)), g.mul(surprise)), nil))
}

// denominator returns the sum of a row's exponentials.
func denominator(f format) pair {
	sum := slotSum.pair()
	s := twoSum(f.lower(sum.hi), slotTies.get())
	return fastTwoSum(s.hi, fma(sum.lo, pow2(-f.lift), s.lo))
}

func foldDivide(f format, _, _ *expr) []*expr {
	d, w := denominator(f), slotWeight.pair()
	r := num(1).div(d.hi)
	inverse := pair{r, r.mul(fnma(r, d.lo, fnma(r, d.hi, num(1))))}
	q := product(w.hi, r)
	weight := pair{q.hi, fma(w.lo, r, w.hi.mul(inverse.lo)).sub(q.excess)}
	return append(slotInverse.setPair(inverse), slotWeight.setPair(weight)...)
}

func foldLog(f format, _, _ *expr) []*expr {
	d := denominator(f)
	return []*expr{slotLog.set(f.log(d.hi, d.lo.div(d.hi)))}
}

func foldShare(f format, _, _ *expr) []*expr {
	return []*expr{output(slotWeight.pair().times(stored(f)))}
}

func foldSoftmaxGrad(f format, _, g *expr) []*expr {
	e, inverse, mean := stored(f), slotInverse.pair(), slotWeight.pair()
	p, centred := product(e, inverse.hi), twoSum(g, mean.hi.neg())
	small := fma(fma(e, inverse.lo, p.excess.neg()), centred.hi, p.hi.mul(centred.lo.sub(mean.lo)))
	return []*expr{output(fma(p.hi, centred.hi, small))}
}

// foldResidual takes the lift out of the larger factor, since a large weight would
// magnify the rounding of a subnormal exponential.
func foldResidual(f format, _, g *expr) []*expr {
	w := slotWeight.pair()
	large := num(1).less(w.hi.abs())
	e, unit := input(dst).mul(choose(large, num(1), pow2(-f.lift))), choose(large, pow2(-f.lift), num(1))
	return []*expr{output(fnma(e, w.lo.mul(unit), fnma(e, w.hi.mul(unit), g)).mul(slotScale.get()))}
}

func foldLogShare(_ format, x, _ *expr) []*expr {
	return []*expr{output(x.sub(slotMax.get()).sub(slotLog.get()).mul(slotScale.get()))}
}
