package kernel

// A Sum adds up a term for each element, into one total for each value of the
// shared operand.
//
// Terms and totals are float64. Lanes never mix inside a loop, and the shape
// alone fixes the order of the additions. So the totals have the same bits on
// every path and on any number of threads.
type Sum struct {
	dispatch[mapRoutine[float64, float32], mapRoutine[float64, float64]]
}

func newSum(f32 portableLoop[float64, float32], f64 portableLoop[float64, float64]) *Sum {
	s := new(Sum)
	s.setPortable(f32.routine(), f64.routine())
	sums = append(sums, s)
	return s
}

// termOf returns the loop that adds each element's term to dst.
func termOf[T Float](s *Sum) mapRoutine[float64, T] {
	return onPaths[T, mapRoutine[float64, T]](&s.dispatch)[active]
}

// Total is the Sum of X.
var Total = newSum(addTo[float32], addTo[float64])

func addTo[T Float](dst []float64, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] += float64(x[i])
	}
}

// RunSum fills dst with the totals. It writes dst last, so dst may overlap anything.
func RunSum[D, T Float](sum *Sum, dst []D, args *Args[T]) {
	x, g := args.X.Data, args.Grad.Data
	size, n := len(x), len(dst)
	s := getScratch[T]()
	defer s.release()

	if size == 0 || args.Layout.fewRows(size) {
		totals, term := s.totals(n), termOf[T](sum)
		for lo := 0; lo < size; lo += n {
			term(&totals[0], &x[lo], &g[lo], &x[lo], &x[0], n, false)
		}
		convert(dst, totals)
		return
	}

	// Each part of the elements has totals of its own, which must stay a small
	// share of the work.
	const maxParts, minPart = 64, 1 << 17
	step := shareOf(size, max(1, min(maxParts, size/minPart, size/n/8)))
	parts := ceilDiv(size, step)

	partial := s.totals(parts * n)
	if threads := min(parts, threads(size*sizeOf[T](), false)); threads > 1 {
		sumInParallel(sum, partial, *args, n, step, threads)
	} else {
		for i := 0; i < parts; i++ {
			sumPart(sum, partial[i*n:][:n], args, s, i*step, step)
		}
	}
	convert(dst, collapse(partial, n))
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

// sumInParallel takes args by value, so that they reach the heap only here.
func sumInParallel[T Float](sum *Sum, partial []float64, args Args[T], n, step, threads int) {
	parallel(threads, len(partial)/n, func(i int) {
		s := getScratch[T]()
		defer s.release()
		sumPart(sum, partial[i*n:][:n], &args, s, i*step, step)
	})
}

// sumPart adds the terms of up to count elements from first on to totals.
func sumPart[T Float](sum *Sum, totals []float64, args *Args[T], s *scratch[T], first, count int) {
	l, term := &args.Layout, termOf[T](sum)
	long, stream := l.run >= longRun, len(args.X.Data)*sizeOf[T]() >= streamBytes
	x, g := args.X.Data, args.Grad.Data
	var acc []float64
	l.tiling(len(args.X.Data)).walk(first, min(first+count, len(args.X.Data)),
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
				term(&acc[p.offset], &x[lo], &g[lo], &x[lo], &x[0], min(p.hi-lo, len(acc)), stream)
			}
		},
		func(start, n int) {
			if long {
				index, _ := l.locate(start)
				totals[index] += total(collapse(acc, longRun/8))
				return
			}
			gatherTotals(totals, collapse(acc, min(n, l.period)), l, start)
		})
}

// collapse adds the rows of v, n wide, in pairs until one is left, and returns it.
func collapse(v []float64, n int) []float64 {
	add := termOf[float64](Total)
	for rows := len(v) / n; rows > 1; rows -= rows / 2 {
		upper := v[(rows-rows/2)*n : rows*n]
		for lo := 0; lo < len(upper); lo += chunkBytes / 8 {
			x := &upper[lo]
			add(&v[lo], x, x, x, x, min(len(upper)-lo, chunkBytes/8), false)
		}
	}
	return v[:n]
}

// gatherTotals adds the running sums of the elements from start on to their totals.
func gatherTotals(totals, acc []float64, l *Layout, start int) {
	for len(acc) > 0 {
		index, left := l.locate(start)
		into := totals[index : index+min(left, len(acc)/l.run)]
		if l.run == 1 {
			addTo(into, acc, nil, nil, params[float64]{})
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
