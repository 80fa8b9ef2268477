// Package engine is what an op is: its inputs, its checks, its run and its
// derivative. The root package describes activations to it, and it runs them on
// package kernel. It knows Gorgonia's interfaces, and none of its stock ops.
//
// The package's words:
//
//   - A [Definition] is one op, and a family is the ops that serve every order of one activation.
//   - A role is what an input means to its op, and a form is its shape, given that of x.
//   - A slot is where a kernel finds an input.
//   - A seed is the gradient of an op's result, from which those of its inputs follow.
//   - A formula is what a user gives to Define, and a [Step] is one operation in it.
package engine

import (
	"fmt"
	"hash"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// A Definition is all that sets one op apart from another. It never changes, and
// it implements Gorgonia's interfaces.
type Definition struct {
	Pure
	label
	inputs []input
	result form

	sharing *Sharing // for the input whose role is roleShared
	axis    int      // for alongRows and onParts
	parts   int      // of that axis, for the form onePart

	takes *Part          // for Split
	built []tensor.Shape // of the inputs' nodes; see On

	constant bool // the result depends on the shape of x alone

	mode     mode
	program  *kernel.Map  // for mapping
	sum      *simd.Sum    // for summing
	rowOp    kernel.RowOp // for alongRows
	mean     *kernel.Mean // for alongRows, if the op is a mean's
	partMaps []partMap    // for onParts

	// derive returns the gradient of each input, given seed, that of the result.
	derive func(in arguments, seed *value) gradients
}

var _ interface {
	G.SDOp
	G.ADOp
} = (*Definition)(nil)

// A label is what an op is called, and what is wrong with its parameters.
type label struct {
	name   string // for errors
	params string // as in "(alpha=0.01)"
	key    string // what is hashed in place of the name, where that does not identify the op
	names  Names

	err32, err64 error // for each dtype of x
}

// Names are an op's names in other frameworks, empty where there is none.
type Names struct{ ND4J, ONNX, TensorFlow string }

// A mode is the kind of kernel that an op runs.
type mode int

const (
	mapping   mode = iota // each element from the same element of the inputs
	summing               // a total for each value of the shared input
	alongRows             // each row from the same row, after adding any bias
	onParts               // maps between equal parts of an axis
)

// Invalid returns an op whose every use is the error err.
func Invalid(name string, err error) *Definition {
	return &Definition{label: label{name: name, err32: err, err64: err}}
}

// IsConstant reports whether o is an op whose result does not depend on its input's values.
func IsConstant(o G.Op) bool {
	d, ok := o.(*Definition)
	return ok && d.constant
}

// IsZero reports whether o is an op whose result is 0 throughout.
func IsZero(o G.Op) bool { return IsConstant(o) && o.Hashcode() == zeros.Hashcode() }

func (d *Definition) nameOf(r role) string {
	return d.inputs[slices.IndexFunc(d.inputs, func(in input) bool { return in.role == r })].name
}

func (d *Definition) has(r role) bool {
	for i := range d.inputs {
		if d.inputs[i].role == r {
			return true
		}
	}
	return false
}

// resultRole is the input whose dtype the result has.
func (d *Definition) resultRole() role {
	if d.result == likeShared {
		return roleShared
	}
	return roleX
}

func (l *label) errorf(format string, args ...any) error {
	return errors.Errorf("activation: %s: %s", l.name, fmt.Sprintf(format, args...))
}

// Err reports parameters that suit neither dtype.
func (l *label) Err() error {
	if l.err32 == nil {
		return nil
	}
	return l.checkParams(true)
}

func (l *label) checkParams(double bool) error {
	err := l.err32
	if double {
		err = l.err64
	}
	if err != nil {
		return l.errorf("%v", err)
	}
	return nil
}

func (d *Definition) checkCount(n int) error {
	if err := d.Err(); err != nil || n == len(d.inputs) {
		return err
	}
	names := make([]string, len(d.inputs))
	for i, in := range d.inputs {
		names[i] = in.name
	}
	return d.errorf("got %d inputs, want %d (%s)", n, len(names), strings.Join(names, ", "))
}

// Names returns the op's names in other frameworks.
func (l *label) Names() Names { return l.names }

func (l *label) String() string { return l.name + l.params }

// WriteHash writes the op's name and every parameter.
func (l *label) WriteHash(h hash.Hash) {
	name := l.name
	if l.key != "" {
		name = l.key
	}
	// Parameters print with all their digits, so different bits hash differently.
	h.Write([]byte("activation." + name + l.params + ";"))
}

// Hashcode returns the hash of what WriteHash writes.
func (l *label) Hashcode() uint32 { return Hashcode(l.WriteHash) }

// Hashcode returns the hash that Gorgonia expects of an op that writes itself so.
func Hashcode(write func(hash.Hash)) uint32 {
	h := fnv.New32a()
	write(h)
	return h.Sum32()
}

// Arity returns the number of inputs.
func (d *Definition) Arity() int { return max(1, len(d.inputs)) }

// Pure gives an op the methods of one that always returns a new value. Working in
// place would be wrong in a graph, whose compiler does not see that a reshaped
// tensor shares its input's memory.
type Pure struct{}

// ReturnsPtr returns false.
func (Pure) ReturnsPtr() bool { return false }

// CallsExtern returns false.
func (Pure) CallsExtern() bool { return false }

// OverwritesInput returns −1.
func (Pure) OverwritesInput() int { return -1 }
