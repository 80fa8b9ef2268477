package kernel

import (
	"math/rand"
	"slices"
	"testing"
)

// offsetOf is the definition of a Layout, for the element at a place in row-major order.
func offsetOf(l Layout, shape []int, place int) int {
	offset := l.Offset
	for axis := len(shape) - 1; axis >= 0; axis-- {
		offset, place = offset+place%shape[axis]*l.Strides[axis], place/shape[axis]
	}
	return offset
}

// randomLayout has the axes in any order, some with steps, and returns the memory that it needs.
func randomLayout(rng *rand.Rand, shape []int) (l Layout, room int) {
	l, room = Layout{Offset: rng.Intn(3), Strides: make([]int, len(shape))}, 1
	for _, axis := range rng.Perm(len(shape)) {
		room *= 1 + rng.Intn(4)/3
		if shape[axis] > 1 {
			l.Strides[axis] = room
		}
		room *= shape[axis]
	}
	return l, l.Offset + room
}

func TestWalksAndCopiesFollowTheirLayouts(t *testing.T) {
	rng := rand.New(rand.NewSource(1))
	for trial := 0; trial < 1000; trial++ {
		shape := make([]int, rng.Intn(5))
		for axis := range shape {
			shape[axis] = []int{1, 2, 3, 9}[rng.Intn(4)]
		}
		to, dstRoom := randomLayout(rng, shape)
		from, srcRoom := randomLayout(rng, shape)
		if len(shape) > 0 && trial%4 == 0 {
			from.Strides[rng.Intn(len(shape))] = 0
		}
		src, got, want := make([]float32, srcRoom), make([]float32, dstRoom), make([]float32, dstRoom)
		for i := range src {
			src[i] = float32(1 + i)
		}
		for place := 0; place < Size(shape); place++ {
			want[offsetOf(to, shape, place)] = src[offsetOf(from, shape, place)]
		}
		if Copy(shape, got, to, src, from); !slices.Equal(got, want) {
			t.Fatalf("shape %v from %v to %v: got %v, want %v", shape, from, to, got, want)
		}

		place := rng.Intn(Size(shape))
		end := place + rng.Intn(Size(shape)-place+1)
		NewWalk(shape, to, from).Each(place, end, func(a, b int) {
			if a != offsetOf(to, shape, place) || b != offsetOf(from, shape, place) {
				t.Fatalf("shape %v in %v and %v: place %d is at %d and %d", shape, to, from, place, a, b)
			}
			place++
		})
		if place != end {
			t.Fatalf("shape %v: the walk stopped at %d, want %d", shape, place, end)
		}
	}
}
