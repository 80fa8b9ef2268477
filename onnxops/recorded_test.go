package onnxops

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops/opset13"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"
)

// A recordedCase is from testdata/record.py. It has no outputs if ONNX Runtime rejects it.
type recordedCase struct {
	Name            string
	Model           []byte
	Inputs, Outputs [][]byte
}

func recordedCases(t *testing.T) (cases []recordedCase) {
	file, err := os.Open("testdata/cases.json.gz")
	check(t, err)
	defer func() { check(t, file.Close()) }()
	text, err := gzip.NewReader(file)
	check(t, err)
	check(t, json.NewDecoder(text).Decode(&cases))
	return cases
}

var dtypes = map[onnx.TensorProto_DataType]tensor.Dtype{
	onnx.TensorProto_FLOAT: tensor.Float32, onnx.TensorProto_DOUBLE: tensor.Float64, onnx.TensorProto_BOOL: tensor.Bool,
	onnx.TensorProto_INT8: tensor.Int8, onnx.TensorProto_INT16: tensor.Int16, onnx.TensorProto_INT32: tensor.Int32,
	onnx.TensorProto_INT64: tensor.Int64, onnx.TensorProto_UINT8: tensor.Uint8, onnx.TensorProto_UINT16: tensor.Uint16,
	onnx.TensorProto_UINT32: tensor.Uint32, onnx.TensorProto_UINT64: tensor.Uint64,
}

// decode reads raw data by itself, since gonnx misreads some.
func decode(t *testing.T, data []byte) (name string, value *tensor.Dense) {
	t.Helper()
	var p onnx.TensorProto
	check(t, proto.Unmarshal(data, &p))
	shape := make([]int, len(p.GetDims()))
	for i, n := range p.GetDims() {
		shape[i] = int(n)
	}
	dtype, known := dtypes[onnx.TensorProto_DataType(p.GetDataType())]
	if !known {
		t.Fatalf("a tensor has dtype %v", onnx.TensorProto_DataType(p.GetDataType()))
	}
	value = tensor.NewDense(dtype, shape)
	if size(shape) > 0 && len(p.GetRawData()) == 0 {
		listed, err := onnx.TensorFromProto(&p)
		check(t, err)
		return p.GetName(), listed.(*tensor.Dense)
	}
	copy(value.Raw, p.GetRawData())
	return p.GetName(), value
}

// difference describes how got differs from want, or returns "".
func difference(got tensor.Tensor, want *tensor.Dense, tolerance float64) string {
	switch {
	case got == nil:
		return "got nil"
	case got.Dtype() != want.Dtype() || !slices.Equal(got.Shape(), want.Shape()):
		return fmt.Sprintf("got %v %v, want %v %v", got.Dtype(), got.Shape(), want.Dtype(), want.Shape())
	}
	for i := 0; i < size(want.Shape()); i++ {
		g, w := reflect.ValueOf(got.(*tensor.Dense).Get(i)), reflect.ValueOf(want.Get(i))
		agree := g.Equal(w)
		if g.CanFloat() && !agree {
			a, b := g.Float(), w.Float()
			agree = math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b)/(1+math.Abs(b)) <= tolerance
		}
		if !agree {
			return fmt.Sprintf("element %d is %v, want %v", i, g, w)
		}
	}
	return ""
}

var namesANode = regexp.MustCompile(`^onnxops: \w+ node`)

// runAndCompare returns the error of Load or Run. Several goroutines share the model and
// the inputs, and each run spoils its own results.
func runAndCompare(t *testing.T, name string, model []byte, inputs gonnx.Tensors, want []*tensor.Dense, tolerance float64) error {
	m, err := Load(model)
	if err != nil {
		return err
	}
	errs := make([]error, 3)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Add(1)
		go func(i int) {
			defer wg.Done()
			for run := 0; run < 2 && errs[i] == nil; run++ {
				var outputs gonnx.Tensors
				outputs, errs[i] = m.Run(inputs)
				for j, output := range m.OutputNames() {
					if errs[i] != nil || want == nil {
						break
					}
					if wrong := difference(outputs[output], want[j], tolerance); wrong != "" {
						t.Errorf("%s: %s", name, wrong)
						return
					}
					clear(outputs[output].(*tensor.Dense).Raw)
				}
			}
		}(i)
	}
	wg.Wait()
	if errs[0] != nil && !namesANode.MatchString(errs[0].Error()) {
		t.Errorf("%s: the error names no node: %v", name, errs[0])
	}
	return errs[0]
}

// Each valid case gives ONNX Runtime's answer, and each invalid one is an error.
func TestAgainstONNXRuntime(t *testing.T) {
	untested := map[string]bool{"Shrink": true, "Hardmax": true, "Pow": true, "Sqrt": true, "Expand": true}
	for _, name := range opset13.GetOpNames() {
		_, ours := schemas[name]
		untested[name] = !ours || name == "Conv" || name == "Slice"
	}
	for _, c := range recordedCases(t) {
		inputs, empty := gonnx.Tensors{}, false
		for _, data := range c.Inputs {
			name, value := decode(t, data)
			inputs[name], empty = value, empty || size(value.Shape()) == 0
		}
		var want []*tensor.Dense
		for _, data := range c.Outputs {
			_, value := decode(t, data)
			want, empty = append(want, value), empty || size(value.Shape()) == 0
		}
		switch err := runAndCompare(t, c.Name, c.Model, inputs, want, 2e-5); {
		case err == nil && want == nil:
			t.Errorf("%s: got no error", c.Name)
		case err == nil:
			untested[strings.Fields(c.Name)[0]] = false
		case empty && strings.Contains(err.Error(), "empty"): // gonnx has no empty tensors
		case want != nil:
			t.Errorf("%s: %v", c.Name, err)
		}
	}
	for name, missing := range untested {
		if missing {
			t.Errorf("no case of %s runs", name)
		}
	}
}
