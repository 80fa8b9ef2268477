package asmgen

import (
	"fmt"
	"slices"
)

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
	const bytesLeft, chunk counter = 1, 3
	a, block := r.arch, vectors*r.lanes()
	a.jumpIfFewer(r, block, rest)
	r.label("block")
	if len(p.early) == 0 {
		emitLast()
		r.advance(block, "")
		a.jumpUnlessFewer(r, block, "block")
		r.label(rest)
		return
	}

	area := r.reserve(p.handOffs * handOffBytes)
	a.takeChunk(r, chunk, block, chunkBytes/r.format.bytes())
	for pass := 0; pass <= len(p.early); pass++ {
		name := fmt.Sprint("pass", pass+1)
		a.roveToStack(r, area)
		a.copyCounter(r, bytesLeft, chunk)
		r.label(name)
		if pass == len(p.early) {
			emitLast()
		} else {
			r.earlyPass(p.early[pass], vectors)
		}
		for _, s := range append(r.data(), roving) {
			a.movePointer(r, s, vectors*a.vectorBytes())
		}
		a.countDown(r, bytesLeft, vectors*a.vectorBytes(), name)
		for _, s := range r.data() {
			if pass < len(p.early) {
				a.subtractCounter(r, s, chunk)
			}
		}
	}
	a.jumpUnlessFewer(r, block, "block")
	r.label(rest)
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
