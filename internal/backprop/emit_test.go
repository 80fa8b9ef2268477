package backprop_test

import (
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/optest"
)

// The op that computes the gradient of a gate's value takes the gate first, and the upstream gradient
// second.
func TestAnOpWritesOnlyOverTheInputThatItNames(t *testing.T) {
	in := optest.Placeholders([]int{2}, []int{2})
	_, err := activation.Grad(optest.Sum(activation.NewReLUOp().ApplyGate(in[0], in[1])), in[1])
	optest.Check(t, err)
	nodes := in[0].Graph().AllNodes()
	at := slices.IndexFunc(nodes, func(n *G.Node) bool {
		return n.Op() != nil && optest.Name(n.Op()) == "ReLUGate" && n.Op().OverwritesInput() == 1
	})
	if at < 0 {
		t.Fatal("no node writes over its second input")
	}
	op := nodes[at].Op().(optest.Runner)
	for name, run := range map[string]func(gate, upstream G.Value) (G.Value, error){
		"UnsafeDo":      func(gate, upstream G.Value) (G.Value, error) { return op.UnsafeDo(gate, upstream) },
		"UsePreallocDo": func(gate, upstream G.Value) (G.Value, error) { return op.UsePreallocDo(upstream, gate, upstream) },
	} {
		gate, upstream := optest.Dense([]float64{-1, 2}), optest.Dense([]float64{3, 4})
		result, err := run(gate, upstream)
		optest.Check(t, err)
		optest.WantSame(t, name+", the gate", optest.Elements(gate), []float64{-1, 2})
		optest.WantSame(t, name+", the upstream's memory", optest.Elements(upstream), []float64{0, 8})
		if result == G.Value(upstream) || result.Uintptr() != upstream.Uintptr() {
			t.Errorf("%s: want a header of its own on the upstream's memory", name)
		}
	}
}

func TestOnlyTheLastWeightWritesOverACommonGradient(t *testing.T) {
	in := optest.Placeholders([]int{3}, []int{3})
	grads, err := activation.Grad(optest.Sum(activation.Tanh(G.Must(G.Add(in[0], in[1])))), in...)
	optest.Check(t, err)
	if engine.Children(grads[0])[0] != engine.Children(grads[1])[0] {
		t.Fatal("the two weights do not share a gradient")
	}
	if first, last := grads[0].Op().OverwritesInput(), grads[1].Op().OverwritesInput(); first != -1 || last != 0 {
		t.Errorf("they write over the inputs %d and %d, want none and then 0", first, last)
	}
}

func TestGradientsAreFusedOnlyIfBothAreNeeded(t *testing.T) {
	for _, wanted := range [][]int{{0}, {1}, {0, 1}} {
		in := optest.Placeholders([]int{2, 3}, []int{3})
		var weights G.Nodes
		for _, i := range wanted {
			weights = append(weights, in[i])
		}
		_, err := activation.Grad(optest.Sum(activation.PReLU(in[0], in[1])), weights...)
		optest.Check(t, err)
		fused := slices.ContainsFunc(in[0].Graph().AllNodes(), func(n *G.Node) bool { return strings.Contains(n.Name(), "WithTotals") })
		if fused != (len(wanted) == 2) {
			t.Errorf("for the inputs %v, fused is %v", wanted, fused)
		}
	}
}

// An op may mix float32 and float64 inputs, and its gradients then convert between the two.
func TestAnOpDoesNotWriteOverAnInputOfAnotherDtype(t *testing.T) {
	for _, gate := range []G.Value{optest.Zeros(2), optest.Dense([]float32{0, 0})} {
		in := optest.InputsOf([]G.Value{gate, optest.Zeros(2), optest.Zeros(2)})
		target := G.Must(activation.NewReLUOp().ApplyGate(in[0], in[1]))
		_, err := activation.Grad(optest.Sum(activation.SigmoidCrossEntropy(in[2], target)), in...)
		optest.Check(t, err)
		overwrites := 0
		for _, n := range in[0].Graph().AllNodes() {
			if engine.OpOf(n.Op()) == nil || n.Op().OverwritesInput() < 0 {
				continue
			}
			overwrites++
			if input := engine.Children(n)[n.Op().OverwritesInput()]; input.Dtype() != n.Dtype() {
				t.Errorf("%v is %v, and writes over an input of %v", n.Op(), n.Dtype(), input.Dtype())
			}
		}
		if overwrites == 0 {
			t.Error("no node writes over an input")
		}
	}
}

// Solvers zero a gradient after they use it, so two weights must not get the same node.
func TestSymDiffDoesNotReturnTheUpstreamGradientItself(t *testing.T) {
	in := optest.Placeholders([]int{2}, []int{2}, []int{2})
	y := G.Must(activation.StraightThrough(in[0], in[1]))
	grads, err := y.Op().(G.SDOp).SymDiff(in[:2], y, in[2])
	optest.Check(t, err)
	if grads[1] == in[2] {
		t.Error("the surrogate's gradient is the upstream gradient's own node")
	}
}
