package simd

import (
	"bytes"
	"math"
	"math/bits"
	"unsafe"
)

// NearSin and NearCos are right for |x| up to NearLimit. MendSin and MendCos take
// their result as g, and correct it where a is not 0.
var (
	NearSin = valueLoop(nil, nil, func(x float64, _ scalarParams) scaled { return plain(quarterTurns(x, 0)) })
	NearCos = valueLoop(nil, nil, func(x float64, _ scalarParams) scaled { return plain(quarterTurns(x, 1)) })
	MendSin = newLoop(mend[float32](0), mend[float64](0))
	MendCos = newLoop(mend[float32](1), mend[float64](1))
)

// NearLimit returns the largest |x| for NearSin and NearCos.
func NearLimit(double bool) float64 { return choose(double, 0x1p46, 0x1p17) }

var zeroBytes [4 << 10]byte

func mend[T Float](turns uint64) portableLoop[T, T] {
	return func(dst, x, g, far []T, _ params[T]) {
		marks := unsafe.Slice((*byte)(unsafe.Pointer(&far[0])), len(far)*SizeOf[T]())
		if len(marks) > len(zeroBytes) || !bytes.Equal(marks, zeroBytes[:len(marks)]) {
			for i := range dst {
				if far[i] != 0 {
					dst[i] = T(quarterTurns(float64(x[i]), turns))
				} else {
					dst[i] = g[i]
				}
			}
		} else if &dst[0] != &g[0] {
			copy(dst, g)
		}
	}
}

// quarterTurns returns sin(x + turns·π/2). Every product is either fused or
// rounded by a conversion, so all machines agree on the bits.
func quarterTurns(x float64, turns uint64) float64 {
	switch {
	case x-x != 0:
		return math.NaN()
	case math.Signbit(x) && turns == 0:
		return -quarterTurns(-x, 0)
	}
	r := exact(math.Abs(x))
	if r.hi > math.Pi/4 {
		var k uint64
		k, r = reduce(r.hi)
		turns += k
	}
	r2 := float64(r.hi * r.hi)
	var y float64
	if turns&1 == 0 {
		y = r.hi + math.FMA(fusedPoly(r2, sinPoly64[:]), float64(r2*r.hi), r.lo)
	} else {
		y = 1 + math.FMA(fusedPoly(r2, cosPoly64[:]), r2, float64(-r.hi*r.lo))
	}
	return choose(turns&2 == 0, y, -y)
}

func fusedPoly(x float64, c []float64) (sum float64) {
	for i := len(c) - 1; i >= 0; i-- {
		sum = math.FMA(sum, x, c[i])
	}
	return sum
}

// twoOverPi is 2/π in base 2^64, with two places before the point.
var twoOverPi = [...]uint64{
	0, 0,
	0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
	0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
	0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
	0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
	0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab, 0xf0cfbc209af4361d,
}

// reduce returns k mod 4 and r with x = k·π/2 + r and |r| ≤ π/4, for x > π/4.
//
// It is Payne and Hanek's method: of the digits of 2/π, the early ones only add
// whole turns and the late ones nothing, so 192 bits in between are enough.
func reduce(x float64) (k uint64, r dd) {
	frac, e := math.Frexp(x)
	m, skip := uint64(frac*0x1p53), uint(e-53-2+128)
	digit := func(i uint) uint64 {
		return twoOverPi[skip/64+i]<<(skip%64) | twoOverPi[skip/64+i+1]>>(64-skip%64)
	}
	carry, low := bits.Mul64(m, digit(2))
	top, middle := bits.Mul64(m, digit(1))
	middle, carry = bits.Add64(middle, carry, 0)
	top += m*digit(0) + carry

	// The product has two bits before its point. The rest is read as a signed fraction.
	k = (top + 1<<61) >> 62
	top, middle = top<<2|middle>>62, middle<<2|low>>62
	whole := exact(float64(int64(top)>>32) * 0x1p-32).plus(float64(uint32(top)) * 0x1p-64)
	whole = whole.plus(float64(middle>>32) * 0x1p-96).plus(float64(uint32(middle)) * 0x1p-128)

	const halfPiHi = 0x1.921fb54442d18p0
	hi := float64(whole.hi * halfPiHi)
	return k, normal(hi, math.FMA(whole.lo, halfPiHi, math.FMA(whole.hi, math.Pi/2-halfPiHi, math.FMA(whole.hi, halfPiHi, -hi))))
}
