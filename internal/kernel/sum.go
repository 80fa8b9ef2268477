package kernel

// A Sum adds up a term for each element, into one total for each value of the
// side operand.
//
// Terms and totals are float64. Lanes never mix inside a loop, and the shape
// alone fixes the order of the additions. So the totals have the same bits on
// every path and on any number of threads.
type Sum[T Float] struct{ term code[float64, T] }

// Total returns the Sum of X.
func Total[T Float]() *Sum[T] { return &Sum[T]{code[float64, T]{fPlainSum, addTo[T]}} }

func addTo[T Float](dst []float64, x, _, _, _ []T) {
	for i := range dst {
		dst[i] += float64(x[i])
	}
}

// RunSum fills dst with the totals. It writes dst last, so dst may overlap anything.
func RunSum[D, T Float](sum *Sum[T], dst []D, args *Args[T]) {
	size, n := len(args.X), len(dst)
	if size == 0 {
		clear(dst)
		return
	}

	// Each part of the elements has totals of its own, which must stay a small
	// share of the work.
	const maxParts, minPart = 64, 1 << 17
	step := shareOf(size, max(1, min(maxParts, size/minPart, size/n/8)))
	parts := ceilDiv(size, step)

	s := getScratch[T]()
	defer s.release()
	if cap(s.sums) < parts*n {
		s.sums = make([]float64, parts*n)
	}
	sums := s.sums[:parts*n]
	clear(sums)

	if threads := min(parts, threads(size*sizeOf[T](), false)); threads > 1 {
		sum.runParallel(sums, *args, n, step, threads)
	} else {
		for i := 0; i < parts; i++ {
			sum.runPart(sums[i*n:][:n], args, s, i*step, step)
		}
	}
	for i, total := range collapse(sums, n) {
		dst[i] = D(total)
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
	long := l.run >= longRun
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
				hi := min(p.hi, lo+len(acc))
				term(acc[p.offset:][:hi-lo], args.X[lo:hi], args.G[lo:hi], args.A[lo:hi], nil)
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

// collapse adds the rows of v, n wide, in pairs until one is left, and returns it.
func collapse(v []float64, n int) []float64 {
	add := code[float64, float64]{fPlainSum, addTo[float64]}.from(active.f64.sums)
	for rows := len(v) / n; rows > 1; rows -= rows / 2 {
		upper := v[(rows-rows/2)*n : rows*n]
		for lo := 0; lo < len(upper); lo += chunkBytes / 8 {
			hi := min(len(upper), lo+chunkBytes/8)
			add(v[lo:hi], upper[lo:hi], nil, nil, nil)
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
			addTo(into, acc, nil, nil, nil)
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
