package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

// MaxOrder is the highest derivative of a function that has more than polynomials do.
const MaxOrder = 16

// A Parametric is an elementwise function of x and of some parameters, such as a slope or a bias.
// It has an op for each of its derivatives, and their rules are made of the same ops.
type Parametric struct {
	*Description
	function calculus.Parametric
	noun     string // for the parameters, in the names of ops

	// isBias says that the parameter is added to x, so that its gradient is the total of x's.
	isBias bool

	mu       sync.Mutex
	programs map[derivative]*kernel.Map
}

// A derivative is one of a Parametric's, times up to two factors like x. Its op's inputs are
// those factors, x, the parameters and then the directions.
type derivative struct {
	order      int // in x
	factors    int
	directions int // along which the parameters are differentiated, once each
	results    results
}

// results says what the op of a derivative returns.
type results int

const (
	// forEachElement is the derivative itself.
	forEachElement results = iota

	// totals are a further derivative, in each parameter, summed for each of that parameter's
	// values. Their seed is a direction.
	totals

	// totalsAndNextOrder are the two results of the op from [Fused].
	totalsAndNextOrder
)

// degree returns the order in all the variables together.
func (d derivative) degree() int {
	if d.results == totals {
		return d.order + d.directions + 1
	}
	return d.order + d.directions
}

// Value returns the op (x, parameters...) → y.
func (f *Parametric) Value(broadcast Broadcast) *Op { return f.op(derivative{}, broadcast) }

func (f *Parametric) op(d derivative, broadcast Broadcast) *Op {
	x := input{name: "x", role: roleX, fixed: slices.Contains(f.Stopped, 0)}
	var inputs []input
	switch {
	case d == (derivative{factors: 1}):
		x.name = "gate"
		inputs = []input{x, {name: "value", role: roleGrad}}
	case d.factors == 2:
		inputs = []input{inputFactor, inputGrad, x}
	case d.factors == 1:
		inputs = []input{inputGrad, x}
	default:
		inputs = []input{x}
	}

	params, totalsForm := f.function.Params, likeParam
	if params > 1 {
		totalsForm = rowsOfTotals(params)
	}
	for i := 0; i < params+d.directions; i++ {
		in := paramInput(broadcast, i)
		if i < params {
			in.fixed = slices.Contains(f.Stopped, 1+i) || f.isBias && x.fixed
		} else {
			in.form = totalsForm
		}
		inputs = append(inputs, in)
	}

	o := mapping(f.program(d), inputs...)
	if d.results == totals {
		o.result = totalsForm
		o.kernel = paramGradKernel{totalsKernel: totalsKernel{f.program(d)}, function: f, derivative: d, broadcast: broadcast}
	}
	o.label = f.label(d, broadcast)
	o.rule = func(s Site) []*Value { return f.pointOf(o, d, broadcast, s.Inputs).gradients(o, d, s.Upstream) }
	return o
}

func (f *Parametric) program(d derivative) *kernel.Map {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.programs == nil {
		f.programs = map[derivative]*kernel.Map{}
	}
	if f.programs[d] == nil {
		f.programs[d] = f.newProgram(d)
	}
	return f.programs[d]
}

func (f *Parametric) newProgram(d derivative) *kernel.Map {
	params := f.function.Params
	operands := func(in terms) (factor *term, of calculus.Derivative) {
		factor, of.Order = in.X.Const(1), d.order
		if d.factors >= 1 {
			factor = factor.Mul(in.Grad)
		}
		if d.factors == 2 {
			factor = factor.Mul(in.Factor)
		}
		for i := 1; i <= d.directions; i++ {
			of.Directions = append(of.Directions, in.Shared[i*params:][:params])
		}
		return factor, of
	}
	each := func(in kernel.Inputs) *term {
		factor, of := operands(byRole(in))
		if d.results == totalsAndNextOrder {
			of.Order++
		}
		return f.function.Times(factor, of, in.X, in.Shared[:params])
	}
	total := func(in kernel.Inputs, i int) *term {
		factor, of := operands(byRole(in))
		of.Directions = append(of.Directions, make([]*term, params))
		of.Directions[d.directions][i] = in.X.Const(1)
		return f.function.Total(factor, of, in.X, in.Shared[:params])
	}
	switch shared := params * (1 + d.directions); d.results {
	case totalsAndNextOrder:
		return kernel.NewTotals(shared, each, params, total)
	case totals:
		return kernel.NewTotals(shared, nil, params, total)
	default:
		return kernel.NewMap(shared, each)
	}
}

func (f *Parametric) label(d derivative, broadcast Broadcast) label {
	var suffix string
	switch {
	case d.results == totals:
		suffix = f.noun + "Grad"
	case d.order > 2:
		suffix = fmt.Sprint("Derivative", d.order)
	case d.order == 2:
		suffix = "GradGrad"
	case d.order == 1 && d.factors == 2:
		suffix = "GateGrad"
	case d.order == 1 && d.factors == 1:
		suffix = "Grad"
	case d.order == 1:
		suffix = "Slope"
	case d.factors > 0:
		suffix = "Gate"
	}
	settings := broadcast.settings()
	if d.degree() > max(d.order, 1) || d.directions > 0 {
		settings = append(settings, fmt.Sprint("order=", d.order), fmt.Sprint("directions=", d.directions))
	}
	l := newLabel(f.Name+suffix, f.Params, settings...)
	l.require(f.Requires)
	if f.Key != "" {
		l.key = f.Key + suffix
	}
	switch d {
	case derivative{}:
		l.names = f.Names
	case derivative{order: 1, factors: 1}, derivative{results: totals, factors: 1}:
		l.names = f.GradNames
	}
	return l
}
