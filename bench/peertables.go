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

// withPeers returns the nanoseconds a call of ours, and of each peer.
func (b *bench) withPeers(j job) (ours float64, theirs []float64, err error) {
	defer withThreads(j.Threads)()
	c, err := j.prepare()
	if err != nil {
		return 0, nil, err
	}
	all := []contender{timed(c.ours)}
	for _, peer := range b.python.peers() {
		all = append(all, b.python.contender(peer, j))
	}
	t, err := b.race(all...)
	if err != nil {
		return 0, nil, err
	}
	return t[0], t[1:], nil
}

// fastest returns 0 if every peer is absent.
func fastest(times []float64) float64 {
	times = slices.DeleteFunc(slices.Clone(times), func(t float64) bool { return t == 0 })
	if len(times) == 0 {
		return 0
	}
	return slices.Min(times)
}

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
			ours, theirs, err := b.withPeers(j)
			if err != nil {
				return err
			}
			if i == 0 {
				errors, err := b.worstErrors(j)
				if err != nil {
					return err
				}
				cells = append(cells, figure(ours/inCache)+errors[0])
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

// inFloat32 returns o with its parameters rounded as they are for a float32 x.
func inFloat32(o activation.Op) activation.Op {
	text := strings.Replace(o.String(), "QuickGELU", "Swish(beta=1.702)", 1)
	text = regexp.MustCompile(`=[^,)]+`).ReplaceAllStringFunc(text, func(s string) string {
		v, _ := strconv.ParseFloat(s[1:], 32) // String printed it
		return "=" + strconv.FormatFloat(v, 'g', -1, 64)
	})
	if rounded, err := activation.ByName(text); err == nil {
		return rounded
	}
	return o // it is from Define
}

// worstErrors returns a note for ours and for each peer, for the value in float32. The
// reference is our float64, which the tests hold to high-precision arithmetic.
func (b *bench) worstErrors(j job) ([]string, error) {
	peers := b.python.peers()
	notes := make([]string, 1+len(peers))
	o, ok := opNamed(j.Op)
	if !ok || j.Passes != value || j.Dtype != "float32" {
		return notes, nil
	}
	wide, narrow := make([]float64, j.size()), make([]float32, j.size())
	for i := range wide {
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
		// PyTorch's HardSigmoid has another slope.
		if values != nil && (j.Op != "HardSigmoid" || k > 0) {
			notes[1+k] = note(func(i int) float64 { return values[i] })
		}
	}
	return notes, nil
}

func (b *bench) rows() error {
	b.table("Rows, losses, gates and formulas: each peer's time over ours, float32, one thread",
		append([]string{"Op", "Pass", "Shape", "Ours, ns an element"}, b.python.peers()...)...)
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
			ours, theirs, err := b.withPeers(j)
			if err != nil {
				return err
			}
			cells := []string{c.op, c.passes, lengths(shape), figure(ours / float64(j.size()))}
			for _, t := range theirs {
				cells = append(cells, ratio(t, ours))
			}
			b.row(cells...)
		}
	}
	return nil
}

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
		t, err := b.race(timed(c.ours), timed(into(activation.NewSoftmaxOp(-1), c.out, c.x)), b.python.contender("PyTorch", j))
		if err != nil {
			return err
		}
		b.row(lengths(shape), figure(t[0]/float64(j.size())), ratio(t[0], t[1]), ratio(t[2], t[0]))
	}
	return nil
}

// steps is PyTorch's side of the examples' BenchmarkStep. Its threads spin while they
// wait for each other, so it is far slower when they share a core. One thread shows
// that, and long turns keep the waking of threads out of the figure.
func (b *bench) steps() error {
	b.table("A whole training step in PyTorch", "Network", "ms on one thread", fmt.Sprint("ms on ", runtime.NumCPU()))
	long := *b
	long.turn *= 30
	for _, network := range []string{"dense", "convolutional"} {
		cells := []string{network}
		for _, threads := range []int{1, runtime.NumCPU()} {
			j := job{Op: network, Dtype: "float32", Shape: []int{64, 1, 28, 28}, Slope: []int{1}, Threads: threads}
			t, err := long.race(b.python.contender("PyTorch's step", j))
			if err != nil {
				return err
			}
			cells = append(cells, ratio(t[0], 1e6))
		}
		b.row(cells...)
	}
	return nil
}
