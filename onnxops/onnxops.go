// Package onnxops gives gonnx, an ONNX runtime on Gorgonia's tensors, the
// activations of opset 13.
package onnxops

import (
	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/ops"
)

// Install makes m run these operators on package activation's kernels: Celu, Clip,
// Elu, HardSigmoid, LeakyRelu, PRelu, Relu, Selu, Sigmoid, Softplus, Softsign, Tanh
// and ThresholdedRelu. Call it before m.Run. It does nothing to a nil model.
//
// They take float32 and float64, and never overwrite an input. Other dtypes go to
// the operator that m had before, if it had one. Other operators are untouched.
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
