package main

import (
	"fmt"
	"runtime"
	"slices"
)

var (
	firstFour = []string{"LeakyReLU", "ReLU6", "PReLU", "Softplus"}
	// PyTorch's gradients of these read what the forward pass saved, so the two
	// passes are also timed together.
	savesOutput = []string{"Sigmoid", "LogSigmoid", "Tanh", "Exponential", "QuickGELU", "TanhShrink"}
)

const inCache = 32768

// newJob shapes size elements as a matrix, with a slope for each column.
func newJob(op, passes, dtype string, size, threads int) job {
	columns := min(size/4, 1024)
	return job{Op: op, Passes: passes, Dtype: dtype, Shape: []int{size / columns, columns}, Slope: []int{columns}, Threads: threads}
}

// eachKernel calls visit for every pass and dtype of the ops that -ops selects.
func (b *bench) eachKernel(ops []string, visit func(op, passes, dtype string) error) error {
	for _, op := range ops {
		for _, passes := range []string{value, gradient, bothPasses} {
			if !b.ops.MatchString(op) || passes == bothPasses && !slices.Contains(savesOutput, op) {
				continue
			}
			for _, dtype := range b.dtypes {
				if err := visit(op, passes, dtype); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// settings lists the sizes and thread counts at which targets apply.
func (b *bench) settings() (list [][2]int) {
	for _, size := range []int{inCache, b.large} {
		for _, threads := range slices.Compact([]int{1, runtime.NumCPU()}) {
			list = append(list, [2]int{size, threads})
		}
	}
	return list
}

// ourTimes races our kernel on each job, and returns its nanoseconds an element.
func (b *bench) ourTimes(jobs ...job) ([]float64, error) {
	defer withThreads(1)()
	var ours []contender
	for _, j := range jobs {
		c, err := j.prepare()
		if err != nil {
			return nil, err
		}
		ours = append(ours, timed(c.ours))
	}
	t, err := b.race(ours...)
	for i := range t {
		t[i] /= float64(jobs[i].size())
	}
	return t, err
}

func (b *bench) small() error {
	b.table("A call on 64 elements, in ns", "Op", "Pass", "Dtype", "Ours", "Go loop", "Difference")
	return b.eachKernel(firstFour, func(op, passes, dtype string) error {
		c, err := newJob(op, passes, dtype, 64, 1).prepare()
		if err != nil {
			return err
		}
		t, err := b.race(timed(c.ours), timed(c.loop))
		if err == nil {
			b.row(op, passes, dtype, fmt.Sprintf("%.0f", t[0]), fmt.Sprintf("%.0f", t[1]), fmt.Sprintf("%+.0f", t[0]-t[1]))
		}
		return err
	})
}

func (b *bench) saturated() error {
	b.table("Saturated inputs: time over that for normal ones", "Op", "Pass", "Dtype", "Ratio")
	return b.eachKernel(elementwise(), func(op, passes, dtype string) error {
		normal := newJob(op, passes, dtype, inCache, 1)
		saturated := normal
		saturated.saturated = true
		t, err := b.ourTimes(normal, saturated)
		if err == nil {
			b.row(op, passes, dtype, ratio(t[1], t[0]))
		}
		return err
	})
}
