package simd

import "math"

// The loops of x times a function that is built on the sigmoid. A Grad is g times the slope.
var (
	// SiLU is x·sigmoid(x).
	SiLU     = valueLoop(silu32, silu64, func(x float64, _ scalarParams) scaled { return swish(x, 1) })
	SiLUGrad = gradLoop(siluGrad32, siluGrad64, func(x float64, _ scalarParams) scaled { return swishGrad(x, 1) })

	// Swish is x·sigmoid(beta·x), given beta > 0 and 1/beta.
	Swish     = valueLoop(swish32, nil, func(x float64, p scalarParams) scaled { return swish(x, p.first) })
	SwishGrad = gradLoop(swishGrad32, nil, func(x float64, p scalarParams) scaled { return swishGrad(x, p.first) })

	// Mish is x·tanh(softplus(x)).
	Mish = valueLoop(quickMish[float32], quickMish[float64], func(x float64, _ scalarParams) scaled {
		m, k, e, d := mishParts(x)
		return scaled{m: m.mul(e.plus(2)).div(d).hi, k: k}.times(max(x, -expLimit))
	})
	MishGrad = gradLoop(mishGrad32, nil, func(x float64, _ scalarParams) scaled {
		x = min(bounded(x), mishLimit)
		m, k, e, d := mishParts(x)
		return scaled{m: e.plus(1).mul(exact(4 * x)).div(d).add(e.plus(2)).mul(m).div(d).hi, k: k}
	})

	// MishFactor is Mish's second derivative over e^min(x, −2x), given e^−|x| for g.
	MishFactor = newLoop(mishFactor[float32], mishFactor[float64])
)

func swish(x, beta float64) scaled {
	if math.IsInf(x, -1) {
		return plain(math.Copysign(0, -1))
	}
	return sigmoid(exact(beta).mul(exact(x))).times(x)
}

func swishGrad(x, beta float64) scaled {
	z := exact(beta).mul(exact(-math.Abs(x)))
	if z.hi < -expLimit {
		z = exact(-expLimit)
	}
	return swishSlope(x, z, z)
}

// swishSlope returns the derivative of x·sigmoid(z(x)) for an odd z, given −|z|
// and u = −|x|·z′.
func swishSlope(x float64, z, u dd) scaled {
	m, k, onePlus := decay(z)
	return reflected(x, m.mul(onePlus.add(u)).div(onePlus.mul(onePlus)), k)
}

// reflected returns the derivative at x of a function with y(x) − y(−x) = x, given
// the derivative m·2^k at −|x|.
func reflected(x float64, m dd, k int) scaled {
	if x > 0 {
		return plain(m.ldexp(max(k, -200)).neg().plus(1).hi)
	}
	return scaled{m: m.hi, k: k}
}

// mishLimit is where Mish's second factor and its derivative are 1.
const mishLimit = 40

// mishParts returns e = e^x, also as m·2^k, and d = e² + 2e + 2. Then
// tanh(softplus(x)) is e·(e + 2)/d, and its derivative is 4e·(e + 1)/d².
func mishParts(x float64) (m dd, k int, e, d dd) {
	m, k = exp(exact(min(x, mishLimit)))
	e = m.ldexp(max(k, -200))
	return m, k, e, e.mul(e.plus(2)).plus(2)
}

func mishFactor[T Float](dst, x, g, _ []T, _ params[T]) {
	for i := range dst {
		// a/b is e^x, and neither is above 1.
		v, a, b := bounded(float64(x[i])), choose(x[i] > 0, 1, float64(g[i])), choose(x[i] > 0, float64(g[i]), 1)
		d := a*a + 2*b*(a+b)
		dst[i] = T((v*(8*b*b*(a+b)-a*a*(12*b+8*a)) + 8*(a+b)*d) / (d * d * d))
	}
}
