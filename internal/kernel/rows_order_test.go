package kernel_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/guard"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

var softmaxes = []activation.Op{activation.NewSoftmaxOp(1), activation.NewLogSoftmaxOp(1)}

// For float32 this is a published promise.
func TestALargerLogitNeverGetsASmallerResult(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testRowOrder[float32], testRowOrder[float64]) })
}

// Each row has runs of neighbouring numbers, in rising order, and then its maximum. The runs lie
// across the points at which an exponential's range reduction steps, and at random places between those.
func testRowOrder[T kernel.Float](t *testing.T) {
	const run, spacing = 8, math.Ln2 / 8
	rng := optest.Seeded()
	for _, top := range []float64{1e-3, 0.2, 1, 4, 30, 110, 255, -3, -255, 257, 700, -2100} {
		for trial, length := range []int{4*run + 1, 16*run + 1, 4*run + 1, 16*run + 1} {
			var x []T
			origin := optest.When(trial < 2, 0, top) // Portable Go reduces x − top, and the assembly reduces x.
			seam := math.Floor((top - origin) / spacing)
			for range optest.Effort(600) {
				row := []T{T(top)}
				for ; len(row) < length; seam-- {
					if origin+seam*spacing < top-110 { // Every float32 result from here on is 0.
						seam = math.Floor((top-origin)/spacing) - rng.Float64()
					}
					v := optest.Next(optest.Next(optest.Next(T(origin+seam*spacing), optest.Inf), optest.Inf), optest.Inf)
					for range run {
						row, v = append(row, min(v, T(top))), optest.Next(v, -optest.Inf)
					}
				}
				slices.Sort(row)
				x = append(x, row...)
			}
			for _, o := range softmaxes {
				y := optest.Do(t, o, optest.Dense(x, len(x)/length, length))
				for i := range y {
					if i%length > 0 && !(y[i-1] <= y[i]) {
						t.Fatalf("%v of %v is %v, and of %v is %v, in a row whose maximum is %v", o, x[i-1], y[i-1], x[i], y[i], top)
					}
				}
			}
		}
	}
}

// A batch merges the lanes of many rows together, and overlaps the passes of neighbouring tiles.
func TestALongRowAloneHasTheBitsOfABatch(t *testing.T) {
	optest.OnVectorPaths(t, func(t *testing.T) { optest.InBothDtypes(t, testLongRows[float32], testLongRows[float64]) })
}

func testLongRows[T kernel.Float](t *testing.T) {
	const size = 120_000
	rng, special := optest.Seeded(), []float64{-optest.Inf, optest.Inf, optest.NaN, -100, -730, 3e38}
	from, to := guard.New(t, 8*size), guard.New(t, 8*size)
	for trial, length := range []int{64, 65, 127, 128, 200, 1024, 1031, 4096, 9001, 20_003} {
		rows := size / length
		x, y := guard.Slice[T](from, rows*length, trial%2 == 0), guard.Slice[T](to, rows*length, trial%2 == 0)
		for i := range x {
			x[i] = T(3*rng.NormFloat64() + []float64{0, 300, 20, -5000, 0}[i/length%5])
		}
		for _, v := range special[:min(rows/4, len(special))] {
			x[rng.Intn(len(x))] = T(v)
		}
		for _, o := range softmaxes {
			alone, inPlace := slices.Clone(x), slices.Clone(x)
			for at := 0; at < len(x); at += length {
				optest.Check(t, activation.Map(o, alone[at:][:length], alone[at:][:length]))
			}
			_, err := o.UsePreallocDo(optest.Dense(y, rows, length), optest.Dense(x, rows, length))
			optest.Check(t, err)
			_, err = o.UnsafeDo(optest.Dense(inPlace, rows, length))
			optest.Check(t, err)
			optest.WantSame(t, fmt.Sprint(o, " of ", length), optest.Convert[float64](y), optest.Convert[float64](alone))
			optest.WantSame(t, fmt.Sprint(o, " in place, of ", length), optest.Convert[float64](inPlace), optest.Convert[float64](alone))
		}
	}
}
