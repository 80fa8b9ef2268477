package calculus

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// Each function in this file has the form x·t(x), so its nth derivative is x·t⁽ⁿ⁾ + n·t⁽ⁿ⁻¹⁾. That
// is computed as a factor times a decaying envelope, as factor.go describes.
//
// The factor grows with x, and at x = ±Inf the product would be Inf·0, which is NaN. So x is
// clamped within the factor. Each clamp lies so far out that the result has already underflowed to
// 0, and it changes no other result.

// Swish is x·sigmoid(beta·x).
func Swish(beta float64) Function {
	return func(n int, x *Term) *Term {
		switch beta := x.Round(beta); {
		case beta < 0:
			return Swish(-beta)(n, x.Scale(-1)).Scale(alternating(n + 1))
		case beta == 0:
			return Identity(n, x).Scale(0.5)
		case n >= 2:
			half := x.Scale(beta / 2)
			factor := half.Clamp(-8192, 8192).MulAdd(sigmoidFactor(n, half, 2), sigmoidFactor(n-1, half, float64(n)))
			return timesSigmoidSlope(one.times(beta, n-1), factor, x, beta)
		case beta == 1:
			return fromLoops(simd.SiLU, simd.SiLUGrad, nil)(n, x)
		case n == 0:
			return x.Through(simd.Swish, beta, 1/beta).Within(beta)
		default:
			return x.Slope(simd.SwishGrad, beta, 1/beta).Within(beta)
		}
	}
}

// Mish is x·t, with t = tanh(softplus(x)).
//
// With e = e^x and d = e² + 2e + 2, t is 1 − 2/d, and t⁽ⁿ⁾ is e·Pₙ(e)/dⁿ⁺¹ for a polynomial Pₙ,
// starting from P₁ = 4 + 4e. For x > 0 the powers of e could overflow, so the polynomials are
// reversed and evaluated at e^−x. The envelope is then e^−2x, where for x ≤ 0 it is e^x.
var Mish = fromLoops(simd.Mish, simd.MishGrad, func(n int, x *Term) *Term {
	d := polynomial{2, 2, 1}
	var before polynomial
	p := polynomial{4, 4}
	for k := 1; k < n; k++ {
		// (e·P/dᵏ⁺¹)′ = e·((e·P)′·d − (k + 1)·e·P·d′)/dᵏ⁺²
		ep := append(polynomial{0}, p...)
		before, p = p, polynomial{}.plus(1, ep.derivative(), d).plus(-float64(k+1), ep, d.derivative())
	}

	e := x.Abs().Scale(-1).Through(simd.Exp)
	factor := x.MishFactor(e) // Order 2 has a loop of its own for this factor.
	if n > 2 {
		numerator := x.Clamp(-2048, 2048).MulAdd(p.evalReversedWhere(x, e), polynomial{}.plus(float64(n), before, d).evalReversedWhere(x, e))
		factor = numerator.Div(power(d.evalReversedWhere(x, e), n+1))
	}
	return timesExp(one, factor, x.IfPositive(x.Scale(-2), x), 1)
})

// GELU is x·Φ(x), where Φ is the standard normal distribution function. Its nth derivative is
// (−1)ⁿ·(Heₙ₋₂(x) − Heₙ(x))·φ(x), where φ is the normal density and Heₙ are the probabilists'
// Hermite polynomials. For example, the second derivative is (2 − x²)·φ(x).
var GELU = fromLoops(simd.GELU, simd.GELUGrad, func(n int, x *Term) *Term {
	hermite := []polynomial{{1}, {0, 1}}
	for k := 1; k < n; k++ {
		hermite = append(hermite, polynomial{}.plus(1, hermite[k], hermite[1]).plus(-float64(k), hermite[k-1], hermite[0]))
	}
	c := alternating(n) / math.Sqrt(2*math.Pi)
	p := polynomial{}.plus(c, hermite[n-2], hermite[0]).plus(-c, hermite[n], hermite[0])
	x = x.Clamp(-64, 64)
	return timesExp(one, p.evalEvenOrOdd(x), x.Mul(x), -0.5)
})

// GELUTanh is x·sigmoid(z), where z is a cubic in x. Its higher derivatives come from the chain
// rule, on the jet of z.
var GELUTanh = fromLoops(simd.GELUTanh, simd.GELUTanhGrad, func(n int, x *Term) *Term {
	limit := byDtype(x, 14, 30)
	x = x.Clamp(-limit, limit)
	z := jetOfX(Derivative{Order: n}, x)
	for k, p := 0, (polynomial{0, simd.GELULinear, 0, simd.GELUCubic}); k <= min(n, 3); k, p = k+1, p.derivative() {
		z.entries[k] = p.evalEvenOrOdd(x)
	}
	// t[k] is the kth derivative of sigmoid(z) in x, divided by the envelope sigmoid′(z). t[0] is
	// meaningless, and is not used.
	t := z.Apply(func(k int, z *Term) *Term { return sigmoidFactor(max(k, 1), z.Scale(0.5), 1) }).entries
	return timesSigmoidSlope(one, x.MulAdd(t[n], t[n-1].Scale(float64(n))), z.value(), 1)
})
