package activation

import (
	"flag"
	"math"
	"math/rand"
	"os"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/activation/activation/internal/kernel"
)

// TestMain seeds the property tests. The -rapid flags still override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// indexes calls visit for each index of shape, in row-major order.
func indexes(shape []int, visit func(flat int, index []int)) {
	index := make([]int, len(shape))
	for flat := 0; flat < product(shape); flat++ {
		for axis, rest := len(shape)-1, flat; axis >= 0; axis-- {
			index[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		visit(flat, index)
	}
}

// sideIndexes returns the index of each element's slope or bias, and their number.
func sideIndexes(shape []int, varies []bool) (at []int, count int) {
	count = 1
	for axis, n := range shape {
		if varies[axis] {
			count *= n
		}
	}
	at = make([]int, product(shape))
	indexes(shape, func(flat int, index []int) {
		for axis, i := range index {
			if varies[axis] {
				at[flat] = at[flat]*shape[axis] + i
			}
		}
	})
	return at, count
}

// A view is a tensor over a larger buffer, with the place of each element.
type view struct {
	*tensor.Dense
	buffer *tensor.Dense
	places []int
}

const gap = -777 // fills a buffer between its view's elements

// newView lays values out with the axes in the given order, innermost first, and
// the given step along each.
func newView[T kernel.Float](values []float64, shape, order, steps []int) view {
	strides, size := make([]int, len(shape)), 1
	for _, axis := range order {
		strides[axis] = size * steps[axis]
		size *= steps[axis] * max(1, shape[axis])
	}
	buffer := repeat[T](gap, size+2)
	v := view{Dense: dense(buffer[1 : size+1]), buffer: dense(buffer)}
	v.AP = tensor.MakeAP(slices.Clone(shape), strides, 0, 0)
	indexes(shape, func(flat int, index []int) {
		at := 1
		for axis, i := range index {
			at += i * strides[axis]
		}
		buffer[at] = T(values[flat])
		v.places = append(v.places, at)
	})
	return v
}

func drawView(t *rapid.T, values []float64, shape []int, double bool) view {
	columns := rapid.IntRange(-1, len(shape)-1).Draw(t, "the axis before a gap")
	order, steps := make([]int, len(shape)), make([]int, len(shape))
	plain := rapid.Bool().Draw(t, "plain")
	for i := range order {
		order[i], steps[i] = len(shape)-1-i, 1
		if i == columns {
			steps[i] = 2
		}
		if !plain {
			steps[i] = rapid.IntRange(1, 2).Draw(t, "step")
		}
	}
	if !plain {
		order = rapid.Permutation(order).Draw(t, "order")
	}
	if double {
		return newView[float64](values, shape, order, steps)
	}
	return newView[float32](values, shape, order, steps)
}

// want checks the view's elements, and that nothing between them has changed.
func (v view) want(t failer, what string, values []float64, agree func(got, want float64) bool) {
	t.Helper()
	got := elements(v.buffer)
	want := repeat[float64](gap, len(got))
	for i, at := range v.places {
		want[at] = values[i]
	}
	wantEach(t, what, got, want, agree)
}

// drawValues returns quarters, so that sums and products are exact in either dtype.
func drawValues(t *rapid.T, n int) []float64 {
	rng := rand.New(rand.NewSource(rapid.Int64().Draw(t, "values")))
	specials := rapid.SampledFrom([][]float64{nil, nil, {inf, -inf, nan, math.Copysign(0, -1)}}).Draw(t, "specials")
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(rng.Intn(65)-32) / 4
		if specials != nil && rng.Intn(10) == 0 {
			values[i] = specials[rng.Intn(len(specials))]
		}
	}
	return values
}

func drawShape(t *rapid.T) []int {
	lengths := rapid.SampledFrom([]int{2, 3, 1, 4, 5, 7, 2, 3, 1, 16, 49, 300, 0})
	return rapid.SliceOfN(lengths, 0, 5).Filter(func(s []int) bool {
		size := 1
		for _, n := range s {
			size *= max(n, 1)
		}
		return size <= effort(20_000)
	}).Draw(t, "shape")
}

// drawSlope returns a PReLU op, a shape that its slope may have, and the axes along which that varies.
func drawSlope(t *rapid.T, shape []int) (o PReLUOp, slope []int, varies []bool) {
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
		return NewBroadcastPReLUOp(), slope, varies
	}
	return NewPReLUOp(shared...), rapid.SampledFrom([][]int{slope, squeezed, {product(slope)}}).Draw(t, "slope"), varies
}

// checkRun runs o in one of the three ways, and checks every buffer. The result is like one of the views.
func checkRun(t *rapid.T, o runner, result int, want []float64, agree func(got, want float64) bool, views ...view) {
	inputs, before := make([]G.Value, len(views)), make([][]float64, len(views))
	for i, v := range views {
		inputs[i], before[i] = v.Dense, elements(v.buffer)
	}
	like := views[result]
	switch way := rapid.IntRange(0, 2).Draw(t, "way"); {
	case way == 0:
		out, err := o.Do(inputs...)
		check(t, err)
		if !slices.Equal(out.Shape(), like.Shape()) || out.Dtype() != like.Dtype() {
			t.Fatalf("%v: got %v of %v, want %v of %v", o, out.Shape(), out.Dtype(), like.Shape(), like.Dtype())
		}
		wantEach(t, o.String(), elements(out), want, agree)
	case way == 1 && like.Dtype() == views[0].Dtype() && slices.Equal(like.Shape(), views[0].Shape()):
		_, err := o.UnsafeDo(inputs...)
		check(t, err)
		views[0].want(t, o.String()+" in place", want, agree)
		copy(before[0], elements(views[0].buffer))
	default:
		out := drawView(t, make([]float64, len(want)), like.Shape(), like.Dtype() == tensor.Float64)
		_, err := o.UsePreallocDo(out.Dense, inputs...)
		check(t, err)
		out.want(t, o.String()+" into a view", want, agree)
	}
	for i, v := range views {
		wantSame(t, o.String()+": an input", elements(v.buffer), before[i])
	}
}

func anyView(t *rapid.T, values []float64, shape []int) view {
	return drawView(t, values, shape, rapid.Bool().Draw(t, "float64"))
}

func TestPReLUMatchesNaiveModel(t *testing.T) {
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		shape := drawShape(t)
		o, slopeShape, varies := drawSlope(t, shape)
		at, count := sideIndexes(shape, varies)
		x, g, alpha := drawValues(t, len(at)), drawValues(t, len(at)), drawValues(t, count)

		y, dx, dalpha := make([]float64, len(x)), make([]float64, len(x)), make([]float64, count)
		for i, j := range at {
			y[i], dx[i] = when(x[i] > 0, x[i], alpha[j]*x[i]), when(x[i] > 0, g[i], alpha[j]*g[i])
			dalpha[j] += when(x[i] > 0, 0, g[i]*x[i])
		}
		checkRun(t, o, 0, y, same, anyView(t, x, shape), anyView(t, alpha, slopeShape))
		checkRun(t, o.Grad(), 1, dx, same, anyView(t, g, shape), anyView(t, x, shape), anyView(t, alpha, slopeShape))
		checkRun(t, o.SlopeGrad(), 2, dalpha, same, anyView(t, g, shape), anyView(t, x, shape), anyView(t, alpha, slopeShape))
	}))
}

func TestActivationsMatchNaiveModel(t *testing.T) {
	rows := defaults[float64]()
	near := func(got, want float64) bool {
		return same(got, want) || math.Abs(got-want) <= 2e-6*max(1, math.Abs(want))
	}
	onEachPath(t, rapid.MakeCheck(func(t *rapid.T) {
		r, shape := rows[rapid.IntRange(0, len(rows)-1).Draw(t, "op")], drawShape(t)
		x, g := drawValues(t, product(shape)), drawValues(t, product(shape))
		value, grad, shifted := runner(r.op), runner(r.op.Grad()), x
		var bias []view

		if len(shape) > 0 && rapid.Bool().Draw(t, "bias") {
			axis := rapid.IntRange(-len(shape), len(shape)-1).Draw(t, "axis")
			varies := make([]bool, len(shape))
			varies[(axis+len(shape))%len(shape)] = true
			at, count := sideIndexes(shape, varies)
			b, sums := drawValues(t, count), make([]float64, count)
			shifted = make([]float64, len(x))
			for i, j := range at {
				shifted[i] = x[i] + b[j]
				sums[j] += g[i]
			}
			var total runner
			value, grad, total = biased(r.op, axis)
			bias = []view{anyView(t, b, rapid.SampledFrom([][]int{{count}, {1, count, 1}}).Draw(t, "bias shape"))}
			checkRun(t, total, 1, sums, same, anyView(t, g, shape), anyView(t, b, []int{count}))
		}

		y, dx := make([]float64, len(x)), make([]float64, len(x))
		for i, v := range shifted {
			y[i], dx[i] = r.at(v)
			g[i] = when(math.IsInf(g[i], 0) || math.IsNaN(g[i]), 1, g[i]) // TestKnownValues has those
			dx[i] *= g[i]
		}
		if bias == nil {
			gate, _ := gated(r.op)
			times := make([]float64, len(x))
			for i := range times {
				times[i] = y[i] * g[i]
			}
			checkRun(t, gate, 0, times, near, anyView(t, x, shape), anyView(t, g, shape))
		}
		checkRun(t, value, 0, y, near, append([]view{anyView(t, x, shape)}, bias...)...)
		checkRun(t, grad, 1, dx, near, append([]view{anyView(t, g, shape), anyView(t, x, shape)}, bias...)...)
	}))
}

// hostLayouts makes views with the tensor package's own methods, whose flags
// mislead in the ways that the names say.
func hostLayouts(t *testing.T, seed int64) map[string]*tensor.Dense {
	matrix := func(shape ...int) *tensor.Dense {
		return dense(normals[float64](rand.New(rand.NewSource(seed)), product(shape)), shape...)
	}
	transposed := func(d *tensor.Dense) *tensor.Dense { check(t, d.T()); return d }
	sliced := func(d *tensor.Dense, by ...tensor.Slice) *tensor.Dense {
		v, err := d.Slice(by...)
		check(t, err)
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
		indexes(d.Shape(), func(_ int, index []int) {
			v, err := d.At(index...)
			check(t, err)
			values = append(values, v.(float64))
		})
		return values
	}
	for name, x := range hostLayouts(t, 1) {
		grad, alpha, out := hostLayouts(t, 2)[name], hostLayouts(t, 3)[name], hostLayouts(t, 4)[name]
		xs, gs, as, before := read(x), read(grad), read(alpha), elements(out)
		want := make([]float64, len(xs))
		for i := range want {
			want[i] = when(xs[i] > 0, gs[i], as[i]*gs[i])
		}
		_, err := NewBroadcastPReLUOp().Grad().UsePreallocDo(out, grad, x, alpha)
		check(t, err)
		wantSame(t, name, read(out), want)

		changed := 0
		for i, v := range elements(out) {
			changed += int(when(v != before[i], 1, 0))
		}
		if changed != len(want) {
			t.Errorf("%s: %d elements changed, want %d", name, changed, len(want))
		}
	}
}

func TestEmptyTensors(t *testing.T) {
	x := zeros(0, 4)
	wantSame(t, "y", do(t, NewSoftplusOp(1), x), nil)
	out, err := NewPReLUOp().SlopeGrad().UsePreallocDo(dense(repeat(7.0, 4)), x, x, zeros(4))
	check(t, err)
	wantSame(t, "dalpha", elements(out), make([]float64, 4))
}
