package kernel

import "github.com/activation/activation/internal/simd"

// This file works out which broadcast value each element uses, and in what order to visit the elements.
//
// Take a tensor of shape (2, 3, 2, 2) with a bias a, b or c for each index of axis 1. In row-major
// order, its 24 elements use these values:
//
//	a a a a b b b b c c c c a a a a b b b b c c c c
//
// A run is the consecutive elements that use one value: 4 here. A span is the consecutive runs that
// use consecutive values: 3 here. The period is the number of elements after which the pattern
// repeats: 12 here. Usually the period is run·span. It is longer if the axes that vary are not
// adjacent. The shape (2, 2, 3), varying along axes 0 and 2, has a run of 1, a span of 3 and a period of 12:
//
//	a b c a b c d e f d e f
//
// If runs or spans are long, a cursor steps through them, and each gets its own call of a loop. A call
// for every 4 elements would be slow, so short runs use a panelling instead, which views the tensor as
// a matrix whose rows all use the same values. With a batch of 64 in the first example, the 768 elements
// become 4 rows of 192. The values of one such row are written out into a strip, and then each row is
// one call that reads the strip.

// A Pairing says which value of a broadcast input, such as a slope or a bias, goes with each element
// of a row-major tensor. For NCHW images with a value for each channel, run is H·W, span is C and
// period is C·H·W.
type Pairing struct {
	Count int // the number of values

	shape  []int
	varies uint64 // a bit for each axis longer than 1, last axis lowest, set if the values vary along it
	run    int    // the number of consecutive elements that use one value
	span   int    // the number of consecutive runs that use consecutive values
	period int    // the number of elements after which the pairing repeats
}

// Set makes p the pairing for a tensor of the given shape. The broadcast input has a value for each
// index of the axes for which varies is true, in row-major order. p keeps a reference to shape.
//
// Set modifies p instead of returning a Pairing, because the copy would slow a small call down.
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
			if size == p.run*p.span { // The values vary along every axis between this one and the run.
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

	// The axes that vary are not adjacent, so build the index from the element's coordinate on each.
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

// A cursor steps through a tensor one run at a time or, if a run is a single element, one span at a time.
type cursor struct {
	index int // the index of the value that the first element uses
	end   int // the position just past the last element
}

// cursor returns a cursor for the elements from pos to the end of its run or span.
func (p *Pairing) cursor(pos int) cursor {
	index, left := p.locate(pos)
	if p.run == 1 {
		return cursor{index: index, end: pos + left}
	}
	return cursor{index: index, end: (quotient(pos, p.run) + 1) * p.run}
}

// next moves c to the next run or span. For the usual pairings it avoids division, which takes as
// long as computing a short run.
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
	// longRun is the length from which a call for each run or span costs less than writing the values out.
	longRun = 256

	// stripLen is the most elements in a strip. Longer strips need fewer calls, but a strip should stay in the L1 cache.
	stripLen = 2048
)

// fewRows reports whether a tensor of the given size is a small matrix of at most 8 rows, with a value
// for each column. A call for each row is then quicker than setting up a strip.
func (p *Pairing) fewRows(size int) bool {
	return size <= longRun && p.run == 1 && p.period == p.span && size <= 8*p.span
}

// A panelling is an order of visiting the elements that sets the operands up as seldom as possible. It
// treats the tensor as rows of width elements. The width is a multiple of the period, so every row uses
// the same values. A panel is a range of up to length columns, through all the rows. The operands are
// set up once for each panel.
type panelling struct {
	width, length int
	mode          operandMode
}

// panelling chooses the panelling for a tensor of the given size. The choice depends only on the shape,
// so the order of the additions in a total does too.
func (p *Pairing) panelling(size int) panelling {
	const align = 8 // A multiple of 8 elements leaves few partial vectors, which cost a call extra work.
	t := panelling{width: p.period, mode: expanded}
	switch {
	case p.fewRows(size):
		// Each row of the matrix is one call, which reads the values directly.
		t.length = p.span
	case p.run >= longRun:
		// Each run is long enough for its own call, with its value as a scalar.
		t.length, t.mode = p.run, uniform
	case p.period > stripLen:
		// A period does not fit a strip. Take as many whole runs as fit, in multiples of align.
		t.length = stripLen / p.run / align * align * p.run
	default:
		// A strip holds several periods. Double the period until it is a multiple of 4·align, if there
		// is room. A longer strip needs fewer calls but more copying, so then aim for a sixteenth of the
		// tensor, between longRun and stripLen elements.
		unit := p.period
		for unit%(4*align) != 0 && 2*unit <= min(size, stripLen) {
			unit *= 2
		}
		t.width = unit * max(1, min(max(size/16, longRun), size, stripLen)/unit)
		t.length = t.width
	}
	// If a row uses each value once and in order, the input needs no strip.
	if p.run == 1 && t.width == p.span {
		t.mode = contiguous
	}
	return t
}

// A piece is the elements from lo up to hi, which lie in one row of one panel. Element lo is in the panel's column offset.
type piece struct{ lo, hi, offset int }

// walk visits the elements from lo up to hi, panel by panel. For each panel that has some of them, it
// calls begin, then visit for the piece in each row, and then end. begin and end get the panel's
// first column and its number of columns.
func (t panelling) walk(lo, hi int, begin func(start, n int), visit func(piece), end func(start, n int)) {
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

// expand fills strip[:n] with the value of each element from position start on. Both start and n are
// multiples of the run. all may omit the leading broadcast values: all[0] is the value with the index from.
func expand[T Float](strip, all []T, from int, p *Pairing, start, n int) {
	done := 0
	for first := min(n, p.period); done < first; {
		index, left := p.locate(start + done)
		values := all[index-from:][:min(left, (first-done)/p.run)]
		if p.run == 1 {
			copy(strip[done:], values)
		} else {
			simd.Spread(strip[done:done+len(values)*p.run+simd.SpreadSlack], values, p.run)
		}
		done += len(values) * p.run
	}
	// The rest repeats the first period. Each copy doubles the length that is filled.
	for done < n {
		done += copy(strip[done:n], strip[:done])
	}
}
