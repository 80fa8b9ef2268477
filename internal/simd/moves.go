package simd

type spreadRoutine[T Float] func(dst, src []T, run int)

// SpreadSlack is the room that [Spread] needs past its result.
const SpreadSlack = 32

// A selectRoutine is [Select] for whole groups of GroupBytes, with the fill in params.
type selectRoutine[T Float] func(dst, x *T, keep *byte, _, params *T, n int, _ CacheLevel)

var (
	selectBlocks = newDispatch[selectRoutine[float32], selectRoutine[float64]](nil, nil)
	spread       = newDispatch[spreadRoutine[float32], spreadRoutine[float64]](spreadPortable[float32], spreadPortable[float64])
)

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

// Spread writes each value of src run times to dst, and may overshoot by SpreadSlack
// elements. src is not empty.
func Spread[T Float](dst, src []T, run int) {
	onPaths[T, spreadRoutine[T]](spread)[active](dst, src, run)
}

// Select sets dst to src where keep is 1, and to *fill where it is 0. dst may be src.
func Select[T Float](dst, src []T, keep []byte, fill *T) {
	done := 0
	if f := onPaths[T, selectRoutine[T]](selectBlocks)[active]; f != nil && len(dst) > 0 {
		done = len(dst) - len(dst)%(GroupBytes/SizeOf[T]())
		f(&dst[0], &src[0], &keep[0], fill, fill, done, CoreCache)
	}
	for i := done; i < len(dst); i++ {
		dst[i] = choose(keep[i] != 0, src[i], *fill)
	}
}
