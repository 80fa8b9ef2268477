package kernel

import (
	"slices"
	"sync"

	"github.com/activation/activation/internal/simd"
)

// A Map computes each element of its result from the same element of its inputs. In the
// same pass, it may add up totals for each value of its shared inputs.
type Map struct {
	shared, totals int
	each           func(Inputs) *Term
	total          func(in Inputs, i int) *Term

	f32  func() *program[float32]
	f64  func() *program[float64]
	zero func() bool
}

// NewMap returns the Map of so many shared inputs whose result is what each returns.
// It calls each when a dtype is first used.
func NewMap(shared int, each func(Inputs) *Term) *Map { return NewTotals(shared, each, 0, nil) }

// NewTotals is NewMap for a Map that has some totals. It has no other result if each is nil.
func NewTotals(shared int, each func(Inputs) *Term, totals int, total func(in Inputs, i int) *Term) *Map {
	m := &Map{shared: shared, each: each, totals: totals, total: total}
	m.f32 = sync.OnceValue(func() *program[float32] { return compile[float32](m) })
	m.f64 = sync.OnceValue(func() *program[float64] { return compile[float64](m) })
	m.zero = sync.OnceValue(func() bool {
		in := (&termSet{double: true}).inputs(shared)
		for i := 0; i < totals; i++ {
			if total(in, i) != nil {
				return false
			}
		}
		return each == nil || each(in) == nil
	})
	return m
}

// Repeat writes a shared input out for each element, and Total adds X up for each of its values.
var (
	Repeat = NewMap(1, func(in Inputs) *Term { return in.Broadcast[0] })
	Total  = NewTotals(0, nil, 1, func(in Inputs, _ int) *Term { return in.X.Total() })
)

// Totals returns the number of totals for each shared value.
func (m *Map) Totals() int { return m.totals }

// IsZero reports whether m is a derivative that is 0 everywhere.
func (m *Map) IsZero() bool { return m.zero() }

func programOf[T Float](m *Map) *program[T] { return simd.ForDtype[func() *program[T]](m.f32, m.f64)() }

// chunkBytes bounds one call of a loop, since assembly cannot be preempted.
const chunkBytes = 64 << 10

// RunMap runs a Map that has no totals. dst may be X, Second or Third, but must not overlap an input otherwise.
func RunMap[T Float](m *Map, dst View[T], args *Args[T]) {
	args.complete()
	p := programOf[T](m)
	threads := threads(args.Size*simd.SizeOf[T](), p.heavy)
	switch {
	case args.Size == 0:
	case threads > 1 && !args.Serial:
		p.runParallel(dst, *args, threads)
	case p.isOneLoop(args) && len(p.shared) == 0 && args.Size <= p.blockLen:
		s := &p.instructions[0]
		at := [...]*T{inX: &args.X.Data[0], inSecond: &args.Second.Data[0], inThird: &args.Third.Data[0]}
		s.routines[simd.Active()](&dst.Data[0], at[s.x], at[s.g], at[s.a], &s.params[0], args.Size, simd.CoreCache)
	case p.isOneLoop(args) && len(p.shared) == 1 && cacheLevel[T](args.Size) < simd.MainMemory && args.Broadcast.liesReady(args.Size) &&
		max(args.Broadcast.run, args.Broadcast.span) <= p.blockLen && (args.Broadcast.run == 1 || !p.spreads):
		p.runOneLoop(dst.Data, args)
	default:
		p.runRange(dst, args, 0, args.Size)
	}
}

// isOneLoop reports whether a small call can do without a pass, whose setting up it would feel.
func (p *program[T]) isOneLoop(args *Args[T]) bool {
	return len(p.instructions) == 1 && p.prelude == nil && args.Width == 0
}

// runOneLoop is for a program with one shared operand, which it reads where that lies.
func (p *program[T]) runOneLoop(dst []T, args *Args[T]) {
	s, l, values := &p.instructions[0], &args.Broadcast.Pairing, args.Broadcast.Values[p.shared[0].input]
	f, a, params, level := s.routines[simd.Active()], s.a, &s.params[0], cacheLevel[T](args.Size)
	if l.run > 1 {
		f, a = s.uniform[simd.Active()], s.x
	}
	c := l.cursor(0) // declared here, because a loop's own variable is copied for each iteration
	for lo := 0; lo < args.Size; c.next(l) {
		at := [...]*T{inX: &args.X.Data[lo], inSecond: &args.Second.Data[lo], inThird: &args.Third.Data[lo], views: &values[c.index]}
		if l.run > 1 {
			params = at[views]
		}
		f(&dst[lo], at[s.x], at[s.g], at[a], params, c.end-lo, level)
		lo = c.end
	}
}

// runParallel takes args by value, so that they reach the heap only here.
func (p *program[T]) runParallel(dst View[T], args Args[T], threads int) {
	share := shareOf(args.Size, 8*threads)
	parallel(threads, ceilDiv(args.Size, share), func(i int) {
		p.runRange(dst, &args, i*share, min((i+1)*share, args.Size))
	})
}

func (p *program[T]) runRange(dst View[T], args *Args[T], lo, hi int) {
	var r pass[T]
	r.begin(p, dst, args)
	defer r.end()
	switch l := r.inputs; {
	case len(p.shared) == 0:
		r.run(lo, hi-lo, 0)
	case p.prelude == nil && l.liesReady(args.Size):
		if l.run > 1 {
			r.layout = uniform
		}
		c := l.cursor(lo)
		for ; lo < hi; c.next(&l.Pairing) {
			n := min(c.end, hi) - lo
			for i, o := range p.shared {
				r.readInPlace(i, l.Values[o.input][c.index:], n)
			}
			r.run(lo, n, 0)
			lo += n
		}
	default:
		strips := l.striping(args.Size)
		r.layout = strips.layout
		strips.walk(lo, hi, r.loadStrip, func(p piece) { r.run(p.lo, p.hi-p.lo, p.offset) }, func(int, int) {})
	}
}

// liesReady reports whether the values are best read where they lie, in the order of the elements.
func (s *Broadcast[T]) liesReady(size int) bool {
	long := min(longRun, size/8)
	return !slices.ContainsFunc(s.Values, s.isSingle) &&
		(s.fewRows(size) || s.run >= long || s.run == 1 && s.span >= long)
}

// Fill sets every element of dst to v.
func Fill[T Float](dst []T, v T) {
	for len(dst) > 0 {
		n := min(len(dst), chunkBytes/simd.SizeOf[T]())
		dst[0] = v
		simd.RoutinesOf[T](simd.Fill)[simd.Active()](&dst[0], &dst[0], &dst[0], &dst[0], &dst[0], n, simd.CoreCache)
		dst = dst[n:]
	}
}
