package backprop_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// These tests cover the runs on a Subgraph that are not ordinary: resumed, cloned, traced, and on the Lisp machine.

func subgraphOf(t *testing.T, roots ...*G.Node) *G.ExprGraph {
	t.Helper()
	sub, err := activation.Subgraph(roots...)
	optest.Check(t, err)
	return sub
}

// The prediction comes from another Subgraph, or from a machine that has no hooks to announce it.
func TestAResumedRunLeavesAnotherRunsResultAlone(t *testing.T) {
	for _, withHooks := range []bool{true, false} {
		g, label := G.NewGraph(), optest.Ints([]int{0})
		x := optest.Input(g, "x", optest.Dense([]float64{-1, 1, 2, 3}, 1, 4))
		logits := G.Must(activation.ReLU(x))
		loss := optest.Sum(activation.SoftmaxCrossEntropy(logits, optest.Input(g, "label", label), 1))
		train := G.NewTapeMachine(subgraphOf(t, loss))
		optest.Check(t, train.RunAll())

		label.Ints()[0] = 9
		train.Reset()
		optest.WantError(t, train.RunAll(), "9")
		predict := g.SubgraphRoots(logits)
		if withHooks {
			predict = subgraphOf(t, logits)
		}
		optest.RunAll(t, G.NewTapeMachine(predict))
		prediction := logits.Value()

		label.Ints()[0] = 1
		optest.WantError(t, train.RunAll(), "activation: Subgraph: ", "call Reset")
		if logits.Value() != prediction {
			t.Error("the resumed run has cleared a node")
		}
		optest.Check(t, G.Let(x, optest.Zeros(1, 4)))
		for run := 0; run < 2; run++ {
			train.Reset()
			optest.Check(t, train.RunAll())
			optest.WantClose(t, "the loss", optest.Elements(loss.Value()), []float64{1.3862943611198906}, 1e-15)
		}
		optest.WantSame(t, "the prediction", optest.Elements(prediction), []float64{0, 1, 2, 3})
	}
}

// Without Reset, the machine would go on with the x that it loaded before the error.
func TestAResumedRunNeverMixesTwoBatches(t *testing.T) {
	for _, option := range optest.TapeOptions() {
		x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{1, 2}))
		k := keeper{Op: activation.NewIdentityOp(), kept: album{}, failing: new(bool)}
		sub := subgraphOf(t, G.Must(G.ApplyOp(k, x)))
		for _, graph := range []*G.ExprGraph{sub, sub.Clone().(*G.ExprGraph)} {
			m := G.NewTapeMachine(graph, option.Options...)
			*k.failing = true
			optest.WantError(t, m.RunAll(), "the keeper fails")
			*k.failing = false
			optest.Check(t, G.Let(graph.ByName("x")[0], optest.Dense([]float64{3, 4})))
			optest.WantError(t, m.RunAll(), "call Reset")
			m.Reset()
			optest.Check(t, m.RunAll())
		}
	}
}

func TestACloneRunsBesideItsOriginal(t *testing.T) {
	g := G.NewGraph()
	x, ones := optest.Input(g, "x", optest.Zeros(2, 2)), optest.Input(g, "ones", optest.Dense([]float64{1, 1}, 2, 1))
	y := G.Must(activation.ReLU(G.Must(activation.ReLU6(G.Must(G.Mul(x, ones))))))
	sub := subgraphOf(t, y)
	clone := sub.Clone().(*G.ExprGraph)
	original, cloned := G.NewTapeMachine(sub), G.NewTapeMachine(clone)
	optest.Check(t, G.Let(clone.ByName("x")[0], optest.Dense([]float64{1, 1, 2, 2}, 2, 2)))

	runs := optest.Effort(50_000)
	var both sync.WaitGroup
	defer both.Wait()
	both.Add(1)
	go func() {
		defer both.Done()
		for run := 0; run < runs && !t.Failed(); run++ {
			cloned.Reset()
			err := cloned.RunAll()
			if got := fmt.Sprint(clone.Node(y.ID()).(*G.Node).Value().Data(), err); got != "[2 4] <nil>" {
				t.Errorf("the clone gives %s", got)
			}
		}
	}()
	for run := 0; run < runs; run++ {
		a := float64(run % 5)
		view := layouts["some columns"](optest.Array{Shape: []int{2, 2}, Data: []float64{a, 0, 1, a}})
		optest.Check(t, G.Let(x, view))
		original.Reset()
		optest.Check(t, original.RunAll())
		optest.WantSame(t, "y", optest.Elements(y.Value()), []float64{a, a + 1})
		if x.Value() != G.Value(view) {
			t.Fatal("x holds another tensor")
		}
	}
}

func TestOnlyAnOrdinaryRunCopiesAView(t *testing.T) {
	for reader, op := range map[string]func(x *G.Node) (*G.Node, error){
		"Reshape": G.Ravel,
		"Identity": func(x *G.Node) (*G.Node, error) {
			return G.ApplyOp(struct{ G.Op }{activation.NewIdentityOp()}, x)
		},
	} {
		view := layouts["some columns"](optest.Array{Shape: []int{2, 2}, Data: []float64{1, 2, 3, 4}})
		x := optest.Input(G.NewGraph(), "x", view)
		y := G.Must(op(x))
		sub := subgraphOf(t, y)
		for _, m := range []G.VM{
			G.NewTapeMachine(sub.Clone().(*G.ExprGraph)), G.NewTapeMachine(sub, G.TraceExec()), G.NewLispMachine(sub, G.ExecuteFwdOnly()),
		} {
			optest.WantError(t, m.RunAll(), "the value of x is not a plain row-major tensor, and "+reader, "give it a copy")
		}
		optest.RunAll(t, G.NewTapeMachine(sub))
		optest.WantSame(t, reader, optest.Elements(y.Value()), []float64{1, 2, 3, 4})
	}
}

func TestALaterRunLeavesARandomRootAlone(t *testing.T) {
	for _, option := range optest.TapeOptions() {
		x := optest.Input(G.NewGraph(), "x", optest.Zeros(4))
		noise, scalar := G.GaussianRandomNode(x.Graph(), x.Dtype(), 0, 1, 4), G.UniformRandomNode(x.Graph(), x.Dtype(), 0, 1)
		inner := G.UniformRandomNode(x.Graph(), x.Dtype(), 1, 2, 3)
		sum := G.Must(G.Add(G.Must(G.Add(G.Must(G.Add(x, noise)), optest.Sum(inner, nil))), scalar))
		run, kept := machineFor(t, G.Nodes{noise, sum}, option.Options...), album{}
		for i := 0; i < 3; i++ {
			run()
			kept.keep(noise.Value())
			kept.keep(scalar.Value())
		}
		kept.wantUnchanged(t, option.Name)
		if shows := inner.Value() != nil; shows != (option.Name == "TraceExec") {
			t.Errorf("%s: a random node that is not a root shows %v", option.Name, inner.Value())
		}
	}
}

func TestTheLispMachineDifferentiatesOnlyOneRoot(t *testing.T) {
	var read G.Value
	for name, c := range map[string]struct {
		second  func(w, loss *G.Node) *G.Node
		refused bool
	}{
		"a metric":           {func(w, _ *G.Node) *G.Node { return optest.Sum(G.Cube(w)) }, true},
		"a metric of a loss": {func(_, loss *G.Node) *G.Node { return G.Must(G.Sqrt(loss)) }, true},
		"a G.Read":           {func(w, _ *G.Node) *G.Node { return G.Read(optest.Sum(G.Cube(w)), &read) }, true},
		"the loss again":     {func(_, loss *G.Node) *G.Node { return loss }, false},
		"a G.Read of it":     {func(_, loss *G.Node) *G.Node { return G.Read(loss, &read) }, false},
		"a stopped metric":   {func(w, _ *G.Node) *G.Node { return G.Must(activation.StopGradient(optest.Sum(G.Cube(w)))) }, false},
		"a count":            {func(w, _ *G.Node) *G.Node { return optest.Sum(G.Gt(w, G.NewConstant(1.5), true)) }, false},
		"an input":           {func(w, _ *G.Node) *G.Node { return optest.Input(w.Graph(), "rate", G.NewF64(1)) }, false},
	} {
		w := optest.Input(G.NewGraph(), "w", optest.Dense([]float64{1, 2}))
		loss := optest.Sum(G.Square(w))
		err, want := G.NewLispMachine(subgraphOf(t, loss, c.second(w, loss))).RunAll(), []float64{2, 4}
		if c.refused {
			optest.WantError(t, err, "activation: Subgraph: ", "roots 0 and 1", "StopGradient")
			want = []float64{0, 0}
		} else {
			optest.Check(t, err)
		}
		optest.WantSame(t, name, optest.HeldGradients(t, G.Nodes{w})[0], want)
	}
}

// After an error in the forward pass, the Lisp machine starts its backward pass on a goroutine that outlives
// RunAll. That pass panics if it comes to a hook whose input has no gradient.
func TestOnlyTheLastHookIsInTheLispMachinesBackwardPass(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{1, 2}))
	var differentiated []string
	for _, n := range subgraphOf(t, optest.Sum(G.Square(x))).AllNodes() {
		if _, isADOp := n.Op().(G.ADOp); isADOp && strings.HasPrefix(n.Op().String(), "activation.Subgraph") {
			differentiated = append(differentiated, n.Op().String())
		}
	}
	if len(differentiated) != 1 || differentiated[0] != "activation.Subgraph cleanUp" {
		t.Errorf("the hooks with a DoDiff are %q, want only cleanUp", differentiated)
	}
}

func TestARefusedInputOnTheLispMachineIsOnlyAnError(t *testing.T) {
	optest.SkipUnderRace(t) // The machine's goroutine races with its caller after an error.
	for range 50 {
		transposed := optest.Counting(2, 3)
		optest.Check(t, transposed.T())
		x := optest.Input(G.NewGraph(), "x", transposed)
		optest.WantError(t, G.NewLispMachine(subgraphOf(t, optest.Sum(G.Square(x)))).RunAll(), "row-major")
		time.Sleep(time.Millisecond) // A panic on that goroutine would end the test.
	}
}
