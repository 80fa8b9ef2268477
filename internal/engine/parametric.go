package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

// MaxOrder is the most times that an op may differentiate its function, in x and the parameters together.
// A derivative that is 0 everywhere, as ReLU's higher ones are, needs no op and is not limited by it.
const MaxOrder = 16

// A Parametric is an elementwise function y(x, p) of x and of some learnable parameters p, such as a slope or a
// bias. The parameters are broadcast over x. An ordinary activation is a Parametric with no parameters.
//
// A Parametric makes an op for each of its derivatives, and the gradients of each of those ops are again
// such ops. So derivatives of every order follow from one mechanism. A [derivative] says which op is
// meant. For example, PReLU is y = x where x > 0, and y = p·x elsewhere. With g for an upstream gradient,
// some of its ops are:
//
//	derivative                     inputs      result
//	{}                             x, p        y
//	{order: 1, factors: 1}         g, x, p     g·∂y/∂x, the gradient of x
//	{factors: 1, results: totals}  g, x, p     Σ g·∂y/∂p, the gradient of p
//	{factors: 1, directions: 1}    g, x, p, v  g·v·∂y/∂p, which occurs in second derivatives
//
// For x = [−2 3], a single slope p = 0.5, g = [10 20] and v = 4, these are [−1 3], [5 20], −20 and [−80 0].
// point.go explains how a rule chooses among the ops.
type Parametric struct {
	*Description
	function  calculus.Parametric // its Params counts the learnable parameters; the Description lists the fixed ones
	paramNoun string              // the word for the learnable parameters in op names, as "Slope" in PReLUSlopeGrad

	// isBias says that the one parameter is added to x. Its gradient is then the gradient of x, summed
	// along the broadcast axes.
	isBias bool

	mu       sync.Mutex
	programs map[derivative]*kernel.Map // a cache, guarded by mu
}

// A derivative identifies one op of a [Parametric]. The op differentiates the function in x and in the
// parameters, and multiplies the outcome by up to two factors. Its inputs are the factors, x, the parameters
// and the directions, in that order. The exception is a gate, y(x)·factor, which takes x first.
type derivative struct {
	order   int // how many times the function is differentiated in x
	factors int // how many inputs shaped like x multiply the result

	// directions is the number of directional derivatives in the parameters. Each takes one more input, its
	// direction v, and applies Σᵢ vᵢ·∂/∂pᵢ, where i runs over the parameters. Each vᵢ is broadcast over x
	// as pᵢ is.
	directions int

	results results
}

// results says what the op of a derivative returns.
type results int

const (
	// forEachElement is the derivative itself, shaped like x.
	forEachElement results = iota

	// totals is the gradient of the parameters. The op differentiates once more, in each parameter, and
	// sums over the elements of x that use the same element of that parameter. With one parameter the
	// result is shaped like that parameter. With several it is a float64 matrix that has a row for each.
	totals

	// totalsAndNextOrder is both totals and, for each element, the next derivative in x. Only the op from
	// [Fused] computes it.
	totalsAndNextOrder
)

// degree returns how many times the function is differentiated, in x and the parameters together. It is
// not meant for totalsAndNextOrder, which only names a program.
func (d derivative) degree() int {
	if d.results == totals {
		return d.order + d.directions + 1
	}
	return d.order + d.directions
}

// Value returns the op (x, parameters...) → y.
func (f *Parametric) Value(broadcast Broadcast) *Op { return f.op(derivative{}, broadcast) }

// op returns the op of the derivative d, for parameters that are broadcast in the given way.
func (f *Parametric) op(d derivative, broadcast Broadcast) *Op {
	x := input{name: "x", role: roleX, noGrad: slices.Contains(f.Stopped, 0)}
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

	params, totalsForm := f.function.Params, broadcastOverX
	if params > 1 {
		totalsForm = rowsOfTotals(params)
	}
	for i := 0; i < params+d.directions; i++ {
		in := broadcastInput(broadcast, i)
		if i < params {
			in.noGrad = slices.Contains(f.Stopped, 1+i) || f.isBias && x.noGrad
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
	o.label, o.stopsGradient = f.label(d, broadcast), len(f.Stopped) > 0
	o.rule = func(s Site) []*Value { return f.pointOf(o, d, broadcast, s.Inputs).gradients(o, d, s.Upstream) }
	return o
}

// program returns the program that computes d. All the ops of d use the same one, so it is compiled only once.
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
	// operands returns the product of the factors, and the derivative that this product multiplies.
	operands := func(in terms) (factor *term, of calculus.Derivative) {
		factor, of.Order = in.X.Const(1), d.order
		if d.factors >= 1 {
			factor = factor.Mul(in.Grad)
		}
		if d.factors == 2 {
			factor = factor.Mul(in.Factor)
		}
		for i := 1; i <= d.directions; i++ {
			of.Directions = append(of.Directions, in.Broadcast[i*params:][:params])
		}
		return factor, of
	}
	each := func(in kernel.Inputs) *term {
		factor, of := operands(byRole(in))
		if d.results == totalsAndNextOrder {
			of.Order++
		}
		return f.function.Times(factor, of, in.X, in.Broadcast[:params])
	}
	// The gradient of parameter i is the derivative along one more direction, which is 1 for that
	// parameter and 0 (nil) for the others.
	total := func(in kernel.Inputs, i int) *term {
		factor, of := operands(byRole(in))
		of.Directions = append(of.Directions, make([]*term, params))
		of.Directions[d.directions][i] = in.X.Const(1)
		return f.function.Total(factor, of, in.X, in.Broadcast[:params])
	}
	switch broadcasts := params * (1 + d.directions); d.results {
	case totalsAndNextOrder:
		return kernel.NewTotals(broadcasts, each, params, total)
	case totals:
		return kernel.NewTotals(broadcasts, nil, params, total)
	default:
		return kernel.NewMap(broadcasts, each)
	}
}

// label names the op of the derivative d, as in TanhGrad or PReLUSlopeGrad.
func (f *Parametric) label(d derivative, broadcast Broadcast) label {
	var suffix string
	switch {
	case d.results == totals:
		suffix = f.paramNoun + "Grad"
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
