package onnxops

import (
	"bytes"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// mends has an entry for each of gonnx's operators that needs more than its guard.
var mends = map[string]mend{
	"Add": elementwise, "Sub": elementwise, "Mul": elementwise,
	"And": elementwise, "Or": elementwise, "Xor": elementwise,
	"Equal": elementwise, "Less": elementwise, "LessOrEqual": elementwise, "Greater": elementwise, "GreaterOrEqual": elementwise,
	"Div": {around: divide},

	"MatMul": {around: aroundMatMul},
	"Gemm":   {around: aroundGemm},

	"Cast":            {adapt: checkCast, around: onVectors},
	"Concat":          {around: aroundConcat},
	"ConstantOfShape": {around: fillShape},
	"Gather":          {around: aroundGather},
	"Squeeze":         {around: aroundSqueeze},
	"Transpose":       {adapt: withPermutation},

	"RNN":  recurrent{gates: 1, activations: 1}.mend(),
	"GRU":  recurrent{gates: 3, activations: 2}.mend(),
	"LSTM": recurrent{gates: 4, activations: 3}.mend(),
}

var elementwise = mend{around: onVectors}

// onVectors gives an elementwise operator its inputs as vectors of one length. gonnx's
// own broadcasting loses the shape of a single element and has no limit, and its Cast
// panics on a scalar.
func onVectors(_ *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	if last := inputs[len(inputs)-1]; last.Dtype() != inputs[0].Dtype() {
		return nil, errors.Errorf("input B has dtype %v, want %v like A", last.Dtype(), inputs[0].Dtype())
	}
	shape, err := commonShapeOf(inputs)
	if err != nil {
		return nil, err
	}
	vectors := make([]tensor.Tensor, len(inputs))
	for i, t := range inputs {
		vectors[i] = stridedOf(t).broadcast(shape).reshaped(size(shape))
	}
	outputs, err := gonnx(vectors...)
	if err != nil {
		return nil, err
	}
	return one(stridedOf(outputs[0]).reshaped(shape...))
}

// divide leaves only integers to gonnx, for which any float over 0 is +Inf.
func divide(node *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	byFloats := slices.Contains(floats, inputs[1].Dtype())
	switch {
	case byFloats && inputs[0].Dtype() == inputs[1].Dtype():
		return pairwise(inputs, func(a, b float64) float64 { return a / b })
	case !byFloats && hasZero(inputs[1]):
		return nil, errors.New("an integer is divided by 0")
	default:
		return onVectors(node, inputs, gonnx)
	}
}

// hasZero is for a tensor of integers.
func hasZero(t tensor.Tensor) bool {
	all, zero := plain(t).Raw, make([]byte, t.Dtype().Size())
	for at := 0; at < len(all); at += len(zero) {
		if bytes.HasPrefix(all[at:], zero) {
			return true
		}
	}
	return false
}

// checkCast lets Load report what gonnx would only find in a run.
func checkCast(node *onnx.NodeProto) (*onnx.NodeProto, error) {
	to := onnx.TensorProto_DataType(saturated(attribute(node, "to").GetI()))
	if widths[to] == 0 || to == onnx.TensorProto_BOOL {
		return nil, errors.Errorf("gonnx cannot cast to %v", to)
	}
	return node, nil
}

// aroundConcat checks the axis, which gonnx ignores for a single input, and the size.
func aroundConcat(node *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	if _, err := resolveAxis(saturated(attribute(node, "axis").GetI()), inputs[0].Shape()); err != nil {
		return nil, err
	}
	total := 0
	for i, t := range inputs {
		if t.Dtype() != inputs[0].Dtype() {
			return nil, errors.Errorf("input %d has dtype %v, want %v like the first", i, t.Dtype(), inputs[0].Dtype())
		}
		total = saturated(int64(total) + int64(size(t.Shape())))
	}
	if err := checkSize([]int{total}); err != nil {
		return nil, err
	}
	return gonnx(inputs...)
}

// fillShape does without gonnx, which adds the value to 0. That fails for a bool, and loses a −0.
func fillShape(node *onnx.NodeProto, inputs []tensor.Tensor, _ applier) ([]tensor.Tensor, error) {
	shape, err := integers(inputs[0], "shape")
	if err != nil {
		return nil, err
	}
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	var value tensor.Tensor = tensor.New(tensor.FromScalar(float32(0)))
	if given := attribute(node, "value"); given != nil {
		value, err = onnx.TensorFromProto(given.GetT())
		if err != nil {
			return nil, err
		}
	}
	return one(stridedOf(stridedOf(value).reshaped()).broadcast(shape).dense())
}

// aroundGather checks the size of the result.
func aroundGather(node *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	shape := inputs[0].Shape().Clone()
	axis, err := resolveAxis(saturated(attribute(node, "axis").GetI()), shape)
	if err != nil {
		return nil, err
	}
	if err := checkSize(slices.Replace(shape, axis, axis+1, inputs[1].Shape()...)); err != nil {
		return nil, err
	}
	return gonnx(inputs...)
}

// aroundSqueeze checks the axes. gonnx ignores one that is out of range.
func aroundSqueeze(_ *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	axes, err := integers(inputs[1], "axes")
	if err != nil {
		return nil, err
	}
	for _, axis := range axes {
		if _, err := resolveAxis(axis, inputs[0].Shape()); err != nil {
			return nil, err
		}
	}
	return gonnx(inputs...)
}

// withPermutation gives a Transpose the attribute that gonnx demands. An empty one reverses the axes.
func withPermutation(node *onnx.NodeProto) (*onnx.NodeProto, error) {
	if len(node.GetAttribute()) > 0 {
		return node, nil
	}
	return &onnx.NodeProto{Attribute: []*onnx.AttributeProto{{Name: "perm"}}}, nil
}
