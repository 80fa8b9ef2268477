package kernel

import "math"

// Softplus is log(1 + e^(beta·x))/beta, for a positive and finite beta.
func Softplus[T Float](beta T) Curve[T] {
	value, first := fSoftplus, fSoftplusGrad
	if beta != 1 {
		value, first = fSoftplusBeta, fSoftplusBetaGrad
	}
	b := exact(float64(beta))
	return smooth(value, first,
		func(x float64) scaled { return softplus(x, b.hi) },
		func(x float64) scaled { return sigmoid(b.mul(exact(x))) },
		func(x float64) scaled { return bell(b.mul(exact(x))).times(b.hi) },
		beta, 1/beta).within(beta)
}

// LogSigmoid is −log(1 + e^−x).
func LogSigmoid[T Float]() Curve[T] {
	return smooth[T](fLogSigmoid, fLogSigmoidGrad,
		func(x float64) scaled { return softplus(-x, 1).times(-1) },
		func(x float64) scaled { return sigmoid(exact(-x)) },
		func(x float64) scaled { return bell(exact(x)).times(-1) })
}

// Sigmoid is 1/(1 + e^−x).
func Sigmoid[T Float]() Curve[T] {
	return smooth[T](fSigmoid, fSigmoidGrad,
		func(x float64) scaled { return sigmoid(exact(x)) },
		func(x float64) scaled { return bell(exact(x)) },
		func(x float64) scaled { return bell(exact(x)).times(-tanh(x / 2)) })
}

// Tanh is the hyperbolic tangent.
func Tanh[T Float]() Curve[T] {
	return smooth[T](fTanh, fTanhGrad,
		func(x float64) scaled { return plain(tanh(x)) },
		func(x float64) scaled { return bell(exact(2 * x)).times(4) },
		func(x float64) scaled { return bell(exact(2 * x)).times(-8 * tanh(x)) })
}

// Softsign is x/(1 + |x|).
func Softsign[T Float]() Curve[T] {
	inverse := func(x float64) float64 { return 1 / (1 + math.Abs(x)) }
	return smooth[T](fSoftsign, fSoftsignGrad,
		func(x float64) scaled {
			x = min(max(x, -0x1p60), 0x1p60)
			return plain(x / (1 + math.Abs(x)))
		},
		func(x float64) scaled { return plain(1).times(inverse(x)).times(inverse(x)) },
		func(x float64) scaled {
			r := inverse(x)
			return plain(choose(x == 0, 0, math.Copysign(2, -x))).times(r).times(r).times(r)
		})
}

// softplus is max(x, 0) + log(1 + e)/beta, with e = e^−|beta·x|. The logarithm
// is 2·atanh(t) for t = e/(2 + e) ≤ 1/3, by its Taylor series.
func softplus(x, beta float64) scaled {
	m, k, onePlus := decay(exact(beta).mul(exact(x)))
	t := m.div(onePlus.plus(1))
	t2 := ldexp(t.hi*t.hi, max(2*k, -200))
	series := 0.0
	for _, c := range atanhSeries {
		series = (series + c) * t2
	}
	b, bk := math.Frexp(beta)
	log, k := normal(t.hi, t.lo+t.hi*series).div(exact(b)), k+1-bk
	if x > 0 {
		return plain(log.ldexp(k).plus(x).hi)
	}
	return scaled{log.hi, k}
}

var atanhSeries = [...]float64{
	1. / 35, 1. / 33, 1. / 31, 1. / 29, 1. / 27, 1. / 25, 1. / 23, 1. / 21, 1. / 19,
	1. / 17, 1. / 15, 1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3,
}

func sigmoid(z dd) scaled {
	m, k, onePlus := decay(z)
	if z.hi > 0 {
		m, k = exact(1), 0
	}
	return scaled{m.div(onePlus).hi, k}
}

// bell is the sigmoid's derivative.
func bell(z dd) scaled {
	m, k, onePlus := decay(z)
	return scaled{m.div(onePlus.mul(onePlus)).hi, k}
}

func tanh(x float64) float64 {
	m := math.Expm1(-2 * math.Abs(x))
	return math.Copysign(exact(m).div(twoSum(m, 2)).hi, x)
}
