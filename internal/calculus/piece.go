package calculus

import (
	"math"
	"slices"
)

// A Piece is the jet of a function that may be defined piecewise, as a user's formula may be. Besides
// the Jet, it records where the value is locally constant: where a small change of x or of a
// parameter does not change it. The true derivatives are 0 there, but the chain rule may give NaN.
//
// For example, take √ReLU(x), which is 0 for every negative x. With jets written as (value, slope):
//
//	                      x = 4       x = −1
//	ReLU(x)               (4, 1)      (0, 0)
//	its root, as a Jet    (2, 0.25)   (0, NaN)    since √′(0)·0 = Inf·0
//	varies                1           0
//	its root, as a Piece  (2, 0.25)   (0, 0)
//
// The piece for the ReLU has a condition, varies, which is 0 where x is negative. The root inherits
// that condition, and masks its derivatives with it: it selects 0 where the condition is 0.
//
// It would be wrong to mask wherever the inner derivatives happen to be 0. At x = 0 the jet of x⁴
// is (0, 0, 0), but √(x⁴) is x², whose second derivative is 2. A Piece gives NaN there, rather than
// a wrong 0. So the condition follows from how the formula is built. Derivatives of 0 count as proof
// of a constant region only for functions that are known to allow it, such as piecewise-linear ones.
//
// A mask costs a loop for each derivative, so much of this file is there to leave out the masks
// that cannot change a result.
type Piece struct {
	jet Jet

	// varies is a condition: it is 1 where the value may depend on the variables that are being
	// differentiated, and 0 where it is locally constant. It is nil if the value is locally constant
	// everywhere. In most formulas it is the constant 1, which costs nothing.
	varies *Term

	// linear says that the value is piecewise linear, so it is locally constant exactly where its
	// first derivatives are all 0.
	linear bool

	roughness
}

// A roughness classifies the worst behavior of any operation that went into a piece. It is known when
// the program is built, and the milder it is, the fewer masks the program needs.
type roughness int

const (
	// regular means that no operation has a constant region or a pole. Unless such a piece is a plain
	// constant, it is marked as locally constant only where it is multiplied by a constant 0. An
	// example is p·sin x where p is 0 and only x is being differentiated. The product rule already
	// gives derivatives of 0 there, so the piece needs no mask.
	regular roughness = iota

	// rough means that some operation may have a constant region, as ReLU and IfPositive may, or an
	// infinite derivative, as √ has.
	rough

	// singular means that the value may also be infinite in a region where it is constant, as
	// log(ReLU(x)) is for negative x. See variesOrFinite for what that does to sums and products.
	singular
)

// FromPieces returns the function that calculate computes. calculate gets the piece for x, followed
// by one for each of the params parameters.
func FromPieces(params int, calculate func(variables []Piece) Piece) Parametric {
	derivative := func(d Derivative, x *Term, p []*Term) *Term {
		xJet := jetOfX(d, x)
		xJet.reusesDerivatives = params > 0
		variables := []Piece{linearPiece(xJet, regular)}
		for i := range p {
			variables = append(variables, linearPiece(xJet.parameter(d, i, p[i]), regular))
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

// linearPiece returns the piece for a jet whose value is piecewise linear. It varies wherever one
// of its first derivatives is not 0.
func linearPiece(j Jet, r roughness) Piece {
	p := Piece{jet: j, linear: true, roughness: r}
	for n, slope := range j.entries {
		if j.degree(n) == 1 {
			p.varies = either(p.varies, nonzero(slope))
		}
	}
	return p
}

// maskedPiece returns the piece for a jet, with its derivatives set to 0 where varies is 0. Where
// the value is NaN too they become NaN instead, so that a mask never hides a NaN. The mask is left
// out if it cannot change a result, which is when varies always holds or the piece is regular.
func maskedPiece(j Jet, varies *Term, r roughness) Piece {
	switch {
	case varies == nil:
		return linearPiece(j.withValue(j.value()), r)
	case isAlways(varies) || r == regular:
		return Piece{jet: j, varies: varies, roughness: r}
	}
	zeroUnlessNaN := j.value().ZeroWithin(math.Inf(1), j.value())
	return Piece{varies: varies, roughness: r, jet: j.tabulate(func(n int) *Term {
		if n == 0 || j.entries[n] == nil {
			return j.entries[n]
		}
		return varies.IfPositive(j.entries[n], zeroUnlessNaN)
	})}
}

// The functions below work on conditions. A condition is a term that is 1 where it holds and 0
// elsewhere, like Piece.varies. A nil condition never holds.

// isAlways reports whether a condition is known to hold everywhere when the program is built.
func isAlways(condition *Term) bool {
	if condition == nil {
		return false
	}
	v, constant := condition.Constant()
	return constant && v > 0
}

// nonzero returns the condition t ≠ 0, which also holds where t is NaN.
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

// either returns the condition "a or b".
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

// both returns the condition "a and b".
func both(a, b *Term) *Term {
	if a == b {
		return a
	}
	return a.Mul(b)
}

// changesProductWith returns the condition that a change of a changes a·b. It holds where a varies,
// unless b is locally the constant 0.
func (a Piece) changesProductWith(b Piece) *Term {
	if a.varies == nil || a.varies == b.varies {
		return a.varies
	}
	return both(a.varies, either(b.varies, nonzero(b.jet.value())))
}

// Const returns the constant v, as a piece whose jet has a's layout.
func (a Piece) Const(v float64) Piece {
	if math.IsInf(a.jet.value().Round(v), 0) {
		return linearPiece(a.jet.Const(v), singular)
	}
	return linearPiece(a.jet.Const(v), regular)
}

// variesOrFinite returns the condition that a varies or is finite. Where the condition fails, a is a
// constant infinity or NaN, which absorbs the other operand of a sum or a product. For example,
// −Inf + x and −Inf·x are both −Inf for all x near 1, so they are locally constant too.
func (a Piece) variesOrFinite() *Term {
	v := a.jet.value()
	if a.roughness != singular {
		return v.Const(1)
	}
	infinite := v.ZeroWithin(byDtype(v, math.MaxFloat32, math.MaxFloat64), v.Const(1))
	return either(a.varies, v.Const(1).Sub(infinite))
}

// constantUnless returns a, marked as locally constant and masked wherever the condition does not
// hold. It is for regions where the value is infinite, so a piece that it masks becomes singular.
func (a Piece) constantUnless(condition *Term) Piece {
	if a.varies == nil || isAlways(condition) {
		return a
	}
	result := maskedPiece(a.jet, both(a.varies, condition), singular)
	result.linear = result.linear || a.linear
	return result
}

// sum returns the piece for j, which is the jet of a + b or of a − b.
//
// Where an infinite operand absorbs the other, the sum is marked as constant, so that a function that
// is applied to it gets a mask. The sum itself gets none. For example, at x = −1, x + log(ReLU(x)) is
// −Inf with a slope of 1, and its exponential is 0 with a slope of 0.
func (a Piece) sum(b Piece, j Jet) Piece {
	r, notAbsorbed := max(a.roughness, b.roughness), both(a.variesOrFinite(), b.variesOrFinite())
	if a.linear && b.linear && isAlways(notAbsorbed) {
		return linearPiece(j, r)
	}
	return Piece{jet: j, varies: both(either(a.varies, b.varies), notAbsorbed), roughness: r}
}

// Add returns a + b.
func (a Piece) Add(b Piece) Piece { return a.sum(b, a.jet.Add(b.jet)) }

// Sub returns a − b.
func (a Piece) Sub(b Piece) Piece { return a.sum(b, a.jet.Sub(b.jet)) }

// Mul returns a·b.
func (a Piece) Mul(b Piece) Piece {
	j, r := a.jet.Mul(b.jet), max(a.roughness, b.roughness)
	notAbsorbed := both(a.variesOrFinite(), b.variesOrFinite())
	// A piecewise-linear value times a constant is still piecewise linear.
	if a.linear && b.linear && (a.varies == nil || b.varies == nil) {
		return linearPiece(j, r).constantUnless(notAbsorbed)
	}
	varies := either(a.changesProductWith(b), b.changesProductWith(a))
	if r != singular && (a.isCoefficient() || b.isCoefficient()) {
		return Piece{jet: j, varies: varies, roughness: r}
	}
	return maskedPiece(j, varies, r).constantUnless(notAbsorbed)
}

// isCoefficient reports whether a is a linear function of the parameters that does not involve x,
// like p in p·ReLU(x). It then has no infinite derivative, so the product rule already gives 0 where
// the other operand is locally 0, and the product needs no mask.
func (a Piece) isCoefficient() bool {
	return a.linear && a.roughness == regular && a.jet.value().IsBroadcast()
}

// Div returns a/b.
func (a Piece) Div(b Piece) Piece {
	j, r := a.jet.Div(b.jet), max(a.roughness, b.roughness)
	notAbsorbed := both(a.variesOrFinite(), b.variesOrFinite())
	q := linearPiece(j, r)
	if !a.linear || b.varies != nil {
		q = maskedPiece(j, either(a.varies, b.changesProductWith(a)), r)
	}
	// The quotient has a pole where b is 0. If b has constant regions, as a ReLU has, it may be 0
	// throughout one of them. The quotient is then singular, and is constant in that region.
	if b.roughness == regular || isAlways(b.varies) {
		return q.Rough().constantUnless(notAbsorbed)
	}
	return q.Singular().constantUnless(both(notAbsorbed, either(b.varies, nonzero(b.jet.value()))))
}

// Rough returns a, marked as at least rough. Call it before applying a function that may have an
// infinite derivative, such as √, so that the result is masked.
func (a Piece) Rough() Piece {
	a.roughness = max(a.roughness, rough)
	return a
}

// Singular returns a, marked as singular. Call it before applying a function that may have an
// infinite value, such as the logarithm.
func (a Piece) Singular() Piece {
	a.roughness = singular
	return a
}

// IfPositive returns the piece "if a > 0 { then } else { otherwise }". It selects each derivative, and
// does not multiply by 0 or 1, so a NaN in the branch that is not taken has no effect.
func (a Piece) IfPositive(then, otherwise Piece) Piece {
	test, r := a.jet.value(), max(rough, then.roughness, otherwise.roughness)
	j := a.jet.tabulate(func(n int) *Term { return test.IfPositive(then.jet.entries[n], otherwise.jet.entries[n]) })
	if then.linear && otherwise.linear {
		return linearPiece(j, r)
	}
	return Piece{jet: j, varies: test.IfPositive(then.varies, otherwise.varies), roughness: r}
}

// Apply returns f(a). The result is locally constant where a is, and also where f is.
//
// Apply finds the constant regions of a piecewise polynomial f of low degree by itself:
//
//   - If f″ is nil, f is piecewise linear, and is constant where f′ is 0.
//   - If f‴ is nil, f is piecewise quadratic, and is constant where both f′ and f″ are 0.
//
// Any other f is taken to have no constant region, unless constantAtZeroSlope says that f is constant
// wherever f′ is 0, as max(0, tanh x) is.
func (a Piece) Apply(f Function, constantAtZeroSlope bool) Piece {
	j, x, r := a.jet.Apply(f), a.jet.value(), max(a.roughness, rough)
	switch {
	case a.linear && f(2, x) == nil:
		return linearPiece(j, r)
	case f(2, x) == nil && r != singular:
		// f's slope is finite, and a's derivatives are already 0 where a is constant. So only
		// f's own constant regions need a mask.
		sloped := nonzero(f(1, x).Unfused())
		result := maskedPiece(j, sloped, r)
		result.varies = both(a.varies, result.varies)
		return result
	case constantAtZeroSlope:
		return maskedPiece(j, both(a.varies, nonzero(f(1, x))), r)
	case f(3, x) == nil:
		return maskedPiece(j, both(a.varies, either(nonzero(f(1, x)), nonzero(f(2, x)))), r)
	default:
		return maskedPiece(j, a.varies, a.roughness)
	}
}

// Log returns the natural logarithm of a.
func (a Piece) Log() Piece { return a.Singular().Apply(Log, false) }

// Sin returns the sine of a. The sine's derivatives are finite, so the result needs no mask.
func (a Piece) Sin() Piece {
	// The sine of a constant is a constant, which counts as linear. No other sine is linear.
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

// StraightThrough returns a piece that has a's value and the surrogate's derivatives. It counts as
// varying where the surrogate varies. It takes the worse roughness of the two, because a's value may
// be infinite where the surrogate is constant.
func (a Piece) StraightThrough(surrogate Piece) Piece {
	surrogate.jet.entries = slices.Clone(surrogate.jet.entries)
	surrogate.jet.entries[0] = a.jet.value()
	surrogate.roughness = max(surrogate.roughness, a.roughness)
	return surrogate
}
