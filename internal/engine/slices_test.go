package engine_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/guard"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

// A sliceCall is one of the four functions, with the op on tensors that it must agree with.
type sliceCall[T kernel.Float] struct {
	name   string
	call   func(dst, a, b []T) error
	model  G.Op
	biased bool
}

func sliceCalls[T kernel.Float](o activation.Op, elementwise bool) []sliceCall[T] {
	biased, _, _ := optest.Biased(o, -1)
	calls := []sliceCall[T]{
		{name: "Map", model: o, call: func(dst, x, _ []T) error { return activation.Map(o, dst, x) }},
		{name: "MapGrad", model: o.Grad(), call: func(dst, g, x []T) error { return activation.MapGrad(o, dst, g, x) }},
		{name: "MapBias", model: biased, biased: true, call: func(dst, x, bias []T) error { return activation.MapBias(o, dst, x, bias) }},
	}
	if elementwise {
		gate, _ := optest.Gated(o)
		calls = append(calls, sliceCall[T]{name: "MapGate", model: gate, call: func(dst, a, b []T) error { return activation.MapGate(o, dst, a, b) }})
	}
	return calls
}

func everySliceCall[T kernel.Float]() []sliceCall[T] {
	calls := append(sliceCalls[T](activation.NewSoftmaxOp(-1), false), sliceCalls[T](activation.NewLogSoftmaxOp(-1), false)...)
	for _, r := range optest.Defaults[T]() {
		calls = append(calls, sliceCalls[T](r.Op, true)...)
	}
	return append(calls, sliceCalls[T](optest.Snake, true)...)
}

func TestSlicesHaveTheBitsOfTheOps(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) { optest.InBothDtypes(t, testSlices[float32], testSlices[float64]) })
}

func testSlices[T kernel.Float](t *testing.T) {
	const longest = 5000
	rng := optest.Seeded()
	pages := []guard.Region{guard.New(t, 8*longest), guard.New(t, 8*longest), guard.New(t, 8*longest)}
	for i, c := range everySliceCall[T]() {
		for j, size := range [][2]int{{1, 1}, {7, 7}, {64, 16}, {77, 7}, {900, 300}, {longest, longest}}[:optest.Either(testing.Short(), 4, 6)] {
			n, width := size[0], size[optest.Either(c.biased, 1, 0)]
			a, b := optest.Normals[T](rng, n), optest.Normals[T](rng, width)
			a[n/2] = T([]float64{-optest.Inf, 0, 30, optest.NaN}[(i+j)%4])
			want := optest.Do(t, c.model, []G.Value{optest.Dense(a, n/width, width), optest.Dense(b, 1, width)}[:c.model.Arity()]...)
			for over := 0; over < 3; over++ {
				atEnd := (i+j+over)%2 == 0
				all := [][]T{guard.Slice[T](pages[0], n, atEnd), guard.Slice[T](pages[1], width, atEnd), guard.Slice[T](pages[2], n, atEnd)}
				copy(all[0], a)
				copy(all[1], b)
				if dst := all[over]; len(dst) == n {
					optest.Check(t, c.call(dst, all[0], all[1]))
					optest.WantSame(t, fmt.Sprint(c.name, " of ", c.model, " on ", size, ", over slice ", over), optest.Convert[float64](dst), want)
				}
			}
		}
	}
}

func TestSlicesAllocateNothingAndStartNoGoroutine(t *testing.T) {
	optest.SkipUnderRace(t)
	defer kernel.Eager()()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	rng := optest.Seeded()
	a, b := optest.Normals[float32](rng, 4096), optest.Normals[float32](rng, 4096)
	for _, c := range everySliceCall[float32]() {
		for _, dst := range [][]float32{make([]float32, len(a)), a, b} {
			// AllocsPerRun would leave one thread, and to start a goroutine allocates.
			const runs = 50
			var before, after runtime.MemStats
			optest.Check(t, c.call(dst, a, b))
			runtime.ReadMemStats(&before)
			for run := 0; run < runs; run++ {
				_ = c.call(dst, a, b)
			}
			if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs >= runs {
				t.Errorf("%s of %v allocates", c.name, c.model)
			}
		}
	}
}

func TestSoftmaxTakesASliceAsOneRow(t *testing.T) {
	dst := make([]float64, 4)
	optest.Check(t, activation.Map(activation.NewSoftmaxOp(3), dst, []float64{0, 0, 0, 0}))
	optest.WantSame(t, "Map", dst, []float64{0.25, 0.25, 0.25, 0.25})
	optest.Check(t, activation.MapBias(activation.NewSoftmaxOp(0), dst, []float64{1, 0, 1, -optest.Inf}, []float64{0, 1}))
	optest.WantSame(t, "MapBias", dst, []float64{0.5, 0.5, 1, 0})
}

func TestBadSlices(t *testing.T) {
	relu, all := activation.NewReLUOp(), []float32{-1, -2, -3, -4, -5, -6, -7, -8, -9, -10}
	before, a, b := slices.Clone(all), all[:4], all[4:8]
	for want, err := range map[string]error{
		"ReLU: x has 3 elements, want the 4 of dst":                activation.Map(relu, a, b[:3]),
		"ReLU: x has 0 elements":                                   activation.Map(relu, a, nil),
		"ReLU: dst partly overlaps x":                              activation.Map(relu, a, all[3:7]),
		"ReLUGrad: grad has 6 elements":                            activation.MapGrad(relu, a, all[4:], b),
		"ReLUGrad: dst partly overlaps x":                          activation.MapGrad(relu, b, a, all[1:5]),
		"ReLU: x has 4 elements, want a multiple of the 3 of bias": activation.MapBias(relu, a, a, b[:3]),
		"ReLU: x has 4 elements, want a multiple of the 0 of bias": activation.MapBias(relu, a, a, nil),
		"ReLU: dst partly overlaps bias":                           activation.MapBias(relu, a, b, a[:2]),
		"Tanh: dst partly overlaps bias":                           activation.MapBias(activation.NewTanhOp(), a, b, all[1:5]),
		"Softplus: beta is 1e+300":                                 activation.MapBias(activation.NewSoftplusOp(1e300), a, b, b),
		"ReLUGate: value has 2 elements":                           activation.MapGate(relu, a, b, all[8:]),
		"Softmax: a gate must be elementwise":                      activation.MapGate(activation.NewSoftmaxOp(0), a, b, b),
		"Softplus: beta is 1e+300, which is +Inf in float32":       activation.Map(activation.NewSoftplusOp(1e300), a, b),
		"zero op": activation.Map(activation.Op{}, a, b),
	} {
		optest.WantError(t, err, "activation: "+want)
	}
	if !slices.Equal(all, before) {
		t.Errorf("the slices have become %v", all)
	}
	optest.Check(t, activation.MapBias[float64](relu, nil, nil, nil))
	optest.Check(t, activation.Map[float64](activation.NewSoftmaxOp(0), nil, nil))
}

// Short rows and short biases have paths of their own, and each path must check for overlap.
func TestAPartialOverlapIsRefusedAtEveryLength(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) {
		optest.InBothDtypes(t, testPartialOverlap[float32], testPartialOverlap[float64])
	})
}

func testPartialOverlap[T kernel.Float](t *testing.T) {
	var calls []sliceCall[T]
	calls = append(calls, sliceCalls[T](activation.NewSoftmaxOp(-1), false)...)
	calls = append(calls, sliceCalls[T](activation.NewLogSoftmaxOp(-1), false)...)
	calls = append(calls, sliceCalls[T](activation.NewTanhOp(), true)...)
	for _, n := range []int{2, 3, 8, 10, 17, 64, 300, 2049} {
		before := optest.Normals[T](optest.Seeded(), 4*n)
		for _, c := range calls {
			for input := 0; input < c.model.Arity(); input++ {
				for _, offset := range []int{1 - n, -1, 1, n - 1} {
					memory := slices.Clone(before)
					dst, inputs := memory[n:][:n], [2][]T{memory[3*n:], memory[3*n:]}
					inputs[input] = memory[n+offset:][:n]
					optest.WantError(t, c.call(dst, inputs[0], inputs[1]), "dst partly overlaps")
					if t.Failed() || !slices.Equal(memory, before) {
						t.Fatalf("%s of %v on %d elements, with input %d at offset %d: want an error, and nothing written", c.name, c.model, n, input, offset)
					}
				}
			}
		}
	}
}
