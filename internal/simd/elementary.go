package simd

import "math"

// The loops of the functions that a user's formula is written in.
var (
	// Exp is e^x.
	Exp = valueLoop(quickExp32, quickExp64, func(x float64, _ scalarParams) scaled {
		m, k := exp(exact(x))
		return scaled{m: m.hi, k: k}
	})

	// ScaledExp is g·2^n·e^((c + d)·x), given c, a d that is lost beside it, and n.
	// Only the result can underflow.
	ScaledExp = gradLoop(nil, nil, func(x float64, p scalarParams) scaled {
		m, k := exp(dd{p.first, p.second}.mul(exact(x)))
		return scaled{m: m.hi, k: k + int(p.third)}
	})

	// Log is the natural logarithm.
	Log = valueLoop(nil, nil, func(x float64, _ scalarParams) scaled {
		if x < 0x1p-1000 { // math.Log is wrong for subnormals on amd64
			return plain(math.Log(x*0x1p64) - 64*math.Ln2)
		}
		return plain(math.Log(x))
	})

	// Sqrt is the square root.
	Sqrt = newLoop(sqrt[float32], sqrt[float64])
)

func sqrt[T Float](dst, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] = T(math.Sqrt(float64(x[i])))
	}
}
