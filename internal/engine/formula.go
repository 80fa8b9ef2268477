package engine

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/calculus"
)

// MaxSteps is the most steps in a user's formula, those of the formulas that it applies included.
const MaxSteps = 1000

// A Step is one operation in a user's formula. A nil Step is a zero Expr.
type Step struct {
	name     string // with the inputs, it identifies the result
	inputs   []*Step
	rule     func(x calculus.Piece, inputs []calculus.Piece) calculus.Piece // nil for a variable
	requires []Parameter
	extra    int  // steps inside it
	stops    bool // its first input gets no gradient
}

// Variables returns the x of a new formula, and then its parameters.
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
		rule: func(x calculus.Piece, _ []calculus.Piece) calculus.Piece { return x.Const(v) },
	}
}

// Unary returns the step f(a).
func Unary(name string, f func(a calculus.Piece) calculus.Piece, a *Step) *Step {
	return &Step{name: name, inputs: []*Step{a}, rule: func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return f(in[0]) }}
}

// Through returns the step that applies a function to a. Its derivatives may have a pole.
func Through(name string, f calculus.Function, a *Step) *Step {
	return Unary(name, func(a calculus.Piece) calculus.Piece { return a.Rough().Apply(f, false) }, a)
}

// Binary returns the step f(a, b).
func Binary(name string, f func(a, b calculus.Piece) calculus.Piece, a, b *Step) *Step {
	rule := func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return f(in[0], in[1]) }
	return &Step{name: name, inputs: []*Step{a, b}, rule: rule}
}

// StraightThrough returns the step that has a's value and the surrogate's derivatives.
func StraightThrough(a, surrogate *Step) *Step {
	s := Binary("StraightThrough", calculus.Piece.StraightThrough, a, surrogate)
	s.stops = true
	return s
}

// Choice returns the step that is then where test > 0, and otherwise elsewhere.
func Choice(test, then, otherwise *Step) *Step {
	rule := func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return in[0].IfPositive(in[1], in[2]) }
	return &Step{name: "IfPositive", inputs: []*Step{test, then, otherwise}, rule: rule}
}

// Applied returns the step that applies an activation to a. A nil activation is a zero Op.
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
		s.rule = func(_ calculus.Piece, in []calculus.Piece) calculus.Piece { return e.formula.evaluate(in) }
		s.extra, s.stops = e.formula.size, len(e.Stopped) > 0
	}
	return s
}

// A formula is the steps that a result needs, each after its inputs.
type formula struct {
	variables []*Step
	steps     []*Step
	hashes    map[*Step][sha256.Size]byte
	size      int
}

// newFormula returns the formula from the variables to a result, and all of its description but the function.
func newFormula(name string, variables []*Step, result *Step) (*formula, Description) {
	f := &formula{variables: variables, hashes: map[*Step][sha256.Size]byte{}}
	if err := f.add(result); err != nil {
		return nil, undefined(name, err)
	}
	var all label
	for _, s := range f.steps {
		all.require(s.requires)
	}
	return f, Description{
		Name: name, Key: fmt.Sprintf("formula %x", f.hashes[result]),
		Stopped: f.stopped(), Requires: []Parameter{{err32: all.err32, err64: all.err64}},
	}
}

// stopped returns the numbers of the variables that the result reaches only through stopped gradients.
func (f *formula) stopped() (variables []int) {
	reached := map[*Step]bool{f.steps[len(f.steps)-1]: true}
	for i := len(f.steps) - 1; i >= 0; i-- {
		for j, input := range f.steps[i].inputs {
			reached[input] = reached[input] || reached[f.steps[i]] && (j > 0 || !f.steps[i].stops)
		}
	}
	for i, v := range f.variables {
		if isReached, isUsed := reached[v]; isUsed && !isReached {
			variables = append(variables, i)
		}
	}
	return variables
}

func undefined(name string, err error) Description {
	return Description{Name: name, Key: "undefined", Requires: []Parameter{Fault(err)}}
}

// Define returns the activation of a formula whose one variable is x.
func Define(name string, variables []*Step, result *Step) *Elementwise {
	f, d := newFormula(name, variables, result)
	d.Function = calculus.FromPieces(0, f.evaluate).Function()
	e := NewElementwise(d)
	e.formula = f
	return e
}

// Undefined returns an activation whose every use is the error err.
func Undefined(name string, err error) *Elementwise { return NewElementwise(undefined(name, err)) }

// DefineParametric returns the function of a formula that has parameters.
func DefineParametric(name string, variables []*Step, result *Step) *Parametric {
	f, d := newFormula(name, variables, result)
	return &Parametric{Description: &d, function: calculus.FromPieces(len(variables)-1, f.evaluate), noun: "Param"}
}

// UndefinedParametric returns a function whose every use is the error err.
func UndefinedParametric(name string, err error) *Parametric {
	d := undefined(name, err)
	return &Parametric{Description: &d}
}

func (f *formula) add(s *Step) error {
	if _, seen := f.hashes[s]; seen {
		return nil
	}
	switch {
	case s == nil:
		return errors.New("the formula has a zero Expr; build each from x or from Const")
	case s.rule != nil:
		f.size += 1 + s.extra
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
		if s.rule != nil {
			results[s] = s.rule(variables[0], inputs)
		}
	}
	return results[f.steps[len(f.steps)-1]]
}
