package activation

import (
	"fmt"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// A net builds a node from some inputs.
type net func(in G.Nodes) (*G.Node, error)

// inputsOf returns inputs that hold copies of the values, in a graph of their own.
func inputsOf(values []G.Value) (in G.Nodes) {
	g := G.NewGraph()
	for i, v := range values {
		v, err := G.CloneValue(v)
		if err != nil {
			panic(err)
		}
		in = append(in, input(g, fmt.Sprint("in", i), v))
	}
	return in
}

// build returns Σ wᵢ·net(values)ᵢ for fixed weights, on copies of the values.
func (n net) build(t *testing.T, values []G.Value) (cost *G.Node, in G.Nodes) {
	t.Helper()
	in = inputsOf(values)
	y, err := n(in)
	check(t, err)
	if y.IsScalar() {
		return G.Must(G.Neg(y)), in
	}
	size := y.Shape().TotalSize()
	if size == 1 { // the Lisp machine gets a product of such tensors wrong
		return G.Must(G.Neg(sum(y, nil))), in
	}
	w := dense(normals[float64](seeded(), size))
	if y.Dtype() == tensor.Float32 {
		w = dense(normals[float32](seeded(), size))
	}
	if y.Dims() > 1 {
		y = G.Must(G.Reshape(y, tensor.Shape{size}))
	}
	return G.Must(G.Sum(G.Must(G.HadamardProd(input(y.Graph(), "w", w), y)))), in
}

// A differentiator leaves the gradient of cost in each input.
type differentiator func(cost *G.Node, in G.Nodes) error

func onTape(grad func(*G.Node, ...*G.Node) (G.Nodes, error)) differentiator {
	return func(cost *G.Node, in G.Nodes) error {
		wanted, err := grad(cost, in...)
		if err != nil {
			return err
		}
		return G.NewTapeMachine(cost.Graph().SubgraphRoots(wanted...)).RunAll()
	}
}

var byGrad, byHostGrad = onTape(Grad), onTape(G.Grad)

func byLispMachine(cost *G.Node, _ G.Nodes) error {
	return G.NewLispMachine(cost.Graph().SubgraphRoots(cost)).RunAll()
}

func (n net) gradients(t *testing.T, values []G.Value, by differentiator) [][]float64 {
	t.Helper()
	cost, in := n.build(t, values)
	check(t, by(cost, in))
	return heldGradients(t, in)
}

func heldGradients(t *testing.T, in G.Nodes) (grads [][]float64) {
	t.Helper()
	for _, node := range in {
		grad, err := node.Grad()
		check(t, err)
		if grad.Dtype() != node.Dtype() || !slices.Equal(grad.Shape(), node.Shape()) {
			t.Fatalf("the gradient of %v is %v of %v", node, grad.Shape(), grad.Dtype())
		}
		grads = append(grads, elements(grad))
	}
	return grads
}

// gradientsOf returns InputGrad's own result for each input.
func (n net) gradientsOf(t *testing.T, values []G.Value) (grads [][]float64) {
	for i := range values {
		cost, in := n.build(t, values)
		grads = append(grads, valueOf(t, G.Must(InputGrad(cost, in[i]))))
	}
	return grads
}

// truthful computes a node op by op, on copies, which no sharing of memory can mislead.
func truthful(n *G.Node, values map[*G.Node]G.Value) (v G.Value, err error) {
	if n.Op() == nil {
		return n.Value(), nil
	}
	if values[n] != nil {
		return values[n], nil
	}
	var inputs []G.Value
	for _, child := range engine.Children(n) {
		if v, err = truthful(child, values); err != nil {
			return nil, err
		}
		if v, err = G.CloneValue(v); err != nil {
			return nil, err
		}
		inputs = append(inputs, v)
	}
	values[n], err = n.Op().Do(inputs...)
	return values[n], err
}

// differences returns the gradients by central differences.
func (n net) differences(t *testing.T, values []G.Value) (grads [][]float64) {
	const h = 1e-6
	cost, in := n.build(t, values)
	draws := slices.ContainsFunc(cost.Graph().AllNodes(), func(n *G.Node) bool { return n.Op() != nil && name(n.Op()) == "RReLU" })
	for i := range in {
		x := in[i]
		data := elements(x.Value())
		grad := make([]float64, len(data))
		for j := range data {
			for _, step := range []float64{h, -h, 0} {
				if draws { // each run has new slopes, and a new graph has the first ones
					cost, in = n.build(t, values)
					x = in[i]
				}
				moved := slices.Clone(data)
				moved[j] += step
				check(t, G.Let(x, inDtype(tensor.Float64, array{shape: x.Shape(), data: moved})))
				if step != 0 {
					v, err := truthful(cost, map[*G.Node]G.Value{})
					check(t, err)
					grad[j] += elements(v)[0] / (2 * step)
				}
			}
		}
		grads = append(grads, grad)
	}
	return grads
}

// checkInputGrad holds InputGrad and Grad to finite differences, order after order. From
// the second order on, G.Grad and the Lisp machine must be right too.
func checkInputGrad(t *testing.T, name string, n net, values []G.Value, orders int) {
	t.Helper()
	for order := 1; order <= orders; order, n = order+1, n.inner(order%len(values)) {
		results := map[string][][]float64{"InputGrad": n.gradientsOf(t, values), "Grad": n.gradients(t, values, byGrad)}
		if order > 1 {
			results["G.Grad"], results["the Lisp machine"] = n.gradients(t, values, byHostGrad), n.gradients(t, values, byLispMachine)
		}
		want := n.differences(t, values)
		for by, grads := range results {
			for i, got := range grads {
				wantClose(t, fmt.Sprint(name, ", order ", order, " by ", by, ", input ", i), got, want[i], 1e-4)
			}
		}
	}
}
