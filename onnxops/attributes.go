package onnxops

import (
	"maps"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"google.golang.org/protobuf/proto"
)

// attributes holds a node's attributes, by name. A float attribute is always a float32, whatever
// the dtype of the input.
type attributes map[string]*onnx.AttributeProto

// with returns a copy of the defaults a, in which a node's own attributes replace their defaults.
// It refuses an attribute that is unknown, repeated or of the wrong type.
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

// hasType reports whether a is of the wanted type. Nodes that are built in Go often leave the type
// unset, so it also accepts an attribute that has no type and no value of any other type.
func hasType(a *onnx.AttributeProto, want onnx.AttributeProto_AttributeType) bool {
	untyped := map[onnx.AttributeProto_AttributeType]*onnx.AttributeProto{
		onnx.AttributeProto_FLOAT: {F: a.GetF()}, onnx.AttributeProto_FLOATS: {Floats: a.GetFloats()},
		onnx.AttributeProto_INT: {I: a.GetI()}, onnx.AttributeProto_INTS: {Ints: a.GetInts()},
		onnx.AttributeProto_STRING: {S: a.GetS()}, onnx.AttributeProto_STRINGS: {Strings: a.GetStrings()},
		onnx.AttributeProto_TENSOR: {T: a.GetT()},
	}[want]
	untyped.Name = a.GetName()
	return a.GetType() == want || proto.Equal(a, untyped)
}

// given reports whether the node itself has the attribute. An attribute from a node has its Name
// set, and a default from a schema does not.
func (a attributes) given(name string) bool { return a[name].GetName() != "" }

// get, integer and text return the value of a float, an int and a string attribute.
func (a attributes) get(name string) float64 { return float64(a[name].GetF()) }
func (a attributes) integer(name string) int { return saturated(a[name].GetI()) }
func (a attributes) text(name string) string { return string(a[name].GetS()) }

// list returns the value of an attribute that is a list of ints, or nil if the node does not have
// it.
func (a attributes) list(name string) (values []int) {
	for _, v := range a[name].GetInts() {
		values = append(values, saturated(v))
	}
	return values
}

// These stand in a schema's defaults for the attributes that have no default value. They only state
// the type.
var (
	noList    = &onnx.AttributeProto{Type: onnx.AttributeProto_INTS}
	noNumbers = &onnx.AttributeProto{Type: onnx.AttributeProto_FLOATS}
	noTexts   = &onnx.AttributeProto{Type: onnx.AttributeProto_STRINGS}
	noTensor  = &onnx.AttributeProto{Type: onnx.AttributeProto_TENSOR}
)

// floatAttr, intAttr and stringAttr return a default value for a schema.
func floatAttr(v float32) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_FLOAT, F: v}
}

func intAttr(v int64) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_INT, I: v}
}

func stringAttr(v string) *onnx.AttributeProto {
	return &onnx.AttributeProto{Type: onnx.AttributeProto_STRING, S: []byte(v)}
}
