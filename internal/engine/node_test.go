package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// A use is an op in a graph, with valid values for its inputs.
type use struct {
	name   string
	net    optest.Net
	values []G.Value
}

// everyUse has each function that adds a node, with each of its inputs.
func everyUse() (uses []use) {
	matrix, vector := []int{2, 3}, []int{3}
	add := func(name string, n optest.Net, values ...G.Value) { uses = append(uses, use{name, n, values}) }
	binary := func(name string, f func(a, b *G.Node) (*G.Node, error), second G.Value) {
		add(name, func(in G.Nodes) (*G.Node, error) { return f(in[0], in[1]) }, optest.RandomValues(matrix)[0], second)
	}
	floats := func(shape []int) G.Value { return optest.RandomValues(matrix, shape)[1] }
	ops := []activation.Op{activation.NewSoftmaxOp(1), activation.NewLogSoftmaxOp(0), optest.Snake}
	for _, r := range optest.Defaults[float64]()[:max(4, optest.Effort(len(optest.Defaults[float64]())))] {
		ops = append(ops, r.Op)
		binary(r.Op.String()+" as a gate", r.Op.ApplyGate, floats(matrix))
	}
	for _, o := range ops {
		add(o.String(), func(in G.Nodes) (*G.Node, error) { return o.Apply(in[0]) }, floats(matrix))
		binary(o.String()+" with a bias", func(x, bias *G.Node) (*G.Node, error) { return o.ApplyBias(x, bias, 1) }, floats(vector))
	}
	binary("PReLU", activation.NewPReLUOp().Apply, floats(vector))
	binary("PReLU with one slope", activation.NewPReLUOp().Apply, G.NewF64(0.25))
	binary("SoftplusGrad", activation.SoftplusGrad, floats(matrix))
	binary("SigmoidCrossEntropy", activation.SigmoidCrossEntropy, floats(matrix))
	binary("MaskedSoftmax", func(x, mask *G.Node) (*G.Node, error) { return activation.MaskedSoftmax(x, mask, 1) }, optest.Ints([]bool{true, false, true}))
	for _, target := range []G.Value{floats(matrix), optest.Ints([]int{2, 0})} {
		binary("SoftmaxCrossEntropy", func(x, t *G.Node) (*G.Node, error) { return activation.SoftmaxCrossEntropy(x, t, 1) }, target)
		binary("MeanCrossEntropy", func(x, t *G.Node) (*G.Node, error) { return activation.MeanCrossEntropy(x, t, 1) }, target)
	}
	binary("a learnt Snake", func(x, alpha *G.Node) (*G.Node, error) { return optest.LearntSnake.Along(1).Apply(x, alpha) }, floats(vector))
	add("ACON", func(in G.Nodes) (*G.Node, error) { return optest.ACON.Along(1).Apply(in[0], in[1:]...) }, optest.RandomValues(matrix, vector, []int{1}, vector)...)
	add("GLU", func(in G.Nodes) (*G.Node, error) { return activation.GLU(in[0], 0) }, floats(matrix))
	add("RReLU", func(in G.Nodes) (*G.Node, error) { return activation.RReLU(in[0], 0.1, 0.3, seeded(1)) }, floats(matrix))
	add("Dropout", func(in G.Nodes) (*G.Node, error) { return activation.Dropout(in[0], 0.3, seeded(1)) }, floats(matrix))
	add("Split", func(in G.Nodes) (*G.Node, error) {
		parts, err := activation.Split(in[0], 1, 3)
		return G.Must(parts[1], err), nil
	}, floats(matrix))
	add("PReLUGrad", func(in G.Nodes) (*G.Node, error) {
		dx, dalpha, err := activation.PReLUGrad(in[0], in[1], in[2])
		return activation.NewIdentityOp().ApplyBias(G.Must(dx, err), dalpha, 1)
	}, optest.RandomValues(matrix, matrix, vector)...)
	return uses
}

// kindsOfNode make a node that stands for v. They return nil where there is no such node.
var kindsOfNode = map[string]func(g *G.ExprGraph, v G.Value) *G.Node{
	"a constant":                  func(_ *G.ExprGraph, v G.Value) *G.Node { return G.NewConstant(v) },
	"a constant in the graph":     func(g *G.ExprGraph, v G.Value) *G.Node { return g.AddNode(G.NewConstant(v)) },
	"a constant in another graph": func(_ *G.ExprGraph, v G.Value) *G.Node { return G.NewGraph().AddNode(G.NewConstant(v)) },
	"another op's result": func(g *G.ExprGraph, v G.Value) *G.Node {
		if v.Dtype() == tensor.Float64 {
			return G.Must(activation.NewIdentityOp().Apply(optest.Input(g, "source", v)))
		}
		return G.Must(G.Reshape(optest.Input(g, "source", v), v.Shape().Clone()))
	},
	"a random node": func(g *G.ExprGraph, v G.Value) *G.Node {
		if v.Dtype() != tensor.Float64 {
			return nil
		}
		return G.UniformRandomNode(g, tensor.Float64, -2, 2, v.Shape()...)
	},
}

// outcome runs a use, in which one input is replaced. It returns that input's value, and the
// cost and the gradients of the other inputs. The cost has a weight of its own.
func (u use) outcome(t *testing.T, by optest.Differentiator, at int, replace func(*G.ExprGraph, G.Value) *G.Node) (G.Value, []float64) {
	in := optest.InputsOf(u.values)
	weights := G.Nodes{optest.Input(in[0].Graph(), "weight", G.NewF64(2))}
	for i, n := range in {
		if i != at && n.Dtype() == tensor.Float64 {
			weights = append(weights, n)
		}
	}
	in[at] = replace(in[0].Graph(), u.values[at])
	y, err := u.net(in)
	optest.Check(t, err)
	if !y.IsScalar() {
		y = optest.Sum(optest.Snake.Apply(y))
	}
	cost := G.Must(G.Square(G.Must(G.Mul(y, weights[0]))))
	optest.Check(t, by(cost, weights))
	var results []float64
	for _, grad := range optest.HeldGradients(t, weights) {
		results = append(results, grad...)
	}
	return in[at].Value(), results
}

func TestEveryInputMayBeAnyKindOfNode(t *testing.T) {
	named := func(v G.Value) func(*G.ExprGraph, G.Value) *G.Node {
		return func(g *G.ExprGraph, _ G.Value) *G.Node { return optest.Input(g, "named", v) }
	}
	for _, u := range everyUse() {
		for at, v := range u.values {
			for kind, replace := range kindsOfNode {
				if replace(G.NewGraph(), v) == nil || len(u.values) == 1 && strings.HasPrefix(kind, "a constant") && kind != "a constant in the graph" {
					continue // one input must be in the graph
				}
				for machine, by := range []optest.Differentiator{optest.ByGrad, optest.ByStockGrad, optest.ByLispMachine} {
					held, got := u.outcome(t, by, at, replace)
					_, want := u.outcome(t, by, at, named(held))
					optest.WantSame(t, fmt.Sprint(u.name, ", input ", at, " as ", kind, ", machine ", machine), got, want)
				}
			}
		}
	}
}

func TestEveryOpRunsUnderEachOptionOfTheTapeMachine(t *testing.T) {
	options := append(optest.TapeOptions(), optest.TapeOption{Name: "WithPointerWatch", Options: []G.VMOpt{G.WithPointerWatch()}})
	for _, u := range everyUse() {
		gradients := func(options ...G.VMOpt) [][]float64 {
			in := optest.InputsOf(u.values)
			y := G.Must(u.net(in))
			if !y.IsScalar() {
				y = optest.Sum(optest.Snake.Apply(y))
			}
			weights := slices.DeleteFunc(in, func(n *G.Node) bool { return n.Dtype() != tensor.Float64 })
			grads, err := activation.Grad(y, weights...)
			optest.Check(t, err)
			sub, err := activation.Subgraph(grads...)
			optest.Check(t, err)
			optest.RunAll(t, G.NewTapeMachine(sub, options...))
			return optest.HeldGradients(t, weights)
		}
		for _, option := range options {
			if option.Name == "EvalMode" && (u.name == "RReLU" || u.name == "Dropout") {
				continue
			}
			got := gradients(option.Options...)
			for i, want := range gradients() {
				optest.WantClose(t, fmt.Sprint(u.name, " under ", option.Name, ", input ", i), got[i], want, 0)
			}
		}
	}
}

func TestConstantsThatPrintAlikeStayApart(t *testing.T) {
	const n = 1000
	spike := func(at int) *tensor.Dense {
		v := optest.Zeros(n)
		v.Float64s()[at] = 1
		return v
	}
	x := optest.Input(G.NewGraph(), "x", optest.Counting(n))
	times := func(x, c *G.Node) float64 {
		return optest.ValueOf(t, optest.Sum(activation.NewIdentityOp().ApplyGate(x, c)))[0]
	}
	G.Must(G.Add(x, G.NewConstant(spike(300)))) // which the graph would give for each of these
	got := []float64{
		times(x, G.NewConstant(spike(400))), times(x, G.NewConstant(spike(500))),
		times(x, G.NewConstant(spike(1), G.WithName("c"))), times(x, G.NewConstant(spike(2), G.WithName("c"))),
	}
	optest.WantSame(t, "spikes", got, []float64{400, 500, 1, 2})

	minusOne := optest.Input(x.Graph(), "-1", optest.Dense([]float64{-1, -1}))
	leaked := func(slope *G.Node) float64 { return -optest.ValueOf(t, G.Must(activation.PReLU(minusOne, slope)))[0] }
	optest.WantSame(t, "0.1", []float64{leaked(G.NewConstant(float32(0.1))), leaked(G.NewConstant(0.1))}, []float64{float64(float32(0.1)), 0.1})

	loss := func() *G.Node { return G.Must(activation.SigmoidCrossEntropy(x, G.NewConstant(spike(7)))) }
	if first, again := loss(), loss(); first != again {
		t.Error("equal constants give two nodes")
	}
}

// G.Let takes (n), (n, 1) and (1, n) for one another.
func TestValuesAreTakenInTheShapesOfTheirNodes(t *testing.T) {
	shapes := [][]int{{2}, {2, 1}, {1, 2}}
	mask := func(shape ...int) G.Value { return optest.Ints([]bool{true, false}, shape...) }
	floats := func(shape ...int) G.Value { return optest.Dense([]float64{-1, 0.5}, shape...) }
	for name, c := range map[string]struct {
		value func(shape ...int) G.Value
		layer func(square, n *G.Node) (*G.Node, error)
	}{
		"Softmax":    {floats, func(_, x *G.Node) (*G.Node, error) { return activation.Softmax(x, -1) }},
		"after ReLU": {floats, func(_, x *G.Node) (*G.Node, error) { return activation.LogSoftmax(G.Must(activation.ReLU(x)), 0) }},
		"a loss":     {floats, func(_, x *G.Node) (*G.Node, error) { return activation.SoftmaxCrossEntropy(x, x, -1) }},
		"a mask":     {mask, func(x, m *G.Node) (*G.Node, error) { return activation.MaskedSoftmax(x, m, 1) }},
		"a slope":    {floats, activation.NewBroadcastPReLUOp().Apply},
	} {
		optest.Indexes([]int{3, 3, 2}, func(_ int, choice []int) {
			results := func(given []int) []float64 {
				square := optest.Input(G.NewGraph(), "square", optest.Dense([]float64{-1, -2, -3, -5}, 2, 2))
				n := optest.Input(square.Graph(), "n", c.value(shapes[choice[0]]...))
				y := G.Must(c.layer(square, n))
				weight := optest.Either(name == "a mask" || name == "a slope", square, n)
				if G.Let(n, c.value(given...)) != nil { // a row for a column
					optest.Check(t, G.Let(n, c.value(shapes[choice[0]]...)))
				}
				if !y.IsScalar() {
					y = optest.Sum(optest.Snake.Apply(y))
				}
				optest.Check(t, []optest.Differentiator{optest.ByGrad, optest.ByLispMachine}[choice[2]](y, G.Nodes{weight}))
				grad, err := weight.Grad()
				optest.Check(t, err)
				return append(optest.Elements(y.Value()), optest.Elements(grad)...)
			}
			optest.WantSame(t, fmt.Sprint(name, choice), results(shapes[choice[1]]), results(shapes[choice[0]]))
		})
	}

	x := G.NewMatrix(G.NewGraph(), tensor.Float64, G.WithShape(2, 3), G.WithName("x"), G.WithValue(optest.Zeros(3, 2)))
	G.Must(activation.Softmax(x, -1))
	optest.WantError(t, G.NewTapeMachine(x.Graph()).RunAll(), "activation: Softmax: x has shape (3, 2), want (2, 3) like its node")
}
