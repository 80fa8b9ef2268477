package engine_test

import (
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

func TestFloatLabelsAreToldThatClassesMustBeIntegers(t *testing.T) {
	const advice = "classes must be integers (int, int32, int64 or uint8)"
	mean := func(options ...activation.LossOption) func(logits, target *G.Node, axis int) (*G.Node, error) {
		return func(logits, target *G.Node, axis int) (*G.Node, error) {
			return activation.MeanCrossEntropy(logits, target, axis, options...)
		}
	}
	for _, loss := range []struct {
		name  string
		apply func(logits, target *G.Node, axis int) (*G.Node, error)
	}{
		{"SoftmaxCrossEntropy", activation.SoftmaxCrossEntropy},
		{"MeanCrossEntropy", mean()},
		{"MeanCrossEntropy", mean(activation.WithSmoothing(0.1))},
		{"MeanCrossEntropy", mean(activation.WithIgnoredClass(0))},
	} {
		for _, c := range []struct {
			logits, labels []int
			axis           int
		}{
			{logits: []int{2, 3}, labels: []int{2}, axis: 1},
			{logits: []int{2, 3}, labels: []int{2, 1}, axis: -1},
			{logits: []int{2, 3}, labels: []int{3}, axis: 0},
			{logits: []int{2, 3, 4}, labels: []int{2, 4}, axis: 1},
			{logits: []int{3}, labels: nil, axis: 0},
		} {
			for _, dtype := range []tensor.Dtype{tensor.Float32, tensor.Float64} {
				logits := optest.Placeholders(c.logits)[0]
				zeros := optest.Tabulate(c.labels, func([]int) float64 { return 0 })
				_, err := loss.apply(logits, optest.Input(logits.Graph(), "labels", optest.InDtype(dtype, zeros)), c.axis)
				optest.WantError(t, err, "activation: "+loss.name+": ", advice)
			}
		}
	}

	// The advice would mislead where integers do not help.
	in := optest.Placeholders([]int{2, 3}, []int{3}, []int{2})
	_, otherShape := activation.SoftmaxCrossEntropy(in[0], in[1], 1)
	_, takesNoClasses := activation.SigmoidCrossEntropy(in[0], in[2])
	for _, err := range []error{otherShape, takesNoClasses} {
		optest.WantError(t, err, "want logits's shape (2, 3)")
		if strings.Contains(err.Error(), "integers") {
			t.Errorf("got the error %q, want no word of integers", err)
		}
	}
}
