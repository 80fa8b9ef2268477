package activation

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// The module in bench/ compares with other libraries. These are for tuning.

const benchSize = 32768

func timePerElement(b *testing.B, name string, n int, call func()) {
	b.Run(name, func(b *testing.B) {
		for i := 0; i < b.N; i++ {
			call()
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(n), "ns/element")
	})
}

func benchOp(b *testing.B, name string, o runner, inputs ...G.Value) {
	out, err := o.Do(inputs...)
	check(b, err)
	timePerElement(b, name, inputs[0].Size(), func() {
		if _, err := o.UsePreallocDo(out, inputs...); err != nil {
			b.Fatal(err)
		}
	})
}

func BenchmarkKernels(b *testing.B) {
	for _, p := range simd.Paths() {
		b.Run(p.String(), func(b *testing.B) {
			defer simd.Use(simd.Use(p))
			b.Run("float32", benchKernels[float32])
			b.Run("float64", benchKernels[float64])
		})
	}
}

func benchKernels[T kernel.Float](b *testing.B) {
	in := vectors[T](2, benchSize)
	for _, r := range defaults[T]() {
		benchOp(b, name(r.op), r.op, in[0])
		benchOp(b, name(r.op.Grad()), r.op.Grad(), in...)
		for order := 2; order <= 3; order++ {
			if o := derivativeOp(r.op, order); o != nil {
				benchOp(b, name(o), o, in[0], in[0], in[1])
			}
		}
	}
	for _, shape := range [][]int{{16384, 2}, {3276, 10}, {512, 64}, {256, 128}, {128, 256}, {109, 300}, {32, 1024}, {1, 50000}, {2, 16, 32, 32}, {10, 64, 7, 7}, {32, 256, 2, 2}} {
		x := dense(normals[T](seeded(), product(shape)), shape...)
		for _, o := range []Op{NewSoftmaxOp(1), NewLogSoftmaxOp(1)} {
			benchOp(b, fmt.Sprint(name(o), shape), o, x)
			benchOp(b, fmt.Sprint(name(o.Grad()), shape), o.Grad(), x, x)
		}
	}
	for _, l := range []struct{ x, shared []int }{
		{[]int{32, 1024}, nil},
		{[]int{2, 16, 32, 32}, []int{2, 3}},
		{[]int{10, 64, 7, 7}, []int{2, 3}},
		{[]int{11, 32, 32, 3}, []int{1, 2}},
		{[]int{2, 16, 16, 64}, []int{1, 2}},
	} {
		grad, x, alpha := slopeInputs[T](l.x, l.shared)
		o, shape := NewPReLUOp(l.shared...), fmt.Sprint(l.x)
		benchOp(b, "PReLU"+shape, o, x, alpha)
		benchOp(b, "PReLUGrad"+shape, o.Grad(), grad, x, alpha)
		benchOp(b, "PReLUSlopeGrad"+shape, o.SlopeGrad(), grad, x, alpha)
	}

	x, y := normals[T](seeded(), benchSize), make([]T, benchSize)
	timePerElement(b, "copy", benchSize, func() { copy(y, x) })
	timePerElement(b, "scalarSoftplus", benchSize, func() {
		for i, v := range x {
			y[i] = T(math.Log1p(math.Exp(float64(v))))
		}
	})
}

func BenchmarkSmallCall(b *testing.B) {
	grad, x, alpha := slopeInputs[float32]([]int{8, 8}, nil)
	benchOp(b, "LeakyReLU", NewLeakyReLUOp(DefaultAlpha), x)
	benchOp(b, "LeakyReLUGrad", NewLeakyReLUOp(DefaultAlpha).Grad(), grad, x)
	benchOp(b, "PReLU", NewPReLUOp(), x, alpha)
	benchOp(b, "PReLUSlopeGrad", NewPReLUOp().SlopeGrad(), grad, x, alpha)
}
