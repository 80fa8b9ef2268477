package activation

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// slopeLayouts are PReLU's layouts, one for each way that the kernels walk them.
var slopeLayouts = []struct{ x, shared []int }{
	{[]int{512, 1000}, nil},
	{[]int{31, 16, 32, 32}, []int{2, 3}},
	{[]int{83, 130, 7, 7}, []int{2, 3}},
	{[]int{41, 65, 65, 3}, []int{1, 2}},
	{[]int{33, 16, 16, 64}, []int{1, 2}},
	{[]int{29, 30, 27, 25}, []int{2}},
	{[]int{1, 700_001}, []int{1}},
}

func slopeInputs[T kernel.Float](shape, shared []int) (grad, x, alpha G.Value) {
	rng, size, count := seeded(), product(shape), 1
	for axis, n := range shape {
		if axis > 0 && !slices.Contains(shared, axis) {
			count *= n
		}
	}
	return dense(normals[T](rng, size), shape...), dense(normals[T](rng, size), shape...),
		dense(normals[T](rng, count))
}

func TestThreadsAndPathsDoNotChangeBits(t *testing.T) {
	inBothDtypes(t, testThreads[float32], testThreads[float64])
}

func testThreads[T kernel.Float](t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	goroutines := runtime.NumGoroutine()
	for _, l := range slopeLayouts[:max(3, effort(len(slopeLayouts)))] {
		grad, x, alpha := slopeInputs[T](l.x, l.shared)
		o := NewPReLUOp(l.shared...)
		all := func() [][]float64 {
			return [][]float64{do(t, o, x, alpha), do(t, o.SlopeGrad(), grad, x, alpha)}
		}
		runtime.GOMAXPROCS(1)
		want, smooth := all(), do(t, NewSoftplusOp(1), x)

		varies := make([]bool, len(l.x))
		for axis := range varies {
			varies[axis] = axis > 0 && !slices.Contains(l.shared, axis)
		}
		at, count := sideIndexes(l.x, varies)
		xs, gs, as, y, dalpha := elements(x), elements(grad), elements(alpha), make([]float64, len(at)), make([]float64, count)
		for i, j := range at {
			y[i] = when(xs[i] > 0, xs[i], float64(T(as[j]*xs[i])))
			dalpha[j] += when(xs[i] > 0, 0, gs[i]*xs[i])
		}
		wantSame(t, fmt.Sprint("y of ", l), want[0], y)
		wantClose(t, fmt.Sprint("dalpha of ", l), want[1], dalpha, when(isDouble[T](), 1e-11, 1e-7))

		for i, p := range append(simd.Paths(), simd.Active()) {
			runtime.GOMAXPROCS(2 + 3*i)
			restore := kernel.Eager()
			wantSame(t, "Softplus", do(t, NewSoftplusOp(1), x), smooth)
			previous := simd.Use(p)
			got := all()
			simd.Use(previous)
			restore()
			for j := range got {
				wantSame(t, fmt.Sprint(l, " on ", p), got[j], want[j])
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

// Large results take other stores, which need whole cache lines.
func TestStreamingAtEveryAlignment(t *testing.T) {
	inBothDtypes(t, testStreaming[float32], testStreaming[float64])
}

func testStreaming[T kernel.Float](t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	_, withBias, _ := biased(NewSiLUOp(), 1)
	onEachPath(t, func(t *testing.T) {
		for _, shape := range [][]int{{401, 3, 1}, {5, 3, 49}, {2, 3, 1025}, {3, 1025, 1}} {
			grad, x, shared := slopeInputs[T](shape, []int{2})
			size := product(shape)
			for o, inputs := range map[runner][]G.Value{
				NewSoftplusOp(1): {x}, snake: {x}, NewPReLUOp(2): {x, shared}, withBias: {grad, x, shared},
			} {
				inside, restore := do(t, o, inputs...), kernel.Eager()
				for offset := 0; offset < 16; offset++ {
					memory := make([]T, offset+size+16)
					_, err := o.UsePreallocDo(dense(memory[offset:offset+size], shape...), inputs...)
					check(t, err)
					want := append(append(make([]float64, offset), inside...), make([]float64, 16)...)
					wantSame(t, fmt.Sprint(o, shape, offset), convert[float64](memory), want)
				}
				restore()
			}
		}
	})
}

func skipUnderRace(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates, and empties pools at random")
	}
}

func TestUsePreallocDoDoesNotAllocate(t *testing.T) {
	skipUnderRace(t)
	wantNone := func(name string, call func() (G.Value, error)) {
		t.Helper()
		if n := testing.AllocsPerRun(3, func() { _, err := call(); check(t, err) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
	x, out := dense(normals[float32](seeded(), 64)), dense(make([]float32, 64))
	for _, r := range table[float32]() {
		wantNone(r.op.String(), func() (G.Value, error) { return r.op.UsePreallocDo(out, x) })
		wantNone(r.op.String(), func() (G.Value, error) { return r.op.Grad().UnsafeDo(out, x) })
	}
	for _, o := range everyOp[float32]() {
		inputs, out := vectors[float32](o.Arity(), 1000), dense(make([]float32, 1000))
		wantNone(o.String(), func() (G.Value, error) { return o.UsePreallocDo(out, inputs...) })
	}
	deep := zeros(2, 2, 2, 2, 2, 2, 2, 2)
	deepOp, deepOut, deepSlope := NewPReLUOp(), zeros(deep.Shape()...), zeros(deep.Shape()[1:]...)
	wantNone("rank 8", func() (G.Value, error) { return deepOp.UsePreallocDo(deepOut, deep, deepSlope) })
	for _, width := range []int{3, 128, 1000} {
		gates, sigmoid := zeros(5, 4*width), NewSigmoidOp()
		columns := func(i int) G.Value {
			v, err := gates.Slice(nil, G.S(i*width, (i+1)*width))
			check(t, err)
			return v.(*tensor.Dense)
		}
		first, second, plain := columns(0), columns(1), zeros(5, width)
		wantNone("from columns", func() (G.Value, error) { return sigmoid.UsePreallocDo(plain, first) })
		wantNone("between columns", func() (G.Value, error) { return snake.UsePreallocDo(second, first) })
		wantNone("on columns", func() (G.Value, error) { return sigmoid.UnsafeDo(second) })
	}
	for _, l := range slopeLayouts[:max(3, effort(len(slopeLayouts)))] {
		grad, x, alpha := slopeInputs[float64](l.x, l.shared)
		o, out, sums := NewPReLUOp(l.shared...), zeros(l.x...), zeros(alpha.Size())
		wantNone(fmt.Sprint(l), func() (G.Value, error) { return o.UsePreallocDo(out, x, alpha) })
		wantNone(fmt.Sprint(l), func() (G.Value, error) { return o.SlopeGrad().UsePreallocDo(sums, grad, x, alpha) })
	}
}

func TestCopiesAreFew(t *testing.T) {
	skipUnderRace(t)
	o, plain, transposed := NewReLUOp(), zeros(256, 512), zeros(512, 256)
	check(t, transposed.T())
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
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := c.call()
		runtime.ReadMemStats(&after)
		check(t, err)
		if got := float64(after.TotalAlloc-before.TotalAlloc) / (8 * 256 * 512); got > c.copies+0.05 {
			t.Errorf("%s allocated %.2f tensors, want %v", c.name, got, c.copies)
		}
	}
}
