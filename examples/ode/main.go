// Command ode solves u′ = −2·t·u with u(0) = 1, for t from 0 to 2, by training a
// Softplus network on the equation alone. It prints the error against the known
// solution, e^(−t²).
//
// The loss is the mean squared residual of the equation. It contains the network's derivative,
// so training needs second derivatives.
package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
	"github.com/activation/activation/examples/internal/fit"
)

// The times in a batch, the network's hidden units, and the end of the interval.
const points, hidden, end = 41, 32, 2.0

// solve trains the network, and returns its u at the given times. len(times) must equal points.
func solve(times []float64) (_ []float64, err error) {
	g, rng := G.NewGraph(), rand.New(rand.NewPCG(1, 0))
	matrix := func(name string, rows, columns int, scale float64) *G.Node {
		values := make([]float64, rows*columns)
		for i := range values {
			values[i] = scale * rng.NormFloat64()
		}
		return G.NodeFromAny(g, tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(values)), G.WithName(name))
	}
	t := matrix("t", points, 1, 0)
	weights := G.Nodes{matrix("w", 1, hidden, 2), matrix("b", 1, hidden, 2), matrix("v", hidden, 1, 0.01)}

	// u = 1 + t·network(t) meets the initial condition whatever the weights.
	h, err := activation.NewSoftplusOp(1).ApplyBias(G.Must(G.Mul(t, weights[0])), weights[1], 1)
	if err != nil {
		return nil, err
	}
	u := G.Must(G.Add(G.Must(G.HadamardProd(t, G.Must(G.Mul(h, weights[2])))), G.NewConstant(1.0)))

	// Each element of u depends only on its own t, so the gradient of their sum with respect to t
	// is u′.
	slope, err := activation.InputGrad(G.Must(G.Sum(u)), t)
	if err != nil {
		return nil, err
	}
	residual := G.Must(G.Add(slope, G.Must(G.Mul(G.Must(G.HadamardProd(t, u)), G.NewConstant(2.0)))))
	learn, predict, err := fit.Machines(G.Must(G.Mean(G.Must(G.Square(residual)))), weights, u)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, learn.Close(), predict.Close()) }()

	input := t.Value().(*tensor.Dense).Float64s()
	for _, rate := range []float64{1e-2, 1e-3, 1e-4} {
		solver := G.NewAdamSolver(G.WithLearnRate(rate))
		for range 1500 {
			// Cut the interval into equal parts, one for each point, and draw a random time from each.
			for i := range input {
				input[i] = end * (float64(i) + rng.Float64()) / points
			}
			if err := learn.RunAll(); err != nil {
				return nil, err
			}
			if err := solver.Step(G.NodesToValueGrads(weights)); err != nil {
				return nil, err
			}
			learn.Reset()
		}
	}
	copy(input, times)
	if err := predict.RunAll(); err != nil {
		return nil, err
	}
	return u.Value().(*tensor.Dense).Float64s(), nil
}

// grid returns the evenly spaced times at which the solution is checked.
func grid() []float64 {
	times := make([]float64, points)
	for i := range times {
		times[i] = end * float64(i) / (points - 1)
	}
	return times
}

func run(args []string, out io.Writer) error {
	cli.Parse(cli.NewFlags("ode", "Trains a network on u′ = −2·t·u, and prints its error."), args, 0)
	times := grid()
	u, err := solve(times)
	if err != nil {
		return err
	}
	largest := 0.0
	for i, t := range times {
		exact := math.Exp(-t * t)
		largest = max(largest, math.Abs(u[i]-exact))
		if i%5 == 0 {
			fmt.Fprintf(out, "u(%.2f) = %.5f, exactly %.5f\n", t, u[i], exact)
		}
	}
	fmt.Fprintf(out, "largest error: %.1e\n", largest)
	return nil
}

func main() { cli.Main(run) }
