package fit

import (
	"math"
	"math/rand/v2"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// Params makes a network's learnable nodes, and collects them in Nodes. It draws the initial
// weights itself, because Gorgonia's initializers seed themselves from the clock, so a run that
// uses them cannot be repeated.
type Params struct {
	Nodes    G.Nodes
	reported G.Nodes // the activations' parameters, whose ranges are printed after training
	graph    *G.ExprGraph
	rng      *rand.Rand
}

// NewParams returns a Params that adds its nodes to g, and draws their values from rng.
func NewParams(g *G.ExprGraph, rng *rand.Rand) *Params { return &Params{graph: g, rng: rng} }

// Weights returns a new node of normally distributed weights with a variance of 2/fanIn, which is
// He initialization.
func (p *Params) Weights(name string, fanIn int, shape ...int) *G.Node {
	values := make([]float32, tensor.Shape(shape).TotalSize())
	for i := range values {
		values[i] = float32(p.rng.NormFloat64() * math.Sqrt(2/float64(fanIn)))
	}
	return p.add(name, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values)))
}

// Bias returns a new node that starts at 0.
func (p *Params) Bias(name string, shape ...int) *G.Node {
	return p.add(name, tensor.New(tensor.WithShape(shape...), tensor.Of(tensor.Float32)))
}

// Slope returns a new parameter for an activation on x, with the shape of PReLU's slope.
func (p *Params) Slope(name string, x *G.Node, initial float64, sharedAxes ...int) (*G.Node, error) {
	slope, err := activation.NewSlope(x, name, initial, sharedAxes...)
	if err == nil {
		p.Nodes, p.reported = append(p.Nodes, slope), append(p.reported, slope)
	}
	return slope, err
}

// Number returns a new parameter that is a single number.
func (p *Params) Number(name string, initial float64) *G.Node {
	return p.add(name, tensor.New(tensor.WithShape(1), tensor.WithBacking([]float32{float32(initial)})))
}

func (p *Params) add(name string, value *tensor.Dense) *G.Node {
	n := G.NodeFromAny(p.graph, value, G.WithName(name))
	p.Nodes = append(p.Nodes, n)
	return n
}
