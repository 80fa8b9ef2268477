package activation

import (
	"math"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// A row gives a one-input activation all the shared tests.
type row struct {
	op    Op
	graph func(*G.Node) (*G.Node, error) // makes op; only each activation's first row has it
	reference

	bounds   bounds
	root     float64   // where the gradient crosses zero, if it does
	worst    []float32 // inputs with the largest errors found by -exhaustive
	measured bounds    // those errors on the vector paths, so that a change is deliberate
}

// bounds are errors in ULP.
type bounds struct{ value, grad float64 }

var exact, rounded, usual = bounds{0, 0}, bounds{0.5, 0.5}, bounds{4, 8}

var inf, nan = math.Inf(1), math.NaN()

const siluRoot = -1.2784645427610738

func named(text string) Op {
	o, err := ByName(text)
	if err != nil {
		panic(err)
	}
	return o
}

// table returns the rows for dtype T, to which an op rounds its parameters.
func table[T kernel.Float]() []row {
	p := func(v float64) float64 { return float64(T(v)) }
	with := func(f func(*G.Node, float64) (*G.Node, error), a float64) func(*G.Node) (*G.Node, error) {
		return func(x *G.Node) (*G.Node, error) { return f(x, a) }
	}
	with2 := func(f func(*G.Node, float64, float64) (*G.Node, error), a, b float64) func(*G.Node) (*G.Node, error) {
		return func(x *G.Node) (*G.Node, error) { return f(x, a, b) }
	}
	return []row{
		{op: NewLeakyReLUOp(0.01), graph: with(LeakyReLU, DefaultAlpha), reference: leakyRef(p(0.01)), bounds: rounded},
		{op: NewReLU6Op(0), graph: ReLU6, reference: clampRef(0, 6), bounds: exact},
		{op: NewSoftplusOp(1), graph: Softplus, reference: softplusRef(1), bounds: bounds{1.5, 2.5},
			worst: []float32{0.29817298, -0.0003449918}, measured: bounds{1.34, 2.0}},
		{op: NewReLUOp(), graph: ReLU, reference: thresholdRef(0), bounds: exact},
		{op: NewThresholdedReLUOp(1), graph: with(ThresholdedReLU, 1), reference: thresholdRef(1), bounds: exact},
		{op: NewHardTanhOp(-1, 1), graph: with2(HardTanh, -1, 1), reference: clampRef(-1, 1), bounds: exact},
		{op: NewHardSigmoidOp(0.2, 0.5), graph: with2(HardSigmoid, 0.2, 0.5), reference: hardSigmoidRef(p(0.2), 0.5, -2.5, 2.5), bounds: bounds{0.5, 0}},
		{op: NewHardSwishOp(), graph: HardSwish, reference: hardSwishRef, bounds: usual,
			worst: []float32{0.0019451381, 0.50000036}, measured: bounds{2.49, 1.34}},
		{op: NewELUOp(1), graph: with(ELU, 1), reference: eluRef(1, 1, 1), bounds: usual,
			worst: []float32{-0.39419714, -5.1984744}, measured: bounds{0.95, 1.04}},
		{op: NewCELUOp(1), graph: with(CELU, 1), reference: eluRef(1, 1, 1), bounds: usual,
			worst: []float32{-0.39419714, -5.1984744}, measured: bounds{0.95, 1.04}},
		{op: NewSELUOp(1.6732632423543772, 1.0507009873554805), graph: SELU, reference: eluRef(p(1.6732632423543772), p(1.0507009873554805), 1), bounds: usual,
			worst: []float32{-0.15263748, -2.6449149}, measured: bounds{1.95, 1.9}},
		{op: NewSigmoidOp(), graph: Sigmoid, reference: sigmoidRef, bounds: usual,
			worst: []float32{-4.157294, 5.5384436}, measured: bounds{2.41, 2.38}},
		{op: NewLogSigmoidOp(), graph: LogSigmoid, reference: logSigmoidRef, bounds: bounds{1.5, 2.5},
			worst: []float32{-0.29817298, 0.0003449918}, measured: bounds{1.34, 2.0}},
		{op: NewTanhOp(), graph: Tanh, reference: tanhRef, bounds: usual,
			worst: []float32{4.5050907, 2.7692218}, measured: bounds{2.5, 2.38}},
		{op: NewSoftsignOp(), graph: Softsign, reference: softsignRef, bounds: usual,
			worst: []float32{2047.3749, 1.0003451}, measured: bounds{1.5, 3.5}},
		{op: NewSiLUOp(), graph: SiLU, reference: swishRef(1), bounds: usual, root: siluRoot,
			worst: []float32{-0.00048834074, -0.5355231}, measured: bounds{2.0, 4.1}},
		{op: NewMishOp(), graph: Mish, reference: mishRef, bounds: usual, root: -1.1924312145154952,
			worst: []float32{-0.23564471, -0.23156944}, measured: bounds{3.03, 4.4}},
		{op: NewGELUOp(), graph: GELU, reference: geluRef, bounds: usual, root: -0.7517915246935645,
			worst: []float32{-3.0146198, -1.2725625, -0.29668787}, measured: bounds{2.88, 3.53}},
		{op: NewGELUTanhOp(), graph: GELUTanh, reference: geluTanhRef, bounds: usual, root: -0.7524614220710163,
			worst: []float32{-0.0019475123, -3.153683, -0.2982753}, measured: bounds{1.99, 4.85}},
		{op: NewIdentityOp(), graph: NewIdentityOp().Apply, reference: identityRef, bounds: exact},
		{op: NewSwishOp(0.7), graph: with(Swish, 0.7), reference: swishRef(p(0.7)), bounds: usual, root: siluRoot / 0.7,
			worst: []float32{-0.007818197, -6.8243065}, measured: bounds{1.99, 4.39}},
		{op: NewHardShrinkOp(0.5), graph: with(HardShrink, 0.5), reference: shrinkRef(0.5, 0), bounds: exact},
		{op: NewSoftShrinkOp(0.5), graph: with(SoftShrink, 0.5), reference: shrinkRef(0.5, 0.5), bounds: rounded},
		{op: NewTanhShrinkOp(), graph: TanhShrink, reference: tanhShrinkRef, bounds: usual,
			worst: []float32{0.0007008447, 0.17428134}, measured: bounds{2.78, 6.08}},
		{op: named("QuickGELU"), graph: named("quick_gelu").Apply, reference: swishRef(p(1.702)), bounds: usual, root: siluRoot / 1.702,
			worst: []float32{-0.0009773402, -0.31331313}, measured: bounds{2.0, 4.4}},
		{op: named("Threshold(1, -2)"), graph: named("Threshold(value=-2)").Apply, reference: thresholdToRef(1, -2), bounds: exact},
		{op: named("Cube"), graph: named("cube").Apply, reference: cubeRef, bounds: usual,
			worst: []float32{3.597088e-13, 2.646978e-23}, measured: bounds{1.29, 1.5}},
		{op: named("SquaredReLU"), graph: named("relu2").Apply, reference: squaredReLURef, bounds: usual,
			worst: []float32{2.646978e-23}, measured: bounds{0.5, 0}},
		{op: named("RationalTanh"), graph: named("rationaltanh").Apply, reference: rationalTanhRef, bounds: usual,
			worst: []float32{0.22071396, 184.32106}, measured: bounds{3.33, 7.67}},
		{op: named("RectifiedTanh"), graph: named("rectifiedtanh").Apply, reference: rectifiedTanhRef, bounds: usual,
			worst: []float32{4.5050907, 2.7692218}, measured: bounds{2.5, 2.38}},
		{op: named("Squareplus(4)"), graph: named("squareplus").Apply, reference: squareplusRef(4), bounds: usual,
			worst: []float32{-0.0007723569, -0.007851243}, measured: bounds{2.75, 4.49}},
		{op: named("SparsePlus"), graph: named("sparse_plus").Apply, reference: sparsePlusRef, bounds: usual,
			worst: []float32{-0.29301187, 5.9604645e-08}, measured: bounds{1.91, 0.5}},
		{op: named("SparseSigmoid"), graph: named("sparse_sigmoid").Apply, reference: hardSigmoidRef(0.5, 0.5, -1, 1), bounds: rounded},
		{op: named("Exponential"), graph: named("exp").Apply, reference: exponentialRef, bounds: bounds{2, 2},
			worst: []float32{59.307163}, measured: bounds{1.03, 1.03}},

		// Other parameters. The extreme ones leave the vector code for portable Go.
		{op: NewSoftplusOp(0.3), reference: softplusRef(p(0.3)), bounds: bounds{3.5, 2.5},
			worst: []float32{-0.9829415, -0.0011499727}},
		{op: NewSoftplusOp(10), reference: softplusRef(10), bounds: bounds{3.5, 2.5},
			worst: []float32{-0.10139955, -3.449918e-05}},
		{op: NewSoftplusOp(1e-6), reference: softplusRef(p(1e-6)), bounds: bounds{3.5, 2.5},
			worst: []float32{-417223.44, -344.9918}},
		{op: NewSoftplusOp(1e6), reference: softplusRef(1e6), bounds: bounds{3.5, 2.5},
			worst: []float32{3.417001e-07, -3.449918e-10}},
		{op: NewSoftplusOp(1e-30), reference: softplusRef(p(1e-30)), bounds: bounds{3.5, 2.5}},
		{op: NewSoftplusOp(1e30), reference: softplusRef(p(1e30)), bounds: bounds{3.5, 2.5}},
		{op: NewLeakyReLUOp(-2), reference: leakyRef(-2), bounds: rounded},
		{op: NewLeakyReLUOp(0), reference: leakyRef(0), bounds: rounded},
		{op: NewReLU6Op(-0.1), reference: clampRef(p(-0.1), 6), bounds: exact},
		{op: NewReLU6Op(7), reference: clampRef(7, 6), bounds: exact},
		{op: NewThresholdedReLUOp(-0.7), reference: thresholdRef(p(-0.7)), bounds: exact},
		{op: NewHardTanhOp(-inf, 0), reference: clampRef(-inf, 0), bounds: exact},
		{op: NewHardSigmoidOp(1.0/6, 0.5), reference: hardSigmoidRef(p(1.0/6), 0.5, -3, 3), bounds: bounds{0.5, 0}},
		{op: NewHardSigmoidOp(-0.5, 0.25), reference: hardSigmoidRef(-0.5, 0.25, -1.5, 0.5), bounds: bounds{0.5, 0}},
		{op: NewHardSigmoidOp(0, 0.25), reference: clampRef(0.25, 0.25), bounds: exact},
		{op: NewELUOp(-1.7), reference: eluRef(p(-1.7), 1, 1), bounds: usual,
			worst: []float32{-0.346957, -2.6117055}},
		{op: NewELUOp(1e30), reference: eluRef(p(1e30), 1, 1), bounds: usual},
		{op: NewCELUOp(0.7), reference: eluRef(p(0.7), 1, p(0.7)), bounds: usual,
			worst: []float32{-0.25848106, -7.4919524}},
		{op: NewCELUOp(1e6), reference: eluRef(1e6, 1, 1e6), bounds: usual,
			worst: []float32{-300562.22, -312284.8}},
		{op: NewSwishOp(-2.5), reference: swishRef(-2.5), bounds: usual, root: siluRoot / -2.5},
		{op: NewSwishOp(1e-30), reference: swishRef(p(1e-30)), bounds: usual, root: siluRoot / 1e-30},
		{op: NewHardShrinkOp(0), reference: shrinkRef(0, 0), bounds: exact},
		{op: NewSoftShrinkOp(0.3), reference: shrinkRef(p(0.3), p(0.3)), bounds: rounded},
		{op: named("Squareplus(0.3)"), reference: squareplusRef(p(0.3)), bounds: usual},
		{op: named("Squareplus(1e-12)"), reference: squareplusRef(p(1e-12)), bounds: usual},
		{op: named("Squareplus(1e12)"), reference: squareplusRef(p(1e12)), bounds: usual},
		{op: NewCELUOp(-3), reference: eluRef(-3, 1, -3), bounds: usual},
	}
}

// defaults returns one row for each activation, with its usual parameters.
func defaults[T kernel.Float]() (rows []row) {
	for _, r := range table[T]() {
		if r.graph != nil {
			rows = append(rows, r)
		}
	}
	return rows
}
