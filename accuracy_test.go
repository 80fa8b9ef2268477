package activation

import (
	"flag"
	"fmt"
	"math"
	"math/rand"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/precise"
)

var (
	exhaustive = flag.Bool("exhaustive", false, "run TestEveryFloat32, which takes minutes")
	stride     = flag.Uint64("stride", 1, "with -exhaustive, take only every so many float32")
	samples    = flag.Int("samples", 1000, "random inputs for each op in TestFloat64Bounds")
)

// Within rootWindow of a gradient's zero, terms of size 1 cancel, and the bound
// is rootBound ULP of 1.
const rootWindow, rootBound = 0.5, 2

// A miss is the largest error seen, and the input that gave it.
type miss struct{ ulps, x float64 }

func (m *miss) note(ulps, x float64) {
	if ulps > m.ulps {
		*m = miss{ulps, x}
	}
}

// A report holds the largest errors of one op.
type report struct{ value, grad, nearRoot miss }

func (r *row) nearRoot(x float64) bool {
	return r.root != 0 && math.Abs(x-r.root) < rootWindow*r.width()
}

// width is the unit of x in which the function bends.
func (r *row) width() float64 { return when(r.scale != 0, math.Abs(r.scale), 1) }

// trust ends the test if the reference is in doubt by a noticeable part of the unit in
// which errors are measured.
func trust(t *testing.T, r row, x float64, reference precise.Real, unit float64) {
	t.Helper()
	overflows := math.IsInf(reference.Float(), 0)
	if !overflows && reference.Doubt()*256 > unit {
		t.Fatalf("%v: the reference has lost its digits at %v, where it is %.3g ± %.1g; write it so that nothing cancels",
			r.op, x, reference.Float(), reference.Doubt())
	}
}

// trustModel ends the test if r's float64 model is too far from its exact form to judge a float32 at x.
func trustModel(t *testing.T, r row, x float64) {
	t.Helper()
	if r.exact == nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return
	}
	var model [2]float64
	var exact [2]precise.Real
	model[0], model[1] = r.model(x)
	exact[0], exact[1] = r.exact(precise.Of(x))
	for i := range exact {
		unit := ulp[float32](when(i == 1 && r.nearRoot(x), 1, exact[i].Float()))
		trust(t, r, x, exact[i], unit)
		if math.IsNaN(model[i]) || math.Abs(model[i]-exact[i].Float())*256 > unit {
			t.Fatalf("%v: the reference's float64 model has lost its digits at %v, where it is %v and not %v",
				r.op, x, model[i], exact[i].Float())
		}
	}
}

func judge[T kernel.Float](t *testing.T, r row, rep report) {
	t.Helper()
	line := fmt.Sprintf("value %.3f ULP at %v, gradient %.3f ULP at %v",
		rep.value.ulps, T(rep.value.x), rep.grad.ulps, T(rep.grad.x))
	if r.root != 0 {
		line += fmt.Sprintf(", near its zero %.3f ULP of 1 at %v", rep.nearRoot.ulps, T(rep.nearRoot.x))
	}
	if rep.value.ulps > r.bounds.value || rep.grad.ulps > r.bounds.grad || rep.nearRoot.ulps > rootBound {
		if !isDouble[T]() {
			trustModel(t, r, rep.value.x)
			trustModel(t, r, rep.grad.x)
		}
		t.Errorf("%v: %s; want at most %v and %v", r.op, line, r.bounds.value, r.bounds.grad)
		return
	}
	t.Logf("%v: %s", r.op, line)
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
		return when(same(g, rounded), 0, inf)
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
	return &meter32{ones: repeat[float32](1, meterSize), y: make([]float32, meterSize), dy: make([]float32, meterSize)}
}

func (m *meter32) measure(r *row, xs []float32) error {
	n, x := len(xs), dense(xs)
	if _, err := r.op.UsePreallocDo(dense(m.y[:n]), x); err != nil {
		return err
	}
	if _, err := r.op.Grad().UsePreallocDo(dense(m.dy[:n]), dense(m.ones[:n]), x); err != nil {
		return err
	}
	for i, v := range xs {
		x := float64(v)
		y, dy := r.at(x)
		m.value.note(ulps32(m.y[i], y), x)
		if r.nearRoot(x) {
			m.nearRoot.note(when(math.IsNaN(float64(m.dy[i])), inf, math.Abs(float64(m.dy[i])-dy)/0x1p-23), x)
		} else {
			m.grad.note(ulps32(m.dy[i], dy), x)
		}
	}
	return nil
}

// sweep32 measures r on every float32 whose bits are a multiple of stride, and on extra.
func sweep32(t *testing.T, r row, stride uint64, extra []float32) (total report) {
	meters := make([]*meter32, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for w := range meters {
		meters[w] = newMeter32()
		wg.Add(1)
		go func(m *meter32, w uint64) {
			defer wg.Done()
			xs := make([]float32, 0, meterSize)
			for first := w * meterSize * stride; first < 1<<32; first += uint64(len(meters)) * meterSize * stride {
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
		check(t, meters[0].measure(&r, extra[:min(len(extra), meterSize)]))
	}
	for _, m := range meters {
		total.value.note(m.value.ulps, m.value.x)
		total.grad.note(m.grad.ulps, m.grad.x)
		total.nearRoot.note(m.nearRoot.ulps, m.nearRoot.x)
	}
	return total
}

// TestEveryFloat32 proves the float32 bounds on the path in use.
func TestEveryFloat32(t *testing.T) {
	if !*exhaustive {
		t.Skip("needs -exhaustive")
	}
	t.Log("kernels:", Kernels())
	for _, r := range append(table[float32](), elementaryRows...) {
		t.Run(r.op.String(), func(t *testing.T) { judge[float32](t, r, sweep32(t, r, *stride, nil)) })
	}
}

func TestFloat32Bounds(t *testing.T) {
	stride := 1<<32/uint64(effort(250_000)) | 1
	onEachPath(t, func(t *testing.T) {
		for _, r := range append(table[float32](), elementaryRows...) {
			extra := append(seams[float32](r), r.worst...)
			extra = append(extra, spreadOver[float32](r, seeded(), effort(50_000))...)
			judge[float32](t, r, sweep32(t, r, stride, append(extra, float32(inf), float32(-inf), float32(nan))))
		}
	})
}

// A formula that got worse would stay within its bound for a long time.
func TestMeasuredErrorsAreUnchanged(t *testing.T) {
	onVectorPaths(t, func(t *testing.T) {
		for _, r := range append(defaults[float32](), elementaryRows...) {
			if r.exact == nil {
				continue
			}
			extra := append(spreadOver[float32](r, seeded(), effort(20_000)), r.worst...)
			got := sweep32(t, r, 1<<20+1, extra)
			if math.Abs(got.value.ulps-r.measured.value) > 0.01 || math.Abs(got.grad.ulps-r.measured.grad) > 0.01 {
				t.Errorf("%v: the largest errors are %+v, but the table has %+v; measure with -exhaustive", r.op, got, r.measured)
			}
		}
	})
}

// seams returns the inputs at and beside every change of method, in any kernel.
func seams[T kernel.Float](r row) (xs []T) {
	bias, lift, mantissa, smallest, largest := 127.0, 60.0, 23.0, float64(math.SmallestNonzeroFloat32), float64(math.MaxFloat32)
	if isDouble[T]() {
		bias, lift, mantissa, smallest, largest = 1023, 480, 52, math.SmallestNonzeroFloat64, math.MaxFloat64
	}
	points := append([]float64{0, smallest, largest, 0x1p-60, 0x1p60, 0.5, 1.19, 20, 22, 40, 4000, r.root - rootWindow*r.width(), r.root + rootWindow*r.width()}, r.kinks...)
	// Exponents where log1p halves its argument, where results go subnormal and
	// then vanish, where scales change, and where the reduction by ln 2 steps.
	for _, k := range []float64{1, bias - 8, bias - 1, bias + mantissa, bias + lift, bias + (bias+1)/2, 200, 0.5, 1.5, 2.5, mantissa + 0.5, mantissa + 1.5} {
		z := k * math.Ln2
		points = append(points, z*r.width(), math.Sqrt(2*z), geluTanhInverse(z))
	}
	for _, point := range points {
		for _, x := range []T{T(point), T(-point)} {
			for _, near := range []T{x, next(x, -inf), next(x, inf)} {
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

func next[T kernel.Float](x T, towards float64) T {
	if isDouble[T]() {
		return T(math.Nextafter(float64(x), towards))
	}
	return T(math.Nextafter32(float32(x), float32(towards)))
}

// spreadOver returns random inputs, most of them where the function bends or fades.
func spreadOver[T kernel.Float](r row, rng *rand.Rand, n int) []T {
	xs := make([]T, n)
	for i := range xs {
		widths := [...]float64{0.1, 1, 1, 4, 4, 16, 40, when(isDouble[T](), 800, 120), math.Exp2(-60 * rng.Float64())}
		xs[i] = T((2*rng.Float64() - 1) * widths[rng.Intn(len(widths))] * r.width())
		if x := T(math.Float64frombits(rng.Uint64())); i%10 == 0 && math.Abs(float64(x)) < inf {
			xs[i] = x
		}
	}
	return xs
}

func TestFloat64Bounds(t *testing.T) {
	for _, r := range table[float64]() {
		xs := append(seams[float64](r), spreadOver[float64](r, seeded(), effort(*samples))...)
		if r.exact == nil {
			checkRounded(t, r, append(xs, inf, -inf, nan))
			continue
		}
		if testing.Short() && r.graph == nil {
			continue
		}
		want := make([][2]precise.Real, len(xs))
		for i, x := range xs {
			want[i][0], want[i][1] = r.exact(precise.Of(x))
			trust(t, r, x, want[i][0], ulp[float64](want[i][0].Float()))
			trust(t, r, x, want[i][1], ulp[float64](when(r.nearRoot(x), 1, want[i][1].Float())))
		}
		onEachPath(t, func(t *testing.T) {
			var rep report
			y, dy := do(t, r.op, dense(xs)), do(t, r.op.Grad(), dense(repeat(1.0, len(xs))), dense(xs))
			for i, x := range xs {
				rep.value.note(want[i][0].ULPs(y[i]), x)
				if r.nearRoot(x) {
					rep.nearRoot.note(want[i][1].Plus(-dy[i]).Abs().Float()/0x1p-52, x)
				} else {
					rep.grad.note(want[i][1].ULPs(dy[i]), x)
				}
			}
			judge[float64](t, r, rep)

			ends := dense([]float64{-inf, inf, nan})
			got := append(do(t, r.op, ends), do(t, r.op.Grad(), dense(repeat(1.0, 3)), ends)...)
			wantClose(t, r.op.String()+" at -Inf, +Inf and NaN", got, append(slices.Insert(r.limits[:], 2, nan), nan), 1e-15)
		})
	}
}

// checkRounded is for piecewise-linear ops, whose models round once.
func checkRounded(t *testing.T, r row, xs []float64) {
	y, dy := make([]float64, len(xs)), make([]float64, len(xs))
	for i, x := range xs {
		y[i], dy[i] = r.model(x)
	}
	onEachPath(t, func(t *testing.T) {
		wantSame(t, r.op.String(), do(t, r.op, dense(xs)), y)
		wantSame(t, r.op.Grad().String(), do(t, r.op.Grad(), dense(repeat(1.0, len(xs))), dense(xs)), dy)
	})
}

// Softplus divides the incoming gradient by 1 + e^−x, and never rounds the
// sigmoid itself. So its bound holds for any such gradient up to 2^40.
func TestSoftplusGradientBoundHoldsForAnyGrad(t *testing.T) {
	r, rng := row{op: NewSoftplusOp(1), reference: softplusRef(1)}, seeded()
	xs := spreadOver[float32](r, rng, effort(400_000))
	gs := normals[float32](rng, len(xs))
	for i := range gs {
		gs[i] *= float32(math.Exp2(float64(rng.Intn(150) - 112)))
	}
	onEachPath(t, func(t *testing.T) {
		var worst miss
		for i, got := range do(t, r.op.Grad(), dense(gs), dense(xs)) {
			_, dy := r.model(float64(xs[i]))
			worst.note(ulps32(float32(got), float64(gs[i])*dy), float64(xs[i]))
		}
		t.Logf("%+v", worst)
		if worst.ulps > 2.5 {
			t.Errorf("off by %v ULP at %v", worst.ulps, worst.x)
		}
	})
}

func TestSlopeGradOverSixteenMillion(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const n = 1 << 24
	rng := seeded()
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
		got := do(t, NewPReLUOp().SlopeGrad(), dense(g, n/channels, channels), dense(x, n/channels, channels), dense(make([]float32, channels)))
		wantClose(t, "dalpha", got, want, 1e-7)
	}
}
