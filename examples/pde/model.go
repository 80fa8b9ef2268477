package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/fit"
)

const hidden, layers = 32, 3

// A model is u(x, t) on a batch of points, with the machines that train and run it.
type model struct {
	xs, ts         []float32 // the memory of the input nodes
	u, loss        *G.Node
	weights        G.Nodes
	learn, predict G.VM
	solver         G.Solver
	rng            *rand.Rand
}

// network returns the output of a multilayer perceptron, whose two inputs are the column vectors x
// and t.
func network(p *fit.Params, activate func(*G.Node) (*G.Node, error), x, t *G.Node) *G.Node {
	add := activation.NewIdentityOp().ApplyBias
	x = G.Must(G.Sub(x, G.NewConstant(float32(math.Pi/2))))
	h := G.Must(G.Add(G.Must(G.Mul(x, p.Weights("x", 4, 1, hidden))), G.Must(G.Mul(t, p.Weights("t", 2, 1, hidden)))))
	for i := range layers {
		h = G.Must(activate(G.Must(add(h, p.Bias(fmt.Sprint("bias", i), hidden), 1))))
		if i < layers-1 {
			h = G.Must(G.Mul(h, p.Weights(fmt.Sprint("hidden", i), 2*hidden, hidden, hidden)))
		}
	}
	return G.Must(G.Mul(h, p.Weights("output", 8*hidden, hidden, 1)))
}

// initial is u at t = 0. boundary is sin x, a factor that is 0 at both ends of the rod.
var (
	initial  = activation.Define("start", func(x activation.Expr) activation.Expr { return x.Sin().Add(x.Scale(2).Sin().Scale(0.5)) })
	boundary = activation.Define("ends", activation.Expr.Sin)
)

func newModel(activate func(*G.Node) (*G.Node, error), machines fit.MachinesFunc, points int, rng *rand.Rand) (*model, error) {
	g := G.NewGraph()
	column := func(name string) (*G.Node, []float32) {
		v := tensor.New(tensor.WithShape(points, 1), tensor.Of(tensor.Float32))
		return G.NodeFromAny(g, v, G.WithName(name)), v.Float32s()
	}
	m, p := &model{solver: G.NewAdamSolver(), rng: rng}, fit.NewParams(g, rng)
	var x, t *G.Node
	x, m.xs = column("places")
	t, m.ts = column("times")

	// u = initial(x) + t·sin x·network(x, t) meets the initial and boundary conditions, whatever
	// the weights.
	change := G.Must(boundary.ApplyGate(x, G.Must(G.HadamardProd(t, network(p, activate, x, t)))))
	m.u = G.Must(G.Add(G.Must(initial.Apply(x)), change))

	// Each element of u depends only on its own point, so the gradient of their sum is the partial
	// derivative at each point.
	partial := func(u, by *G.Node) *G.Node { return G.Must(activation.InputGrad(G.Must(G.Sum(u)), by)) }
	residual := G.Must(G.Sub(partial(m.u, t), partial(partial(m.u, x), x)))
	m.loss = G.Must(G.Mean(G.Must(G.Square(residual))))
	m.weights = p.Nodes
	var err error
	m.learn, m.predict, err = machines(m.loss, m.weights, m.u)
	return m, err
}

func (m *model) close() error { return errors.Join(m.learn.Close(), m.predict.Close()) }

// step learns from new random points, and returns the loss on them.
func (m *model) step(rate float64) (float64, error) {
	for i := range m.xs {
		m.xs[i], m.ts[i] = math.Pi*m.rng.Float32(), m.rng.Float32()
	}
	defer m.learn.Reset()
	if err := m.learn.RunAll(); err != nil {
		return 0, err
	}
	G.WithLearnRate(rate)(m.solver)
	return float64(m.loss.Value().Data().(float32)), m.solver.Step(G.NodesToValueGrads(m.weights))
}

// solution returns the network's u at count points, which it evaluates a batch at a time.
func (m *model) solution(count int, point func(i int) (x, t float64)) (u []float64, err error) {
	for len(u) < count {
		for i := range m.xs {
			x, t := point(min(len(u)+i, count-1))
			m.xs[i], m.ts[i] = float32(x), float32(t)
		}
		m.predict.Reset()
		if err := m.predict.RunAll(); err != nil {
			return nil, err
		}
		for _, v := range m.u.Value().(*tensor.Dense).Float32s() {
			u = append(u, float64(v))
		}
	}
	return u[:count], nil
}
