package activation

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/engine"
)

// findEntry returns the catalogue's entry for a name or an alias. If two entries match, hasParams
// chooses between them: "swish" is SiLU, which has no parameters, and "swish(2)" is Swish.
func findEntry(name string, hasParams bool) (found entry, ok bool) {
	name = normalize(name)
	matches := func(spelling string) bool { return normalize(spelling) == name }
	for _, e := range catalogue() {
		if (matches(e.name()) || slices.ContainsFunc(e.aliases, matches)) && (!ok || hasParams == (e.build != nil)) {
			found, ok = e, true
		}
	}
	return found, ok
}

// normalize returns the form in which names are compared: in lower case, and without "_", "-" or
// blank characters.
func normalize(name string) string {
	return strings.Map(func(r rune) rune {
		if isBlank(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// isBlank reports whether r is white space or an invisible formatting character, such as a byte
// order mark.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// Known returns the names of the activations that [ByName] accepts, sorted. It leaves out their
// aliases.
func Known() []string {
	var names []string
	for _, e := range catalogue() {
		names = append(names, e.name())
	}
	slices.Sort(names)
	return names
}

// notAnOp lists the activations that ByName cannot return, each with the advice for its error
// message.
var notAnOp = map[string]string{
	"prelu": "takes its slope as a second input; use NewPReLUOp",
	"rrelu": "has a state; use the function RReLU",
	"glu":   "halves its input; use the function GLU",
}

// maxTextBytes limits the text that names an op, which may come from an untrusted file.
const maxTextBytes = 1024

// ByName returns the activation with the given name. It is for choosing an activation in a flag or
// a configuration file.
//
// It ignores case, spaces, "_" and "-" in a name. It also accepts the names that other frameworks
// use, such as "leaky_relu", "swish" and "gelu_new". The error for an unknown name lists the known
// ones.
//
// Parameters may follow in parentheses, first by position and then by name: "leaky_relu(0.2)", or
// "HardTanh(lo=-2, hi=3)", which is how [Op.String] prints an op. An omitted parameter has its
// default. It is an error to give only one bound of HardTanh if the other's default would then
// leave no range between them, as in "HardTanh(lo=2)".
//
// The text may have at most 1,024 bytes.
func ByName(name string) (Op, error) {
	o, err := parse(name)
	return o, errors.WithMessage(err, "activation: ByName")
}

// parse is ByName without the prefix on its errors.
func parse(text string) (Op, error) {
	if len(text) > maxTextBytes {
		return Op{}, errors.Errorf("the text has %d bytes, want at most %d", len(text), maxTextBytes)
	}
	name, rest, open := strings.Cut(text, "(")
	list, closed := strings.CutSuffix(strings.TrimFunc(rest, isBlank), ")")
	hasParams := strings.TrimFunc(list, isBlank) != ""
	e, known := findEntry(name, hasParams)
	switch why := notAnOp[normalize(name)]; {
	case why != "":
		return Op{}, errors.Errorf("%q %s", name, why)
	case !known:
		return Op{}, errors.Errorf("unknown activation %q, want one of %s", name, strings.ToLower(strings.Join(Known(), ", ")))
	case open && !closed:
		return Op{}, errors.Errorf("%q does not end with a closing parenthesis", text)
	case hasParams:
		return e.withParams(list)
	default:
		return e.withDefaults, nil
	}
}

// nameIf returns name if fits is true, and otherwise "". It is for another framework's op that
// matches ours only for some parameters: TensorFlow's Elu, for example, is ELU with alpha 1.
func nameIf(fits bool, name string) string {
	if !fits {
		return ""
	}
	return name
}

// namesIf is nameIf for the names in all the frameworks at once.
func namesIf(fits bool, names engine.Names) engine.Names {
	if !fits {
		return engine.Names{}
	}
	return names
}
