package simd

import (
	"math"
	"math/rand"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/activation/activation/internal/asmgen"
	"github.com/activation/activation/internal/guard"
)

// An emulated run sets WANT_KERNELS, so that it cannot pass on the wrong path.
func TestWantedPathIsActive(t *testing.T) {
	want := os.Getenv("WANT_KERNELS")
	if want == "" {
		t.Skip("WANT_KERNELS is not set")
	}
	if got := Active().String(); got != want {
		t.Fatalf("the active path is %s, want %s", got, want)
	}
}

func onEachPath(t *testing.T, paths []Path, test func(t *testing.T)) {
	for _, p := range paths {
		t.Run(p.String(), func(t *testing.T) {
			defer Use(Use(p))
			test(t)
		})
	}
}

func sameBits[T Float](a, b T) bool {
	x, y := float64(a), float64(b)
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

// varied returns special values, and numbers of every size that a recipe treats apart.
func varied[T Float](rng *rand.Rand, n int) []T {
	special := []float64{0, math.Inf(1), math.NaN(), 1e-42, 1e-310, 3, 6, 0.75, 1.25, 1e38, 1e308}
	v := make([]T, n)
	for i := range v {
		x := rng.Float64() * []float64{1e-20, 1e-3, 1, 4, 4, 30, 150, 1200}[rng.Intn(8)]
		if rng.Intn(8) == 0 {
			x = special[rng.Intn(len(special))]
		}
		v[i] = T(math.Copysign(x, rng.Float64()-0.5))
	}
	return v
}

// Every path matches one interpreter, so all have the same bits, whichever of
// them this machine can run.
func TestAssemblyHasTheRecipesBits(t *testing.T) {
	onEachPath(t, vectorPaths(), func(t *testing.T) {
		for _, l := range loops {
			checkAssembly(t, l.name, l.f32[active])
			checkAssembly(t, l.name, l.f64[active])
		}
		for _, s := range sums {
			checkAssembly(t, s.name, s.f32[active])
			checkAssembly(t, s.name, s.f64[active])
		}
		for _, f := range folds {
			checkFold[float32](t, f)
			checkFold[float64](t, f)
		}
	})
}

func checkAssembly[D, T Float](t *testing.T, name string, run MapRoutine[D, T]) {
	const size, everyLength = 1500, 150
	if name == "" { // it has only portable Go
		return
	}
	rng := rand.New(rand.NewSource(1))
	before, x, g, a := varied[D](rng, size), varied[T](rng, size), varied[T](rng, size), varied[T](rng, size)
	params := [MaxParams]T{0.75, 1 / 0.75, 0.3, -2}
	var regions [4]guard.Region
	for i := range regions {
		regions[i] = guard.New(t, 8*size)
	}

	interpret, want := asmgen.Interpret(name, 8*sizeOf[T]()), make([]D, size)
	for i := range want {
		l := asmgen.Lane{Dst: float64(before[i]), X: float64(x[i]), G: float64(g[i]), A: float64(a[i])}
		for _, p := range params {
			l.Params = append(l.Params, float64(p))
		}
		interpret(&l)
		want[i] = D(l.Dst)
	}
	check := func(from, n int, atEnd, stream bool) {
		place := func(region int, v []T) *T {
			return unsafe.SliceData(append(guard.Slice[T](regions[region], n, atEnd)[:0], v[from:from+n]...))
		}
		dst := guard.Slice[D](regions[0], n, atEnd)
		copy(dst, before[from:])
		run(unsafe.SliceData(dst), place(1, x), place(2, g), place(3, a), &params[0], n, stream)
		StoreFence()
		for i, got := range dst {
			j := from + i
			if !sameBits(got, want[j]) {
				t.Fatalf("%s, %T, element %d of %d: x = %v, g = %v gave %v, want %v", name, x[j], i, n, x[j], g[j], got, want[j])
			}
		}
	}
	check(0, size, true, false)
	check(0, size, false, true)
	for n := 0; n <= everyLength; n++ {
		check(3*n, n, false, n%2 == 1)
		check(5*n, n, true, false)
	}
}

// checkFold runs two rows of two groups and three steps, with a gap between the rows.
func checkFold[T Float](t *testing.T, f *Fold) {
	const rows, steps, gap = 2, 3, 5
	rng, width, SlotLen := rand.New(rand.NewSource(1)), 2*GroupBytes/sizeOf[T](), SlotBytes/sizeOf[T]()
	pitch := steps*width + gap
	size := rows*pitch - gap
	guarded := func(n int, scale T) []T {
		v := guard.Slice[T](guard.New(t, 8*n), n, true)
		for i := range v {
			v[i] = T(rng.NormFloat64()) * scale
		}
		return v
	}
	dst, x, g, state := guarded(size, 1e15), guarded(size, 50), guarded(size, 1), guarded(Slots*SlotLen, 3)
	for i := range state[:SlotLen] {
		state[i] = 200
	}
	x[0], x[1], g[2] = 200, T(math.Inf(-1)), 0

	interpret, wantDst, wantState := asmgen.Interpret(f.name, 8*sizeOf[T]()), slices.Clone(dst), slices.Clone(state)
	for lane := 0; lane < rows*width; lane++ {
		var l asmgen.Lane
		for s := range l.State {
			l.State[s] = float64(state[s*SlotLen+lane])
		}
		for step := 0; step < steps; step++ {
			at := lane/width*pitch + step*width + lane%width
			l.Dst, l.X, l.G = float64(dst[at]), float64(x[at]), float64(g[at])
			interpret(&l)
			wantDst[at] = T(l.Dst)
		}
		for s, v := range l.State {
			wantState[s*SlotLen+lane] = T(v)
		}
	}
	FoldOf[T](f)(&dst[0], &x[0], &g[0], &state[0], rows, steps, width*sizeOf[T](), gap*sizeOf[T]())
	if !slices.EqualFunc(dst, wantDst, sameBits[T]) || !slices.EqualFunc(state, wantState, sameBits[T]) {
		t.Errorf("%s, %T: the result or the state differs from the recipe's", f.name, x[0])
	}
}

// The order of a merge decides its bits, and must not depend on the width of a vector.
func TestMergesHaveOneOrder(t *testing.T) {
	onEachPath(t, Paths(), func(t *testing.T) {
		checkMerges[float32](t)
		checkMerges[float64](t)
	})
}

func checkMerges[T Float](t *testing.T) {
	rng, n, SlotLen := rand.New(rand.NewSource(1)), GroupBytes/sizeOf[T](), SlotBytes/sizeOf[T]()
	for _, f := range []*Fold{MergeMax, MergeCount, MergeSum} {
		state := make([]T, 2*SlotLen)
		for i := range state[:2*n] {
			state[i], state[SlotLen+i] = T(rng.NormFloat64()), T(1e-9*rng.NormFloat64())
		}
		hi, lo := slices.Clone(state[n:2*n]), slices.Clone(state[SlotLen+n:][:n])
		for half := n / 2; half > 0; half /= 2 {
			for i := 0; i < half; i++ {
				a, b := hi[i], hi[i+half]
				hi[i] = choose(f == MergeMax, max(a, b), a+b)
				v := hi[i] - a
				lo[i] = lo[i] + lo[i+half] + (a - (hi[i] - v) + (b - v))
			}
		}
		FoldOf[T](f)(&state[0], &state[0], &state[0], &state[0], 1, 1, 2*GroupBytes, 0)
		for i := n; i < 2*n; i++ {
			same := state[i] == hi[0] && (f != MergeSum || state[SlotLen+i] == lo[0])
			if f == MergeSum && active == Portable { // which adds in another way
				same = math.Abs(float64(state[i]-hi[0])+float64(state[SlotLen+i]-lo[0])) < 1e-12
			}
			if !same {
				t.Fatalf("%s, %T: lane %d has %v and %v, want %v and %v", f.name, hi[0], i, state[i], state[SlotLen+i], hi[0], lo[0])
			}
		}
	}
}

func TestTranspose(t *testing.T) {
	onEachPath(t, Paths(), func(t *testing.T) {
		checkTranspose[float32](t)
		checkTranspose[float64](t)
	})
}

// checkTranspose goes to a stage with rows to spare, and back to a matrix without gaps.
func checkTranspose[T Float](t *testing.T) {
	first, second := guard.New(t, 8*400), guard.New(t, 8*400)
	for rows := 1; rows < 20; rows++ {
		for columns := 1; columns < 20; columns++ {
			src, back := guard.Slice[T](first, rows*columns, true), guard.Slice[T](second, rows*columns, true)
			for i := range src {
				src[i], back[i] = T(i), -1
			}
			stage := Matrix[T]{Data: make([]T, max(columns, 4)*24), Pitch: 24}
			Transpose(stage, Matrix[T]{Data: src, Pitch: columns}, rows, columns)
			Transpose(Matrix[T]{Data: back, Pitch: columns}, stage, columns, rows)
			for i, v := range src {
				if got := stage.Data[i%columns*24+i/columns]; got != v || back[i] != v {
					t.Fatalf("%d×%d, element %d: got %v, and %v on the way back", rows, columns, i, got, back[i])
				}
			}
		}
	}
}

func TestSpread(t *testing.T) {
	onEachPath(t, vectorPaths(), func(t *testing.T) {
		checkSpread[float32](t)
		checkSpread[float64](t)
	})
}

func checkSpread[T Float](t *testing.T) {
	const longest = 256
	from, to := guard.New(t, 64), guard.New(t, 8*(3*longest+SpreadSlack))
	src := guard.Slice[T](from, 3, true)
	copy(src, []T{1, 2, 3})
	for run := 1; run < longest; run++ {
		got, want := guard.Slice[T](to, 3*run+SpreadSlack, true), make([]T, 3*run)
		for i := range want {
			want[i] = src[i/run]
		}
		onPaths[T, spreadRoutine[T]](spread)[active](got, src, run)
		if !slices.Equal(got[:3*run], want) {
			t.Fatalf("run %d: got %v", run, got)
		}
	}
}
