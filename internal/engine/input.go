package engine

import (
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// An input is one of an op's arguments.
type input struct {
	name  string // for errors
	role  role
	form  form
	fixed bool // it has no gradient

	// inPlace says that the result may have this input's memory, although their forms differ.
	inPlace bool

	// orClasses says that the same public function takes classes here too, for errors.
	orClasses bool

	broadcast Broadcast // for a shared input
}

// A role is what an input means to its op's kernel, which can then take its inputs in any order.
type role int

const (
	roleX       role = iota // the activation's argument, or the logits
	roleY                   // the other side of a sum or a product
	roleGrad                // the incoming gradient, or the value that a gate multiplies
	roleFactor              // a second multiplier
	roleTarget              // a loss's target of probabilities
	roleOutput              // the result of the op that this one is a gradient of
	roleBuffer              // room for a second result
	roleParam               // a slope, a bias or a parameter, of which there may be several
	roleClasses             // a loss's target of integers
	roleMask                // the places that are kept
	roleOther               // any value, which a custom kernel reads for itself
)

func (r role) isFloat() bool { return r < roleClasses }

var (
	inputX      = input{name: "x", role: roleX}
	inputY      = input{name: "y", role: roleY}
	inputGrad   = input{name: "grad", role: roleGrad}
	inputFactor = input{name: "the second grad", role: roleFactor}
)

// checkType returns a predicate for the input's name, unless the type suits its role.
func (in *input) checkType(t Type) error {
	_, notFloat := operand.CheckFloat(t.Dtype)
	switch {
	case in.role == roleOther:
		return nil
	case in.role == roleMask && t.Dtype != tensor.Bool:
		return operand.CheckMaskDtype(t.Dtype)
	case in.role == roleMask, in.role == roleClasses && operand.IsClass(t.Dtype), notFloat == nil:
		return t.checkShape()
	case in.orClasses && t.Dtype.Type != nil:
		return errors.Errorf("has dtype %v, want float32 or float64 for probabilities, or %s for classes", t.Dtype, operand.ClassDtypes)
	default:
		return notFloat
	}
}

type term = kernel.Term

// terms are an elementwise op's operands, by role.
type terms struct {
	X, Y, Grad, Factor, Target *term
	Shared                     []*term
}

// byRole and viewOf agree on where a kernel has each role. Those that never meet in one op share a place.
func byRole(in kernel.Inputs) terms {
	return terms{X: in.X, Y: in.Second, Grad: in.Second, Factor: in.Third, Target: in.Third, Shared: in.Shared}
}

func viewOf[T kernel.Float](args *kernel.Args[T], r role) *kernel.View[T] {
	switch r {
	case roleX:
		return &args.X
	case roleY, roleGrad:
		return &args.Second
	default:
		return &args.Third
	}
}

// newMap returns the kernel that computes result for each element, with so many shared inputs.
func newMap(shared int, result func(terms) *term) *kernel.Map {
	return kernel.NewMap(shared, func(in kernel.Inputs) *term { return result(byRole(in)) })
}
