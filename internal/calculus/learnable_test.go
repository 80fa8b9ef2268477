package calculus_test

import (
	"fmt"
	"math"
	"math/rand"
	"runtime"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/precise"
)

// A learner is a random learnable formula, with random values for its inputs: x and then the
// parameters.
//
// The reference has only one variable. So all inputs move along a line, inputs + time·speeds, and
// the tests compare derivatives in time.
type learner struct {
	op     activation.LearnableOp
	text   string
	dtype  tensor.Dtype
	inputs []optest.Array
	speeds []optest.Array // the direction of that line, shaped like the inputs
	result []series       // the Taylor series in time, for each element of the result
}

func newLearner(seed int64) (l learner) {
	rng := rand.New(rand.NewSource(seed))
	shape := [][]int{{3}, {2, 3}, {2, 3, 2}}[rng.Intn(3)]
	axis, params := rng.Intn(len(shape)), 1+rng.Intn(4)
	l.dtype = []tensor.Dtype{tensor.Float64, tensor.Float32}[seed%2]
	var variables []twin
	for i := 0; i <= params; i++ {
		own := [][]int{{shape[axis]}, {1, shape[axis], 1}, {}, {1, 1}}[rng.Intn(4)]
		if i == 0 {
			own = shape
		}
		draw := func([]int) float64 { return float64(float32(4*rng.Float64() - 2)) }
		at, speed := optest.Tabulate(own, draw), optest.Tabulate(own, draw)
		v := twin{text: fmt.Sprint("v", i)}
		optest.Indexes(shape, func(flat int, index []int) {
			if i > 0 {
				flat = index[axis] % len(at.Data)
			}
			v.series = append(v.series, precise.Variable(0, 4).Times(speed.Data[flat]).Plus(at.Data[flat]))
		})
		l.inputs, l.speeds, variables = append(l.inputs, at), append(l.speeds, speed), append(variables, v)
	}
	l.op = activation.DefineLearnable("random", params, func(x expr, p []expr) expr {
		for i, e := range append([]expr{x}, p...) {
			variables[i].expr = e
		}
		result := growFormula(rng, variables...)
		l.result, l.text = result.series, fmt.Sprint("seed ", seed, ": ", result.text)
		return result.expr
	}).Along(axis - len(shape)*rng.Intn(2))
	return l
}

func (l learner) nodes() G.Nodes {
	var values []G.Value
	for _, a := range l.inputs {
		values = append(values, optest.InDtype(l.dtype, a))
	}
	return optest.InputsOf(values)
}

// cost returns a weighted sum of the op's result, and its Taylor series.
func (l learner) cost(in G.Nodes) (*G.Node, series) {
	weights := optest.Tabulate(l.inputs[0].Shape, func(index []int) float64 { return float64(1+index[0]) - 1.5*float64(index[len(index)-1]) })
	want := l.result[0].Const(precise.Of(0))
	for i, s := range l.result {
		want = want.Add(s.Times(weights.Data[i]))
	}
	y := G.Must(l.op.Apply(in[0], in[1:]...))
	cost := optest.Sum(G.HadamardProd(y, optest.Input(y.Graph(), "weights", optest.InDtype(l.dtype, weights))))
	for i, differentiable := range l.op.DiffWRT(len(in)) {
		if !differentiable { // the formula has stopped its gradient, and the cost must reach it some other way
			zeros := G.Must(activation.NewHardTanhOp(0, 0).Apply(in[i]))
			cost = G.Must(G.Add(cost, G.Must(G.Sum(zeros))))
		}
	}
	return cost, want
}

// want checks got against a derivative of the reference series. The cost is a sum that may cancel,
// so the tolerance is relative to the largest derivative of any one element.
func (l learner) want(t *testing.T, what string, got float64, want series, order int) {
	t.Helper()
	size := 1.0
	for _, s := range l.result {
		size = max(size, math.Abs(s.Derivative(order).Float()))
	}
	exact := want.Derivative(order).Float()
	if tolerance := optest.When(l.dtype == tensor.Float32, 2e-4*float64(int(1)<<order), 1e-10); !(math.Abs(got-exact) <= tolerance*size) {
		t.Fatalf("%s: %s is %v, want %v", l.text, what, got, exact)
	}
}

func TestGradientsOfRandomLearners(t *testing.T) {
	for seed := int64(0); seed < int64(optest.Effort(400)); seed++ {
		l := newLearner(seed)
		for name, by := range map[string]optest.Differentiator{"Grad": optest.ByGrad, "G.Grad": optest.ByStockGrad, "the Lisp machine": optest.ByLispMachine} {
			in := l.nodes()
			cost, want := l.cost(in)
			optest.Check(t, by(cost, in))
			var slope float64
			for i, grad := range optest.HeldGradients(t, in) {
				for j, v := range grad {
					slope += v * l.speeds[i].Data[j]
				}
			}
			l.want(t, "the slope by "+name, slope, want, 1)
			l.want(t, "the value", optest.ValueOf(t, cost)[0], want, 0)
		}
	}
}

// Every input is a function of one scalar, time. So the nth derivative in time involves every mixed
// derivative of order n.
func TestMixedDerivativesOfRandomLearners(t *testing.T) {
	for seed := int64(0); seed < int64(optest.Effort(120)); seed++ {
		l := newLearner(seed)
		in := l.nodes()
		time := optest.Input(in[0].Graph(), "time", optest.InDtype(l.dtype, optest.Array{Data: []float64{0}}))
		for i := range in {
			speed := optest.Input(time.Graph(), fmt.Sprint("speed", i), optest.InDtype(l.dtype, l.speeds[i]))
			in[i] = G.Must(G.Add(G.Must(moved.Apply(speed, time)), in[i]))
		}
		d, want := l.cost(in)
		for order := 1; order < 4; order++ {
			d = G.Must(activation.InputGrad(d, time))
			l.want(t, fmt.Sprint("order ", order), optest.ValueOf(t, d)[0], want, order)
		}
		l.want(t, "order 4", optest.GradientOf(t, d, time)[0], want, 4)
	}
}

var moved = activation.DefineLearnable("moved", 1, func(speed expr, time []expr) expr { return speed.Mul(time[0]) })

func TestLearnersInGraphs(t *testing.T) {
	x, channels := []int{2, 3}, []int{3}
	acon := func(in G.Nodes) (*G.Node, error) { return optest.ACON.Along(1).Apply(in[0], in[1:]...) }
	optest.CheckOrders(t, "ACON", acon, x, channels, []int{}, []int{1, 3})
	optest.CheckInputGrad(t, "a node as two parameters", func(in G.Nodes) (*G.Node, error) {
		return acon(G.Nodes{in[0], in[1], G.Must(activation.Tanh(in[1])), in[1]})
	}, optest.RandomValues(x, channels), 3)
	optest.CheckInputGrad(t, "x as its own parameter", func(in G.Nodes) (*G.Node, error) {
		return optest.LearntSnake.Along(0).Apply(in[0], in[0])
	}, optest.RandomValues(channels), 2)
	optest.CheckInputGrad(t, "a cost on second derivatives in x", optest.Net(acon).Inner(0).Inner(0), optest.RandomValues(x, channels, []int{1}, channels), 2)
	optest.CheckInputGrad(t, "a cost on Grad's result", func(in G.Nodes) (*G.Node, error) {
		own := optest.Input(in[0].Graph(), "own", optest.Dense([]float64{0.5, -1, 2}))
		grads, err := activation.Grad(optest.Sum(acon(G.Nodes{G.Must(activation.PReLU(in[0], own)), in[1], own, in[1]})), own)
		return grads[0], err
	}, optest.RandomValues(x, channels), 1)
}

// Each of these layouts takes a different path through the kernel, depending on how many
// consecutive elements use the same parameter value, and on whether the tensor is large enough for
// several threads.
var layouts = []struct {
	shape []int
	axis  int
}{{[]int{4, 5}, 1}, {[]int{40, 300}, 1}, {[]int{3, 5000}, 1}, {[]int{5, 70, 7}, 1}, {[]int{3, 700, 7}, 1}, {[]int{2, 3, 5000}, 1}, {[]int{600, 500}, 0}, {[]int{9000, 40}, 1}}

// gradientsOf returns the result of a net and then, by Grad, the gradient of each input.
func gradientsOf(t *testing.T, n optest.Net, values ...G.Value) [][]float64 {
	return append([][]float64{optest.ValueOf(t, G.Must(n(optest.InputsOf(values))))}, n.Gradients(t, values, optest.ByGrad)...)
}

func TestALearntSlopeHasTheBitsOfPReLU(t *testing.T) {
	leaky := activation.DefineLearnable("Leaky", 1, func(x expr, p []expr) expr { return x.IfPositive(x, p[0].Mul(x)) })
	for _, l := range layouts[:optest.Either(testing.Short(), 4, len(layouts))] {
		l, slope := l, optest.With(optest.With(slices.Clone([]int{1, 1, 1}[:len(l.shape)]), 0, 1), l.axis, l.shape[l.axis])
		for _, slope := range [][]int{slope, {1}} {
			random := optest.RandomValues(l.shape, slope)
			x := optest.Dense(optest.Convert[float32](optest.Elements(random[0])), l.shape...)
			got := gradientsOf(t, func(in G.Nodes) (*G.Node, error) { return leaky.Along(l.axis).Apply(in[0], in[1]) }, x, random[1])
			prelu := optest.NetOf(activation.NewBroadcastPReLUOp())
			for i, want := range append(gradientsOf(t, prelu, x, random[1])[:1], prelu.Gradients(t, []G.Value{x, random[1]}, optest.ByStockGrad)...) {
				optest.WantSame(t, fmt.Sprint(l, slope, ", result ", i), got[i], want)
			}
		}
	}
}

// Each channel's value and gradient in x are compared with those of an op from Define that has the
// channel's parameters as constants. The first parameter's gradient is compared with its closed
// form.
func TestFixedParametersAgreeWithDefine(t *testing.T) {
	formula := func(x expr, p []expr) expr {
		return x.Mul(p[0].Apply(activation.NewSoftplusOp(1))).Sin().Div(p[1].Square().Shift(1)).Add(p[0].Mul(p[1]).Exp())
	}
	for _, l := range layouts[:optest.Either(testing.Short(), 4, len(layouts))] {
		l, count := l, l.shape[l.axis]
		values := optest.RandomValues(l.shape, []int{count}, []int{1}, []int{count})
		x, varied, single := optest.Elements(values[0]), optest.Elements(values[1]), optest.Elements(values[2])[0]
		got := gradientsOf(t, func(in G.Nodes) (*G.Node, error) {
			return activation.DefineLearnable("learnt", 3, formula).Along(l.axis).Apply(in[0], in[1:]...)
		}, values...)
		optest.WantClose(t, "the gradient of a parameter that is not used", got[4], make([]float64, count), 0)

		weights := optest.Normals[float64](optest.Seeded(), len(x)) // the weights that Net.Build uses
		for _, channel := range []int{0, count / 2, count - 1} {
			fixed := activation.Define("fixed", func(x expr) expr {
				return formula(x, []expr{activation.Const(varied[channel]), activation.Const(single)})
			})
			y, dx := optest.Do(t, fixed, values[0]), optest.Do(t, fixed.Grad(), optest.Dense(weights, l.shape...), values[0])
			var total float64
			optest.Indexes(l.shape, func(i int, index []int) {
				if index[l.axis] == channel {
					optest.WantClose(t, fmt.Sprint(l, ", element ", i), []float64{got[0][i], got[1][i]}, []float64{y[i], dx[i]}, 1e-14)
					a := varied[channel]
					total += weights[i] * (math.Cos(x[i]*math.Log1p(math.Exp(a)))*x[i]/(1+math.Exp(-a))/(single*single+1) + single*math.Exp(a*single))
				}
			})
			optest.WantClose(t, fmt.Sprint(l, ", channel ", channel), got[2][channel:channel+1], []float64{total}, 1e-11)
		}
	}
}

func TestBranchesOfALearnerLeakNoNaN(t *testing.T) {
	relu := activation.NewReLUOp()
	for name, formula := range map[string]func(x expr, p []expr) expr{
		"a branch":         func(x expr, p []expr) expr { return x.IfPositive(x.Mul(p[0]).Log(), activation.Const(0)) },
		"a ReLU of x":      func(x expr, p []expr) expr { return x.Apply(relu).Mul(p[0]).Sqrt() },
		"of the parameter": func(x expr, p []expr) expr { return p[0].Neg().Apply(relu).Mul(x.Square()).Sqrt() },
	} {
		o := activation.DefineLearnable(name, 1, formula)
		n := optest.Net(func(in G.Nodes) (*G.Node, error) { return o.Apply(in[0], in[1]) })
		for _, deeper := range []optest.Net{n, n.Inner(0), n.Inner(1), n.Inner(0).Inner(1)} {
			for _, grad := range deeper.Gradients(t, []G.Value{optest.Dense([]float64{-1, -2}), G.NewF64(3)}, optest.ByGrad) {
				optest.WantClose(t, name, grad, make([]float64, len(grad)), 0)
			}
		}
	}
}

// Each formula has a part that is constant and infinite around x = −1. At x = 2 each formula is
// 2^p.
func TestAnInfiniteConstantPartHasNoDerivatives(t *testing.T) {
	relu, minusInf := func(x expr) expr { return x.Apply(activation.NewReLUOp()) }, activation.Const(-optest.Inf)
	for name, formula := range map[string]func(x expr, p []expr) expr{
		"a logarithm":  func(x expr, p []expr) expr { return relu(x).Log().Mul(p[0]).Exp() },
		"on the right": func(x expr, p []expr) expr { return p[0].Mul(relu(x).Log()).Exp() },
		"a quotient":   func(x expr, p []expr) expr { return relu(x).Log().Div(activation.Const(1).Div(p[0])).Exp() },
		"a divisor":    func(x expr, p []expr) expr { return p[0].Div(activation.Const(1).Div(relu(x).Log())).Exp() },
		"an inverse":   func(x expr, p []expr) expr { return activation.Const(1).Div(relu(x)).Log().Mul(p[0]).Neg().Exp() },
		"a branch":     func(x expr, p []expr) expr { return x.IfPositive(x.Log(), minusInf).Mul(p[0]).Exp() },
		"a sum":        func(x expr, p []expr) expr { return relu(x).Log().Add(p[0]).Sub(p[0]).Mul(p[0]).Exp() },
		"a threshold": func(x expr, p []expr) expr {
			return x.Apply(optest.Named("Threshold(0, -Inf)")).Scale(math.Ln2 / 2).Mul(p[0]).Exp()
		},
	} {
		for _, dtype := range []tensor.Dtype{tensor.Float32, tensor.Float64} {
			in := optest.InputsOf([]G.Value{optest.InDtype(dtype, optest.Array{Shape: []int{2}, Data: []float64{-1, 2}}), optest.InDtype(dtype, optest.Array{Data: []float64{2}})})
			d := optest.Sum(activation.DefineLearnable(name, 1, formula).Apply(in[0], in[1]))
			optest.WantSame(t, name+", dx", optest.ValueOf(t, G.Must(activation.InputGrad(d, in[0])))[:1], []float64{0})
			for order := 1.0; order <= 3; order++ {
				d = G.Must(activation.InputGrad(d, in[1]))
				optest.WantClose(t, fmt.Sprint(name, ", order ", order), optest.ValueOf(t, d), []float64{4 * math.Pow(math.Ln2, order)}, 1e-5)
			}
		}
	}
}

func TestBadLearners(t *testing.T) {
	in := optest.Placeholders([]int{2, 3}, []int{3}, []int{1}, []int{2}, []int{3, 2})
	x, channels, single := in[0], in[1], in[2]
	first := func(_ expr, p []expr) expr { return p[0] }
	var stranger expr
	activation.DefineLearnable("other", 1, func(x expr, p []expr) expr { stranger = p[0]; return x })
	for _, c := range []struct {
		op     activation.LearnableOp
		params G.Nodes
		want   string
	}{
		{optest.ACON, G.Nodes{single, single}, "ACON: got 3 inputs, want 4 (x, p[0], p[1], p[2])"},
		{optest.ACON, G.Nodes{single, channels, single}, "ACON: p[1] has shape (3), want a single number; for one with each index of an axis, call Along"},
		{optest.ACON.Along(1), G.Nodes{channels, single, in[3]}, "ACON: p[2] has shape (2), want (3) for x of shape (2, 3)"},
		{optest.ACON.Along(-1), G.Nodes{in[4], single, single}, "ACON: p[0] has shape (3, 2), want (3)"},
		{optest.ACON.Along(2), G.Nodes{channels, single, single}, "ACON: axis 2 is out of range for x of shape (2, 3) (given for p[0])"},
		{optest.ACON, G.Nodes{single, nil, single}, "ACON: p[1] is nil"},
		{optest.ACON, G.Nodes{single, single, optest.Input(x.Graph(), "whole", G.NewI(1))}, "ACON: p[2] has dtype int"},
		{activation.DefineLearnable("few", 0, first), nil, "few: got 0 parameters, want from 1 to 16"},
		{activation.DefineLearnable("many", 17, first).Along(1), G.Nodes{single}, "many: got 17 parameters"},
		{activation.DefineLearnable("", 1, nil), G.Nodes{single}, "DefineLearnable: the formula is nil"},
		{activation.DefineLearnable("short", 1, func(_ expr, p []expr) expr { return p[1] }), G.Nodes{single}, "short: the formula panicked, given 1 parameters"},
		{activation.DefineLearnable("mixed", 1, func(x expr, _ []expr) expr { return x.Mul(stranger) }), G.Nodes{single}, "mixed: the formula has an Expr from another call"},
		{activation.LearnableOp{}.Along(1), G.Nodes{single}, "zero op"},
	} {
		_, err := c.op.Apply(x, c.params...)
		optest.WantError(t, err, "activation: "+c.want)
	}
	if G.Must(optest.LearntSnake.Along(0).Apply(x, single)) == G.Must(moved.Along(0).Apply(x, single)) {
		t.Error("two formulas are one node")
	}
}

func TestOrdersOfALearner(t *testing.T) {
	grow := activation.DefineLearnable("grow", 1, func(x expr, p []expr) expr { return x.Add(p[0].Scale(2)).Exp() })
	for _, c := range []struct {
		inX, inParam int
		want         string
	}{{16, 0, ""}, {17, 0, "past the limit of 16"}, {7, 1, ""}, {8, 1, "order 8 in x and 1 in the parameters"}, {0, 4, ""}, {1, 4, "past the limit of 4"}, {0, 5, "past the limit of 4"}} {
		in := optest.InputsOf([]G.Value{G.NewF64(0.5), G.NewF64(0.25)})
		d, err := grow.Apply(in[0], in[1])
		for i := 0; i < c.inX+c.inParam && err == nil; i++ {
			d, err = activation.InputGrad(d, in[optest.Either(i < c.inX, 0, 1)])
		}
		if c.want != "" {
			optest.WantError(t, err, "grow", c.want)
			continue
		}
		optest.Check(t, err)
		optest.WantClose(t, fmt.Sprint(c), optest.ValueOf(t, d), []float64{math.Ldexp(math.E, c.inParam)}, 1e-14)
	}
}

func TestTheLongestLearnerAtTheHighestOrder(t *testing.T) {
	optest.SkipUnderRace(t)
	const params = 16
	in := optest.InputsOf([]G.Value{optest.Dense([]float64{0.5}), G.NewF64(0.1)})
	time, want, nodes := precise.Variable(0.1, 4), precise.Variable(0.5, 4).Const(precise.Of(0.5)), G.Nodes{}
	for i := 0; i < params; i++ {
		nodes = append(nodes, G.Must(G.Add(in[1], G.NewConstant(1+float64(i)/64))))
	}
	o := activation.DefineLearnable("sines", params, func(x expr, p []expr) expr {
		for i := 0; i < optest.Effort(500); i++ {
			x, want = x.Mul(p[i%params]).Sin(), want.Mul(time.Plus(1+float64(i%params)/64)).Sin()
		}
		return x
	})
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	d := optest.Sum(o.Apply(in[0], nodes...))
	for order := 1; order <= 4; order++ {
		d = G.Must(activation.InputGrad(d, in[1]))
	}
	optest.WantClose(t, "order 4", optest.ValueOf(t, d), []float64{want.Derivative(4).Float()}, 1e-8)
	runtime.ReadMemStats(&after)
	if grown := after.HeapSys - min(before.HeapSys, after.HeapSys); grown > 500<<20 {
		t.Errorf("the heap grew by %d MB", grown>>20)
	}
}

func TestALearnerMakesNoLargeTemporary(t *testing.T) {
	optest.SkipUnderRace(t)
	// x must be much larger than the threads' scratch memory, which is allocated again if the
	// collector has freed it.
	const batch = 4096
	values := optest.RandomValues([]int{batch, 64, 8}, []int{64}, []int{1}, []int{64})
	out, o := optest.Zeros(batch, 64, 8), optest.ACON.Along(1)
	if got := optest.AllocatedBy(t, func() (G.Value, error) { return o.UsePreallocDo(out, values...) }); got > uint64(out.Size()) {
		t.Errorf("a call allocates %d bytes", got)
	}
}

// At x = 0 each of these is constant in its parameter, though the last step has a pole there.
func TestAParameterWithAFactorOf0HasNoGradient(t *testing.T) {
	sigmoid := activation.NewSigmoidOp()
	for name, formula := range map[string]func(px expr) expr{
		"a root":     func(px expr) expr { return px.Sin().Square().Sqrt() },
		"a quotient": func(px expr) expr { return activation.Const(1).Div(px.Square()).Apply(sigmoid) },
	} {
		o := activation.DefineLearnable(name, 1, func(x expr, p []expr) expr { return formula(p[0].Mul(x)) })
		n := optest.Net(func(in G.Nodes) (*G.Node, error) { return o.Apply(in[0], in[1]) })
		optest.WantClose(t, name, n.Gradients(t, []G.Value{optest.Zeros(2), G.NewF64(3)}, optest.ByGrad)[1], []float64{0}, 0)
	}
}
