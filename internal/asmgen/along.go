package asmgen

// lineBytes is the size of a line of a long row. Each position in a line has accumulators of its
// own. The size is the same on every instruction set, so all of them sum a row in the same order.
const lineBytes = 64

// An alongRoutine is a routine that is being written for a fold along long, contiguous rows.
//
// A row is read in lines of lineBytes. If its length is not a whole number of lines, the routine
// starts with the line that ends where the row does, and masks out the elements that an earlier
// line also covers. Then it takes groups of four lines from the row's start, and then single lines.
// So it never reads past the row.
//
// For example, a row of 100 float32 has 16 elements to a line. The routine takes elements 84 to 99,
// of which only 96 to 99 count, then 0 to 63 as a group, then 64 to 79, and 80 to 95.
//
// A line is one vector on AVX-512, two on AVX2 and four on NEON. Picture the lines one below
// another: a column is the vectors that have the same position in their lines. Each column has its own
// accumulators. They stay in registers if there are enough, and otherwise on the stack.
type alongRoutine struct {
	*routine
	fold
	effect       effect
	columns      int             // vectors in a line
	accumulators [][][]*expr     // indexed by column, term, and then the reduction's slot
	fetch        func(bytes int) // emits the prefetches for the next rows

	// waiting is a line on the stack for each output. A row's last line is computed first, and its
	// results wait there until the row is done. An output may alias an input, so storing them
	// at once would overwrite elements that the line before it has yet to read.
	waiting []*expr
}

// rowsLeft counts the rows that an alongRoutine has yet to do.
const rowsLeft counter = 2

// alongLoops emits the whole routine of a fold for long rows.
func (r *routine) alongLoops(fd fold) {
	a := r.arch
	row := alongRoutine{routine: r, fold: fd, columns: lineBytes / a.vectorBytes()}
	row.prepare()
	a.argument(r, rowsLeft, "rows+40(FP)")
	row.fetch = r.prefetcher(fd.prefetches, 56)

	// A batch is as many rows as a vector has lanes. This loop takes single rows until the number
	// left is a multiple of that, and batchLoop takes the rest. A fold without reductions has
	// nothing to merge, so this loop takes all its rows.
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

// foldRow emits the loops over one row, which leave each lane's partial results in the
// accumulators.
func (row *alongRoutine) foldRow() {
	a, r, line := row.arch, row.routine, lineBytes/row.format.bytes()
	groups, lines, end, done := r.newLabel("groups"), r.newLabel("lines"), r.newLabel("end"), r.newLabel("merge")
	row.startAccumulators()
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

// prepare builds the fold's effect, with the row's state broadcast to every lane, and finds places
// for the accumulators and the waiting results.
func (row *alongRoutine) prepare() {
	row.effect = row.effectOf(row.body).rewritten(ofOneRow())
	roots := append(row.effect.roots(), input(inRow))
	for _, store := range row.effect.outputs() {
		roots = append(roots, store)
		row.waiting = append(row.waiting, &expr{op: opInput, slice: onStack, offset: row.reserve(lineBytes)})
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
		row.accumulators = append(row.accumulators, places)
	}
	row.nodes = order(roots...)
	row.pin(all)
}

// ofOneRow returns a rewriter that turns each read of a slot into a broadcast of the current row's
// value. A plain read suits a fold across rows: it loads a different row's value into each lane.
func ofOneRow() func(*expr) *expr {
	return rewriter(func(e *expr) *expr {
		if e.op == opInput && e.slice == inA {
			return &expr{op: opParam, slice: inRow, offset: e.offset}
		}
		return nil
	})
}

// startAccumulators emits the code that resets the accumulators for a new row.
func (row *alongRoutine) startAccumulators() {
	var stores []*expr
	for _, places := range row.accumulators {
		for i, t := range row.effect.terms {
			stores = append(stores, setAll(places[i], t.start(row.format))...)
		}
	}
	row.emitCode(order(stores...))
}

// group emits the code for four lines, one column after another.
func (row *alongRoutine) group(e effect) {
	roots := append(effect{terms: e.terms}.roots(), e.outputs()...)
	for column, places := range row.accumulators {
		l := row.interleave(roots, every(column, row.columns, 4)...)
		var stores []*expr
		for i, t := range e.terms {
			var four []term
			for _, copyOf := range l.copies {
				four = append(four, e.rewritten(copyOf).terms[i])
			}
			stores = append(stores, setAll(places[i], t.addFour(places[i], four))...)
		}
		row.emitCode(l.then(stores...))
	}
}

// line emits the code for one line, and writes its results with the given stores.
func (row *alongRoutine) line(e effect, outputs []*expr) {
	roots := append(effect{terms: e.terms}.roots(), outputs...)
	l := row.interleave(roots, every(0, 1, row.columns)...)
	var stores []*expr
	for column, places := range row.accumulators {
		for i, t := range e.rewritten(l.copies[column]).terms {
			stores = append(stores, setAll(places[i], t.add(places[i], t))...)
		}
	}
	row.emitCode(l.then(stores...))
}

// lastLine emits the code for the line that ends where the row does. It runs before the other lines,
// and only if the row is not a whole number of lines. The routine's argument fresh is its mask: a line
// of numbers that are positive in the lanes that no other line covers.
func (row *alongRoutine) lastLine() {
	a, r := row.arch, row.routine
	a.setCursor(r, "fresh+32(FP)")
	a.skipRemaining(r, 1)
	toLine := rewriter(func(e *expr) *expr {
		if e.op == opInput {
			return &expr{op: opInput, slice: e.slice, offset: -lineBytes}
		}
		return nil
	})
	e, fresh := row.effect.rewritten(uncut()).rewritten(toLine), positive(input(atCursor))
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
		to := &expr{op: opInput, slice: store.slice, offset: -lineBytes}
		row.emitCode(row.interleave([]*expr{to.set(row.waiting[i])}, every(0, 1, row.columns)...).then())
	}
}
