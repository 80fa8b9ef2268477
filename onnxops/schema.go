package onnxops

import (
	"fmt"
	"math"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A schema describes one operator, as the ONNX specification defines it in opsets 13 to 26.
type schema struct {
	names    []string // the names of the inputs
	optional int      // how many of the last inputs may be omitted
	variadic bool     // there is one input name, which takes any number of tensors
	typing
	maxOutputs int        // with computeMany, the limit on the number of outputs, or 0 for none
	defaults   attributes // every attribute that the operator accepts, with its default

	// check finds the errors that show in the node itself, without any input tensor. It may be nil.
	check func(a attributes, node *onnx.NodeProto) error
	// activation makes the op that the node runs, for an operator that is one of package
	// activation's. It is nil for the others.
	activation func(a attributes) activation.Op

	// Exactly one of these is set: compute for an operator with one output, and computeMany for one
	// that may have several.
	compute     func(c call) (*tensor.Dense, error)
	computeMany func(c call) ([]tensor.Tensor, error)
}

func (s *schema) leastInputs() int { return len(s.names) - s.optional }

// mostInputs returns how many inputs the operator accepts, for a node that has the given number.
func (s *schema) mostInputs(given int) int {
	if s.variadic {
		return max(given, 1)
	}
	return len(s.names)
}

// mostOutputs returns how many outputs the operator can produce, for a node that asks for the given
// number.
func (s *schema) mostOutputs(given int) int {
	if s.computeMany != nil && s.maxOutputs == 0 {
		return given
	}
	return max(s.maxOutputs, 1)
}

func (s *schema) inputName(i int) string {
	if s.variadic {
		return fmt.Sprintf("%s[%d]", s.names[0], i)
	}
	return s.names[i]
}

// schemaOf returns the schema of the named operator, or nil if neither table has it. An operator of
// gonnx's that is in neither table never runs, even if a program selects a later gonnx that has it.
func schemaOf(name string) *schema {
	if s := added[name]; s != nil {
		return s
	}
	return replaced[name]
}

// added holds the activations and the operators that exporters express them with. These run even if
// the user has supplied an operator of the same name, which then gets only the dtypes that ours
// does not take.
var added = map[string]*schema{
	"Relu":      fromOp(activation.NewReLUOp()),
	"Sigmoid":   fromOp(activation.NewSigmoidOp()),
	"Softplus":  fromOp(activation.NewSoftplusOp(1)),
	"Softsign":  fromOp(activation.NewSoftsignOp()),
	"Tanh":      fromOp(activation.NewTanhOp()),
	"HardSwish": fromOp(activation.NewHardSwishOp()),
	"Mish":      fromOp(activation.NewMishOp()),
	"Exp":       fromOp(activation.Define("Exp", activation.Expr.Exp)),
	"Log":       fromOp(activation.Define("Log", activation.Expr.Log)),
	"Sqrt":      fromOp(activation.Define("Sqrt", activation.Expr.Sqrt)),
	"Neg":       {names: []string{"X"}, typing: takes(signedDtypes), compute: neg},

	"Softmax":    alongAxis(activation.NewSoftmaxOp),
	"LogSoftmax": alongAxis(activation.NewLogSoftmaxOp),

	"Swish":           withAlpha(1, activation.NewSwishOp, activate),
	"Elu":             withAlpha(1, activation.NewELUOp, activate),
	"Celu":            withAlpha(1, activation.NewCELUOp, activate),
	"LeakyRelu":       withAlpha(0.01, activation.NewLeakyReLUOp, leakyRelu),
	"ThresholdedRelu": withAlpha(1, activation.NewThresholdedReLUOp, thresholdedRelu),
	"Selu": unary(attributes{"alpha": floatAttr(1.67326319217681884765625), "gamma": floatAttr(1.05070102214813232421875)},
		func(a attributes) activation.Op { return activation.NewSELUOp(a.get("alpha"), a.get("gamma")) }),
	"HardSigmoid": unary(attributes{"alpha": floatAttr(0.2), "beta": floatAttr(0.5)},
		func(a attributes) activation.Op { return activation.NewHardSigmoidOp(a.get("alpha"), a.get("beta")) }),

	"PRelu":   {names: []string{"X", "slope"}, typing: onNumbers, compute: prelu},
	"Clip":    {names: []string{"input", "min", "max"}, optional: 2, typing: onFloats, compute: clip},
	"Gelu":    {names: []string{"X"}, typing: onFloats, defaults: attributes{"approximate": stringAttr("none")}, check: checkGelu, activation: gelu, compute: activate},
	"Shrink":  {names: []string{"input"}, typing: onFloats, defaults: attributes{"bias": floatAttr(0), "lambd": floatAttr(0.5)}, check: checkShrink, compute: shrink},
	"Hardmax": {names: []string{"input"}, typing: onFloats, defaults: attributes{"axis": intAttr(-1)}, compute: hardmax},
	"Erf":     function(math.Erf),
	"Sign":    function(sign),
	"Pow":     {names: []string{"X", "Y"}, typing: takes(floatDtypes, exponentDtypes), compute: pow},

	"Conv": {
		names: []string{"X", "W", "B"}, optional: 1, typing: onFloats, check: checkConv, compute: conv,
		defaults: attributes{
			"auto_pad": stringAttr("NOTSET"), "group": intAttr(1),
			"dilations": noList, "kernel_shape": noList, "pads": noList, "strides": noList,
		},
	},

	"Expand":   {names: []string{"input", "shape"}, typing: withIndexes, compute: expand},
	"Slice":    {names: []string{"data", "starts", "ends", "axes", "steps"}, optional: 2, typing: withIndexes, compute: slice},
	"Identity": {names: []string{"input"}, compute: copied},
	"Where":    {names: []string{"condition", "X", "Y"}, typing: whereTyping, compute: where},
	"Split":    {names: []string{"input", "split"}, optional: 1, typing: withIndexes, defaults: attributes{"axis": intAttr(0), "num_outputs": intAttr(0)}, computeMany: split},
}

// replaced holds the remaining operators of gonnx v1.1.0. An operator that the user has supplied
// takes precedence over one of these.
//
// They are replaced because gonnx's own overwrite their inputs, which may be weights, drop axes of
// length 1, and panic on scalars. Guarding them with copies would cost more than the computation
// itself.
var replaced = map[string]*schema{
	"Sin": fromOp(activation.Define("Sin", activation.Expr.Sin)), "Cos": fromOp(activation.Define("Cos", activation.Expr.Cos)),
	"Asin": function(math.Asin), "Sinh": function(math.Sinh), "Asinh": function(math.Asinh),
	"Acos": function(math.Acos), "Cosh": function(math.Cosh), "Acosh": function(math.Acosh),
	"Tan": function(math.Tan), "Atan": function(math.Atan), "Atanh": function(math.Atanh),

	"Add": fromBinary(opAdd), "Sub": fromBinary(opSub), "Mul": fromBinary(opMul), "Div": fromBinary(opDiv),
	"And": fromBinary(opAnd), "Or": fromBinary(opOr), "Xor": fromBinary(opXor), "Equal": fromBinary(opEqual),
	"Less": fromBinary(opLess), "LessOrEqual": fromBinary(opLessOrEqual), "Greater": fromBinary(opGreater), "GreaterOrEqual": fromBinary(opGreaterOrEqual),

	"Abs": {names: []string{"X"}, typing: onNumbers, compute: abs},
	"Not": {names: []string{"X"}, typing: takes(boolDtypes), compute: not},
	"Cast": {
		names: []string{"input"}, typing: castTyping, check: checkCast, compute: cast,
		defaults: attributes{"to": intAttr(0), "saturate": intAttr(1), "round_mode": stringAttr("up")}, // The last two matter only for 8-bit floats.
	},

	"Concat":    {names: []string{"inputs"}, variadic: true, typing: typing{sameDtype: true}, defaults: attributes{"axis": intAttr(0)}, check: checkConcat, compute: concat},
	"Gather":    {names: []string{"data", "indices"}, typing: withIndexes, defaults: attributes{"axis": intAttr(0)}, compute: gather},
	"Transpose": {names: []string{"data"}, defaults: attributes{"perm": noList}, compute: transpose},

	"Flatten":   {names: []string{"input"}, defaults: attributes{"axis": intAttr(1)}, compute: reshaping(flattened)},
	"Reshape":   {names: []string{"data", "shape"}, typing: withIndexes, defaults: attributes{"allowzero": intAttr(0)}, compute: reshaping(reshaped)},
	"Squeeze":   {names: []string{"data", "axes"}, optional: 1, typing: withIndexes, compute: reshaping(squeezed)},
	"Unsqueeze": {names: []string{"data", "axes"}, typing: withIndexes, compute: reshaping(unsqueezed)},
	"Shape":     {names: []string{"data"}, typing: typing{}.giving(tensor.Int64), defaults: attributes{"start": intAttr(0), "end": intAttr(math.MaxInt64)}, compute: shapeOf},

	"ConstantOfShape": {names: []string{"input"}, typing: typing{inputs: []dtypeSet{indexDtypes}, result: constantDtype}, defaults: attributes{"value": noTensor}, check: checkFill, compute: constantOfShape},
	"Constant": {
		typing: typing{result: constantDtype}, check: checkConstant, compute: constant,
		defaults: attributes{"value": noTensor, "value_float": floatAttr(0), "value_floats": noNumbers, "value_int": intAttr(0), "value_ints": noList},
	},

	"MatMul": {names: []string{"A", "B"}, typing: onFloats, compute: byDtype(matMul[float32], matMul[float64])},
	"Gemm": {
		names: []string{"A", "B", "C"}, optional: 1, typing: onFloats, compute: byDtype(gemm[float32], gemm[float64]),
		defaults: attributes{"alpha": floatAttr(1), "beta": floatAttr(1), "transA": intAttr(0), "transB": intAttr(0)},
	},

	"Scaler": {names: []string{"X"}, typing: onNumbers.giving(tensor.Float32), defaults: attributes{"offset": noNumbers, "scale": noNumbers}, check: checkScaler, compute: scaler},
	"LinearRegressor": {
		names: []string{"X"}, typing: onNumbers.giving(tensor.Float32), check: checkRegressor, compute: linearRegressor,
		defaults: attributes{"coefficients": noNumbers, "intercepts": noNumbers, "targets": intAttr(1), "post_transform": stringAttr("NONE")},
	},

	"RNN":  rnn.schema(nil),
	"GRU":  gru.schema(attributes{"linear_before_reset": intAttr(0)}),
	"LSTM": lstm.schema(attributes{"input_forget": intAttr(0)}),
}

// unary returns the schema of an operator that applies an activation to one input of floats. op
// makes that activation from the node's attributes.
func unary(defaults attributes, op func(attributes) activation.Op) *schema {
	return &schema{names: []string{"X"}, typing: onFloats, defaults: defaults, activation: op, compute: activate}
}

// fromOp returns the schema of an activation that has no attributes.
func fromOp(op activation.Op) *schema {
	return unary(nil, func(attributes) activation.Op { return op })
}

// alongAxis returns the schema of an activation whose one attribute is an axis.
func alongAxis(op func(axis int) activation.Op) *schema {
	return unary(attributes{"axis": intAttr(-1)}, func(a attributes) activation.Op { return op(a.integer("axis")) })
}

// withAlpha returns the schema of an activation whose one attribute is alpha, with the given
// default. compute is activate, or a wrapper of it where ONNX's special cases differ from the op's.
func withAlpha(alpha float32, op func(alpha float64) activation.Op, compute func(call) (*tensor.Dense, error)) *schema {
	s := unary(attributes{"alpha": floatAttr(alpha)}, func(a attributes) activation.Op { return op(a.get("alpha")) })
	s.compute = compute
	return s
}

// function returns the schema of an operator that calls f on each element. It is for the functions
// that have no vector kernel.
func function(f func(float64) float64) *schema {
	return &schema{names: []string{"input"}, typing: onFloats, compute: func(c call) (*tensor.Dense, error) { return mapped(c.inputs[0], f), nil }}
}

// fromBinary returns the schema of an elementwise operator of two inputs.
func fromBinary(op binaryOp) *schema {
	return &schema{names: []string{"A", "B"}, typing: op.typing(), compute: func(c call) (*tensor.Dense, error) { return applyBinary(op, c.inputs[0], c.inputs[1]) }}
}

// byDtype returns a function that calls single if the first input is float32, and otherwise double.
func byDtype[R any](single, double func(call) (R, error)) func(call) (R, error) {
	return func(c call) (R, error) {
		if c.inputs[0].Dtype() == tensor.Float32 {
			return single(c)
		}
		return double(c)
	}
}
