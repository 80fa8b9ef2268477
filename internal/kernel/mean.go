package kernel

import (
	"math"
	"slices"
	"sync"

	"github.com/activation/activation/internal/simd"
)

// A Mean says how the cross-entropies of a batch are averaged into one loss. With C classes, a class
// of weight w and target t has the effective target w·((1 − Smoothing)·t + Smoothing/C). The sum of the
// rows' losses is divided by the summed weights of the rows' classes or, if the targets are
// probabilities, by the number of rows.
type Mean struct {
	MeanOptions
	classes int

	// unit is a power of 2 that every weight is divided by, so that neither a weight nor a row's loss
	// can overflow. A number that has been divided by it is said to be "in units".
	unit float64

	// These build the blend for a dtype on first use, and cache it.
	f32 func() *blend[float32]
	f64 func() *blend[float64]
}

// MeanOptions are the settings of a [Mean].
type MeanOptions struct {
	Smoothing float64
	Weights   []float64 // one for each class; nil for all 1
	Ignored   []int64   // classes whose rows are padding, in addition to the negative classes
}

// NewMean returns the Mean for some number of classes.
func NewMean(options MeanOptions, classes int) *Mean {
	m := &Mean{MeanOptions: options, classes: classes, unit: 2}
	if len(m.Weights) > 0 {
		_, exponent := math.Frexp(slices.Max(m.Weights))
		m.unit = math.Ldexp(1, min(exponent+1, 1023))
	}
	m.f32 = sync.OnceValue(func() *blend[float32] { return newBlend[float32](m) })
	m.f64 = sync.OnceValue(func() *blend[float64] { return newBlend[float64](m) })
	return m
}

// Classes returns the number of classes.
func (m *Mean) Classes() int { return m.classes }

// weight returns the weight of a class, in units.
func (m *Mean) weight(class int) float64 {
	if m.Weights == nil {
		return 1 / m.unit
	}
	return m.Weights[class] / m.unit
}

// A blend applies class weights and label smoothing. For a target t of class c, the effective target
// is slope[c]·t + offset[c], in units.
type blend[T Float] struct{ slope, offset []T }

func newBlend[T Float](m *Mean) *blend[T] {
	b := &blend[T]{slope: make([]T, m.classes), offset: make([]T, m.classes)}
	for class := range b.slope {
		b.slope[class] = T(m.weight(class) * (1 - m.Smoothing))
		b.offset[class] = T(m.weight(class) * (m.Smoothing / float64(m.classes)))
	}
	return b
}

func blendOf[T Float](m *Mean) *blend[T] { return simd.ForDtype[func() *blend[T]](m.f32, m.f64)() }

// A compensatedSum is a running sum that also adds up its own rounding errors, with Knuth's TwoSum.
type compensatedSum struct{ rounded, lost float64 }

func (s *compensatedSum) add(v float64) {
	sum := s.rounded + v
	part := sum - s.rounded
	s.lost += s.rounded - (sum - part) + (v - part)
	s.rounded = sum
}

func (s *compensatedSum) value() float64 {
	if !isFinite(s.rounded) {
		return s.rounded
	}
	return s.rounded + s.lost
}

// divisor returns the summed weight of the classes of the rows that are not padding, in units.
func (m *Mean) divisor(classes *Classes, rows int) float64 {
	var sum compensatedSum
	for row := 0; row < rows; row++ {
		if class := classes.At(row); class >= 0 && !slices.Contains(m.Ignored, class) {
			sum.add(m.weight(int(class)))
		}
	}
	return sum.value()
}
