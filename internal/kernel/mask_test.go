package kernel_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/simd"
)

// maskedOps returns (x, mask) → MaskedSoftmax and (grad, x, mask) → dx.
func maskedOps(axis int) (value, grad optest.Runner) {
	x := optest.Placeholders([]int{1, 1, 1, 1, 1})[0]
	in := G.Nodes{x, optest.Input(x.Graph(), "mask", optest.Ints([]bool{true}))}
	y := G.Must(activation.MaskedSoftmax(in[0], in[1], axis))
	dx, _ := optest.GradOf(y, in, 0)
	return optest.OpOf(y, nil), optest.OpOf(dx, nil)
}

func TestMaskedSoftmaxOnKnownRows(t *testing.T) {
	type v = []float64
	value, grad := maskedOps(-1)
	x, keep := optest.Dense(v{1, optest.NaN, 3, 1, optest.Inf, 3, optest.NaN, 2, 3}, 3, 3), optest.Ints([]bool{true, false, true, false, false, false, true, true, false}, 3, 3)
	const low, high = 0.11920292202211755, 0.8807970779778823
	optest.OnEachPath(t, func(t *testing.T) {
		optest.WantClose(t, "the value", optest.Do(t, value, x, keep), v{low, 0, high, 0, 0, 0, optest.NaN, optest.NaN, 0}, 2e-16)
		optest.WantClose(t, "the gradient", optest.Do(t, grad, optest.Dense(v{1, optest.Inf, 0, optest.NaN, 1, 1, 1, 1, 1}, 3, 3), x, keep),
			v{low * high, 0, -low * high, 0, 0, 0, optest.NaN, optest.NaN, 0}, 2e-16)
	})
}

// Masking an element is the same as setting it to −Inf. TestRowsAreWithinTheirBounds checks the accuracy of that case.
func TestMaskedSoftmaxHasTheBitsOfSoftmax(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	defer kernel.Eager()()
	rapid.Check(t, func(t *rapid.T) {
		defer simd.Use(simd.Use(rapid.SampledFrom(simd.Paths()).Draw(t, "path")))
		lengths := rapid.SampledFrom([]int{1, 2, 3, 5, 17, 64, 70, 200, 333})
		shape := rapid.SliceOfN(lengths, 1, 4).Filter(func(s []int) bool { return kernel.Size(s) <= optest.Effort(40_000) }).Draw(t, "shape")
		axis, double := rapid.IntRange(0, len(shape)-1).Draw(t, "axis"), rapid.Bool().Draw(t, "float64")
		skipped, lined := rapid.IntRange(0, len(shape)-1).Draw(t, "skipped"), slices.Clone(shape)
		for i := range lined {
			if i < skipped || rapid.Bool().Draw(t, "shared") {
				lined[i] = 1
			}
		}
		rng, share := optest.Seeded(), rapid.SampledFrom([]float64{0.02, 0.5, 0.9}).Draw(t, "share")
		mask, keep := optest.Array{Shape: lined}, make([]bool, kernel.Size(lined))
		for i := range keep {
			keep[i] = rng.Float64() < share
			mask.Data = append(mask.Data, optest.When(keep[i], 1, 0))
		}
		kept := optest.Tabulate(shape, func(index []int) float64 { return mask.At(index...) }).Data
		x, g := optest.DrawValues(t, len(kept)), optest.DrawValues(t, len(kept))
		with := func(values []float64, masked float64) G.Value {
			values = slices.Clone(values)
			for i := range values {
				values[i] = optest.When(kept[i] == 1, values[i], masked)
			}
			return optest.DrawView(t, values, shape, double).Dense
		}
		value, grad := maskedOps(axis)
		junk, keeps := rapid.SampledFrom([]float64{optest.NaN, optest.Inf, 1e30}).Draw(t, "junk"), optest.Ints(keep, lined[skipped:]...)
		for name, pair := range map[string][2][]float64{
			"the value":    {optest.Do(t, value, with(x, junk), keeps), optest.Do(t, activation.NewSoftmaxOp(axis), with(x, -optest.Inf))},
			"the gradient": {optest.Do(t, grad, with(g, junk), with(x, junk), keeps), optest.Do(t, activation.NewSoftmaxOp(axis).Grad(), with(g, 0), with(x, -optest.Inf))},
		} {
			for i := range kept {
				pair[1][i] = optest.When(kept[i] == 1, pair[1][i], 0)
			}
			optest.WantEach(t, name, pair[0], pair[1], func(a, b float64) bool { return a == b || optest.Same(a, b) })
		}
	})
}

// junkWhere adds a constant to x, which is junk at the given places and 0 elsewhere.
func junkWhere(x *G.Node, junk float64, places ...int) *G.Node {
	values := make([]float64, kernel.Size(x.Shape()))
	for _, place := range places {
		values[place] = junk
	}
	return G.Must(G.Add(x, optest.Input(x.Graph(), fmt.Sprint("junk ", junk, places), optest.Dense(values, x.Shape()...))))
}

// checkThreeOrders compares three orders of n's derivatives with finite differences of a reference net.
// Differences of n itself would not do, because its junk reaches a value that they read.
func checkThreeOrders(t *testing.T, name string, n, reference optest.Net, shapes ...[]int) {
	t.Helper()
	values := optest.RandomValues(shapes...)
	for order := 1; order <= 3; order, n, reference = order+1, n.Inner(0), reference.Inner(0) {
		want := reference.Differences(t, values)
		for _, by := range []optest.Differentiator{optest.ByGrad, optest.ByStockGrad, optest.ByLispMachine} {
			for i, got := range n.Gradients(t, values, by) {
				optest.WantClose(t, fmt.Sprint(name, ", order ", order, ", input ", i), got, want[i], 2e-5)
			}
		}
	}
}

func TestMaskedPlacesLeakAtNoOrder(t *testing.T) {
	keep := []bool{true, false, true, false, false, false, true, true, true}
	masked := func(junk float64, axis int) optest.Net {
		return func(in G.Nodes) (*G.Node, error) {
			return activation.MaskedSoftmax(junkWhere(in[0], junk, 1, 3, 4, 5), optest.Input(in[0].Graph(), "mask", optest.Ints(keep, 3, 3)), axis)
		}
	}
	for axis := 0; axis < 2; axis++ {
		checkThreeOrders(t, "MaskedSoftmax", masked(optest.NaN, axis), masked(0, axis), []int{3, 3})
	}
}

// The target's gradient is +Inf where a logit is −Inf, and Softmax must ignore it there.
func TestEntropyOfAMaskedRow(t *testing.T) {
	entropy := func(masked float64) optest.Net {
		return func(in G.Nodes) (*G.Node, error) {
			x := junkWhere(in[0], masked, 0)
			return activation.SoftmaxCrossEntropy(x, G.Must(activation.Softmax(x, 0)), 0)
		}
	}
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{0, 0, 1}))
	optest.WantClose(t, "dx", optest.GradientOf(t, G.Must(entropy(-optest.Inf)(G.Nodes{x})), x), []float64{0, 0.19661193324148188, -0.19661193324148188}, 2e-16)
	checkThreeOrders(t, "the entropy", entropy(-optest.Inf), entropy(-200), []int{3})

	optest.OnEachPath(t, func(t *testing.T) {
		for _, n := range []int{3, 300} {
			x, g := optest.Repeat(0.0, n), optest.Repeat(0.0, n)
			x[0], x[1], g[0] = -optest.Inf, -5000, optest.NaN
			optest.WantEach(t, "at −Inf", optest.Do(t, activation.NewSoftmaxOp(0).Grad(), optest.Dense(g), optest.Dense(x)), make([]float64, n), func(a, b float64) bool { return a == b })
			g[1] = optest.Inf
			if got := optest.Do(t, activation.NewSoftmaxOp(0).Grad(), optest.Dense(g), optest.Dense(x)); !math.IsNaN(got[2]) {
				t.Errorf("an overflow at a finite logit gives %v", got[2])
			}
		}
	})
}

func TestBadMasks(t *testing.T) {
	x := optest.Placeholders([]int{2, 3})[0]
	mask := func(v G.Value) *G.Node { return optest.Input(x.Graph(), "mask", v) }
	for says, m := range map[string]*G.Node{
		"mask is nil":                                                nil,
		"mask has dtype float64, want bool":                          mask(optest.Zeros(2, 3)),
		"mask has dtype uint8, want bool":                            mask(optest.Ints([]uint8{1, 1, 1})),
		"mask has shape (2), want the last axes of x's shape (2, 3)": mask(optest.Ints([]bool{true, true})),
		"mask has shape (1, 2, 3)":                                   mask(tensor.NewDense(tensor.Bool, []int{1, 2, 3})),
	} {
		_, err := activation.MaskedSoftmax(x, m, 1)
		optest.WantError(t, err, "activation: MaskedSoftmax: "+says)
	}
	value, _ := maskedOps(1)
	_, err := value.Do(optest.Zeros(2, 3), optest.Zeros(3))
	optest.WantError(t, err, "activation: MaskedSoftmax: mask has dtype float64")
}

func TestMaskIsNeverExpanded(t *testing.T) {
	optest.SkipUnderRace(t)
	for axis := 1; axis < 4; axis++ {
		value, _ := maskedOps(axis)
		x, keep := optest.Zeros(8, 8, 256, 256), tensor.NewDense(tensor.Bool, []int{8, 1, 1, 256})
		if bytes := optest.AllocatedBy(t, func() (G.Value, error) { return value.UnsafeDo(x, keep) }); bytes > 1<<20 {
			t.Errorf("axis %d allocated %d bytes", axis, bytes)
		}
	}
}

// A mask is written out a few thousand elements at a time.
func TestMasksOfLongRowsAndLargeTensors(t *testing.T) {
	for _, shape := range [][]int{{2, 9001}, {9001, 2}, {130, 101}} {
		rng, keep := optest.Seeded(), make([]bool, kernel.Size(shape))
		kept := optest.Tabulate(shape, func([]int) float64 { return float64(rng.Intn(2)) })
		for i, v := range kept.Data {
			keep[i] = v == 1
		}
		for axis := range shape {
			counts := kept.Reduce([]int{axis}, optest.Total)
			want := optest.Tabulate(shape, func(index []int) float64 { return kept.At(index...) / max(counts.At(index...), 1) })
			value, _ := maskedOps(axis)
			optest.WantClose(t, fmt.Sprint(shape, axis), optest.Do(t, value, optest.Zeros(shape...), optest.Ints(keep, shape...)), want.Data, 1e-15)
		}
	}
}
