package kernel

import (
	"slices"
	"sync"

	"github.com/activation/activation/internal/simd"
)

// A Map computes each element of its result from the same element of its inputs. Along the way it can
// also add up totals: sums over the elements that use each broadcast value, such as a bias's gradient.
type Map struct {
	broadcast, totals int                          // the numbers of broadcast inputs and of totals
	each              func(Inputs) *Term           // builds the result's term; nil if there are only totals
	total             func(in Inputs, i int) *Term // builds the term of total i

	// These compute their answers on first use, and cache them.
	f32  func() *program[float32]
	f64  func() *program[float64]
	zero func() bool
}

// NewMap returns a Map with the given number of broadcast inputs. The function each builds the term of
// the result. It is called lazily, once for each dtype and once for [Map.IsZero].
func NewMap(broadcast int, each func(Inputs) *Term) *Map { return NewTotals(broadcast, each, 0, nil) }

// NewTotals is like [NewMap], for a Map that also has the given number of totals. The function total
// builds total i, with a method such as [Term.Total]. If each is nil, the Map computes only the totals.
func NewTotals(broadcast int, each func(Inputs) *Term, totals int, total func(in Inputs, i int) *Term) *Map {
	m := &Map{broadcast: broadcast, each: each, totals: totals, total: total}
	m.f32 = sync.OnceValue(func() *program[float32] { return compile[float32](m) })
	m.f64 = sync.OnceValue(func() *program[float64] { return compile[float64](m) })
	m.zero = sync.OnceValue(func() bool {
		in := (&termSet{double: true}).inputs(broadcast)
		for i := 0; i < totals; i++ {
			if total(in, i) != nil {
				return false
			}
		}
		return each == nil || each(in) == nil
	})
	return m
}

// Repeat broadcasts its one broadcast input to the shape of X. Total is the reverse: it sums X over
// the elements that use each broadcast value.
var (
	Repeat = NewMap(1, func(in Inputs) *Term { return in.Broadcast[0] })
	Total  = NewTotals(0, nil, 1, func(in Inputs, _ int) *Term { return in.X.Total() })
)

// Totals returns the number of totals that m computes for each broadcast value.
func (m *Map) Totals() int { return m.totals }

// IsZero reports whether the result and all the totals are nil terms, which stand for derivatives that are 0 everywhere.
func (m *Map) IsZero() bool { return m.zero() }

// programOf returns m's program for the dtype T, and compiles it on first use.
func programOf[T Float](m *Map) *program[T] { return simd.ForDtype[func() *program[T]](m.f32, m.f64)() }

// chunkBytes is the most data for one call of a loop. Assembly cannot be preempted, so a longer call
// would hold up the garbage collector and the scheduler.
const chunkBytes = 64 << 10

// RunMap runs a Map that has no totals, and writes the result to dst. dst may be exactly X, Second or
// Third, but must not overlap an input in any other way.
func RunMap[T Float](m *Map, dst View[T], args *Args[T]) {
	args.complete()
	p := programOf[T](m)
	threads := threads(args.Size*simd.SizeOf[T](), p.heavy)
	switch {
	case args.Size == 0:
	case threads > 1 && !args.Serial:
		p.runParallel(dst, *args, threads)
	case p.isOneLoop(args) && len(p.broadcast) == 0 && args.Size <= p.blockLen:
		// The whole Map is one call of one loop.
		s := &p.instructions[0]
		at := [...]*T{inX: &args.X.Data[0], inSecond: &args.Second.Data[0], inThird: &args.Third.Data[0]}
		s.routines[simd.Active()](&dst.Data[0], at[s.x], at[s.g], at[s.a], &s.params[0], args.Size, simd.CoreCache)
	case p.isOneLoop(args) && len(p.broadcast) == 1 && cacheLevel[T](args.Size) < simd.MainMemory && args.Broadcast.suitsDirectReads(args.Size) &&
		max(args.Broadcast.run, args.Broadcast.span) <= p.blockLen && (args.Broadcast.run == 1 || !p.needsStrips):
		// The Map is one call of one loop for each run or span. This shortcut does without non-temporal
		// stores, so the tensor must fit a cache. It does not cut a run or span into blocks, so each must
		// fit one call. It has no strips, so the loop must accept a run's value as a scalar.
		p.runOneLoop(dst.Data, args)
	default:
		p.runRange(dst, args, 0, args.Size)
	}
}

// isOneLoop reports whether p is a single instruction on views without gaps. Such a program may be able
// to do without a runner, whose setup would be much of the time of a small call.
func (p *program[T]) isOneLoop(args *Args[T]) bool {
	return len(p.instructions) == 1 && p.hoisted == nil && args.Width == 0
}

// runOneLoop runs a program of one instruction and one operand, without a runner. It calls the loop
// for each span, or for each run with the run's value as the scalar parameter.
func (p *program[T]) runOneLoop(dst []T, args *Args[T]) {
	s, l, values := &p.instructions[0], &args.Broadcast.Pairing, args.Broadcast.Values[p.broadcast[0].input]
	f, a, params, level := s.routines[simd.Active()], s.a, &s.params[0], cacheLevel[T](args.Size)
	if l.run > 1 {
		f, a = s.uniform[simd.Active()], s.x
	}
	c := l.cursor(0) // Go would copy a variable of the for statement in each iteration.
	for lo := 0; lo < args.Size; c.next(l) {
		at := [...]*T{inX: &args.X.Data[lo], inSecond: &args.Second.Data[lo], inThird: &args.Third.Data[lo], firstOperand: &values[c.index]}
		if l.run > 1 {
			params = at[firstOperand]
		}
		f(&dst[lo], at[s.x], at[s.g], at[a], params, c.end-lo, level)
		lo = c.end
	}
}

// runParallel splits the elements into parts and runs them on several threads. It takes args by
// value, so that they escape to the heap only on this path.
func (p *program[T]) runParallel(dst View[T], args Args[T], threads int) {
	perPart := partLength(args.Size, partsPerThread*threads)
	parallel(threads, ceilDiv(args.Size, perPart), func(i int) {
		p.runRange(dst, &args, i*perPart, min((i+1)*perPart, args.Size))
	})
}

// runRange computes the elements from lo up to hi on the calling goroutine.
func (p *program[T]) runRange(dst View[T], args *Args[T], lo, hi int) {
	var r runner[T]
	r.begin(p, dst, args)
	defer r.end()
	switch l := r.inputs; {
	case len(p.broadcast) == 0:
		r.run(lo, hi-lo, 0)
	case p.hoisted == nil && l.suitsDirectReads(args.Size):
		// Go through the elements in order, one run or span at a time.
		if l.run > 1 {
			r.mode = uniform
		}
		c := l.cursor(lo)
		for ; lo < hi; c.next(&l.Pairing) {
			n := min(c.end, hi) - lo
			for i, o := range p.broadcast {
				r.readDirectly(i, l.Values[o.input][c.index:], n)
			}
			r.run(lo, n, 0)
			lo += n
		}
	default:
		// Set the operands up once for each panel, and use them in all of the panel's rows.
		panels := l.panelling(args.Size)
		r.mode = panels.mode
		panels.walk(lo, hi, r.loadOperands, func(p piece) { r.run(p.lo, p.hi-p.lo, p.offset) }, func(int, int) {})
	}
}

// suitsDirectReads reports whether to read the values directly from the inputs, for a tensor of the
// given size. That costs a call for each run or span, where strips cost some copying up front. Direct
// reads win if the runs or spans are long, or if there are only about 8 of them. They are not possible
// if some input has a single value in place of Count values.
func (s *Broadcast[T]) suitsDirectReads(size int) bool {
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
