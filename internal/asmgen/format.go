package asmgen

import (
	"math"
	"math/big"
)

// A format is a floating-point type, and the constants that depend on it.
type format struct {
	bits     int // in all
	mantissa int // stored bits
	bias     int // of the exponent

	// Recipes carry exponentials multiplied by 2^lift, and divide that out in
	// their last operation. No intermediate is subnormal, which would lose digits
	// and, on Intel, take 30 to 45 times as long.
	lift int

	// inRange is set while a recipe is built without its guards. See rangecheck.go.
	inRange bool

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

func (f format) encode(v float64) uint64 {
	if f.bits == 32 {
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(v)
}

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

func parse(c string) *big.Float {
	exact, _, err := big.ParseFloat(c, 10, 200, big.ToNearestEven)
	if err != nil {
		panic(err)
	}
	return exact
}

// split returns the decimal constant c as hi + lo, where hi is a multiple of
// 2^spare times its last place in f.
func (f format) split(c string, spare int) (hi, lo float64) {
	exact := parse(c)
	head := new(big.Float).SetPrec(uint(f.mantissa + 1 - spare)).Set(exact)
	hi, _ = head.Float64()
	lo, _ = exact.Sub(exact, head).Float64()
	return hi, lo
}
