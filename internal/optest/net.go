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

// A Net builds a node from some inputs.
type Net func(in G.Nodes) (*G.Node, error)

// NetOf returns the net that is one op.
func NetOf(o G.Op) Net {
	return func(in G.Nodes) (*G.Node, error) { return G.ApplyOp(o, slices.Clone(in)...) }
}

// Build returns Σ wᵢ·net(values)ᵢ for fixed weights, on copies of the values.
func (n Net) Build(t *testing.T, values []G.Value) (cost *G.Node, in G.Nodes) {
	t.Helper()
	in = InputsOf(values)
	y, err := n(in)
	Check(t, err)
	if y.IsScalar() {
		return G.Must(G.Neg(y)), in
	}
	size := y.Shape().TotalSize()
	if size == 1 { // the Lisp machine gets a product of such tensors wrong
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

// Inner returns the net whose result is the gradient of a weighted sum of n's, by one input.
func (n Net) Inner(by int) Net {
	return func(in G.Nodes) (*G.Node, error) {
		y, err := n(in)
		if err != nil {
			return nil, err
		}
		// Squaring makes the incoming gradient depend on the inputs too.
		return activation.InputGrad(G.Must(G.Sum(G.Must(G.Square(G.Must(G.Sin(y)))))), in[by])
	}
}

// A Differentiator leaves the gradient of cost in each input.
type Differentiator func(cost *G.Node, in G.Nodes) error

func onTape(grad func(*G.Node, ...*G.Node) (G.Nodes, error)) Differentiator {
	return func(cost *G.Node, in G.Nodes) error {
		wanted, err := grad(cost, in...)
		if err != nil {
			return err
		}
		return G.NewTapeMachine(cost.Graph().SubgraphRoots(wanted...)).RunAll()
	}
}

// ByGrad and ByHostGrad run activation.Grad and G.Grad on the tape machine.
var (
	ByGrad     = onTape(activation.Grad)
	ByHostGrad = onTape(G.Grad)
)

// ByLispMachine lets that machine differentiate.
func ByLispMachine(cost *G.Node, _ G.Nodes) error {
	return G.NewLispMachine(cost.Graph().SubgraphRoots(cost)).RunAll()
}

// Gradients returns those of Build's cost.
func (n Net) Gradients(t *testing.T, values []G.Value, by Differentiator) [][]float64 {
	t.Helper()
	cost, in := n.Build(t, values)
	Check(t, by(cost, in))
	return HeldGradients(t, in)
}

// GradientsOf returns InputGrad's own result for each input.
func (n Net) GradientsOf(t *testing.T, values []G.Value) (grads [][]float64) {
	for i := range values {
		cost, in := n.Build(t, values)
		grads = append(grads, ValueOf(t, G.Must(activation.InputGrad(cost, in[i]))))
	}
	return grads
}

// Differences returns the gradients by central differences.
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
				if draws { // each run has new slopes, and a new graph has the first ones
					cost, in = n.Build(t, values)
					x = in[i]
				}
				moved := slices.Clone(data)
				moved[j] += step
				Check(t, G.Let(x, InDtype(tensor.Float64, Array{Shape: x.Shape(), Data: moved})))
				if step != 0 {
					v, err := Truthful(cost, map[*G.Node]G.Value{})
					Check(t, err)
					grad[j] += Elements(v)[0] / (2 * step)
				}
			}
		}
		grads = append(grads, grad)
	}
	return grads
}

// CheckGradients holds both machines to finite differences, and to each other.
func CheckGradients(t *testing.T, name string, n Net, shapes ...[]int) {
	t.Helper()
	values := RandomValues(shapes...)
	tape, lisp := n.Gradients(t, values, ByHostGrad), n.Gradients(t, values, ByLispMachine)
	for i, want := range n.Differences(t, values) {
		WantClose(t, fmt.Sprint(name, ", tape machine, input ", i), tape[i], want, 1e-6)
		WantClose(t, fmt.Sprint(name, ", Lisp machine, input ", i), lisp[i], tape[i], 1e-14)
	}
}

// CheckOrders is CheckGradients for the first three orders, mixed ones included.
func CheckOrders(t *testing.T, name string, n Net, shapes ...[]int) {
	t.Helper()
	CheckGradients(t, name, n, shapes...)
	for by := range shapes {
		for order, deeper := range []Net{n.Inner(by), n.Inner(by).Inner(len(shapes) - 1 - by)}[:Either(testing.Short(), 1, 2)] {
			values := RandomValues(shapes...)
			tape := deeper.Gradients(t, values, ByHostGrad)
			for i, want := range deeper.Differences(t, values) {
				WantClose(t, fmt.Sprint(name, ", order ", order+2, " by input ", by, ", input ", i), tape[i], want, 2e-5)
			}
		}
	}
}

// CheckGradientOps holds the op of each input's gradient to finite differences, on both machines.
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

// CheckInputGrad holds InputGrad and Grad to finite differences, order after order. From
// the second order on, G.Grad and the Lisp machine must be right too.
func CheckInputGrad(t *testing.T, name string, n Net, values []G.Value, orders int) {
	t.Helper()
	for order := 1; order <= orders; order, n = order+1, n.Inner(order%len(values)) {
		results := map[string][][]float64{"InputGrad": n.GradientsOf(t, values), "Grad": n.Gradients(t, values, ByGrad)}
		if order > 1 {
			results["G.Grad"], results["the Lisp machine"] = n.Gradients(t, values, ByHostGrad), n.Gradients(t, values, ByLispMachine)
		}
		want := n.Differences(t, values)
		for by, grads := range results {
			for i, got := range grads {
				WantClose(t, fmt.Sprint(name, ", order ", order, " by ", by, ", input ", i), got, want[i], 1e-4)
			}
		}
	}
}
