package engine

import (
	"slices"

	"github.com/pkg/errors"
)

// This file has the rule for all the ops of a [Parametric].
//
// Each of those ops is a derivative of y(x, p), and a [derivative] says which. Besides x and the
// parameters p, the op may take two kinds of input:
//
//   - A factor is shaped like x, and multiplies each element of the derivative.
//   - A direction has a number for each element of each parameter. The op takes the directional
//     derivative in p along it.
//
// The op returns either a number for each element of x, or [totals]. An op that returns totals
// differentiates once more in p, and sums over the elements of x, so its result is shaped like a direction.
//
// Differentiating such an op gives more ops of the same kind:
//
//   - The upstream gradient has the shape of the result, and becomes one more input. So it is a factor
//     if the op returns a number for each element, and a direction if the op returns totals.
//   - The gradient of x is the op that takes all those inputs, and is one order higher in x.
//   - The gradients of the parameters are the op that takes all those inputs, and returns totals.
//   - The op is linear in each factor and in each direction. So the gradient of a factor is the op
//     without that factor. The gradient of a direction is the op without that direction, returning totals.
//
// For example, take y = p·x², and its gradient op g·∂y/∂x = g·2px, which has order 1 and one factor.
// Given the upstream gradient u, the factors are g and u, and the rule returns:
//
//	dg = u·∂y/∂x          = u·2px       order 1, the factor u
//	dx = u·g·∂²y/∂x²      = u·g·2p      order 2, the factors g and u
//	dp = Σ u·g·∂²y/∂x∂p   = Σ u·g·2x    order 1, the factors g and u, totals

// A point says where a derivative of a Parametric is taken: at which x and parameters, to which order in
// x, along which directions, and multiplied by which factors. It holds the inputs of an op, grouped by
// meaning, so that the rule can add or remove one and then ask for the op that takes the rest.
type point struct {
	*Parametric
	broadcast  Broadcast
	order      int
	factors    []*Value
	x          *Value
	params     []*Value
	directions []*Value
}

// pointOf groups the inputs of o, which is the op of the derivative d.
func (f *Parametric) pointOf(o *Op, d derivative, broadcast Broadcast, inputs []*Value) point {
	broadcasts := inputs[1+d.factors:]
	at := point{
		Parametric: f, broadcast: broadcast, order: d.order, x: inputs[o.find(roleX)],
		params: broadcasts[:f.function.Params], directions: broadcasts[f.function.Params:],
	}
	for _, r := range factorRoles[:d.factors] {
		at.factors = append(at.factors, inputs[o.find(r)])
	}
	return at
}

// factorRoles are the roles of a point's first and second factor. That is not their order among the op's
// inputs, where the second factor comes first.
var factorRoles = []role{roleGrad, roleFactor}

// gradients returns the gradient of each input of o, in the order of those inputs. o is the op of the
// derivative d, and the point holds its inputs.
func (at point) gradients(o *Op, d derivative, upstream *Value) []*Value {
	if d.results == totals {
		at.directions = append(slices.Clip(at.directions), upstream)
	} else {
		at.factors = append(slices.Clip(at.factors), upstream)
	}
	without := func(all []*Value, i int) []*Value { return slices.Delete(slices.Clone(all), i, i+1) }

	grads := make([]*Value, 1+d.factors)
	for i, r := range factorRoles[:d.factors] {
		rest := at
		rest.factors = without(at.factors, i)
		grads[o.find(r)] = rest.apply(0, forEachElement)
	}
	if len(at.factors) == 3 { // An op takes at most two factors, so two are multiplied first.
		at.factors = []*Value{at.factors[0], at.factors[2].Mul(at.factors[1])}
	}
	dx, dparams := at.variableGradients()
	grads[o.find(roleX)] = dx
	grads = append(grads, dparams...)
	for i := 0; i < d.directions; i++ {
		rest := at
		rest.directions = without(at.directions, i)
		grads = append(grads, rest.apply(0, totals))
	}
	return grads
}

// variableGradients returns the gradients of x and of each parameter. The point must already include the
// upstream gradient.
func (at point) variableGradients() (dx *Value, dparams []*Value) {
	dx, dparams = at.apply(1, forEachElement), make([]*Value, len(at.params))
	switch {
	case len(at.params) == 0:
	case at.isBias:
		dparams[0] = total(at.broadcast, dx, at.params[0])
	default:
		all := at.apply(0, totals)
		for i, param := range at.params {
			dparams[i] = all
			if all != nil && len(at.params) > 1 {
				// Row i of the totals belongs to parameter i. total gives the row the parameter's shape
				// and dtype, and adds the row up if the parameter is a single number. To SlopeAxes, the
				// row is a batch of one sample.
				dparams[i] = total(SlopeAxes{}, partOps{axis: AxisNumber.Of("axis", 0), parts: len(at.params)}.take(part(i)).Of(all), param)
			}
		}
	}
	return dx, dparams
}

// apply finds the op that takes the point's inputs, and returns its result. The op's order in x is the
// point's order plus extraOrder, and r says what it returns. apply returns nil if that derivative is 0
// everywhere.
func (at point) apply(extraOrder int, r results) *Value {
	d := derivative{order: at.order + extraOrder, factors: len(at.factors), directions: len(at.directions), results: r}
	o, inParams := at.op(d, at.broadcast), d.degree()-d.order
	switch {
	// A formula's derivatives are computed on jets. A jet has order + 1 entries, and each derivative in the
	// parameters doubles that number. Allowing MaxOrder entries bounds the size of the program. That admits
	// every derivative of degree 4 or less, which is the limit that the error names, and a few higher ones.
	case at.function.OnJets && inParams > 0 && (d.order+1)<<inParams > MaxOrder:
		return Failed(o.named(errors.Errorf("a derivative of order %d in x and %d in the parameters is past the limit of 4 together", d.order, inParams)))
	case d.degree() > 1 && at.program(d).IsZero():
		return nil
	case d.degree() > MaxOrder:
		return Failed(o.named(errors.Errorf("a derivative of order %d is past the limit of %d", d.degree(), MaxOrder)))
	}
	inputs := make([]*Value, 1+d.factors)
	inputs[o.find(roleX)] = at.x
	for i, factor := range at.factors {
		inputs[o.find(factorRoles[i])] = factor
	}
	return o.Of(append(append(inputs, at.params...), at.directions...)...)
}
