package kernel

import "github.com/activation/activation/internal/simd"

// A Selection picks some indexes along one axis of a tensor, in runs of equal length. For example,
// Starts {0, 4} with Run 2 picks the indexes 0, 1, 4 and 5.
type Selection struct {
	Axis
	Starts []int // the first index of each run
	Run    int   // the number of consecutive indexes in a run
}

// Size returns the number of elements that are selected.
func (s Selection) Size() int { return s.Outer * len(s.Starts) * s.Run * s.Inner }

// Select copies the selected elements of whole to part. If back is set, it instead adds part to those
// elements of whole, as the gradient requires.
func Select[T Float](s Selection, part, whole []T, back bool) {
	width := s.Run * s.Inner
	for outer := 0; outer < s.Outer && width > 0; outer++ {
		for i, start := range s.Starts {
			inPart, inWhole := part[(outer*len(s.Starts)+i)*width:][:width], whole[(outer*s.Length+start)*s.Inner:][:width]
			if back {
				addTo(inWhole, inPart)
			} else {
				copy(inPart, inWhole)
			}
		}
	}
}

// addTo adds src to dst, element by element.
func addTo[T Float](dst, src []T) {
	const shortest = 16 // For fewer elements, a plain loop is faster than a call of the assembly.
	add := simd.RoutinesOf[T](simd.Add)[simd.Active()]
	for len(dst) >= shortest {
		n := min(len(dst), chunkBytes/simd.SizeOf[T]())
		add(&dst[0], &dst[0], &dst[0], &src[0], &src[0], n, simd.CoreCache)
		dst, src = dst[n:], src[n:]
	}
	for i := range dst {
		dst[i] += src[i]
	}
}
