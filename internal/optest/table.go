package optest

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
)

// A Row gives a one-input activation all the shared tests.
type Row struct {
	Op    activation.Op
	Graph func(*G.Node) (*G.Node, error) // makes op; only each activation's first row has it
	Reference

	Monotonic bool // a larger float32 never gives a smaller value

	Bounds   Bounds
	Root     float64   // where the gradient crosses zero, if it does
	Worst    []float32 // inputs with the largest errors found by -exhaustive
	Measured Bounds    // those errors on the vector paths, so that a change is deliberate
}

// Bounds are errors in ULP.
type Bounds struct{ Value, Grad float64 }

// Usual is the bounds of a smooth op.
var Usual = Bounds{4, 8}

var exact, rounded = Bounds{0, 0}, Bounds{0.5, 0.5}

const siluRoot = -1.2784645427610738

// Named is ByName for a text that is known to be good.
func Named(text string) activation.Op {
	o, err := activation.ByName(text)
	if err != nil {
		panic(err)
	}
	return o
}

// Table returns the rows for dtype T, to which an op rounds its parameters.
func Table[T kernel.Float]() []Row {
	p := func(v float64) float64 { return float64(T(v)) }
	with := func(f func(*G.Node, float64) (*G.Node, error), a float64) func(*G.Node) (*G.Node, error) {
		return func(x *G.Node) (*G.Node, error) { return f(x, a) }
	}
	with2 := func(f func(*G.Node, float64, float64) (*G.Node, error), a, b float64) func(*G.Node) (*G.Node, error) {
		return func(x *G.Node) (*G.Node, error) { return f(x, a, b) }
	}
	return []Row{
		{Op: activation.NewLeakyReLUOp(0.01), Graph: with(activation.LeakyReLU, activation.DefaultAlpha), Reference: leakyRef(p(0.01)), Bounds: rounded},
		{Op: activation.NewReLU6Op(0), Graph: activation.ReLU6, Reference: clampRef(0, 6), Bounds: exact},
		{Op: activation.NewSoftplusOp(1), Graph: activation.Softplus, Reference: SoftplusRef(1), Bounds: Bounds{1.5, 2.5}, Monotonic: true,
			Worst: []float32{-70.00815, -0.0003449918}, Measured: Bounds{1.44, 2.0}},
		{Op: activation.NewReLUOp(), Graph: activation.ReLU, Reference: thresholdRef(0), Bounds: exact},
		{Op: activation.NewThresholdedReLUOp(1), Graph: with(activation.ThresholdedReLU, 1), Reference: thresholdRef(1), Bounds: exact},
		{Op: activation.NewHardTanhOp(-1, 1), Graph: with2(activation.HardTanh, -1, 1), Reference: clampRef(-1, 1), Bounds: exact},
		{Op: activation.NewHardSigmoidOp(0.2, 0.5), Graph: with2(activation.HardSigmoid, 0.2, 0.5), Reference: hardSigmoidRef(p(0.2), 0.5, -2.5, 2.5), Bounds: Bounds{0.5, 0}},
		{Op: activation.NewHardSwishOp(), Graph: activation.HardSwish, Reference: hardSwishRef, Bounds: Usual,
			Worst: []float32{0.0019451381, 0.50000036}, Measured: Bounds{2.49, 1.34}},
		{Op: activation.NewELUOp(1), Graph: with(activation.ELU, 1), Reference: eluRef(1, 1, 1), Bounds: Usual, Monotonic: true,
			Worst: []float32{-0.39419714, -5.1984744}, Measured: Bounds{0.95, 1.04}},
		{Op: activation.NewCELUOp(1), Graph: with(activation.CELU, 1), Reference: eluRef(1, 1, 1), Bounds: Usual,
			Worst: []float32{-0.39419714, -5.1984744}, Measured: Bounds{0.95, 1.04}},
		{Op: activation.NewSELUOp(1.6732632423543772, 1.0507009873554805), Graph: activation.SELU, Reference: eluRef(p(1.6732632423543772), p(1.0507009873554805), 1), Bounds: Usual, Monotonic: true,
			Worst: []float32{-0.15263748, -2.6449149}, Measured: Bounds{1.95, 1.9}},
		{Op: activation.NewSigmoidOp(), Graph: activation.Sigmoid, Reference: SigmoidRef, Bounds: Usual, Monotonic: true,
			Worst: []float32{-16.642534, 1.7808484}, Measured: Bounds{2.44, 2.84}},
		{Op: activation.NewLogSigmoidOp(), Graph: activation.LogSigmoid, Reference: logSigmoidRef, Bounds: Bounds{1.5, 2.5}, Monotonic: true,
			Worst: []float32{70.00815, 0.0003449918}, Measured: Bounds{1.44, 2.0}},
		{Op: activation.NewTanhOp(), Graph: activation.Tanh, Reference: tanhRef, Bounds: Usual, Monotonic: true,
			Worst: []float32{4.5050907, 0.8904242}, Measured: Bounds{2.5, 2.84}},
		{Op: activation.NewSoftsignOp(), Graph: activation.Softsign, Reference: softsignRef, Bounds: Usual,
			Worst: []float32{2047.3749, 1.0003451}, Measured: Bounds{1.5, 3.5}},
		{Op: activation.NewSiLUOp(), Graph: activation.SiLU, Reference: swishRef(1), Bounds: Usual, Root: siluRoot,
			Worst: []float32{-1.8740214, -0.54985034}, Measured: Bounds{3.42, 3.72}},
		{Op: activation.NewMishOp(), Graph: activation.Mish, Reference: mishRef, Bounds: Usual, Root: -1.1924312145154952,
			Worst: []float32{-0.23564471, -0.23156944}, Measured: Bounds{3.03, 4.4}},
		{Op: activation.NewGELUOp(), Graph: activation.GELU, Reference: GELURef, Bounds: Usual, Root: -0.7517915246935645,
			Worst: []float32{-12.988277, -13.02631, -0.29314142}, Measured: Bounds{2.07, 1.9}},
		{Op: activation.NewGELUTanhOp(), Graph: activation.GELUTanh, Reference: geluTanhRef, Bounds: Usual, Root: -0.7524614220710163,
			Worst: []float32{-9.731825, -9.649778, -0.30276453}, Measured: Bounds{1.78, 1.63}},
		{Op: activation.NewIdentityOp(), Graph: activation.NewIdentityOp().Apply, Reference: identityRef, Bounds: exact},
		{Op: activation.NewSwishOp(0.7), Graph: with(activation.Swish, 0.7), Reference: swishRef(p(0.7)), Bounds: Usual, Root: siluRoot / 0.7,
			Worst: []float32{7.985727, -15.221406}, Measured: Bounds{3.27, 4.01}},
		{Op: activation.NewHardShrinkOp(0.5), Graph: with(activation.HardShrink, 0.5), Reference: shrinkRef(0.5, 0), Bounds: exact},
		{Op: activation.NewSoftShrinkOp(0.5), Graph: with(activation.SoftShrink, 0.5), Reference: shrinkRef(0.5, 0.5), Bounds: rounded},
		{Op: activation.NewTanhShrinkOp(), Graph: activation.TanhShrink, Reference: tanhShrinkRef, Bounds: Usual,
			Worst: []float32{0.0007008447, 0.17428134}, Measured: Bounds{2.78, 6.08}},
		{Op: Named("QuickGELU"), Graph: Named("quick_gelu").Apply, Reference: swishRef(p(1.702)), Bounds: Usual, Root: siluRoot / 1.702,
			Worst: []float32{-2.028566, -2.8436239}, Measured: Bounds{3.28, 4.13}},
		{Op: Named("Threshold(1, -2)"), Graph: Named("Threshold(value=-2)").Apply, Reference: thresholdToRef(1, -2), Bounds: exact},
		{Op: Named("Cube"), Graph: Named("cube").Apply, Reference: cubeRef, Bounds: Usual,
			Worst: []float32{3.597088e-13, 2.646978e-23}, Measured: Bounds{1.29, 1.5}},
		{Op: Named("SquaredReLU"), Graph: Named("relu2").Apply, Reference: squaredReLURef, Bounds: Usual,
			Worst: []float32{2.646978e-23}, Measured: Bounds{0.5, 0}},
		{Op: Named("RationalTanh"), Graph: Named("rationaltanh").Apply, Reference: rationalTanhRef, Bounds: Usual,
			Worst: []float32{0.22071396, 184.32106}, Measured: Bounds{3.33, 7.67}},
		{Op: Named("RectifiedTanh"), Graph: Named("rectifiedtanh").Apply, Reference: rectifiedTanhRef, Bounds: Usual, Monotonic: true,
			Worst: []float32{4.5050907, 0.8904242}, Measured: Bounds{2.5, 2.84}},
		{Op: Named("Squareplus(4)"), Graph: Named("squareplus").Apply, Reference: squareplusRef(4), Bounds: Usual,
			Worst: []float32{-0.0007723569, -0.007851243}, Measured: Bounds{2.75, 4.49}},
		{Op: Named("SparsePlus"), Graph: Named("sparse_plus").Apply, Reference: sparsePlusRef, Bounds: Usual,
			Worst: []float32{-0.29301187, 5.9604645e-08}, Measured: Bounds{1.91, 0.5}},
		{Op: Named("SparseSigmoid"), Graph: Named("sparse_sigmoid").Apply, Reference: hardSigmoidRef(0.5, 0.5, -1, 1), Bounds: rounded},
		{Op: Named("Exponential"), Graph: Named("exp").Apply, Reference: exponentialRef, Bounds: Bounds{2, 2}, Monotonic: true,
			Worst: []float32{59.307163}, Measured: Bounds{1.03, 1.03}},

		// Other parameters. The extreme ones leave the vector code for portable Go.
		{Op: activation.NewSoftplusOp(0.3), Reference: SoftplusRef(p(0.3)), Bounds: Bounds{3.5, 2.5},
			Worst: []float32{-0.9829415, -0.0011499727}},
		{Op: activation.NewSoftplusOp(10), Reference: SoftplusRef(10), Bounds: Bounds{3.5, 2.5},
			Worst: []float32{-0.10139955, -3.449918e-05}},
		{Op: activation.NewSoftplusOp(1e-6), Reference: SoftplusRef(p(1e-6)), Bounds: Bounds{3.5, 2.5},
			Worst: []float32{-417223.44, -344.9918}},
		{Op: activation.NewSoftplusOp(1e6), Reference: SoftplusRef(1e6), Bounds: Bounds{3.5, 2.5},
			Worst: []float32{3.417001e-07, -3.449918e-10}},
		{Op: activation.NewSoftplusOp(1e-30), Reference: SoftplusRef(p(1e-30)), Bounds: Bounds{3.5, 2.5}},
		{Op: activation.NewSoftplusOp(1e30), Reference: SoftplusRef(p(1e30)), Bounds: Bounds{3.5, 2.5}},
		{Op: activation.NewLeakyReLUOp(-2), Reference: leakyRef(-2), Bounds: rounded},
		{Op: activation.NewLeakyReLUOp(0), Reference: leakyRef(0), Bounds: rounded},
		{Op: activation.NewReLU6Op(-0.1), Reference: clampRef(p(-0.1), 6), Bounds: exact},
		{Op: activation.NewReLU6Op(7), Reference: clampRef(7, 6), Bounds: exact},
		{Op: activation.NewThresholdedReLUOp(-0.7), Reference: thresholdRef(p(-0.7)), Bounds: exact},
		{Op: activation.NewHardTanhOp(-Inf, 0), Reference: clampRef(-Inf, 0), Bounds: exact},
		{Op: activation.NewHardSigmoidOp(1.0/6, 0.5), Reference: hardSigmoidRef(p(1.0/6), 0.5, -3, 3), Bounds: Bounds{0.5, 0}},
		{Op: activation.NewHardSigmoidOp(-0.5, 0.25), Reference: hardSigmoidRef(-0.5, 0.25, -1.5, 0.5), Bounds: Bounds{0.5, 0}},
		{Op: activation.NewHardSigmoidOp(0, 0.25), Reference: clampRef(0.25, 0.25), Bounds: exact},
		{Op: activation.NewELUOp(-1.7), Reference: eluRef(p(-1.7), 1, 1), Bounds: Usual,
			Worst: []float32{-0.346957, -2.6117055}},
		{Op: activation.NewELUOp(1e30), Reference: eluRef(p(1e30), 1, 1), Bounds: Usual},
		{Op: activation.NewCELUOp(0.7), Reference: eluRef(p(0.7), 1, p(0.7)), Bounds: Usual,
			Worst: []float32{-0.25848106, -7.4919524}},
		{Op: activation.NewCELUOp(1e6), Reference: eluRef(1e6, 1, 1e6), Bounds: Usual,
			Worst: []float32{-300562.22, -312284.8}},
		{Op: activation.NewSwishOp(-2.5), Reference: swishRef(-2.5), Bounds: Usual, Root: siluRoot / -2.5},
		{Op: activation.NewSwishOp(1e-30), Reference: swishRef(p(1e-30)), Bounds: Usual, Root: siluRoot / 1e-30},
		{Op: activation.NewHardShrinkOp(0), Reference: shrinkRef(0, 0), Bounds: exact},
		{Op: activation.NewSoftShrinkOp(0.3), Reference: shrinkRef(p(0.3), p(0.3)), Bounds: rounded},
		{Op: Named("Squareplus(0.3)"), Reference: squareplusRef(p(0.3)), Bounds: Usual},
		{Op: Named("Squareplus(1e-12)"), Reference: squareplusRef(p(1e-12)), Bounds: Usual},
		{Op: Named("Squareplus(1e12)"), Reference: squareplusRef(p(1e12)), Bounds: Usual},
		{Op: activation.NewCELUOp(-3), Reference: eluRef(-3, 1, -3), Bounds: Usual},
	}
}

// Defaults returns one row for each activation, with its usual parameters.
func Defaults[T kernel.Float]() (rows []Row) {
	for _, r := range Table[T]() {
		if r.Graph != nil {
			rows = append(rows, r)
		}
	}
	return rows
}
