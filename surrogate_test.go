package activation_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

type expr = activation.Expr

func TestStepFunctions(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testStepFunctions[float32], testStepFunctions[float64]) })
}

func testStepFunctions[T kernel.Float](t *testing.T) {
	xs := []float64{optest.NaN}
	for _, x := range []float64{0, 1e-42, 0.3, 0.49999997, 0.5, 1, 1.5, 2.5, 3.5, 0x1p23 - 0.5, 0x1p23 - 1.5, 0x1p23, 0x1p23 + 1, 0x1p24 + 2, 0x1p52 - 0.5, 0x1p52 + 1, 3e38, optest.Inf} {
		xs = append(xs, float64(T(x)), float64(T(-x)))
	}
	sign := func(x float64) float64 { return optest.When(math.Abs(x) > 0, math.Copysign(1, x), x) }
	for name, c := range map[string]struct {
		formula func(expr) expr
		want    func(float64) float64
	}{"Round": {expr.Round, math.RoundToEven}, "Floor": {expr.Floor, math.Floor}, "Sign": {expr.Sign, sign}} {
		o, x, want := activation.Define(name, c.formula), optest.Dense(optest.Convert[T](xs)), make([]float64, len(xs))
		optest.WantSame(t, name+"'s gradient", optest.Do(t, o.Grad(), x, x), want)
		for i, x := range xs {
			want[i] = c.want(x)
		}
		optest.WantSame(t, name, optest.Do(t, o, x), want)
	}
}

// A chosen is a function with a chosen gradient, as a formula and as nodes, and its derivatives in closed form.
type chosen struct {
	formula    func(x expr) expr
	nodes      func(x *G.Node) *G.Node
	derivative func(n int, x float64) float64
}

func chosenGradients() map[string]chosen {
	sine, round := activation.Define("sine", expr.Sin), activation.Define("round", expr.Round)
	sin := func(n int, x float64) float64 { return math.Sin(x + float64(n)*math.Pi/2) }
	through := func(n int, x float64) float64 { return optest.When(n == 0, math.RoundToEven(x), sin(n, x)) }
	throughNodes := func(x *G.Node) *G.Node {
		return G.Must(activation.StraightThrough(G.Must(round.Apply(x)), G.Must(sine.Apply(x))))
	}
	timesX := func(f func(int, float64) float64) func(int, float64) float64 {
		return func(n int, x float64) float64 { return x*f(n, x) + float64(n)*f(max(n-1, 0), x) }
	}
	return map[string]chosen{
		"rounding": {func(x expr) expr { return x.Round().StraightThrough(x.Sin()) }, throughNodes, through},
		"in a product": {
			func(x expr) expr { return x.Mul(x.Round().StraightThrough(x.Sin())) },
			func(x *G.Node) *G.Node { return G.Must(G.HadamardProd(x, throughNodes(x))) }, timesX(through),
		},
		"in a branch": {
			func(x expr) expr { return x.IfPositive(x.Round().StraightThrough(x.Sin()), x.Exp()) }, nil,
			func(n int, x float64) float64 { return optest.When(x > 0, through(n, x), math.Exp(x)) },
		},
		"a stopped factor": {
			func(x expr) expr { return x.Sin().Mul(x.Exp().StopGradient()) },
			func(x *G.Node) *G.Node {
				return G.Must(G.HadamardProd(G.Must(sine.Apply(x)), G.Must(activation.StopGradient(G.Must(G.Exp(x))))))
			},
			func(n int, x float64) float64 { return sin(n, x) * math.Exp(x) },
		},
		"an infinite surrogate": {
			func(x expr) expr { return x.StraightThrough(x.Exp().Shift(optest.Inf)) },
			func(x *G.Node) *G.Node {
				infinite := activation.Define("infinite", func(x expr) expr { return x.Exp().Shift(optest.Inf) })
				return G.Must(activation.StraightThrough(x, G.Must(infinite.Apply(x))))
			},
			func(n int, x float64) float64 { return optest.When(n == 0, x, math.Exp(x)) },
		},
		"reversal": {
			func(x expr) expr { return x.StraightThrough(x.Neg()).Exp() },
			func(x *G.Node) *G.Node { return G.Must(G.Exp(G.Must(activation.StraightThrough(x, G.Must(G.Neg(x)))))) },
			func(n int, x float64) float64 { return math.Pow(-1, float64(n)) * math.Exp(x) },
		},
	}
}

func TestChosenGradientsToOrder4(t *testing.T) {
	at := optest.Array{Shape: []int{4}, Data: []float64{-1.75, -0.25, 0.5, 2.5}}
	for name, c := range chosenGradients() {
		op := activation.Define(name, c.formula)
		for way, layer := range map[string]func(*G.Node) *G.Node{"a formula": func(x *G.Node) *G.Node { return G.Must(op.Apply(x)) }, "nodes": c.nodes} {
			optest.Indexes([]int{optest.Either(layer == nil, 0, 2), 3, 5}, func(_ int, choice []int) {
				dtype, by, order := []tensor.Dtype{tensor.Float32, tensor.Float64}[choice[0]], []optest.Differentiator{optest.ByGrad, optest.ByStockGrad, optest.ByLispMachine}[choice[1]], choice[2]
				x := optest.InputsOf([]G.Value{optest.InDtype(dtype, at)})[0]
				y := layer(x)
				for n := 1; n < order; n++ {
					y = G.Must(activation.InputGrad(optest.Sum(y, nil), x))
				}
				got := optest.ValueOf(t, y)
				if order > 0 {
					optest.Check(t, by(optest.Sum(y, nil), G.Nodes{x}))
					got = optest.HeldGradients(t, G.Nodes{x})[0]
				}
				want := optest.Tabulate(at.Shape, func(i []int) float64 { return c.derivative(order, at.Data[i[0]]) })
				optest.WantClose(t, fmt.Sprint(name, " as ", way, choice), got, want.Data, optest.Either(dtype == tensor.Float32, 1e-5, 1e-13))
			})
		}
		want := optest.Tabulate(at.Shape, func(i []int) float64 { return 2 * c.derivative(1, at.Data[i[0]]) })
		optest.WantClose(t, name+", op.Grad", optest.Do(t, op.Grad(), optest.Dense(optest.Repeat(2.0, 4)), optest.Dense(at.Data)), want.Data, 1e-13)
	}
}

func TestASurrogateNeverTouchesTheValue(t *testing.T) {
	values := []float64{math.Copysign(0, -1), 5e-324, 1, optest.Inf}
	in := optest.InputsOf([]G.Value{optest.Dense(values), optest.Dense([]float64{optest.NaN, optest.Inf, -optest.Inf, 1e300})})
	optest.WantSame(t, "nodes", optest.ValueOf(t, G.Must(activation.StraightThrough(in[0], in[1]))), values)
	o := activation.Define("NaN", func(x expr) expr { return x.StraightThrough(x.Abs().Shift(1).Neg().Log()) })
	optest.WantSame(t, "a formula", optest.Do(t, o, optest.Dense(values)), values)
}

func TestGradDoesNotLookBehindAStoppedGradient(t *testing.T) {
	g := G.NewGraph()
	w, frozen := optest.Input(g, "w", optest.Dense([]float64{1, 2})), optest.Input(g, "frozen", optest.Dense([]float64{3, 4}))
	target := G.Must(G.ApplyOp(struct{ G.Op }{activation.NewIdentityOp()}, G.Must(G.HadamardProd(w, frozen)))) // which has no derivative
	scaled := activation.DefineLearnable("scaled", 1, func(x expr, p []expr) expr { return x.Mul(p[0].StopGradient()) })
	for name, y := range map[string]*G.Node{
		"StopGradient":    G.Must(G.HadamardProd(w, G.Must(activation.StopGradient(target)))),
		"StraightThrough": G.Must(activation.StraightThrough(target, w)),
		"a formula":       G.Must(scaled.Along(0).Apply(w, target)),
	} {
		cost, before := optest.Sum(y, nil), len(g.AllNodes())
		_, err := activation.Grad(cost, frozen)
		optest.WantError(t, err, "cost does not depend on frozen in a differentiable way")
		dw := G.Must(activation.InputGrad(cost, w))
		optest.WantSame(t, name, optest.ValueOf(t, dw), []float64{optest.When(name == "StraightThrough", 1, 3), optest.When(name == "StraightThrough", 1, 8)})
		for _, n := range g.AllNodes()[before:] {
			if strings.Contains(n.Name(), "Proxy of Identity") {
				t.Errorf("%s: the gradient has the node %v", name, n)
			}
		}
	}
}

func TestBadSurrogates(t *testing.T) {
	x := optest.Placeholders([]int{2})[0]
	for says, surrogate := range map[string]*G.Node{
		"surrogate is nil":                      nil,
		"surrogate has shape (3), want value's": optest.Input(x.Graph(), "long", optest.Zeros(3)),
		"surrogate has dtype float64 and shape (2, 1), want value's float64 and (2)": optest.Input(x.Graph(), "column", optest.Zeros(2, 1)),
		"surrogate has dtype float32":       optest.Input(x.Graph(), "narrow", optest.Dense([]float32{0, 0})),
		"surrogate is in a different graph": optest.Placeholders([]int{2})[0],
	} {
		_, err := activation.StraightThrough(x, surrogate)
		optest.WantError(t, err, "activation: StraightThrough: "+says)
	}
	_, err := activation.StopGradient(optest.Input(x.Graph(), "classes", optest.Ints([]int{1})))
	optest.WantError(t, err, "activation: StopGradient: x has dtype int")
	_, err = activation.Define("zero", func(x expr) expr { return x.StraightThrough(expr{}) }).Apply(x)
	optest.WantError(t, err, "the formula has a zero Expr")
}

// Gorgonia's own backward pass also runs behind these nodes, where Sqrt gives 0·Inf and Sign has no derivative.
func TestStoppedGradientsOnTheLispMachine(t *testing.T) {
	stopped := func(fx, x *G.Node) *G.Node { return G.Must(G.HadamardProd(G.Must(activation.StopGradient(fx)), x)) }
	through := func(fx, x *G.Node) *G.Node { return G.Must(activation.StraightThrough(fx, x)) }
	stop := activation.Define("stop", activation.Expr.StopGradient)
	scale := activation.DefineLearnable("scale", 1, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return x.Mul(p[0].StopGradient())
	})
	for name, c := range map[string]struct {
		y    func(fx, x *G.Node) *G.Node
		want []float64
	}{
		"a formula":             {func(fx, x *G.Node) *G.Node { return G.Must(G.HadamardProd(G.Must(stop.Apply(fx)), x)) }, []float64{0, 1}},
		"a formula as a gate":   {func(fx, x *G.Node) *G.Node { return G.Must(stop.ApplyGate(fx, x)) }, []float64{0, 1}},
		"a formula's parameter": {func(fx, x *G.Node) *G.Node { return G.Must(scale.Along(0).Apply(x, fx)) }, []float64{0, 1}},
		"StopGradient":          {stopped, []float64{0, 1}},
		"StraightThrough":       {through, []float64{1, 1}},
		"both":                  {func(fx, x *G.Node) *G.Node { return G.Must(G.Add(stopped(fx, x), through(fx, x))) }, []float64{1, 2}},
		"before an op that InputGrad would refuse": {func(fx, x *G.Node) *G.Node {
			return G.Must(G.Concat(0, through(fx, x), stopped(fx, x)))
		}, []float64{1, 2}},
	} {
		for _, f := range []func(*G.Node) (*G.Node, error){G.Sqrt, G.Sign} {
			x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{0, 1}))
			optest.Sum(c.y(G.Must(f(x)), x), nil)
			optest.RunAll(t, G.NewLispMachine(x.Graph()))
			optest.WantSame(t, name, optest.HeldGradients(t, G.Nodes{x})[0], c.want)
		}
	}
}
