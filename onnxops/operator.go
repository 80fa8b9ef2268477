package onnxops

import (
	"fmt"
	"maps"
	"slices"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/pkg/errors"
	"google.golang.org/protobuf/proto"
	"gorgonia.org/tensor"
)

// An operator implements gonnx's interface from a schema. gonnx asks for a new one
// each time that it runs a node.
type operator struct {
	schema
	node       *onnx.NodeProto
	name       string
	attributes attributes
	previous   gonnx.OpGetter // for the dtypes that we lack
}

var floats = []tensor.Dtype{tensor.Float32, tensor.Float64}

func newOperator(name string, s schema, previous gonnx.OpGetter) *operator {
	return &operator{schema: s, name: name, attributes: s.defaults, previous: previous}
}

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
func blame(op string, node *onnx.NodeProto, err error) error {
	if err == nil {
		return nil
	}
	return errors.WithMessage(err, "onnxops: "+describe(op, node))
}

func (o *operator) blame(err error) error { return blame(o.name, o.node, err) }

func (o *operator) GetMinInputs() int { return len(o.inputs) - o.optional }
func (o *operator) GetMaxInputs() int { return len(o.inputs) }

func (o *operator) GetInputTypeConstraints() [][]tensor.Dtype {
	if other, err := o.previous(o.name); err == nil && o.anyDtype == nil {
		return other.GetInputTypeConstraints() // gonnx's own all take both floats
	}
	constraints := make([][]tensor.Dtype, len(o.inputs))
	for i := range constraints {
		constraints[i] = slices.Clone(floats)
		if o.anyDtype != nil {
			constraints[i] = slices.Clone(ops.AllTypes)
		}
	}
	return constraints
}

// Init reads the node's attributes, and checks them.
func (o *operator) Init(node *onnx.NodeProto) error { return o.blame(o.read(node)) }

func (o *operator) read(node *onnx.NodeProto) error {
	o.node, o.attributes = node, maps.Clone(o.defaults)
	seen := map[string]bool{}
	for _, a := range node.GetAttribute() {
		name := a.GetName()
		switch _, known := o.defaults[name]; {
		case !known:
			return errors.Errorf("unknown attribute %q", name)
		case seen[name]:
			return errors.Errorf("attribute %q is given twice", name)
		case !hasType(a, o.defaults[name].GetType()):
			return errors.Errorf("attribute %q has type %v, want %v", name, a.GetType(), o.defaults[name].GetType())
		}
		o.attributes[name], seen[name] = a, true
	}
	if o.check != nil {
		return o.check(o.attributes)
	}
	if len(seen) == 0 || o.defaults["axis"] != nil { // only the input can tell a bad axis
		return nil
	}
	// An op reports a bad parameter on its first use.
	_, err := o.compute(o.attributes, []tensor.Tensor{tensor.New(tensor.FromScalar(float32(0)))})
	return err
}

// hasType also accepts a lone value with no type, as nodes built in Go often have.
func hasType(a *onnx.AttributeProto, want onnx.AttributeProto_AttributeType) bool {
	lone := &onnx.AttributeProto{Name: a.GetName()}
	switch want {
	case onnx.AttributeProto_FLOAT:
		lone.F = a.GetF()
	case onnx.AttributeProto_INT:
		lone.I = a.GetI()
	case onnx.AttributeProto_INTS:
		lone.Ints = a.GetInts()
	default:
		lone.S = a.GetS()
	}
	return a.GetType() == want || proto.Equal(a, lone)
}

// ValidateInputs returns the inputs, with nil for each that is left out.
func (o *operator) ValidateInputs(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	if len(inputs) > len(o.inputs) {
		return nil, o.blame(errors.Errorf("got %d inputs, want at most %d", len(inputs), len(o.inputs)))
	}
	all := make([]tensor.Tensor, len(o.inputs))
	copy(all, inputs)
	for i, t := range all {
		err := checkInput(t)
		switch {
		case t == nil && i >= o.GetMinInputs():
		case err != nil:
			return nil, o.blame(errors.Errorf("input %s %v", o.inputs[i], err))
		case o.anyDtype == nil && t.Dtype() != all[0].Dtype():
			return nil, o.blame(errors.Errorf("input %s has dtype %v, want %v like %s", o.inputs[i], t.Dtype(), all[0].Dtype(), o.inputs[0]))
		}
	}
	return all, nil
}

// checkInput returns a predicate for the input's name.
func checkInput(t tensor.Tensor) error {
	dense, isDense := t.(*tensor.Dense)
	switch {
	case t == nil || isDense && dense == nil:
		return errors.New("is missing")
	case !isDense:
		return errors.Errorf("is a %T, want a *tensor.Dense", t)
	case dense.Dtype() == tensor.String || len(dense.Mask()) > 0:
		return errors.New("is masked or holds strings, want plain numbers")
	default:
		return nil
	}
}

// Apply returns the results in new tensors.
func (o *operator) Apply(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	inputs, err := o.ValidateInputs(inputs)
	if err != nil {
		return nil, err
	}
	if o.anyDtype != nil {
		outputs, err := o.anyDtype(call{attributes: o.attributes, inputs: inputs, outputs: len(o.node.GetOutput())})
		return outputs, o.blame(err)
	}
	if !slices.Contains(floats, inputs[0].Dtype()) {
		outputs, err := o.delegate(inputs)
		return outputs, o.blame(err)
	}
	y, err := o.compute(o.attributes, inputs)
	if err != nil {
		return nil, o.blame(err)
	}
	return []tensor.Tensor{y.(*tensor.Dense)}, nil
}

func (o *operator) delegate(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	other, err := o.previous(o.name)
	if err != nil {
		return nil, errors.Errorf("input %s has dtype %v, want float32 or float64", o.inputs[0], inputs[0].Dtype())
	}
	g := &guard{Operator: other, name: o.name}
	if err := g.read(o.node); err != nil {
		return nil, err
	}
	return g.compute(inputs)
}

var _ ops.Operator = (*operator)(nil)
