// Package calculus states each activation's derivatives of every order, as terms
// of a kernel's program. It knows the loops of package simd, and nothing of Gorgonia.
//
// A [Function] gives any one derivative, and a [Parametric] does so for a function that also has
// parameters. A [Jet] carries a value with all its derivatives up to some order through a
// calculation, by the rules of differentiation. A [Piece] is a jet that also knows where it
// is constant, as a user's formula may be.
package calculus

import (
	"math"
	"math/bits"
	"slices"

	"github.com/activation/activation/internal/kernel"
)

// Term is a value in a program. A nil Term is a derivative that is 0 everywhere.
type Term = kernel.Term

// A Function returns its nth derivative at x. The 0th is its value.
type Function func(n int, x *Term) *Term

// A Jet is a value and its derivatives: up to some order in x, and at most once along each
// of some directions. Its methods are the rules of differentiation, so a calculation
// on jets has derivatives whose cost grows only as the cube of the order.
type Jet struct {
	// terms has the derivative of order n in x and along a set of directions at n + orders·set,
	// where the set has a bit for each. The indexes of two parts of a derivative add up to its own.
	terms  []*Term
	orders int

	// sharesSlopes is for a program that has the jets of several variables. A slope
	// is then computed once, and not again with each factor.
	sharesSlopes bool
}

// FromJets returns the Function that a calculation on jets makes.
func FromJets(calculate func(x Jet) Jet) Function {
	return func(n int, x *Term) *Term { return calculate(variable(Derivative{Order: n}, x)).highest() }
}

// variable returns the jet of x that leads up to a derivative.
func variable(d Derivative, x *Term) Jet {
	j := Jet{terms: make([]*Term, (d.Order+1)<<len(d.Directions)), orders: d.Order + 1}
	j.terms[0] = x
	if d.Order > 0 {
		j.terms[1] = x.Const(1)
	}
	return j
}

// parameter returns the like jet of one of the parameters.
func (a Jet) parameter(d Derivative, i int, p *Term) Jet {
	j := a.holding(p)
	for n, direction := range d.Directions {
		j.terms[a.orders<<n] = direction[i]
	}
	return j
}

func (a Jet) value() *Term   { return a.terms[0] }
func (a Jet) highest() *Term { return a.terms[len(a.terms)-1] }

// degree returns how often the term at an index has been differentiated.
func (a Jet) degree(n int) int { return n%a.orders + bits.OnesCount(uint(n/a.orders)) }

// ways returns in how many ways the derivative at index n has the one at k as a part. That
// is a binomial coefficient, and 0 if it is no part.
func (a Jet) ways(n, k int) float64 {
	if k%a.orders > n%a.orders || (k/a.orders)&^(n/a.orders) != 0 {
		return 0
	}
	return binomial(n%a.orders, k%a.orders)
}

// each returns a jet like a.
func (a Jet) each(derivative func(n int) *Term) Jet {
	j := a.holding(nil)
	for n := range j.terms {
		j.terms[n] = derivative(n)
	}
	return j
}

// holding returns a jet like a, of a value that has no derivatives.
func (a Jet) holding(value *Term) Jet {
	j := Jet{terms: make([]*Term, len(a.terms)), orders: a.orders, sharesSlopes: a.sharesSlopes}
	j.terms[0] = value
	return j
}

// Const returns the constant v, as a jet like a.
func (a Jet) Const(v float64) Jet { return a.holding(a.value().Const(v)) }

// Add returns a + b.
func (a Jet) Add(b Jet) Jet { return a.each(func(n int) *Term { return a.terms[n].Add(b.terms[n]) }) }

// Sub returns a − b.
func (a Jet) Sub(b Jet) Jet { return a.each(func(n int) *Term { return a.terms[n].Sub(b.terms[n]) }) }

// Mul returns a·b, by Leibniz's rule.
func (a Jet) Mul(b Jet) Jet {
	square := slices.Equal(a.terms, b.terms)
	return a.each(func(n int) (sum *Term) {
		for k := 0; k <= n; k++ {
			switch {
			case !square || 2*k == n:
				sum = addProduct(sum, a.ways(n, k), a.terms[k], b.terms[n-k])
			case 2*k < n:
				sum = addProduct(sum, 2*a.ways(n, k), a.terms[k], b.terms[n-k])
			}
		}
		return sum
	})
}

// Div returns a/b, by solving Leibniz's rule for the quotient.
func (a Jet) Div(b Jet) Jet {
	q := a.holding(nil)
	for n, rest := range a.terms {
		for k := 0; k < n; k++ {
			rest = addProduct(rest, -a.ways(n, k), q.terms[k], b.terms[n-k])
		}
		q.terms[n] = rest.Div(b.value())
	}
	return q
}

// Apply returns f(a). It is Faà di Bruno's formula, with the Bell polynomials from their recurrence.
func (a Jet) Apply(f Function) Jet {
	result, bell, weighted := a.holding(f(0, a.value())), a.Const(1), a.weighted()
	for k := 1; k <= a.degree(len(a.terms)-1); k++ {
		previous, outer := bell, f(k, a.value())
		if a.sharesSlopes {
			outer = outer.Settled()
		}
		bell = a.each(func(n int) (sum *Term) {
			for i, weight := range weighted[n] {
				sum = weight.MulAdd(previous.terms[n-i], sum)
			}
			return sum
		})
		for n, polynomial := range bell.terms {
			result.terms[n] = polynomial.MulAdd(outer, result.terms[n])
		}
	}
	return result
}

// weighted returns C(n − 1, i − 1) times a's derivative i, by n and i. Leibniz's rule has these in
// derivative n of a function whose first is a′ times another. The 1 stands for any one
// variable of n's.
func (a Jet) weighted() [][]*Term {
	all := make([][]*Term, len(a.terms))
	for n := 1; n < len(a.terms); n++ {
		all[n] = make([]*Term, n+1)
		first := 1
		if set := n / a.orders; n%a.orders == 0 {
			first = a.orders * (set & -set)
		}
		for i := first; i <= n; i++ {
			if ways := a.ways(n-first, i-first); ways != 0 {
				all[n][i] = a.terms[i].Scale(ways)
			}
		}
	}
	return all
}

// sinCos solves sin′ = a′·cos and cos′ = −a′·sin, whose cost grows only as the square of the order.
func (a Jet) sinCos() (sin, cos Jet) {
	sin, cos = a.holding(a.value().Sin()), a.holding(a.value().Cos())
	for n, weights := range a.weighted() {
		for i, weight := range weights {
			if weight != nil {
				sin.terms[n] = weight.MulAdd(cos.terms[n-i], sin.terms[n])
				cos.terms[n] = weight.MulAdd(sin.terms[n-i].Scale(-1), cos.terms[n])
			}
		}
	}
	return sin, cos
}

// addProduct returns sum + c·a·b.
func addProduct(sum *Term, c float64, a, b *Term) *Term {
	switch {
	case c == 0 || a == nil || b == nil:
		return sum
	case c == 1:
		return a.MulAdd(b, sum)
	default:
		return a.Mul(b).MulAdd(a.Const(c), sum)
	}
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
