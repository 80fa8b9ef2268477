package calculus

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// Each function here is x·t(x), whose nth derivative is x·t⁽ⁿ⁾ + n·t⁽ⁿ⁻¹⁾. Inside a
// factor, x stops where the envelope is 0, so that the infinities give 0 too.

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
			return smooth(simd.SiLU, simd.SiLUGrad, nil)(n, x)
		case n == 0:
			return x.Through(simd.Swish, beta, 1/beta).Within(beta)
		default:
			return x.Slope(simd.SwishGrad, beta, 1/beta).Within(beta)
		}
	}
}

// Mish is x·t, with t = tanh(softplus(x)).
//
// With e = e^x and d = e² + 2e + 2, t⁽ⁿ⁾ is e·Pₙ(e)/dⁿ⁺¹. For x > 0 the polynomials
// are reversed, and take e^−x.
var Mish = smooth(simd.Mish, simd.MishGrad, func(n int, x *Term) *Term {
	d := polynomial{2, 2, 1}
	var before polynomial
	p := polynomial{4, 4}
	for k := 1; k < n; k++ {
		// (e·P/dᵏ⁺¹)′ = e·((e·P)′·d − (k + 1)·e·P·d′)/dᵏ⁺²
		ep := append(polynomial{0}, p...)
		before, p = p, polynomial{}.plus(1, ep.derivative(), d).plus(-float64(k+1), ep, d.derivative())
	}

	e := x.Abs().Scale(-1).Through(simd.Exp)
	factor := x.MishFactor(e) // the same for n = 2, in one loop
	if n > 2 {
		top := x.Clamp(-2048, 2048).MulAdd(p.reversedWhere(x, e), polynomial{}.plus(float64(n), before, d).reversedWhere(x, e))
		factor = top.Div(power(d.reversedWhere(x, e), n+1))
	}
	return decay(one, factor, x.IfPositive(x.Scale(-2), x), 1)
})

// GELU is x·Φ(x). With Hermite's polynomials, its nth derivative is
// (−1)ⁿ·(Heₙ₋₂ − Heₙ)·φ(x).
var GELU = smooth(simd.GELU, simd.GELUGrad, func(n int, x *Term) *Term {
	hermite := []polynomial{{1}, {0, 1}}
	for k := 1; k < n; k++ {
		hermite = append(hermite, polynomial{}.plus(1, hermite[k], hermite[1]).plus(-float64(k), hermite[k-1], hermite[0]))
	}
	c := alternating(n) / math.Sqrt(2*math.Pi)
	p := polynomial{}.plus(c, hermite[n-2], hermite[0]).plus(-c, hermite[n], hermite[0])
	x = x.Clamp(-64, 64)
	return decay(one, p.withParity(x), x.Mul(x), -0.5)
})

// GELUTanh is x·sigmoid(z), where z is a cubic in x.
var GELUTanh = smooth(simd.GELUTanh, simd.GELUTanhGrad, func(n int, x *Term) *Term {
	limit := byDtype(x, 14, 30)
	x = x.Clamp(-limit, limit)
	z := variable(Derivative{Order: n}, x)
	for k, p := 0, (polynomial{0, simd.GELULinear, 0, simd.GELUCubic}); k <= min(n, 3); k, p = k+1, p.derivative() {
		z.terms[k] = p.withParity(x)
	}
	t := z.Apply(func(k int, z *Term) *Term { return sigmoidFactor(max(k, 1), z.Scale(0.5), 1) }).terms // whose value is not used
	return timesSigmoidSlope(one, x.MulAdd(t[n], t[n-1].Scale(float64(n))), z.value(), 1)
})
