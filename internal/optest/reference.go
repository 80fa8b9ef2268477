package optest

import (
	"math"

	"github.com/activation/activation/internal/precise"
)

// A Reference computes an activation's value and derivatives from textbook formulas, independently
// of the code under test.
type Reference struct {
	// Model returns the value and the derivative, computed in float64. That is precise enough to
	// judge float32 results. It also judges float64 results if Exact is nil.
	Model func(x float64) (y, dy float64)
	// Exact returns the value and the derivative in high precision, to judge float64 results. It is
	// nil for a piecewise-linear function.
	Exact func(x precise.Real) (y, dy precise.Real)

	// Series is the reference for the derivatives of order 2 and above. Its lower coefficients need
	// not be right. It is nil if those derivatives are all 0.
	Series func(x Series) Series

	Limits [4]float64 // if Exact is set: y(−Inf), y(+Inf), y′(−Inf) and y′(+Inf)
	Kinks  []float64  // where the function or its method of computation changes form
	Scale  float64    // the scale of x on which the function bends, or 0 for 1
}

// At returns the value and the derivative from Model. At ±Inf, where a textbook formula may give
// NaN, it returns the Limits if the function has them.
func (r *Reference) At(x float64) (y, dy float64) {
	switch {
	case r.Exact != nil && x == -Inf:
		return r.Limits[0], r.Limits[2]
	case r.Exact != nil && x == Inf:
		return r.Limits[1], r.Limits[3]
	default:
		return r.Model(x)
	}
}

// Series is a Taylor series in high precision.
type Series = precise.Series

// Sign returns 1 if the series has a positive value at its point, and otherwise −1.
func Sign(x Series) float64 { return When(x[0].Positive(), 1, -1) }

func leakyRef(alpha float64) Reference {
	return Reference{Kinks: []float64{0}, Model: func(x float64) (y, dy float64) {
		return When(x > 0, x, alpha*x), When(x > 0, 1, alpha)
	}}
}

func clampRef(lo, hi float64) Reference {
	return Reference{Kinks: []float64{lo, hi}, Model: func(x float64) (y, dy float64) {
		return min(max(x, lo), hi), When(lo < x && x < hi, 1, 0)
	}}
}

func thresholdRef(theta float64) Reference {
	return Reference{Kinks: []float64{theta}, Model: func(x float64) (y, dy float64) {
		return When(x <= theta, 0, x), When(x <= theta, 0, 1)
	}}
}

func hardSigmoidRef(slope, offset, lo, hi float64) Reference {
	return Reference{Kinks: []float64{lo, hi}, Model: func(x float64) (y, dy float64) {
		return min(max(math.FMA(slope, x, offset), 0), 1), When(lo < x && x < hi, slope, 0)
	}}
}

var hardSwishRef = Reference{
	Kinks: []float64{-3, 3},
	Series: func(x Series) Series {
		return x.Mul(x).Scale(precise.Of(When(math.Abs(x[0].Float()) < 3, 1, 0)).Over(6))
	},
	Limits: [4]float64{0, Inf, 0, 1},
	Model: func(x float64) (y, dy float64) {
		return x * min(max(x+3, 0), 6) / 6, When(x <= -3, 0, When(x >= 3, 1, (2*x+3)/6))
	},
	Exact: func(x precise.Real) (y, dy precise.Real) {
		switch {
		case x.Float() <= -3:
			return precise.Of(0), precise.Of(0)
		case x.Float() >= 3:
			return x, precise.Of(1)
		default:
			return x.Mul(x.Plus(3)).Over(6), x.Times(2).Plus(3).Over(6)
		}
	},
}

// Logistic returns softplus(x), sigmoid(x) and sigmoid(−x).
func Logistic(x float64) (soft, up, down float64) {
	e := math.Exp(-math.Abs(x))
	return max(x, 0) + math.Log1p(e), When(x > 0, 1, e) / (1 + e), When(x > 0, e, 1) / (1 + e)
}

// SoftplusRef is the reference of Softplus.
func SoftplusRef(beta float64) Reference {
	return Reference{
		Limits: [4]float64{0, Inf, 0, 1},
		Scale:  1 / beta,
		Series: func(x Series) Series { return x.Times(beta).Softplus().Scale(precise.Of(1).Over(beta)) },
		Model: func(x float64) (y, dy float64) {
			soft, up, _ := Logistic(beta * x)
			return soft / beta, up
		},
		Exact: func(x precise.Real) (y, dy precise.Real) {
			return x.Times(beta).Softplus().Over(beta), x.Times(beta).Sigmoid()
		},
	}
}

var logSigmoidRef = Reference{
	Limits: [4]float64{-Inf, 0, 1, 0},
	Series: func(x Series) Series { return x.Times(-1).Softplus().Times(-1) },
	Model: func(x float64) (y, dy float64) {
		soft, up, _ := Logistic(-x)
		return -soft, up
	},
	Exact: func(x precise.Real) (y, dy precise.Real) { return x.Neg().Softplus().Neg(), x.Neg().Sigmoid() },
}

// SigmoidRef is the reference of Sigmoid.
var SigmoidRef = Reference{
	Limits: [4]float64{0, 1, 0, 0},
	Series: Series.Sigmoid,
	Model: func(x float64) (y, dy float64) {
		_, up, down := Logistic(x)
		return up, up * down
	},
	Exact: func(x precise.Real) (y, dy precise.Real) { return x.Sigmoid(), x.Sigmoid().Mul(x.Neg().Sigmoid()) },
}

// Sech2 returns 1/cosh²(x).
func Sech2(x float64) float64 {
	c := math.Cosh(x)
	return 1 / (c * c)
}

var tanhRef = Reference{
	Limits: [4]float64{-1, 1, 0, 0},
	Scale:  0.5,
	Series: Series.Tanh,
	Model:  func(x float64) (y, dy float64) { return math.Tanh(x), Sech2(x) },
	Exact:  func(x precise.Real) (y, dy precise.Real) { return x.Tanh(), x.Sech2() },
}

var softsignRef = Reference{
	Kinks:  []float64{0}, // of the derivative
	Series: func(x Series) Series { return x.Times(Sign(x)).Plus(1).Inverse().Times(-Sign(x)) },
	Limits: [4]float64{-1, 1, 0, 0},
	Model: func(x float64) (y, dy float64) {
		d := 1 + math.Abs(x)
		return x / d, 1 / (d * d)
	},
	Exact: func(x precise.Real) (y, dy precise.Real) {
		d := x.Abs().Plus(1)
		return x.Div(d), precise.Of(1).Div(d.Mul(d))
	},
}

// eluRef is gamma·x for x > 0, and gamma·alpha·(e^(x/width) − 1) elsewhere.
func eluRef(alpha, gamma, width float64) Reference {
	return Reference{
		Kinks:  []float64{0},
		Limits: [4]float64{When(width > 0, -gamma*alpha, -Inf), Inf, When(width > 0, 0, Inf), gamma},
		Scale:  width,
		Series: func(x Series) Series {
			return x.Scale(precise.Of(1).Over(width)).Exp().Times(alpha).Times(When(x[0].Positive(), 0, gamma))
		},
		Model: func(x float64) (y, dy float64) {
			if x > 0 {
				return gamma * x, gamma
			}
			return gamma * alpha * math.Expm1(x/width), gamma * alpha / width * math.Exp(x/width)
		},
		Exact: func(x precise.Real) (y, dy precise.Real) {
			if x.Positive() {
				return x.Times(gamma), precise.Of(gamma)
			}
			z := x.Over(width)
			return z.Expm1().Times(alpha).Times(gamma), z.Exp().Times(alpha).Times(gamma).Over(width)
		},
	}
}

// productRef returns the reference for x·t(x). Its arguments give t and t′ in float64, t and t′ in
// high precision, and the series of t.
func productRef(model func(float64) (t, dt float64), exact func(precise.Real) (t, dt precise.Real), t func(Series) Series) Reference {
	return Reference{
		Series: func(x Series) Series { return x.Mul(t(x)) },
		Limits: [4]float64{0, Inf, 0, 1},
		Model: func(x float64) (y, dy float64) {
			t, dt := model(x)
			return x * t, t + x*dt
		},
		Exact: func(x precise.Real) (y, dy precise.Real) {
			t, dt := exact(x)
			return x.Mul(t), t.Add(x.Mul(dt))
		},
	}
}

func swishRef(beta float64) Reference {
	r := productRef(
		func(x float64) (t, dt float64) {
			t, dt = SigmoidRef.Model(beta * x)
			return t, beta * dt
		},
		func(x precise.Real) (t, dt precise.Real) {
			t, dt = SigmoidRef.Exact(x.Times(beta))
			return t, dt.Times(beta)
		},
		func(x Series) Series { return x.Times(beta).Sigmoid() })
	r.Scale = 1 / beta
	if beta < 0 {
		r.Limits = [4]float64{-Inf, 0, 1, 0}
	}
	return r
}

var mishRef = productRef(
	func(x float64) (t, dt float64) {
		soft, up, _ := Logistic(x)
		return math.Tanh(soft), Sech2(soft) * up
	},
	func(x precise.Real) (t, dt precise.Real) {
		soft := x.Softplus()
		return soft.Tanh(), soft.Sech2().Mul(x.Sigmoid())
	},
	func(x Series) Series { return x.Softplus().Tanh() })

// GELURef is the reference of GELU.
var GELURef = productRef(
	func(x float64) (t, dt float64) {
		return math.Erfc(-x/math.Sqrt2) / 2, math.Exp(-x*x/2) / math.Sqrt(2*math.Pi)
	},
	func(x precise.Real) (t, dt precise.Real) { return x.Normal(), x.Density() },
	Series.Normal)

// geluTanhRef computes (1 + tanh u)/2 as sigmoid(2u), because 1 + tanh u cancels for a very
// negative u.
var geluTanhRef = productRef(
	func(x float64) (t, dt float64) {
		c := 2 * math.Sqrt(2/math.Pi)
		t, dt = SigmoidRef.Model(c * (x + 0.044715*x*x*x))
		return t, dt * c * (1 + 3*0.044715*x*x)
	},
	func(x precise.Real) (t, dt precise.Real) {
		c, square := precise.Of(8).Div(precise.Pi).Sqrt(), x.Mul(x).Times(44715).Over(1e6)
		t, dt = SigmoidRef.Exact(c.Mul(x).Mul(square.Plus(1)))
		return t, dt.Mul(c).Mul(square.Times(3).Plus(1))
	},
	func(x Series) Series {
		return x.Mul(x).Scale(precise.Of(44715).Over(1e6)).Plus(1).Mul(x).Scale(precise.Of(8).Div(precise.Pi).Sqrt()).Sigmoid()
	})

// fromSeries returns a reference whose Exact reads the value and the slope from the series f. So f
// must be right in every coefficient.
func fromSeries(limits [4]float64, f func(Series) Series, model func(float64) (y, dy float64), kinks ...float64) Reference {
	return Reference{Limits: limits, Kinks: kinks, Model: model, Series: f, Exact: func(x precise.Real) (y, dy precise.Real) {
		s := f(precise.Variable(x.Float(), 1))
		return s[0], s[1]
	}}
}

// shrinkRef is 0 for |x| ≤ lambda, and elsewhere moves x towards 0 by the given distance.
func shrinkRef(lambda, by float64) Reference {
	return Reference{Kinks: []float64{-lambda, lambda}, Model: func(x float64) (y, dy float64) {
		return When(math.Abs(x) <= lambda, 0, x-math.Copysign(by, x)), When(math.Abs(x) <= lambda, 0, 1)
	}}
}

func thresholdToRef(theta, value float64) Reference {
	return Reference{Kinks: []float64{theta}, Model: func(x float64) (y, dy float64) {
		return When(x <= theta, value, x), When(x <= theta, 0, 1)
	}}
}

var identityRef = Reference{Model: func(x float64) (y, dy float64) { return x, 1 }}

// tanhShrinkRef is x − tanh x. Near 0, where that difference cancels, it uses the first terms of
// the Taylor series.
var tanhShrinkRef = fromSeries([4]float64{-Inf, Inf, 1, 1},
	func(x Series) Series {
		if math.Abs(x[0].Float()) < 0x1p-40 {
			return x.Mul(x).Scale(precise.Of(-2).Over(5)).Plus(1).Mul(x).Mul(x).Mul(x).Scale(precise.Of(1).Over(3))
		}
		return x.Add(x.Tanh().Times(-1))
	},
	func(x float64) (y, dy float64) {
		t, s := math.Tanh(x), x*x
		return When(s < 1e-3, x*s*(1.0/3-s*(2.0/15-s*(17.0/315-s*62/2835))), x-t), t * t
	}, 1.4)

var cubeRef = fromSeries([4]float64{-Inf, Inf, Inf, Inf},
	func(x Series) Series { return x.Mul(x).Mul(x) },
	func(x float64) (y, dy float64) { return x * x * x, 3 * x * x })

var exponentialRef = fromSeries([4]float64{0, Inf, 0, Inf}, Series.Exp,
	func(x float64) (y, dy float64) { return math.Exp(x), math.Exp(x) })

var squaredReLURef = fromSeries([4]float64{0, Inf, 0, Inf},
	func(x Series) Series { return x.Mul(x).Times(max(Sign(x), 0)) },
	func(x float64) (y, dy float64) { return max(x, 0) * max(x, 0), 2 * max(x, 0) }, 0)

var rectifiedTanhRef = fromSeries([4]float64{0, 1, 0, 0},
	func(x Series) Series { return x.Tanh().Times(max(Sign(x), 0)) },
	func(x float64) (y, dy float64) { return max(math.Tanh(x), 0), When(x <= 0, 0, Sech2(x)) }, 0)

var sparsePlusRef = fromSeries([4]float64{0, Inf, 0, 1},
	func(x Series) Series {
		if v := x[0].Float(); math.Abs(v) >= 1 {
			return x.Times(When(v > 0, 1, 0))
		}
		return x.Plus(1).Mul(x.Plus(1)).Times(0.25)
	},
	func(x float64) (y, dy float64) {
		return When(x <= -1, 0, When(x >= 1, x, (x+1)*(x+1)/4)), min(max((x+1)/2, 0), 1)
	}, -1, 1)

// rationalTanhRef computes the value's 1 − 1/A as (A − 1)/A, because the first form cancels near 0.
var rationalTanhRef = fromSeries([4]float64{-1.7159, 1.7159, 0, 0},
	func(x Series) Series {
		u := x.Scale(precise.Of(2 * Sign(x)).Over(3))
		rest := u.Mul(u).Scale(precise.Of(141645).Over(1e5)).Plus(1).Mul(u).Plus(1).Mul(u)
		y := rest.Plus(1).Inverse().Times(-1)
		y[0] = rest[0].Div(rest[0].Plus(1))
		return y.Scale(precise.Of(17159 * Sign(x)).Over(1e4))
	},
	func(x float64) (y, dy float64) {
		u := math.Abs(x) * 2 / 3
		rest := u + u*u + 1.41645*u*u*u*u
		return math.Copysign(1.7159*rest/(1+rest), x), 1.7159 * 2 / 3 * (1 + 2*u + 4*1.41645*u*u*u) / (1 + rest) / (1 + rest)
	}, 0)

// squareplusRef is max(x, 0) + b/(2·(√(x² + b) + |x|)), in which nothing cancels.
func squareplusRef(b float64) Reference {
	r := fromSeries([4]float64{0, Inf, 0, 1},
		func(x Series) Series {
			return x.Mul(x).Plus(b).Sqrt().Add(x.Times(Sign(x))).Inverse().Times(b / 2).Add(x.Times(max(Sign(x), 0)))
		},
		func(x float64) (y, dy float64) {
			root := math.Sqrt(x*x + b)
			y = max(x, 0) + b/2/(root+math.Abs(x))
			return y, y / root
		})
	r.Scale = math.Sqrt(b) / 2
	return r
}
