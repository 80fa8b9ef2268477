package onnxops

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/advancedclimatesystems/gonnx/ops/opset13"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

var inf, nan = math.Inf(1), math.NaN()

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dense[T float32 | float64 | int32 | int64 | bool](values []T, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

func vector(values ...float64) *tensor.Dense { return dense(values, len(values)) }
func scalar(v float64) *tensor.Dense         { return tensor.New(tensor.FromScalar(v)) }

func ints(values ...int64) *tensor.Dense { return dense(values, len(values)) }
func zeros(shape ...int) *tensor.Dense   { return tensor.NewDense(tensor.Float64, shape) }

func wantClose(t *testing.T, got, want tensor.Tensor, tolerance float64) {
	t.Helper()
	if got.Dtype() != want.Dtype() || !slices.Equal(got.Shape(), want.Shape()) {
		t.Fatalf("got %v %v, want %v %v", got.Dtype(), got.Shape(), want.Dtype(), want.Shape())
	}
	at := func(from tensor.Tensor, i int) float64 {
		return reflect.ValueOf(from.(*tensor.Dense).Get(i)).Convert(reflect.TypeOf(0.0)).Float()
	}
	for i := 0; i < want.Size(); i++ {
		g, w := at(got, i), at(want, i)
		if g != w && !(math.IsNaN(g) && math.IsNaN(w)) && !(math.Abs(g-w)/(1+math.Abs(w)) <= tolerance) {
			t.Errorf("element %d is %v, want %v", i, g, w)
		}
	}
}

func float(name string, v float64) *onnx.AttributeProto {
	return &onnx.AttributeProto{Name: name, Type: onnx.AttributeProto_FLOAT, F: float32(v)}
}

type (
	attrs   = []*onnx.AttributeProto
	tensors = []tensor.Tensor
)

// run runs a model of one node, named "act".
func run(t *testing.T, op string, attributes attrs, inputs tensors) (tensor.Tensor, error) {
	t.Helper()
	node := &onnx.NodeProto{Name: "act", OpType: op, Attribute: attributes, Input: make([]string, len(inputs)), Output: []string{"y"}}
	named := gonnx.Tensors{}
	for i, input := range inputs {
		if input != nil {
			node.Input[i] = fmt.Sprint("x", i)
			named[node.Input[i]] = input
		}
	}
	m, err := gonnx.NewModel(&onnx.ModelProto{
		OpsetImport: []*onnx.OperatorSetIdProto{{Version: 13}},
		Graph:       &onnx.GraphProto{Node: []*onnx.NodeProto{node}, Output: []*onnx.ValueInfoProto{{Name: "y"}}},
	})
	check(t, err)
	Install(m)
	outputs, err := m.Run(named)
	return outputs["y"], err
}

func TestTheSpecificationsSpecialCases(t *testing.T) {
	const largest32 = math.MaxFloat32
	transposed := dense([]float64{-1, 0, -3, 4}, 2, 2)
	check(t, transposed.T())
	for name, c := range map[string]struct {
		attributes attrs
		inputs     tensors
		want       *tensor.Dense
	}{
		"Clip without bounds":     {nil, tensors{vector(-inf, inf, nan, 1)}, vector(-math.MaxFloat64, math.MaxFloat64, nan, 1)},
		"Clip float32":            {nil, tensors{dense([]float32{float32(inf), 1}, 2)}, dense([]float32{largest32, 1}, 2)},
		"Clip with max alone":     {nil, tensors{vector(-9, 9), nil, scalar(2)}, vector(-9, 2)},
		"Clip with min alone":     {nil, tensors{vector(-9, 9), vector(2)}, vector(2, 9)},
		"Clip with min above max": {nil, tensors{vector(-9, 2, 9), scalar(3), scalar(1)}, vector(1, 1, 1)},
		"ThresholdedRelu":         {nil, tensors{vector(nan, 1, 2)}, vector(0, 0, 2)},
		"ThresholdedRelu float32": {nil, tensors{dense([]float32{float32(nan), 2}, 2)}, dense([]float32{0, 2}, 2)},
		"LeakyRelu default":       {nil, tensors{vector(-1)}, vector(-float64(float32(0.01)))},
		"LeakyRelu infinite":      {attrs{float("alpha", inf)}, tensors{vector(-1, 0, 1)}, vector(-inf, 0, 1)},
		"LeakyRelu untyped":       {attrs{{Name: "alpha", F: 2}}, tensors{vector(-1, 1)}, vector(-2, 1)},
		"PRelu along the batch":   {nil, tensors{dense([]float64{-1, -2, -3, 4}, 2, 2), dense([]float64{2, 3}, 2, 1)}, dense([]float64{-2, -4, -9, 4}, 2, 2)},
		"PRelu infinite":          {nil, tensors{transposed, vector(inf, 2)}, dense([]float64{-inf, -6, 0, 4}, 2, 2)},
		"PRelu scalar":            {nil, tensors{scalar(-2), scalar(3)}, scalar(-6)},
		"Celu negative":           {attrs{float("alpha", -1)}, tensors{vector(-1, 1)}, vector(1-math.E, 1)},
		"Selu default":            {nil, tensors{vector(1)}, vector(1.05070102214813232421875)},
		"Softplus":                {nil, tensors{vector(17, 1e10, -1e10)}, vector(17.000000041399375, 1e10, 0)},
		"Div by 0":                {nil, tensors{vector(-1, 0, 1), scalar(0)}, vector(-inf, nan, inf)},
		"Relu":                    {nil, tensors{vector(-inf, nan)}, vector(0, nan)},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := run(t, strings.Fields(name)[0], c.attributes, c.inputs)
			check(t, err)
			wantClose(t, got, c.want, 1e-15)
		})
	}
}

func TestEveryOperatorKeepsShapesAndInputs(t *testing.T) {
	for op, s := range added {
		for _, x := range []*tensor.Dense{vector(-7, 0.5, 7), scalar(-7), tensor.NewDense(tensor.Float64, tensor.Shape{0, 4})} {
			if op == "Conv" || s.defaults["axis"] != nil && x.IsScalar() {
				continue
			}
			before, inputs := slices.Clone(x.Raw), tensors{x, scalar(2), scalar(3)}[:min(len(s.names), 3)]
			switch op {
			case "Where":
				inputs = tensors{tensor.New(tensor.FromScalar(true)), x, scalar(2)}
			case "Split":
				inputs = tensors{x}
			case "Expand":
				inputs = tensors{x, tensor.NewDense(tensor.Int64, tensor.Shape{0})}
			case "Slice":
				none := tensor.NewDense(tensor.Int64, tensor.Shape{0})
				inputs = tensors{x, none, none}
			}
			y, err := run(t, op, nil, inputs)
			check(t, err)
			if !slices.Equal(y.Shape(), x.Shape()) {
				t.Errorf("%s: got shape %v from %v", op, y.Shape(), x.Shape())
			}
			clear(y.(*tensor.Dense).Raw) // This would change x too, if y aliased it.
			if !slices.Equal(x.Raw, before) {
				t.Errorf("%s changed its input", op)
			}
		}
	}
}

func TestErrorsNameTheNode(t *testing.T) {
	const tooLarge = "want at most 1073741824 elements"
	x := vector(1, 2)
	for _, c := range []struct {
		op         string
		attributes attrs
		inputs     tensors
		cause      string
	}{
		{"Relu", attrs{float("alpha", 1)}, tensors{x}, `unknown attribute "alpha"`},
		{"Clip", attrs{float("min", 1)}, tensors{x}, `unknown attribute "min"`},
		{"Elu", attrs{float("alpha", 1), float("alpha", 2)}, tensors{x}, "given twice"},
		{"Elu", attrs{{Name: "alpha", Type: onnx.AttributeProto_INT, I: 1}}, tensors{x}, "has type INT, want FLOAT"},
		{"Elu", attrs{{Name: "alpha", I: 1}}, tensors{x}, "want FLOAT"},
		{"LeakyRelu", attrs{float("alpha", nan)}, tensors{x}, "alpha is NaN"},
		{"Celu", attrs{float("alpha", 0)}, tensors{x}, "alpha is 0"},
		{"Gelu", attrs{{Name: "approximate", S: []byte("fast")}}, tensors{x}, `approximate is "fast"`},
		{"Softmax", attrs{float("axis", 0)}, tensors{x}, "has type FLOAT, want INT"},
		{"Softmax", attrs{{Name: "axis", I: 1}}, tensors{x}, "axis 1 is out of range"},
		{"Hardmax", attrs{{Name: "axis", I: -2}}, tensors{x}, "axis -2 is out of range"},
		{"Shrink", attrs{float("bias", nan)}, tensors{x}, "bias is NaN"},
		{"Where", nil, tensors{x, x, x}, "condition has dtype float64, want bool"},
		{"Where", nil, tensors{tensor.New(tensor.FromScalar(true)), x, vector(1, 2, 3)}, "do not broadcast"},
		{"Split", nil, tensors{x, dense([]int64{3}, 1)}, "want 1 lengths that add up to 2"},
		{"Split", attrs{{Name: "num_outputs", I: 2}}, tensors{x}, "num_outputs is 2"},
		{"Tanh", nil, nil, "input X is missing"},
		{"Tanh", nil, tensors{(*tensor.Dense)(nil)}, "input X is missing"},
		{"Tanh", nil, tensors{x, x}, "got 2 inputs"},
		{"Tanh", nil, tensors{tensor.CSRFromCoord(tensor.Shape{2, 2}, []int{0}, []int{1}, []float64{1})}, "want a *tensor.Dense"},
		{"PRelu", nil, tensors{x, nil}, "input slope is missing"},
		{"PRelu", nil, tensors{x, vector(1, 2, 3)}, "has shape (3)"},
		{"PRelu", nil, tensors{x, dense([]float32{1}, 1)}, "slope has dtype float32, want float64"},
		{"Clip", nil, tensors{x, x}, "min has shape (2), want a scalar"},
		{"Clip", nil, tensors{x, nil, scalar(nan)}, "max is NaN"},
		{"Softplus", nil, tensors{dense([]int32{1}, 1)}, "has dtype int32, want float32 or float64"},
		{"Relu", nil, tensors{dense([]int32{1}, 1)}, "int32"},
		{"Div", nil, tensors{ints(1), ints(0)}, "an integer is divided by 0"},
		{"Add", nil, tensors{x, vector(1, 2, 3)}, "do not broadcast"},
		{"MatMul", nil, tensors{x, scalar(1)}, "want no scalars"},
		{"MatMul", nil, tensors{scalar(1), x}, "want no scalars"},
		{"Conv", nil, tensors{zeros(1, 3, 4), zeros(1, 2, 1)}, "do not make 1 groups"},
		{"Conv", nil, tensors{zeros(1, 1, 2), zeros(1, 1, 3)}, "has length 2 with its padding"},
		{"Slice", nil, tensors{x, ints(0), ints(2), ints(0), ints(0)}, "the step of axis 0 is 0"},
		{"Expand", nil, tensors{x, ints(1<<40, 2)}, tooLarge},
		{"ConstantOfShape", nil, tensors{ints(1<<20, 1<<20)}, tooLarge},
		{"Mul", nil, tensors{zeros(1<<16, 1), zeros(1 << 16)}, tooLarge},
		{"MatMul", nil, tensors{zeros(1<<16, 1), zeros(1, 1<<16)}, tooLarge},
		{"Gemm", nil, tensors{zeros(1<<16, 1), zeros(1, 1<<16)}, tooLarge},
		{"Gather", nil, tensors{zeros(1, 1<<16), ints(make([]int64, 1<<16)...)}, tooLarge},
	} {
		_, err := run(t, c.op, c.attributes, c.inputs)
		if err == nil || !strings.HasPrefix(err.Error(), "onnxops: "+c.op+` node "act": `) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want an error with %q", c.op, err, c.cause)
		}
	}
	unnamed := &onnx.NodeProto{Output: []string{"h1"}, Attribute: attrs{float("beta", 1)}}
	if err := (&operator{name: "Elu"}).Init(unnamed); err == nil || !strings.Contains(err.Error(), `output "h1"`) {
		t.Errorf("got %v, want an error that names the output", err)
	}
}

func TestMovesFollowTheStrides(t *testing.T) {
	x := dense([]int64{1, 2, 3, 4, 5, 6}, 2, 3)
	check(t, x.T())
	y, err := run(t, "Where", nil, tensors{dense([]bool{true, false, true}, 3, 1), x, dense([]int64{-1, -2}, 2)})
	check(t, err)
	wantClose(t, y, dense([]int64{1, 4, -1, -2, 3, 6}, 3, 2), 0)
	y, err = run(t, "Identity", nil, tensors{x})
	check(t, err)
	wantClose(t, y, dense([]int64{1, 4, 2, 5, 3, 6}, 3, 2), 0)
}

func TestSoftmaxTakesEachRowAlone(t *testing.T) {
	y, err := run(t, "Softmax", nil, tensors{dense([]float32{110, 111, 0, 1}, 2, 2)})
	check(t, err)
	low := float32(1 / (1 + math.E))
	wantClose(t, y, dense([]float32{low, 1 - low, low, 1 - low}, 2, 2), 1e-7)
}

func TestPReluOfIntegers(t *testing.T) {
	y, err := run(t, "PRelu", nil, tensors{dense([]int32{-2, 5}, 2), dense([]int32{3, 3}, 2)})
	check(t, err)
	if got := y.(*tensor.Dense).Int32s(); !slices.Equal(got, []int32{-6, 5}) {
		t.Errorf("got %v, want [-6 5]", got)
	}
}

// An ownOperator stands for one that a user has written.
type ownOperator struct{ ops.Operator }

func TestOtherOperatorsAreUntouched(t *testing.T) {
	Install(nil)
	own := &ownOperator{}
	m := &gonnx.Model{GetOperator: func(name string) (ops.Operator, error) {
		if name == "Add" || name == "Mine" {
			return own, nil
		}
		if name == "ReduceMax" { // Pretend to be a later gonnx, which has this operator.
			return &opset13.Abs{}, nil
		}
		return opset13.GetOperator(name)
	}}
	Install(m)
	Install(m)
	for _, name := range []string{"Add", "Mine"} {
		if got, err := m.GetOperator(name); got != own || err != nil {
			t.Errorf("%s: got %T and %v, want the user's operator", name, got, err)
		}
	}
	for _, name := range []string{"Absent", "ReduceMax"} {
		if _, err := m.GetOperator(name); err == nil {
			t.Errorf("got the operator %s", name)
		}
	}
	relu, err := m.GetOperator("Relu")
	check(t, err)
	if got := relu.GetInputTypeConstraints(); !reflect.DeepEqual(got, [][]tensor.Dtype{{tensor.Float32, tensor.Float64}}) {
		t.Errorf("Relu takes %v", got)
	}
}

// The image and the kernel are all ones, so each result counts the kernel's taps that fall inside
// the image.
func TestConvolutionOfOnes(t *testing.T) {
	list := func(name string, v ...int64) *onnx.AttributeProto { return &onnx.AttributeProto{Name: name, Ints: v} }
	mode := func(v string) *onnx.AttributeProto { return &onnx.AttributeProto{Name: "auto_pad", S: []byte(v)} }
	ones := func(height, width int) *tensor.Dense { return tensor.Ones(tensor.Float64, 1, 1, height, width) }
	for _, c := range []struct {
		attributes attrs
		x          *tensor.Dense
		rows       int
		want       []float64
	}{
		{attrs{list("pads", 1, 1, 1, 1)}, ones(2, 8), 2, []float64{4, 6, 6, 6, 6, 6, 6, 4, 4, 6, 6, 6, 6, 6, 6, 4}},
		{attrs{mode("VALID")}, ones(3, 6), 1, []float64{9, 9, 9, 9}},
		{attrs{mode("SAME_UPPER"), list("strides", 2, 2)}, ones(4, 4), 2, []float64{9, 6, 6, 4}},
		{attrs{mode("SAME_LOWER"), list("strides", 2, 2)}, ones(4, 4), 2, []float64{4, 6, 6, 9}},
		{attrs{mode("SAME_UPPER"), list("dilations", 1, 2)}, ones(1, 5), 1, []float64{2, 2, 3, 2, 2}},
	} {
		y, err := run(t, "Conv", c.attributes, tensors{c.x, ones(3, 3)})
		check(t, err)
		wantClose(t, y, dense(c.want, 1, 1, c.rows, len(c.want)/c.rows), 0)
	}
}

// The convolution unfolds a limited number of windows at a time, and this image has more.
func TestConvolutionOfALargeImage(t *testing.T) {
	const length, taps = 40000, 64
	x := tensor.New(tensor.WithShape(1, 1, length), tensor.WithBacking(tensor.Range(tensor.Float64, 0, length)))
	y, err := run(t, "Conv", nil, tensors{x, tensor.Ones(tensor.Float64, 1, 1, taps)})
	check(t, err)
	want := make([]float64, length-taps+1)
	for i := range want {
		want[i] = float64(taps*i + taps*(taps-1)/2)
	}
	wantClose(t, y, dense(want, 1, 1, len(want)), 0)
}

func TestOtherDtypesGoToTheUsersOperator(t *testing.T) {
	m, err := gonnx.NewModel(&onnx.ModelProto{OpsetImport: []*onnx.OperatorSetIdProto{{Version: 13}}, Graph: modelOf(13, nodeOf("Relu", "", 0)).GetGraph()})
	check(t, err)
	m.GetOperator = func(string) (ops.Operator, error) { return &ownOperator{Operator: &opset13.Abs{}}, nil }
	Install(m)
	for x, want := range map[*tensor.Dense]*tensor.Dense{ints(-2, 3): ints(2, 3), vector(-2, 3): vector(0, 3)} {
		outputs, err := m.Run(gonnx.Tensors{"x": x})
		check(t, err)
		wantClose(t, outputs["y"], want, 0)
	}
}

// Fill new results with NaN, so that any element that an operator fails to write shows up.
func init() { operand.Poison = true }
