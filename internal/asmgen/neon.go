package asmgen

import (
	"fmt"
	"math/bits"
)

// neon is the back end for arm64.
//
// It uses the integer registers as follows. Where a register has several uses, no routine needs two
// of them at the same time.
//
//	R0, R1, R2  the pointers to dst, x and g
//	R3          the pointer to a, or to a fold's states
//	R4          counter 0, the remaining elements
//	R5          the pointer to the parameters
//	R6          the pointer to the constants
//	R7          the pointer to the stack frame
//	R8          scratch for an address, a mask test or the offset of a table row
//	R9 to R12   counters 1 to 4
//	R13         the cursor
//	R14         the pointer to a table; counter 5 in a fold
//	R15         scratch for the offset of a table row; the pointer next in an overlapped fold;
//	            counter 6 in other folds
//
// NEON has no masked loads, so a partial vector goes through lane 0, one element at a time. An
// instruction that Go's assembler lacks is written as a WORD. The comments on arch describe the
// methods.
type neon struct{}

func (neon) name() string         { return "NEON" }
func (neon) vectorBytes() int     { return 16 }
func (neon) registers(bool) []reg { return regRange(0, 31, false) }

// neonLongChain is the depth from which interleaving six vectors, to hide more latency, is faster
// than the default. It comes from a simulation of Neoverse V2, not from a measurement.
const neonLongChain = 29

func (neon) unroll(depth int) int { return pick(depth >= neonLongChain, 6, defaultUnroll) }

var neonPointers = [...]string{dst: "R0", inX: "R1", inG: "R2", inA: "R3", inRow: "R3", inNext: "R15", onStack: "R7", atCursor: "R13"}

// neonScalar, neonBytes and neonLanes name a vector register in three ways: for a load or a store,
// as 16 bytes, and as lanes of the routine's format.
func neonScalar(r reg) string { return fmt.Sprint("F", r.n) }
func neonBytes(r reg) string  { return fmt.Sprintf("V%d.B16", r.n) }

func neonLanes(r *routine, v reg) string {
	return fmt.Sprintf("V%d.%s", v.n, pick(r.format.bits == 32, "S4", "D2"))
}

func (neon) overwrites(op opcode) []int {
	switch op {
	case opFMA, opFNMA:
		return []int{2}
	case opChoose:
		return []int{0, 1, 2}
	default:
		return nil
	}
}

func (neon) enter(r *routine) {
	for _, s := range r.arguments() {
		r.emit("MOVD", s.base(), neonPointers[s])
	}
	if r.hasParams() {
		r.emit("MOVD", paramsArg, "R5")
	}
	if len(r.pool.words) > 0 {
		r.emit("MOVD", "$"+r.constants()+"<>(SB)", "R6")
	}
	if t := r.table(); t != nil {
		r.emit("MOVD", "$·"+t.symbol+"(SB)", "R14")
	}
	if r.frame > 0 {
		r.emit("ADD", "$16", "RSP", "R7") // past the saved link register
	}
}

var neonCounters = [...]string{"R4", "R9", "R10", "R11", "R12", "R14", "R15"}

func (neon) beginMap(*routine) {}

func (neon) argument(r *routine, to counter, name string) { r.emit("MOVD", name, neonCounters[to]) }

func (neon) copyCounter(r *routine, to, from counter) {
	r.emit("MOVD", neonCounters[from], neonCounters[to])
}

func (neon) countDown(r *routine, c counter, by int, whilePositive string) {
	r.emit("SUBS", imm(by), neonCounters[c])
	if whilePositive != "" {
		r.emit("BGT", whilePositive)
	}
}

func (neon) movePointer(r *routine, s slice, bytes int) { r.emit("ADD", imm(bytes), neonPointers[s]) }

// neonShift returns log₂ of the size of an element.
func neonShift(r *routine) string { return pick(r.format.bits == 32, "2", "3") }

func (neon) skipRemaining(r *routine, sign int) {
	for _, s := range r.data() {
		r.emit(pick(sign > 0, "ADD", "SUB"), "R4<<"+neonShift(r), neonPointers[s])
	}
}

func (neon) setCursor(r *routine, argument string)   { r.emit("MOVD", argument, "R13") }
func (neon) setCursorToStack(r *routine, offset int) { r.emit("ADD", imm(offset), "R7", "R13") }

func (neon) setCursorToEntry(r *routine, offset int, c counter, entries, entryBytes int) {
	r.emit("AND", imm(entries-1), neonCounters[c], "R13")
	r.emit("ADD", fmt.Sprint("R13<<", bits.TrailingZeros(uint(entryBytes))), "R7", "R13")
	r.emit("ADD", imm(offset), "R13")
}

func (neon) setCounter(r *routine, c counter, value int) { r.emit("MOVD", imm(value), neonCounters[c]) }

func (neon) takeChunk(r *routine, bytes counter, block, most int) {
	chunk := neonCounters[bytes]
	r.emit("MOVD", imm(most), chunk)
	r.emit("CMP", chunk, "R4")
	r.emit("CSEL", "LT", "R4", chunk, chunk)
	r.emit("AND", imm(-block), chunk)
	r.emit("SUB", chunk, "R4")
	r.emit("LSL", "$"+neonShift(r), chunk)
}

func (neon) subtractCounter(r *routine, s slice, c counter) {
	r.emit("SUB", neonCounters[c], neonPointers[s])
}

func (neon) leave(r *routine)              { r.emit("RET") }
func (neon) jump(r *routine, label string) { r.emit("B", label) }

func (neon) jumpIfFewer(r *routine, elements int, label string) {
	r.emit("CMP", imm(elements), "R4")
	r.emit("BLT", label)
}

func (neon) jumpUnlessFewer(r *routine, elements int, label string) {
	r.emit("CMP", imm(elements), "R4")
	r.emit("BGE", label)
}

func (neon) jumpIfMultiple(r *routine, c counter, of int, label string) {
	r.emit("TST", imm(of-1), neonCounters[c])
	r.emit("BEQ", label)
}

func (neon) jumpIfAny(r *routine, mask reg, label string) {
	r.emit(fmt.Sprintf("WORD $0x%08x // UMAXV V%d.S4, F%[2]d", 0x6eb0a800|mask.n<<5|mask.n, mask.n))
	r.emit("FMOVS", neonScalar(mask), "R8")
	r.emit("CBNZW", "R8", label)
}

// neonMoves are the loads and stores, by their size in bytes.
var neonMoves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// neonLoad loads some elements of s into the low lanes of a register, and widens them if necessary.
func neonLoad(r *routine, to reg, s slice, elements, offset int) {
	size := elements * r.elementBytes(s)
	r.emit(neonMoves[size], mem(offset, neonPointers[s]), neonScalar(to))
	if r.widens(s) {
		r.emit(fmt.Sprintf("WORD $0x%08x // FCVTL V%d.S2, V%[2]d.D2", 0x0e617800|to.n<<5|to.n, to.n))
	}
}

func (neon) load(r *routine, to reg, place *expr) {
	if !r.holdsBytes(place.slice) {
		neonLoad(r, to, place.slice, r.lanes(), place.offset)
		return
	}
	lanes := func(arrangement string) string { return fmt.Sprintf("V%d.%s", to.n, arrangement) }
	r.emit("ADD", imm(place.offset), neonPointers[place.slice], "R8")
	r.emit("VLD1", "(R8)", lanes(pick(r.format.bits == 32, "S[0]", "H[0]")))
	r.emit("VUXTL", lanes("B8"), lanes("H8"))
	r.emit("VUXTL", lanes("H4"), lanes("S4"))
	if r.format.bits == 64 {
		r.emit("VUXTL", lanes("S2"), lanes("D2"))
	}
}

func (neon) store(r *routine, from reg, place *expr) {
	r.emit("FMOVQ", neonScalar(from), mem(place.offset, neonPointers[place.slice]))
}

func (neon) storeFirst(r *routine, from reg, place *expr) {
	r.emit(neonMoves[r.format.bytes()], neonScalar(from), mem(place.offset, neonPointers[place.slice]))
}

func (neon) loadTableRows(r *routine, first, second reg, offsets *expr) {
	r.emit("LDPW", mem(offsets.offset, neonPointers[offsets.slice]), "(R8, R15)")
	r.emit(fmt.Sprintf("WORD $0x%08x // LDR Q%d, [R14, R8]", 0x3ce869c0|first.n, first.n))
	r.emit(fmt.Sprintf("WORD $0x%08x // LDR Q%d, [R14, R15]", 0x3cef69c0|second.n, second.n))
}

// prefetch does nothing, since no measurement says that it would help.
func (neon) prefetch(*routine, []counter, int) {}

// storeBlock ignores the cache level, because Arm's cores detect streaming writes themselves.
func (a neon) storeBlock(r *routine, from []reg) {
	for i, v := range from {
		a.store(r, v, r.vectorOfDst(i))
	}
}

func (neon) beginPart(*routine) {}

func (neon) loadPart(r *routine, to reg, s slice) { neonLoad(r, to, s, 1, 0) }

func (neon) storePart(r *routine, from reg, again string) {
	r.emit(neonMoves[r.format.bytes()], neonScalar(from), "(R0)")
	r.advance(1, again)
}

func (neon) broadcast(r *routine, to reg, leaf *expr) {
	switch {
	case leaf.slice == inRow:
		r.emit("ADD", imm(leaf.offset), neonPointers[inRow], "R8")
	case leaf.op == opParam:
		r.emit("ADD", imm(leaf.index*r.format.bytes()), "R5", "R8")
	default:
		r.emit("FMOVQ", mem(r.pool.offset(r.format.pattern(leaf)), "R6"), neonScalar(to))
		return
	}
	r.emit("VLD1R", "(R8)", "["+neonLanes(r, to)+"]")
}

func (neon) move(r *routine, to, from reg) { r.emit("VMOV", neonBytes(from), neonBytes(to)) }

func (neon) spill(r *routine, from reg, place int) {
	r.emit("FMOVQ", neonScalar(from), mem(16*place, "R7"))
}

func (neon) unspill(r *routine, to reg, place int) {
	r.emit("FMOVQ", mem(16*place, "R7"), neonScalar(to))
}

// A neonWord is an instruction that Go's assembler lacks, with its encoding
// from the Arm Architecture Reference Manual for four float32 lanes.
type neonWord struct {
	mnemonic string
	bits     uint32
	swapped  bool // it takes our arguments in the other order
}

var neonWords = map[opcode]neonWord{
	opAdd:    {mnemonic: "FADD", bits: 0x4e20d400},
	opSub:    {mnemonic: "FSUB", bits: 0x4ea0d400},
	opMul:    {mnemonic: "FMUL", bits: 0x6e20dc00},
	opDiv:    {mnemonic: "FDIV", bits: 0x6e20fc00},
	opMin:    {mnemonic: "FMIN", bits: 0x4ea0f400},
	opMax:    {mnemonic: "FMAX", bits: 0x4e20f400},
	opLess:   {mnemonic: "FCMGT", bits: 0x6ea0e400, swapped: true},
	opLessEq: {mnemonic: "FCMGE", bits: 0x6e20e400, swapped: true},
	opAndNot: {mnemonic: "BIC", bits: 0x4e601c00, swapped: true},
	opDrop:   {mnemonic: "BIC", bits: 0x4e601c00, swapped: true},
}

// neonMnemonics has the operations that Go's assembler knows by name.
var neonMnemonics = map[opcode]string{
	opFMA: "VFMLA", opFNMA: "VFMLS", opAnd: "VAND", opKeep: "VAND", opOr: "VORR", opXor: "VEOR",
	opZipLow: "VZIP1", opZipHigh: "VZIP2", opEvens: "VUZP1", opOdds: "VUZP2",
}

// lowered rewrites each opPermute for NEON's TBL instruction, which takes an index for each byte
// and not for each lane. A first TBL copies each lane's low byte to all its four bytes. Byte k then
// keeps its two lowest bits, j, and becomes 4·k + j. A second TBL looks that up in the transposed
// constant, where byte k of entry j is at 4·k + j.
func (neon) lowered() func(*expr) *expr {
	var rewrite func(*expr) *expr
	rewrite = rewriter(func(e *expr) *expr {
		if e.op != opPermute {
			return nil
		}
		constant := func(four [4]uint32) *expr { return &expr{op: opConst, four: four} }
		each := func(word uint32) *expr { return constant([4]uint32{word, word, word, word}) }
		var transposed [4]uint32
		for lane, word := range e.args[0].four {
			for b := range transposed {
				transposed[b] |= word >> (8 * b) & 0xff << (8 * lane)
			}
		}
		lowBytes := node(opPermute, rewrite(e.args[1]), constant([4]uint32{0, 0x04040404, 0x08080808, 0x0c0c0c0c}))
		return node(opPermute, constant(transposed), node(opChoose, each(0x03030303), lowBytes, each(0x0c080400)))
	})
	return rewrite
}

func (neon) compute(r *routine, e *expr, out reg, args []reg) {
	switch op := e.op; op {
	case opFMA, opFNMA:
		r.emit(neonMnemonics[op], neonLanes(r, args[1]), neonLanes(r, args[0]), neonLanes(r, out))
	case opAnd, opKeep, opOr, opXor:
		r.emit(neonMnemonics[op], neonBytes(args[1]), neonBytes(args[0]), neonBytes(out))
	case opShl, opShr:
		r.emit(pick(op == opShl, "VSHL", "VUSHR"), imm(e.index), neonLanes(r, args[0]), neonLanes(r, out))
	case opMinPower, opMaxPower:
		words := func(v reg) string { return fmt.Sprintf("V%d.S4", v.n) }
		r.emit(pick(op == opMinPower, "VUMIN", "VUMAX"), words(args[1]), words(args[0]), words(out))
	case opPermute: // The indexes are those of bytes here. See lowered.
		r.emit("VTBL", neonBytes(args[1]), "["+neonBytes(args[0])+"]", neonBytes(out))
	case opZipLow, opZipHigh, opEvens, opOdds:
		units := func(v reg) string { return fmt.Sprintf("V%d.%s", v.n, pick(e.index == 4, "S4", "D2")) }
		r.emit(neonMnemonics[op], units(args[1]), units(args[0]), units(out))
	case opSqrt:
		word := pick(r.format.bits == 32, "0x6ea1", "0x6ee1") + fmt.Sprintf("%04x", 0xf800|args[0].n<<5|out.n)
		r.emit(fmt.Sprintf("WORD $%s // FSQRT V%d, V%d", word, args[0].n, out.n))
	case opChoose:
		mask, yes, no := neonBytes(args[0]), neonBytes(args[1]), neonBytes(args[2])
		switch out {
		case args[0]:
			r.emit("VBSL", no, yes, mask)
		case args[1]:
			r.emit("VBIF", mask, no, yes)
		default:
			r.emit("VBIT", mask, yes, no)
		}
	default:
		w := neonWords[op]
		n, m := args[0].n, args[1].n
		if w.swapped {
			n, m = m, n
		}
		if r.format.bits == 64 {
			w.bits |= 1 << 22 // BIC has this bit set already
		}
		w.bits |= uint32(m<<16 | n<<5 | out.n)
		r.emit(fmt.Sprintf("WORD $0x%08x // %s V%d, V%d, V%d", w.bits, w.mnemonic, m, n, out.n))
	}
}

func (neon) fileData() string { return "" }
