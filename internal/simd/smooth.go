package simd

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

// valueLoop returns the loop y(x), and gradLoop the loop g·y(x). A quick form may be nil.
func valueLoop(f32, f64 quick, y careful) *Loop { return smoothLoop(f32, f64, y, false) }
func gradLoop(f32, f64 quick, y careful) *Loop  { return smoothLoop(f32, f64, y, true) }

func smoothLoop(f32, f64 quick, y careful, readsG bool) *Loop {
	l := newLoop(smooth[float32](f32, y, readsG), smooth[float64](f64, y, readsG))
	l.heavy = true
	return l
}

// smooth converts to and from float64 in loops of their own. On amd64 a conversion waits
// for what its register held, which would make each element wait for the one before.
func smooth[T Float](f quick, y careful, readsG bool) portableLoop[T, T] {
	limit := choose(f == nil, -1, choose[float64](IsDouble[T](), quickLimit, math.MaxFloat32))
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

func convert[D Float](dst []D, src []float64) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
