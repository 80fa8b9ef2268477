package simd

import (
	"math"
	"unsafe"
)

// A MapRoutine computes dst[i] from x[i], g[i], a[i] and the parameters, for n
// elements. It may ignore any of its inputs, and an input may be dst itself.
// Calls are many and short, and with pointers their arguments fit in registers.
type MapRoutine[D, T Float] func(dst *D, x, g, a, params *T, n int, level CacheLevel)

// A CacheLevel says where a routine's data is likely to be. It changes no result.
type CacheLevel uint8

// The reaches.
const (
	CoreCache   CacheLevel = iota // in the core's own caches
	SharedCache                   // beyond them, so that it pays to prefetch

	// MainMemory is beyond every cache, so that it pays to write past them. The
	// result must start on a cache line, and a StoreFence must follow.
	MainMemory
)

// A portableLoop is a MapRoutine as Go writes it.
type portableLoop[D, T Float] func(dst []D, x, g, a []T, p params[T])

func (f portableLoop[D, T]) routine() MapRoutine[D, T] {
	return func(dst *D, x, g, a, first *T, n int, _ CacheLevel) {
		f(unsafe.Slice(dst, n), unsafe.Slice(x, n), unsafe.Slice(g, n), unsafe.Slice(a, n), params[T]{first})
	}
}

// MaxParams is the most parameters that a loop has.
const MaxParams = 4

// params are a loop's parameters. A lone one may lie in the caller's slope or bias.
type params[T Float] struct{ first *T }

func (p params[T]) at(i int) T { return *Past(p.first, i) }

// A Loop computes each element of dst. The comment on each says what it makes of its
// inputs x, g and a, and of its parameters.
type Loop struct {
	dispatch[MapRoutine[float32, float32], MapRoutine[float64, float64]]
	uniform *Loop // the same, with its parameter for every element of a
	heavy   bool  // arithmetic, not memory, sets its speed
}

// These list every one, for the tests.
var (
	loops   []*Loop
	sums    []*Sum
	folds   []*Fold
	updates []*Update
)

// NewLoop returns a loop whose routine is f32 on every path. It is for tests.
func NewLoop(f32 MapRoutine[float32, float32]) *Loop {
	l := new(Loop)
	l.setPortable(f32, nil)
	return l
}

func newLoop(f32 portableLoop[float32, float32], f64 portableLoop[float64, float64]) *Loop {
	l := new(Loop)
	l.setPortable(f32.routine(), f64.routine())
	loops = append(loops, l)
	return l
}

func (l *Loop) withUniform(u *Loop) *Loop {
	l.uniform = u
	return l
}

// Uniform returns the loop that takes a parameter for every element of a, or nil.
func (l *Loop) Uniform() *Loop { return l.uniform }

// Heavy reports whether arithmetic, and not memory, sets the loop's speed.
func (l *Loop) Heavy() bool { return l.heavy }

// RoutinesOf returns the routine of l for each path.
func RoutinesOf[T Float](l *Loop) *[PathCount]MapRoutine[T, T] {
	return onPaths[T, MapRoutine[T, T]](&l.dispatch)
}

// choose selects between bits, which compiles to a conditional move. The sign of an
// activation's argument is a coin toss, which a branch would miss half of the time.
func choose[T Float](first bool, a, b T) T {
	if unsafe.Sizeof(a) == 8 {
		bits, other := math.Float64bits(float64(b)), math.Float64bits(float64(a))
		if first {
			bits = other
		}
		return T(math.Float64frombits(bits))
	}
	bits, other := math.Float32bits(float32(b)), math.Float32bits(float32(a))
	if first {
		bits = other
	}
	return T(math.Float32frombits(bits))
}
