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

// A value is an expr in one of the interleaved copies of a loop's body. Equal
// constants and parameters are one value, shared by all copies.
type value struct {
	e    *expr
	copy int
}

// A body assigns registers to straight-line code, and emits it.
//
// A recipe is a long chain of dependent steps, more than a CPU can look past,
// so the body interleaves several copies of it. When registers run out, the
// value needed last gives way (Belady's rule). Constants, parameters and inputs
// are then loaded again, and anything else waits on the stack.
type body struct {
	*routine
	steps []value
	at    int // the step being emitted
	holds map[reg]value
	slots map[value]int // places on the stack
	busy  []reg         // the operands of this step, and finished results
}

// newBody plans copies interleaved evaluations of the routine's recipe.
func newBody(r *routine, copies int) *body {
	b := &body{routine: r, holds: map[reg]value{}, slots: map[value]int{}}
	for _, e := range r.nodes {
		for c := 0; c < copies && len(e.args) > 0; c++ {
			b.steps = append(b.steps, value{e, c})
		}
	}
	for v, at := range r.pinned {
		b.holds[at] = v
	}
	return b
}

// operand returns the value that stands for e in the nth copy.
func (r *routine) operand(e *expr, nth int) value {
	if !e.fixed() {
		return value{e, nth}
	}
	i := slices.IndexFunc(r.nodes, func(n *expr) bool {
		return n.op == e.op && n.index == e.index && r.format.encode(n.num) == r.format.encode(e.num)
	})
	return value{e: r.nodes[i]}
}

const never = math.MaxInt

// nextUse returns the first step, from the given one on, that reads v.
func (b *body) nextUse(v value, from int) int {
	if _, ok := b.pinned[v]; ok {
		return from
	}
	for i := from; i < len(b.steps); i++ {
		for _, arg := range b.steps[i].e.args {
			if b.operand(arg, b.steps[i].copy) == v {
				return i
			}
		}
	}
	return never
}

func (b *body) find(v value) (reg, bool) {
	for r, held := range b.holds {
		if held == v {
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
		if v, ok := b.holds[r]; ok {
			use = b.nextUse(v, b.at)
		}
		if use > latest && !slices.Contains(b.busy, r) {
			best, latest = r, use
		}
	}
	if v := b.holds[best]; latest != never && !b.inMemory(v) {
		b.slots[v] = b.freeSlot()
		b.arch.spill(b.routine, best, b.slots[v])
	}
	delete(b.holds, best)
	b.busy = append(b.busy, best)
	return best
}

func (b *body) inMemory(v value) bool {
	_, spilled := b.slots[v]
	return spilled || v.e.fixed() || v.e.op == opInput && !b.partial
}

// freeSlot returns the lowest place on the stack that holds nothing of use.
func (b *body) freeSlot() int {
	taken := map[int]bool{}
	for v, slot := range b.slots {
		taken[slot] = taken[slot] || b.nextUse(v, b.at) != never
	}
	slot := 0
	for taken[slot] {
		slot++
	}
	b.frame = max(b.frame, slot+1)
	return slot
}

// fetch puts v in the register to, from wherever it is.
func (b *body) fetch(to reg, v value) {
	from, held := b.find(v)
	slot, spilled := b.slots[v]
	switch {
	case held:
		b.arch.move(b.routine, to, from)
	case spilled:
		b.arch.unspill(b.routine, to, slot)
	case v.e.fixed():
		b.arch.broadcast(b.routine, to, v.e)
	default:
		b.arch.load(b.routine, to, v.e, v.copy)
	}
}

// hold returns a register that holds v.
func (b *body) hold(v value) reg {
	r, ok := b.find(v)
	if !ok {
		r = b.take(v.e)
		b.fetch(r, v)
		b.holds[r] = v
	}
	b.busy = append(b.busy, r)
	return r
}

// emit writes the steps. Unless the recipe ends in stores, it returns the
// register of each copy's result.
func (b *body) emit() (results []reg) {
	for b.at = 0; b.at < len(b.steps); b.at++ {
		b.busy = slices.Clone(results)
		v := b.steps[b.at]
		if v.e.op == opStore {
			b.arch.store(b.routine, b.hold(b.operand(v.e.args[0], v.copy)), v.e, v.copy)
		} else if out := b.compute(v); v.e == b.nodes[len(b.nodes)-1] {
			results = append(results, out)
		}
	}
	return results
}

func (b *body) compute(v value) reg {
	args := make([]value, len(v.e.args))
	for i, arg := range v.e.args {
		args[i] = b.operand(arg, v.copy)
	}
	dying := func(i int) bool { return b.nextUse(args[i], b.at+1) == never }

	// Some instructions write over an operand. If all that qualify are still
	// needed, one of them is copied.
	tied := b.arch.overwrites(v.e.op)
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
		out = b.take(args[copied].e)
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
		out = b.take(v.e)
	}
	b.arch.compute(b.routine, v.e, out, regs)
	b.holds[out] = v
	return out
}
