package simd

import (
	"bytes"
	"math"
	"math/bits"
	"unsafe"
)

// Sine and cosine each take two loops, because large arguments are rare and need a slow range reduction.
//
// NearSin and NearCos compute sin(x) and cos(x), but their assembly is only accurate for |x| up to
// [NearLimit]. MendSin and MendCos, which have no assembly, then recompute the other elements. They take
// the first loop's result as g. Their input a is nonzero where |x| is beyond the limit. They compute
// the function of x there, and copy g elsewhere.
var (
	NearSin = valueLoop(nil, nil, func(x float64, _ scalarParams) scaled { return unscaled(shiftedSin(x, 0)) })
	NearCos = valueLoop(nil, nil, func(x float64, _ scalarParams) scaled { return unscaled(shiftedSin(x, 1)) })
	MendSin = newLoop(mendLargeAngles[float32](0), mendLargeAngles[float64](0))
	MendCos = newLoop(mendLargeAngles[float32](1), mendLargeAngles[float64](1))
)

// NearLimit returns the largest |x| for which NearSin and NearCos are accurate, in float64 if double
// is true and in float32 otherwise.
func NearLimit(double bool) float64 { return choose(double, 0x1p46, 0x1p17) }

// zeroBytes lets mendLargeAngles test a whole block for zeros with bytes.Equal, which is vectorized.
var zeroBytes [4 << 10]byte

// mendLargeAngles returns the routine of MendSin for 0 quadrants, and of MendCos for 1. Usually no
// element is marked as large, and the routine at most copies g.
func mendLargeAngles[T Float](quadrants uint64) portableLoop[T, T] {
	return func(dst, x, g, large []T, _ params[T]) {
		marks := unsafe.Slice((*byte)(unsafe.Pointer(&large[0])), len(large)*SizeOf[T]())
		if len(marks) > len(zeroBytes) || !bytes.Equal(marks, zeroBytes[:len(marks)]) {
			for i := range dst {
				if large[i] != 0 {
					dst[i] = T(shiftedSin(float64(x[i]), quadrants))
				} else {
					dst[i] = g[i]
				}
			}
		} else if &dst[0] != &g[0] {
			copy(dst, g)
		}
	}
}

// shiftedSin returns sin(x + quadrants·π/2), where quadrants is 0 for the sine and 1 for the cosine.
// Every product is either explicitly fused or rounded by a conversion. That leaves the compiler no
// choice about fusing, so all machines give the same bits.
func shiftedSin(x float64, quadrants uint64) float64 {
	switch {
	case x-x != 0: // x is NaN or infinite.
		return math.NaN()
	case math.Signbit(x) && quadrants == 0:
		return -shiftedSin(-x, 0)
	}
	r := exact(math.Abs(x))
	if r.hi > math.Pi/4 {
		var k uint64
		k, r = reduceAngle(r.hi)
		quadrants += k
	}
	r2 := float64(r.hi * r.hi)
	var y float64
	if quadrants&1 == 0 {
		y = r.hi + math.FMA(fusedPoly(r2, sinPoly64[:]), float64(r2*r.hi), r.lo)
	} else {
		y = 1 + math.FMA(fusedPoly(r2, cosPoly64[:]), r2, float64(-r.hi*r.lo))
	}
	return choose(quadrants&2 == 0, y, -y)
}

// fusedPoly returns c[0] + c[1]·x + c[2]·x² + …, by Horner's rule with fused multiply-adds.
func fusedPoly(x float64, c []float64) (sum float64) {
	for i := len(c) - 1; i >= 0; i-- {
		sum = math.FMA(sum, x, c[i])
	}
	return sum
}

// twoOverPi holds the digits of 2/π in base 2^64. The first two are zeros before the radix point,
// so that reduceAngle needs no special case for a small x.
var twoOverPi = [...]uint64{
	0, 0,
	0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
	0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
	0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
	0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
	0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab, 0xf0cfbc209af4361d,
}

// reduceAngle finds the integer k and the remainder r with x = k·π/2 + r and |r| ≤ π/4, for x > π/4.
// It returns k mod 4, and r.
//
// It uses Payne and Hanek's method. In the product x·(2/π), the leading bits of 2/π only add multiples
// of 4, which are whole turns, and the trailing bits add too little to matter. So it is enough to
// multiply x's mantissa by the 192 bits in between.
func reduceAngle(x float64) (k uint64, r dd) {
	frac, e := math.Frexp(x)
	// x is m·2^(e−53). Skip the 128 bits of padding, and the bits that only add multiples of 4.
	m, skip := uint64(frac*0x1p53), uint(e-53-2+128)
	digit := func(i uint) uint64 {
		return twoOverPi[skip/64+i]<<(skip%64) | twoOverPi[skip/64+i+1]>>(64-skip%64)
	}
	carry, low := bits.Mul64(m, digit(2))
	top, middle := bits.Mul64(m, digit(1))
	middle, carry = bits.Add64(middle, carry, 0)
	top += m*digit(0) + carry

	// The product's top two bits are its integer part, which rounds to k. The other bits, read as a signed
	// fraction, are the remainder in units of π/2.
	k = (top + 1<<61) >> 62
	top, middle = top<<2|middle>>62, middle<<2|low>>62
	whole := exact(float64(int64(top)>>32) * 0x1p-32).plus(float64(uint32(top)) * 0x1p-64)
	whole = whole.plus(float64(middle>>32) * 0x1p-96).plus(float64(uint32(middle)) * 0x1p-128)

	const halfPiHi = 0x1.921fb54442d18p0
	hi := float64(whole.hi * halfPiHi)
	return k, fastTwoSum(hi, math.FMA(whole.lo, halfPiHi, math.FMA(whole.hi, math.Pi/2-halfPiHi, math.FMA(whole.hi, halfPiHi, -hi))))
}
