package activation

import (
	"hash"
	"hash/fnv"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// op implements Gorgonia's interfaces for every op of the package, from its
// definition.
type op struct{ def *definition }

var _ interface {
	G.SDOp
	G.ADOp
	G.UsePreallocDoer
	G.UnsafeDoer
} = op{}

// undefined stands behind a zero value.
var undefined = &definition{
	name:  "zero op",
	err32: errZero,
	err64: errZero,
}

var errZero = errors.New("ops come from a constructor, such as NewLeakyReLUOp")

func (o op) definition() *definition {
	if o.def == nil {
		return undefined
	}
	return o.def
}

// Names are an op's names in other frameworks, empty where there is none.
type Names struct {
	ND4J, ONNX, TensorFlow string
}

// Names returns the op's names in other frameworks.
func (o op) Names() Names { return o.definition().names }

// String returns the op's name and parameters.
func (o op) String() string { return o.definition().name + o.definition().params }

// Do returns the result as a new value.
func (o op) Do(inputs ...G.Value) (G.Value, error) { return o.definition().run(nil, inputs) }

// UsePreallocDo writes the result to out, and returns out. It must have the
// result's dtype and shape, axes of length 1 aside, and may be a view or overlap
// an input. On one thread, a call on contiguous tensors allocates nothing.
func (o op) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	if out == nil {
		return nil, o.definition().errorf("the output is nil")
	}
	return o.definition().run(out, inputs)
}

// UnsafeDo writes the result over the first input, and returns that. It is an
// error if the result has another shape or dtype.
func (o op) UnsafeDo(inputs ...G.Value) (G.Value, error) {
	if len(inputs) == 0 {
		return o.Do() // which reports the count
	}
	return o.definition().run(inputs[0], inputs)
}

// Arity returns the number of inputs.
func (o op) Arity() int { return max(1, len(o.definition().inputs)) }

// Type returns the op's type, in which inputs may mix float32 and float64.
func (o op) Type() hm.Type { return functionType(o.Arity(), o.definition().resultInput()) }

// InferShape checks the shapes of the inputs, and returns that of the result.
func (o op) InferShape(inputs ...G.DimSizer) (tensor.Shape, error) {
	return o.definition().inferShape(inputs)
}

// ReturnsPtr returns false: in a graph, the result is always a new value.
func (op) ReturnsPtr() bool { return false }

// CallsExtern returns false.
func (op) CallsExtern() bool { return false }

// OverwritesInput returns −1. Working in place would be wrong in a graph, whose
// compiler does not see that a reshaped tensor shares its input's memory.
func (op) OverwritesInput() int { return -1 }

// WriteHash writes the op's name and every parameter.
func (o op) WriteHash(h hash.Hash) {
	// Parameters print with all their digits, so different bits hash differently.
	h.Write([]byte("activation." + o.String() + ";"))
}

// Hashcode returns the hash of what WriteHash writes.
func (o op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

// DiffWRT reports that the op is differentiable in all its inputs.
func (op) DiffWRT(inputs int) []bool {
	all := make([]bool, max(inputs, 0))
	for i := range all {
		all[i] = true
	}
	return all
}

// SymDiff returns a node for the gradient of each input, given that of the output.
func (o op) SymDiff(inputs G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	return o.definition().symDiff(inputs, grad)
}

// DoDiff adds to the gradient of each input, from that of the output.
func (o op) DoDiff(_ G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	return o.definition().doDiff(inputs, output)
}
