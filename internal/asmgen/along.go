package asmgen

// laneBytes is the width of the lanes that share a long row, on every instruction set.
// That fixes the order of its sums.
const laneBytes = 64

const (
	alongSignature = "dst, x, grad, a, fresh *T, rows, length int, ahead Ahead"
	alongArgBytes  = 80
)

// An alongRoutine is the routine of a fold for long rows, which lie one after another.
//
// A line is laneBytes of a row. A row's lanes first take its last line, if its length
// leaves a part of one, with the elements masked out that other lines have too. Then they
// take groups of four lines, and then single ones. No line reaches past its row.
//
// A column is the lanes in one vector. Its totals stay in registers if there are enough.
type alongRoutine struct {
	*routine
	fold
	effect  effect
	columns int
	totals  [][][]*expr // the places of each column's and each term's
	lastOut int         // where the result of the last line waits, since dst may be an input
}

func (r *routine) alongLoops(fd fold) {
	const rowsLeft counter = 2
	a, line := r.arch, laneBytes/r.format.bytes()
	row := alongRoutine{routine: r, fold: fd, columns: laneBytes / a.vectorBytes()}
	row.prepare()
	a.argument(r, rowsLeft, "rows+40(FP)")
	fetch := r.fetcher(fd.slow, 56)

	r.label("row")
	row.startTotals()
	a.argument(r, remaining, "length+48(FP)")
	a.jumpIfMultiple(r, line, "groups")
	row.lastLine()

	r.label("groups")
	p := planPasses(row.effect.roots(), r.isAmong(fd.cutOn))
	r.blockLoop(p, 4*row.columns, "lines", func() {
		fetch(groupBytes)
		row.group(row.effect.rewritten(p.inLast))
	})

	a.jumpIfFewer(r, line, "end")
	row.line(row.effect.rewritten(uncut()), input(dst))
	r.advance(line, "")
	a.jump(r, "lines")

	r.label("end")
	a.jumpIfFewer(r, 1, "merge")
	a.skipRemaining(r, 1)
	row.storeLastLine()

	r.label("merge")
	row.mergeTotals()
	a.movePointer(r, inRow, r.format.bytes())
	a.countDown(r, rowsLeft, 1, "row")
	a.leave(r)
}

// prepare makes the effect read one row's state in every lane, and places the totals.
func (row *alongRoutine) prepare() {
	row.effect = row.body(row.format, input(inX), input(inG)).rewritten(ofOneRow())
	roots := append(row.effect.roots(), input(inRow))
	if row.effect.out != nil {
		roots = append(roots, output(row.effect.out))
		row.lastOut = row.reserve(laneBytes)
	}
	var all []*expr
	for column := 0; column < row.columns; column++ {
		var places [][]*expr
		for _, t := range row.effect.terms {
			places = append(places, mapped(t.state(), func(*expr) *expr {
				return &expr{op: opInput, slice: onStack, offset: row.reserve(row.arch.vectorBytes())}
			}))
			all = append(all, places[len(places)-1]...)
			roots = append(roots, t.start(row.format)...)
		}
		row.totals = append(row.totals, places)
	}
	row.nodes = order(roots...)
	row.pin(all)
}

func ofOneRow() func(*expr) *expr {
	return rewriter(func(e *expr) *expr {
		if e.op == opInput && e.slice == inA {
			return &expr{op: opParam, slice: inRow, offset: e.offset}
		}
		return nil
	})
}

func (row *alongRoutine) startTotals() {
	var stores []*expr
	for _, places := range row.totals {
		for i, t := range row.effect.terms {
			stores = append(stores, setAll(places[i], t.start(row.format))...)
		}
	}
	row.emitBody(order(stores...))
}

// group takes four lines, a column at a time.
func (row *alongRoutine) group(e effect) {
	roots := effect{terms: e.terms}.roots()
	if e.out != nil {
		roots = append(roots, output(e.out))
	}
	for column, places := range row.totals {
		l := row.inLockstep(roots, every(column, row.columns, 4)...)
		var stores []*expr
		for i, t := range e.terms {
			var four []term
			for _, copyOf := range l.copies {
				four = append(four, e.rewritten(copyOf).terms[i])
			}
			stores = append(stores, setAll(places[i], t.addFour(places[i], four))...)
		}
		row.emitBody(l.then(stores...))
	}
}

// line takes one line, and writes its result to out.
func (row *alongRoutine) line(e effect, out *expr) {
	roots := effect{terms: e.terms}.roots()
	if e.out != nil {
		roots = append(roots, out.set(e.out))
	}
	l := row.inLockstep(roots, every(0, 1, row.columns)...)
	var stores []*expr
	for column, places := range row.totals {
		for i, t := range e.rewritten(l.copies[column]).terms {
			stores = append(stores, setAll(places[i], t.add(places[i], t))...)
		}
	}
	row.emitBody(l.then(stores...))
}

// lastLine takes the line that ends with the row. The argument fresh is positive in the
// lanes that no other line has.
func (row *alongRoutine) lastLine() {
	a, r := row.arch, row.routine
	a.roveTo(r, "fresh+32(FP)")
	a.skipRemaining(r, 1)
	toLine := rewriter(func(e *expr) *expr {
		if e.op == opInput {
			return &expr{op: opInput, slice: e.slice, offset: -laneBytes}
		}
		return nil
	})
	e, fresh := row.effect.rewritten(uncut()).rewritten(toLine), positive(input(roving))
	for i, t := range e.terms {
		e.terms[i] = t.only(fresh)
	}
	row.line(e, &expr{op: opInput, slice: onStack, offset: row.lastOut})
	a.skipRemaining(r, -1)
}

func (row *alongRoutine) storeLastLine() {
	if row.effect.out == nil {
		return
	}
	to, from := &expr{op: opInput, slice: dst, offset: -laneBytes}, &expr{op: opInput, slice: onStack, offset: row.lastOut}
	row.emitBody(row.inLockstep([]*expr{to.set(from)}, every(0, 1, row.columns)...).then())
}

// mergeTotals joins lanes that are half a line apart, then a quarter, and so on.
func (row *alongRoutine) mergeTotals() {
	var stores []*expr
	for i, t := range row.effect.terms {
		var columns [][]*expr
		for _, places := range row.totals {
			columns = append(columns, t.forMerging(row.format, places[i]))
		}
		all := t.mergeAll(columns)
		for bytes := row.arch.vectorBytes() / 2; bytes >= row.format.bytes(); bytes /= 2 {
			all = t.mergeLanes(all, mapped(all, func(e *expr) *expr { return &expr{op: opSwap, args: []*expr{e}, index: bytes} }))
		}
		state := mapped(t.state(), ofOneRow())
		stores = append(stores, setAll(state, t.finish(state, all))...)
	}
	row.emitBody(order(stores...))
}

// mergeAll merges the first half of the parts with the second, until one is left.
func (t total) mergeAll(parts [][]*expr) []*expr {
	for half := len(parts) / 2; half > 0; half /= 2 {
		for i := 0; i < half; i++ {
			parts[i] = t.mergeLanes(parts[i], parts[i+half])
		}
	}
	return parts[0]
}
