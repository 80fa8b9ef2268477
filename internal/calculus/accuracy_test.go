package calculus_test

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/precise"
	"github.com/activation/activation/internal/simd"
)

var (
	exhaustive = flag.Bool("exhaustive", false, "run TestEveryFloat32, which takes minutes")
	stride     = flag.Uint64("stride", 1, "with -exhaustive, take only every so many float32")
)

// A report holds the largest errors of one op.
type report struct {
	value, grad, nearRoot optest.Miss
	falls                 falls
}

// trust ends the test if the reference is in doubt by a noticeable part of the unit in
// which errors are measured.
func trust(t *testing.T, r optest.Row, x float64, reference precise.Real, unit float64) {
	t.Helper()
	overflows := math.IsInf(reference.Float(), 0)
	if !overflows && reference.ErrorEstimate()*256 > unit {
		t.Fatalf("%v: the reference has lost its digits at %v, where it is %.3g ± %.1g; write it so that nothing cancels",
			r.Op, x, reference.Float(), reference.ErrorEstimate())
	}
}

// trustModel ends the test if r's float64 model is too far from its exact form to judge a float32 at x.
func trustModel(t *testing.T, r optest.Row, x float64) {
	t.Helper()
	if r.Exact == nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return
	}
	var model [2]float64
	var exact [2]precise.Real
	model[0], model[1] = r.Model(x)
	exact[0], exact[1] = r.Exact(precise.Of(x))
	for i := range exact {
		unit := optest.ULP[float32](optest.When(i == 1 && r.NearRoot(x), 1, exact[i].Float()))
		trust(t, r, x, exact[i], unit)
		if math.IsNaN(model[i]) || math.Abs(model[i]-exact[i].Float())*256 > unit {
			t.Fatalf("%v: the reference's float64 model has lost its digits at %v, where it is %v and not %v",
				r.Op, x, model[i], exact[i].Float())
		}
	}
}

func judge[T kernel.Float](t *testing.T, r optest.Row, rep report) {
	t.Helper()
	line := fmt.Sprintf("value %.3f ULP at %v, gradient %.3f ULP at %v",
		rep.value.ULPs, T(rep.value.X), rep.grad.ULPs, T(rep.grad.X))
	if r.Root != 0 {
		line += fmt.Sprintf(", near its zero %.3f ULP of 1 at %v", rep.nearRoot.ULPs, T(rep.nearRoot.X))
	}
	if r.Monotonic && rep.falls.count > 0 {
		t.Errorf("%v must be monotonic, but %v", r.Op, rep.falls)
	}
	if rep.value.ULPs > r.Bounds.Value || rep.grad.ULPs > r.Bounds.Grad || rep.nearRoot.ULPs > optest.RootBound {
		if !simd.IsDouble[T]() {
			trustModel(t, r, rep.value.X)
			trustModel(t, r, rep.grad.X)
		}
		t.Errorf("%v: %s; want at most %v and %v", r.Op, line, r.Bounds.Value, r.Bounds.Grad)
		return
	}
	t.Logf("%v: %s", r.Op, line)
}

// ulps32 returns how far got is from want, in units of the last place of a float32 near want.
func ulps32(got float32, want float64) float64 {
	g := float64(got)
	if g == want {
		return 0
	}
	if top := 0x1p128; math.Abs(want) < top && g != float64(float32(want)) {
		g = min(max(g, -top), top) // an overflow is one step past the largest number
	}
	rounded := float64(float32(want))
	if g-g != 0 || want-want != 0 { // infinite or NaN
		return optest.When(optest.Same(g, rounded), 0, optest.Inf)
	}
	exponent := max(int(math.Float64bits(want)>>52&0x7ff)-1023, -126)
	return math.Abs(g-want) * math.Float64frombits(uint64(1023+23-exponent)<<52)
}

// A meter32 measures an op on up to meterSize inputs at a time.
type meter32 struct {
	report
	ones, y, dy []float32
}

const meterSize = 1 << 13

func newMeter32() *meter32 {
	return &meter32{ones: optest.Repeat[float32](1, meterSize), y: make([]float32, meterSize), dy: make([]float32, meterSize)}
}

func (m *meter32) measure(r *optest.Row, xs []float32) error {
	n, x := len(xs), optest.Dense(xs)
	if _, err := r.Op.UsePreallocDo(optest.Dense(m.y[:n]), x); err != nil {
		return err
	}
	if _, err := r.Op.Grad().UsePreallocDo(optest.Dense(m.dy[:n]), optest.Dense(m.ones[:n]), x); err != nil {
		return err
	}
	m.falls.add(fallsAmong(xs, m.y))
	for i, v := range xs {
		x := float64(v)
		y, dy := r.At(x)
		m.value.Note(ulps32(m.y[i], y), x)
		if r.NearRoot(x) {
			m.nearRoot.Note(optest.When(math.IsNaN(float64(m.dy[i])), optest.Inf, math.Abs(float64(m.dy[i])-dy)/0x1p-23), x)
		} else {
			m.grad.Note(ulps32(m.dy[i], dy), x)
		}
	}
	return nil
}

// sweep32 measures r on every float32 whose bits are a multiple of stride, and on extra.
func sweep32(t *testing.T, r optest.Row, stride uint64, extra []float32) (total report) {
	meters := make([]*meter32, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for w := range meters {
		meters[w] = newMeter32()
		wg.Add(1)
		go func(m *meter32, w uint64) {
			defer wg.Done()
			xs := make([]float32, 0, meterSize)
			const advance = meterSize - 1 // Batches overlap by one input, so that every pair of neighbours is compared.
			for first := w * advance * stride; first < 1<<32; first += uint64(len(meters)) * advance * stride {
				xs = xs[:0]
				for bits := first; bits < 1<<32 && len(xs) < meterSize; bits += stride {
					xs = append(xs, math.Float32frombits(uint32(bits)))
				}
				if err := m.measure(&r, xs); err != nil {
					t.Error(err)
					return
				}
			}
		}(meters[w], uint64(w))
	}
	wg.Wait()
	for ; len(extra) > 0; extra = extra[min(len(extra), meterSize):] {
		optest.Check(t, meters[0].measure(&r, extra[:min(len(extra), meterSize)]))
	}
	for _, m := range meters {
		total.falls.add(m.falls)
		total.value.Note(m.value.ULPs, m.value.X)
		total.grad.Note(m.grad.ULPs, m.grad.X)
		total.nearRoot.Note(m.nearRoot.ULPs, m.nearRoot.X)
	}
	return total
}

// TestEveryFloat32 proves the float32 bounds on the path in use, and that the monotonic ops never fall.
func TestEveryFloat32(t *testing.T) {
	if !*exhaustive {
		t.Skip("needs -exhaustive")
	}
	t.Log("kernels:", activation.Kernels())
	for _, r := range append(optest.Table[float32](), elementaryRows...) {
		t.Run(r.Op.String(), func(t *testing.T) { judge[float32](t, r, sweep32(t, r, *stride, nil)) })
	}
}

func TestFloat32Bounds(t *testing.T) {
	stride := 1<<32/uint64(optest.Effort(250_000)) | 1
	optest.OnEachPath(t, func(t *testing.T) {
		for _, r := range append(optest.Table[float32](), elementaryRows...) {
			extra := append(seams[float32](r), r.Worst...)
			extra = append(extra, optest.SpreadOver[float32](r, optest.Seeded(), optest.Effort(50_000))...)
			judge[float32](t, r, sweep32(t, r, stride, append(extra, float32(optest.Inf), float32(-optest.Inf), float32(optest.NaN))))
		}
	})
}

// A formula that got worse would stay within its bound for a long time.
func TestMeasuredErrorsAreUnchanged(t *testing.T) {
	optest.OnVectorPaths(t, func(t *testing.T) {
		for _, r := range append(optest.Defaults[float32](), elementaryRows...) {
			if r.Exact == nil {
				continue
			}
			extra := append(optest.SpreadOver[float32](r, optest.Seeded(), optest.Effort(20_000)), r.Worst...)
			got := sweep32(t, r, 1<<20+1, extra)
			if math.Abs(got.value.ULPs-r.Measured.Value) > 0.01 || math.Abs(got.grad.ULPs-r.Measured.Grad) > 0.01 {
				t.Errorf("%v: the largest errors are %+v, but the table has %+v; measure with -exhaustive", r.Op, got, r.Measured)
			}
		}
	})
}

// seams returns the inputs at and beside every change of method, in any kernel.
func seams[T kernel.Float](r optest.Row) (xs []T) {
	bias, lift, mantissa, smallest, largest := 127.0, 60.0, 23.0, float64(math.SmallestNonzeroFloat32), float64(math.MaxFloat32)
	if simd.IsDouble[T]() {
		bias, lift, mantissa, smallest, largest = 1023, 480, 52, math.SmallestNonzeroFloat64, math.MaxFloat64
	}
	points := append([]float64{0, smallest, largest, 0x1p-60, 0x1p60, 0.5, 1.19, 11, 14.75, 20, 22, 32, 40, 64, 4000, r.Root - optest.RootWindow*r.Width(), r.Root + optest.RootWindow*r.Width()}, r.Kinks...)
	// Exponents where log1p halves its argument, where results go subnormal and
	// then vanish, where scales change, and where the reduction by ln 2 steps.
	for _, k := range []float64{1, bias - 8, bias - 1, bias + mantissa, bias + lift, bias + (bias+1)/2, 200, 0.5, 1.5, 2.5, mantissa + 0.5, mantissa + 1.5} {
		z := k * math.Ln2
		points = append(points, z*r.Width(), math.Sqrt(2*z), geluTanhInverse(z))
	}
	for _, point := range points {
		for _, x := range []T{T(point), T(-point)} {
			for _, near := range []T{x, optest.Next(x, -optest.Inf), optest.Next(x, optest.Inf)} {
				if !math.IsInf(float64(near), 0) {
					xs = append(xs, near)
				}
			}
		}
	}
	return xs
}

func geluTanhInverse(z float64) float64 {
	lo, hi := 0.0, 100.0
	for i := 0; i < 70; i++ {
		if x := (lo + hi) / 2; 2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x) < z {
			lo = x
		} else {
			hi = x
		}
	}
	return lo
}

func TestFloat64Bounds(t *testing.T) {
	for _, r := range optest.Table[float64]() {
		xs := append(seams[float64](r), optest.SpreadOver[float64](r, optest.Seeded(), optest.Effort(*optest.Samples))...)
		if r.Exact == nil {
			checkRounded(t, r, append(xs, optest.Inf, -optest.Inf, optest.NaN))
			continue
		}
		if testing.Short() && r.Graph == nil {
			continue
		}
		want := make([][2]precise.Real, len(xs))
		for i, x := range xs {
			want[i][0], want[i][1] = r.Exact(precise.Of(x))
			trust(t, r, x, want[i][0], optest.ULP[float64](want[i][0].Float()))
			trust(t, r, x, want[i][1], optest.ULP[float64](optest.When(r.NearRoot(x), 1, want[i][1].Float())))
		}
		optest.OnEachPath(t, func(t *testing.T) {
			var rep report
			y, dy := optest.Do(t, r.Op, optest.Dense(xs)), optest.Do(t, r.Op.Grad(), optest.Dense(optest.Repeat(1.0, len(xs))), optest.Dense(xs))
			for i, x := range xs {
				rep.value.Note(want[i][0].ULPs(y[i]), x)
				if r.NearRoot(x) {
					rep.nearRoot.Note(want[i][1].Plus(-dy[i]).Abs().Float()/0x1p-52, x)
				} else {
					rep.grad.Note(want[i][1].ULPs(dy[i]), x)
				}
			}
			judge[float64](t, r, rep)

			ends := optest.Dense([]float64{-optest.Inf, optest.Inf, optest.NaN})
			got := append(optest.Do(t, r.Op, ends), optest.Do(t, r.Op.Grad(), optest.Dense(optest.Repeat(1.0, 3)), ends)...)
			optest.WantClose(t, r.Op.String()+" at -Inf, +Inf and NaN", got, append(slices.Insert(r.Limits[:], 2, optest.NaN), optest.NaN), 1e-15)
		})
	}
}

// checkRounded is for piecewise-linear ops, whose models round once.
func checkRounded(t *testing.T, r optest.Row, xs []float64) {
	y, dy := make([]float64, len(xs)), make([]float64, len(xs))
	for i, x := range xs {
		y[i], dy[i] = r.Model(x)
	}
	optest.OnEachPath(t, func(t *testing.T) {
		optest.WantSame(t, r.Op.String(), optest.Do(t, r.Op, optest.Dense(xs)), y)
		optest.WantSame(t, r.Op.Grad().String(), optest.Do(t, r.Op.Grad(), optest.Dense(optest.Repeat(1.0, len(xs))), optest.Dense(xs)), dy)
	})
}

// Softplus divides the incoming gradient by 1 + e^−x, and never rounds the
// sigmoid itself. So its bound holds for any such gradient up to 2^40.
func TestSoftplusGradientBoundHoldsForAnyGrad(t *testing.T) {
	r, rng := optest.Row{Op: activation.NewSoftplusOp(1), Reference: optest.SoftplusRef(1)}, optest.Seeded()
	xs := optest.SpreadOver[float32](r, rng, optest.Effort(400_000))
	gs := optest.Normals[float32](rng, len(xs))
	for i := range gs {
		gs[i] *= float32(math.Exp2(float64(rng.Intn(150) - 112)))
	}
	optest.OnEachPath(t, func(t *testing.T) {
		var worst optest.Miss
		for i, got := range optest.Do(t, r.Op.Grad(), optest.Dense(gs), optest.Dense(xs)) {
			_, dy := r.Model(float64(xs[i]))
			worst.Note(ulps32(float32(got), float64(gs[i])*dy), float64(xs[i]))
		}
		t.Logf("%+v", worst)
		if worst.ULPs > 2.5 {
			t.Errorf("off by %v ULP at %v", worst.ULPs, worst.X)
		}
	})
}

func TestSlopeGradOverSixteenMillion(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const n = 1 << 24
	rng := optest.Seeded()
	x, g := make([]float32, n), make([]float32, n)
	for i := range x {
		x[i], g[i] = rng.Float32()-0.9, 1+rng.Float32() // terms of one sign, where float32 sums drift
	}
	for _, channels := range []int{1, 4} {
		// These terms are multiples of 2^−47, so integers sum them exactly.
		high, low := make([]int64, channels), make([]int64, channels)
		for i := range x {
			term := int64(float64(x[i]) * float64(g[i]) * 0x1p47)
			if x[i] <= 0 {
				high[i%channels] += term >> 24
				low[i%channels] += term & (1<<24 - 1)
			}
		}
		want := make([]float64, channels)
		for c := range want {
			want[c] = (float64(high[c])*0x1p24 + float64(low[c])) / 0x1p47
		}
		got := optest.Do(t, activation.NewPReLUOp().SlopeGrad(), optest.Dense(g, n/channels, channels), optest.Dense(x, n/channels, channels), optest.Dense(make([]float32, channels)))
		optest.WantClose(t, "dalpha", got, want, 1e-7)
	}
}
