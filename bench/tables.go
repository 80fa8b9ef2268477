package main

import (
	"runtime"
	"slices"
	"strconv"

	"github.com/activation/activation/internal/simd"
)

// savesOutput lists the ops whose backward pass in PyTorch reuses what the forward pass saved. Ours
// recomputes it from x, so a fair comparison also times the two passes together.
var savesOutput = []string{"Sigmoid", "LogSigmoid", "Tanh", "Exponential", "QuickGELU", "TanhShrink"}

// inCache is the number of elements in a tensor that fits a core's own cache: 128 KiB in float32.
const inCache = 32768

// newJob returns a job on a matrix of size elements, with one PReLU slope for each column.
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

// settings lists the pairs of a size and a thread count at which the peers are compared: a small and a
// large tensor, each on one thread and on all CPUs.
func (b *bench) settings() (list [][2]int) {
	for _, size := range []int{inCache, b.large} {
		for _, threads := range slices.Compact([]int{1, runtime.NumCPU()}) {
			list = append(list, [2]int{size, threads})
		}
	}
	return list
}

// ourTimes returns our kernel's nanoseconds per element for each job, on one thread.
func (b *bench) ourTimes(jobs ...job) ([]float64, error) {
	defer withThreads(1)()
	var ours []timer
	for _, j := range jobs {
		c, err := j.prepare()
		if err != nil {
			return nil, err
		}
		ours = append(ours, timed(c.ours))
	}
	t, err := b.measure(ours...)
	for i := range t {
		t[i] /= float64(jobs[i].size())
	}
	return t, err
}

// saturated prints how much slower each kernel is on inputs far from 0. Those fail the assembly's range
// checks, and can give subnormal results.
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

// portable prints the time of our kernels without assembly beside that of plain Go loops.
func (b *bench) portable() error {
	paths := simd.Paths()
	defer simd.Use(simd.Use(paths[len(paths)-1]))
	b.table("Portable Go: a plain loop's time over ours", "Op", "Pass", "Dtype", "Ours, ns an element", "Plain loop")
	return b.eachKernel(elementwise(), func(op, passes, dtype string) error {
		c, err := newJob(op, passes, dtype, inCache, 1).prepare()
		if err != nil || c.loop == nil {
			return err
		}
		t, err := b.measure(timed(c.ours), timed(c.loop))
		if err == nil {
			b.row(op, passes, dtype, formatNumber(t[0]/inCache), ratio(t[1], t[0]))
		}
		return err
	})
}

// views prints how much slower a kernel is on a view with gaps between its rows than on a contiguous tensor.
func (b *bench) views() error {
	widths := []int{16, 64, 128, 512}
	heads := []string{"Op", "Pass", "Dtype"}
	for _, width := range widths {
		heads = append(heads, strconv.Itoa(width)+" columns")
	}
	b.table("A view of a quarter of the columns: time over a plain tensor's", heads...)
	return b.eachKernel([]string{"ReLU", "Sigmoid", "Tanh"}, func(op, passes, dtype string) error {
		cells := []string{op, passes, dtype}
		for _, width := range widths {
			plain := job{Op: op, Passes: passes, Dtype: dtype, Shape: []int{inCache / width, width}, Slope: []int{1}, Threads: 1}
			view := plain
			view.columnView = true
			t, err := b.ourTimes(plain, view)
			if err != nil {
				return err
			}
			cells = append(cells, ratio(t[1], t[0]))
		}
		b.row(cells...)
		return nil
	})
}
