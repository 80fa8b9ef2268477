package main

import (
	"math"

	"github.com/activation/activation/internal/kernel"
)

// plainLoop returns the loop that a user would write by hand for the job, or nil if textbook lacks it.
func plainLoop[T kernel.Float](j job) func(dst, x, g []T) {
	if f := textbook[j.Op+" "+j.Passes]; f != nil && j.Passes == value {
		return func(dst, x, _ []T) {
			for i, v := range x {
				dst[i] = T(f(float64(v)))
			}
		}
	} else if f != nil {
		return func(dst, x, g []T) {
			for i, v := range x {
				dst[i] = g[i] * T(f(float64(v)))
			}
		}
	}
	return nil
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// geluArgument is the argument of tanh in GELU's approximation.
func geluArgument(x float64) float64 { return math.Sqrt2 / math.SqrtPi * (x + 0.044715*x*x*x) }

// textbook has the usual formulas of the activations and their derivatives, keyed by op and pass.
var textbook = map[string]func(x float64) float64{
	"Softplus value":      func(x float64) float64 { return math.Log1p(math.Exp(x)) },
	"Softplus gradient":   sigmoid,
	"Sigmoid value":       sigmoid,
	"Sigmoid gradient":    func(x float64) float64 { s := sigmoid(x); return s * (1 - s) },
	"LogSigmoid value":    func(x float64) float64 { return -math.Log1p(math.Exp(-x)) },
	"LogSigmoid gradient": func(x float64) float64 { return sigmoid(-x) },
	"Tanh value":          math.Tanh,
	"Tanh gradient":       func(x float64) float64 { t := math.Tanh(x); return 1 - t*t },
	"Softsign value":      func(x float64) float64 { return x / (1 + math.Abs(x)) },
	"Softsign gradient":   func(x float64) float64 { d := 1 + math.Abs(x); return 1 / (d * d) },
	"HardSwish value":     func(x float64) float64 { return x * min(max(x+3, 0), 6) / 6 },
	"HardSigmoid value":   func(x float64) float64 { return min(max(0.2*x+0.5, 0), 1) },
	"Exponential value":   math.Exp,
	"TanhShrink value":    func(x float64) float64 { return x - math.Tanh(x) },
	"ELU value": func(x float64) float64 {
		if x > 0 {
			return x
		}
		return math.Expm1(x)
	},
	"ELU gradient": func(x float64) float64 {
		if x > 0 {
			return 1
		}
		return math.Exp(x)
	},
	"SiLU value":      func(x float64) float64 { return x * sigmoid(x) },
	"SiLU gradient":   func(x float64) float64 { s := sigmoid(x); return s * (1 + x*(1-s)) },
	"QuickGELU value": func(x float64) float64 { return x * sigmoid(1.702*x) },
	"Mish value":      func(x float64) float64 { return x * math.Tanh(math.Log1p(math.Exp(x))) },
	"Mish gradient": func(x float64) float64 {
		t := math.Tanh(math.Log1p(math.Exp(x)))
		return t + x*sigmoid(x)*(1-t*t)
	},
	"GELU value": func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 },
	"GELU gradient": func(x float64) float64 {
		return (1+math.Erf(x/math.Sqrt2))/2 + x*math.Exp(-x*x/2)/(math.Sqrt2*math.SqrtPi)
	},
	"GELUTanh value": func(x float64) float64 { return x * (1 + math.Tanh(geluArgument(x))) / 2 },
	"GELUTanh gradient": func(x float64) float64 {
		t := math.Tanh(geluArgument(x))
		return (1+t)/2 + x*(1-t*t)*(1+3*0.044715*x*x)/(math.Sqrt2*math.SqrtPi)
	},
}
