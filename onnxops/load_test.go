package onnxops

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

func marshal(t testing.TB, model *onnx.ModelProto) []byte {
	file, err := proto.Marshal(model)
	check(t, err)
	return file
}

// modelOf returns a model that chains the nodes from the input x to the output y. A node may also
// read the weights "shape", which is [2, 1], and "zero", which is [0, 1].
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

// nodeOf returns a node for modelOf, with one int attribute unless its name is empty. The inputs
// are those after the first.
func nodeOf(op, attribute string, value int64, inputs ...string) *onnx.NodeProto {
	node := &onnx.NodeProto{OpType: op, Input: inputs}
	if attribute != "" {
		node.Attribute = attrs{{Name: attribute, Type: onnx.AttributeProto_INT, I: value}}
	}
	return node
}

func TestLoadTakesEveryOpset(t *testing.T) {
	for opset := int64(13); opset <= 26; opset++ {
		m, err := Load(marshal(t, modelOf(opset, nodeOf("Reshape", "allowzero", 1, "shape"), nodeOf("Shape", "start", 0))))
		check(t, err)
		outputs, err := m.Run(gonnx.Tensors{"x": vector(1, 2)})
		check(t, err)
		wantClose(t, outputs["y"], dense([]int64{2, 1}, 2), 0)
	}
}

// regressor returns a model that imports only ai.onnx.ml.
func regressor(more attrs) *onnx.ModelProto {
	own := append(attrs{{Name: "coefficients", Floats: []float32{1, 2, 3, 4}}}, more...)
	m := modelOf(0, &onnx.NodeProto{OpType: "LinearRegressor", Domain: mlDomain, Attribute: own})
	m.OpsetImport = []*onnx.OperatorSetIdProto{{Domain: mlDomain, Version: 1}}
	return m
}

func TestAModelOfTheClassicalDomainAlone(t *testing.T) {
	model := regressor(attrs{{Name: "targets", I: 2}, {Name: "post_transform", S: []byte("NONE")}})
	x, want := gonnx.Tensors{"x": dense([]float32{1, 10}, 1, 2)}, []*tensor.Dense{dense([]float32{21, 43}, 1, 2)}
	check(t, runAndCompare(t, "no intercepts", marshal(t, model), x, want, 0))
	model.OpsetImport = append(model.OpsetImport, &onnx.OperatorSetIdProto{Version: 1})
	check(t, runAndCompare(t, "with an old opset that no node is in", marshal(t, model), x, want, 0))
}

// declared returns the type of an input with the given dtype and shape. A length of −1 may vary.
func declared(dtype onnx.TensorProto_DataType, lengths ...int64) *onnx.TypeProto {
	shape := &onnx.TensorShapeProto{}
	for _, n := range lengths {
		shape.Dim = append(shape.Dim, &onnx.TensorShapeProto_Dimension{Value: &onnx.TensorShapeProto_Dimension_DimValue{DimValue: n}})
	}
	return &onnx.TypeProto{Value: &onnx.TypeProto_TensorType{TensorType: &onnx.TypeProto_Tensor{ElemType: int32(dtype), Shape: shape}}}
}

func TestALengthOfMinusOneIsAnyLength(t *testing.T) {
	model := modelOf(13, nodeOf("Neg", "", 0))
	model.Graph.Input[0].Type = declared(onnx.TensorProto_DOUBLE, -1)
	check(t, runAndCompare(t, "any length", marshal(t, model), gonnx.Tensors{"x": vector(1, 2, 3)}, []*tensor.Dense{vector(-1, -2, -3)}, 0))
}

func TestAnInputMustHaveItsDeclaredDtype(t *testing.T) {
	model := modelOf(13, nodeOf("Div", "", 0, "by"))
	model.OpsetImport = model.OpsetImport[1:]
	model.Graph.Input = []*onnx.ValueInfoProto{{Name: "x", Type: declared(onnx.TensorProto_FLOAT, 1)}, {Name: "by", Type: declared(onnx.TensorProto_FLOAT, 1)}}
	loaded, err := Load(marshal(t, model))
	check(t, err)
	installed, err := gonnx.NewModel(model)
	check(t, err)
	Install(installed)
	for _, m := range []*gonnx.Model{loaded.Model, installed} {
		if _, err := m.Run(gonnx.Tensors{"x": ints(7), "by": ints(2)}); err == nil || !strings.Contains(err.Error(), `input "x" has dtype int64, want float32`) {
			t.Errorf("got %v, want a refusal", err)
		}
		outputs, err := m.Run(gonnx.Tensors{"x": dense([]float32{7}, 1), "by": dense([]float32{2}, 1)})
		check(t, err)
		wantClose(t, outputs["y"], dense([]float32{3.5}, 1), 0)
	}
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got the error %v, want one with %q", err, says)
	}
}

// This is how PyTorch exports x[:, -x.shape[0]:].
func TestASliceFromANegatedLength(t *testing.T) {
	model := modelOf(17, nodeOf("Shape", "end", 1), nodeOf("Neg", "", 0), nodeOf("Slice", "", 0))
	slice := model.Graph.Node[2]
	slice.Input = []string{"x", slice.Input[0], "end", "axis"}
	model.Graph.Input[0].Type = declared(onnx.TensorProto_DOUBLE, -1, -1)
	for name, v := range map[string]int64{"end": math.MaxInt64, "axis": 1} {
		model.Graph.Initializer = append(model.Graph.Initializer,
			&onnx.TensorProto{Name: name, DataType: int32(onnx.TensorProto_INT64), Dims: []int64{1}, Int64Data: []int64{v}})
	}
	x := gonnx.Tensors{"x": dense([]float64{1, 2, 3, 4, 5, 6}, 2, 3)}
	check(t, runAndCompare(t, "the last two columns", marshal(t, model), x, []*tensor.Dense{dense([]float64{2, 3, 5, 6}, 2, 2)}, 0))
}

func TestADtypeThatTheFileShowsIsLoadsError(t *testing.T) {
	to := func(dtype onnx.TensorProto_DataType) *onnx.NodeProto { return nodeOf("Cast", "to", int64(dtype)) }
	plain := func(op string, inputs ...string) *onnx.NodeProto { return nodeOf(op, "", 0, inputs...) }
	for says, nodes := range map[string][]*onnx.NodeProto{
		`Relu node with output "y": input X has dtype int64, want float32 or float64`: {plain("Shape"), plain("Abs"), plain("Relu")},
		"input X has dtype uint8, want floats, or signed integers":                    {to(onnx.TensorProto_UINT8), plain("Neg")},
		"input A has dtype bool":                               {plain("Shape"), plain("Less", "zero"), plain("Sub", "x''")},
		"input B has dtype int64, want float32 like A":         {plain("Tanh"), plain("Mul", "shape")},
		"input A has dtype int64, want float32 or float64":     {plain("Shape"), plain("Unsqueeze", "zero"), plain("MatMul", "shape")},
		"input condition has dtype float32, want bool":         {plain("Where", "x", "x")},
		"input indices has dtype float32, want int64 or int32": {plain("Gather", "x")},
		"input X has dtype int32, want float32 or float64":     {to(onnx.TensorProto_INT32), plain("Pow", "x")},
		"input input has dtype float32, want int64 or int32":   {plain("ConstantOfShape")},
	} {
		model := modelOf(17, nodes...)
		model.Graph.Input[0].Type = declared(onnx.TensorProto_FLOAT, 2)
		_, err := Load(marshal(t, model))
		wantError(t, err, says)
	}
}

func TestRunRefusesWhatGonnxWouldMishandle(t *testing.T) {
	model := modelOf(13, nodeOf("Reshape", "", 0, "shape"))
	model.Graph.Input[0].Type = declared(onnx.TensorProto_DOUBLE, 2)
	m, err := Load(marshal(t, model))
	check(t, err)
	for _, c := range []struct {
		inputs gonnx.Tensors
		says   string
	}{
		{gonnx.Tensors{"x": nil}, `onnxops: Run: input "x" is nil`},
		{gonnx.Tensors{"x": (*tensor.Dense)(nil)}, `input "x" is nil`},
		{gonnx.Tensors{"x": vector(1, 2), "shape": ints(1, 2)}, `"shape" is a weight`},
		{gonnx.Tensors{"x": vector(1, 2), "mask": vector(1)}, `"mask" is not an input of the model, want one of ["x"]`},
		{gonnx.Tensors{"X": vector(1, 2)}, `"X" is not an input`},
		{gonnx.Tensors{"x": vector(1, 2), "y": vector(1, 2)}, `"y" is not an input`},
		{gonnx.Tensors{"x": vector(1, 2), "": vector(1)}, `"" is not an input`},
	} {
		_, err := m.Run(c.inputs)
		wantError(t, err, c.says)
	}

	// A stride of 0 makes a huge tensor out of one element.
	long := dense([]bool{true}, 1)
	long.AP = tensor.MakeAP(tensor.Shape{maxElements + 2}, []int{0}, 0, 0)
	_, err = run(t, "Slice", nil, tensors{long, ints(-1), ints(math.MaxInt64)})
	wantError(t, err, "want at most 1073741824 elements")
	_, err = run(t, "Gather", nil, tensors{long, ints(maxElements + 5)})
	wantError(t, err, "want at most 1073741824 elements")
}

func TestAWrongShapeNamesTheInput(t *testing.T) {
	model := modelOf(13, nodeOf("Add", "", 0, "bias"))
	model.Graph.Input = []*onnx.ValueInfoProto{
		{Name: "x", Type: declared(onnx.TensorProto_DOUBLE, -1, 3)},
		{Name: "bias", Type: declared(onnx.TensorProto_DOUBLE, 3)},
	}
	m, err := Load(marshal(t, model))
	check(t, err)
	for says, inputs := range map[string]gonnx.Tensors{
		`onnxops: Run: input "x" has shape (2, 4), want (any, 3)`: {"x": zeros(2, 4), "bias": zeros(3)},
		`input "x" has shape (3), want (any, 3)`:                  {"x": zeros(3), "bias": zeros(3)},
		`input "bias" has shape (3, 1), want (3)`:                 {"x": zeros(3, 3), "bias": zeros(3, 1)},
		`input "bias" has shape (), want (3)`:                     {"x": zeros(2, 3), "bias": scalar(1)},
	} {
		_, err := m.Run(inputs)
		wantError(t, err, says)
	}
	_, err = m.Run(gonnx.Tensors{"x": zeros(5, 3), "bias": zeros(3)})
	check(t, err)
}

func TestBinaryOperatorsOnViews(t *testing.T) {
	counting := func(shape ...int) *tensor.Dense {
		values := make([]float64, kernel.Size(shape))
		for i := range values {
			values[i] = float64(i*i%7 + 1)
		}
		return dense(values, shape...)
	}
	const rows, columns = 3, 1100 // A row is longer than one chunk of forEachChunk.
	transposed := counting(columns, rows)
	check(t, transposed.T())
	stepped, err := counting(rows, 2*columns).Slice(nil, tensor.S(0, 2*columns, 2))
	check(t, err)
	views := []*tensor.Dense{transposed, stepped.(*tensor.Dense), counting(rows, columns), counting(rows, 1), counting(columns)}
	at := func(v *tensor.Dense, i, j int) float64 {
		index := []int{i, min(j, v.Shape()[v.Dims()-1]-1)}[2-v.Dims():]
		element, err := v.At(index...)
		check(t, err)
		return element.(float64)
	}
	for _, a := range views[:3] {
		for _, b := range views {
			want, reversed := make([]float64, rows*columns), make([]float64, rows*columns)
			for i := range want {
				want[i] = at(a, i/columns, i%columns) - at(b, i/columns, i%columns)
				reversed[i] = at(b, i/columns, i%columns) / at(a, i/columns, i%columns)
			}
			got, err := run(t, "Sub", nil, tensors{a, b})
			check(t, err)
			wantClose(t, got, dense(want, rows, columns), 0)
			got, err = run(t, "Div", nil, tensors{b, a})
			check(t, err)
			wantClose(t, got, dense(reversed, rows, columns), 0)
		}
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
		"onnx.version_converter":             modelOf(9, nodeOf("Relu", "", 0)),
		"cannot run with layout":             modelOf(14, nodeOf("LSTM", "layout", 1)),
		"cannot run ReduceMax":               modelOf(13, nodeOf("ReduceMax", "", 0)),
		"cannot cast to dtype FLOAT16":       modelOf(13, nodeOf("Cast", "to", int64(onnx.TensorProto_FLOAT16))),
		"got 1 intercepts for 2 targets":     regressor(attrs{{Name: "targets", I: 2}, {Name: "intercepts", Floats: []float32{1}}}),
		`post_transform is "PROBIT"`:         regressor(attrs{{Name: "post_transform", S: []byte("PROBIT")}}),
		`unknown attribute "axis"`:           modelOf(20, nodeOf("Gelu", "axis", 1)),
		"cannot run Einsum, MaxPool; GRU no": modelOf(20, nodeOf("MaxPool", "", 0), nodeOf("GRU", "layout", 1), nodeOf("Einsum", "", 0), nodeOf("MaxPool", "", 0)),
		"cannot run with input_forget":       recurrent(&onnx.AttributeProto{Name: "input_forget", I: 1}),
		"cannot run with clip":               recurrent(&onnx.AttributeProto{Name: "clip", F: 1}),
		`direction is "bidirectional"`:       recurrent(&onnx.AttributeProto{Name: "direction", S: []byte("bidirectional")}),
		"got 1 activations, want 3":          recurrent(&onnx.AttributeProto{Name: "activations", Strings: [][]byte{[]byte("Tanh")}}),
		"cannot run with sequence_lens":      modelOf(14, nodeOf("GRU", "hidden_size", 2, "x", "x", "", "shape")),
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

// A value that depends only on weights is computed once. But the caller may overwrite an output, so
// such a value must be computed again if it is an output.
func TestWhatIsMadeOfWeightsStaysRight(t *testing.T) {
	model := modelOf(13, nodeOf("Relu", "", 0))
	model.Graph.Node = []*onnx.NodeProto{
		{OpType: "Add", Input: []string{"shape", "zero"}, Output: []string{"sum"}},
		{OpType: "Mul", Input: []string{"sum", "shape"}, Output: []string{"fixed"}},
		{OpType: "Sub", Input: []string{"x", "sum"}, Output: []string{"y"}},
	}
	model.Graph.Output = append(model.Graph.Output, &onnx.ValueInfoProto{Name: "fixed"})
	check(t, runAndCompare(t, "folded", marshal(t, model), gonnx.Tensors{"x": ints(10, 20)}, []*tensor.Dense{ints(8, 18), ints(4, 2)}, 0))
}

func TestClipFollowsBoundsThatChange(t *testing.T) {
	model := modelOf(13, nodeOf("Clip", "", 0, "min", "max"))
	model.Graph.Input = append(model.Graph.Input, &onnx.ValueInfoProto{Name: "min"}, &onnx.ValueInfoProto{Name: "max"})
	m, err := Load(marshal(t, model))
	check(t, err)
	for _, bounds := range [][2]float64{{0, 6}, {0, 6}, {0, 2}, {-1, 2}, {0, 6}} {
		outputs, err := m.Run(gonnx.Tensors{"x": vector(-9, 1, 9), "min": scalar(bounds[0]), "max": scalar(bounds[1])})
		check(t, err)
		wantClose(t, outputs["y"], vector(bounds[0], 1, bounds[1]), 0)
	}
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

// FuzzLoad checks that Load never panics, and returns either a model or an error but not both.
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
