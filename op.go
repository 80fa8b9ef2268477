package activation

import (
	"hash"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// An Op is an activation of one input, x. These are the methods that a program calls:
//
//   - [Op.Apply], [Op.ApplyBias] and [Op.ApplyGate] add it to a graph.
//   - [Op.Do], [Op.UsePreallocDo] and [Op.UnsafeDo] run it on tensors, and [Map] on slices.
//   - [Op.Grad] returns its backward pass, and [Op.String] the text that [ByName] reads.
//
// The others are for Gorgonia and for encoders. An Op is immutable, and safe to share
// between graphs and goroutines.
//
// A constructor cannot fail: the first use reports a bad parameter. Any use of
// the zero value is an error.
type Op struct {
	op
	grad       *engine.Op
	activation engine.Activation
	slices     *engine.Slices
}

func newOp(a engine.Activation) Op {
	return Op{op: opFor(a.Value()), grad: a.Grad(), activation: a, slices: &engine.Slices{Of: a}}
}

// describe returns an elementwise activation.
func describe(d engine.Description) Op { return newOp(engine.NewElementwise(d)) }

// Apply adds the node op(x). As a method value, it is the function that layers hold.
func (o Op) Apply(x *G.Node) (*G.Node, error) {
	o.op = o.on(x)
	return o.inner().ApplyAs(o, x)
}

// Grad returns the op (grad, x) → dx.
func (o Op) Grad() GradOp { return gradOpFor(o.grad) }

// ApplyBias adds op(x + bias) as one node, with no broadcast copy of the bias.
//
// The bias has one value for each index of the given axis of x, and is flat or
// padded with axes of length 1. A negative axis counts from the end.
func (o Op) ApplyBias(x, bias *G.Node, axis int) (*G.Node, error) {
	if o.activation == nil {
		return o.Apply(x)
	}
	return o.activation.Biased(engine.BiasAxis(axis)).Apply(x, bias)
}

// ApplyGate adds op(gate)·value as one node, for an elementwise op and two nodes of
// one shape. With SiLU that is SwiGLU, with GELU it is GEGLU, and with Sigmoid it is
// a gate of an LSTM.
func (o Op) ApplyGate(gate, value *G.Node) (*G.Node, error) {
	if o.activation == nil {
		return o.Apply(gate)
	}
	return o.activation.Gate().Apply(gate, value)
}

// Names are an op's names in other frameworks. A name is empty where there is no
// such op, or where it cannot take this op's parameters.
type Names struct {
	ND4J, ONNX, TensorFlow string
}

// op gives the exported types their methods, from an engine.Op. It lives here
// because go doc shows promoted methods only from the same package.
type op struct{ handle }

type handle = engine.Handle // an alias, so that the embedded field is not exported

func opFor(d *engine.Op) op { return op{handle: engine.NewHandle(d)} }

var _ interface {
	G.SDOp
	G.ADOp
	G.UsePreallocDoer
	G.UnsafeDoer
} = op{}

// on returns the op for a node with the given inputs.
func (o op) on(inputs ...*G.Node) op { return opFor(o.inner().On(inputs...)) }

// undefined stands behind a zero value.
var undefined = engine.Invalid("zero op", errors.New("ops come from a constructor, such as NewLeakyReLUOp"))

func (o op) inner() *engine.Op {
	if d := engine.OpIn(o.handle); d != nil {
		return d
	}
	return undefined
}

// Names returns the op's names in other frameworks.
func (o op) Names() Names { return Names(o.inner().Names()) }

// String returns the op's name and parameters.
func (o op) String() string { return o.inner().String() }

// Do returns the result as a new value.
func (o op) Do(inputs ...G.Value) (G.Value, error) { return o.inner().Do(inputs...) }

// UsePreallocDo writes the result to out, and returns out. It must have the
// result's dtype and shape, axes of length 1 aside, and may be a view or overlap
// an input.
//
// On one thread, a call on contiguous tensors of one dtype allocates nothing, unless out
// partly overlaps an input. An elementwise op also allocates nothing for a view that is a
// range of a matrix's columns.
func (o op) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	return o.inner().UsePreallocDo(out, inputs...)
}

// UnsafeDo writes the result over the first input, and returns that. It is an
// error if the result has another shape or dtype.
func (o op) UnsafeDo(inputs ...G.Value) (G.Value, error) { return o.inner().UnsafeDo(inputs...) }

// Arity returns the number of inputs.
func (o op) Arity() int { return o.inner().Arity() }

// Type returns the op's type, in which inputs may mix float32 and float64.
func (o op) Type() hm.Type { return o.inner().Type() }

// InferShape checks the shapes of the inputs, and returns that of the result.
func (o op) InferShape(inputs ...G.DimSizer) (tensor.Shape, error) {
	return o.inner().InferShape(inputs...)
}

// ReturnsPtr returns false: in a graph, the result is always a new value.
func (op) ReturnsPtr() bool { return false }

// CallsExtern returns false.
func (op) CallsExtern() bool { return false }

// OverwritesInput returns −1. Working in place would be wrong in a graph, whose
// compiler does not see that a reshaped tensor shares its input's memory.
func (op) OverwritesInput() int { return -1 }

// WriteHash writes the op's name and every parameter, or the formula of an op from [Define].
func (o op) WriteHash(h hash.Hash) { o.inner().WriteHash(h) }

// Hashcode returns the hash of what WriteHash writes.
func (o op) Hashcode() uint32 { return o.inner().Hashcode() }

// DiffWRT reports that the op is differentiable in all its inputs but classes and masks.
func (o op) DiffWRT(inputs int) []bool { return o.inner().DiffWRT(inputs) }

// SymDiff returns a node for the gradient of each input, given that of the output.
func (o op) SymDiff(inputs G.Nodes, output, grad *G.Node) (G.Nodes, error) {
	return o.inner().SymDiff(inputs, output, grad)
}

// DoDiff adds to the gradient of each input, from that of the output.
func (o op) DoDiff(ctx G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	return o.inner().DoDiff(ctx, inputs, output)
}
