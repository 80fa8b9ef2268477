package kernel

import "github.com/activation/activation/internal/simd"

// This file runs a program on views that have gaps between their rows.

// stageLen is the number of elements in a view's staging buffer.
const stageLen = 512

// maxStagedRowBytes is the length of row from which copying costs more than the calls that it saves, in any program.
const maxStagedRowBytes = 1 << 10

// runWithGaps is [runner.run] for views with gaps. Short rows go through staging buffers. Long rows are
// computed directly, in blocks that end no later than their row does.
func (r *runner[T]) runWithGaps(first, n, offset int) {
	if r.staging != nil {
		r.runStaged(first, n, offset)
		return
	}
	var pitches, starts [views]int
	row, column := first/r.width, first%r.width
	for o, v := range r.views {
		pitches[o] = max(v.Pitch, r.width)
		starts[o] = row * pitches[o]
	}
	var at [views]*T
	for done := 0; done < n; {
		// A program without temps has one instruction. If it has no operands either, and a row fits
		// one call, then all the whole rows that remain can skip runBlock.
		if rows := (n - done) / r.width; column == 0 && rows > 1 && r.temps == 0 && r.width <= r.blockLen && len(r.broadcast) == 0 {
			r.runWholeRows(&starts, &pitches, rows)
			done += rows * r.width
			continue
		}
		count := min(n-done, r.width-column, r.blockLimit())
		for o := range r.views {
			at[o] = &r.views[o].Data[starts[o]+column]
		}
		r.runBlock(&at, count, offset+done)
		done += count
		column += count
		if column == r.width {
			column = 0
			for o := range starts {
				starts[o] += pitches[o]
			}
		}
	}
}

// runWholeRows runs a program of one instruction with one call for each row, and moves starts past those rows.
func (r *runner[T]) runWholeRows(starts, pitches *[views]int, rows int) {
	s := &r.instructions[0]
	first := func(o location) (*T, int) { return &r.views[o].Data[starts[o]], pitches[o] }
	dst, dstPitch := first(outDst)
	x, xPitch := first(s.x)
	g, gPitch := first(s.g)
	a, aPitch := first(s.a)
	for f, i := s.routines[simd.Active()], 0; i < rows; i++ {
		f(simd.Past(dst, i*dstPitch), simd.Past(x, i*xPitch), simd.Past(g, i*gPitch), simd.Past(a, i*aPitch), &s.params[0], r.width, simd.CoreCache)
	}
	for o := range starts {
		starts[o] += rows * pitches[o]
	}
}

// runStaged copies short rows into contiguous buffers, so that one call of a loop covers many rows.
func (r *runner[T]) runStaged(first, n, offset int) {
	var at [views]*T
	for done, most := 0, min(stageLen, r.blockLen); done < n; done += most {
		count := min(n-done, most)
		for o, v := range r.views {
			stage := r.staging[o*stageLen:][:count]
			at[o] = &stage[0]
			if v.Pitch == 0 {
				at[o] = &v.Data[first+done]
			} else if r.reads[o] {
				v.transfer(stage, first+done, r.width, false)
			}
		}
		r.runBlock(&at, count, offset+done)
		if dst := r.views[outDst]; dst.Pitch != 0 {
			dst.transfer(r.staging[int(outDst)*stageLen:][:count], first+done, r.width, true)
		}
	}
}

// transfer copies the view's elements from index first on into stage. If store is set, it copies the other way.
func (v View[T]) transfer(stage []T, first, width int, store bool) {
	start, column := first/width*v.Pitch, first%width
	for len(stage) > 0 {
		to, from := stage, v.Data[start+column:start+width]
		if store {
			to, from = from, to
		}
		stage, start, column = stage[copy(to, from):], start+v.Pitch, 0
	}
}
