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

// unary returns the gradient op of each stock elementwise function, by the function's name. Only the
// derivatives are used, so a function here may differ from the stock one by a constant, as exp does from expm1.
var unary = sync.OnceValue(func() map[string]*engine.Op {
	grads := map[string]*engine.Op{}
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

// symbol returns the name under which a stock elementwise op prints itself, such as "tanh" or "+".
func symbol(op G.Op) string { return strings.Fields(op.String())[0] }

func unaryRule(s engine.Site) []*value {
	return []*value{unary()[symbol(s.Stock)].Of(s.Upstream, s.Inputs[0])}
}

// binaryRule is the rule of +, −, ×, ÷ and ^. Either input may be a scalar beside a tensor.
func binaryRule(s engine.Site) []*value {
	x, y, g := expand(s.Inputs[0], s.Output.Shape), expand(s.Inputs[1], s.Output.Shape), s.Upstream
	dx, dy := g, g
	switch symbol(s.Stock) {
	case "-":
		dy = g.Neg()
	case "⊙":
		dx, dy = g.Mul(y), g.Mul(x)
	case "÷":
		dx = g.Div(y)
		dy = dx.Mul(x.Div(y)).Neg()
	case "^":
		dx, dy = powerOrder{}.gradients(g, x, y)
	}
	return []*value{contract(dx, s.Inputs[0]), contract(dy, s.Inputs[1])}
}

// A powerOrder says how many times x^y has been differentiated in x and in y.
type powerOrder struct{ byBase, byExponent int }

// gradients returns the gradients of x and y for the derivative of order o, given the upstream gradient g.
func (o powerOrder) gradients(g, x, y *value) (dx, dy *value) {
	dx = g.Mul(power(powerOrder{byBase: o.byBase + 1, byExponent: o.byExponent}, x, y))
	dy = g.Mul(power(powerOrder{byBase: o.byBase, byExponent: o.byExponent + 1}, x, y))
	return dx, dy
}

// power returns the derivative of x^y that has the given order.
func power(order powerOrder, x, y *value) *value {
	rule := func(s engine.Site) []*value {
		dx, dy := order.gradients(s.Upstream, s.Inputs[0], s.Inputs[1])
		return []*value{dx, dy}
	}
	return engine.Custom{
		Name: fmt.Sprint("PowDerivative", order), Result: x.Type, Rule: rule, Differentiable: both,
		Kernel: engine.OnFloats(2, powerDerivative[float32](order), powerDerivative[float64](order)),
	}.Of(x, y)
}

// powerDerivative returns the kernel of a derivative of x^y.
//
// Every such derivative is x^(y − byBase) times a polynomial in log x, whose coefficients are c. The
// derivatives in y give x^y·(log x)^byExponent. Each derivative in x then turns x^a·P(log x) into
// x^(a − 1)·(a·P + P′)(log x).
func powerDerivative[T kernel.Float](order powerOrder) engine.SliceFunc[T] {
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

// betweenRule is the rule of MinBetween and MaxBetween. Where the inputs are equal, the first gets the
// gradient, as in Gorgonia.
func betweenRule(s engine.Site) (grads []*value) {
	x := expand(s.Inputs[0], s.Output.Shape)
	for i, in := range s.Inputs {
		chosen := scaling(fmt.Sprint("Chosen", i), engine.OnFloats(3, choosing[float32](i == 0), choosing[float64](i == 0)))
		grads = append(grads, contract(chosen.of(s.Output.Type, s.Upstream, x, s.Output), in))
	}
	return grads
}

// choosing passes on the upstream gradient where the result came from the first input or, if first is
// false, from the second. It writes 0 elsewhere.
func choosing[T kernel.Float](first bool) engine.SliceFunc[T] {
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

// dropoutRule is the rule of Gorgonia's Dropout. The op may switch between training and evaluation, so
// the kernel reads its mode on each run.
func dropoutRule(s engine.Site) []*value {
	kept := scaling(uniqueName(s, "Kept"), engine.OnFloats(3, keeping[float32](s.Stock), keeping[float64](s.Stock)))
	return adjointOf(s, kept, s.Inputs[0], s.Output)
}

// keeping returns the kernel of Dropout's gradient. It tells from the result which elements were
// dropped. Where the input is 0 the result is 0 either way, so it uses the expected slope, which is 1.
func keeping[T kernel.Float](op G.Op) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) {
		g, x, result, now := in[0], in[1], in[2], decode[dropoutFields](op)
		for i := range dst {
			switch {
			case !now.Training || x[i] == 0:
				dst[i] = g[i]
			case result[i] == 0:
				dst[i] = 0
			default:
				dst[i] = g[i] / T(1-now.Probability)
			}
		}
	}
}

// sparsemaxRule assumes that each row is contiguous in memory. sparsemaxFault refuses all other uses.
func sparsemaxRule(s engine.Site) []*value {
	shape := inputShape(s)
	width := shape[(decode[axisFields](s.Stock).Axis+len(shape))%len(shape)]
	symmetric := engine.OnFloats(2, centring[float32](width), centring[float64](width))
	return adjointOf(s, linear{name: fmt.Sprint("Sparsemax", width), forward: symmetric, back: symmetric}, s.Output)
}

// centring returns the kernel that multiplies g by the Jacobian of Sparsemax, whose result is p. In each row,
// it subtracts from g the mean of g over the elements where p is not 0. It writes 0 where p is 0.
func centring[T kernel.Float](width int) engine.SliceFunc[T] {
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
