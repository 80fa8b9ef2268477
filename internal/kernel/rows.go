package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A RowOp works on each row of a tensor along [Args.Axis]. No row affects another.
//
// Below, p is the softmax of X. An operand or a result "for each row" has
// Axis.Rows elements. A row of a negative class is padding.
type RowOp int

// The row operations.
const (
	Softmax        RowOp = iota // p
	SoftmaxGrad                 // p·(Grad − Σ p·Grad)
	LogSoftmax                  // log p
	LogSoftmaxGrad              // Grad − p·Σ Grad

	Entropy           // −Σ Factor·log p, for each row
	EntropyGrad       // Grad·(p·Σ Factor − Factor), with a Grad for each row
	EntropyTargetGrad // −Grad·log p, likewise
	ClassEntropy      // −log p at the class, for each row; 0 for padding
	ClassEntropyGrad  // Grad·(p − 1 at the class), with a Grad for each row; 0 for padding

	RowTotal    // Σ Grad, for each row
	RowSpread   // a Grad for each row, at all its elements
	DropPadding // X; 0 for padding
)

// Reduces reports whether op's result has one element for each row.
func (op RowOp) Reduces() bool { return op == Entropy || op == ClassEntropy || op == RowTotal }

// RunRows fills dst. Unless op reduces, dst may be X, or a Grad or Factor that is
// like X. It must not overlap an input otherwise.
func RunRows[T Float](op RowOp, dst []T, args *Args[T]) {
	threads := threads(args.Size*sizeOf[T](), true)
	switch {
	case args.Size == 0:
		clear(dst)
	case threads > 1:
		rowsInParallel(op, dst, *args, threads)
	default:
		runRows(op, dst, args, 0, args.Axis.Rows())
	}
}

// rowsInParallel takes args by value, so that they reach the heap only here.
func rowsInParallel[T Float](op RowOp, dst []T, args Args[T], threads int) {
	rows, unit := args.Axis.Rows(), plan[T](args.Axis).capacity
	step := ceilDiv(ceilDiv(rows, 8*threads), unit) * unit
	parallel(threads, ceilDiv(rows, step), func(i int) { runRows(op, dst, &args, i*step, min((i+1)*step, rows)) })
}

func runRows[T Float](op RowOp, dst []T, args *Args[T], first, end int) {
	all := buffers[T]{x: args.X.Data}
	switch op {
	case SoftmaxGrad, LogSoftmaxGrad:
		all.g = args.Second.Data
	case Entropy, EntropyGrad:
		all.g = args.Third.Data
	case RowTotal:
		all = buffers[T]{g: args.Second.Data}
	case RowSpread:
		all.x = nil
	}
	if !op.Reduces() {
		all.dst = dst
	}

	s := getScratch[T]()
	defer s.release()
	t := plan[T](args.Axis)
	t.allocate(s, all.g != nil && &all.g[0] == &dst[0])
	for ; first < end; first += t.count {
		t.moveTo(first, end)
		t.load(all)
		t.compute(op, dst, args)
		if all.dst != nil {
			t.store(dst)
		}
	}
}

func (t *tile[T]) compute(op RowOp, dst []T, args *Args[T]) {
	grad := args.Second.Data
	scale := func(sign T) { t.eachRow(func(row, lane int) { t.setRow(simd.SlotScale, lane, sign*grad[row]) }) }
	switch op {
	case Softmax:
		t.exponentials()
		t.set(simd.SlotWeight, 1)
		t.set(simd.SlotWeightLow, 0)
		t.update(simd.FoldDivide, 0)
		t.fold(simd.FoldShare)
	case SoftmaxGrad:
		t.exponentials()
		t.weigh(simd.FoldDot)
		t.update(simd.FoldDivide, 0)
		t.fold(simd.FoldSoftmaxGrad)
	case LogSoftmax:
		t.set(simd.SlotScale, 1)
		t.logDenominator()
		t.fold(simd.FoldLogShare)
	case EntropyTargetGrad:
		scale(-1)
		t.logDenominator()
		t.fold(simd.FoldLogShare)
	case LogSoftmaxGrad:
		t.set(simd.SlotScale, 1)
		t.residual()
	case EntropyGrad:
		scale(-1)
		t.residual()
	case Entropy:
		t.logDenominator()
		t.weigh(simd.FoldEntropy)
		t.eachRow(func(row, lane int) { dst[row] = t.weight(lane) + 0*t.slot(simd.SlotLog)[lane] }) // NaN whatever the target
	case ClassEntropy:
		t.classEntropy(dst, &args.Classes)
	case ClassEntropyGrad:
		t.classEntropyGrad(grad, &args.Classes)
	case RowTotal:
		t.weigh(simd.FoldTotal)
		t.eachRow(func(row, lane int) { dst[row] = t.weight(lane) })
	case RowSpread:
		scale(1)
		t.fold(simd.FoldSpread)
	case DropPadding:
		copy(t.body.dst, t.body.x)
		t.eachRow(func(row, lane int) {
			if args.Classes.At(row) < 0 {
				t.clearRow(lane)
			}
		})
	}
}

func (t *tile[T]) maxima() {
	t.set(simd.SlotMax, math.Inf(-1))
	t.fold(simd.FoldMax)
	t.merge(simd.MergeMax, simd.SlotMax)
}

// exponentials leaves them in dst, and their sum in the state. Each lane's sum
// starts from 1, which Ties takes away again.
func (t *tile[T]) exponentials() {
	t.maxima()
	t.set(simd.SlotSum, simd.Lift[T]())
	t.set(simd.SlotSumLow, 0)
	t.set(simd.SlotTies, choose(t.long(), -float64(t.width), -1))
	t.fold(simd.FoldExp)
	t.merge(simd.MergeSum, simd.SlotSum)
}

// rest runs simd.FoldRest or simd.FoldExpRest.
func (t *tile[T]) rest(f *simd.Fold) {
	t.maxima()
	t.set(simd.SlotSum, 0)
	t.set(simd.SlotSumLow, 0)
	t.set(simd.SlotTies, 0)
	t.fold(f)
	t.merge(simd.MergeSum, simd.SlotSum)
	t.merge(simd.MergeCount, simd.SlotTies)
}

func (t *tile[T]) logDenominator() {
	t.rest(simd.FoldRest)
	t.update(simd.FoldLog, 0)
}

// weigh runs a fold that sums into Weight.
func (t *tile[T]) weigh(f *simd.Fold) {
	t.set(simd.SlotWeight, 0)
	t.set(simd.SlotWeightLow, 0)
	t.fold(f)
	t.merge(simd.MergeSum, simd.SlotWeight)
}

// weight returns a lane's Weight, whose low part means nothing if it is infinite.
func (t *tile[T]) weight(lane int) T {
	hi := t.slot(simd.SlotWeight)[lane]
	return choose(math.Abs(float64(hi)) < math.Inf(1), hi+t.slot(simd.SlotWeightLow)[lane], hi)
}

func (t *tile[T]) residual() {
	t.exponentials()
	t.weigh(simd.FoldTotal)
	t.update(simd.FoldDivide, 0)
	t.fold(simd.FoldResidual)
}

func (t *tile[T]) classEntropy(dst []T, classes *Classes) {
	t.logDenominator()
	maxima, logs := t.slot(simd.SlotMax), t.slot(simd.SlotLog)
	t.eachRow(func(row, lane int) {
		if class := classes.At(row); class < 0 {
			dst[row] = 0
		} else {
			dst[row] = maxima[lane] - *t.element(t.body.x, t.tail.x, lane, int(class)) + logs[lane]
		}
	})
}

// classEntropyGrad writes p − 1 as minus the other classes' share, which keeps its
// digits when the model is sure. Until then, simd.SlotLog holds that share's numerator.
func (t *tile[T]) classEntropyGrad(grad []T, classes *Classes) {
	t.rest(simd.FoldExpRest)
	t.set(simd.SlotWeightLow, 0)
	ties, sum, sumLow, others := t.slot(simd.SlotTies), t.slot(simd.SlotSum), t.slot(simd.SlotSumLow), t.slot(simd.SlotLog)
	weight, weightLow, unlift := t.slot(simd.SlotWeight), t.slot(simd.SlotWeightLow), 1/simd.Lift[T]()
	t.eachRow(func(row, lane int) {
		weight[lane] = grad[row]
		if t.long() {
			t.setRow(simd.SlotWeight, lane, grad[row])
		}
		if class := classes.At(row); class >= 0 {
			own := float64(*t.element(t.body.dst, t.tail.dst, lane, int(class)))
			others[lane] = T(float64(ties[lane]) - own*unlift + (float64(sum[lane])+float64(sumLow[lane]))*unlift)
		}
	})
	t.update(simd.FoldDivide, 0)
	t.fold(simd.FoldShare)
	t.eachRow(func(row, lane int) {
		if class := classes.At(row); class < 0 {
			t.clearRow(lane)
		} else {
			*t.element(t.body.dst, t.tail.dst, lane, int(class)) = -others[lane] * (weight[lane] + weightLow[lane])
		}
	})
}

func (t *tile[T]) clearRow(lane int) {
	if t.long() {
		clear(t.body.dst[lane/t.width*t.Length:][:t.Length])
		clear(t.tail.dst[lane:][:t.width])
		return
	}
	for i := 0; i < t.Length; i++ {
		t.body.dst[i*t.width+lane] = 0
	}
}

func choose[T Float](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
