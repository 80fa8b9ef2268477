package simd

// A spreadRoutine implements [Spread].
type spreadRoutine[T Float] func(dst, src []T, run int)

// SpreadSlack is the number of spare elements that [Spread] needs after its result. The assembly
// stores whole vectors, so it may write past the end of the last run.
const SpreadSlack = 32

// A selectRoutine implements [Select] for n elements that make a multiple of GroupBytes. params
// points to the fill value. The unused arguments give it the layout of a MapRoutine.
type selectRoutine[T Float] func(dst, x *T, keep *byte, _, params *T, n int, _ CacheLevel)

// selectBlocks has no portable routine, because Select's own loop does that work.
var (
	selectBlocks = newDispatch[selectRoutine[float32], selectRoutine[float64]](nil, nil)
	spread       = newDispatch[spreadRoutine[float32], spreadRoutine[float64]](spreadPortable[float32], spreadPortable[float64])
)

// newDispatch returns a dispatch with the given portable routines, which may be nil.
func newDispatch[S routine[float32], D routine[float64]](f32 S, f64 D) *dispatch[S, D] {
	d := new(dispatch[S, D])
	d.setPortable(f32, f64)
	return d
}

func spreadPortable[T Float](dst, src []T, run int) {
	for i := range src {
		fillLoop(dst[i*run:][:run], nil, nil, nil, params[T]{&src[i]})
	}
}

// Spread writes each value of src run times in a row to dst. For example, {1, 2} with a run of 3
// gives {1, 1, 1, 2, 2, 2}. It may overwrite up to SpreadSlack further elements, for which dst must
// have room. src must not be empty.
func Spread[T Float](dst, src []T, run int) {
	routinesFor[T, spreadRoutine[T]](spread)[active](dst, src, run)
}

// Select sets dst[i] to src[i] where keep[i] is 1, and to *fill where keep[i] is 0. dst may be src.
func Select[T Float](dst, src []T, keep []byte, fill *T) {
	done := 0
	if f := routinesFor[T, selectRoutine[T]](selectBlocks)[active]; f != nil && len(dst) > 0 {
		done = len(dst) - len(dst)%(GroupBytes/SizeOf[T]())
		f(&dst[0], &src[0], &keep[0], fill, fill, done, CoreCache)
	}
	for i := done; i < len(dst); i++ {
		dst[i] = choose(keep[i] != 0, src[i], *fill)
	}
}
