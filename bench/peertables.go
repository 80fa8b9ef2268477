package main

import (
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// measureWithPeers returns the nanoseconds per call of our kernel, and of each peer's.
func (b *bench) measureWithPeers(j job) (ours float64, theirs []float64, err error) {
	defer withThreads(j.Threads)()
	c, err := j.prepare()
	if err != nil {
		return 0, nil, err
	}
	all := []timer{timed(c.ours)}
	for _, peer := range b.python.peers() {
		all = append(all, b.python.timer(peer, j))
	}
	t, err := b.measure(all...)
	if err != nil {
		return 0, nil, err
	}
	return t[0], t[1:], nil
}

// fastest returns the shortest time of the peers that have the kernel, or 0 if none has it.
func fastest(times []float64) float64 {
	times = slices.DeleteFunc(slices.Clone(times), func(t float64) bool { return t == 0 })
	if len(times) == 0 {
		return 0
	}
	return slices.Min(times)
}

// againstPeers prints a row for each elementwise kernel. It compares with every peer in the first of
// b.settings, and with the fastest peer in all of them.
func (b *bench) againstPeers() error {
	heads := append([]string{"Op", "Pass", "Dtype", "Ours, ns an element"}, b.python.peers()...)
	for _, s := range b.settings() {
		heads = append(heads, fmt.Sprintf("Fastest peer, %d elements, %d threads", s[0], s[1]))
	}
	b.table("Each peer's time over ours, in the cache, with the worst error in ULP for |x| < 8", heads...)
	return b.eachKernel(elementwise(), func(op, passes, dtype string) error {
		cells := []string{op, passes, dtype}
		for i, s := range b.settings() {
			j := newJob(op, passes, dtype, s[0], s[1])
			ours, theirs, err := b.measureWithPeers(j)
			if err != nil {
				return err
			}
			if i == 0 {
				errors, err := b.worstErrors(j)
				if err != nil {
					return err
				}
				cells = append(cells, formatNumber(ours/inCache)+errors[0])
				for k, t := range theirs {
					cells = append(cells, ratio(t, ours)+errors[1+k])
				}
			}
			cells = append(cells, ratio(fastest(theirs), ours))
		}
		b.row(cells...)
		return nil
	})
}

// inFloat32 returns o with its parameters rounded to float32, as they are for a float32 input.
// Run on float64, that op computes the same function as o does on float32.
func inFloat32(o activation.Op) activation.Op {
	text := strings.Replace(o.String(), "QuickGELU", "Swish(beta=1.702)", 1)
	text = regexp.MustCompile(`=[^,)]+`).ReplaceAllStringFunc(text, func(s string) string {
		v, _ := strconv.ParseFloat(s[1:], 32) // Op.String wrote this number, so it parses.
		return "=" + strconv.FormatFloat(v, 'g', -1, 64)
	})
	if rounded, err := activation.ByName(text); err == nil {
		return rounded
	}
	return o // ByName does not know an op from Define.
}

// worstErrors returns the largest error in ULP for |x| < 8 of our kernel and then of each peer's, as notes
// such as " (1.5)" to append to their cells. The notes are empty unless the job is an Op's value in
// float32. The reference is our float64 result, which the tests check against high-precision arithmetic.
func (b *bench) worstErrors(j job) ([]string, error) {
	peers := b.python.peers()
	notes := make([]string, 1+len(peers))
	o, ok := opNamed(j.Op)
	if !ok || j.Passes != value || j.Dtype != "float32" {
		return notes, nil
	}
	wide, narrow := make([]float64, j.size()), make([]float32, j.size())
	for i := range wide {
		// The offset of 1/π keeps the inputs off round numbers, which are unusually easy.
		narrow[i] = float32(16*(float64(i)+1/math.Pi)/float64(len(wide)) - 8)
		wide[i] = float64(narrow[i])
	}
	exact, err := inFloat32(o).Do(tensor.New(tensor.WithBacking(wide)))
	if err != nil {
		return nil, err
	}
	note := func(got func(i int) float64) string {
		worst := 0.0
		for i, want := range exact.(*tensor.Dense).Float64s() {
			_, e := math.Frexp(want)
			worst = max(worst, math.Ldexp(math.Abs(got(i)-want), 24-e))
		}
		return " (" + strconv.FormatFloat(worst, 'g', 2, 64) + ")"
	}
	if _, err := o.UnsafeDo(tensor.New(tensor.WithBacking(narrow))); err != nil {
		return nil, err
	}
	notes[0] = note(func(i int) float64 { return float64(narrow[i]) })
	for k := 0; k < len(peers) && b.python != nil; k++ {
		values, err := ask[[]float64](b.python, request{job: j, Peer: peers[k], Inputs: wide})
		if err != nil {
			return nil, err
		}
		// PyTorch, which is peer 0, defines HardSigmoid with a different slope.
		if values != nil && (j.Op != "HardSigmoid" || k > 0) {
			notes[1+k] = note(func(i int) float64 { return values[i] })
		}
	}
	return notes, nil
}

// rows prints the comparison with the peers for the softmaxes, the losses, and other layers that are
// more than one elementwise kernel.
func (b *bench) rows() error {
	b.table("Rows, losses, gates and formulas: each peer's time over ours, float32, one thread",
		append([]string{"Op", "Pass", "Shape", "Ours, ns an element"}, b.python.peers()...)...)
	// rowsOf returns a matrix shape of about size elements for each row length.
	rowsOf := func(size int, lengths ...int) (shapes [][]int) {
		for _, length := range lengths {
			shapes = append(shapes, []int{max(size/length, 1), length})
		}
		return shapes
	}
	size := b.large / 16
	shapes := append(rowsOf(size, 2, 10, 64, 128, 1024, 50_000), []int{max(size/21/1024, 1), 21, 32, 32})
	everySize := slices.Concat(rowsOf(inCache, 64, 1024, 50_000), shapes, rowsOf(b.large, 64, 1024, 50_000))
	for _, c := range []struct {
		op, passes string
		shapes     [][]int
	}{
		{op: "Softmax", passes: value, shapes: everySize},
		{op: "LogSoftmax", passes: value, shapes: everySize},
		{op: "Softmax", passes: bothPasses, shapes: shapes},
		{op: "SoftmaxCrossEntropy", passes: bothPasses, shapes: shapes},
		{op: "MeanCrossEntropy", passes: bothPasses, shapes: shapes},
		{op: "SigmoidCrossEntropy", passes: bothPasses, shapes: rowsOf(size, 1024)},
		{op: "SwiGLU", passes: bothPasses, shapes: rowsOf(size, 1024)},
		{op: "Snake", passes: bothPasses, shapes: rowsOf(size, 1024)},
		{op: "RReLU", passes: bothPasses, shapes: rowsOf(size, 1024)},
	} {
		for _, shape := range c.shapes {
			if !b.ops.MatchString(c.op) {
				continue
			}
			j := job{Op: c.op, Passes: c.passes, Dtype: "float32", Shape: shape, Slope: []int{1}, Threads: 1}
			ours, theirs, err := b.measureWithPeers(j)
			if err != nil {
				return err
			}
			cells := []string{c.op, c.passes, formatShape(shape), formatNumber(ours / float64(j.size()))}
			for _, t := range theirs {
				cells = append(cells, ratio(t, ours))
			}
			b.row(cells...)
		}
	}
	return nil
}

// masks prints the time of MaskedSoftmax beside our Softmax without a mask, and beside PyTorch.
func (b *bench) masks() error {
	b.table("MaskedSoftmax with a mask that the heads share, float32, one thread",
		"Shape", "Ours, ns an element", "Ours over our Softmax", "PyTorch's masked_fill and softmax over ours")
	defer withThreads(1)()
	for _, length := range []int{16, 64, 256, 1024} {
		const heads = 4
		shape := []int{max(b.large/16/heads/length/length, 1), heads, length, length}
		j := job{Op: "MaskedSoftmax", Passes: value, Dtype: "float32", Shape: shape, Slope: []int{1}, Threads: 1}
		c, err := j.prepare()
		if err != nil {
			return err
		}
		t, err := b.measure(timed(c.ours), timed(callInto(activation.NewSoftmaxOp(-1), c.out, c.x)), b.python.timer("PyTorch", j))
		if err != nil {
			return err
		}
		b.row(formatShape(shape), formatNumber(t[0]/float64(j.size())), ratio(t[0], t[1]), ratio(t[2], t[0]))
	}
	return nil
}

// steps prints PyTorch's time for the training steps that the examples' BenchmarkStep times in Go.
//
// PyTorch's threads spin while they wait for each other, so it is far slower if they have to share a
// core. The column for one thread shows when that has happened. The samples are long, so that the time
// to wake the threads does not count.
func (b *bench) steps() error {
	b.table("A whole training step in PyTorch", "Network", "ms on one thread", fmt.Sprint("ms on ", runtime.NumCPU()))
	longer := *b
	longer.sampleTime *= 30
	for _, network := range []string{"dense", "convolutional"} {
		cells := []string{network}
		for _, threads := range []int{1, runtime.NumCPU()} {
			j := job{Op: network, Dtype: "float32", Shape: []int{64, 1, 28, 28}, Slope: []int{1}, Threads: threads}
			t, err := longer.measure(b.python.timer("PyTorch's step", j))
			if err != nil {
				return err
			}
			cells = append(cells, ratio(t[0], 1e6))
		}
		b.row(cells...)
	}
	return nil
}
