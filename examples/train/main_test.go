package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/fit"
	"github.com/activation/activation/examples/internal/fit/fittest"
)

var train = fittest.Command(run)

func TestDigits(t *testing.T) {
	for _, name := range []string{"leakyrelu", "relu6", "prelu", "softplus", "snake"} {
		train.Reaches(t, 95, "-activation", name)
	}
}

func TestFashionMNIST(t *testing.T) {
	train.Reaches(t, 85, "-data", fittest.FashionMNIST(t))
}

func TestEveryActivationLearns(t *testing.T) {
	for _, name := range append(activation.Known(), "PReLU", "swish", "Leaky-ReLU(0.2)") {
		rate := "0.005"
		switch name {
		case "Exponential": // It overflows at the usual rate.
			rate = "0.001"
		case "Softmax": // Its outputs are small, so it needs a higher rate.
			rate = "0.05"
		}
		train.Reaches(t, 40, "-activation", name, "-epochs", "6", "-rate", rate)
	}
}

func TestSnakeLearnsAnAlphaForEachColumn(t *testing.T) {
	_, report, _ := strings.Cut(train.Output(t, "-activation", " SNAKE", "-epochs", "3"), "hidden0.logAlpha: ")
	var columns int
	var least, greatest float64
	if _, err := fmt.Sscanf(report, "%d values from %g to %g", &columns, &least, &greatest); err != nil {
		t.Fatalf("%q: %v", report, err)
	}
	if columns != 256 || least > -0.01 || greatest < 0.01 {
		t.Errorf("got %d log alphas from %v to %v, want 256 that have spread from 0", columns, least, greatest)
	}
}

func TestFourBitsLoseLittle(t *testing.T) {
	if floats, quantized := train.Accuracy(t), train.Accuracy(t, "-bits", "4"); quantized < floats-1.5 {
		t.Errorf("4 bits reach %v%%, want at most 1.5 points below the %v%% of floats", quantized, floats)
	}
}

// The weights are the identity matrix, so the product is the quantized x times a constant.
func TestFourBitsHaveSixteenLevels(t *testing.T) {
	g, ramp := G.NewGraph(), make([]float32, 1000)
	for i := range ramp {
		ramp[i] = float32(i-500) / 50
	}
	x := G.NodeFromAny(g, tensor.New(tensor.WithShape(500, 2), tensor.WithBacking(ramp)), G.WithName("x"))
	y := inBits(4)(fit.NewParams(g, nil), x, G.NodeFromAny(g, tensor.I(tensor.Float32, 2, 2, 0), G.WithName("w")))
	if err := G.NewTapeMachine(g).RunAll(); err != nil {
		t.Fatal(err)
	}
	if levels := slices.Compact(y.Value().Data().([]float32)); len(levels) != 16 {
		t.Errorf("got %d levels, want 16", len(levels))
	}
}

func TestTheSeedDecidesTheRun(t *testing.T) {
	first := train.Output(t, "-epochs", "2")
	if again := train.Output(t, "-epochs", "2"); again != first {
		t.Errorf("two runs differ:\n%s%s", first, again)
	}
	if train.Output(t, "-epochs", "2", "-seed", "2") == first {
		t.Error("another seed gives the same run")
	}
}

func TestPlot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "curve.png")
	train.Output(t, "-epochs", "3", "-plot", path)
	fittest.CheckPicture(t, path)
}

func TestBadFlags(t *testing.T) {
	taken := filepath.Join(t.TempDir(), "curve.png")
	if err := os.Mkdir(taken, 0o700); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"-activation rleu":        `unknown activation "rleu"`,
		"-activation elu(beta=1)": "(alpha=1)",
		"-plot " + taken:          "is a directory",
		"-bits 1":                 "-bits is 1",
		"-epochs -1":              "-epochs is -1",
		"-rate NaN":               "-rate is NaN",
		"-rate 1e30":              "try a lower -rate",
		"-plot curve.txt":         "ends in .png",
		"-plot absent/curve.png":  "-plot absent/curve.png",
		"-data absent":            "no such file",
	} {
		if err := run(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func BenchmarkStep(b *testing.B) {
	fittest.Steps(b, func(activate fit.Layer) fit.Network { return network(activate, inFloats) }, fit.Fused(activation.NewLeakyReLUOp(activation.DefaultAlpha)))
}
