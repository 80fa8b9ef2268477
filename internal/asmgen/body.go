package asmgen

import (
	"math"
	"slices"
)

// A reg is a vector register, or a mask register where those are separate.
type reg struct {
	n    int
	mask bool
}

// A body assigns registers to straight-line code, and emits it.
//
// When registers run out, the value needed last gives way (Belady's rule). Constants,
// parameters and inputs are then loaded again, and anything else is spilled to the stack.
type body struct {
	*routine
	operations []*expr
	at         int // the operation being emitted
	holds      map[reg]*expr
	spilled    map[*expr]int // places on the stack
	busy       []reg         // the arguments of this operation, and finished results
}

// newBody plans the nodes, each of which comes after its arguments.
func newBody(r *routine, nodes []*expr) *body {
	b := &body{routine: r, holds: map[reg]*expr{}, spilled: map[*expr]int{}}
	b.operations = slices.DeleteFunc(slices.Clone(nodes), func(e *expr) bool { return len(e.args) == 0 })
	for e, at := range r.pinned {
		b.holds[at] = e
	}
	return b
}

// emitBody writes nodes that end in stores.
func (r *routine) emitBody(nodes []*expr) { newBody(r, nodes).emit(nil) }

// A leafKey is all that sets a constant, a parameter or an input apart.
type leafKey struct {
	op            opcode
	slice         slice
	offset, index int
	bits          [2]uint64
}

// canonical returns one node for all the equal ones that have no arguments.
func (r *routine) canonical(e *expr) *expr {
	if len(e.args) > 0 {
		return e
	}
	key := leafKey{op: e.op, slice: e.slice, offset: e.offset, index: e.index, bits: r.format.pattern(e)}
	if r.leaves[key] == nil {
		r.leaves[key] = e
	}
	return r.leaves[key]
}

const never = math.MaxInt

// nextUse returns the first operation, from the given one on, that reads e.
func (b *body) nextUse(e *expr, from int) int {
	if _, ok := b.pinned[e]; ok {
		return from
	}
	for i := from; i < len(b.operations); i++ {
		for _, arg := range b.operations[i].args {
			if arg == e || arg.op == e.op && b.canonical(arg) == e {
				return i
			}
		}
	}
	return never
}

func (b *body) find(e *expr) (reg, bool) {
	for r, held := range b.holds {
		if held == e {
			return r, true
		}
	}
	return reg{}, false
}

// take returns a register for a value of e's kind, and frees one if it must.
func (b *body) take(e *expr) reg {
	var best reg
	latest := -1
	for _, r := range b.arch.registers(e.mask()) {
		use := never
		if held, ok := b.holds[r]; ok {
			use = b.nextUse(held, b.at)
		}
		_, pinned := b.pinned[b.holds[r]]
		if use > latest && !pinned && !slices.Contains(b.busy, r) {
			best, latest = r, use
		}
	}
	if latest != never && !b.inMemory(b.holds[best]) {
		b.spill(best)
	}
	delete(b.holds, best)
	b.busy = append(b.busy, best)
	return best
}

func (b *body) spill(from reg) {
	place := b.freePlace()
	b.spilled[b.holds[from]] = place
	b.arch.spill(b.routine, from, place)
}

func (b *body) inMemory(e *expr) bool {
	_, spilled := b.spilled[e]
	return spilled || e.fixed() || e.op == opInput && !b.partial
}

// freePlace returns the first vector on the stack that holds nothing of use.
func (b *body) freePlace() int {
	taken := map[int]bool{}
	for e, place := range b.spilled {
		taken[place] = taken[place] || b.nextUse(e, b.at) != never
	}
	place := b.reserved
	for taken[place] {
		place++
	}
	b.frame = max(b.frame, place+1)
	return place
}

// fetch puts e in the register to, from wherever it is.
func (b *body) fetch(to reg, e *expr) {
	from, held := b.find(e)
	place, spilled := b.spilled[e]
	switch {
	case held:
		b.arch.move(b.routine, to, from)
	case spilled:
		b.arch.unspill(b.routine, to, place)
	case e.fixed():
		b.arch.broadcast(b.routine, to, e)
	default:
		b.arch.load(b.routine, to, e)
	}
}

// hold returns a register that holds e.
func (b *body) hold(e *expr) reg {
	e = b.canonical(e)
	r, ok := b.find(e)
	if !ok {
		r = b.take(e)
		b.fetch(r, e)
		b.holds[r] = e
	}
	b.busy = append(b.busy, r)
	return r
}

// emit writes the operations, and returns the registers of the given results.
func (b *body) emit(results []*expr) []reg {
	regs := make([]reg, len(results))
	var finished []reg
	for b.at = 0; b.at < len(b.operations); b.at++ {
		b.busy = slices.Clone(finished)
		e := b.operations[b.at]
		switch e.op {
		case opStore:
			b.store(e)
			continue
		case opRow:
			b.loadRows(e)
			continue
		case opLeaveIfAny:
			b.arch.jumpIfAny(b.routine, b.hold(e.args[0]), guardedLabel)
			continue
		}
		out := b.compute(e)
		for i, result := range results {
			if result == e {
				regs[i], finished = out, append(finished, out)
			}
		}
	}
	return regs
}

// store writes to memory, or to the register in which its place is pinned.
func (b *body) store(e *expr) {
	from := b.hold(e.args[0])
	to, pinned := b.pinned[b.canonical(&expr{op: opInput, slice: e.slice, offset: e.offset})]
	switch {
	case pinned:
		b.arch.move(b.routine, to, from)
	case e.slice == inRow || b.oneLane:
		b.arch.storeFirst(b.routine, from, e)
	default:
		b.arch.store(b.routine, from, e)
	}
}

func (b *body) compute(e *expr) reg {
	args := mapped(e.args, b.canonical)
	dying := func(i int) bool { return b.nextUse(args[i], b.at+1) == never }

	// Some instructions write over an argument. If all that qualify are still
	// needed, one of them is copied.
	tied := b.arch.overwrites(e.op)
	copied := -1
	if len(tied) > 0 && !slices.ContainsFunc(tied, dying) {
		copied = tied[0]
	}
	regs := make([]reg, len(args))
	for i, arg := range args {
		if i != copied {
			regs[i] = b.hold(arg)
		}
	}

	var out reg
	switch {
	case copied >= 0:
		out = b.take(args[copied])
		b.fetch(out, args[copied])
		regs[copied] = out
	case len(tied) > 0:
		out = regs[tied[slices.IndexFunc(tied, dying)]]
	default:
		for i, r := range regs {
			if dying(i) {
				delete(b.holds, r)
				b.busy = slices.DeleteFunc(b.busy, func(s reg) bool { return s == r })
			}
		}
		out = b.take(e)
	}
	b.arch.compute(b.routine, e, out, regs)
	b.holds[out] = e
	return out
}
