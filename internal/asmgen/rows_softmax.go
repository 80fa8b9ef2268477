package asmgen

import (
	"math"
	"slices"
)

// This file computes the values of Softmax and LogSoftmax.
//
// In the comments, e is an element's lifted exponential: 2^lift·exp(x − Max), times a factor near 1
// that is the same for the whole row. D is the softmax's denominator: the sum of e over the row,
// divided by 2^lift. Max, Sum and other such names are the slots in rows_state.go.

// foldMax finds each row's maximum.
func foldMax(_ format, x, _ *expr) effect { return effect{terms: []term{maximum.of(x)}} }

// beginExponentials returns the stores of Shift, Rounder and Floor, which rowExp reads.
//
// A softmax needs exp(x − Max) only up to a factor that is the same for the whole row. Computing
// x − Max together with its rounding error would cost five operations for each element. So rowExp
// computes exp(x)/2^k instead, where 2^k is the power of 2 nearest to exp(Max). That division needs no
// instruction, because subtracting k from the exponential's rounder lowers the result's exponent by k.
// For example, Max = 10 gives k = 14, and the factor is exp(10)/2^14 = 1.34.
//
// If |Max| is large (from 256 for float32, and 2048 for float64), the exponential's range reduction
// would lose digits. Then Shift is Max, and k is 0. Every x whose exponential matters is within a
// factor of 2 of such a maximum, so x − Shift is exact.
func beginExponentials(f format) []*expr {
	top := slotMax.get()
	far := num(math.Exp2(math.Ceil(math.Log2(-1.9 * f.expFloor())))).lessEq(top.abs())
	k := fma(drop(far, top), num(math.Log2E), f.rounder(0)).sub(f.rounder(0))
	return []*expr{
		slotShift.set(keep(far, top)), slotRounder.set(f.rowRounder().sub(k)), slotFloor.set(fma(k, num(math.Ln2), num(f.expFloor()))),
	}
}

// updateBegin prepares a row for foldExp, once its Max is known. Sum starts from 2^lift, as a
// boundedSum requires.
func updateBegin(f format) []*expr {
	return append(beginExponentials(f), slotSum.setPair(pair{hi: pow2(f.lift), lo: num(0)})...)
}

// updateBeginRest prepares a row for foldRest, once its Max is known.
func updateBeginRest(f format) []*expr {
	return append(append(beginExponentials(f), slotSum.setPair(pair{hi: num(0), lo: num(0)})...), slotTies.set(num(0)))
}

// rowExp returns the e of x. For the row's maximum, that is between 0.7 and 1.42 times 2^lift.
func rowExp(f format, x *expr) *expr { return unshiftedRowExp(f, x.sub(slotShift.get())) }

// unshiftedRowExp is rowExp without the subtraction of Shift. Either the caller has subtracted it, or
// it is 0.
func unshiftedRowExp(f format, x *expr) *expr {
	exp := f.exp
	if f.bits == 32 {
		exp = quarterStepExp
	}
	s, p := exp(exactly(x.atLeast(slotFloor.get())), slotRounder.get())
	return fma(p, s, s)
}

// rowRounder is the rounder of rowExp for a row whose maximum is 0.
func (f format) rowRounder() *expr {
	if f.bits == 32 {
		return quarterRounder(f.lift)
	}
	return f.rounder(f.lift)
}

// foldExp writes each e to dst, and adds it to Sum.
func foldExp(f format, x, _ *expr) effect {
	e := rowExp(f, x)
	return effect{out: e, terms: []term{sumOfAll.of(e)}}
}

// plusLifted returns n + lifted/2^lift, for a whole number n.
func plusLifted(f format, n *expr, lifted pair) pair {
	s := twoSum(f.unlift(lifted.hi), n)
	return fastTwoSum(s.hi, fma(lifted.lo, pow2(-f.lift), s.lo))
}

// inverseDenominator returns 1/D as a pair. It subtracts the initial value of Sum, divides
// numerator by the rest, and finds the low part with one step of Newton's method. numerator is 1,
// or a few ULP less to make sure that the low part is positive.
func inverseDenominator(f format, numerator float64) pair {
	d := plusLifted(f, num(-1), slotSum.pair())
	r := num(numerator).div(d.hi)
	return pair{hi: r, lo: r.mul(fnma(r, d.lo, fnma(r, d.hi, num(1))))}
}

// updateInvert sets Weight to 1/(D·2^lift). The high part is a little too small, so that both parts
// are positive. The function normalized multiplies e by each part. Both products then rise with e,
// so a larger e never gets a smaller probability.
func updateInvert(f format) []*expr {
	inverse := inverseDenominator(f, 1-math.Ldexp(4, -f.mantissa))
	return slotWeight.setPair(pair{hi: inverse.hi.mul(pow2(-f.lift)), lo: inverse.lo.mul(pow2(-f.lift))})
}

// normalized returns the probability of a lifted exponential, after updateInvert.
func normalized(e *expr) *expr {
	inverse := slotWeight.pair()
	return fma(e, inverse.hi, underflowMul(e, inverse.lo))
}

// foldNormalize writes the probabilities, given each e as g.
func foldNormalize(_ format, _, g *expr) effect { return effect{out: normalized(g)} }

// foldRest counts the elements that equal Max in Ties, and adds the e of all the others to Sum.
// LogSoftmax keeps the two apart, because a small sum would be rounded away if it were added to the
// maximum's e. The result at the maximum depends on that sum alone: for the row [0, −40] it is
// −log(1 + exp(−40)), which is about −exp(−40).
func foldRest(f format, x, _ *expr) effect { return effect{terms: restTerms(x, rowExp(f, x))} }

// restTerms returns the terms of foldRest for an element x whose exponential is e.
func restTerms(x, e *expr) []term {
	tie := slotMax.get().lessEq(x)
	return []term{sumOfRest.of(drop(tie, e)), maxCount.of(keep(tie, num(1)))}
}

// updateLog sets Log to log Σ exp(x − Max), after foldRest. That is log(Ties + Sum/e), with the e of
// the maximum. To avoid the division, it computes the p for which 1/e = (1 + p)/2^lift.
func updateLog(f format) []*expr {
	sum := slotSum.pair()
	p := uncut()(f.reduced(exactly(slotShift.get().sub(slotMax.get())), slotRounder.get().sub(f.rowRounder())))
	d := plusLifted(f, slotTies.get(), pair{hi: sum.hi, lo: fma(sum.hi, p, fma(sum.lo, p, sum.lo))})
	return []*expr{slotLog.set(f.log(d.hi, d.lo.div(d.hi)))}
}

// foldLogShare writes the log-probabilities, x − Max − Log.
func foldLogShare(_ format, x, _ *expr) effect {
	return effect{out: x.sub(slotMax.get()).sub(slotLog.get())}
}

// overlappedSoftmax does the three folds of a softmax in one loop, each on different rows (software
// pipelining). It normalizes the previous rows, whose exponentials are in g. It replaces those with
// the exponentials of the current rows, x. And it finds the maximum of the next rows. The two folds
// that wait for memory then overlap the one that computes. It requires Shift to be 0.
func overlappedSoftmax(f format, x, g *expr) effect {
	e := unshiftedRowExp(f, x)
	return effect{out: normalized(g), gOut: e, terms: []term{sumOfAll.of(e), nextMaximum.of(input(inNext))}}
}

// overlappedLogSoftmax is overlappedSoftmax for LogSoftmax. g has the logits of the previous rows,
// and is not written.
func overlappedLogSoftmax(f format, x, g *expr) effect {
	return effect{
		out:   g.sub(slotLastMax.get()).sub(slotLog.get()),
		terms: append(restTerms(x, unshiftedRowExp(f, x)), nextMaximum.of(input(inNext))),
	}
}

// advanceRows returns the update between two overlapped folds. It finishes the rows that were
// just summed, and begins those whose maximum was just found.
func advanceRows(finish, begin func(format) []*expr) func(format) []*expr {
	return func(f format) []*expr {
		ofNextRows := rewriter(func(e *expr) *expr {
			if e.op == opInput && e.offset == slotMax.get().offset {
				return slotNextMax.get()
			}
			return nil
		})
		moves := []*expr{slotLastMax.set(slotMax.get()), slotMax.set(slotNextMax.get()), slotNextMax.set(num(math.Inf(-1)))}
		return slices.Concat(finish(f), moves, mapped(begin(f), ofNextRows))
	}
}
