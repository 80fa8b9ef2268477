package asmgen

import "slices"

// Copies in lockstep hide latency, but each needs registers for all its live values.
// Where those run out, a recipe is better cut into short passes over a chunk of the
// data, which hand their results on through the stack. Iterations of a short loop then
// overlap by themselves. The operations are the same, and so are the bits.

// cut marks a place where a recipe may be cut: e is finished in one pass, and used from
// the next. Whatever is not marked is computed in the last pass that can have it.
func cut(e *expr) *expr { return node(opCut, e) }

// uncut returns a function that takes the marks out.
func uncut() func(*expr) *expr {
	var rewrite func(*expr) *expr
	rewrite = rewriter(func(e *expr) *expr {
		if e.op == opCut {
			return rewrite(e.args[0])
		}
		return nil
	})
	return rewrite
}

const (
	chunkBytes = 1024

	// handOffBytes is the distance between the arrays that passes hand on. The extra cache
	// line keeps them out of one set of the cache.
	handOffBytes = chunkBytes + 64
)

// A plan is a recipe in passes.
type plan struct {
	early    [][]*expr         // the stores of each pass but the last
	inLast   func(*expr) *expr // gives a root as the last pass computes it
	handOffs int
}

// planPasses cuts at every mark or, unless cuts is set, at none.
func planPasses(roots []*expr, cuts bool) plan {
	if !cuts {
		return plan{inLast: uncut()}
	}
	home, last := homePasses(roots)
	p := plan{early: make([][]*expr, last)}
	var handed []*expr
	var inPass func(pass int) func(*expr) *expr
	passes := map[int]func(*expr) *expr{}
	inPass = func(pass int) func(*expr) *expr {
		if passes[pass] != nil {
			return passes[pass]
		}
		passes[pass] = rewriter(func(e *expr) *expr {
			switch {
			case e.op == opCut:
				return passes[pass](e.args[0])
			case home[e] == pass || len(e.args) == 0 || e.uniform() || e.mask(): // these are cheaper to make again
				return nil
			}
			if !slices.Contains(handed, e) {
				handed = append(handed, e)
				place := handOff(len(handed) - 1)
				finished := place.set(inPass(home[e])(e))
				p.early[home[e]] = append(p.early[home[e]], finished)
			}
			return handOff(slices.Index(handed, e))
		})
		return passes[pass]
	}
	p.inLast = inPass(last)
	mapped(roots, p.inLast)
	p.handOffs = len(handed)
	return p
}

func handOff(n int) *expr { return &expr{op: opInput, slice: roving, offset: n * handOffBytes} }

// homePasses returns the pass in which each node is computed.
func homePasses(roots []*expr) (home map[*expr]int, last int) {
	var nodes []*expr // each after its arguments
	earliest := map[*expr]int{}
	var visit func(e *expr) int
	visit = func(e *expr) int {
		if pass, seen := earliest[e]; seen {
			return pass
		}
		pass := 0
		for _, a := range e.args {
			pass = max(pass, visit(a))
		}
		if e.op == opCut {
			pass++
		}
		earliest[e], nodes = pass, append(nodes, e)
		return pass
	}
	for _, root := range roots {
		last = max(last, visit(root))
	}
	home = map[*expr]int{}
	for _, e := range nodes {
		home[e] = last
	}
	for i := len(nodes) - 1; i >= 0; i-- {
		e := nodes[i]
		if e.op == opCut {
			home[e] = earliest[e] - 1
		}
		for _, a := range e.args {
			home[a] = min(home[a], home[e])
		}
	}
	return home, last
}

// blockLoop takes blocks of some vectors for as long as a whole one remains, and then
// goes on at the label rest. emitLast writes the last pass for one block.
func (r *routine) blockLoop(p plan, vectors int, rest string, emitLast func()) {
	block, again := vectors*r.lanes(), r.newLabel("block")
	r.arch.jumpIfFewer(r, block, rest)
	r.label(again)
	if len(p.early) == 0 {
		emitLast()
		r.advance(block, "")
	} else {
		r.chunkInPasses(p, vectors, emitLast)
	}
	r.arch.jumpUnlessFewer(r, block, again)
	r.label(rest)
}

// The counters of a loop over a chunk.
const (
	chunkLeft counter = 1 // the bytes that this pass has yet to do
	chunkSize counter = 3 // the bytes in the chunk
)

// chunkInPasses takes one chunk of whole blocks out of the remaining elements, and runs each pass over it.
func (r *routine) chunkInPasses(p plan, vectors int, emitLast func()) {
	area := r.reserve(p.handOffs * handOffBytes)
	r.arch.takeChunk(r, chunkSize, vectors*r.lanes(), chunkBytes/r.format.bytes())
	for _, stores := range p.early {
		r.earlyPassOverChunk(stores, area, vectors)
	}
	r.passOverChunk(area, vectors, emitLast)
}

// passOverChunk emits a loop that calls emitBlock for each block of the chunk. The roving
// pointer follows the data through the hand-off arrays, which are at area on the stack.
func (r *routine) passOverChunk(area, vectors int, emitBlock func()) {
	a, again := r.arch, r.newLabel("pass")
	a.roveToStack(r, area)
	a.copyCounter(r, chunkLeft, chunkSize)
	r.label(again)
	emitBlock()
	for _, s := range append(r.data(), roving) {
		a.movePointer(r, s, vectors*a.vectorBytes())
	}
	a.countDown(r, chunkLeft, vectors*a.vectorBytes(), again)
}

// earlyPassOverChunk runs a pass that is not the last, and moves the pointers back to the chunk's start.
func (r *routine) earlyPassOverChunk(stores []*expr, area, vectors int) {
	r.passOverChunk(area, vectors, func() { r.earlyPass(stores, vectors) })
	for _, s := range r.data() {
		r.arch.subtractCounter(r, s, chunkSize)
	}
}

// passCopies is how many vectors a pass takes in lockstep, if it has the registers.
const passCopies = 4

// earlyPass emits some stores for each vector of a block.
func (r *routine) earlyPass(stores []*expr, vectors int) {
	nodes := func(first, copies int) []*expr { return r.inLockstep(stores, every(first, 1, copies)...).then() }
	copies := passCopies
	if r.wouldSpill(nodes(0, copies)) {
		copies /= 2
	}
	for first := 0; first < vectors; first += copies {
		r.emitBody(nodes(first, copies))
	}
}

func (r *routine) wouldSpill(nodes []*expr) bool {
	trial := &routine{arch: r.arch, format: r.format, in: r.in, leaves: r.leaves, pinned: r.pinned}
	trial.emitBody(nodes)
	return trial.frame > 0
}
