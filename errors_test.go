package activation

import (
	"regexp"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

func TestBadValues(t *testing.T) {
	truncated := dense(make([]float64, 4))
	truncated.Raw = truncated.Raw[:8]
	bad := []struct {
		value G.Value
		says  string
	}{
		{nil, "is nil"},
		{(*tensor.Dense)(nil), "is nil"},
		{(*G.F32)(nil), "is nil"},
		{new(tensor.Dense), "has no dtype"},
		{tensor.New(tensor.WithBacking([]int{1, 2, 3, 4})), "has dtype int, want float32 or float64"},
		{G.NewI(1), "is a *gorgonia.I"},
		{tensor.New(tensor.WithBacking(make([]float64, 4), make([]bool, 4))), "is masked"},
		{tensor.CSRFromCoord(tensor.Shape{2, 2}, []int{0, 1}, []int{0, 1}, []float64{1, 2}), "is sparse"},
		{truncated, "has too little data"},
	}
	for _, o := range everyOp[float64]() {
		out, prefix := dense(repeat(7.0, 4)), "activation: "+name(o)+": "
		_, err := o.Do()
		names := strings.Split(regexp.MustCompile(`\((.*)\)$`).FindStringSubmatch(err.Error())[1], ", ")
		for _, c := range bad {
			for i, input := range names {
				inputs := vectors[float64](o.Arity(), 4)
				inputs[i] = c.value
				_, err := o.Do(inputs...)
				wantError(t, err, prefix+input+" "+c.says)
				_, err = o.UsePreallocDo(out, inputs...)
				wantError(t, err, prefix, c.says)
				_, err = o.UnsafeDo(inputs...)
				wantError(t, err, prefix, c.says)
			}
			_, err := o.UsePreallocDo(c.value, vectors[float64](o.Arity(), 4)...)
			wantError(t, err, prefix+"the output "+c.says)
		}
		for _, count := range []int{0, o.Arity() + 1} {
			_, err := o.UnsafeDo(vectors[float64](count, 4)...)
			wantError(t, err, prefix, "inputs, want")
		}
		_, err = o.UsePreallocDo(out, vectors[float64](o.Arity(), 5)...)
		wantError(t, err, prefix+"the output has shape (4), want (5)")
		_, err = o.UsePreallocDo(out, vectors[float32](o.Arity(), 4)...)
		wantError(t, err, prefix+"the output has dtype float64, want float32")
		wantSame(t, "the output after errors", elements(out), repeat(7.0, 4))
	}
}

func zeros(shape ...int) *tensor.Dense { return tensor.NewDense(tensor.Float64, shape) }

func TestBadShapes(t *testing.T) {
	for _, c := range []struct {
		op     runner
		inputs []G.Value
		says   string
	}{
		{NewPReLUOp(), []G.Value{zeros(2, 3, 4), zeros(4, 3)}, "activation: PReLU: alpha has shape (4, 3), want (3, 4) for x of shape (2, 3, 4)"},
		{NewPReLUOp(2), []G.Value{zeros(2, 3), zeros(1)}, "axis 2 is out of range for x of shape (2, 3)"},
		{NewPReLUOp(-3), []G.Value{zeros(2, 3), zeros(3)}, "axis -3 is out of range"},
		{NewBroadcastPReLUOp(), []G.Value{zeros(2, 3, 4), zeros(3)}, "alpha has shape (3), want the last axes"},
		{NewBroadcastPReLUOp(), []G.Value{zeros(3), zeros(1, 3)}, "alpha has shape (1, 3)"},
		{NewReLU6Op(0).Grad(), []G.Value{zeros(3, 2), zeros(2, 3)}, "grad has shape (3, 2), want x's shape (2, 3)"},
		{NewReLU6Op(0).Grad(), []G.Value{zeros(6), zeros(2, 3)}, "grad has shape (6)"},
	} {
		_, err := c.op.Do(c.inputs...)
		wantError(t, err, c.says)
		g, nodes := G.NewGraph(), make(G.Nodes, len(c.inputs))
		for i, v := range c.inputs {
			nodes[i] = input(g, string(rune('a'+i)), v)
		}
		_, err = G.ApplyOp(c.op, nodes...)
		wantError(t, err, c.says)
	}

	_, err := NewPReLUOp().SlopeGrad().UnsafeDo(zeros(2, 3), zeros(2, 3), zeros(3))
	wantError(t, err, "the output has shape (2, 3), want (3)")
	_, err = NewReLUOp().InferShape(nil)
	wantError(t, err, "want a tensor.Shape")

	g := G.NewGraph()
	x := input(g, "x", zeros(2, 3))
	_, err = NewReLUOp().ApplyBias(x, input(g, "b", zeros(2)), 1)
	wantError(t, err, "activation: ReLU: bias has shape (2), want (3) for x of shape (2, 3)")
	_, err = NewReLUOp().ApplyBias(x, input(g, "b", zeros(1)), -1)
	wantError(t, err, "bias has shape (1), want (3)")
	_, err = NewReLUOp().ApplyBias(x, input(g, "b", zeros(3)), 2)
	wantError(t, err, "axis 2 is out of range")
}

func TestBadNodes(t *testing.T) {
	g := G.NewGraph()
	x, ints := input(g, "x", zeros(3)), G.NewVector(g, tensor.Int, G.WithShape(3), G.WithName("ints"))
	for says, n := range map[string]*G.Node{
		"is nil":        nil,
		"has no dtype":  new(G.Node),
		"has dtype int": ints,
		"has no shape":  G.NewMatrix(g, tensor.Float64, G.WithName("shapeless")),
	} {
		before := len(g.AllNodes())
		_, err := Softplus(n)
		wantError(t, err, "activation: Softplus: x "+says)
		_, err = PReLU(x, n)
		wantError(t, err, "activation: PReLU: alpha "+says)
		_, _, err = PReLUGrad(n, x, x)
		wantError(t, err, "grad "+says)
		_, err = NewReLUOp().ApplyBias(x, n, 0)
		wantError(t, err, "bias "+says)
		_, err = NewReLUOp().SymDiff(G.Nodes{x}, nil, n)
		wantError(t, err, "grad "+says)
		wantError(t, NewReLUOp().DoDiff(G.ExecutionContext{}, G.Nodes{n}, x), "x "+says)
		_, err = NewReLUOp().ApplyGate(x, n)
		wantError(t, err, "activation: ReLUGate: value "+says)
		_, err = SoftmaxCrossEntropy(n, x, 0)
		wantError(t, err, "activation: SoftmaxCrossEntropy: logits "+says)
		_, err = SigmoidCrossEntropy(x, n)
		wantError(t, err, "activation: SigmoidCrossEntropy: target "+says)
		_, err = GLU(n, 0)
		wantError(t, err, "activation: GLU: x "+says)
		_, err = RReLU(n, 0, 1, 0)
		wantError(t, err, "activation: RReLU: x "+says)
		_, err = NewSlope(n, "slope", 0)
		wantError(t, err, "activation: NewSlope: x "+says)
		_, err = InputGrad(n, x)
		wantError(t, err, "activation: InputGrad: cost "+says)
		if len(g.AllNodes()) != before {
			t.Errorf("an x that %s left nodes in the graph", says)
		}
	}
	_, err := PReLU(x, input(G.NewGraph(), "alpha", zeros(3)))
	wantError(t, err, "alpha is in a different graph")
	_, err = ReLU(G.NewConstant(1.0))
	wantError(t, err, "no input is in a graph")
	wantError(t, NewReLUOp().DoDiff(G.ExecutionContext{}, G.Nodes{x}, nil), "the output node is nil")
	wantError(t, NewReLUOp().DoDiff(G.ExecutionContext{}, G.Nodes{x}, x), "no gradient")

	for _, inputs := range []G.Nodes{{ints, x}, {x, ints}} {
		_, err = G.ApplyOp(NewPReLUOp(), inputs...)
		wantError(t, err, "PReLU", "float32 or float64")
	}
}

func TestBadParameters(t *testing.T) {
	for _, c := range []struct {
		op       Op
		says     string
		fineAs64 bool
	}{
		{NewLeakyReLUOp(nan), "alpha is NaN", false},
		{NewReLU6Op(nan), "cutoff is NaN", false},
		{NewSoftplusOp(0), "beta is 0, want it to be positive and finite", false},
		{NewSoftplusOp(-1), "beta is -1", false},
		{NewSoftplusOp(inf), "beta is +Inf", false},
		{NewSoftplusOp(1e39), "beta is 1e+39, which is +Inf in float32", true},
		{NewSoftplusOp(1e-50), "which is 0 in float32", true},
		{NewHardTanhOp(0, nan), "hi is NaN", false},
		{NewHardSigmoidOp(inf, 0), "slope is +Inf", false},
		{NewCELUOp(0), "alpha is 0", false},
		{NewSELUOp(1, -inf), "gamma is -Inf", false},
		{NewSwishOp(inf), "beta is +Inf", false},
		{NewHardShrinkOp(nan), "lambda is NaN", false},
		{NewSoftShrinkOp(-1), "lambda is -1, want it to be finite and at least 0", false},
		{Define("f", func(x Expr) Expr { return x.Apply(NewSoftplusOp(1e39)) }), "which is +Inf in float32", true},
		{Op{}, "ops come from a constructor", false},
	} {
		v := dense([]float32{1})
		x := input(G.NewGraph(), "x", v)
		_, err := c.op.Apply(x)
		wantError(t, err, c.says)
		_, err = c.op.ApplyBias(x, x, 0)
		wantError(t, err, c.says)
		_, err = c.op.ApplyGate(x, x)
		wantError(t, err, c.says)
		_, err = c.op.Do(v)
		wantError(t, err, c.says)
		_, err = c.op.Grad().Do(v, v)
		wantError(t, err, c.says)
		if _, err = G.ApplyOp(c.op, input(x.Graph(), "y", zeros(1))); (err == nil) != c.fineAs64 {
			t.Errorf("%v on float64: got the error %v", c.op, err)
		}
	}
}

func TestZeroValues(t *testing.T) {
	x := input(G.NewGraph(), "x", zeros(1))
	for _, o := range []runner{Op{}, Op{}.Grad(), GradOp{}, PReLUOp{}, PReLUOp{}.Grad(), PReLUOp{}.SlopeGrad()} {
		_, applyErr := G.ApplyOp(o, x)
		_, symErr := o.SymDiff(G.Nodes{x}, x, x)
		_, doErr := o.UnsafeDo(x.Value())
		for _, err := range []error{applyErr, symErr, doErr, o.DoDiff(G.ExecutionContext{}, G.Nodes{x}, x)} {
			wantError(t, err, "activation: zero op: ops come from a constructor")
		}
	}
}

func TestMachineRechecksValues(t *testing.T) {
	g := G.NewGraph()
	alpha := G.NewVector(g, tensor.Float64, G.WithShape(3), G.WithName("alpha"), G.WithValue(zeros(4)))
	G.Must(PReLU(input(g, "x", zeros(2, 3)), alpha))
	wantError(t, G.NewTapeMachine(g).RunAll(), "alpha has shape (4), want (3)")
}
