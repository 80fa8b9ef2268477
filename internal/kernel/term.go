package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A Term is a value in a [Map]'s program, with one number for each element. Equal
// terms are one pointer, so what they share is computed once.
//
// A nil Term is a derivative that is 0 everywhere. Sums and products drop it,
// whatever the other term holds. The constant 0 is an ordinary number.
type Term struct {
	termKey
	terms *termSet

	// These serve the compiler. A high derivative of a long formula has a million terms,
	// so all that a Term holds is kept small.
	uses int32
	home location
	on   dependence
}

// A dependence says which inputs a Term is made of.
type dependence uint8

const (
	onNothing  dependence = iota
	onShared              // and on no others, so it has one number for each of their values
	onElements            // of X, Second or Third
)

// A termKey is all that sets a Term apart.
type termKey struct {
	*operation
	x, g, a *Term
}

// An operation is what a Term does with its inputs. Equal ones are one pointer.
type operation struct {
	loop     *simd.Loop
	sum      *simd.Sum              // in place of a loop, for a total
	input    location               // where there is neither
	params   [simd.MaxParams]uint64 // the bits of float64s
	portable bool                   // the assembly has no room for these parameters
	linear   bool                   // the loop multiplies by g, which is a constant
}

// A termSet holds the terms of one program.
type termSet struct {
	double     bool
	operations map[operation]*operation
	known      map[termKey]*Term // nil if the terms are not to be compiled
}

// get returns the term that does op on x and the others.
func (s *termSet) get(op operation, x *Term, in others) *Term {
	shared := s.operations[op]
	if shared == nil {
		shared = new(operation)
		*shared, s.operations[op] = op, shared
	}
	key := termKey{operation: shared, x: x, g: in.g, a: in.a}
	t := s.known[key]
	if t == nil {
		t = &Term{termKey: key, terms: s, on: max(x.dependence(), in.g.dependence(), in.a.dependence())}
		if s.known != nil {
			s.known[key] = t
		}
	}
	return t
}

func (t *Term) dependence() dependence {
	if t == nil {
		return onNothing
	}
	return t.on
}

// forEachElement keeps a new term out of the prelude, whatever it is made of.
func (t *Term) forEachElement() *Term {
	t.on = onElements
	return t
}

// IsBroadcast reports whether t is made of shared inputs alone.
func (t *Term) IsBroadcast() bool { return t.on == onShared }

func (t *Term) isInput() bool { return t.loop == nil && t.sum == nil }

// Inputs are those of a [Map].
type Inputs struct {
	X, Second, Third *Term
	Broadcast        []*Term
}

func (s *termSet) inputs(shared int) Inputs {
	s.operations = map[operation]*operation{}
	input := func(l location, on dependence) *Term {
		t := s.get(operation{input: l}, nil, others{})
		t.on = on
		return t
	}
	in := Inputs{X: input(inX, onElements), Second: input(inSecond, onElements), Third: input(inThird, onElements)}
	for i := 0; i < shared; i++ {
		in.Broadcast = append(in.Broadcast, input(views+location(i), onShared))
	}
	return in
}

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
	return t.terms.get(operation{loop: simd.Fill, params: [simd.MaxParams]uint64{math.Float64bits(t.Round(v))}}, nil, others{})
}

// Constant returns t's value, if it is a constant.
func (t *Term) Constant() (v float64, ok bool) {
	return math.Float64frombits(t.params[0]), t.loop == simd.Fill
}

// others are a loop's inputs beside x. One that it ignores is nil.
type others struct{ g, a *Term }

// with returns the result of l, with t for x.
func (t *Term) with(l *simd.Loop, in others, params ...float64) *Term {
	if in.a != nil && l.Uniform() != nil {
		if v, ok := in.a.Constant(); ok {
			return t.with(l.Uniform(), others{g: in.g}, v)
		}
	}
	op := operation{loop: l}
	for i, v := range params {
		op.params[i] = math.Float64bits(t.Round(v))
	}
	return t.terms.get(op, t, in)
}

// Through returns the result of a loop that reads only x.
func (t *Term) Through(l *simd.Loop, params ...float64) *Term { return t.with(l, others{}, params...) }

// TimesSlope returns the result of a gradient's loop: g times the slope at t.
func (t *Term) TimesSlope(l *simd.Loop, g *Term, params ...float64) *Term {
	return t.with(l, others{g: g}, params...)
}

// Slope returns the result of a gradient's loop for g = 1. A product with it
// passes the other factor as g, which saves a loop and a rounding.
func (t *Term) Slope(l *simd.Loop, params ...float64) *Term {
	op := *t.TimesSlope(l, t.Const(1), params...).operation
	op.linear = true
	return t.terms.get(op, t, others{g: t.Const(1)})
}

// Unfused returns t, but a product with it will take a loop of its own, even if t is a [Term.Slope].
func (t *Term) Unfused() *Term {
	if t == nil || !t.linear {
		return t
	}
	op := *t.operation
	op.linear = false
	return t.terms.get(op, t.x, others{g: t.g, a: t.a})
}

// Within returns t, as portable Go unless scale is between 2^−20 and 2^20. The
// loops have only so much room in their exponents.
func (t *Term) Within(scale float64) *Term {
	op := *t.operation
	op.portable = scale < 0x1p-20 || scale > 0x1p20
	return t.terms.get(op, t.x, others{g: t.g, a: t.a})
}

// Add returns t + u.
func (t *Term) Add(u *Term) *Term {
	switch {
	case t == nil:
		return u
	case u == nil:
		return t
	case t.loop == simd.Fill && u.loop == simd.Fill:
		v, _ := t.Constant()
		w, _ := u.Constant()
		return t.Const(v + w)
	case t.loop == simd.Fill || t.on == onShared && u.on == onElements: // a may be the same for a whole call
		return u.with(simd.Add, others{a: t})
	default:
		return t.with(simd.Add, others{a: u})
	}
}

// Sub returns t − u.
func (t *Term) Sub(u *Term) *Term {
	if t == nil || u == nil || u.loop == simd.Fill {
		return t.Add(u.Scale(-1))
	}
	if v, ok := t.Constant(); ok {
		return u.Through(simd.Affine, -1, v)
	}
	return t.with(simd.Sub, others{a: u})
}

// Mul returns t·u.
func (t *Term) Mul(u *Term) *Term {
	if t == nil || u == nil {
		return nil
	}
	if t.loop == simd.Fill || u.linear && !t.linear {
		t, u = u, t
	}
	w, fixed := u.Constant()
	v, _ := t.Constant()
	switch {
	case fixed && w == 1:
		return t
	case fixed && t.loop == simd.Fill:
		return t.Const(v * w)
	case t.linear:
		op := *t.operation
		op.linear = fixed
		return t.terms.get(op, t.x, others{g: t.g.Mul(u), a: t.a})
	case t.on == onShared && u.on == onElements:
		return u.with(simd.Mul, others{a: t})
	default:
		return t.with(simd.Mul, others{a: u})
	}
}

// MulAdd returns t·u + v, in one loop where it can.
func (t *Term) MulAdd(u, v *Term) *Term {
	plain := func(w *Term) bool { return w != nil && w.loop != simd.Fill && !w.linear }
	if plain(t) && plain(u) && v != nil && min(t.on, u.on) == onElements { // which leaves no unused product behind
		return t.with(simd.MulAdd, others{g: v, a: u})
	}
	product := t.Mul(u)
	if product == nil || v == nil || product == t || product == u {
		return product.Add(v)
	}
	offset, fixed := v.Constant()
	factor := math.Float64frombits(product.params[0])
	switch {
	case product.on == onShared && v.on == onElements: // and so is made once for each value
		return product.Add(v)
	case product.loop == simd.Scale && fixed:
		return product.x.Through(simd.Affine, factor, offset)
	case product.loop == simd.Scale:
		return product.x.with(simd.ScaleAdd, others{g: v}, factor)
	case product.loop == simd.Mul:
		return product.x.with(simd.MulAdd, others{g: v, a: product.a})
	default:
		return product.Add(v)
	}
}

// Div returns t/u.
func (t *Term) Div(u *Term) *Term {
	if t == nil {
		return nil
	}
	if v, ok := t.Constant(); ok {
		return u.Through(simd.Inverse, v)
	}
	return t.with(simd.Div, others{a: u})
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
func (t *Term) Abs() *Term { return t.Through(simd.Abs) }

// Clamp returns min(max(t, lo), hi).
func (t *Term) Clamp(lo, hi float64) *Term {
	return t.Through(simd.Clamp, t.Round(lo)+0, t.Round(hi)+0) // instruction sets disagree on a bound of −0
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
	return t.with(simd.IfPositive, others{g: then, a: otherwise})
}

// Poly returns c[0] + c[1]·t + c[2]·t² + …, for a t that is finite or NaN.
func (t *Term) Poly(c ...float64) *Term {
	switch len(c) {
	case 1:
		return t.Const(c[0])
	case 2:
		return t.Through(simd.Affine, c[1], c[0])
	}
	var low [4]float64
	copy(low[:], c)
	if len(c) <= len(low) {
		return t.Through(simd.Cubic, low[3], low[2], low[1], low[0])
	}
	return t.with(simd.Horner, others{g: t.Poly(c[len(low):]...)}, low[3], low[2], low[1], low[0])
}
