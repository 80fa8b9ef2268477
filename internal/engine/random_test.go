package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

func seeded(seed uint64) *rand.PCG { return rand.NewPCG(seed, 0) }

// drawSlopes runs two layers, whose sources have equal seeds, on x = −1, and returns for each run the slopes
// of both, and the gradient of the first.
func drawSlopes(t *testing.T, seed uint64, lisp bool, opts ...G.VMOpt) (runs [2][3][]float64) {
	g := G.NewGraph()
	x, other := optest.Input(g, "x", optest.Dense(optest.Repeat(-1.0, 4000))), optest.Input(g, "other", optest.Dense(optest.Repeat(-1.0, 4000)))
	first, second := G.Must(activation.RReLU(x, 0.125, 0.375, seeded(seed))), G.Must(activation.RReLU(other, 0.125, 0.375, seeded(seed)))
	cost := G.Must(G.Add(G.Must(G.Sum(first)), G.Must(G.Sum(second))))
	var values [2]G.Value
	G.Read(first, &values[0])
	G.Read(second, &values[1])
	var m G.VM
	if lisp {
		m = G.NewLispMachine(g, opts...)
	} else {
		_, err := G.Grad(cost, x)
		optest.Check(t, err)
		m = G.NewTapeMachine(g, opts...)
	}
	for run := range runs[:int(optest.When(lisp, 1, 2))] {
		optest.Check(t, m.RunAll())
		m.Reset()
		for i, v := range values {
			for _, y := range optest.Elements(v) {
				runs[run][i] = append(runs[run][i], -y)
			}
		}
		grad, err := x.Grad()
		optest.Check(t, err)
		runs[run][2] = optest.Elements(grad)
	}
	return runs
}

func TestRReLUInEachDtypeAndMode(t *testing.T) {
	for _, ones := range []G.Value{optest.Dense(optest.Repeat[float32](-1, 2000)), optest.Dense(optest.Repeat(-1.0, 2000))} {
		y := G.Must(activation.RReLU(optest.Input(G.NewGraph(), "x", ones), 0.125, 0.375, seeded(1)))
		m := G.NewTapeMachine(y.Graph())
		for _, training := range []bool{true, false, true} {
			layer, ok := y.Op().(G.TrainModeOp)
			if !ok {
				t.Fatal("the node's op has no SetTraining")
			}
			optest.Check(t, layer.SetTraining(training))
			m.Reset()
			optest.Check(t, m.RunAll())
			got := optest.Elements(y.Value())
			optest.WantClose(t, fmt.Sprint("the least, the mean and the most in ", ones.Dtype(), ", training ", training),
				[]float64{-slices.Max(got), -optest.Mean(got), -slices.Min(got)}, []float64{optest.When(training, 0.125, 0.25), 0.25, optest.When(training, 0.375, 0.25)}, 0.01)
		}
	}
}

func TestRReLU(t *testing.T) {
	runs := drawSlopes(t, 7, false)
	slopes := runs[0][0]
	optest.WantSame(t, "the gradient", runs[0][2], slopes)
	optest.WantSame(t, "the second run's gradient", runs[1][2], runs[1][0])
	optest.WantSame(t, "the same seed", drawSlopes(t, 7, false)[1][1], runs[1][1])
	optest.WantSame(t, "the Lisp machine", drawSlopes(t, 7, true)[0][2], slopes)
	for what, others := range map[string][]float64{"layer": runs[0][1], "run": runs[1][0], "seed": drawSlopes(t, 8, false)[0][0]} {
		if slices.Contains(others, slopes[0]) {
			t.Errorf("another %s has the same draw", what)
		}
	}
	// Kolmogorov's statistic, at a level of one in a thousand.
	slices.Sort(slopes)
	for i, slope := range slopes {
		if n := float64(len(slopes)); slope < 0.125 || slope > 0.375 || math.Abs((slope-0.125)/0.25-float64(i)/n) > 1.95/math.Sqrt(n) {
			t.Fatalf("draw %d in order is %v, which is not uniform", i, slope)
		}
	}
	for _, lisp := range []bool{false, true} {
		for _, got := range drawSlopes(t, 7, lisp, G.EvalMode())[0] {
			optest.WantSame(t, "evaluation", got, optest.Repeat(0.25, len(got)))
		}
	}
	optest.CheckOrders(t, "RReLU", func(in G.Nodes) (*G.Node, error) { return activation.RReLU(in[0], 0.1, 0.9, seeded(1)) }, []int{2, 3})

	x := optest.Placeholders([]int{2})[0]
	_, err := activation.RReLU(x, 0.5, 0.1, nil)
	optest.WantError(t, err, "activation: RReLU: lower is 0.5, want it to be at most upper")
	_, err = activation.RReLU(x, 0, optest.NaN, nil)
	optest.WantError(t, err, "upper is NaN")
}

// dropped returns, for each of some runs and each of two layers whose sources have equal seeds, 1 where an element is dropped.
func dropped(t *testing.T, x G.Value, p float64, seed uint64, runs int) (all [][]float64) {
	g := G.NewGraph()
	layers := G.Nodes{G.Must(activation.Dropout(optest.Input(g, "x", x), p, seeded(seed))), G.Must(activation.Dropout(optest.Input(g, "x", x), p, seeded(seed)))}
	m := G.NewTapeMachine(g)
	for run := 0; run < runs; run++ {
		m.Reset()
		optest.Check(t, m.RunAll())
		for _, y := range layers {
			marks := optest.Elements(y.Value())
			for i, v := range marks {
				marks[i] = optest.When(v == 0, 1, 0)
			}
			all = append(all, marks)
		}
	}
	return all
}

// Each statistic is normal if the draws are independent, and is held to 4.5 standard deviations.
func TestDropoutDrawsIndependently(t *testing.T) {
	const n = 50_001
	for _, x := range []G.Value{optest.Dense(optest.Repeat[float32](1, n)), optest.Dense(optest.Repeat(1.0, n))} {
		for _, p := range []float64{0.01, 0.1, 0.5, 0.9} {
			all := append(dropped(t, x, p, 1, 2), dropped(t, x, p, 2, 1)...)
			wantNormal := func(what string, z float64) {
				if !(math.Abs(z) < 4.5) {
					t.Errorf("p = %v, %s: %.1f standard deviations", p, what, z)
				}
			}
			correlation := func(a, b []float64) (z float64) {
				for i := range b {
					z += (a[i] - p) * (b[i] - p) / (p * (1 - p)) / math.Sqrt(float64(len(b)))
				}
				return z
			}
			for i, marks := range all {
				wantNormal("the rate", (optest.Mean(marks)-p)/math.Sqrt(p*(1-p)/n))
				for _, lag := range []int{1, 2, 3, 64} {
					wantNormal(fmt.Sprint("elements ", lag, " apart"), correlation(marks, marks[lag:]))
				}
				for j, other := range all[:i] {
					wantNormal(fmt.Sprint("the layers, runs or seeds ", j, " and ", i), correlation(marks, other))
				}
			}
			optest.WantSame(t, "the same seed", dropped(t, x, p, 1, 2)[3], all[3])
		}
	}

	// Elements take their bits in pairs, so the last of three is alone.
	var count, likeFirst, likeSecond float64
	for _, marks := range dropped(t, optest.Dense([]float64{1, 1, 1}), 0.5, 1, 500) {
		count += marks[2]
		likeFirst += optest.When(marks[2] == marks[0], 1, 0)
		likeSecond += optest.When(marks[2] == marks[1], 1, 0)
	}
	if max(count, likeFirst, likeSecond) > 570 || min(count, likeFirst, likeSecond) < 430 {
		t.Errorf("of 1,000 last elements, %v are dropped, and %v and %v agree with the others; want about 500", count, likeFirst, likeSecond)
	}
}

func TestDropoutValuesAndGradients(t *testing.T) {
	var xs []float64
	for len(xs) < 400 {
		xs = append(xs, 3, 0, optest.Inf, optest.NaN)
	}
	for _, p := range []float64{0, 0.3, 1} {
		marks := dropped(t, optest.Dense(optest.Repeat(1.0, len(xs))), p, 5, 1)[0]
		for name, by := range map[string]optest.Differentiator{"Grad": optest.ByGrad, "G.Grad": optest.ByStockGrad, "the Lisp machine": optest.ByLispMachine} {
			in := optest.InputsOf([]G.Value{optest.Dense(xs)})
			var y G.Value
			layer := G.Must(activation.Dropout(in[0], p, seeded(5)))
			G.Read(layer, &y)
			optest.Check(t, by(optest.Sum(G.HadamardProd(optest.Input(layer.Graph(), "upstream", optest.Dense(xs)), layer)), in))
			want := optest.Tabulate([]int{len(xs)}, func(i []int) float64 { return optest.When(marks[i[0]] == 1, 0, xs[i[0]]/(1-p)) })
			optest.WantSame(t, fmt.Sprint("p = ", p), optest.Elements(y), want.Data)
			optest.WantSame(t, fmt.Sprint("p = ", p, " by ", name), optest.HeldGradients(t, in)[0], want.Data)
		}
		if share := optest.Mean(marks); p != 0.3 && share != p {
			t.Errorf("p = %v drops a share of %v", p, share)
		}
		x := optest.Input(G.NewGraph(), "x", optest.Dense(slices.Clone(xs)))
		y := G.Must(activation.Dropout(x, p, seeded(5)))
		optest.RunAll(t, G.NewTapeMachine(x.Graph(), G.EvalMode()))
		optest.WantSame(t, "evaluation", optest.Elements(y.Value()), xs)
		y.Value().(*tensor.Dense).Zero()
		optest.WantSame(t, "x, once the result has changed", optest.Elements(x.Value()), xs)
	}

	x := optest.Input(G.NewGraph(), "x", optest.Zeros(100))
	slopes := optest.GradientOf(t, optest.Sum(activation.Dropout(x, 0.5, seeded(1))), x)
	optest.WantSame(t, "the slopes at 0", []float64{slices.Min(slopes), slices.Max(slopes)}, []float64{0, 2})
	optest.CheckOrders(t, "Dropout", func(in G.Nodes) (*G.Node, error) { return activation.Dropout(in[0], 0.3, seeded(1)) }, []int{2, 3})

	for _, p := range []float64{-0.1, 1.1, optest.NaN} {
		_, err := activation.Dropout(x, p, nil)
		optest.WantError(t, err, fmt.Sprint("activation: Dropout: p is ", p, ", want it to be from 0 to 1"))
	}
	_, err := activation.Dropout(G.NewConstant(1.0), 0.5, nil)
	optest.WantError(t, err, "activation: Dropout: no input is in a graph")
}
