package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A MeanOp computes a [Mean] of cross-entropies, or one of its derivatives. The target is G, or the Classes if G is nil.
type MeanOp struct {
	f32     func(*meanCall[float32], *tile[float32], *compensatedSum)
	f64     func(*meanCall[float64], *tile[float64], *compensatedSum)
	reduces bool // the result is one number, the sum over all tiles
	blends  bool // it needs the effective target, even without weights or smoothing
}

// The mean and its derivatives.
var (
	// MeanEntropy is the loss.
	MeanEntropy = &MeanOp{f32: (*meanCall[float32]).loss, f64: (*meanCall[float64]).loss, reduces: true}

	// MeanEntropyGrad is the loss's gradient for X, times the upstream gradient in Factors[0].
	MeanEntropyGrad = &MeanOp{f32: (*meanCall[float32]).grad, f64: (*meanCall[float64]).grad}

	// MeanTarget is the effective target over the divisor. The [Entropy] of that target, summed over the rows, is the loss.
	MeanTarget = &MeanOp{f32: (*meanCall[float32]).target, f64: (*meanCall[float64]).target, blends: true}

	// MeanTargetSlope is G times the derivative of MeanTarget with respect to target probabilities.
	MeanTargetSlope = &MeanOp{f32: (*meanCall[float32]).targetSlope, f64: (*meanCall[float64]).targetSlope, blends: true}
)

// A meanCall holds what all the tiles need during one call of a MeanOp.
type meanCall[T Float] struct {
	*Mean

	// scale turns a row's loss into its contribution to the mean. For a gradient, it includes the upstream gradient.
	scale float64

	// blends says that each tile writes its effective target to g, in units. Otherwise the tile uses
	// the classes or the probabilities as they are.
	blends bool
}

// RunMean runs op and fills dst, with the same rules for aliasing as [RunRows]. The shape alone decides
// how the rows are cut into parts, so the result has the same bits on any number of threads.
func RunMean[T Float](op *MeanOp, m *Mean, dst []T, args RowArgs[T]) {
	// More parts can use more threads, but each has a setup cost. Aim for parts of about minPart elements or more.
	const maxParts, minPart = 64, 1 << 15
	rows, r := args.Axis.Rows(), &meanCall[T]{Mean: m, blends: op.blends || m.Smoothing > 0 || m.Weights != nil && args.G != nil}
	// With classes, the rows' losses and the divisor are both in units, so the unit cancels. With
	// probabilities, the divisor counts rows, so the losses of a blended target must be multiplied by the unit.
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

	perPart := rowsPerPart[T](args.Axis, min(maxParts, ceilDiv(args.Axis.Size(), minPart)))
	parts := make([]float64, ceilDiv(rows, perPart))
	run := func(i int) { parts[i] = r.part(op, dst, &args, i*perPart, min((i+1)*perPart, rows)) }
	if threads := rowThreads[T](args.Axis); threads > 1 {
		parallel(threads, len(parts), run)
	} else {
		for i := range parts {
			run(i)
		}
	}
	if op.reduces {
		var sum compensatedSum
		for _, part := range parts {
			sum.add(part)
		}
		dst[0] = T(sum.value())
	}
}

// part runs op on the rows from first up to end. For the loss, it returns their contribution to the mean.
func (r *meanCall[T]) part(op *MeanOp, dst []T, args *RowArgs[T], first, end int) float64 {
	all := buffers[T]{dst: dst, x: args.X, g: args.G}
	if op.reduces {
		all.dst = nil
	}
	compute := simd.ForDtype[func(*meanCall[T], *tile[T], *compensatedSum)](op.f32, op.f64)
	t := newTile(dst, args, r.blends || args.G != nil && &args.G[0] == &dst[0])
	defer t.release()
	var sum compensatedSum
	for ; first < end; first += t.count {
		t.moveTo(first, end)
		t.load(&all)
		compute(r, t, &sum)
		t.store(all.dst)
	}
	return sum.value()
}

// classesOf returns the class of each lane, with padding in place of an ignored class.
func (r *meanCall[T]) classesOf(t *tile[T]) []int {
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

// prepareTarget blends the tile's target if the call needs that. It reports whether the target is
// then in g, and not in the classes.
func (r *meanCall[T]) prepareTarget(t *tile[T]) bool {
	if r.blends {
		r.writeTarget(t)
	}
	return r.blends || t.args.G != nil
}

// loss, grad, target and targetSlope compute the four MeanOps on one tile.
func (r *meanCall[T]) loss(t *tile[T], sum *compensatedSum) {
	if r.prepareTarget(t) {
		losses := t.entropy()
		t.eachLaneRange(func(s laneRange) {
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
		factor := r.scale * r.weight(class)
		top, x := float64(maxima[lane]), float64(t.data.x[lane*rowPitch+class*pitch])
		if math.IsInf(top-x, 1) { // The difference overflows, but its product with factor may not.
			top, x, factor = top/2, x/2, 2*factor
		}
		sum.add(factor * (top - x + float64(logs[lane])))
	}
}

func (r *meanCall[T]) grad(t *tile[T], _ *compensatedSum) {
	if r.prepareTarget(t) {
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

func (r *meanCall[T]) target(t *tile[T], _ *compensatedSum) {
	r.writeTarget(t)
	r.scaleTarget(t)
}

func (r *meanCall[T]) targetSlope(t *tile[T], _ *compensatedSum) {
	t.eachClass(simd.Mul, simd.Scale, blendOf[T](r.Mean))
	r.scaleTarget(t)
}

// scaleTarget writes g times r.scale to the tile's result.
func (r *meanCall[T]) scaleTarget(t *tile[T]) {
	for i := range t.data.dst {
		t.data.dst[i] = T(r.scale * float64(t.data.g[i]))
	}
}

// writeTarget writes the tile's effective targets to g. For classes, it fills each row with the offsets, and
// then sets the element of the row's own class.
func (r *meanCall[T]) writeTarget(t *tile[T]) {
	b, g := blendOf[T](r.Mean), t.data.g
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
	atClass := 1 - m.Smoothing + m.Smoothing/float64(m.classes)
	for lane, class := range classes {
		if class >= 0 {
			g[lane*rowPitch+class*pitch] = T(atClass * m.weight(class))
		}
	}
	t.clearPadding(g, classes)
}

// eachClass updates g in place with each class's slope and offset. For long rows it calls byVector on
// each row, with the slopes as the argument a and the offsets as the argument g. Short rows are
// interleaved, so it calls byParams on each class, with that class's slope and offset as parameters.
func (t *tile[T]) eachClass(byVector, byParams *simd.Loop, b *blend[T]) {
	if t.long() {
		run := simd.RoutinesOf[T](byVector)[simd.Active()]
		for lane := 0; lane < t.count; lane++ {
			row := &t.data.g[lane*t.Length]
			run(row, row, &b.offset[0], &b.slope[0], row, t.Length, simd.CoreCache)
		}
		return
	}
	// The slot Log is not in use yet. It holds the parameters, because a local array would escape to the heap.
	run, params := simd.RoutinesOf[T](byParams)[simd.Active()], t.slot(simd.SlotLog)[:2]
	for class := range b.slope {
		params[0], params[1] = b.slope[class], b.offset[class]
		lanes := &t.data.g[class*t.lanes]
		run(lanes, lanes, lanes, lanes, &params[0], t.lanes, simd.CoreCache)
	}
}
