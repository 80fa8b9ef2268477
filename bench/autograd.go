package main

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// This file compares whole graphs on the tape machine with PyTorch's autograd.
// peers/with_autograd.py builds the same graphs for PyTorch.

// A layer adds one layer to x's graph. params are its learnable parameters.
type layer func(x *G.Node, params G.Nodes) (*G.Node, error)

// A stack is depth copies of a layer, each applied to the result of the one before. The cost to
// differentiate is the sum of the result's first row. That keeps the cost's own share of the time
// small and fair: on either side, its gradient takes one write of a tensor.
type stack struct {
	name   string
	depth  int
	params []bool // for each parameter, true if it has a value per channel (axis 1), and false if just one
	layer  layer
}

// fourOf returns a stack of four layers that apply o.
func fourOf(o activation.Op, name string) stack {
	return stack{name: name, depth: 4, layer: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return o.Apply(x) }}
}

// stacks are the rows of the table "autograd".
var stacks = []stack{
	fourOf(activation.NewLeakyReLUOp(0.01), "LeakyReLU"),
	fourOf(activation.NewReLU6Op(0), "ReLU6"),
	fourOf(activation.NewGELUOp(), "GELU"),
	fourOf(activation.NewSoftmaxOp(1), "Softmax"),
	fourOf(activation.NewSoftplusOp(1), "Softplus"),
	{name: "Dropout", depth: 4, layer: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.Dropout(x, 0.1, nil) }},
	{name: "PReLU", depth: 4, params: []bool{true}, layer: func(x *G.Node, p G.Nodes) (*G.Node, error) { return activation.PReLU(x, p[0]) }},
}

// learnableStack returns a stack of one layer, which is a formula with learnable parameters.
func learnableStack(name string, perChannel []bool, formula func(x activation.Expr, p []activation.Expr) activation.Expr) stack {
	o := activation.DefineLearnable(name, len(perChannel), formula).Along(1)
	return stack{name: name, depth: 1, params: perChannel, layer: func(x *G.Node, p G.Nodes) (*G.Node, error) { return o.Apply(x, p...) }}
}

// learnables are the rows of the table "learners".
var learnables = []stack{
	learnableStack("Snake", []bool{true}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return x.Add(p[0].Mul(x).Sin().Square().Div(p[0]))
	}),
	learnableStack("Swish", []bool{true}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return x.Mul(p[0].Mul(x).Apply(activation.NewSigmoidOp()))
	}),
	learnableStack("dynamic tanh", []bool{false, true, true}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return p[1].Mul(p[0].Mul(x).Apply(activation.NewTanhOp())).Add(p[2])
	}),
	learnableStack("4-bit quantizer", []bool{false}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		levels := x.Div(p[0]).Apply(activation.NewHardTanhOp(-8, 7))
		return levels.Round().StraightThrough(levels).Mul(p[0])
	}),
	{name: "spike", depth: 1, layer: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return defined["spike"].Apply(x) }},
}

// step builds the stack's graph for an input x of the given shape. It returns a function that runs the
// graph once on the tape machine, which computes the gradients of x and of the parameters.
func (s stack) step(shape []int, differentiate func(cost *G.Node, weights G.Nodes) (*G.ExprGraph, error)) (func() error, error) {
	g, data := G.NewGraph(), tensor.NewDense(tensor.Float32, shape)
	fillRandom(data.Float32s(), false)
	y := G.NodeFromAny(g, data, G.WithName("x"))
	weights := G.Nodes{y}
	for range s.depth {
		for _, perChannel := range s.params {
			length := 1
			if perChannel {
				length = shape[1]
			}
			name := G.WithName(fmt.Sprint("parameter ", len(weights)))
			weights = append(weights, G.NewVector(g, tensor.Float32, name, G.WithShape(length), G.WithInit(G.Uniform(0.5, 1.5))))
		}
		var err error
		if y, err = s.layer(y, weights[len(weights)-len(s.params):]); err != nil {
			return nil, err
		}
	}
	if last := shape[len(shape)-1]; len(shape) > 2 {
		y = G.Must(G.Reshape(y, tensor.Shape{data.Size() / last, last}))
	}
	if y.IsMatrix() {
		y = G.Must(G.Slice(y, G.S(0)))
	}
	// A gated layer has a second input, named "value", which needs a gradient too.
	sub, err := differentiate(G.Must(G.Sum(y)), append(weights, g.ByName("value")...))
	if err != nil {
		return nil, err
	}
	m := G.NewTapeMachine(sub)
	return func() error {
		m.Reset()
		return m.RunAll()
	}, nil
}

// withOurGrad is withStockGrad with activation.Grad and activation.Subgraph.
func withOurGrad(cost *G.Node, weights G.Nodes) (*G.ExprGraph, error) {
	grads, err := activation.Grad(cost, weights...)
	if err != nil {
		return nil, err
	}
	return activation.Subgraph(grads...)
}

// measureStack returns the nanoseconds per element and layer of our step, followed by those of PyTorch
// in each of the modes. Each side has its default of one thread for every CPU that the process may use.
func (b *bench) measureStack(s stack, shape []int, modes ...string) ([]float64, error) {
	ours, err := s.step(shape, withOurGrad)
	if err != nil {
		return nil, err
	}
	j := job{Op: s.name, Passes: bothPasses, Dtype: "float32", Shape: shape, Slope: []int{shape[1]}, Threads: runtime.NumCPU()}
	timers := []timer{timed(ours)}
	for _, mode := range modes {
		timers = append(timers, b.python.timer(mode, j))
	}
	longer := *b
	longer.sampleTime *= 5 // Each sample must be long enough to include its share of garbage collection.
	times, err := longer.measure(timers...)
	for i := range times {
		times[i] /= float64(j.size() * s.depth)
	}
	return times, err
}

// autograd prints the time of each stack beside PyTorch's.
func (b *bench) autograd() error {
	b.table("Four layers and their backward pass beside autograd, float32, a thread for each CPU",
		"Layer", "Elements", "Ours, ns an element and layer", "PyTorch", "PyTorch over ours")
	for _, s := range stacks {
		for _, size := range []int{inCache, b.large / 16, b.large} {
			if !b.ops.MatchString(s.name) {
				continue
			}
			t, err := b.measureStack(s, []int{size / 1024, 1024}, "autograd")
			if err != nil {
				return err
			}
			b.row(s.name, strconv.Itoa(size), ratio(t[0], 1), ratio(t[1], 1), ratio(t[1], t[0]))
		}
	}
	return nil
}

// learnables prints the time of each learnable formula beside PyTorch's, both eager and compiled.
func (b *bench) learnables() error {
	b.table("Formulas that learn, both passes, float32, a thread for each CPU",
		"Formula", "Shape", "Ours, ns an element", "PyTorch's eager mode", "torch.compile", "The faster over ours")
	for _, s := range learnables {
		for _, shape := range [][]int{{inCache / 64, 64}, {2, 64, inCache / 128}, {b.large / 64, 64}, {max(b.large>>16, 1), 64, 1024}} {
			if !b.ops.MatchString(s.name) {
				continue
			}
			t, err := b.measureStack(s, shape, "autograd", "torch.compile")
			if err != nil {
				return err
			}
			b.row(s.name, formatShape(shape), ratio(t[0], 1), ratio(t[1], 1), ratio(t[2], 1), ratio(min(t[1], cmp.Or(t[2], t[1])), t[0]))
		}
	}
	return nil
}
