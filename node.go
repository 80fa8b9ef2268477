package activation

import (
	"fmt"
	"slices"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// anyOp is op, or one of the exported types that embed it.
type anyOp interface {
	G.Op
	definition() *definition
}

// apply adds a node for the op. It checks the inputs first, since G.ApplyOp
// panics on some and blames others on the wrong thing.
func apply(o anyOp, inputs ...*G.Node) (*G.Node, error) {
	if err := o.definition().checkNodes(inputs); err != nil {
		return nil, err
	}
	n, err := G.ApplyOp(o, slices.Clone(inputs)...) // the node keeps and edits the slice
	if err != nil {
		return nil, o.definition().errorf("%v", err)
	}
	return n, nil
}

func (d *definition) checkNodes(inputs G.Nodes) error {
	if err := d.checkCount(len(inputs)); err != nil {
		return err
	}
	var graph *G.ExprGraph
	shapes := make([]G.DimSizer, len(inputs))
	for i, n := range inputs {
		r := d.inputs[i]
		double, err := checkNode(n)
		if err != nil {
			return d.errorf("%s %v", d.roleName(r), err)
		}
		if r == roleX {
			if err := d.checkParams(double); err != nil {
				return err
			}
		}
		if g := n.Graph(); g != nil { // a constant has none until it is used
			if graph != nil && g != graph {
				return d.errorf("%s is in a different graph from the inputs before it", d.roleName(r))
			}
			graph = g
		}
		shapes[i] = n.Shape()
	}
	if graph == nil {
		return d.errorf("no input is in a graph; add a constant with the graph's AddNode")
	}
	_, err := d.inferShape(shapes)
	return err
}

// checkNode reports whether n is float64 or float32. An error is a predicate for
// the node's name: "is nil".
func checkNode(n *G.Node) (double bool, err error) {
	if n == nil {
		return false, errors.New("is nil")
	}
	dt, dims := describeType(n.Type())
	if double, err = operand.IsDouble(dt); err != nil {
		return false, err
	}
	switch shape := n.Shape(); {
	case len(shape) == 0 && dims > 0:
		return false, errors.New("has no shape; give it one with WithShape")
	case len(shape) != dims && (dims != 1 || !shape.IsVector()):
		return false, errors.Errorf("has shape %v, but a type of %d dimensions", shape, dims)
	case slices.ContainsFunc(shape, func(n int) bool { return n < 0 }):
		return false, errors.Errorf("has shape %v, with a negative length", shape)
	}
	return double, nil
}

// describeType returns the zero Dtype for a type that has none.
func describeType(t hm.Type) (dt tensor.Dtype, dims int) {
	switch t := t.(type) {
	case tensor.Dtype:
		return t, 0
	case G.TensorType:
		dt, _ = describeType(t.Of)
		return dt, t.Dims
	case *G.TensorType:
		return describeType(*t)
	default:
		return tensor.Dtype{}, 0
	}
}

func (d *definition) inferShape(inputs []G.DimSizer) (tensor.Shape, error) {
	if err := d.checkCount(len(inputs)); err != nil {
		return nil, err
	}
	var shapes [roles]tensor.Shape
	for i, r := range d.inputs {
		switch in := inputs[i].(type) {
		case tensor.Shape:
			shapes[r] = in
		case G.Op: // a node made by G.SizeOf, a scalar, comes as its op
			shapes[r] = tensor.ScalarShape()
		default:
			return nil, d.errorf("%s comes with a %T, want a tensor.Shape", d.roleName(r), in)
		}
	}
	for _, r := range d.inputs {
		if err := d.checkShape(r, shapes[r], shapes[roleX], new(kernel.Layout)); err != nil {
			return nil, err
		}
	}
	return slices.Clone(shapes[d.resultRole()]), nil
}

// functionType returns the type of an op whose result has the type of one input.
// Gorgonia recycles the type after use, so it is new each time.
func functionType(arity, result int) hm.Type {
	types := make([]hm.Type, arity+1)
	for i := range types[:arity] {
		types[i] = hm.TypeVariable('c' + i) // 'b' is Gorgonia's
	}
	types[arity] = floatsOnly{types[result], slices.Clone(types[:arity])}
	return hm.NewFnType(types...)
}

// floatsOnly is a result type that holds only if every input has a float dtype.
// It lets a bare G.ApplyOp reject integers, which a type variable would admit
// and InferShape cannot see.
type floatsOnly struct {
	hm.Type
	inputs []hm.Type
}

// Apply becomes the result's own type once all inputs are known to be floats.
func (t floatsOnly) Apply(subs hm.Subs) hm.Substitutable {
	next := floatsOnly{Type: t.Type.Apply(subs).(hm.Type)}
	for _, in := range t.inputs {
		in = in.Apply(subs).(hm.Type)
		if dt, _ := describeType(in); dt != tensor.Float32 && dt != tensor.Float64 {
			next.inputs = append(next.inputs, in)
		}
	}
	if len(next.inputs) == 0 {
		return next.Type
	}
	return next
}

// FreeTypeVar claims the variable that Gorgonia solves for. The unifier refuses
// to bind a variable to a type that contains it, which is the only veto it offers.
func (floatsOnly) FreeTypeVar() hm.TypeVarSet { return hm.TypeVarSet{'b'} }

func (t floatsOnly) String() string {
	return fmt.Sprintf("%v (dtypes must be float32 or float64)", t.Type)
}

func (t floatsOnly) Format(s fmt.State, _ rune) { _, _ = s.Write([]byte(t.String())) }
