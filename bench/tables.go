package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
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

func (b *bench) kernels() error {
	b.table("Rivals in Go: each one's time over ours",
		"Op", "Pass", "Dtype", "Elements", "Threads", "Ours, ns an element", "Stock", "Go loop", "Streaming")
	return b.eachKernel(firstFour, func(op, passes, dtype string) error {
		for _, s := range append([][2]int{{64, 1}, {2048, 1}}, b.settings()...) {
			if err := b.kernel(newJob(op, passes, dtype, s[0], s[1])); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) kernel(j job) error {
	defer withThreads(j.Threads)()
	c, err := j.prepare()
	if err != nil {
		return err
	}
	var stock func() error
	if j.Passes == value && j.Threads == 1 {
		pair := layers[slices.IndexFunc(layers, func(l layerPair) bool { return l.name == j.Op })]
		if stock, err = pair.stock.step(c.x, false, false); err != nil {
			return err
		}
	}
	t, err := b.race(timed(c.ours), timed(stock), timed(c.loop), timed(c.stream))
	if err != nil {
		return err
	}
	cells := []string{j.Op, j.Passes, j.Dtype, strconv.Itoa(j.size()), strconv.Itoa(j.Threads), figure(t[0] / float64(j.size()))}
	for _, rival := range t[1:] {
		cells = append(cells, ratio(rival, t[0]))
	}
	b.row(cells...)
	return nil
}

// ourTimes races our kernel on each job, and returns its nanoseconds an element.
// With stream, the streaming limit on each job follows.
func (b *bench) ourTimes(stream bool, jobs ...job) ([]float64, error) {
	defer withThreads(1)()
	var ours, limits []contender
	for _, j := range jobs {
		c, err := j.prepare()
		if err != nil {
			return nil, err
		}
		ours = append(ours, timed(c.ours))
		if stream {
			limits = append(limits, timed(c.stream))
		}
	}
	t, err := b.race(append(ours, limits...)...)
	for i := range t {
		t[i] /= float64(jobs[i%len(jobs)].size())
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

func (b *bench) layouts() error {
	layouts := []struct {
		name          string
		sample, slope []int
	}{
		{"(N, F)", []int{1024}, []int{1024}},
		{"NCHW 32×32", []int{16, 32, 32}, []int{16, 1, 1}},
		{"NCHW 7×7", []int{64, 7, 7}, []int{64, 1, 1}},
		{"NHWC 3", []int{32, 32, 3}, []int{3}},
		{"NHWC 64", []int{16, 16, 64}, []int{64}},
	}
	heads := []string{"Pass", "Dtype", "Elements", "Best, ns an element"}
	for _, l := range layouts {
		heads = append(heads, l.name)
	}
	b.table("PReLU layouts: time for each element over the best layout's", heads...)
	return b.eachKernel([]string{"PReLU"}, func(op, passes, dtype string) error {
		for _, size := range []int{inCache, b.large} {
			var jobs []job
			for _, l := range layouts {
				shape := append([]int{size / job{Shape: l.sample}.size()}, l.sample...)
				jobs = append(jobs, job{Op: op, Passes: passes, Dtype: dtype, Shape: shape, Slope: l.slope, Threads: 1})
			}
			t, err := b.ourTimes(false, jobs...)
			if err != nil {
				return err
			}
			cells := []string{passes, dtype, strconv.Itoa(size), figure(slices.Min(t))}
			for _, each := range t {
				cells = append(cells, ratio(each, slices.Min(t)))
			}
			b.row(cells...)
		}
		return nil
	})
}

func (b *bench) saturated() error {
	b.table("Saturated inputs: time over that for normal ones", "Op", "Pass", "Dtype", "Ratio")
	return b.eachKernel(elementwise(), func(op, passes, dtype string) error {
		normal := newJob(op, passes, dtype, inCache, 1)
		saturated := normal
		saturated.saturated = true
		t, err := b.ourTimes(false, normal, saturated)
		if err == nil {
			b.row(op, passes, dtype, ratio(t[1], t[0]))
		}
		return err
	})
}

func (b *bench) growth() error {
	b.table("Ten times the elements: growth of the time for each",
		"Op", "Pass", "Dtype", "Ours", "Streaming", "Ours allocates, bytes a call")
	return b.eachKernel(firstFour, func(op, passes, dtype string) error {
		huge := newJob(op, passes, dtype, 10*b.large, 1)
		t, err := b.ourTimes(true, newJob(op, passes, dtype, b.large, 1), huge)
		if err != nil {
			return err
		}
		bytes, err := allocated(huge)
		if err == nil {
			b.row(op, passes, dtype, ratio(t[1], t[0]), ratio(t[3], t[2]), strconv.FormatUint(bytes, 10))
		}
		return err
	})
}

// allocated returns the bytes that a second call of our kernel allocates.
func allocated(j job) (uint64, error) {
	defer withThreads(1)()
	c, err := j.prepare()
	var stats [2]runtime.MemStats
	for i := 0; i < len(stats) && err == nil; i++ {
		err = c.ours()
		runtime.ReadMemStats(&stats[i])
	}
	return stats[1].TotalAlloc - stats[0].TotalAlloc, err
}
