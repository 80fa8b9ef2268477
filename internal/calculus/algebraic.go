package calculus

import "github.com/activation/activation/internal/simd"

// Softsign is x/(1 + |x|). For x > 0 its nth derivative is (−1)ⁿ⁻¹·n!/(1 + x)ⁿ⁺¹.
var Softsign = fromLoops(simd.Softsign, simd.SoftsignGrad, func(n int, x *Term) *Term {
	if n == 2 {
		return x.Slope(simd.SoftsignGradGrad)
	}
	y := x.Const(alternating(n-1) * factorial(n))
	if n%2 == 0 {
		y = y.Div(x.Abs().Shift(1))
	}
	// Each round divides by (1 + |x|)². Dividing once by the whole power could overflow.
	for i := 0; i < (n+1)/2; i++ {
		y = x.TimesSlope(simd.SoftsignGrad, y)
	}
	return oddExtension(n, x, y)
})

// RationalTanh is ND4J's rational approximation of 1.7159·tanh(2x/3). It is
// 1.7159·sgn(u)·(1 − 1/A), with u = 2x/3 and A = 1 + |u| + u² + 1.41645·u⁴.
//
// The code works with a = |x| and D = 1.5·A = 1.5 + a + (2/3)·a² + c4·a⁴.
func RationalTanh(n int, x *Term) *Term {
	const height, c4 = 1.7159, 1.41645 * 8 / 27
	// At this limit the slope has underflowed to 0, and D is still finite.
	limit := byDtype(x, 0x1.ep31, 0x1p255)
	x = x.Clamp(-limit, limit)
	a := x.Abs()
	switch n {
	case 0:
		// This is ±(D − 1.5). Writing 1 − 1/A as (A − 1)/A avoids cancellation near 0.
		numerator := a.Poly(1, 2.0/3, 0, c4).Mul(x)
		return numerator.Div(numerator.Abs().Poly(1.5/height, 1/height))
	case 1:
		// d is D/c4. Its leading coefficient of 1 saves two roundings. The error of each would count
		// twice, because the slope is divided by d twice.
		d := a.Poly(1.5/c4, 1/c4, 2.0/3/c4, 0, 1)
		return a.Poly(1.5*height/c4/c4, 2*height/c4/c4, 0, 6*height/c4).Div(d).Div(d)
	}

	// For x > 0 the nth derivative is Pₙ(a)/Dⁿ⁺¹, where the quotient rule gives each polynomial Pₙ
	// from the one before. For a > 1 the powers of a could overflow, so both polynomials are
	// reversed and evaluated at t = 1/a. That leaves a factor tⁿ⁺⁴, which is applied in two halves
	// so that it does not underflow before the result does.
	d, p := polynomial{1.5, 1, 2.0 / 3, 0, c4}, polynomial{-1.5 * height}
	for k := 0; k < n; k++ {
		p = polynomial{}.plus(1, p.derivative(), d).plus(-float64(k+1), p, d.derivative())
	}
	aboveOne, t := a.Shift(-1), x.Const(1).Div(a.Clamp(1, limit))
	argument := aboveOne.IfPositive(t, a)
	y := p.evalReversedWhere(aboveOne, argument).Div(power(d.evalReversedWhere(aboveOne, argument), n+1))
	return oddExtension(n, x, y.Mul(power(t, n/2+2)).Mul(power(t, n-n/2+2)))
}

// Squareplus is (x + r)/2 with r = √(x² + b), for a b that is neither tiny nor huge. For x < 0 that
// sum cancels, so the value is computed as (b/4)/((|x| + r)/2). In the code, right is the value at
// |x|, and left is the value at −|x|.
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
		// The second derivative is b/(2r³). The nth is a polynomial in x/r, divided by rⁿ⁺¹. Those
		// are Gegenbauer polynomials up to a constant, so each follows from the two before it. They
		// cannot overflow, since |x/r| ≤ 1. Dividing by r repeatedly avoids its power, which could.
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
var Abs = fromLoops(simd.Abs, simd.AbsGrad, func(int, *Term) *Term { return nil })
