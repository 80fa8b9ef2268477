package onnxops

import (
	"encoding/binary"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
)

// This file checks a model's weights and its declared inputs, before gonnx reads them.

// checkTensors checks every weight, which ONNX calls an initializer.
func checkTensors(graph *onnx.GraphProto) error {
	if len(graph.GetSparseInitializer()) > 0 {
		return errors.New("the model has sparse weights, want dense ones")
	}
	for _, t := range graph.GetInitializer() {
		if err := checkTensor(t); err != nil {
			return errors.Errorf("tensor %q %v", t.GetName(), err)
		}
	}
	return nil
}

// checkTensor checks that gonnx can read t. gonnx would panic on most of the tensors that are
// refused here. If t holds raw uint64 data, which gonnx misreads, checkTensor rewrites it as a
// list.
//
// The error is a sentence fragment such as "is in external data", so that the caller can put the
// tensor's name in front of it.
func checkTensor(t *onnx.TensorProto) (err error) {
	dtype := onnx.TensorProto_DataType(t.GetDataType())
	switch {
	case t.GetDataLocation() == onnx.TensorProto_EXTERNAL || len(t.GetExternalData()) > 0:
		return errors.New("is in external data; save the model as one file, as torch.onnx.export does with external_data=False")
	case dtypes[dtype].Type == nil:
		return errors.Errorf("has dtype %v, which gonnx cannot read", dtype)
	}
	want := 1.0 // Count in a float, because an int could overflow.
	for _, n := range t.GetDims() {
		if n < 1 {
			return errors.Errorf("has shape %v, and gonnx cannot read an empty tensor", t.GetDims())
		}
		want *= float64(n)
	}
	listed := listedIn(t)
	if listed > 0 && len(t.GetRawData()) > 0 {
		return errors.New("has both raw values and listed ones")
	}
	if count := float64(listed) + float64(len(t.GetRawData()))/float64(dtypes[dtype].Size()); count != want {
		return errors.Errorf("has %v values, want %v for its shape %v", count, want, t.GetDims())
	}
	if dtype == onnx.TensorProto_UINT64 { // gonnx would read the raw values as zeros.
		for raw := t.GetRawData(); len(raw) > 0; raw = raw[8:] {
			t.Uint64Data = append(t.Uint64Data, binary.LittleEndian.Uint64(raw))
		}
		t.RawData = nil
	}
	defer func() {
		if recover() != nil {
			err = errors.Errorf("has values that do not suit its dtype %v", dtype)
		}
	}()
	_, err = onnx.TensorFromProto(t)
	return errors.WithMessage(err, "cannot be read")
}

// listedIn returns how many values t has in the list field for its dtype. A tensor stores its
// values either in such a list or as raw bytes, and gonnx ignores the lists for other dtypes.
func listedIn(t *onnx.TensorProto) int {
	switch onnx.TensorProto_DataType(t.GetDataType()) {
	case onnx.TensorProto_FLOAT:
		return len(t.GetFloatData())
	case onnx.TensorProto_DOUBLE:
		return len(t.GetDoubleData())
	case onnx.TensorProto_INT64:
		return len(t.GetInt64Data())
	case onnx.TensorProto_UINT32, onnx.TensorProto_UINT64:
		return len(t.GetUint64Data())
	default:
		return len(t.GetInt32Data())
	}
}

// weightsOf returns the graph's weights, by name.
func weightsOf(graph *onnx.GraphProto) map[string]*onnx.TensorProto {
	weights := map[string]*onnx.TensorProto{}
	for _, t := range graph.GetInitializer() {
		weights[t.GetName()] = t
	}
	return weights
}

// checkInputs refuses a declared input that a caller could not supply, or whose value gonnx would
// ignore. Some exporters write −1 for a length that may vary, and gonnx would demand that very
// length, so checkInputs rewrites each negative length as an unknown one.
func checkInputs(model *onnx.ModelProto) error {
	// From version 4 of the format on, a weight that is also an input is a default value, which the
	// caller may override. Before that, every weight had to be listed as an input, and none could
	// be overridden.
	overrides := model.GetIrVersion() == 0 || model.GetIrVersion() >= 4
	weights := weightsOf(model.GetGraph())
	for _, in := range model.GetGraph().GetInput() {
		dtype := onnx.TensorProto_DataType(in.GetType().GetTensorType().GetElemType())
		switch {
		case overrides && weights[in.GetName()] != nil:
			return errors.Errorf("input %q has a default value, and gonnx would use that even if the input is given; "+
				"save the model without weights among its inputs, as torch.onnx.export does with keep_initializers_as_inputs=False", in.GetName())
		case in.GetType().GetValue() != nil && in.GetType().GetTensorType() == nil:
			return errors.Errorf("input %q is not a dense tensor", in.GetName())
		case dtype != onnx.TensorProto_UNDEFINED && dtypes[dtype].Type == nil:
			return errors.Errorf("input %q has dtype %v, which gonnx lacks", in.GetName(), dtype)
		}
		for _, length := range in.GetType().GetTensorType().GetShape().GetDim() {
			if length.GetDimValue() < 0 {
				length.Value = nil
			}
		}
	}
	return nil
}
