package engine

import G "gorgonia.org/gorgonia"

// A value is an expression in a derivative: a given input, or an op of other values.
// Writing one down does no work, so a gradient that nobody wants costs nothing.
//
// An [evaluator] makes it a node for the tape machine, or a tensor for the Lisp
// machine. Both machines use the same derivatives, so they cannot disagree.
type value struct {
	op     *Definition
	inputs arguments

	node   *G.Node
	tensor G.Value
	err    error // why there is no such derivative
}

// arguments hold a value for each role that an op has.
type arguments struct{ X, Y, Grad, Factor, Target, Shared, Classes, Mask *value }

func (in *arguments) at(r role) **value {
	return [roles]**value{
		roleX: &in.X, roleY: &in.Y, roleGrad: &in.Grad, roleFactor: &in.Factor,
		roleTarget: &in.Target, roleShared: &in.Shared, roleClasses: &in.Classes, roleMask: &in.Mask,
	}[r]
}

// withGrad returns the same arguments, with another Grad.
func (in arguments) withGrad(grad *value) arguments {
	in.Grad = grad
	return in
}

// gradients hold the gradient of each of an op's arguments. A nil one is 0.
type gradients struct{ DX, DY, DGrad, DFactor, DTarget, DShared *value }

func (g gradients) of(r role) *value {
	return [roles]*value{
		roleX: g.DX, roleY: g.DY, roleGrad: g.DGrad, roleFactor: g.DFactor,
		roleTarget: g.DTarget, roleShared: g.DShared,
	}[r]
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
func addingNodes() evaluator {
	return evaluator{compute: func(v *value, inputs []*value) (err error) {
		nodes := make(G.Nodes, len(inputs))
		for i, in := range inputs {
			nodes[i] = in.node
		}
		v.node, err = v.op.Apply(nodes...)
		return err
	}}
}

// computingAtOnce returns the evaluator for the Lisp machine.
func computingAtOnce() evaluator {
	return evaluator{compute: func(v *value, inputs []*value) (err error) {
		tensors := make([]G.Value, len(inputs))
		for i, in := range inputs {
			tensors[i] = in.tensor
		}
		v.tensor, err = v.op.Do(tensors...)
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
	for i, in := range v.op.inputs {
		inputs[i] = e.evaluate(*v.inputs.at(in.role))
	}
	if e.err == nil {
		e.err = e.compute(v, inputs)
	}
	return v
}
