package backprop

import (
	"reflect"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// This file is the only one that touches Gorgonia's unexported fields. Each struct below mirrors some
// fields of one of Gorgonia's types, and the tag of a field is its name there. [checkFields] verifies
// that those fields exist, and [decode] copies them by reflection.

// gorgoniaVersion is the version of Gorgonia whose ops this package describes. A test fails if go.mod
// requires another.
const gorgoniaVersion = "v0.9.18"

type (
	// axisFields is for Concat, ByIndices and Sparsemax.
	axisFields struct {
		Axis int `stock:"axis"`
	}
	softmaxFields struct {
		Axis int  `stock:"axis"`
		Log  bool `stock:"isLog"`
	}
	// reductionFields is for Sum and Max.
	reductionFields struct {
		Axes []int `stock:"along"`
		Rank int   `stock:"d"`
	}
	repeatFields struct {
		Axis int `stock:"along"`
	}
	sliceFields struct {
		Axis   int          `stock:"along"`
		Bounds tensor.Slice `stock:"Slice"` // nil for the whole axis
	}
	transposeFields struct {
		Order []int `stock:"pattern"`
	}
	productFields struct {
		Kind   productKind `stock:"āBinaryOperator"`
		TransA bool        `stock:"transA"`
		TransB bool        `stock:"transB"`
	}
	tensordotFields struct {
		AxesA []int `stock:"aAxes"`
		AxesB []int `stock:"bAxes"`
	}
	// windowFields is for Im2Col and the pools.
	windowFields struct {
		Height       int `stock:"h"`
		Width        int `stock:"w"`
		StrideDown   int `stock:"strideH"`
		StrideAcross int `stock:"strideW"`
	}
	im2colFields struct {
		windowFields
		PadDown        int `stock:"padH"`
		PadAcross      int `stock:"padW"`
		DilationDown   int `stock:"dilationH"`
		DilationAcross int `stock:"dilationW"`
	}
	// poolFields holds the padding above and to the left of the image. When Gorgonia is given four pads,
	// it uses the ones that it calls south and east for those sides.
	poolFields struct {
		windowFields
		PadDown   int `stock:"padSouth"`
		PadAcross int `stock:"padEast"`
	}
	upsampleFields struct {
		Repeats int `stock:"stride"` // the number of extra copies of each element
	}
	batchNormFields struct {
		Epsilon  float64 `stock:"epsilon"`
		Training bool    `stock:"training"`
	}
	groupNormFields struct {
		Epsilon float64 `stock:"epsilon"`
		Groups  int     `stock:"numGroups"`
	}
	ctcFields struct {
		Reduction G.Reduction `stock:"reduction"`
	}
	dropoutFields struct {
		Probability float64 `stock:"probability"`
		Training    bool    `stock:"isTraining"`
	}
	nodeFields struct {
		ID    int64   `stock:"id"`
		Value G.Value `stock:"boundTo"`
	}
	// lispFields is for the Lisp machine.
	lispFields struct {
		Nodes   G.Nodes `stock:"sorted"` // in the order in which they ran
		Pending int     `stock:"bwd"`    // the number of DoDiff calls still to come after the current one
	}
)

// A productKind says which kind of matrix product a stock Mul is. The values are Gorgonia's.
type productKind byte

const (
	matrixByMatrix productKind = iota
	matrixByVector
	vectorDot
	outerProduct
	batchedProduct
)

func structOf[Fields any]() reflect.Type { return reflect.TypeOf(*new(Fields)) }

// checkFields returns an error unless the original, a type of Gorgonia's, has every field that its mirror has. A
// program may be built with a later Gorgonia than this module requires, in which the fields may differ.
func checkFields(mirror, original reflect.Type) error {
	for _, want := range reflect.VisibleFields(mirror) {
		name := want.Tag.Get("stock")
		if got, ok := original.FieldByName(name); !want.Anonymous && (!ok || got.Type.Kind() != want.Type.Kind() || !got.Type.ConvertibleTo(want.Type)) {
			return errors.Errorf("this program's Gorgonia is not %s, which this package knows: its %s has no field %s of type %v",
				gorgoniaVersion, original.Name(), name, want.Type)
		}
	}
	return nil
}

// decode copies the fields of an op, which must have passed checkFields. Slices in the result are the
// op's own, so the caller must not change them.
func decode[Fields any](op G.Op) (fields Fields) {
	from := reflect.Indirect(reflect.ValueOf(op))
	if !from.CanAddr() {
		from = reflect.New(from.Type()).Elem()
		from.Set(reflect.ValueOf(op))
	}
	copyFields(reflect.ValueOf(&fields).Elem(), from)
	return fields
}

func copyFields(mirror, original reflect.Value) {
	for i := 0; i < mirror.NumField(); i++ {
		if field := mirror.Type().Field(i); field.Anonymous {
			copyFields(mirror.Field(i), original)
		} else {
			mirror.Field(i).Set(unexportedField(original, field.Tag.Get("stock")).Convert(field.Type))
		}
	}
}

// unexportedField returns a field of a struct in a form that can be read and set.
func unexportedField(original reflect.Value, name string) reflect.Value {
	field := original.FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// valueSlot returns a pointer to the field in which n holds its value.
func valueSlot(n *G.Node) *G.Value {
	return unexportedField(reflect.ValueOf(n).Elem(), "boundTo").Addr().Interface().(*G.Value)
}

func setID(n *G.Node, id int64) { unexportedField(reflect.ValueOf(n).Elem(), "id").SetInt(id) }

// sortedAxes returns the axes that a Sum or a Max reduces, in increasing order.
func sortedAxes(op G.Op) []int {
	axes := slices.Clone(decode[reductionFields](op).Axes)
	slices.Sort(axes)
	return axes
}

// A lispMachine gives access to a Lisp machine that is in its backward pass.
type lispMachine struct {
	lispFields
	original reflect.Value // the machine itself
}

// lispMachineOf returns the Lisp machine that passed ctx to a DoDiff method, or nil if the caller is
// something else.
func lispMachineOf(ctx G.ExecutionContext) (*lispMachine, error) {
	m := &lispMachine{original: reflect.Indirect(reflect.ValueOf(ctx.External))}
	if reflect.TypeOf(ctx.External) != reflect.TypeOf(G.NewLispMachine).Out(0) {
		return nil, nil
	}
	if err := checkFields(structOf[lispFields](), m.original.Type()); err != nil {
		return nil, err
	}
	copyFields(reflect.ValueOf(&m.lispFields).Elem(), m.original)
	return m, nil
}

// finish makes the machine end its backward pass when the current call of DoDiff returns.
func (m *lispMachine) finish() { unexportedField(m.original, "bwd").SetInt(0) }
