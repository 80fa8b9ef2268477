package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// This file says which dtypes each operator takes and gives. Load and a run both check them here.

// dtypes are those that gonnx reads. It would take the bits of some others, such as float16, for integers.
var dtypes = map[onnx.TensorProto_DataType]tensor.Dtype{
	onnx.TensorProto_FLOAT: tensor.Float32, onnx.TensorProto_DOUBLE: tensor.Float64, onnx.TensorProto_BOOL: tensor.Bool,
	onnx.TensorProto_INT8: tensor.Int8, onnx.TensorProto_INT16: tensor.Int16, onnx.TensorProto_INT32: tensor.Int32, onnx.TensorProto_INT64: tensor.Int64,
	onnx.TensorProto_UINT8: tensor.Uint8, onnx.TensorProto_UINT16: tensor.Uint16, onnx.TensorProto_UINT32: tensor.Uint32, onnx.TensorProto_UINT64: tensor.Uint64,
}

// dtypeOf returns the zero Dtype, whose Type is nil, for one that gonnx lacks.
func dtypeOf(code int32) tensor.Dtype { return dtypes[onnx.TensorProto_DataType(code)] }

func isFloat(t *tensor.Dense) bool { return slices.Contains(floatDtypes.dtypes, t.Dtype()) }

// A dtypeSet is what an input may hold. The zero set has every dtype.
type dtypeSet struct {
	description string
	dtypes      []tensor.Dtype
}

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

// A typing is an operator's dtypes.
type typing struct {
	inputs []dtypeSet // the last serves any further inputs
	alike  bool       // the inputs have one dtype, from the one whose set is the last on

	// result is nil if the outputs have the dtype of the first input.
	result func(a attributes, inputs []tensor.Dtype) tensor.Dtype
}

var (
	onFloats    = typing{inputs: []dtypeSet{floatDtypes}, alike: true}
	onNumbers   = typing{inputs: []dtypeSet{numberDtypes}, alike: true}
	withIndexes = takes(dtypeSet{}, indexDtypes)
	castTyping  = typing{inputs: []dtypeSet{fixedWidthDtypes}, result: castDtype}
	whereTyping = typing{
		inputs: []dtypeSet{boolDtypes, {}}, alike: true,
		result: func(_ attributes, inputs []tensor.Dtype) tensor.Dtype { return inputs[1] },
	}
)

func takes(inputs ...dtypeSet) typing { return typing{inputs: inputs} }

func (t typing) giving(result tensor.Dtype) typing {
	t.result = func(attributes, []tensor.Dtype) tensor.Dtype { return result }
	return t
}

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

// checkDtypes takes the zero Dtype for an input that is left out, or whose dtype is not known.
func (s *schema) checkDtypes(inputs []tensor.Dtype) error {
	model := max(len(s.inputs)-1, 0)
	for i, dtype := range inputs {
		switch set := s.dtypesOf(i); {
		case dtype.Type == nil:
		case s.alike && i > model && inputs[model].Type != nil && dtype != inputs[model]:
			return errors.Errorf("input %s has dtype %v, want %v like %s", s.inputName(i), dtype, inputs[model], s.inputName(model))
		case set.dtypes != nil && !slices.Contains(set.dtypes, dtype):
			return errors.Errorf("input %s has dtype %v, want %s", s.inputName(i), dtype, set.description)
		}
	}
	return nil
}

// checkGraphDtypes follows the dtypes that a file shows, through nodes that have passed checkNode.
func checkGraphDtypes(graph *onnx.GraphProto) error {
	known := map[string]tensor.Dtype{}
	for _, in := range graph.GetInput() {
		known[in.GetName()] = dtypeOf(in.GetType().GetTensorType().GetElemType())
	}
	for _, weight := range graph.GetInitializer() {
		known[weight.GetName()] = dtypeOf(weight.GetDataType())
	}
	for _, node := range graph.GetNode() {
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
