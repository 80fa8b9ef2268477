package kernel

// A Sum adds up a term for each element, into one total for each value of the
// side operand.
//
// Terms and totals are float64. Lanes never mix inside a loop, and the shape
// alone fixes the order of the additions. So the totals have the same bits on
// every path and on any number of threads.
type Sum[T Float] struct{ term code[float64, T] }

// Total returns the Sum of X.
func Total[T Float]() *Sum[T] { return &Sum[T]{newCode(fPlainSum, addTo[T])} }

func addTo[T Float](dst []float64, x, _, _ []T, _ T) {
	for i := range dst {
		dst[i] += float64(x[i])
	}
}

// RunSum fills dst with the totals. It writes dst last, so dst may overlap anything.
func RunSum[D, T Float](sum *Sum[T], dst []D, args *Args[T]) {
	size, n := len(args.X), len(dst)
	s := getScratch[T]()
	defer s.release()

	if size == 0 || args.Layout.fewRows(size) {
		totals, term := s.totals(n), sum.term.from(activeLoops[T]().sums)
		for lo := 0; lo < size; lo += n {
			term(&totals[0], &args.X[lo], &args.G[lo], &args.A[lo], &args.X[0], n, false)
		}
		convert(dst, totals)
		return
	}

	// Each part of the elements has totals of its own, which must stay a small
	// share of the work.
	const maxParts, minPart = 64, 1 << 17
	step := shareOf(size, max(1, min(maxParts, size/minPart, size/n/8)))
	parts := ceilDiv(size, step)

	sums := s.totals(parts * n)
	if threads := min(parts, threads(size*sizeOf[T](), false)); threads > 1 {
		sum.runParallel(sums, *args, n, step, threads)
	} else {
		for i := 0; i < parts; i++ {
			sum.runPart(sums[i*n:][:n], args, s, i*step, step)
		}
	}
	convert(dst, collapse(sums, n))
}

// totals returns n zeros.
func (s *scratch[T]) totals(n int) []float64 {
	if cap(s.sums) < n {
		s.sums = make([]float64, n)
	}
	clear(s.sums[:n])
	return s.sums[:n]
}

func convert[D Float](dst []D, src []float64) {
	for i, v := range src {
		dst[i] = D(v)
	}
}

// runParallel takes args by value, so that they reach the heap only here.
func (sum *Sum[T]) runParallel(sums []float64, args Args[T], n, step, threads int) {
	parallel(threads, len(sums)/n, func(i int) {
		s := getScratch[T]()
		defer s.release()
		sum.runPart(sums[i*n:][:n], &args, s, i*step, step)
	})
}

// runPart adds the terms of up to count elements from first on to totals.
func (sum *Sum[T]) runPart(totals []float64, args *Args[T], s *scratch[T], first, count int) {
	l, term := &args.Layout, sum.term.from(activeLoops[T]().sums)
	long, stream := l.run >= longRun, len(args.X)*sizeOf[T]() >= streamBytes
	var acc []float64
	l.tiling(len(args.X)).walk(first, min(first+count, len(args.X)),
		func(_, n int) {
			if long {
				n = longRun // a long run wraps around its running sums
			}
			acc = s.acc[:n]
			clear(acc)
		},
		func(p piece) {
			if long {
				p.offset = 0
			}
			for lo := p.lo; lo < p.hi; lo += len(acc) {
				term(&acc[p.offset], &args.X[lo], &args.G[lo], &args.A[lo], &args.X[0], min(p.hi-lo, len(acc)), stream)
			}
		},
		func(start, n int) {
			if long {
				index, _ := l.locate(start)
				totals[index] += total(collapse(acc, longRun/8))
				return
			}
			fold(totals, collapse(acc, min(n, l.period)), l, start)
		})
}

var doubleTotal = Total[float64]()

// collapse adds the rows of v, n wide, in pairs until one is left, and returns it.
func collapse(v []float64, n int) []float64 {
	add := doubleTotal.term.from(active.f64.sums)
	for rows := len(v) / n; rows > 1; rows -= rows / 2 {
		upper := v[(rows-rows/2)*n : rows*n]
		for lo := 0; lo < len(upper); lo += chunkBytes / 8 {
			x := &upper[lo]
			add(&v[lo], x, x, x, x, min(len(upper)-lo, chunkBytes/8), false)
		}
	}
	return v[:n]
}

// fold adds the running sums of the elements from start on to their totals.
func fold(totals, acc []float64, l *Layout, start int) {
	for len(acc) > 0 {
		index, left := l.locate(start)
		into := totals[index : index+min(left, len(acc)/l.run)]
		if l.run == 1 {
			addTo(into, acc, nil, nil, 0)
		} else {
			for i := range into {
				into[i] += total(acc[i*l.run:][:l.run])
			}
		}
		start += len(into) * l.run
		acc = acc[len(into)*l.run:]
	}
}

// total keeps four sums going, since one would wait on each addition.
func total(v []float64) float64 {
	var a, b, c, d float64
	for ; len(v) >= 4; v = v[4:] {
		a, b, c, d = a+v[0], b+v[1], c+v[2], d+v[3]
	}
	for _, e := range v {
		a += e
	}
	return (a + b) + (c + d)
}
