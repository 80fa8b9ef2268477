package activation_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

const features, hidden, classes = 2, 16, 2

// state is all that the model has learnt: its weights, and BatchNorm's running statistics.
type state map[string]*tensor.Dense

// node gives the graph a header of its own on the shared data, since machines write to a tensor's header.
func (s state) node(g *G.ExprGraph, name string) *G.Node {
	return G.NodeFromAny(g, s[name].ShallowClone(), G.WithName(name))
}

// A model is one graph, for one batch size and one mode.
type model struct {
	x, scores *G.Node
	weights   G.Nodes
	norm      *G.BatchNormOp
	machine   G.VM
}

// A checkpoint is what training needs to resume: the state, and the source of Dropout's draws.
type checkpoint struct {
	State  state
	Source *rand.PCG
}

// build makes a new graph on the state's own data, which all such graphs share.
// A graph that only predicts draws nothing, so its source may be nil.
func build(s state, batch int, src rand.Source) *model {
	g := G.NewGraph()
	m := &model{x: G.NewMatrix(g, tensor.Float64, G.WithShape(batch, features), G.WithName("x"))}
	weight := func(name string) *G.Node {
		m.weights = append(m.weights, s.node(g, name))
		return m.weights[len(m.weights)-1]
	}
	h, _, _, norm, err := G.BatchNorm(G.Must(G.Mul(m.x, weight("w1"))), weight("scale"), weight("shift"), 0.1, 1e-5)
	check(err)
	h = G.Must(activation.Dropout(G.Must(activation.PReLU(h, weight("slope"))), 0.1, src))
	m.scores, m.norm = G.Must(G.Mul(h, weight("w2"))), norm
	return m
}

// evaluate gives m a machine that predicts.
func (m *model) evaluate(s state) *model {
	sub, err := activation.Subgraph(m.scores)
	check(err)
	m.machine = G.NewTapeMachine(sub, G.EvalMode())
	check(m.norm.SetStats(s["mean"], s["variance"]))
	return m
}

// run returns the scores, which are the caller's to keep.
func (m *model) run(x []float64) []float64 {
	check(G.Let(m.x, dense(x, len(x)/features, features)))
	m.machine.Reset()
	check(m.machine.RunAll())
	return m.scores.Value().(*tensor.Dense).Float64s()
}

// train returns a function that takes one step.
func (m *model) train(s state) func(x []float64, y []int) {
	labels := G.NewVector(m.x.Graph(), tensor.Int, G.WithShape(m.x.Shape()[0]), G.WithName("labels"))
	grads, err := activation.Grad(G.Must(activation.MeanCrossEntropy(m.scores, labels, 1)), m.weights...)
	check(err)
	sub, err := activation.Subgraph(append(grads, m.scores)...)
	check(err)
	m.machine = G.NewTapeMachine(sub, G.BindDualValues(m.weights...)) // this resets the statistics
	check(m.norm.SetStats(s["mean"], s["variance"]))
	mean, variance := m.norm.Stats() // which training updates in place
	s["mean"], s["variance"] = mean.(*tensor.Dense), variance.(*tensor.Dense)

	solver := G.NewAdamSolver(G.WithLearnRate(0.02))
	return func(x []float64, y []int) {
		check(G.Let(labels, tensor.New(tensor.WithBacking(y))))
		m.run(x)
		check(solver.Step(G.NodesToValueGrads(m.weights)))
	}
}

// A model learns whether two numbers have the same sign. It is validated, saved, loaded, served and trained further.
func Example_serving() {
	const batch = 64
	rng, src := rand.New(rand.NewPCG(1, 0)), rand.NewPCG(2, 0) // for the data, and for Dropout
	s := initialState(rng)
	heldOut, answers := sample(rng, batch)

	trainer, validator := build(s, batch, src), build(s, batch, nil).evaluate(s)
	step := trainer.train(s)
	for epoch := 1; epoch <= 2; epoch++ {
		for range 150 {
			step(sample(rng, batch))
		}
		check(validator.norm.SetStats(s["mean"], s["variance"]))
		fmt.Println("epoch", epoch, "is over 90% right:", accuracy(validator.run(heldOut), answers) > 0.9)
	}

	var file bytes.Buffer
	var loaded checkpoint
	check(gob.NewEncoder(&file).Encode(checkpoint{State: s, Source: src}))
	check(gob.NewDecoder(&file).Decode(&loaded))

	idle := make(chan *model, 4)
	for len(idle) < cap(idle) {
		idle <- build(loaded.State, 1, nil).evaluate(loaded.State)
	}
	answer := func(x []float64) []float64 {
		m := <-idle
		defer func() { idle <- m }()
		return m.run(x)
	}

	served := make([]float64, batch*classes)
	var requests sync.WaitGroup
	for i := range batch {
		requests.Add(1)
		go func() {
			defer requests.Done()
			copy(served[i*classes:], answer(heldOut[i*features:][:features]))
		}()
	}
	requests.Wait()
	same := slices.EqualFunc(served, validator.run(heldOut), func(a, b float64) bool { return math.Abs(a-b) < 1e-12 })
	fmt.Println("the answers are the validator's:", same)

	// The scores of a training run depend on Dropout's draws, so they show whether the source was restored.
	resumed := build(loaded.State, batch, loaded.Source)
	resumedStep := resumed.train(loaded.State)
	resumedStep(heldOut, answers)
	step(heldOut, answers)
	fmt.Println("a resumed step has the scores of an unbroken one:", G.ValueEq(resumed.scores.Value(), trainer.scores.Value()))
	// Output:
	// epoch 1 is over 90% right: true
	// epoch 2 is over 90% right: true
	// the answers are the validator's: true
	// a resumed step has the scores of an unbroken one: true
}

func initialState(rng *rand.Rand) state {
	filled := func(mean, deviation float64, shape ...int) *tensor.Dense {
		values := make([]float64, tensor.Shape(shape).TotalSize())
		for i := range values {
			values[i] = mean + deviation*rng.NormFloat64()
		}
		return dense(values, shape...)
	}
	return state{
		"w1": filled(0, 1, features, hidden), "w2": filled(0, 0.1, hidden, classes), "slope": filled(0.25, 0, hidden),
		"scale": filled(1, 0, 1, hidden), "shift": filled(0, 0, 1, hidden), "mean": filled(0, 0, hidden), "variance": filled(1, 0, hidden),
	}
}

// sample returns pairs of numbers that are not near 0, and 1 for each pair of one sign.
func sample(rng *rand.Rand, count int) (x []float64, y []int) {
	for len(y) < count {
		a, b := rng.IntN(2), rng.IntN(2)
		x = append(x, float64(2*a-1)*(0.3+rng.Float64()), float64(2*b-1)*(0.3+rng.Float64()))
		y = append(y, (a+b+1)%2)
	}
	return x, y
}

func accuracy(scores []float64, y []int) (share float64) {
	for i, class := range y {
		if scores[i*classes+class] > scores[i*classes+1-class] {
			share += 1 / float64(len(y))
		}
	}
	return share
}
