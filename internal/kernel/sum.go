package kernel

import (
	"slices"

	"github.com/activation/activation/internal/simd"
)

// RunTotals runs a Map that has totals. It sets a row of totals for each, with a number
// for each shared value, and does that last, so totals may overlap anything. dst is as for
// [RunMap], and is ignored if the Map has no other result. No view may have gaps.
//
// The shape alone fixes the order of the additions, so the totals have the same bits
// on any number of threads.
func RunTotals[D, T Float](m *Map, totals []D, dst []T, args *Args[T]) {
	if args.Size == 0 {
		clear(totals)
		return
	}
	args.complete()
	p, n := programOf[T](m), len(totals)
	if m.each == nil {
		dst = args.X.Data // which nothing writes
	}

	s := getScratch[T]()
	defer s.release()
	if add, x, g := p.loneSum(args); add != nil && n == args.Broadcast.Count && args.Broadcast.fewRows(args.Size) {
		sums := s.zeros(n)
		for lo := 0; lo < args.Size; lo += n {
			add(&sums[0], &x[lo], &g[lo], &x[lo], &x[lo], n, simd.CoreCache)
		}
		Convert(totals, sums)
		return
	}

	// Each part of the elements has totals of its own, which must stay a small
	// share of the work.
	const maxParts, minPart = 64, 1 << 17
	share := shareOf(args.Size, max(1, min(maxParts, args.Size/minPart, args.Size/args.Broadcast.Count/8)))
	parts := ceilDiv(args.Size, share)
	partial := s.zeros(parts * n)
	if threads := min(parts, threads(args.Size*simd.SizeOf[T](), p.heavy)); threads > 1 {
		p.sumInParallel(partial, dst, *args, share, threads)
	} else {
		for i := 0; i < parts; i++ {
			p.sumPart(partial[i*n:][:n], dst, args, i*share, share)
		}
	}
	Convert(totals, collapse(partial, n))
}

// loneSum returns the routine and the inputs of a program that is one sum, and nil for any other.
func (p *program[T]) loneSum(args *Args[T]) (add simd.MapRoutine[float64, T], x, g []T) {
	if !p.isOneLoop(args) || len(p.shared) > 0 || p.instructions[0].sums == nil {
		return nil, nil, nil
	}
	s, views := &p.instructions[0], [...]*View[T]{inX: &args.X, inSecond: &args.Second, inThird: &args.Third}
	return s.sums[simd.Active()], views[s.x].Data, views[s.g].Data
}

func (s *scratch[T]) zeros(n int) []float64 {
	s.sums = slices.Grow(s.sums[:0], n)[:n]
	clear(s.sums)
	return s.sums
}

// sumInParallel takes args by value, so that they reach the heap only here.
func (p *program[T]) sumInParallel(partial []float64, dst []T, args Args[T], share, threads int) {
	parts := ceilDiv(args.Size, share)
	n := len(partial) / parts
	parallel(threads, parts, func(i int) { p.sumPart(partial[i*n:][:n], dst, &args, i*share, share) })
}

// runningSums have a number for each total and each element of a strip. A long run wraps around them.
type runningSums struct {
	all    []float64
	length int
	level  simd.CacheLevel
}

func (s *runningSums) of(total int) []float64 { return s.all[total*s.length:][:s.length] }

// addSums adds the terms of n elements, which are offset elements into a strip.
func addSums[T Float](s *runningSums, add simd.MapRoutine[float64, T], total int, x, g *T, n, offset int) {
	sums, level := s.of(total), s.level
	if offset >= len(sums) {
		offset %= len(sums)
	}
	for room := len(sums) - offset; n > room; offset, room = 0, len(sums) {
		add(&sums[offset], x, g, x, x, room, level)
		x, g, n = simd.Past(x, room), simd.Past(g, room), n-room
	}
	add(&sums[offset], x, g, x, x, n, level)
}

// sumPart runs up to count elements from first on, and adds their terms to totals.
func (p *program[T]) sumPart(totals []float64, dst []T, args *Args[T], first, count int) {
	var r pass[T]
	r.begin(p, View[T]{Data: dst}, args)
	defer r.end()
	l := &args.Broadcast.Pairing
	strips := l.striping(args.Size)
	long, rows := strips.layout == uniform, quotient(len(totals), l.Count)
	add, x, g := p.loneSum(args)
	r.layout, r.sums.level = strips.layout, r.level
	strips.walk(first, min(first+count, args.Size),
		func(start, n int) {
			if len(p.shared) > 0 {
				r.loadStrip(start, n)
			}
			if long {
				n = longRun
			}
			r.sums.all, r.sums.length = r.scratch.zeros(rows*n), n
		},
		func(p piece) {
			if long {
				p.offset = 0
			}
			if add != nil {
				addSums(&r.sums, add, int(r.instructions[0].dst), &x[p.lo], &g[p.lo], p.hi-p.lo, p.offset)
			} else {
				r.run(p.lo, p.hi-p.lo, p.offset)
			}
		},
		func(start, n int) {
			for i := 0; i < rows; i++ {
				if row := totals[i*l.Count:]; long {
					index, _ := l.locate(start)
					row[index] += total(collapse(r.sums.of(i), longRun/8))
				} else {
					gatherTotals(row, collapse(r.sums.of(i), min(n, l.period)), l, start)
				}
			}
		})
}

// collapse adds the rows of v, n wide, in pairs until one is left, and returns it.
func collapse(v []float64, n int) []float64 {
	add := simd.SumsOf[float64](simd.Total)[simd.Active()]
	for rows := quotient(len(v), n); rows > 1; rows -= rows / 2 {
		upper := v[(rows-rows/2)*n : rows*n]
		for lo := 0; lo < len(upper); lo += chunkBytes / 8 {
			x := &upper[lo]
			add(&v[lo], x, x, x, x, min(len(upper)-lo, chunkBytes/8), simd.CoreCache)
		}
	}
	return v[:n]
}

// gatherTotals adds the running sums of the elements from start on to their totals.
func gatherTotals(totals, acc []float64, l *Pairing, start int) {
	for len(acc) > 0 {
		index, left := l.locate(start)
		into := totals[index : index+min(left, quotient(len(acc), l.run))]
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
