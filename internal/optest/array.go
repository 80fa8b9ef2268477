package optest

import (
	"slices"
)

// An Array is a row-major tensor of float64s. Its methods are written to be obviously right and not
// to be fast, so that tests can compute expected values with them.
type Array struct {
	Shape []int
	Data  []float64
}

// Tabulate returns the array whose element at each index is element(index).
func Tabulate(shape []int, element func(index []int) float64) Array {
	a := Array{Shape: shape}
	Indexes(shape, func(_ int, index []int) { a.Data = append(a.Data, element(index)) })
	return a
}

// With returns a copy of list in which element i is v.
func With(list []int, i, v int) []int {
	list = slices.Clone(list)
	list[i] = v
	return list
}

// At returns the element at an index. An axis of length 1 is broadcast, so any index along it will
// do.
func (a Array) At(index ...int) float64 { return a.Data[a.offset(index)] }

// offset returns the position in a.Data of the element that At returns.
func (a Array) offset(index []int) (flat int) {
	for axis, n := range a.Shape {
		flat = flat*n + min(index[axis], n-1)
	}
	return flat
}

// Row returns all the elements whose index equals the given one, except along the axis.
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

// Mean returns the mean of the values.
func Mean(values []float64) float64 { return Total(values) / float64(len(values)) }

// Reduce reduces a with f along each of the axes in turn. Those axes remain, with length 1.
func (a Array) Reduce(axes []int, f func([]float64) float64) Array {
	for _, axis := range axes {
		from, axis := a, (axis+len(a.Shape))%len(a.Shape)
		a = Tabulate(With(a.Shape, axis, 1), func(index []int) float64 { return f(from.Row(index, axis)) })
	}
	return a
}

// Take returns the slices of a at the given indexes of an axis.
func (a Array) Take(axis int, indexes []int) Array {
	return Tabulate(With(a.Shape, axis, len(indexes)), func(index []int) float64 {
		return a.At(With(index, axis, indexes[index[axis]])...)
	})
}

// Transpose returns the array whose axis i is a's axis order[i].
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

// Reshape returns an array of another shape that aliases a's data.
func (a Array) Reshape(shape ...int) Array { return Array{Shape: shape, Data: a.Data} }

// Times returns the batched matrix product of a and b, which both have rank 3.
func (a Array) Times(b Array) Array {
	return Tabulate([]int{a.Shape[0], a.Shape[1], b.Shape[2]}, func(i []int) (sum float64) {
		for k := 0; k < a.Shape[2]; k++ {
			sum += a.At(i[0], i[1], k) * b.At(i[0], k, i[2])
		}
		return sum
	})
}

// AlongRows replaces each element v by f(v, row), where row is the row along the axis that v is in.
func (a Array) AlongRows(axis int, f func(v float64, row []float64) float64) Array {
	axis = (axis + len(a.Shape)) % len(a.Shape)
	rows := make([][]float64, len(a.Data)) // a cache, by the offset of each row's first element
	return Tabulate(a.Shape, func(index []int) float64 {
		first := a.offset(With(index, axis, 0))
		if rows[first] == nil {
			rows[first] = a.Row(index, axis)
		}
		return f(a.At(index...), rows[first])
	})
}
