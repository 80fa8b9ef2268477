package optest

import (
	"fmt"
	"strings"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// A Runner is an op with all the optional methods that each of our ops has.
type Runner interface {
	G.SDOp
	G.ADOp
	G.UsePreallocDoer
	G.UnsafeDoer
}

// Name returns an op's name without its parameters.
func Name(o G.Op) string { return strings.Split(o.String(), "(")[0] }

// Do runs o on the inputs, and returns the elements of the result.
func Do(t Failer, o G.Op, inputs ...G.Value) []float64 {
	t.Helper()
	out, err := o.Do(inputs...)
	Check(t, err)
	return Elements(out)
}

// Snake is x + sin²x, as an example of an op from Define.
var Snake = activation.Define("Snake", func(x activation.Expr) activation.Expr { return x.Add(x.Sin().Square()) })

// ACON is an example of an op from DefineLearnable. It is smooth in x and in its three parameters.
var ACON = activation.DefineLearnable("ACON", 3, func(x activation.Expr, p []activation.Expr) activation.Expr {
	gap := p[0].Sub(p[1]).Mul(x)
	return gap.Mul(gap.Mul(p[2]).Apply(activation.NewSigmoidOp())).Add(p[1].Mul(x))
})

// LearntSnake is an example of an op from DefineLearnable that has a single parameter.
var LearntSnake = activation.DefineLearnable("Snake", 1, func(x activation.Expr, p []activation.Expr) activation.Expr {
	return x.Add(p[0].Mul(x).Sin().Square().Div(p[0].Square().Shift(1)))
})

// EveryOp returns the ElementwiseOps, and Softmax and LogSoftmax with their gradients. Each of
// these ops accepts vectors of one length for all its inputs, and returns a vector of that length.
func EveryOp[T kernel.Float]() []Runner {
	return append(ElementwiseOps[T](), activation.NewSoftmaxOp(0), activation.NewSoftmaxOp(0).Grad(), activation.NewLogSoftmaxOp(-1), activation.NewLogSoftmaxOp(-1).Grad())
}

// ElementwiseOps returns each op of the table with its gradient op. It adds a few ops of each other
// elementwise kind: PReLU, a gate, a fused bias, a loss, a higher derivative and formulas.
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

// OpOf returns the op of a node that has just been made. That is how a test gets an op that has no
// exported constructor. The op is not tied to the node's shapes.
func OpOf(n *G.Node, err error) Runner { return engine.OpOf(G.Must(n, err).Op()).Unbound() }

// GradOf returns the node that n's SymDiff makes for the gradient of input i, and that node's own
// inputs. The upstream gradient is a new input of zeros.
func GradOf(n *G.Node, inputs G.Nodes, i int) (*G.Node, G.Nodes) {
	upstream := Input(n.Graph(), fmt.Sprint("upstream", n.ID()), Zeros(n.Shape()...))
	grads, err := n.Op().(G.SDOp).SymDiff(inputs, n, upstream)
	if err != nil {
		panic(err)
	}
	return grads[i], engine.Children(grads[i])
}

// Biased returns the ops behind o.ApplyBias: (x, bias) → y, (grad, x, bias) → dx and (dx, bias) →
// dbias.
func Biased(o activation.Op, axis int) (value, grad, total Runner) {
	in := Placeholders([]int{1, 1, 1, 1, 1, 1}, []int{1})
	y := G.Must(o.ApplyBias(in[0], in[1], axis))
	dx, _ := GradOf(y, in, 0)
	dbias, _ := GradOf(y, in, 1)
	return OpOf(y, nil), OpOf(dx, nil), OpOf(dbias, nil)
}

// Gated returns the ops behind o.ApplyGate: (gate, value) → y and (grad, value, gate) → dgate.
func Gated(o activation.Op) (value, grad Runner) {
	in := Placeholders([]int{1}, []int{1})
	y := G.Must(o.ApplyGate(in[0], in[1]))
	dgate, _ := GradOf(y, in, 0)
	return OpOf(y, nil), OpOf(dgate, nil)
}

// DerivativeOp returns the op for o's nth derivative, for n ≥ 2. It takes two factors and x, and
// computes a·b·y⁽ⁿ⁾(x). The result is nil if that derivative is 0 everywhere.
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
