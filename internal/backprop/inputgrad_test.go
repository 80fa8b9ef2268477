package backprop_test

import (
	"fmt"
	"hash"
	"math"
	"runtime"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// penalty returns Σ (d cost/dx)².
func penalty(cost, x *G.Node) *G.Node {
	return optest.Sum(G.Square(G.Must(activation.InputGrad(cost, x))))
}

func gradient(t *testing.T, cost, w *G.Node) []float64 {
	t.Helper()
	grads, err := G.Grad(cost, w)
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(cost.Graph()))
	return optest.Elements(grads[0].Value())
}

func TestInputGrad(t *testing.T) {
	g := G.NewGraph()
	x, other := optest.Input(g, "x", optest.Dense([]float32{-2, 3})), optest.Input(g, "other", optest.Zeros(2))
	h := G.Must(activation.LeakyReLU(x, 0.5))
	cost := optest.Sum(G.HadamardProd(h, x))
	optest.WantSame(t, "dx", optest.ValueOf(t, G.Must(activation.InputGrad(cost, x))), []float64{-2, 6})
	optest.WantSame(t, "dh", optest.ValueOf(t, G.Must(activation.InputGrad(cost, h))), []float64{-2, 3})

	for says, nodes := range map[string][2]*G.Node{
		"cost has shape (2), want a scalar": {h, x},
		"cost does not depend on other":     {cost, other},
		"different graphs":                  {cost, optest.Input(G.NewGraph(), "x", optest.Zeros(2))},
		"x is nil":                          {cost, nil},
	} {
		_, err := activation.InputGrad(nodes[0], nodes[1])
		optest.WantError(t, err, "activation: InputGrad: ", says)
	}
}

func TestInputGradOnKnownCases(t *testing.T) {
	type v = []float64
	square := func() (x, w, h *G.Node) {
		g := G.NewGraph()
		x, w = optest.Input(g, "x", optest.Dense(v{1, 2, 3, 4}, 2, 2)), optest.Input(g, "w", optest.Dense(v{1, 2, 3, 4}, 2, 2))
		return x, w, G.Must(G.HadamardProd(x, w))
	}
	x, w, h := square()
	optest.WantSame(t, "Slice", gradient(t, penalty(optest.Sum(G.Slice(h, nil, G.S(0))), x), w), v{2, 0, 6, 0})
	x, w, h = square()
	optest.WantSame(t, "Mean", gradient(t, penalty(G.Must(G.Mean(h)), x), w), v{0.125, 0.25, 0.375, 0.5})
	x, w, h = square()
	optest.WantSame(t, "a sum times a constant", gradient(t, penalty(G.Must(G.Mul(optest.Sum(h, nil), G.NewConstant(3.0))), x), w), v{18, 36, 54, 72})

	x, k, _ := square()
	vector := optest.Input(x.Graph(), "v", optest.Dense(v{5, 7}))
	optest.WantSame(t, "a matrix by a vector", gradient(t, optest.Sum(G.HadamardProd(k, G.Must(activation.InputGrad(optest.Sum(G.Mul(x, vector)), x)))), vector), v{4, 6})

	for _, tanh := range []func(*G.Node) (*G.Node, error){activation.Tanh, G.Tanh} {
		g := G.NewGraph()
		x = optest.Input(g, "x", optest.Dense(optest.Repeat(0.5, 4), 2, 2))
		h = G.Must(G.HadamardProd(x, optest.Input(g, "w", optest.Dense(optest.Repeat(1.0, 4), 2, 2))))
		flat := func(n *G.Node, err error) *G.Node { return G.Must(G.Reshape(G.Must(n, err), tensor.Shape{4})) }
		cost := optest.Sum(activation.Softplus(G.Must(G.Add(G.Must(tanh(flat(h, nil))), flat(G.Add(h, G.Must(activation.GELU(h))))))))
		gelu, geluSlope := optest.GELURef.Model(0.5)
		_, up, _ := optest.Logistic(math.Tanh(0.5) + 0.5 + gelu)
		optest.WantClose(t, "reshapes", optest.ValueOf(t, G.Must(activation.InputGrad(cost, x))), optest.Repeat(up*(optest.Sech2(0.5)+1+geluSlope), 4), 1e-14)
	}

	g := G.NewGraph()
	x = optest.Input(g, "x", optest.Dense(v{0.5, 0.25}))
	optest.WantClose(t, "BinaryXent", optest.ValueOf(t, G.Must(activation.InputGrad(optest.Sum(G.BinaryXent(x, optest.Input(g, "t", optest.Dense(v{1, 0})))), x))), v{-2, 4.0 / 3}, 1e-12)
	G.Must(activation.InputGrad(optest.Sum(G.Tanh(x)), x))
	optest.WantClose(t, "Log(1 + x)", optest.ValueOf(t, G.Must(activation.InputGrad(optest.Sum(G.Log(G.Must(G.Add(G.NewConstant(1.0), x)))), x))), v{1 / 1.5, 0.8}, 1e-15)

	// The first gradient reads a copy of h, and the second must know it for h.
	_, _, h = square()
	inner := penalty(optest.Sum(G.Cube(G.Must(G.Reshape(h, tensor.Shape{4})))), h)
	optest.WantSame(t, "by an inner node", optest.ValueOf(t, G.Must(activation.InputGrad(inner, h))), v{36, 36 * 64, 36 * 729, 36 * 4096})

	x, _, h = square()
	row := G.Must(G.Slice(h, G.S(0)))
	dx := G.Must(activation.InputGrad(optest.Sum(row, nil), x))
	optest.Check(t, G.UnsafeLet(row, G.S(1)))
	optest.WantSame(t, "a slice that has moved", optest.ValueOf(t, dx), v{0, 0, 3, 4})

	x, _, h = square()
	optest.WantSame(t, "a line's second derivative", optest.ValueOf(t, G.Must(activation.InputGrad(penalty(optest.Sum(h, nil), x), x))), v{0, 0, 0, 0})
}

// A stockCase is a small net around one stock op.
type stockCase struct {
	name   string
	shapes [][]int
	net    optest.Net
}

func stockCases() (cases []stockCase) {
	add := func(name string, n optest.Net, shapes ...[]int) { cases = append(cases, stockCase{name, shapes, n}) }
	type s = []int
	positive := func(x *G.Node) *G.Node { return G.Must(activation.Softplus(x)) }
	for name, f := range map[string]func(*G.Node) (*G.Node, error){
		"Abs": G.Abs, "Sin": G.Sin, "Cos": G.Cos, "Exp": G.Exp, "Log": G.Log, "Log2": G.Log2, "Neg": G.Neg, "Square": G.Square, "Sqrt": G.Sqrt,
		"Inverse": G.Inverse, "InverseSqrt": G.InverseSqrt, "Cube": G.Cube, "Tanh": G.Tanh, "Sigmoid": G.Sigmoid, "Log1p": G.Log1p,
		"Expm1": G.Expm1, "Softplus": G.Softplus, "Rectify": G.Rectify, "Mish": G.Mish, "Ravel": G.Ravel,
	} {
		add(name, func(in G.Nodes) (*G.Node, error) {
			return f(G.Must(G.Add(G.Must(activation.Sigmoid(in[0])), G.NewConstant(0.3))))
		}, s{2, 2})
	}
	for name, f := range map[string]func(a, b *G.Node) (*G.Node, error){"Add": G.Add, "Sub": G.Sub, "HadamardProd": G.HadamardProd, "Div": G.Div, "Pow": G.Pow} {
		for _, shapes := range [][][]int{{{2, 2}, {2, 2}}, {nil, {3}}, {{3}, nil}, {nil, nil}} {
			add(name, func(in G.Nodes) (*G.Node, error) {
				return f(G.Must(activation.Sigmoid(in[0])), G.Must(G.Exp(G.Must(activation.Softsign(in[1])))))
			}, shapes...)
		}
	}
	binary := func(name string, f func(a, b *G.Node) (*G.Node, error), a, b s) {
		add(name, func(in G.Nodes) (*G.Node, error) {
			return f(G.Must(activation.Tanh(in[0])), G.Must(activation.Tanh(in[1])))
		}, a, b)
	}
	for _, shapes := range [][2]s{{{2, 3}, {3, 2}}, {{2, 3}, {3}}, {{2, 2}, {2}}, {{2}, {2, 3}}, {{2}, {2, 2}}, {{3}, {3}}, {{1, 3}, {3, 1}}, {{3, 1}, {1, 2}}, {{2, 3}, {3, 1}}, {{1, 3}, {3, 2}}} {
		binary("Mul", G.Mul, shapes[0], shapes[1])
	}
	add("Mul by itself", func(in G.Nodes) (*G.Node, error) { h := G.Must(activation.Tanh(in[0])); return G.Mul(h, h) }, s{2, 2})
	binary("OuterProd", G.OuterProd, s{2}, s{3})
	binary("MinBetween", G.MinBetween, s{4}, s{4})
	binary("MaxBetween", G.MaxBetween, s{2, 2}, s{2, 2})
	binary("BatchedMatMul", func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b) }, s{2, 2, 3}, s{2, 3, 2})
	binary("BatchedMatMul, Aᵀ", func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b, true) }, s{2, 3, 2}, s{2, 3, 2})
	binary("BatchedMatMul, Bᵀ", func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b, false, true) }, s{2, 2, 3}, s{2, 2, 3})
	binary("BatchedMatMul, both", func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b, true, true) }, s{2, 3, 2}, s{2, 2, 3})
	binary("Tensordot", func(a, b *G.Node) (*G.Node, error) { return G.Tensordot(s{0}, s{1}, a, b) }, s{3, 2}, s{2, 3})
	binary("Concat", func(a, b *G.Node) (*G.Node, error) { return G.Concat(1, a, b, a) }, s{2, 1}, s{2, 2})
	binary("a broadcast", func(a, b *G.Node) (*G.Node, error) { return G.BroadcastHadamardProd(a, b, []byte{1}, []byte{0}) }, s{2, 1}, s{1, 3})
	binary("a broadcast in 4-D", func(a, b *G.Node) (*G.Node, error) { return G.BroadcastAdd(a, b, nil, []byte{0, 2, 3}) }, s{2, 2, 3, 2}, s{1, 2, 1, 1})
	binary("a broadcast to one row", func(a, b *G.Node) (*G.Node, error) { return G.BroadcastSub(a, b, nil, []byte{0}) }, s{1, 3}, s{3})
	for _, c := range [][4]s{{{1, 1}, {0, 0}, {1, 1}, {1, 1}}, {{3, 2}, {1, 2}, {2, 1}, {1, 1}}, {{2, 2}, {0, 1}, {1, 2}, {2, 1}}} {
		binary("Conv2d", func(a, b *G.Node) (*G.Node, error) { return G.Conv2d(a, b, c[0], c[1], c[2], c[3]) }, s{2, 2, 4, 3}, s{2, 2, c[0][0], c[0][1]})
	}
	for name, f := range map[string]func(*G.Node) (*G.Node, error){
		"Sum":                 func(x *G.Node) (*G.Node, error) { return G.Sum(x, 1) },
		"Mean":                func(x *G.Node) (*G.Node, error) { return G.Mean(x, 0, 3) },
		"Max":                 func(x *G.Node) (*G.Node, error) { return G.Max(x, 3) },
		"Norm":                func(x *G.Node) (*G.Node, error) { return G.Norm(positive(x), 1, 3) },
		"Transpose":           func(x *G.Node) (*G.Node, error) { return G.Transpose(x, 2, 0, 3, 1) },
		"Slice":               func(x *G.Node) (*G.Node, error) { return G.Slice(x, G.S(1), nil, G.S(0, 4, 2)) },
		"MaxPool2D":           func(x *G.Node) (*G.Node, error) { return G.MaxPool2D(x, tensor.Shape{2, 2}, s{0, 0}, s{1, 1}) },
		"Upsample2D":          func(x *G.Node) (*G.Node, error) { return G.Upsample2D(x, 2) },
		"GlobalAveragePool2D": G.GlobalAveragePool2D,
		"Dropout of nothing":  func(x *G.Node) (*G.Node, error) { return G.Dropout(x, 0) },
		"LeakyRelu":           func(x *G.Node) (*G.Node, error) { return G.LeakyRelu(x, 0.2) },
	} {
		add(name, func(in G.Nodes) (*G.Node, error) { return f(G.Must(activation.Softsign(in[0]))) }, s{2, 2, 4, 2})
	}
	add("ByIndices", func(in G.Nodes) (*G.Node, error) {
		return G.ByIndices(in[0], optest.Input(in[0].Graph(), "indices", optest.Ints([]int{2, 0, 2})), 0)
	}, s{3, 2})
	return cases
}

func TestInputGradThroughStockOps(t *testing.T) {
	for _, c := range stockCases() {
		t.Run(c.name, func(t *testing.T) {
			optest.CheckInputGrad(t, fmt.Sprint(c.shapes), c.net, optest.RandomValues(c.shapes...), optest.Either(testing.Short(), 2, 3))
		})
	}
}

func TestInputGradOnTheLispMachine(t *testing.T) {
	g := G.NewGraph()
	x := optest.Input(g, "x", optest.Dense([]float64{0.1, 0.2, 0.3, 0.4}, 2, 2))
	cost := penalty(optest.Sum(activation.Tanh(G.Must(G.Reshape(x, tensor.Shape{4})))), x)
	var want []float64
	for _, v := range optest.Elements(x.Value()) {
		want = append(want, -4*math.Tanh(v)*optest.Sech2(v)*optest.Sech2(v))
	}
	optest.RunAll(t, G.NewLispMachine(g.SubgraphRoots(cost)))
	optest.WantClose(t, "through a Reshape", optest.HeldGradients(t, G.Nodes{x})[0], want, 1e-15)

	// The machine differentiates what follows the last InputGrad by itself.
	x = optest.Input(G.NewGraph(), "x", optest.Dense([]float64{0.1, 0.2}))
	cost = optest.Sum(G.Max(G.Must(activation.InputGrad(optest.Sum(activation.Tanh(x)), x))))
	optest.WantError(t, optest.ByLispMachine(cost, nil), "activation: InputGrad: ", "Max", "use the tape machine")
}

func TestInputGradThroughDropout(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Dense(optest.Repeat(2.0, 100)))
	y := G.Must(G.Dropout(x, 0.2))
	dx := G.Must(activation.InputGrad(optest.Sum(G.Square(y)), x))
	var kept G.Value
	G.Read(y, &kept)
	optest.RunAll(t, G.NewTapeMachine(x.Graph()))
	want := optest.Elements(kept)
	for i := range want {
		want[i] *= 2 / 0.8
	}
	optest.WantClose(t, "Dropout", optest.Elements(dx.Value()), want, 1e-15)
}

func TestInputGradRefusesOnlyTheWrongStep(t *testing.T) {
	type s = []int
	scale := func(x *G.Node, name string, v float64) *G.Node {
		return optest.Input(x.Graph(), name, optest.Dense(optest.Repeat(v, x.Shape().TotalSize()), x.Shape()...))
	}
	for name, c := range map[string]struct {
		shape s
		f     func(*G.Node) (*G.Node, error)
		first bool
	}{
		"BatchNorm": {s{4, 3}, func(x *G.Node) (*G.Node, error) {
			y, _, _, _, err := G.BatchNorm(x, scale(x, "scale", 1), scale(x, "bias", 0), 0.9, 1e-5)
			return y, err
		}, true},
		"GroupNorm": {s{2, 4, 2, 2}, func(x *G.Node) (*G.Node, error) {
			return G.GroupNorm(x, scale(x, "scale", 1), scale(x, "bias", 0), 2, 4, 1e-5)
		}, true},
		"At": {s{2, 2}, func(x *G.Node) (*G.Node, error) { return G.At(x, 1, 0) }, false},
		"CTCLoss": {s{4, 1, 3}, func(x *G.Node) (*G.Node, error) {
			with := func(name string, v G.Value) *G.Node { return optest.Input(x.Graph(), name, v) }
			return G.CTCLoss(G.Must(activation.LogSoftmax(x, 2)), with("targets", optest.Ints([]int{1, 2}, 1, 2)), with("lengths", optest.Ints([]int{4})), with("sizes", optest.Ints([]int{2})), G.ReductionSum)
		}, true},
		"AveragePool2D": {s{1, 2, 4, 4}, func(x *G.Node) (*G.Node, error) { return G.AveragePool2D(x, tensor.Shape{2, 2}, s{0, 0}, s{2, 2}) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			n, values := optest.Net(func(in G.Nodes) (*G.Node, error) { return c.f(in[0]) }), optest.RandomValues(c.shape)
			cost, in := n.Build(t, values)
			dx, err := activation.InputGrad(cost, in[0])
			if c.first {
				optest.Check(t, err)
				optest.CheckInputGrad(t, name, n, values, 1)
				_, err = G.Grad(optest.Sum(G.Square(dx)), in[0])
				optest.WantError(t, err, "activation: InputGrad: ", name)
				_, err = activation.InputGrad(optest.Sum(G.Cube(dx)), in[0])
			}
			optest.WantError(t, err, name, "; ")
			if err != nil && !strings.HasPrefix(err.Error(), "activation: InputGrad: Gorgonia") {
				t.Errorf("got the error %v", err)
			}
		})
	}

	x := optest.Placeholders([]int{2, 2})[0]
	grads, err := G.Grad(optest.Sum(G.Square(G.Must(G.Slice(x, G.S(0))))), x)
	optest.Check(t, err)
	_, err = activation.InputGrad(optest.Sum(grads[0], nil), x)
	optest.WantError(t, err, "build each gradient but the last with InputGrad")
}

// cubing is another package's op, whose SymDiff is made of stock nodes that share memory.
type cubing struct{ activation.Op }

func (cubing) WriteHash(h hash.Hash) { h.Write([]byte("cubing")) }

func (cubing) SymDiff(in G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	flat := func(n *G.Node) *G.Node { return G.Must(G.Reshape(n, tensor.Shape{4})) }
	slope := G.Must(G.Mul(G.Must(G.Square(flat(in[0]))), G.NewConstant(3.0)))
	return G.Nodes{G.Must(G.Reshape(G.Must(G.HadamardProd(flat(grad), slope)), tensor.Shape{2, 2}))}, nil
}

func TestInputGradThroughAnotherPackagesOp(t *testing.T) {
	optest.CheckInputGrad(t, "cubing", func(in G.Nodes) (*G.Node, error) {
		h := G.Must(activation.Tanh(in[0]))
		return G.Add(G.Must(G.ApplyOp(cubing{optest.Named("cube")}, h)), h)
	}, optest.RandomValues([]int{2, 2}), 2)

	x := optest.Placeholders([]int{2})[0]
	_, err := activation.InputGrad(optest.Sum(G.ApplyOp(struct{ G.Op }{activation.NewTanhOp()}, x)), x)
	optest.WantError(t, err, "activation: InputGrad: Tanh has no symbolic derivative")
}

// negating is another package's op, whose SymDiff writes over the seed through a Reshape.
type negating struct{ activation.Op }

func (negating) WriteHash(h hash.Hash) { h.Write([]byte("negating")) }

func (negating) SymDiff(_ G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	return G.Nodes{G.Must(G.Reshape(G.Must(G.Neg(G.Must(G.Ravel(grad)))), grad.Shape()))}, nil
}

// The sum gives its seed to both sides, and the second reads it after the first's SymDiff has run.
func TestAnotherPackagesSymDiffGetsASeedOfItsOwn(t *testing.T) {
	minus := negating{activation.Define("minus", activation.Expr.Neg)}
	n := optest.Net(func(in G.Nodes) (*G.Node, error) {
		return G.Add(G.Must(activation.Tanh(in[0])), G.Must(G.ApplyOp(minus, G.Must(activation.Sigmoid(in[0])))))
	})
	optest.CheckInputGrad(t, "negating", n, optest.RandomValues([]int{2, 3}), 2)
}

func TestInputGradGrowsWithTheGraph(t *testing.T) {
	optest.SkipUnderRace(t)
	cost := func(layers int) (nodes, bytes float64) {
		g := G.NewGraph()
		x, w := optest.Input(g, "x", optest.Zeros(2, 2)), optest.Input(g, "w", optest.Zeros(2, 2))
		h := x
		for i := 0; i < layers; i++ {
			h = G.Must(G.Add(G.Must(activation.Tanh(G.Must(G.Reshape(G.Must(G.Mul(h, w)), tensor.Shape{2, 2})))), h))
		}
		total := optest.Sum(h, nil)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		G.Must(activation.InputGrad(total, x))
		runtime.ReadMemStats(&after)
		return float64(len(g.AllNodes())), float64(after.TotalAlloc - before.TotalAlloc)
	}
	fewNodes, fewBytes := cost(optest.Effort(200))
	if nodes, bytes := cost(optest.Effort(2000)); nodes > 10.5*fewNodes || bytes > 12*fewBytes {
		t.Errorf("ten times the layers take %.1f times the nodes and %.1f times the memory", nodes/fewNodes, bytes/fewBytes)
	}
}
