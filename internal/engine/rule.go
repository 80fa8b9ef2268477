package engine

import G "gorgonia.org/gorgonia"

// A Site is one use of an op that is being differentiated: its inputs, its output, and the upstream
// gradient, which is the gradient of the cost with respect to that output.
type Site struct {
	Inputs           []*Value
	Output, Upstream *Value

	// Stock is the op that is being differentiated, for the rules of Gorgonia's own ops. Those
	// rules read the op's settings from it. The rules of this package's ops do not use it.
	Stock G.Op
}

// A Rule is the derivative of an op. It returns the gradient of each input, as an expression in values. For
// example, the rule of x·y returns upstream·y and upstream·x.
//
// A gradient may have any shape that holds the right elements in row-major order. A gradient of 0 is
// nil, and trailing nils may be left out. Values are lazy, so a rule returns every gradient, whether or
// not its caller needs it.
type Rule func(s Site) []*Value

// Gradients applies the rule, and returns one entry for each input. The entry is nil if the input is not wanted
// or its gradient is 0. Otherwise it is the gradient, converted to the input's shape and dtype.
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

// rule1, rule2 and rule3 make the Rule of an op with one, two or three inputs, from a function that names them.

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

// IdentityRule is the rule of an op that copies or reshapes its first input. It passes the upstream
// gradient on unchanged.
func IdentityRule(s Site) []*Value { return []*Value{s.Upstream} }

// selfAdjoint sets the rule of an op such as Dropout, and returns the op. The op must multiply each
// element of its first input by a number that its other inputs determine. Its gradient is then the same
// op, applied to the upstream gradient.
func selfAdjoint(o *Op) *Op {
	o.rule = func(s Site) []*Value {
		return []*Value{o.Of(append([]*Value{s.Upstream.Reshape(s.Inputs[0].Type)}, s.Inputs[1:]...)...)}
	}
	return o
}
