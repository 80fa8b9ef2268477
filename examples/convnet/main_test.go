package main

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/dataset"
	"github.com/activation/activation/examples/internal/fit"
	"github.com/activation/activation/examples/internal/fit/fittest"
)

func TestDigits(t *testing.T) {
	for _, name := range []string{"leakyrelu", "prelu"} {
		fittest.Command(run).Reaches(t, 95, "-activation", name, "-epochs", "15")
	}
}

func TestImagesOfAnySize(t *testing.T) {
	for height := 1; height <= 9; height++ {
		for _, width := range []int{3, 4, 7} {
			set := dataset.Set{Height: height, Width: width, Pixels: make([]float32, height*width), Labels: []uint8{1}}
			c, err := fit.NewClassifier(network(prelu), dataset.Data{Train: set, Classes: 2}, rand.New(rand.NewPCG(1, 0)), fit.Machines)
			if err == nil {
				_, err = c.Step(set, []int{0})
			}
			tooSmall := min(height, width) < 4
			if tooSmall != (err != nil) || tooSmall && !strings.Contains(err.Error(), "at least 4×4") {
				t.Errorf("%d×%d: got %v", height, width, err)
			}
		}
	}
}

func BenchmarkStep(b *testing.B) {
	b.Run("bias", func(b *testing.B) {
		fittest.Steps(b, network, fit.Fused(activation.NewLeakyReLUOp(activation.DefaultAlpha)))
	})
	b.Run("prelu", func(b *testing.B) { fittest.Steps(b, network, prelu) })
}
