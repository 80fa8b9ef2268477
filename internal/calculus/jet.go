// Package calculus gives each activation's derivatives of every order. It does no arithmetic on
// tensors itself. It builds expressions, called terms, which package kernel compiles into calls of
// package simd's loops. Each of those loops is one pass over a block of elements, so the cost of an
// expression is counted in loops. The compiled expression is called a program. This package knows
// nothing of Gorgonia.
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
// Taylor-mode automatic differentiation. Its cost grows at most as the cube of the order in x,
// whereas an expression that is differentiated again and again grows exponentially.
//
// For example, take x³ at x = 3, up to order 2. Each jet is (value, first derivative, second
// derivative), and Mul applies Leibniz's rule, (ab)″ = a″b + 2a′b′ + ab″:
//
//	x        (3, 1, 0)
//	x·x      (9, 6, 2)
//	(x·x)·x  (27, 27, 18)    since 2·3 + 2·6·1 + 9·0 = 18
//
// The example shows numbers, but each entry of a Jet is a [Term], which computes such a number for
// each element of a tensor.
//
// A jet can also hold derivatives in a function's parameters, at most one along each of several
// directions (see [Derivative]). It then has one run of entries for each subset of the directions,
// and each run goes through all the orders in x. With the subset written as a bit mask, the entry of
// order n in x has the index n + stride·subset. Up to order 2 in x and with one direction p, the
// stride is 3. Writing f_xp for ∂²f/∂x∂p, the jet of f is:
//
//	index  0  1    2     3    4     5
//	entry  f  f_x  f_xx  f_p  f_xp  f_xxp
//
// With this layout, when the product rule splits a derivative between a and b, the two indexes add
// up to the index of that derivative. For example, (ab)_xp at index 4 is
// a·b_xp + a_x·b_p + a_p·b_x + a_xp·b, from the pairs of indexes (0, 4), (1, 3), (3, 1) and (4, 0).
// So the same code serves one variable and several.
type Jet struct {
	entries []*Term // the value and its derivatives, by index
	stride  int     // the length of a run: the highest order in x, plus 1

	// reusesDerivatives makes Apply compute each derivative of f once, as a term of its own.
	// Otherwise a product with f′ is fused into the loop that computes f′. Fusing saves a loop when
	// f′ is in only one product. In a formula with parameters, f′ is in one product for x and one
	// for each parameter, and each fused loop would compute f′ again.
	reusesDerivatives bool
}

// FromJets returns the Function that calculate computes, with derivatives from the rules of
// differentiation. Those rules can overflow or cancel where a derivative written by hand would not,
// so FromJets suits only simple calculations.
func FromJets(calculate func(x Jet) Jet) Function {
	return func(n int, x *Term) *Term { return calculate(jetOfX(Derivative{Order: n}, x)).highest() }
}

// jetOfX returns the jet of x itself, with room for every derivative up to d.
func jetOfX(d Derivative, x *Term) Jet {
	j := Jet{entries: make([]*Term, (d.Order+1)<<len(d.Directions)), stride: d.Order + 1}
	j.entries[0] = x
	if d.Order > 0 {
		j.entries[1] = x.Const(1)
	}
	return j
}

// parameter returns the jet of parameter i, whose value is p, in a's layout. Its derivative along
// each of d's directions is component i of that direction.
func (a Jet) parameter(d Derivative, i int, p *Term) Jet {
	j := a.withValue(p)
	for n, direction := range d.Directions {
		j.entries[a.stride<<n] = direction[i]
	}
	return j
}

// value returns entry 0, which is not differentiated at all.
func (a Jet) value() *Term { return a.entries[0] }

// highest returns the jet's last entry, which is the derivative that the jet was made for.
func (a Jet) highest() *Term { return a.entries[len(a.entries)-1] }

// degree returns the total order of the derivative at index n: its order in x plus its number of
// directions.
func (a Jet) degree(n int) int { return n%a.stride + bits.OnesCount(uint(n/a.stride)) }

// leibnizWeight returns the coefficient of a[k]·b[n−k] in entry n of a product a·b, where n and k
// are indexes. The coefficient is C(order of n in x, order of k in x). It is 0 if entry k has a
// higher order in x than entry n, or a direction that entry n lacks.
func (a Jet) leibnizWeight(n, k int) float64 {
	if k%a.stride > n%a.stride || (k/a.stride)&^(n/a.stride) != 0 {
		return 0
	}
	return binomial(n%a.stride, k%a.stride)
}

// tabulate returns a jet in a's layout, whose entry n is derivative(n).
func (a Jet) tabulate(derivative func(n int) *Term) Jet {
	j := a.withValue(nil)
	for n := range j.entries {
		j.entries[n] = derivative(n)
	}
	return j
}

// withValue returns a jet in a's layout that has the given value, and derivatives of 0.
func (a Jet) withValue(value *Term) Jet {
	j := Jet{entries: make([]*Term, len(a.entries)), stride: a.stride, reusesDerivatives: a.reusesDerivatives}
	j.entries[0] = value
	return j
}

// Const returns the constant v, as a jet in a's layout.
func (a Jet) Const(v float64) Jet { return a.withValue(a.value().Const(v)) }

// Add returns a + b.
func (a Jet) Add(b Jet) Jet {
	return a.tabulate(func(n int) *Term { return a.entries[n].Add(b.entries[n]) })
}

// Sub returns a − b.
func (a Jet) Sub(b Jet) Jet {
	return a.tabulate(func(n int) *Term { return a.entries[n].Sub(b.entries[n]) })
}

// Mul returns a·b, by Leibniz's rule.
func (a Jet) Mul(b Jet) Jet {
	// In a square, the products for k and n − k are equal, so one of them is computed and doubled.
	square := slices.Equal(a.entries, b.entries)
	return a.tabulate(func(n int) (sum *Term) {
		for k := 0; k <= n; k++ {
			switch {
			case !square || 2*k == n:
				sum = addProduct(sum, a.leibnizWeight(n, k), a.entries[k], b.entries[n-k])
			case 2*k < n:
				sum = addProduct(sum, 2*a.leibnizWeight(n, k), a.entries[k], b.entries[n-k])
			}
		}
		return sum
	})
}

// Div returns q = a/b. Leibniz's rule for a = q·b gives each derivative of q from the lower ones,
// as in q′ = (a′ − q·b′)/b.
func (a Jet) Div(b Jet) Jet {
	q := a.withValue(nil)
	for n, rest := range a.entries {
		for k := 0; k < n; k++ {
			rest = addProduct(rest, -a.leibnizWeight(n, k), q.entries[k], b.entries[n-k])
		}
		q.entries[n] = rest.Div(b.value())
	}
	return q
}

// Apply returns f(a), by the chain rule for higher orders, which is Faà di Bruno's formula:
//
//	f(a)⁽ⁿ⁾ = Σₖ f⁽ᵏ⁾(a)·B(n, k)
//
// The Bell polynomial B(n, k) depends only on a's derivatives. For example, f(a)″ is
// f′(a)·a″ + f″(a)·a′², so B(2, 1) = a″ and B(2, 2) = a′². For each k in turn, Apply computes B(n, k)
// for every n, from the recurrence
//
//	B(n, k) = Σᵢ C(n−1, i−1)·a⁽ⁱ⁾·B(n−i, k−1)
func (a Jet) Apply(f Function) Jet {
	result, bell, weights := a.withValue(f(0, a.value())), a.Const(1), a.chainWeights()
	for k := 1; k <= a.degree(len(a.entries)-1); k++ {
		previous, outer := bell, f(k, a.value())
		if a.reusesDerivatives {
			outer = outer.Unfused()
		}
		bell = a.tabulate(func(n int) (sum *Term) {
			for i, weight := range weights[n] {
				sum = weight.MulAdd(previous.entries[n-i], sum)
			}
			return sum
		})
		for n, polynomial := range bell.entries {
			result.entries[n] = polynomial.MulAdd(outer, result.entries[n])
		}
	}
	return result
}

// chainWeights returns the weights that give the derivatives of a function y of a from those of
// g = dy/da. The chain rule says that y′ = a′·g. Differentiating that product n − 1 more times gives
//
//	y⁽ⁿ⁾ = Σᵢ w[n][i]·g⁽ⁿ⁻ⁱ⁾,  w[n][i] = C(n−1, i−1)·a⁽ⁱ⁾
//
// In a jet with directions, n and i are indexes, and leibnizWeight takes the place of C.
func (a Jet) chainWeights() [][]*Term {
	all := make([][]*Term, len(a.entries))
	for n := 1; n < len(a.entries); n++ {
		all[n] = make([]*Term, n+1)
		// Entry n differentiates in several variables, and any one of them can be the one in y′.
		// first is the index of that first derivative. It is the one in x if entry n has an order in
		// x, and otherwise the one along the lowest of its directions.
		first := 1
		if subset := n / a.stride; n%a.stride == 0 {
			first = a.stride * (subset & -subset)
		}
		for i := first; i <= n; i++ {
			if weight := a.leibnizWeight(n-first, i-first); weight != 0 {
				all[n][i] = a.entries[i].Scale(weight)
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
				sin.entries[n] = weight.MulAdd(cos.entries[n-i], sin.entries[n])
				cos.entries[n] = weight.MulAdd(sin.entries[n-i].Scale(-1), cos.entries[n])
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
