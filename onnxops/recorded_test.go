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
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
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

// decode parses a serialized tensor. It copies raw data itself, because gonnx misreads some dtypes.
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
	if kernel.Size(shape) > 0 && len(p.GetRawData()) == 0 {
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
	for i := 0; i < kernel.Size(want.Shape()); i++ {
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

// runAndCompare loads a model, runs it, and compares the outputs with want unless that is nil. It
// returns the error of Load or Run.
//
// It runs the model twice on each of several goroutines, with the same inputs, and zeroes the
// outputs after each run. That exposes a result that aliases an input, a weight or a cached value.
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
	untested := map[string]bool{"Shrink": true, "Hardmax": true, "Pow": true, "Sqrt": true, "Expand": true, "Conv": true, "Slice": true}
	for name := range replaced {
		untested[name] = true
	}
	for _, c := range recordedCases(t) {
		inputs := gonnx.Tensors{}
		for _, data := range c.Inputs {
			name, value := decode(t, data)
			inputs[name] = value
		}
		var want []*tensor.Dense
		for _, data := range c.Outputs {
			_, value := decode(t, data)
			want = append(want, value)
		}
		switch err := runAndCompare(t, c.Name, c.Model, inputs, want, 2e-5); {
		case err == nil && want == nil:
			t.Errorf("%s: got no error", c.Name)
		case err == nil:
			checkInferredDtypes(t, c)
			untested[strings.Fields(c.Name)[0]] = false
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
