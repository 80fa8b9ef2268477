package calculus

import (
	"math"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// A higher derivative is a constant, times a bounded factor, times an envelope
// that decays exponentially. The envelope's loop multiplies the three and only then
// lets the result underflow, so the tails keep their digits.

// A coefficient is the number m·2^k, which may be outside the range of a float.
type coefficient struct{ m, k float64 }

var one = coefficient{m: 1}

// times returns c·v^n.
func (c coefficient) times(v float64, n int) coefficient {
	m, k := math.Frexp(v)
	m, more := math.Frexp(c.m * math.Pow(m, float64(n)))
	return coefficient{m: 2 * m, k: c.k + float64(k*n+more-1)}
}

// decay returns c·factor·e^(rate·x).
func decay(c coefficient, factor, x *Term, rate float64) *Term {
	return x.ScaledExp(kernel.Envelope{Factor: factor.Scale(c.m), Power: c.k, Rate: rate})
}

// timesSigmoidSlope returns c·factor·sigmoid′(rate·x).
func timesSigmoidSlope(c coefficient, factor, x *Term, rate float64) *Term {
	return x.ScaledSigmoidSlope(kernel.Envelope{Factor: factor.Scale(c.m), Power: c.k, Rate: rate})
}

// sigmoidFactor returns scale·sigmoid⁽ⁿ⁾(z)/sigmoid′(z) for n ≥ 1, given z/2.
//
// With t = tanh(z/2) and s = 1 − t², it is a sum of cⱼ·sʲ·tⁿ⁻¹⁻²ʲ. A polynomial in
// t alone would cancel in the tails, and one in s alone near 0.
func sigmoidFactor(n int, half *Term, scale float64) *Term {
	c := []float64{scale}
	for m := 1; m < n; m++ {
		next := make([]float64, m/2+1)
		for j, v := range c {
			next[j] -= v * float64(j+1)
			if power := m - 1 - 2*j; power > 0 {
				next[j+1] += v * float64(power) / 2
			}
		}
		c = next
	}
	t, s := half.Through(simd.Tanh), half.TimesSlope(simd.TanhGrad, half.Const(1))
	sum, power := half.Const(c[0]), half.Const(1)
	for _, v := range c[1:] {
		power = power.Mul(s)
		sum = power.MulAdd(half.Const(v), sum.Mul(t.Mul(t)))
	}
	if n%2 == 0 {
		return sum.Mul(t)
	}
	return sum
}

// sigmoidDerivative returns c·sigmoid⁽ⁿ⁾(rate·x) for n ≥ 1.
func sigmoidDerivative(n int, c coefficient, x *Term, rate float64) *Term {
	sign := alternating(n - 1) // which makes the leading coefficient 1, and saves a loop
	factor := sigmoidFactor(n, x.Scale(rate/2), sign)
	return timesSigmoidSlope(coefficient{m: sign * c.m, k: c.k}, factor, x, rate)
}

// byDtype returns the one of two values that is for x's dtype.
func byDtype(x *Term, single, double float64) float64 {
	if x.IsDouble() {
		return double
	}
	return single
}

// smooth returns the Function that has loops for its value and its gradient, and
// gets the orders from 2 on from higher.
func smooth(value, grad *simd.Loop, higher Function) Function {
	return func(n int, x *Term) *Term {
		switch n {
		case 0:
			return x.Through(value)
		case 1:
			return x.Slope(grad)
		default:
			return higher(n, x)
		}
	}
}
