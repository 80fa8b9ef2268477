// Package precise is the reference that tests hold float64 results to. It works
// to 192 bits by Taylor series, and shares no method with the kernels.
package precise

import (
	"math"
	"math/big"
)

const bits = 192

// A Real is an immutable finite number, which knows how far rounding may have moved it.
type Real struct {
	f     *big.Float
	doubt float64 // about log₂ of the absolute error, and −Inf for an exact number
}

func fresh() *big.Float { return new(big.Float).SetPrec(bits) }

var none = math.Inf(-1)

// magnitude returns about log₂|a|.
func (a Real) magnitude() float64 {
	if a.f.Sign() == 0 {
		return none
	}
	return float64(a.f.MantExp(nil))
}

// result returns f, whose operands gave it some doubt, and whose rounding may add more.
func result(f *big.Float, inherited float64) Real {
	r := Real{f: f, doubt: inherited}
	if f.Acc() != big.Exact {
		r.doubt = max(inherited, r.magnitude()-bits)
	}
	return r
}

// Doubt estimates a's absolute error. It grows large beside a where terms have cancelled.
func (a Real) Doubt() float64 { return math.Exp2(a.doubt) }

// Of returns x exactly.
func Of(x float64) Real { return Real{f: fresh().SetFloat64(x), doubt: none} }

// Add returns a + b.
func (a Real) Add(b Real) Real { return result(fresh().Add(a.f, b.f), max(a.doubt, b.doubt)) }

// Sub returns a − b.
func (a Real) Sub(b Real) Real { return a.Add(b.Neg()) }

// Mul returns a·b.
func (a Real) Mul(b Real) Real {
	return result(fresh().Mul(a.f, b.f), max(a.doubt+b.magnitude(), b.doubt+a.magnitude(), a.doubt+b.doubt))
}

// Div returns a/b.
func (a Real) Div(b Real) Real {
	return result(fresh().Quo(a.f, b.f), max(a.doubt, b.doubt+a.magnitude()-b.magnitude())-b.magnitude())
}

// shifted returns a·2^k.
func (a Real) shifted(k int) Real {
	return Real{f: fresh().SetMantExp(a.f, k), doubt: a.doubt + float64(k)}
}

// Plus returns a + b.
func (a Real) Plus(b float64) Real { return a.Add(Of(b)) }

// Times returns a·b.
func (a Real) Times(b float64) Real { return a.Mul(Of(b)) }

// Over returns a/b.
func (a Real) Over(b float64) Real { return a.Div(Of(b)) }

// Neg returns −a.
func (a Real) Neg() Real { return Real{f: fresh().Neg(a.f), doubt: a.doubt} }

// Abs returns |a|.
func (a Real) Abs() Real { return Real{f: fresh().Abs(a.f), doubt: a.doubt} }

// Sqrt returns √a.
func (a Real) Sqrt() Real {
	root := Real{f: fresh().Sqrt(a.f), doubt: a.doubt / 2}
	if a.f.Sign() != 0 { // big.Float does not say whether a root is exact
		root.doubt = max(a.doubt-root.magnitude(), root.magnitude()-bits)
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

// series sums the terms t₀ = first, tₙ = next(tₙ₋₁, n), until they no longer count.
func series(first Real, next func(t Real, n float64) Real) Real {
	sum := first
	for t, n := first, 1.0; t.f.Sign() != 0 && t.f.MantExp(nil) > sum.f.MantExp(nil)-bits; n++ {
		t = next(t, n)
		sum = sum.Add(t)
	}
	return sum
}

// oddSeries sums t + s·t³/3 + t⁵/5 + s·t⁷/7 + …, which is atanh for s = 1 and atan for s = −1.
func oddSeries(t Real, s float64) Real {
	t2 := t.Mul(t).Times(s)
	return series(t, func(u Real, n float64) Real { return u.Mul(t2).Times(2*n - 1).Over(2*n + 1) })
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
	r := a.Sub(Pi.Mul(Real{f: fresh().SetInt64(turns), doubt: none}))
	sin := series(r, func(t Real, n float64) Real { return t.Mul(r).Mul(r).Over(-2 * n * (2*n + 1)) })
	return sin.Times(float64(1 - 2*(turns&1)))
}

// Expm1 returns e^a − 1.
func (a Real) Expm1() Real {
	if math.Abs(a.Float()) > 0.5 {
		return a.Exp().Plus(-1)
	}
	return series(a, func(t Real, n float64) Real { return t.Mul(a).Over(n + 1) })
}

// Exp returns e^a. It stops at e^±5000, which is as good as infinity or 0.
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

// Normal returns the standard normal distribution function at a. Far out, it uses
// the asymptotic series, whose error there is below 2^−75.
func (a Real) Normal() Real {
	a2 := a.Mul(a)
	if math.Abs(a.Float()) < 10.5 {
		return series(a, func(t Real, n float64) Real { return t.Mul(a2).Over(2*n + 1) }).Mul(a.Density()).Plus(0.5)
	}
	if a.Positive() {
		return Of(1).Sub(a.Neg().Normal())
	}
	return series(Of(-1).Div(a), func(t Real, n float64) Real {
		if n > 55 { // the smallest term, at a = −10.5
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
