package optest

import (
	"math"
	"math/rand"
	"slices"

	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation/internal/kernel"
)

// A View is a tensor over a larger buffer, with the place of each element.
type View struct {
	*tensor.Dense
	Buffer *tensor.Dense
	places []int
}

const gap = -777 // fills a buffer between its view's elements

// NewView lays values out with the axes in the given order, innermost first, and
// the given step along each.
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
		v.places = append(v.places, at)
	})
	return v
}

// DrawView returns a view with any order of axes, and any gaps.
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

// AnyView is DrawView in either dtype.
func AnyView(t *rapid.T, values []float64, shape []int) View {
	return DrawView(t, values, shape, rapid.Bool().Draw(t, "float64"))
}

// Want checks the view's elements, and that nothing between them has changed.
func (v View) Want(t Failer, what string, values []float64, agree func(got, want float64) bool) {
	t.Helper()
	got := Elements(v.Buffer)
	want := Repeat[float64](gap, len(got))
	for i, at := range v.places {
		want[at] = values[i]
	}
	WantEach(t, what, got, want, agree)
}

// DrawValues returns quarters, so that sums and products are exact in either dtype.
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

// SideIndexes returns the index of each element's slope or bias, and their number.
func SideIndexes(shape []int, varies []bool) (at []int, count int) {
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
