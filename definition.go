package activation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A definition is all that sets one op apart from another. It never changes.
type definition struct {
	name   string // for errors
	params string // as in "(alpha=0.01)"; with name, it identifies the op
	names  Names

	err32, err64 error // what is wrong with the parameters for each dtype of x

	inputs []role
	side   *sideRule // for the input whose role is roleSide

	// An op either maps, and its result is like x, or sums, and its result is
	// like the side input.
	maps both[*kernel.Map[float32], *kernel.Map[float64]]
	sums both[*kernel.Sum[float32], *kernel.Sum[float64]]

	// derive returns how to compute the gradient of each input. It is a function
	// because derivatives go on for ever.
	derive func() ([]term, error)
}

// both holds something in its float32 and its float64 form.
type both[S, D comparable] struct {
	f32 S
	f64 D
}

func pair[S, D comparable](f32 S, f64 D) both[S, D] { return both[S, D]{f32, f64} }

// A role is the part that an input plays, and its place in [kernel.Args].
type role int

const (
	roleX      role = iota // the activation's argument
	roleGrad               // shaped like x: the incoming gradient
	roleFactor             // shaped like x: a second incoming gradient
	roleSide               // a slope or a bias
	roles
)

func (d *definition) roleName(r role) string {
	if r == roleSide {
		return d.side.operand
	}
	return [...]string{"x", "grad", "the second grad"}[r]
}

func (d *definition) resultRole() role {
	if d.sums.f32 != nil {
		return roleSide
	}
	return roleX
}

func (d *definition) resultInput() int { return max(0, slices.Index(d.inputs, d.resultRole())) }

func (d *definition) errorf(format string, args ...any) error {
	return errors.Errorf("activation: %s: %s", d.name, fmt.Sprintf(format, args...))
}

// checkCount also reports parameters that suit neither dtype.
func (d *definition) checkCount(n int) error {
	if d.err32 != nil && d.err64 != nil {
		return d.errorf("%v", d.err64)
	}
	if n == len(d.inputs) {
		return nil
	}
	names := make([]string, len(d.inputs))
	for i, r := range d.inputs {
		names[i] = d.roleName(r)
	}
	return d.errorf("got %d inputs, want %d (%s)", n, len(names), strings.Join(names, ", "))
}

func (d *definition) checkParams(double bool) error {
	err := d.err32
	if double {
		err = d.err64
	}
	if err != nil {
		return d.errorf("%v", err)
	}
	return nil
}

// checkShape checks the shape of the input in role r against that of x. For the
// side input, it sets layout.
func (d *definition) checkShape(r role, shape, x tensor.Shape, layout *kernel.Layout) error {
	switch {
	case r == roleSide:
		if err := d.side.layout(layout, x, shape); err != nil {
			return d.errorf("%v", err)
		}
	case !sameShape(shape, x):
		return d.errorf("%s has shape %v, want x's shape %v", d.roleName(r), shape, x)
	}
	return nil
}

// sameShape reports whether a and b are equal, axes of length 1 aside.
func sameShape(a, b tensor.Shape) bool { return slices.Equal(a, b) || sameSqueezed(a, b) }

func sameSqueezed(a, b tensor.Shape) bool {
	for {
		for len(a) > 0 && a[0] == 1 {
			a = a[1:]
		}
		for len(b) > 0 && b[0] == 1 {
			b = b[1:]
		}
		if len(a) == 0 || len(b) == 0 || a[0] != b[0] {
			return len(a) == 0 && len(b) == 0
		}
		a, b = a[1:], b[1:]
	}
}
