package activation_test

import (
	"fmt"
	"log"

	"github.com/activation/activation"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// One line changes in a Gorgonia program. G.Grad and a machine on the whole graph work as before.
func Example_swap() {
	g := G.NewGraph()
	x := G.NodeFromAny(g, tensor.New(tensor.WithBacking([]float64{-2, 3})), G.WithName("x"))
	h := G.Must(activation.LeakyReLU(x, 0.01)) // in place of G.LeakyRelu
	cost := G.Must(G.Sum(h))

	grads, err := G.Grad(cost, x)
	if err != nil {
		log.Fatal(err)
	}
	if err := G.NewTapeMachine(g).RunAll(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(cost.Value(), grads[0].Value().Data()) // 2.98 [0.01 1]
	// Output: 2.98 [0.01 1]
}
