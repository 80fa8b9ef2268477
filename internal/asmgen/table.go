package asmgen

import (
	"math"
	"slices"
)

// A table holds a float32 function as many short cubics, one around each multiple of 1/steps from
// first to last. Each row is the four coefficients of a cubic, lowest first, times 2^lift. The
// rows are a variable of package simd. fit.py writes both that variable and the table's description.
//
// For example, with 16 steps and a first node of −105, x = 0.1 is nearest to the node 0.125. That
// is row 1682, and its cubic is evaluated at the distance −0.025.
type table struct {
	symbol             string // the name of the rows' variable
	steps, first, last float64
}

const (
	// rowShift turns the number of a row into its offset in bytes.
	rowShift = 4

	// offsetMask keeps an offset below 64 KiB, and the variable of every table is that large.
	// So no lane can read outside its table, not even a NaN, whose offset is arbitrary.
	offsetMask = 1<<16 - 1<<rowShift
)

// at returns the table's function of x, which the caller has limited to the table's interval.
func (t *table) at(x *expr) *expr {
	rounder := num(math.Ldexp(1.5, single.mantissa)/t.steps - t.first)
	sum := x.add(rounder) // Its low bits are the number of the nearest row.
	offset := cut(node(opAnd, num(single.decode(offsetMask)), sum.shl(rowShift)))
	distance := cut(x.sub(sum.sub(rounder)))
	c := func(column int) *expr { return &expr{op: opLookup, args: []*expr{offset}, table: t, index: column} }
	return fma(fma(fma(c(3), distance, c(2)), distance, c(1)), distance, c(0))
}

// atMagnitude returns the function of |x|, for a table that starts at 0. It stays level past the last node.
func (t *table) atMagnitude(x *expr) *expr { return t.at(x.abs().atMost(num(t.last))) }

// lookupLoop emits the main loop of a recipe that reads a table, whose plan has two passes. The
// first computes the rows' offsets, and emitLast loads those rows and evaluates them.
//
// The first pass is arithmetic and the second is mostly loads, so one loop does both, for different
// blocks, and keeps all of the CPU's units busy. The first pass runs a whole chunk ahead, because a
// scalar load from a vector that was just stored would stall. It hands its values on through a ring
// buffer. A first loop fills the ring, the main loop replaces each entry as it uses it, and a last loop drains the ring.
func (r *routine) lookupLoop(p plan, vectors int, emitLast func()) {
	const position counter = chunkLeft // in the ring
	a, block, blockBytes := r.arch, vectors*r.lanes(), vectors*r.arch.vectorBytes()
	ring := r.reserve(p.handOffs * handOffBytes)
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
	a.roveToStack(r, ring)
	nextEntry := func() {
		a.countDown(r, position, -1, "")
		a.roveToEntry(r, ring, position, chunkBytes/blockBytes, blockBytes)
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

// withRowLoads returns e with each lookup as a load of every lane's row, and a transpose. That is
// over twice as fast as a gather of each column.
func withRowLoads(e *expr) *expr {
	zip := func(bytes int, a, b *expr) (low, high *expr) {
		return &expr{op: opZipLow, args: []*expr{a, b}, index: bytes}, &expr{op: opZipHigh, args: []*expr{a, b}, index: bytes}
	}
	columns := map[*expr]*[4]*expr{} // by their offset
	var rewrite func(*expr) *expr
	rewrite = rewriter(func(e *expr) *expr {
		if e.op != opLookup {
			return nil
		}
		offset := rewrite(e.args[0])
		if columns[offset] == nil {
			row := func(lane int) *expr { return &expr{op: opRow, args: []*expr{offset}, table: e.table, index: lane} }
			low01, high01 := zip(4, row(0), row(1))
			low23, high23 := zip(4, row(2), row(3))
			c := new([4]*expr)
			c[0], c[1] = zip(8, low01, low23)
			c[2], c[3] = zip(8, high01, high23)
			columns[offset] = c
		}
		return columns[offset][e.index]
	})
	return rewrite(e)
}

// loadRows emits an opRow, together with the opRow of the neighbouring lane, because one
// 64-bit load reads the offsets of both. The offsets come from memory, where an earlier pass has usually left them.
func (b *body) loadRows(e *expr) {
	if _, loaded := b.find(e); loaded || b.inMemory(e) {
		return
	}
	neighbour := b.operations[slices.IndexFunc(b.operations, func(other *expr) bool {
		return other.op == opRow && other.args[0] == e.args[0] && other.index == e.index+1
	})]
	offsets := *e.args[0]
	if offsets.op != opInput {
		if !b.inMemory(e.args[0]) {
			b.spill(b.hold(e.args[0]))
		}
		offsets = expr{slice: onStack, offset: b.spilled[e.args[0]] * b.arch.vectorBytes()}
	}
	offsets.offset += e.index * single.bytes()
	first, second := b.take(e), b.take(neighbour)
	b.arch.loadRows(b.routine, first, second, &offsets)
	b.holds[first], b.holds[second] = e, neighbour
}

// table returns the one that the routine reads, or nil.
func (r *routine) table() *table {
	for _, e := range r.nodes {
		if e.table != nil {
			return e.table
		}
	}
	return nil
}
