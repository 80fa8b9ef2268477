package fittest

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/examples/internal/dataset"
	"github.com/activation/activation/examples/internal/fit"
)

// stock is a bias along axis 1, and then LeakyRelu, from Gorgonia's own ops.
func stock(p *fit.Params, name string, x *G.Node) (*G.Node, error) {
	shape, along := []int{1, x.Shape()[1], 1, 1}, []byte{0, 2, 3}
	x, err := G.BroadcastAdd(x, p.Bias(name+".bias", shape[:x.Dims()]...), nil, along[:x.Dims()-1])
	if err != nil {
		return nil, err
	}
	return G.LeakyRelu(x, 0.01)
}

func none(_ *fit.Params, _ string, x *G.Node) (*G.Node, error) { return x, nil }

// Steps times whole training steps on 28×28 images three ways: with stock ops, with
// ours, and with no activation or bias. They take turns, so that noise falls on all
// alike, and the metrics are medians over the turns.
func Steps(b *testing.B, network func(fit.Layer) fit.Network, ours fit.Layer) {
	rng := rand.New(rand.NewPCG(1, 0))
	set := dataset.Set{Height: 28, Width: 28}
	for range fit.BatchSize {
		set.Labels = append(set.Labels, uint8(rng.IntN(10)))
		for range set.Height * set.Width {
			set.Pixels = append(set.Pixels, rng.Float32())
		}
	}
	batch := rng.Perm(set.Len())

	var classifiers []*fit.Classifier
	for _, layer := range []fit.Layer{stock, ours, none} {
		c, err := fit.NewClassifier(network(layer), dataset.Data{Train: set, Classes: 10}, rng)
		if err != nil {
			b.Fatal(err)
		}
		c.SetRate(1e-9) // nothing is learnt, so gradients never fade to slow subnormals
		classifiers = append(classifiers, c)
	}
	var floor, stockOverOurs, oursOverNone []float64
	b.ResetTimer()
	for range b.N {
		var took [3]float64
		for _, i := range rng.Perm(len(took)) {
			start := time.Now()
			for range 4 { // enough for each to pay for its own garbage
				if _, err := classifiers[i].Step(set, batch); err != nil {
					b.Fatal(err)
				}
			}
			took[i] = time.Since(start).Seconds() * 1e3 / 4
		}
		floor = append(floor, took[2])
		stockOverOurs, oursOverNone = append(stockOverOurs, took[0]/took[1]), append(oursOverNone, took[1]/took[2])
	}
	b.ReportMetric(0, "ns/op") // hides the sum of all three
	for unit, values := range map[string][]float64{"none-ms": floor, "stock/ours": stockOverOurs, "ours/none": oursOverNone} {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
