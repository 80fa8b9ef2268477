package activation

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	xvm "gorgonia.org/gorgonia/x/vm"
	"gorgonia.org/tensor"
)

// These are the workarounds in docs/gorgonia.md. Where it is safe, a test also shows
// that its trap is still there.

func stillThere(t *testing.T, trap string, there bool) {
	t.Helper()
	if !there {
		t.Errorf("the manual's trap is gone: %s", trap)
	}
}

func counting(shape ...int) *tensor.Dense {
	values := make([]float64, product(shape))
	for i := range values {
		values[i] = float64(i)
	}
	return dense(values, shape...)
}

func TestWorkaroundsForMergedNodes(t *testing.T) {
	g := G.NewGraph()
	unnamed := func() *G.Node { return G.NewVector(g, tensor.Float64, G.WithShape(2)) }
	first, second := unnamed(), unnamed()
	stillThere(t, "unnamed inputs merge", first == second)
	stillThere(t, "constants merge", g.AddNode(G.NewConstant(float32(2))) == g.AddNode(G.NewConstant(2.0)))
	if input(g, "a", G.NewF32(2)) == input(g, "b", G.NewF64(2)) || input(g, "c", zeros(2)) == input(g, "d", zeros(2)) {
		t.Error("named inputs merge")
	}

	x := input(g, "x", counting(300))
	stillThere(t, "far slices merge", G.Must(G.Slice(x, G.S(0, 2))) == G.Must(G.Slice(x, G.S(256, 258))))
	wantSame(t, "a slice of a copy", valueOf(t, G.Must(G.Slice(G.Must(NewIdentityOp().Apply(x)), G.S(256, 258)))), []float64{256, 257})
	second = G.Must(NewIdentityOp().Apply(G.Must(NewIdentityOp().Apply(x))))
	copied, copiedAgain := G.Must(NewIdentityOp().Apply(x)), G.Must(NewIdentityOp().Apply(x))
	stillThere(t, "copies merge", copied == copiedAgain)
	wantSame(t, "a slice of a copy of a copy", valueOf(t, G.Must(G.Slice(second, G.S(0, 2)))), []float64{0, 1})
	stillThere(t, "SoftMax and LogSoftMax merge", G.Must(G.SoftMax(x)) == G.Must(G.LogSoftMax(x)))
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
	G.Must(G.Tanh(input(g, a, G.NewF64(1))))
	x := input(g, b, G.NewF64(2))
	before := len(g.AllNodes())
	G.Must(G.Tanh(x))
	stillThere(t, "a collision adds no node", len(g.AllNodes()) == before)
	wantClose(t, "Tanh of a copy", valueOf(t, G.Must(G.Tanh(G.Must(NewIdentityOp().Apply(x))))), []float64{math.Tanh(2)}, 1e-15)

	a, b = colliding(Tanh)
	g = G.NewGraph()
	total := G.Must(G.Add(G.Must(Tanh(input(g, a, G.NewF64(1)))), G.Must(Tanh(input(g, b, G.NewF64(2))))))
	wantClose(t, "our ops", valueOf(t, total), []float64{math.Tanh(1) + math.Tanh(2)}, 1e-15)
}

func TestWorkaroundForSharedMemory(t *testing.T) {
	skip := func(copied func(*G.Node) (*G.Node, error)) net {
		reshape := func(x *G.Node, shape ...int) *G.Node {
			return G.Must(copied(G.Must(G.Reshape(G.Must(copied(x)), shape))))
		}
		return func(in G.Nodes) (*G.Node, error) {
			h := G.Must(Tanh(in[0]))
			return G.Sum(G.Must(G.Sin(G.Must(G.Add(h, reshape(G.Must(GELU(reshape(h, 4))), 2, 2))))))
		}
	}
	plain, values := skip(func(x *G.Node) (*G.Node, error) { return x, nil }), []G.Value{dense([]float64{0.5, 1, -1, 0.2}, 2, 2)}
	want := plain.differences(t, values)[0]
	stillThere(t, "a skip connection over Reshape", math.Abs(plain.gradients(t, values, byHostGrad)[0][0]-want[0]) > 1e-4)
	wantClose(t, "with copies", skip(NewIdentityOp().Apply).gradients(t, values, byHostGrad)[0], want, 1e-7)
	wantClose(t, "by Grad", plain.gradients(t, values, byGrad)[0], want, 1e-7)
	wantClose(t, "by InputGrad", plain.gradientsOf(t, values)[0], want, 1e-7)
}

func TestWorkaroundForWrongFirstDerivatives(t *testing.T) {
	values := []G.Value{dense([]float64{0.5, 2})}
	for name, f := range map[string]func(*G.Node) (*G.Node, error){
		"Log2": G.Log2, "InverseSqrt": G.InverseSqrt,
		"OuterProd": func(x *G.Node) (*G.Node, error) { return G.OuterProd(x, G.Must(Tanh(x))) },
		"Dropout":   func(x *G.Node) (*G.Node, error) { return G.Dropout(G.Must(Tanh(x)), 0) },
	} {
		n := net(func(in G.Nodes) (*G.Node, error) { return f(in[0]) })
		want := n.differences(t, values)[0]
		stillThere(t, name, math.Abs(n.gradients(t, values, byHostGrad)[0][0]-want[0]) > 1e-3)
		wantClose(t, name, n.gradients(t, values, byGrad)[0], want, 1e-7)
	}
}

func TestWorkaroundsForWrongValues(t *testing.T) {
	x := input(G.NewGraph(), "x", counting(2, 2, 3, 2))
	want := []float64{6, 9, 24, 27, 42, 45, 60, 63}
	stillThere(t, "Sum along axis 2", !slices.Equal(valueOf(t, G.Must(G.Sum(x, 2))), want))
	x = input(G.NewGraph(), "x", counting(2, 2, 3, 2))
	wantSame(t, "Sum in 3-D", valueOf(t, G.Must(G.Sum(G.Must(G.Reshape(x, tensor.Shape{4, 3, 2})), 1))), want)

	x = input(G.NewGraph(), "x", counting(1, 1, 2, 6))
	want = []float64{3.5, 5.5, 7.5}
	stillThere(t, "AveragePool2D", !slices.Equal(valueOf(t, G.Must(G.AveragePool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))), want))
	quarters := input(x.Graph(), "quarters", dense(repeat(0.25, 4), 1, 1, 2, 2))
	wantSame(t, "a constant filter", valueOf(t, G.Must(G.Conv2d(x, quarters, tensor.Shape{2, 2}, nil, []int{2, 2}, nil))), want)

	x = input(G.NewGraph(), "x", dense([]float32{0, 100, 100, 0}, 2, 2))
	stock := valueOf(t, G.Must(G.SoftMax(x)))[2]
	stillThere(t, "SoftMax", math.IsNaN(stock) || stock < 0.5) // NaN on amd64, and about 0 on arm64
	wantClose(t, "our Softmax", valueOf(t, G.Must(Softmax(x, 1))), []float64{0, 1, 1, 0}, 1e-30)

	lookup := G.Must(G.ByIndices(x, input(x.Graph(), "padding", ints([]int{0, -1})), 0))
	stillThere(t, "a negative index", caught(func() error { _, err := truthful(lookup, map[*G.Node]G.Value{}); return err }) != nil)

	at := G.Must(G.At(x, 0, 1))
	runAll(t, G.NewTapeMachine(x.Graph().SubgraphRoots(at)))
	stillThere(t, "At", at.Value() == nil)
	wantSame(t, "Slice", valueOf(t, G.Must(G.Slice(x, G.S(0), G.S(1)))), []float64{100})
}

func TestWorkaroundsForTheMachines(t *testing.T) {
	g := G.NewGraph()
	x, w := input(g, "x", dense([]float64{1, 2})), input(g, "w", dense([]float64{3, 4}))
	cost := sum(NewIdentityOp().ApplyGate(x, w))
	grads, err := G.Grad(cost, w)
	check(t, err)
	part := g.SubgraphRoots(grads...)
	if len(part.AllNodes()) >= len(g.AllNodes()) {
		t.Error("SubgraphRoots prunes nothing")
	}
	m := G.NewTapeMachine(part, G.BindDualValues(w))
	step := func() *tensor.Dense {
		m.Reset()
		check(t, m.RunAll())
		grad, err := w.Grad()
		check(t, err)
		return grad.(*tensor.Dense)
	}
	step()
	grad := step()
	stillThere(t, "gradients add up", slices.Equal(grad.Float64s(), []float64{2, 4}))
	grad.Zero()
	wantSame(t, "after Zero", elements(step()), []float64{1, 2})

	// Momentum's second step is longer than its first, if it remembers.
	w = input(G.NewGraph(), "w", zeros(1))
	_, err = G.Grad(sum(NewIdentityOp().Apply(w)), w)
	check(t, err)
	m, solver := G.NewTapeMachine(w.Graph(), G.BindDualValues(w)), G.NewMomentum(G.WithLearnRate(1), G.WithMomentum(0.5))
	for i := 0; i < 2; i++ {
		step()
		check(t, solver.Step([]G.ValueGrad{w}))
	}
	wantSame(t, "two steps of Momentum", elements(w.Value()), []float64{-2.5})

	var read G.Value
	h := G.Must(ReLU(input(G.NewGraph(), "x", dense([]float64{1, 2}))))
	G.Read(h, &read)
	G.Must(G.Neg(h))
	runAll(t, G.NewTapeMachine(h.Graph()))
	wantSame(t, "what Read keeps", elements(read), []float64{1, 2})

	tapeOnly := net(func(in G.Nodes) (*G.Node, error) { return G.ApplyOp(struct{ G.SDOp }{NewIdentityOp()}, in[0]) })
	values := randomValues([]int{2})
	stillThere(t, "no ADOp", tapeOnly.gradients(t, values, byLispMachine)[0][0] == 0)
	wantClose(t, "the tape machine", tapeOnly.gradients(t, values, byHostGrad)[0], tapeOnly.differences(t, values)[0], 1e-7)

	h = G.Must(ReLU(input(G.NewGraph(), "x", dense([]float64{-1, 2}))))
	concurrent := xvm.NewMachine(h.Graph())
	defer concurrent.Close()
	check(t, concurrent.Run(context.Background()))
	wantSame(t, "x/vm", elements(concurrent.GetResult(h.ID())), []float64{0, 2})
}

func TestWorkaroundsForValues(t *testing.T) {
	x := placeholders([]int{2, 3})[0]
	stillThere(t, "Let checks the shape", G.Let(x, zeros(3, 2)) != nil)
	y := G.NewVector(x.Graph(), tensor.Float64, G.WithShape(3), G.WithName("y"), G.WithValue(zeros(4)))
	G.Must(PReLU(x, y))
	wantError(t, G.NewTapeMachine(x.Graph()).RunAll(), "activation: PReLU: alpha has shape (4)")
	stillThere(t, "Let takes a column for a vector", G.Let(placeholders([]int{3})[0], zeros(3, 1)) == nil)

	matrix := counting(2, 3)
	check(t, matrix.T())
	view, err := matrix.Slice(G.S(1, 3))
	check(t, err)
	wantSame(t, "a contiguous copy", do(t, NewIdentityOp(), view.(*tensor.Dense)), []float64{1, 4, 2, 5})
	if zeros(0, 4).Size() != 0 || slices.Equal(tensor.Shape{2}, tensor.Shape{2, 1}) {
		t.Error("Size and slices.Equal do not tell these apart")
	}
	stillThere(t, "Shape.Eq", tensor.Shape{2}.Eq(tensor.Shape{2, 1}))
}
