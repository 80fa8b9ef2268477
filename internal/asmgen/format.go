package asmgen

import (
	"math"
	"math/big"
)

// A format is a floating-point type, and the constants that depend on it.
type format struct {
	bits     int // the size of the type
	mantissa int // the number of stored bits of the significand
	bias     int // of the exponent

	// lift is the exponent of the lift. Recipes carry exponentials multiplied by 2^lift, and divide
	// that out at their end. Then no intermediate value is subnormal, which would lose digits and,
	// on Intel's cores, take 30 to 45 times as long.
	lift int

	// inRange is set while a recipe is built without its guards. See rangecheck.go.
	inRange bool

	// The coefficients that fit.py has fitted for this format. See coefficients.go.
	expPoly, cothPoly, logPoly, millsPoly, sinPoly, cosPoly []float64
}

var (
	single = format{
		bits: 32, mantissa: 23, bias: 127, lift: 60,
		expPoly: expPoly32, cothPoly: cothPoly32, logPoly: logPoly32, sinPoly: sinPoly32,
	}
	double = format{
		bits: 64, mantissa: 52, bias: 1023, lift: 480,
		expPoly: expPoly64, cothPoly: cothPoly64, logPoly: logPoly64, millsPoly: millsPoly64, sinPoly: sinPoly64, cosPoly: cosPoly64,
	}
)

func (f format) bytes() int { return f.bits / 8 }

// encode rounds v to the format and returns its bits.
func (f format) encode(v float64) uint64 {
	if f.bits == 32 {
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(v)
}

// decode returns the number that has the bits b.
func (f format) decode(b uint64) float64 {
	if f.bits == 32 {
		return float64(math.Float32frombits(uint32(b)))
	}
	return math.Float64frombits(b)
}

// pieces returns the decimal constant c as a sum of n numbers of the format.
func (f format) pieces(c string, n int) (parts []float64) {
	for rest := parse(c); len(parts) < n; {
		head := new(big.Float).SetPrec(uint(f.mantissa + 1)).Set(rest)
		part, _ := head.Float64()
		parts = append(parts, part)
		rest.Sub(rest, head)
	}
	return parts
}

// parse converts a decimal constant, with 200 bits of precision.
func parse(c string) *big.Float {
	exact, _, err := big.ParseFloat(c, 10, 200, big.ToNearestEven)
	if err != nil {
		panic(err)
	}
	return exact
}

// split returns the decimal constant c as hi + lo. hi is c rounded to the format, with the last
// spare bits of its significand zero, and lo is the rest.
func (f format) split(c string, spare int) (hi, lo float64) {
	exact := parse(c)
	head := new(big.Float).SetPrec(uint(f.mantissa + 1 - spare)).Set(exact)
	hi, _ = head.Float64()
	lo, _ = exact.Sub(exact, head).Float64()
	return hi, lo
}
