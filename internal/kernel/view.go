package kernel

import "github.com/activation/activation/internal/simd"

// This file runs a program on views with gaps between their rows.

// stageLen is the most elements that are staged at a time.
const stageLen = 512

// runRows is run for views with a pitch. Long rows are computed where they lie.
func (r *pass[T]) runRows(first, n, offset int) {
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
		if rows := (n - done) / r.width; column == 0 && rows > 1 && r.blocks == 0 && r.width <= r.blockLen && len(r.shared) == 0 {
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

// runWholeRows runs a program of one instruction, with the least work between calls.
func (r *pass[T]) runWholeRows(starts, pitches *[views]int, rows int) {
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

// runStaged copies short rows side by side, so that each instruction has enough to do.
func (r *pass[T]) runStaged(first, n, offset int) {
	var at [views]*T
	for done, most := 0, min(stageLen, r.blockLen); done < n; done += most {
		count := min(n-done, most)
		for o, v := range r.views {
			stage := r.staging[o*stageLen:][:count]
			at[o] = &stage[0]
			if v.Pitch == 0 {
				at[o] = &v.Data[first+done]
			} else if r.reads[o] {
				v.exchange(stage, first+done, r.width, false)
			}
		}
		r.runBlock(&at, count, offset+done)
		if dst := r.views[outDst]; dst.Pitch != 0 {
			dst.exchange(r.staging[int(outDst)*stageLen:][:count], first+done, r.width, true)
		}
	}
}

// exchange copies the view's elements from first on to stage or, if store is set, from it.
func (v View[T]) exchange(stage []T, first, width int, store bool) {
	start, column := first/width*v.Pitch, first%width
	for len(stage) > 0 {
		to, from := stage, v.Data[start+column:start+width]
		if store {
			to, from = from, to
		}
		stage, start, column = stage[copy(to, from):], start+v.Pitch, 0
	}
}
