package simd

import (
	"math"
	"unsafe"
)

// This file has the fast forms of the smooth functions (see smooth.go), and the exponentials under
// them. All compute in float64, but one whose name ends in 32 is only accurate enough for a float32
// result. None uses math.FMA, which is emulated slowly on many of the CPUs that run portable Go.

// ln2Hi is the leading 32 bits of ln 2, few enough that its product with an exponent is exact.
const ln2Hi = 0x1.62e42feep-1

// exp2Table holds the bits of 2^(i/256), minus i<<44. reduceExp adds i<<44 back as a side effect of
// adding the exponent, which saves it a masking operation.
var exp2Table = func() (table [256]uint64) {
	for i := range table {
		table[i] = math.Float64bits(math.Exp2(float64(i)/256)) - uint64(i)<<44
	}
	return table
}()

// reduceExp is the exponential's range reduction. It returns s and r with e^z = s·e^r and
// |r| < 1/700, for |z| ≤ 700. It must stay small enough for the compiler to inline.
//
// s is 2^(n/256), where n is the integer nearest to 256·z/ln 2. Adding 1.5·2^52 does that rounding, and
// leaves n in the sum's low bits. The lowest 8 index the table, and the others add to s's exponent.
func reduceExp(z float64) (s, r float64) {
	sum := z*(256*math.Log2E) + 0x1.8p52
	bits := math.Float64bits(sum)
	return math.Float64frombits(exp2Table[uint8(bits)] + bits<<44), z - (sum-0x1.8p52)*(math.Ln2/256)
}

// clampExpArg limits z to ±700, the domain of reduceExp. In float32, e^z is 0 or infinite long before that.
func clampExpArg(z float64) float64 {
	if z < -700 {
		return -700
	}
	if z > 700 {
		return 700
	}
	return z
}

// expm1Cubic returns e^r − 1 to float32's precision, for the tiny r that reduceExp returns.
func expm1Cubic(r float64) float64 { return r + r*r*(0.5+r*(1./6)) }

// expm1Poly returns e^r − 1 to float64's precision, for |r| ≤ ln(2)/2. It groups the polynomial's terms
// by Estrin's scheme, which has a shorter chain of dependent operations than Horner's rule.
func expm1Poly(r float64) float64 {
	c, r2 := &expPoly64, r*r
	r4 := r2 * r2
	low, middle := c[1]+r*c[2]+r2*(c[3]+r*c[4]), c[5]+r*c[6]+r2*(c[7]+r*c[8])
	return r + r2*(c[0]+r*(low+r4*(middle+r4*(c[9]+r*c[10]))))
}

// expParts returns s and p with e^z = s·(1 + p), to the precision of T. Keeping the two apart lets a
// caller compute e^z − 1 without cancellation. For float64, s is a power of 2, and z must be small
// enough for e^z to be a normal number.
func expParts[T Float](z float64) (s, p float64) {
	if unsafe.Sizeof(T(0)) == 4 {
		s, r := reduceExp(clampExpArg(z))
		return s, expm1Cubic(r)
	}
	// Adding rounder rounds to an integer k, and leaves the biased exponent of 2^k in the sum's low bits.
	const rounder = 0x1.8p52 + 1023
	sum := z*math.Log2E + rounder
	k := sum - rounder
	return math.Float64frombits(math.Float64bits(sum) << 52), expm1Poly(z - k*ln2Hi - k*(math.Ln2-ln2Hi))
}

// exp32 returns e^z to float32's precision, but with the range of a float64. It clamps z to ±700.
func exp32(z float64) float64 {
	s, r := reduceExp(clampExpArg(z))
	return s * (1 + r*(1+r*0.5))
}

func fastExp32(x, _ float64, _ scalarParams) float64 { return exp32(x) }

func fastExp64(x, _ float64, _ scalarParams) float64 {
	s, p := expParts[float64](x)
	return s + s*p
}

// onePlusExp returns 1 + e^z, which is 1 + s + s·p. It adds the largest term last, so that only the
// last rounding matters.
func onePlusExp(z float64) float64 {
	s, p := expParts[float64](z)
	return s*p + choose(s < 1, s, 1) + choose(s < 1, 1, s)
}

func sigmoid32(x, g float64, _ scalarParams) float64        { return g / (1 + exp32(-x)) }
func sigmoid64(x, g float64, _ scalarParams) float64        { return g / onePlusExp(-x) }
func logSigmoidGrad32(x, g float64, _ scalarParams) float64 { return g / (1 + exp32(x)) }
func logSigmoidGrad64(x, g float64, _ scalarParams) float64 { return g / onePlusExp(x) }
func silu32(x, _ float64, _ scalarParams) float64           { return x / (1 + exp32(-x)) }
func silu64(x, _ float64, _ scalarParams) float64           { return x / onePlusExp(-x) }

// sigmoidGrad32 and sigmoidGrad64 use sigmoid′(x) = e/(1 + e)², with e = e^−|x|.
func sigmoidGrad32(x, g float64, _ scalarParams) float64 {
	e := exp32(-math.Abs(x))
	return g * (e / (1 + e*(2+e)))
}

func softplusBetaGrad32(x, g float64, p scalarParams) float64 { return g / (1 + exp32(-p.first*x)) }
func swish32(x, _ float64, p scalarParams) float64            { return x / (1 + exp32(-p.first*x)) }

func sigmoidGrad64(x, g float64, _ scalarParams) float64 {
	s, p := expParts[float64](-math.Abs(x))
	e := s + s*p
	return g * (e / (1 + e*(2+e)))
}

// fastTanhGrad uses tanh′(x) = 4·sigmoid′(2x).
func fastTanhGrad[T Float](x, g float64, _ scalarParams) float64 {
	s, p := expParts[T](-2 * math.Abs(x))
	e := s + s*p
	return g * (4 * e / (1 + e*(2+e)))
}

// fastTanh computes |tanh(x)| as −m/(m + 2), with m = e^−2|x| − 1.
func fastTanh[T Float](x, _ float64, _ scalarParams) float64 {
	s, p := expParts[T](-2 * math.Abs(x))
	m := s*p + (s - 1)
	return math.Copysign(m/(m+2), x)
}

// softplus32 computes max(x, 0) + log(1 + e), with e = e^−|x|. The logarithm is the Taylor series of
// 2·atanh(t), for t = e/(2 + e) ≤ 1/3.
func softplus32(x, _ float64, _ scalarParams) float64 {
	e := exp32(-math.Abs(x))
	t := e / (2 + e)
	t2 := t * t
	t4 := t2 * t2
	return (x+math.Abs(x))/2 + t*(2+t2*(2./3)+t4*(2./5+t2*(2./7)+t4*(2./9+t2*(2./11)+t4*(2./13+t2*(2./15)))))
}

func softplusBeta32(x, _ float64, p scalarParams) float64 {
	return softplus32(p.first*x, 1, p) / p.first
}

func logSigmoid32(x, _ float64, p scalarParams) float64 { return -softplus32(-x, 1, p) }

// swishSlope32 returns the derivative of x·sigmoid(z(x)), given z = z(x) and u = x·z′(x).
func swishSlope32(z, u float64) float64 {
	e := exp32(-z)
	s := 1 / (1 + e)
	return s + u*s*(e*s)
}

func siluGrad32(x, g float64, _ scalarParams) float64  { return g * swishSlope32(x, x) }
func swishGrad32(x, g float64, p scalarParams) float64 { return g * swishSlope32(p.first*x, p.first*x) }

// siluGrad64 computes the derivative at −|x|, and uses SiLU′(x) = 1 − SiLU′(−x) for a positive x.
func siluGrad64(x, g float64, _ scalarParams) float64 {
	a := math.Abs(x)
	s, p := expParts[float64](-a)
	e := s + s*p
	left := e * (1 - a + e) / (1 + e*(2+e))
	return g * choose(x > 0, 1-left, left)
}

func geluTanh32(x, _ float64, _ scalarParams) float64 {
	return x / (1 + exp32(-x*(GELULinear+GELUCubic*x*x)))
}

func geluTanhGrad32(x, g float64, _ scalarParams) float64 {
	cube := GELUCubic * x * x * x
	return g * swishSlope32(GELULinear*x+cube, GELULinear*x+3*cube)
}

// fastMish computes tanh(softplus(x)) as e − e·(e² + e)/d for x < 0, and as 1 − 2/d elsewhere, with e and
// d as in mishParts. Each is a leading term minus a smaller correction, so the rounding errors of the
// quotient count for less. The assembly uses the same two formulas.
func fastMish[T Float](x, _ float64, _ scalarParams) float64 {
	s, p := expParts[T](choose(x > mishLimit, mishLimit, x))
	e := s + s*p
	whole := choose(x < 0, e, 1)
	return x * (whole - whole*(choose(x < 0, e*e+e, 2)/(e*(e+2)+2)))
}

// mishGrad32 uses the formulas in the comment on mishParts.
func mishGrad32(x, g float64, _ scalarParams) float64 {
	if x > mishLimit {
		return g
	}
	e := exp32(x)
	d := e*(e+2) + 2
	return g * (e * (4*x*(e+1) + (e+2)*d) / (d * d))
}

func elu32(x, _ float64, p scalarParams) float64 {
	s, r := reduceExp(clampExpArg(-math.Abs(x)))
	return p.first * choose(x < 0, p.third*(s*expm1Cubic(r)+(s-1)), x)
}

func eluGrad32(x, g float64, p scalarParams) float64 {
	return g * (p.first * choose(x > 0, 1, p.third*exp32(-math.Abs(x))))
}

func celu32(x, _ float64, p scalarParams) float64 {
	s, r := reduceExp(clampExpArg(x / p.first))
	return choose(x < 0, p.first*(s*expm1Cubic(r)+(s-1)), x)
}

func celuGrad32(x, g float64, p scalarParams) float64 { return g * choose(x > 0, 1, exp32(x/p.first)) }
