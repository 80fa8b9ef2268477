package engine

import (
	"cmp"
	"fmt"
	"hash"
	"hash/fnv"
	"strings"

	"github.com/pkg/errors"
)

// A label holds an op's name and settings, for printing and hashing, and any error in its parameters.
type label struct {
	name   string // as in "LeakyReLU"; errors begin with it
	params string // the parameters and other settings, as in "(alpha=0.01)"
	key    string // hashed in place of the name, if the name does not identify the op
	names  Names

	err32, err64 error // why the op cannot run on an x of float32, or of float64
}

// Names holds an op's names in other frameworks. A name is empty if that framework has no such op.
type Names struct{ ND4J, ONNX, TensorFlow string }

// newLabel returns the label of an op. It prints the parameters with all their digits, followed by any
// more settings.
func newLabel(name string, params []Parameter, more ...string) label {
	l := label{name: name}
	var parts []string
	for _, p := range params {
		parts = append(parts, fmt.Sprintf("%s=%v", p.Name, p.Value))
	}
	l.require(params)
	parts = append(parts, more...)
	if len(parts) > 0 {
		l.params = "(" + strings.Join(parts, ", ") + ")"
	}
	return l
}

// require records the first error of the parameters for each dtype, unless the label already has one.
func (l *label) require(params []Parameter) {
	for _, p := range params {
		l.err32, l.err64 = cmp.Or(l.err32, p.err32), cmp.Or(l.err64, p.err64)
	}
}

func (l *label) errorf(format string, args ...any) error {
	return errors.Errorf("activation: %s: %s", l.name, fmt.Sprintf(format, args...))
}

// named puts the op's name in front of err. It returns nil if err is nil.
func (l *label) named(err error) error {
	if err == nil {
		return nil
	}
	return l.errorf("%v", err)
}

// Err returns an error if the op's parameters are invalid in both dtypes.
func (l *label) Err() error {
	if l.err32 == nil {
		return nil
	}
	return l.named(l.err64)
}

// errFor returns an error if the op's parameters are invalid for an x of float64, if double is set, or
// else of float32.
func (l *label) errFor(double bool) error {
	if double {
		return l.err64
	}
	return l.err32
}

// Names returns the op's names in other frameworks.
func (l *label) Names() Names { return l.names }

func (l *label) String() string { return l.name + l.params }

// WriteHash writes the op's name and every parameter.
func (l *label) WriteHash(h hash.Hash) {
	// Parameters print with all their digits, so different bits hash differently.
	h.Write([]byte("activation." + cmp.Or(l.key, l.name) + l.params + ";"))
}

// Hashcode returns the hash of what WriteHash writes.
func (l *label) Hashcode() uint32 { return Hashcode(l.WriteHash) }

// Hashcode returns the hash that Gorgonia expects of an op whose WriteHash method is write.
func Hashcode(write func(hash.Hash)) uint32 {
	h := fnv.New32a()
	write(h)
	return h.Sum32()
}
