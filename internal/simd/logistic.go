package simd

import "math"

// The loops of the sigmoid, of its integral Softplus, and of other S-shaped functions. A loop named
// Grad is g times the function's derivative, and takes the same parameters as the function.
var (
	// Softplus is log(1 + e^x).
	Softplus     = valueLoop(softplus32, nil, func(x float64, _ scalarParams) scaled { return softplus(x, 1) })
	SoftplusGrad = gradLoop(sigmoid32, sigmoid64, func(x float64, _ scalarParams) scaled { return sigmoid(exact(x)) })

	// SoftplusBeta is Softplus(beta·x)/beta. Its parameters are beta and 1/beta.
	SoftplusBeta     = valueLoop(softplusBeta32, nil, func(x float64, p scalarParams) scaled { return softplus(x, p.first) })
	SoftplusBetaGrad = gradLoop(softplusBetaGrad32, nil, func(x float64, p scalarParams) scaled {
		return sigmoid(exact(p.first).mul(exact(x)))
	})

	// LogSigmoid is −log(1 + e^−x).
	LogSigmoid     = valueLoop(logSigmoid32, nil, func(x float64, _ scalarParams) scaled { return softplus(-x, 1).times(-1) })
	LogSigmoidGrad = gradLoop(logSigmoidGrad32, logSigmoidGrad64, func(x float64, _ scalarParams) scaled { return sigmoid(exact(-x)) })

	// Sigmoid is 1/(1 + e^−x).
	Sigmoid     = valueLoop(sigmoid32, sigmoid64, func(x float64, _ scalarParams) scaled { return sigmoid(exact(x)) })
	SigmoidGrad = gradLoop(sigmoidGrad32, sigmoidGrad64, func(x float64, _ scalarParams) scaled { return sigmoidSlope(exact(x)) })

	// ScaledSigmoidGrad is g·2^p1·sigmoid′(p0·x), for p0 > 0 and an integer p1. No intermediate value
	// underflows, although the result may.
	ScaledSigmoidGrad = gradLoop(nil, nil, func(x float64, p scalarParams) scaled {
		s := sigmoidSlope(exact(p.first).mul(exact(x)))
		return scaled{m: s.m, k: s.k + int(p.second)}
	})

	// Tanh is the hyperbolic tangent.
	Tanh     = valueLoop(fastTanh[float32], fastTanh[float64], func(x float64, _ scalarParams) scaled { return unscaled(tanh(x)) })
	TanhGrad = gradLoop(fastTanhGrad[float32], fastTanhGrad[float64], func(x float64, _ scalarParams) scaled {
		return sigmoidSlope(exact(2 * x)).times(4)
	})

	// Softsign is x/(1 + |x|). SoftsignGradGrad is g times its second derivative.
	Softsign         = newLoop(softsign[float32], softsign[float64])
	SoftsignGrad     = newLoop(softsignGrad[float32], softsignGrad[float64])
	SoftsignGradGrad = newLoop(softsignGradGrad[float32], softsignGradGrad[float64])
)

// softplus is the extended form of SoftplusBeta: max(x, 0) + log(1 + e)/beta, with e = e^−|beta·x|.
// The logarithm equals 2·atanh(t) for t = e/(2 + e). Since t ≤ 1/3, atanh's Taylor series converges quickly.
func softplus(x, beta float64) scaled {
	m, k, onePlus := expNegAbs(exact(beta).mul(exact(x)))
	t := m.div(onePlus.plus(1))
	t2 := ldexp(t.hi*t.hi, max(2*k, negligibleExp))
	series := 0.0
	for _, c := range atanhSeries {
		series = (series + c) * t2
	}
	b, bk := math.Frexp(beta)
	log, k := fastTwoSum(t.hi, t.lo+t.hi*series).div(exact(b)), k+1-bk
	if x > 0 {
		return unscaled(log.ldexp(k).plus(x).hi)
	}
	return scaled{m: log.hi, k: k}
}

// atanhSeries has the coefficients of atanh(t)/t − 1 = t²/3 + t⁴/5 + …, highest power first.
var atanhSeries = [...]float64{
	1. / 35, 1. / 33, 1. / 31, 1. / 29, 1. / 27, 1. / 25, 1. / 23, 1. / 21, 1. / 19,
	1. / 17, 1. / 15, 1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3,
}

// sigmoid returns 1/(1 + e) for z > 0, and e/(1 + e) elsewhere, with e = e^−|z|.
func sigmoid(z dd) scaled {
	m, k, onePlus := expNegAbs(z)
	if z.hi > 0 {
		m, k = exact(1), 0
	}
	return scaled{m: m.div(onePlus).hi, k: k}
}

// sigmoidSlope returns the sigmoid's derivative e/(1 + e)², with e = e^−|z|.
func sigmoidSlope(z dd) scaled {
	m, k, onePlus := expNegAbs(z)
	return scaled{m: m.div(onePlus.mul(onePlus)).hi, k: k}
}

// tanh computes |tanh(x)| as −m/(m + 2) with m = e^−2|x| − 1, which does not cancel near 0.
func tanh(x float64) float64 {
	m := math.Expm1(-2 * math.Abs(x))
	return math.Copysign(exact(m).div(twoSum(m, 2)).hi, x)
}

func softsign[T Float](dst, x, _, _ []T, _ params[T]) {
	for i, v := range x[:len(dst)] {
		if a := abs(v); a > 0x1p60 { // The quotient rounds to ±1 here, except that Inf/Inf would be NaN.
			dst[i] = T(math.Copysign(1, float64(v)))
		} else {
			dst[i] = v / (1 + a)
		}
	}
}

func softsignGrad[T Float](dst, x, g, _ []T, _ params[T]) {
	for i, v := range x[:len(dst)] {
		r := 1 / (1 + math.Abs(float64(v)))
		dst[i] = T(float64(g[i]) * r * r)
	}
}

func softsignGradGrad[T Float](dst, x, g, _ []T, _ params[T]) {
	for i, v := range x[:len(dst)] {
		r := 1 / (1 + math.Abs(float64(v)))
		dst[i] = T(float64(g[i]) * (-2 * r * float64(sign(v)) * r * r))
	}
}
