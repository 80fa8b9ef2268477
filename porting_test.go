package activation_test

import (
	"testing"

	G "gorgonia.org/gorgonia"
	xvm "gorgonia.org/gorgonia/x/vm"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// These tests run the checklist in docs/porting.md, and the manual's other warnings. Each shows
// that the mistake still does the harm that the manual describes, and that the advice avoids it.

func subgraphOf(t *testing.T, roots ...*G.Node) *G.ExprGraph {
	t.Helper()
	sub, err := activation.Subgraph(roots...)
	optest.Check(t, err)
	return sub
}

func panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

// squares returns the weight [1 2], the sum of its squares, and the gradient of that sum, which is [2 4].
func squares(t *testing.T) (w, cost, grad *G.Node) {
	w = node(G.NewGraph(), "w", []float64{1, 2}, 2)
	cost = optest.Sum(G.Square(w))
	grads, err := activation.Grad(cost, w)
	optest.Check(t, err)
	return w, cost, grads[0]
}

func descend(w *G.Node) error {
	return G.NewVanillaSolver(G.WithLearnRate(0.25)).Step(G.NodesToValueGrads(G.Nodes{w}))
}

func TestTheSolverNeedsTheGradientsAmongTheRoots(t *testing.T) {
	w, cost, grad := squares(t)
	optest.RunAll(t, G.NewTapeMachine(subgraphOf(t, cost), G.BindDualValues(w)))
	if !panics(func() { _ = descend(w) }) {
		t.Error("the solver did not panic without the gradient")
	}
	optest.RunAll(t, G.NewTapeMachine(subgraphOf(t, cost, grad), G.BindDualValues(w)))
	optest.Check(t, descend(w))
	optest.WantSame(t, "the weight", optest.Elements(w.Value()), []float64{0.5, 1})
}

func TestASolversStepZeroesAKeptGradient(t *testing.T) {
	w, _, grad := squares(t)
	optest.RunAll(t, G.NewTapeMachine(subgraphOf(t, grad), G.BindDualValues(w)))
	kept, err := w.Grad()
	optest.Check(t, err)
	cloned, err := G.CloneValue(kept)
	optest.Check(t, err)
	optest.Check(t, descend(w))
	optest.WantSame(t, "the kept gradient", optest.Elements(kept), []float64{0, 0})
	optest.WantSame(t, "its clone", optest.Elements(cloned), []float64{2, 4})

	w, _, grad = squares(t)
	optest.RunAll(t, G.NewTapeMachine(subgraphOf(t, grad)))
	optest.Check(t, descend(w))
	optest.WantSame(t, "the node's value, without BindDualValues", optest.Elements(grad.Value()), []float64{0, 0})
}

// y is 10·h + h. Stock Dropout with p = 0 aliases h, so on the whole graph the product overwrites h.
func TestCompilingTheWholeGraphUndoesSubgraph(t *testing.T) {
	g := G.NewGraph()
	h := G.Must(activation.ReLU(node(g, "x", []float64{1, 2}, 2)))
	y := G.Must(G.Add(G.Must(G.Mul(G.Must(G.Dropout(h, 0)), G.NewConstant(10.0))), h))
	sub := subgraphOf(t, y)

	program, locations, err := G.Compile(sub) // not G.Compile(g)
	check(err)
	machine := G.NewTapeMachine(sub, G.WithPrecompiled(program, locations))

	optest.RunAll(t, machine)
	optest.WantSame(t, "with the subgraph's program", optest.Elements(y.Value()), []float64{11, 22})

	program, locations, err = G.Compile(g)
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(sub, G.WithPrecompiled(program, locations)))
	optest.WantSame(t, "the wrong result of the whole graph's program", optest.Elements(y.Value()), []float64{20, 40})
}

func TestTheExperimentalMachinePanicsOnASubgraph(t *testing.T) {
	_, cost, _ := squares(t)
	sub := subgraphOf(t, cost)
	if !panics(func() { xvm.NewMachine(sub) }) {
		t.Error("x/vm took the subgraph")
	}
}

func TestACloneHasTheModeOfItsOriginal(t *testing.T) {
	g := G.NewGraph()
	y := G.Must(activation.Dropout(node(g, "x", []float64{1, 2}, 2), 1, nil))
	trainer := G.NewTapeMachine(g)
	G.NewTapeMachine(g.Clone().(*G.ExprGraph), G.EvalMode())
	optest.RunAll(t, trainer)
	optest.WantSame(t, "the original's result, which training would drop", optest.Elements(y.Value()), []float64{1, 2})
}

func TestGradientsOnABound(t *testing.T) {
	const lo, hi = -8, 7
	hardTanh := func(x activation.Expr) activation.Expr { return x.Apply(activation.NewHardTanhOp(lo, hi)) }
	clamp := func(x activation.Expr) activation.Expr {
		return x.Shift(-hi).IfPositive(activation.Const(hi), x.Neg().Shift(lo).IfPositive(activation.Const(lo), x))
	}
	slopesOfQuantizer := func(bound func(activation.Expr) activation.Expr) []float64 {
		quantizer := activation.Define("Quantize", func(x activation.Expr) activation.Expr {
			levels := bound(x)
			return levels.Round().StraightThrough(levels)
		})
		x := node(G.NewGraph(), "x", []float64{-9, lo, 0.3, hi, 9}, 5)
		optest.WantSame(t, "the levels", optest.ValueOf(t, G.Must(quantizer.Apply(x))), []float64{lo, lo, 0, hi, hi})
		return optest.GradientOf(t, optest.Sum(quantizer.Apply(x)), x)
	}
	optest.WantSame(t, "with HardTanh", slopesOfQuantizer(hardTanh), []float64{0, 0, 1, 0, 0})
	optest.WantSame(t, "with the clamp", slopesOfQuantizer(clamp), []float64{0, 1, 1, 1, 0})
}
