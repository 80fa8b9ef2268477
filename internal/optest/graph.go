package optest

import (
	"fmt"
	"io"
	"log"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// Input adds to g an input node that has the given name and holds v.
func Input(g *G.ExprGraph, name string, v G.Value) *G.Node {
	return G.NewTensor(g, v.Dtype(), len(v.Shape()), G.WithShape(v.Shape()...), G.WithName(name), G.WithValue(v))
}

// InputsOf returns the input nodes of a new graph, which hold copies of the values.
func InputsOf(values []G.Value) (in G.Nodes) {
	g := G.NewGraph()
	for i, v := range values {
		v, err := G.CloneValue(v)
		if err != nil {
			panic(err)
		}
		in = append(in, Input(g, fmt.Sprint("in", i), v))
	}
	return in
}

// Placeholders returns the input nodes of a new graph, which hold float64 zeros of the given
// shapes.
func Placeholders(shapes ...[]int) (nodes G.Nodes) {
	g := G.NewGraph()
	for i, shape := range shapes {
		nodes = append(nodes, Input(g, fmt.Sprint("in", i), Zeros(shape...)))
	}
	return nodes
}

// Sum returns a node for the sum of n's elements. Like G.Must, it takes the two results of a call
// that makes a node, and panics on an error.
func Sum(n *G.Node, err error) *G.Node { return G.Must(G.Sum(G.Must(n, err))) }

// RunAll runs a machine once, and closes it.
func RunAll(t Failer, m G.VM) {
	t.Helper()
	Check(t, m.RunAll())
	Check(t, m.Close())
}

// ValueOf computes n on the tape machine, and returns its elements.
func ValueOf(t *testing.T, n *G.Node) []float64 {
	t.Helper()
	RunAll(t, G.NewTapeMachine(n.Graph().SubgraphRoots(n)))
	return Elements(n.Value())
}

// GradientOf returns the gradient of cost with respect to w, from activation.Grad.
func GradientOf(t *testing.T, cost, w *G.Node) []float64 {
	t.Helper()
	Check(t, ByGrad(cost, G.Nodes{w}))
	return HeldGradients(t, G.Nodes{w})[0]
}

// HeldGradients returns the gradient that each node holds after a run. It checks that each gradient
// has its node's dtype and shape.
func HeldGradients(t *testing.T, in G.Nodes) (grads [][]float64) {
	t.Helper()
	for _, node := range in {
		grad, err := node.Grad()
		Check(t, err)
		if grad.Dtype() != node.Dtype() || !slices.Equal(grad.Shape(), node.Shape()) {
			t.Fatalf("the gradient of %v is %v of %v", node, grad.Shape(), grad.Dtype())
		}
		grads = append(grads, Elements(grad))
	}
	return grads
}

// EvaluateOpByOp computes n without a machine, by calling each op's Do in turn. It is the reference for
// what a graph should give, because no op can overwrite a value that another still needs: stock ops
// get copies of their inputs, and ours always return new memory. values caches the nodes that have
// been computed, and must not be nil.
func EvaluateOpByOp(n *G.Node, values map[*G.Node]G.Value) (v G.Value, err error) {
	if n.Op() == nil {
		return n.Value(), nil
	}
	if values[n] != nil {
		return values[n], nil
	}
	var inputs []G.Value
	for _, child := range engine.Children(n) {
		if v, err = EvaluateOpByOp(child, values); err != nil {
			return nil, err
		}
		if engine.OpOf(n.Op()) == nil {
			if v, err = G.CloneValue(v); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, v)
	}
	values[n], err = n.Op().Do(inputs...)
	return values[n], err
}

// A TapeOption is a named set of options for a tape machine.
type TapeOption struct {
	Name    string
	Options []G.VMOpt
}

// TapeOptions returns the tape machine's options, one at a time. It leaves out G.WithPointerWatch,
// which fails a run in which a stock op works in place.
func TapeOptions() []TapeOption {
	return []TapeOption{
		{Name: "no option"},
		{"EvalMode", []G.VMOpt{G.EvalMode()}},
		{"BindDualValues", []G.VMOpt{G.BindDualValues()}},
		{"WithNaNWatch", []G.VMOpt{G.WithNaNWatch()}},
		{"WithInfWatch", []G.VMOpt{G.WithInfWatch()}},
		{"TraceExec", []G.VMOpt{G.TraceExec()}},
		{"WithLogger", []G.VMOpt{G.WithLogger(log.New(io.Discard, "", 0)), G.WithWatchlist(), G.WithValueFmt("%v")}},
		{"WithEngine", []G.VMOpt{G.WithEngine(G.StandardEngine{})}},
	}
}
