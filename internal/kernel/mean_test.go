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
	"github.com/activation/activation/internal/precise"
	"github.com/activation/activation/internal/simd"
)

// meanOps returns (logits, target) → MeanCrossEntropy and (grad, logits, target) → dlogits,
// with the classes along axis 1.
func meanOps(logits, target G.Value, options ...activation.LossOption) (loss, grad optest.Runner) {
	g := G.NewGraph()
	in := G.Nodes{optest.Input(g, "logits", logits), optest.Input(g, "target", target)}
	y := G.Must(activation.MeanCrossEntropy(in[0], in[1], 1, options...))
	dx, _ := optest.GradOf(y, in, 0)
	return optest.OpOf(y, nil), optest.OpOf(dx, nil)
}

// The values are PyTorch's, in float64.
func TestMeanCrossEntropyOnKnownCases(t *testing.T) {
	logits, classes := optest.Dense([]float64{1, 2, 3, optest.NaN, 0, 0, 2, 0, 1}, 3, 3), optest.Ints([]int{2, -1, 1})
	weights := activation.WithClassWeights(1, 2, 4)
	optest.OnEachPath(t, func(t *testing.T) {
		for i, c := range []struct {
			target  G.Value
			options []activation.LossOption
			want    float64
		}{
			{classes, nil, 1.4076059644443806},
			{classes, []activation.LossOption{weights, {}}, 1.074272631111047},
			{classes, []activation.LossOption{weights, activation.WithSmoothing(0.1)}, 1.0652147207900609},
			{optest.Ints([]uint8{2, 255, 1}), []activation.LossOption{weights, activation.WithIgnoredClass(255)}, 1.074272631111047},
			{optest.Ints([]int32{2, 0, 1}), []activation.LossOption{activation.WithIgnoredClass(0), activation.WithIgnoredClass(7)}, 1.4076059644443806},
			{optest.Ints([]int{-1, -1, -100}), []activation.LossOption{activation.WithSmoothing(0.1)}, 0},
			{optest.Ints([]int{0, 0, 0}), []activation.LossOption{activation.WithClassWeights(0, 1, 1), activation.WithSmoothing(0.5)}, 0},
		} {
			loss, grad := meanOps(logits, c.target, c.options...)
			optest.WantClose(t, fmt.Sprint("case ", i), optest.Do(t, loss, logits, c.target), []float64{c.want}, 5e-16)
			dx := optest.Do(t, grad, G.NewF64(1), logits, c.target)
			if c.want != 0 {
				dx = dx[3:6]
			}
			optest.WantClose(t, fmt.Sprint("the padding of case ", i), dx, make([]float64, len(dx)), 0)
		}
	})
}

// A meanCase is a batch along the middle one of three axes.
type meanCase struct {
	shape         []int
	x, target     optest.Array // the target is nil for classes
	classes       []int
	weights       []float64
	smoothing     float64
	ignored, seed float64
}

// exact follows the definition in PyTorch's manual. A gradient is the sum of its two terms.
func (c meanCase) exact() (loss precise.Real, grads [][]precise.Real) {
	zero, count := precise.Of(0), c.shape[1]
	loss, divisor := zero, zero
	grads = make([][]precise.Real, len(c.x.Data))
	optest.Indexes(optest.With(c.shape, 1, 1), func(_ int, index []int) {
		x, class := c.x.Row(index, 1), -1
		target := make([]float64, count)
		if c.classes == nil {
			target, divisor = c.target.Row(index, 1), divisor.Plus(1)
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
			counts[i], e[i] = blend.Times(optest.When(padding, 0, c.weights[i])), precise.Of(x[i]).Plus(-top).Exp()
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
	optest.InBothDtypes(t, rapid.MakeCheck(testMeanBound[float32]), rapid.MakeCheck(testMeanBound[float64]))
}

func testMeanBound[T kernel.Float](t *rapid.T) {
	shapes := [][]int{{1, 2, 1}, {70, 2, 1}, {9, 10, 1}, {20, 3, 2}, {2, 5, 19}, {2, 100, 1}, {3, 203, 1}, {1, 200, 3}}
	c := meanCase{shape: rapid.SampledFrom(shapes[:optest.Either(testing.Short(), 6, 8)]).Draw(t, "shape"), ignored: -1, seed: 0.75}
	rng, width := optest.Seeded(), rapid.SampledFrom([]float64{0.1, 3, 12}).Draw(t, "width")
	rng.Seed(rapid.Int64().Draw(t, "seed"))
	c.x = optest.Tabulate(c.shape, func([]int) float64 { return float64(T(width * rng.NormFloat64())) })
	c.smoothing, c.weights = rapid.SampledFrom([]float64{0, 0, 0.1, 1}).Draw(t, "smoothing"), optest.Repeat(1.0, c.shape[1])
	options := []activation.LossOption{activation.WithSmoothing(c.smoothing)}
	if rapid.Bool().Draw(t, "weighted") {
		for i := range c.weights {
			c.weights[i] = rng.ExpFloat64() * float64(rng.Intn(5))
		}
		options = append(options, activation.WithClassWeights(c.weights...))
	}
	var target G.Value
	if rapid.Bool().Draw(t, "classes") {
		for len(c.classes) < c.shape[0]*c.shape[2] {
			c.classes = append(c.classes, rng.Intn(c.shape[1]+1)-1)
		}
		c.ignored = float64(rng.Intn(2 * c.shape[1]))
		target, options = optest.Ints(c.classes, c.shape[0], c.shape[2]), append(options, activation.WithIgnoredClass(int(c.ignored)))
	} else {
		c.target = optest.Tabulate(c.shape, func([]int) float64 { return float64(T(rng.Float64() * float64(rng.Intn(2)))) })
		target = optest.Dense(optest.Convert[T](c.target.Data), c.shape...)
	}

	x := optest.Dense(optest.Convert[T](c.x.Data), c.shape...)
	loss, grad := meanOps(x, target, options...)
	wantLoss, wantGrads := c.exact()
	for _, path := range simd.Paths() {
		previous := simd.Use(path)
		got, dx := optest.Do(t, loss, x, target), optest.Do(t, grad, G.NewF64(c.seed), x, target)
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
	rows := optest.Effort(2_000_000)
	x, classes := optest.Dense(optest.Repeat[float32](0.3, 2*rows), rows, 2), optest.Ints(make([]uint8, rows))
	loss, _ := meanOps(x, classes, activation.WithClassWeights(0.1, 1))
	optest.WantClose(t, "equal rows", optest.Do(t, loss, x, classes), []float64{math.Ln2}, 2e-7)

	x = optest.Dense(optest.Normals[float32](optest.Seeded(), 2*rows), rows, 2)
	wide := optest.Dense(optest.Elements(x), rows, 2)
	optest.OnVectorPaths(t, func(t *testing.T) {
		defer kernel.Eager()()
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		alone := optest.Do(t, loss, wide, classes)
		runtime.GOMAXPROCS(3)
		optest.WantSame(t, "three threads", optest.Do(t, loss, wide, classes), alone)
	})
}

func TestMeanCrossEntropyGradients(t *testing.T) {
	shape := []int{2, 3, 2}
	for i, options := range [][]activation.LossOption{nil, {activation.WithClassWeights(0.5, 0, 3)}, {activation.WithSmoothing(0.2), activation.WithClassWeights(0.5, 2, 3)}} {
		optest.CheckOrders(t, fmt.Sprint("probabilities, case ", i), func(in G.Nodes) (*G.Node, error) {
			return activation.MeanCrossEntropy(in[0], in[1], 1, options...)
		}, shape, shape)
		ofClasses := func(junk float64) optest.Net {
			return func(in G.Nodes) (*G.Node, error) {
				classes := optest.Input(in[0].Graph(), "classes", optest.Ints([]int{2, -1, 0, 1}, 2, 2))
				return activation.MeanCrossEntropy(junkWhere(in[0], junk, 1, 3), classes, 1, options...)
			}
		}
		checkThreeOrders(t, fmt.Sprint("classes, case ", i), ofClasses(optest.NaN), ofClasses(0), shape)
	}
	optest.CheckOrders(t, "a vector", func(in G.Nodes) (*G.Node, error) {
		return activation.MeanCrossEntropy(in[0], optest.Input(in[0].Graph(), "class", G.NewU8(1)), 0, activation.WithSmoothing(0.1))
	}, []int{3})
}

func TestMeanCrossEntropyFollowsItsTarget(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{0, 0, 0, 0}, 2, 2))
	classes := optest.Input(x.Graph(), "classes", optest.Ints([]int{0, 1}))
	plain, weighted := G.Must(activation.MeanCrossEntropy(x, classes, 1)), G.Must(activation.MeanCrossEntropy(x, classes, 1, activation.WithClassWeights(1, 3)))
	if plain == weighted || weighted == G.Must(activation.MeanCrossEntropy(x, classes, 1, activation.WithClassWeights(3, 1))) {
		t.Fatal("losses with different options are one node")
	}
	grads, err := activation.Grad(weighted, x)
	optest.Check(t, err)
	m := G.NewTapeMachine(x.Graph())
	for _, c := range []struct {
		classes []int
		want    []float64
	}{{[]int{0, 1}, []float64{-0.125, 0.125, 0.375, -0.375}}, {[]int{-1, 0}, []float64{0, 0, -0.5, 0.5}}} {
		m.Reset()
		optest.Check(t, G.Let(classes, optest.Ints(c.classes)))
		optest.Check(t, m.RunAll())
		optest.WantClose(t, fmt.Sprint(c.classes), optest.Elements(grads[0].Value()), c.want, 1e-16)
	}
	m.Reset()
	optest.Check(t, G.Let(classes, optest.Ints([]int{0, 2})))
	optest.WantError(t, m.RunAll(), "activation: MeanCrossEntropy: the class of row 1 is 2, want one below 2")
}

func TestMeanCrossEntropyMakesNoLargeTemporary(t *testing.T) {
	optest.SkipUnderRace(t)
	for _, shape := range [][]int{{1 << 20, 2, 1}, {2048, 1024, 1}, {8, 256, 1024}} {
		x, classes := optest.Zeros(shape...), optest.Ints(make([]int32, shape[0]*shape[2]), shape[0], shape[2])
		for _, target := range []G.Value{x, classes} {
			loss, grad := meanOps(x, target, activation.WithSmoothing(0.1), activation.WithClassWeights(optest.Repeat(2.0, shape[1])...))
			out := optest.Zeros(shape...)
			bytes := optest.AllocatedBy(t, func() (G.Value, error) { return loss.Do(x, target) }) +
				optest.AllocatedBy(t, func() (G.Value, error) { return grad.UsePreallocDo(out, G.NewF64(1), x, target) })
			if bytes > 1<<20 {
				t.Errorf("%v on %v allocated %d bytes", loss, shape, bytes)
			}
		}
	}
}

func TestBadLosses(t *testing.T) {
	in := optest.Placeholders([]int{2, 3}, []int{2, 3})
	classes, short := optest.Input(in[0].Graph(), "classes", optest.Ints([]int{0, 0})), optest.Input(in[0].Graph(), "short", optest.Ints([]int16{0, 0}))
	for says, c := range map[string]struct {
		target *G.Node
		option activation.LossOption
	}{
		"got 2 class weights, want one for each of the 3 classes": {classes, activation.WithClassWeights(1, 2)},
		"got 0 class weights":                           {classes, activation.WithClassWeights()},
		"the weight of class 1 is -1":                   {classes, activation.WithClassWeights(1, -1, 1)},
		"the weight of class 2 is +Inf":                 {classes, activation.WithClassWeights(1, 1, optest.Inf)},
		"the smoothing is 2, want it to be from 0 to 1": {classes, activation.WithSmoothing(2)},
		"the smoothing is NaN":                          {classes, activation.WithSmoothing(optest.NaN)},
		"an ignored class needs a target of classes":    {in[1], activation.WithIgnoredClass(0)},
		"target is nil":                                 {nil, activation.LossOption{}},
		"target has dtype int16, want float32 or float64 for probabilities, or int, int32, int64 or uint8": {short, activation.LossOption{}},
	} {
		_, err := activation.MeanCrossEntropy(in[0], c.target, 1, c.option)
		optest.WantError(t, err, "activation: MeanCrossEntropy: "+says)
	}
	_, err := activation.MeanCrossEntropy(nil, classes, 1)
	optest.WantError(t, err, "activation: MeanCrossEntropy: logits is nil")
	_, err = activation.MeanCrossEntropy(in[0], classes, 2)
	optest.WantError(t, err, "activation: MeanCrossEntropy: axis 2 is out of range")
	_, err = activation.SoftmaxCrossEntropy(in[0], short, 1)
	optest.WantError(t, err, "activation: SoftmaxCrossEntropy: target has dtype int16", "int, int32, int64 or uint8")
}

// Padding may hold anything, in rows of every arrangement and at every order.
func TestPaddedRowsAreZero(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) {
		for _, shape := range rowShapes {
			rows := shape[0] * shape[2]
			padded := func(index []int) bool { return (index[0]*shape[2]+index[2])%2 == 1 }
			classes := make([]int, rows)
			for row := range classes {
				classes[row] = -(row % 2)
			}
			target := optest.Tabulate(shape, func(index []int) float64 { return optest.When(padded(index) || index[1] > 0, 0, 1) })
			for _, junk := range []float64{0, -optest.Inf, optest.NaN} {
				x := optest.Dense(optest.Tabulate(shape, func(index []int) float64 { return optest.When(padded(index), junk, 0) }).Data, shape...)
				wantLoss, seed := make([]float64, rows), make([]float64, rows)
				for row := range seed {
					wantLoss[row], seed[row] = optest.When(row%2 == 1, 0, math.Log(float64(shape[1]))), optest.When(row%2 == 1, junk, 1)
				}
				wantGrad := optest.Tabulate(shape, func(index []int) float64 {
					return optest.When(padded(index), 0, 1/float64(shape[1])) - target.At(index...)
				})
				for i, given := range []G.Value{optest.Dense(target.Data, shape...), optest.Ints(classes, shape[0], shape[2])} {
					loss, grad, _ := lossOps(1, i == 1)
					name := fmt.Sprint(shape, junk, given.Dtype())
					optest.WantClose(t, name, optest.Do(t, loss, x, given), wantLoss, 1e-15)
					optest.WantClose(t, name, optest.Do(t, grad, optest.Dense(seed, shape[0], shape[2]), x, given), wantGrad.Data, 1e-15)
				}
			}
		}
	})
	for _, target := range []G.Value{optest.Ints([]int{2, -1}), optest.Dense([]float64{0, 0.25, 0.75, 0, 0, 0}, 2, 3)} {
		loss := func(junk float64) optest.Net {
			return func(in G.Nodes) (*G.Node, error) {
				return activation.SoftmaxCrossEntropy(junkWhere(in[0], junk, 3, 4, 5), optest.Input(in[0].Graph(), "target", target), 1)
			}
		}
		checkThreeOrders(t, fmt.Sprint("a target of ", target.Dtype()), loss(optest.NaN), loss(0), []int{2, 3})
	}
}

// The difference of two logits may overflow when its product with a small factor does not.
func TestLossesOfHugeLogits(t *testing.T) {
	optest.InBothDtypes(t, testHugeLogits[float32], testHugeLogits[float64])
}

func testHugeLogits[T kernel.Float](t *testing.T) {
	huge := T(optest.When(simd.IsDouble[T](), 1.5e308, 3e38))
	loss, _, targetGrad := lossOps(-1, false)
	optest.OnEachPath(t, func(t *testing.T) {
		for _, n := range []int{2, 300} {
			x, target := optest.Repeat(huge, n), make([]T, n)
			x[1], target[0], target[1] = -huge, 0.75, 0.25
			want := []float64{float64(huge) / 2}
			optest.WantClose(t, "the loss", optest.Do(t, loss, optest.Dense(x), optest.Dense(target)), want, 1e-7)
			optest.WantClose(t, "the target's gradient", optest.Do(t, targetGrad, G.NewF64(0.25), optest.Dense(x))[1:2], want, 1e-7)
		}
		x, classes := optest.Dense([]T{huge, -huge, 0, 0, 0, 0, 0, 0}, 4, 2), optest.Ints([]int{1, 0, 0, 0})
		for _, smoothing := range []float64{0, 1e-30} {
			mean, _ := meanOps(x, classes, activation.WithSmoothing(smoothing))
			optest.WantClose(t, "the mean", optest.Do(t, mean, x, classes), []float64{float64(huge) / 2}, 1e-7)
		}
	})
}

// rowShapes have a batch along axis 1 for each way that a tile arranges its rows.
var rowShapes = [][]int{{3, 5, 1}, {3, 100, 1}, {3, 300, 1}, {20, 4, 3}, {1, 5, 40}, {2, 203, 3}}

// A row whose class has the weight 0 contributes nothing, like padding, whatever its logits are.
func TestRowsOfWeightZeroAreZero(t *testing.T) {
	for _, shape := range rowShapes {
		weights, padded := optest.Repeat(1.0, shape[1]), make([]int, shape[0]*shape[2])
		classes := slices.Clone(padded)
		weights[1], classes[1], padded[1] = 0, 1, -1
		for _, junk := range []float64{optest.NaN, optest.Inf, -optest.Inf} {
			x := optest.InDtype(tensor.Float64, optest.Tabulate(shape, func(index []int) float64 {
				return optest.When(index[0]*shape[2]+index[2] == 1, junk, float64(index[1]%3))
			}))
			results := func(classes []int) []float64 {
				target := optest.Ints(classes, shape[0], shape[2])
				loss, grad := meanOps(x, target, activation.WithClassWeights(weights...))
				return append(optest.Do(t, loss, x, target), optest.Do(t, grad, G.NewF64(1), x, target)...)
			}
			optest.WantSame(t, fmt.Sprint(shape, junk), results(classes), results(padded))
		}
	}
}

func TestGradientsOverTheirOwnInputs(t *testing.T) {
	for _, shape := range rowShapes {
		fresh := func() []G.Value { return optest.RandomValues(shape, shape) }
		_, mean := meanOps(fresh()[0], fresh()[1])
		_, smoothed := meanOps(fresh()[0], fresh()[1], activation.WithSmoothing(0.1))
		_, eachRow, _ := lossOps(1, false)
		for o, first := range map[optest.Runner][]G.Value{
			mean: {G.NewF64(2)}, smoothed: {G.NewF64(2)}, eachRow: optest.RandomValues([]int{shape[0], shape[2]}),
			activation.NewSoftmaxOp(1).Grad(): nil, activation.NewLogSoftmaxOp(1).Grad(): nil,
		} {
			want := optest.Do(t, o, append(first, fresh()...)...)
			for i := range fresh() {
				inputs := fresh()
				out, err := o.UsePreallocDo(inputs[i], append(first, inputs...)...)
				optest.Check(t, err)
				optest.WantSame(t, fmt.Sprint(o, shape, ", over tensor ", i), optest.Elements(out), want)
			}
		}
	}
}

// Up to the limit, the lightest class has its whole loss and gradient. Past it, the op is refused.
func TestMeanCrossEntropyAtTheLimitOfItsWeights(t *testing.T) {
	const loss, p = 1.3132616875182228, 0.7310585786300049
	for _, c := range []struct {
		dtype            tensor.Dtype
		least, tolerance float64
	}{{tensor.Float32, 1.1e-32, 3e-7}, {tensor.Float64, 1.1e-280, 1e-15}} {
		x, class := optest.InDtype(c.dtype, optest.Array{Shape: []int{1, 2}, Data: []float64{0, 1}}), optest.Ints([]int{0})
		results := func(target G.Value, options ...activation.LossOption) []float64 {
			loss, grad := meanOps(x, target, options...)
			return append(optest.Do(t, loss, x, target), optest.Do(t, grad, G.NewF64(1), x, target)...)
		}
		optest.OnEachPath(t, func(t *testing.T) {
			for _, scale := range []float64{1e-20, 1, 1 / c.least} {
				weights := activation.WithClassWeights(c.least*scale, scale)
				optest.WantClose(t, fmt.Sprint("weights of ", scale), results(class, weights), []float64{loss, -p, p}, c.tolerance)
			}
			weights, root := activation.WithClassWeights(1, 1/c.least), math.Sqrt(2*c.least)
			optest.WantClose(t, "probabilities", results(optest.Dense([]float64{1, 0}, 1, 2), weights), []float64{loss, -p, p}, c.tolerance)
			// The other class counts for half: its weight times the smoothing is 1.
			optest.WantClose(t, "smoothing", results(class, activation.WithClassWeights(1, 1/root), activation.WithSmoothing(root)),
				[]float64{loss + (loss-1)/2, 1.5*(1-p) - 1, 1.5*p - 0.5}, c.tolerance)
		})
		g := G.NewGraph()
		for _, option := range []activation.LossOption{
			activation.WithClassWeights(1e-160, 1e160), activation.WithClassWeights(c.least/2, 1), activation.WithSmoothing(c.least),
		} {
			_, err := activation.MeanCrossEntropy(optest.Input(g, "x", x), optest.Input(g, "class", class), 1, option)
			optest.WantError(t, err, "activation: MeanCrossEntropy: the least positive class weight", "want at least", c.dtype.String())
		}
	}
}
