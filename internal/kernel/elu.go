package kernel

import "math"

// ELU is gamma·x for x > 0, and gamma·alpha·(e^x − 1) elsewhere.
func ELU[T Float](alpha, gamma T) Curve[T] {
	a, c := float64(alpha), float64(gamma)
	slope := func(right float64) scalar {
		return func(x float64) scaled {
			if x > 0 {
				return plain(right)
			}
			m, k := exp(exact(x))
			return scaled{m.hi, k}.times(a).times(c)
		}
	}
	value := func(x float64) scaled {
		if x > 0 {
			return plain(c * x)
		}
		return plain(1).times(a).times(c).times(math.Expm1(x))
	}
	product := gamma * alpha
	return smooth(fElu, fEluGrad, value, slope(c), slope(0), gamma, product).within(max(product, -product))
}

// CELU is x for x > 0, and alpha·(e^(x/alpha) − 1) elsewhere.
func CELU[T Float](alpha T) Curve[T] {
	a := float64(alpha)
	am, ak := math.Frexp(a)
	ratio := func(x float64) dd { return exact(ldexp(x, -ak)).div(exact(am)) }
	value := func(x float64) scaled {
		z := ratio(x)
		switch {
		case x > 0 || math.Abs(z.hi) < 0x1p-60:
			return plain(x)
		case z.hi > 0.5: // alpha is negative
			m, k := exp(z)
			return scaled{m.plus(-ldexp(1, -k)).hi * am, k + ak}
		default:
			return plain(a * math.Expm1(z.hi))
		}
	}
	first := func(x float64) scaled {
		if x > 0 {
			return plain(1)
		}
		m, k := exp(ratio(x))
		return scaled{m.hi, k}
	}
	second := func(x float64) scaled {
		if x > 0 {
			return plain(0)
		}
		s := first(x)
		return scaled{s.m / am, s.k - ak}
	}
	return smooth(fCelu, fCeluGrad, value, first, second, alpha, 1/alpha).within(alpha)
}
