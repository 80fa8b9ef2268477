package activation_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/simd"
)

// These benchmarks are for tuning the kernels. The module in bench/ compares with other libraries.

const benchSize = 32768

func timePerElement(b *testing.B, name string, n int, call func()) {
	b.Run(name, func(b *testing.B) {
		for i := 0; i < b.N; i++ {
			call()
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(n), "ns/element")
	})
}

func benchOp(b *testing.B, name string, o optest.Runner, inputs ...G.Value) {
	out, err := o.Do(inputs...)
	optest.Check(b, err)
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
	in := optest.Vectors[T](2, benchSize)
	for _, r := range optest.Defaults[T]() {
		benchOp(b, optest.Name(r.Op), r.Op, in[0])
		benchOp(b, optest.Name(r.Op.Grad()), r.Op.Grad(), in...)
		for order := 2; order <= 4; order++ {
			if o := optest.DerivativeOp(r.Op, order); o != nil {
				benchOp(b, optest.Name(o), o, in[0], in[0], in[1])
			}
		}
	}
	for _, shape := range [][]int{{16384, 2}, {3276, 10}, {512, 64}, {256, 128}, {128, 256}, {109, 300}, {32, 1024}, {1, 50000}, {2, 16, 32, 32}, {10, 64, 7, 7}, {32, 256, 2, 2}} {
		x := optest.Dense(optest.Normals[T](optest.Seeded(), kernel.Size(shape)), shape...)
		for _, o := range []activation.Op{activation.NewSoftmaxOp(1), activation.NewLogSoftmaxOp(1)} {
			benchOp(b, fmt.Sprint(optest.Name(o), shape), o, x)
			benchOp(b, fmt.Sprint(optest.Name(o.Grad()), shape), o.Grad(), x, x)
		}
	}
	for _, l := range []struct{ x, shared []int }{
		{[]int{32, 1024}, nil},
		{[]int{2, 16, 32, 32}, []int{2, 3}},
		{[]int{10, 64, 7, 7}, []int{2, 3}},
		{[]int{11, 32, 32, 3}, []int{1, 2}},
		{[]int{2, 16, 16, 64}, []int{1, 2}},
	} {
		grad, x, alpha := optest.SlopeInputs[T](l.x, l.shared)
		o, shape := activation.NewPReLUOp(l.shared...), fmt.Sprint(l.x)
		benchOp(b, "PReLU"+shape, o, x, alpha)
		benchOp(b, "PReLUGrad"+shape, o.Grad(), grad, x, alpha)
		benchOp(b, "PReLUSlopeGrad"+shape, o.SlopeGrad(), grad, x, alpha)
	}

	x, y := optest.Normals[T](optest.Seeded(), benchSize), make([]T, benchSize)
	timePerElement(b, "copy", benchSize, func() { copy(y, x) })
	timePerElement(b, "scalarSoftplus", benchSize, func() {
		for i, v := range x {
			y[i] = T(math.Log1p(math.Exp(float64(v))))
		}
	})
}

// BenchmarkHardInputs times the cases that tables and range checks could make slow.
func BenchmarkHardInputs(b *testing.B) {
	withDeviation := func(deviation float32, n int) []float32 {
		x, rng := make([]float32, n), optest.Seeded()
		for i := range x {
			x[i] = deviation * float32(rng.NormFloat64())
		}
		return x
	}
	wide, small, out := withDeviation(30, benchSize), withDeviation(3, 768), make([]float32, benchSize)
	sweep := make([]float32, 1<<20) // 4 MiB, which pushes everything out of a core's own caches
	relu := activation.NewReLUOp()
	for _, p := range simd.Paths() {
		for _, name := range []string{"Softplus", "LogSigmoid", "Sigmoid", "Tanh", "SiLU", "Mish", "GELU", "GELUTanh", "Exponential"} {
			o := optest.Named(name)
			b.Run(p.String()+"/"+name, func(b *testing.B) {
				defer simd.Use(simd.Use(p))
				timePerElement(b, "deviation 30", len(wide), func() { _ = activation.Map(o, out, wide) })
				timePerElement(b, "gradient at deviation 30", len(wide), func() { _ = activation.MapGrad(o, out, wide, wide) })
				b.Run("cold cache", func(b *testing.B) {
					var spent time.Duration
					for range b.N {
						_ = activation.Map(relu, sweep, sweep)
						copy(out, small) // A layer's input has just been computed, so only the op's own memory is cold.
						start := time.Now()
						_ = activation.Map(o, out[:len(small)], out[:len(small)])
						spent += time.Since(start)
					}
					b.ReportMetric(float64(spent)/float64(b.N*len(small)), "ns/element")
				})
			})
		}
	}
}

func BenchmarkSmallCall(b *testing.B) {
	grad, x, alpha := optest.SlopeInputs[float32]([]int{8, 8}, nil)
	benchOp(b, "LeakyReLU", activation.NewLeakyReLUOp(activation.DefaultAlpha), x)
	benchOp(b, "LeakyReLUGrad", activation.NewLeakyReLUOp(activation.DefaultAlpha).Grad(), grad, x)
	benchOp(b, "PReLU", activation.NewPReLUOp(), x, alpha)
	benchOp(b, "PReLUSlopeGrad", activation.NewPReLUOp().SlopeGrad(), grad, x, alpha)

	in, out := optest.Normals[float32](optest.Seeded(), 64), make([]float32, 64)
	leaky, softmax := activation.NewLeakyReLUOp(activation.DefaultAlpha), activation.NewSoftmaxOp(-1)
	timePerElement(b, "Map", len(in), func() { _ = activation.Map(leaky, out, in) })
	timePerElement(b, "MapBias", len(in), func() { _ = activation.MapBias(leaky, out, in, in) })
	for _, n := range []int{4, 10, 24, 64} {
		timePerElement(b, fmt.Sprint("Softmax of ", n), n, func() { _ = activation.Map(softmax, out[:n], in[:n]) })
		timePerElement(b, fmt.Sprint("plain softmax of ", n), n, func() { plainSoftmax(out[:n], in[:n]) })
	}
}

func plainSoftmax(dst, x []float32) {
	top, sum := slices.Max(x), 0.0
	for i, v := range x {
		e := math.Exp(float64(v - top))
		dst[i], sum = float32(e), sum+e
	}
	for i := range dst {
		dst[i] /= float32(sum)
	}
}
