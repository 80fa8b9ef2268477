// Package calculus states each activation's derivatives of every order, as terms
// of a kernel's program. It knows the loops of package simd, and nothing of Gorgonia.
//
// A [Function] gives any one derivative. A [Jet] carries a value with all its
// derivatives up to some order through a calculation, by the rules of differentiation.
// A [Piece] is a jet that also knows where it is constant, as a user's formula may be.
package calculus

import (
	"math"
	"slices"

	"github.com/activation/activation/internal/kernel"
)

// Term is a value in a program. A nil Term is a derivative that is 0 everywhere.
type Term = kernel.Term

// A Function returns its nth derivative at x. The 0th is its value.
type Function func(n int, x *Term) *Term

// A Jet is a value and its derivatives, up to some order. Its methods are the rules
// of differentiation, so a calculation on jets has derivatives whose cost grows only as
// the cube of the order.
type Jet []*Term

// FromJets returns the Function that a calculation on jets makes.
func FromJets(calculate func(x Jet) Jet) Function {
	return func(n int, x *Term) *Term { return calculate(variable(n, x))[n] }
}

func variable(n int, x *Term) Jet {
	j := make(Jet, n+2)
	j[0], j[1] = x, x.Const(1)
	return j[:n+1]
}

// each returns a jet of a's order.
func (a Jet) each(derivative func(n int) *Term) Jet {
	j := make(Jet, len(a))
	for n := range j {
		j[n] = derivative(n)
	}
	return j
}

// Const returns the constant v, as a jet of a's order.
func (a Jet) Const(v float64) Jet {
	j := make(Jet, len(a))
	j[0] = a[0].Const(v)
	return j
}

// Add returns a + b.
func (a Jet) Add(b Jet) Jet { return a.each(func(n int) *Term { return a[n].Add(b[n]) }) }

// Sub returns a − b.
func (a Jet) Sub(b Jet) Jet { return a.each(func(n int) *Term { return a[n].Sub(b[n]) }) }

// Mul returns a·b, by Leibniz's rule.
func (a Jet) Mul(b Jet) Jet {
	square := slices.Equal(a, b)
	return a.each(func(n int) (sum *Term) {
		for k := 0; k <= n; k++ {
			switch {
			case !square || 2*k == n:
				sum = addProduct(sum, binomial(n, k), a[k], b[n-k])
			case 2*k < n:
				sum = addProduct(sum, 2*binomial(n, k), a[k], b[n-k])
			}
		}
		return sum
	})
}

// Div returns a/b, by solving Leibniz's rule for the quotient.
func (a Jet) Div(b Jet) Jet {
	q := make(Jet, len(a))
	for n := range q {
		rest := a[n]
		for k := 0; k < n; k++ {
			rest = addProduct(rest, -binomial(n, k), q[k], b[n-k])
		}
		q[n] = rest.Div(b[0])
	}
	return q
}

// Apply returns f(a).
func (a Jet) Apply(f Function) Jet {
	return a.chain(a.each(func(k int) *Term { return f(k, a[0]) }))
}

// chain returns the derivatives of f(a), given f's own at a. It is Faà di Bruno's
// formula, with the Bell polynomials from their recurrence.
func (a Jet) chain(outer Jet) Jet {
	result, bell := make(Jet, len(a)), a.Const(1)
	result[0] = outer[0]
	weighted := a.weighted()
	for k := 1; k < len(a); k++ {
		previous := bell
		bell = a.each(func(n int) (sum *Term) {
			for i := 1; i <= n; i++ {
				sum = weighted[n][i].MulAdd(previous[n-i], sum)
			}
			return sum
		})
		for n := k; n < len(a); n++ {
			result[n] = bell[n].MulAdd(outer[k], result[n])
		}
	}
	return result
}

// weighted returns C(n − 1, i − 1)·a[i] by n and i. Leibniz's rule has these in the nth
// derivative of a function whose first is a′ times another.
func (a Jet) weighted() []Jet {
	all := make([]Jet, len(a))
	for n := 1; n < len(a); n++ {
		all[n] = make(Jet, n+1)
		for i := 1; i <= n; i++ {
			all[n][i] = a[i].Scale(binomial(n-1, i-1))
		}
	}
	return all
}

// sinCos solves sin′ = a′·cos and cos′ = −a′·sin, whose cost grows only as the square of the order.
func (a Jet) sinCos() (sin, cos Jet) {
	sin, cos = make(Jet, len(a)), make(Jet, len(a))
	sin[0], cos[0] = a[0].Sin(), a[0].Cos()
	for n, weights := range a.weighted() {
		for i := 1; i <= n; i++ {
			sin[n] = weights[i].MulAdd(cos[n-i], sin[n])
			cos[n] = weights[i].MulAdd(sin[n-i].Scale(-1), cos[n])
		}
	}
	return sin, cos
}

// addProduct returns sum + c·a·b.
func addProduct(sum *Term, c float64, a, b *Term) *Term {
	if c == 1 || a == nil || b == nil {
		return a.MulAdd(b, sum)
	}
	return a.Mul(b).MulAdd(a.Const(c), sum)
}

func binomial(n, k int) float64 { return math.Round(factorial(n) / factorial(k) / factorial(n-k)) }

func factorial(n int) float64 { return math.Gamma(float64(n + 1)) }

// alternating returns (−1)^n.
func alternating(n int) float64 { return float64(1 - 2*(n&1)) }

// extendOddly turns the nth derivative at |x| of an odd function into that at x.
// At 0, where an even order may jump, that order is 0.
func extendOddly(n int, x, right *Term) *Term {
	if n%2 == 1 {
		return right
	}
	return x.TimesSign(right)
}
