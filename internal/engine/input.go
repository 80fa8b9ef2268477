package engine

import "github.com/activation/activation/internal/kernel"

// An input is one of an op's arguments.
type input struct {
	name  string // for errors
	role  role
	form  form
	fixed bool // it has no gradient

	// orClasses says that the same public function takes classes here too, for errors.
	orClasses bool
}

// A role is what an input means to its op. Kernels and derivatives find their
// operands by role, so they read alike in whatever order an op takes its inputs.
type role int

const (
	roleX       role = iota // the activation's argument, or the logits
	roleY                   // the other side of a sum or a product
	roleGrad                // the incoming gradient, or the value that a gate multiplies
	roleFactor              // a second multiplier
	roleTarget              // a loss's target of probabilities
	roleShared              // a slope or a bias
	roleClasses             // a loss's target of integers
	roleMask                // the places that are kept
	roles
)

var (
	inputX      = input{name: "x", role: roleX}
	inputY      = input{name: "y", role: roleY}
	inputGrad   = input{name: "grad", role: roleGrad}
	inputFactor = input{name: "the second grad", role: roleFactor}
)

// A slot is where a kernel finds an input. Roles that never meet in one op share a slot.
type slot int

const (
	slotX slot = iota
	slotSecond
	slotThird
	slotShared
	slotExact // for what is not a float
	slots
)

var slotOf = [roles]slot{
	roleX: slotX, roleY: slotSecond, roleGrad: slotSecond, roleFactor: slotThird,
	roleTarget: slotThird, roleShared: slotShared, roleClasses: slotExact, roleMask: slotExact,
}

func (in *input) slot() slot { return slotOf[in.role] }

type term = kernel.Term

// terms are an elementwise op's operands, by role.
type terms struct{ X, Y, Grad, Factor, Target, Shared *term }

// newMap returns the kernel that computes result for each element.
func newMap(result func(terms) *term) *kernel.Map {
	return kernel.NewMap(func(in kernel.Inputs) *term {
		return result(terms{X: in.X, Y: in.Second, Grad: in.Second, Factor: in.Third, Target: in.Third, Shared: in.Shared})
	})
}
