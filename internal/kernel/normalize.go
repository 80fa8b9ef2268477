package kernel

import "math"

// A Normalization takes each group to a mean of 0 and a variance of 1. A group is all
// the elements with one index of the middle axis.
type Normalization struct {
	Axis
	Epsilon   float64
	Variances []float64 // for each group, where they are constants and not the batch's own
}

// NormalizationGrad takes the seed g and the input x. With d = x − mean(x) and
// v = mean(d²) + Epsilon, the gradient is (g − mean(g) − d·mean(g·d)/v)/√v.
func NormalizationGrad[T Float](n Normalization, dst, g, x []T) {
	InParts(n.Length, len(dst), func(first, end int) {
		for group := first; group < end; group++ {
			groupGrad(n, group, dst, g, x)
		}
	})
}

func groupGrad[T Float](n Normalization, group int, dst, g, x []T) {
	start, slab, count := group*n.Inner, n.Length*n.Inner, float64(n.Outer*n.Inner)
	var mean, variance, meanGrad, slope float64
	if n.Variances != nil {
		variance = n.Variances[group] + n.Epsilon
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
		variance = variance/count + n.Epsilon
		slope /= count * variance
	}
	scale := 1 / math.Sqrt(variance)
	for at := start; at < len(x); at += slab {
		for i := at; i < at+n.Inner; i++ {
			dst[i] = T((float64(g[i]) - meanGrad - (float64(x[i])-mean)*slope) * scale)
		}
	}
}
