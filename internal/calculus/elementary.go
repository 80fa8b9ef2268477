package calculus

import "github.com/activation/activation/internal/simd"

// Exp is e^x, and so is each of its derivatives.
func Exp(_ int, x *Term) *Term { return x.Through(simd.Exp) }

// Log is the natural logarithm.
func Log(n int, x *Term) *Term {
	switch n {
	case 0:
		return x.Through(simd.Log)
	case 1:
		return x.Const(1).Div(x)
	default:
		return Log(n-1, x).Scale(float64(1 - n)).Div(x)
	}
}

// Sin is the sine. Its derivatives cycle through cos, −sin, −cos and sin.
func Sin(n int, x *Term) *Term {
	if n%2 == 0 {
		return x.Sin().Scale(alternating(n / 2))
	}
	return x.Cos().Scale(alternating(n / 2))
}

// Cos is the cosine.
func Cos(n int, x *Term) *Term { return Sin(n+1, x) }
