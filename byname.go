package activation

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/engine"
)

// find returns the entry of a name. Of two, it takes the one that has parameters if any are given.
func find(name string, hasParams bool) (found entry, ok bool) {
	name = normalize(name)
	matches := func(spelling string) bool { return normalize(spelling) == name }
	for _, e := range catalogue() {
		if (matches(e.name()) || slices.ContainsFunc(e.aliases, matches)) && (!ok || hasParams == (e.build != nil)) {
			found, ok = e, true
		}
	}
	return found, ok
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
	for _, e := range catalogue() {
		names = append(names, e.name())
	}
	slices.Sort(names)
	return names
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
	list, closed := strings.CutSuffix(strings.TrimFunc(rest, isBlank), ")")
	hasParams := strings.TrimFunc(list, isBlank) != ""
	e, known := find(name, hasParams)
	switch why := elsewhere[normalize(name)]; {
	case why != "":
		return Op{}, errors.Errorf("%q %s", name, why)
	case !known:
		return Op{}, errors.Errorf("unknown activation %q, want one of %s", name, strings.ToLower(strings.Join(Known(), ", ")))
	case open && !closed:
		return Op{}, errors.Errorf("%q does not end with a closing parenthesis", text)
	case hasParams:
		return e.withParams(list)
	default:
		return e.usual, nil
	}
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
