// Package calculus gives each activation's derivatives of every order. It does no arithmetic on
// tensors itself. It builds expressions, called terms, which package kernel compiles into calls of
// package simd's loops. It knows nothing of Gorgonia.
//
// There are four main types:
//
//   - A [Function] returns the term for any one derivative of a function of x. Each built-in
//     activation is a Function, written by hand so that it neither overflows nor cancels.
//   - A [Parametric] does the same for a function that also has learnable parameters.
//   - A [Jet] holds a value and its derivatives up to some order. Arithmetic on jets is
//     forward-mode automatic differentiation.
//   - A [Piece] is a jet that also records where its value is locally constant. A user's formula is
//     evaluated on pieces.
package calculus

import (
	"math"
	"math/bits"
	"slices"

	"github.com/activation/activation/internal/kernel"
)

// Term is an expression that has one number for each element of a tensor. A nil Term stands for a
// derivative that is 0 everywhere. Sums and products drop it, so it costs nothing, and its product
// with an infinity is 0 and not NaN.
type Term = kernel.Term

// A Function returns the term for its nth derivative at x. The 0th derivative is its value.
type Function func(n int, x *Term) *Term

// A Jet is a value together with its derivatives up to some order. Its methods are the rules of
// differentiation, so a calculation that is written on jets yields its own derivatives. This is
// Taylor-mode automatic differentiation. Its cost grows at most as the cube of the order, where
// differentiating an expression again and again would grow exponentially.
//
// For example, take x³ at x = 3, up to order 2. Each jet is (value, first derivative, second
// derivative), and Mul applies Leibniz's rule, (ab)″ = a″b + 2a′b′ + ab″:
//
//	x        (3, 1, 0)
//	x·x      (9, 6, 2)
//	(x·x)·x  (27, 27, 18)    since 2·3 + 2·6·1 + 9·0 = 18
//
// The entries of a real jet are not numbers but terms, which compute those numbers for each
// element.
//
// A jet can also be differentiated in a function's parameters, at most once along each of several
// directions (see [Derivative]). The derivative of order n in x, along a set of directions, has the
// index n + orders·set, where set is a bit mask. Up to order 2 in x and with one direction p, the
// jet of f is:
//
//	index  0  1   2    3   4    5
//	entry  f  fx  fxx  fp  fxp  fxxp
//
// With this layout, when a derivative is split between two factors, their indexes add up to its
// own. For example, (ab)xp at index 4 is a·bxp + ax·bp + ap·bx + axp·b, from the pairs of indexes
// (0, 4), (1, 3), (3, 1) and (4, 0). So the same loops serve one variable and several.
type Jet struct {
	terms  []*Term // the value and its derivatives, by index
	orders int     // the highest order in x, plus 1

	// reusesSlopes makes Apply compute each derivative of a function once, as a term of its own.
	// Otherwise a product with f′ is fused into the loop that computes f′. Fusing saves a loop when
	// there is one such product. A formula with parameters has one for each variable, and would
	// compute f′ again for each.
	reusesSlopes bool
}

// FromJets returns the Function that calculate computes, with derivatives from the rules of
// differentiation. Those rules can overflow or cancel where a derivative written by hand would not,
// so FromJets suits only simple calculations.
func FromJets(calculate func(x Jet) Jet) Function {
	return func(n int, x *Term) *Term { return calculate(variable(Derivative{Order: n}, x)).highest() }
}

// variable returns the jet of x itself, with room for every derivative up to d.
func variable(d Derivative, x *Term) Jet {
	j := Jet{terms: make([]*Term, (d.Order+1)<<len(d.Directions)), orders: d.Order + 1}
	j.terms[0] = x
	if d.Order > 0 {
		j.terms[1] = x.Const(1)
	}
	return j
}

// parameter returns the jet of parameter i, whose value is p, in a's layout. Its derivative along
// each of d's directions is component i of that direction.
func (a Jet) parameter(d Derivative, i int, p *Term) Jet {
	j := a.withValue(p)
	for n, direction := range d.Directions {
		j.terms[a.orders<<n] = direction[i]
	}
	return j
}

// value returns the jet's first entry, which is not differentiated at all.
func (a Jet) value() *Term { return a.terms[0] }

// highest returns the jet's last entry, which is the derivative that the jet was made for.
func (a Jet) highest() *Term { return a.terms[len(a.terms)-1] }

// degree returns the total order of the derivative at index n: its order in x plus its number of
// directions.
func (a Jet) degree(n int) int { return n%a.orders + bits.OnesCount(uint(n/a.orders)) }

// leibnizWeight returns the coefficient of a[k]·b[n−k] in entry n of a product a·b. That is the
// binomial coefficient of their orders in x. It is 0 if derivative k is not a part of derivative n,
// because it has a higher order in x, or a direction that n lacks.
func (a Jet) leibnizWeight(n, k int) float64 {
	if k%a.orders > n%a.orders || (k/a.orders)&^(n/a.orders) != 0 {
		return 0
	}
	return binomial(n%a.orders, k%a.orders)
}

// tabulate returns a jet in a's layout, whose entry n is derivative(n).
func (a Jet) tabulate(derivative func(n int) *Term) Jet {
	j := a.withValue(nil)
	for n := range j.terms {
		j.terms[n] = derivative(n)
	}
	return j
}

// withValue returns a jet in a's layout that has the given value, and derivatives of 0.
func (a Jet) withValue(value *Term) Jet {
	j := Jet{terms: make([]*Term, len(a.terms)), orders: a.orders, reusesSlopes: a.reusesSlopes}
	j.terms[0] = value
	return j
}

// Const returns the constant v, as a jet in a's layout.
func (a Jet) Const(v float64) Jet { return a.withValue(a.value().Const(v)) }

// Add returns a + b.
func (a Jet) Add(b Jet) Jet {
	return a.tabulate(func(n int) *Term { return a.terms[n].Add(b.terms[n]) })
}

// Sub returns a − b.
func (a Jet) Sub(b Jet) Jet {
	return a.tabulate(func(n int) *Term { return a.terms[n].Sub(b.terms[n]) })
}

// Mul returns a·b, by Leibniz's rule.
func (a Jet) Mul(b Jet) Jet {
	// In a square, the products for k and n − k are equal, so one of them is computed and doubled.
	square := slices.Equal(a.terms, b.terms)
	return a.tabulate(func(n int) (sum *Term) {
		for k := 0; k <= n; k++ {
			switch {
			case !square || 2*k == n:
				sum = addProduct(sum, a.leibnizWeight(n, k), a.terms[k], b.terms[n-k])
			case 2*k < n:
				sum = addProduct(sum, 2*a.leibnizWeight(n, k), a.terms[k], b.terms[n-k])
			}
		}
		return sum
	})
}

// Div returns q = a/b. Leibniz's rule for a = q·b gives each derivative of q from the lower ones,
// as in q′ = (a′ − q·b′)/b.
func (a Jet) Div(b Jet) Jet {
	q := a.withValue(nil)
	for n, rest := range a.terms {
		for k := 0; k < n; k++ {
			rest = addProduct(rest, -a.leibnizWeight(n, k), q.terms[k], b.terms[n-k])
		}
		q.terms[n] = rest.Div(b.value())
	}
	return q
}

// Apply returns f(a), by the chain rule for higher orders, which is Faà di Bruno's formula:
//
//	f(a)⁽ⁿ⁾ = Σₖ f⁽ᵏ⁾(a)·B(n, k)
//
// The Bell polynomial B(n, k) depends only on a's derivatives. For example, f(a)″ is
// f′(a)·a″ + f″(a)·a′², so B(2, 1) = a″ and B(2, 2) = a′². Round k of the loop computes B(n, k) for
// every n, from the recurrence
//
//	B(n, k) = Σᵢ C(n−1, i−1)·a⁽ⁱ⁾·B(n−i, k−1)
func (a Jet) Apply(f Function) Jet {
	result, bell, weights := a.withValue(f(0, a.value())), a.Const(1), a.chainWeights()
	for k := 1; k <= a.degree(len(a.terms)-1); k++ {
		previous, outer := bell, f(k, a.value())
		if a.reusesSlopes {
			outer = outer.Unfused()
		}
		bell = a.tabulate(func(n int) (sum *Term) {
			for i, weight := range weights[n] {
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

// chainWeights returns the table w[n][i] = C(n−1, i−1)·a⁽ⁱ⁾. If y′ = a′·g, as the chain rule gives
// for any function y of a, then Leibniz's rule gives y⁽ⁿ⁾ = Σᵢ w[n][i]·g⁽ⁿ⁻ⁱ⁾.
func (a Jet) chainWeights() [][]*Term {
	all := make([][]*Term, len(a.terms))
	for n := 1; n < len(a.terms); n++ {
		all[n] = make([]*Term, n+1)
		// first is the index of the differentiation that is done first, the one in y′. Any of n's
		// will do. It is x if n has an order in x, and otherwise n's lowest direction.
		first := 1
		if set := n / a.orders; n%a.orders == 0 {
			first = a.orders * (set & -set)
		}
		for i := first; i <= n; i++ {
			if weight := a.leibnizWeight(n-first, i-first); weight != 0 {
				all[n][i] = a.terms[i].Scale(weight)
			}
		}
	}
	return all
}

// sinCos returns sin a and cos a. It gets the derivatives of each from the lower ones of the other,
// by sin′ = a′·cos and cos′ = −a′·sin. That cost grows as the square of the order, where Apply's
// grows as the cube.
func (a Jet) sinCos() (sin, cos Jet) {
	sin, cos = a.withValue(a.value().Sin()), a.withValue(a.value().Cos())
	for n, weights := range a.chainWeights() {
		for i, weight := range weights {
			if weight != nil {
				sin.terms[n] = weight.MulAdd(cos.terms[n-i], sin.terms[n])
				cos.terms[n] = weight.MulAdd(sin.terms[n-i].Scale(-1), cos.terms[n])
			}
		}
	}
	return sin, cos
}

// addProduct returns sum + c·a·b, in as few loops as it can.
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

// oddExtension returns the nth derivative of an odd function at x, given that derivative at |x|.
// Derivatives of odd order are symmetric, and those of even order take the sign of x. An even order
// may jump at 0, and is taken to be 0 there.
func oddExtension(n int, x, atAbs *Term) *Term {
	if n%2 == 1 {
		return atAbs
	}
	return x.TimesSign(atAbs)
}
