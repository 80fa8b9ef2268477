package engine

import (
	"slices"

	"github.com/pkg/errors"
)

// This file has the rule for all the ops of a [Parametric].
//
// Each of those ops is a derivative of y(x, p), multiplied by some factors and taken along some
// directions. Differentiating it gives more ops of the same kind:
//
//   - The upstream gradient joins the inputs. It becomes a factor if the op's result is shaped like x,
//     and a direction if the result is totals.
//   - The gradient of x is the op with all those inputs, one order higher in x.
//   - The gradients of the parameters are the totals of the op with all those inputs.
//   - The op is linear in each factor and in each direction. So the gradient of a factor is the op
//     without that factor, and the gradient of a direction is the totals without that direction.
//
// For example, take y = p·x², and its gradient op g·∂y/∂x = g·2px, which has order 1 and one factor.
// Given the upstream gradient u, the factors are g and u, and the rule returns:
//
//	dg = u·∂y/∂x          = u·2px       order 1, the factor u
//	dx = u·g·∂²y/∂x²      = u·g·2p      order 2, the factors g and u
//	dp = Σ u·g·∂²y/∂x∂p   = Σ u·g·2x    the totals of order 1, the factors g and u

// A point holds the inputs of one of a Parametric's ops, sorted by what they mean: where the derivative
// is taken, along which directions, and what multiplies it.
type point struct {
	*Parametric
	broadcast  Broadcast
	order      int
	factors    []*Value
	x          *Value
	params     []*Value
	directions []*Value
}

// pointOf sorts the inputs of o, which is the op of the derivative d.
func (f *Parametric) pointOf(o *Op, d derivative, broadcast Broadcast, inputs []*Value) point {
	broadcasts := inputs[1+d.factors:]
	p := point{
		Parametric: f, broadcast: broadcast, order: d.order, x: inputs[o.find(roleX)],
		params: broadcasts[:f.function.Params], directions: broadcasts[f.function.Params:],
	}
	for _, r := range factorRoles[:d.factors] {
		p.factors = append(p.factors, inputs[o.find(r)])
	}
	return p
}

// factorRoles are the roles of an op's first and second factor.
var factorRoles = []role{roleGrad, roleFactor}

// gradients is the rule of o, which is the op of the derivative d. It returns the gradients in the
// order of o's inputs.
func (p point) gradients(o *Op, d derivative, upstream *Value) []*Value {
	if d.results == totals {
		p.directions = append(slices.Clip(p.directions), upstream)
	} else {
		p.factors = append(slices.Clip(p.factors), upstream)
	}
	without := func(all []*Value, i int) []*Value { return slices.Delete(slices.Clone(all), i, i+1) }

	grads := make([]*Value, 1+d.factors)
	for i, r := range factorRoles[:d.factors] {
		rest := p
		rest.factors = without(p.factors, i)
		grads[o.find(r)] = rest.value(0, forEachElement)
	}
	if len(p.factors) == 3 { // An op takes at most two factors, so two are multiplied first.
		p.factors = []*Value{p.factors[0], p.factors[2].Mul(p.factors[1])}
	}
	dx, dparams := p.backward()
	grads[o.find(roleX)] = dx
	grads = append(grads, dparams...)
	for i := 0; i < d.directions; i++ {
		rest := p
		rest.directions = without(p.directions, i)
		grads = append(grads, rest.value(0, totals))
	}
	return grads
}

// backward returns the gradients of x and of each parameter.
func (p point) backward() (dx *Value, dparams []*Value) {
	dx, dparams = p.value(1, forEachElement), make([]*Value, len(p.params))
	switch {
	case len(p.params) == 0:
	case p.isBias:
		dparams[0] = total(p.broadcast, dx, p.params[0])
	default:
		all := p.value(0, totals)
		for i, param := range p.params {
			dparams[i] = all
			if all != nil && len(p.params) > 1 { // Row i of the totals belongs to parameter i.
				dparams[i] = total(SlopeAxes{}, partOps{axis: AxisNumber.Of("axis", 0), parts: len(p.params)}.take(part(i)).Of(all), param)
			}
		}
	}
	return dx, dparams
}

// value returns the op at p, with its order in x raised by further, and with the results r. It returns
// nil if that derivative is 0 everywhere.
func (p point) value(further int, r results) *Value {
	d := derivative{order: p.order + further, factors: len(p.factors), directions: len(p.directions), results: r}
	o, inParams := p.op(d, p.broadcast), d.degree()-d.order
	switch {
	// A formula's derivatives are computed on truncated Taylor series. A series has order + 1 terms, and each
	// derivative in the parameters doubles that number. Limiting the terms bounds the size of the program.
	case p.function.OnJets && inParams > 0 && (d.order+1)<<inParams > MaxOrder:
		return Failed(o.named(errors.Errorf("a derivative of order %d in x and %d in the parameters is past the limit of 4 together", d.order, inParams)))
	case d.degree() > 1 && p.program(d).IsZero():
		return nil
	case d.degree() > MaxOrder:
		return Failed(o.named(errors.Errorf("a derivative of order %d is past the limit of %d", d.degree(), MaxOrder)))
	}
	inputs := make([]*Value, 1+d.factors)
	inputs[o.find(roleX)] = p.x
	for i, factor := range p.factors {
		inputs[o.find(factorRoles[i])] = factor
	}
	return o.Of(append(append(inputs, p.params...), p.directions...)...)
}
