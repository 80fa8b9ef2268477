package engine_test

import (
	"fmt"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

func TestSplitMatchesItsIndexes(t *testing.T) {
	optest.OnEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		one := rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 3, 7, 128}), 1, 3).
			Filter(func(s []int) bool { return kernel.Size(s) < 1000 }).Draw(t, "part")
		axis, parts := rapid.IntRange(0, len(one)-1).Draw(t, "axis"), rapid.IntRange(1, 5).Draw(t, "parts")
		shape := optest.With(one, axis, parts*one[axis])
		x := optest.Array{Shape: shape, Data: optest.Elements(optest.Counting(shape...))}
		in := optest.Placeholders(shape)
		nodes, err := activation.Split(in[0], axis-len(shape)*(parts%2), parts)
		optest.Check(t, err)
		for i, n := range nodes {
			if !slices.Equal(n.Shape(), one) || slices.Index(nodes, n) != i {
				t.Fatalf("part %d has shape %v, and is part %d", i, n.Shape(), slices.Index(nodes, n))
			}
			want := optest.Tabulate(one, func(index []int) float64 { return x.At(optest.With(index, axis, i*one[axis]+index[axis])...) })
			optest.WantSame(t, fmt.Sprint("part ", i), optest.Do(t, n.Op(), optest.AnyView(t, x.Data, shape).Dense), want.Data)

			grad, _ := optest.GradOf(n, in, 0)
			back := optest.Tabulate(shape, func(index []int) float64 { return optest.When(index[axis]/one[axis] == i, x.At(index...), 0) })
			out, err := optest.OpOf(grad, nil).UsePreallocDo(optest.Dense(optest.Repeat(optest.NaN, len(x.Data)), shape...), optest.Dense(want.Data, one...))
			optest.Check(t, err)
			optest.WantSame(t, fmt.Sprint("its gradient ", i), optest.Elements(out), back.Data)
		}
	}))
}

func TestSplitGradients(t *testing.T) {
	for axis := 0; axis < 2; axis++ {
		gates := func(in G.Nodes) (*G.Node, error) {
			parts, err := activation.Split(in[0], axis, 3)
			if err != nil {
				return nil, err
			}
			return activation.NewSigmoidOp().ApplyGate(parts[2], parts[0]) // and the middle one is not used
		}
		optest.CheckInputGrad(t, "Split", gates, optest.RandomValues([]int{3, 6}), 3)
	}
}

// Gorgonia's Neg writes over its input.
func TestSplitPartsHaveTheirOwnMemory(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Counting(2))
	parts, err := activation.Split(x, 0, 1)
	optest.Check(t, err)
	optest.ValueOf(t, G.Must(G.Neg(parts[0])))
	optest.WantSame(t, "x", optest.Elements(x.Value()), []float64{0, 1})
}

func TestBadSplits(t *testing.T) {
	x := optest.Placeholders([]int{2, 10})[0]
	for says, c := range map[string]struct {
		x           *G.Node
		axis, parts int
	}{
		"axis 1 of x has length 10, want a multiple of the 4 parts": {x, 1, 4},
		"got 0 parts, want from 1 to 65536":                         {x, 1, 0},
		"got 1073741824 parts":                                      {x, 1, 1 << 30},
		"axis 2 is out of range":                                    {x, 2, 2},
		"x is nil":                                                  {nil, 0, 2},
		"x has dtype int":                                           {optest.Input(x.Graph(), "i", tensor.NewDense(tensor.Int, []int{2})), 0, 2},
	} {
		_, err := activation.Split(c.x, c.axis, c.parts)
		optest.WantError(t, err, "activation: Split: "+says)
	}
}

// The gradients of parts that are added up have the same inputs, so only their ops tell them apart.
func TestPartsWithOneUpstreamGradient(t *testing.T) {
	for axis := 0; axis < 2; axis++ {
		added := optest.Net(func(in G.Nodes) (*G.Node, error) {
			parts, err := activation.Split(in[0], axis, 3)
			if err != nil {
				return nil, err
			}
			return G.ReduceAdd(parts)
		})
		optest.CheckGradients(t, "added parts", added, []int{3, 6})
		optest.CheckInputGrad(t, "added parts", added, optest.RandomValues([]int{3, 6}), 2)
	}
}
