package simd

import (
	"math"
	"unsafe"
)

// This file has the quick portable forms. Those whose names end in 32 are only exact
// enough for float32. None uses math.FMA, which is slow where portable Go is needed.

const ln2Hi = 0x1.62e42feep-1 // short enough that a multiple by an exponent is exact

// powers holds the bits of 2^(i/256), less what short adds to them for i.
var powers = func() (table [256]uint64) {
	for i := range table {
		table[i] = math.Float64bits(math.Exp2(float64(i)/256)) - uint64(i)<<44
	}
	return table
}()

// short returns s and r with e^z = s·e^r and |r| < 1/700, for |z| ≤ 700. It is small enough to inline.
func short(z float64) (s, r float64) {
	sum := z*(256*math.Log2E) + 0x1.8p52
	bits := math.Float64bits(sum)
	return math.Float64frombits(powers[uint8(bits)] + bits<<44), z - (sum-0x1.8p52)*(math.Ln2/256)
}

// tame limits z to ±700, where a float32 has long been 0 or infinite.
func tame(z float64) float64 {
	if z < -700 {
		return -700
	}
	if z > 700 {
		return 700
	}
	return z
}

func expm1Short(r float64) float64 { return r + r*r*(0.5+r*(1./6)) }

// expm1Long returns e^r − 1 for |r| ≤ ln(2)/2.
func expm1Long(r float64) float64 {
	c, r2 := &expPoly64, r*r
	r4 := r2 * r2
	low, middle := c[1]+r*c[2]+r2*(c[3]+r*c[4]), c[5]+r*c[6]+r2*(c[7]+r*c[8])
	return r + r2*(c[0]+r*(low+r4*(middle+r4*(c[9]+r*c[10]))))
}

// expParts returns s and p with e^z = s·(1 + p), to the precision of T. For float64, s is a power of 2.
func expParts[T Float](z float64) (s, p float64) {
	if unsafe.Sizeof(T(0)) == 4 {
		s, r := short(tame(z))
		return s, expm1Short(r)
	}
	const rounder = 0x1.8p52 + 1023
	sum := z*math.Log2E + rounder
	k := sum - rounder
	return math.Float64frombits(math.Float64bits(sum) << 52), expm1Long(z - k*ln2Hi - k*(math.Ln2-ln2Hi))
}

func exp32(z float64) float64 {
	s, r := short(tame(z))
	return s * (1 + r*(1+r*0.5))
}

func quickExp32(x, _ float64, _ scalarParams) float64 { return exp32(x) }

func quickExp64(x, _ float64, _ scalarParams) float64 {
	s, p := expParts[float64](x)
	return s + s*p
}

// onePlusExp adds the smaller of 1 and s first, so that only one rounding matters.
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

func quickTanhGrad[T Float](x, g float64, _ scalarParams) float64 {
	s, p := expParts[T](-2 * math.Abs(x))
	e := s + s*p
	return g * (4 * e / (1 + e*(2+e)))
}

func quickTanh[T Float](x, _ float64, _ scalarParams) float64 {
	s, p := expParts[T](-2 * math.Abs(x))
	m := s*p + (s - 1)
	return math.Copysign(m/(m+2), x)
}

// softplus32 takes log(1 + e) as 2·atanh(t), for t = e/(2 + e) ≤ 1/3.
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

// swishSlope32 is the derivative of x·sigmoid(z), where u is x·z′.
func swishSlope32(z, u float64) float64 {
	e := exp32(-z)
	s := 1 / (1 + e)
	return s + u*s*(e*s)
}

func siluGrad32(x, g float64, _ scalarParams) float64  { return g * swishSlope32(x, x) }
func swishGrad32(x, g float64, p scalarParams) float64 { return g * swishSlope32(p.first*x, p.first*x) }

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

// quickMish has the two forms of the recipe, which damp the rounding errors.
func quickMish[T Float](x, _ float64, _ scalarParams) float64 {
	s, p := expParts[T](choose(x > mishLimit, mishLimit, x))
	e := s + s*p
	whole := choose(x < 0, e, 1)
	return x * (whole - whole*(choose(x < 0, e*e+e, 2)/(e*(e+2)+2)))
}

func mishGrad32(x, g float64, _ scalarParams) float64 {
	if x > mishLimit {
		return g
	}
	e := exp32(x)
	d := e*(e+2) + 2
	return g * (e * (4*x*(e+1) + (e+2)*d) / (d * d))
}

func elu32(x, _ float64, p scalarParams) float64 {
	s, r := short(tame(-math.Abs(x)))
	return p.first * choose(x < 0, p.third*(s*expm1Short(r)+(s-1)), x)
}

func eluGrad32(x, g float64, p scalarParams) float64 {
	return g * (p.first * choose(x > 0, 1, p.third*exp32(-math.Abs(x))))
}

func celu32(x, _ float64, p scalarParams) float64 {
	s, r := short(tame(x / p.first))
	return choose(x < 0, p.first*(s*expm1Short(r)+(s-1)), x)
}

func celuGrad32(x, g float64, p scalarParams) float64 { return g * choose(x > 0, 1, exp32(x/p.first)) }
