package activation

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"pgregory.net/rapid"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/precise"
	"github.com/activation/activation/internal/simd"
)

// meanOps returns (logits, target) → MeanCrossEntropy and (grad, logits, target) → dlogits,
// with the classes along axis 1.
func meanOps(logits, target G.Value, options ...LossOption) (loss, grad runner) {
	g := G.NewGraph()
	in := G.Nodes{input(g, "logits", logits), input(g, "target", target)}
	y := G.Must(MeanCrossEntropy(in[0], in[1], 1, options...))
	dx, _ := gradOf(y, in, 0)
	return opOf(y, nil), opOf(dx, nil)
}

// The values are PyTorch's, in float64.
func TestMeanCrossEntropyOnKnownCases(t *testing.T) {
	logits, classes := dense([]float64{1, 2, 3, nan, 0, 0, 2, 0, 1}, 3, 3), ints([]int{2, -1, 1})
	weights := WithClassWeights(1, 2, 4)
	onEachPath(t, func(t *testing.T) {
		for i, c := range []struct {
			target  G.Value
			options []LossOption
			want    float64
		}{
			{classes, nil, 1.4076059644443806},
			{classes, []LossOption{weights, {}}, 1.074272631111047},
			{classes, []LossOption{weights, WithSmoothing(0.1)}, 1.0652147207900609},
			{ints([]uint8{2, 255, 1}), []LossOption{weights, WithIgnoredClass(255)}, 1.074272631111047},
			{ints([]int32{2, 0, 1}), []LossOption{WithIgnoredClass(0), WithIgnoredClass(7)}, 1.4076059644443806},
			{ints([]int{-1, -1, -100}), []LossOption{WithSmoothing(0.1)}, 0},
			{ints([]int{0, 0, 0}), []LossOption{WithClassWeights(0, 1, 1), WithSmoothing(0.5)}, 0},
		} {
			loss, grad := meanOps(logits, c.target, c.options...)
			wantClose(t, fmt.Sprint("case ", i), do(t, loss, logits, c.target), []float64{c.want}, 5e-16)
			dx := do(t, grad, G.NewF64(1), logits, c.target)
			if c.want != 0 {
				dx = dx[3:6]
			}
			wantClose(t, fmt.Sprint("the padding of case ", i), dx, make([]float64, len(dx)), 0)
		}
	})
}

// A meanCase is a batch along the middle one of three axes.
type meanCase struct {
	shape         []int
	x, target     array // the target is nil for classes
	classes       []int
	weights       []float64
	smoothing     float64
	ignored, seed float64
}

// exact follows the definition in PyTorch's manual. A gradient is the sum of its two terms.
func (c meanCase) exact() (loss precise.Real, grads [][]precise.Real) {
	zero, count := precise.Of(0), c.shape[1]
	loss, divisor := zero, zero
	grads = make([][]precise.Real, len(c.x.data))
	eachIndex(with(c.shape, 1, 1), func(index []int) {
		x, class := c.x.row(index, 1), -1
		target := make([]float64, count)
		if c.classes == nil {
			target, divisor = c.target.row(index, 1), divisor.Plus(1)
		} else {
			class = c.classes[index[0]*c.shape[2]+index[2]]
		}
		padding := c.classes != nil && (class < 0 || float64(class) == c.ignored)
		if c.classes != nil && !padding {
			target[class], divisor = 1, divisor.Plus(c.weights[class])
		}
		top, sum, mass := slices.Max(x), zero, zero
		counts, e := make([]precise.Real, count), make([]precise.Real, count)
		for i := range x {
			blend := precise.Of(1).Plus(-c.smoothing).Times(target[i]).Add(precise.Of(c.smoothing).Over(float64(count)))
			counts[i], e[i] = blend.Times(when(padding, 0, c.weights[i])), precise.Of(x[i]).Plus(-top).Exp()
			sum, mass = sum.Add(e[i]), mass.Add(counts[i])
		}
		log := sum.Log()
		for i := range x {
			loss = loss.Add(counts[i].Mul(log.Plus(top).Plus(-x[i])))
			grads[(index[0]*count+i)*c.shape[2]+index[2]] = []precise.Real{e[i].Div(sum).Mul(mass), counts[i].Neg()}
		}
	})
	scale := zero
	if divisor.Positive() {
		scale = precise.Of(1).Div(divisor)
	}
	for _, terms := range grads {
		terms[0], terms[1] = terms[0].Mul(scale).Times(c.seed), terms[1].Mul(scale).Times(c.seed)
	}
	return loss.Mul(scale), grads
}

func TestMeanCrossEntropyIsWithinItsBound(t *testing.T) {
	inBothDtypes(t, rapid.MakeCheck(testMeanBound[float32]), rapid.MakeCheck(testMeanBound[float64]))
}

func testMeanBound[T kernel.Float](t *rapid.T) {
	shapes := [][]int{{1, 2, 1}, {70, 2, 1}, {9, 10, 1}, {20, 3, 2}, {2, 5, 19}, {2, 100, 1}, {3, 203, 1}, {1, 200, 3}}
	c := meanCase{shape: rapid.SampledFrom(shapes[:either(testing.Short(), 6, 8)]).Draw(t, "shape"), ignored: -1, seed: 0.75}
	rng, width := seeded(), rapid.SampledFrom([]float64{0.1, 3, 12}).Draw(t, "width")
	rng.Seed(rapid.Int64().Draw(t, "seed"))
	c.x = tabulate(c.shape, func([]int) float64 { return float64(T(width * rng.NormFloat64())) })
	c.smoothing, c.weights = rapid.SampledFrom([]float64{0, 0, 0.1, 1}).Draw(t, "smoothing"), repeat(1.0, c.shape[1])
	options := []LossOption{WithSmoothing(c.smoothing)}
	if rapid.Bool().Draw(t, "weighted") {
		for i := range c.weights {
			c.weights[i] = rng.ExpFloat64() * float64(rng.Intn(5))
		}
		options = append(options, WithClassWeights(c.weights...))
	}
	var target G.Value
	if rapid.Bool().Draw(t, "classes") {
		for len(c.classes) < c.shape[0]*c.shape[2] {
			c.classes = append(c.classes, rng.Intn(c.shape[1]+1)-1)
		}
		c.ignored = float64(rng.Intn(2 * c.shape[1]))
		target, options = ints(c.classes, c.shape[0], c.shape[2]), append(options, WithIgnoredClass(int(c.ignored)))
	} else {
		c.target = tabulate(c.shape, func([]int) float64 { return float64(T(rng.Float64() * float64(rng.Intn(2)))) })
		target = dense(convert[T](c.target.data), c.shape...)
	}

	x := dense(convert[T](c.x.data), c.shape...)
	loss, grad := meanOps(x, target, options...)
	wantLoss, wantGrads := c.exact()
	for _, path := range simd.Paths() {
		previous := simd.Use(path)
		got, dx := do(t, loss, x, target), do(t, grad, G.NewF64(c.seed), x, target)
		simd.Use(previous)
		if ulps := off[T](got[0], wantLoss); ulps > 8 {
			t.Fatalf("%v: the loss is %v, which is off by %v ULP", path, got[0], ulps)
		}
		for i, v := range dx {
			if ulps := off[T](v, wantGrads[i]...); ulps > 8 {
				t.Fatalf("%v: element %d of the gradient is %v, which is off by %v ULP", path, i, v, ulps)
			}
		}
	}
}

func TestMeanCrossEntropyOfALargeBatch(t *testing.T) {
	rows := effort(2_000_000)
	x, classes := dense(repeat[float32](0.3, 2*rows), rows, 2), ints(make([]uint8, rows))
	loss, _ := meanOps(x, classes, WithClassWeights(0.1, 1))
	wantClose(t, "equal rows", do(t, loss, x, classes), []float64{math.Ln2}, 2e-7)

	x = dense(normals[float32](seeded(), 2*rows), rows, 2)
	wide := dense(elements(x), rows, 2)
	onVectorPaths(t, func(t *testing.T) {
		defer kernel.Eager()()
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		alone := do(t, loss, wide, classes)
		runtime.GOMAXPROCS(3)
		wantSame(t, "three threads", do(t, loss, wide, classes), alone)
	})
}

func TestMeanCrossEntropyGradients(t *testing.T) {
	shape := []int{2, 3, 2}
	for i, options := range [][]LossOption{nil, {WithClassWeights(0.5, 0, 3)}, {WithSmoothing(0.2), WithClassWeights(0.5, 2, 3)}} {
		options := options
		checkOrders(t, fmt.Sprint("probabilities, case ", i), func(in G.Nodes) (*G.Node, error) {
			return MeanCrossEntropy(in[0], in[1], 1, options...)
		}, shape, shape)
		ofClasses := func(junk float64) net {
			return func(in G.Nodes) (*G.Node, error) {
				classes := input(in[0].Graph(), "classes", ints([]int{2, -1, 0, 1}, 2, 2))
				return MeanCrossEntropy(junkWhere(in[0], junk, 1, 3), classes, 1, options...)
			}
		}
		checkThreeOrders(t, fmt.Sprint("classes, case ", i), ofClasses(nan), ofClasses(0), shape)
	}
	checkOrders(t, "a vector", func(in G.Nodes) (*G.Node, error) {
		return MeanCrossEntropy(in[0], input(in[0].Graph(), "class", G.NewU8(1)), 0, WithSmoothing(0.1))
	}, []int{3})
}

func TestMeanCrossEntropyFollowsItsTarget(t *testing.T) {
	x := input(G.NewGraph(), "x", dense([]float64{0, 0, 0, 0}, 2, 2))
	classes := input(x.Graph(), "classes", ints([]int{0, 1}))
	plain, weighted := G.Must(MeanCrossEntropy(x, classes, 1)), G.Must(MeanCrossEntropy(x, classes, 1, WithClassWeights(1, 3)))
	if plain == weighted || weighted == G.Must(MeanCrossEntropy(x, classes, 1, WithClassWeights(3, 1))) {
		t.Fatal("losses with different options are one node")
	}
	grads, err := Grad(weighted, x)
	check(t, err)
	m := G.NewTapeMachine(x.Graph())
	for _, c := range []struct {
		classes []int
		want    []float64
	}{{[]int{0, 1}, []float64{-0.125, 0.125, 0.375, -0.375}}, {[]int{-1, 0}, []float64{0, 0, -0.5, 0.5}}} {
		m.Reset()
		check(t, G.Let(classes, ints(c.classes)))
		check(t, m.RunAll())
		wantClose(t, fmt.Sprint(c.classes), elements(grads[0].Value()), c.want, 1e-16)
	}
	m.Reset()
	check(t, G.Let(classes, ints([]int{0, 2})))
	wantError(t, m.RunAll(), "activation: MeanCrossEntropy: the class of row 1 is 2, want one below 2")
}

func TestMeanCrossEntropyMakesNoLargeTemporary(t *testing.T) {
	skipUnderRace(t)
	for _, shape := range [][]int{{1 << 20, 2, 1}, {2048, 1024, 1}, {8, 256, 1024}} {
		x, classes := zeros(shape...), ints(make([]int32, shape[0]*shape[2]), shape[0], shape[2])
		for _, target := range []G.Value{x, classes} {
			loss, grad := meanOps(x, target, WithSmoothing(0.1), WithClassWeights(repeat(2.0, shape[1])...))
			out := zeros(shape...)
			bytes := allocatedBy(t, func() (G.Value, error) { return loss.Do(x, target) }) +
				allocatedBy(t, func() (G.Value, error) { return grad.UsePreallocDo(out, G.NewF64(1), x, target) })
			if bytes > 1<<20 {
				t.Errorf("%v on %v allocated %d bytes", loss, shape, bytes)
			}
		}
	}
}

func TestBadLosses(t *testing.T) {
	in := placeholders([]int{2, 3}, []int{2, 3})
	classes, short := input(in[0].Graph(), "classes", ints([]int{0, 0})), input(in[0].Graph(), "short", ints([]int16{0, 0}))
	for says, c := range map[string]struct {
		target *G.Node
		option LossOption
	}{
		"got 2 class weights, want one for each of the 3 classes": {classes, WithClassWeights(1, 2)},
		"got 0 class weights":                           {classes, WithClassWeights()},
		"the weight of class 1 is -1":                   {classes, WithClassWeights(1, -1, 1)},
		"the weight of class 2 is +Inf":                 {classes, WithClassWeights(1, 1, inf)},
		"the smoothing is 2, want it to be from 0 to 1": {classes, WithSmoothing(2)},
		"the smoothing is NaN":                          {classes, WithSmoothing(nan)},
		"an ignored class needs a target of classes":    {in[1], WithIgnoredClass(0)},
		"target is nil":                                 {nil, LossOption{}},
		"target has dtype int16, want float32 or float64 for probabilities, or int, int32, int64 or uint8": {short, LossOption{}},
	} {
		_, err := MeanCrossEntropy(in[0], c.target, 1, c.option)
		wantError(t, err, "activation: MeanCrossEntropy: "+says)
	}
	_, err := MeanCrossEntropy(nil, classes, 1)
	wantError(t, err, "activation: MeanCrossEntropy: logits is nil")
	_, err = MeanCrossEntropy(in[0], classes, 2)
	wantError(t, err, "activation: MeanCrossEntropy: axis 2 is out of range")
	_, err = SoftmaxCrossEntropy(in[0], short, 1)
	wantError(t, err, "activation: SoftmaxCrossEntropy: target has dtype int16", "int, int32, int64 or uint8")
}

// Padding may hold anything, in rows of every arrangement and at every order.
func TestPaddedRowsAreZero(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		for _, shape := range [][]int{{3, 5, 1}, {3, 100, 1}, {3, 203, 1}, {20, 4, 3}, {1, 5, 40}, {2, 203, 3}} {
			rows := shape[0] * shape[2]
			padded := func(index []int) bool { return (index[0]*shape[2]+index[2])%2 == 1 }
			classes := make([]int, rows)
			for row := range classes {
				classes[row] = -(row % 2)
			}
			target := tabulate(shape, func(index []int) float64 { return when(padded(index) || index[1] > 0, 0, 1) })
			for _, junk := range []float64{0, -inf, nan} {
				x := dense(tabulate(shape, func(index []int) float64 { return when(padded(index), junk, 0) }).data, shape...)
				wantLoss, seed := make([]float64, rows), make([]float64, rows)
				for row := range seed {
					wantLoss[row], seed[row] = when(row%2 == 1, 0, math.Log(float64(shape[1]))), when(row%2 == 1, junk, 1)
				}
				wantGrad := tabulate(shape, func(index []int) float64 {
					return when(padded(index), 0, 1/float64(shape[1])) - target.at(index...)
				})
				for i, given := range []G.Value{dense(target.data, shape...), ints(classes, shape[0], shape[2])} {
					loss, grad, _ := lossOps(1, i == 1)
					name := fmt.Sprint(shape, junk, given.Dtype())
					wantClose(t, name, do(t, loss, x, given), wantLoss, 1e-15)
					wantClose(t, name, do(t, grad, dense(seed, shape[0], shape[2]), x, given), wantGrad.data, 1e-15)
				}
			}
		}
	})
	for _, target := range []G.Value{ints([]int{2, -1}), dense([]float64{0, 0.25, 0.75, 0, 0, 0}, 2, 3)} {
		target := target
		loss := func(junk float64) net {
			return func(in G.Nodes) (*G.Node, error) {
				return SoftmaxCrossEntropy(junkWhere(in[0], junk, 3, 4, 5), input(in[0].Graph(), "target", target), 1)
			}
		}
		checkThreeOrders(t, fmt.Sprint("a target of ", target.Dtype()), loss(nan), loss(0), []int{2, 3})
	}
}

// The difference of two logits may overflow when its product with a small factor does not.
func TestLossesOfHugeLogits(t *testing.T) {
	inBothDtypes(t, testHugeLogits[float32], testHugeLogits[float64])
}

func testHugeLogits[T kernel.Float](t *testing.T) {
	huge := T(when(isDouble[T](), 1.5e308, 3e38))
	loss, _, targetGrad := lossOps(-1, false)
	onEachPath(t, func(t *testing.T) {
		for _, n := range []int{2, 300} {
			x, target := repeat(huge, n), make([]T, n)
			x[1], target[0], target[1] = -huge, 0.75, 0.25
			want := []float64{float64(huge) / 2}
			wantClose(t, "the loss", do(t, loss, dense(x), dense(target)), want, 1e-7)
			wantClose(t, "the target's gradient", do(t, targetGrad, G.NewF64(0.25), dense(x))[1:2], want, 1e-7)
		}
		x, classes := dense([]T{huge, -huge, 0, 0, 0, 0, 0, 0}, 4, 2), ints([]int{1, 0, 0, 0})
		for _, smoothing := range []float64{0, 1e-30} {
			mean, _ := meanOps(x, classes, WithSmoothing(smoothing))
			wantClose(t, "the mean", do(t, mean, x, classes), []float64{float64(huge) / 2}, 1e-7)
		}
	})
}
