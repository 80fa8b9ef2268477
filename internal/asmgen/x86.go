package asmgen

import (
	"fmt"
	"math"
)

// x86 is the back end for AVX2 with FMA and, if wide, for AVX-512F.
//
// DI, SI, DX and BX point into the slices, CX counts the elements left, R8
// points to the parameters, R9 to the constants and R10 to the spilled vectors.
// R12 holds the reach, and R13 is the roving pointer. R14 points to a table,
// and R15 is the offset of a row. A fold has none of those, and counts in their registers.
type x86 struct{ wide bool }

var (
	x86Pointers = [...]string{dst: "DI", inX: "SI", inG: "DX", inA: "BX", inRow: "BX", inNext: "R15", onStack: "R10", roving: "R13"}
	x86Counters = [...]string{"CX", "AX", "R8", "R11", "R12", "R14", "R15"}
)

func pick[T string | int](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (a x86) name() string     { return pick(a.wide, "AVX512", "AVX2") }
func (a x86) vectorBytes() int { return pick(a.wide, 64, 32) }

// copies is what measures best on Zen 5. A chain as long as the exponential's gains from more than
// the usual number, but only AVX-512 has the registers for that.
func (a x86) copies(depth int) int { return pick(a.wide && depth >= 12, 8, passCopies) }

func (a x86) registers(mask bool) []reg {
	if a.wide && mask {
		return regRange(1, 6, true) // K7 is the tail's mask
	}
	return regRange(0, pick(a.wide, 31, 15), false)
}

func (a x86) reg(r reg) string {
	return fmt.Sprint(pick(r.mask, "K", pick(a.wide, "Z", "Y")), r.n)
}

// packed and bitwise complete a mnemonic for the routine's format. AVX-512F has
// bitwise instructions only in their integer form.
func packed(r *routine, stem string) string {
	return "V" + stem + pick(r.format.bits == 32, "PS", "PD")
}

func (a x86) bitwise(r *routine, stem string) string {
	return pick(a.wide, "VP"+stem+"Q", packed(r, stem))
}

func (x86) overwrites(op opcode) []int {
	if op == opFMA || op == opFNMA {
		return []int{0, 1, 2}
	}
	return nil
}

func (a x86) enter(r *routine) {
	for _, s := range r.arguments() {
		r.emit("MOVQ", s.base(), x86Pointers[s])
	}
	if r.hasParams() {
		r.emit("MOVQ", paramsArg, "R8")
	}
	if len(r.pool.words) > 0 {
		r.emit("LEAQ", r.constants()+"<>(SB)", "R9")
	}
	if t := r.table(); t != nil {
		r.emit("LEAQ", "·"+t.symbol+"(SB)", "R14")
	}
	if r.frame > 0 {
		r.emit("LEAQ", mem(a.vectorBytes()-1, "SP"), "R10")
		r.emit("ANDQ", imm(-a.vectorBytes()), "R10")
	}
}

func (x86) beginMap(r *routine) { r.emit("MOVBLZX", levelArg, "R12") }

func (x86) argument(r *routine, to counter, name string) { r.emit("MOVQ", name, x86Counters[to]) }

func (x86) copyCounter(r *routine, to, from counter) {
	r.emit("MOVQ", x86Counters[from], x86Counters[to])
}

func (x86) countDown(r *routine, c counter, by int, whilePositive string) {
	r.emit("SUBQ", imm(by), x86Counters[c])
	if whilePositive != "" {
		r.emit("JGT", whilePositive)
	}
}

func (x86) movePointer(r *routine, s slice, bytes int) { r.emit("ADDQ", imm(bytes), x86Pointers[s]) }

func (x86) skipRemaining(r *routine, sign int) {
	r.emit("IMUL3Q", imm(sign*r.format.bytes()), "CX", "AX")
	for _, s := range r.data() {
		r.emit("ADDQ", "AX", x86Pointers[s])
	}
}

func (x86) roveTo(r *routine, argument string) { r.emit("MOVQ", argument, "R13") }
func (x86) roveToStack(r *routine, offset int) { r.emit("LEAQ", mem(offset, "R10"), "R13") }

func (x86) roveToEntry(r *routine, offset int, c counter, entries, entryBytes int) {
	r.emit("MOVQ", x86Counters[c], "R13")
	r.emit("ANDQ", imm(entries-1), "R13")
	r.emit("IMULQ", imm(entryBytes), "R13")
	r.emit("LEAQ", mem(offset, "R10")+"(R13*1)", "R13")
}

func (x86) setCounter(r *routine, c counter, value int) { r.emit("MOVQ", imm(value), x86Counters[c]) }

func (x86) takeChunk(r *routine, bytes counter, block, most int) {
	chunk := x86Counters[bytes]
	r.emit("MOVQ", imm(most), chunk)
	r.emit("CMPQ", "CX", chunk)
	r.emit("CMOVQLT", "CX", chunk)
	r.emit("ANDQ", imm(-block), chunk)
	r.emit("SUBQ", chunk, "CX")
	r.emit("SHLQ", pick(r.format.bits == 32, "$2", "$3"), chunk)
}

func (x86) subtractCounter(r *routine, s slice, c counter) {
	r.emit("SUBQ", x86Counters[c], x86Pointers[s])
}

func (x86) leave(r *routine) {
	r.emit("VZEROUPPER")
	r.emit("RET")
}

func (x86) jump(r *routine, label string) { r.emit("JMP", label) }

func (x86) jumpIfFewer(r *routine, elements int, label string) {
	r.emit("CMPQ", "CX", imm(elements))
	r.emit("JLT", label)
}

func (x86) jumpUnlessFewer(r *routine, elements int, label string) {
	r.emit("CMPQ", "CX", imm(elements))
	r.emit("JGE", label)
}

func (x86) jumpIfMultiple(r *routine, c counter, of int, label string) {
	r.emit("TESTQ", imm(of-1), x86Counters[c])
	r.emit("JEQ", label)
}

func (a x86) jumpIfAny(r *routine, mask reg, label string) {
	r.emit(pick(a.wide, "KORTESTW", "VTESTPS"), a.reg(mask), a.reg(mask))
	r.emit("JNE", label)
}

func x86Address(place *expr) string { return mem(place.offset, x86Pointers[place.slice]) }

func x86Load(r *routine, s slice) string {
	if r.oneLane {
		return x86Broadcast(r)
	}
	if r.holdsBytes(s) {
		return pick(r.format.bits == 32, "VPMOVZXBD", "VPMOVZXBQ")
	}
	return pick(r.widens(s), "VCVTPS2PD", packed(r, "MOVU"))
}

func (a x86) load(r *routine, to reg, place *expr) {
	r.emit(x86Load(r, place.slice), x86Address(place), a.reg(to))
}

func (a x86) store(r *routine, from reg, place *expr) {
	r.emit(packed(r, "MOVU"), a.reg(from), x86Address(place))
}

func (x86) storeFirst(r *routine, from reg, place *expr) {
	r.emit(pick(r.format.bits == 32, "VMOVSS", "VMOVSD"), fmt.Sprint("X", from.n), x86Address(place))
}

func (a x86) loadRows(r *routine, first, second reg, offsets *expr) {
	for group := 0; group < a.vectorBytes()/16; group++ {
		loadRow := func(to reg, offset string) {
			row := "(R14)(" + offset + "*1)"
			if group == 0 {
				r.emit(a.broadcastGroup(), row, a.reg(to))
			} else {
				r.emit(pick(a.wide, "VINSERTF32X4", "VINSERTF128"), imm(group), row, a.reg(to), a.reg(to))
			}
		}
		r.emit("MOVQ", mem(offsets.offset+16*group, x86Pointers[offsets.slice]), "R15")
		r.emit("MOVL", "R15", "BX")
		r.emit("SHRQ", "$32", "R15")
		loadRow(first, "BX")
		loadRow(second, "R15")
	}
}

func (x86) prefetch(r *routine, distances []counter, bytes int) {
	skip := r.newLabel("fetched")
	r.emit("TESTQ", x86Counters[distances[0]], x86Counters[distances[0]])
	r.emit("JEQ", skip)
	for _, distance := range distances {
		for at := 0; at < bytes; at += 64 {
			r.emit("PREFETCHT0", fmt.Sprintf("%s(%s*1)", mem(at, x86Pointers[inX]), x86Counters[distance]))
		}
	}
	r.label(skip)
}

// prefetchBytes is how far a loop looks ahead in data that is not near. The CPU's own prefetcher
// stops at each page. A prefetch is only a hint, and cannot fault.
const prefetchBytes = 1024

// storeBlock streams with non-temporal stores, which spare the read of each line
// of dst before it is written. The dst of a sum is always near.
func (a x86) storeBlock(r *routine, from []reg) {
	prefetch := func(s slice) {
		for at := 0; at < len(from)*r.lanes()*r.elementBytes(s); at += 64 {
			r.emit("PREFETCHT0", mem(prefetchBytes+at, x86Pointers[s]))
		}
	}
	near, far, stored := r.newLabel("near"), r.newLabel("far"), r.newLabel("stored")
	r.emit("CMPL", "R12", "$1") // simd.SharedCache
	r.emit("JLT", near)
	for _, s := range r.data() {
		if s == inX || s == inG {
			prefetch(s)
		}
	}
	if !r.has(opInput, dst) {
		r.emit("JEQ", far)
		for i, v := range from {
			r.emit(packed(r, "MOVNT"), a.reg(v), x86Address(r.vectorOfDst(i)))
		}
		a.jump(r, stored)
		r.label(far)
		prefetch(dst)
	}
	r.label(near)
	for i, v := range from {
		a.store(r, v, r.vectorOfDst(i))
	}
	if !r.has(opInput, dst) {
		r.label(stored)
	}
}

func (a x86) beginPart(r *routine) {
	if a.wide {
		r.emit("MOVL", "$1", "AX")
		r.emit("SHLL", "CX", "AX")
		r.emit("DECL", "AX")
		r.emit("KMOVW", "AX", "K7")
		return
	}
	r.emit("LEAQ", "tailMask<>+32(SB)", "R11")
	r.emit("MOVQ", "CX", "AX")
	r.emit("NEGQ", "AX")
}

// avx2TailMask addresses the mask for what is left of s: the last CX elements of
// a run of ones, and the zeros after it.
func avx2TailMask(r *routine, s slice) string {
	return fmt.Sprintf("(R11)(AX*%d)", r.elementBytes(s))
}

func (a x86) loadPart(r *routine, to reg, s slice) {
	from := x86Address(input(s))
	switch {
	case a.wide:
		r.emit(x86Load(r, s)+".Z", from, "K7", a.reg(to))
	case r.widens(s):
		half := fmt.Sprint("X", to.n)
		r.emit("VMOVDQU", avx2TailMask(r, s), half)
		r.emit("VMASKMOVPS", from, half, half)
		r.emit("VCVTPS2PD", half, a.reg(to))
	default:
		r.emit("VMOVDQU", avx2TailMask(r, s), a.reg(to))
		r.emit(packed(r, "MASKMOV"), from, a.reg(to), a.reg(to))
	}
}

func (a x86) storePart(r *routine, from reg, _ string) {
	if a.wide {
		r.emit(packed(r, "MOVU"), a.reg(from), "K7", "(DI)")
		return
	}
	mask := a.reg(reg{n: from.n ^ 1})
	r.emit("VMOVDQU", avx2TailMask(r, dst), mask)
	r.emit(packed(r, "MASKMOV"), a.reg(from), mask, "(DI)")
}

func x86Broadcast(r *routine) string {
	return pick(r.format.bits == 32, "VBROADCASTSS", "VBROADCASTSD")
}

func (a x86) broadcast(r *routine, to reg, fixed *expr) {
	var from string
	switch {
	case fixed.slice == inRow:
		from = x86Address(fixed)
	case fixed.op == opParam:
		from = mem(fixed.index*r.format.bytes(), "R8")
	default:
		from = mem(r.pool.offset(r.format.pattern(fixed)), "R9")
	}
	r.emit(pick(fixed.varies(), a.broadcastGroup(), x86Broadcast(r)), from, a.reg(to))
}

// broadcastGroup is the instruction that fills a register with copies of 16 bytes.
func (a x86) broadcastGroup() string { return pick(a.wide, "VBROADCASTF32X4", "VBROADCASTF128") }

func (a x86) move(r *routine, to, from reg) { r.emit("VMOVAPS", a.reg(from), a.reg(to)) }

func (a x86) spill(r *routine, from reg, place int) {
	r.emit(pick(from.mask, "KMOVW", "VMOVAPS"), a.reg(from), mem(place*a.vectorBytes(), "R10"))
}

func (a x86) unspill(r *routine, to reg, place int) {
	r.emit(pick(to.mask, "KMOVW", "VMOVAPS"), mem(place*a.vectorBytes(), "R10"), a.reg(to))
}

var x86Stems = map[opcode]string{
	opAdd: "ADD", opSub: "SUB", opMul: "MUL", opDiv: "DIV", opMin: "MIN", opMax: "MAX",
	opFMA: "FMADD", opFNMA: "FNMADD",
	opAnd: "AND", opAndNot: "ANDN", opOr: "OR", opXor: "XOR", opKeep: "AND", opDrop: "ANDN",
}

func (x86) lowered() func(*expr) *expr { return func(e *expr) *expr { return e } }

func (a x86) compute(r *routine, e *expr, out reg, args []reg) {
	op, d, stem := e.op, a.reg(out), x86Stems[e.op]
	in := make([]string, len(args))
	for i, arg := range args {
		in[i] = a.reg(arg)
	}
	switch op {
	case opFMA, opFNMA:
		switch out {
		case args[2]:
			r.emit(packed(r, stem+"231"), in[1], in[0], d)
		case args[1]:
			r.emit(packed(r, stem+"213"), in[2], in[0], d)
		default:
			r.emit(packed(r, stem+"213"), in[2], in[1], d)
		}
	case opSqrt:
		r.emit(packed(r, "SQRT"), in[0], d)
	case opShl, opShr:
		r.emit(pick(op == opShl, "VPSLL", "VPSRL")+pick(r.format.bits == 32, "D", "Q"), imm(e.index), in[0], d)
	case opMinPower, opMaxPower:
		r.emit(pick(op == opMinPower, "VPMINUD", "VPMAXUD"), in[1], in[0], d)
	case opPick:
		r.emit("VPERMILPS", in[1], in[0], d)
	case opEvens, opOdds:
		a.everySecond(r, e, in, d)
	case opZipLow, opZipHigh:
		r.emit(pick(op == opZipLow, "VUNPCKL", "VUNPCKH")+pick(e.index == 4, "PS", "PD"), in[1], in[0], d)
	case opLess, opLessEq:
		r.emit(packed(r, "CMP"), pick(op == opLess, "$0x11", "$0x12"), in[1], in[0], d)
	case opChoose:
		if a.wide {
			r.emit(packed(r, "BLENDM"), in[1], in[2], in[0], d)
		} else {
			r.emit(packed(r, "BLENDV"), in[0], in[1], in[2], d)
		}
	case opKeep, opDrop:
		switch {
		case !a.wide:
			r.emit(packed(r, stem), in[1], in[0], d)
		case op == opKeep:
			r.emit(packed(r, "MOVA")+".Z", in[1], in[0], d)
		default: // a lane that the mask selects becomes its own XOR
			if out != args[1] {
				a.move(r, out, args[1])
			}
			r.emit(pick(r.format.bits == 32, "VPXORD", "VPXORQ"), d, d, in[0], d)
		}
	case opAnd, opAndNot, opOr, opXor:
		r.emit(a.bitwise(r, stem), in[1], in[0], d)
	default:
		r.emit(packed(r, stem), in[1], in[0], d)
	}
}

// everySecond emits an opEvens or an opOdds.
func (a x86) everySecond(r *routine, e *expr, in []string, out string) {
	evens, unit := e.op == opEvens, e.index
	switch {
	case unit == 4:
		r.emit("VSHUFPS", pick(evens, "$0x88", "$0xdd"), in[1], in[0], out)
	case unit == 8:
		r.emit(pick(evens, "VUNPCKLPD", "VUNPCKHPD"), in[1], in[0], out)
	case !a.wide:
		r.emit("VPERM2F128", pick(evens, "$0x20", "$0x31"), in[1], in[0], out)
	case unit == 16:
		r.emit("VSHUFF64X2", pick(evens, "$0x88", "$0xdd"), in[1], in[0], out)
	default:
		r.emit("VSHUFF64X2", pick(evens, "$0x44", "$0xee"), in[1], in[0], out)
	}
}

func (a x86) shared() string {
	const ones = math.MaxUint64
	return pick(a.wide, "", dataSymbol("tailMask", []uint64{ones, ones, ones, ones, 0, 0, 0, 0}))
}
