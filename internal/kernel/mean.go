package kernel

import (
	"math"
	"slices"
	"sync"

	"github.com/activation/activation/internal/simd"
)

// A Mean says how the cross-entropies of a batch become one loss. With C classes, the
// target t of a class whose weight is w counts as w·((1 − Smoothing)·t + Smoothing/C).
// The divisor is the summed weight of the rows' classes or, for probabilities, the
// number of rows.
type Mean struct {
	MeanOptions
	classes int

	// unit is a power of 2 that weights are divided by, so that neither they nor a row's
	// loss can overflow.
	unit float64

	f32 func() *blend[float32]
	f64 func() *blend[float64]
}

// MeanOptions are the settings of a [Mean].
type MeanOptions struct {
	Smoothing float64
	Weights   []float64 // one for each class; nil for all 1
	Ignored   []int64   // classes that are padding, beside the negative ones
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

// weight returns that of a class, in units.
func (m *Mean) weight(class int) float64 {
	if m.Weights == nil {
		return 1 / m.unit
	}
	return m.Weights[class] / m.unit
}

// A blend has, for each class, the line that takes a target to what it counts as, in units.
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

// An exactSum carries its rounding errors along, by Knuth's method.
type exactSum struct{ rounded, lost float64 }

func (s *exactSum) add(v float64) {
	sum := s.rounded + v
	part := sum - s.rounded
	s.lost += s.rounded - (sum - part) + (v - part)
	s.rounded = sum
}

func (s *exactSum) value() float64 {
	if !isFinite(s.rounded) {
		return s.rounded
	}
	return s.rounded + s.lost
}

// divisor returns that of some classes, in units.
func (m *Mean) divisor(classes *Classes, rows int) float64 {
	var sum exactSum
	for row := 0; row < rows; row++ {
		if class := classes.At(row); class >= 0 && !slices.Contains(m.Ignored, class) {
			sum.add(m.weight(int(class)))
		}
	}
	return sum.value()
}
