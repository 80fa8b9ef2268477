package backprop

import (
	"fmt"
	"math"
	"strings"
	"sync"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

type jet = calculus.Jet

// unary holds the gradient op of each stock function of one element, by its name.
// A function may differ from the stock one by a constant.
var unary = sync.OnceValue(func() map[string]*engine.Definition {
	grads := map[string]*engine.Definition{}
	for name, f := range map[string]calculus.Function{
		"abs": calculus.Abs, "sin": calculus.Sin, "cos": calculus.Cos, "exp": calculus.Exp, "expm1": calculus.Exp,
		"ln": calculus.Log, "sqrt": calculus.Sqrt, "cube": calculus.Cube, "tanh": calculus.Tanh,
		"sigmoid": calculus.Sigmoid, "softplus": calculus.Softplus(1),
		"neg":     calculus.FromJets(func(x jet) jet { return x.Mul(x.Const(-1)) }),
		"square":  calculus.FromJets(func(x jet) jet { return jet.Mul(x, x) }),
		"inv":     calculus.FromJets(func(x jet) jet { return x.Const(1).Div(x) }),
		"invSqrt": calculus.FromJets(func(x jet) jet { return x.Const(1).Div(x.Apply(calculus.Sqrt)) }),
		"log2":    calculus.FromJets(func(x jet) jet { return x.Apply(calculus.Log).Mul(x.Const(math.Log2E)) }),
		"log1p":   calculus.FromJets(func(x jet) jet { return x.Add(x.Const(1)).Apply(calculus.Log) }),
	} {
		grads[name] = engine.NewElementwise(engine.Description{Name: "stock " + name, Function: f}).Grad()
	}
	return grads
})

// symbol returns what an elementwise op prints itself as, such as "tanh" or "+".
func symbol(op G.Op) string { return strings.Fields(op.String())[0] }

func unaryRule(s site, _ int) *G.Node { return s.apply(unary()[symbol(s.op)], s.seed, s.inputs[0]) }

func binaryRule(s site, input int) *G.Node {
	operand := func(i int) *G.Node { return s.expand(s.inputs[i], s.output.Shape()) }
	g := s.seed
	switch op := symbol(s.op); {
	case op == "-" && input == 1:
		g = s.apply(engine.Neg, g)
	case op == "⊙":
		g = s.apply(engine.Mul, g, operand(1-input))
	case op == "÷" && input == 0:
		g = s.apply(engine.Div, g, operand(1))
	case op == "÷":
		quotient := s.apply(engine.Div, operand(0), operand(1))
		g = s.apply(engine.Neg, s.apply(engine.Mul, s.apply(engine.Div, g, operand(1)), quotient))
	case op == "^":
		g = s.apply(engine.Mul, g, s.power(powerOrder{}.next(input), operand(0), operand(1)))
	}
	return s.contract(g, s.inputs[input])
}

// A powerOrder says how often x^y has been differentiated by each of the two.
type powerOrder struct{ byBase, byExponent int }

func (o powerOrder) next(input int) powerOrder {
	if input == 0 {
		o.byBase++
	} else {
		o.byExponent++
	}
	return o
}

func (b *builder) power(order powerOrder, x, y *G.Node) *G.Node {
	return b.add(&fixedOp{
		name: fmt.Sprint("PowDerivative", order), wrt: []bool{true, true},
		run: onSlices(2, powerDerivative[float32](order), powerDerivative[float64](order)),
		rule: func(s site, input int) *G.Node {
			return s.apply(engine.Mul, s.seed, s.power(order.next(input), s.inputs[0], s.inputs[1]))
		},
	}, typeOf(x), x, y)
}

// powerDerivative is x^(y − byBase) times a polynomial in log x.
func powerDerivative[T kernel.Float](order powerOrder) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		degree := order.byExponent
		c := make([]float64, degree+2)
		for i := range dst {
			x, y := float64(in[0][i]), float64(in[1][i])
			clear(c)
			c[degree] = 1
			for n := 0; n < order.byBase; n++ {
				for m := 0; m <= degree; m++ {
					c[m] = c[m]*(y-float64(n)) + c[m+1]*float64(m+1)
				}
			}
			sum, power := c[degree], math.Pow(x, y-float64(order.byBase))
			for m := degree - 1; m >= 0; m-- {
				sum = sum*math.Log(x) + c[m]
			}
			dst[i] = 0 // the limit at x = 0
			if sum != 0 && power != 0 {
				dst[i] = T(sum * power)
			}
		}
	}
}

// betweenRule gives a tie to the first input, as Gorgonia does.
func betweenRule(s site, input int) *G.Node {
	first := input == 0
	chosen := scaling(fmt.Sprint("Chosen", input), onSlices(3, choosing[float32](first), choosing[float64](first)))
	g := s.move(chosen, typeOf(s.output), s.seed, s.expand(s.inputs[0], s.output.Shape()), s.output)
	return s.contract(g, s.inputs[input])
}

func choosing[T kernel.Float](first bool) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		g, x, result := in[0], in[1], in[2]
		for i := range dst {
			dst[i] = g[i]
			if (x[i] == result[i]) != first {
				dst[i] = 0
			}
		}
	}
}

func dropoutRule(s site, _ int) *G.Node {
	return s.undo(scaling("Kept", onSlices(3, kept[float32], kept[float64])), s.inputs[0], s.output)
}

// kept reads the draw from the result. An input of 0 hides its draw, and gets the mean, 1.
func kept[T kernel.Float](dst []T, in [][]T) {
	g, x, result := in[0], in[1], in[2]
	for i := range dst {
		dst[i] = g[i]
		if x[i] != 0 {
			dst[i] *= result[i] / x[i]
		}
	}
}

func softmaxRule(s site, _ int) *G.Node {
	op := decode[softmaxFields](s.op)
	if op.Axis == -1 && s.shape().IsColVec() {
		op.Axis = 0 // as Gorgonia computes it
	}
	softmax := engine.Softmax{Axis: engine.AxisNumber.Of("axis", float64(op.Axis)), Log: op.Log}
	return s.apply(softmax.Grad(), s.seed, s.inputs[0])
}

// sparsemaxRule is for rows that lie in one piece, since no others have a right value.
func sparsemaxRule(s site, _ int) *G.Node {
	shape := s.shape()
	width := shape[(decode[axisFields](s.op).Axis+len(shape))%len(shape)]
	return s.undo(selfAdjoint(fmt.Sprint("Sparsemax", width), onSlices(2, centring[float32](width), centring[float64](width))), s.output)
}

// centring takes g less its mean over the places of a row where p is not 0, and 0 elsewhere.
func centring[T kernel.Float](width int) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		for start := 0; start < len(dst); start += width {
			g, p := in[0][start:][:width], in[1][start:][:width]
			var sum, count float64
			for i := range p {
				if p[i] != 0 {
					sum, count = sum+float64(g[i]), count+1
				}
			}
			for i := range p {
				dst[start+i] = 0
				if p[i] != 0 {
					dst[start+i] = T(float64(g[i]) - sum/count)
				}
			}
		}
	}
}
