package asmgen

// laneBytes is the width of the lanes that share a long row, on every instruction set.
// That fixes the order of its sums.
const laneBytes = 64

const (
	alongSignature = "dst, x, grad, a, fresh *T, rows, length int, ahead Ahead, next *T"
	alongArgBytes  = 88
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
	fetch   func(bytes int)

	// waiting is a line on the stack for each output. The results of a row's last line
	// wait there until the row is done, because an output may also be an input.
	waiting []*expr
}

// rowsLeft counts the rows that an alongRoutine has yet to do.
const rowsLeft counter = 2

func (r *routine) alongLoops(fd fold) {
	a := r.arch
	row := alongRoutine{routine: r, fold: fd, columns: laneBytes / a.vectorBytes()}
	row.prepare()
	a.argument(r, rowsLeft, "rows+40(FP)")
	row.fetch = r.fetcher(fd.slow, 56)

	// Rows are taken one at a time until whole batches remain. A fold without totals has nothing to merge.
	batches := len(row.effect.terms) > 0
	r.label("row")
	if batches {
		a.jumpIfMultiple(r, rowsLeft, r.lanes(), "batch")
	}
	row.foldRow()
	row.mergeOneRow()
	a.movePointer(r, inRow, r.format.bytes())
	a.countDown(r, rowsLeft, 1, "row")
	a.leave(r)
	if batches {
		row.batchLoop()
	}
}

// foldRow takes all the elements of one row, and leaves the totals of its lanes in their places.
func (row *alongRoutine) foldRow() {
	a, r, line := row.arch, row.routine, laneBytes/row.format.bytes()
	groups, lines, end, done := r.newLabel("groups"), r.newLabel("lines"), r.newLabel("end"), r.newLabel("merge")
	row.startTotals()
	a.argument(r, remaining, "length+48(FP)")
	a.jumpIfMultiple(r, remaining, line, groups)
	row.lastLine()

	r.label(groups)
	p := planPasses(row.effect.roots(), r.isAmong(row.cutOn))
	r.blockLoop(p, 4*row.columns, lines, func() {
		row.fetch(groupBytes)
		row.group(row.effect.rewritten(p.inLast))
	})

	a.jumpIfFewer(r, line, end)
	whole := row.effect.rewritten(uncut())
	row.line(whole, whole.outputs())
	r.advance(line, "")
	a.jump(r, lines)

	r.label(end)
	a.jumpIfFewer(r, 1, done)
	a.skipRemaining(r, 1)
	row.storeLastLine()
	r.label(done)
}

// prepare makes the effect read one row's state in every lane, and places the totals.
func (row *alongRoutine) prepare() {
	row.effect = row.effectOf(row.body).rewritten(ofOneRow())
	roots := append(row.effect.roots(), input(inRow))
	for _, store := range row.effect.outputs() {
		roots = append(roots, store)
		row.waiting = append(row.waiting, &expr{op: opInput, slice: onStack, offset: row.reserve(laneBytes)})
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
	roots := append(effect{terms: e.terms}.roots(), e.outputs()...)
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

// line takes one line, and writes its results with the given stores.
func (row *alongRoutine) line(e effect, outputs []*expr) {
	roots := append(effect{terms: e.terms}.roots(), outputs...)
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
	var outputs []*expr
	for i, store := range e.outputs() {
		outputs = append(outputs, row.waiting[i].set(store.args[0]))
	}
	row.line(e, outputs)
	a.skipRemaining(r, -1)
}

// storeLastLine moves the results that lastLine left waiting to the end of the row.
func (row *alongRoutine) storeLastLine() {
	for i, store := range row.effect.outputs() {
		to := &expr{op: opInput, slice: store.slice, offset: -laneBytes}
		row.emitBody(row.inLockstep([]*expr{to.set(row.waiting[i])}, every(0, 1, row.columns)...).then())
	}
}
