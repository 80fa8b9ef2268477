package kernel

import "github.com/pkg/errors"

// Size returns the number of elements in a shape, which is 1 for a scalar.
func Size(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// ResolveAxis counts from the start an axis that may count from the end. The name is the tensor's, for the error.
func ResolveAxis[Shape ~[]int](axis int, name string, shape Shape) (int, error) {
	if axis < -len(shape) || axis >= len(shape) {
		return 0, errors.Errorf("axis %d is out of range for %s of shape %v", axis, name, shape)
	}
	if axis < 0 {
		axis += len(shape)
	}
	return axis, nil
}

// An Axis sees a row-major tensor as having the shape (Outer, Length, Inner). A
// row is the elements along the middle axis, and rows count in row-major order.
type Axis struct{ Outer, Length, Inner int }

// AxisOf returns the given axis of a shape.
func AxisOf(shape []int, axis int) Axis {
	return Axis{Outer: Size(shape[:axis]), Length: shape[axis], Inner: Size(shape[axis+1:])}
}

// Rows returns the number of rows.
func (a Axis) Rows() int { return a.Outer * a.Inner }

// Size returns the number of elements.
func (a Axis) Size() int { return a.Rows() * a.Length }
