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

// An allocator assigns registers to straight-line code, and emits the code.
//
// When registers run out, it evicts the value whose next use is furthest away (Belady's rule). A
// constant, a parameter or an input can be loaded again from where it came. Any other value is
// spilled to the stack.
type allocator struct {
	*routine
	operations []*expr
	at         int           // the operation being emitted
	holds      map[reg]*expr // the value in each register
	spilled    map[*expr]int // where each spilled value is on the stack, in vectors
	busy       []reg         // not to be evicted: this operation's arguments, and finished results
}

// newAllocator returns an allocator for the nodes, which are in topological order. Leaves (nodes
// without arguments) are not scheduled, but loaded when an operation needs them.
func newAllocator(r *routine, nodes []*expr) *allocator {
	al := &allocator{routine: r, holds: map[reg]*expr{}, spilled: map[*expr]int{}}
	al.operations = slices.DeleteFunc(slices.Clone(nodes), func(e *expr) bool { return len(e.args) == 0 })
	for e, at := range r.pinned {
		al.holds[at] = e
	}
	return al
}

// emitCode emits nodes that store all their results, so that none needs to stay in a register.
func (r *routine) emitCode(nodes []*expr) { newAllocator(r, nodes).emit(nil) }

// A leafKey identifies a constant, a parameter or an input. Leaves with equal keys have equal
// values.
type leafKey struct {
	op            opcode
	slice         slice
	offset, index int
	bits          [2]uint64
}

// canonical returns the same node for all equal leaves, so that they can use one register. It
// returns any other node unchanged.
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

// never is the next use of a value that is dead.
const never = math.MaxInt

// nextUse returns the index of the first operation at or after from that reads e. A pinned value is
// always in use.
func (al *allocator) nextUse(e *expr, from int) int {
	if _, ok := al.pinned[e]; ok {
		return from
	}
	for i := from; i < len(al.operations); i++ {
		for _, arg := range al.operations[i].args {
			if arg == e || arg.op == e.op && al.canonical(arg) == e {
				return i
			}
		}
	}
	return never
}

// find returns the register that holds e, if one does.
func (al *allocator) find(e *expr) (reg, bool) {
	for r, held := range al.holds {
		if held == e {
			return r, true
		}
	}
	return reg{}, false
}

// take returns a register that can receive e: a mask register if e needs one. It evicts another
// value if no register is free.
func (al *allocator) take(e *expr) reg {
	var best reg
	latest := -1
	for _, r := range al.arch.registers(e.mask()) {
		use := never
		if held, ok := al.holds[r]; ok {
			use = al.nextUse(held, al.at)
		}
		_, pinned := al.pinned[al.holds[r]]
		if use > latest && !pinned && !slices.Contains(al.busy, r) {
			best, latest = r, use
		}
	}
	if latest != never && !al.inMemory(al.holds[best]) {
		al.spill(best)
	}
	delete(al.holds, best)
	al.busy = append(al.busy, best)
	return best
}

// spill saves the value of a register on the stack.
func (al *allocator) spill(from reg) {
	place := al.freePlace()
	al.spilled[al.holds[from]] = place
	al.arch.spill(al.routine, from, place)
}

// inMemory reports whether e can be loaded again, so that evicting it needs no store.
func (al *allocator) inMemory(e *expr) bool {
	_, spilled := al.spilled[e]
	return spilled || e.invariantLeaf() || e.op == opInput && !al.partial
}

// freePlace returns the first spill place on the stack that holds no live value, and grows the
// frame if necessary.
func (al *allocator) freePlace() int {
	taken := map[int]bool{}
	for e, place := range al.spilled {
		taken[place] = taken[place] || al.nextUse(e, al.at) != never
	}
	place := al.reserved
	for taken[place] {
		place++
	}
	al.frame = max(al.frame, place+1)
	return place
}

// fetch puts e in the register to, from wherever it is.
func (al *allocator) fetch(to reg, e *expr) {
	from, held := al.find(e)
	place, spilled := al.spilled[e]
	switch {
	case held:
		al.arch.move(al.routine, to, from)
	case spilled:
		al.arch.unspill(al.routine, to, place)
	case e.invariantLeaf():
		al.arch.broadcast(al.routine, to, e)
	default:
		al.arch.load(al.routine, to, e)
	}
}

// hold returns a register that holds e, after loading e if necessary. The register is safe from
// eviction until the current operation is done.
func (al *allocator) hold(e *expr) reg {
	e = al.canonical(e)
	r, ok := al.find(e)
	if !ok {
		r = al.take(e)
		al.fetch(r, e)
		al.holds[r] = e
	}
	al.busy = append(al.busy, r)
	return r
}

// emit writes the operations, and returns the registers of the given results.
func (al *allocator) emit(results []*expr) []reg {
	regs := make([]reg, len(results))
	var finished []reg
	for al.at = 0; al.at < len(al.operations); al.at++ {
		al.busy = slices.Clone(finished)
		e := al.operations[al.at]
		switch e.op {
		case opStore:
			al.store(e)
			continue
		case opTableRow:
			al.loadTableRows(e)
			continue
		case opGuardIfAny:
			al.arch.jumpIfAny(al.routine, al.hold(e.args[0]), guardedLabel)
			continue
		}
		out := al.compute(e)
		for i, result := range results {
			if result == e {
				regs[i], finished = out, append(finished, out)
			}
		}
	}
	return regs
}

// store emits an opStore. If the destination is pinned to a register, the store is a move.
func (al *allocator) store(e *expr) {
	from := al.hold(e.args[0])
	to, pinned := al.pinned[al.canonical(&expr{op: opInput, slice: e.slice, offset: e.offset})]
	switch {
	case pinned:
		al.arch.move(al.routine, to, from)
	case e.slice == inRow || al.oneLane:
		al.arch.storeFirst(al.routine, from, e)
	default:
		al.arch.store(al.routine, from, e)
	}
}

// compute emits the operation e, and returns the register of its result.
func (al *allocator) compute(e *expr) reg {
	args := mapped(e.args, al.canonical)
	dying := func(i int) bool { return al.nextUse(args[i], al.at+1) == never }

	// Some instructions must write their result over one of certain arguments, the tied ones. If
	// all of those are needed later, the instruction gets a copy of one.
	tied := al.arch.overwrites(e.op)
	copied := -1
	if len(tied) > 0 && !slices.ContainsFunc(tied, dying) {
		copied = tied[0]
	}
	regs := make([]reg, len(args))
	for i, arg := range args {
		if i != copied {
			regs[i] = al.hold(arg)
		}
	}

	var out reg
	switch {
	case copied >= 0:
		out = al.take(args[copied])
		al.fetch(out, args[copied])
		regs[copied] = out
	case len(tied) > 0:
		out = regs[tied[slices.IndexFunc(tied, dying)]]
	default:
		for i, r := range regs {
			if dying(i) {
				delete(al.holds, r)
				al.busy = slices.DeleteFunc(al.busy, func(s reg) bool { return s == r })
			}
		}
		out = al.take(e)
	}
	al.arch.compute(al.routine, e, out, regs)
	al.holds[out] = e
	return out
}
