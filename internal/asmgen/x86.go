package asmgen

import (
	"fmt"
	"math"
)

// x86 is the back end for AVX2 with FMA and, if wide is set, for AVX-512F.
//
// It uses the integer registers as follows. Where a register has several uses, no routine needs two
// of them at the same time.
//
//	DI, SI, DX  the pointers to dst, x and g
//	BX          the pointer to a, or to a fold's states; scratch for the offset of a table row
//	CX          counter 0, the remaining elements
//	AX          counter 1; scratch in skipRemaining and for a partial vector
//	R8          the pointer to the parameters; counter 2 in a fold
//	R9          the pointer to the constants
//	R10         the pointer to the stack frame, aligned to a vector
//	R11         counter 3; the pointer to AVX2's mask for a partial vector
//	R12         the cache level; counter 4 in a fold
//	R13         the cursor
//	R14         the pointer to a table; counter 5 in a fold
//	R15         scratch for the offset of a table row; the pointer next in an overlapped fold;
//	            counter 6 in other folds
//
// Counters 4 to 6 hold a fold's prefetch distances. The comments on arch describe the methods.
type x86 struct{ wide bool }

var (
	x86Pointers = [...]string{dst: "DI", inX: "SI", inG: "DX", inA: "BX", inRow: "BX", inNext: "R15", onStack: "R10", atCursor: "R13"}
	x86Counters = [...]string{"CX", "AX", "R8", "R11", "R12", "R14", "R15"}
)

func (a x86) name() string     { return pick(a.wide, "AVX512", "AVX2") }
func (a x86) vectorBytes() int { return pick(a.wide, 64, 32) }

// x86LongChain is the depth from which a recipe is limited by latency, so that it gains from
// interleaving eight vectors. It is about the depth of an exponential, and comes from timings on
// Zen 5.
const x86LongChain = 12

// unroll asks for long blocks only on AVX-512, because AVX2 has too few registers for them.
func (a x86) unroll(depth int) int { return pick(a.wide && depth >= x86LongChain, 8, defaultUnroll) }

func (a x86) registers(mask bool) []reg {
	if a.wide && mask {
		return regRange(1, 6, true) // K0 cannot mask an instruction, and K7 masks a partial vector.
	}
	return regRange(0, pick(a.wide, 31, 15), false)
}

// reg returns the assembler's name for r.
func (a x86) reg(r reg) string {
	return fmt.Sprint(pick(r.mask, "K", pick(a.wide, "Z", "Y")), r.n)
}

// packed completes a floating-point mnemonic for the routine's format: "ADD" becomes VADDPS or
// VADDPD.
func packed(r *routine, stem string) string {
	return "V" + stem + pick(r.format.bits == 32, "PS", "PD")
}

// bitwise is packed for a bitwise instruction, which AVX-512F has only in its integer form.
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

func (x86) setCursor(r *routine, argument string)   { r.emit("MOVQ", argument, "R13") }
func (x86) setCursorToStack(r *routine, offset int) { r.emit("LEAQ", mem(offset, "R10"), "R13") }

func (x86) setCursorToEntry(r *routine, offset int, c counter, entries, entryBytes int) {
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

// x86Load returns the mnemonic that loads elements of s into lanes of the routine's format.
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

func (a x86) loadTableRows(r *routine, first, second reg, offsets *expr) {
	for segment := 0; segment < a.vectorBytes()/16; segment++ {
		loadRow := func(to reg, offset string) {
			row := "(R14)(" + offset + "*1)"
			if segment == 0 {
				r.emit(a.broadcast128(), row, a.reg(to))
			} else {
				r.emit(pick(a.wide, "VINSERTF32X4", "VINSERTF128"), imm(segment), row, a.reg(to), a.reg(to))
			}
		}
		r.emit("MOVQ", mem(offsets.offset+16*segment, x86Pointers[offsets.slice]), "R15")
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

// These say how many bytes ahead a loop prefetches data from the shared cache, and from main memory.
// The distance must cover the latency, but a longer one takes more of the L1 cache. The CPU's own
// prefetcher stops at each page boundary. A prefetch past the end of a slice cannot fault.
const sharedCacheDistance, mainMemoryDistance = 2 << 10, 6 << 10

// storeBlock emits a branch on the cache level:
//
//   - Data that fits the core's own cache gets plain stores.
//   - Data that fits the shared cache gets plain stores, and x, g and dst are prefetched.
//   - Larger data gets non-temporal stores, which save reading each cache line of dst before it is
//     written. x and g are prefetched.
//
// A recipe that reads dst is a sum, whose dst is small. That dst is never prefetched or streamed.
func (a x86) storeBlock(r *routine, from []reg) {
	prefetch := func(distance int, among ...slice) {
		for _, s := range r.touched(among...) {
			for at := 0; at < len(from)*r.lanes()*r.elementBytes(s); at += 64 {
				r.emit("PREFETCHT0", mem(distance+at, x86Pointers[s]))
			}
		}
	}
	isSum := r.has(opInput, dst)
	storeAll := func(mnemonic string) {
		for i, v := range from {
			r.emit(packed(r, mnemonic), a.reg(v), x86Address(r.vectorOfDst(i)))
		}
	}
	coreCache, sharedCache, stored := r.newLabel("coreCache"), r.newLabel("sharedCache"), r.newLabel("stored")
	r.emit("CMPL", "R12", "$1") // simd.SharedCache
	r.emit("JLT", coreCache)
	r.emit("JEQ", sharedCache)
	prefetch(mainMemoryDistance, inX, inG)
	storeAll(pick(isSum, "MOVU", "MOVNT"))
	a.jump(r, stored)

	r.label(sharedCache)
	prefetch(sharedCacheDistance, inX, inG)
	if !isSum {
		prefetch(sharedCacheDistance, dst)
	}
	r.label(coreCache)
	storeAll("MOVU")
	r.label(stored)
}

// beginPart prepares the mask of the remaining elements. AVX-512 computes it in K7. AVX2 sets up
// the registers of avx2TailMask.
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

// avx2TailMask returns the address of a mask for the remaining elements of s. tailMask is 32 bytes
// of ones and then 32 of zeros. R11 points to the first zero and AX is −remaining, so a load from
// this address has ones in just the remaining lanes.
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

// x86Broadcast returns the mnemonic that loads one element into every lane.
func x86Broadcast(r *routine) string {
	return pick(r.format.bits == 32, "VBROADCASTSS", "VBROADCASTSD")
}

func (a x86) broadcast(r *routine, to reg, leaf *expr) {
	var from string
	switch {
	case leaf.slice == inRow:
		from = x86Address(leaf)
	case leaf.op == opParam:
		from = mem(leaf.index*r.format.bytes(), "R8")
	default:
		from = mem(r.pool.offset(r.format.pattern(leaf)), "R9")
	}
	r.emit(pick(leaf.varies(), a.broadcast128(), x86Broadcast(r)), from, a.reg(to))
}

// broadcast128 is the instruction that fills a register with copies of 16 bytes.
func (a x86) broadcast128() string { return pick(a.wide, "VBROADCASTF32X4", "VBROADCASTF128") }

func (a x86) move(r *routine, to, from reg) { r.emit("VMOVAPS", a.reg(from), a.reg(to)) }

func (a x86) spill(r *routine, from reg, place int) {
	r.emit(pick(from.mask, "KMOVW", "VMOVAPS"), a.reg(from), mem(place*a.vectorBytes(), "R10"))
}

func (a x86) unspill(r *routine, to reg, place int) {
	r.emit(pick(to.mask, "KMOVW", "VMOVAPS"), mem(place*a.vectorBytes(), "R10"), a.reg(to))
}

// x86Stems has the part of each operation's mnemonic that does not depend on the format.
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
	case opPermute:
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

// fileData defines tailMask, which only AVX2 needs.
func (a x86) fileData() string {
	const ones = math.MaxUint64
	return pick(a.wide, "", dataSymbol("tailMask", []uint64{ones, ones, ones, ones, 0, 0, 0, 0}))
}
