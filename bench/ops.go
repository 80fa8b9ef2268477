package main

import (
	"fmt"
	"slices"
	"strings"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// elementwise lists the names of PReLU and of every elementwise activation that ByName knows.
func elementwise() []string {
	return slices.DeleteFunc(append(activation.Known(), "PReLU"), func(name string) bool { return strings.HasSuffix(name, "Softmax") })
}

// defined has the ops that are not taken from ByName: two formulas, and the softmaxes along axis 1.
var defined = map[string]activation.Op{
	"Snake": activation.Define("Snake", func(x activation.Expr) activation.Expr { return x.Add(x.Sin().Square()) }),
	"spike": activation.Define("Spike", func(x activation.Expr) activation.Expr {
		return x.IfPositive(activation.Const(1), activation.Const(0)).StraightThrough(x.Scale(4).Apply(activation.NewSigmoidOp()))
	}),
	"Softmax":    activation.NewSoftmaxOp(1),
	"LogSoftmax": activation.NewLogSoftmaxOp(1),
}

// opNamed looks for an op in defined, and then with ByName.
func opNamed(name string) (o activation.Op, ok bool) {
	if o, ok = defined[name]; ok {
		return o, true
	}
	o, err := activation.ByName(name)
	return o, err == nil
}

// composed has the layers that are not an activation.Op, and so can only be built in a graph.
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
	"MaskedSoftmax": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		// x has the shape (batch, heads, T, T). Each sequence has a causal mask, broadcast over the heads.
		batch, length := x.Shape()[0], x.Shape()[3]
		keep := make([]bool, batch*length*length)
		for i := range keep {
			keep[i] = i%length <= i/length%length
		}
		mask := tensor.New(tensor.WithShape(batch, 1, length, length), tensor.WithBacking(keep))
		return activation.MaskedSoftmax(x, G.NodeFromAny(x.Graph(), mask, G.WithName("mask")), -1)
	},
	"SigmoidCrossEntropy": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		return activation.SigmoidCrossEntropy(x, uniformLike(x, "target"))
	},
	"SwiGLU": func(x *G.Node, _ G.Nodes) (*G.Node, error) {
		return activation.NewSiLUOp().ApplyGate(x, uniformLike(x, "value"))
	},
	"RReLU": func(x *G.Node, _ G.Nodes) (*G.Node, error) { return activation.RReLU(x, 1.0/8, 1.0/3, nil) },
}

// classesFor returns class labels for the logits x, whose classes are on axis 1. Multiplying by a
// prime scatters the labels over the classes.
func classesFor(x *G.Node) *G.Node {
	classes := tensor.NewDense(tensor.Int64, slices.Delete(slices.Clone(x.Shape()), 1, 2))
	for i, all := 0, classes.Int64s(); i < len(all); i++ {
		all[i] = int64(i * 7919 % x.Shape()[1])
	}
	return G.NodeFromAny(x.Graph(), classes, G.WithName("classes"))
}

// nodeCall returns a function that computes the node n by calling ops directly, without a machine.
// values holds the results of the nodes that are already computed. The function recomputes n and those of
// its dependencies that were not in values. nodeCall runs each op once, and adds its result to values.
func nodeCall(n *G.Node, values map[*G.Node]G.Value) (func() error, error) {
	run := func() error { return nil }
	var inputs []G.Value
	for it := n.Graph().From(n.ID()); it.Next(); {
		child := it.Node().(*G.Node)
		if child.Op() == nil {
			values[child] = child.Value()
		} else if values[child] == nil {
			before, err := nodeCall(child, values)
			if err != nil {
				return nil, err
			}
			run = chain(run, before)
		}
		inputs = append(inputs, values[child])
	}
	out, err := n.Op().Do(inputs...)
	values[n] = out
	if o, ok := n.Op().(G.UsePreallocDoer); ok {
		return chain(run, callInto(o, out, inputs...)), err
	}
	return chain(run, func() error { _, err := n.Op().Do(inputs...); return err }), err
}

// nodeKernels returns the forward and the backward pass of a layer in composed, as direct calls of its ops.
func nodeKernels(name string, data *tensor.Dense) (forward, backward func() error, err error) {
	if composed[name] == nil {
		return nil, nil, fmt.Errorf("no op is named %q", name)
	}
	x := G.NodeFromAny(G.NewGraph(), data, G.WithName("x"))
	y, err := composed[name](x, nil)
	if err != nil {
		return nil, nil, err
	}
	grads, err := G.Backpropagate(G.Nodes{y}, G.Nodes{uniformLike(y, "grad")}, append(G.Nodes{x}, x.Graph().ByName("value")...))
	if err != nil {
		return nil, nil, err
	}
	values := map[*G.Node]G.Value{}
	forward, err = nodeCall(y, values)
	backward = func() error { return nil }
	for i := 0; i < len(grads) && err == nil; i++ {
		var part func() error
		part, err = nodeCall(grads[i], values)
		backward = chain(backward, part)
	}
	return forward, backward, err
}
