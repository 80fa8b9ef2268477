package kernel

import "math"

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
	switch threads := threads(args.Size*sizeOf[T](), true); {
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
	all := operands[T]{x: args.X.Data}
	switch op {
	case SoftmaxGrad, LogSoftmaxGrad:
		all.g = args.Grad.Data
	case Entropy, EntropyGrad:
		all.g = args.Factor.Data
	case RowTotal:
		all = operands[T]{g: args.Grad.Data}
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
		if t.compute(op, dst, args); all.dst != nil {
			t.store(dst)
		}
	}
}

func (t *tile[T]) compute(op RowOp, dst []T, args *Args[T]) {
	grad := args.Grad.Data
	scale := func(sign T) { t.eachRow(func(row, lane int) { t.setRow(slotScale, lane, sign*grad[row]) }) }
	switch op {
	case Softmax:
		t.exponentials()
		t.set(slotWeight, 1)
		t.set(slotWeightLow, 0)
		t.update(foldDivide, 0)
		t.fold(foldShare)
	case SoftmaxGrad:
		t.exponentials()
		t.weigh(foldDot)
		t.update(foldDivide, 0)
		t.fold(foldSoftmaxGrad)
	case LogSoftmax:
		t.set(slotScale, 1)
		t.logDenominator()
		t.fold(foldLogShare)
	case EntropyTargetGrad:
		scale(-1)
		t.logDenominator()
		t.fold(foldLogShare)
	case LogSoftmaxGrad:
		t.set(slotScale, 1)
		t.residual()
	case EntropyGrad:
		scale(-1)
		t.residual()
	case Entropy:
		t.logDenominator()
		t.weigh(foldEntropy)
		t.eachRow(func(row, lane int) { dst[row] = t.weight(lane) + 0*t.slot(slotLog)[lane] }) // NaN whatever the target
	case ClassEntropy:
		t.classEntropy(dst, &args.Classes)
	case ClassEntropyGrad:
		t.classEntropyGrad(grad, &args.Classes)
	case RowTotal:
		t.weigh(foldTotal)
		t.eachRow(func(row, lane int) { dst[row] = t.weight(lane) })
	case RowSpread:
		scale(1)
		t.fold(foldSpread)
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
	t.set(slotMax, math.Inf(-1))
	t.fold(foldMax)
	t.merge(mergeMax, slotMax)
}

// exponentials leaves them in dst, and their sum in the state. Each lane's sum
// starts from 1, which Ties takes away again.
func (t *tile[T]) exponentials() {
	t.maxima()
	t.set(slotSum, lift[T]())
	t.set(slotSumLow, 0)
	t.set(slotTies, choose(t.long(), -float64(t.width), -1))
	t.fold(foldExp)
	t.merge(mergeSum, slotSum)
}

// rest runs foldRest or foldExpRest.
func (t *tile[T]) rest(f *fold) {
	t.maxima()
	t.set(slotSum, 0)
	t.set(slotSumLow, 0)
	t.set(slotTies, 0)
	t.fold(f)
	t.merge(mergeSum, slotSum)
	t.merge(mergeCount, slotTies)
}

func (t *tile[T]) logDenominator() {
	t.rest(foldRest)
	t.update(foldLog, 0)
}

// weigh runs a fold that sums into Weight.
func (t *tile[T]) weigh(f *fold) {
	t.set(slotWeight, 0)
	t.set(slotWeightLow, 0)
	t.fold(f)
	t.merge(mergeSum, slotWeight)
}

// weight returns a lane's Weight, whose low part means nothing if it is infinite.
func (t *tile[T]) weight(lane int) T {
	hi := t.slot(slotWeight)[lane]
	return choose(math.Abs(float64(hi)) < math.Inf(1), hi+t.slot(slotWeightLow)[lane], hi)
}

func (t *tile[T]) residual() {
	t.exponentials()
	t.weigh(foldTotal)
	t.update(foldDivide, 0)
	t.fold(foldResidual)
}

func (t *tile[T]) classEntropy(dst []T, classes *Classes) {
	t.logDenominator()
	maxima, logs := t.slot(slotMax), t.slot(slotLog)
	t.eachRow(func(row, lane int) {
		if class := classes.At(row); class < 0 {
			dst[row] = 0
		} else {
			dst[row] = maxima[lane] - *t.element(t.body.x, t.tail.x, lane, int(class)) + logs[lane]
		}
	})
}

// classEntropyGrad writes p − 1 as minus the other classes' share, which keeps its
// digits when the model is sure. Until then, slotLog holds that share's numerator.
func (t *tile[T]) classEntropyGrad(grad []T, classes *Classes) {
	t.rest(foldExpRest)
	t.set(slotWeightLow, 0)
	ties, sum, sumLow, others := t.slot(slotTies), t.slot(slotSum), t.slot(slotSumLow), t.slot(slotLog)
	weight, weightLow, unlift := t.slot(slotWeight), t.slot(slotWeightLow), 1/lift[T]()
	t.eachRow(func(row, lane int) {
		if weight[lane] = grad[row]; t.long() {
			t.setRow(slotWeight, lane, grad[row])
		}
		if class := classes.At(row); class >= 0 {
			own := float64(*t.element(t.body.dst, t.tail.dst, lane, int(class)))
			others[lane] = T(float64(ties[lane]) - own*unlift + (float64(sum[lane])+float64(sumLow[lane]))*unlift)
		}
	})
	t.update(foldDivide, 0)
	t.fold(foldShare)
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
