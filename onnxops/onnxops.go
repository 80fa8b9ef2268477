// Package onnxops gives gonnx, an ONNX runtime on Gorgonia's tensors, ONNX's
// activations and the small operators that exporters write them with.
package onnxops

import (
	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/ops"
)

// Install gives m these operators. Call it before m.Run, or use [Load], which also
// takes newer opsets. It does nothing to a nil model.
//
// Celu, Clip, Elu, Erf, Exp, Gelu, Hardmax, HardSigmoid, HardSwish, LeakyRelu, Log,
// LogSoftmax, Mish, Neg, PRelu, Relu, Selu, Shrink, Sigmoid, Sign, Softmax, Softplus,
// Softsign, Swish, Tanh and ThresholdedRelu take float32 and float64. Other dtypes go to
// the operator that m had before, if it had one. Identity, Split and Where take any dtype.
//
// None overwrites an input. Other operators are untouched.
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
		if !ours {
			return previous(name)
		}
		return newOperator(name, s, previous), nil
	}
}
