package activation

import (
	"math"

	"github.com/activation/activation/internal/precise"
)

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
	kinks:  []float64{-3, 3},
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
	model: func(x float64) (y, dy float64) {
		soft, up, _ := logistic(-x)
		return -soft, up
	},
	exact: func(x precise.Real) (y, dy precise.Real) { return x.Neg().Softplus().Neg(), x.Neg().Sigmoid() },
}

var sigmoidRef = reference{
	limits: [4]float64{0, 1, 0, 0},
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
	model:  func(x float64) (y, dy float64) { return math.Tanh(x), sech2(x) },
	exact:  func(x precise.Real) (y, dy precise.Real) { return x.Tanh(), x.Sech2() },
}

var softsignRef = reference{
	kinks:  []float64{0}, // of the derivative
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

// gatedRef is x·t(x), given t and t′.
func gatedRef(model func(float64) (t, dt float64), exact func(precise.Real) (t, dt precise.Real)) reference {
	return reference{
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

var siluRef = gatedRef(sigmoidRef.model, sigmoidRef.exact)

var mishRef = gatedRef(
	func(x float64) (t, dt float64) {
		soft, up, _ := logistic(x)
		return math.Tanh(soft), sech2(soft) * up
	},
	func(x precise.Real) (t, dt precise.Real) {
		soft := x.Softplus()
		return soft.Tanh(), soft.Sech2().Mul(x.Sigmoid())
	})

var geluRef = gatedRef(
	func(x float64) (t, dt float64) {
		return math.Erfc(-x/math.Sqrt2) / 2, math.Exp(-x*x/2) / math.Sqrt(2*math.Pi)
	},
	func(x precise.Real) (t, dt precise.Real) { return x.Normal(), x.Density() })

// geluTanhRef uses (1 + tanh u)/2 = sigmoid(2u), since the sum cancels in the tail.
var geluTanhRef = gatedRef(
	func(x float64) (t, dt float64) {
		c := 2 * math.Sqrt(2/math.Pi)
		t, dt = sigmoidRef.model(c * (x + 0.044715*x*x*x))
		return t, dt * c * (1 + 3*0.044715*x*x)
	},
	func(x precise.Real) (t, dt precise.Real) {
		c, square := precise.Of(8).Div(precise.Pi).Sqrt(), x.Mul(x).Times(44715).Over(1e6)
		t, dt = sigmoidRef.exact(c.Mul(x).Mul(square.Plus(1)))
		return t, dt.Mul(c).Mul(square.Times(3).Plus(1))
	})
