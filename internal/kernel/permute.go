package kernel

import "github.com/activation/activation/internal/simd"

// A Permutation puts the axes of a row-major tensor in a new order.
type Permutation struct {
	// axes are those of the result. Axes of length 1 are left out, and those that stay
	// together count as one.
	axes []movedAxis
}

// A movedAxis has a stride in the result and one in the source.
type movedAxis struct{ length, to, from int }

// NewPermutation returns the one whose result has axis order[i] of the source as axis i.
func NewPermutation(shape, order []int) Permutation {
	var axes []movedAxis
	for _, axis := range order {
		next := movedAxis{length: shape[axis], from: AxisOf(shape, axis).Inner}
		last := len(axes) - 1
		switch {
		case next.length == 1:
		case last >= 0 && axes[last].from == next.length*next.from:
			axes[last].length, axes[last].from = axes[last].length*next.length, next.from
		default:
			axes = append(axes, next)
		}
	}
	for i, stride := len(axes)-1, 1; i >= 0; i-- {
		axes[i].to = stride
		stride *= axes[i].length
	}
	return Permutation{axes: axes}
}

// KeepsOrder reports whether every element stays where it is.
func (p Permutation) KeepsOrder() bool { return len(p.axes) < 2 }

// Permute fills dst, which must not overlap src.
func Permute[T Float](p Permutation, dst, src []T) {
	if p.KeepsOrder() || len(dst) == 0 {
		copy(dst, src)
		return
	}
	// The innermost move is a copy if the last axis stays, and else it transposes the
	// result's last axis with the source's.
	last := p.axes[len(p.axes)-1]
	move := func(dst, src []T) { copy(dst[:last.length], src) }
	var outer []movedAxis
	for _, axis := range p.axes[:len(p.axes)-1] {
		if axis.from != 1 {
			outer = append(outer, axis)
			continue
		}
		sourcesLast := axis
		move = func(dst, src []T) {
			transposeWithin(dst, src, sourcesLast.to, last.from, last.length, sourcesLast.length)
		}
	}
	count := 1
	for _, axis := range outer {
		count *= axis.length
	}
	InParts(count, len(dst), func(first, end int) {
		for i := first; i < end; i++ {
			to, from := offsets(outer, i)
			move(dst[to:], src[from:])
		}
	})
}

// offsets returns where the given index of some axes lies, counted in row-major order.
func offsets(axes []movedAxis, index int) (to, from int) {
	for i := len(axes) - 1; i >= 0; i-- {
		axis := &axes[i]
		to, from = to+index%axis.length*axis.to, from+index%axis.length*axis.from
		index /= axis.length
	}
	return to, from
}

// transposeWithin is transpose with no elements to spare, in bands that fit the cache.
func transposeWithin[T Float](dst, src []T, dstPitch, srcPitch, rows, columns int) {
	const band = 128
	for i := 0; i < rows; i += band {
		for j := 0; j < columns; j += band {
			height, width := min(rows-i, band), min(columns-j, band)
			to := simd.Matrix[T]{Data: dst[j*dstPitch+i:][:(width-1)*dstPitch+height], Pitch: dstPitch}
			from := simd.Matrix[T]{Data: src[i*srcPitch+j:][:(height-1)*srcPitch+width], Pitch: srcPitch}
			simd.Transpose(to, from, height, width)
		}
	}
}
