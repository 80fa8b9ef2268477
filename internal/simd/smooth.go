package simd

import "math"

// This file builds the portable loop of a smooth function from two scalar forms of it.
//
// The extended form computes with the extra precision and range of extended.go. It is accurate
// for every input in either dtype, but slow. The fast form, from fast.go, uses ordinary float64
// arithmetic. That is precise enough for any finite float32 and, for some functions, for a float64
// of moderate size. The loop chooses between the two forms for each element.

// An extendedForm returns y(x), where y is the function or, in a gradient's loop, its derivative.
// The result is not yet rounded to float64's range, so a large g can still rescue a tiny y(x).
type extendedForm func(x float64, p scalarParams) scaled

// A fastForm returns g·y(x). In the loop of a function's value, g is 1.
type fastForm func(x, g float64, p scalarParams) float64

// scalarParams holds a loop's parameters p0, p1 and p2 as float64.
type scalarParams struct{ first, second, third float64 }

// fastLimit is the largest |x| for which a float64 loop uses its fast form. Up to there, e^±2x
// neither overflows nor becomes subnormal.
const fastLimit = 300

// valueLoop returns the loop dst = y(x), and gradLoop returns the loop dst = g·y(x). f32 and f64
// are the fast forms for the two dtypes. Where one is nil, every element takes the extended form.
func valueLoop(f32, f64 fastForm, y extendedForm) *Loop { return smoothLoop(f32, f64, y, false) }
func gradLoop(f32, f64 fastForm, y extendedForm) *Loop  { return smoothLoop(f32, f64, y, true) }

// smoothLoop implements valueLoop and gradLoop.
func smoothLoop(f32, f64 fastForm, y extendedForm, readsG bool) *Loop {
	l := newLoop(smooth[float32](f32, y, readsG), smooth[float64](f64, y, readsG))
	l.heavy = true
	return l
}

// smooth returns the portable routine for one dtype. It takes 64 elements at a time, and converts
// them to and from float64 in separate loops. On amd64 a conversion depends on the previous contents
// of its destination register, so in a single loop each element would wait for the one before it.
func smooth[T Float](f fastForm, y extendedForm, readsG bool) portableLoop[T, T] {
	// The fast form takes |x| ≤ limit. No x passes a limit of −1, and NaN and ±Inf pass none.
	limit := choose(f == nil, -1, choose[float64](IsDouble[T](), fastLimit, math.MaxFloat32))
	return func(dst, x, g, _ []T, p params[T]) {
		wide := scalarParams{first: float64(p.at(0)), second: float64(p.at(1)), third: float64(p.at(2))}
		var xs, gs [64]float64
		for at := 0; at < len(dst); at += len(xs) {
			n := min(len(xs), len(dst)-at)
			for i, v := range x[at : at+n] {
				xs[i], gs[i] = float64(v), 1
			}
			for i := 0; i < n && readsG; i++ {
				gs[i] = float64(g[at+i])
			}
			for i, v := range xs[:n] {
				if math.Abs(v) <= limit {
					xs[i] = f(v, gs[i], wide)
				} else {
					xs[i] = y(v, wide).times(gs[i]).float()
				}
			}
			convert(dst[at:at+n], xs[:n])
		}
	}
}

// convert rounds each element of src to the type of dst.
func convert[D Float](dst []D, src []float64) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
