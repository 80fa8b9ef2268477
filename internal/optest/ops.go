package optest

import (
	"fmt"
	"strings"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// Runner is the method set that all ops share.
type Runner interface {
	G.SDOp
	G.ADOp
	G.UsePreallocDoer
	G.UnsafeDoer
}

// Name returns an op's name without its parameters.
func Name(o G.Op) string { return strings.Split(o.String(), "(")[0] }

// Do returns the elements of o's result.
func Do(t Failer, o G.Op, inputs ...G.Value) []float64 {
	t.Helper()
	out, err := o.Do(inputs...)
	Check(t, err)
	return Elements(out)
}

// Snake is an op from Define.
var Snake = activation.Define("Snake", func(x activation.Expr) activation.Expr { return x.Add(x.Sin().Square()) })

// ACON is an op from DefineLearnable, which is smooth in x and in its three parameters.
var ACON = activation.DefineLearnable("ACON", 3, func(x activation.Expr, p []activation.Expr) activation.Expr {
	gap := p[0].Sub(p[1]).Mul(x)
	return gap.Mul(gap.Mul(p[2]).Apply(activation.NewSigmoidOp())).Add(p[1].Mul(x))
})

// LearntSnake is one that has a single parameter.
var LearntSnake = activation.DefineLearnable("Snake", 1, func(x activation.Expr, p []activation.Expr) activation.Expr {
	return x.Add(p[0].Mul(x).Sin().Square().Div(p[0].Square().Shift(1)))
})

// EveryOp returns ops for which vectors of one length are valid inputs, and the result.
func EveryOp[T kernel.Float]() []Runner {
	return append(ElementwiseOps[T](), activation.NewSoftmaxOp(0), activation.NewSoftmaxOp(0).Grad(), activation.NewLogSoftmaxOp(-1), activation.NewLogSoftmaxOp(-1).Grad())
}

// ElementwiseOps returns every elementwise op of the table with its gradient, and a few of each other kind.
func ElementwiseOps[T kernel.Float]() []Runner {
	ops := []Runner{activation.NewPReLUOp(), activation.NewPReLUOp().Grad(), activation.NewPReLUOp().SlopeGrad(), activation.NewBroadcastPReLUOp()}
	for _, r := range Table[T]() {
		ops = append(ops, r.Op, r.Op.Grad())
	}
	gate, gateGrad := Gated(activation.NewSiLUOp())
	bias, biasGrad, _ := Biased(activation.NewGELUOp(), -1)
	in := Placeholders([]int{1}, []int{1})
	loss := G.Must(activation.SigmoidCrossEntropy(in[0], in[1]))
	lossGrad, _ := GradOf(loss, in, 0)
	ops = append(ops, gate, gateGrad, bias, biasGrad, OpOf(loss, nil), OpOf(lossGrad, nil), DerivativeOp(activation.NewTanhOp(), 3), Snake, Snake.Grad(), LearntSnake.Along(0))
	return ops
}

// OpOf returns the op of a node, for the ops that have no constructor. It takes any shapes.
func OpOf(n *G.Node, err error) Runner { return engine.OpOf(G.Must(n, err).Op()).Unbound() }

// GradOf returns the op that gives the gradient of one input of a node.
func GradOf(n *G.Node, inputs G.Nodes, i int) (*G.Node, G.Nodes) {
	seed := Input(n.Graph(), fmt.Sprint("seed", n.ID()), Zeros(n.Shape()...))
	grads, err := n.Op().(G.SDOp).SymDiff(inputs, n, seed)
	if err != nil {
		panic(err)
	}
	return grads[i], engine.Children(grads[i])
}

// Biased returns the ops (x, bias) → y, (grad, x, bias) → dx and (dx, bias) → dbias.
func Biased(o activation.Op, axis int) (value, grad, total Runner) {
	in := Placeholders([]int{1, 1, 1, 1, 1, 1}, []int{1})
	y := G.Must(o.ApplyBias(in[0], in[1], axis))
	dx, _ := GradOf(y, in, 0)
	dbias, _ := GradOf(y, in, 1)
	return OpOf(y, nil), OpOf(dx, nil), OpOf(dbias, nil)
}

// Gated returns the ops (gate, value) → y and (grad, value, gate) → dgate.
func Gated(o activation.Op) (value, grad Runner) {
	in := Placeholders([]int{1}, []int{1})
	y := G.Must(o.ApplyGate(in[0], in[1]))
	dgate, _ := GradOf(y, in, 0)
	return OpOf(y, nil), OpOf(dgate, nil)
}

// DerivativeOp returns the op (a, b, x) → a·b·y⁽ⁿ⁾(x) for n ≥ 2, or nil if that is 0 throughout.
func DerivativeOp(o activation.Op, n int) Runner {
	in := Placeholders([]int{1})
	y := G.Must(o.Apply(in[0]))
	if !o.DiffWRT(1)[0] {
		return nil
	}
	for order := 1; order <= n; order++ {
		y, in = GradOf(y, in, len(in)-1)
		if Name(y.Op()) == "Fill" {
			return nil
		}
	}
	return OpOf(y, nil)
}
