package onnxops

import (
	"fmt"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// An operator adapts a step to gonnx's interface. gonnx asks for a new operator each time that it
// runs a node, and then calls Init, ValidateInputs and Apply. So anything that must outlast one run
// is kept in the node's step.
type operator struct {
	name     string
	steps    map[*onnx.NodeProto]*step
	previous getter

	// Init sets these.
	node *onnx.NodeProto
	step *step
}

var _ ops.Operator = (*operator)(nil)

func (o *operator) String() string { return describe(o.name, o.node) }

// describe names a node for an error message. A node that has no name is identified by its first
// output.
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

// withNodeName puts the node's name in front of err. It returns nil for a nil err.
func (o *operator) withNodeName(err error) error {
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

// Init finds the node's step, or makes one for a node that was not in the graph at Install. It
// returns any error in the node's attributes.
func (o *operator) Init(node *onnx.NodeProto) error {
	if o.node, o.step = node, o.steps[node]; o.step == nil {
		o.step = newStep(schemaOf(o.name), node)
	}
	return o.withNodeName(o.step.err)
}

// ValidateInputs returns the inputs unchanged, because Apply checks them.
func (o *operator) ValidateInputs(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	return inputs, nil
}

// Apply checks the inputs and computes the node. The results never alias the inputs.
func (o *operator) Apply(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	if o.step == nil {
		o.step = newStep(schemaOf(o.name), nil)
	}
	c, err := o.step.callOn(inputs)
	if err != nil {
		return nil, o.withNodeName(err)
	}
	if err := c.checkDtypes(); err != nil {
		outputs, err := o.delegate(inputs, err)
		return outputs, o.withNodeName(err)
	}
	outputs, err := c.run()
	return outputs, o.withNodeName(err)
}

// delegate runs the user's operator of the same name, for inputs whose dtype ours does not take. If
// the user has supplied none, it returns dtypeErr.
func (o *operator) delegate(inputs []tensor.Tensor, dtypeErr error) (outputs []tensor.Tensor, err error) {
	other := o.previous.userOperator(o.name)
	if other == nil {
		return nil, dtypeErr
	}
	if err = other.Init(o.node); err != nil {
		return nil, err
	}
	if inputs, err = other.ValidateInputs(inputs); err != nil {
		return nil, err
	}
	return other.Apply(inputs)
}
