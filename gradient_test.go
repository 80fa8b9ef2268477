package activation

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

func randomValues(shapes ...[]int) (values []G.Value) {
	rng := seeded()
	for _, shape := range shapes {
		data := normals[float64](rng, product(shape))
		for i := range data {
			data[i] *= 2
		}
		if len(shape) == 0 {
			values = append(values, G.NewF64(-math.Abs(data[0])))
		} else {
			values = append(values, dense(data, shape...))
		}
	}
	return values
}

// checkGradients holds both machines to finite differences, and to each other.
func checkGradients(t *testing.T, name string, n net, shapes ...[]int) {
	t.Helper()
	values := randomValues(shapes...)
	tape, lisp := n.gradients(t, values, byHostGrad), n.gradients(t, values, byLispMachine)
	for i, want := range n.differences(t, values) {
		wantClose(t, fmt.Sprint(name, ", tape machine, input ", i), tape[i], want, 1e-6)
		wantClose(t, fmt.Sprint(name, ", Lisp machine, input ", i), lisp[i], tape[i], 1e-14)
	}
}

func netOf(o G.Op) net {
	return func(in G.Nodes) (*G.Node, error) { return G.ApplyOp(o, slices.Clone(in)...) }
}

// inner returns the net whose result is the gradient of a weighted sum of n's, by one input.
func (n net) inner(by int) net {
	return func(in G.Nodes) (*G.Node, error) {
		y, err := n(in)
		if err != nil {
			return nil, err
		}
		// Squaring makes the incoming gradient depend on the inputs too.
		return InputGrad(G.Must(G.Sum(G.Must(G.Square(G.Must(G.Sin(y)))))), in[by])
	}
}

// checkOrders is checkGradients for the first three orders, mixed ones included.
func checkOrders(t *testing.T, name string, n net, shapes ...[]int) {
	t.Helper()
	checkGradients(t, name, n, shapes...)
	for by := range shapes {
		for order, deeper := range []net{n.inner(by), n.inner(by).inner(len(shapes) - 1 - by)}[:either(testing.Short(), 1, 2)] {
			values := randomValues(shapes...)
			tape := deeper.gradients(t, values, byHostGrad)
			for i, want := range deeper.differences(t, values) {
				wantClose(t, fmt.Sprint(name, ", order ", order+2, " by input ", by, ", input ", i), tape[i], want, 2e-5)
			}
		}
	}
}

// checkGradientOps holds the op of each input's gradient to finite differences, on both machines.
func checkGradientOps(t *testing.T, n net, shapes ...[]int) {
	t.Helper()
	in := placeholders(shapes...)
	y := G.Must(n(in))
	for i := range in {
		grad, children := gradOf(y, in, i)
		var shapes [][]int
		for _, child := range children {
			shapes = append(shapes, child.Shape())
		}
		checkGradients(t, grad.Op().String(), netOf(grad.Op()), shapes...)
	}
}

func TestGradients(t *testing.T) {
	x := []int{2, 3, 2}
	for _, r := range table[float64]() {
		if scale := math.Abs(r.scale); scale > 100 || scale != 0 && scale < 0.01 || math.Abs(r.limits[0]) == 1e30 {
			continue // too steep or too flat for differences
		}
		checkGradients(t, r.op.String(), netOf(r.op), x)
		checkGradients(t, r.op.Grad().String(), netOf(r.op.Grad()), x, x)
	}
	for _, r := range defaults[float64]() {
		checkGradients(t, "scalar "+r.op.String(), netOf(r.op), nil)
		checkGradients(t, "padded "+r.op.Grad().String(), netOf(r.op.Grad()), []int{3, 1}, []int{3})
		checkGradients(t, "fanned-out "+r.op.String(), func(in G.Nodes) (*G.Node, error) {
			y := G.Must(r.graph(G.Must(Softsign(in[0]))))
			return G.HadamardProd(G.Must(G.Add(G.Must(Softplus(y)), G.Must(Tanh(in[0])))), y)
		}, []int{2, 3})
	}
}

func TestBiasGradients(t *testing.T) {
	x := []int{2, 2, 3, 2} // stock Sum is wrong along axis 2 of this shape
	for i, r := range defaults[float64]() {
		for axis := -1; axis < 3; axis++ {
			if testing.Short() && axis != i%4-1 {
				continue
			}
			bias := []int{1, x[(axis+4)%4], 1}
			checkGradients(t, fmt.Sprint(r.op, " with a bias along ", axis), func(in G.Nodes) (*G.Node, error) {
				return r.op.ApplyBias(in[0], in[1], axis)
			}, x, bias)
		}
		withBias := func(in G.Nodes) (*G.Node, error) { return r.op.ApplyBias(in[0], in[1], 1) }
		checkGradientOps(t, withBias, []int{2, 3}, []int{3})
		if r.bounds == usual && r.limits[3] != inf && i%3 == 0 {
			checkOrders(t, fmt.Sprint(r.op, " with a bias"), withBias, []int{2, 2}, []int{2})
		}
	}
}

func TestGateGradients(t *testing.T) {
	x := []int{2, 2}
	for _, r := range defaults[float64]() {
		gate := net(func(in G.Nodes) (*G.Node, error) { return r.op.ApplyGate(in[0], in[1]) })
		checkGradients(t, fmt.Sprint(r.op, " as a gate"), gate, x, x)
		checkGradientOps(t, gate, x, x)
		checkGradients(t, fmt.Sprint(r.op, " as its own gate"), func(in G.Nodes) (*G.Node, error) { return gate(G.Nodes{in[0], in[0]}) }, x)
	}
	checkOrders(t, "SwiGLU", func(in G.Nodes) (*G.Node, error) { return NewSiLUOp().ApplyGate(in[0], in[1]) }, x, x)
}

func TestPReLUGradients(t *testing.T) {
	x := []int{2, 2, 3, 2}
	for _, c := range []struct {
		op       PReLUOp
		x, slope []int
	}{
		{NewPReLUOp(), []int{4, 3}, []int{1, 3}},
		{NewPReLUOp(), []int{4, 3}, nil},
		{NewPReLUOp(), nil, nil},
		{NewPReLUOp(2, 3), x, []int{2, 1, 1}},
		{NewPReLUOp(1, -2), x, []int{2}},
		{NewPReLUOp(2), x, []int{4}},
		{NewBroadcastPReLUOp(), x, []int{2, 1, 3, 1}},
	} {
		name := fmt.Sprint(c.op, " on ", c.x)
		checkGradients(t, name, netOf(c.op), c.x, c.slope)
		checkGradients(t, "dx of "+name, netOf(c.op.Grad()), c.x, c.x, c.slope)
		checkGradients(t, "dalpha of "+name, netOf(c.op.SlopeGrad()), c.x, c.x, c.slope)
		checkGradientOps(t, netOf(c.op.Grad()), c.x, c.x, c.slope)
		checkGradientOps(t, netOf(c.op.SlopeGrad()), c.x, c.x, c.slope)
	}
	checkOrders(t, "PReLU", netOf(NewPReLUOp()), []int{3, 2}, []int{2})
	checkGradients(t, "PReLU(x, x)", func(in G.Nodes) (*G.Node, error) { return PReLU(in[0], in[0]) }, []int{7})
}

func TestMixedDtypeGradients(t *testing.T) {
	n := netOf(NewPReLUOp().Grad())
	values := randomValues([]int{4, 3}, []int{4, 3}, []int{3})
	want := n.differences(t, values)
	for narrowed, v := range values {
		mixed := slices.Clone(values)
		mixed[narrowed] = dense(convert[float32](elements(v)), v.Shape()...)
		for _, by := range []differentiator{byHostGrad, byGrad, byLispMachine} {
			for i, got := range n.gradients(t, mixed, by) {
				wantClose(t, fmt.Sprint("input ", i, " with input ", narrowed, " as float32"), got, want[i], 1e-5)
			}
		}
	}
}

func TestDoDiffAddsByStrides(t *testing.T) {
	g, v := G.NewGraph(), dense([]float64{1, -1, -1, -1, 1, -1}, 2, 3)
	check(t, v.T())
	x := input(g, "x", v)
	G.Must(G.Sum(G.Must(G.Add(G.Must(LeakyReLU(x, 2)), G.Must(LeakyReLU(x, 3))))))
	runAll(t, G.NewLispMachine(g))
	grad, err := x.Grad()
	check(t, err)
	wantSame(t, "dx, in x's memory order", elements(grad), []float64{2, 5, 5, 5, 2, 5})
}

// The net is x → layer(x·w1, b1) → ·w2 + b2, and the cost is the squared norm of
// its gradient in x.
func TestGradientPenalty(t *testing.T) {
	penalty := func(layer func(xw, b1 *G.Node, rest G.Nodes) (*G.Node, error)) net {
		return func(in G.Nodes) (*G.Node, error) {
			h := G.Must(layer(G.Must(G.Mul(in[0], in[1])), in[2], in[5:]))
			out := G.Must(G.BroadcastAdd(G.Must(G.Mul(h, in[3])), in[4], nil, []byte{0}))
			dx, err := InputGrad(G.Must(G.Sum(out)), in[0])
			if err != nil {
				return nil, err
			}
			return G.Sum(G.Must(G.Square(dx)))
		}
	}
	run := func(name string, n net, more ...[]int) {
		values := randomValues(append([][]int{{3, 2}, {2, 4}, {1, 4}, {4, 2}, {1, 2}}, more...)...)
		got := n.gradients(t, values, byHostGrad)
		for i, want := range n.differences(t, values) {
			wantClose(t, fmt.Sprint(name, ", input ", i), got[i], want, 1e-5)
		}
	}
	add := func(xw, b *G.Node) *G.Node { return G.Must(G.BroadcastAdd(xw, b, nil, []byte{0})) }
	rows := defaults[float64]()
	for _, r := range rows[:max(3, effort(len(rows)))] {
		if r.limits[3] == inf { // too steep for differences, through two layers
			continue
		}
		run(r.op.String(), penalty(func(xw, b *G.Node, _ G.Nodes) (*G.Node, error) { return r.graph(add(xw, b)) }))
		run("fused "+r.op.String(), penalty(func(xw, b *G.Node, _ G.Nodes) (*G.Node, error) { return r.op.ApplyBias(xw, b, 1) }))
	}
	run("PReLU", penalty(func(xw, b *G.Node, rest G.Nodes) (*G.Node, error) { return PReLU(add(xw, b), rest[0]) }), []int{4})
}

func TestNewSlope(t *testing.T) {
	g := G.NewGraph()
	x := input(g, "x", tensor.NewDense(tensor.Float32, tensor.Shape{2, 3, 4, 5}))
	for name, c := range map[string]struct{ axes, want []int }{
		"each":    {nil, []int{3, 4, 5}},
		"channel": {[]int{2, -1, 0, 2}, []int{3}},
		"one":     {[]int{1, 2, 3}, []int{1}},
	} {
		slope, err := NewSlope(x, name, 0.25, c.axes...)
		check(t, err)
		if !slices.Equal(slope.Shape(), c.want) || slope.Dtype() != tensor.Float32 || !slope.IsVar() {
			t.Errorf("%s: got %v of shape %v, want %v", name, slope, slope.Shape(), c.want)
		}
		wantSame(t, name, elements(slope.Value()), repeat(0.25, product(c.want)))
		_, err = PReLU(x, slope, c.axes...)
		check(t, err)
	}
	for _, c := range []struct {
		name string
		init float64
		axis int
		says string
	}{
		{"", 0, 0, "the name is empty"},
		{"x", 0, 0, `the name "x" is taken`},
		{"new", nan, 0, "init is NaN"},
		{"new", 0, 4, "axis 4 is out of range"},
	} {
		_, err := NewSlope(x, c.name, c.init, c.axis)
		wantError(t, err, "activation: NewSlope: "+c.says)
	}
	_, err := NewSlope(G.NewTensor(g, tensor.Float32, 4, G.WithShape(2, 64, 224, 224), G.WithName("maps")), "for each pixel", 0)
	check(t, err)
	const huge = math.MaxInt/4 + 1
	for _, shape := range [][]int{{2, huge}, {2, 1 << 20, 1 << 20}, {2, huge, huge}, {2, 0, huge, huge}} {
		_, err := NewSlope(G.NewTensor(g, tensor.Float32, len(shape), G.WithShape(shape...), G.WithName("huge")), "new", 0)
		wantError(t, err, "activation: NewSlope: the slope would have shape")
	}
}

func TestSizeOfIsAScalar(t *testing.T) {
	g := G.NewGraph()
	y := G.Must(ReLU6(G.Must(G.SizeOf(0, input(g, "x", zeros(9, 2))))))
	runAll(t, G.NewTapeMachine(g))
	wantSame(t, "ReLU6(9)", elements(y.Value()), []float64{6})
}

func TestReshapedInputSurvives(t *testing.T) {
	checkGradients(t, "a reshape beside its input", func(in G.Nodes) (*G.Node, error) {
		h := G.Must(Tanh(in[0]))
		flat := G.Must(Softplus(G.Must(G.Reshape(h, tensor.Shape{6}))))
		return G.Mul(G.Must(G.Sum(flat)), G.Must(SiLU(in[0])))
	}, []int{2, 3})
}

func TestManyMachinesShareOps(t *testing.T) {
	prelu, softplus := NewPReLUOp(), NewSoftplusOp(2)
	n := net(func(in G.Nodes) (*G.Node, error) {
		return softplus.ApplyBias(G.Must(prelu.Apply(in[0], in[1])), in[1], 1)
	})
	cost, in := n.build(t, randomValues([]int{40, 5}, []int{5}))
	_, err := G.Grad(cost, in...)
	check(t, err)

	graphs, machines := make([]*G.ExprGraph, 8), make([]G.VM, 8)
	for i := range graphs {
		graphs[i] = cost.Graph().Clone().(*G.ExprGraph)
		machines[i] = G.NewTapeMachine(graphs[i])
	}
	var wg sync.WaitGroup
	for _, m := range machines {
		wg.Add(1)
		go func(m G.VM) {
			defer wg.Done()
			for step := 0; step < 20; step++ {
				m.Reset()
				if err := m.RunAll(); err != nil {
					t.Error(err)
				}
			}
		}(m)
	}
	wg.Wait()

	runAll(t, G.NewTapeMachine(cost.Graph()))
	want := in[1].Deriv()
	for _, g := range graphs {
		wantSame(t, "a clone's gradient", elements(g.Node(want.ID()).(*G.Node).Value()), elements(want.Value()))
	}
}
