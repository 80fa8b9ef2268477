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

// A constant is the op of a node that has no inputs, and always the same value.
//
// It stands for one from G.NewConstant. A graph takes two of those for one node if they
// print alike, as do large tensors that differ in the middle, and 2 in either dtype.
type constant struct {
	Pure
	label
	value G.Value
}

// addConstant adds a node that holds v, in v's own memory.
func addConstant(g *G.ExprGraph, v G.Value) *G.Node {
	contents := sha256.New()
	fmt.Fprintln(contents, v.Dtype(), v.Shape())
	if t, ok := v.(*tensor.Dense); ok {
		fmt.Fprintln(contents, t.Strides())
		contents.Write(t.Raw)
		v = t.ShallowClone() // a machine writes its engine there, and other graphs may be running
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

// stockConstants are the types of the ops of G.NewConstant.
var stockConstants = []reflect.Type{
	reflect.TypeOf(G.NewConstant(0.0).Op()),
	reflect.TypeOf(G.NewConstant(tensor.Ones(tensor.Float64, 2)).Op()),
}

func isStockConstant(n *G.Node) bool { return slices.Contains(stockConstants, reflect.TypeOf(n.Op())) }
