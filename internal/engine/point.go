package engine

import (
	"slices"

	"github.com/pkg/errors"
)

// This file has the rule of a Parametric's ops.

// A point is where a Parametric's derivatives are taken, and what they are multiplied by.
type point struct {
	*Parametric
	broadcast  Broadcast
	order      int
	factors    []*Value
	x          *Value
	params     []*Value
	directions []*Value
}

func (f *Parametric) pointOf(o *Op, d derivative, broadcast Broadcast, inputs []*Value) point {
	shared := inputs[1+d.factors:]
	p := point{
		Parametric: f, broadcast: broadcast, order: d.order, x: inputs[o.find(roleX)],
		params: shared[:f.function.Params], directions: shared[f.function.Params:],
	}
	for _, r := range factorRoles[:d.factors] {
		p.factors = append(p.factors, inputs[o.find(r)])
	}
	return p
}

var factorRoles = []role{roleGrad, roleFactor}

// gradients is the rule of a derivative's op. The seed becomes one more factor or direction. The op is
// linear in each of those, so the gradient of one is the derivative that lacks it.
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
	if len(p.factors) == 3 {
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
			if all != nil && len(p.params) > 1 { // the totals then are the rows of a matrix
				dparams[i] = total(SlopeAxes{}, partOps{axis: AxisNumber.Of("axis", 0), parts: len(p.params)}.take(part(i)).Of(all), param)
			}
		}
	}
	return dx, dparams
}

// value returns a derivative that is some orders further in x, or nil if that is 0.
func (p point) value(further int, r results) *Value {
	d := derivative{order: p.order + further, factors: len(p.factors), directions: len(p.directions), results: r}
	o, inParams := p.op(d, p.broadcast), d.degree()-d.order
	switch {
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
