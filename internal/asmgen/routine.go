package asmgen

import (
	"fmt"
	"slices"
	"strings"
)

// A routine is an assembly function that is being written.
type routine struct {
	symbol string
	arch   arch
	format format            // of dst, and of the arithmetic
	in     format            // of x, g and a
	nodes  []*expr           // everything that it computes for an element, from which it learns which pointers it needs
	leaves map[leafKey]*expr // see canonical
	pool   pool
	pinned map[*expr]reg // what stays in registers throughout
	text   strings.Builder
	labels int // how many newLabel has made

	partial     bool // the inputs may be partial vectors, which the allocator cannot load again
	gHoldsBytes bool // g has one byte for each element, as in selectLoop
	oneLane     bool // a load or a store takes one element

	// frame is the size of the stack frame, in vectors. The first reserved of them were given out
	// by reserve, and the rest are for spills.
	frame, reserved int
}

// reserve sets aside some bytes of the stack frame, and returns their offset. The room may have
// been used for spills, so no spilled value may be live.
func (r *routine) reserve(bytes int) (offset int) {
	offset = r.reserved * r.arch.vectorBytes()
	r.reserved += bytes / r.arch.vectorBytes()
	r.frame = max(r.frame, r.reserved)
	return offset
}

// isAmong reports whether the routine's instruction set is in the list.
func (r *routine) isAmong(archs []arch) bool { return slices.Contains(archs, r.arch) }

// emit writes one instruction.
func (r *routine) emit(mnemonic string, operands ...string) {
	r.text.WriteString(strings.TrimRight("\t"+mnemonic+" "+strings.Join(operands, ", "), " ") + "\n")
}

// imm and mem format an immediate operand and a memory operand.
func imm(n int) string                   { return fmt.Sprintf("$%d", n) }
func mem(offset int, base string) string { return fmt.Sprintf("%d(%s)", offset, base) }

// label writes a label.
func (r *routine) label(name string) { r.text.WriteString("\n" + name + ":\n") }

// newLabel returns a label that is unique in the routine, for code that may be emitted more than once.
func (r *routine) newLabel(name string) string {
	r.labels++
	return fmt.Sprint(name, r.labels)
}

// lanes returns how many elements one load or store handles.
func (r *routine) lanes() int { return pick(r.oneLane, 1, r.arch.vectorBytes()/r.format.bytes()) }

// widens reports whether s holds float32 values for a float64 computation.
func (r *routine) widens(s slice) bool { return s != dst && r.in.bits < r.format.bits }

// holdsBytes reports whether s has one byte for each element.
func (r *routine) holdsBytes(s slice) bool { return s == inG && r.gHoldsBytes }

// elementBytes returns the size in memory of an element of s.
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

// data lists the slices whose pointers advance from element to element.
func (r *routine) data() []slice { return r.touched(dst, inX, inG, inA, inNext) }

// arguments lists the slices whose pointers the routine loads on entry.
func (r *routine) arguments() []slice { return r.touched(dst, inX, inG, inA, inNext, inRow) }

// has reports whether the routine does the operation op on the slice s.
func (r *routine) has(op opcode, s slice) bool {
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == op && e.slice == s })
}

// hasParams reports whether the routine reads parameters of its own, apart from a row's state.
func (r *routine) hasParams() bool {
	return slices.ContainsFunc(r.nodes, func(e *expr) bool { return e.op == opParam && e.slice != inRow })
}

// advance emits the code that moves the pointers past some elements, and subtracts those from
// remaining. If any remain, the code jumps to again, unless that is empty.
func (r *routine) advance(elements int, again string) {
	for _, s := range r.data() {
		r.arch.movePointer(r, s, elements*r.elementBytes(s))
	}
	r.arch.countDown(r, remaining, elements, again)
}

// base returns the assembler's name for the Go argument that points to s.
func (s slice) base() string {
	return [...]string{dst: "dst+0", inX: "x+8", inG: "grad+16", inA: "a+24", inRow: "a+24", inNext: "next+80"}[s] + "(FP)"
}

// pin gives each leaf a register of its own for the whole routine, and reports whether it did. It
// refuses to pin more than a quarter of the registers, because the interleaved vectors need the
// rest.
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
	var leaves []*expr
	for _, e := range mapped(r.nodes, r.canonical) {
		if e.invariantLeaf() && !slices.Contains(leaves, e) {
			leaves = append(leaves, e)
		}
	}
	if r.pin(leaves) {
		for _, e := range leaves {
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

// constants returns the symbol of the routine's pool.
func (r *routine) constants() string { return r.symbol + "Constants" }

// dataSymbol returns the assembly that defines a read-only symbol with the given contents.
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

// pick returns a if first is true, and otherwise b.
func pick[T string | int | declaration](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
