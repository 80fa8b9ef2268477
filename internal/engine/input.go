package engine

import (
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// An input describes one of an op's arguments.
type input struct {
	name   string // for errors
	role   role
	form   form
	noGrad bool // no gradient flows into it

	// inPlace says that the kernel also works when the result has this input's memory. It is only needed
	// where the forms do not imply that; see [Op.RunsInPlace].
	inPlace bool

	// orClasses marks a loss's target of probabilities. The public function accepts integer classes for
	// the same argument, and error messages mention that.
	orClasses bool

	broadcast Broadcast // for an input whose role is roleBroadcast
}

// A role says what an input means to its op's kernel. Kernels find their inputs by role and not by
// position, so ops that order their inputs differently can use the same kernel.
type role int

const (
	roleX         role = iota // the activation's argument, or the logits
	roleY                     // the second operand of a sum or a product
	roleGrad                  // the upstream gradient, or the value that a gate multiplies
	roleFactor                // a second multiplier, or a random layer's draws
	roleTarget                // a loss's target of probabilities
	roleOutput                // the result of the op that is being differentiated
	roleBuffer                // memory to which the kernel writes a second result
	roleBroadcast             // a slope, a bias or a learnable parameter; an op may have several
	roleClasses               // a loss's target of integer classes
	roleMask                  // booleans that are true for the elements to keep
	roleOther                 // a value of any dtype, which a Custom op's kernel unpacks itself
)

// isFloat reports whether an input with this role must hold floats.
func (r role) isFloat() bool { return r < roleClasses }

var (
	inputX      = input{name: "x", role: roleX}
	inputY      = input{name: "y", role: roleY}
	inputGrad   = input{name: "grad", role: roleGrad}
	inputFactor = input{name: "the second grad", role: roleFactor}
)

// checkType returns an error if t does not suit the input's role. The error is a sentence fragment such
// as "has dtype int", so that the caller can put the input's name in front of it.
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

// terms holds the inputs of an elementwise op by role, for the function that writes the op's program.
type terms struct {
	X, Y, Grad, Factor, Target *term
	Broadcast                  []*term
}

// byRole names a program's inputs by their roles. A program has only three inputs shaped like x, so
// roles that never occur in the same op use the same one.
func byRole(in kernel.Inputs) terms {
	return terms{X: in.X, Y: in.Second, Grad: in.Second, Factor: in.Third, Target: in.Third, Broadcast: in.Broadcast}
}

// viewOf returns the argument of a program that takes the input with the role r. It must agree with [byRole].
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

// newMap returns the program that computes result for each element, and that takes the given number of
// broadcast inputs.
func newMap(broadcasts int, result func(terms) *term) *kernel.Map {
	return kernel.NewMap(broadcasts, func(in kernel.Inputs) *term { return result(byRole(in)) })
}
