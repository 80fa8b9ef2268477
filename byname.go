package activation

import (
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// catalogue holds each activation, with its default parameters, under every
// spelling of its name. It is complete once the package is initialized.
var catalogue = map[string]Op{}

// register lets ByName find o by its own name, its Names, and any aliases.
func register(o Op, aliases ...string) {
	names := o.Names()
	for _, name := range append(aliases, o.def.name, names.ND4J, names.ONNX, names.TensorFlow) {
		if name != "" {
			catalogue[normalize(name)] = o
		}
	}
}

func normalize(name string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(name)))
}

// ByName returns the activation that a flag or a configuration file names.
//
// It ignores case, "_" and "-", and knows the spellings of ND4J, ONNX, TensorFlow
// and PyTorch, such as "leaky_relu", "LeakyRelu" and "swish". Parameters take
// ONNX's defaults, and HardTanh's bounds are −1 and 1. The error for an unknown
// name lists the known ones.
func ByName(name string) (Op, error) {
	key := normalize(name)
	if o, ok := catalogue[key]; ok {
		return o, nil
	}
	if key == "prelu" {
		return Op{}, errors.Errorf("activation: ByName: %q takes its slope as a second input; use NewPReLUOp", name)
	}
	var known []string
	for _, o := range catalogue {
		known = append(known, strings.ToLower(o.def.name))
	}
	slices.Sort(known)
	return Op{}, errors.Errorf("activation: ByName: unknown activation %q, want one of %s",
		name, strings.Join(slices.Compact(known), ", "))
}
