package kernel

import (
	"slices"

	"github.com/activation/activation/internal/simd"
)

// An overlap is a software pipeline for an op that makes three passes over each row: one for the
// maximum, one for the sum of the exponentials, and one for the result. The first and the last mostly
// wait for memory, and the second only computes. So one fold does all three at once, each on a
// different tile. For four tiles A to D, the schedule is:
//
//	         prologue   step 1   step 2   step 3   epilogue
//	maximum  A, B       C        D        (D)
//	sum      A          B        C        D
//	result              A        B        C        D
//
// The last step has no next tile, so it finds D's maxima again, and nothing uses them.
// Each row gets the same operations as from the separate folds, and so the same bits.
type overlap struct {
	sum, fused, result *simd.Fold   // the second pass, all three at once, and the third
	begin, advance     *simd.Update // before the first sum, and after each sum
	keepsExponentials  bool         // the third pass reads the stored exponentials instead of the logits
}

var (
	softmaxOverlap = overlap{
		sum: simd.FoldExp, fused: simd.OverlappedSoftmax, result: simd.FoldNormalize,
		begin: simd.UpdateBegin, advance: simd.AdvanceSoftmax, keepsExponentials: true,
	}
	logSoftmaxOverlap = overlap{
		sum: simd.FoldRest, fused: simd.OverlappedLogSoftmax, result: simd.FoldLogShare,
		begin: simd.UpdateBeginRest, advance: simd.AdvanceLogSoftmax,
	}
)

const (
	// minOverlappedTiles is the number of tiles from which the steps save more than the prologue and epilogue cost.
	minOverlappedTiles = 3

	// maxOverlappedRowBytes is the size of the longest row that the pipeline takes. It bounds the scratch
	// memory in which a softmax keeps one tile's exponentials.
	maxOverlappedRowBytes = 1 << 20

	// A tensor of overlapFetchBytes or more is unlikely to be in a near cache, so prefetching is worth
	// its instructions. The fold then prefetches overlapFetchDistance bytes ahead of its position.
	overlapFetchBytes, overlapFetchDistance = 2 << 20, 5 << 10
)

// runOverlapped runs the pipeline on whole tiles of the rows from first up to end. It returns the
// first row that it did not compute, and the caller computes the rest with separate folds.
//
// It computes nothing unless the rows are long and contiguous, and the CPU has assembly for the fold.
// It stops early at a tile in which some row's maximum is far from 0. Such a rare row needs the slot
// Shift subtracted from its logits, and the overlapped fold leaves that subtraction out.
func runOverlapped[T Float](o *overlap, dst []T, args *RowArgs[T], first, end int) int {
	layout := plan[T](args.Axis)
	tiles := (end - first) / layout.capacity
	if layout.arrangement != directAlong || tiles < minOverlappedTiles ||
		layout.Length*simd.SizeOf[T]() > maxOverlappedRowBytes || simd.Active() == simd.Portable {
		return first
	}
	t := newTile(dst, args, o.keepsExponentials)
	defer t.release()
	t.moveTo(first, end)
	rows := func(tensor []T, tile int) []T { return tensor[(first+tile*t.count)*t.Length:][:t.count*t.Length] }

	// pointAt points the folds at tile i. g is what the third pass reads: the tile's logits, or the
	// exponentials in the staging buffer.
	pointAt := func(i int) {
		t.data = buffers[T]{dst: rows(dst, i), x: rows(args.X, i), g: rows(args.X, i)}
		if o.keepsExponentials {
			t.data.g = t.staging.g
		}
	}

	// Prologue: find the maxima of tiles 1 and 0, and sum tile 0. Any exponentials are stored in g.
	t.ahead = simd.Ahead{}
	pointAt(1)
	t.maxima()
	copy(t.slot(simd.SlotNextMax), t.slot(simd.SlotMax))
	pointAt(0)
	t.data.dst = t.data.g
	t.maxima()
	t.update(o.begin)
	t.fold(o.sum)
	t.update(o.advance)

	// Each step writes the result of tile i − 1, sums tile i, and finds the maxima of tile i + 1.
	i := 1
	for ; i < tiles && !slices.ContainsFunc(t.slot(simd.SlotShift)[:t.count], func(shift T) bool { return shift != 0 }); i++ {
		pointAt(i - 1)
		t.data.x, t.next = rows(args.X, i), rows(args.X, min(i+1, tiles-1))
		if len(dst)*simd.SizeOf[T]() >= overlapFetchBytes {
			t.ahead = simd.Ahead{X: t.distanceTo(&t.next[0]) + overlapFetchDistance, Dst: t.distanceTo(&t.data.dst[0]) + overlapFetchDistance}
		}
		t.fold(o.fused)
		t.update(o.advance)
	}

	// Epilogue: write the result of the last tile that was summed. The last update moved its maxima to LastMax.
	pointAt(i - 1)
	copy(t.slot(simd.SlotMax), t.slot(simd.SlotLastMax))
	t.fold(o.result)
	return first + i*t.count
}
