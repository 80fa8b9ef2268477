package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

// MaxOrder is the highest derivative of a function that has more than polynomials do.
const MaxOrder = 16

// A family is the ops that serve every order of one elementwise function of x and of some
// parameters, such as a slope or a bias. The derivatives of a member are members.
type family struct {
	*Description
	function calculus.Parametric
	noun     string // for the parameters, in the names of ops

	// shifts says that the parameter is added to x, so that its gradient is the total of x's.
	shifts bool

	mu       sync.Mutex
	programs map[member]*kernel.Map
}

// A member is a derivative of a family's function, times up to two inputs like x. Its
// inputs are those multipliers, x, the parameters and then the directions.
type member struct {
	order       int // in x
	multipliers int // Grad, and then Factor
	directions  int

	// totals says that the result is a further derivative, in each parameter, summed for each of that
	// parameter's values. The seed of such a result is a direction.
	totals bool
}

// degree returns the order in all the variables together.
func (m member) degree() int {
	if m.totals {
		return m.order + m.directions + 1
	}
	return m.order + m.directions
}

func (f *family) program(m member) *kernel.Map {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.programs == nil {
		f.programs = map[member]*kernel.Map{}
	}
	if f.programs[m] == nil {
		f.programs[m] = f.newProgram(m)
	}
	return f.programs[m]
}

func (f *family) newProgram(m member) *kernel.Map {
	params := f.function.Params
	operands := func(in terms) (factor *term, d calculus.Derivative) {
		factor, d.Order = in.X.Const(1), m.order
		for _, t := range []*term{in.Grad, in.Factor}[:m.multipliers] {
			factor = factor.Mul(t)
		}
		for i := 1; i <= m.directions; i++ {
			d.Directions = append(d.Directions, in.Shared[i*params:][:params])
		}
		return factor, d
	}
	each := func(in kernel.Inputs) *term {
		factor, d := operands(byRole(in))
		return f.function.Times(factor, d, in.X, in.Shared[:params])
	}
	total := func(in kernel.Inputs, i int) *term {
		factor, d := operands(byRole(in))
		d.Directions = append(d.Directions, make([]*term, params))
		d.Directions[m.directions][i] = in.X.Const(1)
		return f.function.Total(factor, d, in.X, in.Shared[:params])
	}
	if m.totals {
		return kernel.NewTotals(params*(1+m.directions), nil, params, total)
	}
	return kernel.NewMap(params*(1+m.directions), each)
}

func (f *family) label(m member, rule *Sharing) label {
	var suffix string
	switch {
	case m.totals:
		suffix = f.noun + "Grad"
	case m.order > 2:
		suffix = fmt.Sprint("Derivative", m.order)
	case m.order == 2:
		suffix = "GradGrad"
	case m.order == 1:
		suffix = []string{"Slope", "Grad", "GateGrad"}[m.multipliers]
	case m.multipliers > 0:
		suffix = "Gate"
	}
	settings := rule.settings()
	if m.degree() > max(m.order, 1) || m.directions > 0 {
		settings = append(settings, fmt.Sprint("order=", m.order), fmt.Sprint("directions=", m.directions))
	}
	l := newLabel(f.Name+suffix, f.Params, settings...)
	l.require(f.Requires)
	if f.Key != "" {
		l.key = f.Key + suffix
	}
	switch m {
	case member{}:
		l.names = f.Names
	case member{order: 1, multipliers: 1}, member{totals: true, multipliers: 1}:
		l.names = f.GradNames
	}
	return l
}

// define returns the op of a member, whose parameters follow the rule.
func (f *family) define(m member, rule *Sharing) *Definition {
	d := &Definition{
		label: f.label(m, rule), inputs: []input{inputFactor, inputGrad, inputX}[2-m.multipliers:], runner: mapping{program: f.program(m)},
		derive: func(in arguments, seed *value) gradients { return f.derive(m, rule, in, seed) },
	}
	if m == (member{multipliers: 1}) {
		d.inputs = []input{{name: "gate", role: roleX}, {name: "value", role: roleGrad}}
	}
	if m.totals {
		d.runner, d.result = totalling{program: f.program(m)}, likeShared
	}
	for i := 0; i < f.function.Params+m.directions; i++ {
		d.inputs = append(d.inputs, rule.input(i))
	}
	return d
}

// of returns a member's result, for any number of multipliers. It is nil if that is 0.
func (f *family) of(m member, rule *Sharing, x *value, multipliers, shared []*value) *value {
	in := arguments{X: x, Shared: shared}
	m.multipliers, m.directions = min(len(multipliers), 2), len(shared)-f.function.Params
	switch len(multipliers) {
	case 1:
		in.Grad = multipliers[0]
	case 2:
		in.Grad, in.Factor = multipliers[0], multipliers[1]
	case 3:
		in.Grad, in.Factor = multipliers[0], multipliers[2].times(multipliers[1])
	}
	d := f.define(m, rule)
	switch {
	case m.degree() > 1 && f.program(m).IsZero():
		return nil
	case m.degree() > MaxOrder:
		return &value{err: d.named(errors.Errorf("a derivative of order %d is past the limit of %d", m.degree(), MaxOrder))}
	default:
		return d.of(in)
	}
}

// derive makes the seed one more multiplier or direction. The op is linear in each of those, so the
// gradient of one is the member that lacks it.
func (f *family) derive(m member, rule *Sharing, in arguments, seed *value) (grads gradients) {
	multipliers, shared := []*value{in.Grad, in.Factor}[:m.multipliers], slices.Clip(in.Shared)
	if m.totals {
		shared = append(shared, seed)
	} else {
		multipliers = append(multipliers, seed)
	}
	each, totals := member{order: m.order}, member{order: m.order, totals: true}
	without := func(all []*value, i int) []*value { return slices.Delete(slices.Clone(all), i, i+1) }

	if m.multipliers > 0 {
		grads.DGrad = f.of(each, rule, in.X, without(multipliers, 0), shared)
	}
	if m.multipliers > 1 {
		grads.DFactor = f.of(each, rule, in.X, without(multipliers, 1), shared)
	}
	grads.DX = f.of(member{order: m.order + 1}, rule, in.X, multipliers, shared)
	switch {
	case f.shifts:
		grads.DShared = rule.gradient(in, grads.DX)
	case f.function.Params > 0:
		grads.DShared = []*value{f.of(totals, rule, in.X, multipliers, shared)}
	}
	for i := f.function.Params; i < len(in.Shared); i++ {
		grads.DShared = append(grads.DShared, f.of(totals, rule, in.X, multipliers, without(shared, i)))
	}
	return grads
}
