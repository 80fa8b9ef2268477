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
	copies(depth int) int // of a recipe in the main loop, given its longest chain of operations
	registers(mask bool) []reg
	overwrites(op opcode) []int // the operands, any one of which op may write over

	enter(r *routine)
	beginMap(r *routine)
	argument(r *routine, to counter, name string)
	copyCounter(r *routine, to, from counter)
	countDown(r *routine, c counter, by int, whilePositive string)
	movePointer(r *routine, s slice, bytes int)
	skipRemaining(r *routine, sign int) // moves the data's pointers by the remaining elements
	roveTo(r *routine, argument string)
	roveToStack(r *routine, offset int)

	// roveToEntry points the roving pointer at an entry of an array on the stack, which starts at
	// offset. The entry's number is the counter modulo entries, which is a power of 2.
	roveToEntry(r *routine, offset int, c counter, entries, entryBytes int)
	setCounter(r *routine, c counter, value int)

	// takeChunk takes whole blocks out of the remaining elements, up to the given most,
	// and sets a counter to their bytes.
	takeChunk(r *routine, bytes counter, block, most int)
	subtractCounter(r *routine, s slice, c counter)
	leave(r *routine)
	jump(r *routine, label string)
	jumpIfFewer(r *routine, elements int, label string)
	jumpUnlessFewer(r *routine, elements int, label string)
	jumpIfMultiple(r *routine, c counter, of int, label string)
	jumpIfAny(r *routine, mask reg, label string) // may overwrite the mask

	load(r *routine, to reg, place *expr)
	store(r *routine, from reg, place *expr)
	storeFirst(r *routine, from reg, place *expr)          // the first lane alone
	prefetch(r *routine, distances []counter, bytes int)   // at each distance from the pointer to x; none if the first is 0
	loadRows(r *routine, first, second reg, offsets *expr) // for two neighbouring lanes of each group of four
	storeBlock(r *routine, from []reg)                     // as suits the reach

	// These three handle less than a vector, and touch no memory past it.
	// storePart also jumps to again if elements remain.
	beginPart(r *routine)
	loadPart(r *routine, to reg, s slice)
	storePart(r *routine, from reg, again string)

	broadcast(r *routine, to reg, fixed *expr)
	move(r *routine, to, from reg)
	spill(r *routine, from reg, place int)
	unspill(r *routine, to reg, place int)
	lowered() func(*expr) *expr // returns a rewriter for the operations that take several instructions
	compute(r *routine, e *expr, out reg, args []reg)

	// shared returns the definition of the data that all the routines of a file need.
	shared() string

	// These two routines only move elements, and are not recipes.
	spread(r *routine)
	transpose(r *routine)
}

// A counter is one of the integer registers that loops may use.
type counter int

// remaining counts the elements that a map or a row has left.
const remaining counter = 0

// A routine is one assembly function in the making.
type routine struct {
	symbol string
	arch   arch
	format format  // of dst, and of the arithmetic
	in     format  // of x, g and a
	nodes  []*expr // all that it computes for an element
	leaves map[leafKey]*expr
	pool   pool
	pinned map[*expr]reg // what stays in registers throughout
	text   strings.Builder
	labels int // how many newLabel has made

	partial     bool // inputs may be short of a vector, so they load only once
	gHoldsBytes bool
	oneLane     bool // a load or a store takes one element

	// The stack has frame vectors. The first are reserved, and the rest are for spills.
	frame, reserved int
}

// reserve returns the offset of some new room on the stack. Earlier spills are over by then.
func (r *routine) reserve(bytes int) (offset int) {
	offset = r.reserved * r.arch.vectorBytes()
	r.reserved += bytes / r.arch.vectorBytes()
	r.frame = max(r.frame, r.reserved)
	return offset
}

func (r *routine) isAmong(archs []arch) bool { return slices.Contains(archs, r.arch) }

// emit writes one instruction.
func (r *routine) emit(mnemonic string, operands ...string) {
	r.text.WriteString(strings.TrimRight("\t"+mnemonic+" "+strings.Join(operands, ", "), " ") + "\n")
}

func imm(n int) string                   { return fmt.Sprintf("$%d", n) }
func mem(offset int, base string) string { return fmt.Sprintf("%d(%s)", offset, base) }

func (r *routine) label(name string) { r.text.WriteString("\n" + name + ":\n") }

// newLabel returns a label that is unique in the routine, for code that may be emitted more than once.
func (r *routine) newLabel(name string) string {
	r.labels++
	return fmt.Sprint(name, r.labels)
}

func (r *routine) lanes() int { return pick(r.oneLane, 1, r.arch.vectorBytes()/r.format.bytes()) }

// widens reports whether s holds float32 values for a float64 computation.
func (r *routine) widens(s slice) bool { return s != dst && r.in.bits < r.format.bits }

func (r *routine) holdsBytes(s slice) bool { return s == inG && r.gHoldsBytes }

func (r *routine) elementBytes(s slice) int {
	switch {
	case s == dst:
		return r.format.bytes()
	case r.holdsBytes(s):
		return 1
	default:
		return r.in.bytes()
	}
}

// touched returns those of the slices that the routine reads or writes.
func (r *routine) touched(among ...slice) []slice {
	return slices.DeleteFunc(among, func(s slice) bool { return !r.has(opInput, s) && !r.has(opStore, s) })
}

// data lists the slices that the routine moves through, and arguments all that it is given.
func (r *routine) data() []slice      { return r.touched(dst, inX, inG, inA, inNext) }
func (r *routine) arguments() []slice { return r.touched(dst, inX, inG, inA, inNext, inRow) }

func (r *routine) has(op opcode, s slice) bool {
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == op && e.slice == s })
}

// hasParams reports whether the routine reads parameters of its own, apart from a row's state.
func (r *routine) hasParams() bool {
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == opParam && e.slice != inRow })
}

// advance moves past some elements. If any remain, it jumps to again, unless that is empty.
func (r *routine) advance(elements int, again string) {
	for _, s := range r.data() {
		r.arch.movePointer(r, s, elements*r.elementBytes(s))
	}
	r.arch.countDown(r, remaining, elements, again)
}

// base is the assembler's name for the slice's pointer.
func (s slice) base() string {
	return [...]string{dst: "dst+0", inX: "x+8", inG: "grad+16", inA: "a+24", inRow: "a+24", inNext: "next+80"}[s] + "(FP)"
}

// pin keeps the leaves in registers throughout, if that takes no more than a quarter of
// those. It reports whether it did.
func (r *routine) pin(leaves []*expr) bool {
	regs := r.arch.registers(false)
	if len(leaves) > len(regs)/4 {
		return false
	}
	r.pinned = map[*expr]reg{}
	for i, e := range leaves {
		r.pinned[r.canonical(e)] = regs[len(regs)-1-i]
	}
	return true
}

// pinConstants loads a short recipe's constants before the loops. A long recipe needs
// the registers for other things, and has time to load them as it goes.
func (r *routine) pinConstants() {
	var fixed []*expr
	for _, e := range mapped(r.nodes, r.canonical) {
		if e.fixed() && !slices.Contains(fixed, e) {
			fixed = append(fixed, e)
		}
	}
	if r.pin(fixed) {
		for _, e := range fixed {
			r.arch.broadcast(r, r.pinned[e], e)
		}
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
	return fmt.Sprintf("\nTEXT ·%s(SB), 0, $%d-%d\n%s%s%s", r.symbol, frame, argBytes, &r.text, loops, dataSymbol(r.constants(), r.pool.words))
}

// A pool is the table of constants of one routine.
type pool struct{ words []uint64 }

// pattern returns the 16 bytes that a constant repeats throughout a vector.
func (f format) pattern(constant *expr) [2]uint64 {
	if constant.varies() {
		c := constant.four
		return [2]uint64{uint64(c[0]) | uint64(c[1])<<32, uint64(c[2]) | uint64(c[3])<<32}
	}
	word := f.encode(constant.num)
	if f.bits == 32 {
		word |= word << 32
	}
	return [2]uint64{word, word}
}

// offset returns the place of a constant's pattern in bytes, and adds the pattern if it is new.
func (p *pool) offset(pattern [2]uint64) int {
	for i := 0; i < len(p.words); i += 2 {
		if [2]uint64(p.words[i:]) == pattern {
			return 8 * i
		}
	}
	p.words = append(p.words, pattern[:]...)
	return 8 * (len(p.words) - 2)
}

func (r *routine) constants() string { return r.symbol + "Constants" }

// dataSymbol defines the symbol name as the words.
func dataSymbol(name string, words []uint64) string {
	if len(words) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("\n")
	for i, word := range words {
		fmt.Fprintf(&b, "DATA %s<>+%d(SB)/8, $0x%016x\n", name, 8*i, word)
	}
	fmt.Fprintf(&b, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, 8*len(words))
	return b.String()
}

// regRange lists the registers first to last.
func regRange(first, last int, mask bool) []reg {
	var regs []reg
	for n := first; n <= last; n++ {
		regs = append(regs, reg{n: n, mask: mask})
	}
	return regs
}
