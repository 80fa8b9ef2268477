package operand_test

import (
	"math"
	"math/rand"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

func drawShape(t *rapid.T) []int {
	lengths := rapid.SampledFrom([]int{2, 3, 1, 4, 5, 7, 2, 3, 1, 16, 49, 300, 0})
	return rapid.SliceOfN(lengths, 0, 5).Filter(func(s []int) bool {
		size := 1
		for _, n := range s {
			size *= max(n, 1)
		}
		return size <= optest.Effort(20_000)
	}).Draw(t, "shape")
}

// drawSlope returns a PReLU op, a shape that its slope may have, and the axes along which that varies.
func drawSlope(t *rapid.T, shape []int) (o activation.PReLUOp, slope []int, varies []bool) {
	varies = rapid.SliceOfN(rapid.Bool(), len(shape), len(shape)).Draw(t, "varies")
	onnx := rapid.Bool().Draw(t, "broadcast")
	var shared, squeezed []int
	for axis, n := range shape {
		if !varies[axis] {
			shared = append(shared, axis-len(shape)*rapid.IntRange(0, 1).Draw(t, "from the end"))
		}
		varies[axis] = varies[axis] && (onnx || axis > 0 || len(shape) == 1)
		if varies[axis] {
			slope, squeezed = append(slope, n), append(squeezed, n)
		} else if slope != nil {
			slope = append(slope, 1)
		}
	}
	if onnx {
		return activation.NewBroadcastPReLUOp(), slope, varies
	}
	return activation.NewPReLUOp(shared...), rapid.SampledFrom([][]int{slope, squeezed, {kernel.Size(slope)}}).Draw(t, "slope"), varies
}

// checkRun runs o in one of the three ways, and checks every buffer. The result is like one of the views.
func checkRun(t *rapid.T, o optest.Runner, result int, want []float64, agree func(got, want float64) bool, views ...optest.View) {
	inputs, before := make([]G.Value, len(views)), make([][]float64, len(views))
	for i, v := range views {
		inputs[i], before[i] = v.Dense, optest.Elements(v.Buffer)
	}
	like := views[result]
	switch way := rapid.IntRange(0, 2).Draw(t, "way"); {
	case way == 0:
		out, err := o.Do(inputs...)
		optest.Check(t, err)
		if !slices.Equal(out.Shape(), like.Shape()) || out.Dtype() != like.Dtype() {
			t.Fatalf("%v: got %v of %v, want %v of %v", o, out.Shape(), out.Dtype(), like.Shape(), like.Dtype())
		}
		optest.WantEach(t, o.String(), optest.Elements(out), want, agree)
	case way == 1 && like.Dtype() == views[0].Dtype() && slices.Equal(like.Shape(), views[0].Shape()):
		_, err := o.UnsafeDo(inputs...)
		optest.Check(t, err)
		views[0].Want(t, o.String()+" in place", want, agree)
		copy(before[0], optest.Elements(views[0].Buffer))
	default:
		out := optest.DrawView(t, make([]float64, len(want)), like.Shape(), like.Dtype() == tensor.Float64)
		_, err := o.UsePreallocDo(out.Dense, inputs...)
		optest.Check(t, err)
		out.Want(t, o.String()+" into a view", want, agree)
	}
	for i, v := range views {
		optest.WantSame(t, o.String()+": an input", optest.Elements(v.Buffer), before[i])
	}
}

func TestPReLUMatchesNaiveModel(t *testing.T) {
	optest.OnEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		shape := drawShape(t)
		o, slopeShape, varies := drawSlope(t, shape)
		at, count := optest.BroadcastIndexes(shape, varies)
		x, g, alpha := optest.DrawValues(t, len(at)), optest.DrawValues(t, len(at)), optest.DrawValues(t, count)

		y, dx, dalpha := make([]float64, len(x)), make([]float64, len(x)), make([]float64, count)
		for i, j := range at {
			y[i], dx[i] = optest.When(x[i] > 0, x[i], alpha[j]*x[i]), optest.When(x[i] > 0, g[i], alpha[j]*g[i])
			dalpha[j] += optest.When(x[i] > 0, 0, g[i]*x[i])
		}
		checkRun(t, o, 0, y, optest.Same, optest.AnyView(t, x, shape), optest.AnyView(t, alpha, slopeShape))
		checkRun(t, o.Grad(), 1, dx, optest.Same, optest.AnyView(t, g, shape), optest.AnyView(t, x, shape), optest.AnyView(t, alpha, slopeShape))
		checkRun(t, o.SlopeGrad(), 2, dalpha, optest.Same, optest.AnyView(t, g, shape), optest.AnyView(t, x, shape), optest.AnyView(t, alpha, slopeShape))
	}))
}

func TestActivationsMatchNaiveModel(t *testing.T) {
	rows := optest.Defaults[float64]()
	near := func(got, want float64) bool {
		return optest.Same(got, want) || math.Abs(got-want) <= 2e-6*max(1, math.Abs(want))
	}
	optest.OnEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		r, shape := rows[rapid.IntRange(0, len(rows)-1).Draw(t, "op")], drawShape(t)
		x, g := optest.DrawValues(t, kernel.Size(shape)), optest.DrawValues(t, kernel.Size(shape))
		value, grad, shifted := optest.Runner(r.Op), optest.Runner(r.Op.Grad()), x
		var bias []optest.View

		if len(shape) > 0 && rapid.Bool().Draw(t, "bias") {
			axis := rapid.IntRange(-len(shape), len(shape)-1).Draw(t, "axis")
			varies := make([]bool, len(shape))
			varies[(axis+len(shape))%len(shape)] = true
			at, count := optest.BroadcastIndexes(shape, varies)
			b, sums := optest.DrawValues(t, count), make([]float64, count)
			shifted = make([]float64, len(x))
			for i, j := range at {
				shifted[i] = x[i] + b[j]
				sums[j] += g[i]
			}
			var total optest.Runner
			value, grad, total = optest.Biased(r.Op, axis)
			bias = []optest.View{optest.AnyView(t, b, rapid.SampledFrom([][]int{{count}, {1, count, 1}}).Draw(t, "bias shape"))}
			checkRun(t, total, 1, sums, optest.Same, optest.AnyView(t, g, shape), optest.AnyView(t, b, []int{count}))
		}

		y, dx := make([]float64, len(x)), make([]float64, len(x))
		for i, v := range shifted {
			y[i], dx[i] = r.At(v)
			g[i] = optest.When(math.IsInf(g[i], 0) || math.IsNaN(g[i]), 1, g[i]) // TestKnownValues has those
			dx[i] *= g[i]
		}
		if bias == nil {
			gate, _ := optest.Gated(r.Op)
			times := make([]float64, len(x))
			for i := range times {
				times[i] = y[i] * g[i]
			}
			checkRun(t, gate, 0, times, near, optest.AnyView(t, x, shape), optest.AnyView(t, g, shape))
		}
		checkRun(t, value, 0, y, near, append([]optest.View{optest.AnyView(t, x, shape)}, bias...)...)
		checkRun(t, grad, 1, dx, near, append([]optest.View{optest.AnyView(t, g, shape), optest.AnyView(t, x, shape)}, bias...)...)
	}))
}

// hostLayouts makes views with the tensor package's own methods, whose flags
// mislead in the ways that the names say.
func hostLayouts(t *testing.T, seed int64) map[string]*tensor.Dense {
	matrix := func(shape ...int) *tensor.Dense {
		return optest.Dense(optest.Normals[float64](rand.New(rand.NewSource(seed)), kernel.Size(shape)), shape...)
	}
	transposed := func(d *tensor.Dense) *tensor.Dense { optest.Check(t, d.T()); return d }
	sliced := func(d *tensor.Dense, by ...tensor.Slice) *tensor.Dense {
		v, err := d.Slice(by...)
		optest.Check(t, err)
		return v.(*tensor.Dense)
	}
	columnMajor := func(shape ...int) *tensor.Dense {
		return tensor.New(tensor.WithShape(shape...), tensor.AsFortran(matrix(shape...).Float64s()))
	}
	return map[string]*tensor.Dense{
		"transposed":                 transposed(matrix(5, 3)),
		"sliced":                     sliced(matrix(5, 7), G.S(1, 4), G.S(2, 6)),
		"stepped":                    sliced(matrix(6, 8), G.S(0, 6, 2), G.S(0, 8, 2)),
		"a column":                   sliced(matrix(5, 7), nil, G.S(3)),
		"a slice of a transpose":     sliced(transposed(matrix(5, 7)), G.S(1, 4)),
		"a clone with gaps":          sliced(matrix(5, 7), nil, G.S(2, 6)).Clone().(*tensor.Dense),
		"column-major":               columnMajor(3, 5),
		"a row with a single stride": tensor.New(tensor.AsFortran(nil), tensor.WithShape(1, 5), tensor.WithBacking(matrix(5).Float64s())),
	}
}

func TestHostLayouts(t *testing.T) {
	read := func(d *tensor.Dense) (values []float64) {
		optest.Indexes(d.Shape(), func(_ int, index []int) {
			v, err := d.At(index...)
			optest.Check(t, err)
			values = append(values, v.(float64))
		})
		return values
	}
	for name, x := range hostLayouts(t, 1) {
		grad, alpha, out := hostLayouts(t, 2)[name], hostLayouts(t, 3)[name], hostLayouts(t, 4)[name]
		xs, gs, as, before := read(x), read(grad), read(alpha), optest.Elements(out)
		want := make([]float64, len(xs))
		for i := range want {
			want[i] = optest.When(xs[i] > 0, gs[i], as[i]*gs[i])
		}
		_, err := activation.NewBroadcastPReLUOp().Grad().UsePreallocDo(out, grad, x, alpha)
		optest.Check(t, err)
		optest.WantSame(t, name, read(out), want)

		changed := 0
		for i, v := range optest.Elements(out) {
			changed += int(optest.When(v != before[i], 1, 0))
		}
		if changed != len(want) {
			t.Errorf("%s: %d elements changed, want %d", name, changed, len(want))
		}
	}
}

func TestEmptyTensors(t *testing.T) {
	x := optest.Zeros(0, 4)
	optest.WantSame(t, "y", optest.Do(t, activation.NewSoftplusOp(1), x), nil)
	out, err := activation.NewPReLUOp().SlopeGrad().UsePreallocDo(optest.Dense(optest.Repeat(7.0, 4)), x, x, optest.Zeros(4))
	optest.Check(t, err)
	optest.WantSame(t, "dalpha", optest.Elements(out), make([]float64, 4))
}
