package backprop_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

var solvers = map[string]func(...G.SolverOpt) G.Solver{
	"Vanilla":         func(o ...G.SolverOpt) G.Solver { return G.NewVanillaSolver(o...) },
	"Momentum":        func(o ...G.SolverOpt) G.Solver { return G.NewMomentum(o...) },
	"Adam":            func(o ...G.SolverOpt) G.Solver { return G.NewAdamSolver(o...) },
	"AdamW":           func(o ...G.SolverOpt) G.Solver { return G.NewAdamW(o...) },
	"RMSProp":         func(o ...G.SolverOpt) G.Solver { return G.NewRMSPropSolver(o...) },
	"AdaGrad":         func(o ...G.SolverOpt) G.Solver { return G.NewAdaGradSolver(o...) },
	"BarzilaiBorwein": func(o ...G.SolverOpt) G.Solver { return G.NewBarzilaiBorweinSolver(o...) },
}

// The cost is Σ 1/√(a + b + c + 3), so the three weights have one gradient between them.
// Their twins have the cost Σ slope·twin, where the test works the slope out.
func TestGradWithEverySolver(t *testing.T) {
	start := []optest.Array{
		{Shape: []int{2, 2}, Data: []float64{0.5, 1, -1, 2}},
		{Shape: []int{2, 2}, Data: []float64{1, 0, 0.25, -1}},
		{Shape: []int{4}, Data: []float64{0, 1, 2, 3}},
	}
	for name, newSolver := range solvers {
		optest.Indexes([]int{2, 2}, func(_ int, choice []int) {
			dtype, bound := []tensor.Dtype{tensor.Float32, tensor.Float64}[choice[0]], choice[1] == 1
			if name == "BarzilaiBorwein" && dtype == tensor.Float32 {
				return // the solver itself fails
			}
			trainer := func(w G.Nodes) func() {
				var options []G.VMOpt
				if bound {
					options = append(options, G.BindDualValues(w...))
				}
				m, solver := G.NewTapeMachine(w[0].Graph(), options...), newSolver(G.WithLearnRate(0.05))
				return func() {
					m.Reset()
					optest.Check(t, m.RunAll())
					optest.Check(t, solver.Step(G.NodesToValueGrads(w)))
				}
			}
			w, twins := optest.InputsOf(valuesOf(dtype, start)), optest.InputsOf(valuesOf(dtype, start))
			inside := G.Must(G.Add(G.Must(G.Add(w[0], w[1])), G.Must(G.Reshape(w[2], tensor.Shape{2, 2}))))
			_, err := activation.Grad(optest.Sum(G.InverseSqrt(G.Must(G.Add(inside, constantLike(inside, "three", 3))))), w...)
			optest.Check(t, err)
			var slopes, terms G.Nodes
			for i, twin := range twins {
				slopes = append(slopes, constantLike(twin, fmt.Sprint("slope", i), 0))
				terms = append(terms, optest.Sum(G.HadamardProd(slopes[i], twin)))
			}
			_, err = G.Grad(G.Must(G.ReduceAdd(terms)), twins...)
			optest.Check(t, err)

			train, trainTwins := trainer(w), trainer(twins)
			for step := 0; step < 4; step++ {
				slope := optest.Tabulate([]int{4}, func(i []int) float64 {
					at := func(twin int) float64 { return optest.Elements(twins[twin].Value())[i[0]] }
					return -0.5 * math.Pow(at(0)+at(1)+at(2)+3, -1.5)
				})
				for _, n := range slopes {
					optest.Check(t, G.Let(n, optest.InDtype(dtype, slope.Reshape(n.Shape()...))))
				}
				train()
				trainTwins()
			}
			for i, twin := range twins {
				got, what := optest.Elements(w[i].Value()), fmt.Sprint(name, choice, ", weight ", i)
				optest.WantClose(t, what, got, optest.Elements(twin.Value()), optest.Either(dtype == tensor.Float32, 1e-3, 1e-11))
				if slices.Equal(got, start[i].Data) != (name == "AdamW") || math.IsNaN(optest.Total(got)) { // the manual has that trap
					t.Errorf("%s is %v", what, got)
				}
			}
		})
	}
}

func TestGradErrors(t *testing.T) {
	g := G.NewGraph()
	w, unused, taken := optest.Input(g, "w", optest.Zeros(2)), optest.Input(g, "unused", optest.Zeros(2)), optest.Input(g, "taken", optest.Zeros(2))
	h := G.Must(G.Add(w, taken))
	cost := optest.Sum(h, nil)
	_, err := activation.Grad(cost, taken)
	optest.Check(t, err)
	pooled := optest.Sum(G.AveragePool2D(optest.Input(g, "image", optest.Zeros(1, 1, 4, 4)), tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
	stranger, labels := optest.Input(G.NewGraph(), "w", optest.Zeros(2)), optest.Input(g, "labels", optest.Ints([]int{1}))
	unnamed := func() *G.Node { return G.NewVector(g, tensor.Float64, G.WithShape(2)) }
	unnamed()
	nodes := len(g.AllNodes())
	for says, args := range map[string]G.Nodes{
		"cost is nil":                              {nil, w},
		"cost has shape (2), want a scalar":        {h, w},
		"got no weights":                           {cost},
		"weight 1 is nil":                          {cost, w, nil},
		"weight 0 (labels) has dtype int":          {cost, labels},
		"different graphs":                         {cost, stranger},
		"is not an input node":                     {cost, h},
		"weight 1 (w) is listed twice":             {cost, w, w},
		"cost does not depend on unused":           {cost, w, unused},
		"(taken) already has a gradient":           {cost, w, taken},
		"build a second graph on the same tensors": {cost, taken},
		"weights 0 and 1 are one node, as are all unnamed inputs of one type and shape; give each a name": {cost, unnamed(), unnamed()},
		"cost does not depend on the unnamed input of shape (2)":                                          {cost, unnamed()},
		"no right derivative of AveragePool2D":                                                            {pooled, g.ByName("image")[0]},
	} {
		_, err := activation.Grad(args[0], args[1:]...)
		optest.WantError(t, err, "activation: Grad: ", says)
	}
	if len(g.AllNodes()) != nodes || w.Deriv() != nil {
		t.Error("a call that failed changed the graph")
	}
}

func TestGradTwiceOnOneGraph(t *testing.T) {
	values := optest.RandomValues([]int{2, 2}, []int{2, 2})
	score := func(in G.Nodes) *G.Node {
		return G.Must(G.Reshape(G.Must(G.Mul(G.Must(activation.Tanh(in[0])), in[1])), tensor.Shape{4}))
	}
	costs := []optest.Net{
		func(in G.Nodes) (*G.Node, error) { return G.Sum(G.Must(activation.Softplus(G.Must(G.Neg(score(in)))))) },
		func(in G.Nodes) (*G.Node, error) { return G.Sum(G.Must(G.Sin(score(in)))) },
	}
	in := optest.InputsOf(values)
	for i, cost := range costs {
		_, err := activation.Grad(G.Must(G.Neg(G.Must(cost(in)))), in[i])
		optest.Check(t, err)
	}
	optest.RunAll(t, G.NewTapeMachine(in[0].Graph(), G.BindDualValues(in...)))
	for i, got := range optest.HeldGradients(t, in) {
		optest.WantClose(t, fmt.Sprint("call ", i), got, costs[i].Differences(t, values)[i], 1e-7)
	}
}

func TestGradientsShareNoMemory(t *testing.T) {
	in := optest.InputsOf(optest.RandomValues([]int{2, 2}, []int{2, 2}, []int{4}, []int{2, 2}))
	all := G.Must(G.ReduceAdd(G.Nodes{in[0], in[1], G.Must(G.Reshape(in[2], tensor.Shape{2, 2})), in[3]}))
	first, err := activation.Grad(optest.Sum(all, nil), in[:3]...)
	optest.Check(t, err)
	second, err := activation.Grad(optest.Sum(all, nil), in[3])
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(all.Graph()))
	for i, grad := range append(first, second...) {
		optest.WantSame(t, fmt.Sprint("gradient ", i), optest.Elements(grad.Value()), optest.Repeat(1.0, 4))
		grad.Value().(*tensor.Dense).Zero()
	}
}

func TestGradBuildsOnlyWhatIsNeeded(t *testing.T) {
	in := optest.InputsOf(optest.RandomValues([]int{2, 3}, []int{3, 4}, []int{2, 4}))
	g := in[0].Graph()
	cost := optest.Sum(activation.SoftmaxCrossEntropy(G.Must(G.Mul(G.Must(activation.Tanh(in[0])), in[1])), in[2], 1))
	grads, err := activation.Grad(cost, in[1])
	optest.Check(t, err)
	if needed := len(g.SubgraphRoots(grads...).AllNodes()); needed != len(g.AllNodes()) {
		t.Errorf("the gradient needs %d of the graph's %d nodes", needed, len(g.AllNodes()))
	}
}

// A metric's Neg may write over its input, which is the memory of h.
func TestGradSurvivesAReshapeOutsideTheCost(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{1, 2, 3, 4}, 2, 2))
	h := G.Must(activation.NewIdentityOp().Apply(x))
	G.Must(G.Neg(G.Must(G.Reshape(h, tensor.Shape{4}))))
	grads, err := activation.Grad(optest.Sum(G.Square(h)), x)
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(x.Graph()))
	optest.WantSame(t, "dx", optest.Elements(grads[0].Value()), []float64{2, 4, 6, 8})
}

func layerNorm(x, gain *G.Node) *G.Node {
	centred := G.Must(G.BroadcastSub(x, G.Must(G.Mean(x, 1)), nil, []byte{1}))
	scale := G.Must(G.InverseSqrt(G.Must(G.Add(G.Must(G.Mean(G.Must(G.Square(centred)), 1)), G.NewConstant(1e-5)))))
	return G.Must(G.BroadcastHadamardProd(G.Must(G.BroadcastHadamardProd(centred, scale, nil, []byte{1})), gain, nil, []byte{0}))
}

// transformerBlock has two heads, for x of shape (3, 4), a gain and four matrices.
func transformerBlock(in G.Nodes, dropout func(*G.Node) *G.Node) *G.Node {
	normal := layerNorm(in[0], in[1])
	heads := func(w *G.Node) *G.Node {
		return G.Must(G.Transpose(G.Must(G.Reshape(G.Must(G.Mul(normal, w)), tensor.Shape{3, 2, 2})), 1, 0, 2))
	}
	attention := G.Must(activation.Softmax(G.Must(G.BatchedMatMul(heads(in[2]), heads(in[3]), false, true)), -1))
	mixed := G.Must(G.Transpose(G.Must(G.BatchedMatMul(attention, heads(in[4]))), 1, 0, 2))
	h := G.Must(G.Add(in[0], G.Must(G.Reshape(mixed, tensor.Shape{3, 4}))))
	return G.Must(G.Add(h, dropout(G.Must(activation.Softplus(G.Must(G.Mul(layerNorm(h, in[1]), in[5])))))))
}

func TestGradOfATransformerBlock(t *testing.T) {
	square := []int{4, 4}
	values := optest.RandomValues([]int{3, 4}, []int{4}, square, square, square, square)
	for _, v := range values[1:] {
		_, err := activation.NewTanhOp().UnsafeDo(v)
		optest.Check(t, err)
	}
	var dropped G.Value
	got := optest.Net(func(in G.Nodes) (*G.Node, error) {
		return transformerBlock(in, func(x *G.Node) *G.Node {
			y := G.Must(G.Dropout(x, 0.25))
			G.Read(y, &dropped)
			return y
		}), nil
	}).Gradients(t, values, func(cost *G.Node, in G.Nodes) error {
		if _, err := activation.Grad(cost, in...); err != nil {
			return err
		}
		return G.NewTapeMachine(cost.Graph()).RunAll()
	})

	// The same block, with that run's draw as a constant.
	draw := optest.Elements(dropped)
	for i, v := range draw {
		draw[i] = optest.When(v == 0, 0, 1/0.75)
	}
	for i, want := range optest.Net(func(in G.Nodes) (*G.Node, error) {
		return transformerBlock(in, func(x *G.Node) *G.Node {
			return G.Must(G.HadamardProd(x, optest.Input(x.Graph(), "draw", optest.Dense(draw, 3, 4))))
		}), nil
	}).Differences(t, values) {
		optest.WantClose(t, fmt.Sprint("input ", i), got[i], want, 1e-6)
	}
}

// The penalty is that of WGAN-GP: the mean of (‖d critic/dx‖ − 1)².
func TestGradOfAGradientPenalty(t *testing.T) {
	n := optest.Net(func(in G.Nodes) (*G.Node, error) {
		critic := optest.Sum(G.Mul(G.Must(activation.Mish(layerNorm(G.Must(G.Mul(in[0], in[1])), in[2]))), in[3]))
		norm := G.Must(G.Sqrt(G.Must(G.Sum(G.Must(G.Square(G.Must(activation.InputGrad(critic, in[0])))), 1))))
		return G.Add(critic, G.Must(G.Mean(G.Must(G.Square(G.Must(G.Sub(norm, G.NewConstant(1.0))))))))
	})
	values := optest.RandomValues([]int{3, 2}, []int{2, 4}, []int{4}, []int{4, 1})
	got := n.Gradients(t, values, optest.ByGrad)
	for i, want := range n.Differences(t, values) {
		optest.WantClose(t, fmt.Sprint("input ", i), got[i], want, 1e-6)
	}
}

// A step of learning inside the cost, as MAML takes, differentiates Grad's own nodes.
func TestGradCanBeDifferentiatedAgain(t *testing.T) {
	n := optest.Net(func(in G.Nodes) (*G.Node, error) {
		w := optest.Input(in[0].Graph(), "fast", optest.Dense([]float64{0.1, 0.2, 0.3, 0.4}))
		grads, err := activation.Grad(optest.Sum(G.Tanh(G.Must(G.Mul(G.Must(G.Reshape(w, tensor.Shape{2, 2})), in[0])))), w)
		if err != nil {
			return nil, err
		}
		return G.Sub(w, grads[0])
	})
	optest.CheckInputGrad(t, "MAML", n, optest.RandomValues([]int{2, 3}), 2)
}

func TestGradOnKnownCases(t *testing.T) {
	type v = []float64
	fresh := func(data v, shape ...int) *G.Node {
		return optest.Input(G.NewGraph(), "x", optest.Dense(data, shape...))
	}
	first := func(n *G.Node, err error) *G.Node { return G.Must(G.Slice(G.Must(G.Ravel(G.Must(n, err))), G.S(0))) }

	x := fresh(v{4, 16})
	optest.WantSame(t, "InverseSqrt", optest.GradientOf(t, optest.Sum(G.InverseSqrt(x)), x), v{-0.0625, -0.0078125})
	x = fresh(v{0.1, 0.2, 0.3, 0.1}, 2, 2)
	optest.WantSame(t, "Sparsemax", optest.GradientOf(t, first(G.Sparsemax(x, 1)), x), v{0.5, -0.5, 0, 0})

	x = fresh(v{1, 3, 3, 2, 2, 2}, 2, 3)
	optest.WantSame(t, "a tie in Max", optest.GradientOf(t, optest.Sum(G.Max(x, 1)), x), v{0, 1, 0, 1, 0, 0})
	x = fresh(v{1, 3, 2, 2, 3, 3, 2, 2}, 1, 1, 2, 4)
	optest.WantSame(t, "a tie in a pool", optest.GradientOf(t, optest.Sum(G.MaxPool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2})), x), v{0, 1, 1, 0, 0, 0, 0, 0})
	x = fresh(v{1, 2})
	optest.WantSame(t, "a tie in MaxBetween", optest.GradientOf(t, optest.Sum(G.MaxBetween(x, optest.Input(x.Graph(), "y", optest.Dense(v{1, 3})))), x), v{1, 0})

	x = fresh(v{0, 0, 0, 0})
	optest.WantSame(t, "Dropout at 0", optest.GradientOf(t, optest.Sum(G.Dropout(x, 0.5)), x), v{1, 1, 1, 1})
	x = fresh(append(optest.Repeat(-optest.Inf, 50), optest.Repeat(optest.Inf, 50)...))
	var dropped G.Value
	y := G.Must(G.Dropout(x, 0.75))
	G.Read(y, &dropped)
	for i, slope := range optest.GradientOf(t, optest.Sum(y, nil), x) {
		optest.WantSame(t, "Dropout at an infinity", v{slope}, v{optest.When(optest.Elements(dropped)[i] == 0, 0, 4)})
	}
	x = fresh(v{0, 0, 0})
	exponent := optest.Input(x.Graph(), "y", optest.Dense(v{0, 1, 2}))
	optest.WantSame(t, "Pow of 0", optest.GradientOf(t, optest.Sum(G.Pow(x, exponent)), x), v{0, 1, 0})
	x = fresh(v{1, 2})
	optest.WantSame(t, "Pow of 0, by the exponent", optest.GradientOf(t, optest.Sum(G.Pow(optest.Input(x.Graph(), "base", optest.Zeros(2)), x)), x), v{0, 0})
}

func TestGradFollowsASliceThatMoves(t *testing.T) {
	in := optest.InputsOf([]G.Value{optest.Counting(3, 2), optest.Counting(3, 2)})
	stays, moves := G.Must(G.Slice(in[0], G.S(0))), G.Must(G.Slice(in[1], G.S(0)))
	_, err := activation.Grad(optest.Sum(G.Add(stays, moves)), in...)
	optest.Check(t, err)
	m := G.NewTapeMachine(in[0].Graph())
	optest.Check(t, G.UnsafeLet(moves, G.S(2)))
	optest.Check(t, m.RunAll())
	grads := optest.HeldGradients(t, in)
	optest.WantSame(t, "the one that stays", grads[0], []float64{1, 1, 0, 0, 0, 0})
	optest.WantSame(t, "the one that moves", grads[1], []float64{0, 0, 0, 0, 1, 1})

	x := optest.Input(G.NewGraph(), "x", optest.Counting(4, 2))
	grows := G.Must(G.Slice(x, G.S(0, 2)))
	_, err = activation.Grad(optest.Sum(grows, nil), x)
	optest.Check(t, err)
	optest.Check(t, G.UnsafeLet(grows, G.S(0, 3)))
	optest.WantError(t, G.NewTapeMachine(x.Graph()).RunAll(), "activation: ")
}

func TestGradRefusesWrongValues(t *testing.T) {
	type s = []int
	for advice, c := range map[string]struct {
		shape s
		op    func(*G.Node) (*G.Node, error)
	}{
		"Reshape to three axes":                                  {s{1, 2, 3, 2}, func(x *G.Node) (*G.Node, error) { return G.Max(x, 2) }},
		"the axes are [1 1]; name each once":                     {s{2, 3}, func(x *G.Node) (*G.Node, error) { return G.Sum(x, 1, 1) }},
		"a length that the step divides":                         {s{2, 5}, func(x *G.Node) (*G.Node, error) { return G.Slice(x, nil, G.S(0, 5, 2)) }},
		"0:5:2...] has 3 indexes":                                {s{5, 2}, func(x *G.Node) (*G.Node, error) { return G.Slice(x, G.S(0, 5, 2)) }},
		"Transpose that axis to the end":                         {s{2, 2}, func(x *G.Node) (*G.Node, error) { return G.Sparsemax(x, 0) }},
		"one element is a scalar":                                {s{1, 3}, func(x *G.Node) (*G.Node, error) { return G.Square(G.Must(G.Slice(x, nil, G.S(1)))) }},
		"pad by less than the window":                            {s{1, 1, 2, 2}, func(x *G.Node) (*G.Node, error) { return G.MaxPool2D(x, s{1, 1}, s{1, 1}, s{1, 1}) }},
		"Conv2d with a constant filter":                          {s{1, 1, 2, 6}, func(x *G.Node) (*G.Node, error) { return G.AveragePool2D(x, s{2, 2}, s{0, 0}, s{2, 2}) }},
		"write activation.Softmax(x, 1) for G.SoftMax(x)":        {s{2, 2}, func(x *G.Node) (*G.Node, error) { return G.SoftMax(x, 1) }},
		"write activation.Softmax(x, 0) for":                     {s{4, 1}, func(x *G.Node) (*G.Node, error) { return G.SoftMax(x) }},
		"write activation.LogSoftmax(x, -1) for G.LogSoftMax(x)": {s{2, 2}, func(x *G.Node) (*G.Node, error) { return G.LogSoftMax(x) }},
		"or G.Log(G.SoftMax(x)), and activation.Softmax(x, -1) for the probabilities": {s{2, 2}, func(x *G.Node) (*G.Node, error) {
			p := G.Must(G.SoftMax(x))
			return G.HadamardProd(p, G.Must(G.Log(p)))
		}},
		"YOLOv3": {s{1, 18, 2, 2}, func(x *G.Node) (*G.Node, error) {
			return G.YOLOv3(x, []float32{1, 2, 3, 4, 5, 6}, s{0, 1, 2}, 64, 1, 0.5)
		}},
		"Transpose that axis to the front": {s{2, 3, 2}, func(x *G.Node) (*G.Node, error) {
			return G.ByIndices(x, optest.Input(x.Graph(), "i", optest.Ints(s{1})), 1)
		}},
	} {
		// No gradient goes through the op, but the weight's is made of its value.
		in := optest.Placeholders(c.shape, s{1})
		cost := G.Must(G.Mul(optest.Sum(c.op(in[0])), optest.Sum(in[1], nil)))
		_, err := activation.Grad(cost, in[1])
		optest.WantError(t, err, "activation: Grad: Gorgonia has no right value", advice)
		_, err = activation.Subgraph(cost)
		optest.WantError(t, err, "activation: Subgraph: Gorgonia has no right value", advice)
		_, err = activation.InputGrad(cost, in[1])
		optest.WantError(t, err, "activation: InputGrad: Gorgonia has no right value", advice)
	}
}

func TestGradOfBatchNormInEvaluation(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Counting(3, 2))
	y, _, _, op, err := G.BatchNorm(x, constantLike(x, "scale", 1), constantLike(x, "bias", 0), 0.9, 1)
	optest.Check(t, err)
	grads, err := activation.Grad(optest.Sum(y, nil), x)
	optest.Check(t, err)
	m := G.NewTapeMachine(x.Graph(), G.EvalMode())
	optest.Check(t, op.SetStats(optest.Dense([]float64{1, 2}), optest.Dense([]float64{3, 15})))
	optest.Check(t, m.RunAll())
	optest.WantSame(t, "dx", optest.Elements(grads[0].Value()), []float64{0.5, 0.25, 0.5, 0.25, 0.5, 0.25})
}

func TestGradOfCTCLossRefusesAnEmptyTarget(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Zeros(3, 2, 3))
	with := func(name string, data []int, shape ...int) *G.Node {
		return optest.Input(x.Graph(), name, optest.Ints(data, shape...))
	}
	loss := G.Must(G.CTCLoss(x, with("targets", []int{1, 2, 0, 0}, 2, 2), with("frames", []int{3, 3}), with("lengths", []int{2, 0}), G.ReductionSum))
	optest.WantError(t, optest.ByGrad(loss, G.Nodes{x}), "CTCLoss", "target 1 is empty")
}

// Each Add would write over the memory of one h, however many there are.
func TestGradSurvivesManyReshapes(t *testing.T) {
	const layers = 70
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{1, 2, 3, 4}, 2, 2))
	h, terms := x, G.Nodes{}
	for i := 0; i < layers; i++ {
		h = G.Must(activation.NewIdentityOp().Apply(h))
		terms = append(terms, optest.Sum(G.Add(G.Must(G.Reshape(h, tensor.Shape{4})), G.NewConstant(10.0))), optest.Sum(G.Square(h)))
	}
	cost, want := G.Must(G.ReduceAdd(terms)), []float64{3 * layers, 5 * layers, 7 * layers, 9 * layers}
	dx := G.Must(activation.InputGrad(cost, x))
	optest.WantSame(t, "InputGrad", optest.ValueOf(t, dx), want)
	optest.WantSame(t, "Grad", optest.GradientOf(t, cost, x), want)
}

// In evaluation, Dropout returns the weight's own memory, and the product would write over it.
func TestGradSurvivesADropoutOutsideTheCost(t *testing.T) {
	w := optest.Input(G.NewGraph(), "w", optest.Dense([]float64{1, 2, 3}))
	G.Must(G.Mul(G.Must(G.Dropout(w, 0.5)), G.NewConstant(10.0)))
	grads, err := activation.Grad(optest.Sum(G.Square(w)), w)
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(w.Graph(), G.EvalMode()))
	optest.WantSame(t, "dw", optest.Elements(grads[0].Value()), []float64{2, 4, 6})
	optest.WantSame(t, "w", optest.Elements(w.Value()), []float64{1, 2, 3})
}

func TestGradOfASliceOfOneElement(t *testing.T) {
	for _, mend := range []func(*G.Node) (*G.Node, error){G.Ravel, activation.NewIdentityOp().Apply} {
		x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{1, 2, 3}, 1, 3))
		cost := optest.Sum(G.Square(G.Must(mend(G.Must(G.Slice(x, nil, G.S(1)))))))
		optest.WantSame(t, "dx", optest.GradientOf(t, cost, x), []float64{0, 4, 0})
	}
}

// Each way to take the steps of a sequence apart has gradients of linear size, at the first two orders.
func TestGradOfManySelectionsIsLinear(t *testing.T) {
	optest.SkipUnderRace(t)
	const steps, width = 128, 1024
	each := func(step func(x *G.Node, i int) (*G.Node, error)) func(*G.Node) (G.Nodes, error) {
		return func(x *G.Node) (all G.Nodes, err error) {
			for i := 0; i < steps; i++ {
				all = append(all, G.Must(step(x, i)))
			}
			return all, nil
		}
	}
	for name, cut := range map[string]func(*G.Node) (G.Nodes, error){
		"Split": func(x *G.Node) (G.Nodes, error) { return activation.Split(x, 0, steps) },
		"Slice": each(func(x *G.Node, i int) (*G.Node, error) { return G.Slice(x, G.S(i)) }),
		"ByIndices": each(func(x *G.Node, i int) (*G.Node, error) {
			return G.ByIndices(x, optest.Input(x.Graph(), fmt.Sprint("index", i), optest.Ints([]int{i})), 0)
		}),
	} {
		for order := 0; order <= 2; order++ { // of InputGrad, where 0 stands for Grad
			x := optest.Input(G.NewGraph(), "x", optest.Counting(steps, width))
			parts, err := cut(x)
			optest.Check(t, err)
			for i, p := range parts {
				parts[i] = optest.Sum(G.Square(p))
			}
			dx, factor := G.Must(G.ReduceAdd(parts)), 2.0
			if order == 2 {
				dx, factor = optest.Sum(G.Square(G.Must(activation.InputGrad(dx, x)))), 8
			}
			if order == 0 {
				grads, err := activation.Grad(dx, x)
				dx = G.Must(grads[0], err)
			} else {
				dx = G.Must(activation.InputGrad(dx, x))
			}
			run := machineFor(t, G.Nodes{dx})
			if bytes := optest.AllocatedBy(t, func() (G.Value, error) { run(); return nil, nil }); bytes > 24*8*steps*width {
				t.Errorf("%s, order %d: a run allocates %d times the size of x", name, order, bytes/(8*steps*width))
			}
			want := optest.Tabulate([]int{steps * width}, func(i []int) float64 { return factor * float64(i[0]) })
			optest.WantSame(t, name, optest.Elements(dx.Value()), want.Data)
		}
	}
}

// A queuingBLAS does its products only when it is told to.
type queuingBLAS struct {
	G.BLAS
	queue chan func()
}

func (q queuingBLAS) Dgemm(ta, tb blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	q.queue <- func() { q.BLAS.Dgemm(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) }
}

func (q queuingBLAS) DoWork() {
	for len(q.queue) > 0 {
		(<-q.queue)()
	}
}

func (queuingBLAS) Close() error { return nil }

func (queuingBLAS) WorkAvailable() <-chan struct{} {
	never := make(chan struct{})
	close(never)
	return never
}

func TestGradWithAQueuingBLAS(t *testing.T) {
	layers := optest.Net(func(in G.Nodes) (*G.Node, error) {
		return G.Mul(G.Must(activation.Tanh(G.Must(G.Mul(in[0], in[1])))), in[1])
	})
	values := optest.RandomValues([]int{2, 3}, []int{3, 3})
	want := layers.Differences(t, values)
	defer G.Use(G.WhichBLAS())
	G.Use(queuingBLAS{BLAS: G.WhichBLAS(), queue: make(chan func(), 100)})
	for _, got := range [][][]float64{layers.Gradients(t, values, optest.ByGrad), layers.GradientsOf(t, values)} {
		optest.WantClose(t, "dx", got[0], want[0], 1e-7)
		optest.WantClose(t, "dw", got[1], want[1], 1e-7)
	}
	in := optest.InputsOf(values)
	_, err := activation.Grad(optest.Sum(G.Tensordot([]int{1}, []int{0}, in[0], in[1])), in...)
	optest.WantError(t, err, "Tensordot", "a BLAS that queues its work")
}

// On a graph that is not from Subgraph each forward result is new, and the backward pass of a chain needs one tensor more.
func TestGradWritesOverItsOwnNodes(t *testing.T) {
	optest.SkipUnderRace(t)
	for name, layer := range chainLayers {
		grads := newChain(t, tensor.Float64, layer, 6, 512).grads
		m := G.NewTapeMachine(grads[0].Graph().SubgraphRoots(grads...))
		if tensors := float64(optest.AllocatedBy(t, func() (G.Value, error) { return nil, m.RunAll() })) / (512 * chainWidth * 8); tensors > 6+2 {
			t.Errorf("%s: a run of 6 layers allocates %.1f tensors", name, tensors)
		}
	}
}

// The compiler lets a node that G.Set reads write over an input that is still to be read.
func TestGradientsThatAreSetStayRight(t *testing.T) {
	in := optest.InputsOf([]G.Value{optest.Dense([]float64{1, -2}), optest.Dense([]float64{3, 4}), optest.Zeros(2)})
	sum := G.Must(G.Add(G.Must(activation.LeakyReLU(in[0], 0.5)), in[1]))
	grads, err := activation.Grad(optest.Sum(G.Square(sum)), in[1], in[0])
	optest.Check(t, err)
	G.Set(in[2], grads[0])
	optest.RunAll(t, G.NewTapeMachine(sum.Graph()))
	optest.WantSame(t, "the gradient that is set", optest.Elements(grads[0].Value()), []float64{8, 6})
	optest.WantSame(t, "the other", optest.Elements(grads[1].Value()), []float64{8, 3})
}

// The error for a second Grad advises a second graph on the same tensors.
func TestFineTuningOnASecondGraph(t *testing.T) {
	weight := optest.Zeros(2)
	for _, target := range []float64{4, -6} {
		w := optest.Input(G.NewGraph(), "w", weight)
		grads, err := activation.Grad(optest.Sum(G.Square(G.Must(G.Sub(w, G.NewConstant(target))))), w)
		optest.Check(t, err)
		machineFor(t, grads)()
		optest.Check(t, G.NewVanillaSolver(G.WithLearnRate(0.25)).Step([]G.ValueGrad{w}))
	}
	optest.WantSame(t, "half the way to each target", weight.Float64s(), []float64{-2, -2})
}
