package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A MeanOp is a [Mean] of cross-entropies, or one of its derivatives. The target is the classes, or else G.
type MeanOp struct {
	f32     func(*meanRun[float32], *tile[float32], *exactSum)
	f64     func(*meanRun[float64], *tile[float64], *exactSum)
	reduces bool // the result is the one number that the tiles add up
	blends  bool // even a target that needs no weights or smoothing
}

// The mean and its derivatives.
var (
	// MeanEntropy is the loss.
	MeanEntropy = &MeanOp{f32: (*meanRun[float32]).loss, f64: (*meanRun[float64]).loss, reduces: true}

	// MeanEntropyGrad is its gradient, times the one factor.
	MeanEntropyGrad = &MeanOp{f32: (*meanRun[float32]).grad, f64: (*meanRun[float64]).grad}

	// MeanTarget is the target whose Entropy sums to the loss.
	MeanTarget = &MeanOp{f32: (*meanRun[float32]).target, f64: (*meanRun[float64]).target, blends: true}

	// MeanTargetSlope is G times the slope of MeanTarget, for probabilities.
	MeanTargetSlope = &MeanOp{f32: (*meanRun[float32]).targetSlope, f64: (*meanRun[float64]).targetSlope, blends: true}
)

// A meanRun is one run of a MeanOp.
type meanRun[T Float] struct {
	*Mean

	// scale turns a row's loss into its share of the mean. For a gradient, it includes the factor.
	scale float64

	// blends says that each tile writes its target out in full, in units. If not, the
	// target is either classes or plain probabilities.
	blends bool
}

// RunMean fills dst, as [RunRows] does. It sums parts whose size the shape alone fixes, so
// threads change no bit.
func RunMean[T Float](op *MeanOp, m *Mean, dst []T, args RowArgs[T]) {
	const maxParts = 64
	rows, r := args.Axis.Rows(), &meanRun[T]{Mean: m, blends: op.blends || m.Smoothing > 0 || m.Weights != nil && args.G != nil}
	divisor, unit := float64(rows), 1.0
	switch {
	case args.G == nil:
		divisor = m.divisor(&args.Classes, rows)
	case r.blends:
		unit = m.unit
	}
	if divisor == 0 || args.Axis.Size() == 0 {
		clear(dst)
		return
	}
	r.scale = unit / divisor
	if args.Factors != nil {
		r.scale *= float64(args.Factors[0])
	}

	share := rowShare[T](args.Axis, min(maxParts, ceilDiv(args.Axis.Size(), 1<<15)))
	parts := make([]float64, ceilDiv(rows, share))
	run := func(i int) { parts[i] = r.part(op, dst, &args, i*share, min((i+1)*share, rows)) }
	if threads := rowThreads[T](args.Axis); threads > 1 {
		parallel(threads, len(parts), run)
	} else {
		for i := range parts {
			run(i)
		}
	}
	if op.reduces {
		var sum exactSum
		for _, part := range parts {
			sum.add(part)
		}
		dst[0] = T(sum.value())
	}
}

// part works on some rows, and returns their share of the mean.
func (r *meanRun[T]) part(op *MeanOp, dst []T, args *RowArgs[T], first, end int) float64 {
	all := buffers[T]{dst: dst, x: args.X, g: args.G}
	if op.reduces {
		all.dst = nil
	}
	compute := simd.ForDtype[func(*meanRun[T], *tile[T], *exactSum)](op.f32, op.f64)
	t := newTile(dst, args, r.blends || args.G != nil && &args.G[0] == &dst[0])
	defer t.release()
	var sum exactSum
	for ; first < end; first += t.count {
		t.moveTo(first, end)
		t.load(&all)
		compute(r, t, &sum)
		t.store(all.dst)
	}
	return sum.value()
}

// classesOf returns the class of each lane, with padding for one that is ignored.
func (r *meanRun[T]) classesOf(t *tile[T]) []int {
	classes := t.readClasses()
	for _, ignored := range r.Ignored {
		for lane, class := range classes {
			if class >= 0 && int64(class) == ignored {
				classes[lane] = padding
			}
		}
	}
	return classes
}

// hasProbabilities reports whether the tile's target is in g, once it is blended.
func (r *meanRun[T]) hasProbabilities(t *tile[T]) bool {
	if r.blends {
		r.blend(t)
	}
	return r.blends || t.args.G != nil
}

func (r *meanRun[T]) loss(t *tile[T], sum *exactSum) {
	if r.hasProbabilities(t) {
		losses := t.entropy()
		t.eachSeries(func(s series) {
			for _, loss := range losses[s.lane:][:s.count] {
				sum.add(r.scale * float64(loss))
			}
		})
		return
	}
	t.logDenominator()
	rowPitch, pitch := t.pitches()
	maxima, logs := t.slot(simd.SlotMax), t.slot(simd.SlotLog)
	for lane, class := range r.classesOf(t) {
		if class < 0 || r.weight(class) == 0 {
			continue
		}
		share := r.scale * r.weight(class)
		top, x := float64(maxima[lane]), float64(t.body.x[lane*rowPitch+class*pitch])
		if math.IsInf(top-x, 1) { // the row's share may still be in range
			top, x, share = top/2, x/2, 2*share
		}
		sum.add(share * (top - x + float64(logs[lane])))
	}
}

func (r *meanRun[T]) grad(t *tile[T], _ *exactSum) {
	if r.hasProbabilities(t) {
		t.set(simd.SlotScale, -r.scale)
		t.entropyGrad()
		return
	}
	classes, grads := r.classesOf(t), t.slot(simd.SlotScale)
	for lane, class := range classes {
		grads[lane] = 0
		if class >= 0 && r.weight(class) == 0 {
			classes[lane] = padding
		} else if class >= 0 {
			grads[lane] = T(r.scale * r.weight(class))
		}
	}
	t.classEntropyGrad(classes)
}

func (r *meanRun[T]) target(t *tile[T], _ *exactSum) {
	r.blend(t)
	r.scaleTarget(t)
}

func (r *meanRun[T]) targetSlope(t *tile[T], _ *exactSum) {
	t.eachClass(simd.Mul, simd.Scale, blendOf[T](r.Mean))
	r.scaleTarget(t)
}

func (r *meanRun[T]) scaleTarget(t *tile[T]) {
	for i := range t.body.dst {
		t.body.dst[i] = T(r.scale * float64(t.body.g[i]))
	}
}

// blend turns g into what the tile's targets count as.
func (r *meanRun[T]) blend(t *tile[T]) {
	b, g := blendOf[T](r.Mean), t.body.g
	switch {
	case t.args.G != nil:
		t.eachClass(simd.MulAdd, simd.Affine, b)
		return
	case t.long():
		for lane := 0; lane < t.count; lane++ {
			copy(g[lane*t.Length:], b.offset)
		}
	default:
		for class, offset := range b.offset {
			Fill(g[class*t.lanes:][:t.lanes], offset)
		}
	}
	classes, m := r.classesOf(t), r.Mean
	rowPitch, pitch := t.pitches()
	own := 1 - m.Smoothing + m.Smoothing/float64(m.classes)
	for lane, class := range classes {
		if class >= 0 {
			g[lane*rowPitch+class*pitch] = T(own * m.weight(class))
		}
	}
	t.clearPadding(g, classes)
}

// eachClass runs a loop on g in place. For long rows that is byVector, with the slopes
// for a and the offsets for g. For short ones it is byParams, with one class's slope and offset.
func (t *tile[T]) eachClass(byVector, byParams *simd.Loop, b *blend[T]) {
	if t.long() {
		run := simd.RoutinesOf[T](byVector)[simd.Active()]
		for lane := 0; lane < t.count; lane++ {
			row := &t.body.g[lane*t.Length]
			run(row, row, &b.offset[0], &b.slope[0], row, t.Length, simd.CoreCache)
		}
		return
	}
	run, params := simd.RoutinesOf[T](byParams)[simd.Active()], t.slot(simd.SlotLog)[:2]
	for class := range b.slope {
		params[0], params[1] = b.slope[class], b.offset[class]
		lanes := &t.body.g[class*t.lanes]
		run(lanes, lanes, lanes, lanes, &params[0], t.lanes, simd.CoreCache)
	}
}
