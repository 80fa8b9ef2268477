package engine

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/calculus"
)

// This file turns a user's formula into an activation. The user's Go function runs once, and records what
// it does as a graph of Steps. Those steps are then evaluated on [calculus.Piece]s, once for each
// derivative that is needed, and that yields the derivative's program. No step runs for each element.

// MaxSteps limits the number of steps in a formula, including the steps of other formulas that it applies.
const MaxSteps = 1000

// A Step is one operation in a formula, which is the function that a user passes to Define or
// DefineLearnable. The root package's Expr wraps a *Step, so a nil *Step comes from a zero Expr.
type Step struct {
	name   string // hashed with the inputs, to identify the step
	inputs []*Step

	// compute returns the step's result, given the results of its inputs. It is nil for a variable. x is the
	// formula's variable. Only a constant uses it, to get the layout of the jets.
	compute func(x calculus.Piece, inputs []calculus.Piece) calculus.Piece

	requires      []Parameter // numbers in the step that must be checked
	nestedSteps   int         // if the step applies another formula, the size of that formula
	stopsGradient bool        // no gradient flows into the first input
}

// Variables returns the variables of a new formula: x, followed by the given number of learnable parameters.
func Variables(params int) []*Step {
	variables := []*Step{{name: "x"}}
	for i := 0; i < params; i++ {
		variables = append(variables, &Step{name: fmt.Sprint("p", i)})
	}
	return variables
}

// Constant returns the step whose result is v.
func Constant(v float64) *Step {
	return &Step{
		name: fmt.Sprint(math.Float64bits(v)), requires: []Parameter{Number.Of("a constant", v)},
		compute: func(x calculus.Piece, _ []calculus.Piece) calculus.Piece { return x.Const(v) },
	}
}

// Unary returns the step f(a).
func Unary(name string, f func(a calculus.Piece) calculus.Piece, a *Step) *Step {
	return &Step{name: name, inputs: []*Step{a}, compute: func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return f(in[0]) }}
}

// Through returns the step that applies the function f to a. It assumes that f's derivatives may be
// infinite somewhere, as the slope of a square root is at 0.
func Through(name string, f calculus.Function, a *Step) *Step {
	return Unary(name, func(a calculus.Piece) calculus.Piece { return a.Rough().Apply(f, false) }, a)
}

// Binary returns the step f(a, b).
func Binary(name string, f func(a, b calculus.Piece) calculus.Piece, a, b *Step) *Step {
	compute := func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return f(in[0], in[1]) }
	return &Step{name: name, inputs: []*Step{a, b}, compute: compute}
}

// StraightThrough returns the step that has a's value and the surrogate's derivatives.
func StraightThrough(a, surrogate *Step) *Step {
	s := Binary("StraightThrough", calculus.Piece.StraightThrough, a, surrogate)
	s.stopsGradient = true
	return s
}

// Choice returns the step "if test > 0 { then } else { otherwise }".
func Choice(test, then, otherwise *Step) *Step {
	compute := func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return in[0].IfPositive(in[1], in[2]) }
	return &Step{name: "IfPositive", inputs: []*Step{test, then, otherwise}, compute: compute}
}

// Applied returns the step that applies an activation to a. If the activation is not elementwise, or is
// nil because it comes from a zero Op, the step makes its formula invalid.
func Applied(activation Activation, a *Step) *Step {
	e, ok := activation.(*Elementwise)
	if !ok {
		s, name := Unary("", nil, a), "the zero Op"
		if activation != nil {
			name, _ = activation.Identify()
		}
		s.requires = []Parameter{Fault(errors.Errorf("the formula applies %s, which is not elementwise", name))}
		return s
	}
	apply := func(a calculus.Piece) calculus.Piece {
		// With an infinite parameter, such as a Threshold's value, the result may be a constant infinity.
		if slices.ContainsFunc(e.Params, func(p Parameter) bool { return math.IsInf(p.Value, 0) }) {
			a = a.Singular()
		}
		return a.Apply(e.Function, e.HasLevelPart)
	}
	s := Unary(e.Key+newLabel(e.Name, e.Params).params, apply, a)
	s.requires = append(append(s.requires, e.Params...), e.Requires...)
	if e.formula == nil {
		s.name = "op " + e.Name + s.name
	} else {
		s.compute = func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return e.formula.evaluate(in) }
		s.nestedSteps, s.stopsGradient = e.formula.size, len(e.Stopped) > 0
	}
	return s
}

// A formula is a user's formula after it has been checked: the steps that its result depends on.
type formula struct {
	variables []*Step
	steps     []*Step                     // in topological order, so the result is last
	hashes    map[*Step][sha256.Size]byte // for each step, a hash of it and of all that it depends on
	size      int                         // the count that MaxSteps limits
}

// newFormula returns the formula that computes result from the variables, and its Description. The
// caller fills in the Description's Function. If the formula is invalid, it is nil, and the Description
// carries the error.
func newFormula(name string, variables []*Step, result *Step) (*formula, Description) {
	f := &formula{variables: variables, hashes: map[*Step][sha256.Size]byte{}}
	if err := f.add(result); err != nil {
		return nil, undefined(name, err)
	}
	// This label only collects the first error for each dtype, which the Description then carries.
	var faults label
	for _, s := range f.steps {
		faults.require(s.requires)
	}
	return f, Description{
		Name: name, Key: fmt.Sprintf("formula %x", f.hashes[result]),
		Stopped: f.stopped(), Requires: []Parameter{{err32: faults.err32, err64: faults.err64}},
	}
}

// stopped returns the indexes of the variables that the result depends on, but that get no gradient,
// because every path to them stops it. For example, if p occurs only as the value of a StraightThrough,
// p is stopped. A variable that the formula does not use at all is not stopped: its gradient is 0.
func (f *formula) stopped() (variables []int) {
	getsGradient := map[*Step]bool{f.steps[len(f.steps)-1]: true}
	for i := len(f.steps) - 1; i >= 0; i-- {
		for j, input := range f.steps[i].inputs {
			getsGradient[input] = getsGradient[input] || getsGradient[f.steps[i]] && (j > 0 || !f.steps[i].stopsGradient)
		}
	}
	for i, v := range f.variables {
		if hasGradient, isUsed := getsGradient[v]; isUsed && !hasGradient {
			variables = append(variables, i)
		}
	}
	return variables
}

// undefined returns the description of a function that reports err whenever it is used.
func undefined(name string, err error) Description {
	return Description{Name: name, Key: "undefined", Requires: []Parameter{Fault(err)}}
}

// Define returns the activation of a formula whose only variable is x.
func Define(name string, variables []*Step, result *Step) *Elementwise {
	f, d := newFormula(name, variables, result)
	d.Function = calculus.FromPieces(0, f.evaluate).Function()
	e := NewElementwise(d)
	e.formula = f
	return e
}

// Undefined returns an activation that reports err whenever it is used.
func Undefined(name string, err error) *Elementwise { return NewElementwise(undefined(name, err)) }

// DefineParametric returns the function of a formula that has learnable parameters.
func DefineParametric(name string, variables []*Step, result *Step) *Parametric {
	f, d := newFormula(name, variables, result)
	return &Parametric{Description: &d, function: calculus.FromPieces(len(variables)-1, f.evaluate), paramNoun: "Param"}
}

// UndefinedParametric returns a function that reports err whenever it is used.
func UndefinedParametric(name string, err error) *Parametric {
	d := undefined(name, err)
	return &Parametric{Description: &d}
}

// add appends s to the formula, after the steps that s depends on. A step is added only once.
func (f *formula) add(s *Step) error {
	if _, seen := f.hashes[s]; seen {
		return nil
	}
	switch {
	case s == nil:
		return errors.New("the formula has a zero Expr; build each from x or from Const")
	case s.compute != nil:
		f.size += 1 + s.nestedSteps
	case !slices.Contains(f.variables, s):
		return errors.New("the formula has an Expr from another call of Define")
	}
	if f.size > MaxSteps {
		return errors.Errorf("the formula has more than %d steps", MaxSteps)
	}
	text := []byte(s.name + ";")
	for _, input := range s.inputs {
		if err := f.add(input); err != nil {
			return err
		}
		hash := f.hashes[input]
		text = append(text, hash[:]...)
	}
	f.steps, f.hashes[s] = append(f.steps, s), sha256.Sum256(text)
	return nil
}

// evaluate runs the steps on the given variables, and returns the last result.
func (f *formula) evaluate(variables []calculus.Piece) calculus.Piece {
	results := make(map[*Step]calculus.Piece, len(f.steps))
	for i, v := range f.variables {
		results[v] = variables[i]
	}
	for _, s := range f.steps {
		inputs := make([]calculus.Piece, len(s.inputs))
		for i, input := range s.inputs {
			inputs[i] = results[input]
		}
		if s.compute != nil {
			results[s] = s.compute(variables[0], inputs)
		}
	}
	return results[f.steps[len(f.steps)-1]]
}
