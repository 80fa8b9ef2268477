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

// ResolveAxis checks an axis against a shape, and turns a negative axis, which counts from the end,
// into its index from the start. name is the tensor's name, for the error message.
func ResolveAxis[Shape ~[]int](axis int, name string, shape Shape) (int, error) {
	if axis < -len(shape) || axis >= len(shape) {
		return 0, errors.Errorf("axis %d is out of range for %s of shape %v", axis, name, shape)
	}
	if axis < 0 {
		axis += len(shape)
	}
	return axis, nil
}

// An Axis describes one axis of a row-major tensor, by treating the tensor as having the shape
// (Outer, Length, Inner). A row is the Length elements along the middle axis, which are Inner apart
// in memory. The row at outer index o and inner index i has the number o·Inner + i.
type Axis struct{ Outer, Length, Inner int }

// AxisOf returns the given axis of a shape.
func AxisOf(shape []int, axis int) Axis {
	return Axis{Outer: Size(shape[:axis]), Length: shape[axis], Inner: Size(shape[axis+1:])}
}

// Rows returns the number of rows.
func (a Axis) Rows() int { return a.Outer * a.Inner }

// Size returns the number of elements.
func (a Axis) Size() int { return a.Rows() * a.Length }
