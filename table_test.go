package activation

import (
	"math"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/precise"
)

// A row gives a one-input activation all the shared tests.
type row struct {
	op    Op
	graph func(*G.Node) (*G.Node, error) // the graph function, if it makes op
	reference

	bound, gradBound float64   // in ULP
	root             float64   // where the gradient crosses zero, if it does
	worst            []float32 // inputs with the largest errors found by -exhaustive
}

// A reference is an activation's value and derivative, from their textbook formulas.
type reference struct {
	// model works in float64. It is the reference for float32, and for float64 too
	// where there is no exact.
	model func(x float64) (y, dy float64)
	exact func(x precise.Real) (y, dy precise.Real)

	limits [4]float64 // for a smooth function: y(−Inf), y(+Inf), y′(−Inf), y′(+Inf)
	kinks  []float64
	scale  float64 // of x, if it is not 1
}

var inf, nan = math.Inf(1), math.NaN()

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
		{NewLeakyReLUOp(0.01), with(LeakyReLU, DefaultAlpha), leakyRef(p(0.01)), 0.5, 0.5, 0, nil},
		{NewReLU6Op(0), ReLU6, clampRef(0, 6), 0, 0, 0, nil},
		{NewSoftplusOp(1), Softplus, softplusRef(1), 1.5, 2.5, 0, []float32{0.29817298, -0.0003449918}},
		{NewReLUOp(), ReLU, thresholdRef(0), 0, 0, 0, nil},
		{NewThresholdedReLUOp(1), with(ThresholdedReLU, 1), thresholdRef(1), 0, 0, 0, nil},
		{NewHardTanhOp(-1, 1), with2(HardTanh, -1, 1), clampRef(-1, 1), 0, 0, 0, nil},
		{NewHardSigmoidOp(0.2, 0.5), with2(HardSigmoid, 0.2, 0.5), hardSigmoidRef(p(0.2), 0.5, -2.5, 2.5), 0.5, 0, 0, nil},
		{NewHardSwishOp(), HardSwish, hardSwishRef, 4, 8, 0, []float32{0.0019451381, 0.50000036}},
		{NewELUOp(1), with(ELU, 1), eluRef(1, 1, 1), 4, 8, 0, []float32{-0.39419714, -5.1984744}},
		{NewCELUOp(1), with(CELU, 1), eluRef(1, 1, 1), 4, 8, 0, []float32{-0.39419714, -5.1984744}},
		{NewSELUOp(seluAlpha, seluGamma), SELU, eluRef(p(1.6732632423543772), p(1.0507009873554805), 1), 4, 8, 0, []float32{-0.15263748, -2.6449149}},
		{NewSigmoidOp(), Sigmoid, sigmoidRef, 4, 8, 0, []float32{-4.157294, 5.5384436}},
		{NewLogSigmoidOp(), LogSigmoid, logSigmoidRef, 1.5, 2.5, 0, []float32{-0.29817298, 0.0003449918}},
		{NewTanhOp(), Tanh, tanhRef, 4, 8, 0, []float32{4.5050907, 2.7692218}},
		{NewSoftsignOp(), Softsign, softsignRef, 4, 8, 0, []float32{2047.3749, 1.0003451}},
		{NewSiLUOp(), SiLU, siluRef, 4, 8, -1.2784645427610738, []float32{-0.00048834074, -0.5355231}},
		{NewMishOp(), Mish, mishRef, 4, 8, -1.1924312145154952, []float32{-0.23564471, -0.23156944}},
		{NewGELUOp(), GELU, geluRef, 4, 8, -0.7517915246935645, []float32{-3.0146198, -1.2725625, -0.29668787}},
		{NewGELUTanhOp(), GELUTanh, geluTanhRef, 4, 8, -0.7524614220710163, []float32{-0.0019475123, -3.153683, -0.2982753}},

		// Other parameters. The extreme ones leave the vector code for portable Go.
		{NewSoftplusOp(0.3), nil, softplusRef(p(0.3)), 3.5, 2.5, 0, []float32{-0.9829415, -0.0011499727}},
		{NewSoftplusOp(10), nil, softplusRef(10), 3.5, 2.5, 0, []float32{-0.10139955, -3.449918e-05}},
		{NewSoftplusOp(1e-6), nil, softplusRef(p(1e-6)), 3.5, 2.5, 0, []float32{-417223.44, -344.9918}},
		{NewSoftplusOp(1e6), nil, softplusRef(1e6), 3.5, 2.5, 0, []float32{3.417001e-07, -3.449918e-10}},
		{NewSoftplusOp(1e-30), nil, softplusRef(p(1e-30)), 3.5, 2.5, 0, nil},
		{NewSoftplusOp(1e30), nil, softplusRef(p(1e30)), 3.5, 2.5, 0, nil},
		{NewLeakyReLUOp(-2), nil, leakyRef(-2), 0.5, 0.5, 0, nil},
		{NewLeakyReLUOp(0), nil, leakyRef(0), 0.5, 0.5, 0, nil},
		{NewReLU6Op(-0.1), nil, clampRef(p(-0.1), 6), 0, 0, 0, nil},
		{NewReLU6Op(7), nil, clampRef(7, 6), 0, 0, 0, nil},
		{NewThresholdedReLUOp(-0.7), nil, thresholdRef(p(-0.7)), 0, 0, 0, nil},
		{NewHardTanhOp(-inf, 0), nil, clampRef(-inf, 0), 0, 0, 0, nil},
		{NewHardSigmoidOp(1.0/6, 0.5), nil, hardSigmoidRef(p(1.0/6), 0.5, -3, 3), 0.5, 0, 0, nil},
		{NewHardSigmoidOp(-0.5, 0.25), nil, hardSigmoidRef(-0.5, 0.25, -1.5, 0.5), 0.5, 0, 0, nil},
		{NewHardSigmoidOp(0, 0.25), nil, clampRef(0.25, 0.25), 0, 0, 0, nil},
		{NewELUOp(-1.7), nil, eluRef(p(-1.7), 1, 1), 4, 8, 0, []float32{-0.346957, -2.6117055}},
		{NewELUOp(1e30), nil, eluRef(p(1e30), 1, 1), 4, 8, 0, nil},
		{NewCELUOp(0.7), nil, eluRef(p(0.7), 1, p(0.7)), 4, 8, 0, []float32{-0.25848106, -7.4919524}},
		{NewCELUOp(1e6), nil, eluRef(1e6, 1, 1e6), 4, 8, 0, []float32{-300562.22, -312284.8}},
		{NewCELUOp(-3), nil, eluRef(-3, 1, -3), 4, 8, 0, nil},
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
