package optest

import (
	"math"
	"math/rand"
	"runtime"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// Inf and NaN are shorthands for test cases.
var (
	Inf = math.Inf(1)
	NaN = math.NaN()
)

// Dense returns a tensor that aliases data. If no shape is given, it is a vector.
func Dense[T kernel.Float](data []T, shape ...int) *tensor.Dense {
	if shape == nil {
		shape = []int{len(data)}
	}
	defer runtime.KeepAlive(data) // WithBacking holds it as a uintptr for a moment
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

// Ints is like Dense, for integers and bools.
func Ints[I int | int32 | int64 | uint8 | int16 | bool](data []I, shape ...int) *tensor.Dense {
	if shape == nil {
		shape = []int{len(data)}
	}
	defer runtime.KeepAlive(data)
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

// Zeros returns a float64 tensor of zeros.
func Zeros(shape ...int) *tensor.Dense { return tensor.NewDense(tensor.Float64, shape) }

// Counting returns a float64 tensor of 0, 1, 2 and so on.
func Counting(shape ...int) *tensor.Dense {
	values := make([]float64, kernel.Size(shape))
	for i := range values {
		values[i] = float64(i)
	}
	return Dense(values, shape...)
}

// InDtype returns a copy of a as a Gorgonia value of the given dtype. An empty shape gives a
// scalar, and any other a tensor.
func InDtype(dtype tensor.Dtype, a Array) G.Value {
	switch {
	case len(a.Shape) == 0 && dtype == tensor.Float32:
		return G.NewF32(float32(a.Data[0]))
	case len(a.Shape) == 0:
		return G.NewF64(a.Data[0])
	case dtype == tensor.Float32:
		return Dense(Convert[float32](a.Data), slices.Clone(a.Shape)...)
	default:
		return Dense(slices.Clone(a.Data), slices.Clone(a.Shape)...)
	}
}

// Elements returns a copy of v's memory, as float64s. It ignores strides, so v must be a scalar or
// a contiguous, row-major tensor.
func Elements(v G.Value) []float64 {
	switch v := v.(type) {
	case *G.F32:
		return []float64{float64(*v)}
	case *G.F64:
		return []float64{float64(*v)}
	}
	if t := v.(*tensor.Dense); t.Dtype() == tensor.Float32 {
		return Convert[float64](t.Float32s())
	}
	return Convert[float64](v.(*tensor.Dense).Float64s())
}

// Convert returns a copy of from with elements of type T.
func Convert[T, S kernel.Float](from []S) []T {
	to := make([]T, len(from))
	for i, v := range from {
		to[i] = T(v)
	}
	return to
}

// Repeat returns n copies of v.
func Repeat[T kernel.Float](v T, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = v
	}
	return s
}

// Seeded returns a new random generator, always with the same seed.
func Seeded() *rand.Rand { return rand.New(rand.NewSource(1)) }

// Normals returns n normally distributed numbers.
func Normals[T kernel.Float](rng *rand.Rand, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(rng.NormFloat64())
	}
	return s
}

// Vectors returns count random vectors of length n. They are the same on every call.
func Vectors[T kernel.Float](count, n int) []G.Value {
	rng, values := Seeded(), make([]G.Value, count)
	for i := range values {
		values[i] = Dense(Normals[T](rng, n))
	}
	return values
}

// RandomValues returns a random float64 value for each shape. They are the same on every call. An
// empty shape gives a scalar, which is always negative: for a positive input, an op such as PReLU
// would never use its slope.
func RandomValues(shapes ...[]int) (values []G.Value) {
	rng := Seeded()
	for _, shape := range shapes {
		data := Normals[float64](rng, kernel.Size(shape))
		for i := range data {
			data[i] *= 2
		}
		if len(shape) == 0 {
			values = append(values, G.NewF64(-math.Abs(data[0])))
		} else {
			values = append(values, Dense(data, shape...))
		}
	}
	return values
}

// SlopeInputs returns random inputs for PReLU's gradient ops, for an x of the given shape and a
// slope that is broadcast along sharedAxes.
func SlopeInputs[T kernel.Float](shape, sharedAxes []int) (grad, x, alpha G.Value) {
	rng, size, count := Seeded(), kernel.Size(shape), 1
	for axis, n := range shape {
		if axis > 0 && !slices.Contains(sharedAxes, axis) {
			count *= n
		}
	}
	return Dense(Normals[T](rng, size), shape...), Dense(Normals[T](rng, size), shape...),
		Dense(Normals[T](rng, count))
}
