package calculus_test

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/precise"
)

// trigRef returns the reference for sin(x + turn·π). A turn of 1/2 gives the cosine.
func trigRef(turn float64, model func(float64) (y, dy float64)) optest.Reference {
	return optest.Reference{Model: model, Limits: [4]float64{optest.NaN, optest.NaN, optest.NaN, optest.NaN}, Scale: 100, Exact: func(x precise.Real) (y, dy precise.Real) {
		x = x.Add(precise.Pi.Times(turn))
		return x.Sin(), x.Add(precise.Pi.Over(2)).Sin()
	}}
}

// elementaryRows are table rows for the elementary functions of Expr. Exp is left out, because the
// main table has it as Exponential.
var elementaryRows = []optest.Row{
	{Op: activation.Define("Log", activation.Expr.Log), Bounds: optest.Bounds{Value: 2, Grad: 0.5}, Worst: []float32{1.4851662, 2.3326932e-38}, Measured: optest.Bounds{Value: 0.92, Grad: 0.5}, Reference: optest.Reference{
		Model: func(x float64) (y, dy float64) { return math.Log(x), 1 / x }, Limits: [4]float64{optest.NaN, optest.Inf, 0, 0},
		Exact: func(x precise.Real) (y, dy precise.Real) { return x.Log(), precise.Of(1).Div(x) },
	}},
	{Op: activation.Define("Sqrt", activation.Expr.Sqrt), Bounds: optest.Bounds{Value: 0.5, Grad: 2}, Worst: []float32{4.701977e-38, 1.1827658e-38}, Measured: optest.Bounds{Value: 0.5, Grad: 1.49}, Reference: optest.Reference{
		Model: func(x float64) (y, dy float64) { return math.Sqrt(x), 0.5 / math.Sqrt(x) }, Limits: [4]float64{optest.NaN, optest.Inf, optest.NaN, 0},
		Exact: func(x precise.Real) (y, dy precise.Real) { return x.Sqrt(), precise.Of(0.5).Div(x.Sqrt()) },
	}},
	{Op: activation.Define("Sin", activation.Expr.Sin), Bounds: optest.Bounds{Value: 2, Grad: 2}, Worst: []float32{428.93567, 0.5600073}, Measured: optest.Bounds{Value: 1.67, Grad: 1.82},
		Reference: trigRef(0, math.Sincos)},
	{Op: activation.Define("Cos", activation.Expr.Cos), Bounds: optest.Bounds{Value: 2, Grad: 2}, Worst: []float32{0.5600073, 428.93567}, Measured: optest.Bounds{Value: 1.82, Grad: 1.67},
		Reference: trigRef(0.5, func(x float64) (y, dy float64) { return math.Cos(x), -math.Sin(x) })},
}

// The peaks must be exactly 1. If one were higher, a formula such as √(1 − sin²x) would be NaN, and
// if cos 0 were lower, 1 − cos x would not be 0 at 0.
func TestSinAndCosPeakAtOne(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) {
		x := make([]float32, 40_000)
		for i := range x {
			x[i] = float32(float64(i/200)*math.Pi/2 + float64(i%200)*2e-6)
		}
		sin, cos := make([]float32, len(x)), make([]float32, len(x))
		optest.Check(t, activation.Map(activation.Define("Sin", activation.Expr.Sin), sin, x))
		optest.Check(t, activation.Map(activation.Define("Cos", activation.Expr.Cos), cos, x))
		if sin[200] != 1 || cos[0] != 1 || cos[400] != -1 {
			t.Errorf("sin(π/2), cos(0) and cos(π) are %v, %v and %v", sin[200], cos[0], cos[400])
		}
		for i := range x {
			if max(sin[i], -sin[i], cos[i], -cos[i]) > 1 {
				t.Fatalf("at %v, sin is %v and cos is %v", x[i], sin[i], cos[i])
			}
		}
	})
}

func TestElementaryFunctionsInFloat64(t *testing.T) {
	for _, r := range elementaryRows {
		var xs []float64
		for i, x := range optest.SpreadOver[float64](r, optest.Seeded(), optest.Effort(*optest.Samples)) {
			switch trig := r.Scale != 0; {
			case !trig && x != 0:
				xs = append(xs, math.Abs(x), math.Abs(x)*0x1p-1030+0x1p-1074, 1+math.Mod(x, 0.5))
			case trig && math.Abs(x) < 0x1p50 && math.Abs(x) > 0x1p-100: // near the zeros too, and past the vector code's range
				xs = append(xs, x, math.Round(x)*math.Pi/2+0x1p-60, math.Ldexp(math.Mod(x, 1), i%56))
			}
		}
		optest.OnEachPath(t, func(t *testing.T) {
			var rep report
			for i, y := range optest.Do(t, r.Op, optest.Dense(xs)) {
				want, _ := r.Exact(precise.Of(xs[i]))
				rep.value.Note(want.ULPs(y), xs[i])
			}
			judge[float64](t, r, rep)
		})
	}
}

// The values are from mpmath. The first x is the float64 that is nearest to a multiple of π/2.
func TestHugeArgumentsOfSinAndCos(t *testing.T) {
	xs := []float64{6381956970095103 * 0x1p797, 1e22, -1e300, math.MaxFloat64, 0.5}
	optest.OnEachPath(t, func(t *testing.T) {
		near := func(got, want float64) bool { return math.Abs(got-want) <= 2*optest.ULP[float64](want) }
		optest.WantEach(t, "Sin", optest.Do(t, elementaryRows[2].Op, optest.Dense(xs)), []float64{1.0, -0.8522008497671888, 0.8178819121159085, 0.004961954789184062, 0.479425538604203}, near)
		optest.WantEach(t, "Cos", optest.Do(t, elementaryRows[3].Op, optest.Dense(xs)), []float64{-4.687165924254628e-19, 0.523214785395139, -0.5753861119575491, -0.9999876894265599, 0.8775825618903728}, near)
	})
}

func TestDefineMatchesTaylorSeries(t *testing.T) {
	sin := func(x optest.Series, turn float64) optest.Series { // for an x whose own derivatives are 1, 0, 0, …
		s := x.Times(0)
		for n, factorial := 0, 1.0; n < len(s); n, factorial = n+1, factorial*float64(n+1) {
			s[n] = x[0].Add(precise.Pi.Times(turn + float64(n)/2)).Sin().Over(factorial)
		}
		return s
	}
	for _, c := range []struct {
		op   activation.Op
		want func(x optest.Series) optest.Series
	}{
		{optest.Snake, func(x optest.Series) optest.Series { return x.Add(sin(x, 0).Mul(sin(x, 0))) }},
		{activation.Define("quotient", func(x activation.Expr) activation.Expr { return x.Cos().Sub(x).Div(x.Square().Shift(1).Sqrt()) }),
			func(x optest.Series) optest.Series {
				return sin(x, 0.5).Add(x.Times(-1)).Mul(x.Mul(x).Plus(1).Sqrt().Inverse())
			}},
		{activation.Define("log", func(x activation.Expr) activation.Expr {
			return activation.Const(3).Sub(x.Scale(2).Exp().Shift(1).Log()).Neg()
		}),
			func(x optest.Series) optest.Series { return x.Times(2).Softplus().Plus(-3) }},
		{activation.Define("nested", func(x activation.Expr) activation.Expr {
			return x.Apply(optest.Snake).Scale(0.5).Apply(activation.NewTanhOp()).Mul(x.Abs())
		}),
			func(x optest.Series) optest.Series {
				return x.Add(sin(x, 0).Mul(sin(x, 0))).Times(0.5).Tanh().Mul(x).Times(optest.Sign(x))
			}},
		{activation.Define("branches", func(x activation.Expr) activation.Expr { return x.IfPositive(x.Sqrt(), x.Neg().Sqrt().Neg()) }),
			func(x optest.Series) optest.Series { return x.Times(optest.Sign(x)).Sqrt().Times(optest.Sign(x)) }},
		{activation.Define("constant", func(activation.Expr) activation.Expr { return activation.Const(2).Sqrt().Div(activation.Const(4)) }),
			func(x optest.Series) optest.Series { return x.Const(precise.Of(2).Sqrt().Over(4)) }},
		{activation.Define("x", func(x activation.Expr) activation.Expr { return x }), func(x optest.Series) optest.Series { return x }},
	} {
		xs := []float64{-2.5, -0.6, 0.3, 1.25}
		ones := optest.Dense(optest.Repeat(1.0, len(xs)))
		for n := 0; n <= 8; n++ {
			got, want := make([]float64, len(xs)), make([]float64, len(xs))
			for i, x := range xs {
				want[i] = c.want(precise.Variable(x, 8)).Derivative(n).Float()
			}
			if n < 2 {
				got = optest.Do(t, []G.Op{c.op, c.op.Grad()}[n], []G.Value{ones, optest.Dense(xs)}[1-n:]...)
			} else if o := optest.DerivativeOp(c.op, n); o != nil {
				got = optest.Do(t, o, ones, ones, optest.Dense(xs))
			}
			optest.WantClose(t, fmt.Sprint(c.op, ", order ", n), got, want, optest.When(n <= 6, 1e-11, 1e-9)) // terms of 2⁸·7! cancel in "log"
		}
		optest.CheckGradients(t, c.op.String(), func(in G.Nodes) (*G.Node, error) {
			return c.op.ApplyGate(in[0], G.Must(c.op.ApplyBias(in[0], in[1], 1)))
		}, []int{2, 3}, []int{3})
	}
}

func TestDefineSharesItsParts(t *testing.T) {
	calls := 0
	power := activation.Define("power", func(x activation.Expr) activation.Expr {
		calls++
		for i := 0; i < 40; i++ {
			x = x.Mul(x)
		}
		return x
	})
	one := optest.Dense([]float64{1})
	optest.WantSame(t, "x^(2^40)", optest.Do(t, power, optest.Dense([]float64{1, -1, 0.5})), []float64{1, 1, 0})
	optest.WantSame(t, "its slope", optest.Do(t, power.Grad(), one, one), []float64{0x1p40})
	optest.WantClose(t, "order 16", optest.Do(t, optest.DerivativeOp(power, 16), one, one, one), []float64{0x1p640}, 1e-9)
	if calls != 1 {
		t.Errorf("the formula ran %d times", calls)
	}
}

func TestDefineMakesNoLargeTemporary(t *testing.T) {
	optest.SkipUnderRace(t)
	x, out := optest.Zeros(1<<20), optest.Zeros(1<<20)
	if bytes := optest.AllocatedBy(t, func() (G.Value, error) { return optest.Snake.Grad().UsePreallocDo(out, x, x) }); bytes > 1<<19 {
		t.Errorf("allocated %d bytes", bytes)
	}
}

func TestFormulasMergeOnlyWhenEqual(t *testing.T) {
	seen := map[uint32]int{}
	for i, formula := range []func(activation.Expr) activation.Expr{
		activation.Expr.Sin, activation.Expr.Cos, activation.Expr.Abs, activation.Expr.Neg,
		func(x activation.Expr) activation.Expr { return x.Scale(2) },
		func(x activation.Expr) activation.Expr { return x.Scale(optest.Next(2.0, 3)) },
		func(x activation.Expr) activation.Expr { return x.Sub(activation.Const(2)) },
		func(x activation.Expr) activation.Expr { return activation.Const(2).Sub(x) },
		func(x activation.Expr) activation.Expr { return x.Apply(activation.NewELUOp(1)) },
		func(x activation.Expr) activation.Expr { return x.Apply(activation.NewELUOp(2)) },
		func(x activation.Expr) activation.Expr { return x.Apply(activation.NewCELUOp(2)) },
		func(x activation.Expr) activation.Expr { return x.Apply(activation.Define("f", activation.Expr.Exp)) },
		func(x activation.Expr) activation.Expr { return x.Apply(activation.Define("f", activation.Expr.Log)) },
	} {
		o := activation.Define("ReLU", formula)
		gate, gateGrad := optest.Gated(o)
		for _, hash := range []uint32{o.Hashcode(), o.Grad().Hashcode(), gate.Hashcode(), gateGrad.Hashcode()} {
			if j, ok := seen[hash]; ok || hash == activation.NewReLUOp().Hashcode() {
				t.Errorf("formulas %d and %d share a hash", i, j)
			}
			seen[hash] = i
		}
		if o.Hashcode() != activation.Define("again", formula).Hashcode() {
			t.Errorf("formula %d has two hashes", i)
		}
	}
}

func TestBadFormulas(t *testing.T) {
	var kept activation.Expr
	doubling := activation.Define("kept", func(x activation.Expr) activation.Expr { kept = x.Sin(); return kept })
	for i := 0; i < 100; i++ {
		inner := doubling
		doubling = activation.Define("doubling", func(x activation.Expr) activation.Expr { return x.Apply(inner).Apply(inner) })
	}
	for says, formula := range map[string]func(activation.Expr) activation.Expr{
		"the formula is nil":                        nil,
		"the formula has a zero Expr":               func(x activation.Expr) activation.Expr { return x.Add(activation.Expr{}.Sin()) },
		"a constant is NaN":                         func(x activation.Expr) activation.Expr { return x.Shift(optest.NaN) },
		"the formula has an Expr from another call": func(x activation.Expr) activation.Expr { return x.Mul(kept) },
		"the formula applies Softmax, which is not": func(x activation.Expr) activation.Expr { return x.Apply(activation.NewSoftmaxOp(0)) },
		"the formula applies the zero Op":           func(x activation.Expr) activation.Expr { return x.Apply(activation.Op{}) },
		"alpha is NaN":                              func(x activation.Expr) activation.Expr { return x.Apply(activation.NewELUOp(optest.NaN)) },
		"the formula has more than 1000 steps":      func(x activation.Expr) activation.Expr { return x.Apply(doubling) },
		"the formula has more than": func(x activation.Expr) activation.Expr {
			for i := 0; i < 100_000; i++ {
				x = x.Sin()
			}
			return x
		},
	} {
		o := activation.Define("Mine", formula)
		_, err := o.Do(optest.Zeros(2))
		optest.WantError(t, err, "activation: Mine: "+says)
		_, err = o.Grad().Do(optest.Zeros(2), optest.Zeros(2))
		optest.WantError(t, err, says)
		_, err = o.Apply(optest.Placeholders([]int{2})[0])
		optest.WantError(t, err, says)
	}
}
