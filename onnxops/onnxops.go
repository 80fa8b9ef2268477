// Package onnxops runs small ONNX models on package activation's kernels. It builds on gonnx, an
// ONNX runtime for Gorgonia's tensors, and gives it ONNX's activations and the small operators that
// exporters use to express them. It also replaces gonnx's own operators.
//
// Use [Load] to read a model, and [Model.Run] to run it. The package has no pooling and no
// normalization, so it is not a general runtime.
package onnxops

import (
	"reflect"
	"strings"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/pkg/errors"
)

// How the package works: gonnx walks the graph, and asks the model's GetOperator for an operator at
// each node. Install replaces that function. Four types then take part:
//
//   - A schema describes one kind of operator, such as Relu: its inputs, attributes and dtypes, and
//     the function that computes it.
//   - A step is one node of the graph, with its attributes parsed. It lasts as long as the model.
//   - A call is a step together with the input tensors of one run.
//   - An operator adapts a step to gonnx's interface.

// Install makes m use this package's operators, which replace gonnx's own. Call it before m.Run. It
// does nothing to a nil model. [Load] calls Install for you, and also takes newer opsets and checks
// the model's weights.
//
// Celu, Clip, Conv, Elu, Erf, Exp, Gelu, Hardmax, HardSigmoid, HardSwish, LeakyRelu, Log,
// LogSoftmax, Mish, Neg, Pow, PRelu, Relu, Selu, Shrink, Sigmoid, Sign, Softmax, Softplus,
// Softsign, Sqrt, Swish, Tanh and ThresholdedRelu take float32 and float64. PRelu also takes
// integers, and Neg signed integers. Expand, Identity, Slice, Split and Where take any dtype but
// strings. If you have given m an operator of your own under one of these names, this package's
// operator runs for the dtypes that it takes, and yours for the rest. Your operators of any other
// name run as before.
//
// Each operator in that list, and each one that gonnx v1.1.0 has, gives the result that ONNX
// specifies, or an error that names the node. None of them changes its inputs, so m may run on
// several goroutines at once.
func Install(m *gonnx.Model) {
	if m == nil {
		return
	}
	previous := getter(m.GetOperator)
	steps := plan(graphOf(m), previous)
	m.GetOperator = func(name string) (ops.Operator, error) {
		if previous.usesOurs(name) {
			return &operator{name: name, steps: steps, previous: previous}, nil
		}
		if op := previous.userOperator(name); op != nil {
			return op, nil
		}
		return nil, errors.WithMessage(ops.ErrUnknownOperatorType(name), "onnxops")
	}
}

// A getter is the GetOperator function that a model had before Install. It may be nil.
type getter gonnx.OpGetter

// userOperator returns the operator that the user has supplied under a name. It returns nil if
// there is none, or if the operator is one of gonnx's.
func (g getter) userOperator(name string) ops.Operator {
	if g == nil {
		return nil
	}
	op, err := g(name)
	if err != nil || op == nil {
		return nil
	}
	// If Install has been called before, look behind the operator that it installed.
	if ours, ok := op.(*operator); ok {
		return ours.previous.userOperator(name)
	}
	if strings.HasPrefix(reflect.Indirect(reflect.ValueOf(op)).Type().PkgPath(), "github.com/advancedclimatesystems/gonnx/ops") {
		return nil
	}
	return op
}

// usesOurs reports whether nodes of the named operator run on this package's implementation. The
// operators in the map [added] always do. Those in the map [replaced] do unless the user has
// supplied their own.
func (g getter) usesOurs(name string) bool {
	return added[name] != nil || replaced[name] != nil && g.userOperator(name) == nil
}

// graphOf returns m's graph, or nil if it cannot be found. It reads a private field, because
// gonnx's API exposes neither a model's nodes nor the dtypes of its inputs.
func graphOf(m *gonnx.Model) *onnx.GraphProto {
	field := reflect.ValueOf(m).Elem().FieldByName("mp")
	if !field.IsValid() || field.Type() != reflect.TypeOf((*onnx.ModelProto)(nil)) {
		return nil
	}
	return (*onnx.ModelProto)(field.UnsafePointer()).GetGraph()
}
