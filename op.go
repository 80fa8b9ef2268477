package activation

import (
	"hash"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// An Op is an activation of one input, x. A program usually needs only these methods:
//
//   - [Op.Apply], [Op.ApplyBias] and [Op.ApplyGate] add it to a graph.
//   - [Op.Do], [Op.UsePreallocDo] and [Op.UnsafeDo] run it on tensors. The function [Map] runs it
//     on slices.
//   - [Op.Grad] returns its backward pass.
//   - [Op.String] returns a text that [ByName] can read back.
//
// The other methods are there for Gorgonia and for encoders such as encoding/json. An Op is
// immutable, and safe to use in several graphs and goroutines at once.
//
// The constructors of an Op return no error. If a parameter is invalid, the op returns the error
// when it is used. Any use of the zero Op is an error too.
type Op struct {
	op
	grad       *engine.Op
	activation engine.Activation
	slices     *engine.Slices
}

func newOp(a engine.Activation) Op {
	return Op{op: opFor(a.Value()), grad: a.Grad(), activation: a, slices: &engine.Slices{Of: a}}
}

// describe returns the elementwise activation that d describes.
func describe(d engine.Description) Op { return newOp(engine.NewElementwise(d)) }

// Apply adds the node op(x) to the graph of x, and returns it. The method value o.Apply has the
// signature of Gorgonia's own activations, such as G.Tanh, so a layer can hold either.
func (o Op) Apply(x *G.Node) (*G.Node, error) {
	o.op = o.on(x)
	return o.inner().ApplyAs(o, x)
}

// Grad returns the op's backward pass. Its inputs are the upstream gradient and x, and its result
// is the gradient of x.
func (o Op) Grad() GradOp { return gradOpFor(o.grad) }

// ApplyBias adds op(x + bias) to the graph as one fused node, which needs no broadcast copy of the
// bias.
//
// The bias has one value for each index of the given axis of x. It is either a vector, or has
// further axes of length 1. For example, for x of shape (N, C, H, W) and axis 1, it may have the
// shape (C) or (1, C, 1, 1). A negative axis counts from the end.
func (o Op) ApplyBias(x, bias *G.Node, axis int) (*G.Node, error) {
	if o.activation == nil {
		return o.Apply(x) // This is the zero Op, and Apply returns the error for that.
	}
	return o.activation.Biased(engine.BiasAxis(axis)).Apply(x, bias)
}

// ApplyGate adds op(gate)·value to the graph as one fused node. The op must be elementwise, and the
// two nodes must have the same shape. With SiLU this is SwiGLU, with GELU it is GEGLU, and with
// Sigmoid it is a gate of an LSTM.
func (o Op) ApplyGate(gate, value *G.Node) (*G.Node, error) {
	if o.activation == nil {
		return o.Apply(gate) // This is the zero Op, and Apply returns the error for that.
	}
	return o.activation.Gate().Apply(gate, value)
}

// Names holds an op's names in other frameworks. A name is empty if the framework has no such op,
// or if its op cannot take this op's parameters.
type Names struct {
	ND4J, ONNX, TensorFlow string
}

// op implements Gorgonia's op interfaces by forwarding to an engine.Op. Op, GradOp, PReLUOp and
// LearnableOp all embed it. The methods are declared here, and not in package engine, because go
// doc lists promoted methods only if they come from the same package.
type op struct{ handle }

// handle is an alias, so that the field that op embeds is not exported.
type handle = engine.Handle

func opFor(d *engine.Op) op { return op{handle: engine.NewHandle(d)} }

var _ interface {
	G.SDOp
	G.ADOp
	G.UsePreallocDoer
	G.UnsafeDoer
} = op{}

// on returns the op to use in a node with the given inputs. That op may remember the nodes' shapes,
// because Gorgonia lets a node hold a value of another shape than its own.
func (o op) on(inputs ...*G.Node) op { return opFor(o.inner().On(inputs...)) }

// undefined is the op that a zero Op, GradOp, PReLUOp or LearnableOp forwards to. Every use of it
// is an error.
var undefined = engine.Invalid("zero op", errors.New("ops come from a constructor, such as NewLeakyReLUOp"))

// inner returns the engine's op. It is never nil.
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

// Do runs the op on the given values, and returns the result in new memory.
func (o op) Do(inputs ...G.Value) (G.Value, error) { return o.inner().Do(inputs...) }

// UsePreallocDo is like Do, but writes the result to out, and returns out. out must have the
// result's dtype and shape, except that axes of length 1 are ignored. It may be a view, and it may
// overlap an input.
//
// A call that runs on one thread allocates nothing if the tensors are contiguous and of one dtype,
// and out does not partly overlap an input. For an elementwise op, that also holds for a view that
// is a range of a matrix's columns.
func (o op) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	return o.inner().UsePreallocDo(out, inputs...)
}

// UnsafeDo is like Do, but overwrites the first input with the result, and returns that input. It
// is an error if the result has another shape or dtype than the first input.
func (o op) UnsafeDo(inputs ...G.Value) (G.Value, error) { return o.inner().UnsafeDo(inputs...) }

// Arity returns the number of inputs.
func (o op) Arity() int { return o.inner().Arity() }

// Type returns the op's type for Gorgonia's type checker. It lets the inputs mix float32 and
// float64.
func (o op) Type() hm.Type { return o.inner().Type() }

// InferShape checks the shapes of the inputs, and returns the shape of the result.
func (o op) InferShape(inputs ...G.DimSizer) (tensor.Shape, error) {
	return o.inner().InferShape(inputs...)
}

// ReturnsPtr returns false: in a graph, the result is always a new value.
func (op) ReturnsPtr() bool { return false }

// CallsExtern returns false.
func (op) CallsExtern() bool { return false }

// OverwritesInput returns −1, which means that the op overwrites no input. Working in place would
// be wrong in a graph, because Gorgonia's compiler does not see that a reshaped tensor aliases its
// input.
func (op) OverwritesInput() int { return -1 }

// WriteHash writes what identifies the op: its name and all its parameters or, for an op from
// [Define], its formula. Gorgonia merges nodes whose hashes are equal.
func (o op) WriteHash(h hash.Hash) { o.inner().WriteHash(h) }

// Hashcode returns the hash of what WriteHash writes.
func (o op) Hashcode() uint32 { return o.inner().Hashcode() }

// DiffWRT reports, for each input, whether the op is differentiable in it. The answer is false
// for class indexes, for a mask, and for an input whose gradient a formula stops.
func (o op) DiffWRT(inputs int) []bool { return o.inner().DiffWRT(inputs) }

// SymDiff returns a node for the gradient of each input, given the upstream gradient grad. G.Grad
// calls it.
func (o op) SymDiff(inputs G.Nodes, output, grad *G.Node) (G.Nodes, error) {
	return o.inner().SymDiff(inputs, output, grad)
}

// DoDiff reads the gradient of the output node, and adds to the gradient of each input node. The
// Lisp machine calls it.
func (o op) DoDiff(ctx G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	return o.inner().DoDiff(ctx, inputs, output)
}
