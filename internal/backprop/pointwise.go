package backprop

import (
	"fmt"
	"math"
	"strings"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

type jet = calculus.Jet

// unary holds the gradient op of each stock function of one element, by its name.
// A function may differ from the stock one by a constant.
var unary = func() map[string]*engine.Definition {
	grads := map[string]*engine.Definition{}
	for name, f := range map[string]calculus.Function{
		"abs": calculus.Abs, "sin": calculus.Sin, "cos": calculus.Cos, "exp": calculus.Exp, "expm1": calculus.Exp,
		"ln": calculus.Log, "sqrt": calculus.Sqrt, "cube": calculus.Cube, "tanh": calculus.Tanh,
		"sigmoid": calculus.Sigmoid, "softplus": calculus.Softplus(1),
		"neg":     calculus.Formula(func(x jet) jet { return x.Mul(x.Const(-1)) }),
		"square":  calculus.Formula(func(x jet) jet { return x.Mul(x) }),
		"inv":     calculus.Formula(func(x jet) jet { return x.Const(1).Div(x) }),
		"invSqrt": calculus.Formula(func(x jet) jet { return x.Const(1).Div(x.Apply(calculus.Sqrt)) }),
		"log2":    calculus.Formula(func(x jet) jet { return x.Apply(calculus.Log).Mul(x.Const(math.Log2E)) }),
		"log1p":   calculus.Formula(func(x jet) jet { return x.Add(x.Const(1)).Apply(calculus.Log) }),
	} {
		grads[name] = engine.NewElementwise(engine.Description{Name: "stock " + name, Function: f}).Grad()
	}
	return grads
}()

// symbol returns what an elementwise op prints itself as, such as "tanh" or "+".
func symbol(op G.Op) string { return strings.Fields(op.String())[0] }

func unaryRule(s site, _ int) *G.Node { return s.apply(unary[symbol(s.op)], s.seed, s.inputs[0]) }

func binaryRule(s site, i int) *G.Node {
	operand := func(j int) *G.Node { return s.expand(s.inputs[j], s.output.Shape()) }
	g := s.seed
	switch op := symbol(s.op); {
	case op == "-" && i == 1:
		g = s.apply(engine.Neg, g)
	case op == "⊙":
		g = s.apply(engine.Mul, g, operand(1-i))
	case op == "÷" && i == 0:
		g = s.apply(engine.Div, g, operand(1))
	case op == "÷":
		g = s.apply(engine.Neg, s.apply(engine.Mul, s.apply(engine.Div, g, operand(1)), s.apply(engine.Div, operand(0), operand(1))))
	case op == "^":
		g = s.apply(engine.Mul, g, s.power(1-i, i, operand(0), operand(1)))
	}
	return s.contract(g, s.inputs[i])
}

// power returns x^y, differentiated j times by x and k times by y.
func (b *builder) power(j, k int, x, y *G.Node) *G.Node {
	f := func(x, y float64) float64 {
		// The result is x^(y − j) times a polynomial in log x.
		c := make([]float64, k+2)
		c[k] = 1
		for i := 0; i < j; i++ {
			for m := 0; m <= k; m++ {
				c[m] = c[m]*(y-float64(i)) + c[m+1]*float64(m+1)
			}
		}
		sum, power := c[k], math.Pow(x, y-float64(j))
		for m := k - 1; m >= 0; m-- {
			sum = sum*math.Log(x) + c[m]
		}
		if sum == 0 || power == 0 { // the limit at x = 0
			return 0
		}
		return sum * power
	}
	return b.add(&step{
		name: fmt.Sprint("PowDerivative", j, k), wrt: []bool{true, true}, run: onSlices(2, pairwise[float32](f), pairwise[float64](f)),
		derive: func(b *builder, in G.Nodes, _, seed *G.Node) G.Nodes {
			return G.Nodes{b.apply(engine.Mul, seed, b.power(j+1, k, in[0], in[1])), b.apply(engine.Mul, seed, b.power(j, k+1, in[0], in[1]))}
		},
	}, like(x), x, y)
}

func pairwise[T kernel.Float](f func(x, y float64) float64) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		for i := range dst {
			dst[i] = T(f(float64(in[0][i]), float64(in[1][i])))
		}
	}
}

// masked returns the seed times f(x, y), a function that is constant where it is smooth.
func (s site) masked(name string, x, y *G.Node, f func(x, y float64) float64) *G.Node {
	mask := &step{name: name, wrt: []bool{false, false}, run: onSlices(2, pairwise[float32](f), pairwise[float64](f))}
	return s.apply(engine.Mul, s.seed, s.add(mask, like(s.output), s.expand(x, s.output.Shape()), y))
}

// betweenRule gives a tie to the first input, as Gorgonia does.
func betweenRule(s site, i int) *G.Node {
	return s.contract(s.masked(fmt.Sprint("Chosen", i), s.inputs[0], s.output, func(first, result float64) float64 {
		if (first == result) == (i == 0) {
			return 1
		}
		return 0
	}), s.inputs[i])
}

// dropoutRule reads the draw from the result. An input of 0 hides its draw, and gets the mean, 1.
func dropoutRule(s site, _ int) *G.Node {
	return s.masked("Kept", s.inputs[0], s.output, func(x, result float64) float64 {
		if x == 0 {
			return 1
		}
		return result / x
	})
}

func softmaxRule(s site, _ int) *G.Node {
	axis := engine.AxisNumber.Of("axis", float64(field(s.op, "axis").Int()))
	return s.apply(engine.Softmax{Axis: axis, Log: field(s.op, "isLog").Bool()}.Grad(), s.seed, s.inputs[0])
}
