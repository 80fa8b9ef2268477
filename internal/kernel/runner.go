package kernel

import (
	"slices"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// This file runs a program over a range of elements, one block at a time.
//
// For example, √|x| + x has three instructions, and in float32 its blocks have 1,024 elements. On
// 2,500 elements the runner calls Abs, Sqrt and Add on the first 1,024, then all three on the next
// 1,024, and then on the last 452. Abs and Sqrt write to the same temp of 4 KiB each time,
// which stays in the L1 cache. So x is fetched from memory once and the result is written once,
// as in a fused loop, and yet the formula needs no assembly of its own.

// A runner holds the state of one goroutine while it runs a program. Call begin before using it, and end after.
type runner[T Float] struct {
	*program[T]
	views      [views]View[T]
	width      int             // the length of a row, if some view has gaps; otherwise 0
	level      simd.CacheLevel // for the instructions that have mayMissCache set; the others use CoreCache
	prefetches bool            // the instructions prefetch the next block
	scratch    *scratch[T]     // nil for a program that needs none
	memory     []T             // the scratch memory, which starts with the temps
	staging    []T             // a staging buffer for each view; nil unless rows are short and have gaps

	inputs   *Broadcast[T]
	operands [][]T       // the program's broadcast operands, for the current range of elements
	mode     operandMode // how the operands are laid out
	strips   []T         // a strip for each operand, and then the hoisted program's strips and temps

	sums runningSums
}

// begin chooses how the runner accesses memory, and reserves the scratch memory that it needs.
func (r *runner[T]) begin(p *program[T], dst View[T], args *Args[T]) {
	r.program, r.width, r.inputs = p, args.Width, args.Broadcast
	r.views = [...]View[T]{inX: args.X, inSecond: args.Second, inThird: args.Third, outDst: dst}
	r.level = cacheLevel[T](args.Size)
	hasGaps, steps := r.width > 0, len(p.instructions)
	r.prefetches = r.level == simd.MainMemory && !hasGaps && steps >= minInstructionsToPrefetch

	// Non-temporal stores save reading dst into the cache, but they need long stretches of whole cache
	// lines, which gaps break up. If dst aliases X or Second, its lines are in the cache anyway.
	if hasGaps || &dst.Data[0] == &args.X.Data[0] || &dst.Data[0] == &args.Second.Data[0] {
		r.level = min(r.level, simd.SharedCache)
	}

	// Rows with gaps cost a call for each instruction and row. A staging buffer joins many rows into
	// one block, at the cost of copying them. The more instructions there are, the longer the rows for
	// which that pays: below 64 bytes for one instruction, 256 for two, 576 for three and 1,024 for more.
	staged := hasGaps && r.width*simd.SizeOf[T]() < min(steps*steps*cacheLine, maxStagedRowBytes)
	if !staged && p.temps == 0 && r.inputs == nil {
		return
	}
	temps, stages, strips := p.temps*p.blockLen, int(views)*stageLen, len(p.broadcast)
	if p.hoisted != nil {
		strips += len(p.hoisted.broadcast) + p.hoisted.temps
	}
	r.scratch = getScratch[T]()
	r.memory = r.scratch.reserve(temps + stages + strips*stripRoom)
	r.strips = r.memory[temps+stages:]
	if staged {
		r.staging = r.memory[temps:]
	}
	r.scratch.operands = slices.Grow(r.scratch.operands, strips)[:strips]
	r.operands = r.scratch.operands[:len(p.broadcast)]
}

// end makes any non-temporal stores visible to other threads, and releases the scratch memory.
func (r *runner[T]) end() {
	if r.level == simd.MainMemory {
		simd.StoreFence()
	}
	if r.scratch != nil {
		r.scratch.release()
	}
}

// temp returns the scratch memory that starts at the temp l.
func (r *runner[T]) temp(l location) []T { return r.memory[int(l-r.firstTemp())*r.blockLen:] }

// blockLimit returns the most elements for one call of runBlock. In the uniform mode, an operand that
// needs a strip has its value repeated at most stripLen times, so a block can be no longer than that.
func (r *runner[T]) blockLimit() int {
	if r.mode == uniform && r.needsStrips {
		return min(r.blockLen, stripLen)
	}
	return r.blockLen
}

// run computes n elements from index first on. offset is the index of the first of those elements in
// the operands and the running sums.
func (r *runner[T]) run(first, n, offset int) {
	if r.width > 0 {
		r.runWithGaps(first, n, offset)
		return
	}
	v := &r.views
	for done, most := 0, r.blockLimit(); done < n; done += most {
		i := first + done
		at := [views]*T{&v[0].Data[i], &v[1].Data[i], &v[2].Data[i], &v[3].Data[i]}
		r.runBlock(&at, min(n-done, most), offset+done)
	}
}

// runBlock runs every instruction on one block of n elements. at points to the block's first element
// in each view, and offset is that element's index in the operands and the running sums.
func (r *runner[T]) runBlock(at *[views]*T, n, offset int) {
	firstTemp, isUniform, inOperands := r.firstTemp(), r.mode == uniform, offset
	if isUniform {
		inOperands = 0
	}
	address := func(o location) *T {
		switch {
		case o < views:
			return at[o]
		case o < firstTemp:
			return &r.operands[o-firstOperand][inOperands]
		default:
			return &r.memory[int(o-firstTemp)*r.blockLen]
		}
	}
	instructions, path := r.instructions, simd.Active()
	blockBytes, fetchBytes := n*simd.SizeOf[T](), 0
	if r.prefetches {
		fetchBytes = ceilDiv(blockBytes, len(instructions)*cacheLine) * cacheLine
	}
	for i := range instructions {
		if fetchBytes > 0 && i*fetchBytes < blockBytes {
			r.prefetch(at, blockBytes+i*fetchBytes, fetchBytes)
		}
		s := &instructions[i]
		x, g, a := address(s.x), address(s.g), address(s.a)
		if s.sums != nil {
			addSums(&r.sums, s.sums[path], int(s.dst), x, g, n, offset)
			continue
		}
		f, params := s.routines[path], &s.params[0]
		if isUniform && firstOperand <= s.a && s.a < firstTemp && s.uniform[path] != nil {
			// Pass the operand as the loop's scalar parameter. The loop ignores a, so any valid pointer will do.
			f, a, params = s.uniform[path], x, a
		}
		switch {
		case r.level == simd.CoreCache || !s.mayMissCache:
			f(address(s.dst), x, g, a, params, n, simd.CoreCache)
		case r.level == simd.MainMemory && s.dst == outDst:
			writeNonTemporal(f, at[outDst], x, g, a, params, n)
		default:
			f(address(s.dst), x, g, a, params, n, simd.SharedCache)
		}
	}
}

// minInstructionsToPrefetch is the length from which a program prefetches its next block. A
// shorter program keeps memory busy all the time, so prefetching would only add work.
const minInstructionsToPrefetch = 3

// prefetch prefetches a range of bytes of each input. The offset counts from the start of the current block.
//
// On a tensor that fits no cache, a block's first instruction would wait for memory, and memory would
// be idle during the other instructions. So each instruction first prefetches a slice of the next block.
func (r *runner[T]) prefetch(at *[views]*T, offset, bytes int) {
	for view, isRead := range r.reads {
		if isRead {
			simd.Prefetch(uintptr(unsafe.Pointer(at[view]))+uintptr(offset), bytes)
		}
	}
}

// writeNonTemporal calls f with non-temporal stores, which require dst to start on a cache line.
// If it does not, the elements before the next line get ordinary stores. So does the whole block, if it
// is too short to split or if no element starts on a line.
func writeNonTemporal[T Float](f simd.MapRoutine[T, T], dst, x, g, a, params *T, n int) {
	switch head := toCacheLine(dst); {
	case head == 0:
		f(dst, x, g, a, params, n, simd.MainMemory)
	case n > cacheLine && head%simd.SizeOf[T]() == 0:
		head /= simd.SizeOf[T]()
		f(dst, x, g, a, params, head, simd.CoreCache)
		f(simd.Past(dst, head), simd.Past(x, head), simd.Past(g, head), simd.Past(a, head), params, n-head, simd.MainMemory)
	default:
		f(dst, x, g, a, params, n, simd.SharedCache)
	}
}
