package asmgen

import "math"

// A table has a cubic around each multiple of 1/steps from 0 to limit, times 2^lift. Its rows are four
// float32 coefficients, lowest first, in a variable of package simd. Both come from fit.py.
type table struct {
	symbol       string
	steps, limit float64
}

// rowShift turns the number of a row into its offset in bytes. Only the low 16 bits of an offset
// count, and a table has room for all such rows. So no lane can read outside it, not even a NaN's.
const rowShift = 4

// at returns the table's function of a ≥ 0, which stays level beyond the limit.
func (t *table) at(a *expr) *expr {
	a = a.atMost(num(t.limit))
	rounder := num(math.Ldexp(1.5, single.mantissa) / t.steps)
	sum := a.add(rounder)
	offset := cut(sum.shl(rowShift))
	distance := cut(a.sub(sum.sub(rounder)))
	c := func(column int) *expr { return &expr{op: opLookup, args: []*expr{offset}, table: t, index: column} }
	return fma(fma(fma(c(3), distance, c(2)), distance, c(1)), distance, c(0))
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

// loadRow emits an opRow. It reads the offsets from memory, where an earlier pass has usually left them.
func (b *body) loadRow(e *expr) {
	offsets := e.args[0]
	if offsets.op != opInput {
		if !b.inMemory(offsets) {
			b.spill(b.hold(offsets))
		}
		offsets = &expr{slice: onStack, offset: b.spilled[offsets] * b.arch.vectorBytes()}
	}
	out := b.take(e)
	b.arch.loadRow(b.routine, out, offsets.slice, offsets.offset+e.index*single.bytes())
	b.holds[out] = e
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
