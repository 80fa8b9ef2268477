package simd

import "math"

// The loops of the functions that multiply x by a sigmoid or a similar gate. A loop named Grad is g
// times the function's derivative, and takes the same parameters as the function.
var (
	// SiLU is x·sigmoid(x).
	SiLU     = valueLoop(silu32, silu64, func(x float64, _ scalarParams) scaled { return swish(x, 1) })
	SiLUGrad = gradLoop(siluGrad32, siluGrad64, func(x float64, _ scalarParams) scaled { return swishGrad(x, 1) })

	// Swish is x·sigmoid(beta·x), for beta > 0. Its parameters are beta and 1/beta.
	Swish     = valueLoop(swish32, nil, func(x float64, p scalarParams) scaled { return swish(x, p.first) })
	SwishGrad = gradLoop(swishGrad32, nil, func(x float64, p scalarParams) scaled { return swishGrad(x, p.first) })

	// Mish is x·tanh(softplus(x)).
	Mish = valueLoop(fastMish[float32], fastMish[float64], func(x float64, _ scalarParams) scaled {
		m, k, e, d := mishParts(x)
		return scaled{m: m.mul(e.plus(2)).div(d).hi, k: k}.times(max(x, -expLimit))
	})
	MishGrad = gradLoop(mishGrad32, nil, func(x float64, _ scalarParams) scaled {
		x = min(clampToExpLimit(x), mishLimit)
		m, k, e, d := mishParts(x)
		return scaled{m: e.plus(1).mul(exact(4 * x)).div(d).add(e.plus(2)).mul(m).div(d).hi, k: k}
	})

	// MishFactor is Mish″(x)/e^min(x, −2x): the second derivative without its exponential decay.
	// The input g must hold e^−|x|.
	MishFactor = newLoop(mishFactor[float32], mishFactor[float64])
)

// swish is the extended form of Swish.
func swish(x, beta float64) scaled {
	if math.IsInf(x, -1) {
		return unscaled(math.Copysign(0, -1))
	}
	return sigmoid(exact(beta).mul(exact(x))).times(x)
}

// swishGrad is the extended form of Swish's derivative.
func swishGrad(x, beta float64) scaled {
	z := exact(beta).mul(exact(-math.Abs(x)))
	if z.hi < -expLimit {
		z = exact(-expLimit)
	}
	return swishSlope(x, z, z)
}

// swishSlope returns the derivative of x·sigmoid(z(x)), for an odd, increasing function z(x).
// The arguments z and u are the values of z(x) and x·z′(x) at −|x|.
func swishSlope(x float64, z, u dd) scaled {
	m, k, onePlus := expNegAbs(z)
	return reflected(x, m.mul(onePlus.add(u)).div(onePlus.mul(onePlus)), k)
}

// reflected returns f(x) for a function with f(x) + f(−x) = 1, given f(−|x|) = m·2^k. Φ is such a
// function, and so are the derivatives of GELU and Swish.
func reflected(x float64, m dd, k int) scaled {
	if x > 0 {
		return unscaled(m.ldexp(max(k, negligibleExp)).neg().plus(1).hi)
	}
	return scaled{m: m.hi, k: k}
}

// mishLimit is an x from which tanh(softplus(x)) and Mish's derivative both round to 1. Clamping x to
// it keeps the powers of e^x from overflowing.
const mishLimit = 40

// mishParts returns e = e^x, both as m·2^k and as a dd for use in sums, and d = e² + 2e + 2.
// In those terms tanh(softplus(x)) is e·(e + 2)/d, and its derivative is 4e·(e + 1)/d².
func mishParts(x float64) (m dd, k int, e, d dd) {
	m, k = exp(exact(min(x, mishLimit)))
	e = m.ldexp(max(k, negligibleExp))
	return m, k, e, e.mul(e.plus(2)).plus(2)
}

func mishFactor[T Float](dst, x, g, _ []T, _ params[T]) {
	for i := range dst {
		// Write e^x as a/b, where neither a nor b is above 1, so that no power of them overflows.
		v, a, b := clampToExpLimit(float64(x[i])), choose(x[i] > 0, 1, float64(g[i])), choose(x[i] > 0, float64(g[i]), 1)
		d := a*a + 2*b*(a+b)
		dst[i] = T((v*(8*b*b*(a+b)-a*a*(12*b+8*a)) + 8*(a+b)*d) / (d * d * d))
	}
}
