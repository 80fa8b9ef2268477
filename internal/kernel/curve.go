package kernel

// A Curve is a one-input activation y(x), with its parameters fixed.
type Curve[T Float] struct {
	Value  *Map[T] // y(X)
	First  *Map[T] // G·y′(X)
	Second *Map[T] // A·G·y″(X); nil if y is piecewise linear
}

// A scalar is the portable form of a smooth function, good for either dtype.
type scalar func(x float64) scaled

// smooth returns the Curve of y, given y, y′ and y″, and the formulas for the
// first two.
func smooth[T Float](value, first formula, y, dy, ddy scalar, params ...T) Curve[T] {
	c := Curve[T]{
		Value: newMap(value, func(dst, x, _, _ []T, _ T) {
			for i := range dst {
				dst[i] = T(y(float64(x[i])).float())
			}
		}, params...),
		First: newMap(first, func(dst, x, g, _ []T, _ T) {
			for i := range dst {
				dst[i] = T(dy(float64(x[i])).times(float64(g[i])).float())
			}
		}, params...),
		Second: newMap(noFormula, func(dst, x, g, a []T, _ T) {
			for i := range dst {
				dst[i] = T(ddy(float64(x[i])).times(float64(g[i])).times(float64(a[i])).float())
			}
		}),
	}
	c.Value.heavy, c.First.heavy, c.Second.heavy = true, true, true
	return c
}

// within returns c, without its vector code unless every scale is between 2^−20
// and 2^20. The formulas have only so much room in their exponents.
func (c Curve[T]) within(scales ...T) Curve[T] {
	for _, s := range scales {
		if s < 0x1p-20 || s > 0x1p20 {
			c.Value.main.formula, c.First.main.formula = noFormula, noFormula
		}
	}
	return c
}

// Derivative returns Value, First or Second for the order 0, 1 or 2.
func (c Curve[T]) Derivative(order int) *Map[T] {
	return [...]*Map[T]{c.Value, c.First, c.Second}[order]
}
