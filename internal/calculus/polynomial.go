package calculus

import "slices"

// A polynomial lists its coefficients, starting with the constant term: {1, 0, 3} is 1 + 3x². The
// coefficients are computed while a program is built, and not for each element.
type polynomial []float64

// plus returns p + c·q·r.
func (p polynomial) plus(c float64, q, r polynomial) polynomial {
	sum := make(polynomial, max(len(p), len(q)+len(r)-1))
	copy(sum, p)
	for i, a := range q {
		for j, b := range r {
			sum[i+j] += c * a * b
		}
	}
	return sum
}

func (p polynomial) derivative() (d polynomial) {
	for i := 1; i < len(p); i++ {
		d = append(d, float64(i)*p[i])
	}
	return d
}

// evalEvenOrOdd returns p(x) for a p that has only even or only odd powers. It evaluates a
// polynomial in x², which has half as many coefficients.
func (p polynomial) evalEvenOrOdd(x *Term) *Term {
	odd := (len(p) - 1) % 2
	var c []float64
	for i := odd; i < len(p); i += 2 {
		c = append(c, p[i])
	}
	if odd == 1 {
		return x.Mul(x).Poly(c...).Mul(x)
	}
	return x.Mul(x).Poly(c...)
}

// power returns xⁿ for n ≥ 1, by repeated squaring.
func power(x *Term, n int) *Term {
	switch {
	case n == 1:
		return x
	case n%2 == 1:
		return power(x, n-1).Mul(x)
	default:
		return power(x.Mul(x), n/2)
	}
}

// evalReversedWhere returns p(x), but uses the coefficients in reverse order where test > 0.
//
// It serves to avoid overflow. For p of degree d, the reversed polynomial at 1/a is p(a)/aᵈ. So
// where a is large, the caller passes 1/a as x, and accounts for the power of a itself.
func (p polynomial) evalReversedWhere(test, x *Term) *Term {
	reversed := slices.Clone(p)
	slices.Reverse(reversed)
	return test.IfPositive(x.Poly(reversed...), x.Poly(p...))
}
