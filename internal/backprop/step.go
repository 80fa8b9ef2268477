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

// A builder adds nodes. After an error it adds no more, and returns nil.
type builder struct{ err error }

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) apply(d *engine.Definition, inputs ...*G.Node) (n *G.Node) {
	if b.err == nil {
		n, b.err = d.Apply(d, inputs...)
	}
	return n
}

// add adds a step whose result has the given layout.
func (b *builder) add(s *step, result layout, inputs ...*G.Node) (n *G.Node) {
	if b.err != nil {
		return nil
	}
	s.result = result
	for _, in := range inputs {
		s.sizes = append(s.sizes, engine.Size(in.Shape()))
	}
	n, b.err = engine.AddNode(s, inputs...)
	return n
}

// A layout is the type and the shape of a node. They may disagree: a vector may have
// the shape (n, 1).
type layout struct {
	dtype tensor.Dtype
	dims  int
	shape tensor.Shape
}

func like(n *G.Node) layout {
	if n == nil {
		return layout{}
	}
	dtype, dims := engine.DescribeType(n.Type())
	return layout{dtype, dims, slices.Clone(n.Shape())}
}

// shaped returns the layout of a node with n's dtype.
func shaped(n *G.Node, shape ...int) layout { return layout{like(n).dtype, len(shape), shape} }

// A step is an op for one place in a graph, whose shapes it knows. Its result is
// always new, and a scalar is always one of Gorgonia's own.
type step struct {
	engine.Pure
	name   string // with the layouts, it identifies the op
	mirror bool   // the result stands for the first input
	wrt    []bool
	sizes  []int // of the inputs
	result layout
	run    func(out *operand.Operand, inputs []G.Value) error
	derive func(b *builder, inputs G.Nodes, output, seed *G.Node) G.Nodes
}

var _ interface {
	G.SDOp
	G.ADOp
} = (*step)(nil)

func (s *step) String() string        { return s.name }
func (s *step) Arity() int            { return len(s.wrt) }
func (s *step) DiffWRT(int) []bool    { return slices.Clone(s.wrt) }
func (s *step) Hashcode() uint32      { return engine.Hashcode(s.WriteHash) }
func (s *step) WriteHash(h hash.Hash) { fmt.Fprintf(h, "activation.%s%v;", s.name, s.result) }

func (s *step) Type() hm.Type {
	types := make([]hm.Type, s.Arity(), s.Arity()+1)
	for i := range types {
		types[i] = hm.TypeVariable('c' + i) // 'b' is Gorgonia's
	}
	return hm.NewFnType(append(types, engine.NodeType(s.result.dtype, s.result.dims))...)
}

func (s *step) InferShape(...G.DimSizer) (tensor.Shape, error) {
	return append(tensor.Shape{}, s.result.shape...), nil
}

func (s *step) Do(inputs ...G.Value) (G.Value, error) {
	result, err := s.compute(inputs)
	return result, errors.WithMessagef(err, "activation: InputGrad: %s", s.name)
}

func (s *step) compute(inputs []G.Value) (G.Value, error) {
	if len(inputs) != s.Arity() {
		return nil, errors.Errorf("got %d inputs, want %d", len(inputs), s.Arity())
	}
	for i, v := range inputs {
		if v == nil || engine.Size(v.Shape()) != s.sizes[i] {
			return nil, errors.Errorf("input %d does not have the %d elements of its node", i, s.sizes[i])
		}
	}
	var out operand.Operand
	result := operand.New(s.result.dtype == tensor.Float64, s.result.shape)
	if err := out.Set(result); err != nil {
		return nil, err
	}
	return result, s.run(&out, inputs)
}

// A sliceFunc computes a result, which starts as zeros, from its first inputs.
type sliceFunc[T kernel.Float] func(dst []T, inputs [][]T)

// onSlices returns the run of a step that reads count inputs.
func onSlices(count int, f32 sliceFunc[float32], f64 sliceFunc[float64]) func(*operand.Operand, []G.Value) error {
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
		var ok bool
		if elements[i], ok = operand.Plain[T](&o); !ok {
			elements[i] = operand.Gather[T](&o)
		}
	}
	if dst, _ := operand.Plain[T](out); len(dst) > 0 {
		f(dst, elements)
	}
	return nil
}

var copyOfFirst = onSlices(1, copyFirst[float32], copyFirst[float64])

func copyFirst[T kernel.Float](dst []T, inputs [][]T) { copy(dst, inputs[0]) }

func (s *step) SymDiff(inputs G.Nodes, output, grad *G.Node) (G.Nodes, error) {
	if s.derive == nil {
		return make(G.Nodes, len(inputs)), nil
	}
	var b builder
	grads := s.derive(&b, inputs, output, b.reshape(grad, s.result))
	for i := range grads {
		if s.wrt[i] {
			grads[i] = b.reshape(grads[i], like(inputs[i]))
		}
	}
	if b.err != nil {
		return nil, errors.WithMessage(b.err, "activation: InputGrad")
	}
	return grads, nil
}

// DoDiff serves the Lisp machine. It builds SymDiff's nodes in a graph of their own,
// and computes them at once.
func (s *step) DoDiff(_ G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	seed, err := output.Grad()
	if err != nil {
		return err
	}
	g, values := G.NewGraph(), map[*G.Node]G.Value{}
	twin := func(n *G.Node, v G.Value) *G.Node {
		t := G.NewUniqueNode(G.WithType(n.Type()), G.In(g), G.WithShape(n.Shape()...), G.WithName(fmt.Sprint(len(values))))
		values[t] = v
		return t
	}
	twins := make(G.Nodes, len(inputs))
	for i, in := range inputs {
		twins[i] = twin(in, in.Value())
	}
	grads, err := s.SymDiff(twins, twin(output, output.Value()), twin(output, seed))
	for i := 0; i < len(inputs) && err == nil; i++ {
		if s.wrt[i] {
			err = addToGrad(inputs[i], grads[i], values)
		}
	}
	return err
}

func addToGrad(n, part *G.Node, values map[*G.Node]G.Value) error {
	if n.Op() != nil && n.Op().Arity() == 0 { // a constant, or a random number
		return nil
	}
	total, err := n.Grad()
	if err == nil {
		err = evaluate(part, values)
	}
	if err == nil {
		_, err = engine.Add.DoInPlace([]G.Value{total, values[part]})
	}
	return err
}

func evaluate(n *G.Node, values map[*G.Node]G.Value) (err error) {
	if values[n] != nil {
		return nil
	}
	var inputs []G.Value
	for _, child := range engine.Children(n) {
		if err := evaluate(child, values); err != nil {
			return err
		}
		inputs = append(inputs, values[child])
	}
	values[n], err = n.Op().Do(inputs...)
	return err
}
