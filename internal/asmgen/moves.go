package asmgen

import "fmt"

// This file holds the routines that only move elements. They are written by hand for each GOARCH,
// and choose their own registers.

// spread writes each value of src run times. It stores two whole vectors at a time, and so may
// write past a run. The next run overwrites that, and the caller leaves room after the last.
func (a x86) spread(r *routine) {
	v, size := a.reg(reg{}), r.format.bytes()
	r.emit("MOVQ", "dst_base+0(FP)", "DI")
	r.emit("MOVQ", "src_base+24(FP)", "SI")
	r.emit("MOVQ", "src_len+32(FP)", "CX")
	r.emit("MOVQ", "run+48(FP)", "DX")
	r.label("value")
	r.emit(x86Broadcast(r), "(SI)", v)
	r.emit("MOVQ", "DI", "AX")
	r.emit("LEAQ", fmt.Sprintf("(DI)(DX*%d)", size), "DI")
	r.label("fill")
	r.emit("VMOVUPS", v, "(AX)")
	r.emit("VMOVUPS", v, mem(a.vectorBytes(), "AX"))
	r.emit("ADDQ", imm(2*a.vectorBytes()), "AX")
	r.emit("CMPQ", "AX", "DI")
	r.emit("JCS", "fill")
	r.emit("ADDQ", imm(size), "SI")
	r.emit("DECQ", "CX")
	r.emit("JNE", "value")
	a.leave(r)
}

// spread is the NEON form of x86.spread.
func (a neon) spread(r *routine) {
	size := r.format.bytes()
	r.emit("MOVD", "dst_base+0(FP)", "R0")
	r.emit("MOVD", "src_base+24(FP)", "R1")
	r.emit("MOVD", "src_len+32(FP)", "R4")
	r.emit("MOVD", "run+48(FP)", "R2")
	r.label("value")
	r.emit("VLD1R.P", mem(size, "R1"), "["+neonLanes(r, reg{})+"]")
	r.emit("MOVD", "R0", "R3")
	r.emit("ADD", pick(size == 4, "R2<<2", "R2<<3"), "R0")
	r.label("fill")
	r.emit("FSTPQ.P", "(F0, F0)", "32(R3)")
	r.emit("CMP", "R0", "R3")
	r.emit("BLO", "fill")
	r.emit("SUB", "$1", "R4")
	r.emit("CBNZ", "R4", "value")
	a.leave(r)
}

// transposeArgs has the names and offsets of the parameters in transposeDecl.
var transposeArgs = [...]string{"dst+0", "src+8", "dstPitch+16", "srcPitch+24", "dstStride+32", "srcStride+40", "blocks+48"}

// transpose transposes square blocks whose rows are 16 bytes long. A pitch is the distance in bytes
// between two rows, and a stride is the distance between two blocks.
func (a x86) transpose(r *routine) {
	for i, to := range []string{"DI", "SI", "R8", "R9", "R10", "R11", "CX"} {
		r.emit("MOVQ", transposeArgs[i]+"(FP)", to)
	}
	r.emit("LEAQ", "(R8)(R8*2)", "AX")
	r.emit("LEAQ", "(R9)(R9*2)", "BX")
	from := []string{"(SI)", "(SI)(R9*1)", "(SI)(R9*2)", "(SI)(BX*1)"}[:16/r.format.bytes()]
	to := []string{"(DI)", "(DI)(R8*1)", "(DI)(R8*2)", "(DI)(AX*1)"}
	r.label("block")
	for i, address := range from {
		r.emit("VMOVUPS", address, fmt.Sprint("X", i))
	}
	first := zipRounds(len(from), func(high bool, a, b, out int) {
		r.emit(packed(r, pick(high, "UNPCKH", "UNPCKL")), fmt.Sprint("X", b), fmt.Sprint("X", a), fmt.Sprint("X", out))
	})
	for i := range from {
		r.emit("VMOVUPS", fmt.Sprint("X", first+i), to[i])
	}
	r.emit("ADDQ", "R10", "DI")
	r.emit("ADDQ", "R11", "SI")
	r.emit("DECQ", "CX")
	r.emit("JNE", "block")
	a.leave(r)
}

// transpose is the NEON form of x86.transpose.
func (a neon) transpose(r *routine) {
	for i, name := range transposeArgs {
		r.emit("MOVD", name+"(FP)", fmt.Sprint("R", i))
	}
	n := 16 / r.format.bytes()
	r.label("block")
	r.emit("MOVD", "R1", "R7")
	r.emit("MOVD", "R0", "R8")
	for i := 0; i < n; i++ {
		r.emit("VLD1.P", "(R7)(R3)", "["+neonBytes(reg{n: i})+"]")
	}
	first := zipRounds(n, func(high bool, a, b, out int) {
		r.emit(pick(high, "VZIP2", "VZIP1"), neonLanes(r, reg{n: b}), neonLanes(r, reg{n: a}), neonLanes(r, reg{n: out}))
	})
	for i := 0; i < n; i++ {
		r.emit("VST1.P", "["+neonBytes(reg{n: first + i})+"]", "(R8)(R2)")
	}
	r.emit("ADD", "R4", "R0")
	r.emit("ADD", "R5", "R1")
	r.emit("SUB", "$1", "R6")
	r.emit("CBNZ", "R6", "block")
	a.leave(r)
}

// zipRounds transposes the n×n matrix in registers 0 to n−1, by log₂ n perfect
// shuffles. It returns the register of the result's first row.
func zipRounds(n int, zip func(high bool, a, b, out int)) (first int) {
	for left := n; left > 1; left /= 2 {
		for i := 0; i < n; i++ {
			zip(i%2 == 1, first+i/2, first+i/2+n/2, first+n+i)
		}
		first += n
	}
	return first
}

// transposeTall, for x86 only, transposes two square blocks at a time, one above the other. Each
// block takes half of every 256-bit vector, so a row of the result is one store. That halves the
// number of stores, which limit the speed of a transpose.
func transposeTall(r *routine) {
	for i, to := range []string{"DI", "SI", "R8", "R9"} {
		r.emit("MOVQ", transposeArgs[i]+"(FP)", to)
	}
	r.emit("MOVQ", "inner_dstStride+32(FP)", "R11")
	r.emit("MOVQ", "inner_srcStride+40(FP)", "R12")
	side := 16 / r.format.bytes()
	r.emit("LEAQ", "(R8)(R8*2)", "AX")
	r.emit("LEAQ", "(R9)(R9*2)", "BX")
	r.emit("MOVQ", "outer_blocks+72(FP)", "R10")
	r.label("outer")
	r.emit("MOVQ", "inner_blocks+48(FP)", "CX")
	r.label("inner")
	r.emit("LEAQ", fmt.Sprintf("(SI)(R9*%d)", side), "DX")
	for i, index := range []string{"", "(R9*1)", "(R9*2)", "(BX*1)"}[:side] {
		r.emit("VMOVUPS", "(SI)"+index, fmt.Sprint("X", i))
		r.emit("VINSERTF128", "$1", "(DX)"+index, fmt.Sprint("Y", i), fmt.Sprint("Y", i))
	}
	first := zipRounds(side, func(high bool, a, b, out int) {
		r.emit(packed(r, pick(high, "UNPCKH", "UNPCKL")), fmt.Sprint("Y", b), fmt.Sprint("Y", a), fmt.Sprint("Y", out))
	})
	for i, index := range []string{"", "(R8*1)", "(R8*2)", "(AX*1)"}[:side] {
		r.emit("VMOVUPS", fmt.Sprint("Y", first+i), "(DI)"+index)
	}
	r.emit("ADDQ", "R11", "DI")
	r.emit("ADDQ", "R12", "SI")
	r.emit("DECQ", "CX")
	r.emit("JNE", "inner")
	r.emit("ADDQ", "outer_dstStride+56(FP)", "DI")
	r.emit("ADDQ", "outer_srcStride+64(FP)", "SI")
	r.emit("DECQ", "R10")
	r.emit("JNE", "outer")
	r.arch.leave(r)
}
