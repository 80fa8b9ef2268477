package activation

import (
	"math"

	"github.com/activation/activation/internal/precise"
)

// A reference is an activation's value and derivative, from their textbook formulas.
type reference struct {
	// model works in float64. It is the reference for float32, and for float64 too
	// where there is no exact.
	model func(x float64) (y, dy float64)
	exact func(x precise.Real) (y, dy precise.Real)

	// series is the reference for higher derivatives. It is nil where they are all 0.
	series func(x series) series

	limits [4]float64 // for a smooth function: y(−Inf), y(+Inf), y′(−Inf), y′(+Inf)
	kinks  []float64
	scale  float64 // of x, if it is not 1
}

// at returns the model's value and derivative, with the limits of a smooth
// function at the infinities.
func (r *reference) at(x float64) (y, dy float64) {
	switch {
	case r.exact != nil && x == -inf:
		return r.limits[0], r.limits[2]
	case r.exact != nil && x == inf:
		return r.limits[1], r.limits[3]
	default:
		return r.model(x)
	}
}

type series = precise.Series

func sign(x series) float64 { return when(x[0].Positive(), 1, -1) }

func when(holds bool, yes, no float64) float64 {
	if holds {
		return yes
	}
	return no
}

func leakyRef(alpha float64) reference {
	return reference{kinks: []float64{0}, model: func(x float64) (y, dy float64) {
		return when(x > 0, x, alpha*x), when(x > 0, 1, alpha)
	}}
}

func clampRef(lo, hi float64) reference {
	return reference{kinks: []float64{lo, hi}, model: func(x float64) (y, dy float64) {
		return min(max(x, lo), hi), when(lo < x && x < hi, 1, 0)
	}}
}

func thresholdRef(theta float64) reference {
	return reference{kinks: []float64{theta}, model: func(x float64) (y, dy float64) {
		return when(x <= theta, 0, x), when(x <= theta, 0, 1)
	}}
}

func hardSigmoidRef(slope, offset, lo, hi float64) reference {
	return reference{kinks: []float64{lo, hi}, model: func(x float64) (y, dy float64) {
		return min(max(math.FMA(slope, x, offset), 0), 1), when(lo < x && x < hi, slope, 0)
	}}
}

var hardSwishRef = reference{
	kinks: []float64{-3, 3},
	series: func(x series) series {
		return x.Mul(x).Scale(precise.Of(when(math.Abs(x[0].Float()) < 3, 1, 0)).Over(6))
	},
	limits: [4]float64{0, inf, 0, 1},
	model: func(x float64) (y, dy float64) {
		return x * min(max(x+3, 0), 6) / 6, when(x <= -3, 0, when(x >= 3, 1, (2*x+3)/6))
	},
	exact: func(x precise.Real) (y, dy precise.Real) {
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

// logistic returns softplus(x), sigmoid(x) and sigmoid(−x).
func logistic(x float64) (soft, up, down float64) {
	e := math.Exp(-math.Abs(x))
	return max(x, 0) + math.Log1p(e), when(x > 0, 1, e) / (1 + e), when(x > 0, e, 1) / (1 + e)
}

func softplusRef(beta float64) reference {
	return reference{
		limits: [4]float64{0, inf, 0, 1},
		scale:  1 / beta,
		series: func(x series) series { return x.Times(beta).Softplus().Scale(precise.Of(1).Over(beta)) },
		model: func(x float64) (y, dy float64) {
			soft, up, _ := logistic(beta * x)
			return soft / beta, up
		},
		exact: func(x precise.Real) (y, dy precise.Real) {
			return x.Times(beta).Softplus().Over(beta), x.Times(beta).Sigmoid()
		},
	}
}

var logSigmoidRef = reference{
	limits: [4]float64{-inf, 0, 1, 0},
	series: func(x series) series { return x.Times(-1).Softplus().Times(-1) },
	model: func(x float64) (y, dy float64) {
		soft, up, _ := logistic(-x)
		return -soft, up
	},
	exact: func(x precise.Real) (y, dy precise.Real) { return x.Neg().Softplus().Neg(), x.Neg().Sigmoid() },
}

var sigmoidRef = reference{
	limits: [4]float64{0, 1, 0, 0},
	series: series.Sigmoid,
	model: func(x float64) (y, dy float64) {
		_, up, down := logistic(x)
		return up, up * down
	},
	exact: func(x precise.Real) (y, dy precise.Real) { return x.Sigmoid(), x.Sigmoid().Mul(x.Neg().Sigmoid()) },
}

func sech2(x float64) float64 {
	c := math.Cosh(x)
	return 1 / (c * c)
}

var tanhRef = reference{
	limits: [4]float64{-1, 1, 0, 0},
	scale:  0.5,
	series: series.Tanh,
	model:  func(x float64) (y, dy float64) { return math.Tanh(x), sech2(x) },
	exact:  func(x precise.Real) (y, dy precise.Real) { return x.Tanh(), x.Sech2() },
}

var softsignRef = reference{
	kinks:  []float64{0}, // of the derivative
	series: func(x series) series { return x.Times(sign(x)).Plus(1).Inverse().Times(-sign(x)) },
	limits: [4]float64{-1, 1, 0, 0},
	model: func(x float64) (y, dy float64) {
		d := 1 + math.Abs(x)
		return x / d, 1 / (d * d)
	},
	exact: func(x precise.Real) (y, dy precise.Real) {
		d := x.Abs().Plus(1)
		return x.Div(d), precise.Of(1).Div(d.Mul(d))
	},
}

// eluRef is gamma·x for x > 0, and gamma·alpha·(e^(x/width) − 1) elsewhere.
func eluRef(alpha, gamma, width float64) reference {
	return reference{
		kinks:  []float64{0},
		limits: [4]float64{when(width > 0, -gamma*alpha, -inf), inf, when(width > 0, 0, inf), gamma},
		scale:  width,
		series: func(x series) series {
			return x.Scale(precise.Of(1).Over(width)).Exp().Times(alpha).Times(when(x[0].Positive(), 0, gamma))
		},
		model: func(x float64) (y, dy float64) {
			if x > 0 {
				return gamma * x, gamma
			}
			return gamma * alpha * math.Expm1(x/width), gamma * alpha / width * math.Exp(x/width)
		},
		exact: func(x precise.Real) (y, dy precise.Real) {
			if x.Positive() {
				return x.Times(gamma), precise.Of(gamma)
			}
			z := x.Over(width)
			return z.Expm1().Times(alpha).Times(gamma), z.Exp().Times(alpha).Times(gamma).Over(width)
		},
	}
}

// productRef is x·t(x), given t and t′.
func productRef(model func(float64) (t, dt float64), exact func(precise.Real) (t, dt precise.Real), t func(series) series) reference {
	return reference{
		series: func(x series) series { return x.Mul(t(x)) },
		limits: [4]float64{0, inf, 0, 1},
		model: func(x float64) (y, dy float64) {
			t, dt := model(x)
			return x * t, t + x*dt
		},
		exact: func(x precise.Real) (y, dy precise.Real) {
			t, dt := exact(x)
			return x.Mul(t), t.Add(x.Mul(dt))
		},
	}
}

func swishRef(beta float64) reference {
	r := productRef(
		func(x float64) (t, dt float64) {
			t, dt = sigmoidRef.model(beta * x)
			return t, beta * dt
		},
		func(x precise.Real) (t, dt precise.Real) {
			t, dt = sigmoidRef.exact(x.Times(beta))
			return t, dt.Times(beta)
		},
		func(x series) series { return x.Times(beta).Sigmoid() })
	r.scale = 1 / beta
	if beta < 0 {
		r.limits = [4]float64{-inf, 0, 1, 0}
	}
	return r
}

var mishRef = productRef(
	func(x float64) (t, dt float64) {
		soft, up, _ := logistic(x)
		return math.Tanh(soft), sech2(soft) * up
	},
	func(x precise.Real) (t, dt precise.Real) {
		soft := x.Softplus()
		return soft.Tanh(), soft.Sech2().Mul(x.Sigmoid())
	},
	func(x series) series { return x.Softplus().Tanh() })

var geluRef = productRef(
	func(x float64) (t, dt float64) {
		return math.Erfc(-x/math.Sqrt2) / 2, math.Exp(-x*x/2) / math.Sqrt(2*math.Pi)
	},
	func(x precise.Real) (t, dt precise.Real) { return x.Normal(), x.Density() },
	series.Normal)

// geluTanhRef uses (1 + tanh u)/2 = sigmoid(2u), since the sum cancels in the tail.
var geluTanhRef = productRef(
	func(x float64) (t, dt float64) {
		c := 2 * math.Sqrt(2/math.Pi)
		t, dt = sigmoidRef.model(c * (x + 0.044715*x*x*x))
		return t, dt * c * (1 + 3*0.044715*x*x)
	},
	func(x precise.Real) (t, dt precise.Real) {
		c, square := precise.Of(8).Div(precise.Pi).Sqrt(), x.Mul(x).Times(44715).Over(1e6)
		t, dt = sigmoidRef.exact(c.Mul(x).Mul(square.Plus(1)))
		return t, dt.Mul(c).Mul(square.Times(3).Plus(1))
	},
	func(x series) series {
		return x.Mul(x).Scale(precise.Of(44715).Over(1e6)).Plus(1).Mul(x).Scale(precise.Of(8).Div(precise.Pi).Sqrt()).Sigmoid()
	})

// fromSeries is a reference whose series is also exact enough for the value and the slope.
func fromSeries(limits [4]float64, f func(series) series, model func(float64) (y, dy float64), kinks ...float64) reference {
	return reference{limits: limits, kinks: kinks, model: model, series: f, exact: func(x precise.Real) (y, dy precise.Real) {
		s := f(precise.Variable(x.Float(), 1))
		return s[0], s[1]
	}}
}

func shrinkRef(lambda, by float64) reference {
	return reference{kinks: []float64{-lambda, lambda}, model: func(x float64) (y, dy float64) {
		return when(math.Abs(x) <= lambda, 0, x-math.Copysign(by, x)), when(math.Abs(x) <= lambda, 0, 1)
	}}
}

func thresholdToRef(theta, value float64) reference {
	return reference{kinks: []float64{theta}, model: func(x float64) (y, dy float64) {
		return when(x <= theta, value, x), when(x <= theta, 0, 1)
	}}
}

var identityRef = reference{model: func(x float64) (y, dy float64) { return x, 1 }}

// tanhShrinkRef takes the first terms of the Taylor series where the difference cancels.
var tanhShrinkRef = fromSeries([4]float64{-inf, inf, 1, 1},
	func(x series) series {
		if math.Abs(x[0].Float()) < 0x1p-40 {
			return x.Mul(x).Scale(precise.Of(-2).Over(5)).Plus(1).Mul(x).Mul(x).Mul(x).Scale(precise.Of(1).Over(3))
		}
		return x.Add(x.Tanh().Times(-1))
	},
	func(x float64) (y, dy float64) {
		t, s := math.Tanh(x), x*x
		return when(s < 1e-3, x*s*(1.0/3-s*(2.0/15-s*(17.0/315-s*62/2835))), x-t), t * t
	}, 1.4)

var cubeRef = fromSeries([4]float64{-inf, inf, inf, inf},
	func(x series) series { return x.Mul(x).Mul(x) },
	func(x float64) (y, dy float64) { return x * x * x, 3 * x * x })

var exponentialRef = fromSeries([4]float64{0, inf, 0, inf}, series.Exp,
	func(x float64) (y, dy float64) { return math.Exp(x), math.Exp(x) })

var squaredReLURef = fromSeries([4]float64{0, inf, 0, inf},
	func(x series) series { return x.Mul(x).Times(max(sign(x), 0)) },
	func(x float64) (y, dy float64) { return max(x, 0) * max(x, 0), 2 * max(x, 0) }, 0)

var rectifiedTanhRef = fromSeries([4]float64{0, 1, 0, 0},
	func(x series) series { return x.Tanh().Times(max(sign(x), 0)) },
	func(x float64) (y, dy float64) { return max(math.Tanh(x), 0), when(x <= 0, 0, sech2(x)) }, 0)

var sparsePlusRef = fromSeries([4]float64{0, inf, 0, 1},
	func(x series) series {
		if v := x[0].Float(); math.Abs(v) >= 1 {
			return x.Times(when(v > 0, 1, 0))
		}
		return x.Plus(1).Mul(x.Plus(1)).Times(0.25)
	},
	func(x float64) (y, dy float64) {
		return when(x <= -1, 0, when(x >= 1, x, (x+1)*(x+1)/4)), min(max((x+1)/2, 0), 1)
	}, -1, 1)

// rationalTanhRef writes 1 − 1/A as (A − 1)/A for the value, which would cancel.
var rationalTanhRef = fromSeries([4]float64{-1.7159, 1.7159, 0, 0},
	func(x series) series {
		u := x.Scale(precise.Of(2 * sign(x)).Over(3))
		rest := u.Mul(u).Scale(precise.Of(141645).Over(1e5)).Plus(1).Mul(u).Plus(1).Mul(u)
		y := rest.Plus(1).Inverse().Times(-1)
		y[0] = rest[0].Div(rest[0].Plus(1))
		return y.Scale(precise.Of(17159 * sign(x)).Over(1e4))
	},
	func(x float64) (y, dy float64) {
		u := math.Abs(x) * 2 / 3
		rest := u + u*u + 1.41645*u*u*u*u
		return math.Copysign(1.7159*rest/(1+rest), x), 1.7159 * 2 / 3 * (1 + 2*u + 4*1.41645*u*u*u) / (1 + rest) / (1 + rest)
	}, 0)

// squareplusRef is max(x, 0) + b/(2·(√(x² + b) + |x|)), in which nothing cancels.
func squareplusRef(b float64) reference {
	r := fromSeries([4]float64{0, inf, 0, 1},
		func(x series) series {
			return x.Mul(x).Plus(b).Sqrt().Add(x.Times(sign(x))).Inverse().Times(b / 2).Add(x.Times(max(sign(x), 0)))
		},
		func(x float64) (y, dy float64) {
			root := math.Sqrt(x*x + b)
			y = max(x, 0) + b/2/(root+math.Abs(x))
			return y, y / root
		})
	r.scale = math.Sqrt(b) / 2
	return r
}
