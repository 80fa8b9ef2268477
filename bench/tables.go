package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
)

var (
	firstFour = []string{"LeakyReLU", "ReLU6", "PReLU", "Softplus"}
	theRest   = []string{
		"ReLU", "ThresholdedReLU", "HardTanh", "HardSigmoid", "HardSwish", "ELU", "CELU", "SELU",
		"Sigmoid", "LogSigmoid", "Tanh", "Softsign", "SiLU", "Mish", "GELU", "GELUTanh",
	}
	// PyTorch's gradients of these read what the forward pass saved, so the two
	// passes are also timed together.
	savesOutput = []string{"Sigmoid", "LogSigmoid", "Tanh"}
	dtypes      = []string{"float32", "float64"}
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
		for _, passes := range []string{value, gradient, both} {
			if !b.ops.MatchString(op) || passes == both && !slices.Contains(savesOutput, op) {
				continue
			}
			for _, dtype := range dtypes {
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
	b.table("Kernels: each rival's time over ours",
		"Op", "Pass", "Dtype", "Elements", "Threads", "Ours, ns an element", "PyTorch", "ONNX Runtime", "Stock", "Go loop", "Streaming")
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
	side, err := j.prepare()
	if err != nil {
		return err
	}
	var stock func() error
	if j.Passes == value && j.Threads == 1 {
		pair := layers[slices.IndexFunc(layers, func(l layerPair) bool { return l.name == j.Op })]
		if stock, err = pair.stock.step(side.x, false, false); err != nil {
			return err
		}
	}
	t, err := b.race(timed(side.ours), b.python.contender("PyTorch", j), b.python.contender("ONNX Runtime", j),
		timed(stock), timed(side.loop), timed(side.stream))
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

func (b *bench) catalogue() error {
	heads := []string{"Op", "Pass", "Dtype", "Ours in cache, ns an element"}
	for _, s := range b.settings() {
		heads = append(heads, fmt.Sprintf("%d on %d", s[0], s[1]))
	}
	b.table("Other activations: PyTorch's time over ours, by elements and threads", heads...)
	return b.eachKernel(theRest, func(op, passes, dtype string) error {
		cells := []string{op, passes, dtype}
		for i, s := range b.settings() {
			t, err := b.againstPyTorch(newJob(op, passes, dtype, s[0], s[1]))
			if err != nil {
				return err
			}
			if i == 0 {
				cells = append(cells, figure(t[0]/inCache))
			}
			cells = append(cells, ratio(t[1], t[0]))
		}
		b.row(cells...)
		return nil
	})
}

func (b *bench) againstPyTorch(j job) ([]float64, error) {
	defer withThreads(j.Threads)()
	side, err := j.prepare()
	if err != nil {
		return nil, err
	}
	return b.race(timed(side.ours), b.python.contender("PyTorch", j))
}

// ourTimes races our kernel on each job, and returns its nanoseconds an element.
// With stream, the streaming limit on each job follows.
func (b *bench) ourTimes(stream bool, jobs ...job) ([]float64, error) {
	defer withThreads(1)()
	var ours, limits []contender
	for _, j := range jobs {
		side, err := j.prepare()
		if err != nil {
			return nil, err
		}
		if ours = append(ours, timed(side.ours)); stream {
			limits = append(limits, timed(side.stream))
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
		side, err := newJob(op, passes, dtype, 64, 1).prepare()
		if err != nil {
			return err
		}
		t, err := b.race(timed(side.ours), timed(side.loop))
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
	b.table("PReLU layouts: time an element over the best layout's", heads...)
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
	return b.eachKernel(slices.Concat(firstFour, theRest), func(op, passes, dtype string) error {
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
	b.table("Ten times the elements: growth of the time an element",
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
	side, err := j.prepare()
	var stats [2]runtime.MemStats
	for i := 0; i < len(stats) && err == nil; i++ {
		err = side.ours()
		runtime.ReadMemStats(&stats[i])
	}
	return stats[1].TotalAlloc - stats[0].TotalAlloc, err
}

func (b *bench) graphs() error {
	b.table("Forward and backward on the tape machine, float32",
		"Layer", "Elements", "Stock, ns an element", "Ours", "Stock over ours")
	for _, l := range layers {
		for _, size := range []int{inCache, b.large / 16, b.large} {
			side, err := newJob("ReLU", value, "float32", size, 1).prepare()
			if err != nil {
				return err
			}
			stock, err := l.stock.step(side.x, true, l.learns)
			if err != nil {
				return err
			}
			ours, err := l.ours.step(side.x, true, l.learns)
			if err != nil {
				return err
			}
			t, err := b.race(timed(stock), timed(ours))
			if err != nil {
				return err
			}
			b.row(l.name, strconv.Itoa(size), ratio(t[0], float64(size)), ratio(t[1], float64(size)), ratio(t[0], t[1]))
		}
	}
	return nil
}
