package engine

import (
	"fmt"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// DescribeType returns the zero Dtype for a type that has none.
func DescribeType(t hm.Type) (dt tensor.Dtype, dims int) {
	switch t := t.(type) {
	case tensor.Dtype:
		return t, 0
	case G.TensorType:
		dt, _ = DescribeType(t.Of)
		return dt, t.Dims
	case *G.TensorType:
		return DescribeType(*t)
	default:
		return tensor.Dtype{}, 0
	}
}

// NodeType returns the type of a node with the given number of axes.
func NodeType(dt tensor.Dtype, dims int) hm.Type {
	if dims <= 0 {
		return dt
	}
	return G.TensorType{Dims: dims, Of: dt}
}

// Type returns the op's type, in which inputs may mix float32 and float64. Gorgonia
// recycles the type after use, so it is new each time.
func (d *Definition) Type() hm.Type {
	types := make([]hm.Type, d.Arity()+1)
	var floats []hm.Type
	for i := range types[:d.Arity()] {
		types[i] = hm.TypeVariable('c' + i) // 'b' is Gorgonia's
		if i >= len(d.inputs) || d.inputs[i].role.isFloat() {
			floats = append(floats, types[i])
		}
	}
	types[d.Arity()] = floatsOnly{Type: types[max(d.model(), 0)], inputs: floats, form: d.result}
	return hm.NewFnType(types...)
}

// floatsOnly is a result type that holds only if every input has a float dtype.
// It lets a bare G.ApplyOp reject integers, which a type variable would admit
// and InferShape cannot see.
type floatsOnly struct {
	hm.Type
	inputs []hm.Type
	form   form
}

// Apply becomes the result's own type once all inputs are known to be floats.
func (t floatsOnly) Apply(subs hm.Subs) hm.Substitutable {
	next := floatsOnly{Type: t.Type.Apply(subs).(hm.Type), form: t.form}
	for _, in := range t.inputs {
		in = in.Apply(subs).(hm.Type)
		if dt, _ := DescribeType(in); dt != tensor.Float32 && dt != tensor.Float64 {
			next.inputs = append(next.inputs, in)
		}
	}
	if len(next.inputs) > 0 {
		return next
	}
	return t.form.typeFrom(next.Type)
}

// typeFrom returns the type of a result of this form, given that of the input that it follows.
func (f form) typeFrom(input hm.Type) hm.Type {
	switch dt, dims := DescribeType(input); f.kind {
	case kindTotals:
		return NodeType(tensor.Float64, 2)
	case kindPerRow:
		return NodeType(dt, dims-1)
	case kindSingle:
		return dt
	default:
		return NodeType(dt, dims)
	}
}

// FreeTypeVar claims the variable that Gorgonia solves for. The unifier refuses
// to bind a variable to a type that contains it, which is the only veto it offers.
func (floatsOnly) FreeTypeVar() hm.TypeVarSet { return hm.TypeVarSet{'b'} }

func (t floatsOnly) String() string {
	return fmt.Sprintf("%v (dtypes must be float32 or float64)", t.Type)
}

func (t floatsOnly) Format(s fmt.State, _ rune) { _, _ = s.Write([]byte(t.String())) }
