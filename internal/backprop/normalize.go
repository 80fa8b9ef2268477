package backprop

import (
	"math"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A normalization takes each group to a mean of 0 and a variance of 1. A group is all
// the elements with one index of the middle axis.
type normalization struct {
	kernel.Axis
	epsilon   float64
	variances []float64 // for each group, where they are constants and not the batch's own
}

const normalizeByHand = "normalize with Mean, Square and Sqrt"

func (n normalization) gradient(out *operand.Operand, inputs []G.Value) error {
	return onSlices(2, normalizationGrad[float32](n), normalizationGrad[float64](n))(out, inputs)
}

// batchNormRule reads the mode and the running variances on each run.
func batchNormRule(s site, _ int) *G.Node {
	op, channels := s.op.(*G.BatchNormOp), kernel.AxisOf(s.shape(), 1)
	return s.firstOrderOnly(func(out *operand.Operand, inputs []G.Value) error {
		n := normalization{Axis: channels, epsilon: field(op, "epsilon").Float()}
		if !field(op, "training").Bool() {
			var running operand.Operand
			_, variances := op.Stats()
			if err := running.Set(variances); err != nil {
				return err
			}
			n.variances = operand.Gather[float64](&running)
		}
		return n.gradient(out, inputs)
	}, normalizeByHand)
}

func groupNormRule(s site, _ int) *G.Node {
	groups := s.shape()[0] * intField(s.op, "numGroups")
	n := normalization{
		Axis:    kernel.Axis{Outer: 1, Length: groups, Inner: size(s.output) / groups},
		epsilon: field(s.op, "epsilon").Float(),
	}
	return s.firstOrderOnly(n.gradient, normalizeByHand)
}

// normalizationGrad takes the seed g and the input x. With d = x − mean(x) and
// v = mean(d²) + epsilon, the gradient is (g − mean(g) − d·mean(g·d)/v)/√v.
func normalizationGrad[T kernel.Float](n normalization) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		kernel.InParts(n.Length, len(dst), func(first, end int) {
			for group := first; group < end; group++ {
				groupGrad(n, group, dst, in[0], in[1])
			}
		})
	}
}

func groupGrad[T kernel.Float](n normalization, group int, dst, g, x []T) {
	start, slab, count := group*n.Inner, n.Length*n.Inner, float64(n.Outer*n.Inner)
	var mean, variance, meanGrad, slope float64
	if n.variances != nil {
		variance = n.variances[group] + n.epsilon
	} else {
		for at := start; at < len(x); at += slab {
			for i := at; i < at+n.Inner; i++ {
				mean += float64(x[i])
				meanGrad += float64(g[i])
			}
		}
		mean, meanGrad = mean/count, meanGrad/count
		for at := start; at < len(x); at += slab {
			for i := at; i < at+n.Inner; i++ {
				d := float64(x[i]) - mean
				variance += d * d
				slope += d * float64(g[i])
			}
		}
		variance = variance/count + n.epsilon
		slope /= count * variance
	}
	scale := 1 / math.Sqrt(variance)
	for at := start; at < len(x); at += slab {
		for i := at; i < at+n.Inner; i++ {
			dst[i] = T((float64(g[i]) - meanGrad - (float64(x[i])-mean)*slope) * scale)
		}
	}
}
