package onnxops

import (
	"fmt"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// An operator implements gonnx's interface. gonnx asks for a new one each time that it
// runs a node, so all that lasts is in the node's step.
type operator struct {
	name     string
	steps    map[*onnx.NodeProto]*step
	previous getter

	node *onnx.NodeProto
	step *step
}

var _ ops.Operator = (*operator)(nil)

func (o *operator) String() string { return describe(o.name, o.node) }

// describe names a node, by its output if it has no name of its own.
func describe(op string, node *onnx.NodeProto) string {
	switch {
	case node.GetName() != "":
		return fmt.Sprintf("%s node %q", op, node.GetName())
	case len(node.GetOutput()) > 0:
		return fmt.Sprintf("%s node with output %q", op, node.GetOutput()[0])
	default:
		return op + " node"
	}
}

// blame names the node in err, unless that is nil.
func (o *operator) blame(err error) error {
	if err == nil {
		return nil
	}
	return errors.WithMessage(err, "onnxops: "+o.String())
}

func (o *operator) GetMinInputs() int { return schemaOf(o.name).leastInputs() }
func (o *operator) GetMaxInputs() int { return schemaOf(o.name).mostInputs(len(o.node.GetInput())) }

func (o *operator) GetInputTypeConstraints() [][]tensor.Dtype {
	constraints := make([][]tensor.Dtype, o.GetMaxInputs())
	for i := range constraints {
		constraints[i] = slices.Clone(ops.AllTypes)
		if set := schemaOf(o.name).dtypesOf(i); set.dtypes != nil {
			constraints[i] = slices.Clone(set.dtypes)
		}
	}
	return constraints
}

// Init finds the node's step, and reports what is wrong with its attributes.
func (o *operator) Init(node *onnx.NodeProto) error {
	if o.node, o.step = node, o.steps[node]; o.step == nil {
		o.step = newStep(schemaOf(o.name), node)
	}
	return o.blame(o.step.err)
}

// ValidateInputs leaves the work to Apply.
func (o *operator) ValidateInputs(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	return inputs, nil
}

// Apply returns results that share no memory with the inputs.
func (o *operator) Apply(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	if o.step == nil {
		o.step = newStep(schemaOf(o.name), nil)
	}
	c, err := o.step.callOn(inputs)
	if err != nil {
		return nil, o.blame(err)
	}
	if err := c.checkDtypes(); err != nil {
		outputs, err := o.delegate(inputs, err)
		return outputs, o.blame(err)
	}
	outputs, err := c.run()
	return outputs, o.blame(err)
}

// delegate is for a dtype that our operator lacks. Without one of the user's, it returns that error.
func (o *operator) delegate(inputs []tensor.Tensor, lack error) (outputs []tensor.Tensor, err error) {
	other := o.previous.usersOwn(o.name)
	if other == nil {
		return nil, lack
	}
	if err = other.Init(o.node); err != nil {
		return nil, err
	}
	if inputs, err = other.ValidateInputs(inputs); err != nil {
		return nil, err
	}
	return other.Apply(inputs)
}
