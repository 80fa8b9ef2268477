package onnxops

import (
	"os"
	"strings"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"
)

func marshal(t *testing.T, model *onnx.ModelProto) []byte {
	file, err := proto.Marshal(model)
	check(t, err)
	return file
}

// modelOf chains the nodes from x to y. Each may also read the weights w and shape.
func modelOf(opset int64, nodes ...*onnx.NodeProto) *onnx.ModelProto {
	name := "x"
	for _, node := range nodes {
		node.Input, name = append([]string{name}, node.GetInput()...), name+"'"
		node.Output = []string{name}
	}
	nodes[len(nodes)-1].Output = []string{"y"}
	return &onnx.ModelProto{
		OpsetImport: []*onnx.OperatorSetIdProto{{Domain: "other", Version: 1000}, {Version: opset}},
		Graph: &onnx.GraphProto{
			Node: nodes, Input: []*onnx.ValueInfoProto{{Name: "x"}}, Output: []*onnx.ValueInfoProto{{Name: "y"}},
			Initializer: []*onnx.TensorProto{
				{Name: "shape", DataType: int32(onnx.TensorProto_INT64), Dims: []int64{2}, Int64Data: []int64{2, 1}},
				{Name: "zero", DataType: int32(onnx.TensorProto_INT64), Dims: []int64{2}, Int64Data: []int64{0, 1}},
			},
		},
	}
}

func nodeOf(op, attribute string, value int64, inputs ...string) *onnx.NodeProto {
	node := &onnx.NodeProto{OpType: op, Input: inputs}
	if attribute != "" {
		node.Attribute = attrs{{Name: attribute, Type: onnx.AttributeProto_INT, I: value}}
	}
	return node
}

func TestLoadTakesWhatOpset13Means(t *testing.T) {
	for opset := int64(13); opset <= 26; opset++ {
		m, err := Load(marshal(t, modelOf(opset, nodeOf("Reshape", "allowzero", 1, "shape"), nodeOf("Shape", "start", 0))))
		check(t, err)
		outputs, err := m.Run(gonnx.Tensors{"x": vector(1, 2)})
		check(t, err)
		wantClose(t, outputs["y"], dense([]int64{2, 1}, 2), 0)
	}
}

func TestLoadErrors(t *testing.T) {
	relu := func(change func(*onnx.GraphProto)) *onnx.ModelProto {
		m := modelOf(20, nodeOf("Relu", "", 0))
		change(m.GetGraph())
		return m
	}
	recurrent := func(a *onnx.AttributeProto) *onnx.ModelProto {
		node := nodeOf("LSTM", "hidden_size", 2, "x", "x")
		node.Attribute = append(node.Attribute, a)
		return modelOf(14, node)
	}
	for says, model := range map[string]*onnx.ModelProto{
		"the file is empty":                  {},
		"the model has no graph":             {IrVersion: 8},
		"has opset 12, want 13 to 26":        modelOf(12, nodeOf("Relu", "", 0)),
		"has opset 27":                       modelOf(27, nodeOf("Relu", "", 0)),
		"which has no allowzero=1":           modelOf(14, nodeOf("Reshape", "allowzero", 1, "zero")),
		"Reshape node with output":           modelOf(14, nodeOf("Reshape", "allowzero", 1, "x")),
		"which has no start=1":               modelOf(15, nodeOf("Shape", "start", 1)),
		"which has no end=0":                 modelOf(15, nodeOf("Shape", "end", 0)),
		"which has no layout=1":              modelOf(14, nodeOf("LSTM", "layout", 1)),
		`unknown attribute "axis"`:           modelOf(20, nodeOf("Gelu", "axis", 1)),
		"cannot run Einsum, MaxPool; GRU no": modelOf(20, nodeOf("MaxPool", "", 0), nodeOf("GRU", "layout", 1), nodeOf("Einsum", "", 0), nodeOf("MaxPool", "", 0)),
		"gonnx has no input_forget":          recurrent(&onnx.AttributeProto{Name: "input_forget", I: 1}),
		"gonnx has no clip":                  recurrent(&onnx.AttributeProto{Name: "clip", F: 1}),
		`no direction "bidirectional"`:       recurrent(&onnx.AttributeProto{Name: "direction", S: []byte("bidirectional")}),
		"got 1 activations, want 3":          recurrent(&onnx.AttributeProto{Name: "activations", Strings: [][]byte{[]byte("Tanh")}}),
		"gonnx has no sequence_lens":         modelOf(14, nodeOf("GRU", "hidden_size", 2, "x", "x", "", "shape")),
		`input "shape" has a default value`:  relu(func(g *onnx.GraphProto) { g.Input = append(g.Input, &onnx.ValueInfoProto{Name: "shape"}) }),
		"want from 2 to 2":                   modelOf(13, nodeOf("Add", "", 0)),
		"cannot run other.Relu":              relu(func(g *onnx.GraphProto) { g.Node[0].Domain = "other" }),
		`"shape" is in external data`:        relu(func(g *onnx.GraphProto) { g.Initializer[0].DataLocation = onnx.TensorProto_EXTERNAL }),
		"has dtype FLOAT16":                  relu(func(g *onnx.GraphProto) { g.Initializer[0].DataType = int32(onnx.TensorProto_FLOAT16) }),
		"has 2 values, want 1e+15":           relu(func(g *onnx.GraphProto) { g.Initializer[0].Dims = []int64{1e15} }),
		`reads "z", which nothing`:           relu(func(g *onnx.GraphProto) { g.Node[0].Input[0] = "z" }),
		`nothing makes the output "z"`:       relu(func(g *onnx.GraphProto) { g.Output[0].Name = "z" }),
	} {
		if _, err := Load(marshal(t, model)); err == nil || !strings.HasPrefix(err.Error(), "onnxops: Load: ") || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error with %q", err, says)
		}
	}
}

// Only a Cast of a bool to a bool may be dropped.
func TestCastsToBool(t *testing.T) {
	toBool := func() *onnx.NodeProto { return nodeOf("Cast", "to", int64(onnx.TensorProto_BOOL)) }
	for name, nodes := range map[string][]*onnx.NodeProto{
		"of an input":     {toBool()},
		"of a number":     {nodeOf("Abs", "", 0), toBool()},
		"after a compare": {nodeOf("Equal", "", 0, "x"), nodeOf("Where", "", 0, "x", "x"), toBool()},
	} {
		_, err := Load(marshal(t, modelOf(13, nodes...)))
		if err == nil || !strings.Contains(err.Error(), "gonnx cannot cast to BOOL") {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
	want := dense([]bool{false, true}, 2)
	idle := modelOf(13, nodeOf("Equal", "", 0, "x"), toBool(), toBool())
	check(t, runAndCompare(t, "idle", marshal(t, idle), gonnx.Tensors{"x": vector(nan, 1)}, []*tensor.Dense{want}, 0))
}

func TestOutputsThatNoNodeMakes(t *testing.T) {
	model := modelOf(13, nodeOf("Relu", "", 0))
	model.Graph.Output = []*onnx.ValueInfoProto{{Name: "x"}, {Name: "shape"}}
	want := []*tensor.Dense{vector(-1), ints(2, 1)}
	check(t, runAndCompare(t, "bare", marshal(t, model), gonnx.Tensors{"x": vector(-1)}, want, 0))
}

func TestEveryTruncationIsAnError(t *testing.T) {
	file, err := os.ReadFile("testdata/model.onnx")
	check(t, err)
	for n := 1; n < len(file); n++ {
		if _, err := Load(file[:n]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("the first %d bytes give %v", n, err)
		}
	}
}

// FuzzLoad looks for panics, and for a model that comes with an error.
func FuzzLoad(f *testing.F) {
	file, err := proto.Marshal(modelOf(20, nodeOf("Reshape", "allowzero", 1, "shape"), nodeOf("Softmax", "axis", 0)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := Load(file); (m == nil) == (err == nil) {
			t.Errorf("got %v and %v", m, err)
		}
	})
}
