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

// This file sets layers in a graph beside PyTorch's autograd, which peers/with_autograd.py runs.

type layer func(x *G.Node, params G.Nodes) (*G.Node, error)

// A stack is some like layers, one after another, with their backward pass. Its cost is the sum of
// the first row of the result, which takes either side one write of a tensor.
type stack struct {
	name   string
	depth  int
	params []bool // for each of a layer's parameters, whether it has a value for each index of axis 1
	layer  layer
}

func fourOf(o activation.Op, name string) stack {
	return stack{name: name, depth: 4, layer: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return o.Apply(x) }}
}

var stacks = []stack{
	fourOf(activation.NewLeakyReLUOp(0.01), "LeakyReLU"),
	fourOf(activation.NewReLU6Op(0), "ReLU6"),
	fourOf(activation.NewGELUOp(), "GELU"),
	fourOf(activation.NewSoftmaxOp(1), "Softmax"),
	fourOf(activation.NewSoftplusOp(1), "Softplus"),
	{name: "Dropout", depth: 4, layer: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.Dropout(x, 0.1, nil) }},
	{name: "PReLU", depth: 4, params: []bool{true}, layer: func(x *G.Node, p G.Nodes) (*G.Node, error) { return activation.PReLU(x, p[0]) }},
}

func learner(name string, varies []bool, formula func(x activation.Expr, p []activation.Expr) activation.Expr) stack {
	o := activation.DefineLearnable(name, len(varies), formula).Along(1)
	return stack{name: name, depth: 1, params: varies, layer: func(x *G.Node, p G.Nodes) (*G.Node, error) { return o.Apply(x, p...) }}
}

var learners = []stack{
	learner("Snake", []bool{true}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return x.Add(p[0].Mul(x).Sin().Square().Div(p[0]))
	}),
	learner("Swish", []bool{true}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return x.Mul(p[0].Mul(x).Apply(activation.NewSigmoidOp()))
	}),
	learner("dynamic tanh", []bool{false, true, true}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		return p[1].Mul(p[0].Mul(x).Apply(activation.NewTanhOp())).Add(p[2])
	}),
	learner("4-bit quantizer", []bool{false}, func(x activation.Expr, p []activation.Expr) activation.Expr {
		levels := x.Div(p[0]).Apply(activation.NewHardTanhOp(-8, 7))
		return levels.Round().StraightThrough(levels).Mul(p[0])
	}),
	{name: "spike", depth: 1, layer: func(x *G.Node, _ G.Nodes) (*G.Node, error) { return defined["spike"].Apply(x) }},
}

// step returns one run on the tape machine, which gives the gradients of x and of the parameters.
func (s stack) step(shape []int, differentiate func(cost *G.Node, weights G.Nodes) (*G.ExprGraph, error)) (func() error, error) {
	g, data := G.NewGraph(), tensor.NewDense(tensor.Float32, shape)
	random(data.Float32s(), false)
	y := G.NodeFromAny(g, data, G.WithName("x"))
	weights := G.Nodes{y}
	for range s.depth {
		for _, varies := range s.params {
			length := 1
			if varies {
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

func withOurGrad(cost *G.Node, weights G.Nodes) (*G.ExprGraph, error) {
	grads, err := activation.Grad(cost, weights...)
	if err != nil {
		return nil, err
	}
	return activation.Subgraph(grads...)
}

// raceStack returns the ns for each element and layer of our step, and of each of PyTorch's modes.
// Each side has a thread for every CPU that the process may use, as it has by default.
func (b *bench) raceStack(s stack, shape []int, modes ...string) ([]float64, error) {
	ours, err := s.step(shape, withOurGrad)
	if err != nil {
		return nil, err
	}
	j := job{Op: s.name, Passes: bothPasses, Dtype: "float32", Shape: shape, Slope: []int{shape[1]}, Threads: runtime.NumCPU()}
	contenders := []contender{timed(ours)}
	for _, mode := range modes {
		contenders = append(contenders, b.python.contender(mode, j))
	}
	long := *b
	long.turn *= 5 // so that each turn has its share of the collector's work
	times, err := long.race(contenders...)
	for i := range times {
		times[i] /= float64(j.size() * s.depth)
	}
	return times, err
}

func (b *bench) autograd() error {
	b.table("Four layers and their backward pass beside autograd, float32, a thread for each CPU",
		"Layer", "Elements", "Ours, ns an element and layer", "PyTorch", "PyTorch over ours")
	for _, s := range stacks {
		for _, size := range []int{inCache, b.large / 16, b.large} {
			if !b.ops.MatchString(s.name) {
				continue
			}
			t, err := b.raceStack(s, []int{size / 1024, 1024}, "autograd")
			if err != nil {
				return err
			}
			b.row(s.name, strconv.Itoa(size), ratio(t[0], 1), ratio(t[1], 1), ratio(t[1], t[0]))
		}
	}
	return nil
}

func (b *bench) learners() error {
	b.table("Formulas that learn, both passes, float32, a thread for each CPU",
		"Formula", "Shape", "Ours, ns an element", "PyTorch's eager mode", "torch.compile", "The faster over ours")
	for _, s := range learners {
		for _, shape := range [][]int{{inCache / 64, 64}, {2, 64, inCache / 128}, {b.large / 64, 64}, {max(b.large>>16, 1), 64, 1024}} {
			if !b.ops.MatchString(s.name) {
				continue
			}
			t, err := b.raceStack(s, shape, "autograd", "torch.compile")
			if err != nil {
				return err
			}
			b.row(s.name, lengths(shape), ratio(t[0], 1), ratio(t[1], 1), ratio(t[2], 1), ratio(min(t[1], cmp.Or(t[2], t[1])), t[0]))
		}
	}
	return nil
}
