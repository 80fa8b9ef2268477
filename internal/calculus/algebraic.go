package calculus

import "github.com/activation/activation/internal/simd"

// Softsign is x/(1 + |x|). For x > 0 its nth derivative is (−1)ⁿ⁻¹·n!/(1 + x)ⁿ⁺¹.
var Softsign = smooth(simd.Softsign, simd.SoftsignGrad, func(n int, x *Term) *Term {
	if n == 2 {
		return x.Slope(simd.SoftsignGradGrad)
	}
	y := x.Const(alternating(n-1) * factorial(n))
	if n%2 == 0 {
		y = y.Div(x.Abs().Shift(1))
	}
	for i := 0; i < (n+1)/2; i++ {
		y = x.TimesSlope(simd.SoftsignGrad, y)
	}
	return extendOddly(n, x, y)
})

// RationalTanh is 1.7159·sgn(u)·(1 − 1/A), with u = 2x/3 and A = 1 + |u| + u² + 1.41645·u⁴.
func RationalTanh(n int, x *Term) *Term {
	const height, c4 = 1.7159, 1.41645 * 8 / 27
	limit := byDtype(x, 0x1.ep31, 0x1p255) // where the slope is 0, and A is still finite
	x = x.Clamp(-limit, limit)
	a := x.Abs()
	switch n {
	case 0:
		top := a.Poly(1, 2.0/3, 0, c4).Mul(x) // ±1.5·(A − 1), which does not cancel near 0
		return top.Div(top.Abs().Poly(1.5/height, 1/height))
	case 1:
		d := a.Poly(1.5/c4, 1/c4, 2.0/3/c4, 0, 1) // a leading 1 saves two roundings, which would count twice
		return a.Poly(1.5*height/c4/c4, 2*height/c4/c4, 0, 6*height/c4).Div(d).Div(d)
	}

	// The nth derivative is Pₙ(a)/Dⁿ⁺¹, with D = 1.5·A. Past 1, both take 1/a, lest they overflow.
	d, p := polynomial{1.5, 1, 2.0 / 3, 0, c4}, polynomial{-1.5 * height}
	for k := 0; k < n; k++ {
		p = polynomial{}.plus(1, p.derivative(), d).plus(-float64(k+1), p, d.derivative())
	}
	far, t := a.Shift(-1), x.Const(1).Div(a.Clamp(1, limit))
	near := far.IfPositive(t, a)
	y := p.reversedWhere(far, near).Div(power(d.reversedWhere(far, near), n+1))
	return extendOddly(n, x, y.Mul(power(t, n/2+2)).Mul(power(t, n-n/2+2)))
}

// Squareplus is (x + r)/2 with r = √(x² + b), for a b that is neither tiny nor huge.
// For x < 0 that sum cancels, and the value is (b/4)/((|x| + r)/2).
func Squareplus(b float64) Function {
	return func(n int, x *Term) *Term {
		const large = 0x1p60 // from here on r is |x|, and x² may overflow
		b, a, bounded := x.Round(b), x.Abs(), x.Clamp(-large, large)
		r := a.Shift(-large).IfPositive(a, bounded.MulAdd(bounded, x.Const(b)).Through(simd.Sqrt))
		right := a.MulAdd(x.Const(0.5), r.Scale(0.5))
		left := x.Const(b / 4).Div(right)
		switch n {
		case 0:
			return x.IfPositive(right, left)
		case 1:
			slope := left.Div(r)
			return x.IfPositive(x.Const(1).Sub(slope), slope)
		}
		// The second derivative is b/(2r³), whose own follow from Gegenbauer's recurrence.
		cosine := bounded.Div(r.Clamp(0, large))
		var before *Term
		y := x.Const(b / 2)
		for k := 1.0; k <= float64(n-2); k++ {
			before, y = y, cosine.Scale(-2*k-1).MulAdd(y, before.Scale(1-k*k))
		}
		for i := 0; i <= n; i++ {
			y = y.Div(r)
		}
		return y
	}
}

// Cube is x³.
func Cube(n int, x *Term) *Term {
	switch {
	case n < 3:
		return power(x, 3-n).Scale(6 / factorial(3-n))
	case n == 3:
		return x.Const(6)
	default:
		return nil
	}
}

// Sqrt is √x.
func Sqrt(n int, x *Term) *Term {
	switch n {
	case 0:
		return x.Through(simd.Sqrt)
	case 1:
		return x.Const(0.5).Div(Sqrt(0, x))
	default:
		return Sqrt(n-1, x).Scale(1.5 - float64(n)).Div(x)
	}
}

// Abs is |x|. At 0 its slope is 0.
var Abs = smooth(simd.Abs, simd.AbsGrad, func(int, *Term) *Term { return nil })
