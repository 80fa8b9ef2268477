package kernel

import "math"

// A Normalization describes a batch normalization, which scales each channel to a mean of 0 and a
// variance of 1. A channel is all the elements with one index of the middle axis.
type Normalization struct {
	Axis
	Epsilon   float64
	Variances []float64 // a fixed variance for each channel; nil to use the batch's own statistics
}

// NormalizationGrad sets dst to the gradient for the input x, given the upstream gradient g. With
// d = x − mean(x) and v = mean(d²) + Epsilon, that is (g − mean(g) − d·mean(g·d)/v)/√v. With fixed
// Variances, it is g/√(variance + Epsilon).
func NormalizationGrad[T Float](n Normalization, dst, g, x []T) {
	InParts(n.Length, len(dst), func(first, end int) {
		for channel := first; channel < end; channel++ {
			channelGrad(n, channel, dst, g, x)
		}
	})
}

// channelGrad is NormalizationGrad for one channel. It computes in float64.
func channelGrad[T Float](n Normalization, channel int, dst, g, x []T) {
	start, slab, count := channel*n.Inner, n.Length*n.Inner, float64(n.Outer*n.Inner)
	var mean, variance, meanGrad, slope float64
	if n.Variances != nil {
		variance = n.Variances[channel] + n.Epsilon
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
