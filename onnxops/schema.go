package onnxops

import (
	"github.com/advancedclimatesystems/gonnx/onnx"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A schema is an operator as the ONNX specification defines it.
type schema struct {
	inputs   []string // their names
	optional int      // how many of the last inputs may be left out
	defaults attributes

	// check is for what the attributes alone can tell. It may be nil.
	check func(a attributes) error

	// compute is for an operator whose inputs are all float32, or all float64. anyDtype
	// is for the others, and checks the dtypes itself.
	compute  func(a attributes, inputs []tensor.Tensor) (G.Value, error)
	anyDtype func(c call) ([]tensor.Tensor, error)
}

// A call is one run of a node.
type call struct {
	attributes
	inputs  []tensor.Tensor // nil for one that is left out
	outputs int
}

// attributes are by name. A float is a float32, whatever the dtype of the input.
type attributes map[string]*onnx.AttributeProto

func (a attributes) get(name string) float64 { return float64(a[name].GetF()) }

func (a attributes) integer(name string) int { return saturated(a[name].GetI()) }
func (a attributes) text(name string) string { return string(a[name].GetS()) }

// list returns nil for a list that is not given.
func (a attributes) list(name string) (values []int) {
	for _, v := range a[name].GetInts() {
		values = append(values, saturated(v))
	}
	return values
}

var noList = &onnx.AttributeProto{Type: onnx.AttributeProto_INTS}

func number(v float32) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_FLOAT, F: v}
}
func whole(v int64) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_INT, I: v}
}
func text(v string) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_STRING, S: []byte(v)}
}

var schemas = map[string]schema{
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
	"Neg":       fixed(activation.Define("Neg", activation.Expr.Neg)),

	"Swish":      unary(attributes{"alpha": number(1)}, func(a attributes) activation.Op { return activation.NewSwishOp(a.get("alpha")) }),
	"Softmax":    alongAxis(activation.NewSoftmaxOp),
	"LogSoftmax": alongAxis(activation.NewLogSoftmaxOp),

	"Elu":  unary(attributes{"alpha": number(1)}, func(a attributes) activation.Op { return activation.NewELUOp(a.get("alpha")) }),
	"Celu": unary(attributes{"alpha": number(1)}, func(a attributes) activation.Op { return activation.NewCELUOp(a.get("alpha")) }),
	"Selu": unary(attributes{"alpha": number(1.67326319217681884765625), "gamma": number(1.05070102214813232421875)},
		func(a attributes) activation.Op { return activation.NewSELUOp(a.get("alpha"), a.get("gamma")) }),
	"HardSigmoid": unary(attributes{"alpha": number(0.2), "beta": number(0.5)},
		func(a attributes) activation.Op { return activation.NewHardSigmoidOp(a.get("alpha"), a.get("beta")) }),

	"LeakyRelu":       {inputs: []string{"X"}, defaults: attributes{"alpha": number(0.01)}, compute: leakyRelu},
	"ThresholdedRelu": {inputs: []string{"X"}, defaults: attributes{"alpha": number(1)}, compute: thresholdedRelu},
	"PRelu":           {inputs: []string{"X", "slope"}, compute: prelu},
	"Clip":            {inputs: []string{"input", "min", "max"}, optional: 2, compute: clip},
	"Gelu":            {inputs: []string{"X"}, defaults: attributes{"approximate": text("none")}, compute: gelu},
	"Shrink":          {inputs: []string{"input"}, defaults: attributes{"bias": number(0), "lambd": number(0.5)}, compute: shrink},
	"Hardmax":         {inputs: []string{"input"}, defaults: attributes{"axis": whole(-1)}, compute: hardmax},
	"Erf":             {inputs: []string{"input"}, compute: erf},
	"Sign":            {inputs: []string{"input"}, compute: sign},

	"Conv": {
		inputs: []string{"X", "W", "B"}, optional: 1, check: checkConv, compute: conv,
		defaults: attributes{
			"auto_pad": text("NOTSET"), "group": whole(1),
			"dilations": noList, "kernel_shape": noList, "pads": noList, "strides": noList,
		},
	},

	"Pow":      {inputs: []string{"X", "Y"}, anyDtype: pow},
	"Expand":   {inputs: []string{"input", "shape"}, anyDtype: expand},
	"Slice":    {inputs: []string{"data", "starts", "ends", "axes", "steps"}, optional: 2, anyDtype: slice},
	"Identity": {inputs: []string{"input"}, anyDtype: copied},
	"Where":    {inputs: []string{"condition", "X", "Y"}, anyDtype: where},
	"Split": {
		inputs: []string{"input", "split"}, optional: 1, anyDtype: split,
		defaults: attributes{"axis": whole(0), "num_outputs": whole(0)},
	},
}

func unary(defaults attributes, op func(attributes) activation.Op) schema {
	return schema{
		inputs:   []string{"X"},
		defaults: defaults,
		compute:  func(a attributes, inputs []tensor.Tensor) (G.Value, error) { return op(a).Do(inputs[0]) },
	}
}

func alongAxis(op func(axis int) activation.Op) schema {
	return unary(attributes{"axis": whole(-1)}, func(a attributes) activation.Op { return op(a.integer("axis")) })
}

func fixed(op activation.Op) schema { return unary(nil, func(attributes) activation.Op { return op }) }
