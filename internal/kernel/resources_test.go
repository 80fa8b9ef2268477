package kernel_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/simd"
)

// slopeLayouts are shapes and shared axes for PReLU, one for each way that the kernels visit broadcast values.
var slopeLayouts = []struct{ x, shared []int }{
	{[]int{512, 1000}, nil},
	{[]int{31, 16, 32, 32}, []int{2, 3}},
	{[]int{83, 130, 7, 7}, []int{2, 3}},
	{[]int{41, 65, 65, 3}, []int{1, 2}},
	{[]int{33, 16, 16, 64}, []int{1, 2}},
	{[]int{29, 30, 27, 25}, []int{2}},
	{[]int{1, 700_001}, []int{1}},
}

func TestThreadsAndPathsDoNotChangeBits(t *testing.T) {
	optest.InBothDtypes(t, testThreads[float32], testThreads[float64])
}

func testThreads[T kernel.Float](t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	goroutines := runtime.NumGoroutine()
	for _, l := range slopeLayouts[:max(3, optest.Effort(len(slopeLayouts)))] {
		grad, x, alpha := optest.SlopeInputs[T](l.x, l.shared)
		o := activation.NewPReLUOp(l.shared...)
		all := func() [][]float64 {
			return [][]float64{optest.Do(t, o, x, alpha), optest.Do(t, o.SlopeGrad(), grad, x, alpha)}
		}
		runtime.GOMAXPROCS(1)
		want, smooth := all(), optest.Do(t, activation.NewSoftplusOp(1), x)

		varies := make([]bool, len(l.x))
		for axis := range varies {
			varies[axis] = axis > 0 && !slices.Contains(l.shared, axis)
		}
		at, count := optest.BroadcastIndexes(l.x, varies)
		xs, gs, as, y, dalpha := optest.Elements(x), optest.Elements(grad), optest.Elements(alpha), make([]float64, len(at)), make([]float64, count)
		for i, j := range at {
			y[i] = optest.When(xs[i] > 0, xs[i], float64(T(as[j]*xs[i])))
			dalpha[j] += optest.When(xs[i] > 0, 0, gs[i]*xs[i])
		}
		optest.WantSame(t, fmt.Sprint("y of ", l), want[0], y)
		optest.WantClose(t, fmt.Sprint("dalpha of ", l), want[1], dalpha, optest.When(simd.IsDouble[T](), 1e-11, 1e-7))

		for i, p := range append(simd.Paths(), simd.Active()) {
			runtime.GOMAXPROCS(2 + 3*i)
			restore := kernel.Eager()
			optest.WantSame(t, "Softplus", optest.Do(t, activation.NewSoftplusOp(1), x), smooth)
			previous := simd.Use(p)
			got := all()
			simd.Use(previous)
			restore()
			for j := range got {
				optest.WantSame(t, fmt.Sprint(l, " on ", p), got[j], want[j])
			}
		}
	}
	// A goroutine that has signalled its end takes a moment to leave the count.
	for tries := 0; runtime.NumGoroutine() > goroutines; tries++ {
		time.Sleep(10 * time.Millisecond)
		if tries == 1000 {
			t.Fatalf("%d goroutines are left, of %d before", runtime.NumGoroutine(), goroutines)
		}
	}
}

// Large results use non-temporal stores, which must start on a cache line.
func TestStreamingAtEveryAlignment(t *testing.T) {
	optest.InBothDtypes(t, testStreaming[float32], testStreaming[float64])
}

func testStreaming[T kernel.Float](t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	_, withBias, _ := optest.Biased(activation.NewSiLUOp(), 1)
	optest.OnEachPath(t, func(t *testing.T) {
		for _, shape := range [][]int{{401, 3, 1}, {5, 3, 49}, {2, 3, 1025}, {3, 1025, 1}} {
			grad, x, shared := optest.SlopeInputs[T](shape, []int{2})
			size := kernel.Size(shape)
			for o, inputs := range map[optest.Runner][]G.Value{
				activation.NewSoftplusOp(1): {x}, optest.Snake: {x}, activation.NewPReLUOp(2): {x, shared}, withBias: {grad, x, shared},
			} {
				inside, restore := optest.Do(t, o, inputs...), kernel.Eager()
				for offset := 0; offset < 16; offset++ {
					memory := make([]T, offset+size+16)
					_, err := o.UsePreallocDo(optest.Dense(memory[offset:offset+size], shape...), inputs...)
					optest.Check(t, err)
					want := append(append(make([]float64, offset), inside...), make([]float64, 16)...)
					optest.WantSame(t, fmt.Sprint(o, shape, offset), optest.Convert[float64](memory), want)
				}
				restore()
			}
		}
	})
}

// keepPoolsFull makes a sync.Pool give back all that was put in it, until the test ends. Otherwise the collector
// may empty the pool, or the test may move to a thread from which an item is hidden.
func keepPoolsFull(t *testing.T) {
	optest.SkipUnderRace(t)
	threads, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(threads)
		debug.SetGCPercent(percent)
	})
}

func TestUsePreallocDoDoesNotAllocate(t *testing.T) {
	keepPoolsFull(t)
	wantNone := func(name string, call func() (G.Value, error)) {
		t.Helper()
		run := func() { _, err := call(); optest.Check(t, err) }
		run() // Warm up: a sum takes two scratch values from the pool, and they swap roles from call to call.
		if n := testing.AllocsPerRun(3, run); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
	x, out := optest.Dense(optest.Normals[float32](optest.Seeded(), 64)), optest.Dense(make([]float32, 64))
	for _, r := range optest.Table[float32]() {
		wantNone(r.Op.String(), func() (G.Value, error) { return r.Op.UsePreallocDo(out, x) })
		wantNone(r.Op.String(), func() (G.Value, error) { return r.Op.Grad().UnsafeDo(out, x) })
	}
	for _, o := range optest.EveryOp[float32]() {
		inputs, out := optest.Vectors[float32](o.Arity(), 1000), optest.Dense(make([]float32, 1000))
		wantNone(o.String(), func() (G.Value, error) { return o.UsePreallocDo(out, inputs...) })
	}
	rows, keep := optest.Zeros(4, 12), optest.Ints(make([]bool, 12))
	masked, _ := maskedOps(-1)
	withMask := []G.Value{rows, keep}
	wantNone("a mask", func() (G.Value, error) { return masked.UsePreallocDo(rows, withMask...) })
	alphas, learnt := optest.Zeros(12), optest.LearntSnake.Along(1)
	wantNone("a learnt formula", func() (G.Value, error) { return learnt.UsePreallocDo(rows, rows, alphas) })
	deep := optest.Zeros(2, 2, 2, 2, 2, 2, 2, 2)
	deepOp, deepOut, deepSlope := activation.NewPReLUOp(), optest.Zeros(deep.Shape()...), optest.Zeros(deep.Shape()[1:]...)
	wantNone("rank 8", func() (G.Value, error) { return deepOp.UsePreallocDo(deepOut, deep, deepSlope) })
	for _, width := range []int{3, 128, 1000} {
		gates, sigmoid := optest.Zeros(5, 4*width), activation.NewSigmoidOp()
		columns := func(i int) G.Value {
			v, err := gates.Slice(nil, G.S(i*width, (i+1)*width))
			optest.Check(t, err)
			return v.(*tensor.Dense)
		}
		first, second, plain := columns(0), columns(1), optest.Zeros(5, width)
		wantNone("from columns", func() (G.Value, error) { return sigmoid.UsePreallocDo(plain, first) })
		wantNone("between columns", func() (G.Value, error) { return optest.Snake.UsePreallocDo(second, first) })
		wantNone("on columns", func() (G.Value, error) { return sigmoid.UnsafeDo(second) })
	}
	for _, l := range slopeLayouts[:max(3, optest.Effort(len(slopeLayouts)))] {
		grad, x, alpha := optest.SlopeInputs[float64](l.x, l.shared)
		o, out, sums := activation.NewPReLUOp(l.shared...), optest.Zeros(l.x...), optest.Zeros(alpha.Size())
		wantNone(fmt.Sprint(l), func() (G.Value, error) { return o.UsePreallocDo(out, x, alpha) })
		wantNone(fmt.Sprint(l), func() (G.Value, error) { return o.SlopeGrad().UsePreallocDo(sums, grad, x, alpha) })
	}
}

func TestCopiesAreFew(t *testing.T) {
	keepPoolsFull(t)
	o, plain, transposed := activation.NewReLUOp(), optest.Zeros(256, 512), optest.Zeros(512, 256)
	optest.Check(t, transposed.T())
	for _, c := range []struct {
		name   string
		call   func() (G.Value, error)
		copies float64
	}{
		{"Do", func() (G.Value, error) { return o.Do(plain) }, 1},
		{"Do on a view", func() (G.Value, error) { return o.Do(transposed) }, 2},
		{"into a view", func() (G.Value, error) { return o.UsePreallocDo(transposed, plain) }, 1},
		{"in place on a view", func() (G.Value, error) { return o.UnsafeDo(transposed) }, 1},
	} {
		_, err := c.call() // to fill the pools
		optest.Check(t, err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = c.call()
		runtime.ReadMemStats(&after)
		optest.Check(t, err)
		if got := float64(after.TotalAlloc-before.TotalAlloc) / (8 * 256 * 512); got > c.copies+0.05 {
			t.Errorf("%s allocated %.2f tensors, want %v", c.name, got, c.copies)
		}
	}
}
