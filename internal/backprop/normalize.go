package backprop

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

const normalizeByHand = "normalize with Mean, Square and Sqrt"

// normalizationGrad returns the kernel of a normalization's gradient. Its inputs are the upstream
// gradient and the normalization's input.
func normalizationGrad(n kernel.Normalization) engine.Kernel {
	return engine.OnFloats(2,
		func(dst []float32, in [][]float32) { kernel.NormalizationGrad(n, dst, in[0], in[1]) },
		func(dst []float64, in [][]float64) { kernel.NormalizationGrad(n, dst, in[0], in[1]) })
}

// batchNormRule is the rule of BatchNorm. The op's mode and running variances change, so the kernel
// reads them on each run.
func batchNormRule(s engine.Site) []*value {
	op, channels := s.Stock.(*G.BatchNormOp), kernel.AxisOf(inputShape(s), 1)
	gradient := func(c *engine.Call) error {
		now := decode[batchNormFields](op)
		n := kernel.Normalization{Axis: channels, Epsilon: now.Epsilon}
		if !now.Training {
			var running operand.Operand
			_, variances := op.Stats()
			if err := running.Set(variances); err != nil {
				return err
			}
			n.Variances = operand.Gather[float64](&running)
		}
		return normalizationGrad(n).Run(c)
	}
	return firstOrderOnly(s, engine.KernelFunc(gradient), normalizeByHand)
}

func groupNormRule(s engine.Site) []*value {
	op := decode[groupNormFields](s.Stock)
	groups := inputShape(s)[0] * op.Groups
	n := kernel.Normalization{Axis: kernel.Axis{Outer: 1, Length: groups, Inner: s.Output.Size() / groups}, Epsilon: op.Epsilon}
	return firstOrderOnly(s, normalizationGrad(n), normalizeByHand)
}
