package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/fit"
)

// A model is the network with the machines that train and run it.
type model struct {
	classes        int
	bytes, oneHot  []float32 // the memory of the input nodes
	targets        []int32
	logits, mean   *G.Node
	weights        G.Nodes
	learn, predict G.VM
	solver         G.Solver
}

func newModel(with parts, classes int, rng *rand.Rand) (*model, error) {
	g := G.NewGraph()
	input := func(name string, dtype tensor.Dtype, shape ...int) (*G.Node, *tensor.Dense) {
		t := tensor.New(tensor.Of(dtype), tensor.WithShape(shape...))
		return G.NodeFromAny(g, t, G.WithName(name)), t
	}
	bytes, bytesValue := input("one-hot bytes", tensor.Float32, rows, classes)
	positions, positionsValue := input("one-hot places", tensor.Float32, rows, context)
	targets, targetsValue := input("targets", tensor.Int32, rows)
	oneHot, oneHotValue := input("one-hot targets", tensor.Float32, rows, classes)
	for row := range rows {
		positionsValue.Float32s()[row*context+row%context] = 1
	}

	p := fit.NewParams(g, rng)
	m := &model{
		classes: classes, solver: G.NewAdamSolver(G.WithBeta2(0.99)),
		bytes: bytesValue.Float32s(), oneHot: oneHotValue.Float32s(), targets: targetsValue.Int32s(),
		logits: with.network(p, bytes, positions),
	}
	m.mean, m.weights = G.Must(with.loss(m.logits, targets, oneHot)), p.Nodes
	var err error
	m.learn, m.predict, err = with.machines(m.mean, m.weights, m.mean, m.logits)
	return m, err
}

func (m *model) close() error { return errors.Join(m.learn.Close(), m.predict.Close()) }

// load fills the inputs with a batch. sequence(i) gives up to context + 1 tokens for sequence i,
// and the target at each position is the next token. A position that has no next token gets the
// class −1, which the loss treats as padding.
func (m *model) load(sequence func(i int) []int32) {
	clear(m.bytes)
	clear(m.oneHot)
	for i := range batch {
		tokens := sequence(i)
		for position := range context {
			row := i*context + position
			m.targets[row] = -1
			if position < len(tokens) {
				m.bytes[row*m.classes+int(tokens[position])] = 1
			}
			if position+1 < len(tokens) {
				m.targets[row], m.oneHot[row*m.classes+int(tokens[position+1])] = tokens[position+1], 1
			}
		}
	}
}

// step learns from random passages of text, and returns the loss on them.
func (m *model) step(text []int32, rate float64, rng *rand.Rand) (float64, error) {
	m.load(func(int) []int32 { return text[rng.IntN(len(text)-context):][:context+1] })
	defer m.learn.Reset()
	if err := m.learn.RunAll(); err != nil {
		return 0, err
	}
	loss := float64(m.mean.Value().Data().(float32))
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return 0, fmt.Errorf("the loss is %v; try another -seed", loss)
	}
	G.WithLearnRate(rate)(m.solver)
	return loss, m.solver.Step(G.NodesToValueGrads(m.weights))
}

// run computes the logits and the loss for the batch that has been loaded, without learning.
func (m *model) run() error {
	m.predict.Reset()
	return m.predict.RunAll()
}

// meanLoss returns the mean loss of predicting each token of text but the first.
func (m *model) meanLoss(text []int32) (loss float64, err error) {
	for start := 0; start < len(text)-1; start += rows {
		m.load(func(i int) []int32 {
			return text[min(start+i*context, len(text)):min(start+(i+1)*context+1, len(text))]
		})
		if err := m.run(); err != nil {
			return 0, err
		}
		loss += float64(m.mean.Value().Data().(float32)) * float64(min(rows, len(text)-1-start))
	}
	return loss / float64(len(text)-1), nil
}

// next returns the probabilities of the token that follows the given ones, which must fill a whole
// context. A temperature below 1 favors the likelier tokens.
func (m *model) next(tokens []int32, temperature float32) ([]float32, error) {
	m.load(func(int) []int32 { return tokens })
	if err := m.run(); err != nil {
		return nil, err
	}
	logits := slices.Clone(m.logits.Value().(*tensor.Dense).Float32s()[(context-1)*m.classes:][:m.classes])
	for i := range logits {
		logits[i] /= temperature
	}
	_, err := activation.NewSoftmaxOp(0).UnsafeDo(tensor.New(tensor.WithBacking(logits)))
	return logits, err
}

// save copies the current weights, and returns a function that restores them.
func (m *model) save() (restore func()) {
	values := func(n *G.Node) []float32 { return n.Value().(*tensor.Dense).Float32s() }
	saved := make([][]float32, len(m.weights))
	for i, w := range m.weights {
		saved[i] = slices.Clone(values(w))
	}
	return func() {
		for i, w := range m.weights {
			copy(values(w), saved[i])
		}
	}
}
