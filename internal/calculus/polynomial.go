package calculus

import "slices"

// A polynomial lists its coefficients, the constant first.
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

// withParity evaluates a polynomial that has only even or only odd powers.
func (p polynomial) withParity(x *Term) *Term {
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

// power returns x^n for n ≥ 1.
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

// reversedWhere returns p(x), with the coefficients in reverse order where test > 0.
func (p polynomial) reversedWhere(test, x *Term) *Term {
	reversed := slices.Clone(p)
	slices.Reverse(reversed)
	return test.IfPositive(x.Poly(reversed...), x.Poly(p...))
}
