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

// lossOps returns SoftmaxCrossEntropy along an axis, and the ops of its gradients.
// They take (logits, target), (grad, logits, target) and (grad, logits).
func lossOps(axis int, classes bool) (loss, grad, targetGrad optest.Runner) {
	shape := []int{1, 1, 1, 1, 1, 1}
	in := optest.Placeholders(shape, shape)
	if classes {
		in[1] = optest.Input(in[0].Graph(), "classes", tensor.NewDense(tensor.Int, shape[1:]))
	}
	y := G.Must(activation.SoftmaxCrossEntropy(in[0], in[1], axis))
	dx, _ := optest.GradOf(y, in, 0)
	if !classes {
		dt, _ := optest.GradOf(y, in, 1)
		targetGrad = optest.OpOf(dt, nil)
	}
	return optest.OpOf(y, nil), optest.OpOf(dx, nil), targetGrad
}

func TestKnownRows(t *testing.T) {
	loss, _, _ := lossOps(-1, false)
	classLoss, classGrad, _ := lossOps(-1, true)
	in := optest.Placeholders([]int{1}, []int{1})
	binary, gate := optest.OpOf(activation.SigmoidCrossEntropy(in[0], in[1])), optest.OpOf(activation.NewSigmoidOp().ApplyGate(in[0], in[1]))
	type v = []float64
	optest.OnEachPath(t, func(t *testing.T) {
		for _, c := range []struct {
			op     G.Op
			inputs []G.Value
			want   v
		}{
			{activation.NewSoftmaxOp(1), []G.Value{optest.Dense([]float32{0, 100, 100, 0}, 2, 2)}, v{float64(float32(3.720076e-44)), 1, 1, float64(float32(3.720076e-44))}},
			{activation.NewLogSoftmaxOp(0), []G.Value{optest.Dense(v{0, -40, -40})}, v{-8.496708510583178e-18, -40, -40}},
			{activation.NewSoftmaxOp(1), []G.Value{optest.Dense(v{-optest.Inf, 1, -optest.Inf, -optest.Inf, optest.Inf, 0, optest.NaN, 0, 5, 5}, 5, 2)}, v{0, 1, optest.NaN, optest.NaN, optest.NaN, optest.NaN, optest.NaN, optest.NaN, 0.5, 0.5}},
			{activation.NewLogSoftmaxOp(1), []G.Value{optest.Dense(v{-optest.Inf, 1, -optest.Inf, -optest.Inf, optest.Inf, 0, 0, optest.NaN}, 4, 2)}, v{-optest.Inf, 0, optest.NaN, optest.NaN, optest.NaN, optest.NaN, optest.NaN, optest.NaN}},
			{activation.NewSoftmaxOp(0), []G.Value{optest.Dense(v{1e308, -1e308})}, v{1, 0}},
			{activation.NewSoftmaxOp(0).Grad(), []G.Value{optest.Dense(v{7, 1, 3}), optest.Dense(v{-optest.Inf, 2, 2})}, v{0, -0.5, 0.5}},
			{classLoss, []G.Value{optest.Dense(v{1e9, 1e9}), G.NewI(0)}, v{math.Ln2}},
			{classLoss, []G.Value{optest.Dense(v{optest.NaN, optest.Inf, -optest.Inf, 0, 0, 0}, 3, 2), optest.Ints([]int32{-1, 0, 1})}, v{0, optest.Inf, math.Ln2}},
			{classGrad, []G.Value{optest.Dense(v{optest.NaN, 2}), optest.Dense(v{optest.NaN, optest.Inf, 0, 0}, 2, 2), optest.Ints([]int64{-100, 1})}, v{0, 0, 1, -1}},
			{loss, []G.Value{optest.Dense(v{-optest.Inf, 0, 1}), optest.Dense(v{0, 1, 0})}, v{1.3132616875182228}},
			{loss, []G.Value{optest.Dense(v{-optest.Inf, 0, 1, optest.NaN, 0, 1}, 2, 3), optest.Dense(v{1, 1, 0, 0, 0, 0}, 2, 3)}, v{optest.Inf, 0}},
			{binary, []G.Value{optest.Dense(v{40, -200, optest.Inf, -optest.Inf, optest.Inf, optest.NaN}), optest.Dense(v{1, 1, 1, 0, 0.5, 1})}, v{4.248354255291589e-18, 200, 0, 0, optest.Inf, optest.NaN}},
			{gate, []G.Value{G.NewF64(0), G.NewF64(3)}, v{1.5}},
			{optest.OpOf(activation.GLU(optest.Placeholders([]int{2})[0], 0)), []G.Value{optest.Dense(v{3, 5, 0, optest.Inf})}, v{1.5, 5}},
		} {
			optest.WantEach(t, c.op.String(), optest.Do(t, c.op, c.inputs...), c.want, func(got, want float64) bool {
				return optest.Same(got, want) || got == want || math.Abs(got-want) <= 2*optest.ULP[float64](want)
			})
		}
	})
	x := optest.Placeholders([]int{3})[0]
	if G.Must(activation.Softmax(x, 0)) == G.Must(activation.LogSoftmax(x, 0)) {
		t.Error("Softmax and LogSoftmax are one node")
	}
}

// Each row of any tensor must have the bits that it has alone, on the widest path.
func TestRowsDependOnNothingElse(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	rapid.Check(t, func(t *rapid.T) {
		lengths := rapid.SampledFrom([]int{1, 2, 3, 1, 4, 5, 9, 17, 49, 64, 70, 130, 200, 256, 333})
		shape := rapid.SliceOfN(lengths, 1, 4).Filter(func(s []int) bool { return kernel.Size(s) <= optest.Effort(30_000) }).Draw(t, "shape")
		axis := rapid.IntRange(0, len(shape)-1).Draw(t, "axis")
		double := rapid.Bool().Draw(t, "float64")
		n, inner, rowShape := shape[axis], kernel.Size(shape[axis+1:]), slices.Delete(slices.Clone(shape), axis, axis+1)
		x, g, rowGrad := optest.DrawValues(t, kernel.Size(shape)), optest.DrawValues(t, kernel.Size(shape)), optest.DrawValues(t, kernel.Size(rowShape))
		classes := make([]int, len(rowGrad))
		for i := range classes {
			classes[i] = i*7%(n+1) - 1
		}
		wrap := func(v []float64, shape ...int) G.Value {
			if double {
				return optest.NewView[float64](v, shape, rowMajor(shape), unitSteps(shape)).Dense
			}
			return optest.NewView[float32](v, shape, rowMajor(shape), unitSteps(shape)).Dense
		}
		which := rapid.IntRange(0, 8).Draw(t, "op")
		call := func(axis int, x, g, rowGrad, classes G.Value) (optest.Runner, []G.Value) {
			loss, lossGrad, targetGrad := lossOps(axis, false)
			classLoss, classGrad, _ := lossOps(axis, true)
			ops := []optest.Runner{activation.NewSoftmaxOp(axis), activation.NewLogSoftmaxOp(axis), activation.NewSoftmaxOp(axis).Grad(), activation.NewLogSoftmaxOp(axis).Grad(), lossGrad, targetGrad, classGrad, loss, classLoss}
			return ops[which], [][]G.Value{{x}, {x}, {g, x}, {g, x}, {rowGrad, x, g}, {rowGrad, x}, {rowGrad, x, classes}, {x, g}, {x, classes}}[which]
		}

		path := rapid.SampledFrom(simd.Paths()).Draw(t, "path")
		restore, previous := kernel.Eager(), simd.Use(path)
		o, inputs := call(axis, optest.DrawView(t, x, shape, double).Dense, optest.AnyView(t, g, shape).Dense, wrap(rowGrad, rowShape...), optest.Ints(classes, append(rowShape, 1)...))
		got := optest.Do(t, o, inputs...)
		if which < 4 {
			_, inputs = call(axis, wrap(x, shape...), wrap(g, shape...), nil, nil)
			out, err := o.UnsafeDo(inputs...)
			optest.Check(t, err)
			optest.WantSame(t, o.String()+" in place", optest.Elements(out), got)
		}
		restore()
		if path.String() != "go" {
			simd.Use(previous)
		}
		defer simd.Use(previous)

		for _, row := range []int{0, len(classes) / 2, len(classes) - 1, rapid.IntRange(0, len(classes)-1).Draw(t, "row")} {
			of := func(all []float64) (v []float64) {
				for i := 0; i < n; i++ {
					v = append(v, all[(row/inner*n+i)*inner+row%inner])
				}
				return v
			}
			mine := got[row : row+1]
			if which < 7 {
				mine = of(got)
			}
			o, inputs = call(0, wrap(of(x), n), wrap(of(g), n), wrap(rowGrad[row:row+1]), G.NewI(classes[row]))
			optest.WantEach(t, fmt.Sprint(o, ", row ", row), mine, optest.Do(t, o, inputs...), func(a, b float64) bool { return a == b || optest.Same(a, b) })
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
		for _, o := range []activation.Op{activation.NewSoftmaxOp(axis), activation.NewLogSoftmaxOp(axis)} {
			withBias := func(in G.Nodes) (*G.Node, error) { return o.ApplyBias(in[0], in[1], 1) }
			optest.CheckOrders(t, o.String(), optest.NetOf(o), x)
			optest.CheckOrders(t, o.String()+" with a bias", withBias, x, []int{3})
			optest.CheckGradients(t, o.Grad().String(), optest.NetOf(o.Grad()), []int{2, 1, 3, 2}, x)
			optest.CheckGradientOps(t, withBias, x, []int{3})
		}
		loss := func(in G.Nodes) (*G.Node, error) { return activation.SoftmaxCrossEntropy(in[0], in[1], axis) }
		optest.CheckOrders(t, "the loss", loss, x, x)
		optest.CheckGradientOps(t, loss, x, x)
		labels := optest.Ints([]int{1, -1, 0, 1, 0, 0}[:kernel.Size(rows)], rows...)
		optest.CheckOrders(t, "the loss of classes", func(in G.Nodes) (*G.Node, error) {
			return activation.SoftmaxCrossEntropy(in[0], optest.Input(in[0].Graph(), "classes", labels), axis)
		}, x)
		glu := func(in G.Nodes) (*G.Node, error) { return activation.GLU(in[0], axis) }
		optest.CheckOrders(t, "GLU", glu, []int{2, 4, 2})
		optest.CheckGradientOps(t, glu, []int{2, 4, 2})
	}
	optest.CheckOrders(t, "the loss of a vector", func(in G.Nodes) (*G.Node, error) { return activation.SoftmaxCrossEntropy(in[0], in[1], 0) }, []int{3}, []int{3})
	binary := func(in G.Nodes) (*G.Node, error) { return activation.SigmoidCrossEntropy(in[0], in[1]) }
	optest.CheckOrders(t, "the binary loss", binary, []int{2, 2}, []int{2, 2})
	optest.CheckGradientOps(t, binary, x, x)
}

func TestGLUMatchesNaiveModel(t *testing.T) {
	optest.OnEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		half := append([]int{rapid.IntRange(0, 40).Draw(t, "rows")}, rapid.SampledFrom([][]int{nil, {1}, {7}, {3, 5}, {130}, {600}}).Draw(t, "rest")...)
		axis := rapid.IntRange(0, len(half)-1).Draw(t, "axis")
		shape := slices.Clone(half)
		shape[axis] *= 2
		x, g, width := optest.DrawValues(t, kernel.Size(shape)), optest.Normals[float64](optest.Seeded(), kernel.Size(half)), kernel.Size(half[axis:])
		y, dx := make([]float64, len(g)), make([]float64, len(x))
		for i := range y {
			first := i/width*2*width + i%width
			gate, slope := optest.SigmoidRef.At(x[first+width])
			y[i], dx[first], dx[first+width] = x[first]*gate, g[i]*gate, g[i]*x[first]*slope
		}
		in := optest.Placeholders(shape)
		glu := G.Must(activation.GLU(in[0], axis-len(shape)))
		grad, _ := optest.GradOf(glu, in, 0)
		near := func(got, want float64) bool {
			return math.IsNaN(got-got) && math.IsNaN(want-want) || math.Abs(got-want) < 1e-5
		}
		optest.WantEach(t, "GLU", optest.Do(t, glu.Op(), optest.AnyView(t, x, shape).Dense), y, near)
		optest.WantEach(t, "its gradient", optest.Do(t, grad.Op(), optest.AnyView(t, g, half).Dense, optest.AnyView(t, x, shape).Dense), dx, near)
	}))
}

func TestBadRows(t *testing.T) {
	in := optest.Placeholders([]int{2, 3}, []int{3, 2})
	classes := optest.Input(in[0].Graph(), "classes", optest.Ints([]int{0, 0, 0}))
	for says, call := range map[string]func() (*G.Node, error){
		"activation: Softmax: axis 2 is out of range for x of shape (2, 3)": func() (*G.Node, error) { return activation.Softmax(in[0], 2) },
		"activation: LogSoftmax: axis -3 is out of range":                   func() (*G.Node, error) { return activation.LogSoftmax(in[0], -3) },
		"want it to be a whole number":                                      func() (*G.Node, error) { return activation.Softmax(in[0], math.MinInt) },
		"activation: GLU: axis 1 of x has the odd length 3":                 func() (*G.Node, error) { return activation.GLU(in[0], 1) },
		"target has shape (3, 2), want logits's shape (2, 3)":               func() (*G.Node, error) { return activation.SoftmaxCrossEntropy(in[0], in[1], 1) },
		"target has shape (3), want (2) for axis 1":                         func() (*G.Node, error) { return activation.SoftmaxCrossEntropy(in[0], classes, 1) },
		"activation: SigmoidCrossEntropy: target has shape (3, 2)":          func() (*G.Node, error) { return activation.SigmoidCrossEntropy(in[0], in[1]) },
		"value has shape (3, 2), want gate's shape (2, 3)":                  func() (*G.Node, error) { return activation.NewSiLUOp().ApplyGate(in[0], in[1]) },
		"a gate must be elementwise":                                        func() (*G.Node, error) { return activation.NewSoftmaxOp(0).ApplyGate(in[0], in[0]) },
	} {
		_, err := call()
		optest.WantError(t, err, says)
	}

	loss, grad, _ := lossOps(1, true)
	out, dx := optest.Dense([]float64{7, 7}), optest.Dense(optest.Repeat(7.0, 6), 2, 3)
	_, err := loss.UsePreallocDo(out, optest.Zeros(2, 3), optest.Ints([]int{0, 3}))
	optest.WantError(t, err, "activation: SoftmaxCrossEntropy: the class of row 1 is 3, want one below 3")
	_, err = grad.UsePreallocDo(dx, out, optest.Zeros(2, 3), optest.Ints([]int64{1 << 40, 0}))
	optest.WantError(t, err, "the class of row 0")
	_, err = loss.UsePreallocDo(out, optest.Zeros(2, 3), optest.Zeros(2))
	optest.WantError(t, err, "target has dtype float64, want int")
	optest.WantSame(t, "the outputs after errors", append(optest.Elements(out), optest.Elements(dx)...), optest.Repeat(7.0, 8))
	optest.WantSame(t, "no rows", optest.Do(t, activation.NewSoftmaxOp(1), optest.Zeros(0, 3)), nil)
	optest.WantSame(t, "empty rows", optest.Do(t, loss, optest.Zeros(2, 0), optest.Ints([]int{-1, -1})), []float64{0, 0})
}

func TestLossesMakeNoLargeTemporary(t *testing.T) {
	optest.SkipUnderRace(t)
	for _, shape := range [][]int{{1 << 20, 2}, {2048, 1024}, {1, 1 << 21}, {8, 256, 1024}} {
		rows := kernel.Size(shape) / shape[1]
		x, out, classes := optest.Zeros(shape...), optest.Zeros(append([]int{shape[0]}, shape[2:]...)...), optest.Ints(make([]int32, rows), append([]int{shape[0]}, shape[2:]...)...)
		for i, target := range []G.Value{x, classes} {
			loss, _, _ := lossOps(1, i == 1)
			if bytes := optest.AllocatedBy(t, func() (G.Value, error) { return loss.UsePreallocDo(out, x, target) }); bytes > 1<<20 {
				t.Errorf("%v on %v allocated %d bytes", loss, shape, bytes)
			}
		}
	}
}
