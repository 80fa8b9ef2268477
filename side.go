package activation

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A sideRule says along which axes of x a slope or a bias varies, and so what
// shape it must have.
type sideRule struct {
	operand string // its name, for errors
	kind    sideKind
	axes    []int
}

type sideKind int

const (
	exceptAxes  sideKind = iota // along all but the batch axis and the rule's axes
	alongAxis                   // along the rule's one axis
	broadcasted                 // along the last axes of x, where its own length is not 1
)

func (r *sideRule) String() string {
	switch r.kind {
	case exceptAxes:
		return fmt.Sprintf("sharedAxes=%v", r.axes)
	case alongAxis:
		return fmt.Sprintf("axis=%d", r.axes[0])
	default:
		return "broadcast"
	}
}

// varies is for the kinds that have axes. A vector has no batch axis.
func (r *sideRule) varies(axis, rank int) bool {
	named := slices.Contains(r.axes, axis) || slices.Contains(r.axes, axis-rank)
	if r.kind == alongAxis {
		return named
	}
	return !named && (axis > 0 || rank == 1)
}

func (r *sideRule) checkAxes(x tensor.Shape) error {
	for _, axis := range r.axes {
		if axis < -len(x) || axis >= len(x) {
			return errors.Errorf("axis %d is out of range for x of shape %v", axis, x)
		}
	}
	return nil
}

// appendShape appends the lengths of the axes that vary.
func (r *sideRule) appendShape(shape, x tensor.Shape) tensor.Shape {
	for axis, n := range x {
		if r.varies(axis, len(x)) {
			shape = append(shape, n)
		}
	}
	return shape
}

// layout checks the side operand's shape, and sets l to pair its values with x.
func (r *sideRule) layout(l *kernel.Layout, x, side tensor.Shape) error {
	if r.kind == broadcasted {
		return r.broadcastLayout(l, x, side)
	}
	if err := r.checkAxes(x); err != nil {
		return err
	}
	if r.kind == exceptAxes && side.IsScalarEquiv() {
		l.Set(x, func(int) bool { return false })
		return nil
	}
	var buffer [6]int
	want := r.appendShape(buffer[:0], x)
	if !sameShape(side, want) && !sameShape(side, tensor.Shape{product(want)}) {
		return errors.Errorf("%s has shape %v, want %v for x of shape %v", r.operand, side, r.appendShape(nil, x), x)
	}
	l.Set(x, func(axis int) bool { return r.varies(axis, len(x)) })
	return nil
}

func (r *sideRule) broadcastLayout(l *kernel.Layout, x, side tensor.Shape) error {
	skipped := len(x) - len(side)
	fits := skipped >= 0
	for i := 0; fits && i < len(side); i++ {
		fits = side[i] == 1 || side[i] == x[skipped+i]
	}
	if !fits {
		return errors.Errorf("%s has shape %v, want the last axes of x's shape %v, or 1 for any of them", r.operand, side, x)
	}
	l.Set(x, func(axis int) bool { return axis >= skipped && side[axis-skipped] != 1 })
	return nil
}

func product(shape tensor.Shape) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}
