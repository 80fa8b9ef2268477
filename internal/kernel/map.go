package kernel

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
	params []T
	heavy  bool // arithmetic, not memory, sets its speed
}

// chunkBytes bounds one call of a loop, since assembly cannot be preempted.
const chunkBytes = 64 << 10

// Run fills dst, which may be X, G or A but must not overlap an input otherwise.
func (m *Map[T]) Run(dst []T, args *Args[T]) {
	if n := threads(len(dst)*sizeOf[T](), m.heavy); n > 1 {
		m.runParallel(dst, *args, n)
		return
	}
	m.runRange(dst, args, 0, len(dst))
}

// runParallel takes args by value, so that they reach the heap only here.
func (m *Map[T]) runParallel(dst []T, args Args[T], threads int) {
	step := shareOf(len(dst), 8*threads)
	parallel(threads, ceilDiv(len(dst), step), func(i int) {
		m.runRange(dst, &args, i*step, min((i+1)*step, len(dst)))
	})
}

func (m *Map[T]) runRange(dst []T, args *Args[T], lo, hi int) {
	if m.one.portable != nil {
		m.runPaired(dst, args, lo, hi)
		return
	}
	main := m.main.from(activeLoops[T]().maps)
	for lo < hi {
		end := min(hi, lo+chunkBytes/sizeOf[T]())
		main(dst[lo:end], args.X[lo:end], args.G[lo:end], args.A[lo:end], m.params)
		lo = end
	}
}

// runPaired is runRange for a Map with a side operand.
func (m *Map[T]) runPaired(dst []T, args *Args[T], lo, hi int) {
	if lo == hi {
		return
	}
	l, maps := &args.Layout, activeLoops[T]().maps
	long := min(longRun, len(dst)/4)
	direct := l.run >= long || l.run == 1 && l.span >= long
	main, chunk := m.main.from(maps), chunkBytes/sizeOf[T]()
	var s *scratch[T]
	if main != nil || !direct {
		s = getScratch[T]()
		defer s.release()
		chunk = tileLen
	}
	apply := func(pair loop[T, T], lo, hi int, side []T) {
		if main == nil {
			pair(dst[lo:hi], args.X[lo:hi], args.G[lo:hi], side, side)
			return
		}
		x := s.block[:hi-lo]
		pair(x, args.X[lo:hi], nil, side, side)
		main(dst[lo:hi], x, args.G[lo:hi], args.A[lo:hi], m.params)
	}

	one, each := m.one.from(maps), m.each.from(maps)
	if !direct {
		l.tiling(len(dst)).walk(lo, hi,
			func(start, n int) { expand(s.tile[:], args.Side, l, start, n) },
			func(p piece) { apply(each, p.lo, p.hi, s.tile[p.offset:][:p.hi-p.lo]) },
			func(int, int) {})
		return
	}
	for lo < hi {
		index, left := l.locate(lo)
		n := min(hi-lo, chunk)
		if l.run == 1 {
			n = min(n, left)
			apply(each, lo, lo+n, args.Side[index:index+n])
		} else {
			n = min(n, l.run-lo%l.run)
			apply(one, lo, lo+n, args.Side[index:index+1])
		}
		lo += n
	}
}

// Biased returns m with Side added to X first. The sum only ever exists as a
// block in the cache.
func (m *Map[T]) Biased() *Map[T] {
	biased := *m
	biased.one = code[T, T]{fShift, func(dst, x, _, _, params []T) {
		for i, bias := 0, params[0]; i < len(dst); i++ {
			dst[i] = x[i] + bias
		}
	}}
	biased.each = code[T, T]{fShiftEach, func(dst, x, _, a, _ []T) {
		for i := range dst {
			dst[i] = x[i] + a[i]
		}
	}}
	return &biased
}

func newMap[T Float](f formula, portable loop[T, T], params ...T) *Map[T] {
	return &Map[T]{main: code[T, T]{f, portable}, params: params}
}

// Fill returns the Map whose result is v throughout.
func Fill[T Float](v T) *Map[T] {
	return newMap(noFormula, func(dst, _, _, _, _ []T) { fill(dst, v) })
}

// Copy returns the Map whose result is G.
func Copy[T Float]() *Map[T] {
	return newMap(noFormula, func(dst, _, g, _, _ []T) { copy(dst, g) })
}

// Broadcast returns the Map whose result is each element's value of Side.
func Broadcast[T Float]() *Map[T] {
	return &Map[T]{
		one:  code[T, T]{portable: func(dst, _, _, _, params []T) { fill(dst, params[0]) }},
		each: code[T, T]{portable: func(dst, _, _, a, _ []T) { copy(dst, a) }},
	}
}
