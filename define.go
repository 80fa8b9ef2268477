package activation

import (
	"github.com/pkg/errors"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// Define returns a new activation, given its formula. The result is an [Op] like the built-in ones:
// it has derivatives up to order 16, and runs on the vector kernels without any temporary tensor as
// large as x. The name appears in errors and in String. For example, this is x + sin²x:
//
//	snake := Define("Snake", func(x Expr) Expr { return x.Add(x.Sin().Square()) })
//
// Define calls the formula once, to record its steps. A step is a constant or an operation, and one
// whose result is used twice counts once. A formula may have at most 1,000 steps. Define itself
// returns no error: a mistake in the formula is reported when the op is first used.
//
// Each step is within its own error bound, but the formula as a whole has no bound. A difference of
// nearly equal values loses digits here, as it does anywhere.
//
// If a branch or a piecewise op makes a part of the formula constant near some x, that part's
// derivatives are 0 there. So √ReLU(x) has a slope of 0 at x = −1, where the chain rule alone would
// give NaN.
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

// An Expr is a value in a formula for [Define] or [DefineLearnable]. It stands for one number for
// each element of x, and is immutable.
//
// Build each Expr from the formula's own arguments, or from [Const]. It is an error to use the x or
// the parameters of another formula.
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

// Round returns the integer nearest to a, rounding ties to even.
//
// Like [Expr.Floor] and [Expr.Sign], it is exact, returns NaN for NaN, and has derivatives of 0. To
// train through one of these, give it other derivatives with [Expr.StraightThrough].
func (a Expr) Round() Expr { return Expr{step: engine.Through("Round", calculus.Round, a.step)} }

// Floor returns the greatest integer that is at most a.
func (a Expr) Floor() Expr { return Expr{step: engine.Through("Floor", calculus.Floor, a.step)} }

// Sign returns −1 where a < 0, 0 where a is 0, and 1 where a > 0.
func (a Expr) Sign() Expr { return Expr{step: engine.Through("Sign", calculus.Sign, a.step)} }

// Apply returns o(a). The op must be elementwise, and may be built in or come from [Define].
func (a Expr) Apply(o Op) Expr { return Expr{step: engine.Applied(o.activation, a.step)} }

// IfPositive returns then where a > 0. Everywhere else, including where a is NaN, it returns
// otherwise. A NaN or an infinity in the branch that is not taken affects neither the value nor any
// derivative.
func (a Expr) IfPositive(then, otherwise Expr) Expr {
	return Expr{step: engine.Choice(a.step, then.step, otherwise.step)}
}
