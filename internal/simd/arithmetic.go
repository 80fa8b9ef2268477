package simd

import (
	"math"
	"unsafe"
)

// The loops of plain arithmetic. Each comment gives dst[i], and p0 to p3 are the parameters.
// The portable multiply-adds and polynomials compute in float64 for either dtype.
var (
	Fill       = newLoop(fillLoop[float32], fillLoop[float64])                   // p0
	Copy       = newLoop(copyLoop[float32], copyLoop[float64]).withUniform(Fill) // a
	Add        = newLoop(add[float32], add[float64]).withUniform(Shift)          // x + a
	Shift      = newLoop(shift[float32], shift[float64])                         // x + p0
	Sub        = newLoop(sub[float32], sub[float64])                             // x − a
	Mul        = newLoop(mul[float32], mul[float64]).withUniform(Scale)          // x·a
	Scale      = newLoop(scale[float32], scale[float64])                         // x·p0
	Div        = newLoop(div[float32], div[float64])                             // x/a
	Inverse    = newLoop(inverse[float32], inverse[float64])                     // p0/x
	MulAdd     = newLoop(mulAdd[float32], mulAdd[float64]).withUniform(ScaleAdd) // x·a + g
	ScaleAdd   = newLoop(scaleAdd[float32], scaleAdd[float64])                   // x·p0 + g
	Affine     = newLoop(affine[float32], affine[float64])                       // x·p0 + p1
	Cubic      = newLoop(cubic[float32], cubic[float64])                         // p0·x³ + p1·x² + p2·x + p3
	Horner     = newLoop(horner[float32], horner[float64])                       // g·x⁴ + Cubic(x): four more steps of Horner's rule
	Abs        = newLoop(absLoop[float32], absLoop[float64])                     // |x|
	AbsGrad    = newLoop(absGrad[float32], absGrad[float64])                     // g·sign(x), where sign(0) is 0
	IfPositive = newLoop(ifPositive[float32], ifPositive[float64])               // g for x > 0, and a elsewhere
)

func fillLoop[T Float](dst, _, _, _ []T, p params[T]) {
	v := p.at(0)
	for i := range dst {
		dst[i] = v
	}
}

func add[T Float](dst, x, _, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = x[i] + a[i]
	}
}

func shift[T Float](dst, x, _, _ []T, p params[T]) {
	c := p.at(0)
	for i := range dst {
		dst[i] = x[i] + c
	}
}

func sub[T Float](dst, x, _, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = x[i] - a[i]
	}
}

func mul[T Float](dst, x, _, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = x[i] * a[i]
	}
}

func scale[T Float](dst, x, _, _ []T, p params[T]) {
	c := p.at(0)
	for i := range dst {
		dst[i] = x[i] * c
	}
}

func div[T Float](dst, x, _, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = x[i] / a[i]
	}
}

func inverse[T Float](dst, x, _, _ []T, p params[T]) {
	c := p.at(0)
	for i := range dst {
		dst[i] = c / x[i]
	}
}

func mulAdd[T Float](dst, x, g, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = T(float64(x[i])*float64(a[i]) + float64(g[i]))
	}
}

func scaleAdd[T Float](dst, x, g, _ []T, p params[T]) {
	c := p.at(0)
	for i := range dst {
		dst[i] = T(float64(x[i])*float64(c) + float64(g[i]))
	}
}

func affine[T Float](dst, x, _, _ []T, p params[T]) {
	slope, offset := p.at(0), p.at(1)
	for i := range dst {
		dst[i] = T(float64(x[i])*float64(slope) + float64(offset))
	}
}

func cubic[T Float](dst, x, _, _ []T, p params[T]) {
	c3, c2, c1, c0 := p.at(0), p.at(1), p.at(2), p.at(3)
	for i := range dst {
		v := float64(x[i])
		dst[i] = T(((float64(c3)*v+float64(c2))*v+float64(c1))*v + float64(c0))
	}
}

func horner[T Float](dst, x, g, _ []T, p params[T]) {
	c3, c2, c1, c0 := p.at(0), p.at(1), p.at(2), p.at(3)
	for i := range dst {
		v := float64(x[i])
		dst[i] = T((((float64(g[i])*v+float64(c3))*v+float64(c2))*v+float64(c1))*v + float64(c0))
	}
}

func absLoop[T Float](dst, x, _, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] = abs(x[i])
	}
}

func absGrad[T Float](dst, x, g, _ []T, _ params[T]) {
	for i := range dst {
		dst[i] = g[i] * sign(x[i])
	}
}

func ifPositive[T Float](dst, x, g, a []T, _ params[T]) {
	for i := range dst {
		dst[i] = choose(x[i] > 0, g[i], a[i])
	}
}

func copyLoop[T Float](dst, _, _, a []T, _ params[T]) { copy(dst, a) }

// sign returns 1 for a positive x and −1 for a negative x. It returns a zero or a NaN unchanged.
func sign[T Float](x T) T { return choose(x > 0, 1, choose(x < 0, -1, x)) }

// abs returns |x|, without converting a float32 to float64.
func abs[T Float](x T) T {
	if unsafe.Sizeof(x) == 8 {
		return T(math.Abs(float64(x)))
	}
	return T(math.Float32frombits(math.Float32bits(float32(x)) &^ (1 << 31)))
}
