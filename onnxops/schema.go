package onnxops

import (
	"fmt"
	"math"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A schema is an operator as the ONNX specification defines it, in opsets 13 to 26.
type schema struct {
	names    []string // of the inputs
	optional int      // how many of the last inputs may be left out
	variadic bool     // the one input may be given many times
	typing
	results  int // the most outputs of several, or 0 for any number
	defaults attributes

	// check is for what the node alone can tell, and activation makes the step's op. Either may be nil.
	check      func(a attributes, node *onnx.NodeProto) error
	activation func(a attributes) activation.Op

	// An operator has one of these.
	compute func(c call) (*tensor.Dense, error)
	several func(c call) ([]tensor.Tensor, error)
}

func (s *schema) leastInputs() int { return len(s.names) - s.optional }

func (s *schema) mostInputs(given int) int {
	if s.variadic {
		return max(given, 1)
	}
	return len(s.names)
}

func (s *schema) mostOutputs(given int) int {
	if s.several != nil && s.results == 0 {
		return given
	}
	return max(s.results, 1)
}

func (s *schema) inputName(i int) string {
	if s.variadic {
		return fmt.Sprintf("%s[%d]", s.names[0], i)
	}
	return s.names[i]
}

// schemaOf returns nil for an operator that is in neither table. No other ever runs,
// whichever version of gonnx a program selects.
func schemaOf(name string) *schema {
	if s := added[name]; s != nil {
		return s
	}
	return replaced[name]
}

// added has the operators that run even in a model that has its user's own of the same name.
var added = map[string]*schema{
	"Relu":      fixed(activation.NewReLUOp()),
	"Sigmoid":   fixed(activation.NewSigmoidOp()),
	"Softplus":  fixed(activation.NewSoftplusOp(1)),
	"Softsign":  fixed(activation.NewSoftsignOp()),
	"Tanh":      fixed(activation.NewTanhOp()),
	"HardSwish": fixed(activation.NewHardSwishOp()),
	"Mish":      fixed(activation.NewMishOp()),
	"Exp":       fixed(activation.Define("Exp", activation.Expr.Exp)),
	"Log":       fixed(activation.Define("Log", activation.Expr.Log)),
	"Sqrt":      fixed(activation.Define("Sqrt", activation.Expr.Sqrt)),
	"Neg":       {names: []string{"X"}, typing: takes(signedDtypes), compute: neg},

	"Softmax":    alongAxis(activation.NewSoftmaxOp),
	"LogSoftmax": alongAxis(activation.NewLogSoftmaxOp),

	"Swish":           withAlpha(1, activation.NewSwishOp, activate),
	"Elu":             withAlpha(1, activation.NewELUOp, activate),
	"Celu":            withAlpha(1, activation.NewCELUOp, activate),
	"LeakyRelu":       withAlpha(0.01, activation.NewLeakyReLUOp, leakyRelu),
	"ThresholdedRelu": withAlpha(1, activation.NewThresholdedReLUOp, thresholdedRelu),
	"Selu": unary(attributes{"alpha": number(1.67326319217681884765625), "gamma": number(1.05070102214813232421875)},
		func(a attributes) activation.Op { return activation.NewSELUOp(a.get("alpha"), a.get("gamma")) }),
	"HardSigmoid": unary(attributes{"alpha": number(0.2), "beta": number(0.5)},
		func(a attributes) activation.Op { return activation.NewHardSigmoidOp(a.get("alpha"), a.get("beta")) }),

	"PRelu":   {names: []string{"X", "slope"}, typing: onNumbers, compute: prelu},
	"Clip":    {names: []string{"input", "min", "max"}, optional: 2, typing: onFloats, compute: clip},
	"Gelu":    {names: []string{"X"}, typing: onFloats, defaults: attributes{"approximate": text("none")}, check: checkGelu, activation: gelu, compute: activate},
	"Shrink":  {names: []string{"input"}, typing: onFloats, defaults: attributes{"bias": number(0), "lambd": number(0.5)}, check: checkShrink, compute: shrink},
	"Hardmax": {names: []string{"input"}, typing: onFloats, defaults: attributes{"axis": whole(-1)}, compute: hardmax},
	"Erf":     function(math.Erf),
	"Sign":    function(sign),
	"Pow":     {names: []string{"X", "Y"}, typing: takes(floatDtypes, exponentDtypes), compute: pow},

	"Conv": {
		names: []string{"X", "W", "B"}, optional: 1, typing: onFloats, check: checkConv, compute: conv,
		defaults: attributes{
			"auto_pad": text("NOTSET"), "group": whole(1),
			"dilations": noList, "kernel_shape": noList, "pads": noList, "strides": noList,
		},
	},

	"Expand":   {names: []string{"input", "shape"}, typing: withIndexes, compute: expand},
	"Slice":    {names: []string{"data", "starts", "ends", "axes", "steps"}, optional: 2, typing: withIndexes, compute: slice},
	"Identity": {names: []string{"input"}, compute: copied},
	"Where":    {names: []string{"condition", "X", "Y"}, typing: whereTyping, compute: where},
	"Split":    {names: []string{"input", "split"}, optional: 1, typing: withIndexes, defaults: attributes{"axis": whole(0), "num_outputs": whole(0)}, several: split},
}

// replaced has the rest of what gonnx v1.1.0 runs. Its own operators change their inputs, which may be weights,
// lose axes of length 1, and panic on scalars. To copy around them costs more than to compute.
var replaced = map[string]*schema{
	"Sin": fixed(activation.Define("Sin", activation.Expr.Sin)), "Cos": fixed(activation.Define("Cos", activation.Expr.Cos)),
	"Asin": function(math.Asin), "Sinh": function(math.Sinh), "Asinh": function(math.Asinh),
	"Acos": function(math.Acos), "Cosh": function(math.Cosh), "Acosh": function(math.Acosh),
	"Tan": function(math.Tan), "Atan": function(math.Atan), "Atanh": function(math.Atanh),

	"Add": paired(opAdd), "Sub": paired(opSub), "Mul": paired(opMul), "Div": paired(opDiv),
	"And": paired(opAnd), "Or": paired(opOr), "Xor": paired(opXor), "Equal": paired(opEqual),
	"Less": paired(opLess), "LessOrEqual": paired(opLessOrEqual), "Greater": paired(opGreater), "GreaterOrEqual": paired(opGreaterOrEqual),

	"Abs": {names: []string{"X"}, typing: onNumbers, compute: abs},
	"Not": {names: []string{"X"}, typing: takes(boolDtypes), compute: not},
	"Cast": {
		names: []string{"input"}, typing: castTyping, check: checkCast, compute: cast,
		defaults: attributes{"to": whole(0), "saturate": whole(1), "round_mode": text("up")}, // the last two are for floats of 8 bits
	},

	"Concat":    {names: []string{"inputs"}, variadic: true, typing: typing{alike: true}, defaults: attributes{"axis": whole(0)}, check: checkConcat, compute: concat},
	"Gather":    {names: []string{"data", "indices"}, typing: withIndexes, defaults: attributes{"axis": whole(0)}, compute: gather},
	"Transpose": {names: []string{"data"}, defaults: attributes{"perm": noList}, compute: transpose},

	"Flatten":   {names: []string{"input"}, defaults: attributes{"axis": whole(1)}, compute: reshaping(flattened)},
	"Reshape":   {names: []string{"data", "shape"}, typing: withIndexes, defaults: attributes{"allowzero": whole(0)}, compute: reshaping(requested)},
	"Squeeze":   {names: []string{"data", "axes"}, optional: 1, typing: withIndexes, compute: reshaping(squeezed)},
	"Unsqueeze": {names: []string{"data", "axes"}, typing: withIndexes, compute: reshaping(unsqueezed)},
	"Shape":     {names: []string{"data"}, typing: typing{}.giving(tensor.Int64), defaults: attributes{"start": whole(0), "end": whole(math.MaxInt64)}, compute: shapeOf},

	"ConstantOfShape": {names: []string{"input"}, typing: typing{inputs: []dtypeSet{indexDtypes}, result: constantDtype}, defaults: attributes{"value": noTensor}, check: checkFill, compute: constantOfShape},
	"Constant": {
		typing: typing{result: constantDtype}, check: checkConstant, compute: constant,
		defaults: attributes{"value": noTensor, "value_float": number(0), "value_floats": noNumbers, "value_int": whole(0), "value_ints": noList},
	},

	"MatMul": {names: []string{"A", "B"}, typing: onFloats, compute: byDtype(matMul[float32], matMul[float64])},
	"Gemm": {
		names: []string{"A", "B", "C"}, optional: 1, typing: onFloats, compute: byDtype(gemm[float32], gemm[float64]),
		defaults: attributes{"alpha": number(1), "beta": number(1), "transA": whole(0), "transB": whole(0)},
	},

	"Scaler": {names: []string{"X"}, typing: onNumbers.giving(tensor.Float32), defaults: attributes{"offset": noNumbers, "scale": noNumbers}, check: checkScaler, compute: scaler},
	"LinearRegressor": {
		names: []string{"X"}, typing: onNumbers.giving(tensor.Float32), check: checkRegressor, compute: linearRegressor,
		defaults: attributes{"coefficients": noNumbers, "intercepts": noNumbers, "targets": whole(1), "post_transform": text("NONE")},
	},

	"RNN":  rnn.schema(nil),
	"GRU":  gru.schema(attributes{"linear_before_reset": whole(0)}),
	"LSTM": lstm.schema(attributes{"input_forget": whole(0)}),
}

func unary(defaults attributes, op func(attributes) activation.Op) *schema {
	return &schema{names: []string{"X"}, typing: onFloats, defaults: defaults, activation: op, compute: activate}
}

func fixed(op activation.Op) *schema { return unary(nil, func(attributes) activation.Op { return op }) }

func alongAxis(op func(axis int) activation.Op) *schema {
	return unary(attributes{"axis": whole(-1)}, func(a attributes) activation.Op { return op(a.integer("axis")) })
}

func withAlpha(alpha float32, op func(alpha float64) activation.Op, compute func(call) (*tensor.Dense, error)) *schema {
	s := unary(attributes{"alpha": number(alpha)}, func(a attributes) activation.Op { return op(a.get("alpha")) })
	s.compute = compute
	return s
}

func function(f func(float64) float64) *schema {
	return &schema{names: []string{"input"}, typing: onFloats, compute: func(c call) (*tensor.Dense, error) { return mapped(c.inputs[0], f), nil }}
}

func paired(op pairOp) *schema {
	return &schema{names: []string{"A", "B"}, typing: op.typing(), compute: func(c call) (*tensor.Dense, error) { return pair(op, c.inputs[0], c.inputs[1]) }}
}

// byDtype chooses by the first input, which holds floats.
func byDtype[R any](single, double func(call) (R, error)) func(call) (R, error) {
	return func(c call) (R, error) {
		if c.inputs[0].Dtype() == tensor.Float32 {
			return single(c)
		}
		return double(c)
	}
}
