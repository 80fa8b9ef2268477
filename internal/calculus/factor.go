package calculus

import (
	"math"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// This file has the building blocks for the higher derivatives of the smooth activations.
//
// Such a derivative is written as a product of three parts: a constant, a factor of moderate size,
// and an envelope that decays exponentially, such as e^x or sigmoid′(x). Far out in a tail, the
// envelope alone may underflow although the product does not. So one loop computes the envelope
// scaled up, multiplies it by the other two, and scales the product down last.

// A scaledFloat is the number m·2^k. It holds a constant such as beta¹⁵, which may be outside the
// range of a float.
type scaledFloat struct{ m, k float64 }

var one = scaledFloat{m: 1}

// times returns c·vⁿ, with |m| in [1, 2) unless it is 0.
func (c scaledFloat) times(v float64, n int) scaledFloat {
	m, k := math.Frexp(v)
	m, more := math.Frexp(c.m * math.Pow(m, float64(n)))
	return scaledFloat{m: 2 * m, k: c.k + float64(k*n+more-1)}
}

// timesExp returns c·factor·e^(rate·x).
func timesExp(c scaledFloat, factor, x *Term, rate float64) *Term {
	return x.ScaledExp(kernel.Envelope{Factor: factor.Scale(c.m), Power: c.k, Rate: rate})
}

// timesSigmoidSlope returns c·factor·sigmoid′(rate·x).
func timesSigmoidSlope(c scaledFloat, factor, x *Term, rate float64) *Term {
	return x.ScaledSigmoidSlope(kernel.Envelope{Factor: factor.Scale(c.m), Power: c.k, Rate: rate})
}

// sigmoidFactor returns scale·sigmoid⁽ⁿ⁾(z)/sigmoid′(z) for n ≥ 1. The argument halfZ is z/2.
//
// With t = tanh(z/2) and s = 1 − t², that ratio is Σⱼ cⱼ·sʲ·tⁿ⁻¹⁻²ʲ. For example, it is 1 for
// n = 1, −t for n = 2, and t² − s/2 for n = 3. It uses both t and s because a polynomial in t alone
// would cancel in the tails, and one in s alone would cancel near 0.
func sigmoidFactor(n int, halfZ *Term, scale float64) *Term {
	// Start from the coefficients for n = 1, and get those for each order from the order before. The
	// rules are t′ = s/2, s′ = −s·t and sigmoid′ = s/4.
	c := []float64{scale}
	for m := 1; m < n; m++ {
		next := make([]float64, m/2+1)
		for j, v := range c {
			next[j] -= v * float64(j+1)
			if exponent := m - 1 - 2*j; exponent > 0 {
				next[j+1] += v * float64(exponent) / 2
			}
		}
		c = next
	}
	t, s := halfZ.Through(simd.Tanh), halfZ.TimesSlope(simd.TanhGrad, halfZ.Const(1))
	sum, powerOfS := halfZ.Const(c[0]), halfZ.Const(1)
	for _, v := range c[1:] {
		powerOfS = powerOfS.Mul(s)
		sum = powerOfS.MulAdd(halfZ.Const(v), sum.Mul(t.Mul(t)))
	}
	if n%2 == 0 {
		return sum.Mul(t)
	}
	return sum
}

// sigmoidDerivative returns c·sigmoid⁽ⁿ⁾(rate·x) for n ≥ 1.
func sigmoidDerivative(n int, c scaledFloat, x *Term, rate float64) *Term {
	// Moving this sign into c makes the factor's leading coefficient 1, which saves a loop.
	sign := alternating(n - 1)
	factor := sigmoidFactor(n, x.Scale(rate/2), sign)
	return timesSigmoidSlope(scaledFloat{m: sign * c.m, k: c.k}, factor, x, rate)
}

// byDtype returns for32 if x's program computes in float32, and for64 if it computes in float64.
func byDtype(x *Term, for32, for64 float64) float64 {
	if x.IsDouble() {
		return for64
	}
	return for32
}

// fromLoops returns a Function whose value and first derivative are each one loop of package simd.
// The derivatives of order 2 and above come from higher.
func fromLoops(value, grad *simd.Loop, higher Function) Function {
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
