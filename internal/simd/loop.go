package simd

import (
	"math"
	"unsafe"
)

// A MapRoutine computes dst[i] from x[i], g[i], a[i] and the parameters, for each i below n.
//
// By convention x is the function's argument, g is the upstream gradient, and a is a second
// operand such as a slope. A routine may ignore any of them, but portable Go needs all to be non-nil.
// An input may be dst itself. D, the type of dst, differs from T only in a [Sum].
//
// The arguments are pointers and not slices because calls are many and short, and pointers
// let all the arguments fit in registers.
type MapRoutine[D, T Float] func(dst *D, x, g, a, params *T, n int, level CacheLevel)

// A CacheLevel says how far from the core a routine's data is likely to be, which the caller
// judges from the size of the whole tensor. The amd64 routines use it to choose between plain
// stores, prefetching and non-temporal stores. The others ignore it. It never changes a result.
type CacheLevel uint8

// The cache levels, nearest first. The assembly relies on their numeric values.
const (
	// CoreCache is for data that fits the core's own caches, where a prefetch would be wasted work.
	CoreCache CacheLevel = iota

	// SharedCache is for data that fits only the cache that the cores share. Routines prefetch it.
	SharedCache

	// MainMemory is for data that fits no cache. Routines prefetch x and g, and write dst with
	// non-temporal stores, which bypass the cache and so avoid reading each line before it is
	// written. dst must be aligned to a cache line, and the caller must call [StoreFence] afterwards.
	// A [Sum] reads dst anyway, so it keeps to plain stores.
	MainMemory
)

// A portableLoop is a MapRoutine written with slices, which all have the same length.
type portableLoop[D, T Float] func(dst []D, x, g, a []T, p params[T])

// routine wraps f in the signature that the assembly has.
func (f portableLoop[D, T]) routine() MapRoutine[D, T] {
	return func(dst *D, x, g, a, first *T, n int, _ CacheLevel) {
		f(unsafe.Slice(dst, n), unsafe.Slice(x, n), unsafe.Slice(g, n), unsafe.Slice(a, n), params[T]{first})
	}
}

// MaxParams is the largest number of scalar parameters that a loop takes.
const MaxParams = 4

// params points to a loop's scalar parameters, which comments call p0 to p3. It is not a pointer to
// an array, because a single parameter may be an element of the caller's slope or bias tensor.
type params[T Float] struct{ first *T }

// at returns parameter number i.
func (p params[T]) at(i int) T { return *Past(p.first, i) }

// A Loop is an elementwise function, with a [MapRoutine] for each dtype and path. The comment on
// each Loop gives dst[i] in terms of the inputs x, g and a, and of the parameters p0 to p3.
type Loop struct {
	dispatch[MapRoutine[float32, float32], MapRoutine[float64, float64]]
	uniform *Loop // see Uniform
	heavy   bool  // see Heavy
}

// newLoop, newSum, newFold and newUpdate record what they make in these lists, so that the tests check all of it.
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

// newLoop returns a loop with the given portable routines. Generated code adds the assembly.
func newLoop(f32 portableLoop[float32, float32], f64 portableLoop[float64, float64]) *Loop {
	l := new(Loop)
	l.setPortable(f32.routine(), f64.routine())
	loops = append(loops, l)
	return l
}

// withUniform sets the loop that Uniform returns, and returns l.
func (l *Loop) withUniform(u *Loop) *Loop {
	l.uniform = u
	return l
}

// Uniform returns the variant of l for an input a whose elements are all equal, or nil if there is
// none. The variant takes that value as p0. For example, Add is x + a, and its variant Shift is x + p0.
func (l *Loop) Uniform() *Loop { return l.uniform }

// Heavy reports whether the loop is compute-bound, as an exponential is, and not memory-bound.
// Such a loop gains from more threads on a smaller tensor.
func (l *Loop) Heavy() bool { return l.heavy }

// RoutinesOf returns the routine of l for each path.
func RoutinesOf[T Float](l *Loop) *[PathCount]MapRoutine[T, T] {
	return routinesFor[T, MapRoutine[T, T]](&l.dispatch)
}

// choose returns a if first is true, and b otherwise. It selects between the numbers' bits, because
// Go compiles that to a conditional move and not to a branch. The sign of an activation's argument
// is close to random, so a branch on it would be mispredicted half of the time.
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
