package kernel

import (
	"slices"

	"github.com/activation/activation/internal/simd"
)

// RunTotals runs a Map that has totals. It fills totals as a matrix with a row for each total and a
// column for each broadcast value. It writes them last, so totals may overlap any other argument. dst
// is as for [RunMap], and is ignored if the Map has only totals. No view may have gaps.
//
// The sums are in float64. The shape alone fixes the order of the additions, so the totals have the
// same bits on any number of threads.
func RunTotals[D, T Float](m *Map, totals []D, dst []T, args *Args[T]) {
	if args.Size == 0 {
		clear(totals)
		return
	}
	args.complete()
	p, n := programOf[T](m), len(totals)
	if m.each == nil {
		dst = args.X.Data // The runner needs a valid dst, but no instruction writes to it.
	}

	s := getScratch[T]()
	defer s.release()
	// A single sum over a few short rows is quickest without a runner: add each row to the totals.
	if add, x, g := p.loneSum(args); add != nil && n == args.Broadcast.Count && args.Broadcast.fewRows(args.Size) {
		sums := s.zeros(n)
		for lo := 0; lo < args.Size; lo += n {
			add(&sums[0], &x[lo], &g[lo], &x[lo], &x[lo], n, simd.CoreCache)
		}
		Convert(totals, sums)
		return
	}

	// Each part has partial totals of its own, which are added up at the end. More parts can use more
	// threads, but clearing and adding the partial totals must stay cheap beside the work itself. So there
	// is at most one part for every minPart elements, and for every minPerValue uses of a broadcast value.
	const maxParts, minPart, minPerValue = 64, 1 << 17, 8
	perPart := partLength(args.Size, max(1, min(maxParts, args.Size/minPart, args.Size/args.Broadcast.Count/minPerValue)))
	parts := ceilDiv(args.Size, perPart)
	partial := s.zeros(parts * n)
	if threads := min(parts, threads(args.Size*simd.SizeOf[T](), p.heavy)); threads > 1 {
		p.sumInParallel(partial, dst, *args, perPart, threads)
	} else {
		for i := 0; i < parts; i++ {
			p.sumPart(partial[i*n:][:n], dst, args, i*perPart, perPart)
		}
	}
	Convert(totals, collapse(partial, n))
}

// loneSum returns the routine and the arguments of a program that is a single sum of its views, so that
// the caller can skip runBlock. For any other program it returns nils.
func (p *program[T]) loneSum(args *Args[T]) (add simd.MapRoutine[float64, T], x, g []T) {
	if !p.isOneLoop(args) || len(p.broadcast) > 0 || p.instructions[0].sums == nil {
		return nil, nil, nil
	}
	s, views := &p.instructions[0], [...]*View[T]{inX: &args.X, inSecond: &args.Second, inThird: &args.Third}
	return s.sums[simd.Active()], views[s.x].Data, views[s.g].Data
}

// zeros returns n float64s that are 0. Each call reuses the same memory.
func (s *scratch[T]) zeros(n int) []float64 {
	s.sums = slices.Grow(s.sums[:0], n)[:n]
	clear(s.sums)
	return s.sums
}

// sumInParallel runs sumPart for each part on several threads. It takes args by value, so that they
// escape to the heap only on this path.
func (p *program[T]) sumInParallel(partial []float64, dst []T, args Args[T], perPart, threads int) {
	parts := ceilDiv(args.Size, perPart)
	n := len(partial) / parts
	parallel(threads, parts, func(i int) { p.sumPart(partial[i*n:][:n], dst, &args, i*perPart, perPart) })
}

// runningSums are the accumulators for one panel. Each total has one accumulator for each column of the
// panel, so adding a row is a plain vector addition. In the uniform mode a run may be longer than the
// accumulators, and then wraps around them.
type runningSums struct {
	all    []float64
	length int // the number of accumulators for each total
	level  simd.CacheLevel
}

// of returns the accumulators of one total.
func (s *runningSums) of(total int) []float64 { return s.all[total*s.length:][:s.length] }

// addSums adds the terms of n elements to the accumulators of a total, from index offset on.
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

// sumPart runs the program on up to count elements from index first on, and adds their terms to totals.
// For each panel it clears the running sums, accumulates every row of the panel in them, and
// then reduces them into the totals.
func (p *program[T]) sumPart(totals []float64, dst []T, args *Args[T], first, count int) {
	var r runner[T]
	r.begin(p, View[T]{Data: dst}, args)
	defer r.end()
	l := &args.Broadcast.Pairing
	panels := l.panelling(args.Size)
	isUniform, numTotals := panels.mode == uniform, quotient(len(totals), l.Count)
	add, x, g := p.loneSum(args)
	r.mode, r.sums.level = panels.mode, r.level
	panels.walk(first, min(first+count, args.Size),
		func(start, n int) {
			if len(p.broadcast) > 0 {
				r.loadOperands(start, n)
			}
			if isUniform {
				n = longRun
			}
			r.sums.all, r.sums.length = r.scratch.zeros(numTotals*n), n
		},
		func(p piece) {
			if isUniform {
				p.offset = 0
			}
			if add != nil {
				addSums(&r.sums, add, int(r.instructions[0].dst), &x[p.lo], &g[p.lo], p.hi-p.lo, p.offset)
			} else {
				r.run(p.lo, p.hi-p.lo, p.offset)
			}
		},
		func(start, n int) {
			for i := 0; i < numTotals; i++ {
				if row := totals[i*l.Count:]; isUniform {
					// All the accumulators belong to one value. Vector additions reduce them to an eighth first.
					index, _ := l.locate(start)
					row[index] += sumOf(collapse(r.sums.of(i), longRun/8))
				} else {
					addToTotals(row, collapse(r.sums.of(i), min(n, l.period)), l, start)
				}
			}
		})
}

// collapse treats v as a matrix with n columns, and returns the sum of its rows. It adds them
// pairwise, and overwrites v.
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

// addToTotals adds each accumulator to the total of its element's broadcast value. acc[0] belongs to
// the element at position start.
func addToTotals(totals, acc []float64, l *Pairing, start int) {
	for len(acc) > 0 {
		index, left := l.locate(start)
		into := totals[index : index+min(left, quotient(len(acc), l.run))]
		if l.run == 1 {
			for i := range into {
				into[i] += acc[i]
			}
		} else {
			for i := range into {
				into[i] += sumOf(acc[i*l.run:][:l.run])
			}
		}
		start += len(into) * l.run
		acc = acc[len(into)*l.run:]
	}
}

// sumOf returns the sum of v. It uses four accumulators, so that an addition need not wait for the one before.
func sumOf(v []float64) float64 {
	var a, b, c, d float64
	for ; len(v) >= 4; v = v[4:] {
		a, b, c, d = a+v[0], b+v[1], c+v[2], d+v[3]
	}
	for _, e := range v {
		a += e
	}
	return (a + b) + (c + d)
}
