package activation

import (
	"math"
	"slices"
)

// This file states what Gorgonia's ops should compute, index by index, as textbooks do.

// An array is a row-major tensor.
type array struct {
	shape []int
	data  []float64
}

// eachIndex visits every index of a shape, in row-major order.
func eachIndex(shape []int, visit func(index []int)) {
	for flat := 0; flat < product(shape); flat++ {
		index := make([]int, len(shape))
		for axis, rest := len(shape)-1, flat; axis >= 0; axis-- {
			index[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		visit(index)
	}
}

func tabulate(shape []int, element func(index []int) float64) array {
	a := array{shape: shape}
	eachIndex(shape, func(index []int) { a.data = append(a.data, element(index)) })
	return a
}

// with returns a copy of list with another value at one place.
func with(list []int, place, v int) []int {
	list = slices.Clone(list)
	list[place] = v
	return list
}

// at repeats an axis of length 1, as a broadcast does.
func (a array) at(index ...int) float64 {
	flat := 0
	for axis, n := range a.shape {
		flat = flat*n + min(index[axis], n-1)
	}
	return a.data[flat]
}

func (a array) row(index []int, axis int) (row []float64) {
	for i := 0; i < a.shape[axis]; i++ {
		row = append(row, a.at(with(index, axis, i)...))
	}
	return row
}

func total(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func mean(values []float64) float64 { return total(values) / float64(len(values)) }

// reduce leaves each of the axes with length 1.
func (a array) reduce(axes []int, f func([]float64) float64) array {
	for _, axis := range axes {
		from, axis := a, (axis+len(a.shape))%len(a.shape)
		a = tabulate(with(a.shape, axis, 1), func(index []int) float64 { return f(from.row(index, axis)) })
	}
	return a
}

func (a array) take(axis int, indexes []int) array {
	return tabulate(with(a.shape, axis, len(indexes)), func(index []int) float64 {
		return a.at(with(index, axis, indexes[index[axis]])...)
	})
}

func (a array) transpose(order []int) array {
	shape := make([]int, len(order))
	for to, from := range order {
		shape[to] = a.shape[from]
	}
	return tabulate(shape, func(index []int) float64 {
		source := make([]int, len(order))
		for to, from := range order {
			source[from] = index[to]
		}
		return a.at(source...)
	})
}

func (a array) concat(axis int, b array) array {
	return tabulate(with(a.shape, axis, a.shape[axis]+b.shape[axis]), func(index []int) float64 {
		if index[axis] < a.shape[axis] {
			return a.at(index...)
		}
		return b.at(with(index, axis, index[axis]-a.shape[axis])...)
	})
}

func (a array) reshape(shape ...int) array { return array{shape: shape, data: a.data} }

// times multiplies two batches of matrices.
func (a array) times(b array) array {
	return tabulate([]int{a.shape[0], a.shape[1], b.shape[2]}, func(i []int) (sum float64) {
		for k := 0; k < a.shape[2]; k++ {
			sum += a.at(i[0], i[1], k) * b.at(i[0], k, i[2])
		}
		return sum
	})
}

// alongRows replaces each element by f of it and its row.
func (a array) alongRows(axis int, f func(v float64, row []float64) float64) array {
	axis = (axis + len(a.shape)) % len(a.shape)
	return tabulate(a.shape, func(index []int) float64 { return f(a.at(index...), a.row(index, axis)) })
}

func softmaxIn(v float64, row []float64) float64 {
	var sum float64
	for _, other := range row {
		sum += math.Exp(other - v)
	}
	return 1 / sum
}

// sparsemaxIn finds by bisection the threshold above which the row sums to 1.
func sparsemaxIn(v float64, row []float64) float64 {
	low, high := slices.Max(row)-1, slices.Max(row)
	for i := 0; i < 60; i++ {
		middle, sum := (low+high)/2, 0.0
		for _, other := range row {
			sum += max(other-middle, 0)
		}
		low, high = either(sum > 1, middle, low), either(sum > 1, high, middle)
	}
	return max(v-low, 0)
}

func standardIn(v float64, row []float64) float64 {
	var variance float64
	m := mean(row)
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
func (w window) visit(image array, sample, channel int, place []int, f func(v float64, tap []int)) {
	eachIndex(w.size[:], func(tap []int) {
		y := place[0]*w.stride[0] + tap[0]*w.dilation[0] - w.before[0]
		x := place[1]*w.stride[1] + tap[1]*w.dilation[1] - w.before[1]
		if 0 <= y && y < image.shape[2] && 0 <= x && x < image.shape[3] {
			f(image.at(sample, channel, y, x), tap)
		}
	})
}

func (w window) convolve(image, filter array) array {
	shape := []int{image.shape[0], filter.shape[0], w.places(image.shape, 0), w.places(image.shape, 1)}
	return tabulate(shape, func(i []int) (sum float64) {
		for c := 0; c < image.shape[1]; c++ {
			w.visit(image, i[0], c, i[2:], func(v float64, tap []int) { sum += v * filter.at(i[1], c, tap[0], tap[1]) })
		}
		return sum
	})
}

// pool gives NaN for a window that is wholly in the padding.
func (w window) pool(image array, f func([]float64) float64) array {
	shape := []int{image.shape[0], image.shape[1], w.places(image.shape, 0), w.places(image.shape, 1)}
	return tabulate(shape, func(i []int) float64 {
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
func ctcLoss(scores array, sample, frames int, target []int) float64 {
	var sum float64
	sequences := make([]int, frames)
	for i := range sequences {
		sequences[i] = scores.shape[2]
	}
	eachIndex(sequences, func(classes []int) {
		var score float64
		for frame, class := range classes {
			score += scores.at(frame, sample, class)
		}
		if slices.Equal(slices.DeleteFunc(slices.Compact(classes), func(class int) bool { return class == 0 }), target) {
			sum += math.Exp(score)
		}
	})
	return -math.Log(sum)
}
