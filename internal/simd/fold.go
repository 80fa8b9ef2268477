package simd

// A Slot is one number of a row's state. The states of neighbouring rows are neighbours,
// and the slots of one row are SlotBytes apart.
type Slot int

// A Fold is one pass over some rows. It may write dst, and add to totals in each row's state.
type Fold struct {
	across dispatch[acrossRoutine[float32], acrossRoutine[float64]]
	along  dispatch[alongRoutine[float32], alongRoutine[float64]]
}

// An Update changes each row's state, and reads no element.
type Update struct {
	across dispatch[acrossRoutine[float32], acrossRoutine[float64]]
}

type (
	acrossRoutine[T Float] func(dst, x, g, state *T, length, widthBytes int, ahead Ahead)
	alongRoutine[T Float]  func(dst, x, g, state, fresh *T, rows, length int, ahead Ahead, next *T)
)

// The folds. e is e^(x − Max), times the [Lift] and a factor between 0.7 and 1.42 that is the
// row's own. D is the sum of every e, without the lift. Sum, Weight and Inverse have their
// low parts in the next slot. A fold that adds every e needs Sum to start from the lift.
var (
	FoldMax      = newFold(maxLane[float32], maxLane[float64])           // Max = max(Max, x)
	FoldExp      = newFold(expLane[float32], expLane[float64])           // dst = e; Sum += e
	FoldExpDot   = newFold(expDotLane[float32], expDotLane[float64])     // the same, and Weight += e·g unless x is −Inf
	FoldExpTotal = newFold(expTotalLane[float32], expTotalLane[float64]) // the same, and Weight += g
	FoldRest     = newFold(restLane[float32], restLane[float64])         // Ties += 1 where x is Max, else Sum += e
	FoldDot      = newFold(dotLane[float32], dotLane[float64])           // x stands for e; as FoldExpDot; TermSizes += |x·g|; LostGrad = max(LostGrad, 1 + |g|) where x is not a normal number
	FoldTotal    = newFold(totalLane[float32], totalLane[float64])       // Weight += g
	FoldEntropy  = newFold(entropyLane[float32], entropyLane[float64])   // Weight += g·(Max − x + Log), unless g is 0

	FoldNormalize      = newFold(normalizeLane[float32], normalizeLane[float64])           // dst = g·Weight, given e for g
	FoldShare          = newFold(shareLane[float32], shareLane[float64])                   // dst = e·Weight
	FoldSoftmaxGrad    = newFold(softmaxGradLane[float32], softmaxGradLane[float64])       // dst = e·Inverse·(g − Weight), without g where e is 0
	FoldCentred        = newFold(centredLane[float32], centredLane[float64])               // dst = x·(g − Weight); Peak = max(Peak, about |dst|)
	FoldResidual       = newFold(residualLane[float32], residualLane[float64])             // dst = (g − e·Weight)·Scale
	FoldLogShare       = newFold(logShareLane[float32], logShareLane[float64])             // dst = x − Max − Log
	FoldScaledLogShare = newFold(scaledLogShareLane[float32], scaledLogShareLane[float64]) // the same, times Scale
	FoldSpread         = newFold(spreadLane[float32], spreadLane[float64])                 // dst = Scale
)

// The updates.
var (
	UpdateBegin     = newUpdate(beginLane[float32], beginLane[float64])         // readies a row that has its Max for FoldExp
	UpdateBeginRest = newUpdate(beginRestLane[float32], beginRestLane[float64]) // the same for FoldRest
	UpdateInvert    = newUpdate(invertLane[float32], invertLane[float64])       // Weight = 1/(D·lift)
	UpdateDivide    = newUpdate(divideLane[float32], divideLane[float64])       // Inverse = 1/D; Weight /= D
	UpdateShareOut  = newUpdate(shareOutLane[float32], shareOutLane[float64])   // Log = −Scale·Weight/D, without the lift; Weight = Scale/D
	UpdateLog       = newUpdate(logLane[float32], logLane[float64])             // Log = log Σ e^(x − Max), after FoldRest
)

// These folds do the three passes of an op at once, each on different rows, so that the passes that
// wait for memory overlap the one that computes. They go only [Along] rows, and have no portable routine.
// Each also sets NextMax = max(NextMax, next), and requires Shift to be 0.
var (
	OverlappedSoftmax    = new(Fold) // FoldNormalize from g to dst, and then FoldExp from x to g
	OverlappedLogSoftmax = new(Fold) // FoldLogShare from g to dst, with LastMax for Max, and FoldRest of x

	// Between two such folds, these updates finish the rows of x and begin the next rows.
	// They move Max to LastMax and NextMax to Max.
	AdvanceSoftmax    = new(Update) // UpdateInvert, and then UpdateBegin
	AdvanceLogSoftmax = new(Update) // UpdateLog, and then UpdateBeginRest
)

// These loops do all the folds of one short row, with the bits of [Across]. They have no portable routine.
var (
	ShortSoftmax    = new(Loop)
	ShortLogSoftmax = new(Loop)
)

// Lift is the factor that keeps a stored exponential from being subnormal.
func Lift[T Float]() float64 { return choose[float64](IsDouble[T](), lift64, lift32) }

// Rows point to the first elements of what a fold works on. Dst may be X.
type Rows[T Float] struct {
	Dst, X, G, State *T
	Next             *T // only for the overlapped folds
	Ahead            Ahead
}

// Ahead is a hint. It has the distances in bytes from X to the memory that the next rows
// will need, of which a slow fold fetches as much as it works on. Any values are safe,
// and an X of 0 turns the prefetching off.
type Ahead struct{ X, Dst, G uintptr }

// Across runs f over rows that lie side by side: element i of row j is at i·count + j.
// On a vector path, the count is whole groups of GroupBytes. Each row is summed in order.
func Across[T Float](f *Fold, in *Rows[T], count, length int) {
	onPaths[T, acrossRoutine[T]](&f.across)[active](in.Dst, in.X, in.G, in.State, length, count*SizeOf[T](), in.Ahead)
}

// Along runs f over rows that lie one after another, of at least GroupBytes and at most MaxAlong
// elements. The length alone fixes the order of a row's sum.
func Along[T Float](f *Fold, in *Rows[T], count, length int) {
	fresh := &(*ForDtype[*[]T](&freshLanes32, &freshLanes64))[length%(laneBytes/SizeOf[T]())]
	onPaths[T, alongRoutine[T]](&f.along)[active](in.Dst, in.X, in.G, in.State, fresh, count, length, in.Ahead, in.Next)
}

// From index n on, these have a line of lanes whose last n are positive.
var freshLanes32, freshLanes64 = freshLanes[float32](), freshLanes[float64]()

func freshLanes[T Float]() []T {
	lanes := make([]T, 2*laneBytes/SizeOf[T]())
	for i := len(lanes) / 2; i < len(lanes); i++ {
		lanes[i] = 1
	}
	return lanes
}

// RunUpdate runs u on the states of some rows, whose count is as for [Across].
func RunUpdate[T Float](u *Update, state *T, count int) {
	onPaths[T, acrossRoutine[T]](&u.across)[active](state, state, state, state, 1, count*SizeOf[T](), Ahead{})
}

// A laneFunc is a fold for one element.
type laneFunc[T Float] func(l lane[T], dst *T, x, g T)

func newFold(f32 laneFunc[float32], f64 laneFunc[float64]) *Fold {
	f := new(Fold)
	f.across.setPortable(f32.across, f64.across)
	f.along.setPortable(f32.along, f64.along)
	folds = append(folds, f)
	return f
}

func newUpdate(f32 laneFunc[float32], f64 laneFunc[float64]) *Update {
	u := new(Update)
	u.across.setPortable(f32.across, f64.across)
	updates = append(updates, u)
	return u
}

func (f laneFunc[T]) across(dst, x, g, state *T, length, widthBytes int, _ Ahead) {
	count := widthBytes / SizeOf[T]()
	for at := 0; at < length*count; {
		for row := 0; row < count; row, at = row+1, at+1 {
			f(lane[T]{first: Past(state, row)}, Past(dst, at), *Past(x, at), *Past(g, at))
		}
	}
}

func (f laneFunc[T]) along(dst, x, g, state, _ *T, rows, length int, _ Ahead, _ *T) {
	for row := 0; row < rows; row++ {
		for at := row * length; at < (row+1)*length; at++ {
			f(lane[T]{first: Past(state, row)}, Past(dst, at), *Past(x, at), *Past(g, at))
		}
	}
}
