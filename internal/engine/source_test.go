package engine_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

// These tests check how Dropout and RReLU use their source. random_test.go checks the draws themselves.

type randomLayer func(x *G.Node, src rand.Source) (*G.Node, error)

func forEachRandomLayer(t *testing.T, test func(t *testing.T, layer randomLayer)) {
	t.Run("Dropout", func(t *testing.T) {
		test(t, func(x *G.Node, src rand.Source) (*G.Node, error) { return activation.Dropout(x, 0.5, src) })
	})
	t.Run("RReLU", func(t *testing.T) {
		test(t, func(x *G.Node, src rand.Source) (*G.Node, error) { return activation.RReLU(x, 0.1, 0.9, src) })
	})
}

// minusOnes returns an input in a new graph. Both layers show their draws on negative inputs.
func minusOnes(size int) *G.Node {
	return optest.Input(G.NewGraph(), "x", optest.Dense(optest.Repeat(-1.0, size)))
}

// A counter is a source that returns 1, 2, 3 and so on. It has no lock of its own.
type counter struct{ taken uint64 }

func (c *counter) Uint64() uint64 {
	c.taken++
	return c.taken
}

// A sourceFunc is a source that is not a pointer.
type sourceFunc func() uint64

func (f sourceFunc) Uint64() uint64 { return f() }

// A branches is a graph in which several layers read one input, so that no layer has to run before another.
type branches struct {
	layers G.Nodes
	sub    *G.ExprGraph
	lisp   bool
}

// newBranches adds a layer for each source. Each has 128 elements, so two masks agree by chance once in 2¹²⁸.
func newBranches(t *testing.T, layer randomLayer, lisp bool, sources ...rand.Source) branches {
	b, x := branches{lisp: lisp}, minusOnes(128)
	for _, src := range sources {
		b.layers = append(b.layers, G.Must(layer(x, src)))
	}
	var err error
	b.sub, err = activation.Subgraph(b.layers...)
	optest.Check(t, err)
	return b
}

// run returns the results of all layers, joined.
func (b branches) run(t *testing.T) (results []float64) {
	if b.lisp {
		optest.RunAll(t, G.NewLispMachine(b.sub, G.ExecuteFwdOnly()))
	} else {
		optest.RunAll(t, G.NewTapeMachine(b.sub))
	}
	for _, y := range b.layers {
		results = append(results, optest.Elements(y.Value())...)
	}
	return results
}

func wantDistinct(t *testing.T, what string, draws [][]float64) {
	t.Helper()
	for i := range draws {
		if j := slices.IndexFunc(draws[:i], func(other []float64) bool { return slices.Equal(other, draws[i]) }); j >= 0 {
			t.Fatalf("%s %d and %d have the same draws", what, j, i)
		}
	}
}

func TestALayerTakesOneNumberInEachTrainingRun(t *testing.T) {
	forEachRandomLayer(t, func(t *testing.T, layer randomLayer) {
		// The cost has a gradient in it, so that the draws have several readers.
		build := func(src rand.Source) (cost, x *G.Node) {
			x = minusOnes(8)
			score := optest.Sum(G.Square(G.Must(layer(x, src))))
			return G.Must(G.Add(score, optest.Sum(G.Square(G.Must(activation.InputGrad(score, x)))))), x
		}
		wantTaken := func(what string, src *counter, want float64) {
			t.Helper()
			if float64(src.taken) != want {
				t.Errorf("%s: the layer has taken %d numbers, want %v", what, src.taken, want)
			}
		}
		for _, option := range optest.TapeOptions() {
			src := new(counter)
			cost, x := build(src)
			grads, err := activation.Grad(cost, x)
			optest.Check(t, err)
			sub, err := activation.Subgraph(append(grads, cost)...)
			optest.Check(t, err)
			machine := G.NewTapeMachine(sub, option.Options...)
			wantTaken(option.Name+", before any run", src, 0)
			for run := range 3 {
				machine.Reset()
				optest.Check(t, machine.RunAll())
				wantTaken(option.Name, src, optest.When(option.Name == "EvalMode", 0, float64(run+1)))
			}
		}
		for name, by := range map[string]optest.Differentiator{"G.Grad": optest.ByStockGrad, "the Lisp machine": optest.ByLispMachine} {
			src := new(counter)
			cost, x := build(src)
			optest.Check(t, by(cost, G.Nodes{x}))
			wantTaken(name, src, 1)
		}
		src := new(counter)
		cost, _ := build(src)
		optest.RunAll(t, G.NewLispMachine(cost.Graph().SubgraphRoots(cost), G.EvalMode()))
		wantTaken("the Lisp machine in evaluation", src, 0)
	})
}

func TestLayersAndRunsNeverDrawAlike(t *testing.T) {
	forEachRandomLayer(t, func(t *testing.T, layer randomLayer) {
		for _, lisp := range []bool{false, true} {
			one := seeded(1)
			for name, sources := range map[string][]rand.Source{
				"nil":         {nil, nil, nil},
				"one source":  {one, one, one},
				"equal seeds": {seeded(1), seeded(1), seeded(1)},
				// The layers' numbers count 0, 1, 2 too, and must not cancel these.
				"counters": {&counter{taken: 2}, &counter{taken: 1}, &counter{}},
			} {
				var draws [][]float64
				for range 2 {
					b := newBranches(t, layer, lisp, sources...)
					for range 2 {
						all := b.run(t)
						draws = append(draws, all[:128], all[128:256], all[256:])
					}
				}
				wantDistinct(t, fmt.Sprint(name, ", Lisp ", lisp, ": results"), draws)
			}
		}
	})
}

// The cost is the sum of the kept weights, so a weight moves in each step that keeps it. The
// chance that 50 steps all drop one of the 16 weights is 2⁻⁴⁶.
func TestAGraphForEachStepTrainsEveryWeight(t *testing.T) {
	for name, src := range map[string]rand.Source{"nil": nil, "PCG": seeded(42)} {
		for machine, by := range map[string]optest.Differentiator{"tape": optest.ByGrad, "Lisp": optest.ByLispMachine} {
			weights := optest.Zeros(16)
			for range 50 {
				w := optest.Input(G.NewGraph(), "w", weights)
				optest.Check(t, by(optest.Sum(activation.Dropout(w, 0.5, src)), G.Nodes{w}))
				optest.Check(t, G.NewVanillaSolver(G.WithLearnRate(1)).Step(G.NodesToValueGrads(G.Nodes{w})))
			}
			if got := optest.Elements(weights); slices.Max(got) >= 0 {
				t.Errorf("source %s, %s machine: the weights are %v, want all below 0", name, machine, got)
			}
		}
	}
}

func TestAResumedRunDrawsWhatAnUnbrokenOneWould(t *testing.T) {
	forEachRandomLayer(t, func(t *testing.T, layer randomLayer) {
		for _, lisp := range []bool{false, true} {
			train := func(src rand.Source, steps int, rebuild bool) (draws []float64) {
				b := newBranches(t, layer, lisp, src, src, src, src)
				for range steps {
					draws = append(draws, b.run(t)...)
					if rebuild {
						b = newBranches(t, layer, lisp, src, src, src, src)
					}
				}
				return draws
			}
			unbroken := train(seeded(3), 7, false)
			for _, rebuild := range []bool{false, true} {
				first, second := seeded(3), new(rand.PCG)
				draws := train(first, 3, rebuild)
				saved, err := first.MarshalBinary()
				optest.Check(t, err)
				optest.Check(t, second.UnmarshalBinary(saved))
				optest.WantSame(t, fmt.Sprint("Lisp ", lisp, ", rebuilt ", rebuild), append(draws, train(second, 4, rebuild)...), unbroken)
			}
		}
	})
}

// Whatever the order of the runs, together they use each of the source's numbers once. Half of
// the graphs get the source through a wrapper, which a lock for each source would miss.
func TestGraphsThatRunAtOnceShareASource(t *testing.T) {
	const graphs, runs = 4, 50
	forEachRandomLayer(t, func(t *testing.T, layer randomLayer) {
		var taken uint64
		src := sourceFunc(func() uint64 {
			next := taken + 1
			runtime.Gosched() // Without a lock, another graph takes the same number here.
			taken = next
			return next
		})
		var machines []G.VM
		var results G.Nodes
		for i := range graphs {
			b := newBranches(t, layer, false, []rand.Source{src, rand.New(src)}[i%2])
			machines, results = append(machines, G.NewTapeMachine(b.sub)), append(results, b.layers[0])
		}
		got := make([][]float64, graphs*runs)
		var running sync.WaitGroup
		for i, machine := range machines {
			running.Add(1)
			go func() {
				defer running.Done()
				for run := range runs {
					machine.Reset()
					if err := machine.RunAll(); err != nil {
						t.Error(err)
						return
					}
					got[i*runs+run] = optest.Elements(results[i].Value())
				}
			}()
		}
		running.Wait()

		var want [][]float64
		alone := newBranches(t, layer, false, new(counter))
		for range graphs * runs {
			want = append(want, alone.run(t))
		}
		slices.SortFunc(got, slices.Compare)
		slices.SortFunc(want, slices.Compare)
		optest.WantSame(t, "the sorted results", slices.Concat(got...), slices.Concat(want...))
	})
}

func TestDrawsDoNotDependOnThreads(t *testing.T) {
	defer kernel.Eager()()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	forEachRandomLayer(t, func(t *testing.T, layer randomLayer) {
		on := func(threads int) []float64 {
			runtime.GOMAXPROCS(threads)
			return optest.ValueOf(t, G.Must(layer(minusOnes(10_001), seeded(1))))
		}
		optest.WantSame(t, "7 threads and 1", on(7), on(1))
	})
}

func TestATypedNilSourceIsAnError(t *testing.T) {
	forEachRandomLayer(t, func(t *testing.T, layer randomLayer) {
		for _, src := range []rand.Source{(*rand.PCG)(nil), (*rand.ChaCha8)(nil), (*rand.Rand)(nil), sourceFunc(nil)} {
			x := minusOnes(2)
			_, err := layer(x, src)
			optest.WantError(t, err, "activation: ", fmt.Sprintf(": src is a nil %T, want a source", src))
			if nodes := len(x.Graph().AllNodes()); nodes != 1 {
				t.Errorf("the graph has %d nodes after the error, want x alone", nodes)
			}
		}
	})
}
