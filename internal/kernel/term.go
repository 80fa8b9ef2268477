package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A Term is a node in the expression graph of a [Map]. It stands for one number for each element, and
// is an input, a simd loop applied to other terms, or a total. Terms are interned: equal terms are the
// same pointer, so a common subexpression is computed once.
//
// A nil Term is a derivative that is 0 everywhere. Adding it changes nothing, and a product with it is
// nil even if the other factor is infinite or NaN. The constant 0, in contrast, is an ordinary number.
type Term struct {
	termKey
	terms *termSet

	// A high derivative of a long formula has a million terms, so these fields are kept small.
	uses int32    // for the compiler: the reads that it has yet to emit
	home location // for the compiler: where the value is stored
	on   dependence
}

// A dependence says which inputs a Term depends on. A term's dependence is the largest of its arguments'.
type dependence uint8

const (
	onNothing   dependence = iota // a constant
	onBroadcast                   // broadcast inputs only, so the term can be hoisted
	onElements                    // X, Second or Third
)

// A termKey identifies a Term by its operation and its arguments, which are named as in [simd.MapRoutine].
type termKey struct {
	*operation
	x, g, a *Term
}

// An operation is what a Term does with its arguments. Operations are interned too.
type operation struct {
	loop     *simd.Loop
	sum      *simd.Sum              // set instead of loop, for a total
	input    location               // which input the term is, if loop and sum are nil
	params   [simd.MaxParams]uint64 // float64s, as bits so that NaN and −0 work in a map key
	portable bool                   // the parameters are outside the range that the assembly supports
	linear   bool                   // the result is proportional to g, and g is a constant, so Mul can fuse another factor into g
}

// A termSet interns the terms of one program.
type termSet struct {
	double     bool // the program computes in float64
	operations map[operation]*operation
	known      map[termKey]*Term // nil turns interning off, for terms that will not be compiled
}

// get returns the term that applies op to x and the other arguments, and creates it if it is new.
func (s *termSet) get(op operation, x *Term, in others) *Term {
	interned := s.operations[op]
	if interned == nil {
		interned = new(operation)
		*interned, s.operations[op] = op, interned
	}
	key := termKey{operation: interned, x: x, g: in.g, a: in.a}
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

// forEachElement marks a new term as depending on the elements, so that it is never hoisted.
func (t *Term) forEachElement() *Term {
	t.on = onElements
	return t
}

// IsBroadcast reports whether t depends on broadcast inputs, and on no other inputs.
func (t *Term) IsBroadcast() bool { return t.on == onBroadcast }

func (t *Term) isInput() bool { return t.loop == nil && t.sum == nil }

// Inputs are the terms from which a [Map]'s formula is built. They stand for the fields of [Args].
type Inputs struct {
	X, Second, Third *Term
	Broadcast        []*Term
}

// inputs initializes s, and returns its input terms for the given number of broadcast inputs.
func (s *termSet) inputs(broadcast int) Inputs {
	s.operations = map[operation]*operation{}
	input := func(l location, on dependence) *Term {
		t := s.get(operation{input: l}, nil, others{})
		t.on = on
		return t
	}
	in := Inputs{X: input(inX, onElements), Second: input(inSecond, onElements), Third: input(inThird, onElements)}
	for i := 0; i < broadcast; i++ {
		in.Broadcast = append(in.Broadcast, input(firstOperand+location(i), onBroadcast))
	}
	return in
}

// IsDouble reports whether t's program computes in float64.
func (t *Term) IsDouble() bool { return t.terms.double }

// Round rounds v to the dtype of t's program.
func (t *Term) Round(v float64) float64 {
	if t.IsDouble() {
		return v
	}
	return float64(float32(v))
}

// Const returns the constant v. The receiver only says which program the constant belongs to.
func (t *Term) Const(v float64) *Term {
	return t.terms.get(operation{loop: simd.Fill, params: [simd.MaxParams]uint64{math.Float64bits(t.Round(v))}}, nil, others{})
}

// Constant returns t's value, if it is a constant.
func (t *Term) Constant() (v float64, ok bool) {
	return math.Float64frombits(t.params[0]), t.loop == simd.Fill
}

// others are a loop's arguments other than x. An argument that the loop ignores is nil.
type others struct{ g, a *Term }

// with returns the term that applies l to t and the other arguments. If the argument a is a constant,
// it uses the variant of l that takes a scalar, where there is one.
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

// Through applies a loop of one argument to t.
func (t *Term) Through(l *simd.Loop, params ...float64) *Term { return t.with(l, others{}, params...) }

// TimesSlope applies a gradient loop, which computes g·f′(t) for some function f.
func (t *Term) TimesSlope(l *simd.Loop, g *Term, params ...float64) *Term {
	return t.with(l, others{g: g}, params...)
}

// Slope returns f′(t), by applying a gradient loop with g = 1. [Term.Mul] fuses a product with this
// term by passing the other factor as g, which saves a loop and a rounding.
func (t *Term) Slope(l *simd.Loop, params ...float64) *Term {
	op := *t.TimesSlope(l, t.Const(1), params...).operation
	op.linear = true
	return t.terms.get(op, t, others{g: t.Const(1)})
}

// Unfused returns a term with t's value that [Term.Mul] does not fuse, even if t is a [Term.Slope].
func (t *Term) Unfused() *Term {
	if t == nil || !t.linear {
		return t
	}
	op := *t.operation
	op.linear = false
	return t.terms.get(op, t.x, others{g: t.g, a: t.a})
}

// Within returns a term with t's value that uses assembly only if scale is between 2⁻²⁰ and 2²⁰, and
// portable Go otherwise. The assembly's intermediate values could overflow or underflow at other scales.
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
	case t.loop == simd.Fill || t.on == onBroadcast && u.on == onElements: // Only the argument a can be a scalar.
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
	w, isConst := u.Constant()
	v, _ := t.Constant()
	switch {
	case isConst && w == 1:
		return t
	case isConst && t.loop == simd.Fill:
		return t.Const(v * w)
	case t.linear: // Fuse u into the gradient loop's g.
		op := *t.operation
		op.linear = isConst
		return t.terms.get(op, t.x, others{g: t.g.Mul(u), a: t.a})
	case t.on == onBroadcast && u.on == onElements:
		return u.with(simd.Mul, others{a: t})
	default:
		return t.with(simd.Mul, others{a: u})
	}
}

// MulAdd returns t·u + v, in one fused loop where it can.
func (t *Term) MulAdd(u, v *Term) *Term {
	plain := func(w *Term) bool { return w != nil && w.loop != simd.Fill && !w.linear }
	// In the common case Mul would simplify nothing, so do not create a product that would go unused.
	if plain(t) && plain(u) && v != nil && min(t.on, u.on) == onElements {
		return t.with(simd.MulAdd, others{g: v, a: u})
	}
	product := t.Mul(u)
	if product == nil || v == nil || product == t || product == u {
		return product.Add(v)
	}
	offset, isConst := v.Constant()
	factor := math.Float64frombits(product.params[0])
	switch {
	case product.on == onBroadcast && v.on == onElements: // Unfused, the product can be hoisted.
		return product.Add(v)
	case product.loop == simd.Scale && isConst:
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
	return t.Through(simd.Clamp, t.Round(lo)+0, t.Round(hi)+0) // Adding 0 turns −0 into 0. Instruction sets disagree on a bound of −0.
}

// IfPositive is the elementwise form of "if t > 0 { then } else { otherwise }".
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
