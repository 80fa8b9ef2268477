// Package onnxops gives gonnx, an ONNX runtime on Gorgonia's tensors, ONNX's
// activations and the small operators that exporters write them with.
package onnxops

import (
	"reflect"
	"strings"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/pkg/errors"
)

// Install gives m this package's operators, also in place of gonnx's own. Call it before m.Run,
// or use [Load], which also takes newer opsets and checks the model's weights. It does
// nothing to a nil model.
//
// Celu, Clip, Conv, Elu, Erf, Exp, Gelu, Hardmax, HardSigmoid, HardSwish, LeakyRelu, Log,
// LogSoftmax, Mish, Neg, Pow, PRelu, Relu, Selu, Shrink, Sigmoid, Sign, Softmax, Softplus,
// Softsign, Sqrt, Swish, Tanh and ThresholdedRelu take float32 and float64, and Neg and PRelu
// integers too. Other dtypes go to the operator that you had given to m, if there is one. Expand,
// Identity, Slice, Split and Where take any dtype.
//
// Each of these, and each operator that gonnx v1.1.0 has, is then right or returns an error that
// names the node. None changes an input, so m may run on several goroutines at once.
// Other operators that you have given to m are untouched.
func Install(m *gonnx.Model) {
	if m == nil {
		return
	}
	previous := getter(m.GetOperator)
	steps := plan(graphOf(m), previous)
	m.GetOperator = func(name string) (ops.Operator, error) {
		if previous.yields(name) {
			return &operator{name: name, steps: steps, previous: previous}, nil
		}
		if op := previous.usersOwn(name); op != nil {
			return op, nil
		}
		return nil, errors.WithMessage(ops.ErrUnknownOperatorType(name), "onnxops")
	}
}

// A getter has the operators of a model before Install. It may be nil.
type getter gonnx.OpGetter

// usersOwn returns the operator of that name, or nil if there is none or it is gonnx's.
func (g getter) usersOwn(name string) ops.Operator {
	if g == nil {
		return nil
	}
	op, err := g(name)
	if err != nil || op == nil {
		return nil
	}
	if ours, ok := op.(*operator); ok { // from an earlier Install
		return ours.previous.usersOwn(name)
	}
	if strings.HasPrefix(reflect.Indirect(reflect.ValueOf(op)).Type().PkgPath(), "github.com/advancedclimatesystems/gonnx/ops") {
		return nil
	}
	return op
}

// yields reports whether this package's operator of that name is the one to run.
func (g getter) yields(name string) bool {
	return added[name] != nil || replaced[name] != nil && g.usersOwn(name) == nil
}

// graphOf reads a private field, since gonnx shows neither a model's nodes nor the dtypes of its inputs.
func graphOf(m *gonnx.Model) *onnx.GraphProto {
	field := reflect.ValueOf(m).Elem().FieldByName("mp")
	if !field.IsValid() || field.Type() != reflect.TypeOf((*onnx.ModelProto)(nil)) {
		return nil
	}
	return (*onnx.ModelProto)(field.UnsafePointer()).GetGraph()
}
