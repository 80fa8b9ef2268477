package activation

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A LearnableOp is the op (x, p[0], p[1], …) → y of a formula with parameters that can be
// learnt. [LearnableOp.Along] and [LearnableOp.Apply] add it to a graph, and [LearnableOp.Do] and
// [LearnableOp.UsePreallocDo] run it on tensors. Like an [Op], it is immutable, and any use of its
// zero value is an error.
type LearnableOp struct {
	op
	function *engine.Parametric
}

const maxParams = 16

// DefineLearnable is [Define] for a formula of x and of 1 to 16 parameters, which are inputs of
// the op. It is to Define what [PReLU] is to [LeakyReLU], and keeps Define's rules.
//
// A step that depends on the parameters alone is computed once for each of their values. Under
// [Grad], the gradients of x and of all the parameters come from one pass over x. A parameter's
// gradient has its shape and dtype, and is summed in float64, in an order that the shapes alone fix.
//
// Every derivative up to order 4 is there, in x and the parameters together. So are those up to
// order 16 in x alone, and the parameters' gradients of those up to order 7. Any other is right, or an error.
func DefineLearnable(name string, params int, formula func(x Expr, p []Expr) Expr) LearnableOp {
	if name == "" {
		name = "DefineLearnable"
	}
	return LearnableOp{function: parametric(name, params, formula)}.with(engine.SingleParams{})
}

func parametric(name string, params int, formula func(x Expr, p []Expr) Expr) (function *engine.Parametric) {
	switch {
	case params < 1 || params > maxParams:
		return engine.UndefinedParametric(name, errors.Errorf("got %d parameters, want from 1 to %d", params, maxParams))
	case formula == nil:
		return engine.UndefinedParametric(name, errors.New("the formula is nil"))
	}
	defer func() {
		if cause := recover(); cause != nil { // most likely an index past the last parameter
			function = engine.UndefinedParametric(name, errors.Errorf("the formula panicked, given %d parameters: %v", params, cause))
		}
	}()
	variables, exprs := engine.Variables(params), make([]Expr, 1+params)
	for i, v := range variables {
		exprs[i].step = v
	}
	return engine.DefineParametric(name, variables, formula(exprs[0], slices.Clip(exprs[1:])).step)
}

func (o LearnableOp) with(broadcast engine.Broadcast) LearnableOp {
	if o.function != nil {
		o.op = opFor(o.function.Value(broadcast))
	}
	return o
}

// Along returns the op whose parameters may have one value for each index of an axis of x, in
// the shapes that [Op.ApplyBias] takes. A negative axis counts from the end.
//
// A parameter may always be a single number, as a scalar or a tensor of any rank. Without Along, each must be.
func (o LearnableOp) Along(axis int) LearnableOp { return o.with(engine.ParamAxis(axis)) }

// Apply adds the node op(x, params...).
func (o LearnableOp) Apply(x *G.Node, params ...*G.Node) (*G.Node, error) {
	inputs := append(G.Nodes{x}, params...)
	o.op = o.on(inputs...)
	return o.inner().ApplyAs(o, inputs...)
}
