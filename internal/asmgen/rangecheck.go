package asmgen

import "math"

// This file holds the range check, which lets ordinary inputs skip the work that only
// extreme ones need.
//
// A recipe that calls the exponential protects it with guards: it clamps the argument, and
// scales the result so that no intermediate value overflows or becomes subnormal. For a
// small |x| the clamps change nothing and the scaling is exact. So a recipe that sets
// safeBelow is built twice from the same function, once with its guards and once without,
// and the main loop tests each block to choose between the two. Both give the same bits for
// an x in range, so a result does not depend on the other elements of its block.

// withoutGuards returns the format that builds a recipe for inputs that passed the range check.
// The scale factors all become 1, and the constructors in expr.go leave out a product with 1.
func (f format) withoutGuards() format {
	f.inRange, f.lift = true, 0
	return f
}

// guard returns guarded while a recipe is built with its guards, and plain while it is built without.
func (f format) guard(guarded, plain *expr) *expr {
	if f.inRange {
		return plain
	}
	return guarded
}

// clamp is the guard that limits x to the interval from lo to hi, and keeps a NaN.
func (f format) clamp(x *expr, lo, hi float64) *expr {
	return f.guard(x.atLeast(num(lo)).atMost(num(hi)), x)
}

// rescaledWhere marks a mask as a guard: the mask selects a scale factor that inputs in range can do
// without. It returns the mask, or nil while a recipe is built without its guards. choose and drop
// treat nil as a mask that never holds.
func (f format) rescaledWhere(mask *expr) *expr { return f.guard(mask, nil) }

// unguardedForm returns the recipe's result without its guards, or nil if the routine should have
// no range check. The unguarded form always runs as one pass. If that pass would spill, and the
// guarded form avoids spills by running as several passes, the spills would cancel the check's gain.
func (r *routine) unguardedForm(rc recipe) *expr {
	if rc.safeBelow == 0 {
		return nil
	}
	_, result := rc.build(r.in.withoutGuards())
	result = uncut()(result)
	if r.isAmong(rc.cutOn) && r.wouldSpill(r.interleave([]*expr{output(result)}, every(0, 1, defaultUnroll)...).then()) {
		return nil
	}
	return result
}

// checkedLoop emits a main loop that runs the unguarded form of a recipe for as long as every
// |x| is below limit, which is a power of 2. emitGuarded writes the code that runs the guarded form
// on one chunk.
//
// When a block fails the check, a whole chunk from that block on runs guarded. So inputs that are
// often out of range cost a mispredicted branch for each chunk, and not for each block. The unguarded
// blocks may be longer than the guarded ones. If the rest of the slice fills only a guarded block,
// it runs guarded too.
func (r *routine) checkedLoop(unguarded *expr, limit float64, emitGuarded func()) {
	a, copies := r.arch, r.arch.unroll(depths{}.of(unguarded))
	l := r.interleave([]*expr{unguarded}, every(0, 1, copies)...)

	// An AND with the bits of +Inf keeps only the exponent field. That rounds |x| down to a power
	// of 2 or to 0, and turns a NaN into +Inf, which fails the check. The cheaper opMaxPower can then
	// take the maximum. limit is a power of 2, so the rounding does not change the comparison.
	var largest *expr
	for _, x := range l.all(input(inX)) {
		exponent := node(opAnd, num(math.Inf(1)), x)
		if largest != nil {
			exponent = node(opMaxPower, largest, exponent)
		}
		largest = exponent
	}
	check := order(node(opGuardIfAny, num(limit).lessEq(largest)))

	r.label("again")
	r.blockLoop(plan{}, copies, "short", func() {
		a.storeBlock(r, newAllocator(r, append(check, l.nodes...)).emit(l.all(unguarded)))
	})
	a.jumpIfFewer(r, defaultUnroll*r.lanes(), "rest")
	r.label(guardedLabel)
	emitGuarded()
	a.jump(r, "again")
	r.label("rest")
}

// guardedLabel is where an opGuardIfAny jumps to.
const guardedLabel = "guarded"
