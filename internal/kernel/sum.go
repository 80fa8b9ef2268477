package kernel

import "github.com/activation/activation/internal/simd"

// RunSum adds up a term for each element, into one total for each value of the shared
// input. It writes dst last, so dst may overlap anything.
//
// The shape alone fixes the order of the additions, so the totals have the same bits
// on any number of threads.
func RunSum[D, T Float](sum *simd.Sum, dst []D, args *Args[T]) {
	x, g := args.X.Data, args.Second.Data
	size, n := len(x), len(dst)
	s := getScratch[T]()
	defer s.release()

	if size == 0 || args.Pairing.fewRows(size) {
		totals, term := s.totals(n), simd.SumOf[T](sum)
		for lo := 0; lo < size; lo += n {
			term(&totals[0], &x[lo], &g[lo], &x[lo], &x[0], n, false)
		}
		convert(dst, totals)
		return
	}

	// Each part of the elements has totals of its own, which must stay a small
	// share of the work.
	const maxParts, minPart = 64, 1 << 17
	share := shareOf(size, max(1, min(maxParts, size/minPart, size/n/8)))
	parts := ceilDiv(size, share)

	partial := s.totals(parts * n)
	if threads := min(parts, threads(size*sizeOf[T](), false)); threads > 1 {
		sumInParallel(sum, partial, *args, n, share, threads)
	} else {
		for i := 0; i < parts; i++ {
			sumPart(sum, partial[i*n:][:n], args, s, i*share, share)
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
func sumInParallel[T Float](sum *simd.Sum, partial []float64, args Args[T], n, share, threads int) {
	parallel(threads, len(partial)/n, func(i int) {
		s := getScratch[T]()
		defer s.release()
		sumPart(sum, partial[i*n:][:n], &args, s, i*share, share)
	})
}

// sumPart adds the terms of up to count elements from first on to totals.
func sumPart[T Float](sum *simd.Sum, totals []float64, args *Args[T], s *scratch[T], first, count int) {
	l, term := &args.Pairing, simd.SumOf[T](sum)
	long, stream := l.run >= longRun, len(args.X.Data)*sizeOf[T]() >= streamBytes
	x, g := args.X.Data, args.Second.Data
	var acc []float64
	l.striping(len(args.X.Data)).walk(first, min(first+count, len(args.X.Data)),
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
	add := simd.SumOf[float64](simd.Total)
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
func gatherTotals(totals, acc []float64, l *Pairing, start int) {
	for len(acc) > 0 {
		index, left := l.locate(start)
		into := totals[index : index+min(left, len(acc)/l.run)]
		if l.run == 1 {
			for i := range into {
				into[i] += acc[i]
			}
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
