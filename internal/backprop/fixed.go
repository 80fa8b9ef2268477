package backprop

import (
	"fmt"
	"hash"
	"slices"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A fixedOp is an op for one place in a graph. A scalar result is always one of
// Gorgonia's own.
//
// It is apart from [engine.Definition] because the two are opposites. A definition
// serves any shape, works its result's shape out from x, and has a few inputs with
// known roles. A fixed op is told its shapes, has any number of inputs of any dtype,
// and its rule needs nodes, since it may call another package's SymDiff. One type for
// both would be two types with a switch in each method.
type fixedOp struct {
	name string // with the result's type, it identifies the op
	wrt  []bool
	run  runFunc

	// Its derivative is a rule, or that of a selection, or that of the op of which it is the mirror.
	rule     rule
	selects  func(s site) selection
	original G.Op

	mirror     bool // the result stands for the first input
	inPlace    bool // run may be given the first input's memory for the result
	overwrites bool // and is, where a machine's compiler finds that nothing will read that input again
	alias      bool // it always is

	sizes  []int // of the inputs
	result nodeType
}

var _ interface {
	G.SDOp
	G.ADOp
} = (*fixedOp)(nil)

func (o *fixedOp) CallsExtern() bool { return false }
func (o *fixedOp) ReturnsPtr() bool  { return o.overwrites }

func (o *fixedOp) OverwritesInput() int {
	if o.overwrites {
		return 0
	}
	return -1
}

func (o *fixedOp) String() string        { return o.name }
func (o *fixedOp) Arity() int            { return len(o.wrt) }
func (o *fixedOp) DiffWRT(int) []bool    { return slices.Clone(o.wrt) }
func (o *fixedOp) Hashcode() uint32      { return engine.Hashcode(o.WriteHash) }
func (o *fixedOp) WriteHash(h hash.Hash) { fmt.Fprintf(h, "activation.%s%v;", o.name, o.result) }

func (o *fixedOp) Type() hm.Type {
	types := make([]hm.Type, o.Arity(), o.Arity()+1)
	for i := range types {
		types[i] = hm.TypeVariable('c' + i) // 'b' is Gorgonia's
	}
	return hm.NewFnType(append(types, engine.NodeType(o.result.dtype, o.result.dims))...)
}

func (o *fixedOp) InferShape(...G.DimSizer) (tensor.Shape, error) {
	return append(tensor.Shape{}, o.result.shape...), nil
}

func (o *fixedOp) Do(inputs ...G.Value) (G.Value, error) { return o.UsePreallocDo(nil, inputs...) }

// UsePreallocDo takes out only if that is the first input, and else makes a new value.
func (o *fixedOp) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	result, err := o.compute(inputs, o.alias || o.overwrites && len(inputs) > 0 && out == inputs[0])
	return result, errors.WithMessagef(err, "activation: %s", o.name)
}

func (o *fixedOp) compute(inputs []G.Value, inPlace bool) (result G.Value, err error) {
	if len(inputs) != o.Arity() {
		return nil, errors.Errorf("got %d inputs, want %d", len(inputs), o.Arity())
	}
	for i, v := range inputs {
		if v == nil || engine.Size(v.Shape()) != o.sizes[i] {
			return nil, errors.Errorf("input %d does not have the %d elements of its node", i, o.sizes[i])
		}
	}
	if inPlace {
		result, inPlace = operand.Reshaped(inputs[0], o.result.dtype, o.result.shape)
	}
	if !inPlace {
		result = operand.New(o.result.dtype == tensor.Float64, o.result.shape)
	}
	var out operand.Operand
	if err := out.Set(result); err != nil {
		return nil, err
	}
	return result, o.run(&out, inputs)
}

// SymDiff serves G.Grad. A walk calls the rule itself, for the inputs that it wants.
func (o *fixedOp) SymDiff(inputs G.Nodes, output, grad *G.Node) (G.Nodes, error) {
	var b builder
	grads := site{builder: &b, op: o, inputs: inputs, output: output, seed: b.reshape(grad, o.result)}.gradients(o.wrt)
	for i, in := range inputs {
		if o.wrt[i] && grads[i] == nil {
			grads[i] = b.apply(zero, in)
		}
	}
	if b.err != nil {
		return nil, errors.WithMessage(b.err, "activation: InputGrad")
	}
	return grads, nil
}

// A runFunc writes every element of a result.
type runFunc func(out *operand.Operand, inputs []G.Value) error

// A sliceFunc is a runFunc for one dtype, on plain slices.
type sliceFunc[T kernel.Float] func(dst []T, inputs [][]T)

// onSlices returns the run of an op that reads its first count inputs.
func onSlices(count int, f32 sliceFunc[float32], f64 sliceFunc[float64]) runFunc {
	return func(out *operand.Operand, inputs []G.Value) error {
		if out.Double {
			return f64.run(out, inputs[:count])
		}
		return f32.run(out, inputs[:count])
	}
}

func (f sliceFunc[T]) run(out *operand.Operand, inputs []G.Value) error {
	elements := make([][]T, len(inputs))
	for i, v := range inputs {
		var o operand.Operand
		if err := o.Set(v); err != nil {
			return errors.Errorf("input %d %v", i, err)
		}
		elements[i] = operand.Elements[T](&o)
	}
	if dst, _ := operand.Plain[T](out); len(dst) > 0 {
		f(dst, elements)
	}
	return nil
}

var copyOfFirst = onSlices(1, copyFirst[float32], copyFirst[float64])

func copyFirst[T kernel.Float](dst []T, inputs [][]T) {
	if &dst[0] != &inputs[0][0] {
		copy(dst, inputs[0])
	}
}

// integers returns the elements of a value that holds indexes or lengths.
func integers(v G.Value, name string) ([]int, error) {
	var o operand.Operand
	if err := o.SetClasses(v); err != nil {
		return nil, errors.Errorf("%s %v", name, err)
	}
	classes, all := o.Classes(), make([]int, o.Size())
	for i := range all {
		all[i] = int(classes.At(i))
	}
	return all, nil
}
