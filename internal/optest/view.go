package optest

import (
	"math"
	"math/rand"
	"slices"

	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation/internal/kernel"
)

// A View is a tensor whose elements lie in a larger buffer, with any strides. The rest of the
// buffer holds a marker, so that a test can detect a write outside the view.
type View struct {
	*tensor.Dense
	Buffer  *tensor.Dense
	offsets []int // where each element lies in Buffer, in row-major order
}

// gap is the marker that fills a buffer between and around its view's elements.
const gap = -777

// NewView returns a view that holds the row-major values. order lists the axes as they are nested
// in memory, innermost first. A step above 1 leaves gaps along its axis.
func NewView[T kernel.Float](values []float64, shape, order, steps []int) View {
	strides, size := make([]int, len(shape)), 1
	for _, axis := range order {
		strides[axis] = size * steps[axis]
		size *= steps[axis] * max(1, shape[axis])
	}
	buffer := Repeat[T](gap, size+2)
	v := View{Dense: Dense(buffer[1 : size+1]), Buffer: Dense(buffer)}
	v.AP = tensor.MakeAP(slices.Clone(shape), strides, 0, 0)
	Indexes(shape, func(flat int, index []int) {
		at := 1
		for axis, i := range index {
			at += i * strides[axis]
		}
		buffer[at] = T(values[flat])
		v.offsets = append(v.offsets, at)
	})
	return v
}

// DrawView returns a view of the values with a random layout. Half the time the axes are in
// row-major order, with gaps along at most one. Otherwise they have any order and any gaps.
func DrawView(t *rapid.T, values []float64, shape []int, double bool) View {
	columns := rapid.IntRange(-1, len(shape)-1).Draw(t, "the axis before a gap")
	order, steps := make([]int, len(shape)), make([]int, len(shape))
	plain := rapid.Bool().Draw(t, "plain")
	for i := range order {
		order[i], steps[i] = len(shape)-1-i, 1
		if i == columns {
			steps[i] = 2
		}
		if !plain {
			steps[i] = rapid.IntRange(1, 2).Draw(t, "step")
		}
	}
	if !plain {
		order = rapid.Permutation(order).Draw(t, "order")
	}
	if double {
		return NewView[float64](values, shape, order, steps)
	}
	return NewView[float32](values, shape, order, steps)
}

// AnyView is like DrawView, with a random dtype too.
func AnyView(t *rapid.T, values []float64, shape []int) View {
	return DrawView(t, values, shape, rapid.Bool().Draw(t, "float64"))
}

// Want checks that the view holds the given values, and that the rest of its buffer is unchanged.
func (v View) Want(t Failer, what string, values []float64, agree func(got, want float64) bool) {
	t.Helper()
	got := Elements(v.Buffer)
	want := Repeat[float64](gap, len(got))
	for i, at := range v.offsets {
		want[at] = values[i]
	}
	WantEach(t, what, got, want, agree)
}

// DrawValues returns n random multiples of 1/4 from −8 to 8, whose sums and products are exact in
// either dtype. Some draws also have infinities, NaN and −0 among them.
func DrawValues(t *rapid.T, n int) []float64 {
	rng := rand.New(rand.NewSource(rapid.Int64().Draw(t, "values")))
	specials := rapid.SampledFrom([][]float64{nil, nil, {Inf, -Inf, NaN, math.Copysign(0, -1)}}).Draw(t, "specials")
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(rng.Intn(65)-32) / 4
		if specials != nil && rng.Intn(10) == 0 {
			values[i] = specials[rng.Intn(len(specials))]
		}
	}
	return values
}

// Indexes calls visit for each index of shape, in row-major order.
func Indexes(shape []int, visit func(flat int, index []int)) {
	index := make([]int, len(shape))
	for flat := 0; flat < kernel.Size(shape); flat++ {
		for axis, rest := len(shape)-1, flat; axis >= 0; axis-- {
			index[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		visit(flat, index)
	}
}

// BroadcastIndexes describes a slope or a bias that varies along some axes of shape, and is
// broadcast along the others. It returns the index of the value that each element uses, and the
// number of values.
func BroadcastIndexes(shape []int, varies []bool) (at []int, count int) {
	count = 1
	for axis, n := range shape {
		if varies[axis] {
			count *= n
		}
	}
	at = make([]int, kernel.Size(shape))
	Indexes(shape, func(flat int, index []int) {
		for axis, i := range index {
			if varies[axis] {
				at[flat] = at[flat]*shape[axis] + i
			}
		}
	})
	return at, count
}
