package engine_test

import (
	"fmt"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

type expr = activation.Expr

// stops are the ways in which a formula can keep a value and drop its gradient.
var stops = map[string]func(a expr) expr{
	"StopGradient":    expr.StopGradient,
	"StraightThrough": func(a expr) expr { return a.StraightThrough(activation.Const(1)) },
	"an applied formula": func(a expr) expr {
		return a.Apply(activation.Define("stop", expr.StopGradient))
	},
	"a twice applied formula": func(a expr) expr {
		inner := activation.Define("stop", expr.StopGradient)
		return a.Apply(activation.Define("outer", func(x expr) expr { return x.Apply(inner) }))
	},
}

// Each formula is constant around −1, where a stopped part of it is infinite. So all its
// derivatives there are 0, although the chain rule multiplies by that infinity.
func TestAStoppedValueMayBeInfinite(t *testing.T) {
	relu := func(x expr) expr { return x.Apply(activation.NewReLUOp()) }
	for valueName, minusInf := range map[string]func(x expr) expr{
		"log(relu x)": func(x expr) expr { return relu(x).Log() },
		"−1/relu x":   func(x expr) expr { return activation.Const(-1).Div(relu(x)) },
		"a constant":  func(expr) expr { return activation.Const(-optest.Inf) },
	} {
		for stopName, stop := range stops {
			for name, c := range map[string]struct {
				formula func(s, x expr) expr
				value   float64
			}{
				"exp(s·x)":    {func(s, x expr) expr { return s.Mul(x).Exp() }, optest.Inf},
				"exp(−x·s)":   {func(s, x expr) expr { return x.Mul(s).Neg().Exp() }, 0},
				"exp(s/x)":    {func(s, x expr) expr { return s.Div(x).Exp() }, optest.Inf},
				"exp(x − s)":  {func(s, x expr) expr { return x.Sub(s).Exp() }, optest.Inf},
				"(s + x)²":    {func(s, x expr) expr { return s.Add(x).Square() }, optest.Inf},
				"tanh(s·x·x)": {func(s, x expr) expr { return s.Mul(x).Mul(x).Apply(activation.NewTanhOp()) }, -1},
			} {
				o := activation.Define("f", func(x expr) expr { return c.formula(stop(minusInf(x)), x) })
				what := fmt.Sprintf("%s, where s is %s through %s", name, valueName, stopName)
				for _, values := range [][2]G.Value{
					{optest.Dense([]float32{1}), optest.Dense([]float32{-1})},
					{optest.Dense([]float64{1}), optest.Dense([]float64{-1})},
				} {
					upstream, x := values[0], values[1]
					optest.WantSame(t, what, optest.Do(t, o, x), []float64{c.value})
					optest.WantClose(t, "the gradient of "+what, optest.Do(t, o.Grad(), upstream, x), []float64{0}, 0)
				}
			}
		}
	}
}

// A weight that the cost depends on only through stopped gradients would never train.
func TestGradRefusesWhatOnlyAStoppedGradientDependsOn(t *testing.T) {
	for stopName, stop := range stops {
		stopped := activation.Define("stopped", func(x expr) expr { return stop(x.Square()).Shift(1) })
		partly := activation.Define("partly", func(x expr) expr { return stop(x).Mul(x) })
		learnable := func(formula func(x expr, p []expr) expr) optest.Net {
			return func(in G.Nodes) (*G.Node, error) {
				return activation.DefineLearnable("f", 2, formula).Along(0).Apply(in[0], in[1:]...)
			}
		}
		for name, c := range map[string]struct {
			net    optest.Net
			trains []bool // for each input
		}{
			"Apply":                     {func(in G.Nodes) (*G.Node, error) { return stopped.Apply(in[0]) }, []bool{false}},
			"ApplyBias":                 {func(in G.Nodes) (*G.Node, error) { return stopped.ApplyBias(in[0], in[1], 0) }, []bool{false, false}},
			"ApplyGate":                 {func(in G.Nodes) (*G.Node, error) { return stopped.ApplyGate(in[0], in[1]) }, []bool{false, true}},
			"ApplyBias, partly":         {func(in G.Nodes) (*G.Node, error) { return partly.ApplyBias(in[0], in[1], 0) }, []bool{true, true}},
			"x, beside parameters":      {learnable(func(x expr, p []expr) expr { return stop(x).Mul(p[0]).Add(p[1]) }), []bool{false, true, true}},
			"the first parameter":       {learnable(func(x expr, p []expr) expr { return x.Mul(stop(p[0])).Add(p[1]) }), []bool{true, false, true}},
			"the second parameter":      {learnable(func(x expr, p []expr) expr { return x.Mul(p[0]).Add(stop(p[1].Exp())) }), []bool{true, true, false}},
			"a parameter, partly":       {learnable(func(x expr, p []expr) expr { return p[0].Mul(stop(p[0].Add(p[1]))).Add(x) }), []bool{true, true, false}},
			"a surrogate is not a stop": {learnable(func(x expr, p []expr) expr { return p[0].StraightThrough(x.Mul(p[1])) }), []bool{true, false, true}},
		} {
			for i, trains := range c.trains {
				t.Run(fmt.Sprint(stopName, "/", name, "/input ", i), func(t *testing.T) {
					in := optest.Placeholders([]int{2}, []int{2}, []int{2})
					cost := optest.Sum(c.net(in))
					_, inputGradErr := activation.InputGrad(cost, in[i])
					_, gradErr := activation.Grad(cost, in[i])
					for _, err := range []error{inputGradErr, gradErr} {
						if trains {
							optest.Check(t, err)
						} else {
							optest.WantError(t, err, "cost does not depend on "+in[i].Name()+" in a differentiable way")
						}
					}
				})
			}
		}
	}
}
