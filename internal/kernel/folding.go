package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// This file runs folds on a tile, and has the sequences of folds that several ops use. Package simd
// says what each fold reads and writes, and names the slots of a row's state.

// slot returns the slot s of every lane's state, indexed by lane.
func (t *tile[T]) slot(s simd.Slot) []T {
	return t.state[int(s)*simd.SlotBytes/simd.SizeOf[T]():][:t.lanes]
}

// set gives a slot one value in every lane.
func (t *tile[T]) set(s simd.Slot, v float64) { Fill(t.slot(s), T(v)) }

// setFactors sets a slot to each row's entry in Factors, times sign.
func (t *tile[T]) setFactors(s simd.Slot, sign T) {
	lanes, values := t.slot(s), t.args.Factors
	t.eachLaneRange(func(s laneRange) {
		for i := 0; i < s.count; i++ {
			lanes[s.lane+i] = sign * values[s.row+i*s.stride]
		}
	})
}

// foldBytes is the size of the chunks in which a very long row is folded. The last chunk also takes the
// remainder, so it is less than twice as large. Chunks are needed because assembly cannot be
// preempted, and because a compensated sum is only renormalized between calls. The size is half of
// simd.MaxAlong float32s, so that even the last chunk keeps within that limit in either dtype.
const foldBytes = simd.MaxAlong / 2 * 4

// fold runs f over every row of the tile.
func (t *tile[T]) fold(f *simd.Fold) {
	at := func(element, lane int) simd.Rows[T] {
		in := simd.Rows[T]{Dst: &t.data.dst[element], X: &t.data.x[element], G: &t.data.g[element], State: &t.state[lane], Ahead: t.ahead}
		if t.next != nil {
			in.Next = &t.next[element]
		}
		return in
	}
	in, most := at(0, 0), foldBytes/simd.SizeOf[T]()
	switch {
	case !t.long():
		simd.Across(f, &in, t.lanes, t.Length)
	case t.Length < 2*most:
		simd.Along(f, &in, t.count, t.Length)
	default:
		for lane := 0; lane < t.count; lane++ {
			for done, n := 0, most; done < t.Length; done += n {
				if t.Length-done < 2*most {
					n = t.Length - done
				}
				in = at(lane*t.Length+done, lane)
				simd.Along(f, &in, 1, n)
			}
		}
	}
}

// update runs u on the state of every lane.
func (t *tile[T]) update(u *simd.Update) { simd.RunUpdate(u, &t.state[0], t.lanes) }

// setPair sets a compensated sum to v. Its high part is in the slot s, and its low part in the next.
func (t *tile[T]) setPair(s simd.Slot, v float64) {
	t.set(s, v)
	t.set(s+1, 0)
}

// maxima sets the slot Max to each row's maximum.
func (t *tile[T]) maxima() {
	t.set(simd.SlotMax, math.Inf(-1))
	t.fold(simd.FoldMax)
}

// exponentials writes e^x to dst, scaled for each row so that it cannot overflow, and adds it up in the slot Sum.
func (t *tile[T]) exponentials() {
	t.maxima()
	t.update(simd.UpdateBegin)
	t.fold(simd.FoldExp)
}

// sumAndWeight resets the slots Sum and Weight, and runs a fold that adds to both.
func (t *tile[T]) sumAndWeight(f *simd.Fold) {
	t.setPair(simd.SlotSum, simd.Lift[T]())
	t.setPair(simd.SlotWeight, 0)
	t.fold(f)
}

// residual writes (g − p·Σ g)·Scale to dst, where p is the softmax of x.
func (t *tile[T]) residual() {
	t.maxima()
	t.sumAndWeight(simd.FoldExpTotal)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldResidual)
}

// logDenominator sets the slots Max and Log, such that log softmax(x) is x − Max − Log.
func (t *tile[T]) logDenominator() {
	t.maxima()
	t.update(simd.UpdateBeginRest)
	t.fold(simd.FoldRest)
	t.update(simd.UpdateLog)
}

// sumIntoWeight resets the slot Weight, runs a fold that adds to it, and returns each lane's sum with its low part added in.
func (t *tile[T]) sumIntoWeight(f *simd.Fold) []T {
	t.setPair(simd.SlotWeight, 0)
	t.fold(f)
	sums, low := t.slot(simd.SlotWeight), t.slot(simd.SlotWeightLow)
	for i, sum := range sums {
		if isFinite(sum) { // The low part of an infinite sum is meaningless.
			sums[i] = sum + low[i]
		}
	}
	return sums
}

func isFinite[T Float](v T) bool { return v*0 == 0 }

// writeEach writes the result of a reduction. It copies each lane's value to the index of that lane's row.
func (t *tile[T]) writeEach(lanes []T) {
	dst := t.result
	t.eachLaneRange(func(s laneRange) {
		for i, v := range lanes[s.lane:][:s.count] {
			dst[s.row+i*s.stride] = v
		}
	})
}

// eachNonFinite visits each lane that holds a row and has an infinity or a NaN in the given slot.
func (t *tile[T]) eachNonFinite(slot simd.Slot, visit func(lane int)) {
	lanes := t.slot(slot)
	t.eachLaneRange(func(s laneRange) {
		for i, v := range lanes[s.lane:][:s.count] {
			if !isFinite(v) {
				visit(s.lane + i)
			}
		}
	})
}
