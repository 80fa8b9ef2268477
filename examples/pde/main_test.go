package main

import (
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/fit"
	"github.com/activation/activation/examples/internal/fit/fittest"
)

func TestMatchesTheKnownSolution(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heat.png")
	_, last, _ := strings.Cut(fittest.Command(run).Output(t, "-plot", path), "\nlargest error: ")
	if largest, err := strconv.ParseFloat(strings.TrimSuffix(last, "\n"), 64); err != nil || !(largest < 1e-2) {
		t.Errorf("the largest error is %q, want below 1e-2", last)
	}
	fittest.CheckPicture(t, path)
}

func TestABadPlotPathFailsBeforeTraining(t *testing.T) {
	var out strings.Builder
	if err := run([]string{"-plot", "absent/heat.png"}, &out); err == nil || out.Len() > 0 {
		t.Errorf("got the error %v after the output %q", err, out.String())
	}
}

// BenchmarkStep times whole steps on 1,024 points, with G.Tanh and with ours.
func BenchmarkStep(b *testing.B) {
	b.Run("heat", func(b *testing.B) {
		race(b, func(with parts) (func() error, error) {
			m, err := newModel(with.tanh, with.machines, 1024, rand.New(rand.NewPCG(1, 0)))
			return func() error { _, err := m.step(1e-9); return err }, err
		})
	})
	b.Run("penalty", func(b *testing.B) { race(b, penaltyStep) })
}

// parts are the functions that the benchmark takes either from Gorgonia or from package activation.
type parts struct {
	tanh     func(*G.Node) (*G.Node, error)
	machines fit.MachinesFunc
}

func race(b *testing.B, build func(with parts) (func() error, error)) {
	steps := map[string]func() error{}
	for name, with := range map[string]parts{
		"ours":   {tanh: activation.Tanh, machines: fit.Machines},
		"G.Grad": {tanh: activation.Tanh, machines: fittest.StockMachines},
		"stock":  {tanh: G.Tanh, machines: fittest.StockMachines},
	} {
		step, err := build(with)
		if err != nil {
			b.Fatal(err)
		}
		steps[name] = step
	}
	fittest.Race(b, steps)
}

// penaltyStep returns a step that differentiates a gradient penalty: a loss on the network's
// gradient with respect to its input.
func penaltyStep(with parts) (func() error, error) {
	g := G.NewGraph()
	inputs, p := fit.NewParams(g, rand.New(rand.NewPCG(1, 0))), fit.NewParams(g, rand.New(rand.NewPCG(2, 0)))
	x := inputs.Weights("places", 2, 1024, 1)
	slope, err := activation.InputGrad(G.Must(G.Sum(network(p, with.tanh, x, inputs.Weights("times", 2, 1024, 1)))), x)
	if err != nil {
		return nil, err
	}
	m, _, err := with.machines(G.Must(G.Mean(G.Must(G.Square(slope)))), p.Nodes, slope)
	return func() error { m.Reset(); return m.RunAll() }, err
}
