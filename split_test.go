package activation

import (
	"fmt"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"
)

func TestSplitMatchesItsIndexes(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		one := rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 3, 7, 128}), 1, 3).
			Filter(func(s []int) bool { return product(s) < 1000 }).Draw(t, "part")
		axis, parts := rapid.IntRange(0, len(one)-1).Draw(t, "axis"), rapid.IntRange(1, 5).Draw(t, "parts")
		shape := with(one, axis, parts*one[axis])
		x := array{shape: shape, data: elements(counting(shape...))}
		in := placeholders(shape)
		nodes, err := Split(in[0], axis-len(shape)*(parts%2), parts)
		check(t, err)
		for i, n := range nodes {
			if !slices.Equal(n.Shape(), one) || slices.Index(nodes, n) != i {
				t.Fatalf("part %d has shape %v, and is part %d", i, n.Shape(), slices.Index(nodes, n))
			}
			want := tabulate(one, func(index []int) float64 { return x.at(with(index, axis, i*one[axis]+index[axis])...) })
			wantSame(t, fmt.Sprint("part ", i), do(t, n.Op(), anyView(t, x.data, shape).Dense), want.data)

			grad, _ := gradOf(n, in, 0)
			back := tabulate(shape, func(index []int) float64 { return when(index[axis]/one[axis] == i, x.at(index...), 0) })
			out, err := opOf(grad, nil).UsePreallocDo(dense(repeat(nan, len(x.data)), shape...), dense(want.data, one...), counting(shape...))
			check(t, err)
			wantSame(t, fmt.Sprint("its gradient ", i), elements(out), back.data)
		}
	}))
}

func TestSplitGradients(t *testing.T) {
	for axis := 0; axis < 2; axis++ {
		axis := axis
		gates := func(in G.Nodes) (*G.Node, error) {
			parts, err := Split(in[0], axis, 3)
			if err != nil {
				return nil, err
			}
			return NewSigmoidOp().ApplyGate(parts[2], parts[0]) // and the middle one is not used
		}
		checkInputGrad(t, "Split", gates, randomValues([]int{3, 6}), 3)
	}
}

// Gorgonia's Neg writes over its input.
func TestSplitPartsHaveTheirOwnMemory(t *testing.T) {
	x := input(G.NewGraph(), "x", counting(2))
	parts, err := Split(x, 0, 1)
	check(t, err)
	valueOf(t, G.Must(G.Neg(parts[0])))
	wantSame(t, "x", elements(x.Value()), []float64{0, 1})
}

func TestBadSplits(t *testing.T) {
	x := placeholders([]int{2, 10})[0]
	for says, c := range map[string]struct {
		x           *G.Node
		axis, parts int
	}{
		"axis 1 of x has length 10, want a multiple of the 4 parts": {x, 1, 4},
		"got 0 parts, want from 1 to 65536":                         {x, 1, 0},
		"got 1073741824 parts":                                      {x, 1, 1 << 30},
		"axis 2 is out of range":                                    {x, 2, 2},
		"x is nil":                                                  {nil, 0, 2},
		"x has dtype int":                                           {input(x.Graph(), "i", tensor.NewDense(tensor.Int, []int{2})), 0, 2},
	} {
		_, err := Split(c.x, c.axis, c.parts)
		wantError(t, err, "activation: Split: "+says)
	}
}
