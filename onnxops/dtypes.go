package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// This file says which dtypes each operator takes and gives. Load checks those that the file
// states, and a run checks those of the actual tensors, both with schema.checkDtypes.

// dtypes lists the ONNX dtypes that gonnx reads correctly. It would read the bits of some others,
// such as float16, as integers.
var dtypes = map[onnx.TensorProto_DataType]tensor.Dtype{
	onnx.TensorProto_FLOAT: tensor.Float32, onnx.TensorProto_DOUBLE: tensor.Float64, onnx.TensorProto_BOOL: tensor.Bool,
	onnx.TensorProto_INT8: tensor.Int8, onnx.TensorProto_INT16: tensor.Int16, onnx.TensorProto_INT32: tensor.Int32, onnx.TensorProto_INT64: tensor.Int64,
	onnx.TensorProto_UINT8: tensor.Uint8, onnx.TensorProto_UINT16: tensor.Uint16, onnx.TensorProto_UINT32: tensor.Uint32, onnx.TensorProto_UINT64: tensor.Uint64,
}

// dtypeOf returns the dtype for an ONNX type code. If gonnx does not support it, the result is the
// zero Dtype, whose Type is nil.
func dtypeOf(code int32) tensor.Dtype { return dtypes[onnx.TensorProto_DataType(code)] }

func isFloat(t *tensor.Dense) bool { return slices.Contains(floatDtypes.dtypes, t.Dtype()) }

// A dtypeSet lists the dtypes that an input may have, with a description for error messages. The
// zero dtypeSet allows every dtype.
type dtypeSet struct {
	description string
	dtypes      []tensor.Dtype
}

// plus returns a set that has s's dtypes and some more.
func (s dtypeSet) plus(description string, more ...tensor.Dtype) dtypeSet {
	return dtypeSet{description: description, dtypes: append(slices.Clip(s.dtypes), more...)}
}

var (
	boolDtypes       = dtypeSet{}.plus("bool", tensor.Bool)
	indexDtypes      = dtypeSet{}.plus("int64 or int32", tensor.Int64, tensor.Int32)
	floatDtypes      = dtypeSet{}.plus("float32 or float64", tensor.Float32, tensor.Float64)
	exponentDtypes   = floatDtypes.plus("float32, float64, int32 or int64", tensor.Int32, tensor.Int64)
	signedDtypes     = exponentDtypes.plus("floats, or signed integers of a stated width", tensor.Int8, tensor.Int16)
	numberDtypes     = signedDtypes.plus("floats, or integers of a stated width", tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64)
	fixedWidthDtypes = numberDtypes.plus("bools, floats, or integers of a stated width", tensor.Bool)
)

// A typing says which dtypes an operator takes, and which it gives.
type typing struct {
	// inputs has the allowed dtypes for each input. The last set also applies to all later inputs.
	// With no sets, every dtype is allowed.
	inputs []dtypeSet
	// sameDtype says that all the inputs that the last set applies to must have the same dtype. For
	// Where those are X and Y, but not the condition.
	sameDtype bool

	// result returns the dtype of the outputs. If it is nil, they have the dtype of the first
	// input.
	result func(a attributes, inputs []tensor.Dtype) tensor.Dtype
}

var (
	onFloats    = typing{inputs: []dtypeSet{floatDtypes}, sameDtype: true}
	onNumbers   = typing{inputs: []dtypeSet{numberDtypes}, sameDtype: true}
	withIndexes = takes(dtypeSet{}, indexDtypes)
	castTyping  = typing{inputs: []dtypeSet{fixedWidthDtypes}, result: castDtype}
	whereTyping = typing{
		inputs: []dtypeSet{boolDtypes, {}}, sameDtype: true,
		result: func(_ attributes, inputs []tensor.Dtype) tensor.Dtype { return inputs[1] },
	}
)

// takes returns the typing of an operator whose inputs each have a dtype of their own.
func takes(inputs ...dtypeSet) typing { return typing{inputs: inputs} }

// giving returns t with a fixed dtype for the outputs.
func (t typing) giving(result tensor.Dtype) typing {
	t.result = func(attributes, []tensor.Dtype) tensor.Dtype { return result }
	return t
}

// dtypesOf returns the dtypes that the input with the given index may have.
func (t typing) dtypesOf(input int) dtypeSet {
	if len(t.inputs) == 0 {
		return dtypeSet{}
	}
	return t.inputs[min(input, len(t.inputs)-1)]
}

func castDtype(a attributes, _ []tensor.Dtype) tensor.Dtype { return dtypeOf(int32(a.integer("to"))) }

func constantDtype(a attributes, _ []tensor.Dtype) tensor.Dtype {
	switch {
	case a.given("value"):
		return dtypeOf(a["value"].GetT().GetDataType())
	case a.given("value_int") || a.given("value_ints"):
		return tensor.Int64
	default:
		return tensor.Float32
	}
}

// checkDtypes returns an error if the operator does not take inputs of these dtypes. The zero Dtype
// stands for an input that is omitted, or whose dtype is not known, and always passes.
func (s *schema) checkDtypes(inputs []tensor.Dtype) error {
	first := max(len(s.inputs)-1, 0) // the first of the inputs that sameDtype applies to
	for i, dtype := range inputs {
		switch set := s.dtypesOf(i); {
		case dtype.Type == nil:
		case s.sameDtype && i > first && inputs[first].Type != nil && dtype != inputs[first]:
			return errors.Errorf("input %s has dtype %v, want %v like %s", s.inputName(i), dtype, inputs[first], s.inputName(first))
		case set.dtypes != nil && !slices.Contains(set.dtypes, dtype):
			return errors.Errorf("input %s has dtype %v, want %s", s.inputName(i), dtype, set.description)
		}
	}
	return nil
}

// checkGraphDtypes infers the dtype of each value from those of the model's inputs and weights, and
// checks each node against them. The nodes must have passed checkNode.
func checkGraphDtypes(graph *onnx.GraphProto) error {
	known := map[string]tensor.Dtype{}
	for _, in := range graph.GetInput() {
		known[in.GetName()] = dtypeOf(in.GetType().GetTensorType().GetElemType())
	}
	for _, weight := range graph.GetInitializer() {
		known[weight.GetName()] = dtypeOf(weight.GetDataType())
	}
	for _, node := range graph.GetNode() {
		// An omitted output and an omitted input both have the empty name, but are not one value.
		delete(known, "")
		s, inputs := newStep(schemaOf(node.GetOpType()), node), make([]tensor.Dtype, len(node.GetInput()))
		for i, name := range node.GetInput() {
			inputs[i] = known[name]
		}
		if err := s.checkDtypes(inputs); err != nil {
			return errors.WithMessage(err, describe(node.GetOpType(), node))
		}
		for _, name := range node.GetOutput() {
			if s.result != nil {
				known[name] = s.result(s.attributes, inputs)
			} else {
				known[name] = inputs[0]
			}
		}
	}
	return nil
}
