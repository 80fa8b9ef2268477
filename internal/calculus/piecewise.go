package calculus

import "github.com/activation/activation/internal/simd"

// piecewiseLinear returns the Function that has the given value and slope, and whose higher
// derivatives are 0.
func piecewiseLinear(value, slope func(x *Term) *Term) Function {
	return func(n int, x *Term) *Term {
		switch n {
		case 0:
			return value(x)
		case 1:
			return slope(x)
		default:
			return nil
		}
	}
}

// Identity is x.
var Identity = piecewiseLinear(func(x *Term) *Term { return x }, func(x *Term) *Term { return x.Const(1) })

// The step functions, whose derivatives are 0.
var (
	Round = piecewiseLinear(func(x *Term) *Term { return x.Through(simd.Round) }, zeroSlope)
	Floor = piecewiseLinear(func(x *Term) *Term { return x.Through(simd.Floor) }, zeroSlope)
	Sign  = piecewiseLinear(func(x *Term) *Term { return x.TimesSign(x.Const(1)) }, zeroSlope)
)

func zeroSlope(*Term) *Term { return nil }

// Leaky is x for x > 0, and alpha·x elsewhere.
func Leaky(alpha float64) Function {
	return piecewiseLinear(
		func(x *Term) *Term { return x.Through(simd.Leaky, alpha) },
		func(x *Term) *Term { return x.Slope(simd.LeakyGrad, alpha) })
}

// ThresholdedReLU is 0 for x ≤ theta, and x elsewhere.
func ThresholdedReLU(theta float64) Function {
	return piecewiseLinear(
		func(x *Term) *Term { return x.Through(simd.Threshold, theta) },
		func(x *Term) *Term { return x.Slope(simd.ThresholdGrad, theta) })
}

// Threshold is value for x ≤ theta, and x elsewhere.
func Threshold(theta, value float64) Function {
	return piecewiseLinear(
		func(x *Term) *Term { return x.Through(simd.ThresholdTo, theta, value) },
		func(x *Term) *Term { return x.Slope(simd.ThresholdGrad, theta) })
}

// Clamp is min(max(x, lo), hi).
func Clamp(lo, hi float64) Function {
	return piecewiseLinear(
		func(x *Term) *Term { return x.Clamp(lo, hi) },
		func(x *Term) *Term { return x.Slope(simd.Window, lo, hi) })
}

// HardShrink is 0 for |x| ≤ lambda, and x elsewhere.
func HardShrink(lambda float64) Function {
	return piecewiseLinear(
		func(x *Term) *Term { return x.ZeroWithin(lambda, x) },
		func(x *Term) *Term { return x.Slope(simd.Outside, lambda) })
}

// SoftShrink is x − lambda above lambda, x + lambda below −lambda, and 0 in between.
func SoftShrink(lambda float64) Function {
	return piecewiseLinear(
		func(x *Term) *Term { return x.Through(simd.SoftShrink, lambda) },
		func(x *Term) *Term { return x.Slope(simd.Outside, lambda) })
}

// HardSigmoid is min(max(slope·x + offset, 0), 1). Its derivative is slope strictly between its two
// kinks, which are the floats nearest to where the line meets 0 and 1.
func HardSigmoid(slope, offset float64) Function {
	return func(n int, x *Term) *Term {
		slope, offset := x.Round(slope), x.Round(offset)
		switch {
		case slope == 0: // The function is constant, but slope·x would be NaN at ±Inf.
			level := min(max(offset, 0), 1)
			return Clamp(level, level)(n, x)
		case n == 0:
			return x.Through(simd.HardSigmoid, slope, offset)
		case n == 1:
			bottom, top := -offset/slope, (1-offset)/slope
			return x.Slope(simd.ScaledWindow, min(bottom, top), max(bottom, top), slope)
		default:
			return nil
		}
	}
}

// HardSwish is x·min(max(x + 3, 0), 6)/6.
var HardSwish = fromLoops(simd.HardSwish, simd.HardSwishGrad, func(n int, x *Term) *Term {
	if n > 2 {
		return nil
	}
	return x.Slope(simd.ScaledWindow, -3, 3, 1.0/3)
})

// SquaredReLU is max(x, 0)².
func SquaredReLU(n int, x *Term) *Term {
	relu := ThresholdedReLU(0)
	if n > 0 {
		return relu(n-1, x).Scale(2)
	}
	return power(x.Through(simd.Threshold, 0), 2)
}

// SparsePlus is 0 for x ≤ −1, (x + 1)²/4 for −1 < x ≤ 1, and x above that.
func SparsePlus(n int, x *Term) *Term {
	slope := HardSigmoid(0.5, 0.5)
	if n > 0 {
		return slope(n-1, x)
	}
	return x.Shift(-1).IfPositive(x, power(slope(0, x), 2))
}
