package kernel

import (
	"math"
	"slices"

	"github.com/activation/activation/internal/simd"
)

// A Mask says which elements of a tensor are kept. It may be broadcast along some axes.
//
// It divides the tensor into segments, in each of which one contiguous pattern of the mask repeats.
// For example, a mask of shape (2, 1, 5) on a tensor of shape (2, 3, 5) gives two segments of 15
// elements, and each repeats a pattern of 5 bytes.
type Mask struct {
	keep                   []byte // 1 to keep an element, and 0 to mask it
	segments               Walk   // visits the offset in keep of each segment's pattern
	segmentLen, patternLen int    // the lengths of a segment and of a pattern
	strides                []int  // the stride in keep for each axis of the tensor
}

// Set makes m the mask for a tensor of the shape tensor. keep holds the mask in row-major order, and
// own is its shape. That shape lines up with the tensor's last axes, and each of its lengths is the
// tensor's or 1. Set reuses m's memory, to avoid allocating in each call.
func (m *Mask) Set(keep []byte, own, tensor []int) {
	m.keep, m.segmentLen, m.patternLen = keep, 1, 1
	m.strides = slices.Grow(m.strides[:0], len(tensor))[:len(tensor)]
	clear(m.strides)
	setRowMajor(m.strides[len(tensor)-len(own):], own)
	m.segments.set(tensor, Layout{Strides: m.strides}, Layout{Strides: m.strides})
	if outer, last := m.segments.Split(); last.StrideB != 0 {
		m.segments, m.segmentLen, m.patternLen = outer, last.Length, last.Length
	}
	if outer, last := m.segments.Split(); last.StrideB == 0 {
		m.segments, m.segmentLen = outer, m.segmentLen*last.Length
	}
}

// Forget drops the reference to the caller's bytes, so that m can be pooled.
func (m *Mask) Forget() { m.keep = nil }

// write fills dst with the mask's byte for each of the tensor's elements from index first on.
func (m *Mask) write(dst []byte, first int) {
	skipped := first % m.segmentLen
	m.segments.Each(first/m.segmentLen, ceilDiv(first+len(dst), m.segmentLen), func(_, at int) {
		segment, pattern := dst[:min(m.segmentLen-skipped, len(dst))], m.keep[at:][:m.patternLen]
		done := copy(segment, pattern[skipped%m.patternLen:])
		done += copy(segment[done:], pattern[:skipped%m.patternLen])
		for done < len(segment) {
			done += copy(segment[done:], segment[:done])
		}
		dst, skipped = dst[len(segment):], 0
	})
}

// maskLen is the most elements whose mask is written out at a time.
const maskLen = 4096

// maskRange copies src to dst, with fill at the masked elements. first is the index in the tensor of
// src[0] and dst[0].
func maskRange[T Float](m *Mask, s *scratch[T], dst, src []T, first int, fill T) {
	s.fill = fill
	for done := 0; done < len(dst); done += maskLen {
		keep := s.keep[:min(len(dst)-done, maskLen)]
		m.write(keep, first+done)
		simd.Select(dst[done:][:len(keep)], src[done:], keep, &s.fill)
	}
}

// ApplyMask copies a whole tensor, with fill at the masked elements.
func ApplyMask[T Float](m *Mask, dst, src []T, fill T) {
	// InParts assumes a loop in plain Go. Masking is a vector loop, so it counts as an eighth of the work.
	InParts(len(dst), len(dst)/8, func(first, end int) {
		s := getScratch[T]()
		defer s.release()
		maskRange(m, s, dst[first:end], src[first:end], first, fill)
	})
}

func negativeInfinity[T Float]() T { return T(math.Inf(-1)) }

// RunMasked is [RunRows] with a mask, for Softmax and SoftmaxGrad. At a masked element, X counts
// as −Inf and the result is 0. dst may be exactly X, but must not overlap an input in any other way.
func RunMasked[T Float](op *RowOp, m *Mask, dst []T, args *RowArgs[T]) {
	if args.Axis.Inner == 1 {
		runRows(op, m, dst, args)
		return
	}
	// The rows are strided, so a tile is not a range of the tensor. Mask the whole tensor before and after.
	unmasked := *args
	unmasked.X = dst
	ApplyMask(m, dst, args.X, negativeInfinity[T]())
	RunRows(op, dst, &unmasked)
	ApplyMask(m, dst, dst, 0)
}

// runMasked copies the tile's rows of X to the result, with −Inf for the masked elements, and runs compute on them there.
func (t *tile[T]) runMasked(m *Mask, compute func(*tile[T])) {
	rows, first := t.rowsOf(t.result), t.first*t.Length
	maskRange(m, t.scratch, rows, t.rowsOf(t.args.X), first, negativeInfinity[T]())
	t.load(&buffers[T]{dst: t.result, x: t.result, g: t.args.G})
	t.lookAhead(&buffers[T]{dst: t.result, x: t.args.X, g: t.args.G})
	compute(t)
	t.store(t.result)
	// A masked element normally comes out as 0 by itself, but not in a row of NaNs, such as a fully masked one.
	if t.anyNonFinite() {
		maskRange(m, t.scratch, rows, rows, first, 0)
	}
}

// anyNonFinite reports whether the slot Weight is not finite for some row. After a softmax or its
// gradient, that marks a row whose result is not finite.
func (t *tile[T]) anyNonFinite() (found bool) {
	t.eachNonFinite(simd.SlotWeight, func(int) { found = true })
	return found
}
