package calculus

import (
	"math"
	"slices"
)

// A Piece is a Jet that also knows where it is constant around x and the parameters. There all its
// derivatives are 0, even if a later function has an infinite one, as the root of a ReLU has.
//
// A derivative that happens to be 0 does not tell: √(x⁴) has a second derivative of 2 at 0.
type Piece struct {
	jet Jet

	// varies is positive where the value may change with what is differentiated by, and 0 elsewhere. It is nil
	// for a constant. For most calculations it is the constant 1, and costs nothing.
	varies *Term

	// linear says that the value is piecewise linear, so that its slopes do tell.
	linear bool

	roughness
}

// A roughness is the worst that any step so far may do. The milder ones spare a program its masks.
type roughness int

const (
	// regular has no branch, constant part or pole. Such a piece is constant only where a factor is 0, and its
	// derivatives are 0 there by themselves.
	regular roughness = iota
	rough

	// singular may be infinite where it is constant, as the logarithm of a ReLU is. So then are its sums and products.
	singular
)

// FromPieces returns the function that a calculation on pieces makes. That gets x, and then the parameters.
func FromPieces(params int, calculate func(variables []Piece) Piece) Parametric {
	derivative := func(d Derivative, x *Term, p []*Term) *Term {
		first := variable(d, x)
		first.sharesSlopes = params > 0
		variables := []Piece{linearPiece(first, regular)}
		for i := range p {
			variables = append(variables, linearPiece(first.parameter(d, i, p[i]), regular))
		}
		return calculate(variables).jet.highest()
	}
	return Parametric{
		Params: params, OnJets: true,
		Times: func(factor *Term, d Derivative, x *Term, p []*Term) *Term { return derivative(d, x, p).Mul(factor) },
		Total: func(factor *Term, d Derivative, x *Term, p []*Term) *Term {
			return derivative(d, x, p).TotalTimes(factor)
		},
	}
}

func linearPiece(j Jet, r roughness) Piece {
	p := Piece{jet: j, linear: true, roughness: r}
	for n, slope := range j.terms {
		if j.degree(n) == 1 {
			p.varies = either(p.varies, nonzero(slope))
		}
	}
	return p
}

// curvedPiece clears the derivatives where the value is constant, unless that is NaN.
func curvedPiece(j Jet, varies *Term, r roughness) Piece {
	switch {
	case varies == nil:
		return linearPiece(j.holding(j.value()), r)
	case isAlways(varies) || r == regular:
		return Piece{jet: j, varies: varies, roughness: r}
	}
	zeroUnlessNaN := j.value().ZeroWithin(math.Inf(1), j.value())
	return Piece{varies: varies, roughness: r, jet: j.each(func(n int) *Term {
		if n == 0 || j.terms[n] == nil {
			return j.terms[n]
		}
		return varies.IfPositive(j.terms[n], zeroUnlessNaN)
	})}
}

// The conditions below are terms like Piece.varies.

func isAlways(condition *Term) bool {
	if condition == nil {
		return false
	}
	v, constant := condition.Constant()
	return constant && v > 0
}

func nonzero(t *Term) *Term {
	if t == nil {
		return nil
	}
	switch v, constant := t.Constant(); {
	case constant && v == 0:
		return nil
	case constant:
		return t.Const(1)
	default:
		return t.ZeroWithin(0, t.Const(1))
	}
}

func either(a, b *Term) *Term {
	switch {
	case a == b || b == nil || isAlways(a):
		return a
	case a == nil || isAlways(b):
		return b
	default:
		return a.Add(b).Clamp(0, 1)
	}
}

func both(a, b *Term) *Term {
	if a == b {
		return a
	}
	return a.Mul(b)
}

// changesProductWith holds where a varies, and b is not 0 all around.
func (a Piece) changesProductWith(b Piece) *Term {
	if a.varies == nil || a.varies == b.varies {
		return a.varies
	}
	return both(a.varies, either(b.varies, nonzero(b.jet.value())))
}

// Const returns the constant v, as a piece like a.
func (a Piece) Const(v float64) Piece {
	if math.IsInf(a.jet.value().Round(v), 0) {
		return linearPiece(a.jet.Const(v), singular)
	}
	return linearPiece(a.jet.Const(v), regular)
}

// notAbsorbing holds unless a is constant and infinite, which makes any sum or product of it constant.
func (a Piece) notAbsorbing() *Term {
	v := a.jet.value()
	if a.roughness != singular {
		return v.Const(1)
	}
	infinite := v.ZeroWithin(byDtype(v, math.MaxFloat32, math.MaxFloat64), v.Const(1))
	return either(a.varies, v.Const(1).Sub(infinite))
}

// constantUnless returns a, which is constant wherever the condition does not hold.
func (a Piece) constantUnless(condition *Term) Piece {
	if a.varies == nil || isAlways(condition) {
		return a
	}
	result := curvedPiece(a.jet, both(a.varies, condition), singular)
	result.linear = result.linear || a.linear
	return result
}

// sum keeps the derivatives of one term beside another that is infinite, though the value is constant there.
func (a Piece) sum(b Piece, j Jet) Piece {
	r, free := max(a.roughness, b.roughness), both(a.notAbsorbing(), b.notAbsorbing())
	if a.linear && b.linear && isAlways(free) {
		return linearPiece(j, r)
	}
	return Piece{jet: j, varies: both(either(a.varies, b.varies), free), roughness: r}
}

// Add returns a + b.
func (a Piece) Add(b Piece) Piece { return a.sum(b, a.jet.Add(b.jet)) }

// Sub returns a − b.
func (a Piece) Sub(b Piece) Piece { return a.sum(b, a.jet.Sub(b.jet)) }

// Mul returns a·b.
func (a Piece) Mul(b Piece) Piece {
	j, r := a.jet.Mul(b.jet), max(a.roughness, b.roughness)
	free := both(a.notAbsorbing(), b.notAbsorbing())
	if a.linear && b.linear && (a.varies == nil || b.varies == nil) {
		return linearPiece(j, r).constantUnless(free)
	}
	varies := either(a.changesProductWith(b), b.changesProductWith(a))
	if r != singular && (a.isCoefficient() || b.isCoefficient()) {
		return Piece{jet: j, varies: varies, roughness: r}
	}
	return curvedPiece(j, varies, r).constantUnless(free)
}

// isCoefficient reports whether a is linear in the parameters alone. It then has no infinite
// derivative, so its product with a constant part has nothing to clear.
func (a Piece) isCoefficient() bool {
	return a.linear && a.roughness == regular && a.jet.value().IsShared()
}

// Div returns a/b.
func (a Piece) Div(b Piece) Piece {
	j, r := a.jet.Div(b.jet), max(a.roughness, b.roughness)
	free := both(a.notAbsorbing(), b.notAbsorbing())
	q := linearPiece(j, r)
	if !a.linear || b.varies != nil {
		q = curvedPiece(j, either(a.varies, b.changesProductWith(a)), r)
	}
	if b.roughness == regular || isAlways(b.varies) {
		return q.Rough().constantUnless(free)
	}
	return q.Singular().constantUnless(both(free, either(b.varies, nonzero(b.jet.value()))))
}

// Rough returns a, for a function that may have an infinite derivative.
func (a Piece) Rough() Piece {
	a.roughness = max(a.roughness, rough)
	return a
}

// Singular returns a, for a function that may have an infinite value.
func (a Piece) Singular() Piece {
	a.roughness = singular
	return a
}

// IfPositive returns then where a > 0, and otherwise elsewhere. Each derivative is
// selected, so nothing leaks from the branch that is not taken.
func (a Piece) IfPositive(then, otherwise Piece) Piece {
	test, r := a.jet.value(), max(rough, then.roughness, otherwise.roughness)
	j := a.jet.each(func(n int) *Term { return test.IfPositive(then.jet.terms[n], otherwise.jet.terms[n]) })
	if then.linear && otherwise.linear {
		return linearPiece(j, r)
	}
	return Piece{jet: j, varies: test.IfPositive(then.varies, otherwise.varies), roughness: r}
}

// Apply returns f(a). A function whose third derivative is nil is taken for constant
// where its first two are 0. level says that of another, whose first alone then tells.
func (a Piece) Apply(f Function, level bool) Piece {
	j, x, r := a.jet.Apply(f), a.jet.value(), max(a.roughness, rough)
	switch {
	case a.linear && f(2, x) == nil:
		return linearPiece(j, r)
	case f(2, x) == nil && r != singular: // a's derivatives are 0 already where it is constant
		sloped := nonzero(f(1, x).Settled())
		result := curvedPiece(j, sloped, r)
		result.varies = both(a.varies, result.varies)
		return result
	case level:
		return curvedPiece(j, both(a.varies, nonzero(f(1, x))), r)
	case f(3, x) == nil:
		return curvedPiece(j, both(a.varies, either(nonzero(f(1, x)), nonzero(f(2, x)))), r)
	default:
		return curvedPiece(j, a.varies, a.roughness)
	}
}

// Log returns the natural logarithm of a.
func (a Piece) Log() Piece { return a.Singular().Apply(Log, false) }

// Sin returns the sine of a. Its derivatives are finite, so there is nothing to clear.
func (a Piece) Sin() Piece {
	a.jet, _ = a.jet.sinCos()
	a.linear = a.varies == nil
	return a
}

// Cos returns the cosine of a.
func (a Piece) Cos() Piece {
	_, a.jet = a.jet.sinCos()
	a.linear = a.varies == nil
	return a
}

// StraightThrough returns a's value, with the surrogate's derivatives.
func (a Piece) StraightThrough(surrogate Piece) Piece {
	surrogate.jet.terms = slices.Clone(surrogate.jet.terms)
	surrogate.jet.terms[0] = a.jet.value()
	surrogate.roughness = max(surrogate.roughness, a.roughness)
	return surrogate
}
