package calculus

import "github.com/activation/activation/internal/simd"

// Softplus is log(1 + e^(beta·x))/beta, for a positive beta.
func Softplus(beta float64) Function {
	return func(n int, x *Term) *Term {
		beta := x.Round(beta)
		switch {
		case n >= 2:
			return sigmoidDerivative(n-1, one.times(beta, n-1), x, beta)
		case beta == 1:
			return fromLoops(simd.Softplus, simd.SoftplusGrad, nil)(n, x)
		case n == 0:
			return x.Through(simd.SoftplusBeta, beta, 1/beta).Within(beta)
		default:
			return x.Slope(simd.SoftplusBetaGrad, beta, 1/beta).Within(beta)
		}
	}
}

// LogSigmoid is −log(1 + e^−x).
var LogSigmoid = fromLoops(simd.LogSigmoid, simd.LogSigmoidGrad, func(n int, x *Term) *Term {
	return sigmoidDerivative(n-1, scaledFloat{m: -1}, x, 1)
})

// Sigmoid is 1/(1 + e^−x).
var Sigmoid = fromLoops(simd.Sigmoid, simd.SigmoidGrad, func(n int, x *Term) *Term {
	return sigmoidDerivative(n, one, x, 1)
})

// Tanh is 2·Sigmoid(2x) − 1.
var Tanh = fromLoops(simd.Tanh, simd.TanhGrad, func(n int, x *Term) *Term {
	return sigmoidDerivative(n, one.times(2, n+1), x, 2)
})

// TanhShrink is x − tanh x.
func TanhShrink(n int, x *Term) *Term {
	t := Tanh(0, x)
	switch n {
	case 0:
		// Near 0, x − tanh x cancels. From this limit on it is above 1/2, and the subtraction loses
		// almost nothing.
		const limit = 1.4
		near := x.Clamp(-limit, limit)
		return x.Abs().Shift(-limit).IfPositive(x.Sub(t), smallTanhShrink(near))
	case 1:
		return t.Mul(t)
	default:
		return sigmoidDerivative(n, scaledFloat{m: -1}.times(2, n+1), x, 2)
	}
}

// smallTanhShrink returns x − tanh x for |x| ≤ 1.4, without a subtraction. Lambert's continued
// fraction for tanh gives
//
//	x − tanh x = x³/(3 + x²·(1 + r)),  r = 1/(5 + x²/(7 + x²/(9 + …)))
//
// in which nothing is negative. The code below turns r into a quotient of two polynomials in x².
func smallTanhShrink(x *Term) *Term {
	// The fraction is cut off at this denominator, which is deep enough for the dtype's precision.
	last := byDtype(x, 13, 23)
	numerator, denominator := polynomial{1}, polynomial{last}
	for b := last - 2; b >= 5; b -= 2 {
		numerator, denominator = denominator, polynomial{}.plus(b, denominator, polynomial{1}).plus(1, numerator, polynomial{0, 1})
	}
	s := x.Mul(x)
	r := s.Poly(numerator...).Div(s.Poly(denominator...))
	return s.Div(r.MulAdd(s, s).Shift(3)).Mul(x)
}

// RectifiedTanh is max(0, tanh x).
func RectifiedTanh(n int, x *Term) *Term {
	if n == 0 {
		return Tanh(0, x.Through(simd.Threshold, 0))
	}
	return x.ZeroUpTo(0, Tanh(n, x))
}
