package kernel_test

import (
	"math"
	"math/rand"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/precise"
	"github.com/activation/activation/internal/simd"
)

// A rowCase is a row that repeats a few triples (x, grad, target) in any order, so that
// the reference for a million elements is quick.
type rowCase[T kernel.Float] struct {
	x, g, target []T
	kind         []int
	share        float64
	p, logP      []precise.Real // for each kind
	mean, total  precise.Real   // Σ p·grad, and Σ grad
	weight, loss precise.Real   // Σ target, and −Σ target·log p
}

func newRowCase[T kernel.Float](rng *rand.Rand, n int) (c rowCase[T]) {
	kinds := min(n, 40)
	centre := []float64{0, 0, 3, -200, 250, -1000, 2040, -2100, 1e4}[rng.Intn(9)]
	width := []float64{1e-3, 1, 3, 10, 40, optest.When(simd.IsDouble[T](), 300, 40)}[rng.Intn(6)]
	x, g, target, counts := make([]T, kinds), optest.Normals[T](rng, kinds), make([]T, kinds), make([]float64, kinds)
	for k := range x {
		x[k], target[k] = T(centre+width*rng.NormFloat64()), T(rng.Float64()*float64(rng.Intn(2)))
	}
	slices.Sort(x)
	common := rng.Intn(kinds)
	for i := 0; i < n; i++ {
		k := i
		if i >= kinds { // the largest stays alone
			k = []int{common, rng.Intn(kinds)}[rng.Intn(2)] % (kinds - 1)
		}
		c.kind = append(c.kind, k)
		counts[k]++
	}
	rng.Shuffle(n, func(i, j int) { c.kind[i], c.kind[j] = c.kind[j], c.kind[i] })
	for _, k := range c.kind {
		c.x, c.g, c.target = append(c.x, x[k]), append(c.g, g[k]), append(c.target, target[k])
	}

	zero := precise.Of(0)
	gap := func(k int) precise.Real { return precise.Of(float64(x[k])).Plus(-float64(x[kinds-1])) }
	rest := zero
	for k := range x[1:] {
		rest = rest.Add(gap(k).Exp().Times(counts[k]))
	}
	log := rest.Plus(1).Log()
	if rest.Float() < 0.5 {
		log = rest.Log1p()
	}
	c.mean, c.total, c.weight, c.loss = zero, zero, zero, zero
	for k := range x {
		c.p, c.logP = append(c.p, gap(k).Exp().Div(rest.Plus(1))), append(c.logP, gap(k).Sub(log))
		c.mean = c.mean.Add(c.p[k].Times(float64(g[k])).Times(counts[k]))
		c.total = c.total.Add(precise.Of(float64(g[k])).Times(counts[k]))
		c.weight = c.weight.Add(precise.Of(float64(target[k])).Times(counts[k]))
		c.loss = c.loss.Sub(c.logP[k].Times(float64(target[k])).Times(counts[k]))
	}
	return c
}

// off returns the error of got in ULP of the largest of the terms, whose sum is the exact result.
func off[T kernel.Float](got float64, terms ...precise.Real) float64 {
	sum, size := precise.Of(0), 0.0
	for _, term := range terms {
		sum, size = sum.Add(term), max(size, math.Abs(term.Float()))
	}
	if math.IsNaN(got) || math.IsInf(got, 0) {
		return optest.Inf
	}
	return sum.Plus(-got).Abs().Over(optest.ULP[T](size)).Float()
}

func TestRowsAreWithinTheirBounds(t *testing.T) {
	optest.InBothDtypes(t, testRowBounds[float32], testRowBounds[float64])
}

func testRowBounds[T kernel.Float](t *testing.T) {
	rng, worst := optest.Seeded(), map[string]*optest.Miss{}
	softmax, logSoftmax := activation.NewSoftmaxOp(0), activation.NewLogSoftmaxOp(0)
	loss, lossGrad, targetGrad := lossOps(0, false)
	classLoss, classGrad, _ := lossOps(0, true)
	for _, n := range []int{1, 2, 3, 10, 64, 95, 96, 191, 192, 300, 1024, 50_000, 1_000_000} {
		for trial := 0; trial < optest.Effort(*optest.Samples*20/(n+400)+1) && n <= optest.Effort(1_000_000); trial++ {
			c, class, one := newRowCase[T](rng, n), rng.Intn(n), G.NewF64(1)
			if trial%2 == 0 {
				class = slices.Index(c.x, slices.Max(c.x))
			}
			x, g, target, label := optest.Dense(c.x), optest.Dense(c.g), optest.Dense(c.target), G.NewI(class)
			for _, path := range simd.Paths() {
				previous := simd.Use(path)
				note := func(what string, got []float64, terms func(i, kind int) []precise.Real) {
					what += " on " + path.String()
					if worst[what] == nil {
						worst[what] = new(optest.Miss)
					}
					first := map[int]float64{}
					for i, v := range got {
						if was, seen := first[c.kind[i]]; !seen || was != v || i == class {
							first[c.kind[i]] = v
							worst[what].Note(off[T](v, terms(i, c.kind[i])...), float64(n))
						}
					}
				}
				type terms = []precise.Real
				note("Softmax", optest.Do(t, softmax, x), func(_, k int) terms { return terms{c.p[k]} })
				note("LogSoftmax", optest.Do(t, logSoftmax, x), func(_, k int) terms { return terms{c.logP[k]} })
				note("LogSoftmaxGrad", optest.Do(t, logSoftmax.Grad(), g, x), func(i, k int) terms {
					return terms{precise.Of(float64(c.g[i])), c.p[k].Mul(c.total).Neg()}
				})
				note("SoftmaxGrad", optest.Do(t, softmax.Grad(), g, x), func(i, k int) terms {
					// The pair that cancels stands for the terms inside the mean.
					inner := c.p[k].Times(c.largestMeanTerm())
					return terms{c.p[k].Times(float64(c.g[i])), c.p[k].Mul(c.mean).Neg(), inner, inner.Neg()}
				})
				note("loss", optest.Do(t, loss, x, target), func(int, int) terms { return terms{c.loss} })
				note("loss of a class", optest.Do(t, classLoss, x, label), func(int, int) terms { return terms{c.logP[c.kind[class]].Neg()} })
				note("targetGrad", optest.Do(t, targetGrad, one, x), func(_, k int) terms { return terms{c.logP[k].Neg()} })
				note("logitsGrad", optest.Do(t, lossGrad, one, x, target), func(i, k int) terms {
					return terms{c.p[k].Mul(c.weight), precise.Of(-float64(c.target[i]))}
				})
				note("classGrad", optest.Do(t, classGrad, one, x, label), func(i, k int) terms {
					if i == class { // p − 1, with all its digits
						return terms{c.logP[k].Expm1()}
					}
					return terms{c.p[k]}
				})
				simd.Use(previous)
			}
		}
	}
	for what, m := range worst {
		t.Logf("%s: %.2f ULP in a row of %v", what, m.ULPs, m.X)
		if m.ULPs > optest.When(what[:4] == "loss", 8, 4) {
			t.Errorf("%s is off by %v ULP in a row of %v", what, m.ULPs, m.X)
		}
	}
}

// largestMeanTerm returns the largest |Σ p·grad|, where each sum is over the elements that repeat one triple.
func (c *rowCase[T]) largestMeanTerm() float64 {
	if c.share == 0 {
		shares := make([]float64, len(c.p))
		for i, k := range c.kind {
			shares[k] += float64(c.g[i])
		}
		for k, g := range shares {
			c.share = max(c.share, math.Abs(g*c.p[k].Float()))
		}
	}
	return c.share
}

func TestSigmoidCrossEntropyIsWithinItsBounds(t *testing.T) {
	optest.InBothDtypes(t, testBinaryBounds[float32], testBinaryBounds[float64])
}

func testBinaryBounds[T kernel.Float](t *testing.T) {
	in := optest.Placeholders([]int{1}, []int{1})
	y := G.Must(activation.SigmoidCrossEntropy(in[0], in[1]))
	dy, _ := optest.GradOf(y, in, 0)
	rng := optest.Seeded()
	xs := optest.AwayFromKinks(optest.Row{}, optest.SpreadOver[T](optest.Row{}, rng, optest.Effort(*optest.Samples)))
	targets := make([]T, len(xs))
	for i := range targets {
		targets[i] = T([]float64{0, 1, rng.Float64()}[i%3])
	}
	optest.OnEachPath(t, func(t *testing.T) {
		var value, grad optest.Miss
		grads := optest.Do(t, dy.Op(), optest.Dense(optest.Repeat(T(1), len(xs))), optest.Dense(xs), optest.Dense(targets))
		for i, got := range optest.Do(t, y.Op(), optest.Dense(xs), optest.Dense(targets)) {
			x, yes := precise.Of(float64(xs[i])), precise.Of(float64(targets[i]))
			no := precise.Of(1).Sub(yes)
			value.Note(off[T](got, yes.Mul(x.Neg().Softplus()).Add(no.Mul(x.Softplus()))), x.Float())
			if targets[i] == 1 { // where σ − 1 would cancel
				grad.Note(off[T](grads[i], x.Neg().Sigmoid().Neg()), x.Float())
			} else {
				grad.Note(off[T](grads[i], x.Sigmoid(), yes.Neg()), x.Float())
			}
		}
		t.Logf("%+v %+v", value, grad)
		if value.ULPs > 8 || grad.ULPs > 4 {
			t.Errorf("the loss is off by %+v, and its gradient by %+v", value, grad)
		}
	})
}
