package backprop_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	xvm "gorgonia.org/gorgonia/x/vm"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// These are the workarounds in docs/gorgonia.md. Where it is safe, a test also shows
// that its trap is still there.

func stillThere(t *testing.T, trap string, there bool) {
	t.Helper()
	if !there {
		t.Errorf("the manual's trap is gone: %s", trap)
	}
}

func TestWorkaroundsForMergedNodes(t *testing.T) {
	g := G.NewGraph()
	unnamed := func() *G.Node { return G.NewVector(g, tensor.Float64, G.WithShape(2)) }
	first, second := unnamed(), unnamed()
	stillThere(t, "unnamed inputs merge", first == second)
	stillThere(t, "constants merge", g.AddNode(G.NewConstant(float32(2))) == g.AddNode(G.NewConstant(2.0)))
	if optest.Input(g, "a", G.NewF32(2)) == optest.Input(g, "b", G.NewF64(2)) || optest.Input(g, "c", optest.Zeros(2)) == optest.Input(g, "d", optest.Zeros(2)) {
		t.Error("named inputs merge")
	}

	x := optest.Input(g, "x", optest.Counting(300))
	stillThere(t, "far slices merge", G.Must(G.Slice(x, G.S(0, 2))) == G.Must(G.Slice(x, G.S(256, 258))))
	optest.WantSame(t, "a slice of a copy", optest.ValueOf(t, G.Must(G.Slice(G.Must(activation.NewIdentityOp().Apply(x)), G.S(256, 258)))), []float64{256, 257})
	second = G.Must(activation.NewIdentityOp().Apply(G.Must(activation.NewIdentityOp().Apply(x))))
	copied, copiedAgain := G.Must(activation.NewIdentityOp().Apply(x)), G.Must(activation.NewIdentityOp().Apply(x))
	stillThere(t, "copies merge", copied == copiedAgain)
	optest.WantSame(t, "a slice of a copy of a copy", optest.ValueOf(t, G.Must(G.Slice(second, G.S(0, 2)))), []float64{0, 1})
	stillThere(t, "SoftMax and LogSoftMax merge", G.Must(G.SoftMax(x)) == G.Must(G.LogSoftMax(x)))
	stillThere(t, "Dropouts merge", G.Must(G.Dropout(x, 0.1)) == G.Must(G.Dropout(x, 0.9)))
	if G.Must(G.Dropout(x, 0.1)) == G.Must(G.Dropout(copied, 0.9)) {
		t.Error("the Dropout of a copy merges")
	}
}

// colliding returns the names of two inputs whose results of f have one hash.
func colliding(f func(*G.Node) (*G.Node, error)) (a, b string) {
	seen := map[uint32]*G.Node{}
	for i := 0; ; i++ {
		x := G.NewScalar(G.NewGraph(), tensor.Float64, G.WithName(fmt.Sprint(i)))
		hash := G.Must(f(x)).Hashcode()
		if twin := seen[hash]; twin != nil && twin.Hashcode() != x.Hashcode() {
			return twin.Name(), x.Name()
		}
		seen[hash] = x
	}
}

func TestWorkaroundForCollidingHashes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	a, b := colliding(G.Tanh)
	g := G.NewGraph()
	G.Must(G.Tanh(optest.Input(g, a, G.NewF64(1))))
	x := optest.Input(g, b, G.NewF64(2))
	before := len(g.AllNodes())
	G.Must(G.Tanh(x))
	stillThere(t, "a collision adds no node", len(g.AllNodes()) == before)
	optest.WantClose(t, "Tanh of a copy", optest.ValueOf(t, G.Must(G.Tanh(G.Must(activation.NewIdentityOp().Apply(x))))), []float64{math.Tanh(2)}, 1e-15)

	a, b = colliding(activation.Tanh)
	g = G.NewGraph()
	total := G.Must(G.Add(G.Must(activation.Tanh(optest.Input(g, a, G.NewF64(1)))), G.Must(activation.Tanh(optest.Input(g, b, G.NewF64(2))))))
	optest.WantClose(t, "our ops", optest.ValueOf(t, total), []float64{math.Tanh(1) + math.Tanh(2)}, 1e-15)
}

func TestWorkaroundForSharedMemory(t *testing.T) {
	skip := func(copied func(*G.Node) (*G.Node, error)) optest.Net {
		reshape := func(x *G.Node, shape ...int) *G.Node {
			return G.Must(copied(G.Must(G.Reshape(G.Must(copied(x)), shape))))
		}
		return func(in G.Nodes) (*G.Node, error) {
			h := G.Must(activation.Tanh(in[0]))
			return G.Sum(G.Must(G.Sin(G.Must(G.Add(h, reshape(G.Must(activation.GELU(reshape(h, 4))), 2, 2))))))
		}
	}
	plain, values := skip(func(x *G.Node) (*G.Node, error) { return x, nil }), []G.Value{optest.Dense([]float64{0.5, 1, -1, 0.2}, 2, 2)}
	want := plain.Differences(t, values)[0]
	stillThere(t, "a skip connection over Reshape", math.Abs(plain.Gradients(t, values, optest.ByStockGrad)[0][0]-want[0]) > 1e-4)
	optest.WantClose(t, "with copies", skip(activation.NewIdentityOp().Apply).Gradients(t, values, optest.ByStockGrad)[0], want, 1e-7)
	optest.WantClose(t, "by Grad", plain.Gradients(t, values, optest.ByGrad)[0], want, 1e-7)
	optest.WantClose(t, "by InputGrad", plain.GradientsOf(t, values)[0], want, 1e-7)
}

func TestWorkaroundForWrongFirstDerivatives(t *testing.T) {
	values := []G.Value{optest.Dense([]float64{0.5, 2})}
	for name, f := range map[string]func(*G.Node) (*G.Node, error){
		"Log2": G.Log2, "InverseSqrt": G.InverseSqrt,
		"OuterProd": func(x *G.Node) (*G.Node, error) { return G.OuterProd(x, G.Must(activation.Tanh(x))) },
		"Dropout":   func(x *G.Node) (*G.Node, error) { return G.Dropout(G.Must(activation.Tanh(x)), 0) },
	} {
		n := optest.Net(func(in G.Nodes) (*G.Node, error) { return f(in[0]) })
		want := n.Differences(t, values)[0]
		stillThere(t, name, math.Abs(n.Gradients(t, values, optest.ByStockGrad)[0][0]-want[0]) > 1e-3)
		optest.WantClose(t, name, n.Gradients(t, values, optest.ByGrad)[0], want, 1e-7)
	}
}

func TestWorkaroundsForWrongValues(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Counting(2, 2, 3, 2))
	want := []float64{6, 9, 24, 27, 42, 45, 60, 63}
	stillThere(t, "Sum along axis 2", !slices.Equal(optest.ValueOf(t, G.Must(G.Sum(x, 2))), want))
	x = optest.Input(G.NewGraph(), "x", optest.Counting(2, 2, 3, 2))
	optest.WantSame(t, "Sum in 3-D", optest.ValueOf(t, G.Must(G.Sum(G.Must(G.Reshape(x, tensor.Shape{4, 3, 2})), 1))), want)

	x = optest.Input(G.NewGraph(), "x", optest.Counting(1, 1, 2, 6))
	want = []float64{3.5, 5.5, 7.5}
	stillThere(t, "AveragePool2D", !slices.Equal(optest.ValueOf(t, G.Must(G.AveragePool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))), want))
	quarters := optest.Input(x.Graph(), "quarters", optest.Dense(optest.Repeat(0.25, 4), 1, 1, 2, 2))
	optest.WantSame(t, "a constant filter", optest.ValueOf(t, G.Must(G.Conv2d(x, quarters, tensor.Shape{2, 2}, nil, []int{2, 2}, nil))), want)

	x = optest.Input(G.NewGraph(), "x", optest.Dense([]float32{0, 100, 100, 0}, 2, 2))
	stock := optest.ValueOf(t, G.Must(G.SoftMax(x)))[2]
	stillThere(t, "SoftMax", math.IsNaN(stock) || stock < 0.5) // NaN on amd64, and about 0 on arm64
	optest.WantClose(t, "our Softmax", optest.ValueOf(t, G.Must(activation.Softmax(x, 1))), []float64{0, 1, 1, 0}, 1e-30)

	lookup := G.Must(G.ByIndices(x, optest.Input(x.Graph(), "padding", optest.Ints([]int{0, -1})), 0))
	stillThere(t, "a negative index", caught(func() error { _, err := optest.EvaluateOpByOp(lookup, map[*G.Node]G.Value{}); return err }) != nil)

	at := G.Must(G.At(x, 0, 1))
	optest.RunAll(t, G.NewTapeMachine(x.Graph().SubgraphRoots(at)))
	stillThere(t, "At", at.Value() == nil)
	optest.WantSame(t, "Slice", optest.ValueOf(t, G.Must(G.Slice(x, G.S(0), G.S(1)))), []float64{100})
}

func TestWorkaroundsForTheMachines(t *testing.T) {
	g := G.NewGraph()
	x, w := optest.Input(g, "x", optest.Dense([]float64{1, 2})), optest.Input(g, "w", optest.Dense([]float64{3, 4}))
	cost := optest.Sum(activation.NewIdentityOp().ApplyGate(x, w))
	grads, err := G.Grad(cost, w)
	optest.Check(t, err)
	part := g.SubgraphRoots(grads...)
	if len(part.AllNodes()) >= len(g.AllNodes()) {
		t.Error("SubgraphRoots prunes nothing")
	}
	m := G.NewTapeMachine(part, G.BindDualValues(w))
	step := func() *tensor.Dense {
		m.Reset()
		optest.Check(t, m.RunAll())
		grad, err := w.Grad()
		optest.Check(t, err)
		return grad.(*tensor.Dense)
	}
	step()
	grad := step()
	stillThere(t, "gradients add up", slices.Equal(grad.Float64s(), []float64{2, 4}))
	grad.Zero()
	optest.WantSame(t, "after Zero", optest.Elements(step()), []float64{1, 2})

	// Momentum's second step is longer than its first, if it remembers.
	w = optest.Input(G.NewGraph(), "w", optest.Zeros(1))
	_, err = G.Grad(optest.Sum(activation.NewIdentityOp().Apply(w)), w)
	optest.Check(t, err)
	m, solver := G.NewTapeMachine(w.Graph(), G.BindDualValues(w)), G.NewMomentum(G.WithLearnRate(1), G.WithMomentum(0.5))
	for i := 0; i < 2; i++ {
		step()
		optest.Check(t, solver.Step([]G.ValueGrad{w}))
	}
	optest.WantSame(t, "two steps of Momentum", optest.Elements(w.Value()), []float64{-2.5})

	var read G.Value
	h := G.Must(activation.ReLU(optest.Input(G.NewGraph(), "x", optest.Dense([]float64{1, 2}))))
	G.Read(h, &read)
	G.Must(G.Neg(h))
	optest.RunAll(t, G.NewTapeMachine(h.Graph()))
	optest.WantSame(t, "what Read keeps", optest.Elements(read), []float64{1, 2})

	tapeOnly := optest.Net(func(in G.Nodes) (*G.Node, error) {
		return G.ApplyOp(struct{ G.SDOp }{activation.NewIdentityOp()}, in[0])
	})
	values := optest.RandomValues([]int{2})
	stillThere(t, "no ADOp", tapeOnly.Gradients(t, values, optest.ByLispMachine)[0][0] == 0)
	optest.WantClose(t, "the tape machine", tapeOnly.Gradients(t, values, optest.ByStockGrad)[0], tapeOnly.Differences(t, values)[0], 1e-7)

	h = G.Must(activation.ReLU(optest.Input(G.NewGraph(), "x", optest.Dense([]float64{-1, 2}))))
	concurrent := xvm.NewMachine(h.Graph())
	defer concurrent.Close()
	optest.Check(t, concurrent.Run(context.Background()))
	optest.WantSame(t, "x/vm", optest.Elements(concurrent.GetResult(h.ID())), []float64{0, 2})
}

func TestWorkaroundsForValues(t *testing.T) {
	x := optest.Placeholders([]int{2, 3})[0]
	stillThere(t, "Let checks the shape", G.Let(x, optest.Zeros(3, 2)) != nil)
	y := G.NewVector(x.Graph(), tensor.Float64, G.WithShape(3), G.WithName("y"), G.WithValue(optest.Zeros(4)))
	G.Must(activation.PReLU(x, y))
	optest.WantError(t, G.NewTapeMachine(x.Graph()).RunAll(), "activation: PReLU: alpha has shape (4)")
	stillThere(t, "Let takes a column for a vector", G.Let(optest.Placeholders([]int{3})[0], optest.Zeros(3, 1)) == nil)

	matrix := optest.Counting(2, 3)
	optest.Check(t, matrix.T())
	view, err := matrix.Slice(G.S(1, 3))
	optest.Check(t, err)
	optest.WantSame(t, "a contiguous copy", optest.Do(t, activation.NewIdentityOp(), view.(*tensor.Dense)), []float64{1, 4, 2, 5})
	if optest.Zeros(0, 4).Size() != 0 || slices.Equal(tensor.Shape{2}, tensor.Shape{2, 1}) {
		t.Error("Size and slices.Equal do not tell these apart")
	}
	stillThere(t, "Shape.Eq", tensor.Shape{2}.Eq(tensor.Shape{2, 1}))
}
