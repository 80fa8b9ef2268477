package kernel

import "math"

// Clamp is min(max(x, lo), hi).
func Clamp[T Float](lo, hi T) Curve[T] {
	lo, hi = lo+0, hi+0 // instruction sets disagree on a bound of −0
	value := func(dst, x, _, _ []T, _ T) {
		for i := range dst {
			v := choose(x[i] <= lo, lo, x[i])
			dst[i] = choose(v > hi, hi, v)
		}
	}
	return Curve[T]{Value: newMap(fClamp, value, lo, hi), First: window(fWindow, lo, hi, 1)}
}

// window is g·slope for lo < x < hi, and 0 elsewhere.
func window[T Float](f formula, lo, hi, slope T) *Map[T] {
	return newMap(f, func(dst, x, g, _ []T, _ T) {
		for i := range dst {
			dst[i] = choose(lo < x[i], choose(x[i] < hi, g[i]*slope, 0), 0)
		}
	}, lo, hi, slope)
}

// HardSigmoid is min(max(slope·x + offset, 0), 1). Its kinks are the numbers
// nearest to where the line meets 0 and 1.
func HardSigmoid[T Float](slope, offset T) Curve[T] {
	if slope == 0 { // 0·Inf would be NaN, and not the limit
		level := min(max(offset, 0), 1)
		return Clamp(level, level)
	}
	value := func(dst, x, _, _ []T, _ T) {
		for i := range dst {
			dst[i] = min(max(fma(slope, x[i], offset), 0), 1)
		}
	}
	zero, one := T(-float64(offset)/float64(slope)), T((1-float64(offset))/float64(slope))
	return Curve[T]{
		Value: newMap(fHardSigmoid, value, slope, offset),
		First: window(fHardSigmoidGrad, min(zero, one), max(zero, one), slope),
	}
}

// fma returns a·b + c, rounded once.
func fma[T Float](a, b, c T) T {
	if sizeOf[T]() == 8 {
		return T(math.FMA(float64(a), float64(b), float64(c)))
	}
	// The product is exact. An inexact sum is rounded to odd, after which rounding
	// to float32 is right (Boldo and Melquiond).
	sum := twoSum(float64(float64(a)*float64(b)), float64(c))
	if sum.lo != 0 && math.Float64bits(sum.hi)&1 == 0 {
		return T(math.Nextafter(sum.hi, math.Copysign(math.Inf(1), sum.lo)))
	}
	return T(sum.hi)
}

// HardSwish is x·min(max(x + 3, 0), 6)/6.
func HardSwish[T Float]() Curve[T] {
	value := func(dst, x, _, _ []T, _ T) {
		for i := range dst {
			v := max(float64(x[i]), -3)
			dst[i] = T(v * (min(v+3, 6) / 6))
		}
	}
	first := func(dst, x, g, _ []T, _ T) {
		for i := range dst {
			v := float64(x[i])
			dst[i] = choose(v <= -3, 0, choose(v >= 3, g[i], T(float64(g[i])*((v+1.5)/3))))
		}
	}
	second := func(dst, x, g, a []T, _ T) {
		for i := range dst {
			dst[i] = choose(x[i] <= -3 || x[i] >= 3, 0, T(float64(g[i])*float64(a[i])/3))
		}
	}
	return Curve[T]{newMap(fHardSwish, value), newMap(fHardSwishGrad, first), newMap(noFormula, second)}
}
