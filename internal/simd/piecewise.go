package simd

import "math"

// The loops of the activations that are made of straight lines or parabolas. Each comment gives
// dst[i], and p0 to p2 are the parameters.
var (
	Leaky         = newLoop(leaky[float32], leaky[float64])                                        // x for x > 0, and p0·x elsewhere
	LeakyGrad     = newLoop(leakyGrad[float32], leakyGrad[float64])                                // g for x > 0, and p0·g elsewhere
	LeakyEach     = newLoop(leakyEach[float32], leakyEach[float64]).withUniform(Leaky)             // x for x > 0, and a·x elsewhere
	LeakyGradEach = newLoop(leakyGradEach[float32], leakyGradEach[float64]).withUniform(LeakyGrad) // g for x > 0, and a·g elsewhere
	Threshold     = newLoop(threshold[float32], threshold[float64])                                // 0 for x ≤ p0, and x elsewhere
	ThresholdTo   = newLoop(thresholdTo[float32], thresholdTo[float64])                            // p1 for x ≤ p0, and x elsewhere
	ThresholdGrad = newLoop(thresholdGrad[float32], thresholdGrad[float64])                        // 0 for x ≤ p0, and g elsewhere
	Outside       = newLoop(outside[float32], outside[float64])                                    // 0 for |x| ≤ p0, and g elsewhere
	SoftShrink    = newLoop(softShrink[float32], softShrink[float64])                              // x moved p0 towards 0, and no further
	Clamp         = newLoop(clamp[float32], clamp[float64])                                        // min(max(x, p0), p1); neither bound may be −0
	Window        = newLoop(window[float32], window[float64])                                      // g for p0 < x < p1, and 0 elsewhere
	ScaledWindow  = newLoop(scaledWindow[float32], scaledWindow[float64])                          // g·p2 for p0 < x < p1, and 0 elsewhere
	Round         = newLoop(round[float32], round[float64])                                        // the nearest integer, ties to even
	Floor         = newLoop(floor[float32], floor[float64])                                        // the greatest integer that is at most x
	HardSigmoid   = newLoop(hardSigmoid[float32], hardSigmoid[float64])                            // min(max(p0·x + p1, 0), 1), rounded once
	HardSwish     = newLoop(hardSwish[float32], hardSwish[float64])                                // x·min(max(x + 3, 0), 6)/6
	HardSwishGrad = newLoop(hardSwishGrad[float32], hardSwishGrad[float64])                        // g·HardSwish′(x)
)

func leaky[T Float](dst, x, _, _ []T, p params[T]) {
	alpha := p.at(0)
	for i := range dst {
		dst[i] = choose(x[i] > 0, x[i], alpha*x[i])
	}
}

func leakyGrad[T Float](dst, x, g, _ []T, p params[T]) {
	alpha := p.at(0)
	for i := range dst {
		dst[i] = choose(x[i] > 0, g[i], alpha*g[i])
	}
}

func leakyEach[T Float](dst, x, _, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = choose(x[i] > 0, x[i], a[i]*x[i])
	}
}

func leakyGradEach[T Float](dst, x, g, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = choose(x[i] > 0, g[i], a[i]*g[i])
	}
}

func threshold[T Float](dst, x, _, _ []T, p params[T]) {
	theta := p.at(0)
	for i := range dst {
		dst[i] = choose(x[i] <= theta, 0, x[i])
	}
}

func thresholdTo[T Float](dst, x, _, _ []T, p params[T]) {
	theta, value := p.at(0), p.at(1)
	for i := range dst {
		dst[i] = choose(x[i] <= theta, value, x[i])
	}
}

func thresholdGrad[T Float](dst, x, g, _ []T, p params[T]) {
	theta := p.at(0)
	for i := range dst {
		dst[i] = choose(x[i] <= theta, 0, g[i])
	}
}

func outside[T Float](dst, x, g, _ []T, p params[T]) {
	lambda := p.at(0)
	for i := range dst {
		dst[i] = choose(abs(x[i]) <= lambda, 0, g[i])
	}
}

func softShrink[T Float](dst, x, _, _ []T, p params[T]) {
	lambda := p.at(0)
	for i := range dst {
		dst[i] = choose(x[i] > lambda, x[i]-lambda, choose(x[i] >= -lambda, 0, x[i]+lambda))
	}
}

func clamp[T Float](dst, x, _, _ []T, p params[T]) {
	lo, hi := p.at(0), p.at(1)
	for i := range dst {
		dst[i] = min(max(x[i], lo), hi)
	}
}

func window[T Float](dst, x, g, _ []T, p params[T]) {
	lo, hi := p.at(0), p.at(1)
	for i := range dst {
		dst[i] = between(lo, x[i], hi, g[i])
	}
}

func scaledWindow[T Float](dst, x, g, _ []T, p params[T]) {
	lo, hi, slope := p.at(0), p.at(1), p.at(2)
	for i := range dst {
		dst[i] = between(lo, x[i], hi, g[i]*slope)
	}
}

func round[T Float](dst, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] = T(math.RoundToEven(float64(x[i])))
	}
}

func floor[T Float](dst, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] = T(math.Floor(float64(x[i])))
	}
}

func hardSigmoid[T Float](dst, x, _, _ []T, p params[T]) {
	slope, offset := p.at(0), p.at(1)
	for i := range dst {
		dst[i] = min(max(fma(slope, x[i], offset), 0), 1)
	}
}

func hardSwish[T Float](dst, x, _, _ []T, _ params[T]) {
	for i := range dst {
		v := max(x[i], -3)
		dst[i] = v * (min(v+3, 6) * (1.0 / 6))
	}
}

func hardSwishGrad[T Float](dst, x, g, _ []T, _ params[T]) {
	for i := range dst {
		v := float64(x[i])
		dst[i] = choose(v <= -3, 0, choose(v >= 3, g[i], T(float64(g[i])*((v+1.5)/3))))
	}
}

// SlopeSum is dst[i] += g[i]·x[i], except where x[i] > 0. It gives the gradient of PReLU's slope.
var SlopeSum = newSum(slopeSum[float32], slopeSum[float64])

func slopeSum[T Float](dst []float64, x, g, _ []T, _ params[T]) {
	for i := range dst {
		// The outer conversion keeps the compiler from fusing the product into the sum.
		dst[i] += choose(x[i] > 0, 0, float64(float64(g[i])*float64(x[i])))
	}
}

// between returns v for lo < x < hi, and 0 elsewhere. It indexes an array, because the compiler
// would turn two nested calls of choose into a branch.
func between[T Float](lo, x, hi, v T) T {
	above, below := 0, 0
	if lo < x {
		above = 1
	}
	if x < hi {
		below = 1
	}
	return [2]T{0, v}[above&below]
}

// fma returns a·b + c, rounded once.
func fma[T Float](a, b, c T) T {
	if SizeOf[T]() == 8 {
		return T(math.FMA(float64(a), float64(b), float64(c)))
	}
	// The product of two float32s is exact in float64, but the sum is rounded twice: to float64 and
	// then to float32. That can only go wrong if the first rounding lands halfway between two float32s.
	// The float64's low 28 bits are then all 0, so any other sum is safe.
	product := float64(float64(a) * float64(b))
	if sum := product + float64(c); math.Float64bits(sum)<<36 != 0 {
		return T(sum)
	}
	// Round an inexact sum to the neighbour whose last bit is odd. Rounding that to float32 gives
	// the correctly rounded result (Boldo and Melquiond's "rounding to odd").
	sum := twoSum(product, float64(c))
	if sum.lo != 0 && math.Float64bits(sum.hi)&1 == 0 {
		return T(math.Nextafter(sum.hi, math.Copysign(math.Inf(1), sum.lo)))
	}
	return T(sum.hi)
}
