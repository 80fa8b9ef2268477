package backprop_test

import (
	"fmt"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// machineFor returns a function that runs the roots on a Subgraph.
func machineFor(t *testing.T, roots G.Nodes, options ...G.VMOpt) (run func()) {
	t.Helper()
	sub, err := activation.Subgraph(roots...)
	optest.Check(t, err)
	m := G.NewTapeMachine(sub, options...)
	return func() {
		t.Helper()
		m.Reset()
		optest.Check(t, m.RunAll())
	}
}

func TestSubgraphOnKnownCases(t *testing.T) {
	type v = []float64
	column := func(n *G.Node) *G.Node { return G.Must(G.Reshape(n, tensor.Shape{2, 1})) }
	times := func(n *G.Node, c float64) *G.Node { return G.Must(G.Mul(n, G.NewConstant(c))) }
	for name, c := range map[string]struct {
		x, want v
		root    func(x *G.Node) *G.Node
	}{
		"a reshape beside an op in place": {v{1, 2}, v{1, 0, 2, 0}, func(x *G.Node) *G.Node {
			h := G.Must(activation.ReLU(x))
			return G.Must(G.Concat(1, column(h), column(G.Must(G.Sub(h, x)))))
		}},
		"a reshaped weight": {v{1}, v{0.8457957659328212}, func(beta *G.Node) *G.Node {
			x := optest.Input(beta.Graph(), "ones", optest.Dense(v{1}, 1, 1))
			scaled := times(G.Must(G.Reshape(beta, tensor.Shape{1, 1})), 1.702)
			return G.Must(G.HadamardProd(x, G.Must(activation.Sigmoid(G.Must(G.HadamardProd(x, scaled))))))
		}},
		"Dropout": {v{1, 2}, v{11, 22}, func(x *G.Node) *G.Node {
			h := G.Must(activation.ReLU(x))
			return G.Must(G.Add(times(G.Must(G.Dropout(h, 0.5)), 10), h))
		}},
		"a metric after Grad": {v{1, 2}, v{-9, -8}, func(w *G.Node) *G.Node {
			_, err := activation.Grad(optest.Sum(G.Square(w)), w)
			optest.Check(t, err)
			return G.Must(G.Sub(G.Must(G.Ravel(w)), optest.Input(w.Graph(), "t", optest.Dense(v{10, 10}))))
		}},
		"an op that returns its input": {v{1, 2}, v{-1, -2}, func(x *G.Node) *G.Node { return G.Must(G.Neg(G.Must(G.ApplyOp(G.Iop{}, x)))) }},
		"another package's": {v{1, 2}, v{-1, -2}, func(x *G.Node) *G.Node {
			return G.Must(G.Neg(G.Must(G.ApplyOp(struct{ G.Iop }{}, x))))
		}},
		"a reshaped constant": {v{1, 2}, v{-1, 0}, func(x *G.Node) *G.Node {
			return G.Must(G.Add(G.Must(G.Neg(G.Must(G.Ravel(x.Graph().AddNode(G.NewConstant(optest.Dense(v{2, 2}, 1, 2))))))), x))
		}},
	} {
		x := optest.Input(G.NewGraph(), "x", optest.Dense(slices.Clone(c.x)))
		root := c.root(x)
		run := machineFor(t, G.Nodes{root}, G.EvalMode())
		for i := 0; i < 3; i++ {
			run()
			optest.WantClose(t, name, optest.Elements(root.Value()), c.want, 1e-15)
			optest.WantSame(t, name+": the input", optest.Elements(x.Value()), c.x)
		}
	}
}

func TestSubgraphOfEveryKindOfRoot(t *testing.T) {
	g := G.NewGraph()
	x, counts := optest.Input(g, "x", optest.Dense([]float64{-1, 2})), optest.Input(g, "counts", optest.Ints([]int{1, 2}, 1, 2))
	h := G.Must(activation.ReLU(x))
	negated := G.Must(G.Neg(h)) // which would write over h
	doubled, positive := G.Must(G.Add(G.Must(G.Ravel(counts)), optest.Input(g, "again", optest.Ints([]int{1, 2})))), G.Must(G.Gt(x, G.NewConstant(0.0), false))
	grads, err := activation.Grad(optest.Sum(G.Square(x)), x)
	optest.Check(t, err)
	var read, unnamed G.Value
	G.Read(negated, &unnamed)
	run := machineFor(t, G.Nodes{x, h, negated, doubled, positive, grads[0], G.Read(G.Must(G.Cube(x)), &read)})
	run()
	run()
	got := fmt.Sprint(h.Value().Data(), unnamed.Data(), doubled.Value().Data(), positive.Value().Data(), grads[0].Value().Data(), read.Data(), counts.Value().Data())
	if want := "[0 2] [-0 -2] [2 4] [false true] [-2 4] [-1 8] [1 2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSubgraphLeavesTheGraphAsItWas(t *testing.T) {
	for name, by := range map[string]optest.Differentiator{
		"Grad": optest.ByGrad, "G.Grad": optest.ByHostGrad,
		"the Lisp machine": func(cost *G.Node, _ G.Nodes) error { return G.NewLispMachine(cost.Graph()).RunAll() },
	} {
		x := optest.Input(G.NewGraph(), "x", optest.Counting(2, 2))
		cost := optest.Sum(activation.Softplus(G.Must(G.Ravel(x))))
		nodes := slices.Clone(x.Graph().AllNodes())
		for i := 0; i < 3; i++ {
			_, err := activation.Subgraph(cost, x)
			optest.Check(t, err)
		}
		if !slices.Equal(x.Graph().AllNodes(), nodes) {
			t.Error("the graph has other nodes")
		}
		optest.RunAll(t, G.NewTapeMachine(x.Graph().Clone().(*G.ExprGraph)))
		optest.Check(t, by(cost, G.Nodes{x}))
		optest.WantClose(t, name, optest.HeldGradients(t, G.Nodes{x})[0][:2], []float64{0.5, 0.7310585786300049}, 1e-15)
	}
}

func TestSubgraphCopiesNoTensor(t *testing.T) {
	optest.SkipUnderRace(t)
	x := optest.Input(G.NewGraph(), "x", optest.Zeros(512, 512))
	root := G.Must(G.Dropout(G.Must(G.Ravel(x)), 0.5))
	if bytes := optest.AllocatedBy(t, func() (G.Value, error) { machineFor(t, G.Nodes{root, x}, G.EvalMode())(); return nil, nil }); bytes > 1<<17 {
		t.Errorf("allocated %d bytes", bytes)
	}
}

func TestSubgraphErrors(t *testing.T) {
	in := optest.Placeholders([]int{2}, []int{2})
	G.Set(in[1], G.Must(G.Square(in[1])))
	for says, roots := range map[string]G.Nodes{
		"got no roots":                          nil,
		"root 1 is nil":                         {in[0], nil},
		"root 0 is not in a graph":              {G.NewConstant(1.0)},
		"roots 0 and 1 are in different graphs": {in[0], optest.Placeholders([]int{2})[0]},
		"the roots depend on no input node":     {in[0].Graph().AddNode(G.NewConstant(1.0))},
		"the roots need a node that G.Set":      {in[1]},
		"Gorgonia has no right value of At":     {G.Must(G.At(in[0], 1))},
	} {
		_, err := activation.Subgraph(roots...)
		optest.WantError(t, err, "activation: Subgraph: "+says)
	}

	// The graph keeps these two apart, and its compiler would not.
	g, seen := G.NewGraph(), map[uint32]string{}
	for i := 0; ; i++ {
		x := G.NewScalar(G.NewGraph(), tensor.Float64, G.WithName(fmt.Sprint(i*i)))
		if twin, ok := seen[x.Hashcode()]; ok {
			_, err := activation.Subgraph(optest.Input(g, twin, G.NewF64(1)), optest.Input(g, x.Name(), G.NewF64(2)))
			optest.WantError(t, err, "their hashes collide")
			return
		}
		seen[x.Hashcode()] = x.Name()
	}
}
