package kernel

import (
	"slices"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// A pass is one goroutine's run of a program.
type pass[T Float] struct {
	*program[T]
	views      [views]View[T]
	width      int
	level      simd.CacheLevel
	prefetches bool        // see prefetch
	scratch    *scratch[T] // nil for a program that needs none
	memory     []T         // the blocks
	staging    []T         // a block for each view, where rows are too short to run in place

	inputs   *Broadcast[T]
	operands [][]T        // the shared ones, for the elements that are being run
	layout   sharedLayout // of those
	strips   []T          // room for each of them, and for the prelude

	sums runningSums
}

func (r *pass[T]) begin(p *program[T], dst View[T], args *Args[T]) {
	r.program, r.width, r.inputs = p, args.Width, args.Broadcast
	r.views = [...]View[T]{inX: args.X, inSecond: args.Second, inThird: args.Third, outDst: dst}
	// In place, each line of dst is in the cache by the time that it is written.
	if r.level = cacheLevel[T](args.Size); r.width > 0 || &dst.Data[0] == &args.X.Data[0] || &dst.Data[0] == &args.Second.Data[0] {
		r.level = min(r.level, simd.SharedCache)
	}

	r.prefetches = cacheLevel[T](args.Size) == simd.MainMemory && r.width == 0 && len(p.instructions) >= fewestToPrefetch

	staged := r.width > 0 && r.width*simd.SizeOf[T]() < min(len(p.instructions)*len(p.instructions), 16)*cacheLine
	if !staged && p.blocks == 0 && r.inputs == nil {
		return
	}
	blocks, stages, strips := p.blocks*p.blockLen, int(views)*stageLen, len(p.shared)
	if p.prelude != nil {
		strips += len(p.prelude.shared) + p.prelude.blocks
	}
	r.scratch = getScratch[T]()
	r.memory = r.scratch.reserve(blocks + stages + strips*stripRoom)
	r.strips = r.memory[blocks+stages:]
	if staged {
		r.staging = r.memory[blocks:]
	}
	r.scratch.operands = slices.Grow(r.scratch.operands, strips)[:strips]
	r.operands = r.scratch.operands[:len(p.shared)]
}

func (r *pass[T]) end() {
	if r.level == simd.MainMemory {
		simd.StoreFence()
	}
	if r.scratch != nil {
		r.scratch.release()
	}
}

func (r *pass[T]) block(l location) []T { return r.memory[int(l-r.firstBlock())*r.blockLen:] }

// blockLimit returns the most elements for one call of runBlock.
func (r *pass[T]) blockLimit() int {
	if r.layout == uniform && r.spreads {
		return min(r.blockLen, stripLen)
	}
	return r.blockLen
}

// run computes n elements from first on, which are offset elements into the shared operands.
func (r *pass[T]) run(first, n, offset int) {
	if r.width > 0 {
		r.runRows(first, n, offset)
		return
	}
	v := &r.views
	for done, most := 0, r.blockLimit(); done < n; done += most {
		i := first + done
		at := [views]*T{&v[0].Data[i], &v[1].Data[i], &v[2].Data[i], &v[3].Data[i]}
		r.runBlock(&at, min(n-done, most), offset+done)
	}
}

func (r *pass[T]) runBlock(at *[views]*T, n, offset int) {
	firstBlock, isUniform, inOperands := r.firstBlock(), r.layout == uniform, offset
	if isUniform {
		inOperands = 0
	}
	address := func(o location) *T {
		switch {
		case o < views:
			return at[o]
		case o < firstBlock:
			return &r.operands[o-views][inOperands]
		default:
			return &r.memory[int(o-firstBlock)*r.blockLen]
		}
	}
	instructions, path := r.instructions, simd.Active()
	blockBytes, share := n*simd.SizeOf[T](), 0
	if r.prefetches {
		share = ceilDiv(blockBytes, len(instructions)*cacheLine) * cacheLine
	}
	for i := range instructions {
		if share > 0 && i*share < blockBytes {
			r.prefetch(at, blockBytes+i*share, share)
		}
		s := &instructions[i]
		x, g, a := address(s.x), address(s.g), address(s.a)
		if s.sums != nil {
			addSums(&r.sums, s.sums[path], int(s.dst), x, g, n, offset)
			continue
		}
		f, params := s.routines[path], &s.params[0]
		if isUniform && views <= s.a && s.a < firstBlock && s.uniform[path] != nil {
			f, a, params = s.uniform[path], x, a
		}
		switch {
		case r.level == simd.CoreCache || !s.fetches:
			f(address(s.dst), x, g, a, params, n, simd.CoreCache)
		case r.level == simd.MainMemory && s.dst == outDst:
			writeStream(f, at[outDst], x, g, a, params, n)
		default:
			f(address(s.dst), x, g, a, params, n, simd.SharedCache)
		}
	}
}

// fewestToPrefetch is the number of instructions from which a program prefetches its next block. A
// shorter one is limited by memory throughout, and has no idle time in which to fetch.
const fewestToPrefetch = 3

// prefetch fetches some bytes of each input, which start at an offset from the current block.
//
// On a tensor that fits no cache, a block's first instruction would wait for memory, and memory
// would be idle during the others. So each instruction first prefetches its share of the next block.
func (r *pass[T]) prefetch(at *[views]*T, offset, bytes int) {
	for view, isRead := range r.reads {
		if isRead {
			simd.Prefetch(uintptr(unsafe.Pointer(at[view]))+uintptr(offset), bytes)
		}
	}
}

// writeStream calls f, and keeps to what streaming requires of dst.
func writeStream[T Float](f simd.MapRoutine[T, T], dst, x, g, a, params *T, n int) {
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
