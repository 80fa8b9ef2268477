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
			return smooth(simd.Softplus, simd.SoftplusGrad, nil)(n, x)
		case n == 0:
			return x.Through(simd.SoftplusBeta, beta, 1/beta).Within(beta)
		default:
			return x.Slope(simd.SoftplusBetaGrad, beta, 1/beta).Within(beta)
		}
	}
}

// LogSigmoid is −log(1 + e^−x).
var LogSigmoid = smooth(simd.LogSigmoid, simd.LogSigmoidGrad, func(n int, x *Term) *Term {
	return sigmoidDerivative(n-1, coefficient{m: -1}, x, 1)
})

// Sigmoid is 1/(1 + e^−x).
var Sigmoid = smooth(simd.Sigmoid, simd.SigmoidGrad, func(n int, x *Term) *Term {
	return sigmoidDerivative(n, one, x, 1)
})

// Tanh is 2·Sigmoid(2x) − 1.
var Tanh = smooth(simd.Tanh, simd.TanhGrad, func(n int, x *Term) *Term {
	return sigmoidDerivative(n, one.times(2, n+1), x, 2)
})

// TanhShrink is x − tanh x.
func TanhShrink(n int, x *Term) *Term {
	t := Tanh(0, x)
	switch n {
	case 0:
		const limit = 1.4 // from here on the difference is above 1/2, and loses nothing
		near := x.Clamp(-limit, limit)
		return x.Abs().Shift(-limit).IfPositive(x.Sub(t), smallTanhShrink(near))
	case 1:
		return t.Mul(t)
	default:
		return sigmoidDerivative(n, coefficient{m: -1}.times(2, n+1), x, 2)
	}
}

// smallTanhShrink is x³/(3 + x²·(1 + r)), with r = 1/(5 + x²/(7 + x²/(9 + …))) from
// Lambert's continued fraction for tanh. All its terms are positive.
func smallTanhShrink(x *Term) *Term {
	last := byDtype(x, 13, 23)
	top, bottom := polynomial{1}, polynomial{last}
	for b := last - 2; b >= 5; b -= 2 {
		top, bottom = bottom, polynomial{}.plus(b, bottom, polynomial{1}).plus(1, top, polynomial{0, 1})
	}
	s := x.Mul(x)
	r := s.Poly(top...).Div(s.Poly(bottom...))
	return s.Div(r.MulAdd(s, s).Shift(3)).Mul(x)
}

// RectifiedTanh is max(0, tanh x).
func RectifiedTanh(n int, x *Term) *Term {
	if n == 0 {
		return Tanh(0, x.Through(simd.Threshold, 0))
	}
	return x.ZeroUpTo(0, Tanh(n, x))
}
