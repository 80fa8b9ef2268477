// Command pde solves the heat equation u_t = u_xx by training a Tanh network on the
// equation alone, and prints the error against the known solution.
//
//	go run ./examples/pde [-plot FILE.png]
//
// u is the temperature of a rod from x = 0 to π, for t from 0 to 1. It is held at 0 at both ends,
// and starts as sin x + sin(2x)/2. The exact solution is e^−t·sin x + e^−4t·sin(2x)/2.
//
// The loss is the mean squared residual of the equation. It contains a second derivative of the
// network, so training needs third derivatives.
package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
	"github.com/activation/activation/examples/internal/figure"
	"github.com/activation/activation/examples/internal/fit"
)

func exact(x, t float64) float64 { return math.Exp(-t)*math.Sin(x) + math.Exp(-4*t)*math.Sin(2*x)/2 }

// The solution is checked on a square grid over x and t, with side points along each axis.
const side = 33

// gridPoint returns point i of that grid, where x changes fastest.
func gridPoint(i int) (x, t float64) {
	return math.Pi * float64(i%side) / (side - 1), float64(i/side) / (side - 1)
}

func run(args []string, out io.Writer) (err error) {
	flags := cli.NewFlags("pde [-plot FILE.png]", "Trains a network on the heat equation, and prints its error.")
	picture := flags.String("plot", "", "draw the solution beside the exact one in this `file.png`")
	cli.Parse(flags, args, 0)
	if err := figure.CheckFlag(*picture); err != nil {
		return err
	}

	m, err := newModel(activation.Tanh, fit.Machines, 128, rand.New(rand.NewPCG(1, 0)))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	const rounds, steps = 8, 400
	for round := range rounds {
		mean := 0.0
		for range steps {
			loss, err := m.step(0.01 * math.Pow(0.02, float64(round)/(rounds-1)))
			if err != nil {
				return err
			}
			mean += loss / steps
		}
		fmt.Fprintf(out, "step %d/%d: mean squared residual %.1e\n", (round+1)*steps, rounds*steps, mean)
	}

	u, err := m.solution(side*side, gridPoint)
	if err != nil {
		return err
	}
	largest := 0.0
	for i, v := range u {
		largest = max(largest, math.Abs(v-exact(gridPoint(i))))
	}
	fmt.Fprintf(out, "largest error: %.1e\n", largest)
	if *picture == "" {
		return nil
	}
	return draw(*picture, u)
}

func main() { cli.Main(run) }
