package kernel

import "github.com/activation/activation/internal/simd"

// A RowOp works on each row of a tensor. No row affects another, except through a mean.
//
// Below, p is the softmax of X. An input or a result "for each row" has Axis.Rows
// elements. A row of a negative class is padding.
type RowOp int

// The row operations.
const (
	Softmax        RowOp = iota // p
	SoftmaxGrad                 // p·(Grad − Σ p·Grad), with a Grad of 0 where X is −Inf
	LogSoftmax                  // log p
	LogSoftmaxGrad              // Grad − p·Σ Grad

	Entropy           // −Σ Target·log p, for each row
	EntropyGrad       // Grad·(p·Σ Target − Target), with a Grad for each row
	EntropyTargetGrad // −Grad·log p, likewise
	ClassEntropy      // −log p at the class, for each row; 0 for padding
	ClassEntropyGrad  // Grad·(p − 1 at the class), with a Grad for each row; 0 for padding

	MeanEntropy     // the [Mean] of Entropy or ClassEntropy, a single number
	MeanEntropyGrad // its gradient, for a Grad that is a single number
	MeanTarget      // the target whose Entropy sums to that mean
	MeanTargetSlope // Target times the slope of MeanTarget, for probabilities

	RowTotal    // Σ Grad, for each row
	RowSpread   // a Grad for each row, at all its elements
	DropPadding // X; 0 for padding
	MendUnused  // X; 0 in a row that has no softmax, and whose Target is all 0
	DropMasked  // X; 0 where the mask is false
)

// Reduces reports whether op's result has one element for each row.
func (op RowOp) Reduces() bool { return op == Entropy || op == ClassEntropy || op == RowTotal }

// RowArgs are the inputs of a RowOp, which reads only those that it needs.
type RowArgs[T Float] struct {
	Axis            Axis
	X, Grad, Target []T
	Classes         Classes

	// Mask may be given to Softmax and SoftmaxGrad. They then take X for −Inf where it is
	// false, and their result is 0 there.
	Mask *Mask

	Mean *Mean
}

// RunRows fills dst. If dst is like X, it may be X or, without a mask, a Grad or a Target
// that is like X. It must not overlap an input otherwise.
func RunRows[T Float](op RowOp, dst []T, args *RowArgs[T]) {
	switch {
	case args.Axis.Size() == 0:
		clear(dst)
	case op == DropMasked:
		applyMask(args.Mask, dst, args.X, 0)
	case args.Mean != nil:
		runMean(op, dst, *args)
	case args.Mask != nil && args.Axis.Inner > 1: // a tile's rows are not in one piece
		unmasked := *args
		unmasked.X, unmasked.Mask = dst, nil
		applyMask(args.Mask, dst, args.X, negativeInfinity[T]())
		RunRows(op, dst, &unmasked)
		applyMask(args.Mask, dst, dst, 0)
	case rowThreads[T](args.Axis) > 1:
		rowsInParallel(op, dst, *args)
	default:
		runRows(op, dst, args, 0, args.Axis.Rows())
	}
}

func rowThreads[T Float](a Axis) int { return threads(a.Size()*sizeOf[T](), true) }

// rowShare returns the rows in one of about n parts. Parts are whole tiles.
func rowShare[T Float](a Axis, n int) int {
	unit := plan[T](a).capacity
	return ceilDiv(ceilDiv(a.Rows(), n), unit) * unit
}

// rowsInParallel takes args by value, so that they reach the heap only here.
func rowsInParallel[T Float](op RowOp, dst []T, args RowArgs[T]) {
	rows, threads := args.Axis.Rows(), rowThreads[T](args.Axis)
	share := rowShare[T](args.Axis, 8*threads)
	parallel(threads, ceilDiv(rows, share), func(i int) { runRows(op, dst, &args, i*share, min((i+1)*share, rows)) })
}

func runRows[T Float](op RowOp, dst []T, args *RowArgs[T], first, end int) {
	all := buffers[T]{x: args.X, g: args.Target}
	switch op {
	case SoftmaxGrad, LogSoftmaxGrad:
		all.g = args.Grad
	case RowTotal:
		all = buffers[T]{g: args.Grad}
	case RowSpread:
		all.x = nil
	}
	if !op.Reduces() {
		all.dst = dst
	}
	if args.Mask != nil {
		all.x = dst
	}

	s := getScratch[T]()
	defer s.release()
	t := plan[T](args.Axis)
	t.allocate(s, all.g != nil && &all.g[0] == &dst[0])
	for ; first < end; first += t.count {
		t.moveTo(first, end)
		if args.Mask != nil {
			maskRange(args.Mask, s, t.rowsOf(dst), t.rowsOf(args.X), first*t.Length, negativeInfinity[T]())
		}
		t.load(&all)
		if args.Mask != nil {
			t.lookAhead(&buffers[T]{x: args.X, dst: dst, g: all.g})
		}
		t.compute(op, dst, args)
		if all.dst != nil {
			t.store(dst)
		}
		if args.Mask != nil && t.anySpoilt() {
			maskRange(args.Mask, s, t.rowsOf(dst), t.rowsOf(dst), first*t.Length, 0)
		}
	}
}

// anySpoilt reports whether some row of a softmax or its gradient is not finite.
func (t *tile[T]) anySpoilt() (found bool) {
	t.eachSpoilt(simd.SlotWeight, func(int) { found = true })
	return found
}

func (t *tile[T]) compute(op RowOp, dst []T, args *RowArgs[T]) {
	switch op {
	case Softmax:
		t.exponentials(simd.FoldExp)
		t.update(simd.UpdateInvert)
		t.fold(simd.FoldShare)
	case SoftmaxGrad:
		t.setPair(simd.SlotWeight, 0)
		t.exponentials(simd.FoldExpDot)
		t.update(simd.UpdateDivide)
		t.fold(simd.FoldSoftmaxGrad)
	case LogSoftmax:
		t.logDenominator()
		t.fold(simd.FoldLogShare)
	case LogSoftmaxGrad:
		t.set(simd.SlotScale, 1)
		t.residual()

	case Entropy:
		t.writeEach(dst, t.entropy())
	case EntropyGrad:
		t.setEach(simd.SlotScale, args.Grad, -1)
		t.entropyGrad()
	case EntropyTargetGrad:
		t.setEach(simd.SlotScale, args.Grad, -1)
		t.logDenominator()
		t.fold(simd.FoldScaledLogShare)
	case ClassEntropy:
		t.classEntropy(dst, &args.Classes)
	case ClassEntropyGrad:
		t.setEach(simd.SlotWeight, args.Grad, 1)
		t.classEntropyGrad(t.readClasses(&args.Classes))

	case RowTotal:
		t.writeEach(dst, t.weigh(simd.FoldTotal))
	case RowSpread:
		t.setEach(simd.SlotScale, args.Grad, 1)
		t.fold(simd.FoldSpread)
	case DropPadding:
		copy(t.body.dst, t.body.x)
		t.clearPadding(t.body.dst, t.readClasses(&args.Classes))
	case MendUnused:
		t.logDenominator()
		copy(t.body.dst, t.body.x)
		t.eachSpoilt(simd.SlotLog, t.clearIfUnused)
	}
}
