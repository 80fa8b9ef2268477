package engine

import (
	"fmt"
	"sync"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/kernel"
)

// MaxOrder is the highest derivative of a function that has more than polynomials do.
const MaxOrder = 16

// An Activation is a function of one tensor, with its parameters fixed.
type Activation interface {
	// Value returns the op x → y or, if bias is not nil, (x, bias) → y.
	Value(bias *Sharing) *Definition

	// Grad returns the op (grad, x) → dx.
	Grad() *Definition

	// Gate returns the op (gate, value) → y(gate)·value.
	Gate() *Definition

	// Identify returns the name and the parameters.
	Identify() (name string, params []Parameter)
}

// A Description is what the catalogue says of an elementwise activation.
type Description struct {
	Name             string
	Params           []Parameter
	Function         calculus.Function
	Names, GradNames Names

	// Key stands for the function in hashes, if the name and parameters do not identify it.
	Key string

	// HasLevelPart says that a function that is not made of polynomials is constant where its slope is 0.
	HasLevelPart bool

	// Requires are numbers inside the function, which are checked and not printed.
	Requires []Parameter
}

// An Elementwise is the family of ops that serves every order of one activation:
// the nth derivative at x + bias, times up to two other inputs.
type Elementwise struct {
	Description
	formula *formula // if a user wrote one

	mu       sync.Mutex
	programs map[member]*kernel.Map
}

// A member is one of a family's ops, apart from the rule of its bias.
type member struct {
	order       int
	multipliers int // Grad, and then Factor
	biased      bool
}

// NewElementwise returns the family of a description.
func NewElementwise(d Description) *Elementwise {
	return &Elementwise{Description: d, programs: map[member]*kernel.Map{}}
}

// Value implements [Activation].
func (e *Elementwise) Value(bias *Sharing) *Definition { return e.define(0, 0, bias) }

// Identify implements [Activation].
func (e *Elementwise) Identify() (string, []Parameter) { return e.Name, e.Params }

// Grad implements [Activation].
func (e *Elementwise) Grad() *Definition { return e.define(1, 1, nil) }

// Gate implements [Activation].
func (e *Elementwise) Gate() *Definition { return e.define(0, 1, nil) }

func (e *Elementwise) program(m member) *kernel.Map {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.programs[m] == nil {
		e.programs[m] = newMap(func(in terms) *term {
			x, multiplier := in.X, in.X.Const(1)
			if m.biased {
				x = x.Add(in.Shared)
			}
			for _, t := range []*term{in.Grad, in.Factor}[:m.multipliers] {
				multiplier = multiplier.Mul(t)
			}
			return e.Function(m.order, x).Mul(multiplier)
		})
	}
	return e.programs[m]
}

func (m member) suffix() string {
	switch {
	case m.order > 2:
		return fmt.Sprint("Derivative", m.order)
	case m.order == 2:
		return "GradGrad"
	case m.order == 1:
		return []string{1: "Grad", 2: "GateGrad"}[m.multipliers]
	default:
		return []string{"", "Gate"}[m.multipliers]
	}
}

func (e *Elementwise) define(order, multipliers int, bias *Sharing) *Definition {
	m := member{order: order, multipliers: multipliers, biased: bias != nil}
	d := &Definition{label: bias.label(e.Name+m.suffix(), e.Params), sharing: bias, mode: mapping, program: e.program(m)}
	if e.Key != "" {
		d.key = e.Key + m.suffix()
	}
	d.require(e.Requires)
	d.inputs = []input{inputFactor, inputGrad, inputX}[2-multipliers:]
	switch m {
	case member{}:
		d.names = e.Names
	case member{order: 1, multipliers: 1}:
		d.names = e.GradNames
	case member{multipliers: 1}:
		d.inputs = []input{{name: "gate", role: roleX}, {name: "value", role: roleGrad}}
	}
	if bias != nil {
		d.inputs = append(d.inputs, bias.input())
	}

	d.derive = func(in arguments, seed *value) (grads gradients) {
		with := func(d *Definition, grad, factor *value) *value {
			return d.of(arguments{X: in.X, Shared: in.Shared, Grad: grad, Factor: factor})
		}
		// The op is linear in each multiplier.
		switch multipliers {
		case 1:
			grads.DGrad = with(d, seed, nil)
		case 2:
			grads.DGrad, grads.DFactor = with(d, seed, in.Factor), with(d, in.Grad, seed)
		}
		next := e.define(order+1, min(multipliers+1, 2), bias)
		switch {
		case order > 0 && next.program.IsZero():
		case order == MaxOrder:
			grads.DX = &value{err: d.errorf("a derivative of order %d is past the limit of %d", order+1, MaxOrder)}
		case multipliers == 2:
			grads.DX = with(next, in.Grad, seed.times(in.Factor))
		case multipliers == 1:
			grads.DX = with(next, in.Grad, seed)
		default:
			grads.DX = with(next, seed, nil)
		}
		grads.DShared = bias.gradient(in, grads.DX)
		return grads
	}
	return d
}

// label names an op that has a bias by this rule, unless the rule is nil.
func (r *Sharing) label(name string, params []Parameter) label {
	if r == nil {
		return newLabel(name, params)
	}
	return newLabel(name, params, "bias", r.String())
}

// Families that the other ops are built from.
var (
	identity = NewElementwise(Description{Name: "Identity", Function: calculus.Identity})
	sigmoid  = NewElementwise(Description{Name: "Sigmoid", Function: calculus.Sigmoid})
)

// derivative returns factor·grad·y⁽ⁿ⁾(x).
func (e *Elementwise) derivative(n int, factor, grad, x *value) *value {
	return e.define(n, 2, nil).of(arguments{Factor: factor, Grad: grad, X: x})
}
