package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file keeps views from the stock ops. Most of those ignore strides, some permute their input's
// data, and some panic. So they get only the layouts that a test has checked them on.

// An input is a node without children that an op of another package reads.
type input struct {
	node        *G.Node
	stockReader string // the name of one, or "" if there is none
	onlyMul     bool   // all its readers take a transposed matrix

	original G.Value // while a copy is bound in its place
}

// inputsOf returns those whose values can change. It checks the constants at once.
func inputsOf(f *forward) (variables []*input, err error) {
	var all []*input
	byNode := map[*G.Node]*input{}
	for _, n := range f.nodes {
		if isOurs(n.Op()) || stockName(n.Op()) == "sizeOp" {
			continue
		}
		for _, child := range f.children[n] {
			if len(f.children[child]) > 0 {
				continue
			}
			if byNode[child] == nil {
				byNode[child] = &input{node: child, onlyMul: true}
				all = append(all, byNode[child])
			}
			byNode[child].addReader(n.Op())
		}
	}
	for _, in := range all {
		if in.node.Op() == nil {
			variables = append(variables, in)
		} else if err := in.check(in.node.Value()); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

func (in *input) addReader(op G.Op) {
	isMul := stockName(op) == "linAlgBinOp" && decode[productFields](op).Kind <= matrixByVector
	if known, isStock := lookup(op); isStock && (in.stockReader == "" || !isMul) {
		in.stockReader = known.name
	}
	in.onlyMul = in.onlyMul && isMul
}

// suits reports whether all of the input's readers take a value as it is.
func (in *input) suits(v G.Value) bool {
	t, isDense := v.(*tensor.Dense)
	if !isDense {
		_, isTensor := v.(tensor.Tensor)
		return !isTensor
	}
	shape := t.Shape()
	switch size := kernel.Size(shape); {
	case size == 0:
		return true
	case len(t.Raw) != size*int(t.Dtype().Size()) || t.IsMasked():
		return false
	case operand.IsRowMajor(t): // some ops also read the strides of axes of length 1
		return slices.Equal(t.Strides(), shape.CalcStrides()) && t.DataOrder() == 0 && !t.RequiresIterator()
	default: // what T leaves of a whole matrix
		return in.onlyMul && len(shape) == 2 && t.DataOrder() == tensor.Transposed && t.IsMaterializable() && !t.IsView()
	}
}

// bindCopy binds a row-major copy of a value that does not suit, if it can be copied.
func (in *input) bindCopy() {
	t, isDense := in.node.Value().(*tensor.Dense)
	if !isDense || in.suits(t) || t.IsMasked() || t.Dtype() == tensor.String || !t.IsNativelyAccessible() {
		return
	}
	if view := operand.ViewOf(t); view.Fits() && G.Let(in.node, view.Copy()) == nil {
		in.original = t
	}
}

func (in *input) bindOriginal() {
	if in.original != nil {
		_ = G.Let(in.node, in.original) // it has the copy's shape and dtype
		in.original = nil
	}
}

// check refuses a value that a stock op might misread.
func (in *input) check(v G.Value) error {
	if in.stockReader == "" || in.suits(v) {
		return nil
	}
	return errors.Errorf("the value of %s is not a plain row-major tensor, and %s would misread it; "+
		"give it a copy, such as activation.NewIdentityOp().Do makes", nameOf(in.node), in.stockReader)
}
