package asmgen

import "slices"

// This file holds loop fission.
//
// Interleaving hides latency, but each interleaved vector needs registers for all its live values.
// Where the registers run out, it is faster to split a recipe into short passes over a chunk of the
// data. Each pass leaves its results for later passes in buffers on the stack. The CPU can overlap
// the iterations of such a short loop by itself. The operations are the same, and so are the bits.

// cut marks a point at which a recipe may be split: e is computed in one pass, and can be used from
// the next pass on. An unmarked node is computed in the earliest pass that uses it.
func cut(e *expr) *expr { return node(opCut, e) }

// uncut returns a rewriter that removes the cuts.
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
	// chunkBytes is the most that one pass covers. A chunk and its buffers stay in the first-level
	// cache.
	chunkBytes = 1024

	// bufferStride is the distance between the buffers of two values. The extra cache line keeps
	// the buffers from competing for the same sets of the cache.
	bufferStride = chunkBytes + 64
)

// A plan is a recipe that has been split into passes. A plan without early passes is a single loop.
type plan struct {
	early   [][]*expr         // the stores of each pass but the last
	inLast  func(*expr) *expr // rewrites a root so that it reads what earlier passes buffered
	buffers int               // how many values go from one pass to a later one
}

// planPasses splits the roots into passes at every cut. If cuts is false, it plans a single pass.
func planPasses(roots []*expr, cuts bool) plan {
	if !cuts {
		return plan{inLast: uncut()}
	}
	home, last := homePasses(roots)
	p := plan{early: make([][]*expr, last)}
	var buffered []*expr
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
			case home[e] == pass || len(e.args) == 0 || e.loopInvariant() || e.mask():
				// Compute e in this pass. A leaf, an invariant or a mask is cheaper to recompute than to buffer.
				return nil
			}
			if !slices.Contains(buffered, e) {
				buffered = append(buffered, e)
				place := passBuffer(len(buffered) - 1)
				finished := place.set(inPass(home[e])(e))
				p.early[home[e]] = append(p.early[home[e]], finished)
			}
			return passBuffer(slices.Index(buffered, e))
		})
		return passes[pass]
	}
	p.inLast = inPass(last)
	mapped(roots, p.inLast)
	p.buffers = len(buffered)
	return p
}

// passBuffer returns the place of the current vector in the nth buffer.
func passBuffer(n int) *expr { return &expr{op: opInput, slice: atCursor, offset: n * bufferStride} }

// homePasses returns the pass in which each node is computed, and the number of the last pass.
//
// A forward sweep finds the earliest pass in which each node is available, which is the greatest
// number of cuts on a path to it. A backward sweep then puts each cut in the pass before that one,
// and every other node in the earliest pass that uses it.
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

// blockLoop emits a loop over blocks of the given number of vectors. It runs for as long as a whole
// block remains, and is followed by the label rest. emitLast writes the last pass for one block.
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
	area := r.reserve(p.buffers * bufferStride)
	r.arch.takeChunk(r, chunkSize, vectors*r.lanes(), chunkBytes/r.format.bytes())
	for _, stores := range p.early {
		r.earlyPassOverChunk(stores, area, vectors)
	}
	r.passOverChunk(area, vectors, emitLast)
}

// passOverChunk emits a loop over the blocks of the chunk, with a body from emitBlock. The cursor
// moves through the buffers, which start at the offset area on the stack, in step with the data.
func (r *routine) passOverChunk(area, vectors int, emitBlock func()) {
	a, again := r.arch, r.newLabel("pass")
	a.setCursorToStack(r, area)
	a.copyCounter(r, chunkLeft, chunkSize)
	r.label(again)
	emitBlock()
	for _, s := range append(r.data(), atCursor) {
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

// defaultUnroll is how many vectors a loop interleaves, unless the arch asks for more or the
// registers allow fewer. Four is a compromise between hiding latency and running out of registers,
// of which AVX2 has 16.
const defaultUnroll = 4

// earlyPass emits the stores of an early pass for each vector of a block. It interleaves half as
// many vectors as usual if the usual number would spill.
func (r *routine) earlyPass(stores []*expr, vectors int) {
	nodes := func(first, copies int) []*expr { return r.interleave(stores, every(first, 1, copies)...).then() }
	copies := defaultUnroll
	if r.wouldSpill(nodes(0, copies)) {
		copies /= 2
	}
	for first := 0; first < vectors; first += copies {
		r.emitCode(nodes(first, copies))
	}
}

// wouldSpill reports whether the nodes need more registers than there are. It finds out by emitting
// them into a routine that it then discards.
func (r *routine) wouldSpill(nodes []*expr) bool {
	trial := &routine{arch: r.arch, format: r.format, in: r.in, leaves: r.leaves, pinned: r.pinned}
	trial.emitCode(nodes)
	return trial.frame > 0
}
