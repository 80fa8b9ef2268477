package activation

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/engine"
)

// An entry is an activation with its default parameters, and its constructor.
type entry struct {
	usual Op
	build func(params []float64) Op
}

// catalogue holds the activations under every spelling of their names. One spelling
// may have several, of which the last needs no parameters. It is complete once the
// package is initialized.
var catalogue = map[string][]entry{}

func addEntry(usual Op, build func(params []float64) Op, aliases []string) {
	name, _ := usual.activation.Identify()
	for _, spelling := range append(aliases, name) {
		key := normalize(spelling)
		catalogue[key] = append(catalogue[key], entry{usual: usual, build: build})
	}
}

// register, register1 and register2 let ByName find an activation with so many
// parameters, by its own name and by any aliases. a and b are the defaults.
func register(o Op, aliases ...string) { addEntry(o, func([]float64) Op { return o }, aliases) }

func register1(build func(float64) Op, a float64, aliases ...string) {
	addEntry(build(a), func(p []float64) Op { return build(p[0]) }, aliases)
}

func register2(build func(float64, float64) Op, a, b float64, aliases ...string) {
	addEntry(build(a, b), func(p []float64) Op { return build(p[0], p[1]) }, aliases)
}

// normalize drops case, spaces, "_", "-", and what has no width, such as a byte order mark.
func normalize(name string) string {
	return strings.Map(func(r rune) rune {
		if isBlank(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// Known returns the own name of each activation that [ByName] knows, sorted.
func Known() []string {
	var names []string
	for _, entries := range catalogue {
		for _, e := range entries {
			name, _ := e.usual.activation.Identify()
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// elsewhere says where to find the activations that are not an Op.
var elsewhere = map[string]string{
	"prelu": "takes its slope as a second input; use NewPReLUOp",
	"rrelu": "has a state; use the function RReLU",
	"glu":   "halves its input; use the function GLU",
}

const maxText = 1024

// ByName returns the activation that a flag or a configuration file names.
//
// It ignores case, spaces, "_" and "-" in a name, and knows what other frameworks call
// this package's activations, such as "leaky_relu", "swish" and "gelu_new". The error for an
// unknown name lists the known ones.
//
// Parameters may follow, by position and then by name: "leaky_relu(0.2)", or
// "HardTanh(lo=-2, hi=3)" as [Op.String] prints it. One that is left out has its
// default, unless a default bound would then meet or cross the given one. The text has at most 1,024 bytes.
func ByName(name string) (Op, error) {
	o, err := parse(name)
	return o, errors.WithMessage(err, "activation: ByName")
}

func parse(text string) (Op, error) {
	if len(text) > maxText {
		return Op{}, errors.Errorf("the text has %d bytes, want at most %d", len(text), maxText)
	}
	name, rest, open := strings.Cut(text, "(")
	entries := catalogue[normalize(name)]
	if why, ok := elsewhere[normalize(name)]; ok {
		return Op{}, errors.Errorf("%q %s", name, why)
	}
	if len(entries) == 0 {
		return Op{}, errors.Errorf("unknown activation %q, want one of %s", name, strings.ToLower(strings.Join(Known(), ", ")))
	}
	list, closed := strings.CutSuffix(strings.TrimFunc(rest, isBlank), ")")
	if open && !closed {
		return Op{}, errors.Errorf("%q does not end with a closing parenthesis", text)
	}
	if strings.TrimFunc(list, isBlank) == "" {
		return entries[len(entries)-1].usual, nil
	}
	return entries[0].withParams(list)
}

// nameIf and namesIf are for a framework whose op takes fewer parameters than ours.
func nameIf(fits bool, name string) string {
	if !fits {
		return ""
	}
	return name
}

func namesIf(fits bool, names engine.Names) engine.Names {
	if !fits {
		return engine.Names{}
	}
	return names
}
