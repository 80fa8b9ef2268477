package simd

import "math"

// The loops of the elementary functions that a user's formula can call. trig.go has sine and cosine.
var (
	// Exp is e^x.
	Exp = valueLoop(fastExp32, fastExp64, func(x float64, _ scalarParams) scaled {
		m, k := exp(exact(x))
		return scaled{m: m.hi, k: k}
	})

	// ScaledExp is g·2^p2·e^((p0 + p1)·x). p0 is a rate, p1 is the part of that rate which was lost in
	// rounding, and p2 is an integer. No intermediate value underflows, although the result may.
	ScaledExp = gradLoop(nil, nil, func(x float64, p scalarParams) scaled {
		m, k := exp(dd{p.first, p.second}.mul(exact(x)))
		return scaled{m: m.hi, k: k + int(p.third)}
	})

	// Log is the natural logarithm.
	Log = valueLoop(nil, nil, func(x float64, _ scalarParams) scaled {
		if x < 0x1p-1000 { // On amd64, math.Log is wrong for a subnormal x, so scale x up first.
			return unscaled(math.Log(x*0x1p64) - 64*math.Ln2)
		}
		return unscaled(math.Log(x))
	})

	// Sqrt is the square root.
	Sqrt = newLoop(sqrt[float32], sqrt[float64])
)

func sqrt[T Float](dst, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] = T(math.Sqrt(float64(x[i])))
	}
}
