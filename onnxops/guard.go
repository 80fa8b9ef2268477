package onnxops

import (
	"reflect"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/advancedclimatesystems/gonnx/ops/opset13"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// A guard stands around one of gonnx's own operators. Those panic on some inputs, misread
// views, and reshape what they are given, which may be a weight that other runs share. So
// the operator gets plain copies, and its panics become errors that name the node.
type guard struct {
	ops.Operator
	mend
	name string
	node *onnx.NodeProto
}

// A mend keeps an operator from what it would get wrong. Either field may be nil.
type mend struct {
	// adapt checks a node, and returns the one that gonnx is to see.
	adapt func(node *onnx.NodeProto) (*onnx.NodeProto, error)

	// around checks the inputs, calls gonnx, and corrects its results.
	around func(node *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error)
}

type applier func(inputs ...tensor.Tensor) ([]tensor.Tensor, error)

// guarded returns any other package's operator as it is.
func guarded(name string, op ops.Operator) ops.Operator {
	if reflect.Indirect(reflect.ValueOf(op)).Type().PkgPath() != reflect.TypeOf(opset13.Add{}).PkgPath() {
		return op
	}
	return &guard{Operator: op, mend: mends[name], name: name}
}

// unpanicked calls f, and turns its panic into an error.
func unpanicked(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = errors.Errorf("gonnx cannot compute it: %v", p)
		}
	}()
	return f()
}

func (g *guard) Init(node *onnx.NodeProto) error { return blame(g.name, node, g.read(node)) }

func (g *guard) read(node *onnx.NodeProto) (err error) {
	g.node = node
	if g.adapt != nil {
		if node, err = g.adapt(node); err != nil {
			return err
		}
	}
	return unpanicked(func() error { return g.Operator.Init(node) })
}

// ValidateInputs leaves the work to Apply, which has the copies.
func (g *guard) ValidateInputs(inputs []tensor.Tensor) ([]tensor.Tensor, error) { return inputs, nil }

func (g *guard) Apply(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	outputs, err := g.compute(inputs)
	return outputs, blame(g.name, g.node, err)
}

func (g *guard) compute(inputs []tensor.Tensor) (outputs []tensor.Tensor, err error) {
	inputs = slices.Clone(inputs)
	err = unpanicked(func() error {
		for i, t := range inputs {
			if t == nil {
				continue
			}
			if err := checkInput(t); err != nil {
				return errors.Errorf("input %d %v", i, err)
			}
			if size(t.Shape()) == 0 && g.name != "Shape" {
				return errors.Errorf("input %d has shape %v, and gonnx has no empty tensors", i, t.Shape())
			}
		}
		if inputs, err = g.Operator.ValidateInputs(inputs); err != nil {
			return err
		}
		if g.around == nil {
			outputs, err = g.gonnx(inputs...)
		} else {
			outputs, err = g.around(g.node, inputs, g.gonnx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// gonnx copies the results too, since a Constant's has the memory of its attribute.
func (g *guard) gonnx(inputs ...tensor.Tensor) ([]tensor.Tensor, error) {
	outputs, err := g.Operator.Apply(copiesOf(inputs))
	if err != nil {
		return nil, err
	}
	for _, y := range outputs {
		if y == nil {
			return nil, errors.New("gonnx gives no result")
		}
		if err := checkSize(y.Shape()); err != nil { // its Reshape takes negative lengths
			return nil, err
		}
	}
	return copiesOf(outputs), nil
}

func copiesOf(tensors []tensor.Tensor) []tensor.Tensor {
	copies := make([]tensor.Tensor, len(tensors))
	for i, t := range tensors {
		if t != nil {
			copies[i] = plain(t)
		}
	}
	return copies
}

// attribute returns the node's own of that name, or nil.
func attribute(node *onnx.NodeProto, name string) *onnx.AttributeProto {
	for _, a := range node.GetAttribute() {
		if a.GetName() == name {
			return a
		}
	}
	return nil
}
