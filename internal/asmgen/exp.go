package asmgen

import "math"

// This file holds the exponential and the logarithm that recipes build on.

// ln2 is a string, so that format.split can take more digits from it than a float64 has.
const ln2 = "0.693147180559945309417232121458176568"

// An exponent is the argument hi − excess of an exponential. The excess is the
// rounding error of a computed hi, which e^hi would magnify |hi| times. It is
// nil where hi is exact.
type exponent struct{ hi, excess *expr }

// exactly returns z as an exponent that has no rounding error.
func exactly(z *expr) exponent { return exponent{hi: z} }

// product returns the rounded a·b, together with its rounding error. The type exponent holds the two,
// even where the product is not the argument of an exponential.
func product(a, b *expr) exponent {
	hi := a.mul(b)
	return exponent{hi: hi, excess: fnma(a, b, hi)}
}

// square returns factor·a² with its rounding error, for a factor such that factor·a is exact. Both
// parts are offset by a negligible amount. Without that, the excess of a small a would be
// subnormal, which takes Intel's cores 40 times as long.
func (f format) square(a *expr, factor float64) exponent {
	scaled := a
	if factor != 1 {
		scaled = a.mul(num(factor))
	}
	hi := fma(scaled, a, num(math.Ldexp(factor, -f.mantissa-16)))
	return exponent{hi: hi, excess: fnma(scaled, a, hi)}
}

// rounder returns a constant so large that adding it to a number rounds that number to an integer k.
// The low bits of the sum are then the exponent field of 2^(k + n).
func (f format) rounder(n int) *expr {
	return num(math.Ldexp(1.5, f.mantissa) + float64(f.bias+n))
}

// exp returns s and p with 2^n·e^z = s·(1 + p), where s is a power of 2,
// −0.3 < p < 0.42, and rounder is f.rounder(n). The caller bounds z so that s is
// a normal number or 0.
//
// It is Cody and Waite's reduction z = k·ln 2 + r, with a polynomial for e^r − 1.
func (f format) exp(z exponent, rounder *expr) (s, p *expr) {
	sum := fma(z.hi, num(math.Log2E), rounder)
	return f.exponentField(sum), f.reduced(z, sum.sub(rounder))
}

// exponentField returns the power of 2 that a sum with a rounder stands for, by shifting the sum's
// low bits into the exponent field.
func (f format) exponentField(sum *expr) *expr { return sum.shl(f.mantissa) }

// remainder returns z − k·ln 2, for the integer k that is nearest to z/ln 2.
func (f format) remainder(z exponent, k *expr) *expr {
	hi, lo := f.split(ln2, 0)
	r := fnma(k, num(hi), z.hi) // exact
	if z.excess == nil {
		return fnma(k, num(lo), r)
	}
	return r.sub(fma(k, num(lo), z.excess))
}

// reduced returns e^r − 1 for r = z − k·ln 2. A recipe may be split into passes at r.
func (f format) reduced(z exponent, k *expr) *expr {
	return f.smallExpm1(cut(f.remainder(z, k)))
}

// smallExpm1 returns e^r − 1 for |r| ≤ ln(2)/2.
func (f format) smallExpm1(r *expr) *expr { return fma(poly(r, f.expPoly).mul(r), r, r) }

// quarterStepExp is exp for float32, with a k that is a multiple of 1/4 and a rounder from
// quarterRounder. Its r is a quarter as large, which saves two terms of the polynomial. s is 2^k,
// whose digits come from a table of four entries in a register.
func quarterStepExp(z exponent, rounder *expr) (s, p *expr) {
	// The shift leaves the exponent of 2^k in place, with the number of quarters in the two bits
	// below it. Each entry cancels those two bits, and supplies the mantissa.
	quarterShift, entries := single.mantissa-2, &expr{op: opConst}
	for j := range entries.four {
		mantissa := math.Float32bits(float32(math.Exp2(float64(j)/4))) ^ math.Float32bits(1)
		entries.four[j] = mantissa ^ uint32(j)<<quarterShift
	}
	sum := fma(z.hi, num(math.Log2E), rounder)
	r := cut(single.remainder(z, sum.sub(rounder)))
	return node(opXor, node(opPermute, entries, sum), sum.shl(quarterShift)), fma(poly(r, quarterExpPoly32).mul(r), r, r)
}

// quarterRounder is single.rounder(n) for quarterStepExp. Its last place is 1/4.
func quarterRounder(n int) *expr {
	return num(math.Ldexp(1.5, single.mantissa-2) + float64(single.bias+n))
}

// wideExp returns the integer k and the m near 1 with e^z = m·2^k, for any z. It
// stops at e^±16384, which no factor brings back into range.
func (f format) wideExp(z exponent) (k, m *expr) {
	const limit = 16384
	z = exponent{hi: z.hi.atLeast(num(-limit)).atMost(num(limit)), excess: keep(z.hi.abs().less(num(limit)), z.excess)}
	k = fma(z.hi, num(math.Log2E), f.rounder(0)).sub(f.rounder(0))
	return k, f.reduced(z, k).add(num(1))
}

// ldexp returns v·2^n for an integer n of any size. It multiplies by two powers of 2 in turn, since
// 2^n itself may be out of range. For an extreme n those powers are 0 or +Inf.
func (f format) ldexp(v, n *expr) *expr {
	n = n.atLeast(num(float64(-2 * f.bias))).atMost(num(float64(2*f.bias + 2)))
	half := fma(n, num(0.5), f.rounder(0))
	rest := n.sub(half.sub(f.rounder(0))).add(f.rounder(0))
	return underflowMul(underflowMul(v, f.exponentField(half)), f.exponentField(rest))
}

// log returns log(x) + small, for a positive and normal x.
//
// It writes x as 2^k·(1 + u), with u exact and in [−1/4, 1/2).
func (f format) log(x, small *expr) *expr {
	m := node(opOr, node(opAndNot, num(math.Inf(-1)), x), num(1))
	large := num(1.5).lessEq(m)
	u := fma(m, choose(large, num(0.5), num(1)), num(-1))
	biased := node(opOr, x.shr(f.mantissa), pow2(f.mantissa))
	k := biased.sub(num(math.Ldexp(1, f.mantissa) + float64(f.bias))).add(keep(large, num(1)))
	hi, lo := f.split(ln2, 0)
	rest := fma(u, poly(u, f.logPoly).mul(u), fma(k, num(lo), small))
	return fma(k, num(hi), u.add(rest))
}

// expFloor returns the argument at which a lifted exponential becomes exactly 0: about −130 for
// float32, and −1042 for float64. Recipes clamp their arguments to it.
func (f format) expFloor() float64 { return -float64(f.bias+f.lift) * math.Ln2 }

// lifted returns 2^lift·e^z, for expFloor ≤ z ≤ 40.
func (f format) lifted(z exponent) *expr {
	s, p := f.exp(z, f.rounder(f.lift))
	return fma(p, s, s)
}

// negAbsExponent returns −|x|, clamped to at least expFloor.
func (f format) negAbsExponent(x *expr) exponent {
	z := x.negAbs()
	return exactly(f.guard(z.atLeast(num(f.expFloor())), z))
}

// underflowMul returns v·scale, for a product that may well underflow. It is a fused multiply-add
// with −0, which gives the same result as a multiplication. AMD's multiplier and divider are slow
// when a result underflows, and its fused multiply-add is not.
func underflowMul(v, scale *expr) *expr {
	if scale.isOne() {
		return v
	}
	return fma(v, scale, signBit())
}

// unlift divides 2^lift out of a result.
func (f format) unlift(e *expr) *expr { return underflowMul(e, pow2(-f.lift)) }

// unliftBesideOne divides 2^lift out of a value that is going to be added to a number near 1. It
// also adds 2^−lift, which is lost in that sum but keeps the value from being subnormal.
func (f format) unliftBesideOne(e *expr) *expr {
	return f.guard(fma(e, pow2(-f.lift), pow2(-f.lift)), e)
}

// saturated is an argument z beyond which 1 + e^−z rounds to 1 in any format.
const saturated = 40

// expm1 returns e^z − 1 for z ≤ 0.
func (f format) expm1(z *expr) *expr {
	s, p := f.exp(exactly(z.atLeast(num(-saturated))), f.rounder(0))
	return fma(p, s, s.sub(num(1)))
}

// log1pExp returns 2^lift·log(1 + e^z) for expFloor ≤ z ≤ 0.
//
// With e = e^z, it writes 1 + e as 2^k·(1 + u), k being 0 or 1 and u exact and
// in [−1/4, 1/2]. The rounding error of e comes back in through the
// logarithm's slope 1/(1 + e), for which a straight line is good enough.
func (f format) log1pExp(z exponent) *expr {
	s, p := f.exp(z, f.rounder(f.lift))
	e := fma(p, s, s)
	lost := fma(p, s, s.sub(e)).mul(fnma(e, num(math.Ldexp(0.57, -f.lift)), num(1)))

	e, lost = cut(e), cut(lost)
	large := pow2(f.lift - 1).less(e)
	u := choose(large, fma(e, num(0.5), num(-math.Ldexp(0.5, f.lift))), e)
	k := keep(large, pow2(f.lift))
	hi, lo := f.split(ln2, 0)

	v := f.unliftBesideOne(u)
	rest := fma(u, poly(v, f.logPoly).mul(v), fma(k, num(lo), lost))
	return fma(k, num(hi), u.add(rest))
}

// liftedSigmoid returns 2^lift·e^z/(1 + e^z) as a fraction, for expFloor ≤ z ≤ saturated.
//
// It writes e^z as s·(c + r)/(c − r), with c = r·coth(r/2). c is an even function of r, so its polynomial
// needs half as many terms as one for e^r. The quotient costs nothing more, because it merges with the
// sigmoid's own division.
func (f format) liftedSigmoid(z exponent) (above, below *expr) {
	rounder := f.rounder(f.lift)
	sum := fma(z.hi, num(math.Log2E), rounder)
	r := cut(f.remainder(z, sum.sub(rounder)))
	r2 := f.square(r, 1).hi
	c := fma(poly(r2, f.cothPoly), r2, num(2))
	above = f.exponentField(sum).mul(c.add(r))
	return above, c.sub(fnma(above, pow2(-f.lift), r))
}

// logisticShift returns the exponent of the power of 2 that overOnePlusExp divides out of a large
// e^z. It is enough to keep the quotient from underflowing for any z up to expCeiling.
func (f format) logisticShift() int { return (f.bias + 1) * 3 / 4 }

// expCeiling returns the largest argument of overOnePlusExp. Its exponential is about the format's
// largest number to the power 1.5.
func (f format) expCeiling() float64 { return float64(f.bias+(f.bias+1)/2) * math.Ln2 }

// overOnePlusExp returns n/(1 + e^z) for −saturated ≤ z ≤ expCeiling. It is slower than liftedSigmoid,
// but more exact, and never rounds the sigmoid itself.
//
// Where e^z nears overflow, the denominator is scaled down, and then the quotient.
// With e^z = s·(1 + p), the denominator is s·p + s + 1. The smaller of s and 1 is added first, so that
// only the last addition has a rounding error that matters.
func (f format) overOnePlusExp(n *expr, z exponent) *expr {
	large := f.rescaledWhere(num(float64(f.bias-8) * math.Ln2).less(z.hi))
	rounder := choose(large, f.rounder(-f.logisticShift()), f.rounder(0))
	one := f.guard(f.exponentField(rounder), num(1))
	s, p := f.exp(z, rounder)
	return underflowMul(n.div(fma(p, s, node(opMinPower, s, one)).add(node(opMaxPower, s, one))), one)
}
