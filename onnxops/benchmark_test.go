package onnxops

import (
	"fmt"
	"math/rand"
	"runtime"
	"testing"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A network is a chain of nodes from x to y, with random weights.
type network struct {
	name    string
	shape   func(batch int) []int // of x
	nodes   []*onnx.NodeProto
	weights []*onnx.TensorProto
}

func random(shape ...int) []float32 {
	rng, values := rand.New(rand.NewSource(1)), make([]float32, kernel.Size(shape))
	for i := range values {
		values[i] = rng.Float32()/4 - 0.125
	}
	return values
}

func (n *network) weight(shape ...int) string {
	w := &onnx.TensorProto{Name: fmt.Sprint("w", len(n.weights)), DataType: int32(onnx.TensorProto_FLOAT), FloatData: random(shape...)}
	for _, length := range shape {
		w.Dims = append(w.Dims, int64(length))
	}
	n.weights = append(n.weights, w)
	return w.GetName()
}

func (n *network) then(op, attribute string, value int64, inputs ...string) {
	n.nodes = append(n.nodes, nodeOf(op, attribute, value, inputs...))
}

func networks() []*network {
	var all []*network
	add := func(name string, shape func(batch int) []int) *network {
		all = append(all, &network{name: name, shape: shape})
		return all[len(all)-1]
	}
	rows := func(lengths ...int) func(int) []int {
		return func(batch int) []int { return append([]int{batch}, lengths...) }
	}
	byMatMul, byGemm := add("MatMul", rows(784)), add("Gemm", rows(784))
	for _, layer := range [][2]int{{784, 256}, {256, 256}, {256, 10}} {
		byMatMul.then("MatMul", "", 0, byMatMul.weight(layer[0], layer[1]))
		byMatMul.then("Add", "", 0, byMatMul.weight(layer[1]))
		byMatMul.then("Relu", "", 0)
		byGemm.then("Gemm", "transB", 1, byGemm.weight(layer[1], layer[0]), byGemm.weight(layer[1]))
		byGemm.then("Relu", "", 0)
	}
	n := add("Product", rows(784))
	n.then("MatMul", "", 0, n.weight(784, 256))
	n = add("Conv", func(batch int) []int { return []int{max(batch, 2), 8, 6, 6} }) // gonnx fails on a batch of 1
	n.then("Conv", "", 0, n.weight(128, 8, 5, 5))
	n.then("Flatten", "axis", 1)
	for _, layer := range []struct {
		op    string
		gates int
	}{{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}} {
		n = add(layer.op, func(batch int) []int { return []int{8, max(batch, 2), 128} }) // gonnx fails on a batch of 1
		n.then(layer.op, "hidden_size", 128, n.weight(1, layer.gates*128, 128), n.weight(1, layer.gates*128, 128), n.weight(1, layer.gates*256))
	}
	for _, op := range []string{"Add", "Mul", "Div", "Less"} {
		n = add(op, rows(256))
		n.then(op, "", 0, "x")
	}
	for _, op := range []string{"Abs", "Sin", "Tan", "Sigmoid", "Softmax", "Flatten", "Shape"} {
		add(op, rows(256)).then(op, "", 0)
	}
	add("Concat", rows(256)).then("Concat", "axis", 1, "x")
	add("Cast", rows(256)).then("Cast", "to", int64(onnx.TensorProto_DOUBLE))
	add("Gather", rows(256)).then("Gather", "axis", 1, "shape")
	n = add("Transpose", rows(16, 16))
	n.nodes = []*onnx.NodeProto{{OpType: "Transpose", Attribute: attrs{{Name: "perm", Ints: []int64{0, 2, 1}}}}}
	return all
}

func (n *network) model() *onnx.ModelProto {
	model := modelOf(13, n.nodes...)
	model.OpsetImport, model.Graph.Initializer = model.OpsetImport[1:], append(model.Graph.Initializer, n.weights...)
	// gonnx requires the outputs for the last states, under these names.
	if states := map[string][]string{"RNN": {"h"}, "GRU": {"h"}, "LSTM": {"Y_h", "Y_c"}}[n.name]; states != nil {
		n.nodes[0].Output, model.Graph.Output[0].Name = append([]string{"Y"}, states...), "Y"
	}
	return model
}

func (n *network) inputs(batch int) gonnx.Tensors {
	shape := n.shape(batch)
	return gonnx.Tensors{"x": tensor.New(tensor.WithShape(shape...), tensor.WithBacking(random(shape...)))}
}

// BenchmarkRun times a request through Load, beside one to gonnx alone.
func BenchmarkRun(b *testing.B) {
	operand.Poison = false
	defer func() { operand.Poison = true }()
	for _, n := range networks() {
		file := marshal(b, n.model())
		for _, batch := range []int{1, 64} {
			for i, load := range []func([]byte) (*gonnx.Model, error){gonnx.NewModelFromBytes, loadBare} {
				b.Run(fmt.Sprint(n.name, "/", batch, "/", []string{"gonnx", "Load"}[i]), func(b *testing.B) {
					m, err := load(file)
					inputs := n.inputs(batch)
					b.ReportAllocs()
					b.ResetTimer()
					for i := 0; i < b.N && err == nil; i++ {
						_, err = m.Run(inputs)
					}
					if err != nil {
						b.Fatal(err)
					}
				})
			}
		}
	}
}

func TestARunCopiesNoWeight(t *testing.T) {
	transposed := &network{name: "Transpose of a weight", shape: func(batch int) []int { return []int{batch, 256} }}
	weight := transposed.weight(512, 256)
	transposed.then("MatMul", "", 0, "turned")
	for _, n := range append(networks(), transposed) {
		if len(n.weights) == 0 {
			continue
		}
		model := n.model()
		if n == transposed {
			model.Graph.Node = append([]*onnx.NodeProto{{OpType: "Transpose", Input: []string{weight}, Output: []string{"turned"}}}, model.Graph.Node...)
		}
		m, err := Load(marshal(t, model))
		check(t, err)
		var before, after runtime.MemStats
		for run, inputs := 0, n.inputs(1); run < 2; run++ {
			runtime.ReadMemStats(&before)
			_, err = m.Run(inputs)
			runtime.ReadMemStats(&after)
			check(t, err)
		}
		if got, weight := after.TotalAlloc-before.TotalAlloc, 4*len(n.weights[0].GetFloatData()); got > uint64(weight)/2 {
			t.Errorf("%s: a run allocates %d bytes, and the first weight has %d", n.name, got, weight)
		}
	}
}

func loadBare(file []byte) (*gonnx.Model, error) {
	m, err := Load(file)
	if err != nil {
		return nil, err
	}
	return m.Model, nil
}
