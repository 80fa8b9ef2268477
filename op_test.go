package activation

import (
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/asmgen"
	"github.com/activation/activation/internal/guard"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// everyOp returns ops for which vectors of one length are valid inputs, and the result.
func everyOp[T kernel.Float]() []runner {
	return append(elementwiseOps[T](), NewSoftmaxOp(0), NewSoftmaxOp(0).Grad(), NewLogSoftmaxOp(-1), NewLogSoftmaxOp(-1).Grad())
}

func elementwiseOps[T kernel.Float]() []runner {
	ops := []runner{NewPReLUOp(), NewPReLUOp().Grad(), NewPReLUOp().SlopeGrad(), NewBroadcastPReLUOp()}
	for _, r := range table[T]() {
		ops = append(ops, r.op, r.op.Grad())
	}
	gate, gateGrad := gated(NewSiLUOp())
	bias, biasGrad, _ := biased(NewGELUOp(), -1)
	in := placeholders([]int{1}, []int{1})
	loss := G.Must(SigmoidCrossEntropy(in[0], in[1]))
	lossGrad, _ := gradOf(loss, in, 0)
	ops = append(ops, gate, gateGrad, bias, biasGrad, opOf(loss, nil), opOf(lossGrad, nil), derivativeOp(NewTanhOp(), 3), snake, snake.Grad())
	return ops
}

func vectors[T kernel.Float](count, n int) []G.Value {
	rng, values := seeded(), make([]G.Value, count)
	for i := range values {
		values[i] = dense(normals[T](rng, n))
	}
	return values
}

func TestKnownValues(t *testing.T) {
	onEachPath(t, func(t *testing.T) { inBothDtypes(t, testKnownValues[float32], testKnownValues[float64]) })
}

func testKnownValues[T kernel.Float](t *testing.T) {
	second := derivativeOp(NewSoftplusOp(1), 2)
	negZero := math.Copysign(0, -1)
	for _, c := range []struct {
		op      G.Op
		grad    float64
		x, want []float64
		only64  bool
	}{
		{op: NewLeakyReLUOp(2), x: []float64{-1, 1, inf, -inf, nan, negZero}, want: []float64{-2, 1, inf, -inf, nan, negZero}},
		{op: NewLeakyReLUOp(inf), x: []float64{-1, 1, 0}, want: []float64{-inf, 1, nan}},
		{op: NewLeakyReLUOp(-2).Grad(), grad: 1, x: []float64{-1, 1, 0}, want: []float64{-2, 1, -2}},
		{op: NewReLU6Op(0), x: []float64{1 << 28, nan, negZero}, want: []float64{6, nan, 0}},
		{op: NewReLU6Op(0).Grad(), grad: inf, x: []float64{0, 6, nan, 3}, want: []float64{0, 0, 0, inf}},
		{op: NewHardTanhOp(negZero, negZero), x: []float64{-1, 0, 1}, want: []float64{0, 0, 0}},
		{op: NewReLUOp().Grad(), grad: inf, x: []float64{0, -1, inf}, want: []float64{0, 0, inf}},
		{op: NewHardSigmoidOp(1.0/6, 0.5).Grad(), grad: inf, x: []float64{-3, 3}, want: []float64{0, 0}},
		{op: NewHardSwishOp().Grad(), grad: inf, x: []float64{-3, 3}, want: []float64{0, inf}},
		{op: NewELUOp(2).Grad(), grad: 1, x: []float64{0}, want: []float64{2}},
		{op: NewELUOp(1), x: []float64{negZero, 0}, want: []float64{negZero, 0}},
		{op: NewHardShrinkOp(0.5), x: []float64{-0.5, 0.5, nan, 1}, want: []float64{0, 0, nan, 1}},
		{op: NewSwishOp(0), x: []float64{-3, inf}, want: []float64{-1.5, inf}},
		{op: NewTanhOp(), x: []float64{negZero, 0}, want: []float64{negZero, 0}},
		{op: NewSoftplusOp(1).Grad(), grad: 1e38, x: []float64{-inf, -1e10}, want: []float64{0, 0}},
		{op: NewSoftplusOp(1), x: []float64{17, 1e10, -1e10}, want: []float64{17.000000041399375, 1e10, 0}, only64: true},
		{op: second, grad: 1, x: []float64{0, nan}, want: []float64{0.25, nan}},
	} {
		if c.only64 && !isDouble[T]() {
			continue
		}
		const n = 151 // the main loop, single vectors and a tail, on every path
		for i, x := range c.x {
			grad := dense(repeat(T(c.grad), n))
			inputs := []G.Value{grad, grad, dense(repeat(T(x), n))}[3-c.op.Arity():]
			wantSame(t, fmt.Sprint(c.op, " at ", x), do(t, c.op, inputs...), repeat(c.want[i], n))
		}
	}
}

func TestPathsAgreeAtEveryLength(t *testing.T) {
	inBothDtypes(t, testPathsAgree[float32], testPathsAgree[float64])
}

func testPathsAgree[T kernel.Float](t *testing.T) {
	const longest = 100
	paths := simd.Paths()
	var regions [4]guard.Region
	for i := range regions {
		regions[i] = guard.New(t, 8*longest)
	}
	for _, o := range elementwiseOps[T]() {
		data := vectors[T](o.Arity(), longest)
		previous := simd.Use(paths[len(paths)-1])
		portable := do(t, o, data...)
		simd.Use(previous)

		for _, p := range paths {
			previous := simd.Use(p)
			whole := do(t, o, data...)
			wantClose(t, fmt.Sprint(o, " on ", p), whole, portable, when(isDouble[T](), 4e-15, 2e-6))
			for i := 0; i <= 2*longest+1; i += either(testing.Short(), 13, 1) {
				n, atEnd := i/2, i%2 == 1
				inputs := make([]G.Value, len(data))
				for j := range inputs {
					inputs[j] = dense(append(guard.Slice[T](regions[j], n, atEnd)[:0], convert[T](elements(data[j])[longest-n:])...))
				}
				out, err := o.UsePreallocDo(dense(guard.Slice[T](regions[3], n, atEnd)), inputs...)
				check(t, err)
				wantSame(t, fmt.Sprint(o, " on ", p), elements(out), whole[longest-n:])
			}
			simd.Use(previous)
		}
	}
}

// specials returns the inputs where a formula clamps, underflows or changes sign.
func specials[T kernel.Float]() (xs []T) {
	for _, x := range []float64{0, 1e-320, 1e-44, 1e-20, 1, 13, 16, 20, 39, 50, 100, 110, 130, 150, 400, 800, 1100, 1e5, 1e30, 1e300, inf} {
		xs = append(xs, T(x), T(-x))
	}
	return xs
}

// A loss scaler looks for these to detect an overflow.
func TestBadGradsAreNeverHidden(t *testing.T) {
	onEachPath(t, func(t *testing.T) { inBothDtypes(t, testBadGrads[float32], testBadGrads[float64]) })
}

func testBadGrads[T kernel.Float](t *testing.T) {
	xs := specials[T]()
	for _, r := range table[T]() {
		if r.exact == nil || name(r.op) == "HardSwish" { // these select
			continue
		}
		for _, g := range []float64{nan, inf, -inf} {
			grad := dense(repeat(T(g), len(xs)))
			results := [][]float64{do(t, r.op.Grad(), grad, dense(xs))}
			if third := derivativeOp(r.op, 3); third != nil {
				results = append(results, do(t, third, dense(repeat(T(1), len(xs))), grad, dense(xs)))
			}
			for _, result := range results {
				for i, got := range result {
					if !math.IsNaN(got) && (math.IsNaN(g) || !math.IsInf(got, 0)) {
						t.Errorf("%v at %v turned the gradient %v into %v", r.op, xs[i], g, got)
					}
				}
			}
		}
	}
}

func TestZerosHaveOneSign(t *testing.T) {
	inBothDtypes(t, testZeroSigns[float32], testZeroSigns[float64])
}

func testZeroSigns[T kernel.Float](t *testing.T) {
	xs, paths := append(specials[T](), normals[T](seeded(), 500)...), simd.Paths()
	for i := range xs[100:] {
		xs[100+i] *= T(math.Exp2(float64(i % 11)))
	}
	for _, o := range elementwiseOps[T]() {
		for _, g := range []float64{1, -1, 0, math.Copysign(0, -1)} {
			inputs := []G.Value{dense(repeat(T(1), len(xs))), dense(repeat(T(g), len(xs))), dense(xs)}[3-o.Arity():]
			previous := simd.Use(paths[len(paths)-1])
			want := do(t, o, inputs...)
			for _, p := range paths {
				simd.Use(p)
				for i, got := range do(t, o, inputs...) {
					if got == 0 && want[i] == 0 && !same(got, want[i]) {
						t.Errorf("%v on %v at %v, times %v: got %v, and %v in portable Go", o, p, xs[i], g, got, want[i])
						break
					}
				}
			}
			simd.Use(previous)
		}
	}
}

// The portable Go is within the same bounds, so only the bits show which code ran.
func TestOpsRunTheVectorFormulas(t *testing.T) {
	onVectorPaths(t, func(t *testing.T) { inBothDtypes(t, testFormulaBits[float32], testFormulaBits[float64]) })
}

func testFormulaBits[T kernel.Float](t *testing.T) {
	xs, gs := normals[T](seeded(), 300), normals[T](seeded(), 600)[300:]
	for formula, c := range map[string]struct {
		op     Op
		params []float64
	}{
		"Softplus": {op: NewSoftplusOp(1)}, "LogSigmoid": {op: NewLogSigmoidOp()}, "Sigmoid": {op: NewSigmoidOp()},
		"Tanh": {op: NewTanhOp()}, "Softsign": {op: NewSoftsignOp()}, "SiLU": {op: NewSiLUOp()}, "Mish": {op: NewMishOp()},
		"GELU": {op: NewGELUOp()}, "GELUTanh": {op: NewGELUTanhOp()}, "HardSwish": {op: NewHardSwishOp()},
		"SoftplusBeta": {NewSoftplusOp(4), []float64{4, 0.25}}, "Swish": {NewSwishOp(4), []float64{4, 0.25}},
		"ELU": {NewSELUOp(3, 0.5), []float64{0.5, 1.5}}, "CELU": {NewCELUOp(4), []float64{4, 0.25}},
	} {
		for suffix, got := range map[string][]float64{"": do(t, c.op, dense(xs)), "Grad": do(t, c.op.Grad(), dense(gs), dense(xs))} {
			interpret, want := asmgen.Interpret(formula+suffix, int(when(isDouble[T](), 64, 32))), make([]float64, len(xs))
			for i := range want {
				lane := asmgen.Lane{X: float64(xs[i]), G: float64(gs[i]), Params: c.params}
				interpret(&lane)
				want[i] = lane.Dst
			}
			wantSame(t, formula+suffix, got, want)
		}
	}
}

// A sum that is rounded to float64 and then to float32 lands on the tie, and goes the wrong way.
func TestHardSigmoidRoundsOnce(t *testing.T) {
	const slope, x, offset = 1 + 0x1p-23, 0x1p-25 - 0x1p-48, 0.5 + 0x1p-24 // slope·x is 2^−25 − 2^−71
	onEachPath(t, func(t *testing.T) {
		wantSame(t, "HardSigmoid", do(t, NewHardSigmoidOp(slope, offset), dense([]float32{x})), []float64{offset})
	})
}

func TestThreeWaysToRun(t *testing.T) {
	inBothDtypes(t, testThreeWays[float32], testThreeWays[float64])
}

func testThreeWays[T kernel.Float](t *testing.T) {
	const n = 77
	for _, o := range everyOp[T]() {
		inputs, out := vectors[T](o.Arity(), n), dense(make([]T, n))
		want := do(t, o, inputs...)
		got, err := o.UsePreallocDo(out, inputs...)
		if err != nil || got != G.Value(out) {
			t.Fatalf("%v: UsePreallocDo returned %p, %v, want the output", o, got, err)
		}
		wantSame(t, o.String(), elements(out), want)
		for i, before := range vectors[T](o.Arity(), n) {
			wantSame(t, o.String()+": an input", elements(inputs[i]), elements(before))
		}
		if got, err = o.UnsafeDo(inputs...); err != nil || got != inputs[0] {
			t.Fatalf("%v: UnsafeDo returned %p, %v, want the first input", o, got, err)
		}
		wantSame(t, o.String()+" in place", elements(got), want)
	}
}

func TestScalarsKeepTheirKind(t *testing.T) {
	for _, x := range []G.Value{G.NewF32(-2), G.NewF64(-2), tensor.New(tensor.FromScalar(-2.0)), tensor.New(tensor.FromScalar(float32(-2)))} {
		y, err := NewPReLUOp().Do(x, G.NewF32(0.25))
		check(t, err)
		if fmt.Sprintf("%T", y) != fmt.Sprintf("%T", x) || y.Dtype() != x.Dtype() || len(y.Shape()) != 0 {
			t.Errorf("a %T of %v gave a %T of %v with shape %v", x, x.Dtype(), y, y.Dtype(), y.Shape())
		}
		_, err = NewLeakyReLUOp(2).UnsafeDo(x)
		check(t, err)
		wantSame(t, "scalar", append(elements(y), elements(x)...), []float64{-0.5, -4})
	}
}

func TestOverlappingOutput(t *testing.T) {
	const n = 200
	for _, o := range everyOp[float64]() {
		for in := 0; in < o.Arity(); in++ {
			for _, shift := range []int{-3, 0, 1, 40} {
				inputs := vectors[float64](o.Arity(), n)
				want := do(t, o, inputs...)
				buffer := make([]float64, 3*n)
				inputs[in] = dense(append(buffer[n:n], elements(inputs[in])...))
				out, err := o.UsePreallocDo(dense(buffer[n+shift:][:n]), inputs...)
				check(t, err)
				wantSame(t, fmt.Sprintf("%v, %d past input %d", o, shift, in), elements(out), want)
			}
		}
	}
}

func TestGraphFunctionsAddOneNodeEachWay(t *testing.T) {
	for _, r := range defaults[float64]() {
		g := G.NewGraph()
		x := input(g, "x", dense(make([]float64, 6), 2, 3))
		y, err := r.graph(x)
		check(t, err)
		if o, ok := y.Op().(Op); !ok || o.String() != r.op.String() || !slices.Equal(y.Shape(), x.Shape()) {
			t.Errorf("got %v of shape %v, want %v of shape %v", y.Op(), y.Shape(), r.op, x.Shape())
		}
		_, err = r.op.SymDiff(G.Nodes{x}, y, input(g, "grad", x.Value()))
		check(t, err)
		if n := len(g.AllNodes()); n != 4 {
			t.Errorf("%v: %d nodes, want x, y, grad and dx", r.op, n)
		}
	}
}

func TestGradientFunctions(t *testing.T) {
	g := G.NewGraph()
	grad, x := input(g, "grad", dense([]float64{2, 4, 8})), input(g, "x", dense([]float64{-1, 0, 1}))
	dx, dalpha, err := PReLUGrad(grad, x, input(g, "alpha", dense([]float32{3})))
	check(t, err)
	want := map[*G.Node][]float64{
		G.Must(LeakyReLUGrad(grad, x, 0.5)): {1, 2, 8},
		G.Must(ReLU6Grad(grad, x)):          {0, 0, 8},
		G.Must(SoftplusGrad(grad, x)):       {2 / (1 + math.E), 2, 8 / (1 + 1/math.E)},
		dx:                                  {6, 12, 8},
		dalpha:                              {-2},
	}
	runAll(t, G.NewTapeMachine(g))
	for n, values := range want {
		wantClose(t, n.Name(), elements(n.Value()), values, 1e-15)
	}
	if dalpha.Dtype() != tensor.Float32 || dalpha.Value().Dtype() != tensor.Float32 {
		t.Error("dalpha does not have alpha's dtype")
	}
}

func TestDifferentOpsDoNotMerge(t *testing.T) {
	ops := append(everyOp[float64](), NewLeakyReLUOp(next(0.01, 1)), NewLeakyReLUOp(math.Copysign(0, -1)),
		NewPReLUOp(1), NewPReLUOp(2), NewPReLUOp(1, 2), NewPReLUOp(12), NewHardTanhOp(1, 23), NewHardTanhOp(12, 3))
	for _, axis := range []int{0, 1} {
		withBias, _, _ := biased(NewReLUOp(), axis)
		ops = append(ops, withBias, NewSoftmaxOp(axis+1), derivativeOp(NewTanhOp(), 4+axis))
	}
	seen := map[uint32]runner{}
	for _, o := range ops {
		if twin, ok := seen[o.Hashcode()]; ok {
			t.Errorf("%v and %v have one hash", o, twin)
		}
		seen[o.Hashcode()] = o
	}
	x := input(G.NewGraph(), "x", G.NewF64(1))
	a, b, c := G.Must(LeakyReLU(x, 1)), G.Must(LeakyReLU(x, 1)), G.Must(LeakyReLU(x, 2))
	if a != b || a == c {
		t.Error("nodes must merge when their ops are equal, and only then")
	}
}
