package kernel

import "unsafe"

// A slot is one number of a lane's state. Those of one lane are slotBytes apart.
type slot int

// A foldRoutine takes rows one after another. Each has its own width bytes of
// lanes, which take steps times width bytes of dst, x and g in turn. Then the
// data skips some bytes.
type foldRoutine[T Float] func(dst, x, g, state *T, rows, steps, width, skip int)

// A fold is one pass of a [RowOp] over a tile.
type fold struct {
	dispatch[foldRoutine[float32], foldRoutine[float64]]
}

// The folds. e is e^(x − Max) times lift32 or lift64, which keeps it from being
// subnormal, and D is Sum + Ties without that factor: the softmax's denominator.
// Sum, Weight and Inverse have their low parts in the next slot.
var (
	foldMax     = newFold(maxLane[float32], maxLane[float64])         // Max = max(Max, x)
	foldExp     = newFold(expLane[float32], expLane[float64])         // dst = e; Sum += e, from at least the lift
	foldRest    = newFold(restLane[float32], restLane[float64])       // Ties += 1 where x is Max, else Sum += e
	foldExpRest = newFold(expRestLane[float32], expRestLane[float64]) // the same, and dst = e
	foldTotal   = newFold(totalLane[float32], totalLane[float64])     // Weight += g
	foldDot     = newFold(dotLane[float32], dotLane[float64])         // Weight += e·g
	foldEntropy = newFold(entropyLane[float32], entropyLane[float64]) // Weight += g·(Max − x + Log), unless g is 0

	foldDivide = newFold(divideLane[float32], divideLane[float64]) // Inverse = 1/D; Weight /= D
	foldLog    = newFold(logLane[float32], logLane[float64])       // Log = log D

	foldShare       = newFold(shareLane[float32], shareLane[float64])             // dst = e·Weight
	foldSoftmaxGrad = newFold(softmaxGradLane[float32], softmaxGradLane[float64]) // dst = e·Inverse·(g − Weight)
	foldResidual    = newFold(residualLane[float32], residualLane[float64])       // dst = (g − e·Weight)·Scale
	foldLogShare    = newFold(logShareLane[float32], logShareLane[float64])       // dst = (x − Max − Log)·Scale
	foldSpread      = newFold(spreadLane[float32], spreadLane[float64])           // dst = Scale
)

// The merges give each lane of a group the result of all, in the slot that state points to.
var (
	mergeMax   = newMerge(mergeMaxLane[float32], mergeMaxLane[float64], 1)
	mergeCount = newMerge(mergeCountLane[float32], mergeCountLane[float64], 1)
	mergeSum   = newMerge(mergeSumLane[float32], mergeSumLane[float64], 2)
)

// A lane is the portable view of one lane's state.
type lane[T Float] struct{ first *T }

func (l lane[T]) at(s slot) *T          { return (*T)(unsafe.Add(unsafe.Pointer(l.first), s*slotBytes)) }
func (l lane[T]) get(s slot) float64    { return float64(*l.at(s)) }
func (l lane[T]) set(s slot, v float64) { *l.at(s) = T(v) }
func (l lane[T]) pair(s slot) dd        { return dd{l.get(s), l.get(s + 1)} }

func (l lane[T]) setPair(s slot, v dd) {
	hi := float64(T(v.hi))
	l.set(s, hi)
	l.set(s+1, choose(hi-hi == 0, v.hi-hi+v.lo, 0))
}

func (l lane[T]) add(s slot, v dd) { l.setPair(s, l.pair(s).add(v)) }

func lift[T Float]() float64 { return choose[float64](isDouble[T](), lift64, lift32) }

// A laneFunc is a fold for one element.
type laneFunc[T Float] func(l lane[T], dst *T, x, g T)

func newFold(f32 laneFunc[float32], f64 laneFunc[float64]) *fold {
	f := new(fold)
	f.setPortable(f32.routine(), f64.routine())
	folds = append(folds, f)
	return f
}

func (f laneFunc[T]) routine() foldRoutine[T] {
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

func newMerge(f32 func(into, from lane[float32]), f64 func(into, from lane[float64]), n slot) *fold {
	f := new(fold)
	f.setPortable(mergeRoutine(f32, n), mergeRoutine(f64, n))
	return f
}

func mergeRoutine[T Float](combine func(into, from lane[T]), n slot) foldRoutine[T] {
	return func(_, _, _, state *T, rows, _, width, _ int) {
		lanes := groupBytes / sizeOf[T]()
		for group := 0; group < rows*width/groupBytes; group++ {
			at := func(i int) lane[T] { return lane[T]{past(state, group*lanes+i)} }
			for half := lanes / 2; half > 0; half /= 2 {
				for i := 0; i < half; i++ {
					combine(at(i), at(i+half))
				}
			}
			for i := 1; i < lanes; i++ {
				for s := slot(0); s < n; s++ {
					*at(i).at(s) = *at(0).at(s)
				}
			}
		}
	}
}
