package simd

import "unsafe"

// A Slot is one number of a lane's state. Those of one lane are SlotBytes apart.
type Slot int

// A FoldRoutine takes rows one after another. Each has its own width bytes of
// lanes, which take steps times width bytes of dst, x and g in turn. Then the
// data skips some bytes.
type FoldRoutine[T Float] func(dst, x, g, state *T, rows, steps, width, skip int)

// A Fold is one pass over some rows.
type Fold struct {
	dispatch[FoldRoutine[float32], FoldRoutine[float64]]
}

// FoldOf returns the routine of f on the active path.
func FoldOf[T Float](f *Fold) FoldRoutine[T] { return onPaths[T, FoldRoutine[T]](&f.dispatch)[active] }

// The folds. e is e^(x − Max) times lift32 or lift64, which keeps it from being
// subnormal, and D is Sum + Ties without that factor: the softmax's denominator.
// Sum, Weight and Inverse have their low parts in the next slot.
var (
	FoldMax     = newFold(maxLane[float32], maxLane[float64])         // Max = max(Max, x)
	FoldExp     = newFold(expLane[float32], expLane[float64])         // dst = e; Sum += e, from at least the lift
	FoldRest    = newFold(restLane[float32], restLane[float64])       // Ties += 1 where x is Max, else Sum += e
	FoldExpRest = newFold(expRestLane[float32], expRestLane[float64]) // the same, and dst = e
	FoldTotal   = newFold(totalLane[float32], totalLane[float64])     // Weight += g
	FoldDot     = newFold(dotLane[float32], dotLane[float64])         // Weight += e·g
	FoldEntropy = newFold(entropyLane[float32], entropyLane[float64]) // Weight += g·(Max − x + Log), unless g is 0

	FoldDivide = newFold(divideLane[float32], divideLane[float64]) // Inverse = 1/D; Weight /= D
	FoldLog    = newFold(logLane[float32], logLane[float64])       // Log = log D

	FoldShare       = newFold(shareLane[float32], shareLane[float64])             // dst = e·Weight
	FoldSoftmaxGrad = newFold(softmaxGradLane[float32], softmaxGradLane[float64]) // dst = e·Inverse·(g − Weight)
	FoldResidual    = newFold(residualLane[float32], residualLane[float64])       // dst = (g − e·Weight)·Scale
	FoldLogShare    = newFold(logShareLane[float32], logShareLane[float64])       // dst = (x − Max − Log)·Scale
	FoldSpread      = newFold(spreadLane[float32], spreadLane[float64])           // dst = Scale
)

// The merges give each lane of a group the result of all, in the Slot that state points to.
var (
	MergeMax   = newMerge(mergeMaxLane[float32], mergeMaxLane[float64], 1)
	MergeCount = newMerge(mergeCountLane[float32], mergeCountLane[float64], 1)
	MergeSum   = newMerge(mergeSumLane[float32], mergeSumLane[float64], 2)
)

// A lane is the portable view of one lane's state.
type lane[T Float] struct{ first *T }

func (l lane[T]) at(s Slot) *T          { return (*T)(unsafe.Add(unsafe.Pointer(l.first), s*SlotBytes)) }
func (l lane[T]) get(s Slot) float64    { return float64(*l.at(s)) }
func (l lane[T]) set(s Slot, v float64) { *l.at(s) = T(v) }
func (l lane[T]) pair(s Slot) dd        { return dd{l.get(s), l.get(s + 1)} }

func (l lane[T]) setPair(s Slot, v dd) {
	hi := float64(T(v.hi))
	l.set(s, hi)
	l.set(s+1, choose(hi-hi == 0, v.hi-hi+v.lo, 0))
}

func (l lane[T]) add(s Slot, v dd) { l.setPair(s, l.pair(s).add(v)) }

// Lift is the factor that keeps a stored exponential from being subnormal.
func Lift[T Float]() float64 { return choose[float64](isDouble[T](), lift64, lift32) }

// A laneFunc is a fold for one element.
type laneFunc[T Float] func(l lane[T], dst *T, x, g T)

func newFold(f32 laneFunc[float32], f64 laneFunc[float64]) *Fold {
	f := new(Fold)
	f.setPortable(f32.routine(), f64.routine())
	folds = append(folds, f)
	return f
}

func (f laneFunc[T]) routine() FoldRoutine[T] {
	return func(dst, x, g, state *T, rows, steps, width, skip int) {
		lanes, at := width/sizeOf[T](), 0
		for row := 0; row < rows; row++ {
			for step := 0; step < steps; step++ {
				for i := 0; i < lanes; i++ {
					f(lane[T]{past(state, row*lanes+i)}, past(dst, at), *past(x, at), *past(g, at))
					at++
				}
			}
			at += skip / sizeOf[T]()
		}
	}
}

func newMerge(f32 func(into, from lane[float32]), f64 func(into, from lane[float64]), n Slot) *Fold {
	f := new(Fold)
	f.setPortable(mergeRoutine(f32, n), mergeRoutine(f64, n))
	return f
}

func mergeRoutine[T Float](combine func(into, from lane[T]), n Slot) FoldRoutine[T] {
	return func(_, _, _, state *T, rows, _, width, _ int) {
		lanes := GroupBytes / sizeOf[T]()
		for group := 0; group < rows*width/GroupBytes; group++ {
			at := func(i int) lane[T] { return lane[T]{past(state, group*lanes+i)} }
			for half := lanes / 2; half > 0; half /= 2 {
				for i := 0; i < half; i++ {
					combine(at(i), at(i+half))
				}
			}
			for i := 1; i < lanes; i++ {
				for s := Slot(0); s < n; s++ {
					*at(i).at(s) = *at(0).at(s)
				}
			}
		}
	}
}
