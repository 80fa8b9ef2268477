package engine

import (
	"fmt"
	"sync"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

// MaxOrder is the highest derivative of a function that has more than polynomials do.
const MaxOrder = 16

// A Family is the ops that serve every order of one elementwise function of x and of some
// parameters, such as a slope or a bias. The derivatives of a member are members.
type Family struct {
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

	// fused is for a program of totals that also computes the next order in x.
	fused bool
}

// degree returns the order in all the variables together.
func (m member) degree() int {
	if m.totals {
		return m.order + m.directions + 1
	}
	return m.order + m.directions
}

func (f *Family) program(m member) *kernel.Map {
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

func (f *Family) newProgram(m member) *kernel.Map {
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
		if m.fused {
			d.Order++
		}
		return f.function.Times(factor, d, in.X, in.Shared[:params])
	}
	total := func(in kernel.Inputs, i int) *term {
		factor, d := operands(byRole(in))
		d.Directions = append(d.Directions, make([]*term, params))
		d.Directions[m.directions][i] = in.X.Const(1)
		return f.function.Total(factor, d, in.X, in.Shared[:params])
	}
	switch shared := params * (1 + m.directions); {
	case m.fused:
		return kernel.NewTotals(shared, each, params, total)
	case m.totals:
		return kernel.NewTotals(shared, nil, params, total)
	default:
		return kernel.NewMap(shared, each)
	}
}

func (f *Family) label(m member, rule *Sharing) label {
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
func (f *Family) define(m member, rule *Sharing) *Definition {
	d := &Definition{
		label: f.label(m, rule), inputs: []input{inputFactor, inputGrad, inputX}[2-m.multipliers:], runner: mapping{program: f.program(m)},
		derive: func(in arguments, seed *value) gradients { return f.derive(m, rule, in, seed) },
	}
	if m == (member{multipliers: 1}) {
		d.inputs = []input{{name: "gate", role: roleX}, {name: "value", role: roleGrad}}
	}
	params, totals := f.function.Params, likeShared
	if params > 1 {
		totals = rowsOfTotals(params)
	}
	if m.totals {
		d.runner, d.result = totalling{program: f.program(m)}, totals
	}
	for i := 0; i < params+m.directions; i++ {
		d.inputs = append(d.inputs, rule.input(i))
		if i >= params {
			d.inputs[len(d.inputs)-1].form = totals
		}
	}
	return d
}

// Value returns the op (x, parameters...) → y.
func (f *Family) Value(rule *Sharing) *Definition { return f.define(member{}, rule) }
