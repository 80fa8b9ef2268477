package activation

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A LearnableOp is an activation whose formula has parameters that can be learnt. [DefineLearnable]
// makes one. Its inputs are x and then the parameters.
//
// [LearnableOp.Apply] adds it to a graph, and [LearnableOp.Do] and [LearnableOp.UsePreallocDo] run
// it on tensors. Each parameter is a single number, unless [LearnableOp.Along] gives it an axis.
//
// Like an [Op], a LearnableOp is immutable, and any use of its zero value is an error.
type LearnableOp struct {
	op
	function *engine.Parametric
}

const maxParams = 16

// DefineLearnable is like [Define], for a formula of x and of 1 to 16 parameters. The parameters
// are inputs of the op, so they can be trained like any weight, as the slope of [PReLU] can. All
// that Define says about formulas applies here too.
//
// A step that depends only on the parameters is computed once for each of their values, and not for
// each element of x. With [Grad], the gradients of x and of all the parameters come from one pass
// over x. A parameter's gradient has the parameter's shape and dtype. It is summed in float64, in
// an order that depends only on the shapes, so it is the same on any number of threads.
//
// These derivatives are always available:
//
//   - every derivative in x and the parameters whose total order is at most 4;
//   - derivatives in x alone, up to order 16;
//   - derivatives up to order 7 in x, differentiated once more in a parameter.
//
// Asking for any other gives either the right result or an error.
func DefineLearnable(name string, params int, formula func(x Expr, p []Expr) Expr) LearnableOp {
	if name == "" {
		name = "DefineLearnable"
	}
	return LearnableOp{function: defineParametric(name, params, formula)}.with(engine.SingleParams{})
}

// defineParametric calls the formula and records its steps. If something is wrong, it returns a
// function whose every use reports the error.
func defineParametric(name string, params int, formula func(x Expr, p []Expr) Expr) (function *engine.Parametric) {
	switch {
	case params < 1 || params > maxParams:
		return engine.UndefinedParametric(name, errors.Errorf("got %d parameters, want from 1 to %d", params, maxParams))
	case formula == nil:
		return engine.UndefinedParametric(name, errors.New("the formula is nil"))
	}
	defer func() {
		if cause := recover(); cause != nil { // The likeliest cause is an index past the end of p.
			function = engine.UndefinedParametric(name, errors.Errorf("the formula panicked, given %d parameters: %v", params, cause))
		}
	}()
	variables, exprs := engine.Variables(params), make([]Expr, 1+params)
	for i, v := range variables {
		exprs[i].step = v
	}
	return engine.DefineParametric(name, variables, formula(exprs[0], slices.Clip(exprs[1:])).step)
}

// with returns o with another rule for how its parameters are broadcast over x.
func (o LearnableOp) with(broadcast engine.Broadcast) LearnableOp {
	if o.function != nil {
		o.op = opFor(o.function.Value(broadcast))
	}
	return o
}

// Along returns a version of the op in which a parameter may have one value for each index of the
// given axis of x, such as one for each channel. Such a parameter is shaped like the bias of
// [Op.ApplyBias]. A negative axis counts from the end.
//
// A parameter may still be a single number, either as a scalar or as a tensor of any rank that has
// one element. Without Along, every parameter must be a single number.
func (o LearnableOp) Along(axis int) LearnableOp { return o.with(engine.ParamAxis(axis)) }

// Apply adds the node op(x, params...) to the graph of x, and returns it.
func (o LearnableOp) Apply(x *G.Node, params ...*G.Node) (*G.Node, error) {
	inputs := append(G.Nodes{x}, params...)
	o.op = o.on(inputs...)
	return o.inner().ApplyAs(o, inputs...)
}
