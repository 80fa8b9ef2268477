package engine

import (
	"slices"

	"github.com/pkg/errors"
)

// This file has the derivatives of a family's members.

// A product is the inputs of a member, before its kind is chosen.
type product struct {
	*Family
	rule        *Sharing
	order       int
	x           *value
	multipliers []*value // any number
	shared      []*value // the parameters, and then the directions
}

// derive makes the seed one more multiplier or direction. The op is linear in each of those, so the
// gradient of one is the member that lacks it.
func (f *Family) derive(m member, rule *Sharing, in arguments, seed *value) (grads gradients) {
	p := product{Family: f, rule: rule, order: m.order, x: in.X, multipliers: []*value{in.Grad, in.Factor}[:m.multipliers], shared: in.Shared}
	if m.totals {
		p.shared = append(slices.Clip(p.shared), seed)
	} else {
		p.multipliers = append(p.multipliers, seed)
	}
	without := func(all []*value, i int) []*value { return slices.Delete(slices.Clone(all), i, i+1) }
	for i, grad := range []**value{&grads.DGrad, &grads.DFactor}[:m.multipliers] {
		rest := p
		rest.multipliers = without(p.multipliers, i)
		*grad = rest.result(rest.member(0, false))
	}

	params := in.Shared[:f.function.Params]
	learns := slices.ContainsFunc(params, func(v *value) bool { return v.wanted })
	if in.X.wanted || learns && f.shifts {
		grads.DX = p.result(p.member(1, false))
	}
	var totals *value
	switch together := in.Output != nil && in.X.wanted; { // which is so under Grad
	case !learns:
	case f.shifts && !together:
		totals = rule.gradient(in, grads.DX)[0]
	case together:
		grads.DX, totals = p.inOnePass(grads.DX, p.result(p.member(0, true)))
	default:
		totals = p.result(p.member(0, true))
	}
	grads.DShared = apart(totals, params)

	for i := len(params); i < len(in.Shared); i++ {
		rest := p
		rest.shared = without(p.shared, i)
		grads.DShared = append(grads.DShared, rest.result(rest.member(0, true)))
	}
	return grads
}

func (p product) member(further int, totals bool) member {
	return member{order: p.order + further, multipliers: min(len(p.multipliers), 2), directions: len(p.shared) - p.function.Params, totals: totals}
}

// result returns that of a member, or nil if it is 0.
func (p product) result(m member) *value {
	in := arguments{X: p.x, Shared: p.shared}
	switch all := p.multipliers; len(all) {
	case 1:
		in.Grad = all[0]
	case 2:
		in.Grad, in.Factor = all[0], all[1]
	case 3:
		in.Grad, in.Factor = all[0], all[2].times(all[1])
	}
	d, inParams := p.define(m, p.rule), m.degree()-m.order
	switch {
	case p.function.OnJets && inParams > 0 && (m.order+1)<<inParams > MaxOrder:
		return &value{err: d.named(errors.Errorf("a derivative of order %d in x and %d in the parameters is past the limit of 4 together", m.order, inParams))}
	case m.degree() > 1 && p.program(m).IsZero():
		return nil
	case m.degree() > MaxOrder:
		return &value{err: d.named(errors.Errorf("a derivative of order %d is past the limit of %d", m.degree(), MaxOrder))}
	default:
		return d.of(in)
	}
}

// apart returns each parameter's gradient. Of several, the totals are the rows of a matrix.
func apart(totals *value, params []*value) []*value {
	grads := make([]*value, len(params))
	for i := 0; i < len(grads) && totals != nil; i++ {
		grads[i] = totals
		if len(params) > 1 {
			row := partOps{axis: AxisNumber.Of("axis", 0), parts: len(params)}.take(part(i)).of(arguments{X: totals})
			grads[i] = SharedAxes(nil).total(row, params[i])
		}
	}
	return grads
}

// inOnePass returns dx and the totals as nodes that read x once between them.
//
// A node has but one value, so it takes three. The first only makes room for the totals. The second
// computes dx, and fills that room as it goes. The third waits for both, and passes the totals on.
// Each keeps the derivative of what it stands for. Only Grad's own nodes can be trusted not to read the first.
func (p product) inOnePass(dx, totals *value) (*value, *value) {
	if dx == nil || totals == nil || dx.err != nil || totals.err != nil {
		return dx, totals
	}
	m := p.member(0, true)
	m.fused = true
	totals.op.params, totals.op.runner = totals.op.params+" to come", promising{}
	dx.op.params, dx.op.runner = dx.op.params+" with totals", fused{program: p.program(m), rows: p.function.Params}
	dx.op.inputs, dx.inputs.Partner = append(dx.op.inputs, inputPartner), totals
	return dx, await.of(arguments{Partner: dx, X: totals})
}

var inputPartner = input{name: "the other gradient", role: rolePartner, form: anyShape, fixed: true}

// await has its partner first, since [AddNode] may put an early copy in the place of a first input.
var await = &Definition{
	label: label{name: "Await"}, inputs: []input{inputPartner, inputX}, runner: mapping{program: Copy.program()},
	derive: func(_ arguments, seed *value) gradients { return gradients{DX: seed} },
}
