package onnxops

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"
)

// The ONNX project's tests of single nodes, from Debian's libonnx-testdata.
const nodeTests = "/usr/share/libonnx-testdata/data/node"

func TestONNXNodeTests(t *testing.T) {
	dirs, err := os.ReadDir(nodeTests)
	if err != nil {
		t.Skipf("needs Debian's libonnx-testdata: %v", err)
	}
	covered := map[string]bool{}
	for _, dir := range dirs {
		path := filepath.Join(nodeTests, dir.Name())
		var model onnx.ModelProto
		readProto(t, filepath.Join(path, "model.onnx"), &model)
		nodes := model.GetGraph().GetNode()
		if _, ours := schemas[nodes[0].GetOpType()]; !ours || len(nodes) > 1 {
			continue
		}
		covered[nodes[0].GetOpType()] = true
		t.Run(dir.Name(), func(t *testing.T) { runNodeTest(t, &model, filepath.Join(path, "test_data_set_0")) })
	}
	if len(covered) != 13 {
		t.Errorf("found tests for only %v", covered)
	}
}

func runNodeTest(t *testing.T, model *onnx.ModelProto, dir string) {
	// gonnx loads only opset 13. These operators' other versions differ in dtypes alone.
	model.OpsetImport = []*onnx.OperatorSetIdProto{{Version: 13}}
	m, err := gonnx.NewModel(model)
	check(t, err)
	Install(m)

	inputs := gonnx.Tensors{}
	for i, name := range m.InputNames() {
		inputs[name] = readTensor(t, filepath.Join(dir, fmt.Sprintf("input_%d.pb", i)))
	}
	want := readTensor(t, filepath.Join(dir, "output_0.pb"))
	outputs, err := m.Run(inputs)
	if want.Dtype() == tensor.Int8 { // gonnx has no Clip to fall back on
		if err == nil || !strings.Contains(err.Error(), "has dtype int8, want float32 or float64") {
			t.Errorf("got %v, want an error about the dtype", err)
		}
		return
	}
	check(t, err)
	wantClose(t, outputs[m.OutputNames()[0]], want, 1e-6)
}

func readProto(t *testing.T, path string, into proto.Message) {
	t.Helper()
	file, err := os.ReadFile(path)
	check(t, err)
	check(t, proto.Unmarshal(file, into))
}

func readTensor(t *testing.T, path string) tensor.Tensor {
	t.Helper()
	var p onnx.TensorProto
	readProto(t, path, &p)
	value, err := onnx.TensorFromProto(&p)
	check(t, err)
	return value
}

// testdata/export.py makes the model, and records what PyTorch gives.
func TestModelFromPyTorch(t *testing.T) {
	var recorded struct{ X, Y []float32 }
	file, err := os.ReadFile("testdata/model.json")
	check(t, err)
	check(t, json.Unmarshal(file, &recorded))
	m, err := gonnx.NewModelFromFile("testdata/model.onnx")
	check(t, err)

	inputs := gonnx.Tensors{"x": dense(recorded.X, 3, 2, 5, 5)}
	if _, err := m.Run(inputs); err == nil {
		t.Fatal("gonnx runs the model by itself, so it does not test Install")
	}
	Install(m)
	for run := 0; run < 2; run++ { // the second would show overwritten inputs or weights
		outputs, err := m.Run(inputs)
		check(t, err)
		wantClose(t, outputs["y"], dense(recorded.Y, 3, 5), 1e-5)
	}
}
