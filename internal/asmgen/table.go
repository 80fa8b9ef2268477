package asmgen

import (
	"math"
	"slices"
)

// A table approximates a float32 function by piecewise cubics, which fit.py has fitted. Its knots are
// the multiples of 1/steps from first to last. Each knot has a table row of 16 bytes: the four
// coefficients, lowest first, of a cubic in the distance from that knot. The coefficients are lifted.
//
// For example, Softplus has steps = 16 and first = −105. The knot nearest to x = 1.02 is 1, so x uses
// row 106·16 with the distance 0.02.
type table struct {
	symbol             string // the variable of package simd that holds the rows
	steps, first, last float64
}

const (
	// rowShift turns the number of a row into its offset in bytes.
	rowShift = 4

	// offsetMask keeps an offset below 64 KiB, and every table is padded to that size.
	// So no lane can read outside its table, not even a NaN, whose offset is arbitrary.
	offsetMask = 1<<16 - 1<<rowShift
)

// at returns the table's function of x, lifted. x must be from t.first to t.last.
func (t *table) at(x *expr) *expr {
	rounder := num(math.Ldexp(1.5, single.mantissa)/t.steps - t.first)
	sum := x.add(rounder) // The sum's low bits are the row number of the nearest knot.
	offset := cut(node(opAnd, num(single.decode(offsetMask)), sum.shl(rowShift)))
	distance := cut(x.sub(sum.sub(rounder)))
	c := func(power int) *expr { return &expr{op: opLookup, args: []*expr{offset}, table: t, index: power} }
	return fma(fma(fma(c(3), distance, c(2)), distance, c(1)), distance, c(0))
}

// atMagnitude returns the table's function of |x|, for a table that starts at 0. The result is
// constant past the last knot.
func (t *table) atMagnitude(x *expr) *expr { return t.at(x.abs().atMost(num(t.last))) }

// lookupLoop emits the main loop of a recipe that reads a table, whose plan has two passes. The
// first computes each element's row offset and its distance from the knot. The second, which
// emitLast writes, loads the rows and evaluates the cubics.
//
// The first pass is arithmetic and the second is mostly loads, so one loop does both, for different
// blocks, and keeps all of the CPU's units busy. The first pass runs a whole chunk ahead, because a
// scalar load from a vector that was just stored would stall. Its results wait in a ring buffer,
// which has an entry for each block of a chunk. A prologue fills the ring, the main loop replaces each
// entry as it uses it, and an epilogue drains the ring.
func (r *routine) lookupLoop(p plan, vectors int, emitLast func()) {
	const position counter = chunkLeft // counts the entries used; the ring reuses this register once it is filled
	a, block, blockBytes := r.arch, vectors*r.lanes(), vectors*r.arch.vectorBytes()
	ring := r.reserve(p.buffers * bufferStride)
	ahead := rewriter(func(e *expr) *expr {
		if e.op == opInput && e.slice == inX {
			return &expr{op: opInput, slice: inX, offset: chunkBytes}
		}
		return nil
	})

	a.jumpIfFewer(r, block, "rest")
	a.takeChunk(r, chunkSize, block, chunkBytes/r.format.bytes())
	r.earlyPassOverChunk(p.early[0], ring, vectors)
	a.setCounter(r, position, 0)
	a.setCursorToStack(r, ring)
	nextEntry := func() {
		a.countDown(r, position, -1, "")
		a.setCursorToEntry(r, ring, position, chunkBytes/blockBytes, blockBytes)
	}

	r.blockLoop(plan{}, vectors, "drain", func() {
		emitLast()
		r.earlyPass(mapped(p.early[0], ahead), vectors)
		nextEntry()
	})

	emitLast()
	for _, s := range r.data() {
		a.movePointer(r, s, blockBytes)
	}
	nextEntry()
	a.countDown(r, chunkSize, blockBytes, "drain")
	r.label("rest")
}

// withTableRowLoads returns e with each opLookup replaced by a load of every lane's table row, and
// a 4×4 transpose that turns the rows into one vector for each coefficient. That is over twice as
// fast as a gather for each coefficient.
func withTableRowLoads(e *expr) *expr {
	zip := func(bytes int, a, b *expr) (low, high *expr) {
		return &expr{op: opZipLow, args: []*expr{a, b}, index: bytes}, &expr{op: opZipHigh, args: []*expr{a, b}, index: bytes}
	}
	coefficients := map[*expr]*[4]*expr{} // keyed by the node of the rows' offsets
	var rewrite func(*expr) *expr
	rewrite = rewriter(func(e *expr) *expr {
		if e.op != opLookup {
			return nil
		}
		offset := rewrite(e.args[0])
		if coefficients[offset] == nil {
			row := func(lane int) *expr { return &expr{op: opTableRow, args: []*expr{offset}, table: e.table, index: lane} }
			low01, high01 := zip(4, row(0), row(1))
			low23, high23 := zip(4, row(2), row(3))
			c := new([4]*expr)
			c[0], c[1] = zip(8, low01, low23)
			c[2], c[3] = zip(8, high01, high23)
			coefficients[offset] = c
		}
		return coefficients[offset][e.index]
	})
	return rewrite(e)
}

// loadTableRows emits an opTableRow together with the opTableRow of the next lane, because one 64-bit
// load reads the offsets of both. So it does nothing when it is called for that next lane.
//
// The offsets are read from memory into integer registers. In the main loop the first pass has left
// them in the ring. In restLoop they are in a vector register, which is spilled first.
func (al *allocator) loadTableRows(e *expr) {
	if _, loaded := al.find(e); loaded || al.inMemory(e) {
		return
	}
	neighbour := al.operations[slices.IndexFunc(al.operations, func(other *expr) bool {
		return other.op == opTableRow && other.args[0] == e.args[0] && other.index == e.index+1
	})]
	offsets := *e.args[0]
	if offsets.op != opInput {
		if !al.inMemory(e.args[0]) {
			al.spill(al.hold(e.args[0]))
		}
		offsets = expr{slice: onStack, offset: al.spilled[e.args[0]] * al.arch.vectorBytes()}
	}
	offsets.offset += e.index * single.bytes()
	first, second := al.take(e), al.take(neighbour)
	al.arch.loadTableRows(al.routine, first, second, &offsets)
	al.holds[first], al.holds[second] = e, neighbour
}

// table returns the table that the routine reads, or nil.
func (r *routine) table() *table {
	for _, e := range r.nodes {
		if e.table != nil {
			return e.table
		}
	}
	return nil
}
