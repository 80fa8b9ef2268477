package kernel

import "github.com/activation/activation/internal/simd"

// A Selection is some indexes of one axis of a tensor, as runs of neighbours.
type Selection struct {
	Axis
	Starts []int // of the runs
	Run    int
}

// Size returns the number of elements that are selected.
func (s Selection) Size() int { return s.Outer * len(s.Starts) * s.Run * s.Inner }

// Select copies the selected elements of whole to part or, if back is set, adds part to them.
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

func addTo[T Float](dst, src []T) {
	const shortest = 16 // that pays for a call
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
