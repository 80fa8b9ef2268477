package engine

import G "gorgonia.org/gorgonia"

// A Site is one use of an op, with the gradient of its result.
type Site struct {
	Inputs           []*Value
	Output, Upstream *Value

	// Stock is the op that is being differentiated, for the rules of Gorgonia's own ops. Those
	// rules read the op's settings from it. The rules of this package's ops do not use it.
	Stock G.Op
}

// A Rule returns the gradient of each input, in any shape that has the right elements. A
// gradient of 0 is nil, and the last ones may be left out.
type Rule func(s Site) []*Value

// Gradients returns that of each wanted input, with that input's type. The others are nil, and so is a gradient of 0.
func (r Rule) Gradients(s Site, wanted []bool) []*Value {
	grads := make([]*Value, len(s.Inputs))
	if r == nil {
		return grads
	}
	for i, grad := range r(s) {
		if grad != nil && wanted[i] {
			grads[i] = grad.Reshape(s.Inputs[i].Type)
		}
	}
	return grads
}

// These let a rule name its op's inputs.

func rule1(f func(upstream, a *Value) (da *Value)) Rule {
	return func(s Site) []*Value { return []*Value{f(s.Upstream, s.Inputs[0])} }
}

func rule2(f func(upstream, a, b *Value) (da, db *Value)) Rule {
	return func(s Site) []*Value {
		da, db := f(s.Upstream, s.Inputs[0], s.Inputs[1])
		return []*Value{da, db}
	}
}

func rule3(f func(upstream, a, b, c *Value) (da, db, dc *Value)) Rule {
	return func(s Site) []*Value {
		da, db, dc := f(s.Upstream, s.Inputs[0], s.Inputs[1], s.Inputs[2])
		return []*Value{da, db, dc}
	}
}

// IdentityRule is that of an op that keeps the elements of its first input, and their order.
func IdentityRule(s Site) []*Value { return []*Value{s.Upstream} }

// selfAdjoint gives an op its rule, and returns it. The op multiplies each element of its
// first input by a number that its other inputs choose, so its gradient is the same op.
func selfAdjoint(o *Op) *Op {
	o.rule = func(s Site) []*Value {
		return []*Value{o.Of(append([]*Value{s.Upstream.Reshape(s.Inputs[0].Type)}, s.Inputs[1:]...)...)}
	}
	return o
}
