package activation

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/precise"
)

var snake = Define("Snake", func(x Expr) Expr { return x.Add(x.Sin().Square()) })

// trigRef is sin(x + turn·π).
func trigRef(turn float64, model func(float64) (y, dy float64)) reference {
	return reference{model: model, limits: [4]float64{nan, nan, nan, nan}, scale: 100, exact: func(x precise.Real) (y, dy precise.Real) {
		x = x.Add(precise.Pi.Times(turn))
		return x.Sin(), x.Add(precise.Pi.Over(2)).Sin()
	}}
}

// elementaryRows are the kernels behind Expr, apart from Exp, which is Exponential.
var elementaryRows = []row{
	{op: Define("Log", Expr.Log), bounds: bounds{2, 0.5}, worst: []float32{1.4851662, 2.3326932e-38}, measured: bounds{0.92, 0.5}, reference: reference{
		model: func(x float64) (y, dy float64) { return math.Log(x), 1 / x }, limits: [4]float64{nan, inf, 0, 0},
		exact: func(x precise.Real) (y, dy precise.Real) { return x.Log(), precise.Of(1).Div(x) },
	}},
	{op: Define("Sqrt", Expr.Sqrt), bounds: bounds{0.5, 2}, worst: []float32{4.701977e-38, 1.1827658e-38}, measured: bounds{0.5, 1.49}, reference: reference{
		model: func(x float64) (y, dy float64) { return math.Sqrt(x), 0.5 / math.Sqrt(x) }, limits: [4]float64{nan, inf, nan, 0},
		exact: func(x precise.Real) (y, dy precise.Real) { return x.Sqrt(), precise.Of(0.5).Div(x.Sqrt()) },
	}},
	{op: Define("Sin", Expr.Sin), bounds: bounds{2, 2}, worst: []float32{445.30585, 561.5598}, measured: bounds{1.15, 1.15},
		reference: trigRef(0, math.Sincos)},
	{op: Define("Cos", Expr.Cos), bounds: bounds{2, 2}, worst: []float32{561.5598, 445.30585}, measured: bounds{1.15, 1.15},
		reference: trigRef(0.5, func(x float64) (y, dy float64) { return math.Cos(x), -math.Sin(x) })},
}

func TestElementaryFunctionsInFloat64(t *testing.T) {
	for _, r := range elementaryRows {
		var xs []float64
		for i, x := range spreadOver[float64](r, seeded(), effort(*samples)) {
			switch trig := r.scale != 0; {
			case !trig && x != 0:
				xs = append(xs, math.Abs(x), math.Abs(x)*0x1p-1030+0x1p-1074, 1+math.Mod(x, 0.5))
			case trig && math.Abs(x) < 0x1p50 && math.Abs(x) > 0x1p-100: // near the zeros too, and past the vector code's range
				xs = append(xs, x, math.Round(x)*math.Pi/2+0x1p-60, math.Ldexp(math.Mod(x, 1), i%56))
			}
		}
		onEachPath(t, func(t *testing.T) {
			var rep report
			for i, y := range do(t, r.op, dense(xs)) {
				want, _ := r.exact(precise.Of(xs[i]))
				rep.value.note(want.ULPs(y), xs[i])
			}
			judge[float64](t, r, rep)
		})
	}
}

// The values are from mpmath. The first x is the float64 that is nearest to a multiple of π/2.
func TestHugeArgumentsOfSinAndCos(t *testing.T) {
	xs := []float64{6381956970095103 * 0x1p797, 1e22, -1e300, math.MaxFloat64, 0.5}
	onEachPath(t, func(t *testing.T) {
		near := func(got, want float64) bool { return math.Abs(got-want) <= 2*ulp[float64](want) }
		wantEach(t, "Sin", do(t, elementaryRows[2].op, dense(xs)), []float64{1.0, -0.8522008497671888, 0.8178819121159085, 0.004961954789184062, 0.479425538604203}, near)
		wantEach(t, "Cos", do(t, elementaryRows[3].op, dense(xs)), []float64{-4.687165924254628e-19, 0.523214785395139, -0.5753861119575491, -0.9999876894265599, 0.8775825618903728}, near)
	})
}

func TestDefineMatchesTaylorSeries(t *testing.T) {
	sin := func(x series, turn float64) series { // for an x whose own derivatives are 1, 0, 0, …
		s := x.Times(0)
		for n, factorial := 0, 1.0; n < len(s); n, factorial = n+1, factorial*float64(n+1) {
			s[n] = x[0].Add(precise.Pi.Times(turn + float64(n)/2)).Sin().Over(factorial)
		}
		return s
	}
	for _, c := range []struct {
		op   Op
		want func(x series) series
	}{
		{snake, func(x series) series { return x.Add(sin(x, 0).Mul(sin(x, 0))) }},
		{Define("quotient", func(x Expr) Expr { return x.Cos().Sub(x).Div(x.Square().Shift(1).Sqrt()) }),
			func(x series) series { return sin(x, 0.5).Add(x.Times(-1)).Mul(x.Mul(x).Plus(1).Sqrt().Inverse()) }},
		{Define("log", func(x Expr) Expr { return Const(3).Sub(x.Scale(2).Exp().Shift(1).Log()).Neg() }),
			func(x series) series { return x.Times(2).Softplus().Plus(-3) }},
		{Define("nested", func(x Expr) Expr { return x.Apply(snake).Scale(0.5).Apply(NewTanhOp()).Mul(x.Abs()) }),
			func(x series) series { return x.Add(sin(x, 0).Mul(sin(x, 0))).Times(0.5).Tanh().Mul(x).Times(sign(x)) }},
		{Define("branches", func(x Expr) Expr { return x.IfPositive(x.Sqrt(), x.Neg().Sqrt().Neg()) }),
			func(x series) series { return x.Times(sign(x)).Sqrt().Times(sign(x)) }},
		{Define("constant", func(Expr) Expr { return Const(2).Sqrt().Div(Const(4)) }),
			func(x series) series { return x.Const(precise.Of(2).Sqrt().Over(4)) }},
		{Define("x", func(x Expr) Expr { return x }), func(x series) series { return x }},
	} {
		xs := []float64{-2.5, -0.6, 0.3, 1.25}
		ones := dense(repeat(1.0, len(xs)))
		for n := 0; n <= 8; n++ {
			got, want := make([]float64, len(xs)), make([]float64, len(xs))
			for i, x := range xs {
				want[i] = c.want(precise.Variable(x, 8)).Derivative(n).Float()
			}
			if n < 2 {
				got = do(t, []G.Op{c.op, c.op.Grad()}[n], []G.Value{ones, dense(xs)}[1-n:]...)
			} else if o := derivativeOp(c.op, n); o != nil {
				got = do(t, o, ones, ones, dense(xs))
			}
			wantClose(t, fmt.Sprint(c.op, ", order ", n), got, want, when(n <= 6, 1e-11, 1e-9)) // terms of 2⁸·7! cancel in "log"
		}
		checkGradients(t, c.op.String(), func(in G.Nodes) (*G.Node, error) {
			return c.op.ApplyGate(in[0], G.Must(c.op.ApplyBias(in[0], in[1], 1)))
		}, []int{2, 3}, []int{3})
	}
}

func TestDefineSharesItsParts(t *testing.T) {
	calls := 0
	power := Define("power", func(x Expr) Expr {
		calls++
		for i := 0; i < 40; i++ {
			x = x.Mul(x)
		}
		return x
	})
	one := dense([]float64{1})
	wantSame(t, "x^(2^40)", do(t, power, dense([]float64{1, -1, 0.5})), []float64{1, 1, 0})
	wantSame(t, "its slope", do(t, power.Grad(), one, one), []float64{0x1p40})
	wantClose(t, "order 16", do(t, derivativeOp(power, 16), one, one, one), []float64{0x1p640}, 1e-9)
	if calls != 1 {
		t.Errorf("the formula ran %d times", calls)
	}
}

func TestDefineMakesNoLargeTemporary(t *testing.T) {
	skipUnderRace(t)
	x, out := zeros(1<<20), zeros(1<<20)
	if bytes := allocatedBy(t, func() (G.Value, error) { return snake.Grad().UsePreallocDo(out, x, x) }); bytes > 1<<19 {
		t.Errorf("allocated %d bytes", bytes)
	}
}

func allocatedBy(t *testing.T, call func() (G.Value, error)) uint64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := call()
	runtime.ReadMemStats(&after)
	check(t, err)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFormulasMergeOnlyWhenEqual(t *testing.T) {
	seen := map[uint32]int{}
	for i, formula := range []func(Expr) Expr{
		Expr.Sin, Expr.Cos, Expr.Abs, Expr.Neg,
		func(x Expr) Expr { return x.Scale(2) },
		func(x Expr) Expr { return x.Scale(next(2.0, 3)) },
		func(x Expr) Expr { return x.Sub(Const(2)) },
		func(x Expr) Expr { return Const(2).Sub(x) },
		func(x Expr) Expr { return x.Apply(NewELUOp(1)) },
		func(x Expr) Expr { return x.Apply(NewELUOp(2)) },
		func(x Expr) Expr { return x.Apply(NewCELUOp(2)) },
		func(x Expr) Expr { return x.Apply(Define("f", Expr.Exp)) },
		func(x Expr) Expr { return x.Apply(Define("f", Expr.Log)) },
	} {
		o := Define("ReLU", formula)
		gate, gateGrad := gated(o)
		for _, hash := range []uint32{o.Hashcode(), o.Grad().Hashcode(), gate.Hashcode(), gateGrad.Hashcode()} {
			if j, ok := seen[hash]; ok || hash == NewReLUOp().Hashcode() {
				t.Errorf("formulas %d and %d share a hash", i, j)
			}
			seen[hash] = i
		}
		if o.Hashcode() != Define("again", formula).Hashcode() {
			t.Errorf("formula %d has two hashes", i)
		}
	}
}

func TestBadFormulas(t *testing.T) {
	var kept Expr
	doubling := Define("kept", func(x Expr) Expr { kept = x.Sin(); return kept })
	for i := 0; i < 100; i++ {
		inner := doubling
		doubling = Define("doubling", func(x Expr) Expr { return x.Apply(inner).Apply(inner) })
	}
	for says, formula := range map[string]func(Expr) Expr{
		"the formula is nil":                        nil,
		"the formula has a zero Expr":               func(x Expr) Expr { return x.Add(Expr{}.Sin()) },
		"a constant is NaN":                         func(x Expr) Expr { return x.Shift(nan) },
		"the formula has an Expr from another call": func(x Expr) Expr { return x.Mul(kept) },
		"the formula applies Softmax, which is not": func(x Expr) Expr { return x.Apply(NewSoftmaxOp(0)) },
		"the formula applies the zero Op":           func(x Expr) Expr { return x.Apply(Op{}) },
		"alpha is NaN":                              func(x Expr) Expr { return x.Apply(NewELUOp(nan)) },
		"the formula has more than 1000 steps":      func(x Expr) Expr { return x.Apply(doubling) },
		"the formula has more than": func(x Expr) Expr {
			for i := 0; i < 100_000; i++ {
				x = x.Sin()
			}
			return x
		},
	} {
		o := Define("Mine", formula)
		_, err := o.Do(zeros(2))
		wantError(t, err, "activation: Mine: "+says)
		_, err = o.Grad().Do(zeros(2), zeros(2))
		wantError(t, err, says)
		_, err = o.Apply(placeholders([]int{2})[0])
		wantError(t, err, says)
	}
}
