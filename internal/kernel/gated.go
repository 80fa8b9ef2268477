package kernel

import "math"

// SiLU is x·sigmoid(x).
func SiLU[T Float]() Curve[T] { return cubicGate[T](fSilu, fSiluGrad, exact(1), exact(0)) }

// GELUTanh is x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2, which is x times the
// sigmoid of twice that argument.
func GELUTanh[T Float]() Curve[T] {
	const (
		c1, c1Hi = 2 * math.Sqrt2 / math.SqrtPi, 0x1.988453p0
		c3, c3Hi = 0.044715 * c1, 0x1.2444f2p-4
	)
	return cubicGate[T](fGeluTanh, fGeluTanhGrad, normal(c1Hi, c1-c1Hi), normal(c3Hi, c3-c3Hi))
}

// cubicGate is x·sigmoid(z), with z = c1·x + c3·x³.
func cubicGate[T Float](value, first formula, c1, c3 dd) Curve[T] {
	// cubic returns c1·x + n·c3·x³, which is z for n = 1 and x·z′ for n = 3.
	cubic := func(x, n float64) dd {
		v := exact(x)
		if c3.hi == 0 {
			return c1.mul(v)
		}
		return v.mul(v).mul(c3).mul(exact(n)).add(c1).mul(v)
	}
	return smooth[T](value, first,
		func(x float64) scaled { return sigmoid(cubic(bounded(x), 1)).times(max(x, -expLimit)) },
		func(x float64) scaled {
			left := -math.Abs(bounded(x))
			m, k, onePlus := decay(cubic(left, 1))
			return mirror(x, m.mul(onePlus.add(cubic(left, 3))).div(onePlus.mul(onePlus)), k)
		},
		func(x float64) scaled {
			x = bounded(x)
			z, dz := cubic(x, 1), c1.hi+3*c3.hi*x*x
			return bell(z).times(2*dz + 6*c3.hi*x*x - x*dz*dz*tanh(z.hi/2))
		})
}

// mirror returns the derivative at x of a function with y(x) − y(−x) = x, given
// the derivative m·2^k at −|x|.
func mirror(x float64, m dd, k int) scaled {
	if x > 0 {
		return plain(m.ldexp(max(k, -200)).neg().plus(1).hi)
	}
	return scaled{m.hi, k}
}

// Mish is x·t, with t = tanh(softplus(x)).
func Mish[T Float]() Curve[T] {
	// With e = e^x and d = e² + 2e + 2, t is e·(e + 2)/d and t′ is 4e·(e + 1)/d².
	const top = 40 // where t and the derivative are 1
	parts := func(x float64) (m dd, k int, e, d dd) {
		m, k = exp(exact(min(x, top)))
		e = m.ldexp(max(k, -200))
		return m, k, e, e.mul(e.plus(2)).plus(2)
	}
	return smooth[T](fMish, fMishGrad,
		func(x float64) scaled {
			m, k, e, d := parts(x)
			return scaled{m.mul(e.plus(2)).div(d).hi, k}.times(max(x, -expLimit))
		},
		func(x float64) scaled {
			x = min(bounded(x), top)
			m, k, e, d := parts(x)
			return scaled{e.plus(1).mul(exact(4 * x)).div(d).add(e.plus(2)).mul(m).div(d).hi, k}
		},
		func(x float64) scaled {
			x = bounded(x)
			soft, s := softplus(x, 1).float(), sigmoid(exact(x))
			sech2 := bell(exact(2 * soft)).times(4)
			dt := scaled{s.m * sech2.m, s.k + sech2.k}
			return dt.times(2 + x*(1-s.float()-2*tanh(soft)*s.float()))
		})
}

// GELU is x·Φ(x), where Φ is the normal distribution function.
func GELU[T Float]() Curve[T] {
	return smooth[T](fGelu, fGeluGrad,
		func(x float64) scaled {
			_, tail, k := gauss(math.Abs(bounded(x)))
			return mirror(x, tail, k).times(max(x, -expLimit))
		},
		func(x float64) scaled {
			a := math.Abs(bounded(x))
			density, tail, k := gauss(a)
			return mirror(x, tail.add(density.mul(exact(-a))), k)
		},
		func(x float64) scaled {
			x = bounded(x)
			density, _, k := gauss(math.Abs(x))
			return scaled{density.hi, k}.times(math.FMA(-x, x, 2))
		})
}

// gauss returns φ(a) and Φ(−a) for a ≥ 0, both divided by 2^k.
//
// math.Erfc is not exact enough in the tail, so that uses the even part of
// Laplace's continued fraction for Φ(−a)/φ(a).
func gauss(a float64) (density, tail dd, k int) {
	const (
		peak, peakHi = 1 / (math.Sqrt2 * math.SqrtPi), 0x1.988453p-2
		root, rootHi = 1 / math.Sqrt2, 0x1.6a09e6p-1
	)
	a2 := exact(a).mul(exact(a))
	density, k = exp(a2.ldexp(-1).neg())
	density = density.mul(normal(peakHi, peak-peakHi))

	if !(a > 1.19) { // NaN too
		z := exact(a).mul(normal(rootHi, root-rootHi))
		return density, exact(ldexp(math.Erfc(z.hi), -1-k)).plus(-z.lo * math.Sqrt2 * density.hi), k
	}
	rest := 0.0
	for n := math.Ceil(200/a2.hi) + 8; n >= 1; n-- {
		rest = 2 * n * (2*n - 1) / (a2.hi + 4*n + 1 - rest)
	}
	return density, density.mul(exact(a)).div(a2.plus(1).plus(-rest)), k
}
