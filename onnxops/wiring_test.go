package onnxops

import (
	"math"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"
)

// Load infers the dtype of every value from the file, and refuses a node that cannot take it.
// A mistake in that inference refuses a valid model, but only where one node feeds another.
// So the models in this file have several nodes.

// graphModel returns a model of the given nodes, with a float64 input x of any shape and an output y.
func graphModel(nodes ...*onnx.NodeProto) *onnx.ModelProto {
	return &onnx.ModelProto{
		OpsetImport: []*onnx.OperatorSetIdProto{{Version: 17}},
		Graph: &onnx.GraphProto{
			Node:   nodes,
			Input:  []*onnx.ValueInfoProto{{Name: "x", Type: declared(onnx.TensorProto_DOUBLE)}},
			Output: []*onnx.ValueInfoProto{{Name: "y"}},
		},
	}
}

func wired(op string, inputs, outputs []string, attributes ...*onnx.AttributeProto) *onnx.NodeProto {
	return &onnx.NodeProto{OpType: op, Input: inputs, Output: outputs, Attribute: attributes}
}

// checkInferredDtypes checks that Load infers the dtypes of the outputs that ONNX Runtime gave. It
// joins each output to a weight of that dtype with Concat, which takes inputs of one dtype only.
func checkInferredDtypes(t *testing.T, c recordedCase) {
	t.Helper()
	model, err := gonnx.ModelProtoFromBytes(c.Model)
	check(t, err)
	graph := model.GetGraph()
	for i, name := range graph.OutputNames() {
		var output onnx.TensorProto
		check(t, proto.Unmarshal(c.Outputs[i], &output))
		weight := &onnx.TensorProto{Name: "like " + name, DataType: output.GetDataType(), RawData: make([]byte, dtypeOf(output.GetDataType()).Size())}
		graph.Initializer = append(graph.Initializer, weight)
		graph.Node = append(graph.Node, wired("Concat", []string{name, weight.GetName()}, []string{"joined " + name}, &onnx.AttributeProto{Name: "axis"}))
	}
	if err := checkGraphDtypes(graph); err != nil {
		t.Errorf("%s: %v", c.Name, err)
	}
}

func TestEveryFormOfConstantFeedsAReshape(t *testing.T) {
	type names = []string
	listed := &onnx.TensorProto{DataType: int32(onnx.TensorProto_INT64), Dims: []int64{2}, Int64Data: []int64{3, 1}}
	zero := wired("Constant", nil, names{"zero"}, &onnx.AttributeProto{Name: "value_ints", Ints: []int64{0}})
	toInt64 := &onnx.AttributeProto{Name: "to", I: int64(onnx.TensorProto_INT64)}
	for _, c := range []struct {
		value   *onnx.AttributeProto
		isFloat bool
		want    []int
	}{
		{&onnx.AttributeProto{Name: "value", T: listed}, false, []int{3, 1}},
		{&onnx.AttributeProto{Name: "value_ints", Ints: []int64{1, 3}}, false, []int{1, 3}},
		{&onnx.AttributeProto{Name: "value_int", I: 3}, false, []int{3}},
		{&onnx.AttributeProto{Name: "value_floats", Floats: []float32{3, 1, 1}}, true, []int{3, 1, 1}},
		{&onnx.AttributeProto{Name: "value_float", F: -1}, true, []int{3}},
	} {
		nodes, shape := []*onnx.NodeProto{zero, wired("Constant", nil, names{"constant"}, c.value)}, "constant"
		if len(c.want) == 1 { // Reshape takes a vector, and this constant is a scalar.
			nodes, shape = append(nodes, wired("Unsqueeze", names{shape, "zero"}, names{"vector"})), "vector"
		}
		if c.isFloat {
			_, err := Load(marshal(t, graphModel(append(nodes, wired("Reshape", names{"x", shape}, names{"y"}))...)))
			wantError(t, err, "input shape has dtype float32")
			nodes, shape = append(nodes, wired("Cast", names{shape}, names{"cast"}, toInt64)), "cast"
		}
		model := graphModel(append(nodes, wired("Reshape", names{"x", shape}, names{"y"}))...)
		want := []*tensor.Dense{dense([]float64{4, 5, 6}, c.want...)}
		if err := runAndCompare(t, c.value.GetName(), marshal(t, model), gonnx.Tensors{"x": vector(4, 5, 6)}, want, 0); err != nil {
			t.Errorf("%s: %v", c.value.GetName(), err)
		}
	}
}

// An omitted input and an omitted output both have the empty name, but they are not one value.
// The RNN's first output would be a float64. Slice's omitted axes would have to be integers, and
// Clip's omitted min a float32.
func TestAnOmittedInputAfterAnOmittedOutput(t *testing.T) {
	type names = []string
	integer := func(name string, v int64) *onnx.NodeProto {
		return wired("Constant", nil, names{name}, &onnx.AttributeProto{Name: "value_ints", Ints: []int64{v}})
	}
	// Every weight of the RNN is x, which is 1, and its state starts at 0. So its result is tanh 1.
	rnn := wired("RNN", names{"x", "x", "x"}, names{"", "h"}, &onnx.AttributeProto{Name: "hidden_size", I: 1})
	for name, c := range map[string]struct {
		then []*onnx.NodeProto
		want *tensor.Dense
	}{
		"Slice": {
			[]*onnx.NodeProto{integer("zero", 0), integer("one", 1), wired("Slice", names{"h", "zero", "one", "", "one"}, names{"y"})},
			dense([]float64{math.Tanh(1)}, 1, 1, 1),
		},
		"Clip": {
			[]*onnx.NodeProto{
				wired("Cast", names{"h"}, names{"single"}, &onnx.AttributeProto{Name: "to", I: int64(onnx.TensorProto_FLOAT)}),
				wired("Constant", nil, names{"max"}, float("value_float", 0.5)),
				wired("Clip", names{"single", "", "max"}, names{"y"}),
			},
			dense([]float32{0.5}, 1, 1, 1),
		},
	} {
		model := graphModel(append([]*onnx.NodeProto{rnn}, c.then...)...)
		if err := runAndCompare(t, name, marshal(t, model), gonnx.Tensors{"x": dense([]float64{1}, 1, 1, 1)}, []*tensor.Dense{c.want}, 1e-15); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
