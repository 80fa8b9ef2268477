package activation

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// maskedOps returns (x, mask) → MaskedSoftmax and (grad, x, mask) → dx.
func maskedOps(axis int) (value, grad runner) {
	x := placeholders([]int{1, 1, 1, 1, 1})[0]
	in := G.Nodes{x, input(x.Graph(), "mask", ints([]bool{true}))}
	y := G.Must(MaskedSoftmax(in[0], in[1], axis))
	dx, _ := gradOf(y, in, 0)
	return opOf(y, nil), opOf(dx, nil)
}

func TestMaskedSoftmaxOnKnownRows(t *testing.T) {
	type v = []float64
	value, grad := maskedOps(-1)
	x, keep := dense(v{1, nan, 3, 1, inf, 3, nan, 2, 3}, 3, 3), ints([]bool{true, false, true, false, false, false, true, true, false}, 3, 3)
	const low, high = 0.11920292202211755, 0.8807970779778823
	onEachPath(t, func(t *testing.T) {
		wantClose(t, "the value", do(t, value, x, keep), v{low, 0, high, 0, 0, 0, nan, nan, 0}, 2e-16)
		wantClose(t, "the gradient", do(t, grad, dense(v{1, inf, 0, nan, 1, 1, 1, 1, 1}, 3, 3), x, keep),
			v{low * high, 0, -low * high, 0, 0, 0, nan, nan, 0}, 2e-16)
	})
}

// A mask is the same as −Inf in x, which TestRowsAreWithinTheirBounds holds to its bound.
func TestMaskedSoftmaxHasTheBitsOfSoftmax(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	defer kernel.Eager()()
	rapid.Check(t, func(t *rapid.T) {
		defer simd.Use(simd.Use(rapid.SampledFrom(simd.Paths()).Draw(t, "path")))
		lengths := rapid.SampledFrom([]int{1, 2, 3, 5, 17, 64, 70, 200, 333})
		shape := rapid.SliceOfN(lengths, 1, 4).Filter(func(s []int) bool { return product(s) <= effort(40_000) }).Draw(t, "shape")
		axis, double := rapid.IntRange(0, len(shape)-1).Draw(t, "axis"), rapid.Bool().Draw(t, "float64")
		skipped, lined := rapid.IntRange(0, len(shape)-1).Draw(t, "skipped"), slices.Clone(shape)
		for i := range lined {
			if i < skipped || rapid.Bool().Draw(t, "shared") {
				lined[i] = 1
			}
		}
		rng, share := seeded(), rapid.SampledFrom([]float64{0.02, 0.5, 0.9}).Draw(t, "share")
		mask, keep := array{shape: lined}, make([]bool, product(lined))
		for i := range keep {
			keep[i] = rng.Float64() < share
			mask.data = append(mask.data, when(keep[i], 1, 0))
		}
		kept := tabulate(shape, func(index []int) float64 { return mask.at(index...) }).data
		x, g := drawValues(t, len(kept)), drawValues(t, len(kept))
		with := func(values []float64, masked float64) G.Value {
			values = slices.Clone(values)
			for i := range values {
				values[i] = when(kept[i] == 1, values[i], masked)
			}
			return drawView(t, values, shape, double).Dense
		}
		value, grad := maskedOps(axis)
		junk, keeps := rapid.SampledFrom([]float64{nan, inf, 1e30}).Draw(t, "junk"), ints(keep, lined[skipped:]...)
		for name, pair := range map[string][2][]float64{
			"the value":    {do(t, value, with(x, junk), keeps), do(t, NewSoftmaxOp(axis), with(x, -inf))},
			"the gradient": {do(t, grad, with(g, junk), with(x, junk), keeps), do(t, NewSoftmaxOp(axis).Grad(), with(g, 0), with(x, -inf))},
		} {
			for i := range kept {
				pair[1][i] = when(kept[i] == 1, pair[1][i], 0)
			}
			wantEach(t, name, pair[0], pair[1], func(a, b float64) bool { return a == b || same(a, b) })
		}
	})
}

// junkWhere adds a constant to x, which is junk at the given places and 0 elsewhere.
func junkWhere(x *G.Node, junk float64, places ...int) *G.Node {
	values := make([]float64, product(x.Shape()))
	for _, place := range places {
		values[place] = junk
	}
	return G.Must(G.Add(x, input(x.Graph(), fmt.Sprint("junk ", junk, places), dense(values, x.Shape()...))))
}

// checkThreeOrders is for nets whose junk would spoil a value that finite differences read.
func checkThreeOrders(t *testing.T, name string, n, reference net, shapes ...[]int) {
	t.Helper()
	values := randomValues(shapes...)
	for order := 1; order <= 3; order, n, reference = order+1, n.inner(0), reference.inner(0) {
		want := reference.differences(t, values)
		for _, by := range []differentiator{byGrad, byHostGrad, byLispMachine} {
			for i, got := range n.gradients(t, values, by) {
				wantClose(t, fmt.Sprint(name, ", order ", order, ", input ", i), got, want[i], 2e-5)
			}
		}
	}
}

func TestMaskedPlacesLeakAtNoOrder(t *testing.T) {
	keep := []bool{true, false, true, false, false, false, true, true, true}
	masked := func(junk float64, axis int) net {
		return func(in G.Nodes) (*G.Node, error) {
			return MaskedSoftmax(junkWhere(in[0], junk, 1, 3, 4, 5), input(in[0].Graph(), "mask", ints(keep, 3, 3)), axis)
		}
	}
	for axis := 0; axis < 2; axis++ {
		checkThreeOrders(t, "MaskedSoftmax", masked(nan, axis), masked(0, axis), []int{3, 3})
	}
}

// The target's gradient is +Inf where a logit is −Inf, and Softmax must ignore it there.
func TestEntropyOfAMaskedRow(t *testing.T) {
	entropy := func(masked float64) net {
		return func(in G.Nodes) (*G.Node, error) {
			x := junkWhere(in[0], masked, 0)
			return SoftmaxCrossEntropy(x, G.Must(Softmax(x, 0)), 0)
		}
	}
	x := input(G.NewGraph(), "x", dense([]float64{0, 0, 1}))
	wantClose(t, "dx", gradientOf(t, G.Must(entropy(-inf)(G.Nodes{x})), x), []float64{0, 0.19661193324148188, -0.19661193324148188}, 2e-16)
	checkThreeOrders(t, "the entropy", entropy(-inf), entropy(-200), []int{3})

	onEachPath(t, func(t *testing.T) {
		for _, n := range []int{3, 300} {
			x, g := repeat(0.0, n), repeat(0.0, n)
			x[0], x[1], g[0] = -inf, -5000, nan
			wantEach(t, "at −Inf", do(t, NewSoftmaxOp(0).Grad(), dense(g), dense(x)), make([]float64, n), func(a, b float64) bool { return a == b })
			g[1] = inf
			if got := do(t, NewSoftmaxOp(0).Grad(), dense(g), dense(x)); !math.IsNaN(got[2]) {
				t.Errorf("an overflow at a finite logit gives %v", got[2])
			}
		}
	})
}

func TestBadMasks(t *testing.T) {
	x := placeholders([]int{2, 3})[0]
	mask := func(v G.Value) *G.Node { return input(x.Graph(), "mask", v) }
	for says, m := range map[string]*G.Node{
		"mask is nil":                                                nil,
		"mask has dtype float64, want bool":                          mask(zeros(2, 3)),
		"mask has dtype uint8, want bool":                            mask(ints([]uint8{1, 1, 1})),
		"mask has shape (2), want the last axes of x's shape (2, 3)": mask(ints([]bool{true, true})),
		"mask has shape (1, 2, 3)":                                   mask(tensor.NewDense(tensor.Bool, []int{1, 2, 3})),
	} {
		_, err := MaskedSoftmax(x, m, 1)
		wantError(t, err, "activation: MaskedSoftmax: "+says)
	}
	value, _ := maskedOps(1)
	_, err := value.Do(zeros(2, 3), zeros(3))
	wantError(t, err, "activation: MaskedSoftmax: mask has dtype float64")
}

func TestMaskIsNeverExpanded(t *testing.T) {
	skipUnderRace(t)
	for axis := 1; axis < 4; axis++ {
		value, _ := maskedOps(axis)
		x, keep := zeros(8, 8, 256, 256), tensor.NewDense(tensor.Bool, []int{8, 1, 1, 256})
		if bytes := allocatedBy(t, func() (G.Value, error) { return value.UnsafeDo(x, keep) }); bytes > 1<<20 {
			t.Errorf("axis %d allocated %d bytes", axis, bytes)
		}
	}
}
