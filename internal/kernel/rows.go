package kernel

import "github.com/activation/activation/internal/simd"

// A RowOp computes each row of its result from the same row of its inputs. Its functions f32 and f64
// compute one tile that has been loaded.
type RowOp struct {
	f32      func(*tile[float32])
	f64      func(*tile[float64])
	short    *simd.Loop // an optional faster way for a few short rows
	overlap  *overlap   // an optional faster way for many long rows
	reduces  bool       // the result has one element for each row
	ignoresX bool       // X need not be loaded
}

// Reduces reports whether the result has one element for each row.
func (op *RowOp) Reduces() bool { return op.reduces }

// RowArgs are the inputs of a RowOp. The inputs that an op does not take are nil.
type RowArgs[T Float] struct {
	Axis    Axis
	X       []T
	G       []T // an upstream gradient or a target, with X's shape
	Factors []T // one number for each row, such as the upstream gradient of a loss
	Classes Classes

	// SoftmaxGradFromOutput falls back on these inputs of the softmax. They must not overlap the result.
	Logits     []T
	LogitsMask *Mask

	Serial bool // keeps RunRows on the calling goroutine
}

// RunRows runs op on every row, and writes the result to dst. If dst has X's shape, it may be exactly
// X or G. It must not overlap an input in any other way.
func RunRows[T Float](op *RowOp, dst []T, args *RowArgs[T]) { runRows(op, nil, dst, args) }

// runRows is RunRows with an optional mask, which is applied tile by tile. A mask requires contiguous rows.
func runRows[T Float](op *RowOp, mask *Mask, dst []T, args *RowArgs[T]) {
	switch threads := rowThreads[T](args.Axis); {
	case args.Axis.Size() == 0:
		clear(dst)
	case mask == nil && args.Axis.Inner == 1 && RunShortRows(op, dst, args.X, args.Axis.Length):
		// RunShortRows has done the work.
	case threads > 1 && !args.Serial:
		rowsInParallel(op, mask, dst, *args, threads)
	default:
		runTiles(op, mask, dst, args, 0, args.Axis.Rows())
	}
}

// RunShortRows is a shortcut for a few short contiguous rows, which would leave most of a tile's lanes
// idle. It computes them one at a time and reports true. If the rows, the op or the CPU do not suit
// the shortcut, it does nothing and reports false.
func RunShortRows[T Float](op *RowOp, dst, x []T, length int) bool {
	const mostRows = 4 // With more rows, a tile that computes them all at once is faster.
	if op.short == nil || length*simd.SizeOf[T]() >= longRowBytes || len(x) > mostRows*length {
		return false
	}
	run := simd.RoutinesOf[T](op.short)[simd.Active()]
	for at := 0; run != nil && at < len(x); at += length {
		run(&dst[at], &x[at], &dst[at], nil, nil, length, simd.CoreCache)
	}
	return run != nil
}

// rowThreads returns the number of threads for a RowOp, which always counts as heavy work.
func rowThreads[T Float](a Axis) int { return threads(a.Size()*simd.SizeOf[T](), true) }

// rowsPerPart returns the number of rows in each part when a tensor is cut into at most n parts. It
// is a multiple of a tile's capacity.
func rowsPerPart[T Float](a Axis, n int) int {
	unit := plan[T](a).capacity
	return ceilDiv(ceilDiv(a.Rows(), n), unit) * unit
}

// rowsInParallel splits the rows into parts and runs them on several threads. It takes args by value,
// so that they escape to the heap only on this path.
func rowsInParallel[T Float](op *RowOp, mask *Mask, dst []T, args RowArgs[T], threads int) {
	rows, perPart := args.Axis.Rows(), rowsPerPart[T](args.Axis, partsPerThread*threads)
	parallel(threads, ceilDiv(rows, perPart), func(i int) { runTiles(op, mask, dst, &args, i*perPart, min((i+1)*perPart, rows)) })
}

// runTiles computes the rows from first up to end on the calling goroutine, one tile at a time.
func runTiles[T Float](op *RowOp, mask *Mask, dst []T, args *RowArgs[T], first, end int) {
	all := buffers[T]{dst: dst, x: args.X, g: args.G}
	if op.reduces {
		all.dst = nil
	}
	if op.ignoresX {
		all.x = nil
	}
	compute := simd.ForDtype[func(*tile[T])](op.f32, op.f64)
	if mask == nil && op.overlap != nil && (end-first)*args.Axis.Length*simd.SizeOf[T]() > tileBytes { // A small call should not pay for the attempt.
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
