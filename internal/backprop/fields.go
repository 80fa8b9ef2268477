package backprop

import (
	"reflect"
	"slices"
	"sync"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// This file is the only one that reads Gorgonia's unexported fields. Each struct has some of
// an op's, under the names in their tags.

// gorgoniaVersion is the one whose ops this package describes. A test fails when the module requires another.
const gorgoniaVersion = "v0.9.18"

type (
	// axisFields are of Concat, ByIndices and Sparsemax.
	axisFields struct {
		Axis int `stock:"axis"`
	}
	softmaxFields struct {
		Axis int  `stock:"axis"`
		Log  bool `stock:"isLog"`
	}
	// reductionFields are of Sum and Max.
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
	// windowFields are of Im2Col and the pools.
	windowFields struct {
		Height       int `stock:"h"`
		Width        int `stock:"w"`
		StrideDown   int `stock:"strideH"`
		StrideAcross int `stock:"strideW"`
	}
	im2colFields struct {
		PadDown        int `stock:"padH"`
		PadAcross      int `stock:"padW"`
		DilationDown   int `stock:"dilationH"`
		DilationAcross int `stock:"dilationW"`
	}
	// poolFields are the pads before the image. Given four, Gorgonia puts the southern and the eastern one there.
	poolFields struct {
		PadDown   int `stock:"padSouth"`
		PadAcross int `stock:"padEast"`
	}
	upsampleFields struct {
		Repeats int `stock:"stride"` // of each element, beside the first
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
	// lispFields are of the Lisp machine.
	lispFields struct {
		Nodes   G.Nodes `stock:"sorted"` // in the order in which they ran
		Pending int     `stock:"bwd"`    // the calls of DoDiff that are to come after this one
	}
)

type opFields interface {
	axisFields | softmaxFields | reductionFields | repeatFields | sliceFields | transposeFields | productFields |
		tensordotFields | windowFields | im2colFields | poolFields | upsampleFields | batchNormFields | groupNormFields | ctcFields
}

// A productKind is one of the forms of Mul.
type productKind byte

const (
	matrixByMatrix productKind = iota
	matrixByVector
	vectorDot
	outerProduct
	batchedProduct
)

// decoded lists the structs that are read from each type of op.
var decoded = map[string][]reflect.Type{
	"concatOp": {structOf[axisFields]()}, "byIndicesOp": {structOf[axisFields]()}, "sparsemaxOp": {structOf[axisFields]()},
	"sumOp": {structOf[reductionFields]()}, "maxOp": {structOf[reductionFields]()},
	"softmaxOp":   {structOf[softmaxFields]()},
	"repeatOp":    {structOf[repeatFields]()},
	"sliceOp":     {structOf[sliceFields]()},
	"transposeOp": {structOf[transposeFields]()},
	"linAlgBinOp": {structOf[productFields]()},
	"tensordotOp": {structOf[tensordotFields]()},
	"im2colOp":    {structOf[windowFields](), structOf[im2colFields]()},
	"maxPoolOp":   {structOf[windowFields](), structOf[poolFields]()},
	"avgPoolOp":   {structOf[windowFields]()},
	"upsampleOp":  {structOf[upsampleFields]()},
	"BatchNormOp": {structOf[batchNormFields]()},
	"GroupNormOp": {structOf[groupNormFields]()},
	"ctcLossOp":   {structOf[ctcFields]()},
	"lispMachine": {reflect.TypeOf(lispFields{})},
}

func structOf[F opFields]() reflect.Type { return reflect.TypeOf(*new(F)) }

// checked holds the types that have passed checkFields.
var checked sync.Map

// checkFields reports whether one of Gorgonia's types has the fields that are read from it.
// A program may be built on a later Gorgonia than this module requires.
func checkFields(stock reflect.Type) error {
	if _, ok := checked.Load(stock); ok {
		return nil
	}
	for _, ours := range decoded[stock.Name()] {
		for _, want := range reflect.VisibleFields(ours) {
			name := want.Tag.Get("stock")
			if got, ok := stock.FieldByName(name); !ok || got.Type.Kind() != want.Type.Kind() || !got.Type.ConvertibleTo(want.Type) {
				return errors.Errorf("this program's Gorgonia is not %s, which this package knows: its %s has no field %s of type %v",
					gorgoniaVersion, stock.Name(), name, want.Type)
			}
		}
	}
	checked.Store(stock, true)
	return nil
}

// decode returns the fields of an op that has passed checkFields. Their slices are the op's own.
func decode[F opFields](op G.Op) (fields F) {
	from := reflect.Indirect(reflect.ValueOf(op))
	if !from.CanAddr() {
		from = reflect.New(from.Type()).Elem()
		from.Set(reflect.ValueOf(op))
	}
	copyFields(reflect.ValueOf(&fields).Elem(), from)
	return fields
}

func copyFields(ours, stock reflect.Value) {
	for i := 0; i < ours.NumField(); i++ {
		ours.Field(i).Set(exposed(stock, ours.Type().Field(i)).Convert(ours.Field(i).Type()))
	}
}

// exposed returns the field that ours stands for, as if it were exported.
func exposed(stock reflect.Value, ours reflect.StructField) reflect.Value {
	field := stock.FieldByName(ours.Tag.Get("stock"))
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// sortedAxes returns those of a Sum or a Max.
func sortedAxes(op G.Op) []int {
	axes := slices.Clone(decode[reductionFields](op).Axes)
	slices.Sort(axes)
	return axes
}

// A lispMachine is one that is in its backward pass.
type lispMachine struct {
	lispFields
	stock reflect.Value
}

// lispMachineOf returns nil if it is not that machine which calls a DoDiff.
func lispMachineOf(ctx G.ExecutionContext) (*lispMachine, error) {
	m := &lispMachine{stock: reflect.Indirect(reflect.ValueOf(ctx.External))}
	if reflect.TypeOf(ctx.External) != reflect.TypeOf(G.NewLispMachine).Out(0) {
		return nil, nil
	}
	if err := checkFields(m.stock.Type()); err != nil {
		return nil, err
	}
	copyFields(reflect.ValueOf(&m.lispFields).Elem(), m.stock)
	return m, nil
}

// finish ends the backward pass after the present call of DoDiff. It is the one write to such a field.
func (m *lispMachine) finish() {
	pending, _ := reflect.TypeOf(m.lispFields).FieldByName("Pending")
	exposed(m.stock, pending).SetInt(0)
}
