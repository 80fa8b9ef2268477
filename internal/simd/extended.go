package simd

import "math"

// The portable functions need more digits than float64 has, to stay within the
// package's bounds, and more range, to get subnormal results right.

// A dd is the unevaluated sum hi + lo, with |lo| at most half a unit in the
// last place of hi (Dekker's double-length numbers).
type dd struct{ hi, lo float64 }

func exact(x float64) dd { return dd{hi: x} }

func twoSum(a, b float64) dd {
	hi := a + b
	if math.IsInf(hi, 0) {
		return exact(hi)
	}
	v := hi - a
	return dd{hi, (a - (hi - v)) + (b - v)}
}

// normal requires |hi| ≥ |lo|. Past an overflow, lo means nothing.
func normal(hi, lo float64) dd {
	if math.IsInf(hi, 0) || math.IsNaN(lo) {
		return exact(hi)
	}
	sum := hi + lo
	return dd{sum, lo - (sum - hi)}
}

func (a dd) neg() dd { return dd{-a.hi, -a.lo} }

func (a dd) add(b dd) dd {
	s := twoSum(a.hi, b.hi)
	return normal(s.hi, s.lo+a.lo+b.lo)
}

func (a dd) plus(b float64) dd { return a.add(exact(b)) }

func (a dd) mul(b dd) dd {
	hi := float64(a.hi * b.hi) // the conversion forbids fusing
	return normal(hi, math.FMA(a.hi, b.hi, -hi)+a.hi*b.lo+a.lo*b.hi)
}

func (a dd) div(b dd) dd {
	q := a.hi / b.hi
	return normal(q, (math.FMA(-q, b.hi, a.hi)+a.lo-q*b.lo)/b.hi)
}

func (a dd) ldexp(k int) dd { return dd{ldexp(a.hi, k), ldexp(a.lo, k)} }

// ldexp is math.Ldexp, made quick for the usual exponents.
func ldexp(x float64, k int) float64 {
	if k < -1022 || k > 1023 {
		return math.Ldexp(x, k)
	}
	return float64(x * math.Float64frombits(uint64(k+1023)<<52))
}

// A scaled is the number m·2^k.
type scaled struct {
	m float64
	k int
}

func plain(x float64) scaled    { return scaled{m: x} }
func (s scaled) float() float64 { return ldexp(s.m, s.k) }

func (s scaled) times(x float64) scaled {
	if a := math.Abs(x); 0x1p-200 < a && a < 0x1p200 { // a few such factors stay in range
		return scaled{m: s.m * x, k: s.k}
	}
	m, k := math.Frexp(x)
	return scaled{m: s.m * m, k: s.k + k}
}

// expLimit is an argument whose exponential no product of factors brings back
// into range.
const expLimit = 16384

// bounded limits x to ±expLimit, and keeps a NaN.
func bounded(x float64) float64 { return min(max(x, -expLimit), expLimit) }

// exp returns m and k with e^z = m·2^k, and m between 0.7 and 1.42.
func exp(z dd) (m dd, k int) {
	if math.IsNaN(z.hi) {
		return z, 0
	}
	if math.Abs(z.hi) > expLimit {
		z = exact(bounded(z.hi))
	}
	n := math.RoundToEven(z.hi * math.Log2E)
	r := twoSum(z.hi-n*ln2Hi, z.lo-n*(math.Ln2-ln2Hi))
	p := expm1Long(r.hi)
	m = normal(1, p)
	return normal(m.hi, m.lo+r.lo*m.hi), int(n)
}

// decay returns e^−|z|, both as m·2^k and as the sum 1 + e^−|z|.
func decay(z dd) (m dd, k int, onePlus dd) {
	if z.hi > 0 {
		z = z.neg()
	}
	m, k = exp(z)
	return m, k, m.ldexp(max(k, -200)).plus(1)
}
