package activation_test

import (
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// G.Mul of a vector and a matrix transposes the matrix's header while it runs.
func TestGraphsOnOneStateRunAtOnce(t *testing.T) {
	s := state{"w": dense([]float64{1, 2, 3, 4, 5, 6, 7, 8, 9}, 3, 3)}
	var servers sync.WaitGroup
	defer servers.Wait()
	for i := 0; i < 4; i++ {
		g := G.NewGraph()
		y := G.Must(activation.ReLU(G.Must(G.Mul(node(g, "x", []float64{1, 0, 10}, 3), s.node(g, "w")))))
		sub, err := activation.Subgraph(y)
		optest.Check(t, err)
		machine := G.NewTapeMachine(sub)
		servers.Add(1)
		go func() {
			defer servers.Done()
			for run := 0; run < 300; run++ {
				machine.Reset()
				if err := machine.RunAll(); err != nil || !slices.Equal(optest.Elements(y.Value()), []float64{71, 82, 93}) {
					t.Errorf("run %d: got %v and the error %v, want [71 82 93]", run, y.Value(), err)
					return
				}
			}
		}()
	}
}
