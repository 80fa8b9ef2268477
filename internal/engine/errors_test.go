package engine_test

import (
	"regexp"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

func TestBadValues(t *testing.T) {
	truncated := optest.Dense(make([]float64, 4))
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
	for _, o := range optest.EveryOp[float64]() {
		out, prefix := optest.Dense(optest.Repeat(7.0, 4)), "activation: "+optest.Name(o)+": "
		_, err := o.Do()
		names := strings.Split(regexp.MustCompile(`\((.*)\)$`).FindStringSubmatch(err.Error())[1], ", ")
		for _, c := range bad {
			for i, input := range names {
				inputs := optest.Vectors[float64](o.Arity(), 4)
				inputs[i] = c.value
				_, err := o.Do(inputs...)
				optest.WantError(t, err, prefix+input+" "+c.says)
				_, err = o.UsePreallocDo(out, inputs...)
				optest.WantError(t, err, prefix, c.says)
				_, err = o.UnsafeDo(inputs...)
				optest.WantError(t, err, prefix, c.says)
			}
			_, err := o.UsePreallocDo(c.value, optest.Vectors[float64](o.Arity(), 4)...)
			optest.WantError(t, err, prefix+"the output "+c.says)
		}
		for _, count := range []int{0, o.Arity() + 1} {
			_, err := o.UnsafeDo(optest.Vectors[float64](count, 4)...)
			optest.WantError(t, err, prefix, "inputs, want")
		}
		_, err = o.UsePreallocDo(out, optest.Vectors[float64](o.Arity(), 5)...)
		optest.WantError(t, err, prefix+"the output has shape (4), want (5)")
		_, err = o.UsePreallocDo(out, optest.Vectors[float32](o.Arity(), 4)...)
		optest.WantError(t, err, prefix+"the output has dtype float64, want float32")
		optest.WantSame(t, "the output after errors", optest.Elements(out), optest.Repeat(7.0, 4))
	}
}

func TestBadShapes(t *testing.T) {
	for _, c := range []struct {
		op     optest.Runner
		inputs []G.Value
		says   string
	}{
		{activation.NewPReLUOp(), []G.Value{optest.Zeros(2, 3, 4), optest.Zeros(4, 3)}, "activation: PReLU: alpha has shape (4, 3), want (3, 4) for x of shape (2, 3, 4)"},
		{activation.NewPReLUOp(2), []G.Value{optest.Zeros(2, 3), optest.Zeros(1)}, "axis 2 is out of range for x of shape (2, 3)"},
		{activation.NewPReLUOp(-3), []G.Value{optest.Zeros(2, 3), optest.Zeros(3)}, "axis -3 is out of range"},
		{activation.NewBroadcastPReLUOp(), []G.Value{optest.Zeros(2, 3, 4), optest.Zeros(3)}, "alpha has shape (3), want the last axes"},
		{activation.NewBroadcastPReLUOp(), []G.Value{optest.Zeros(3), optest.Zeros(1, 3)}, "alpha has shape (1, 3)"},
		{activation.NewReLU6Op(0).Grad(), []G.Value{optest.Zeros(3, 2), optest.Zeros(2, 3)}, "grad has shape (3, 2), want x's shape (2, 3)"},
		{activation.NewReLU6Op(0).Grad(), []G.Value{optest.Zeros(6), optest.Zeros(2, 3)}, "grad has shape (6)"},
	} {
		_, err := c.op.Do(c.inputs...)
		optest.WantError(t, err, c.says)
		g, nodes := G.NewGraph(), make(G.Nodes, len(c.inputs))
		for i, v := range c.inputs {
			nodes[i] = optest.Input(g, string(rune('a'+i)), v)
		}
		_, err = G.ApplyOp(c.op, nodes...)
		optest.WantError(t, err, c.says)
	}

	_, err := activation.NewPReLUOp().SlopeGrad().UnsafeDo(optest.Zeros(2, 3), optest.Zeros(2, 3), optest.Zeros(3))
	optest.WantError(t, err, "the output has shape (2, 3), want (3)")
	_, err = activation.NewReLUOp().InferShape(nil)
	optest.WantError(t, err, "want a tensor.Shape")

	g := G.NewGraph()
	x := optest.Input(g, "x", optest.Zeros(2, 3))
	_, err = activation.NewReLUOp().ApplyBias(x, optest.Input(g, "b", optest.Zeros(2)), 1)
	optest.WantError(t, err, "activation: ReLU: bias has shape (2), want (3) for x of shape (2, 3)")
	_, err = activation.NewReLUOp().ApplyBias(x, optest.Input(g, "b", optest.Zeros(1)), -1)
	optest.WantError(t, err, "bias has shape (1), want (3)")
	_, err = activation.NewReLUOp().ApplyBias(x, optest.Input(g, "b", optest.Zeros(3)), 2)
	optest.WantError(t, err, "axis 2 is out of range")
}

func TestBadNodes(t *testing.T) {
	g := G.NewGraph()
	x, ints := optest.Input(g, "x", optest.Zeros(3)), G.NewVector(g, tensor.Int, G.WithShape(3), G.WithName("ints"))
	for says, n := range map[string]*G.Node{
		"is nil":        nil,
		"has no dtype":  new(G.Node),
		"has dtype int": ints,
		"has no shape":  G.NewMatrix(g, tensor.Float64, G.WithName("shapeless")),
	} {
		before := len(g.AllNodes())
		_, err := activation.Softplus(n)
		optest.WantError(t, err, "activation: Softplus: x "+says)
		_, err = activation.PReLU(x, n)
		optest.WantError(t, err, "activation: PReLU: alpha "+says)
		_, _, err = activation.PReLUGrad(n, x, x)
		optest.WantError(t, err, "grad "+says)
		_, err = activation.NewReLUOp().ApplyBias(x, n, 0)
		optest.WantError(t, err, "bias "+says)
		_, err = activation.NewReLUOp().SymDiff(G.Nodes{x}, nil, n)
		optest.WantError(t, err, "grad "+says)
		optest.WantError(t, activation.NewReLUOp().DoDiff(G.ExecutionContext{}, G.Nodes{n}, x), "x "+says)
		_, err = activation.NewReLUOp().ApplyGate(x, n)
		optest.WantError(t, err, "activation: ReLUGate: value "+says)
		_, err = activation.SoftmaxCrossEntropy(n, x, 0)
		optest.WantError(t, err, "activation: SoftmaxCrossEntropy: logits "+says)
		_, err = activation.SigmoidCrossEntropy(x, n)
		optest.WantError(t, err, "activation: SigmoidCrossEntropy: target "+says)
		_, err = activation.GLU(n, 0)
		optest.WantError(t, err, "activation: GLU: x "+says)
		_, err = activation.RReLU(n, 0, 1, nil)
		optest.WantError(t, err, "activation: RReLU: x "+says)
		_, err = activation.NewSlope(n, "slope", 0)
		optest.WantError(t, err, "activation: NewSlope: x "+says)
		_, err = activation.InputGrad(n, x)
		optest.WantError(t, err, "activation: InputGrad: cost "+says)
		if len(g.AllNodes()) != before {
			t.Errorf("an x that %s left nodes in the graph", says)
		}
	}
	_, err := activation.PReLU(x, optest.Input(G.NewGraph(), "alpha", optest.Zeros(3)))
	optest.WantError(t, err, "alpha is in a different graph")
	_, err = activation.ReLU(G.NewConstant(1.0))
	optest.WantError(t, err, "no input is in a graph")
	optest.WantError(t, activation.NewReLUOp().DoDiff(G.ExecutionContext{}, G.Nodes{x}, nil), "the output node is nil")
	optest.WantError(t, activation.NewReLUOp().DoDiff(G.ExecutionContext{}, G.Nodes{x}, x), "no gradient")

	for _, inputs := range []G.Nodes{{ints, x}, {x, ints}} {
		_, err = G.ApplyOp(activation.NewPReLUOp(), inputs...)
		optest.WantError(t, err, "PReLU", "float32 or float64")
	}
}

func TestBadParameters(t *testing.T) {
	for _, c := range []struct {
		op       activation.Op
		says     string
		fineAs64 bool
	}{
		{activation.NewLeakyReLUOp(optest.NaN), "alpha is NaN", false},
		{activation.NewReLU6Op(optest.NaN), "cutoff is NaN", false},
		{activation.NewSoftplusOp(0), "beta is 0, want it to be positive and finite", false},
		{activation.NewSoftplusOp(-1), "beta is -1", false},
		{activation.NewSoftplusOp(optest.Inf), "beta is +Inf", false},
		{activation.NewSoftplusOp(1e39), "beta is 1e+39, which is +Inf in float32", true},
		{activation.NewSoftplusOp(1e-50), "which is 0 in float32", true},
		{activation.NewHardTanhOp(0, optest.NaN), "hi is NaN", false},
		{activation.NewHardSigmoidOp(optest.Inf, 0), "slope is +Inf", false},
		{activation.NewCELUOp(0), "alpha is 0", false},
		{activation.NewSELUOp(1, -optest.Inf), "gamma is -Inf", false},
		{activation.NewSwishOp(optest.Inf), "beta is +Inf", false},
		{activation.NewHardShrinkOp(optest.NaN), "lambda is NaN", false},
		{activation.NewSoftShrinkOp(-1), "lambda is -1, want it to be finite and at least 0", false},
		{activation.Define("f", func(x activation.Expr) activation.Expr { return x.Apply(activation.NewSoftplusOp(1e39)) }), "which is +Inf in float32", true},
		{activation.Op{}, "ops come from a constructor", false},
	} {
		v := optest.Dense([]float32{1})
		x := optest.Input(G.NewGraph(), "x", v)
		_, err := c.op.Apply(x)
		optest.WantError(t, err, c.says)
		_, err = c.op.ApplyBias(x, x, 0)
		optest.WantError(t, err, c.says)
		_, err = c.op.ApplyGate(x, x)
		optest.WantError(t, err, c.says)
		_, err = c.op.Do(v)
		optest.WantError(t, err, c.says)
		_, err = c.op.Grad().Do(v, v)
		optest.WantError(t, err, c.says)
		if _, err = G.ApplyOp(c.op, optest.Input(x.Graph(), "y", optest.Zeros(1))); (err == nil) != c.fineAs64 {
			t.Errorf("%v on float64: got the error %v", c.op, err)
		}
	}
}

func TestZeroValues(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Zeros(1))
	for _, o := range []optest.Runner{activation.Op{}, activation.Op{}.Grad(), activation.GradOp{}, activation.PReLUOp{}, activation.PReLUOp{}.Grad(), activation.PReLUOp{}.SlopeGrad()} {
		_, applyErr := G.ApplyOp(o, x)
		_, symErr := o.SymDiff(G.Nodes{x}, x, x)
		_, doErr := o.UnsafeDo(x.Value())
		for _, err := range []error{applyErr, symErr, doErr, o.DoDiff(G.ExecutionContext{}, G.Nodes{x}, x)} {
			optest.WantError(t, err, "activation: zero op: ops come from a constructor")
		}
	}
}

func TestMachineRechecksValues(t *testing.T) {
	g := G.NewGraph()
	alpha := G.NewVector(g, tensor.Float64, G.WithShape(3), G.WithName("alpha"), G.WithValue(optest.Zeros(4)))
	G.Must(activation.PReLU(optest.Input(g, "x", optest.Zeros(2, 3)), alpha))
	optest.WantError(t, G.NewTapeMachine(g).RunAll(), "alpha has shape (4), want (3)")
}
