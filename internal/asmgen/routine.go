package asmgen

import (
	"fmt"
	"slices"
	"strings"
)

// An arch is the back end for one instruction set.
type arch interface {
	name() string
	vectorBytes() int
	copies(depth int) int // of a recipe in the main loop, given its longest chain of steps
	registers(mask bool) []reg
	overwrites(op opcode) []int // the operands, any one of which op may write over

	enter(r *routine)
	beginMap(r *routine)
	argument(r *routine, to counter, name string)
	copyCounter(r *routine, to, from counter)
	countDown(r *routine, c counter, by int, whilePositive string)
	movePointer(r *routine, s slice, bytes int)
	addCounter(r *routine, s slice, c counter)
	subtractCounter(r *routine, s slice, c counter)
	leave(r *routine)
	jump(r *routine, label string)
	jumpIfFewer(r *routine, elements int, label string)
	jumpUnlessFewer(r *routine, elements int, label string)

	load(r *routine, to reg, place *expr, vector int)
	store(r *routine, from reg, place *expr, vector int)
	storeBlock(r *routine, from []reg) // past the cache, if stream is set and that helps

	// These three handle less than a vector, and touch no memory past it.
	// storePart also jumps to again if elements remain.
	beginPart(r *routine)
	loadPart(r *routine, to reg, s slice)
	storePart(r *routine, from reg, again string)

	broadcast(r *routine, to reg, fixed *expr)
	move(r *routine, to, from reg)
	spill(r *routine, from reg, slot int)
	unspill(r *routine, to reg, slot int)
	compute(r *routine, e *expr, out reg, args []reg)

	// data returns the definition of a routine's constants, and shared that of
	// what all the routines of a file need.
	data(r *routine) string
	shared() string

	// These two kernels only move elements, and are not recipes.
	spread(r *routine)
	transpose(r *routine)
}

// A counter is one of the integer registers that loops may use.
type counter int

// remaining counts the elements that a map has left.
const remaining counter = 0

// A routine is one assembly function in the making.
type routine struct {
	symbol  string
	arch    arch
	format  format // of dst, and of the arithmetic
	in      format // of x, g and a
	nodes   []*expr
	pool    pool
	pinned  map[value]reg // constants that stay in registers throughout
	partial bool          // inputs may be short of a vector, so they load only once
	frame   int           // vectors on the stack
	text    strings.Builder
}

// emit writes one instruction.
func (r *routine) emit(mnemonic string, operands ...string) {
	r.text.WriteString(strings.TrimRight("\t"+mnemonic+" "+strings.Join(operands, ", "), " ") + "\n")
}

func imm(n int) string                   { return fmt.Sprintf("$%d", n) }
func mem(offset int, base string) string { return fmt.Sprintf("%d(%s)", offset, base) }

func (r *routine) label(name string) { r.text.WriteString("\n" + name + ":\n") }

func (r *routine) lanes() int { return r.arch.vectorBytes() / r.format.bytes() }

// widens reports whether s holds float32 values for a float64 computation.
func (r *routine) widens(s slice) bool { return s != dst && r.in.bits < r.format.bits }

func (r *routine) elementBytes(s slice) int {
	if s == dst {
		return r.format.bytes()
	}
	return r.in.bytes()
}

// slices lists the slices that the routine touches.
func (r *routine) slices() []slice {
	return slices.DeleteFunc([]slice{dst, inX, inG, inA}, func(s slice) bool { return !r.reads(s) && !r.writes(s) })
}

// writes reports whether the routine stores to s. A map has no opStore, and writes dst.
func (r *routine) writes(s slice) bool {
	if !r.uses(opStore) {
		return s == dst && r.nodes != nil
	}
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == opStore && e.slice == s })
}

// offset is the distance of one vector of an input or a store from its slice's pointer.
func (r *routine) offset(place *expr, vector int) int {
	return place.offset + vector*r.lanes()*r.elementBytes(place.slice)
}

// advance steps past some elements. If any remain, it jumps to again, unless that is empty.
func (r *routine) advance(elements int, again string) {
	for _, s := range r.slices() {
		r.arch.movePointer(r, s, elements*r.elementBytes(s))
	}
	r.arch.countDown(r, remaining, elements, again)
}

// base is the assembler's name for the slice's pointer.
func (s slice) base() string {
	return fmt.Sprintf("%s+%d(FP)", [...]string{"dst", "x", "grad", "a"}[s], 8*s)
}

const paramsArg, countArg, streamArg = "params+32(FP)", "n+40(FP)", "stream+48(FP)"

func (r *routine) reads(s slice) bool {
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == opInput && e.slice == s })
}

func (r *routine) uses(op opcode) bool {
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == op })
}

// mapSignature and sumSignature are the Go parameters of what mapLoops emits.
const (
	mapSignature = "dst, x, grad, a, params *T, n int, stream bool"
	sumSignature = "dst *float64, x, grad, a, params *T, n int, stream bool"
	mapArgBytes  = 49
)

// mapLoops emits the skeleton under all recipes: a main loop of several vectors,
// and a loop for the rest that takes a vector, or what is left of one, at a
// time. Both run the same recipe, so an element's place cannot change its result.
func (r *routine) mapLoops() {
	a, lanes := r.arch, r.lanes()
	copies := a.copies(depths{}.of(r.nodes[len(r.nodes)-1]))
	block := lanes * copies
	a.argument(r, remaining, countArg)
	a.beginMap(r)
	r.pin()
	a.jumpIfFewer(r, block, "rest")

	r.label("block")
	a.storeBlock(r, newBody(r, copies).emit())
	r.advance(block, "")
	a.jumpUnlessFewer(r, block, "block")

	r.label("rest")
	r.partial = true
	b := newBody(r, 1)
	var inputs []*expr
	for _, e := range r.nodes {
		if e.op == opInput {
			inputs = append(inputs, e)
		}
	}
	a.jumpIfFewer(r, 1, "done")
	a.jumpIfFewer(r, lanes, "loadPart")
	for _, e := range inputs {
		b.hold(value{e: e})
	}
	a.jump(r, "one")

	r.label("loadPart")
	a.beginPart(r)
	for _, e := range inputs {
		a.loadPart(r, b.hold(value{e: e}), e.slice)
	}

	r.label("one")
	result := b.emit()[0]
	a.jumpIfFewer(r, lanes, "storePart")
	a.store(r, result, input(dst), 0)
	r.advance(lanes, "rest")
	a.jump(r, "done")

	r.label("storePart")
	a.storePart(r, result, "rest")

	r.label("done")
	a.leave(r)
}

// pin loads a short recipe's constants before the loops. A long recipe needs
// the registers for other things, and has time to load them as it goes.
func (r *routine) pin() {
	var fixed []value
	for _, e := range r.nodes {
		if v := r.operand(e, 0); e.fixed() && !slices.Contains(fixed, v) {
			fixed = append(fixed, v)
		}
	}
	regs := r.arch.registers(false)
	if len(fixed) > len(regs)/4 {
		return
	}
	r.pinned = map[value]reg{}
	for i, v := range fixed {
		r.pinned[v] = regs[len(regs)-1-i]
		r.arch.broadcast(r, r.pinned[v], v.e)
	}
}

// finish returns the function's text. The entry code is written last, since
// only then is the frame's size known.
func (r *routine) finish(argBytes int) string {
	loops := r.text.String()
	r.text.Reset()
	r.arch.enter(r)
	frame := 0
	if r.frame > 0 {
		frame = (r.frame + 1) * r.arch.vectorBytes() // one more, for alignment
	}
	return fmt.Sprintf("\nTEXT ·%s(SB), 0, $%d-%d\n%s%s%s", r.symbol, frame, argBytes, &r.text, loops, r.arch.data(r))
}

// A pool is the table of constants of one routine.
type pool struct{ words []uint64 }

// index returns the place of an 8-byte word that is filled with v.
func (p *pool) index(f format, v float64) int {
	word := f.encode(v)
	if f.bits == 32 {
		word |= word << 32
	}
	i := slices.Index(p.words, word)
	if i < 0 {
		i = len(p.words)
		p.words = append(p.words, word)
	}
	return i
}

func (r *routine) constants() string { return r.symbol + "Constants" }

// table defines the symbol name as the words, each repeated the given number of times.
func table(name string, words []uint64, repeat int) string {
	if len(words) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("\n")
	for i := 0; i < len(words)*repeat; i++ {
		fmt.Fprintf(&b, "DATA %s<>+%d(SB)/8, $0x%016x\n", name, 8*i, words[i/repeat])
	}
	fmt.Fprintf(&b, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, 8*len(words)*repeat)
	return b.String()
}

// regRange lists the registers first to last.
func regRange(first, last int, mask bool) []reg {
	var regs []reg
	for n := first; n <= last; n++ {
		regs = append(regs, reg{n, mask})
	}
	return regs
}
