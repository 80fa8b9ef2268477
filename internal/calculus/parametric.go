package calculus

// A Derivative names one derivative of a function of x and of some parameters. The function is
// differentiated Order times in x, and once along each of the Directions.
//
// A direction is a vector with one component for each parameter, where nil stands for 0. For two
// parameters, the direction {1, nil} gives ∂/∂p₀, and {u, v} gives u·∂/∂p₀ + v·∂/∂p₁. A direction
// like {u, v} arises when the gradients of the parameters are differentiated again: u and v are
// then their upstream gradients.
type Derivative struct {
	Order      int
	Directions [][]*Term
}

// A Parametric is a function of x and of some parameters p, which are inputs of the op and can be
// learnt.
type Parametric struct {
	Params int // the number of parameters
	// OnJets says that the derivatives are computed on jets. Each direction doubles the size of a
	// jet, so the caller limits their number.
	OnJets bool

	// Times returns factor times the derivative d, for each element. The factor is usually the
	// upstream gradient.
	//
	// Total returns sums of that same product, which is how a parameter gets its gradient. A
	// parameter is a tensor that is broadcast over x, and each of its elements gets the sum over the
	// elements of x that use it. For example, a slope for each channel gets a sum for each channel.
	Times, Total func(factor *Term, d Derivative, x *Term, p []*Term) *Term
}

// Fixed returns f as a Parametric that has no parameters. Its Total is nil.
func Fixed(f Function) Parametric {
	return Parametric{Times: func(factor *Term, d Derivative, x *Term, _ []*Term) *Term { return f(d.Order, x).Mul(factor) }}
}

// Function returns f as a Function. f must have no parameters.
func (f Parametric) Function() Function {
	return func(n int, x *Term) *Term { return f.Times(x.Const(1), Derivative{Order: n}, x, nil) }
}

// Biased returns the function f(x + p). It gives derivatives in x only, and its Total is nil. The
// derivative in the bias p equals the derivative in x, so the caller gets the gradient of p by
// summing the gradient of x.
func Biased(f Function) Parametric {
	return Parametric{Params: 1, Times: func(factor *Term, d Derivative, x *Term, p []*Term) *Term {
		return f(d.Order, x.Add(p[0])).Mul(factor)
	}}
}

// timesDirections returns factor times each of d's directions. It is for a function of one
// parameter, where a direction has a single component.
func (d Derivative) timesDirections(factor *Term) *Term {
	for _, direction := range d.Directions {
		factor = factor.Mul(direction[0])
	}
	return factor
}

// PReLU is x for x > 0, and p·x elsewhere. The first derivative in p, which every training step
// needs, has a loop of its own that multiplies and sums in one pass.
var PReLU = Parametric{Params: 1, Times: preluTimes, Total: func(factor *Term, d Derivative, x *Term, p []*Term) *Term {
	if d.Order == 0 && len(d.Directions) == 1 {
		return x.LeakedTotal(d.timesDirections(factor))
	}
	return preluTimes(factor, d, x, p).Total()
}}

// preluTimes is PReLU's Times. PReLU is piecewise linear in x and linear in p, so a derivative of
// order 2 or more in either is 0.
func preluTimes(factor *Term, d Derivative, x *Term, p []*Term) *Term {
	switch [2]int{d.Order, len(d.Directions)} {
	case [2]int{0, 0}:
		return x.Leak(p[0]).Mul(factor)
	case [2]int{1, 0}:
		return x.LeakGrad(factor, p[0])
	case [2]int{0, 1}:
		return x.IfPositive(nil, x.Mul(d.timesDirections(factor)))
	case [2]int{1, 1}:
		return x.IfPositive(nil, d.timesDirections(factor))
	default:
		return nil
	}
}
