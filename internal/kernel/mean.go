package kernel

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// A Mean says how the cross-entropies of a batch become one loss. With C classes, the
// target t of a class whose weight is w counts as w·((1 − Smoothing)·t + Smoothing/C).
// The divisor is the summed weight of the rows' classes or, for probabilities, the
// number of rows.
type Mean struct {
	MeanOptions
	classes int

	// unit is a power of 2 that weights are divided by, so that neither they nor a row's
	// loss can overflow.
	unit float64

	f32 func() *blend[float32]
	f64 func() *blend[float64]
}

// MeanOptions are the settings of a [Mean].
type MeanOptions struct {
	Smoothing float64
	Weights   []float64 // one for each class; nil for all 1
	Ignored   []int64   // classes that are padding, beside the negative ones
}

// NewMean returns the Mean for some number of classes.
func NewMean(options MeanOptions, classes int) *Mean {
	m := &Mean{MeanOptions: options, classes: classes, unit: 2}
	if len(m.Weights) > 0 {
		_, exponent := math.Frexp(slices.Max(m.Weights))
		m.unit = math.Ldexp(1, min(exponent+1, 1023))
	}
	m.f32 = sync.OnceValue(func() *blend[float32] { return newBlend[float32](m) })
	m.f64 = sync.OnceValue(func() *blend[float64] { return newBlend[float64](m) })
	return m
}

// Classes returns the number of classes.
func (m *Mean) Classes() int { return m.classes }

// weight returns that of a class, in units.
func (m *Mean) weight(class int) float64 {
	if m.Weights == nil {
		return 1 / m.unit
	}
	return m.Weights[class] / m.unit
}

// A blend has, for each class, the line that takes a target to what it counts as, in units.
type blend[T Float] struct{ slope, offset []T }

func newBlend[T Float](m *Mean) *blend[T] {
	b := &blend[T]{slope: make([]T, m.classes), offset: make([]T, m.classes)}
	for class := range b.slope {
		b.slope[class] = T(m.weight(class) * (1 - m.Smoothing))
		b.offset[class] = T(m.weight(class) * (m.Smoothing / float64(m.classes)))
	}
	return b
}

func blendOf[T Float](m *Mean) *blend[T] {
	if isDouble[T]() {
		return (*blend[T])(unsafe.Pointer(m.f64()))
	}
	return (*blend[T])(unsafe.Pointer(m.f32()))
}

// An exactSum carries its rounding errors along, by Knuth's method.
type exactSum struct{ rounded, lost float64 }

func (s *exactSum) add(v float64) {
	sum := s.rounded + v
	part := sum - s.rounded
	s.lost += s.rounded - (sum - part) + (v - part)
	s.rounded = sum
}

func (s *exactSum) value() float64 {
	if !isFinite(s.rounded) {
		return s.rounded
	}
	return s.rounded + s.lost
}

// divisor returns that of some classes, in units.
func (m *Mean) divisor(classes *Classes, rows int) float64 {
	var sum exactSum
	for row := 0; row < rows; row++ {
		if class := classes.At(row); class >= 0 && !slices.Contains(m.Ignored, class) {
			sum.add(m.weight(int(class)))
		}
	}
	return sum.value()
}

// A meanRun is one run of a mean's RowOp.
type meanRun[T Float] struct {
	RowArgs[T]
	op  RowOp
	dst []T

	// scale turns a row's loss into its share of the mean. For a gradient, it includes Grad.
	scale float64

	// blends says that each tile writes its target out in full, in units. If not, the
	// target is either classes or plain probabilities.
	blends bool
}

// runMean sums parts whose size the shape alone fixes, so threads change no bit.
func runMean[T Float](op RowOp, dst []T, args RowArgs[T]) {
	const maxParts = 64
	m, rows := args.Mean, args.Axis.Rows()
	r := &meanRun[T]{RowArgs: args, op: op, dst: dst}
	r.blends = m.Smoothing > 0 || m.Weights != nil && args.Target != nil || op == MeanTarget || op == MeanTargetSlope
	switch {
	case args.Target == nil:
		divisor := m.divisor(&args.Classes, rows)
		if divisor == 0 {
			clear(dst)
			return
		}
		r.scale = 1 / divisor
	case r.blends:
		r.scale = m.unit / float64(rows)
	default:
		r.scale = 1 / float64(rows)
	}
	if op == MeanEntropyGrad {
		r.scale *= float64(args.Grad[0])
	}

	share := rowShare[T](args.Axis, min(maxParts, ceilDiv(args.Axis.Size(), 1<<15)))
	parts := make([]float64, ceilDiv(rows, share))
	run := func(i int) { parts[i] = r.part(i*share, min((i+1)*share, rows)) }
	if threads := rowThreads[T](args.Axis); threads > 1 {
		parallel(threads, len(parts), run)
	} else {
		for i := range parts {
			run(i)
		}
	}
	if op == MeanEntropy {
		var sum exactSum
		for _, part := range parts {
			sum.add(part)
		}
		dst[0] = T(sum.value())
	}
}

// part works on some rows, and returns their share of the mean.
func (r *meanRun[T]) part(first, end int) float64 {
	all := buffers[T]{x: r.X, g: r.Target}
	if r.op != MeanEntropy {
		all.dst = r.dst
	}
	s := getScratch[T]()
	defer s.release()
	t := plan[T](r.Axis)
	t.allocate(s, r.blends || r.Target != nil && &r.Target[0] == &r.dst[0])
	var sum exactSum
	for ; first < end; first += t.count {
		t.moveTo(first, end)
		t.load(&all)
		if r.Target == nil && !r.blends {
			r.ofClasses(&t, &sum)
		} else {
			r.ofProbabilities(&t, &sum)
		}
		if all.dst != nil {
			t.store(r.dst)
		}
	}
	return sum.value()
}

// classesOf returns the class of each lane, with padding for an ignored one.
func (r *meanRun[T]) classesOf(t *tile[T]) []int {
	classes := t.readClasses(&r.Classes)
	for _, ignored := range r.Mean.Ignored {
		for lane, class := range classes {
			if class >= 0 && int64(class) == ignored {
				classes[lane] = padding
			}
		}
	}
	return classes
}

func (r *meanRun[T]) ofClasses(t *tile[T], sum *exactSum) {
	classes, m := r.classesOf(t), r.Mean
	if r.op == MeanEntropyGrad {
		grads := t.slot(simd.SlotWeight)
		for lane, class := range classes {
			grads[lane] = 0
			if class >= 0 && m.weight(class) == 0 {
				classes[lane] = padding
			} else if class >= 0 {
				grads[lane] = T(r.scale * m.weight(class))
			}
		}
		t.classEntropyGrad(classes)
		return
	}
	t.logDenominator()
	rowPitch, pitch := t.pitches()
	maxima, logs := t.slot(simd.SlotMax), t.slot(simd.SlotLog)
	for lane, class := range classes {
		if class < 0 || m.weight(class) == 0 {
			continue
		}
		share := r.scale * m.weight(class)
		top, x := float64(maxima[lane]), float64(t.body.x[lane*rowPitch+class*pitch])
		if math.IsInf(top-x, 1) { // the row's share may still be in range
			top, x, share = top/2, x/2, 2*share
		}
		sum.add(share * (top - x + float64(logs[lane])))
	}
}

func (r *meanRun[T]) ofProbabilities(t *tile[T], sum *exactSum) {
	if r.blends {
		r.blend(t)
	}
	switch r.op {
	case MeanEntropy:
		losses := t.entropy()
		t.eachSeries(func(s series) {
			for _, loss := range losses[s.lane:][:s.count] {
				sum.add(r.scale * float64(loss))
			}
		})
	case MeanEntropyGrad:
		t.set(simd.SlotScale, -r.scale)
		t.entropyGrad()
	default:
		for i := range t.body.dst {
			t.body.dst[i] = T(r.scale * float64(t.body.g[i]))
		}
	}
}

// blend turns g into what the tile's targets count as.
func (r *meanRun[T]) blend(t *tile[T]) {
	b, g := blendOf[T](r.Mean), t.body.g
	switch {
	case r.op == MeanTargetSlope:
		t.eachClass(simd.Mul, simd.Scale, b)
	case r.Target != nil:
		t.eachClass(simd.MulAdd, simd.Affine, b)
	case t.long():
		for lane := 0; lane < t.count; lane++ {
			copy(g[lane*t.Length:], b.offset)
		}
	default:
		for class, offset := range b.offset {
			fill(g[class*t.lanes:][:t.lanes], offset)
		}
	}
	if r.Target != nil {
		return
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
			run(row, row, &b.offset[0], &b.slope[0], row, t.Length, false)
		}
		return
	}
	run, params := simd.RoutinesOf[T](byParams)[simd.Active()], t.slot(simd.SlotLog)
	for class := range b.slope {
		params[0], params[1] = b.slope[class], b.offset[class]
		lanes := &t.body.g[class*t.lanes]
		run(lanes, lanes, lanes, lanes, &params[0], t.lanes, false)
	}
}
