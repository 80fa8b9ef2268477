package asmgen

// This file holds the horizontal reductions, which merge the accumulators of a long row's lanes
// into the row's state.
//
// Lanes that are half a line apart are merged first, then those a quarter apart, and so on. That
// order is the same on every instruction set, and for a row alone or in a batch.

// mergeColumns merges the columns' accumulators for the term with the given index. It returns one
// vector for each slot of the reduction. The lanes of those vectors have yet to be merged.
func (row *alongRoutine) mergeColumns(term int) []*expr {
	t := row.effect.terms[term]
	var columns [][]*expr
	for _, places := range row.accumulators {
		columns = append(columns, t.forMerging(row.format, places[term]))
	}
	return t.mergeAll(columns)
}

// mergeAll merges a list of partial results into one. Each round merges entry i of the first half with
// entry i of the second half.
func (rd reduction) mergeAll(parts [][]*expr) []*expr {
	for half := len(parts) / 2; half > 0; half /= 2 {
		for i := 0; i < half; i++ {
			parts[i] = rd.mergeLanes(parts[i], parts[i+half])
		}
	}
	return parts[0]
}

// mergeWithin merges the lanes within each row's vector, for one row or a batch. vectors is indexed by
// row, and then by the reduction's slot. The result has one vector for each slot, with one lane for
// each row. A step takes two vectors, halves the number of lanes of each row, and packs them into one:
//
//	[a0 a1 a2 a3], [b0 b1 b2 b3]  →  [a0+a2 a1+a3 b0+b2 b1+b3]
//
// So 16 rows of 16 lanes take 8 + 4 + 2 + 1 steps in all, where each row would take 4 alone. A lone
// vector is paired with itself.
func (row *alongRoutine) mergeWithin(t reduction, vectors [][]*expr) []*expr {
	for unit := row.arch.vectorBytes() / 2; unit >= row.format.bytes(); unit /= 2 {
		var packed [][]*expr
		for i := 0; i < len(vectors); i += 2 {
			a, b := vectors[i], vectors[min(i+1, len(vectors)-1)]
			var evens, odds []*expr
			for n := range a {
				evens = append(evens, &expr{op: opEvens, args: []*expr{a[n], b[n]}, index: unit})
				odds = append(odds, &expr{op: opOdds, args: []*expr{a[n], b[n]}, index: unit})
			}
			packed = append(packed, t.mergeLanes(evens, odds))
		}
		vectors = packed
	}
	return vectors[0]
}

// mergeOneRow emits the code that merges the accumulators of the row that was just folded into that
// row's state.
func (row *alongRoutine) mergeOneRow() {
	var stores []*expr
	for i, t := range row.effect.terms {
		state := mapped(t.state(), ofOneRow())
		stores = append(stores, setAll(state, t.finish(state, row.mergeWithin(t.reduction, [][]*expr{row.mergeColumns(i)})))...)
	}
	row.emitCode(order(stores...))
}

// batchLoop folds the remaining rows in batches, each of as many rows as a vector has lanes. Each
// row saves its accumulators in an array on the stack, and mergeWithin then merges the whole batch
// at once. For rows of 64 or 128 elements, merging each alone would take nearly as long as folding
// it.
func (row *alongRoutine) batchLoop() {
	a, r, size, vectorBytes := row.arch, row.routine, row.lanes(), row.arch.vectorBytes()
	area := r.reserve(0)
	var saves, merges []*expr
	for i, t := range row.effect.terms {
		arrays := mapped(t.state(), func(*expr) *expr {
			return &expr{op: opInput, slice: atCursor, offset: r.reserve(size*vectorBytes) - area}
		})
		saves = append(saves, setAll(arrays, row.mergeColumns(i))...)

		// mergeWithin deals its results out to the 128-bit segments in turn. With two segments of four
		// lanes, the results of vectors 0 to 7 are in the order 0 2 4 6 1 3 5 7. So the vectors are
		// permuted here, to put the batch's nth row in lane n.
		segments := vectorBytes / 16
		vectors := make([][]*expr, size)
		for place := range vectors {
			lane := place%segments*(size/segments) + place/segments
			entry := (size - lane) % size // A row saves to entry rowsLeft mod size, and rowsLeft counts down.
			vectors[place] = mapped(arrays, func(array *expr) *expr {
				return &expr{op: opInput, slice: onStack, offset: area + array.offset + entry*vectorBytes}
			})
		}
		states := mapped(t.state(), func(slot *expr) *expr {
			return &expr{op: opInput, slice: inA, offset: slot.offset - vectorBytes} // The pointer is already past the batch's states.
		})
		merges = append(merges, setAll(states, t.finish(states, row.mergeWithin(t.reduction, vectors)))...)
	}

	r.label("batch")
	row.foldRow()
	a.setCursorToEntry(r, area, rowsLeft, size, vectorBytes)
	r.emitCode(order(saves...))
	a.movePointer(r, inRow, r.format.bytes())
	a.countDown(r, rowsLeft, 1, "")
	a.jumpIfMultiple(r, rowsLeft, size, "mergeBatch")
	a.jump(r, "batch")

	r.label("mergeBatch")
	r.emitCode(order(merges...))
	a.countDown(r, rowsLeft, 0, "batch")
	a.leave(r)
}
