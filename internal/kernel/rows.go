package kernel

import "github.com/activation/activation/internal/simd"

// A RowOp works on each row of a tensor, one tile at a time. No row affects another.
type RowOp struct {
	f32      func(*tile[float32])
	f64      func(*tile[float64])
	short    *simd.Loop // the same for one short row; it may be nil
	overlap  *overlap   // the same for many long rows; it may be nil
	reduces  bool       // the result has one element for each row
	ignoresX bool
}

// Reduces reports whether the result has one element for each row.
func (op *RowOp) Reduces() bool { return op.reduces }

// RowArgs are the inputs of a RowOp. Those that it lacks are nil.
type RowArgs[T Float] struct {
	Axis    Axis
	X       []T
	G       []T // like X: a gradient or a target
	Factors []T // one for each row
	Classes Classes

	// These are for SoftmaxGradFromOutput, and must not overlap the result.
	Logits     []T
	LogitsMask *Mask

	Serial bool // only the calling goroutine may run
}

// RunRows fills dst. If dst is like X, it may be X or G. It must not overlap an input otherwise.
func RunRows[T Float](op *RowOp, dst []T, args *RowArgs[T]) { runRows(op, nil, dst, args) }

// runRows is RunRows, within the tiles of a mask if that is not nil.
func runRows[T Float](op *RowOp, mask *Mask, dst []T, args *RowArgs[T]) {
	switch threads := rowThreads[T](args.Axis); {
	case args.Axis.Size() == 0:
		clear(dst)
	case mask == nil && args.Axis.Inner == 1 && RunShortRows(op, dst, args.X, args.Axis.Length):
	case threads > 1 && !args.Serial:
		rowsInParallel(op, mask, dst, *args, threads)
	default:
		runTiles(op, mask, dst, args, 0, args.Axis.Rows())
	}
}

// RunShortRows is RunRows for a few short rows, which would leave most of a tile's lanes idle.
// It reports false, and does nothing, for any others.
func RunShortRows[T Float](op *RowOp, dst, x []T, length int) bool {
	const mostRows = 4
	if op.short == nil || length*simd.SizeOf[T]() >= longRowBytes || len(x) > mostRows*length {
		return false
	}
	run := simd.RoutinesOf[T](op.short)[simd.Active()]
	for at := 0; run != nil && at < len(x); at += length {
		run(&dst[at], &x[at], &dst[at], nil, nil, length, simd.CoreCache)
	}
	return run != nil
}

func rowThreads[T Float](a Axis) int { return threads(a.Size()*simd.SizeOf[T](), true) }

// rowShare returns the rows in one of about n parts. Parts are whole tiles.
func rowShare[T Float](a Axis, n int) int {
	unit := plan[T](a).capacity
	return ceilDiv(ceilDiv(a.Rows(), n), unit) * unit
}

// rowsInParallel takes args by value, so that they reach the heap only here.
func rowsInParallel[T Float](op *RowOp, mask *Mask, dst []T, args RowArgs[T], threads int) {
	rows, share := args.Axis.Rows(), rowShare[T](args.Axis, 8*threads)
	parallel(threads, ceilDiv(rows, share), func(i int) { runTiles(op, mask, dst, &args, i*share, min((i+1)*share, rows)) })
}

func runTiles[T Float](op *RowOp, mask *Mask, dst []T, args *RowArgs[T], first, end int) {
	all := buffers[T]{dst: dst, x: args.X, g: args.G}
	if op.reduces {
		all.dst = nil
	}
	if op.ignoresX {
		all.x = nil
	}
	compute := simd.ForDtype[func(*tile[T])](op.f32, op.f64)
	if mask == nil && op.overlap != nil {
		first = runOverlapped(op.overlap, dst, args, first, end)
	}
	if first == end {
		return
	}
	t := newTile(dst, args, args.G != nil && &args.G[0] == &dst[0])
	defer t.release()
	for ; first < end; first += t.count {
		t.moveTo(first, end)
		if mask != nil {
			t.runMasked(mask, compute)
			continue
		}
		t.load(&all)
		compute(t)
		t.store(all.dst)
	}
}
