package main

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

func TestEveryTableRuns(t *testing.T) {
	var out strings.Builder
	if err := run([]string{"-quick"}, &out); err != nil {
		t.Fatal(err)
	}
	if empty := regexp.MustCompile(`.*\n\|---.*\n(\n|$)`).FindString(out.String()); empty != "" {
		t.Errorf("this table has no rows:\n%s", empty)
	}
	for _, want := range []string{
		"kernels\n", "| Softplus | gradient | float64 |", "| bias and LeakyReLU |",
		"| GELUTanh | gradient |", "| SwiGLU | both |", "| spike |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q", want)
		}
	}
	if err := run([]string{"-tables", "kernel"}, &out); err == nil {
		t.Error("an unknown table is not an error")
	}
}

// A plain loop that computed a different function would make the comparison meaningless.
func TestPlainLoopsComputeTheSame(t *testing.T) {
	x, g := []float64{-2, 0.5, 7, -0.25}, []float64{3, -1, 2, 5}
	vector := func(v []float64) *tensor.Dense { return tensor.New(tensor.WithBacking(v)) }
	for _, name := range elementwise() {
		o, err := activation.ByName(strings.Replace(name, "PReLU", "LeakyReLU", 1))
		if err != nil {
			t.Fatal(err)
		}
		got, want := make([]float64, len(x)), make([]float64, len(x))
		for passes, ours := range map[string]func() error{
			value:    callInto(o, vector(want), vector(x)),
			gradient: callInto(o.Grad(), vector(want), vector(g), vector(x)),
		} {
			if err := ours(); err != nil {
				t.Fatal(err)
			}
			loop := plainLoop[float64](job{Op: name, Passes: passes})
			if loop == nil {
				continue
			}
			loop(got, x, g)
			for i := range got {
				if math.Abs(got[i]-want[i]) > 1e-12*max(1, math.Abs(want[i])) {
					t.Errorf("%s %s: got %v, want %v", name, passes, got, want)
				}
			}
		}
	}
}
