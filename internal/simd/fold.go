package simd

// This file declares the folds and updates, from which package kernel builds softmax, log-softmax,
// the cross-entropies and their gradients. fold_portable.go has their portable code, and
// internal/asmgen has the recipes of their assembly.
//
// # A row's state
//
// These ops work on the rows of a matrix, and make several passes over each row. What one pass
// leaves for the next, such as the row's maximum, is the row's state: a few numbers, each in a named
// slot. A fold is one pass. It visits every element, may write dst, and may accumulate into slots.
// An update computes slots from other slots between two folds, once for each row.
//
// The comments below drop the prefix Slot from the slots' names. The next section defines the lift, D and k.
//
//	Max        the largest x
//	Sum        the sum of the exponentials, which starts at the lift except for FoldRest
//	Ties       the number of elements that equal Max
//	Weight     a second sum, such as Σ g; an update then leaves in it a number that the last fold needs
//	Inverse    1/D, where D is the softmax's denominator
//	Log        log Σ exp(x − Max); UpdateShareOut reuses the slot for a gradient
//	Scale      a factor that the caller sets, such as the upstream gradient of the row's loss
//	NextMax    the maximum of the next row in the pipeline of an overlapped fold
//	LastMax    the maximum of the previous row in that pipeline
//	LostGrad, TermSizes, Peak
//	           measures of the error in a gradient; see FoldDot and FoldCentred
//	Shift      what the assembly subtracts from x: Max if that is far from 0, and otherwise 0
//	Rounder    the constant that the assembly adds to round x/ln 2; it also scales the result by lift/2^k
//	Floor      the lower bound to which the assembly clamps x − Shift
//
// Sum, Weight and Inverse have twice the dtype's precision. Each is the unevaluated sum of its own
// slot and the next, which is SumLow, WeightLow or InverseLow. Sums into them are compensated.
//
// In the names of folds and updates, a share is an element's probability, and the rest of a row is
// the elements below its maximum.
//
// # The lift
//
// exp(x − Max) can be subnormal. It would then lose digits, and be slow on some CPUs. So the folds
// multiply every exponential by a large power of 2, the [Lift], and divide that out last. Below,
// e is an element's lifted exponential, and D is the softmax's denominator:
//
//	e = lift·c·exp(x − Max)    and    D = Σ e/lift,
//
// so that an element's probability is e/(lift·D). The factor c is the same for a whole row, so it
// cancels in a probability. UpdateLog divides it out of Log.
//
// c is 1, except in the assembly of FoldExp and FoldRest. That assembly does not subtract Max from each x.
// It computes exp(x)/2^k, where 2^k is the power of 2 nearest to exp(Max), so c = exp(Max)/2^k lies between
// 0.7 and 1.42. This would lose digits if Max is far from 0: from ±256 in float32, and ±2048 in float64.
// For such a row, Shift is Max and k is 0.
//
// A fold that adds up every e needs Sum to start at the lift and not at 0. No term then has a larger
// exponent than the running sum, which allows a cheaper compensated addition. The updates take that
// first term out again.
//
// # An example
//
// The softmax of the row x = (1, 2, 3) takes these steps, shown with c = 1:
//
//	the caller     Max = −Inf
//	FoldMax        Max = 3
//	UpdateBegin    Sum = lift
//	FoldExp        dst = lift·(0.135, 0.368, 1), and Sum = lift·(1 + 1.503)
//	UpdateInvert   Weight = 1/(lift·1.503)
//	FoldNormalize  dst = (0.090, 0.245, 0.665), with g pointing at dst

// A Slot names one number of a row's state. The states of many rows are stored slot by slot, so that
// a vector can load one slot of consecutive rows: slot s of row j is j elements past byte s·SlotBytes.
type Slot int

// A Fold is one pass over the elements of some rows. It may write dst, and accumulate into each row's
// state. It has a routine for each of two layouts, which [Across] and [Along] run.
type Fold struct {
	across dispatch[acrossRoutine[float32], acrossRoutine[float64]]
	along  dispatch[alongRoutine[float32], alongRoutine[float64]]
}

// An Update computes some slots of each row's state from others. It reads none of the row's elements.
type Update struct {
	across dispatch[acrossRoutine[float32], acrossRoutine[float64]]
}

// These are the signatures of the routines behind [Across] and [Along].
type (
	acrossRoutine[T Float] func(dst, x, g, state *T, length, widthBytes int, ahead Ahead)
	alongRoutine[T Float]  func(dst, x, g, state, tailMask *T, rows, length int, ahead Ahead, next *T)
)

// The folds that accumulate a row's maximum and its sums. The caller or an update must first
// initialize each slot that a fold accumulates into.
var (
	// FoldMax finds the row's maximum: Max = max(Max, x).
	FoldMax = newFold(foldMax[float32], foldMax[float64])

	// FoldExp writes the exponentials and adds them up: dst = e, and Sum += e. It follows UpdateBegin.
	FoldExp = newFold(foldExp[float32], foldExp[float64])

	// FoldExpDot is the first pass of the softmax's gradient: dst = e, Sum += e, and Weight += g·e/lift.
	// It ignores g where x is −Inf, so that an infinite g at a masked element cannot make the row NaN.
	FoldExpDot = newFold(foldExpDot[float32], foldExpDot[float64])

	// FoldExpTotal is the first pass of the gradients of log-softmax and the cross-entropy:
	// dst = e, Sum += e, and Weight += g.
	FoldExpTotal = newFold(foldExpTotal[float32], foldExpTotal[float64])

	// FoldRest sums the exponentials for log-softmax: Ties += 1 where x is Max, and Sum += e elsewhere.
	// Keeping the maxima apart preserves the digits of a sum that is tiny beside them, and so the digits
	// of a log-probability near 0. It follows UpdateBeginRest, and does not write dst.
	FoldRest = newFold(foldRest[float32], foldRest[float64])

	// FoldDot replaces FoldExpDot when x holds the softmax's probabilities and not the logits:
	// Sum += lift·x, and Weight += x·g. It does not write dst.
	//
	// It also records what the caller needs to judge whether those rounded probabilities are accurate
	// enough: TermSizes += |x·g| and, where x is subnormal or 0, LostGrad = max(LostGrad, 1 + |g|).
	FoldDot = newFold(foldDot[float32], foldDot[float64])

	// FoldTotal adds up g: Weight += g.
	FoldTotal = newFold(foldTotal[float32], foldTotal[float64])

	// FoldEntropy adds up the cross-entropy with the target g: Weight += g·(Max − x + Log). It skips
	// the elements where g is 0, whose x may be −Inf. It follows UpdateLog.
	FoldEntropy = newFold(foldEntropy[float32], foldEntropy[float64])
)

// The folds that write an op's result, once the row's state is complete.
var (
	// FoldNormalize turns exponentials into probabilities: dst = g·Weight, where g holds e.
	// It follows UpdateInvert.
	FoldNormalize = newFold(foldNormalize[float32], foldNormalize[float64])

	// FoldShare turns the exponentials in dst into probabilities times Scale: dst = Weight·e/lift.
	// It follows UpdateShareOut.
	FoldShare = newFold(foldShare[float32], foldShare[float64])

	// FoldSoftmaxGrad turns the exponentials in dst into the softmax's gradient:
	// dst = Inverse·(g − Weight)·e/lift. It takes g as 0 where e is 0. It follows FoldExpDot and
	// UpdateDivide, which leave the mean of g under the softmax in Weight.
	FoldSoftmaxGrad = newFold(foldSoftmaxGrad[float32], foldSoftmaxGrad[float64])

	// FoldCentred computes the softmax's gradient from the probabilities in x: dst = x·(g − Weight).
	// It also raises Peak to about the largest |dst|. It follows FoldDot and UpdateDivide.
	FoldCentred = newFold(foldCentred[float32], foldCentred[float64])

	// FoldResidual turns the exponentials in dst into the gradient of log-softmax, times Scale:
	// dst = (g − Weight·e/lift)·Scale. It follows FoldExpTotal and UpdateDivide.
	FoldResidual = newFold(foldResidual[float32], foldResidual[float64])

	// FoldLogShare writes the log-probabilities: dst = x − Max − Log. It follows UpdateLog.
	FoldLogShare = newFold(foldLogShare[float32], foldLogShare[float64])

	// FoldScaledLogShare is dst = Scale·(x − Max − Log). The product is right even where x − Max
	// alone would overflow. It follows UpdateLog.
	FoldScaledLogShare = newFold(foldScaledLogShare[float32], foldScaledLogShare[float64])

	// FoldSpread broadcasts a number along its row: dst = Scale.
	FoldSpread = newFold(foldSpread[float32], foldSpread[float64])
)

// The updates.
var (
	// UpdateBegin prepares a row for FoldExp, once Max is known. It sets Sum to the lift.
	// In assembly it also derives Shift, Rounder and Floor from Max.
	UpdateBegin = newUpdate(updateBegin[float32], updateBegin[float64])

	// UpdateBeginRest is UpdateBegin for FoldRest. It sets Sum and Ties to 0.
	UpdateBeginRest = newUpdate(updateBeginRest[float32], updateBeginRest[float64])

	// UpdateInvert prepares a row for FoldNormalize: Weight = 1/(lift·D).
	UpdateInvert = newUpdate(updateInvert[float32], updateInvert[float64])

	// UpdateDivide prepares a row for a gradient's last fold: Inverse = 1/D, and Weight = Weight/D.
	UpdateDivide = newUpdate(updateDivide[float32], updateDivide[float64])

	// UpdateShareOut prepares the gradient of the cross-entropy with a class label. Weight must hold the
	// sum of e over the other classes. The update sets Log = −Scale·Weight/(lift·D), which is the gradient
	// Scale·(p − 1) at the label without its cancellation. It then sets Weight = Scale/D for FoldShare.
	UpdateShareOut = newUpdate(updateShareOut[float32], updateShareOut[float64])

	// UpdateLog follows FoldRest, and computes Log = log Σ exp(x − Max) from Sum and Ties.
	UpdateLog = newUpdate(updateLog[float32], updateLog[float64])
)

// The overlapped folds are the body of a software pipeline. Each does all three passes of an op at once:
// it writes the results of the previous rows, sums the exponentials of the current rows, and finds the
// maxima of the next rows with NextMax = max(NextMax, next). The two passes that wait for memory then
// overlap the one that computes.
//
// These folds run only with [Along], and require Shift to be 0. Neither they nor their updates have
// a portable routine.
var (
	// OverlappedSoftmax does FoldNormalize from g to dst. It then does FoldExp from x to g, so g
	// carries the exponentials from one step to the next.
	OverlappedSoftmax = new(Fold)

	// OverlappedLogSoftmax does FoldLogShare from g to dst, with LastMax in place of Max, and
	// FoldRest on x. g holds the logits of the previous rows.
	OverlappedLogSoftmax = new(Fold)

	// AdvanceSoftmax moves the pipeline on by one step. It does UpdateInvert for the current rows, moves
	// Max to LastMax and NextMax to Max, resets NextMax to −Inf, and does UpdateBegin for the next rows.
	AdvanceSoftmax = new(Update)

	// AdvanceLogSoftmax is AdvanceSoftmax with UpdateLog and UpdateBeginRest as its two updates.
	AdvanceLogSoftmax = new(Update)
)

// These loops run all the folds and updates of an op on the single row x, one element at a time. They
// are for a few short rows, for which [Across] would leave most lanes idle, and they give the same bits
// as Across. They have a Loop's signature, but are not elementwise. ShortSoftmax needs g to point at dst.
// Neither has a portable routine.
var (
	ShortSoftmax    = new(Loop)
	ShortLogSoftmax = new(Loop)
)

// Lift returns the power of 2 by which the folds multiply each exponential, to keep it from being subnormal.
func Lift[T Float]() float64 { return choose[float64](IsDouble[T](), lift64, lift32) }

// Rows holds the arguments of a fold: pointers to the first element of each matrix, and to the
// first row's state. Dst may be the same as X.
type Rows[T Float] struct {
	Dst, X, G, State *T
	Next             *T // the logits of the next rows, which only the overlapped folds read
	Ahead            Ahead
}

// Ahead tells a fold what to prefetch. Each field is the distance in bytes from Rows.X to the memory
// that later rows will need of that matrix. Only the compute-bound folds prefetch, and they fetch as
// many bytes as they process. Any values are safe, and an X of 0 turns prefetching off.
type Ahead struct{ X, Dst, G uintptr }

// Across runs f over count rows that are interleaved: element i of row j is at index i·count + j.
// Each row takes one lane, which suits short rows, and its elements are added in order. On a vector
// path, count elements must make a multiple of GroupBytes.
func Across[T Float](f *Fold, in *Rows[T], count, length int) {
	routinesFor[T, acrossRoutine[T]](&f.across)[active](in.Dst, in.X, in.G, in.State, length, count*SizeOf[T](), in.Ahead)
}

// Along runs f over count contiguous rows: element i of row j is at index j·length + i. All lanes work
// on one row, which suits long rows. A row must have at least GroupBytes bytes, and at most MaxAlong
// elements. On every vector path, the order of a row's additions depends only on its length.
func Along[T Float](f *Fold, in *Rows[T], count, length int) {
	tailMask := &(*ForDtype[*[]T](&tailMasks32, &tailMasks64))[length%(lineBytes/SizeOf[T]())]
	routinesFor[T, alongRoutine[T]](&f.along)[active](in.Dst, in.X, in.G, in.State, tailMask, count, length, in.Ahead, in.Next)
}

// The assembly of Along reads a row in lines of lineBytes bytes: one AVX-512 vector, or several narrower
// ones. If n elements are left over, it loads a line that ends where the row does, and must count only the
// last n elements of that line. The line that starts at index n of these slices is the mask for that:
// zeros, followed by n ones.
var tailMasks32, tailMasks64 = tailMasks[float32](), tailMasks[float64]()

// tailMasks returns a line of zeros followed by a line of ones.
func tailMasks[T Float]() []T {
	lanes := make([]T, 2*lineBytes/SizeOf[T]())
	for i := len(lanes) / 2; i < len(lanes); i++ {
		lanes[i] = 1
	}
	return lanes
}

// RunUpdate runs u on the states of count rows. As for [Across], count elements must make a multiple
// of GroupBytes on a vector path.
func RunUpdate[T Float](u *Update, state *T, count int) {
	routinesFor[T, acrossRoutine[T]](&u.across)[active](state, state, state, state, 1, count*SizeOf[T](), Ahead{})
}

// An elementFunc is the portable code of a fold: what it does with one element of a row. An update
// is written as a fold over rows of one element, which it ignores.
type elementFunc[T Float] func(row rowState[T], dst *T, x, g T)

// newFold returns a fold with the given portable code. Generated code adds the assembly.
func newFold(f32 elementFunc[float32], f64 elementFunc[float64]) *Fold {
	f := new(Fold)
	f.across.setPortable(f32.across, f64.across)
	f.along.setPortable(f32.along, f64.along)
	folds = append(folds, f)
	return f
}

// newUpdate returns an update with the given portable code. Generated code adds the assembly.
func newUpdate(f32 elementFunc[float32], f64 elementFunc[float64]) *Update {
	u := new(Update)
	u.across.setPortable(f32.across, f64.across)
	updates = append(updates, u)
	return u
}

// across is the portable acrossRoutine.
func (f elementFunc[T]) across(dst, x, g, state *T, length, widthBytes int, _ Ahead) {
	count := widthBytes / SizeOf[T]()
	for at := 0; at < length*count; {
		for row := 0; row < count; row, at = row+1, at+1 {
			f(rowState[T]{first: Past(state, row)}, Past(dst, at), *Past(x, at), *Past(g, at))
		}
	}
}

// along is the portable alongRoutine.
func (f elementFunc[T]) along(dst, x, g, state, _ *T, rows, length int, _ Ahead, _ *T) {
	for row := 0; row < rows; row++ {
		for at := row * length; at < (row+1)*length; at++ {
			f(rowState[T]{first: Past(state, row)}, Past(dst, at), *Past(x, at), *Past(g, at))
		}
	}
}
