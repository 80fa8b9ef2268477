package simd

import "math"

// The loops of the exponential linear units. A loop named Grad is g times the function's derivative,
// and takes the same parameters as the function.
var (
	// ELU is gamma·alpha·(e^x − 1) for x < 0, and gamma·x elsewhere. Its parameters are gamma,
	// gamma·alpha and alpha.
	ELU = valueLoop(elu32, nil, func(x float64, p scalarParams) scaled {
		gamma, alpha := p.first, p.third
		if x >= 0 {
			return unscaled(gamma * x)
		}
		return unscaled(1).times(alpha).times(gamma).times(math.Expm1(x))
	})
	ELUGrad = gradLoop(eluGrad32, nil, func(x float64, p scalarParams) scaled {
		gamma, alpha := p.first, p.third
		if x > 0 {
			return unscaled(gamma)
		}
		m, k := exp(exact(x))
		return scaled{m: m.hi, k: k}.times(alpha).times(gamma)
	})

	// CELU is x for x > 0, and alpha·(e^(x/alpha) − 1) elsewhere. Its parameters are alpha and 1/alpha.
	CELU     = valueLoop(celu32, nil, func(x float64, p scalarParams) scaled { return celu(x, p.first) })
	CELUGrad = gradLoop(celuGrad32, nil, func(x float64, p scalarParams) scaled {
		if x > 0 {
			return unscaled(1)
		}
		m, k := exp(quotient(x, p.first))
		return scaled{m: m.hi, k: k}
	})
)

// celu is the extended form of CELU.
func celu(x, alpha float64) scaled {
	z := quotient(x, alpha)
	switch {
	case x > 0 || math.Abs(z.hi) < 0x1p-60: // For so small a z, alpha·(e^z − 1) rounds to x.
		return unscaled(x)
	case z.hi > 0.5: // alpha is negative, and e^z may overflow although the result does not.
		m, k := exp(z)
		return scaled{m: m.plus(-ldexp(1, -k)).hi, k: k}.times(alpha)
	default:
		return unscaled(alpha * math.Expm1(z.hi))
	}
}

// quotient returns a/b as a dd. It divides by b's mantissa, so that a tiny b cannot make the
// remainder of the division underflow.
func quotient(a, b float64) dd {
	m, k := math.Frexp(b)
	return exact(ldexp(a, -k)).div(exact(m))
}
