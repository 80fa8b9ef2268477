package precise

import (
	"math"
	"testing"
)

// The expected values are from mpmath, at 60 digits.
func TestAgainstMpmath(t *testing.T) {
	for _, c := range []struct {
		got  Real
		want string
	}{
		{Pi, "3.14159265358979323846264338328"},
		{Of(-700.5).Exp(), "5.9801961186397912064121073305e-305"},
		{Of(0x1p-40).Expm1(), "9.09494701773341828221315701723e-13"},
		{Of(0.25).Softplus(), "0.825939419878843562207836131658"},
		{Of(0.75).Tanh(), "0.635148952387287319214434357312"},
		{Of(20).Sech2(), "1.69934170211663558369288281038e-17"},
		{Of(-10).Normal(), "7.6198530241605260659733432516e-24"},
		{Of(-11).Normal(), "1.91065957449867571115041563371e-28"},
		{Of(1).Normal(), "0.841344746068542948585232545632"},
	} {
		want, _ := newFloat().SetString(c.want)
		if miss := c.got.Div(Real{f: want}).Plus(-1).Abs().Float(); miss > 1e-24 {
			t.Errorf("got %v, want %s", c.got.f, c.want)
		}
	}
}

func TestULPs(t *testing.T) {
	for _, c := range []struct{ exact, got, want float64 }{
		{1, 1 + 0x1p-52, 1},
		{1 - 0x1p-53, 1, 1},
		{0, 3 * math.SmallestNonzeroFloat64, 3},
		{1, math.NaN(), math.Inf(1)},
	} {
		if ulps := Of(c.exact).ULPs(c.got); ulps != c.want {
			t.Errorf("%v is %v ULP from %v, want %v", c.got, ulps, c.exact, c.want)
		}
	}
}

// The slope of x/√(1 + x²) is (1 + x²)^−1.5. The product rule computes it as a difference, which
// cancels completely for a huge x.
func TestErrorEstimateShowsCancellation(t *testing.T) {
	for x, lost := range map[float64]bool{0.5: false, -1e6: false, 1e30: true, -3e70: true} {
		s := Variable(x, 1)
		slope, want := s.Mul(s.Mul(s).Plus(1).Sqrt().Inverse())[1], math.Pow(1+x*x, -1.5)
		if doubtful := slope.ErrorEstimate() > 1e-16*want; doubtful != lost {
			t.Errorf("at %v the slope is %v, with an error estimate of %v", x, slope.Float(), slope.ErrorEstimate())
		}
		if wrong := math.Abs(slope.Float()-want) > 1e-14*want; wrong && !lost {
			t.Errorf("at %v the slope is %v, want %v", x, slope.Float(), want)
		}
	}
	if estimate := Of(3).Times(5).Plus(-15).ErrorEstimate(); estimate != 0 {
		t.Errorf("an exact 0 has an error estimate of %v", estimate)
	}
}
