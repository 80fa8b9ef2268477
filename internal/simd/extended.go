package simd

import "math"

// This file has the arithmetic of the extended forms (see smooth.go). They need more digits than
// float64 has to keep their error bounds, which the type dd provides. They also need a wider range
// of exponents to get subnormal results right, which the type scaled provides.

// A dd is a double-double number (Dekker): the unevaluated sum hi + lo, where |lo| is at most half
// a unit in the last place of hi. It has about 106 bits of precision, and hi is its value as a float64.
type dd struct{ hi, lo float64 }

// exact returns x as a dd.
func exact(x float64) dd { return dd{hi: x} }

// twoSum returns a + b without rounding error (Knuth's TwoSum). An infinite sum has a low part of 0.
func twoSum(a, b float64) dd {
	hi := a + b
	if math.IsInf(hi, 0) {
		return exact(hi)
	}
	v := hi - a
	return dd{hi, (a - (hi - v)) + (b - v)}
}

// fastTwoSum is a cheaper twoSum that requires |hi| ≥ |lo| (Dekker's Fast2Sum). It ignores lo if hi is
// infinite or lo is NaN, because an error term has no meaning after an overflow.
func fastTwoSum(hi, lo float64) dd {
	if math.IsInf(hi, 0) || math.IsNaN(lo) {
		return exact(hi)
	}
	sum := hi + lo
	return dd{sum, lo - (sum - hi)}
}

func (a dd) neg() dd { return dd{-a.hi, -a.lo} }

func (a dd) add(b dd) dd {
	s := twoSum(a.hi, b.hi)
	return fastTwoSum(s.hi, s.lo+a.lo+b.lo)
}

// plus is add for a float64 operand.
func (a dd) plus(b float64) dd { return a.add(exact(b)) }

func (a dd) mul(b dd) dd {
	hi := float64(a.hi * b.hi) // The conversion forbids a fused multiply-add.
	return fastTwoSum(hi, math.FMA(a.hi, b.hi, -hi)+a.hi*b.lo+a.lo*b.hi)
}

func (a dd) div(b dd) dd {
	q := a.hi / b.hi
	return fastTwoSum(q, (math.FMA(-q, b.hi, a.hi)+a.lo-q*b.lo)/b.hi)
}

// ldexp returns a·2^k.
func (a dd) ldexp(k int) dd { return dd{ldexp(a.hi, k), ldexp(a.lo, k)} }

// ldexp returns x·2^k like math.Ldexp, but needs only a multiplication if 2^k is a normal number.
func ldexp(x float64, k int) float64 {
	if k < -1022 || k > 1023 {
		return math.Ldexp(x, k)
	}
	return float64(x * math.Float64frombits(uint64(k+1023)<<52))
}

// A scaled is the number m·2^k. With its exponent in an int, it can lie far outside float64's range.
type scaled struct {
	m float64
	k int
}

// unscaled returns x as a scaled.
func unscaled(x float64) scaled { return scaled{m: x} }

// float rounds s to a float64, which may overflow or underflow.
func (s scaled) float() float64 { return ldexp(s.m, s.k) }

// times returns s·x. The exponent of a very large or very small x goes into k, so that m stays in
// range. A factor within 2^±200 skips that work, because m can absorb a few of those.
func (s scaled) times(x float64) scaled {
	if a := math.Abs(x); 0x1p-200 < a && a < 0x1p200 {
		return scaled{m: s.m * x, k: s.k}
	}
	m, k := math.Frexp(x)
	return scaled{m: s.m * m, k: s.k + k}
}

// expLimit bounds the argument of an exponential. e^16384 is about 2^23637, so far out of range that
// the few float64 factors in a formula cannot bring it, or its inverse, back.
//
// The functions of the form x·f(x), where f decays on the left, multiply by max(x, −expLimit)
// in place of x. That makes the result at −Inf a zero.
const expLimit = 16384

// negligibleExp is a binary exponent so low that 2^negligibleExp is lost beside 1, even in a dd.
// Raising a smaller term's exponent to it changes no sum, and keeps the term from being subnormal.
const negligibleExp = -200

// clampToExpLimit limits x to ±expLimit. It returns a NaN unchanged.
func clampToExpLimit(x float64) float64 { return min(max(x, -expLimit), expLimit) }

// exp returns m and k with e^z = m·2^k, where m is between 0.7 and 1.42. It writes z as
// k·ln 2 + r, and takes m = e^r from a polynomial.
func exp(z dd) (m dd, k int) {
	if math.IsNaN(z.hi) {
		return z, 0
	}
	if math.Abs(z.hi) > expLimit {
		z = exact(clampToExpLimit(z.hi))
	}
	n := math.RoundToEven(z.hi * math.Log2E)
	r := twoSum(z.hi-n*ln2Hi, z.lo-n*(math.Ln2-ln2Hi))
	p := expm1Poly(r.hi)
	m = fastTwoSum(1, p)
	return fastTwoSum(m.hi, m.lo+r.lo*m.hi), int(n)
}

// expNegAbs returns e^−|z| as m·2^k, and also the sum 1 + e^−|z|. The sigmoid and its relatives are
// written in terms of these, because neither can overflow.
func expNegAbs(z dd) (m dd, k int, onePlus dd) {
	if z.hi > 0 {
		z = z.neg()
	}
	m, k = exp(z)
	return m, k, m.ldexp(max(k, negligibleExp)).plus(1)
}
