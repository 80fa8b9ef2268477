package onnxops

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops/opset13"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"
)

// The ONNX project's tests of single nodes, from Debian's libonnx-testdata.
const debianNodeTests = "/usr/share/libonnx-testdata/data/node"

var otherNodeTests = flag.String("nodetests", "", "another directory of ONNX's node tests, such as a newer release's")

// Each of ONNX's node tests must give the expected result or an error, and each operator must pass
// at least one.
func TestONNXNodeTests(t *testing.T) {
	dirs, err := filepath.Glob(filepath.Join(debianNodeTests, "test_*"))
	check(t, err)
	if *otherNodeTests != "" {
		more, err := filepath.Glob(filepath.Join(*otherNodeTests, "test_*"))
		check(t, err)
		if len(more) == 0 {
			t.Fatalf("%s has no node tests", *otherNodeTests)
		}
		dirs = append(dirs, more...)
	}
	if len(dirs) == 0 {
		t.Skip("needs Debian's libonnx-testdata, or -nodetests DIR")
	}

	passed, count := map[string]bool{}, 0
	for _, dir := range dirs {
		model := &onnx.ModelProto{}
		check(t, proto.Unmarshal(readFile(t, dir, "model.onnx"), model))
		nodes := model.GetGraph().GetNode()
		ours := schemaOf(nodes[0].GetOpType()) != nil
		switch err := runNodeTest(t, model, dir); {
		case err == nil:
			passed[nodes[0].GetOpType()] = true
			count++
		case ours && len(nodes) == 1 && !documented.MatchString(err.Error()):
			t.Errorf("%s: %v", filepath.Base(dir), err)
		}
	}
	t.Logf("%d of %d pass, and the others are errors", count, len(dirs))

	names := opset13.GetOpNames()
	for name := range added {
		names = append(names, name)
	}
	// ONNX has no test of Scaler or LinearRegressor, and Debian's release is too old for the
	// others.
	excused := []string{"Gelu", "Mish", "Swish", "Scaler", "LinearRegressor"}
	for _, name := range names {
		if !passed[name] && !slices.Contains(excused, name) {
			t.Errorf("no test of %s passes", name)
		}
	}
}

// documented matches the errors with which one of our operators may refuse a valid node. The last
// pattern is for a test of opset 11, where Unsqueeze had its axes as an attribute.
var documented = regexp.MustCompile(`dtype|not a dense tensor|cannot run with|Unsqueeze.*"axes"`)

// runNodeTest runs the node test in dir. A wrong result fails t, and an error of Load or Run is
// returned.
func runNodeTest(t *testing.T, model *onnx.ModelProto, dir string) error {
	// Many tests state an older opset, although their operator has only gained dtypes since then.
	for _, set := range model.GetOpsetImport() {
		if isStandard(set.GetDomain()) {
			set.Version = max(set.GetVersion(), firstOpset)
		}
	}
	file := marshal(t, model)
	m, err := Load(file)
	if err != nil {
		return err
	}
	inputs := gonnx.Tensors{}
	for i, name := range m.InputNames() {
		_, inputs[name] = decode(t, readFile(t, dir, "test_data_set_0", fmt.Sprintf("input_%d.pb", i)))
	}
	// Try a run before reading the expected outputs, because decode may not support their dtype.
	if _, err := m.Run(inputs); err != nil {
		return runAndCompare(t, filepath.Base(dir), file, inputs, nil, 0)
	}
	want := make([]*tensor.Dense, len(m.OutputNames()))
	for i := range want {
		_, want[i] = decode(t, readFile(t, dir, "test_data_set_0", fmt.Sprintf("output_%d.pb", i)))
	}
	return runAndCompare(t, filepath.Base(dir), file, inputs, want, 1e-5)
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	file, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return file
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
	for run := 0; run < 2; run++ { // A second run shows whether the first overwrote inputs or weights.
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
