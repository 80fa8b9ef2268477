package activation_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/asmgen"
	"github.com/activation/activation/internal/guard"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/simd"
)

func TestKnownValues(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testKnownValues[float32], testKnownValues[float64]) })
}

func testKnownValues[T kernel.Float](t *testing.T) {
	second := optest.DerivativeOp(activation.NewSoftplusOp(1), 2)
	negZero := math.Copysign(0, -1)
	for _, c := range []struct {
		op      G.Op
		grad    float64
		x, want []float64
		only64  bool
	}{
		{op: activation.NewLeakyReLUOp(2), x: []float64{-1, 1, optest.Inf, -optest.Inf, optest.NaN, negZero}, want: []float64{-2, 1, optest.Inf, -optest.Inf, optest.NaN, negZero}},
		{op: activation.NewLeakyReLUOp(optest.Inf), x: []float64{-1, 1, 0}, want: []float64{-optest.Inf, 1, optest.NaN}},
		{op: activation.NewLeakyReLUOp(-2).Grad(), grad: 1, x: []float64{-1, 1, 0}, want: []float64{-2, 1, -2}},
		{op: activation.NewReLU6Op(0), x: []float64{1 << 28, optest.NaN, negZero}, want: []float64{6, optest.NaN, 0}},
		{op: activation.NewReLU6Op(0).Grad(), grad: optest.Inf, x: []float64{0, 6, optest.NaN, 3}, want: []float64{0, 0, 0, optest.Inf}},
		{op: activation.NewHardTanhOp(negZero, negZero), x: []float64{-1, 0, 1}, want: []float64{0, 0, 0}},
		{op: activation.NewReLUOp().Grad(), grad: optest.Inf, x: []float64{0, -1, optest.Inf}, want: []float64{0, 0, optest.Inf}},
		{op: activation.NewHardSigmoidOp(1.0/6, 0.5).Grad(), grad: optest.Inf, x: []float64{-3, 3}, want: []float64{0, 0}},
		{op: activation.NewHardSwishOp().Grad(), grad: optest.Inf, x: []float64{-3, 3}, want: []float64{0, optest.Inf}},
		{op: activation.NewELUOp(2).Grad(), grad: 1, x: []float64{0}, want: []float64{2}},
		{op: activation.NewELUOp(1), x: []float64{negZero, 0}, want: []float64{negZero, 0}},
		{op: activation.NewHardShrinkOp(0.5), x: []float64{-0.5, 0.5, optest.NaN, 1}, want: []float64{0, 0, optest.NaN, 1}},
		{op: activation.NewSwishOp(0), x: []float64{-3, optest.Inf}, want: []float64{-1.5, optest.Inf}},
		{op: activation.NewTanhOp(), x: []float64{negZero, 0}, want: []float64{negZero, 0}},
		{op: activation.NewSoftplusOp(1).Grad(), grad: 1e38, x: []float64{-optest.Inf, -1e10}, want: []float64{0, 0}},
		{op: activation.NewSoftplusOp(1), x: []float64{17, 1e10, -1e10}, want: []float64{17.000000041399375, 1e10, 0}, only64: true},
		{op: second, grad: 1, x: []float64{0, optest.NaN}, want: []float64{0.25, optest.NaN}},
	} {
		if c.only64 && !simd.IsDouble[T]() {
			continue
		}
		const n = 151 // long enough for the main loop, single vectors and a tail, on every path
		for i, x := range c.x {
			grad := optest.Dense(optest.Repeat(T(c.grad), n))
			inputs := []G.Value{grad, grad, optest.Dense(optest.Repeat(T(x), n))}[3-c.op.Arity():]
			optest.WantSame(t, fmt.Sprint(c.op, " at ", x), optest.Do(t, c.op, inputs...), optest.Repeat(c.want[i], n))
		}
	}
}

func TestPathsAgreeAtEveryLength(t *testing.T) {
	optest.InBothDtypes(t, testPathsAgree[float32], testPathsAgree[float64])
}

func testPathsAgree[T kernel.Float](t *testing.T) {
	const longest = 100
	paths := simd.Paths()
	var regions [4]guard.Region
	for i := range regions {
		regions[i] = guard.New(t, 8*longest)
	}
	for _, o := range optest.ElementwiseOps[T]() {
		data := optest.Vectors[T](o.Arity(), longest)
		previous := simd.Use(paths[len(paths)-1])
		portable := optest.Do(t, o, data...)
		simd.Use(previous)

		for _, p := range paths {
			previous := simd.Use(p)
			whole := optest.Do(t, o, data...)
			optest.WantClose(t, fmt.Sprint(o, " on ", p), whole, portable, optest.When(simd.IsDouble[T](), 4e-15, 2e-6))
			for i := 0; i <= 2*longest+1; i += optest.Either(testing.Short(), 13, 1) {
				n, atEnd := i/2, i%2 == 1
				inputs := make([]G.Value, len(data))
				for j := range inputs {
					inputs[j] = optest.Dense(append(guard.Slice[T](regions[j], n, atEnd)[:0], optest.Convert[T](optest.Elements(data[j])[longest-n:])...))
				}
				out, err := o.UsePreallocDo(optest.Dense(guard.Slice[T](regions[3], n, atEnd)), inputs...)
				optest.Check(t, err)
				optest.WantSame(t, fmt.Sprint(o, " on ", p), optest.Elements(out), whole[longest-n:])
			}
			simd.Use(previous)
		}
	}
}

// specials returns the inputs where a formula clamps, underflows or changes sign.
func specials[T kernel.Float]() (xs []T) {
	for _, x := range []float64{0, 1e-320, 1e-44, 1e-20, 1, 13, 16, 20, 39, 50, 100, 110, 130, 150, 400, 800, 1100, 1e5, 1e30, 1e300, optest.Inf} {
		xs = append(xs, T(x), T(-x))
	}
	return xs
}

// An infinite or NaN upstream gradient must show in the result, because a loss scaler looks for
// such values to detect an overflow.
func TestBadGradsAreNeverHidden(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testBadGrads[float32], testBadGrads[float64]) })
}

func testBadGrads[T kernel.Float](t *testing.T) {
	xs := specials[T]()
	for _, r := range optest.Table[T]() {
		// The piecewise ops select a 0 where their slope is 0, whatever the upstream gradient.
		if r.Exact == nil || optest.Name(r.Op) == "HardSwish" {
			continue
		}
		for _, g := range []float64{optest.NaN, optest.Inf, -optest.Inf} {
			grad := optest.Dense(optest.Repeat(T(g), len(xs)))
			results := [][]float64{optest.Do(t, r.Op.Grad(), grad, optest.Dense(xs))}
			if third := optest.DerivativeOp(r.Op, 3); third != nil {
				results = append(results, optest.Do(t, third, optest.Dense(optest.Repeat(T(1), len(xs))), grad, optest.Dense(xs)))
			}
			for _, result := range results {
				for i, got := range result {
					if !math.IsNaN(got) && (math.IsNaN(g) || !math.IsInf(got, 0)) {
						t.Errorf("%v at %v turned the gradient %v into %v", r.Op, xs[i], g, got)
					}
				}
			}
		}
	}
}

func TestZerosHaveOneSign(t *testing.T) {
	optest.InBothDtypes(t, testZeroSigns[float32], testZeroSigns[float64])
}

func testZeroSigns[T kernel.Float](t *testing.T) {
	xs, paths := append(specials[T](), optest.Normals[T](optest.Seeded(), 500)...), simd.Paths()
	for i := range xs[100:] {
		xs[100+i] *= T(math.Exp2(float64(i % 11)))
	}
	for _, o := range optest.ElementwiseOps[T]() {
		for _, g := range []float64{1, -1, 0, math.Copysign(0, -1)} {
			inputs := []G.Value{optest.Dense(optest.Repeat(T(1), len(xs))), optest.Dense(optest.Repeat(T(g), len(xs))), optest.Dense(xs)}[3-o.Arity():]
			previous := simd.Use(paths[len(paths)-1])
			want := optest.Do(t, o, inputs...)
			for _, p := range paths {
				simd.Use(p)
				for i, got := range optest.Do(t, o, inputs...) {
					if got == 0 && want[i] == 0 && !optest.Same(got, want[i]) {
						t.Errorf("%v on %v at %v, times %v: got %v, and %v in portable Go", o, p, xs[i], g, got, want[i])
						break
					}
				}
			}
			simd.Use(previous)
		}
	}
}

// The portable Go keeps the same error bounds as the assembly, so only the exact bits show which of
// the two ran.
func TestOpsRunTheVectorFormulas(t *testing.T) {
	optest.OnVectorPaths(t, func(t *testing.T) { optest.InBothDtypes(t, testFormulaBits[float32], testFormulaBits[float64]) })
}

func testFormulaBits[T kernel.Float](t *testing.T) {
	xs, gs := optest.Normals[T](optest.Seeded(), 300), optest.Normals[T](optest.Seeded(), 600)[300:]
	for formula, c := range map[string]struct {
		op     activation.Op
		params []float64
	}{
		"Softplus": {op: activation.NewSoftplusOp(1)}, "LogSigmoid": {op: activation.NewLogSigmoidOp()}, "Sigmoid": {op: activation.NewSigmoidOp()},
		"Tanh": {op: activation.NewTanhOp()}, "Softsign": {op: activation.NewSoftsignOp()}, "SiLU": {op: activation.NewSiLUOp()}, "Mish": {op: activation.NewMishOp()},
		"GELU": {op: activation.NewGELUOp()}, "GELUTanh": {op: activation.NewGELUTanhOp()}, "HardSwish": {op: activation.NewHardSwishOp()},
		"SoftplusBeta": {activation.NewSoftplusOp(4), []float64{4, 0.25}}, "Swish": {activation.NewSwishOp(4), []float64{4, 0.25}},
		"ELU": {activation.NewSELUOp(3, 0.5), []float64{0.5, 1.5}}, "CELU": {activation.NewCELUOp(4), []float64{4, 0.25}},
	} {
		for suffix, got := range map[string][]float64{"": optest.Do(t, c.op, optest.Dense(xs)), "Grad": optest.Do(t, c.op.Grad(), optest.Dense(gs), optest.Dense(xs))} {
			interpret, want := asmgen.Interpret(formula+suffix, int(optest.When(simd.IsDouble[T](), 64, 32))), make([]float64, len(xs))
			for i := range want {
				lane := asmgen.Lane{X: float64(xs[i]), G: float64(gs[i]), Params: c.params, Tables: simd.Tables}
				interpret(&lane)
				want[i] = lane.Dst
			}
			optest.WantSame(t, formula+suffix, got, want)
		}
	}
}

// The exact result is just below a tie between two float32s. Rounding it first to float64 would
// land on the tie, and the second rounding would then go the wrong way.
func TestHardSigmoidRoundsOnce(t *testing.T) {
	const slope, x, offset = 1 + 0x1p-23, 0x1p-25 - 0x1p-48, 0.5 + 0x1p-24 // slope·x is 2^−25 − 2^−71
	optest.OnEachPath(t, func(t *testing.T) {
		optest.WantSame(t, "HardSigmoid", optest.Do(t, activation.NewHardSigmoidOp(slope, offset), optest.Dense([]float32{x})), []float64{offset})
	})
}

func TestThreeWaysToRun(t *testing.T) {
	optest.InBothDtypes(t, testThreeWays[float32], testThreeWays[float64])
}

func testThreeWays[T kernel.Float](t *testing.T) {
	const n = 77
	for _, o := range optest.EveryOp[T]() {
		inputs, out := optest.Vectors[T](o.Arity(), n), optest.Dense(make([]T, n))
		want := optest.Do(t, o, inputs...)
		got, err := o.UsePreallocDo(out, inputs...)
		if err != nil || got != G.Value(out) {
			t.Fatalf("%v: UsePreallocDo returned %p, %v, want the output", o, got, err)
		}
		optest.WantSame(t, o.String(), optest.Elements(out), want)
		for i, before := range optest.Vectors[T](o.Arity(), n) {
			optest.WantSame(t, o.String()+": an input", optest.Elements(inputs[i]), optest.Elements(before))
		}
		if got, err = o.UnsafeDo(inputs...); err != nil || got != inputs[0] {
			t.Fatalf("%v: UnsafeDo returned %p, %v, want the first input", o, got, err)
		}
		optest.WantSame(t, o.String()+" in place", optest.Elements(got), want)
	}
}

func TestScalarsKeepTheirKind(t *testing.T) {
	for _, x := range []G.Value{G.NewF32(-2), G.NewF64(-2), tensor.New(tensor.FromScalar(-2.0)), tensor.New(tensor.FromScalar(float32(-2)))} {
		y, err := activation.NewPReLUOp().Do(x, G.NewF32(0.25))
		optest.Check(t, err)
		if fmt.Sprintf("%T", y) != fmt.Sprintf("%T", x) || y.Dtype() != x.Dtype() || len(y.Shape()) != 0 {
			t.Errorf("a %T of %v gave a %T of %v with shape %v", x, x.Dtype(), y, y.Dtype(), y.Shape())
		}
		_, err = activation.NewLeakyReLUOp(2).UnsafeDo(x)
		optest.Check(t, err)
		optest.WantSame(t, "scalar", append(optest.Elements(y), optest.Elements(x)...), []float64{-0.5, -4})
	}
}

func TestOverlappingOutput(t *testing.T) {
	const n = 200
	for _, o := range optest.EveryOp[float64]() {
		for in := 0; in < o.Arity(); in++ {
			for _, shift := range []int{-3, 0, 1, 40} {
				inputs := optest.Vectors[float64](o.Arity(), n)
				want := optest.Do(t, o, inputs...)
				buffer := make([]float64, 3*n)
				inputs[in] = optest.Dense(append(buffer[n:n], optest.Elements(inputs[in])...))
				out, err := o.UsePreallocDo(optest.Dense(buffer[n+shift:][:n]), inputs...)
				optest.Check(t, err)
				optest.WantSame(t, fmt.Sprintf("%v, %d past input %d", o, shift, in), optest.Elements(out), want)
			}
		}
	}
}

func TestGraphFunctionsAddOneNodeEachWay(t *testing.T) {
	for _, r := range optest.Defaults[float64]() {
		g := G.NewGraph()
		x := optest.Input(g, "x", optest.Dense(make([]float64, 6), 2, 3))
		y, err := r.Graph(x)
		optest.Check(t, err)
		if o, ok := y.Op().(activation.Op); !ok || o.String() != r.Op.String() || !slices.Equal(y.Shape(), x.Shape()) {
			t.Errorf("got %v of shape %v, want %v of shape %v", y.Op(), y.Shape(), r.Op, x.Shape())
		}
		_, err = r.Op.SymDiff(G.Nodes{x}, y, optest.Input(g, "grad", x.Value()))
		optest.Check(t, err)
		if n := len(g.AllNodes()); n != 4 {
			t.Errorf("%v: %d nodes, want x, y, grad and dx", r.Op, n)
		}
	}
}

func TestGradientFunctions(t *testing.T) {
	g := G.NewGraph()
	grad, x := optest.Input(g, "grad", optest.Dense([]float64{2, 4, 8})), optest.Input(g, "x", optest.Dense([]float64{-1, 0, 1}))
	dx, dalpha, err := activation.PReLUGrad(grad, x, optest.Input(g, "alpha", optest.Dense([]float32{3})))
	optest.Check(t, err)
	want := map[*G.Node][]float64{
		G.Must(activation.LeakyReLUGrad(grad, x, 0.5)): {1, 2, 8},
		G.Must(activation.ReLU6Grad(grad, x)):          {0, 0, 8},
		G.Must(activation.SoftplusGrad(grad, x)):       {2 / (1 + math.E), 2, 8 / (1 + 1/math.E)},
		dx:                                             {6, 12, 8},
		dalpha:                                         {-2},
	}
	optest.RunAll(t, G.NewTapeMachine(g))
	for n, values := range want {
		optest.WantClose(t, n.Name(), optest.Elements(n.Value()), values, 1e-15)
	}
	if dalpha.Dtype() != tensor.Float32 || dalpha.Value().Dtype() != tensor.Float32 {
		t.Error("dalpha does not have alpha's dtype")
	}
}

func TestDifferentOpsDoNotMerge(t *testing.T) {
	ops := append(optest.EveryOp[float64](), activation.NewLeakyReLUOp(optest.Next(0.01, 1)), activation.NewLeakyReLUOp(math.Copysign(0, -1)),
		activation.NewPReLUOp(1), activation.NewPReLUOp(2), activation.NewPReLUOp(1, 2), activation.NewPReLUOp(12), activation.NewHardTanhOp(1, 23), activation.NewHardTanhOp(12, 3))
	for _, axis := range []int{0, 1} {
		withBias, _, _ := optest.Biased(activation.NewReLUOp(), axis)
		ops = append(ops, withBias, activation.NewSoftmaxOp(axis+1), optest.DerivativeOp(activation.NewTanhOp(), 4+axis))
	}
	seen := map[uint32]optest.Runner{}
	for _, o := range ops {
		if twin, ok := seen[o.Hashcode()]; ok {
			t.Errorf("%v and %v have one hash", o, twin)
		}
		seen[o.Hashcode()] = o
	}
	x := optest.Input(G.NewGraph(), "x", G.NewF64(1))
	a, b, c := G.Must(activation.LeakyReLU(x, 1)), G.Must(activation.LeakyReLU(x, 1)), G.Must(activation.LeakyReLU(x, 2))
	if a != b || a == c {
		t.Error("nodes must merge when their ops are equal, and only then")
	}
}
