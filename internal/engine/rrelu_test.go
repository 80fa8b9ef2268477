package engine_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// drawSlopes runs two layers of one seed on x = −1, and returns for each run the slopes
// of both, and the gradient of the first.
func drawSlopes(t *testing.T, seed uint64, lisp bool, opts ...G.VMOpt) (runs [2][3][]float64) {
	g := G.NewGraph()
	x, other := optest.Input(g, "x", optest.Dense(optest.Repeat(-1.0, 4000))), optest.Input(g, "other", optest.Dense(optest.Repeat(-1.0, 4000)))
	first, second := G.Must(activation.RReLU(x, 0.125, 0.375, seed)), G.Must(activation.RReLU(other, 0.125, 0.375, seed))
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
		y := G.Must(activation.RReLU(optest.Input(G.NewGraph(), "x", ones), 0.125, 0.375, 1))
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
	optest.CheckOrders(t, "RReLU", func(in G.Nodes) (*G.Node, error) { return activation.RReLU(in[0], 0.1, 0.9, 1) }, []int{2, 3})

	x := optest.Placeholders([]int{2})[0]
	_, err := activation.RReLU(x, 0.5, 0.1, 0)
	optest.WantError(t, err, "activation: RReLU: lower is 0.5, want it to be at most upper")
	_, err = activation.RReLU(x, 0, optest.NaN, 0)
	optest.WantError(t, err, "upper is NaN")
}
