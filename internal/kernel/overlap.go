package kernel

import (
	"slices"

	"github.com/activation/activation/internal/simd"
)

// An overlap is a software pipeline for an op that makes three passes over each row: one for the
// maximum, one for the sum of the exponentials, and one for the result. The first and the last mostly
// wait for memory, and the second only computes. So one fold does all three, on three consecutive tiles:
//
//	step     1   2   3   4
//	maximum  B   C   D
//	sum      A   B   C   D
//	result       A   B   C
//
// Each row gets the same operations as from the separate folds, and so the same bits.
type overlap struct {
	sum, all, result  *simd.Fold   // the second pass, all three at once, and the third
	begin, advance    *simd.Update // before the first step, and after each step
	keepsExponentials bool         // the third pass reads the exponentials, and not the logits
}

var (
	softmaxOverlap = overlap{
		sum: simd.FoldExp, all: simd.OverlappedSoftmax, result: simd.FoldNormalize,
		begin: simd.UpdateBegin, advance: simd.AdvanceSoftmax, keepsExponentials: true,
	}
	logSoftmaxOverlap = overlap{
		sum: simd.FoldRest, all: simd.OverlappedLogSoftmax, result: simd.FoldLogShare,
		begin: simd.UpdateBeginRest, advance: simd.AdvanceLogSoftmax,
	}
)

const (
	// fewestOverlapped is the number of tiles from which the pipeline pays for its start and its end.
	fewestOverlapped = 3

	// longestOverlapped bounds a row in bytes, since a softmax keeps one tile's exponentials in scratch memory.
	longestOverlapped = 1 << 20

	// From overlapFetchBytes on, a tensor is far enough from the core that prefetching is worth its
	// instructions. The fold then fetches overlapFetchDistance bytes ahead of where it is.
	overlapFetchBytes, overlapFetchDistance = 2 << 20, 5 << 10
)

// runOverlapped runs as many of the rows from first to end as suit an overlap, and returns the first
// row that is left. It stops at a tile with a row whose maximum is far from 0, which is rare.
func runOverlapped[T Float](o *overlap, dst []T, args *RowArgs[T], first, end int) int {
	l := plan[T](args.Axis)
	tiles := (end - first) / l.capacity
	if l.arrangement != inPlace || tiles < fewestOverlapped || l.Length*simd.SizeOf[T]() > longestOverlapped || simd.Active() == simd.Portable {
		return first
	}
	t := newTile(dst, args, o.keepsExponentials)
	defer t.release()
	t.moveTo(first, end)
	rows := func(tensor []T, tile int) []T { return tensor[(first+tile*t.count)*t.Length:][:t.count*t.Length] }

	// step points the folds at the logits of tile i, and at the input and the result of tile i − 1's third pass.
	step := func(i int) {
		t.body = buffers[T]{dst: rows(dst, i-1), x: rows(args.X, i-1), g: rows(args.X, i-1)}
		if o.keepsExponentials {
			t.body.g = t.stages.g
		}
	}
	step(2)
	t.ahead = simd.Ahead{}
	t.maxima()
	copy(t.slot(simd.SlotNextMax), t.slot(simd.SlotMax))
	step(1)
	t.body.dst = t.body.g
	t.maxima()
	t.update(o.begin)
	t.fold(o.sum)
	t.update(o.advance)

	done := 1
	for ; done < tiles && !slices.ContainsFunc(t.slot(simd.SlotShift)[:t.count], func(shift T) bool { return shift != 0 }); done++ {
		step(done)
		t.body.x, t.next = rows(args.X, done), rows(args.X, min(done+1, tiles-1))
		if len(dst)*simd.SizeOf[T]() >= overlapFetchBytes {
			t.ahead = simd.Ahead{X: t.distanceTo(&t.next[0]) + overlapFetchDistance, Dst: t.distanceTo(&t.body.dst[0]) + overlapFetchDistance}
		}
		t.fold(o.all)
		t.update(o.advance)
	}
	step(done)
	copy(t.slot(simd.SlotMax), t.slot(simd.SlotLastMax))
	t.fold(o.result)
	return first + done*t.count
}
