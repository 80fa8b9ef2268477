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

// lossOps returns SoftmaxCrossEntropy along an axis, and the ops of its gradients.
// They take (logits, target), (grad, logits, target) and (grad, logits).
func lossOps(axis int, classes bool) (loss, grad, targetGrad runner) {
	shape := []int{1, 1, 1, 1, 1, 1}
	in := placeholders(shape, shape)
	if classes {
		in[1] = input(in[0].Graph(), "classes", tensor.NewDense(tensor.Int, shape[1:]))
	}
	y := G.Must(SoftmaxCrossEntropy(in[0], in[1], axis))
	dx, _ := gradOf(y, in, 0)
	if !classes {
		dt, _ := gradOf(y, in, 1)
		targetGrad = opOf(dt, nil)
	}
	return opOf(y, nil), opOf(dx, nil), targetGrad
}

func ints[I int | int32 | int64 | uint8 | int16 | bool](data []I, shape ...int) *tensor.Dense {
	if shape == nil {
		shape = []int{len(data)}
	}
	defer runtime.KeepAlive(data)
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

func TestKnownRows(t *testing.T) {
	loss, _, _ := lossOps(-1, false)
	classLoss, classGrad, _ := lossOps(-1, true)
	in := placeholders([]int{1}, []int{1})
	binary, gate := opOf(SigmoidCrossEntropy(in[0], in[1])), opOf(NewSigmoidOp().ApplyGate(in[0], in[1]))
	type v = []float64
	onEachPath(t, func(t *testing.T) {
		for _, c := range []struct {
			op     G.Op
			inputs []G.Value
			want   v
		}{
			{NewSoftmaxOp(1), []G.Value{dense([]float32{0, 100, 100, 0}, 2, 2)}, v{float64(float32(3.720076e-44)), 1, 1, float64(float32(3.720076e-44))}},
			{NewLogSoftmaxOp(0), []G.Value{dense(v{0, -40, -40})}, v{-8.496708510583178e-18, -40, -40}},
			{NewSoftmaxOp(1), []G.Value{dense(v{-inf, 1, -inf, -inf, inf, 0, nan, 0, 5, 5}, 5, 2)}, v{0, 1, nan, nan, nan, nan, nan, nan, 0.5, 0.5}},
			{NewLogSoftmaxOp(1), []G.Value{dense(v{-inf, 1, -inf, -inf, inf, 0, 0, nan}, 4, 2)}, v{-inf, 0, nan, nan, nan, nan, nan, nan}},
			{NewSoftmaxOp(0), []G.Value{dense(v{1e308, -1e308})}, v{1, 0}},
			{NewSoftmaxOp(0).Grad(), []G.Value{dense(v{7, 1, 3}), dense(v{-inf, 2, 2})}, v{0, -0.5, 0.5}},
			{classLoss, []G.Value{dense(v{1e9, 1e9}), G.NewI(0)}, v{math.Ln2}},
			{classLoss, []G.Value{dense(v{nan, inf, -inf, 0, 0, 0}, 3, 2), ints([]int32{-1, 0, 1})}, v{0, inf, math.Ln2}},
			{classGrad, []G.Value{dense(v{nan, 2}), dense(v{nan, inf, 0, 0}, 2, 2), ints([]int64{-100, 1})}, v{0, 0, 1, -1}},
			{loss, []G.Value{dense(v{-inf, 0, 1}), dense(v{0, 1, 0})}, v{1.3132616875182228}},
			{loss, []G.Value{dense(v{-inf, 0, 1, nan, 0, 1}, 2, 3), dense(v{1, 1, 0, 0, 0, 0}, 2, 3)}, v{inf, 0}},
			{binary, []G.Value{dense(v{40, -200, inf, -inf, inf, nan}), dense(v{1, 1, 1, 0, 0.5, 1})}, v{4.248354255291589e-18, 200, 0, 0, inf, nan}},
			{gate, []G.Value{G.NewF64(0), G.NewF64(3)}, v{1.5}},
			{opOf(GLU(placeholders([]int{2})[0], 0)), []G.Value{dense(v{3, 5, 0, inf})}, v{1.5, 5}},
		} {
			wantEach(t, c.op.String(), do(t, c.op, c.inputs...), c.want, func(got, want float64) bool {
				return same(got, want) || got == want || math.Abs(got-want) <= 2*ulp[float64](want)
			})
		}
	})
	x := placeholders([]int{3})[0]
	if G.Must(Softmax(x, 0)) == G.Must(LogSoftmax(x, 0)) {
		t.Error("Softmax and LogSoftmax are one node")
	}
}

// Each row of any tensor must have the bits that it has alone, on the widest path.
func TestRowsDependOnNothingElse(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	rapid.Check(t, func(t *rapid.T) {
		lengths := rapid.SampledFrom([]int{1, 2, 3, 1, 4, 5, 9, 17, 49, 64, 70, 130, 200, 256, 333})
		shape := rapid.SliceOfN(lengths, 1, 4).Filter(func(s []int) bool { return product(s) <= effort(30_000) }).Draw(t, "shape")
		axis := rapid.IntRange(0, len(shape)-1).Draw(t, "axis")
		double := rapid.Bool().Draw(t, "float64")
		n, inner, rowShape := shape[axis], product(shape[axis+1:]), slices.Delete(slices.Clone(shape), axis, axis+1)
		x, g, rowGrad := drawValues(t, product(shape)), drawValues(t, product(shape)), drawValues(t, product(rowShape))
		classes := make([]int, len(rowGrad))
		for i := range classes {
			classes[i] = i*7%(n+1) - 1
		}
		wrap := func(v []float64, shape ...int) G.Value {
			if double {
				return newView[float64](v, shape, rowMajor(shape), unitSteps(shape)).Dense
			}
			return newView[float32](v, shape, rowMajor(shape), unitSteps(shape)).Dense
		}
		which, shift := rapid.IntRange(0, 8).Draw(t, "op"), rapid.SampledFrom([]float64{0, 1024.25}).Draw(t, "shift")
		call := func(axis int, x, g, rowGrad, classes G.Value) (runner, []G.Value) {
			loss, lossGrad, targetGrad := lossOps(axis, false)
			classLoss, classGrad, _ := lossOps(axis, true)
			ops := []runner{NewSoftmaxOp(axis), NewLogSoftmaxOp(axis), NewSoftmaxOp(axis).Grad(), NewLogSoftmaxOp(axis).Grad(), lossGrad, targetGrad, classGrad, loss, classLoss}
			return ops[which], [][]G.Value{{x}, {x}, {g, x}, {g, x}, {rowGrad, x, g}, {rowGrad, x}, {rowGrad, x, classes}, {x, g}, {x, classes}}[which]
		}

		path := rapid.SampledFrom(simd.Paths()).Draw(t, "path")
		restore, previous := kernel.Eager(), simd.Use(path)
		o, inputs := call(axis, drawView(t, x, shape, double).Dense, anyView(t, g, shape).Dense, wrap(rowGrad, rowShape...), ints(classes, append(rowShape, 1)...))
		got := do(t, o, inputs...)
		if which < 4 {
			_, inputs = call(axis, wrap(x, shape...), wrap(g, shape...), nil, nil)
			out, err := o.UnsafeDo(inputs...)
			check(t, err)
			wantSame(t, o.String()+" in place", elements(out), got)
		}
		restore()
		if path.String() != "go" {
			simd.Use(previous)
		}
		defer simd.Use(previous)

		for _, row := range []int{0, len(classes) / 2, len(classes) - 1, rapid.IntRange(0, len(classes)-1).Draw(t, "row")} {
			of := func(all []float64, shift float64) (v []float64) {
				for i := 0; i < n; i++ {
					v = append(v, all[(row/inner*n+i)*inner+row%inner])
					if shift != 0 {
						v[i] += shift
					}
				}
				return v
			}
			mine := got[row : row+1]
			if which < 7 {
				mine = of(got, 0)
			}
			o, inputs = call(0, wrap(of(x, shift), n), wrap(of(g, 0), n), wrap(rowGrad[row:row+1]), G.NewI(classes[row]))
			wantEach(t, fmt.Sprint(o, ", row ", row), mine, do(t, o, inputs...), func(a, b float64) bool { return a == b || same(a, b) })
		}
	})
}

func rowMajor(shape []int) (order []int) {
	for i := range shape {
		order = append(order, len(shape)-1-i)
	}
	return order
}

func unitSteps(shape []int) (steps []int) {
	for range shape {
		steps = append(steps, 1)
	}
	return steps
}

func TestRowGradients(t *testing.T) {
	x := []int{2, 3, 2}
	for _, axis := range []int{0, 1, -1} {
		rows := slices.Delete(slices.Clone(x), (axis+3)%3, (axis+3)%3+1)
		for _, o := range []Op{NewSoftmaxOp(axis), NewLogSoftmaxOp(axis)} {
			withBias := func(in G.Nodes) (*G.Node, error) { return o.ApplyBias(in[0], in[1], 1) }
			checkOrders(t, o.String(), netOf(o), x)
			checkOrders(t, o.String()+" with a bias", withBias, x, []int{3})
			checkGradients(t, o.Grad().String(), netOf(o.Grad()), []int{2, 1, 3, 2}, x)
			checkGradientOps(t, withBias, x, []int{3})
		}
		loss := func(in G.Nodes) (*G.Node, error) { return SoftmaxCrossEntropy(in[0], in[1], axis) }
		checkOrders(t, "the loss", loss, x, x)
		checkGradientOps(t, loss, x, x)
		labels := ints([]int{1, -1, 0, 1, 0, 0}[:product(rows)], rows...)
		checkOrders(t, "the loss of classes", func(in G.Nodes) (*G.Node, error) {
			return SoftmaxCrossEntropy(in[0], input(in[0].Graph(), "classes", labels), axis)
		}, x)
		glu := func(in G.Nodes) (*G.Node, error) { return GLU(in[0], axis) }
		checkOrders(t, "GLU", glu, []int{2, 4, 2})
		checkGradientOps(t, glu, []int{2, 4, 2})
	}
	checkOrders(t, "the loss of a vector", func(in G.Nodes) (*G.Node, error) { return SoftmaxCrossEntropy(in[0], in[1], 0) }, []int{3}, []int{3})
	binary := func(in G.Nodes) (*G.Node, error) { return SigmoidCrossEntropy(in[0], in[1]) }
	checkOrders(t, "the binary loss", binary, []int{2, 2}, []int{2, 2})
	checkGradientOps(t, binary, x, x)
}

func TestGLUMatchesNaiveModel(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		half := append([]int{rapid.IntRange(0, 40).Draw(t, "rows")}, rapid.SampledFrom([][]int{nil, {1}, {7}, {3, 5}, {130}, {600}}).Draw(t, "rest")...)
		axis := rapid.IntRange(0, len(half)-1).Draw(t, "axis")
		shape := slices.Clone(half)
		shape[axis] *= 2
		x, g, width := drawValues(t, product(shape)), normals[float64](seeded(), product(half)), product(half[axis:])
		y, dx := make([]float64, len(g)), make([]float64, len(x))
		for i := range y {
			first := i/width*2*width + i%width
			gate, slope := sigmoidRef.at(x[first+width])
			y[i], dx[first], dx[first+width] = x[first]*gate, g[i]*gate, g[i]*x[first]*slope
		}
		in := placeholders(shape)
		glu := G.Must(GLU(in[0], axis-len(shape)))
		grad, _ := gradOf(glu, in, 0)
		near := func(got, want float64) bool {
			return math.IsNaN(got-got) && math.IsNaN(want-want) || math.Abs(got-want) < 1e-5
		}
		wantEach(t, "GLU", do(t, glu.Op(), anyView(t, x, shape).Dense), y, near)
		wantEach(t, "its gradient", do(t, grad.Op(), anyView(t, g, half).Dense, anyView(t, x, shape).Dense), dx, near)
	}))
}

func TestBadRows(t *testing.T) {
	in := placeholders([]int{2, 3}, []int{3, 2})
	classes := input(in[0].Graph(), "classes", ints([]int{0, 0, 0}))
	for says, call := range map[string]func() (*G.Node, error){
		"activation: Softmax: axis 2 is out of range for x of shape (2, 3)": func() (*G.Node, error) { return Softmax(in[0], 2) },
		"activation: LogSoftmax: axis -3 is out of range":                   func() (*G.Node, error) { return LogSoftmax(in[0], -3) },
		"want it to be a whole number":                                      func() (*G.Node, error) { return Softmax(in[0], math.MinInt) },
		"activation: GLU: axis 1 of x has the odd length 3":                 func() (*G.Node, error) { return GLU(in[0], 1) },
		"target has shape (3, 2), want logits's shape (2, 3)":               func() (*G.Node, error) { return SoftmaxCrossEntropy(in[0], in[1], 1) },
		"target has shape (3), want (2) for axis 1":                         func() (*G.Node, error) { return SoftmaxCrossEntropy(in[0], classes, 1) },
		"activation: SigmoidCrossEntropy: target has shape (3, 2)":          func() (*G.Node, error) { return SigmoidCrossEntropy(in[0], in[1]) },
		"value has shape (3, 2), want gate's shape (2, 3)":                  func() (*G.Node, error) { return NewSiLUOp().ApplyGate(in[0], in[1]) },
		"a gate must be elementwise":                                        func() (*G.Node, error) { return NewSoftmaxOp(0).ApplyGate(in[0], in[0]) },
	} {
		_, err := call()
		wantError(t, err, says)
	}

	loss, grad, _ := lossOps(1, true)
	out, dx := dense([]float64{7, 7}), dense(repeat(7.0, 6), 2, 3)
	_, err := loss.UsePreallocDo(out, zeros(2, 3), ints([]int{0, 3}))
	wantError(t, err, "activation: SoftmaxCrossEntropy: the class of row 1 is 3, want one below 3")
	_, err = grad.UsePreallocDo(dx, out, zeros(2, 3), ints([]int64{1 << 40, 0}))
	wantError(t, err, "the class of row 0")
	_, err = loss.UsePreallocDo(out, zeros(2, 3), zeros(2))
	wantError(t, err, "target has dtype float64, want int")
	wantSame(t, "the outputs after errors", append(elements(out), elements(dx)...), repeat(7.0, 8))
	wantSame(t, "no rows", do(t, NewSoftmaxOp(1), zeros(0, 3)), nil)
	wantSame(t, "empty rows", do(t, loss, zeros(2, 0), ints([]int{-1, -1})), []float64{0, 0})
}

func TestLossesMakeNoLargeTemporary(t *testing.T) {
	skipUnderRace(t)
	for _, shape := range [][]int{{1 << 20, 2}, {2048, 1024}, {1, 1 << 21}, {8, 256, 1024}} {
		rows := product(shape) / shape[1]
		x, out, classes := zeros(shape...), zeros(append([]int{shape[0]}, shape[2:]...)...), ints(make([]int32, rows), append([]int{shape[0]}, shape[2:]...)...)
		for i, target := range []G.Value{x, classes} {
			loss, _, _ := lossOps(1, i == 1)
			if bytes := allocatedBy(t, func() (G.Value, error) { return loss.UsePreallocDo(out, x, target) }); bytes > 1<<20 {
				t.Errorf("%v on %v allocated %d bytes", loss, shape, bytes)
			}
		}
	}
}
