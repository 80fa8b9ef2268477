package kernel

// Leaky is x for x > 0, and alpha·x elsewhere.
func Leaky[T Float](alpha T) Curve[T] {
	return Curve[T]{Value: newMap(fLeaky, leaky[T], alpha), First: newMap(fLeakyGrad, leakyGrad[T], alpha)}
}

// PReLU is [Leaky]'s value, with Side for alpha.
func PReLU[T Float]() *Map[T] {
	return &Map[T]{one: code[T, T]{fLeaky, leaky[T]}, each: code[T, T]{fLeakyEach, leakyEach[T]}}
}

// PReLUGrad is [Leaky]'s gradient, with Side for alpha.
func PReLUGrad[T Float]() *Map[T] {
	return &Map[T]{one: code[T, T]{fLeakyGrad, leakyGrad[T]}, each: code[T, T]{fLeakyGradEach, leakyGradEach[T]}}
}

func leaky[T Float](dst, x, _, _, params []T) { leakyGrad(dst, x, x, nil, params) }
func leakyEach[T Float](dst, x, _, a, _ []T)  { leakyGradEach(dst, x, x, a, nil) }

func leakyGrad[T Float](dst, x, g, _, params []T) {
	for i, alpha := 0, params[0]; i < len(dst); i++ {
		dst[i] = choose(x[i] > 0, g[i], alpha*g[i])
	}
}

func leakyGradEach[T Float](dst, x, g, a, _ []T) {
	for i := range dst {
		dst[i] = choose(x[i] > 0, g[i], a[i]*g[i])
	}
}

// SlopeSum is the Sum of G·X over the X that are not > 0.
func SlopeSum[T Float]() *Sum[T] {
	return &Sum[T]{code[float64, T]{fSlopeSum, func(dst []float64, x, g, _, _ []T) { leftSum(dst, x, g, x, nil) }}}
}

// LeftSum is the Sum of G·A over the X that are not > 0.
func LeftSum[T Float]() *Sum[T] { return &Sum[T]{code[float64, T]{portable: leftSum[T]}} }

func leftSum[T Float](dst []float64, x, g, a, _ []T) {
	for i := range dst {
		// The outer conversion keeps the compiler from fusing the product into the sum.
		dst[i] += choose(x[i] > 0, 0, float64(float64(g[i])*float64(a[i])))
	}
}

// LeftProduct is 0 for X > 0, and G·Side elsewhere.
func LeftProduct[T Float]() *Map[T] {
	return &Map[T]{
		one: code[T, T]{portable: func(dst, x, g, _, params []T) {
			for i := range dst {
				dst[i] = choose(x[i] > 0, 0, params[0]*g[i])
			}
		}},
		each: code[T, T]{portable: func(dst, x, g, a, _ []T) {
			for i := range dst {
				dst[i] = choose(x[i] > 0, 0, a[i]*g[i])
			}
		}},
	}
}

// Threshold is 0 for x ≤ theta, and x elsewhere.
func Threshold[T Float](theta T) Curve[T] {
	grad := func(dst, x, g, _, _ []T) {
		for i := range dst {
			dst[i] = choose(x[i] <= theta, 0, g[i])
		}
	}
	value := func(dst, x, _, _, _ []T) { grad(dst, x, x, nil, nil) }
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
