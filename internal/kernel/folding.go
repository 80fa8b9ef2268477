package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// This file runs folds on a tile, and has the sequences of them that several ops share.

// slot returns one number of each lane's state.
func (t *tile[T]) slot(s simd.Slot) []T { return t.state[int(s)*simd.SlotBytes/sizeOf[T]():][:t.lanes] }

// fill sets every element of a slice that is not empty.
func fill[T Float](dst []T, v T) {
	dst[0] = v
	p := &dst[0]
	simd.RoutinesOf[T](simd.Fill)[simd.Active()](p, p, p, p, p, len(dst), simd.Near)
}

// set gives a slot one value in every lane.
func (t *tile[T]) set(s simd.Slot, v float64) { fill(t.slot(s), T(v)) }

// setFactors gives a slot each row's factor, times a sign.
func (t *tile[T]) setFactors(s simd.Slot, sign T) {
	lanes, values := t.slot(s), t.args.Factors
	t.eachSeries(func(s series) {
		for i := 0; i < s.count; i++ {
			lanes[s.lane+i] = sign * values[s.row+i*s.apart]
		}
	})
}

// foldBytes bounds one call of a fold. Assembly cannot be preempted, and the sums of
// rounding errors are only tidied between calls.
const foldBytes = 16 << 10

// fold runs f over every element.
func (t *tile[T]) fold(f *simd.Fold) {
	at := func(element, lane int) simd.Rows[T] {
		return simd.Rows[T]{Dst: &t.body.dst[element], X: &t.body.x[element], G: &t.body.g[element], State: &t.state[lane], Ahead: t.ahead}
	}
	in, most := at(0, 0), foldBytes/sizeOf[T]()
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

func (t *tile[T]) update(u *simd.Update) { simd.RunUpdate(u, &t.state[0], t.lanes) }

func (t *tile[T]) setPair(s simd.Slot, v float64) {
	t.set(s, v)
	t.set(s+1, 0)
}

func (t *tile[T]) maxima() {
	t.set(simd.SlotMax, math.Inf(-1))
	t.fold(simd.FoldMax)
}

// exponentials runs a fold that sums them all. The sum starts from 1, which Ties takes away again.
func (t *tile[T]) exponentials(f *simd.Fold) {
	t.maxima()
	t.setPair(simd.SlotSum, simd.Lift[T]())
	t.set(simd.SlotTies, -1)
	t.fold(f)
}

// residual leaves (g − p·Σ g)·Scale.
func (t *tile[T]) residual() {
	t.setPair(simd.SlotWeight, 0)
	t.exponentials(simd.FoldExpTotal)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldResidual)
}

// rest runs a fold that counts the maxima and sums the other exponentials.
func (t *tile[T]) rest(f *simd.Fold) {
	t.maxima()
	t.setPair(simd.SlotSum, 0)
	t.set(simd.SlotTies, 0)
	t.fold(f)
}

func (t *tile[T]) logDenominator() {
	t.rest(simd.FoldRest)
	t.update(simd.UpdateLog)
}

// weigh runs a fold that sums into Weight, and leaves the whole sum in its first slot.
func (t *tile[T]) weigh(f *simd.Fold) []T {
	t.setPair(simd.SlotWeight, 0)
	t.fold(f)
	sums, low := t.slot(simd.SlotWeight), t.slot(simd.SlotWeightLow)
	for i, sum := range sums {
		if isFinite(sum) { // or else its low part means nothing
			sums[i] = sum + low[i]
		}
	}
	return sums
}

func isFinite[T Float](v T) bool { return v*0 == 0 }

// writeEach writes a value of each lane to its row's place in the result.
func (t *tile[T]) writeEach(lanes []T) {
	dst := t.result
	t.eachSeries(func(s series) {
		for i, v := range lanes[s.lane:][:s.count] {
			dst[s.row+i*s.apart] = v
		}
	})
}

// eachSpoilt visits the lanes in which a slot is not finite. Those are few.
func (t *tile[T]) eachSpoilt(slot simd.Slot, visit func(lane int)) {
	lanes := t.slot(slot)
	t.eachSeries(func(s series) {
		for i, v := range lanes[s.lane:][:s.count] {
			if !isFinite(v) {
				visit(s.lane + i)
			}
		}
	})
}
