package simd

// A Sum adds a term for each element to the same element of dst, which is float64 for either dtype.
// It never adds one lane to another, so the totals have the same bits on every path.
type Sum struct {
	dispatch[MapRoutine[float64, float32], MapRoutine[float64, float64]]
}

// newSum returns a Sum with the given portable routines. Generated code adds the assembly.
func newSum(f32 portableLoop[float64, float32], f64 portableLoop[float64, float64]) *Sum {
	s := new(Sum)
	s.setPortable(f32.routine(), f64.routine())
	sums = append(sums, s)
	return s
}

// SumsOf returns the routine of s for each path.
func SumsOf[T Float](s *Sum) *[PathCount]MapRoutine[float64, T] {
	return routinesFor[T, MapRoutine[float64, T]](&s.dispatch)
}

// Total is dst[i] += x[i].
var Total = newSum(addTo[float32], addTo[float64])

func addTo[T Float](dst []float64, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] += float64(x[i])
	}
}

// Dot is dst[i] += x[i]·g[i].
var Dot = newSum(dot[float32], dot[float64])

func dot[T Float](dst []float64, x, g, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] += float64(float64(x[i]) * float64(g[i])) // The outer conversion forbids a fused multiply-add.
	}
}
