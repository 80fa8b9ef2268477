package activation_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// distinctRows returns the different rows of a value, in order. The examples print those, since
// which row has which draws is up to chance.
func distinctRows(v G.Value, length int) (rows [][]float64) {
	for rest := v.(*tensor.Dense).Float64s(); len(rest) > 0; rest = rest[length:] {
		rows = append(rows, rest[:length])
	}
	slices.SortFunc(rows, slices.Compare)
	return slices.CompactFunc(rows, slices.Equal)
}

// With p = 0.2, a 1 becomes either 0 or 1/0.8 in training, and stays 1 in evaluation.
func ExampleDropout() {
	x := G.NewVector(G.NewGraph(), tensor.Float64, G.WithShape(1000), G.WithName("x"), G.WithInit(G.Ones()))

	h, err := activation.Dropout(x, 0.2, nil)
	check(err)

	sub, err := activation.Subgraph(h)
	check(err)
	check(G.NewTapeMachine(sub).RunAll())
	fmt.Println(distinctRows(h.Value(), 1))
	check(G.NewTapeMachine(sub, G.EvalMode()).RunAll())
	fmt.Println(distinctRows(h.Value(), 1))
	// Output:
	// [[0] [1.25]]
	// [[1]]
}

// A program that makes one source repeats exactly, and yet each of its graphs has new draws.
func ExampleDropout_reproducible() {
	program := func() (results []G.Value) {
		src := rand.NewPCG(1, 2) // once for the whole program
		for range 2 {
			x := G.NewVector(G.NewGraph(), tensor.Float64, G.WithShape(1000), G.WithName("x"), G.WithInit(G.Ones()))
			h := G.Must(activation.Dropout(x, 0.2, src)) // in every layer of every graph
			sub, err := activation.Subgraph(h)
			check(err)
			check(G.NewTapeMachine(sub).RunAll())
			results = append(results, h.Value())
		}
		return results
	}
	first, second := program(), program()
	fmt.Println("the two steps are alike:", G.ValueEq(first[0], first[1]))
	fmt.Println("the two programs are alike:", slices.EqualFunc(first, second, G.ValueEq))
	// Output:
	// the two steps are alike: false
	// the two programs are alike: true
}

// Channel dropout keeps or drops each feature map as a whole. Every map here is [1 2 3 4].
func ExampleDropout_channels() {
	const batch, channels = 8, 16
	var maps []float64
	for range batch * channels {
		maps = append(maps, 1, 2, 3, 4)
	}
	g := G.NewGraph()
	x := node(g, "x", maps, batch, channels, 2, 2)

	ones := G.NewTensor(g, x.Dtype(), 4, G.WithShape(batch, channels, 1, 1), G.WithName("ones"), G.WithInit(G.Ones()))
	factors := G.Must(activation.Dropout(ones, 0.5, nil))
	y := G.Must(G.BroadcastHadamardProd(x, factors, nil, []byte{2, 3}))

	grads, err := activation.Grad(G.Must(G.Sum(y)), x)
	check(err)
	sub, err := activation.Subgraph(y, grads[0])
	check(err)
	check(G.NewTapeMachine(sub).RunAll())
	fmt.Println(distinctRows(y.Value(), 4))
	fmt.Println(distinctRows(grads[0].Value(), 4))
	// Output:
	// [[0 0 0 0] [2 4 6 8]]
	// [[0 0 0 0] [2 2 2 2]]
}

// Monte Carlo dropout keeps drawing at prediction time. BatchNorm uses its stored mean of 1 and
// variance of 4, so it turns 7 into 3, which Dropout then drops or doubles.
func ExampleDropout_atPredictionTime() {
	g := G.NewGraph()
	x := G.NewMatrix(g, tensor.Float64, G.WithShape(100, 2), G.WithName("x"), G.WithInit(G.ValuesOf(7.0)))
	normal, _, _, norm, err := G.BatchNorm(x, node(g, "scale", []float64{1, 1}, 1, 2), node(g, "shift", []float64{0, 0}, 1, 2), 0.1, 0)
	check(err)
	dropout := G.Must(activation.Dropout(normal, 0.5, nil))
	sub, err := activation.Subgraph(dropout)
	check(err)

	machine := G.NewTapeMachine(sub, G.EvalMode())        // freezes BatchNorm, and turns Dropout off
	check(dropout.Op().(G.TrainModeOp).SetTraining(true)) // turns this one layer on again

	check(norm.SetStats(dense([]float64{1, 1}, 2), dense([]float64{4, 4}, 2)))
	check(machine.RunAll())
	mean, variance := norm.Stats()
	fmt.Println(distinctRows(dropout.Value(), 1), mean.Data(), variance.Data())
	// Output: [[0] [6]] [1 1] [4 4]
}
