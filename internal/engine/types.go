package engine

import (
	"fmt"
	"slices"

	"github.com/chewxy/hm"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A Type is the dtype, the rank and the shape of a node. The rank, Dims, need not be the length of the
// shape, because Gorgonia lets a vector have the shape (n, 1).
type Type struct {
	Dtype tensor.Dtype
	Dims  int
	Shape tensor.Shape
}

// TypeOf returns n's type. That is the zero Type if n is nil, and it has the zero Dtype if n has no dtype.
func TypeOf(n *G.Node) Type {
	if n == nil {
		return Type{}
	}
	t := typeIn(n.Type())
	t.Shape = n.Shape()
	return t
}

// typeIn converts one of Gorgonia's types. Those have no shape, so the result has none.
func typeIn(t hm.Type) Type {
	switch t := t.(type) {
	case tensor.Dtype:
		return Type{Dtype: t}
	case G.TensorType:
		return Type{Dtype: typeIn(t.Of).Dtype, Dims: t.Dims}
	case *G.TensorType:
		return typeIn(*t)
	default:
		return Type{}
	}
}

func (t Type) forGorgonia() hm.Type {
	if t.Dims <= 0 {
		return t.Dtype
	}
	return G.TensorType{Dims: t.Dims, Of: t.Dtype}
}

// WithShape returns the type that has t's dtype and the given shape.
func (t Type) WithShape(shape ...int) Type {
	return Type{Dtype: t.Dtype, Dims: len(shape), Shape: shape}
}

// Size returns the number of elements.
func (t Type) Size() int { return kernel.Size(t.Shape) }

// IsDouble reports whether the dtype is float64.
func (t Type) IsDouble() bool { return t.Dtype == tensor.Float64 }

// HasType reports whether t and u have the same dtype, rank and shape.
func (t Type) HasType(u Type) bool {
	return t.Dtype == u.Dtype && t.Dims == u.Dims && slices.Equal(t.Shape, u.Shape)
}

func (t Type) checkShape() error {
	switch {
	case len(t.Shape) == 0 && t.Dims > 0:
		return errors.New("has no shape; give it one with WithShape")
	case len(t.Shape) != t.Dims && (t.Dims != 1 || !t.Shape.IsVector()):
		return errors.Errorf("has shape %v, but a type of %d dimensions", t.Shape, t.Dims)
	case slices.ContainsFunc(t.Shape, func(n int) bool { return n < 0 }):
		return errors.Errorf("has shape %v, with a negative length", t.Shape)
	default:
		return nil
	}
}

// resultType checks the types of the inputs, and returns the type of the result.
func (o *Op) resultType(inputs []*Value) (result Type, err error) {
	if err := o.checkCount(len(inputs)); err != nil {
		return result, err
	}
	shapes := make([]G.DimSizer, len(inputs))
	for i, v := range inputs {
		in := &o.inputs[i]
		err := in.checkType(v.Type)
		if v.Op == nil && v.Node == nil {
			err = errNil
		}
		switch {
		case err != nil:
			return result, o.errorf("%s %v", in.name, err)
		case in.role == roleX && o.errFor(v.IsDouble()) != nil:
			return result, o.named(o.errFor(v.IsDouble()))
		case in.role == roleX && o.result == perRow && v.Dims == 1 && len(v.Shape) > 1:
			return result, o.errorf("%s is a vector of shape %v; make it a matrix, or give it one axis", in.name, v.Shape)
		}
		shapes[i] = v.Shape
	}
	result = o.result.typeFrom(inputs[o.template()].Type)
	result.Shape, err = o.InferShape(shapes...)
	return result, err
}

// typeFrom returns the dtype and the rank of a result of this form, given the type of its template
// input; see [Op.template].
func (f form) typeFrom(template Type) Type {
	switch f.kind {
	case kindExact:
		return *f.exact
	case kindTotals:
		return Type{Dtype: tensor.Float64, Dims: 2}
	case kindPerRow:
		return Type{Dtype: template.Dtype, Dims: template.Dims - 1}
	case kindSingle:
		return Type{Dtype: template.Dtype}
	default:
		return template
	}
}

// Type returns the op's function type, in which the inputs may mix float32 and float64. Gorgonia
// recycles a type after using it, so each call builds a new one.
func (o *Op) Type() hm.Type {
	types := make([]hm.Type, o.Arity()+1)
	var floats []hm.Type
	for i := range types[:o.Arity()] {
		types[i] = hm.TypeVariable('c' + i) // Gorgonia uses 'b' itself.
		if i >= len(o.inputs) || o.inputs[i].role.isFloat() {
			floats = append(floats, types[i])
		}
	}
	types[o.Arity()] = floatsOnly{Type: types[max(o.template(), 0)], inputs: floats, result: o.result}
	return hm.NewFnType(types...)
}

// floatsOnly is a result type that only unifies if all the listed inputs have a float dtype. It makes
// G.ApplyOp reject integers when a user calls it directly. A plain type variable would admit them, and
// InferShape does not see dtypes.
type floatsOnly struct {
	hm.Type
	inputs []hm.Type
	result form
}

// Apply substitutes types for variables. Once all the inputs are known to be floats, it returns the
// real type of the result.
func (t floatsOnly) Apply(subs hm.Subs) hm.Substitutable {
	next := floatsOnly{Type: t.Type.Apply(subs).(hm.Type), result: t.result}
	for _, in := range t.inputs {
		in = in.Apply(subs).(hm.Type)
		if dt := typeIn(in).Dtype; dt != tensor.Float32 && dt != tensor.Float64 {
			next.inputs = append(next.inputs, in)
		}
	}
	if len(next.inputs) > 0 {
		return next
	}
	return t.result.typeFrom(typeIn(next.Type)).forGorgonia()
}

// FreeTypeVar claims to contain 'b', the variable to which Gorgonia binds an op's result type. The
// unifier refuses to bind a variable to a type that contains it. So type inference fails if a
// floatsOnly is still left at the end. The unifier offers no other way to reject a type.
func (floatsOnly) FreeTypeVar() hm.TypeVarSet { return hm.TypeVarSet{'b'} }

func (t floatsOnly) String() string {
	return fmt.Sprintf("%v (dtypes must be float32 or float64)", t.Type)
}

func (t floatsOnly) Format(s fmt.State, _ rune) { _, _ = s.Write([]byte(t.String())) }
