package precise

// A Series holds the first Taylor coefficients of a function at some point: element n is the nth
// derivative divided by n!. Its methods give the series of a sum, a product or a composition, so a
// formula that is written on series yields its own derivatives.
type Series []Real

// Variable returns the series of the variable itself at the point x, which is x, 1, 0, 0, …. The
// order must be at least 1.
func Variable(x float64, order int) Series {
	s := make(Series, order+1).Const(Of(x))
	s[1] = Of(1)
	return s
}

// tabulate returns a series of a's order. It computes the coefficients in rising order, and passes
// the unfinished series as s, so that each can use the lower ones.
func (a Series) tabulate(coefficient func(s Series, n int) Real) Series {
	s := make(Series, len(a))
	for n := range s {
		s[n] = coefficient(s, n)
	}
	return s
}

// Const returns c, as a series of a's order.
func (a Series) Const(c Real) Series {
	s := a.tabulate(func(Series, int) Real { return Of(0) })
	s[0] = c
	return s
}

// Derivative returns the nth derivative at the point.
func (a Series) Derivative(n int) Real {
	d := a[n]
	for k := 2; k <= n; k++ {
		d = d.Times(float64(k))
	}
	return d
}

// Add returns a + b.
func (a Series) Add(b Series) Series {
	return a.tabulate(func(_ Series, n int) Real { return a[n].Add(b[n]) })
}

// Plus returns a + c.
func (a Series) Plus(c float64) Series { return a.Add(a.Const(Of(c))) }

// Scale returns a·c.
func (a Series) Scale(c Real) Series {
	return a.tabulate(func(_ Series, n int) Real { return a[n].Mul(c) })
}

// Times returns a·c.
func (a Series) Times(c float64) Series { return a.Scale(Of(c)) }

// convolve returns Σ a[k]·b[n−k] for k from first to last.
func convolve(a, b Series, n, first, last int) Real {
	sum := Of(0)
	for k := first; k <= last; k++ {
		sum = sum.Add(a[k].Mul(b[n-k]))
	}
	return sum
}

// Mul returns a·b.
func (a Series) Mul(b Series) Series {
	return a.tabulate(func(_ Series, n int) Real { return convolve(a, b, n, 0, n) })
}

// Inverse returns 1/a.
func (a Series) Inverse() Series {
	return a.tabulate(func(s Series, n int) Real { return a.Const(Of(1))[n].Sub(convolve(a, s, n, 1, n)).Div(a[0]) })
}

// Sqrt returns √a.
func (a Series) Sqrt() Series {
	return a.tabulate(func(s Series, n int) Real {
		if n == 0 {
			return a[0].Sqrt()
		}
		return a[n].Sub(convolve(s, s, n, 1, n-1)).Div(s[0].Times(2))
	})
}

// Integrate returns the series of f(a), given the value of f at a's value, and the series of f′(a).
// It integrates the chain rule, f(a)′ = f′(a)·a′. A nil slope means that f′ is f itself, as for the
// exponential.
func (a Series) Integrate(f Real, slope Series) Series {
	weighted := a.tabulate(func(_ Series, n int) Real { return a[n].Times(float64(n)) })
	return a.tabulate(func(s Series, n int) Real {
		if slope != nil {
			s = slope
		}
		if n == 0 {
			return f
		}
		return convolve(weighted, s, n, 1, n).Over(float64(n))
	})
}

// Exp returns e^a.
func (a Series) Exp() Series { return a.Integrate(a[0].Exp(), nil) }

// Sigmoid returns 1/(1 + e^−a).
func (a Series) Sigmoid() Series { return a.Times(-1).Exp().Plus(1).Inverse() }

// Softplus returns log(1 + e^a).
func (a Series) Softplus() Series { return a.Integrate(a[0].Softplus(), a.Sigmoid()) }

// Tanh returns the hyperbolic tangent of a.
func (a Series) Tanh() Series {
	s := a.Times(2).Sigmoid().Times(2)
	s[0] = a[0].Tanh()
	return s
}

// Normal returns the standard normal distribution function at a.
func (a Series) Normal() Series {
	return a.Integrate(a[0].Normal(), a.Mul(a).Times(-0.5).Exp().Scale(Of(1).Div(rootTwoPi)))
}

// Log returns the natural logarithm of a.
func (a Series) Log() Series { return a.Integrate(a[0].Log(), a.Inverse()) }

// Sin returns the sine of a.
func (a Series) Sin() Series {
	sin, _ := a.sinCos()
	return sin
}

// Cos returns the cosine of a.
func (a Series) Cos() Series {
	_, cos := a.sinCos()
	return cos
}

// sinCos returns the series of sin a and cos a. It gets each coefficient of one from the lower ones
// of the other, by sin′ = a′·cos and cos′ = −a′·sin.
func (a Series) sinCos() (sin, cos Series) {
	weighted := a.tabulate(func(_ Series, n int) Real { return a[n].Times(float64(n)) })
	sin, cos = a.Const(a[0].Sin()), a.Const(a[0].Add(Pi.Over(2)).Sin())
	for n := 1; n < len(a); n++ {
		sin[n], cos[n] = convolve(weighted, cos, n, 1, n).Over(float64(n)), convolve(weighted, sin, n, 1, n).Over(-float64(n))
	}
	return sin, cos
}
