package onnxops

import (
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
)

// widths are the bytes of an element of each dtype that gonnx reads. It would take the
// bits of some others, such as float16, for integers.
var widths = map[onnx.TensorProto_DataType]int{
	onnx.TensorProto_BOOL: 1, onnx.TensorProto_INT8: 1, onnx.TensorProto_UINT8: 1, onnx.TensorProto_INT16: 2, onnx.TensorProto_UINT16: 2,
	onnx.TensorProto_FLOAT: 4, onnx.TensorProto_INT32: 4, onnx.TensorProto_UINT32: 4,
	onnx.TensorProto_DOUBLE: 8, onnx.TensorProto_INT64: 8, onnx.TensorProto_UINT64: 8,
}

func checkTensors(graph *onnx.GraphProto) error {
	if len(graph.GetSparseInitializer()) > 0 {
		return errors.New("the model has sparse weights, want dense ones")
	}
	for _, t := range graph.GetInitializer() {
		if err := checkTensor(t); err != nil {
			return errors.Errorf("tensor %q %v", t.GetName(), err)
		}
	}
	for _, node := range graph.GetNode() {
		for _, a := range node.GetAttribute() {
			if err := checkTensor(a.GetT()); a.GetT() != nil && err != nil {
				return errors.Errorf("the %s of %s %v", a.GetName(), describe(node.GetOpType(), node), err)
			}
		}
	}
	return nil
}

// checkTensor returns a predicate for the tensor's name. gonnx would panic on most of these.
func checkTensor(t *onnx.TensorProto) (err error) {
	dtype := onnx.TensorProto_DataType(t.GetDataType())
	switch {
	case t.GetDataLocation() == onnx.TensorProto_EXTERNAL || len(t.GetExternalData()) > 0:
		return errors.New("is in external data; save the model as one file, as torch.onnx.export does with external_data=False")
	case widths[dtype] == 0:
		return errors.Errorf("has dtype %v, which gonnx cannot read", dtype)
	}
	want := 1.0 // an int could overflow
	for _, n := range t.GetDims() {
		if n < 1 {
			return errors.Errorf("has shape %v, and gonnx cannot read an empty tensor", t.GetDims())
		}
		want *= float64(n)
	}
	listed := len(t.GetFloatData()) + len(t.GetDoubleData()) + len(t.GetInt32Data()) + len(t.GetInt64Data()) + len(t.GetUint64Data())
	if held := float64(listed) + float64(len(t.GetRawData()))/float64(widths[dtype]); held != want {
		return errors.Errorf("has %v values, want %v for its shape %v", held, want, t.GetDims())
	}
	defer func() {
		if recover() != nil {
			err = errors.Errorf("has values that do not suit its dtype %v", dtype)
		}
	}()
	_, err = onnx.TensorFromProto(t)
	return errors.WithMessage(err, "cannot be read")
}
