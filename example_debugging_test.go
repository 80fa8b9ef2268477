package activation_test

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
)

// An inner node has a value after a run only if it is a root, or if the machine traces.
func ExampleSubgraph_innerNode() {
	h := G.Must(activation.LeakyReLU(node(G.NewGraph(), "x", []float64{4, -1}, 2), 0.5))
	cost := G.Must(G.Sum(G.Must(G.Square(h))))

	sub, err := activation.Subgraph(cost, h) // h is a root too, so it keeps its value
	check(err)
	check(G.NewTapeMachine(sub).RunAll())
	fmt.Println(h.Value().Data())

	sub, err = activation.Subgraph(cost)
	check(err)
	check(G.NewTapeMachine(sub).RunAll())
	fmt.Println(h.Value())

	check(G.NewTapeMachine(sub, G.TraceExec()).RunAll()) // every node keeps its value
	fmt.Println(h.Value().Data())
	// Output:
	// [4 -0.5]
	// <nil>
	// [4 -0.5]
}

// The square root of −0.5 is the first NaN. The run stops there, before Tanh passes it on.
func ExampleSubgraph_firstNaN() {
	h := G.Must(activation.LeakyReLU(node(G.NewGraph(), "x", []float64{4, -1}, 2), 0.5))
	deviation := G.Must(G.Sqrt(h))
	G.WithName("deviation")(deviation)
	sub, err := activation.Subgraph(G.Must(G.Sum(G.Must(activation.Tanh(deviation)))))
	check(err)

	err = G.NewTapeMachine(sub, G.WithNaNWatch(), G.TraceExec()).RunAll()
	fmt.Println(err)
	fmt.Println(h.Value().Data()) // the input of the node that the error names
	// Output:
	// NaN found in value. Node: deviation :: Vector float64(2)
	// [4 -0.5]
}
