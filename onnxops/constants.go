package onnxops

import (
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// This file has Constant and ConstantOfShape, whose elements come from an attribute.

func checkConstant(a attributes, node *onnx.NodeProto) error {
	if count := len(node.GetAttribute()); count != 1 {
		return errors.Errorf("got %d attributes, want one value", count)
	}
	return checkValue(a)
}

// checkValue checks the tensor in the attribute "value", if the node has one.
func checkValue(a attributes) error {
	if !a.given("value") {
		return nil
	}
	if err := checkTensor(a["value"].GetT()); err != nil {
		return errors.Errorf("its value %v", err)
	}
	return nil
}

// constant computes Constant, from whichever attribute the node has. With no attribute the result
// is a float32 0, which is the default value of ConstantOfShape.
func constant(c call) (*tensor.Dense, error) {
	switch floats, ints := c.attributes["value_floats"].GetFloats(), c.attributes["value_ints"].GetInts(); {
	case c.given("value"):
		value, err := onnx.TensorFromProto(c.attributes["value"].GetT())
		if err != nil {
			return nil, err
		}
		return rowMajorCopy(value.(*tensor.Dense)), nil // Copy, because value may alias the attribute's memory.
	case c.given("value_floats"):
		return tensorOf(tensor.Float32, floats, len(floats)), nil
	case c.given("value_ints"):
		return tensorOf(tensor.Int64, ints, len(ints)), nil
	case c.given("value_int"):
		return tensorOf(tensor.Int64, []int64{c.attributes["value_int"].GetI()}), nil
	default:
		return tensorOf(tensor.Float32, []float32{c.attributes["value_float"].GetF()}), nil
	}
}

// checkFill checks the attribute of ConstantOfShape, which must be a tensor of one element.
func checkFill(a attributes, _ *onnx.NodeProto) error {
	for _, n := range a["value"].GetT().GetDims() {
		if n != 1 {
			return errors.Errorf("its value has shape %v, want one element", a["value"].GetT().GetDims())
		}
	}
	return checkValue(a)
}

func constantOfShape(c call) (*tensor.Dense, error) {
	shape := integers(c.inputs[0])
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	value, err := constant(c)
	if err != nil {
		return nil, err
	}
	return operand.View{Of: value}.BroadcastTo(shape).Copy(), nil
}
