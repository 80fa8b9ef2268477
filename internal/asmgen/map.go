package asmgen

import "slices"

// This file holds the skeletons of the routines that work element by element.

// The Go parameters of what mapLoops and selectLoop emit.
const (
	mapSignature    = "dst, x, grad, a, params *T, n int, level CacheLevel"
	sumSignature    = "dst *float64, x, grad, a, params *T, n int, level CacheLevel"
	selectSignature = "dst, x *T, grad *byte, a, params *T, n int, level CacheLevel"
	mapArgBytes     = 49

	paramsArg, countArg, levelArg = "params+32(FP)", "n+40(FP)", "level+48(FP)"
)

// mapLoops emits the skeleton under all recipes: a main loop of several vectors, and a
// loop for the rest that takes a vector, or what is left of one, at a time. Both do the
// same operations, so an element's place cannot change its result.
func (r *routine) mapLoops(rc recipe) {
	f, result := rc.build(r.in)
	r.format, result = f, withRowLoads(result)
	a, whole := r.arch, uncut()(result)
	r.nodes = order(output(whole))
	a.argument(r, remaining, countArg)
	a.beginMap(r)
	r.pinConstants()

	p := planPasses([]*expr{result}, r.table() != nil || r.isAmong(rc.cutOn))
	lastPass := func(copies int) func() { return func() { r.storeCopies(p.inLast(result), copies) } }
	switch unguarded := r.unguardedForm(rc); {
	case r.table() != nil:
		// The loop's own instructions count here, so narrow vectors take longer blocks.
		copies := min(groupBytes/a.vectorBytes(), 2*passCopies)
		r.lookupLoop(p, copies, lastPass(copies))
	case unguarded != nil:
		r.checkedLoop(unguarded, rc.safeBelow, func() { r.chunkInPasses(p, passCopies, lastPass(passCopies)) })
	default:
		if copies := a.copies(depths{}.of(whole)); copies > passCopies && len(p.early) == 0 {
			r.blockLoop(p, copies, "short", lastPass(copies))
		}
		r.blockLoop(p, passCopies, "rest", lastPass(passCopies))
	}
	r.restLoop(whole)
}

// storeCopies emits the result for each vector of a block, and stores them to dst.
func (r *routine) storeCopies(result *expr, copies int) {
	l := r.inLockstep([]*expr{result}, every(0, 1, copies)...)
	if r.table() != nil { // A transpose takes many registers, and has little latency to hide.
		l.nodes = order(l.all(result)...)
	}
	r.arch.storeBlock(r, newBody(r, l.nodes).emit(l.all(result)))
}

func (r *routine) restLoop(result *expr) {
	a, lanes, nodes := r.arch, r.lanes(), order(result)
	r.partial = true
	b := newBody(r, nodes)
	inputs := slices.DeleteFunc(slices.Clone(nodes), func(e *expr) bool { return e.op != opInput })
	a.jumpIfFewer(r, 1, "done")
	a.jumpIfFewer(r, lanes, "loadPart")
	for _, e := range inputs {
		b.hold(e)
	}
	a.jump(r, "one")

	r.label("loadPart")
	a.beginPart(r)
	for _, e := range inputs {
		a.loadPart(r, b.hold(e), e.slice)
	}

	r.label("one")
	out := b.emit([]*expr{result})[0]
	a.jumpIfFewer(r, lanes, "storePart")
	a.store(r, out, input(dst))
	r.advance(lanes, "rest")
	a.jump(r, "done")

	r.label("storePart")
	a.storePart(r, out, "rest")

	r.label("done")
	a.leave(r)
}

// selectLoop emits x where a byte of g is 1, and the parameter where it is 0. It takes
// whole blocks only.
func (r *routine) selectLoop() {
	r.gHoldsBytes = true
	kept := positive(input(inG).shl(r.format.mantissa))
	store := output(choose(kept, input(inX), param(0)))
	r.nodes = order(store)
	r.arch.argument(r, remaining, countArg)
	r.pinConstants()
	r.blockLoop(plan{}, passCopies, "done", func() {
		r.emitBody(r.inLockstep([]*expr{store}, every(0, 1, passCopies)...).then())
	})
	r.arch.leave(r)
}

func (r *routine) vectorOfDst(n int) *expr {
	return &expr{op: opInput, slice: dst, offset: n * r.arch.vectorBytes()}
}
