package kernel

import "unsafe"

// Args are the operands of a kernel. X, G and A have one length, and a kernel
// reads only those that it needs.
type Args[T Float] struct {
	X      []T // the activation's argument
	G, A   []T // factors: the incoming gradient, and a second one
	Side   []T // a slope or a bias
	Layout Layout
}

// A Map computes each element of its result from the same element of its inputs.
type Map[T Float] struct {
	// one and each take in the side operand: one value in params, or a value for
	// each element in a. Their result is the Map's, or else the x of main.
	one, each code[T, T]

	main   code[T, T]
	params [3]T
	heavy  bool // arithmetic, not memory, sets its speed
}

// chunkBytes bounds one call of a loop, since assembly cannot be preempted.
const chunkBytes = 64 << 10

// Run fills dst, which may be X, G or A but must not overlap an input otherwise.
func (m *Map[T]) Run(dst []T, args *Args[T]) {
	switch threads := threads(len(dst)*sizeOf[T](), m.heavy); {
	case len(dst) == 0:
	case threads > 1:
		m.runParallel(dst, *args, threads)
	case m.main.portable == nil && args.Layout.fewRows(len(dst)):
		each, side, n := m.each.from(activeLoops[T]().maps), &args.Side[0], len(args.Side)
		for at := 0; at < len(dst); at += n {
			each(&dst[at], &args.X[at], &args.G[at], side, side, n, false)
		}
	default:
		m.runRange(dst, args, 0, len(dst))
	}
}

// runParallel takes args by value, so that they reach the heap only here.
func (m *Map[T]) runParallel(dst []T, args Args[T], threads int) {
	step := shareOf(len(dst), 8*threads)
	parallel(threads, ceilDiv(len(dst), step), func(i int) {
		m.runRange(dst, &args, i*step, min((i+1)*step, len(dst)))
	})
}

func (m *Map[T]) runRange(dst []T, args *Args[T], lo, hi int) {
	// In place, each line of dst is in the cache by the time that it is written.
	stream := len(dst)*sizeOf[T]() >= streamBytes && &dst[0] != &args.X[0] && &dst[0] != &args.G[0]
	if m.one.portable != nil {
		m.runPaired(dst, args, lo, hi, stream)
	} else {
		main := m.main.from(activeLoops[T]().maps)
		for chunk := chunkBytes / sizeOf[T](); lo < hi; lo += chunk {
			write(main, &dst[lo], &args.X[lo], &args.G[lo], &args.A[lo], &m.params[0], min(hi-lo, chunk), stream)
		}
	}
	if stream {
		storeFence()
	}
}

// runPaired is runRange for a Map with a side operand.
func (m *Map[T]) runPaired(dst []T, args *Args[T], lo, hi int, stream bool) {
	l, table, chunk := &args.Layout, activeLoops[T]().maps, chunkBytes/sizeOf[T]()
	long := min(longRun, len(dst)/8)
	direct := l.run >= long || l.run == 1 && l.span >= long

	main, pair, each := m.main.from(table), m.each.from(table), !direct || l.run == 1
	if !each {
		pair = m.one.from(table)
	}
	var s *scratch[T]
	if main != nil || !direct {
		s, chunk = getScratch[T](), tileLen
		defer s.release()
	}
	compute := func(at, n int, side *T) {
		x, a := &args.X[at], &args.A[at]
		if each {
			a = side
		}
		if main == nil {
			write(pair, &dst[at], x, &args.G[at], a, side, n, stream)
			return
		}
		pair(&s.block[0], x, x, a, side, n, false)
		write(main, &dst[at], &s.block[0], &args.G[at], &args.A[at], &m.params[0], n, stream)
	}

	if !direct {
		l.tiling(len(dst)).walk(lo, hi,
			func(start, n int) { expand(s.tile[:], args.Side, l, start, n) },
			func(p piece) { compute(p.lo, p.hi-p.lo, &s.tile[p.offset]) },
			func(int, int) {})
		return
	}
	for c := l.cursor(lo); lo < hi; c.next(l) {
		for index := c.index; lo < min(c.end, hi); {
			n := min(min(c.end, hi)-lo, chunk)
			compute(lo, n, &args.Side[index])
			if lo += n; each {
				index += n
			}
		}
	}
}

// write calls f, and keeps to what streaming requires of dst.
func write[T Float](f assembly[T, T], dst, x, g, a, params *T, n int, stream bool) {
	const line = 64
	if head := int(-uintptr(unsafe.Pointer(dst)) % line); stream && head != 0 {
		if stream = n > line && head%sizeOf[T]() == 0; stream {
			f(dst, x, g, a, params, head/sizeOf[T](), false)
			past := func(p *T) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), head)) }
			dst, x, g, a, n = past(dst), past(x), past(g), past(a), n-head/sizeOf[T]()
		}
	}
	f(dst, x, g, a, params, n, stream)
}

// Biased returns m with Side added to X first. The sum only ever exists as a
// block in the cache.
func (m *Map[T]) Biased() *Map[T] {
	biased := *m
	biased.one = newCode(fShift, func(dst, x, _, _ []T, bias T) {
		for i := range dst {
			dst[i] = x[i] + bias
		}
	})
	biased.each = newCode(fShiftEach, func(dst, x, _, a []T, _ T) {
		for i := range dst {
			dst[i] = x[i] + a[i]
		}
	})
	return &biased
}

func newMap[T Float](f formula, portable loop[T, T], params ...T) *Map[T] {
	m := &Map[T]{main: newCode(f, portable)}
	copy(m.params[:], params)
	return m
}

// Fill returns the Map whose result is v throughout.
func Fill[T Float](v T) *Map[T] { return newMap(noFormula, fillWithParam[T], v) }

func fillWithParam[T Float](dst, _, _, _ []T, v T) { fill(dst, v) }

// Copy returns the Map whose result is G.
func Copy[T Float]() *Map[T] {
	return newMap(noFormula, func(dst, _, g, _ []T, _ T) { copy(dst, g) })
}

// Broadcast returns the Map whose result is each element's value of Side.
func Broadcast[T Float]() *Map[T] {
	return &Map[T]{
		one:  newCode(noFormula, fillWithParam[T]),
		each: newCode(noFormula, func(dst, _, _, a []T, _ T) { copy(dst, a) }),
	}
}
