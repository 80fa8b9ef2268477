package calculus_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/simd"
)

// falls counts the pairs of inputs at which a function gave a smaller result for the larger input.
type falls struct {
	count   int
	example string
}

func (f falls) String() string {
	return fmt.Sprintf("it falls %d times, such as %s", f.count, f.example)
}

func (f *falls) add(more falls) {
	if more.count > 0 {
		f.count, f.example = f.count+more.count, more.example
	}
}

// fallsAmong compares each element of xs with the one before it. The inputs may be in any order.
func fallsAmong[X, Y kernel.Float](xs []X, ys []Y) (f falls) {
	for i := 1; i < len(xs); i++ {
		if xs[i-1] <= xs[i] && ys[i-1] > ys[i] || xs[i-1] >= xs[i] && ys[i-1] < ys[i] {
			if f.count == 0 {
				f.example = fmt.Sprintf("between f(%v) = %v and f(%v) = %v", xs[i-1], ys[i-1], xs[i], ys[i])
			}
			f.count++
		}
	}
	return f
}

// appendNeighbours appends n consecutive numbers, of which x is the middle one.
func appendNeighbours[T kernel.Float](xs []T, x T, n int) []T {
	for range n / 2 {
		x = optest.Next(x, -optest.Inf)
	}
	for range n {
		xs = append(xs, x)
		x = optest.Next(x, optest.Inf)
	}
	return xs
}

// acrossSeams returns runs of neighbours across every point, up to ±limit, at which some
// kernel goes from one approximation to another. Those are the likeliest places for a fall.
func acrossSeams[T kernel.Float](limit float64) (xs []T) {
	for _, spacing := range []float64{
		1.0 / 32,       // the rows of Softplus's table, the clamps and the range checks
		math.Ln2 / 4,   // the range reduction of e^x and of e^2x
		math.Ln2 / 512, // the table of powers in portable Go
	} {
		for k := -math.Ceil(limit / spacing); k*spacing <= limit; k++ {
			if math.Abs(k) <= 4500 { // Farther out, neighbouring inputs are too far apart for the finest table to matter.
				xs = appendNeighbours(xs, T(k*spacing), 8)
			}
		}
	}
	return xs
}

// randomRuns returns runs of neighbours at random places, most of them where the functions bend.
func randomRuns[T kernel.Float](runs int) (xs []T) {
	rng := optest.Seeded()
	for i := range runs {
		xs = appendNeighbours(xs, T(rng.NormFloat64()*[]float64{1e-3, 0.1, 1, 4, 20}[i%5]), 100)
	}
	return xs
}

func TestMonotonicOpsNeverFall(t *testing.T) {
	optest.InBothDtypes(t, testMonotonic[float32], testMonotonic[float64])
}

func testMonotonic[T kernel.Float](t *testing.T) {
	xs := append(acrossSeams[T](750), randomRuns[T](optest.Effort(*optest.Samples))...)
	optest.OnEachPath(t, func(t *testing.T) {
		for _, r := range optest.Defaults[T]() {
			// float64 has no table for these two, and its formula can fall by one unit in the last place.
			mayFall := simd.IsDouble[T]() && slices.Contains([]string{"Softplus", "LogSigmoid"}, optest.Name(r.Op))
			if r.Monotonic && !mayFall {
				if f := fallsAmong(xs, optest.Do(t, r.Op, optest.Dense(xs))); f.count > 0 {
					t.Errorf("%v must be monotonic, but %v", r.Op, f)
				}
			}
		}
	})
}
