package backprop_test

import (
	"math"
	"slices"

	"github.com/activation/activation/internal/optest"
)

// This file states what Gorgonia's ops should compute, index by index, as textbooks do.

// sparsemaxIn finds by bisection the threshold above which the row sums to 1.
func sparsemaxIn(v float64, row []float64) float64 {
	low, high := slices.Max(row)-1, slices.Max(row)
	for i := 0; i < 60; i++ {
		middle, sum := (low+high)/2, 0.0
		for _, other := range row {
			sum += max(other-middle, 0)
		}
		low, high = optest.Either(sum > 1, middle, low), optest.Either(sum > 1, high, middle)
	}
	return max(v-low, 0)
}

func standardIn(v float64, row []float64) float64 {
	var variance float64
	m := optest.Mean(row)
	for _, other := range row {
		variance += (other - m) * (other - m) / float64(len(row))
	}
	return (v - m) / math.Sqrt(variance+normEpsilon)
}

const normEpsilon = 0.01

// A window has a setting for each of an image's two axes.
type window struct{ size, before, after, stride, dilation [2]int }

func (w window) places(image []int, axis int) int {
	return (image[2+axis]+w.before[axis]+w.after[axis]-w.dilation[axis]*(w.size[axis]-1)-1)/w.stride[axis] + 1
}

// visit calls f for each element of the image in the window at a place.
func (w window) visit(image optest.Array, sample, channel int, place []int, f func(v float64, tap []int)) {
	optest.Indexes(w.size[:], func(_ int, tap []int) {
		y := place[0]*w.stride[0] + tap[0]*w.dilation[0] - w.before[0]
		x := place[1]*w.stride[1] + tap[1]*w.dilation[1] - w.before[1]
		if 0 <= y && y < image.Shape[2] && 0 <= x && x < image.Shape[3] {
			f(image.At(sample, channel, y, x), tap)
		}
	})
}

func (w window) convolve(image, filter optest.Array) optest.Array {
	shape := []int{image.Shape[0], filter.Shape[0], w.places(image.Shape, 0), w.places(image.Shape, 1)}
	return optest.Tabulate(shape, func(i []int) (sum float64) {
		for c := 0; c < image.Shape[1]; c++ {
			w.visit(image, i[0], c, i[2:], func(v float64, tap []int) { sum += v * filter.At(i[1], c, tap[0], tap[1]) })
		}
		return sum
	})
}

// pool gives NaN for a window that is wholly in the padding.
func (w window) pool(image optest.Array, f func([]float64) float64) optest.Array {
	shape := []int{image.Shape[0], image.Shape[1], w.places(image.Shape, 0), w.places(image.Shape, 1)}
	return optest.Tabulate(shape, func(i []int) float64 {
		var inside []float64
		w.visit(image, i[0], i[1], i[2:], func(v float64, _ []int) { inside = append(inside, v) })
		if inside == nil {
			return math.NaN()
		}
		return f(inside)
	})
}

// ctcLoss sums over every sequence of classes that reads as the target, once repeats
// and then blanks are removed.
func ctcLoss(scores optest.Array, sample, frames int, target []int) float64 {
	var sum float64
	sequences := make([]int, frames)
	for i := range sequences {
		sequences[i] = scores.Shape[2]
	}
	optest.Indexes(sequences, func(_ int, classes []int) {
		var score float64
		for frame, class := range classes {
			score += scores.At(frame, sample, class)
		}
		if slices.Equal(slices.DeleteFunc(slices.Compact(classes), func(class int) bool { return class == 0 }), target) {
			sum += math.Exp(score)
		}
	})
	return -math.Log(sum)
}
