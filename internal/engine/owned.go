package engine

import (
	"slices"

	G "gorgonia.org/gorgonia"
)

// Owned is the nodes that one call of Grad has made from its seed. No user holds one, and each
// has memory of its own, so the op that reads one last may write over it. Which op that is, only a
// machine's compiler knows: a later cost may read the node too.
//
// The nil Owned is for any other gradient, and takes no node in.
type Owned map[*G.Node]bool

// Claim takes n in, if any of its inputs is owned.
func (o Owned) Claim(n *G.Node, inputs G.Nodes) {
	if slices.ContainsFunc(inputs, func(in *G.Node) bool { return o[in] }) {
		o[n] = true
	}
}

// Apply adds a node of d, which offers to write over an input that is owned and like its result.
func (o Owned) Apply(d *Definition, inputs ...*G.Node) (*G.Node, error) {
	d = d.On(inputs...)
	var op G.Op = d
	if d.result == likeX && d.derive != nil && len(inputs) == len(d.inputs) {
		for i := len(inputs) - 1; i >= 0; i-- {
			if o[inputs[i]] && d.inputs[i].form == likeX && sameType(inputs[i], inputs[d.find(roleX)]) {
				op = overwriting{Definition: d, input: i}
			}
		}
	}
	n, err := d.ApplyAs(op, inputs...)
	if err == nil {
		o.Claim(n, inputs)
	}
	return n, err
}

// An overwriting is an op that a tape machine calls with one of its inputs for the output, if nothing will read that again.
type overwriting struct {
	*Definition
	input int
}

func (overwriting) ReturnsPtr() bool       { return true }
func (o overwriting) OverwritesInput() int { return o.input }
