package kernel

import "math"

// A Term is a value in a [Map]'s program, with one number for each element. Equal
// terms are one pointer, so what they share is computed once.
//
// A nil Term is a derivative that is 0 everywhere. Sums and products drop it,
// whatever the other operand holds. The constant 0 is an ordinary number.
type Term struct {
	recipe
	terms *termSet
}

// A recipe is all that sets a Term apart.
type recipe struct {
	input    operand // where loop is nil
	loop     *Loop
	x, g, a  *Term
	params   [maxParams]uint64 // the bits of float64s
	portable bool              // the assembly has no room for these parameters
	linear   bool              // the loop multiplies by g, which is a constant
}

// A termSet holds the terms of one program.
type termSet struct {
	double bool
	known  map[recipe]*Term
}

func (s *termSet) get(r recipe) *Term {
	if s.known[r] == nil {
		s.known[r] = &Term{r, s}
	}
	return s.known[r]
}

// Inputs are the operands of a [Map]. Shared may only be the a of a loop that has a
// uniform form.
type Inputs struct{ X, Grad, Factor, Shared *Term }

// IsDouble reports whether t's program computes in float64.
func (t *Term) IsDouble() bool { return t.terms.double }

// Round returns v in the dtype of t's program.
func (t *Term) Round(v float64) float64 {
	if t.IsDouble() {
		return v
	}
	return float64(float32(v))
}

// Const returns the constant v, in t's program.
func (t *Term) Const(v float64) *Term {
	return t.terms.get(recipe{loop: Fill, params: [maxParams]uint64{math.Float64bits(t.Round(v))}})
}

func (t *Term) constant() (v float64, ok bool) {
	return math.Float64frombits(t.params[0]), t.loop == Fill
}

// Step returns the result of l, with t for x. An operand that l ignores is nil.
func (t *Term) Step(l *Loop, g, a *Term, params ...float64) *Term {
	if a != nil && l.uniform != nil {
		if v, ok := a.constant(); ok {
			return t.Step(l.uniform, g, nil, v)
		}
	}
	r := recipe{loop: l, x: t, g: g, a: a}
	for i, v := range params {
		r.params[i] = math.Float64bits(t.Round(v))
	}
	return t.terms.get(r)
}

// Through returns the result of a loop that reads only x.
func (t *Term) Through(l *Loop, params ...float64) *Term { return t.Step(l, nil, nil, params...) }

// Slope returns the result of a gradient's loop for g = 1. A product with it
// passes the other factor as g, which saves a step and a rounding.
func (t *Term) Slope(l *Loop, params ...float64) *Term {
	r := t.Step(l, t.Const(1), nil, params...).recipe
	r.linear = true
	return t.terms.get(r)
}

// Within returns t, as portable Go unless scale is between 2^−20 and 2^20. The
// formulas have only so much room in their exponents.
func (t *Term) Within(scale float64) *Term {
	r := t.recipe
	r.portable = scale < 0x1p-20 || scale > 0x1p20
	return t.terms.get(r)
}

// Add returns t + u.
func (t *Term) Add(u *Term) *Term {
	switch {
	case t == nil:
		return u
	case u == nil:
		return t
	case t.loop == Fill && u.loop == Fill:
		v, _ := t.constant()
		w, _ := u.constant()
		return t.Const(v + w)
	case t.loop == Fill:
		return u.Step(Add, nil, t)
	default:
		return t.Step(Add, nil, u)
	}
}

// Sub returns t − u.
func (t *Term) Sub(u *Term) *Term {
	if t == nil || u == nil || u.loop == Fill {
		return t.Add(u.Scale(-1))
	}
	if v, ok := t.constant(); ok {
		return u.Through(Affine, -1, v)
	}
	return t.Step(Sub, nil, u)
}

// Mul returns t·u.
func (t *Term) Mul(u *Term) *Term {
	if t == nil || u == nil {
		return nil
	}
	if t.loop == Fill || u.linear && !t.linear {
		t, u = u, t
	}
	w, fixed := u.constant()
	switch v, _ := t.constant(); {
	case fixed && w == 1:
		return t
	case fixed && t.loop == Fill:
		return t.Const(v * w)
	case t.linear:
		r := t.recipe
		r.g, r.linear = t.g.Mul(u), fixed
		return t.terms.get(r)
	default:
		return t.Step(Mul, nil, u)
	}
}

// MulAdd returns t·u + v, in one step where it can.
func (t *Term) MulAdd(u, v *Term) *Term {
	product := t.Mul(u)
	if product == nil || v == nil || product == t || product == u {
		return product.Add(v)
	}
	offset, fixed := v.constant()
	factor := math.Float64frombits(product.params[0])
	switch {
	case product.loop == Scale && fixed:
		return product.x.Through(Affine, factor, offset)
	case product.loop == Scale:
		return product.x.Step(ScaleAdd, v, nil, factor)
	case product.loop == Mul:
		return product.x.Step(MulAdd, v, product.a)
	default:
		return product.Add(v)
	}
}

// Div returns t/u.
func (t *Term) Div(u *Term) *Term {
	if t == nil {
		return nil
	}
	if v, ok := t.constant(); ok {
		return u.Through(Inverse, v)
	}
	return t.Step(Div, nil, u)
}

// Scale returns t·c.
func (t *Term) Scale(c float64) *Term {
	if t == nil {
		return nil
	}
	return t.Mul(t.Const(c))
}

// Shift returns t + c.
func (t *Term) Shift(c float64) *Term { return t.Add(t.Const(c)) }

// Abs returns |t|.
func (t *Term) Abs() *Term { return t.Through(Abs) }

// Clamp returns min(max(t, lo), hi).
func (t *Term) Clamp(lo, hi float64) *Term {
	return t.Through(Clamp, t.Round(lo)+0, t.Round(hi)+0) // instruction sets disagree on a bound of −0
}

// IfPositive returns then where t > 0, and otherwise elsewhere.
func (t *Term) IfPositive(then, otherwise *Term) *Term {
	switch {
	case then == otherwise:
		return then
	case then == nil:
		then = t.Const(0)
	case otherwise == nil:
		otherwise = t.Const(0)
	}
	return t.Step(IfPositive, then, otherwise)
}

// Poly returns c[0] + c[1]·t + c[2]·t² + …, for a t that is finite or NaN.
func (t *Term) Poly(c ...float64) *Term {
	switch len(c) {
	case 1:
		return t.Const(c[0])
	case 2:
		return t.Through(Affine, c[1], c[0])
	}
	var low [4]float64
	if copy(low[:], c); len(c) <= len(low) {
		return t.Through(Cubic, low[3], low[2], low[1], low[0])
	}
	return t.Step(Horner, t.Poly(c[len(low):]...), nil, low[3], low[2], low[1], low[0])
}
