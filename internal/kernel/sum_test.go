package kernel

import (
	"math"
	"slices"
	"testing"
)

// twoTotals has the result a·x + b, and the totals of b·x and of x² for each broadcast value.
var twoTotals = NewTotals(2, func(in Inputs) *Term { return in.X.MulAdd(in.Broadcast[0], in.Broadcast[1]) }, 2, func(in Inputs, i int) *Term {
	if i == 0 {
		return in.X.TotalTimes(in.Broadcast[1])
	}
	return in.X.TotalTimes(in.X)
})

// The shapes cover each operandMode. The numbers are small integers, so every sum is exact.
func TestEachTotalHasItsOwnSums(t *testing.T) {
	for _, shape := range [][]int{{2, 3, 1000}, {3, 5, 256}, {40, 3, 7}, {4, 6, 1}, {300, 6, 1}, {3, 3000, 1}, {1, 2, 300_000}, {2, 4, 3, 8}, {2, 3, 100, 9}} {
		for _, bIsSingle := range []bool{false, true} {
			columns := Size(shape[3:]) // the values vary along axes 1 and 3
			count := shape[1] * columns
			x, a, b := make([]float64, Size(shape)), make([]float64, count), make([]float64, count)
			for i := range a {
				a[i], b[i] = float64(i%7+2), float64(i%5-9)
			}
			if bIsSingle {
				b = b[:1]
			}
			want, wantTotals := make([]float64, len(x)), make([]float64, 2*count)
			for i := range x {
				value := i/(shape[2]*columns)%shape[1]*columns + i%columns
				x[i] = float64(i*i%11 - 4)
				want[i] = a[value]*x[i] + b[value%len(b)]
				wantTotals[value] += b[value%len(b)] * x[i]
				wantTotals[count+value] += x[i] * x[i]
			}
			args := Args[float64]{X: View[float64]{Data: x}, Size: len(x), Broadcast: &Broadcast[float64]{Values: [][]float64{a, b}}}
			args.Broadcast.Set(shape, func(axis int) bool { return axis%2 == 1 })
			got, totals := make([]float64, len(x)), make([]float64, 2*count)
			RunTotals(twoTotals, totals, got, &args)
			if !slices.Equal(got, want) || !slices.Equal(totals, wantTotals) {
				t.Errorf("shape %v, single %v: the results agree: %v; the totals start with %v, want %v",
					shape, bIsSingle, slices.Equal(got, want), totals[:4], wantTotals[:4])
			}
		}
	}
}

func TestTotalsOfAnEmptyBatchAreZero(t *testing.T) {
	totals := []float64{math.NaN(), 1, 2, 3}
	args := Args[float64]{Broadcast: &Broadcast[float64]{Values: [][]float64{{1, 2}, {3, 4}}}}
	args.Broadcast.Set([]int{0, 2}, func(axis int) bool { return axis == 1 })
	RunTotals(twoTotals, totals, nil, &args)
	if !slices.Equal(totals, make([]float64, 4)) {
		t.Errorf("got %v, want zeros", totals)
	}
}
