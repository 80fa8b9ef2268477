package main

import (
	"math"
	"math/rand"
	"runtime"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
)

// A job is one computation on one shape. The peers receive it as JSON.
type job struct {
	Op      string `json:"op"`
	Passes  string `json:"passes"`
	Dtype   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Slope   []int  `json:"slope"` // for PReLU; it lines up with the last axes
	Threads int    `json:"threads"`

	columns   bool // x is the first quarter of a wider matrix
	saturated bool // |x| is between 20 and 1000, not normally distributed
}

const (
	value      = "value"
	gradient   = "gradient"
	bothPasses = "both"
)

func (j job) size() int { return tensor.Shape(j.Shape).TotalSize() }

// contenders are the Go ones for a job. loop is nil where there is none.
type contenders struct {
	x, out     *tensor.Dense
	ours, loop func() error
}

func (j job) prepare() (contenders, error) {
	if j.Dtype == "float32" {
		return prepare(j, (*tensor.Dense).Float32s)
	}
	return prepare(j, (*tensor.Dense).Float64s)
}

func (j job) dtype() tensor.Dtype {
	if j.Dtype == "float32" {
		return tensor.Float32
	}
	return tensor.Float64
}

// random fills v with normal numbers of deviation 3. They repeat, but too slowly for a branch
// predictor to learn them.
func random[T kernel.Float](v []T, saturated bool) {
	rng := rand.New(rand.NewSource(int64(len(v))))
	head := v[:min(len(v), 1<<18)]
	for i := range head {
		head[i] = T(3 * rng.NormFloat64())
		if saturated {
			head[i] = T(math.Copysign(20*math.Pow(50, rng.Float64()), float64(head[i])))
		}
	}
	for n := len(head); n < len(v); {
		n += copy(v[n:], head)
	}
}

func prepare[T kernel.Float](j job, data func(*tensor.Dense) []T) (contenders, error) {
	fresh := func(shape []int, saturated bool) *tensor.Dense {
		t := tensor.NewDense(j.dtype(), shape)
		random(data(t), saturated)
		return t
	}
	x, g, out := fresh(j.Shape, j.saturated), fresh(j.Shape, false), fresh(j.Shape, false)
	slope, dslope := fresh(j.Slope, false), fresh(j.Slope, false)

	if j.columns {
		view, err := fresh([]int{j.Shape[0], 4 * j.Shape[1]}, false).Slice(nil, G.S(0, j.Shape[1]))
		if err != nil {
			return contenders{}, err
		}
		x = view.(*tensor.Dense)
	}
	var forward, backward func() error
	o, isOp := opNamed(j.Op)
	switch {
	case j.Op == "PReLU":
		o := activation.NewBroadcastPReLUOp()
		dx, dalpha := into(o.Grad(), out, g, x, slope), into(o.SlopeGrad(), dslope, g, x, slope)
		forward, backward = into(o, out, x, slope), inTurn(dx, dalpha)
	case isOp:
		forward, backward = into(o, out, x), into(o.Grad(), out, g, x)
	default:
		var err error
		if forward, backward, err = nodeKernels(j.Op, x); err != nil {
			return contenders{}, err
		}
	}

	passes := map[string]func() error{value: forward, gradient: backward, bothPasses: inTurn(forward, backward)}
	c := contenders{x: x, out: out, ours: passes[j.Passes]}
	if loop := plainLoop[T](j); loop != nil {
		dst, xs, gs := data(out), data(x), data(g)
		c.loop = func() error { loop(dst, xs, gs); return nil }
	}
	return c, nil
}

func into(o G.UsePreallocDoer, out G.Value, inputs ...G.Value) func() error {
	return func() error {
		_, err := o.UsePreallocDo(out, inputs...)
		return err
	}
}

func inTurn(first, second func() error) func() error {
	return func() error {
		if err := first(); err != nil {
			return err
		}
		return second()
	}
}

// withThreads sets GOMAXPROCS, and returns the function that restores it.
func withThreads(n int) func() {
	previous := runtime.GOMAXPROCS(n)
	return func() { runtime.GOMAXPROCS(previous) }
}
