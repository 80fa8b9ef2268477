package kernel

import "math"

// A smooth function has two portable forms. The careful one is right for every input
// and either dtype. The quick one works in plain float64, which is plenty for any
// finite float32, and for some functions enough for a float64 of ordinary size.

// A careful form returns y(x).
type careful func(x float64, p scalarParams) scaled

// A quick form returns g·y(x). For a value, g is 1.
type quick func(x, g float64, p scalarParams) float64

type scalarParams struct{ first, second, third float64 }

// quickLimit is the largest |x| for a quick form in float64: e^2x is still normal.
const quickLimit = 300

// valueLoop returns the loop y(x). A quick form may be nil.
func valueLoop(f32, f64 quick, y careful) *Loop {
	l := newLoop(values[float32](f32, y), values[float64](f64, y))
	l.heavy = true
	return l
}

// gradLoop returns the loop g·y(x).
func gradLoop(f32, f64 quick, y careful) *Loop {
	l := newLoop(products[float32](f32, y), products[float64](f64, y))
	l.heavy = true
	return l
}

func widen[T Float](p params[T]) scalarParams {
	return scalarParams{float64(p.at(0)), float64(p.at(1)), float64(p.at(2))}
}

func limitOf[T Float](f quick) float64 {
	if f == nil {
		return -1
	}
	return choose[float64](isDouble[T](), quickLimit, math.MaxFloat32)
}

func values[T Float](f quick, y careful) portableLoop[T, T] {
	return func(dst, x, _, _ []T, p params[T]) {
		wide, limit := widen(p), limitOf[T](f)
		for i := range dst {
			if v := float64(x[i]); math.Abs(v) <= limit {
				dst[i] = T(f(v, 1, wide))
			} else {
				dst[i] = T(y(v, wide).float())
			}
		}
	}
}

func products[T Float](f quick, y careful) portableLoop[T, T] {
	return func(dst, x, g, _ []T, p params[T]) {
		wide, limit := widen(p), limitOf[T](f)
		for i := range dst {
			if v := float64(x[i]); math.Abs(v) <= limit {
				dst[i] = T(f(v, float64(g[i]), wide))
			} else {
				dst[i] = T(y(v, wide).times(float64(g[i])).float())
			}
		}
	}
}
