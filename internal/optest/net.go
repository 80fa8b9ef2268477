package optest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A Net builds a small graph on some input nodes, and returns its output node.
type Net func(in G.Nodes) (*G.Node, error)

// NetOf returns the net that applies one op to its inputs.
func NetOf(o G.Op) Net {
	return func(in G.Nodes) (*G.Node, error) { return G.ApplyOp(o, slices.Clone(in)...) }
}

// Build builds the net in a new graph, on copies of the values. It returns a scalar cost, and the
// input nodes.
//
// The cost is Σ wᵢ·yᵢ, where y is the net's output and the weights w are random but the same on
// every call. Unequal weights expose a gradient that lands on the wrong element. If y has only one
// element, the cost is −y.
func (n Net) Build(t *testing.T, values []G.Value) (cost *G.Node, in G.Nodes) {
	t.Helper()
	in = InputsOf(values)
	y, err := n(in)
	Check(t, err)
	if y.IsScalar() {
		return G.Must(G.Neg(y)), in
	}
	size := y.Shape().TotalSize()
	if size == 1 { // The Lisp machine gets a product of one-element tensors wrong.
		return G.Must(G.Neg(Sum(y, nil))), in
	}
	w := Dense(Normals[float64](Seeded(), size))
	if y.Dtype() == tensor.Float32 {
		w = Dense(Normals[float32](Seeded(), size))
	}
	if y.Dims() > 1 {
		y = G.Must(G.Reshape(y, tensor.Shape{size}))
	}
	return G.Must(G.Sum(G.Must(G.HadamardProd(Input(y.Graph(), "w", w), y)))), in
}

// Inner returns a net whose output is a gradient through n: that of Σ sin²(y) with respect to the
// input with index by, where y is n's output. Differentiating that net tests n's second
// derivatives.
func (n Net) Inner(by int) Net {
	return func(in G.Nodes) (*G.Node, error) {
		y, err := n(in)
		if err != nil {
			return nil, err
		}
		// The nonlinear cost makes the upstream gradient depend on the inputs too.
		return activation.InputGrad(G.Must(G.Sum(G.Must(G.Square(G.Must(G.Sin(y)))))), in[by])
	}
}

// A Differentiator computes the gradient of cost with respect to each input, and leaves it in that
// input's node.
type Differentiator func(cost *G.Node, in G.Nodes) error

// onTape returns the Differentiator that builds the gradients with grad, and runs them on the tape
// machine.
func onTape(grad func(*G.Node, ...*G.Node) (G.Nodes, error)) Differentiator {
	return func(cost *G.Node, in G.Nodes) error {
		wanted, err := grad(cost, in...)
		if err != nil {
			return err
		}
		return G.NewTapeMachine(cost.Graph().SubgraphRoots(wanted...)).RunAll()
	}
}

// These Differentiators use the tape machine. ByGrad builds the gradients with activation.Grad, and
// ByStockGrad with Gorgonia's own G.Grad.
var (
	ByGrad      = onTape(activation.Grad)
	ByStockGrad = onTape(G.Grad)
)

// ByLispMachine is the Differentiator that uses the Lisp machine's own backward pass.
func ByLispMachine(cost *G.Node, _ G.Nodes) error {
	return G.NewLispMachine(cost.Graph().SubgraphRoots(cost)).RunAll()
}

// Gradients returns the gradient of Build's cost for each input, as the Differentiator computes it.
func (n Net) Gradients(t *testing.T, values []G.Value, by Differentiator) [][]float64 {
	t.Helper()
	cost, in := n.Build(t, values)
	Check(t, by(cost, in))
	return HeldGradients(t, in)
}

// GradientsOf returns the gradient of Build's cost for each input, as activation.InputGrad computes
// it.
func (n Net) GradientsOf(t *testing.T, values []G.Value) (grads [][]float64) {
	for i := range values {
		cost, in := n.Build(t, values)
		grads = append(grads, ValueOf(t, G.Must(activation.InputGrad(cost, in[i]))))
	}
	return grads
}

// Differences estimates the gradient of Build's cost for each input, by central differences. The
// values must be float64.
func (n Net) Differences(t *testing.T, values []G.Value) (grads [][]float64) {
	const h = 1e-6
	cost, in := n.Build(t, values)
	draws := slices.ContainsFunc(cost.Graph().AllNodes(), func(n *G.Node) bool { return n.Op() != nil && strings.HasSuffix(Name(n.Op()), "Draws") })
	for i := range in {
		x := in[i]
		data := Elements(x.Value())
		grad := make([]float64, len(data))
		for j := range data {
			for _, step := range []float64{h, -h, 0} {
				// A random op draws new numbers in each run. A new graph starts again from the same
				// seed, so every evaluation gets the same draws.
				if draws {
					cost, in = n.Build(t, values)
					x = in[i]
				}
				moved := slices.Clone(data)
				moved[j] += step
				Check(t, G.Let(x, InDtype(tensor.Float64, Array{Shape: x.Shape(), Data: moved})))
				if step != 0 {
					v, err := EvaluateOpByOp(cost, map[*G.Node]G.Value{})
					Check(t, err)
					grad[j] += Elements(v)[0] / (2 * step)
				}
			}
		}
		grads = append(grads, grad)
	}
	return grads
}

// CheckGradients checks n's gradients on random inputs of the given shapes. Those from G.Grad on
// the tape machine must match finite differences, and those from the Lisp machine must match the
// tape machine's.
func CheckGradients(t *testing.T, name string, n Net, shapes ...[]int) {
	t.Helper()
	values := RandomValues(shapes...)
	tape, lisp := n.Gradients(t, values, ByStockGrad), n.Gradients(t, values, ByLispMachine)
	for i, want := range n.Differences(t, values) {
		WantClose(t, fmt.Sprint(name, ", tape machine, input ", i), tape[i], want, 1e-6)
		WantClose(t, fmt.Sprint(name, ", Lisp machine, input ", i), lisp[i], tape[i], 1e-14)
	}
}

// CheckOrders runs CheckGradients, and then compares the second and third derivatives with finite
// differences, including mixed ones. Under -short it stops at the second.
func CheckOrders(t *testing.T, name string, n Net, shapes ...[]int) {
	t.Helper()
	CheckGradients(t, name, n, shapes...)
	for by := range shapes {
		for order, deeper := range []Net{n.Inner(by), n.Inner(by).Inner(len(shapes) - 1 - by)}[:Either(testing.Short(), 1, 2)] {
			values := RandomValues(shapes...)
			tape := deeper.Gradients(t, values, ByStockGrad)
			for i, want := range deeper.Differences(t, values) {
				WantClose(t, fmt.Sprint(name, ", order ", order+2, " by input ", by, ", input ", i), tape[i], want, 2e-5)
			}
		}
	}
}

// CheckGradientOps runs CheckGradients on the backward ops of n's output node, one for each input.
// That tests that those ops are themselves differentiable.
func CheckGradientOps(t *testing.T, n Net, shapes ...[]int) {
	t.Helper()
	in := Placeholders(shapes...)
	y := G.Must(n(in))
	for i := range in {
		grad, children := GradOf(y, in, i)
		var shapes [][]int
		for _, child := range children {
			shapes = append(shapes, child.Shape())
		}
		CheckGradients(t, grad.Op().String(), NetOf(grad.Op()), shapes...)
	}
}

// CheckInputGrad compares the gradients from InputGrad and Grad with finite differences, for each
// order up to orders. From the second order on, the graph contains nodes from InputGrad, and G.Grad
// and the Lisp machine must get its gradients right too.
func CheckInputGrad(t *testing.T, name string, n Net, values []G.Value, orders int) {
	t.Helper()
	for order := 1; order <= orders; order, n = order+1, n.Inner(order%len(values)) {
		results := map[string][][]float64{"InputGrad": n.GradientsOf(t, values), "Grad": n.Gradients(t, values, ByGrad)}
		if order > 1 {
			results["G.Grad"], results["the Lisp machine"] = n.Gradients(t, values, ByStockGrad), n.Gradients(t, values, ByLispMachine)
		}
		want := n.Differences(t, values)
		for by, grads := range results {
			for i, got := range grads {
				WantClose(t, fmt.Sprint(name, ", order ", order, " by ", by, ", input ", i), got, want[i], 1e-4)
			}
		}
	}
}
