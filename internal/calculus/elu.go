package calculus

import (
	"math"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// ELU is gamma·x for x > 0, and gamma·alpha·(e^x − 1) elsewhere.
func ELU(alpha, gamma float64) Function {
	return func(n int, x *Term) *Term {
		alpha, gamma := x.Round(alpha), x.Round(gamma)
		product := x.Round(gamma * alpha)
		switch n {
		case 0:
			return x.Through(simd.ELU, gamma, product, alpha).Within(math.Abs(product))
		case 1:
			return x.Slope(simd.ELUGrad, gamma, product, alpha).Within(math.Abs(product))
		default:
			return x.IfPositive(nil, timesExp(one.times(alpha, 1).times(gamma, 1), x.Const(1), x, 1))
		}
	}
}

// CELU is x for x > 0, and alpha·(e^(x/alpha) − 1) elsewhere.
func CELU(alpha float64) Function {
	return func(n int, x *Term) *Term {
		alpha := x.Round(alpha)
		switch n {
		case 0:
			return x.Through(simd.CELU, alpha, 1/alpha).Within(alpha)
		case 1:
			return x.Slope(simd.CELUGrad, alpha, 1/alpha).Within(alpha)
		}
		c, argument := one.times(alpha, 1-n), x
		// The derivative is alpha¹⁻ⁿ·e^(x/alpha). The exponential magnifies any rounding error in
		// its argument, so 1/alpha is passed as the sum of two floats, rate + low. For an alpha
		// beyond 2^±60, one of the two might leave the range of a float32. Then x is first divided
		// by alpha's power of 2, and only alpha's mantissa remains.
		if parts := one.times(alpha, 1); math.Abs(parts.k) > 60 {
			argument, alpha = x.Div(x.Const(math.Exp2(parts.k))), parts.m
		}
		rate := x.Round(1 / alpha)
		low := math.FMA(-rate, alpha, 1) / alpha
		return x.IfPositive(nil, argument.ScaledExp(kernel.Envelope{Factor: x.Const(c.m), Power: c.k, Rate: rate, RateLow: low}))
	}
}
