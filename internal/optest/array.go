package optest

import (
	"slices"
)

// An Array is a row-major tensor.
type Array struct {
	Shape []int
	Data  []float64
}

// Tabulate returns the array with the given element at each index.
func Tabulate(shape []int, element func(index []int) float64) Array {
	a := Array{Shape: shape}
	Indexes(shape, func(_ int, index []int) { a.Data = append(a.Data, element(index)) })
	return a
}

// With returns a copy of list with another value at one place.
func With(list []int, place, v int) []int {
	list = slices.Clone(list)
	list[place] = v
	return list
}

// At repeats an axis of length 1, as a broadcast does.
func (a Array) At(index ...int) float64 { return a.Data[a.place(index)] }

func (a Array) place(index []int) (flat int) {
	for axis, n := range a.Shape {
		flat = flat*n + min(index[axis], n-1)
	}
	return flat
}

// Row returns the elements along an axis, through an index.
func (a Array) Row(index []int, axis int) (row []float64) {
	for i := 0; i < a.Shape[axis]; i++ {
		row = append(row, a.At(With(index, axis, i)...))
	}
	return row
}

// Total returns the sum of the values.
func Total(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

// Mean returns their mean.
func Mean(values []float64) float64 { return Total(values) / float64(len(values)) }

// Reduce leaves each of the axes with length 1.
func (a Array) Reduce(axes []int, f func([]float64) float64) Array {
	for _, axis := range axes {
		from, axis := a, (axis+len(a.Shape))%len(a.Shape)
		a = Tabulate(With(a.Shape, axis, 1), func(index []int) float64 { return f(from.Row(index, axis)) })
	}
	return a
}

// Take selects some indexes of an axis.
func (a Array) Take(axis int, indexes []int) Array {
	return Tabulate(With(a.Shape, axis, len(indexes)), func(index []int) float64 {
		return a.At(With(index, axis, indexes[index[axis]])...)
	})
}

// Transpose puts axis order[i] in place i.
func (a Array) Transpose(order []int) Array {
	shape := make([]int, len(order))
	for to, from := range order {
		shape[to] = a.Shape[from]
	}
	return Tabulate(shape, func(index []int) float64 {
		source := make([]int, len(order))
		for to, from := range order {
			source[from] = index[to]
		}
		return a.At(source...)
	})
}

// Concat appends b along an axis.
func (a Array) Concat(axis int, b Array) Array {
	return Tabulate(With(a.Shape, axis, a.Shape[axis]+b.Shape[axis]), func(index []int) float64 {
		if index[axis] < a.Shape[axis] {
			return a.At(index...)
		}
		return b.At(With(index, axis, index[axis]-a.Shape[axis])...)
	})
}

// Reshape shares a's data.
func (a Array) Reshape(shape ...int) Array { return Array{Shape: shape, Data: a.Data} }

// Times multiplies two batches of matrices.
func (a Array) Times(b Array) Array {
	return Tabulate([]int{a.Shape[0], a.Shape[1], b.Shape[2]}, func(i []int) (sum float64) {
		for k := 0; k < a.Shape[2]; k++ {
			sum += a.At(i[0], i[1], k) * b.At(i[0], k, i[2])
		}
		return sum
	})
}

// AlongRows replaces each element by f of it and its row.
func (a Array) AlongRows(axis int, f func(v float64, row []float64) float64) Array {
	axis = (axis + len(a.Shape)) % len(a.Shape)
	rows := make([][]float64, len(a.Data)) // by the place of their first elements
	return Tabulate(a.Shape, func(index []int) float64 {
		first := a.place(With(index, axis, 0))
		if rows[first] == nil {
			rows[first] = a.Row(index, axis)
		}
		return f(a.At(index...), rows[first])
	})
}
