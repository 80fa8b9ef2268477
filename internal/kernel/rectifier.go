package kernel

// Leaky is x for x > 0, and alpha·x elsewhere.
func Leaky[T Float](alpha T) Curve[T] {
	return Curve[T]{Value: newMap(fLeaky, leaky[T], alpha), First: newMap(fLeakyGrad, leakyGrad[T], alpha)}
}

// PReLU is [Leaky]'s value, with Side for alpha.
func PReLU[T Float]() *Map[T] {
	return &Map[T]{one: newCode(fLeaky, leaky[T]), each: newCode(fLeakyEach, leakyEach[T])}
}

// PReLUGrad is [Leaky]'s gradient, with Side for alpha.
func PReLUGrad[T Float]() *Map[T] {
	return &Map[T]{one: newCode(fLeakyGrad, leakyGrad[T]), each: newCode(fLeakyGradEach, leakyGradEach[T])}
}

func leaky[T Float](dst, x, _, _ []T, alpha T) { leakyGrad(dst, x, x, nil, alpha) }
func leakyEach[T Float](dst, x, _, a []T, _ T) { leakyGradEach(dst, x, x, a, 0) }

func leakyGrad[T Float](dst, x, g, _ []T, alpha T) {
	for i := range dst {
		dst[i] = choose(x[i] > 0, g[i], alpha*g[i])
	}
}

func leakyGradEach[T Float](dst, x, g, a []T, _ T) {
	for i := range dst {
		dst[i] = choose(x[i] > 0, g[i], a[i]*g[i])
	}
}

// SlopeSum is the Sum of G·X over the X that are not > 0.
func SlopeSum[T Float]() *Sum[T] {
	return &Sum[T]{newCode(fSlopeSum, func(dst []float64, x, g, _ []T, _ T) { leftSum(dst, x, g, x, 0) })}
}

// LeftSum is the Sum of G·A over the X that are not > 0.
func LeftSum[T Float]() *Sum[T] { return &Sum[T]{newCode(noFormula, leftSum[T])} }

func leftSum[T Float](dst []float64, x, g, a []T, _ T) {
	for i := range dst {
		// The outer conversion keeps the compiler from fusing the product into the sum.
		dst[i] += choose(x[i] > 0, 0, float64(float64(g[i])*float64(a[i])))
	}
}

// LeftProduct is 0 for X > 0, and G·Side elsewhere.
func LeftProduct[T Float]() *Map[T] {
	return &Map[T]{
		one: newCode(noFormula, func(dst, x, g, _ []T, w T) {
			for i := range dst {
				dst[i] = choose(x[i] > 0, 0, w*g[i])
			}
		}),
		each: newCode(noFormula, func(dst, x, g, a []T, _ T) {
			for i := range dst {
				dst[i] = choose(x[i] > 0, 0, a[i]*g[i])
			}
		}),
	}
}

// Threshold is 0 for x ≤ theta, and x elsewhere.
func Threshold[T Float](theta T) Curve[T] {
	grad := func(dst, x, g, _ []T, _ T) {
		for i := range dst {
			dst[i] = choose(x[i] <= theta, 0, g[i])
		}
	}
	value := func(dst, x, _, _ []T, _ T) { grad(dst, x, x, nil, 0) }
	return Curve[T]{Value: newMap(fThreshold, value, theta), First: newMap(fThresholdGrad, grad, theta)}
}

// choose selects by index. The sign of an activation's argument is a coin toss,
// which a branch would miss half of the time.
func choose[T Float](first bool, a, b T) T {
	i := 0
	if first {
		i = 1
	}
	return [2]T{b, a}[i]
}
