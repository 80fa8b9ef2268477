package activation

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/engine"
)

// MarshalText returns the same text as String, such as "LeakyReLU(alpha=0.2)". Every later release
// reads that text as the same op, with its parameters exact to the last bit. The zero Op gives an
// empty text.
//
// It returns an error for an op with an invalid parameter, and for an op from [Define], whose
// formula cannot be written as text.
func (o Op) MarshalText() ([]byte, error) {
	if o.activation == nil {
		return []byte{}, nil
	}
	if e, ok := o.activation.(*engine.Elementwise); ok && e.Key != "" {
		return nil, errors.Errorf("activation: %v: an op from Define has no text; store a name of your own for it", o)
	}
	if err := o.inner().Err(); err != nil {
		return nil, err
	}
	return []byte(o.String()), nil
}

// MarshalText always returns an error, because only an [Op] can be stored as text. Without this
// method, an encoder would silently write {}, and the op would be lost.
func (o op) MarshalText() ([]byte, error) {
	return nil, errors.Errorf("activation: %v: only an Op has a text; store what you made this one from", o)
}

// UnmarshalText sets o to the op that [ByName] returns for the text. A blank text gives the zero
// Op. After an error, o is unchanged.
func (o *Op) UnmarshalText(text []byte) (err error) {
	var parsed Op
	if o == nil {
		return errors.New("activation: UnmarshalText: the Op is nil")
	}
	if strings.TrimFunc(string(text), isBlank) != "" {
		if parsed, err = parse(string(text)); err != nil {
			return errors.WithMessage(err, "activation: UnmarshalText")
		}
	}
	*o = parsed
	return nil
}

// UnmarshalJSON reads a JSON string, as [Op.UnmarshalText] does. For null it leaves o unchanged. It
// does the same for {}, because the first release wrote every Op that way, and such files must
// still load.
func (o *Op) UnmarshalJSON(data []byte) error {
	var text *string
	if json.Unmarshal(data, &text) == nil {
		if text == nil {
			return nil
		}
		return o.UnmarshalText([]byte(*text))
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || len(fields) > 0 {
		return errors.Errorf(`activation: UnmarshalJSON: got %.40s, want a text such as "LeakyReLU(alpha=0.2)"; `+
			"if a struct embeds the Op, give that field a name", data)
	}
	return nil
}

// IsZero reports whether o is the zero Op. Encoders call it for a field that is tagged omitempty or
// omitzero.
func (o Op) IsZero() bool { return o.activation == nil }

// UnmarshalYAML does for the common YAML libraries what [Op.UnmarshalJSON] does for JSON. Without
// this method, they would silently skip a mapping where a text is expected.
func (o *Op) UnmarshalYAML(decode func(any) error) error {
	var text string
	if decode(&text) == nil {
		return o.UnmarshalText([]byte(text))
	}
	var fields map[string]struct{}
	if decode(&fields) != nil || len(fields) > 0 {
		return errors.New(`activation: UnmarshalYAML: got a mapping or a list, want a text such as "LeakyReLU(alpha=0.2)"`)
	}
	return nil
}

// withParams returns the entry's op with the parameters in list, which is the text between the
// parentheses, such as "-2, hi=3".
func (e entry) withParams(list string) (Op, error) {
	name, params := e.withDefaults.activation.Identify()
	fail := func(format string, args ...any) (Op, error) {
		if len(params) == 0 {
			return Op{}, errors.Errorf("%s has no parameters, but got (%s)", name, list)
		}
		return Op{}, errors.Errorf("%s: %v; its parameters and their defaults are %s",
			name, errors.Errorf(format, args...), strings.TrimPrefix(e.withDefaults.String(), name))
	}
	values, given, named := make([]float64, len(params)), make([]bool, len(params)), false
	for i, p := range params {
		values[i] = p.Value
	}
	for i, item := range strings.Split(list, ",") {
		key, number, hasKey := strings.Cut(item, "=")
		switch {
		case hasKey:
			named, i = true, slices.IndexFunc(params, func(p engine.Parameter) bool { return p.Name == normalize(key) })
			if i < 0 {
				return fail("no parameter is named %q", strings.TrimFunc(key, isBlank))
			}
		case named:
			return fail("%q has no name, and follows a parameter that has one", item)
		case i >= len(params):
			return fail("got %d parameters", strings.Count(list, ",")+1)
		default:
			number = item
		}
		if given[i] {
			return fail("%s is given twice", params[i].Name)
		}
		number = strings.TrimFunc(number, isBlank)
		v, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return fail("%s is %+q, want a float64", params[i].Name, number)
		}
		values[i], given[i] = v, true
	}
	// A single bound that meets or crosses the other's default is probably a mistake. For example,
	// HardTanh(6) sets lo, and not hi.
	if name == "HardTanh" && given[0] != given[1] && values[0] >= values[1] {
		return fail("lo=%v and hi=%v make a constant; give both bounds, lo first", values[0], values[1])
	}
	o := e.build(values)
	_, built := o.activation.Identify()
	for _, p := range built {
		if err := p.Err(); err != nil {
			return fail("%v", err)
		}
	}
	return o, nil
}
