package calculus

// A Derivative says how a function of x and of some parameters is differentiated: so many
// times in x, and once along each direction. A direction says how fast each parameter moves,
// with nil for one that stands still.
type Derivative struct {
	Order      int
	Directions [][]*Term
}

// A Parametric is a function of x and of some parameters, p.
type Parametric struct {
	Params int
	OnJets bool // so that each direction doubles the cost

	// Times returns a derivative times a factor, and Total the total of that.
	Times, Total func(factor *Term, d Derivative, x *Term, p []*Term) *Term
}

// Fixed is f, with no parameters.
func Fixed(f Function) Parametric {
	return Parametric{Times: func(factor *Term, d Derivative, x *Term, _ []*Term) *Term { return f(d.Order, x).Mul(factor) }}
}

// Function returns f, which has no parameters.
func (f Parametric) Function() Function {
	return func(n int, x *Term) *Term { return f.Times(x.Const(1), Derivative{Order: n}, x, nil) }
}

// Biased is f(x + p). It has derivatives in x alone, since those in p are the same.
func Biased(f Function) Parametric {
	return Parametric{Params: 1, Times: func(factor *Term, d Derivative, x *Term, p []*Term) *Term {
		return f(d.Order, x.Add(p[0])).Mul(factor)
	}}
}

// speed returns a factor times all the directions of a lone parameter.
func (d Derivative) speed(factor *Term) *Term {
	for _, direction := range d.Directions {
		factor = factor.Mul(direction[0])
	}
	return factor
}

// PReLU is x for x > 0, and p·x elsewhere.
var PReLU = Parametric{Params: 1, Times: preluTimes, Total: func(factor *Term, d Derivative, x *Term, p []*Term) *Term {
	if d.Order == 0 && len(d.Directions) == 1 {
		return x.LeakedTotal(d.speed(factor))
	}
	return preluTimes(factor, d, x, p).Total()
}}

func preluTimes(factor *Term, d Derivative, x *Term, p []*Term) *Term {
	switch [2]int{d.Order, len(d.Directions)} {
	case [2]int{0, 0}:
		return x.Leak(p[0]).Mul(factor)
	case [2]int{1, 0}:
		return x.LeakGrad(factor, p[0])
	case [2]int{0, 1}:
		return x.IfPositive(nil, x.Mul(d.speed(factor)))
	case [2]int{1, 1}:
		return x.IfPositive(nil, d.speed(factor))
	default:
		return nil
	}
}
