package engine

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A constant is the op of a node that has no inputs and always returns the same value.
//
// It replaces a constant from G.NewConstant when one is added to a graph. Gorgonia merges two of its
// own constants if they print alike. That happens to 2 in float32 and 2 in float64, and to large
// tensors that differ only in the middle, which is printed as dots. This op hashes the dtype, the shape
// and all the data.
type constant struct {
	Pure
	label
	value G.Value
}

// addConstant adds a constant node that holds v. It does not copy v's data.
func addConstant(g *G.ExprGraph, v G.Value) *G.Node {
	contents := sha256.New()
	fmt.Fprintln(contents, v.Dtype(), v.Shape())
	if t, ok := v.(*tensor.Dense); ok {
		fmt.Fprintln(contents, t.Strides())
		contents.Write(t.Raw)
		// A machine writes to the header of a constant tensor, and other graphs that use t may be running. So
		// the node gets its own header.
		v = t.ShallowClone()
	} else {
		fmt.Fprintln(contents, v.Data())
	}
	c := &constant{label: label{name: "Constant", key: fmt.Sprintf("constant %x", contents.Sum(nil))}, value: v}
	return G.NewUniqueNode(G.WithType(c.Type()), G.WithOp(c), G.In(g), G.WithShape(v.Shape()...), G.WithValue(v))
}

func (*constant) Arity() int      { return 0 }
func (c *constant) Type() hm.Type { return G.TypeOf(c.value) }
func (c *constant) InferShape(...G.DimSizer) (tensor.Shape, error) {
	return c.value.Shape().Clone(), nil
}
func (c *constant) Do(...G.Value) (G.Value, error) { return c.value, nil }

// stockConstants are the types of the ops that G.NewConstant makes, for a scalar and for a tensor.
var stockConstants = []reflect.Type{
	reflect.TypeOf(G.NewConstant(0.0).Op()),
	reflect.TypeOf(G.NewConstant(tensor.Ones(tensor.Float64, 2)).Op()),
}

func isStockConstant(n *G.Node) bool { return slices.Contains(stockConstants, reflect.TypeOf(n.Op())) }
