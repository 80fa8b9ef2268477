package engine

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A Sharing says along which axes of x a slope, a bias or a parameter varies, and so what
// shape it must have.
type Sharing struct {
	name string // for errors
	kind sharingKind
	axes []int

	singles bool // a single number will do as well
}

type sharingKind int

const (
	exceptAxes  sharingKind = iota // along all but the batch axis and the rule's axes
	alongAxis                      // along the rule's axis, if it has one
	broadcasted                    // along the last axes of x, where its own length is not 1
)

// SharedAxes is the rule of a slope that varies along all but the batch and the given axes.
func SharedAxes(axes []int) *Sharing {
	axes = slices.Clone(axes)
	slices.Sort(axes)
	return &Sharing{name: "alpha", kind: exceptAxes, axes: slices.Compact(axes), singles: true}
}

// Broadcasting is ONNX's rule for a slope.
func Broadcasting() *Sharing { return &Sharing{name: "alpha", kind: broadcasted} }

// BiasAlong is the rule of a bias with one value for each index of an axis.
func BiasAlong(axis int) *Sharing {
	return &Sharing{name: "bias", kind: alongAxis, axes: []int{axis}}
}

// Singles is the rule of a formula's parameters that are each one number.
func Singles() *Sharing { return &Sharing{name: parameters, kind: alongAxis, singles: true} }

// SinglesOrAlong is the rule of those that may also be shaped as a bias is.
func SinglesOrAlong(axis int) *Sharing {
	return &Sharing{name: parameters, kind: alongAxis, axes: []int{axis}, singles: true}
}

// parameters is the name of a formula's, each of which has its number too.
const parameters = "p"

// Shape returns the shape that a rule with axes asks for.
func (r *Sharing) Shape(x tensor.Shape) (tensor.Shape, error) {
	return r.appendShape(nil, x), r.checkAxes(x)
}

// settings returns what an op's label says of the rule, which may be nil.
func (r *Sharing) settings() []string {
	switch {
	case r == nil || r.kind == alongAxis && r.axes == nil:
		return nil
	case r.name == parameters:
		return []string{fmt.Sprintf("axis=%d", r.axes[0])}
	case r.kind == exceptAxes:
		return []string{fmt.Sprintf("sharedAxes=%v", r.axes)}
	case r.kind == alongAxis:
		return []string{r.name, fmt.Sprintf("axis=%d", r.axes[0])}
	default:
		return []string{"broadcast"}
	}
}

// varies is for the kinds that have axes. A vector has no batch axis.
func (r *Sharing) varies(axis, rank int) bool {
	for _, named := range r.axes {
		if named == axis || named == axis-rank {
			return r.kind == alongAxis
		}
	}
	return r.kind == exceptAxes && (axis > 0 || rank == 1)
}

func (r *Sharing) checkAxes(x tensor.Shape) error {
	for _, axis := range r.axes {
		if _, err := resolveAxis(axis, "x", x); err != nil {
			return err
		}
	}
	return nil
}

// appendShape appends the lengths of the axes that vary.
func (r *Sharing) appendShape(shape, x tensor.Shape) tensor.Shape {
	for axis, n := range x {
		if r.varies(axis, len(x)) {
			shape = append(shape, n)
		}
	}
	return shape
}

// pair checks a shared input's shape, and sets l to pair its values with x. A single number
// fits any pairing, so it only sets one for lack of any other.
func (r *Sharing) pair(l *kernel.Pairing, in *input, x, shared tensor.Shape) error {
	if r.kind == broadcasted {
		return r.broadcastPairing(l, x, shared)
	}
	if err := r.checkAxes(x); err != nil {
		return errors.Errorf("%v (given for %s)", err, in.name)
	}
	if r.singles && shared.IsScalarEquiv() {
		if in.index == 0 {
			l.Set(x, func(int) bool { return false })
		}
		return nil
	}
	var buffer [16]int // which spares all but absurd ranks an allocation
	switch want := r.appendShape(buffer[:0], x); {
	case sameShape(shared, want) || sameShape(shared, tensor.Shape{Size(want)}):
		l.Set(x, func(axis int) bool { return r.varies(axis, len(x)) })
		return nil
	case r.kind == alongAxis && r.axes == nil:
		return errors.Errorf("%s has shape %v, want a single number; for one with each index of an axis, call Along", in.name, shared)
	default:
		return errors.Errorf("%s has shape %v, want %v for x of shape %v", in.name, shared, r.appendShape(nil, x), x)
	}
}

func (r *Sharing) broadcastPairing(l *kernel.Pairing, x, shared tensor.Shape) error {
	if err := checkLinedUp(r.name, shared, x); err != nil {
		return err
	}
	skipped := len(x) - len(shared)
	l.Set(x, func(axis int) bool { return axis >= skipped && shared[axis-skipped] != 1 })
	return nil
}

// input returns an op's shared input of the given number.
func (r *Sharing) input(index int) input {
	in := input{name: r.name, role: roleShared, form: likeShared, index: index, sharing: r}
	if r.name == parameters {
		in.name = fmt.Sprintf("p[%d]", index)
	}
	return in
}

// total returns the sum of x for each value of shared.
func (r *Sharing) total(x, shared *value) *value {
	d := r.define("Total", totalling{program: kernel.Total})
	d.result = likeShared
	d.derive = func(in arguments, seed *value) gradients { return gradients{DX: r.broadcast(seed, in.X)} }
	return d.of(arguments{X: x, Shared: []*value{shared}})
}

// broadcast returns shared, repeated to the shape of x.
func (r *Sharing) broadcast(shared, x *value) *value {
	d := r.define("Broadcast", mapping{program: kernel.Repeat})
	d.derive = func(in arguments, seed *value) gradients { return gradients{DShared: r.gradient(in, seed)} }
	return d.of(arguments{X: x, Shared: []*value{shared}})
}

func (r *Sharing) define(name string, k runner) *Definition {
	return &Definition{label: newLabel(name, nil, r.settings()...), inputs: []input{inputX, r.input(0)}, runner: k}
}

// gradient returns that of a bias, given that of x. A nil rule has no bias.
func (r *Sharing) gradient(in arguments, dx *value) []*value {
	if r == nil {
		return nil
	}
	if dx == nil {
		return []*value{nil}
	}
	return []*value{r.total(dx, in.Shared[0])}
}
