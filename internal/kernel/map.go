package kernel

import (
	"sync"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// A Map computes each element of its result from the same element of its inputs.
type Map struct {
	f32  func() *program[float32]
	f64  func() *program[float64]
	zero func() bool
}

// NewMap returns the Map whose result is what build returns. It calls build when a
// dtype is first used.
func NewMap(build func(Inputs) *Term) *Map {
	return &Map{
		f32:  sync.OnceValue(func() *program[float32] { return compile[float32](build) }),
		f64:  sync.OnceValue(func() *program[float64] { return compile[float64](build) }),
		zero: sync.OnceValue(func() bool { return build((&termSet{double: true}).inputs()) == nil }),
	}
}

// IsZero reports whether m is a derivative that is 0 everywhere.
func (m *Map) IsZero() bool { return m.zero() }

func programOf[T Float](m *Map) *program[T] {
	if isDouble[T]() {
		return (*program[T])(unsafe.Pointer(m.f64()))
	}
	return (*program[T])(unsafe.Pointer(m.f32()))
}

// chunkBytes bounds one call of a loop, since assembly cannot be preempted.
const chunkBytes = 64 << 10

// RunMap fills dst, which may be X, Second or Third but must not overlap an input otherwise.
func RunMap[T Float](m *Map, dst View[T], args *Args[T]) {
	p := programOf[T](m)
	threads := threads(args.Size*sizeOf[T](), p.heavy)
	switch {
	case args.Size == 0:
	case threads > 1:
		p.runParallel(dst, *args, threads)
	case p.blocks == 0 && args.Width == 0 && !p.reads[inShared] && args.Size <= p.blockLen:
		s := &p.instructions[0]
		at := [...]*T{inX: &args.X.Data[0], inSecond: &args.Second.Data[0], inThird: &args.Third.Data[0]}
		s.routines[simd.Active()](&dst.Data[0], at[s.x], at[s.g], at[s.a], &s.params[0], args.Size, false)
	default:
		p.runRange(dst, args, 0, args.Size)
	}
}

// runParallel takes args by value, so that they reach the heap only here.
func (p *program[T]) runParallel(dst View[T], args Args[T], threads int) {
	share := shareOf(args.Size, 8*threads)
	parallel(threads, ceilDiv(args.Size, share), func(i int) {
		p.runRange(dst, &args, i*share, min((i+1)*share, args.Size))
	})
}

// A pass is one goroutine's run of a program.
type pass[T Float] struct {
	*program[T]
	views   [inShared]View[T]
	width   int
	stream  bool
	uniform bool // one shared value serves a whole call
	memory  []T  // the blocks
	staging []T  // a block for each view, where rows are too short to run in place
}

func (p *program[T]) runRange(dst View[T], args *Args[T], lo, hi int) {
	r := pass[T]{program: p, width: args.Width}
	r.views = [...]View[T]{inX: args.X, inSecond: args.Second, inThird: args.Third, outDst: dst}
	// In place, each line of dst is in the cache by the time that it is written.
	r.stream = args.Size*sizeOf[T]() >= streamBytes && r.width == 0 &&
		&dst.Data[0] != &args.X.Data[0] && &dst.Data[0] != &args.Second.Data[0]

	l, long := &args.Pairing, min(longRun, args.Size/8)
	inStrips := p.reads[inShared] && !l.fewRows(args.Size) && l.run < long && (l.run > 1 || l.span < long)
	staged := r.width > 0 && r.width*sizeOf[T]() < min(len(p.instructions)*len(p.instructions), 16)*cacheLine

	var s *scratch[T]
	if inStrips || staged || p.blocks > 0 {
		s = getScratch[T]()
		defer s.release()
		r.memory = s.reserve(p.blocks*p.blockLen + len(r.views)*stageLen)
		if staged {
			r.staging = r.memory[p.blocks*p.blockLen:]
		}
	}
	switch {
	case !p.reads[inShared]:
		r.run(lo, hi-lo, nil)
	case inStrips:
		l.striping(args.Size).walk(lo, hi,
			func(start, n int) { expand(s.strip[:], args.Shared, l, start, n) },
			func(p piece) { r.run(p.lo, p.hi-p.lo, s.strip[p.offset:]) },
			func(int, int) {})
	default:
		r.uniform = l.run > 1
		for c := l.cursor(lo); lo < hi; c.next(l) {
			n := min(c.end, hi) - lo
			r.run(lo, n, args.Shared[c.index:])
			lo += n
		}
	}
	if r.stream {
		simd.StoreFence()
	}
}

// run computes n elements from first on, whose shared values start shared.
func (r *pass[T]) run(first, n int, shared []T) {
	if r.width > 0 {
		r.runRows(first, n, shared)
		return
	}
	var at [firstBlock]*T
	for done := 0; done < n; done += r.blockLen {
		for o := range r.views {
			at[o] = &r.views[o].Data[first+done]
		}
		at[inShared] = r.sharedAt(shared, done)
		r.runBlock(&at, min(n-done, r.blockLen))
	}
}

func (r *pass[T]) sharedAt(shared []T, i int) *T {
	if r.uniform || shared == nil {
		return unsafe.SliceData(shared)
	}
	return &shared[i]
}

func (r *pass[T]) runBlock(at *[firstBlock]*T, n int) {
	address := func(o location) *T {
		if o < firstBlock {
			return at[o]
		}
		return &r.memory[int(o-firstBlock)*r.blockLen]
	}
	for i := range r.instructions {
		s := &r.instructions[i]
		f, x, a, params := s.routines[simd.Active()], address(s.x), address(s.a), &s.params[0]
		if s.a == inShared && r.uniform {
			f, a, params = s.uniform[simd.Active()], x, a
		}
		if r.stream && s.dst == outDst {
			writeStream(f, at[outDst], x, address(s.g), a, params, n)
		} else {
			f(address(s.dst), x, address(s.g), a, params, n, false)
		}
	}
}

// writeStream calls f, and keeps to what streaming requires of dst.
func writeStream[T Float](f simd.MapRoutine[T, T], dst, x, g, a, params *T, n int) {
	head := toCacheLine(dst)
	stream := head == 0 || n > cacheLine && head%sizeOf[T]() == 0
	head /= sizeOf[T]()
	if stream && head > 0 {
		f(dst, x, g, a, params, head, false)
		dst, x, g, a, n = past(dst, head), past(x, head), past(g, head), past(a, head), n-head
	}
	f(dst, x, g, a, params, n, stream)
}
