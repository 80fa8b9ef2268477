package main

import (
	"fmt"
	"slices"
	"strings"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// elementwise lists PReLU and every elementwise activation that has a name.
func elementwise() []string {
	return slices.DeleteFunc(append(activation.Known(), "PReLU"), func(name string) bool { return strings.HasSuffix(name, "Softmax") })
}

var defined = map[string]activation.Op{
	"Snake": activation.Define("Snake", func(x activation.Expr) activation.Expr { return x.Add(x.Sin().Square()) }),
	"spike": activation.Define("Spike", func(x activation.Expr) activation.Expr {
		return x.IfPositive(activation.Const(1), activation.Const(0)).StraightThrough(x.Scale(4).Apply(activation.NewSigmoidOp()))
	}),
	"Softmax":    activation.NewSoftmaxOp(1),
	"LogSoftmax": activation.NewLogSoftmaxOp(1),
}

func opNamed(name string) (o activation.Op, ok bool) {
	if o, ok = defined[name]; ok {
		return o, true
	}
	o, err := activation.ByName(name)
	return o, err == nil
}

// composed are the layers that are not an Op.
var composed = map[string]layer{
	"SoftmaxCrossEntropy": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		return activation.SoftmaxCrossEntropy(x, classesFor(x), 1)
	},
	"MeanCrossEntropy": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		weights := make([]float64, x.Shape()[1])
		for i := range weights {
			weights[i] = 1 + float64(i%3)
		}
		return activation.MeanCrossEntropy(x, classesFor(x), 1, activation.WithSmoothing(0.1), activation.WithClassWeights(weights...))
	},
	"MaskedSoftmax": func(x *G.Node, _ G.Nodes) (*G.Node, error) { // of shape (B, H, T, T), with a causal mask for each B
		batch, length := x.Shape()[0], x.Shape()[3]
		keep := make([]bool, batch*length*length)
		for i := range keep {
			keep[i] = i%length <= i/length%length
		}
		mask := tensor.New(tensor.WithShape(batch, 1, length, length), tensor.WithBacking(keep))
		return activation.MaskedSoftmax(x, G.NodeFromAny(x.Graph(), mask, G.WithName("mask")), -1)
	},
	"SigmoidCrossEntropy": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		return activation.SigmoidCrossEntropy(x, like(x, "target"))
	},
	"SwiGLU": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		return activation.NewSiLUOp().ApplyGate(x, like(x, "value"))
	},
	"RReLU": func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.RReLU(x, 1.0/8, 1.0/3, nil) },
}

func classesFor(x *G.Node) *G.Node {
	classes := tensor.NewDense(tensor.Int64, slices.Delete(slices.Clone(x.Shape()), 1, 2))
	for i, all := 0, classes.Int64s(); i < len(all); i++ {
		all[i] = int64(i * 7919 % x.Shape()[1])
	}
	return G.NodeFromAny(x.Graph(), classes, G.WithName("classes"))
}

// runOf returns a call of a node's op, after those of its children that are not in values.
func runOf(n *G.Node, values map[*G.Node]G.Value) (func() error, error) {
	run := func() error { return nil }
	var inputs []G.Value
	for it := n.Graph().From(n.ID()); it.Next(); {
		child := it.Node().(*G.Node)
		if child.Op() == nil {
			values[child] = child.Value()
		} else if values[child] == nil {
			before, err := runOf(child, values)
			if err != nil {
				return nil, err
			}
			run = inTurn(run, before)
		}
		inputs = append(inputs, values[child])
	}
	out, err := n.Op().Do(inputs...)
	values[n] = out
	if o, ok := n.Op().(G.UsePreallocDoer); ok {
		return inTurn(run, into(o, out, inputs...)), err
	}
	return inTurn(run, func() error { _, err := n.Op().Do(inputs...); return err }), err
}

// nodeKernels returns the two passes of a composed layer, without a machine.
func nodeKernels(name string, data *tensor.Dense) (forward, backward func() error, err error) {
	if composed[name] == nil {
		return nil, nil, fmt.Errorf("no op is named %q", name)
	}
	x := G.NodeFromAny(G.NewGraph(), data, G.WithName("x"))
	y, err := composed[name](x, nil)
	if err != nil {
		return nil, nil, err
	}
	grads, err := G.Backpropagate(G.Nodes{y}, G.Nodes{like(y, "grad")}, append(G.Nodes{x}, x.Graph().ByName("value")...))
	if err != nil {
		return nil, nil, err
	}
	values := map[*G.Node]G.Value{}
	forward, err = runOf(y, values)
	backward = func() error { return nil }
	for i := 0; i < len(grads) && err == nil; i++ {
		var part func() error
		part, err = runOf(grads[i], values)
		backward = inTurn(backward, part)
	}
	return forward, backward, err
}
