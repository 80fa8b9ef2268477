package asmgen

import "slices"

// This file holds the loops of the routines that work element by element.

// The assembler's names for three parameters of mapDecl.
const paramsArg, countArg, levelArg = "params+32(FP)", "n+40(FP)", "level+48(FP)"

// mapLoops emits the whole routine of a recipe: a main loop over blocks, and then restLoop. All
// loops give the same bits, so an element's result does not depend on its position.
//
// The main loop takes one of three forms: lookupLoop for a recipe that reads a table, checkedLoop
// for a recipe with a range check, and otherwise blockLoop. If the arch prefers longer blocks than
// the default, a loop over those comes first.
func (r *routine) mapLoops(rc recipe) {
	f, result := rc.build(r.in)
	r.format, result = f, withTableRowLoads(result)
	a, whole := r.arch, uncut()(result)
	r.nodes = order(output(whole))
	a.argument(r, remaining, countArg)
	a.beginMap(r)
	r.pinConstants()

	p := planPasses([]*expr{result}, r.table() != nil || r.isAmong(rc.cutOn))
	lastPass := func(copies int) func() { return func() { r.storeCopies(p.inLast(result), copies) } }
	switch unguarded := r.unguardedForm(rc); {
	case r.table() != nil:
		// The instructions that run the loop and its ring buffer are a noticeable cost here, so
		// narrow vectors take blocks of twice the default length.
		copies := min(groupBytes/a.vectorBytes(), 2*defaultUnroll)
		r.lookupLoop(p, copies, lastPass(copies))
	case unguarded != nil:
		r.checkedLoop(unguarded, rc.safeBelow, func() { r.chunkInPasses(p, defaultUnroll, lastPass(defaultUnroll)) })
	default:
		if copies := a.unroll(depths{}.of(whole)); copies > defaultUnroll && len(p.early) == 0 {
			r.blockLoop(p, copies, "short", lastPass(copies))
		}
		r.blockLoop(p, defaultUnroll, "rest", lastPass(defaultUnroll))
	}
	r.restLoop(whole)
}

// storeCopies emits the code that computes result for a block of that many vectors, and stores the
// block to dst.
func (r *routine) storeCopies(result *expr, copies int) {
	l := r.interleave([]*expr{result}, every(0, 1, copies)...)
	if r.table() != nil {
		// Do not interleave: transposing table rows takes many registers, and has little latency to hide.
		l.nodes = order(l.all(result)...)
	}
	r.arch.storeBlock(r, newAllocator(r, l.nodes).emit(l.all(result)))
}

// restLoop emits the loop over what the main loop has left, one vector at a time, and the return. A
// whole vector and a partial one differ in their loads and stores, but run the same arithmetic.
func (r *routine) restLoop(result *expr) {
	a, lanes, nodes := r.arch, r.lanes(), order(result)
	r.partial = true
	al := newAllocator(r, nodes)
	inputs := slices.DeleteFunc(slices.Clone(nodes), func(e *expr) bool { return e.op != opInput })
	a.jumpIfFewer(r, 1, "done")
	a.jumpIfFewer(r, lanes, "loadPart")
	for _, e := range inputs {
		al.hold(e)
	}
	a.jump(r, "one")

	r.label("loadPart")
	a.beginPart(r)
	for _, e := range inputs {
		a.loadPart(r, al.hold(e), e.slice)
	}

	r.label("one")
	out := al.emit([]*expr{result})[0]
	a.jumpIfFewer(r, lanes, "storePart")
	a.store(r, out, input(dst))
	r.advance(lanes, "rest")
	a.jump(r, "done")

	r.label("storePart")
	a.storePart(r, out, "rest")

	r.label("done")
	a.leave(r)
}

// selectLoop emits the routine that writes x where a byte of g is 1, and the parameter where it is
// 0. It handles whole blocks only. Shifted into the exponent field, a 1 is a positive number.
func (r *routine) selectLoop() {
	r.gHoldsBytes = true
	kept := positive(input(inG).shl(r.format.mantissa))
	store := output(choose(kept, input(inX), param(0)))
	r.nodes = order(store)
	r.arch.argument(r, remaining, countArg)
	r.pinConstants()
	r.blockLoop(plan{}, defaultUnroll, "done", func() {
		r.emitCode(r.interleave([]*expr{store}, every(0, 1, defaultUnroll)...).then())
	})
	r.arch.leave(r)
}

// vectorOfDst returns the place of the nth vector from the pointer to dst.
func (r *routine) vectorOfDst(n int) *expr {
	return &expr{op: opInput, slice: dst, offset: n * r.arch.vectorBytes()}
}
