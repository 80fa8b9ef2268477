package asmgen

// A pair is the unevaluated sum hi + lo, where lo is small beside hi. It has about twice the
// precision of the format, as in double-double arithmetic.
type pair struct{ hi, lo *expr }

// twoSum returns the rounded a + b and its exact remainder, by Knuth's algorithm.
func twoSum(a, b *expr) pair {
	hi := a.add(b)
	v := hi.sub(a)
	return pair{hi: hi, lo: a.sub(hi.sub(v)).add(b.sub(v))}
}

// fastTwoSum is twoSum in half the operations, by Dekker's algorithm. It requires that a's exponent
// is at least b's, as it is if |a| ≥ |b|.
func fastTwoSum(a, b *expr) pair {
	hi := a.add(b)
	return pair{hi: hi, lo: b.sub(hi.sub(a))}
}

// times returns v·p, with little more than one rounding.
func (p pair) times(v *expr) *expr { return fma(v, p.hi, v.mul(p.lo)) }

// timesPair returns p·q, to about twice the format's precision.
func (p pair) timesPair(q pair) pair {
	first := product(p.hi, q.hi)
	return pair{hi: first.hi, lo: fma(p.lo, q.hi, p.hi.mul(q.lo)).sub(first.excess)}
}
