package calculus_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand"
	"runtime"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/precise"
)

// derivativeAt returns o's nth derivative at each x.
func derivativeAt(t *testing.T, o activation.Op, n int, xs ...float64) []float64 {
	t.Helper()
	ones := optest.Dense(optest.Repeat(1.0, len(xs)))
	switch n {
	case 0:
		return optest.Do(t, o, optest.Dense(xs))
	case 1:
		return optest.Do(t, o.Grad(), ones, optest.Dense(xs))
	}
	if higher := optest.DerivativeOp(o, n); higher != nil {
		return optest.Do(t, higher, ones, ones, optest.Dense(xs))
	}
	return make([]float64, len(xs))
}

// A twin is one value of a formula in two forms: as the Expr under test, and as the reference,
// which is a high-precision Taylor series at each test point.
type twin struct {
	expr   activation.Expr
	series []optest.Series
	text   string
}

type (
	expr   = activation.Expr
	series = optest.Series
)

// squarePlusOne returns b² + 1, which is safe to divide by and to take the root or the logarithm of.
func squarePlusOne(b series) series { return b.Mul(b).Plus(1) }

// twinSteps are the operations that random formulas are made of, each in both of a twin's forms.
var twinSteps = []struct {
	name   string
	expr   func(a, b, c expr) expr
	series func(a, b, c series) series
}{
	{"add", func(a, b, _ expr) expr { return a.Add(b) }, func(a, b, _ series) series { return a.Add(b) }},
	{"sub", func(a, b, _ expr) expr { return a.Sub(b) }, func(a, b, _ series) series { return a.Add(b.Times(-1)) }},
	{"mul", func(a, b, _ expr) expr { return a.Mul(b) }, func(a, b, _ series) series { return a.Mul(b) }},
	{"scale", func(a, _, _ expr) expr { return a.Scale(-1.5).Shift(0.25) }, func(a, _, _ series) series { return a.Times(-1.5).Plus(0.25) }},
	{"div", func(a, b, _ expr) expr { return a.Div(b.Square().Shift(1)) }, func(a, b, _ series) series { return a.Mul(squarePlusOne(b).Inverse()) }},
	{"sqrt", func(a, _, _ expr) expr { return a.Square().Shift(1).Sqrt() }, func(a, _, _ series) series { return squarePlusOne(a).Sqrt() }},
	{"log", func(a, _, _ expr) expr { return a.Square().Shift(1).Log() }, func(a, _, _ series) series { return squarePlusOne(a).Log() }},
	{"exp", func(a, _, _ expr) expr { return a.Exp() }, func(a, _, _ series) series { return a.Exp() }},
	{"sin", func(a, _, _ expr) expr { return a.Sin() }, func(a, _, _ series) series { return a.Sin() }},
	{"cos", func(a, _, _ expr) expr { return a.Cos() }, func(a, _, _ series) series { return a.Cos() }},
	{"tanh", func(a, _, _ expr) expr { return a.Apply(activation.NewTanhOp()) }, func(a, _, _ series) series { return a.Tanh() }},
	{"softplus", func(a, _, _ expr) expr { return a.Apply(activation.NewSoftplusOp(1)) }, func(a, _, _ series) series { return a.Softplus() }},
	{"abs", func(a, _, _ expr) expr { return a.Abs() }, func(a, _, _ series) series { return a.Times(optest.Sign(a)) }},
	{"relu", func(a, _, _ expr) expr { return a.Apply(activation.NewReLUOp()) }, func(a, _, _ series) series { return a.Times(max(optest.Sign(a), 0)) }},
	{"stop", func(a, _, _ expr) expr { return a.StopGradient() }, func(a, _, _ series) series { return a.Const(a[0]) }},
	{"through", func(a, b, _ expr) expr { return a.StraightThrough(b) }, func(a, b, _ series) series { return append(series{a[0]}, b[1:]...) }},
	{"sign", func(a, _, _ expr) expr { return a.Sign() }, func(a, _, _ series) series { return a.Const(precise.Of(float64(cmp.Compare(a[0].Float(), 0)))) }},
	{"round", func(a, _, _ expr) expr { return a.Shift(0.123).Round() }, func(a, _, _ series) series {
		return a.Const(precise.Of(math.RoundToEven(a[0].Float() + 0.123)))
	}},
	{"floor", func(a, _, _ expr) expr { return a.Shift(0.123).Floor() }, func(a, _, _ series) series {
		return a.Const(precise.Of(math.Floor(a[0].Float() + 0.123)))
	}},
	{"if", expr.IfPositive, func(a, b, c series) series { return []series{c, b}[int(max(optest.Sign(a), 0))] }},
}

// growFormula builds a random formula on the variables. It rejects a step whose value at some test
// point is large or close to 0, where most steps have their kink.
func growFormula(rng *rand.Rand, variables ...twin) twin {
	all := variables
	some := func() twin {
		if rng.Intn(5) > 0 {
			return all[max(rng.Intn(len(all)), rng.Intn(len(all)))]
		}
		v := float64(rng.Intn(9)-3) / 2 // Constants such as 0 and 1 take special paths in the compiler.
		c := twin{expr: activation.Const(v), text: fmt.Sprint(v)}
		for _, s := range all[0].series {
			c.series = append(c.series, s.Const(precise.Of(v)))
		}
		return c
	}
	for steps := rng.Intn(8) + 3*len(variables) - 1; len(all) < steps; {
		a, b, c, step := some(), some(), some(), twinSteps[rng.Intn(len(twinSteps))]
		next := twin{expr: step.expr(a.expr, b.expr, c.expr), text: fmt.Sprintf("%s(%.99s; %.99s; %.99s)", step.name, a.text, b.text, c.text)}
		for i := range a.series {
			next.series = append(next.series, step.series(a.series[i], b.series[i], c.series[i]))
		}
		// A value is kept if it is exactly 0 with a slope of 0. If it is merely near 0, rounding
		// could put a later step on the wrong side of its kink.
		if !slices.ContainsFunc(next.series, func(s series) bool {
			size := math.Abs(s[0].Float())
			return size > 20 || size < 1e-3 && (size != 0 || s[1].Float() != 0)
		}) {
			all = append(all, next)
		}
	}
	return all[len(all)-1]
}

func TestRandomFormulas(t *testing.T) {
	for seed := int64(0); seed < int64(optest.Effort(4000)); seed++ {
		rng := rand.New(rand.NewSource(seed))
		x := 4*rng.Float64() - 2
		var result twin
		o := activation.Define("random", func(e activation.Expr) activation.Expr {
			result = growFormula(rng, twin{expr: e, series: []series{precise.Variable(x, 4)}, text: "x"})
			return result.expr
		})
		for n := 0; n <= 4; n++ {
			want := []float64{result.series[0].Derivative(n).Float()}
			optest.WantClose(t, fmt.Sprint(result.text, " at ", x, ", order ", n), derivativeAt(t, o, n, x), want, 1e-9)
		}
	}
}

func TestIfPositiveTakesTheOtherBranchAtZeroAndNaN(t *testing.T) {
	o := activation.Define("branches", func(x activation.Expr) activation.Expr { return x.IfPositive(x.Scale(2).Shift(5), activation.Const(7)) })
	xs := []float64{-1, math.Copysign(0, -1), 0, optest.NaN, 5e-324, 1}
	optest.OnEachPath(t, func(t *testing.T) {
		optest.WantSame(t, "the value", derivativeAt(t, o, 0, xs...), []float64{7, 7, 7, 7, 5, 7})
		optest.WantSame(t, "the slope", derivativeAt(t, o, 1, xs...), []float64{0, 0, 0, 0, 2, 2})
	})
}

func TestAConstantPartHasNoDerivatives(t *testing.T) {
	relu := func(x activation.Expr) activation.Expr { return x.Apply(activation.NewReLUOp()) }
	zeroOnTheLeft := map[string]func(activation.Expr) activation.Expr{
		"a branch":      func(x activation.Expr) activation.Expr { return x.IfPositive(x, activation.Const(0)) },
		"a curved one":  func(x activation.Expr) activation.Expr { return x.IfPositive(x.Exp(), activation.Const(0)) },
		"ReLU":          relu,
		"of a curve":    func(x activation.Expr) activation.Expr { return relu(x.Sin()) },
		"x + |x|":       func(x activation.Expr) activation.Expr { return x.Add(x.Abs()).Div(activation.Const(2)) },
		"a product":     func(x activation.Expr) activation.Expr { return x.Exp().Mul(relu(x)) },
		"a quotient":    func(x activation.Expr) activation.Expr { return relu(x).Div(x.Exp()) },
		"a sine":        func(x activation.Expr) activation.Expr { return relu(x).Sin().Add(relu(x)) },
		"a defined op":  func(x activation.Expr) activation.Expr { return x.Apply(activation.Define("inner", relu)) },
		"HardSwish":     func(x activation.Expr) activation.Expr { return x.Scale(4).Apply(activation.NewHardSwishOp()) },
		"SquaredReLU":   func(x activation.Expr) activation.Expr { return x.Apply(optest.Named("relu2")) },
		"RectifiedTanh": func(x activation.Expr) activation.Expr { return x.Apply(optest.Named("RectifiedTanh")) },
		"ELU(0)":        func(x activation.Expr) activation.Expr { return x.Apply(activation.NewELUOp(0)) },
	}
	for name, inner := range zeroOnTheLeft {
		for i, outer := range []func(activation.Expr) activation.Expr{activation.Expr.Sqrt, activation.Expr.Log, activation.Const(1).Div, func(e activation.Expr) activation.Expr { return e.Sqrt().Sqrt().Square() }} {
			o := activation.Define(name, func(x activation.Expr) activation.Expr { return outer(inner(x)).Add(x) })
			for n := 1; n <= 4; n++ {
				optest.WantClose(t, fmt.Sprint(name, ", case ", i, ", order ", n), derivativeAt(t, o, n, -1), []float64{optest.When(n == 1, 1, 0)}, 0)
			}
		}
	}

	root := activation.Define("root", func(x activation.Expr) activation.Expr { return relu(x).Sqrt() })
	optest.WantSame(t, "where it varies", derivativeAt(t, root, 2, 4, optest.NaN), []float64{-1.0 / 32, optest.NaN})
	stationary := activation.Define("stationary", func(x activation.Expr) activation.Expr { return x.Apply(activation.NewHardSwishOp()).Exp() })
	optest.WantClose(t, "at a minimum", derivativeAt(t, stationary, 2, -1.5), []float64{math.Exp(-0.375) / 3}, 1e-15)
	if got := derivativeAt(t, activation.Define("x²", func(x activation.Expr) activation.Expr { return x.Square().Square().Sqrt() }), 2, 0)[0]; got == 0 {
		t.Error("the second derivative of √(x⁴) at 0 is 0")
	}
}

func TestTheLongestFormulaAtTheHighestOrder(t *testing.T) {
	optest.SkipUnderRace(t)
	steps, at := optest.Effort(1000), 0.5
	want := precise.Variable(at, 16)
	o := activation.Define("sines", func(x activation.Expr) activation.Expr {
		for i := 0; i < steps; i++ {
			x, want = x.Sin(), want.Sin()
		}
		return x
	})
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	_, d, err := nthDerivative(o.Apply, at, 16)
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(d.Graph().SubgraphRoots(d)))
	optest.WantClose(t, "order 16", optest.Elements(d.Value()), []float64{want.Derivative(16).Float()}, 1e-6)
	runtime.ReadMemStats(&after)
	if grown := after.HeapSys - min(before.HeapSys, after.HeapSys); grown > 500<<20 {
		t.Errorf("the heap grew by %d MB", grown>>20)
	}
}
