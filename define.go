package activation

import (
	"github.com/pkg/errors"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// Define returns the activation that a formula describes. It is an [Op] like any
// other, with derivatives of every order, and runs on the vector kernels with no
// temporary as large as x. The name is for errors and for String.
//
// Define calls the formula once. A formula has at most 1,000 steps, where a step is a
// constant or an operation, and one that is used twice counts once. Any fault in it is
// an error at the op's first use.
//
// Each step keeps its own error bound, and the formula as a whole has none: a
// difference that cancels loses digits here as it does anywhere.
//
// Where a branch or a piecewise op makes a part of the formula constant around x, that
// part's derivatives are 0. So the root of a ReLU has a slope of 0 at −1, and not NaN.
func Define(name string, formula func(x Expr) Expr) Op {
	if name == "" {
		name = "Define"
	}
	if formula == nil {
		return newOp(engine.Undefined(name, errors.New("the formula is nil")))
	}
	x := engine.Variables(0)
	return newOp(engine.Define(name, x, formula(Expr{step: x[0]}).step))
}

// An Expr is a value in the formula of [Define] or [DefineLearnable], with one number for each
// element of x. It comes from that call's x and parameters or from [Const], and is immutable.
type Expr struct{ step *engine.Step }

// Const returns a constant, which is rounded to the dtype of x. It must not be NaN.
func Const(v float64) Expr { return Expr{step: engine.Constant(v)} }

// Add returns a + b.
func (a Expr) Add(b Expr) Expr {
	return Expr{step: engine.Binary("Add", calculus.Piece.Add, a.step, b.step)}
}

// Sub returns a − b.
func (a Expr) Sub(b Expr) Expr {
	return Expr{step: engine.Binary("Sub", calculus.Piece.Sub, a.step, b.step)}
}

// Mul returns a·b.
func (a Expr) Mul(b Expr) Expr {
	return Expr{step: engine.Binary("Mul", calculus.Piece.Mul, a.step, b.step)}
}

// Div returns a/b.
func (a Expr) Div(b Expr) Expr {
	return Expr{step: engine.Binary("Div", calculus.Piece.Div, a.step, b.step)}
}

// Scale returns a·c.
func (a Expr) Scale(c float64) Expr { return a.Mul(Const(c)) }

// Shift returns a + c.
func (a Expr) Shift(c float64) Expr { return a.Add(Const(c)) }

// Neg returns −a.
func (a Expr) Neg() Expr { return a.Scale(-1) }

// Abs returns |a|. At 0 its slope is 0.
func (a Expr) Abs() Expr { return Expr{step: engine.Through("Abs", calculus.Abs, a.step)} }

// Square returns a².
func (a Expr) Square() Expr { return a.Mul(a) }

// Sqrt returns √a, correctly rounded.
func (a Expr) Sqrt() Expr { return Expr{step: engine.Through("Sqrt", calculus.Sqrt, a.step)} }

// Exp returns e^a, within 2 ULP.
func (a Expr) Exp() Expr { return Expr{step: engine.Through("Exp", calculus.Exp, a.step)} }

// Log returns the natural logarithm of a, within 2 ULP.
func (a Expr) Log() Expr { return Expr{step: engine.Unary("Log", calculus.Piece.Log, a.step)} }

// Sin returns the sine of a, within 2 ULP however large a is.
func (a Expr) Sin() Expr { return Expr{step: engine.Unary("Sin", calculus.Piece.Sin, a.step)} }

// Cos returns the cosine of a, within 2 ULP however large a is.
func (a Expr) Cos() Expr { return Expr{step: engine.Unary("Cos", calculus.Piece.Cos, a.step)} }

// Round returns the nearest integer, and the even one of two. Like [Expr.Floor] and [Expr.Sign], it is
// exact, passes NaN on, and has derivatives of 0. [Expr.StraightThrough] gives it others.
func (a Expr) Round() Expr { return Expr{step: engine.Through("Round", calculus.Round, a.step)} }

// Floor returns the greatest integer that is at most a.
func (a Expr) Floor() Expr { return Expr{step: engine.Through("Floor", calculus.Floor, a.step)} }

// Sign returns −1, 0 or 1. It is 0 at 0.
func (a Expr) Sign() Expr { return Expr{step: engine.Through("Sign", calculus.Sign, a.step)} }

// Apply returns o(a), for any elementwise op, built in or defined.
func (a Expr) Apply(o Op) Expr { return Expr{step: engine.Applied(o.activation, a.step)} }

// IfPositive returns then where a > 0, and otherwise elsewhere, at NaN too. It
// selects, so the branch that is not taken leaks no NaN into the value or any derivative.
func (a Expr) IfPositive(then, otherwise Expr) Expr {
	return Expr{step: engine.Choice(a.step, then.step, otherwise.step)}
}
