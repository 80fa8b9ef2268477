package kernel

import "github.com/activation/activation/internal/simd"

// This file wraps the loops that have several arguments, so that callers need not know which
// argument a loop takes as x, g or a.

// Sin returns sin t.
func (t *Term) Sin() *Term { return t.sinOrCos(simd.NearSin, simd.MendSin) }

// Cos returns cos t.
func (t *Term) Cos() *Term { return t.sinOrCos(simd.NearCos, simd.MendCos) }

// sinOrCos applies the vector loop near, which is accurate only for moderate arguments. The scalar
// loop mend then recomputes the few elements that are beyond that range.
func (t *Term) sinOrCos(near, mend *simd.Loop) *Term {
	far := t.ZeroWithin(simd.NearLimit(t.IsDouble()), t)
	return t.with(mend, others{g: t.Through(near), a: far})
}

// ZeroWithin returns 0 where |t| ≤ limit, and v elsewhere.
func (t *Term) ZeroWithin(limit float64, v *Term) *Term {
	return t.with(simd.Outside, others{g: v}, limit)
}

// ZeroUpTo returns 0 where t ≤ limit, and v elsewhere.
func (t *Term) ZeroUpTo(limit float64, v *Term) *Term {
	return t.with(simd.ThresholdGrad, others{g: v}, limit)
}

// TimesSign returns v times the sign of t, which is 0 at 0.
func (t *Term) TimesSign(v *Term) *Term { return t.with(simd.AbsGrad, others{g: v}) }

// Leak returns t where t > 0, and slope·t elsewhere.
func (t *Term) Leak(slope *Term) *Term { return t.with(simd.LeakyEach, others{a: slope}) }

// LeakGrad returns grad where t > 0, and slope·grad elsewhere.
func (t *Term) LeakGrad(grad, slope *Term) *Term {
	return t.with(simd.LeakyGradEach, others{g: grad, a: slope})
}

// An Envelope scales a function f that decays exponentially, to give Factor·2^Power·f(Rate·t). The
// loop applies the factors before f can underflow, so a large factor does not magnify lost digits.
type Envelope struct {
	Factor  *Term
	Power   float64
	Rate    float64
	RateLow float64 // the rounding error of Rate; only ScaledExp reads it
}

// ScaledExp returns the exponential of t, scaled as e says.
func (t *Term) ScaledExp(e Envelope) *Term {
	return t.with(simd.ScaledExp, others{g: e.Factor}, e.Rate, e.RateLow, e.Power)
}

// ScaledSigmoidSlope returns the sigmoid's derivative at t, scaled as e says.
func (t *Term) ScaledSigmoidSlope(e Envelope) *Term {
	return t.with(simd.ScaledSigmoidGrad, others{g: e.Factor}, e.Rate, e.Power)
}

// MishFactor returns Mish's second derivative at t with its exponential decay factored out. decay must be e^−|t|.
func (t *Term) MishFactor(decay *Term) *Term { return t.with(simd.MishFactor, others{g: decay}) }

// Total returns the sum of t over the elements that use each broadcast value. The term can only be
// one of a Map's totals, and not an argument of another term.
func (t *Term) Total() *Term { return t.totalOf(simd.Total, nil) }

// TotalTimes is the Total of t·u. The products are in float64. t may be nil, but u must not be.
func (t *Term) TotalTimes(u *Term) *Term {
	if t == nil {
		return nil
	}
	if v, ok := t.Constant(); ok && v == 1 {
		return u.Total()
	}
	return t.totalOf(simd.Dot, u)
}

// LeakedTotal is the Total of t·grad where t is not above 0. The products are in float64. grad must not be nil.
func (t *Term) LeakedTotal(grad *Term) *Term { return t.totalOf(simd.SlopeSum, grad) }

// totalOf returns the total that applies sum to t and g. It is nil if t is nil.
func (t *Term) totalOf(sum *simd.Sum, g *Term) *Term {
	if t == nil {
		return nil
	}
	return t.terms.get(operation{sum: sum}, t, others{g: g}).forEachElement()
}
