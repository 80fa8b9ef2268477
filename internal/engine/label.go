package engine

import (
	"cmp"
	"fmt"
	"hash"
	"hash/fnv"
	"strings"

	"github.com/pkg/errors"
)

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

// newLabel prints the parameters exactly, and then any more settings.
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

// require keeps the first thing that is wrong for each dtype.
func (l *label) require(params []Parameter) {
	for _, p := range params {
		l.err32, l.err64 = cmp.Or(l.err32, p.err32), cmp.Or(l.err64, p.err64)
	}
}

func (l *label) errorf(format string, args ...any) error {
	return errors.Errorf("activation: %s: %s", l.name, fmt.Sprintf(format, args...))
}

// named returns an error with the op's name in front, and nil for nil.
func (l *label) named(err error) error {
	if err == nil {
		return nil
	}
	return l.errorf("%v", err)
}

// Err reports parameters that suit neither dtype.
func (l *label) Err() error {
	if l.err32 == nil {
		return nil
	}
	return l.named(l.err64)
}

// errFor returns what is wrong with the parameters for one dtype of x.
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

// Hashcode returns the hash that Gorgonia expects of an op that writes itself so.
func Hashcode(write func(hash.Hash)) uint32 {
	h := fnv.New32a()
	write(h)
	return h.Sum32()
}
