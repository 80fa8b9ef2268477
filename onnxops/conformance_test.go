package onnxops

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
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

var newerNodeTests = flag.String("nodetests", "", "another directory of ONNX's node tests, from a release that has Gelu, Mish and Swish")

func TestONNXNodeTests(t *testing.T) {
	dirs, err := filepath.Glob(filepath.Join(nodeTests, "test_*"))
	if err != nil || len(dirs) == 0 {
		t.Skip("needs Debian's libonnx-testdata")
	}
	missing := maps.Clone(schemas)
	if *newerNodeTests == "" {
		maps.DeleteFunc(missing, func(name string, _ schema) bool { return name == "Gelu" || name == "Mish" || name == "Swish" })
	} else {
		more, err := filepath.Glob(filepath.Join(*newerNodeTests, "test_*"))
		check(t, err)
		dirs = append(dirs, more...)
	}
	for _, dir := range dirs {
		var model onnx.ModelProto
		readProto(t, filepath.Join(dir, "model.onnx"), &model)
		nodes := model.GetGraph().GetNode()
		if _, ours := schemas[nodes[0].GetOpType()]; !ours || len(nodes) > 1 {
			continue
		}
		// gonnx has no sequences or optional values, and cannot read an empty tensor.
		if model.GetGraph().GetInput()[0].GetType().GetTensorType() == nil || strings.Contains(dir, "zero_size") {
			continue
		}
		delete(missing, nodes[0].GetOpType())
		t.Run(filepath.Base(dir), func(t *testing.T) { runNodeTest(t, &model, filepath.Join(dir, "test_data_set_0")) })
	}
	for name := range missing {
		t.Errorf("found no test of %s", name)
	}
}

func runNodeTest(t *testing.T, model *onnx.ModelProto, dir string) {
	// Some tests are for an older opset, since which their operator has changed in dtypes alone.
	model.OpsetImport[0].Version = max(model.GetOpsetImport()[0].GetVersion(), 13)
	m, err := Load(marshal(t, model))
	check(t, err)

	inputs := gonnx.Tensors{}
	for i, name := range m.InputNames() {
		inputs[name] = readTensor(t, filepath.Join(dir, fmt.Sprintf("input_%d.pb", i)))
	}
	outputs, err := m.Run(inputs)
	if inputs[m.InputNames()[0]].Dtype() == tensor.Int8 && model.GetGraph().GetNode()[0].GetOpType() == "Clip" { // gonnx has no Clip to fall back on
		if err == nil || !strings.Contains(err.Error(), "has dtype int8, want float32 or float64") {
			t.Errorf("got %v, want an error about the dtype", err)
		}
		return
	}
	check(t, err)
	for i, name := range m.OutputNames() {
		wantClose(t, outputs[name], readTensor(t, filepath.Join(dir, fmt.Sprintf("output_%d.pb", i))), 1e-6)
	}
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

// testdata/export.py makes the archive.
func TestActivationsFromPyTorch(t *testing.T) {
	archive, err := zip.OpenReader("testdata/activations.zip")
	check(t, err)
	defer func() { check(t, archive.Close()) }()
	names, err := fs.Glob(archive, "*.onnx")
	check(t, err)
	if len(names) < 120 {
		t.Fatalf("found only %d models", len(names))
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			var recorded struct{ X, Y []float32 }
			file, err := fs.ReadFile(archive, strings.TrimSuffix(name, "onnx")+"json")
			check(t, err)
			check(t, json.Unmarshal(file, &recorded))
			file, err = fs.ReadFile(archive, name)
			check(t, err)
			m, err := Load(file)
			check(t, err)
			for run, x := 0, dense(recorded.X, 5, 4); run < 2; run++ {
				outputs, err := m.Run(gonnx.Tensors{"x": x})
				check(t, err)
				wantClose(t, outputs["y"], dense(recorded.Y, 5, 3), 1e-5)
			}
		})
	}
}
