// Package precise is high-precision arithmetic, against which tests check float64 results. It works
// with 192 bits, and computes functions from their Taylor series. It has no method in common with
// the kernels, so it cannot repeat their mistakes.
package precise

import (
	"math"
	"math/big"
)

// bits is the precision of a Real.
const bits = 192

// A Real is an immutable, finite number with an estimate of its own rounding error. Even 192 bits
// can be lost to cancellation, and the estimate lets a test notice that its reference is
// unreliable.
type Real struct {
	f        *big.Float
	logError float64 // about log₂ of the absolute error
}

func newFloat() *big.Float { return new(big.Float).SetPrec(bits) }

// noError is the logError of an exact number.
var noError = math.Inf(-1)

// magnitude returns about log₂|a|.
func (a Real) magnitude() float64 {
	if a.f.Sign() == 0 {
		return math.Inf(-1)
	}
	return float64(a.f.MantExp(nil))
}

// result returns the Real for f, the result of an operation. inherited is log₂ of the error that
// comes from the operands. If f was rounded, that rounding error counts too.
func result(f *big.Float, inherited float64) Real {
	r := Real{f: f, logError: inherited}
	if f.Acc() != big.Exact {
		r.logError = max(inherited, r.magnitude()-bits)
	}
	return r
}

// ErrorEstimate returns a rough estimate of a's absolute error. If it is not far below |a|, then
// terms have cancelled and a has lost its digits.
func (a Real) ErrorEstimate() float64 { return math.Exp2(a.logError) }

// Of returns x exactly.
func Of(x float64) Real { return Real{f: newFloat().SetFloat64(x), logError: noError} }

// Add returns a + b.
func (a Real) Add(b Real) Real { return result(newFloat().Add(a.f, b.f), max(a.logError, b.logError)) }

// Sub returns a − b.
func (a Real) Sub(b Real) Real { return a.Add(b.Neg()) }

// Mul returns a·b.
func (a Real) Mul(b Real) Real {
	return result(newFloat().Mul(a.f, b.f), max(a.logError+b.magnitude(), b.logError+a.magnitude(), a.logError+b.logError))
}

// Div returns a/b.
func (a Real) Div(b Real) Real {
	return result(newFloat().Quo(a.f, b.f), max(a.logError, b.logError+a.magnitude()-b.magnitude())-b.magnitude())
}

// shifted returns a·2^k.
func (a Real) shifted(k int) Real {
	return Real{f: newFloat().SetMantExp(a.f, k), logError: a.logError + float64(k)}
}

// Plus returns a + b.
func (a Real) Plus(b float64) Real { return a.Add(Of(b)) }

// Times returns a·b.
func (a Real) Times(b float64) Real { return a.Mul(Of(b)) }

// Over returns a/b.
func (a Real) Over(b float64) Real { return a.Div(Of(b)) }

// Neg returns −a.
func (a Real) Neg() Real { return Real{f: newFloat().Neg(a.f), logError: a.logError} }

// Abs returns |a|.
func (a Real) Abs() Real { return Real{f: newFloat().Abs(a.f), logError: a.logError} }

// Sqrt returns √a.
func (a Real) Sqrt() Real {
	root := Real{f: newFloat().Sqrt(a.f), logError: a.logError / 2}
	if a.f.Sign() != 0 { // big.Float does not report whether a root is exact, so assume that it was rounded.
		root.logError = max(a.logError-root.magnitude(), root.magnitude()-bits)
	}
	return root
}

// Positive reports whether a > 0.
func (a Real) Positive() bool { return a.f.Sign() > 0 }

// Float returns the float64 nearest to a.
func (a Real) Float() float64 {
	x, _ := a.f.Float64()
	return x
}

// sumSeries returns the sum of the terms t₀ = first and tₙ = next(tₙ₋₁, n). It stops at the first
// term that is too small to change the sum.
func sumSeries(first Real, next func(t Real, n float64) Real) Real {
	sum := first
	for t, n := first, 1.0; t.f.Sign() != 0 && t.f.MantExp(nil) > sum.f.MantExp(nil)-bits; n++ {
		t = next(t, n)
		sum = sum.Add(t)
	}
	return sum
}

// oddSeries returns t + s·t³/3 + t⁵/5 + s·t⁷/7 + …. That is atanh t for s = 1, and atan t for
// s = −1.
func oddSeries(t Real, s float64) Real {
	t2 := t.Mul(t).Times(s)
	return sumSeries(t, func(u Real, n float64) Real { return u.Mul(t2).Times(2*n - 1).Over(2*n + 1) })
}

// Pi is π, by Machin's formula.
var Pi = oddSeries(Of(1).Over(5), -1).Times(16).Sub(oddSeries(Of(1).Over(239), -1).Times(4))

var ln2 = Of(1).Log1p()

// Log1p returns log(1 + a), for 0 ≤ a ≤ 1.
func (a Real) Log1p() Real { return oddSeries(a.Div(a.Plus(2)), 1).Times(2) }

// Log returns the natural logarithm of a positive a.
func (a Real) Log() Real {
	k := a.f.MantExp(nil)
	return a.shifted(1 - k).Plus(-1).Log1p().Add(ln2.Times(float64(k - 1)))
}

// Sin returns the sine of a, for |a| up to about 2^60.
func (a Real) Sin() Real {
	turns, _ := a.Div(Pi).f.Int64()
	r := a.Sub(Pi.Mul(Real{f: newFloat().SetInt64(turns), logError: noError}))
	sin := sumSeries(r, func(t Real, n float64) Real { return t.Mul(r).Mul(r).Over(-2 * n * (2*n + 1)) })
	return sin.Times(float64(1 - 2*(turns&1)))
}

// Expm1 returns e^a − 1.
func (a Real) Expm1() Real {
	if math.Abs(a.Float()) > 0.5 {
		return a.Exp().Plus(-1)
	}
	return sumSeries(a, func(t Real, n float64) Real { return t.Mul(a).Over(n + 1) })
}

// Exp returns e^a. It clamps a to ±5000, where the result is already far outside the range of a
// float64.
func (a Real) Exp() Real {
	if x := a.Float(); math.Abs(x) > 5000 {
		a = Of(math.Copysign(5000, x))
	}
	k := math.Round(a.Float() / math.Ln2)
	return a.Sub(ln2.Times(k)).Expm1().Plus(1).shifted(int(k))
}

// Sigmoid returns 1/(1 + e^−a).
func (a Real) Sigmoid() Real { return Of(1).Div(a.Neg().Exp().Plus(1)) }

// Softplus returns log(1 + e^a).
func (a Real) Softplus() Real {
	if a.Positive() {
		return a.Add(a.Neg().Softplus())
	}
	return a.Exp().Log1p()
}

// Tanh returns the hyperbolic tangent of a.
func (a Real) Tanh() Real {
	m := a.Times(2).Expm1()
	return m.Div(m.Plus(2))
}

// Sech2 returns 1/cosh²(a).
func (a Real) Sech2() Real {
	c := a.Exp().Add(a.Neg().Exp())
	return Of(4).Div(c.Mul(c))
}

var rootTwoPi = Pi.Times(2).Sqrt()

// Density returns the standard normal density at a.
func (a Real) Density() Real { return a.Mul(a).Times(-0.5).Exp().Div(rootTwoPi) }

// Normal returns the standard normal distribution function at a. For |a| ≥ 10.5 it uses the
// asymptotic series, whose relative error there is below 2^−75.
func (a Real) Normal() Real {
	a2 := a.Mul(a)
	if math.Abs(a.Float()) < 10.5 {
		return sumSeries(a, func(t Real, n float64) Real { return t.Mul(a2).Over(2*n + 1) }).Mul(a.Density()).Plus(0.5)
	}
	if a.Positive() {
		return Of(1).Sub(a.Neg().Normal())
	}
	return sumSeries(Of(-1).Div(a), func(t Real, n float64) Real {
		// The series diverges, so stop at the term that is the smallest for a = −10.5.
		if n > 55 {
			return Of(0)
		}
		return t.Div(a2).Times(1 - 2*n)
	}).Mul(a.Density())
}

// ULPs returns how far got is from a, in units of the last place of a float64 near a.
func (a Real) ULPs(got float64) float64 {
	if math.IsNaN(got) || math.IsInf(got, 0) {
		if got == a.Float() {
			return 0
		}
		return math.Inf(1)
	}
	place := -1074
	if a.f.Sign() != 0 {
		place = max(place, a.f.MantExp(nil)-53)
	}
	return Of(got).Sub(a).Abs().shifted(-place).Float()
}
