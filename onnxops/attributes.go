package onnxops

import (
	"maps"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"google.golang.org/protobuf/proto"
)

// attributes are by name. A float is a float32, whatever the dtype of the input.
type attributes map[string]*onnx.AttributeProto

// with returns the defaults a, with a node's own attributes in their places.
func (a attributes) with(own []*onnx.AttributeProto) (attributes, error) {
	all := maps.Clone(a)
	for _, given := range own {
		switch name := given.GetName(); {
		case a[name] == nil:
			return nil, errors.Errorf("unknown attribute %q", name)
		case all.given(name):
			return nil, errors.Errorf("attribute %q is given twice", name)
		case !hasType(given, a[name].GetType()):
			return nil, errors.Errorf("attribute %q has type %v, want %v", name, given.GetType(), a[name].GetType())
		default:
			all[name] = given
		}
	}
	return all, nil
}

// hasType also accepts a lone value with no type, as nodes built in Go often have.
func hasType(a *onnx.AttributeProto, want onnx.AttributeProto_AttributeType) bool {
	lone := map[onnx.AttributeProto_AttributeType]*onnx.AttributeProto{
		onnx.AttributeProto_FLOAT: {F: a.GetF()}, onnx.AttributeProto_FLOATS: {Floats: a.GetFloats()},
		onnx.AttributeProto_INT: {I: a.GetI()}, onnx.AttributeProto_INTS: {Ints: a.GetInts()},
		onnx.AttributeProto_STRING: {S: a.GetS()}, onnx.AttributeProto_STRINGS: {Strings: a.GetStrings()},
		onnx.AttributeProto_TENSOR: {T: a.GetT()},
	}[want]
	lone.Name = a.GetName()
	return a.GetType() == want || proto.Equal(a, lone)
}

// given reports whether the node has the attribute. A default has no name.
func (a attributes) given(name string) bool { return a[name].GetName() != "" }

func (a attributes) get(name string) float64 { return float64(a[name].GetF()) }
func (a attributes) integer(name string) int { return saturated(a[name].GetI()) }
func (a attributes) text(name string) string { return string(a[name].GetS()) }

// list returns nil for a list that is not given.
func (a attributes) list(name string) (values []int) {
	for _, v := range a[name].GetInts() {
		values = append(values, saturated(v))
	}
	return values
}

// These are the defaults of attributes that have none.
var (
	noList    = &onnx.AttributeProto{Type: onnx.AttributeProto_INTS}
	noNumbers = &onnx.AttributeProto{Type: onnx.AttributeProto_FLOATS}
	noTexts   = &onnx.AttributeProto{Type: onnx.AttributeProto_STRINGS}
	noTensor  = &onnx.AttributeProto{Type: onnx.AttributeProto_TENSOR}
)

func number(v float32) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_FLOAT, F: v}
}

func whole(v int64) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_INT, I: v}
}

func text(v string) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_STRING, S: []byte(v)}
}
