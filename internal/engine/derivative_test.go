package engine_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

func TestGradients(t *testing.T) {
	x := []int{2, 3, 2}
	for _, r := range optest.Table[float64]() {
		if scale := math.Abs(r.Scale); scale > 100 || scale != 0 && scale < 0.01 || math.Abs(r.Limits[0]) == 1e30 {
			continue // too steep or too flat for differences
		}
		optest.CheckGradients(t, r.Op.String(), optest.NetOf(r.Op), x)
		optest.CheckGradients(t, r.Op.Grad().String(), optest.NetOf(r.Op.Grad()), x, x)
	}
	for _, r := range optest.Defaults[float64]() {
		optest.CheckGradients(t, "scalar "+r.Op.String(), optest.NetOf(r.Op), nil)
		optest.CheckGradients(t, "padded "+r.Op.Grad().String(), optest.NetOf(r.Op.Grad()), []int{3, 1}, []int{3})
		optest.CheckGradients(t, "fanned-out "+r.Op.String(), func(in G.Nodes) (*G.Node, error) {
			y := G.Must(r.Graph(G.Must(activation.Softsign(in[0]))))
			return G.HadamardProd(G.Must(G.Add(G.Must(activation.Softplus(y)), G.Must(activation.Tanh(in[0])))), y)
		}, []int{2, 3})
	}
}

func TestBiasGradients(t *testing.T) {
	x := []int{2, 2, 3, 2} // stock Sum is wrong along axis 2 of this shape
	for i, r := range optest.Defaults[float64]() {
		for axis := -1; axis < 3; axis++ {
			if testing.Short() && axis != i%4-1 {
				continue
			}
			bias := []int{1, x[(axis+4)%4], 1}
			optest.CheckGradients(t, fmt.Sprint(r.Op, " with a bias along ", axis), func(in G.Nodes) (*G.Node, error) {
				return r.Op.ApplyBias(in[0], in[1], axis)
			}, x, bias)
		}
		withBias := func(in G.Nodes) (*G.Node, error) { return r.Op.ApplyBias(in[0], in[1], 1) }
		optest.CheckGradientOps(t, withBias, []int{2, 3}, []int{3})
		if r.Bounds == optest.Usual && r.Limits[3] != optest.Inf && i%3 == 0 {
			optest.CheckOrders(t, fmt.Sprint(r.Op, " with a bias"), withBias, []int{2, 2}, []int{2})
		}
	}
}

func TestGateGradients(t *testing.T) {
	x := []int{2, 2}
	for _, r := range optest.Defaults[float64]() {
		gate := optest.Net(func(in G.Nodes) (*G.Node, error) { return r.Op.ApplyGate(in[0], in[1]) })
		optest.CheckGradients(t, fmt.Sprint(r.Op, " as a gate"), gate, x, x)
		optest.CheckGradientOps(t, gate, x, x)
		optest.CheckGradients(t, fmt.Sprint(r.Op, " as its own gate"), func(in G.Nodes) (*G.Node, error) { return gate(G.Nodes{in[0], in[0]}) }, x)
	}
	optest.CheckOrders(t, "SwiGLU", func(in G.Nodes) (*G.Node, error) { return activation.NewSiLUOp().ApplyGate(in[0], in[1]) }, x, x)
}

func TestPReLUGradients(t *testing.T) {
	x := []int{2, 2, 3, 2}
	for _, c := range []struct {
		op       activation.PReLUOp
		x, slope []int
	}{
		{activation.NewPReLUOp(), []int{4, 3}, []int{1, 3}},
		{activation.NewPReLUOp(), []int{4, 3}, nil},
		{activation.NewPReLUOp(), nil, nil},
		{activation.NewPReLUOp(2, 3), x, []int{2, 1, 1}},
		{activation.NewPReLUOp(1, -2), x, []int{2}},
		{activation.NewPReLUOp(2), x, []int{4}},
		{activation.NewBroadcastPReLUOp(), x, []int{2, 1, 3, 1}},
	} {
		name := fmt.Sprint(c.op, " on ", c.x)
		optest.CheckGradients(t, name, optest.NetOf(c.op), c.x, c.slope)
		optest.CheckGradients(t, "dx of "+name, optest.NetOf(c.op.Grad()), c.x, c.x, c.slope)
		optest.CheckGradients(t, "dalpha of "+name, optest.NetOf(c.op.SlopeGrad()), c.x, c.x, c.slope)
		optest.CheckGradientOps(t, optest.NetOf(c.op.Grad()), c.x, c.x, c.slope)
		optest.CheckGradientOps(t, optest.NetOf(c.op.SlopeGrad()), c.x, c.x, c.slope)
	}
	optest.CheckOrders(t, "PReLU", optest.NetOf(activation.NewPReLUOp()), []int{3, 2}, []int{2})
	optest.CheckGradients(t, "PReLU(x, x)", func(in G.Nodes) (*G.Node, error) { return activation.PReLU(in[0], in[0]) }, []int{7})
}

func TestMixedDtypeGradients(t *testing.T) {
	n := optest.NetOf(activation.NewPReLUOp().Grad())
	values := optest.RandomValues([]int{4, 3}, []int{4, 3}, []int{3})
	want := n.Differences(t, values)
	for narrowed, v := range values {
		mixed := slices.Clone(values)
		mixed[narrowed] = optest.Dense(optest.Convert[float32](optest.Elements(v)), v.Shape()...)
		for _, by := range []optest.Differentiator{optest.ByStockGrad, optest.ByGrad, optest.ByLispMachine} {
			for i, got := range n.Gradients(t, mixed, by) {
				optest.WantClose(t, fmt.Sprint("input ", i, " with input ", narrowed, " as float32"), got, want[i], 1e-5)
			}
		}
	}
}

func TestDoDiffAddsByStrides(t *testing.T) {
	g, v := G.NewGraph(), optest.Dense([]float64{1, -1, -1, -1, 1, -1}, 2, 3)
	optest.Check(t, v.T())
	x := optest.Input(g, "x", v)
	G.Must(G.Sum(G.Must(G.Add(G.Must(activation.LeakyReLU(x, 2)), G.Must(activation.LeakyReLU(x, 3))))))
	optest.RunAll(t, G.NewLispMachine(g))
	grad, err := x.Grad()
	optest.Check(t, err)
	optest.WantSame(t, "dx, in x's memory order", optest.Elements(grad), []float64{2, 5, 5, 5, 2, 5})
}

// The net is x → layer(x·w1, b1) → ·w2 + b2, and the cost is the squared norm of
// its gradient in x.
func TestGradientPenalty(t *testing.T) {
	penalty := func(layer func(xw, b1 *G.Node, rest G.Nodes) (*G.Node, error)) optest.Net {
		return func(in G.Nodes) (*G.Node, error) {
			h := G.Must(layer(G.Must(G.Mul(in[0], in[1])), in[2], in[5:]))
			out := G.Must(G.BroadcastAdd(G.Must(G.Mul(h, in[3])), in[4], nil, []byte{0}))
			dx, err := activation.InputGrad(G.Must(G.Sum(out)), in[0])
			if err != nil {
				return nil, err
			}
			return G.Sum(G.Must(G.Square(dx)))
		}
	}
	run := func(name string, n optest.Net, more ...[]int) {
		values := optest.RandomValues(append([][]int{{3, 2}, {2, 4}, {1, 4}, {4, 2}, {1, 2}}, more...)...)
		got := n.Gradients(t, values, optest.ByStockGrad)
		for i, want := range n.Differences(t, values) {
			optest.WantClose(t, fmt.Sprint(name, ", input ", i), got[i], want, 1e-5)
		}
	}
	add := func(xw, b *G.Node) *G.Node { return G.Must(G.BroadcastAdd(xw, b, nil, []byte{0})) }
	rows := optest.Defaults[float64]()
	for _, r := range rows[:max(3, optest.Effort(len(rows)))] {
		if r.Limits[3] == optest.Inf { // too steep for differences, through two layers
			continue
		}
		run(r.Op.String(), penalty(func(xw, b *G.Node, _ G.Nodes) (*G.Node, error) { return r.Graph(add(xw, b)) }))
		run("fused "+r.Op.String(), penalty(func(xw, b *G.Node, _ G.Nodes) (*G.Node, error) { return r.Op.ApplyBias(xw, b, 1) }))
	}
	run("PReLU", penalty(func(xw, b *G.Node, rest G.Nodes) (*G.Node, error) { return activation.PReLU(add(xw, b), rest[0]) }), []int{4})
}

func TestNewSlope(t *testing.T) {
	g := G.NewGraph()
	x := optest.Input(g, "x", tensor.NewDense(tensor.Float32, tensor.Shape{2, 3, 4, 5}))
	for name, c := range map[string]struct{ axes, want []int }{
		"each":    {nil, []int{3, 4, 5}},
		"channel": {[]int{2, -1, 0, 2}, []int{3}},
		"one":     {[]int{1, 2, 3}, []int{1}},
	} {
		slope, err := activation.NewSlope(x, name, 0.25, c.axes...)
		optest.Check(t, err)
		if !slices.Equal(slope.Shape(), c.want) || slope.Dtype() != tensor.Float32 || !slope.IsVar() {
			t.Errorf("%s: got %v of shape %v, want %v", name, slope, slope.Shape(), c.want)
		}
		optest.WantSame(t, name, optest.Elements(slope.Value()), optest.Repeat(0.25, kernel.Size(c.want)))
		_, err = activation.PReLU(x, slope, c.axes...)
		optest.Check(t, err)
	}
	for _, c := range []struct {
		name string
		init float64
		axis int
		says string
	}{
		{"", 0, 0, "the name is empty"},
		{"x", 0, 0, `the name "x" is taken`},
		{"new", optest.NaN, 0, "init is NaN"},
		{"new", 0, 4, "axis 4 is out of range"},
	} {
		_, err := activation.NewSlope(x, c.name, c.init, c.axis)
		optest.WantError(t, err, "activation: NewSlope: "+c.says)
	}
	_, err := activation.NewSlope(G.NewTensor(g, tensor.Float32, 4, G.WithShape(2, 64, 224, 224), G.WithName("maps")), "for each pixel", 0)
	optest.Check(t, err)
	const huge = math.MaxInt/4 + 1
	for _, shape := range [][]int{{2, huge}, {2, 1 << 20, 1 << 20}, {2, huge, huge}, {2, 0, huge, huge}} {
		_, err := activation.NewSlope(G.NewTensor(g, tensor.Float32, len(shape), G.WithShape(shape...), G.WithName("huge")), "new", 0)
		optest.WantError(t, err, "activation: NewSlope: the slope would have shape")
	}
}

func TestSizeOfIsAScalar(t *testing.T) {
	g := G.NewGraph()
	y := G.Must(activation.ReLU6(G.Must(G.SizeOf(0, optest.Input(g, "x", optest.Zeros(9, 2))))))
	optest.RunAll(t, G.NewTapeMachine(g))
	optest.WantSame(t, "ReLU6(9)", optest.Elements(y.Value()), []float64{6})
}

func TestReshapedInputSurvives(t *testing.T) {
	optest.CheckGradients(t, "a reshape beside its input", func(in G.Nodes) (*G.Node, error) {
		h := G.Must(activation.Tanh(in[0]))
		flat := G.Must(activation.Softplus(G.Must(G.Reshape(h, tensor.Shape{6}))))
		return G.Mul(G.Must(G.Sum(flat)), G.Must(activation.SiLU(in[0])))
	}, []int{2, 3})
}

func TestManyMachinesShareOps(t *testing.T) {
	prelu, softplus := activation.NewPReLUOp(), activation.NewSoftplusOp(2)
	n := optest.Net(func(in G.Nodes) (*G.Node, error) {
		return softplus.ApplyBias(G.Must(prelu.Apply(in[0], in[1])), in[1], 1)
	})
	cost, in := n.Build(t, optest.RandomValues([]int{40, 5}, []int{5}))
	_, err := G.Grad(cost, in...)
	optest.Check(t, err)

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

	optest.RunAll(t, G.NewTapeMachine(cost.Graph()))
	want := in[1].Deriv()
	for _, g := range graphs {
		optest.WantSame(t, "a clone's gradient", optest.Elements(g.Node(want.ID()).(*G.Node).Value()), optest.Elements(want.Value()))
	}
}
