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

// A job describes one computation to time. The peers receive its exported fields as JSON.
type job struct {
	Op      string `json:"op"`
	Passes  string `json:"passes"` // value, gradient or bothPasses
	Dtype   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Slope   []int  `json:"slope"` // the shape of PReLU's slope, which is aligned with x's last axes
	Threads int    `json:"threads"`

	columnView bool // x is a view of the first quarter of a wider matrix's columns
	saturated  bool // |x| is between 20 and 1000, far out in the activations' tails
}

// The passes that a job can time: the forward pass, the backward pass, or one after the other.
const (
	value      = "value"
	gradient   = "gradient"
	bothPasses = "both"
)

func (j job) size() int { return tensor.Shape(j.Shape).TotalSize() }

// A workload is a job made ready to run in Go. ours calls our kernels, and loop calls the plain Go
// loop, or is nil if the job has none.
type workload struct {
	x, out     *tensor.Dense
	ours, loop func() error
}

// prepare allocates the job's tensors and returns its workload.
func (j job) prepare() (workload, error) {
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

// fillRandom fills v with normally distributed numbers of standard deviation 3, or with saturated ones
// as job describes them. To save time they repeat after 2^18 elements, which is too long a period for
// a branch predictor to learn.
func fillRandom[T kernel.Float](v []T, saturated bool) {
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

// prepare implements job.prepare for the dtype T. data returns a tensor's elements.
func prepare[T kernel.Float](j job, data func(*tensor.Dense) []T) (workload, error) {
	randomTensor := func(shape []int, saturated bool) *tensor.Dense {
		t := tensor.NewDense(j.dtype(), shape)
		fillRandom(data(t), saturated)
		return t
	}
	x, g, out := randomTensor(j.Shape, j.saturated), randomTensor(j.Shape, false), randomTensor(j.Shape, false)
	slope, dslope := randomTensor(j.Slope, false), randomTensor(j.Slope, false)

	if j.columnView {
		view, err := randomTensor([]int{j.Shape[0], 4 * j.Shape[1]}, false).Slice(nil, G.S(0, j.Shape[1]))
		if err != nil {
			return workload{}, err
		}
		x = view.(*tensor.Dense)
	}
	var forward, backward func() error
	o, isOp := opNamed(j.Op)
	switch {
	case j.Op == "PReLU":
		o := activation.NewBroadcastPReLUOp()
		dx, dalpha := callInto(o.Grad(), out, g, x, slope), callInto(o.SlopeGrad(), dslope, g, x, slope)
		forward, backward = callInto(o, out, x, slope), chain(dx, dalpha)
	case isOp:
		forward, backward = callInto(o, out, x), callInto(o.Grad(), out, g, x)
	default:
		var err error
		if forward, backward, err = nodeKernels(j.Op, x); err != nil {
			return workload{}, err
		}
	}

	passes := map[string]func() error{value: forward, gradient: backward, bothPasses: chain(forward, backward)}
	c := workload{x: x, out: out, ours: passes[j.Passes]}
	if loop := plainLoop[T](j); loop != nil {
		dst, xs, gs := data(out), data(x), data(g)
		c.loop = func() error { loop(dst, xs, gs); return nil }
	}
	return c, nil
}

// callInto returns a function that runs o on the inputs, and writes the result into out.
func callInto(o G.UsePreallocDoer, out G.Value, inputs ...G.Value) func() error {
	return func() error {
		_, err := o.UsePreallocDo(out, inputs...)
		return err
	}
}

// chain returns a function that calls first and then, unless that fails, second.
func chain(first, second func() error) func() error {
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
