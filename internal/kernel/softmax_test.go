package kernel_test

import (
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/simd"
)

// underGrad returns the softmax of x and its gradient as Grad computes it. The mask may be nil.
func underGrad(t *testing.T, x, g, mask G.Value, axis int) (p, dx []float64) {
	t.Helper()
	graph := G.NewGraph()
	logits := optest.Input(graph, "x", x)
	y := G.Must(activation.Softmax(logits, axis))
	if mask != nil {
		y = G.Must(activation.MaskedSoftmax(logits, optest.Input(graph, "mask", mask), axis))
	}
	grads, err := activation.Grad(optest.Sum(G.HadamardProd(y, optest.Input(graph, "g", g))), logits)
	optest.Check(t, err)
	sub, err := activation.Subgraph(y, grads[0])
	optest.Check(t, err)
	if !slices.ContainsFunc(sub.AllNodes(), func(n *G.Node) bool { return strings.Contains(n.Name(), "SoftmaxGradFromOutput") }) {
		t.Fatal("the backward pass does not read the output")
	}
	optest.RunAll(t, G.NewTapeMachine(sub))
	return optest.Elements(y.Value()), optest.Elements(grads[0].Value())
}

// hardRow has a few elements that hold nearly all the probability, so that their errors do not average out.
// They fall in one vector lane, where a sum may round them together. The others are equal, so their errors add up.
func hardRow(rng *rand.Rand, row []float32) {
	centre := []float64{0, 0, 5, -40, 255.5, -255.5, 256.5, -256.5, 3000}[rng.Intn(9)] + rng.NormFloat64()
	below, width := []float64{0.5, 4, 12, 30, 90}[rng.Intn(5)], []float64{0.5, 2, 8}[rng.Intn(3)]
	common := float32(centre - below*(1+rng.Float64()/8))
	for i := range row {
		row[i] = common
	}
	for count := 2 + rng.Intn(4); count > 0; count-- {
		row[(rng.Intn(5)*16+rng.Intn(8)/7)%len(row)] = float32(centre + width*rng.NormFloat64())
	}
	row[len(row)-1] += float32(below * float64(rng.Intn(2)) * (1 + rng.Float64()))
}

// float64 arithmetic is the reference, which lets this test try far more rows than the others do.
func TestHardRowsAreWithinTheirBounds(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) {
		rng, worst := optest.Seeded(), map[string]*optest.Miss{"Softmax": {}, "LogSoftmax": {}, "the gradient from x": {}, "the gradient from the output": {}, "the gradient of a class": {}}
		_, classGrad, _ := lossOps(1, true)
		const rows = 1000
		for trial := 0; trial < optest.Effort(*optest.Samples/25); trial++ {
			n := []int{2, 64, 5, 80, 128}[trial%5]
			x, g, classes := make([]float32, rows*n), optest.Normals[float32](rng, rows*n), make([]int, rows)
			for row := range classes {
				hardRow(rng, x[row*n:][:n])
				for i := 0; i < n && row%3 == 0; i++ {
					x[row*n+i] = float32(10 * rng.NormFloat64())
				}
				g[row*n+rng.Intn(n)] *= []float32{1, 1, 0, 1e6}[row%4]
				classes[row] = slices.Index(x[row*n:][:n], slices.Max(x[row*n:][:n]))
			}
			logits := optest.Dense(x, rows, n)
			p, dx := underGrad(t, logits, optest.Dense(g, rows, n), nil, 1)
			fromX := optest.Do(t, activation.NewSoftmaxOp(1).Grad(), optest.Dense(g, rows, n), logits)
			logP := optest.Do(t, activation.NewLogSoftmaxOp(1), logits)
			byClass := optest.Do(t, classGrad, optest.Dense(optest.Repeat[float32](1, rows)), logits, optest.Ints(classes))
			for row, class := range classes {
				note := func(what string, got []float64, i int, want, size float64) {
					worst[what].Note(math.Abs(got[row*n+i]-want)/optest.ULP[float32](size), float64(n))
				}
				gap := func(i int) float64 { return float64(x[row*n+i]) - float64(x[row*n+class]) }
				var rest, mean, meanSize float64
				for i := 0; i < n; i++ {
					e := math.Exp(gap(i))
					term := e * float64(g[row*n+i])
					rest, mean, meanSize = rest+optest.When(i == class, 0, e), mean+term, meanSize+max(math.Abs(term), 0x1p-126)
				}
				for i := 0; i < n; i++ {
					want, own := math.Exp(gap(i))/(1+rest), float64(g[row*n+i])
					note("Softmax", p, i, want, want)
					note("LogSoftmax", logP, i, gap(i)-math.Log1p(rest), math.Log1p(rest)-gap(i))
					grad, size := want*(own-mean/(1+rest)), want*max(math.Abs(own), meanSize/(1+rest))
					note("the gradient from x", fromX, i, grad, size)
					note("the gradient from the output", dx, i, grad, size)
					note("the gradient of a class", byClass, i, optest.When(i == class, -rest/(1+rest), want), optest.When(i == class, rest/(1+rest), want))
				}
			}
		}
		for what, m := range worst {
			t.Logf("%s: %.2f ULP in a row of %v", what, m.ULPs, m.X)
			if !(m.ULPs <= optest.When(what == "the gradient from the output", 8, 4)) {
				t.Errorf("%s is off by %v ULP in a row of %v", what, m.ULPs, m.X)
			}
		}
	})
}

func TestGradientFromTheOutputKeepsTheSpecialCases(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) {
		optest.InBothDtypes(t, testSpecialGradients[float32], testSpecialGradients[float64])
	})
}

// Each row is special in one way. The reference is the gradient computed from the logits.
func testSpecialGradients[T kernel.Float](t *testing.T) {
	inf, nan, lost := T(optest.Inf), T(optest.NaN), T(optest.When(simd.IsDouble[T](), -742, -101))
	specials := []struct {
		x, g         T
		all, dropped bool
	}{
		{x: 1, g: 1}, {x: -inf, g: nan}, {x: -inf, g: inf}, {x: inf, g: 1}, {x: nan, g: 1}, {x: -inf, g: 1, all: true}, {x: -2000, g: inf},
		{x: lost, g: 1e6}, {x: 60, g: 1}, {x: nan, g: nan, dropped: true}, {x: 1, g: nan, all: true, dropped: true}, {x: 1, g: nan},
	}
	for _, shape := range [][]int{{len(specials), 3, 1}, {len(specials), 200, 1}, {1, 5, len(specials)}, {2, 70, len(specials) / 2}} {
		rng, size := optest.Seeded(), kernel.Size(shape)
		x, g, keep := optest.Normals[T](rng, size), optest.Normals[T](rng, size), make([]bool, size)
		optest.Indexes(shape, func(flat int, index []int) {
			s := specials[index[0]*shape[2]+index[2]]
			if keep[flat] = true; s.all || index[1] == 1 {
				x[flat], g[flat], keep[flat] = s.x, s.g, !s.dropped
			}
		})
		for _, mask := range []G.Value{nil, optest.Ints(keep, shape...)} {
			inputs, model := []G.Value{optest.Dense(g, shape...), optest.Dense(x, shape...)}, G.Op(activation.NewSoftmaxOp(1).Grad())
			if mask != nil {
				in := optest.Placeholders(shape)
				in = append(in, optest.Input(in[0].Graph(), "mask", tensor.NewDense(tensor.Bool, shape)))
				dx, _ := optest.GradOf(G.Must(activation.MaskedSoftmax(in[0], in[1], 1)), in, 0)
				inputs, model = append(inputs, mask), dx.Op()
			}
			p, got := underGrad(t, inputs[1], inputs[0], mask, 1)
			for i, want := range optest.Do(t, model, inputs...) {
				if !optest.Same(got[i], want) && !(math.Abs(got[i]-want) <= 8*optest.ULP[T](max(math.Abs(want), 4*p[i]))) {
					t.Fatalf("%s, element %d: got %v, want %v", fmt.Sprint(shape, mask != nil), i, got[i], want)
				}
			}
		}
	}
}

// With p = 1/(1 + e^−20) and g = (1, 0), the gradient is ±p·(1 − p), though p has rounded to 1.
func TestGradientFromTheOutputOfASureModel(t *testing.T) {
	x, g := optest.Repeat(float32(-optest.Inf), 64), make([]float32, 64)
	x[0], x[1], g[0] = 20, 0, 1
	_, dx := underGrad(t, optest.Dense(x), optest.Dense(g), nil, 0)
	want := math.Exp(-20) / (1 + math.Exp(-20)) / (1 + math.Exp(-20))
	optest.WantEach(t, "the gradient", dx[:2], []float64{want, -want}, func(got, want float64) bool { return math.Abs(got/want-1) < 1e-4 })
}

// The gradient from the output would be inaccurate for each of these rows, so it must fall back to the logits.
func TestGradientFromTheOutputFallsBack(t *testing.T) {
	for name, c := range map[string]struct{ x, g float32 }{
		"a large gradient on a subnormal p":  {x: -97, g: 1e30},
		"one term that outweighs the others": {x: 0.3, g: 1e4},
	} {
		x, g := optest.Normals[float32](optest.Seeded(), 64), optest.Normals[float32](optest.Seeded(), 64)
		x[9], g[9] = c.x, c.g
		_, dx := underGrad(t, optest.Dense(x), optest.Dense(g), nil, 0)
		optest.WantSame(t, name, dx, optest.Do(t, activation.NewSoftmaxOp(0).Grad(), optest.Dense(g), optest.Dense(x)))

		var sum, mean float64
		for i, v := range x {
			sum, mean = sum+math.Exp(float64(v)), mean+math.Exp(float64(v))*float64(g[i])
		}
		if want := math.Exp(float64(c.x)) / sum * (float64(c.g) - mean/sum); math.Abs(dx[9]/want-1) > 1e-6 {
			t.Errorf("%s: got %v, want %v", name, dx[9], want)
		}
	}
}

func TestRowsFarFromZero(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testFarRows[float32], testFarRows[float64]) })
}

// Two elements of each row tie for the maximum, and the others are a million below it.
func testFarRows[T kernel.Float](t *testing.T) {
	for _, top := range []T{-1e9, 1e9, -0x1p40} {
		for _, shape := range [][]int{{1, 3}, {9, 3}, {2, 100}} {
			size, length := kernel.Size(shape), shape[1]
			x, p, logP := optest.Repeat(top-0x1p20, size), make([]float64, size), optest.Repeat(-0x1p20-math.Ln2, size)
			for i := range x {
				if i%length < 2 {
					x[i], p[i], logP[i] = top, 0.5, -math.Ln2
				}
			}
			optest.WantClose(t, "Softmax", optest.Do(t, activation.NewSoftmaxOp(1), optest.Dense(x, shape...)), p, 1e-6)
			optest.WantClose(t, "LogSoftmax", optest.Do(t, activation.NewLogSoftmaxOp(1), optest.Dense(x, shape...)), logP, 1e-6)
		}
	}
}

func TestAShortRowAloneHasTheBitsOfABatch(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testShortRows[float32], testShortRows[float64]) })
}

func testShortRows[T kernel.Float](t *testing.T) {
	const rows = 24
	rng, special := optest.Seeded(), []float64{-optest.Inf, optest.Inf, optest.NaN, 0, -100, -730, 3e38, -3e38}
	for length := 1; length <= 66; length++ {
		x := optest.Normals[T](rng, rows*length)
		for i := range x {
			x[i] += T([]float64{0, 300, -5000}[i/length%3])
		}
		for row, v := range special {
			x[row*length+rng.Intn(length)] = T(v)
		}
		for _, o := range []activation.Op{activation.NewSoftmaxOp(1), activation.NewLogSoftmaxOp(1)} {
			want, alone := optest.Do(t, o, optest.Dense(x, rows, length)), slices.Clone(x)
			for at := 0; at < len(x); at += length {
				optest.Check(t, activation.Map(o, alone[at:][:length], alone[at:][:length]))
			}
			optest.WantSame(t, fmt.Sprint(o, " of ", length), optest.Convert[float64](alone), want)
			optest.WantSame(t, fmt.Sprint(o, " of three rows"), optest.Do(t, o, optest.Dense(x[:3*length], 3, length)), want[:3*length])
		}
	}
}
