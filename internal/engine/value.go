package engine

import (
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A value is an expression in a derivative: a given input, or an op of other values.
// Writing one down does no work, so a gradient that nobody wants costs nothing.
//
// An [evaluator] makes it a node for the tape machine, or a tensor for the Lisp
// machine. Both machines use the same derivatives, so they cannot disagree.
type value struct {
	op     *Definition
	inputs arguments
	wanted bool // for a given input: its gradient is asked for

	node   *G.Node
	tensor G.Value
	shape  tensor.Shape // that the tensor is taken to have
	err    error        // why there is no such derivative
}

// heldBy returns a value of n, in n's shape if the two differ only in axes of length 1.
func heldBy(n *G.Node, v G.Value) *value {
	if v != nil && !sameShape(v.Shape(), n.Shape()) {
		return &value{tensor: v, shape: v.Shape(), wanted: true}
	}
	return &value{tensor: v, shape: n.Shape(), wanted: true}
}

// arguments hold a value for each input that an op has.
type arguments struct {
	X, Y, Grad, Factor, Target, Classes, Mask, Partner *value
	Shared                                             []*value

	// Output is also given to a derivative, if nothing will write over it.
	Output *value
}

func (in *arguments) at(i *input) **value {
	if i.role == roleShared {
		return &in.Shared[i.index]
	}
	return [roles]**value{
		roleX: &in.X, roleY: &in.Y, roleGrad: &in.Grad, roleFactor: &in.Factor,
		roleTarget: &in.Target, roleClasses: &in.Classes, roleMask: &in.Mask, roleOutput: &in.Output, rolePartner: &in.Partner,
	}[i.role]
}

// withGrad returns the same arguments, with another Grad.
func (in arguments) withGrad(grad *value) arguments {
	in.Grad = grad
	return in
}

// gradients hold the gradient of each of an op's arguments. A nil one is 0.
type gradients struct {
	DX, DY, DGrad, DFactor, DTarget *value
	DShared                         []*value
}

func (g gradients) of(i *input) *value {
	if i.role == roleShared && g.DShared != nil {
		return g.DShared[i.index]
	}
	return [roles]*value{roleX: g.DX, roleY: g.DY, roleGrad: g.DGrad, roleFactor: g.DFactor, roleTarget: g.DTarget}[i.role]
}

// of returns the op's result. It ignores the arguments for which it has no role.
func (d *Definition) of(in arguments) *value { return &value{op: d, inputs: in} }

// An evaluator works values out, each once. After an error it does nothing more.
type evaluator struct {
	// compute sets the node or the tensor of v, whose inputs have theirs.
	compute func(v *value, inputs []*value) error
	err     error
}

// addingNodes returns the evaluator for the tape machine.
func addingNodes(owned Owned) evaluator {
	return evaluator{compute: func(v *value, inputs []*value) (err error) {
		nodes := make(G.Nodes, len(inputs))
		for i, in := range inputs {
			nodes[i] = in.node
		}
		v.node, err = owned.Apply(v.op, nodes...)
		return err
	}}
}

// computingAtOnce returns the evaluator for the Lisp machine.
func computingAtOnce() evaluator {
	return evaluator{compute: func(v *value, inputs []*value) (err error) {
		tensors, shapes := make([]G.Value, len(inputs)), make([]tensor.Shape, len(inputs))
		for i, in := range inputs {
			tensors[i], shapes[i] = in.tensor, in.shape
		}
		if v.tensor, err = v.op.builtFor(shapes).Do(tensors...); err == nil {
			v.shape = v.tensor.Shape()
		}
		return err
	}}
}

// evaluate works v out, and returns it.
func (e *evaluator) evaluate(v *value) *value {
	if e.err == nil {
		e.err = v.err
	}
	if e.err != nil || v.op == nil || v.node != nil || v.tensor != nil {
		return v
	}
	inputs := make([]*value, len(v.op.inputs))
	for i := range inputs {
		inputs[i] = e.evaluate(*v.inputs.at(&v.op.inputs[i]))
	}
	if e.err == nil {
		e.err = e.compute(v, inputs)
	}
	return v
}
