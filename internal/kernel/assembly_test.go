package kernel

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

func onEachPath(t *testing.T, paths []*Path, test func(t *testing.T)) {
	for _, p := range paths {
		t.Run(p.name, func(t *testing.T) {
			defer Use(Use(p))
			test(t)
		})
	}
}

func sameBits[T Float](a, b T) bool {
	x, y := float64(a), float64(b)
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

// varied returns special values, and numbers of every size that a formula treats apart.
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
func TestAssemblyHasTheFormulasBits(t *testing.T) {
	onEachPath(t, vectorPaths(), func(t *testing.T) {
		checkAssembly(t, activeLoops[float32]().maps)
		checkAssembly(t, activeLoops[float64]().maps)
		checkAssembly(t, activeLoops[float32]().sums)
		checkAssembly(t, activeLoops[float64]().sums)
	})
}

func checkAssembly[D, T Float](t *testing.T, table []assembly[D, T]) {
	const size, everyLength = 1500, 150
	rng := rand.New(rand.NewSource(1))
	before, x, g, a := varied[D](rng, size), varied[T](rng, size), varied[T](rng, size), varied[T](rng, size)
	params := []T{0.75, 1 / 0.75, 0.3}
	var regions [4]guard.Region
	for i := range regions {
		regions[i] = guard.New(t, 8*size)
	}

	for f, run := range table {
		if run == nil {
			continue
		}
		element := asmgen.Interpret(formulaNames[f], 8*sizeOf[T]())
		want := make([]D, size)
		for i := range want {
			want[i] = D(element(
				[4]float64{float64(before[i]), float64(x[i]), float64(g[i]), float64(a[i])},
				[]float64{float64(params[0]), float64(params[1]), float64(params[2])}))
		}
		check := func(from, n int, atEnd, stream bool) {
			place := func(region int, v []T) *T {
				return unsafe.SliceData(append(guard.Slice[T](regions[region], n, atEnd)[:0], v[from:from+n]...))
			}
			dst := guard.Slice[D](regions[0], n, atEnd)
			copy(dst, before[from:])
			run(unsafe.SliceData(dst), place(1, x), place(2, g), place(3, a), &params[0], n, stream)
			storeFence()
			for i, got := range dst {
				if j := from + i; !sameBits(got, want[j]) {
					t.Fatalf("%s, %T, element %d of %d: x = %v, g = %v gave %v, want %v",
						formulaNames[f], x[j], i, n, x[j], g[j], got, want[j])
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
}

func TestSpread(t *testing.T) {
	onEachPath(t, vectorPaths(), func(t *testing.T) {
		checkSpread[float32](t)
		checkSpread[float64](t)
	})
}

func checkSpread[T Float](t *testing.T) {
	from, to := guard.New(t, 64), guard.New(t, 8*(3*longRun+spreadSlack))
	src := guard.Slice[T](from, 3, true)
	copy(src, []T{1, 2, 3})
	for run := 1; run < longRun; run++ {
		got, want := guard.Slice[T](to, 3*run+spreadSlack, true), make([]T, 3*run)
		for i := range want {
			want[i] = src[i/run]
		}
		activeLoops[T]().spread(got, src, run)
		if !slices.Equal(got[:3*run], want) {
			t.Fatalf("run %d: got %v", run, got)
		}
	}
}
