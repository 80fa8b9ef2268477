package kernel

import "github.com/activation/activation/internal/simd"

// A Pairing pairs each element of a row-major tensor with one value of a shared
// input, such as a slope or a bias, that varies along some of the tensor's axes.
//
// Adjacent axes of the same kind act as one. For NCHW with a value for each
// channel, run is H·W, span is C and period is C·H·W.
type Pairing struct {
	Count int // of the values

	shape  []int
	varies uint64 // a bit for each axis longer than 1, the last axis lowest
	run    int    // neighbours that share a value
	span   int    // runs in a row whose values are neighbours too
	period int    // elements after which the pairing repeats
}

// Set makes p the pairing in which the shared input holds, in row-major order, a
// value for each index of the axes where varies is true. It keeps shape.
//
// It works in place because a small call would feel each copy of a Pairing.
func (p *Pairing) Set(shape []int, varies func(axis int) bool) {
	p.Count, p.shape, p.varies, p.run, p.span = 1, shape, 0, 1, 1
	size, bit := 1, uint64(1)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		n := shape[axis]
		if n == 1 {
			continue
		}
		switch {
		case varies(axis):
			if size == p.run*p.span {
				p.span *= n
			}
			p.Count *= n
			p.varies |= bit
			p.period = size * n
		case p.varies == 0:
			p.run *= n
		}
		size *= n
		bit <<= 1
	}
	if p.varies == 0 {
		p.period = size
	}
}

// locate returns the index of the value for element pos, and the number of
// values from that one to the end of its span.
func (p *Pairing) locate(pos int) (index, left int) {
	if pos == 0 {
		return 0, p.span
	}
	index = quotient(pos, p.run)
	if index >= p.span {
		index -= quotient(index, p.span) * p.span
	}
	left = p.span - index
	if p.period == p.run*p.span {
		return index, left
	}
	index = 0
	stride, varies := 1, p.varies
	for axis := len(p.shape) - 1; varies != 0; axis-- {
		n := p.shape[axis]
		if n == 1 {
			continue
		}
		if varies&1 != 0 {
			index += pos % n * stride
			stride *= n
		}
		pos /= n
		varies >>= 1
	}
	return index, left
}

// A cursor moves through the runs or, where those are single elements, the spans.
type cursor struct {
	index int // of the first value
	end   int // the element after the last
}

// cursor returns the rest of the run or span that holds element pos.
func (p *Pairing) cursor(pos int) cursor {
	index, left := p.locate(pos)
	if p.run == 1 {
		return cursor{index: index, end: pos + left}
	}
	return cursor{index: index, end: (quotient(pos, p.run) + 1) * p.run}
}

// next spares the usual pairings a division, which costs as much as a short run.
func (c *cursor) next(p *Pairing) {
	switch {
	case p.period != p.run*p.span:
		*c = p.cursor(c.end)
	case p.run == 1:
		*c = cursor{index: 0, end: c.end + p.span}
	case c.index+1 == p.span:
		*c = cursor{index: 0, end: c.end + p.run}
	default:
		*c = cursor{index: c.index + 1, end: c.end + p.run}
	}
}

const (
	// longRun is the length from which a run or a span is worth a call of its own.
	longRun = 256

	// stripLen is the most elements in a strip, which should stay in the L1 cache.
	stripLen = 2048
)

// fewRows reports whether a tensor of the given size is a small matrix with a
// value for each column. Going row by row ends sooner than any setting up.
func (p *Pairing) fewRows(size int) bool {
	return size <= longRun && p.run == 1 && p.period == p.span && size <= 8*p.span
}

// A striping serves short runs. It sees the tensor as rows of width elements that
// all pair alike, and cuts the rows into strips of length elements. What is set up
// for one strip serves that strip in every row.
type striping struct {
	width, length int
	layout        sharedLayout
}

// striping depends on the shape alone, so the order of a sum does too.
func (p *Pairing) striping(size int) striping {
	const align = 8 // whole vectors spare each call its tail
	t := striping{width: p.period, layout: expanded}
	switch {
	case p.fewRows(size):
		t.length = p.span
	case p.run >= longRun:
		t.length, t.layout = p.run, uniform
	case p.period > stripLen:
		t.length = stripLen / p.run / align * align * p.run
	default:
		unit := p.period
		for unit%(4*align) != 0 && 2*unit <= min(size, stripLen) {
			unit *= 2
		}
		t.width = unit * max(1, min(max(size/16, longRun), size, stripLen)/unit)
		t.length = t.width
	}
	if p.run == 1 && t.width == p.span {
		t.layout = sideBySide
	}
	return t
}

// A piece is the elements lo to hi, which start offset elements into a strip.
type piece struct{ lo, hi, offset int }

// walk covers the elements lo to hi strip by strip. For a strip that has any, it
// calls begin, then visit for each row's piece, then end.
func (t striping) walk(lo, hi int, begin func(start, n int), visit func(piece), end func(start, n int)) {
	firstRow := lo - lo%t.width
	for start := 0; start < t.width; start += t.length {
		n := min(t.length, t.width-start)
		at := firstRow + start
		if at+n <= lo {
			at += t.width
		}
		if at >= hi {
			continue
		}
		begin(start, n)
		for ; at < hi; at += t.width {
			from := max(at, lo)
			visit(piece{lo: from, hi: min(at+n, hi), offset: from - at})
		}
		end(start, n)
	}
}

// expand fills strip[:n] with the value for each element from start on. Both
// start and n are whole runs. shared has the values from number from on.
func expand[T Float](strip, shared []T, from int, p *Pairing, start, n int) {
	done := 0
	for first := min(n, p.period); done < first; {
		index, left := p.locate(start + done)
		values := shared[index-from:][:min(left, (first-done)/p.run)]
		if p.run == 1 {
			copy(strip[done:], values)
		} else {
			simd.Spread(strip[done:done+len(values)*p.run+simd.SpreadSlack], values, p.run)
		}
		done += len(values) * p.run
	}
	for done < n {
		done += copy(strip[done:n], strip[:done])
	}
}
