package backprop_test

import (
	"fmt"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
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
		"Grad": optest.ByGrad, "G.Grad": optest.ByStockGrad,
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
	root := G.Must(G.Slice(G.Must(G.Dropout(G.Must(G.Ravel(x)), 0.5)), G.S(0, 2)))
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

func TestSubgraphAddsNoNodeThatMergesWithAUsers(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Zeros(1, 2))
	p := G.Must(activation.MaskedSoftmax(x, G.NewConstant(tensor.New(tensor.FromScalar(true))), 1))
	machineFor(t, G.Nodes{p})()
	optest.WantSame(t, "p", optest.Elements(p.Value()), []float64{0.5, 0.5})
}

// The machine's own derivatives would be wrong for InverseSqrt, and for the skip over a Reshape.
func TestTheLispMachineTrainsOnASubgraph(t *testing.T) {
	n := optest.Net(func(in G.Nodes) (*G.Node, error) {
		h := G.Must(G.InverseSqrt(G.Must(activation.Softplus(G.Must(G.Mul(in[0], in[1]))))))
		return G.Add(G.Must(G.Reshape(G.Must(activation.GELU(G.Must(G.Ravel(h)))), tensor.Shape{2, 2})), h)
	})
	values := optest.RandomValues([]int{2, 3}, []int{3, 2})
	cost, in := n.Build(t, values)
	sub, err := activation.Subgraph(cost)
	optest.Check(t, err)
	for run := 0; run < 2; run++ {
		optest.RunAll(t, G.NewLispMachine(sub))
		for i, want := range n.Differences(t, values) {
			optest.WantClose(t, fmt.Sprint("run ", run, ", input ", i), optest.HeldGradients(t, in)[i], want, 1e-6)
			grad, _ := in[i].Grad()
			grad.(*tensor.Dense).Zero() // as a solver does
		}
	}
	optest.RunAll(t, G.NewTapeMachine(sub))

	w := optest.Input(G.NewGraph(), "w", G.NewF64(3))
	grads, err := activation.Grad(G.Must(G.Square(w)), w)
	optest.Check(t, err)
	sub, err = activation.Subgraph(grads...)
	optest.Check(t, err)
	optest.WantError(t, G.NewLispMachine(sub).RunAll(), "activation: Subgraph: ", "use the tape machine")
}

// Each pair of a selection or a reduction to one element, and an op that reads it, is right or refused.
func TestOpsOnASingleElementAreRightOrRefused(t *testing.T) {
	first := func(x *G.Node) (*G.Node, error) {
		return G.ByIndices(x, optest.Input(x.Graph(), "first", optest.Ints([]int{0})), 0)
	}
	steps := []func(*G.Node) (*G.Node, error){
		first, G.Ravel, G.Abs, G.Rectify,
		func(x *G.Node) (*G.Node, error) { return G.Slice(x, G.S(0)) },
		func(x *G.Node) (*G.Node, error) { return G.Slice(x, G.S(0, 1)) },
		func(x *G.Node) (*G.Node, error) { return G.Sum(x, 0) },
		func(x *G.Node) (*G.Node, error) { return G.Max(x, 0) },
		func(x *G.Node) (*G.Node, error) { return G.Mean(x, 0) },
		func(x *G.Node) (*G.Node, error) { return G.Transpose(x) },
		func(x *G.Node) (*G.Node, error) { return G.Concat(0, x) },
		func(x *G.Node) (*G.Node, error) { return G.Dropout(x, 0) },
		func(x *G.Node) (*G.Node, error) { return G.MaxBetween(x, x) },
		func(x *G.Node) (*G.Node, error) { return G.Mul(x, G.NewConstant(1.0)) },
	}
	right := 0
	optest.Indexes([]int{3, len(steps), len(steps), optest.Either(testing.Short(), 1, len(steps))}, func(_ int, choice []int) {
		y := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{3}, []int{1, 1, 1}[:1+choice[0]]...))
		for _, step := range choice[1:] {
			if caught(func() (err error) { y, err = steps[step](y); return err }) != nil {
				return
			}
		}
		sub, err := activation.Subgraph(y)
		if err != nil {
			optest.WantError(t, err, "Gorgonia has no right value")
			return
		}
		if err := caught(func() error { _, _ = optest.EvaluateOpByOp(y, map[*G.Node]G.Value{}); return nil }); err != nil {
			t.Errorf("%v is not refused, and would end the process: %v", choice, err)
		} else if G.NewTapeMachine(sub).RunAll() == nil {
			optest.WantSame(t, fmt.Sprint(choice), optest.Elements(y.Value()), []float64{3})
			right++
		}
	})
	if right < 100 {
		t.Errorf("only %d graphs ran", right)
	}
}

func TestBroadcastsOfIntegersAreRightOrRefused(t *testing.T) {
	for _, shape := range [][]int{{1}, {1, 1}, {1, 3}, {2, 1}} {
		g := G.NewGraph()
		small := optest.Input(g, "small", optest.Ints([]int{7, 7, 7}[:kernel.Size(shape)], shape...))
		large := optest.Input(g, "large", optest.Ints(make([]int, 6), [][]int{{6}, {2, 3}}[len(shape)-1]...))
		var pattern []byte
		for axis, n := range shape {
			if n == 1 {
				pattern = append(pattern, byte(axis))
			}
		}
		sum := G.Must(G.BroadcastAdd(large, small, nil, pattern))
		if _, err := activation.Subgraph(sum); kernel.Size(shape) == 1 {
			optest.WantError(t, err, "no right value of a broadcast", "use a scalar node")
			continue
		}
		machineFor(t, G.Nodes{sum})()
		if got := fmt.Sprint(sum.Value().Data()); got != "[7 7 7 7 7 7]" {
			t.Errorf("a broadcast of shape %v gives %s", shape, got)
		}
	}
}
