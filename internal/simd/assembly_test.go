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

// A run under an emulator sets WANT_KERNELS to the path that it is meant to test, so that it
// cannot pass by falling back to another path.
func TestWantedPathIsActive(t *testing.T) {
	want := os.Getenv("WANT_KERNELS")
	if want == "" {
		t.Skip("WANT_KERNELS is not set")
	}
	if got := Active().String(); got != want {
		t.Fatalf("the active path is %s, want %s", got, want)
	}
}

// onEachPath runs test as a subtest with each of the paths active.
func onEachPath(t *testing.T, paths []Path, test func(t *testing.T)) {
	for _, p := range paths {
		t.Run(p.String(), func(t *testing.T) {
			defer Use(Use(p))
			test(t)
		})
	}
}

// sameBits reports whether a and b are identical, counting all NaNs as one value.
func sameBits[T Float](a, b T) bool {
	x, y := float64(a), float64(b)
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

// varied returns n random numbers: special values, and numbers of every magnitude that some recipe
// treats differently.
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

// Each path's assembly must match the interpreter of its recipe bit for bit. That shows that all
// paths agree with each other, although no machine can run them all.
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
		for _, u := range updates {
			checkUpdate[float32](t, u)
			checkUpdate[float64](t, u)
		}
	})
}

// checkAssembly compares a routine with the interpreter at every cache level, and at every length up to
// everyLength. The slices begin or end at a guard page, so that an access outside them faults.
func checkAssembly[D, T Float](t *testing.T, name string, run MapRoutine[D, T]) {
	const size, everyLength = 2000, 330
	if name == "" { // The loop has no assembly.
		return
	}
	rng := rand.New(rand.NewSource(1))
	before, x, g, a := varied[D](rng, size), varied[T](rng, size), varied[T](rng, size), varied[T](rng, size)
	for i := size / 2; i < size; i++ { // These pass every range check, apart from a few.
		if rng.Intn(400) > 0 {
			x[i] = T(math.Mod(float64(x[i]), 15))
		}
		if math.IsNaN(float64(x[i])) {
			x[i] = T(rng.NormFloat64())
		}
	}
	params := [MaxParams]T{0.75, 1 / 0.75, 0.3, -2}
	var regions [4]guard.Region
	for i := range regions {
		regions[i] = guard.New(t, 8*size)
	}

	interpret, want := asmgen.Interpret(name, 8*SizeOf[T]()), make([]D, size)
	for i := range want {
		l := asmgen.Lane{Dst: float64(before[i]), X: float64(x[i]), G: float64(g[i]), A: float64(a[i]), Tables: Tables}
		for _, p := range params {
			l.Params = append(l.Params, float64(p))
		}
		interpret(&l)
		want[i] = D(l.Dst)
	}
	check := func(from, n int, atEnd bool, level CacheLevel) {
		place := func(region int, v []T) *T {
			return unsafe.SliceData(append(guard.Slice[T](regions[region], n, atEnd)[:0], v[from:from+n]...))
		}
		dst := guard.Slice[D](regions[0], n, atEnd)
		copy(dst, before[from:])
		run(unsafe.SliceData(dst), place(1, x), place(2, g), place(3, a), &params[0], n, level)
		StoreFence()
		for i, got := range dst {
			j := from + i
			if !sameBits(got, want[j]) {
				t.Fatalf("%s, %T, element %d of %d: x = %v, g = %v gave %v, want %v", name, x[j], i, n, x[j], g[j], got, want[j])
			}
		}
	}
	check(0, size, true, CoreCache)
	check(0, size, true, SharedCache)
	check(0, size, false, MainMemory)
	for n := 0; n <= everyLength; n++ {
		check(3*n, n, false, CacheLevel(n%3))
		check(5*n, n, true, CoreCache)
	}
}

// foldData holds the arguments of a fold. Each slice begins or ends at a guard page.
type foldData[T Float] struct{ dst, x, g, state []T }

// newFoldData returns random data with some special values, and states whose Max is 20.
func newFoldData[T Float](t *testing.T, size int, atEnd bool) foldData[T] {
	rng, slotLen := rand.New(rand.NewSource(int64(size))), SlotBytes/SizeOf[T]()
	guarded := func(n int, scale T) []T {
		v := guard.Slice[T](guard.New(t, 8*n), n, atEnd)
		for i := range v {
			v[i] = T(rng.NormFloat64()) * scale
		}
		return v
	}
	d := foldData[T]{dst: guarded(size, 1e15), x: guarded(size, 4), g: guarded(size, 1), state: guarded(Slots*slotLen, 3)}
	for i := range d.state[:slotLen] {
		d.state[i] = 20
	}
	RunUpdate(UpdateBegin, &d.state[0], 2*GroupBytes/SizeOf[T]()) // An exponential is meaningless with a random Rounder.
	copy(d.state[int(SlotShift)*slotLen:], []T{0, 2.5})
	d.x[0], d.x[1], d.x[3], d.x[size-1], d.g[1], d.g[2], d.dst[4] = 20, T(math.Inf(-1)), -900, 20, 0, 0, 0
	return d
}

// check compares the result and the state that run leaves with those from the interpreter of the
// named recipe. place returns the index of element i of a row.
func (d foldData[T]) check(t *testing.T, name string, rows, length int, place func(row, i int) int, run func(*Rows[T])) {
	interpret, slotLen := asmgen.InterpretFold(name, 8*SizeOf[T]()), SlotBytes/SizeOf[T]()
	wantDst, wantState := slices.Clone(d.dst), slices.Clone(d.state)
	for row := 0; row < rows; row++ {
		var state asmgen.State
		for s := range state {
			state[s] = float64(d.state[s*slotLen+row])
		}
		lanes := make([]asmgen.Lane, length)
		for i := range lanes {
			at := place(row, i)
			lanes[i] = asmgen.Lane{Dst: float64(d.dst[at]), X: float64(d.x[at]), G: float64(d.g[at])}
		}
		interpret(lanes, &state)
		for i, l := range lanes {
			wantDst[place(row, i)] = T(l.Dst)
		}
		for s, v := range state {
			wantState[s*slotLen+row] = T(v)
		}
	}
	run(&Rows[T]{Dst: &d.dst[0], X: &d.x[0], G: &d.g[0], State: &d.state[0], Ahead: Ahead{X: 4096, Dst: 1 << 30}})
	if !slices.EqualFunc(d.dst, wantDst, sameBits[T]) || !slices.EqualFunc(d.state, wantState, sameBits[T]) {
		t.Errorf("%s, %T, length %d: the result or the state differs from the recipe's", name, d.x[0], length)
	}
}

// checkFold checks both routines of a fold. The lengths for Along cover each part of its assembly: whole
// groups, single lines of lineBytes, a partial line, and more than one chunk of a fold that is cut into passes.
func checkFold[T Float](t *testing.T, f *Fold) {
	group, line := GroupBytes/SizeOf[T](), lineBytes/SizeOf[T]()
	count := 2 * group
	newFoldData[T](t, 3*count, true).check(t, f.across.name, count, 3,
		func(row, i int) int { return i*count + row }, func(in *Rows[T]) { Across(f, in, count, 3) })
	for i, length := range []int{group, group + 1, 2*group - 1, group + 2*line, 5*group + line + 3} {
		newFoldData[T](t, 2*length, i%2 == 0).check(t, f.along.name, 2, length,
			func(row, i int) int { return row*length + i }, func(in *Rows[T]) { Along(f, in, 2, length) })
	}
}

func checkUpdate[T Float](t *testing.T, u *Update) {
	count := 2 * GroupBytes / SizeOf[T]()
	newFoldData[T](t, count, true).check(t, u.across.name, count, 1,
		func(row, _ int) int { return row }, func(in *Rows[T]) { RunUpdate(u, in.State, count) })
}

func TestSelect(t *testing.T) {
	onEachPath(t, Paths(), func(t *testing.T) {
		checkSelect[float32](t)
		checkSelect[float64](t)
	})
}

func checkSelect[T Float](t *testing.T) {
	const longest = 200
	rng, data, marks, fill := rand.New(rand.NewSource(1)), guard.New(t, 8*longest), guard.New(t, 4*longest), T(-7)
	for n := 0; n <= longest; n++ {
		x, words := guard.Slice[T](data, n, true), guard.Slice[float32](marks, longest, true)
		keep := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 4*longest)[4*longest-n:]
		copy(x, varied[T](rng, n))
		want := slices.Clone(x)
		for i := range keep {
			keep[i] = byte(rng.Intn(2))
			if keep[i] == 0 {
				want[i] = fill
			}
		}
		Select(x, x, keep, &fill)
		if !slices.EqualFunc(x, want, sameBits[T]) {
			t.Fatalf("%T, length %d: got %v, want %v", fill, n, x, want)
		}
	}
}

func TestTranspose(t *testing.T) {
	onEachPath(t, Paths(), func(t *testing.T) {
		checkTranspose[float32](t)
		checkTranspose[float64](t)
	})
}

// checkTranspose transposes a contiguous matrix into a padded one with spare rows, and back again.
// That takes Transpose through both of its cases for matrices narrower than a block.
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
		routinesFor[T, spreadRoutine[T]](spread)[active](got, src, run)
		if !slices.Equal(got[:3*run], want) {
			t.Fatalf("run %d: got %v", run, got)
		}
	}
}
