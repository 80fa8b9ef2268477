// Package onnxops gives gonnx, an ONNX runtime on Gorgonia's tensors, ONNX's
// activations and the small operators that exporters write them with.
package onnxops

import (
	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/ops"
)

// Install gives m this package's operators, and mends gonnx's own. Call it before m.Run,
// or use [Load], which also takes newer opsets and checks the model's weights. It does
// nothing to a nil model.
//
// Celu, Clip, Conv, Elu, Erf, Exp, Gelu, Hardmax, HardSigmoid, HardSwish, LeakyRelu, Log,
// LogSoftmax, Mish, Neg, Pow, PRelu, Relu, Selu, Shrink, Sigmoid, Sign, Softmax, Softplus,
// Softsign, Sqrt, Swish, Tanh and ThresholdedRelu take float32 and float64. Other dtypes go
// to the operator that m had before, if it had one. Expand, Identity, Slice, Split and Where
// take any dtype.
//
// Each of these, and each of gonnx's operators, is then right or returns an error that
// names the node. None changes an input, so m may run on several goroutines at once.
// Other operators that you have given to m are untouched.
func Install(m *gonnx.Model) {
	if m == nil {
		return
	}
	previous := m.GetOperator
	if previous == nil {
		previous = func(name string) (ops.Operator, error) { return nil, ops.ErrUnknownOperatorType(name) }
	}
	m.GetOperator = func(name string) (ops.Operator, error) {
		s, ours := schemas[name]
		if ours {
			return newOperator(name, s, previous), nil
		}
		op, err := previous(name)
		if err != nil {
			return nil, err
		}
		return guarded(name, op), nil
	}
}
