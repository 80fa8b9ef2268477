package kernel

import (
	"math"
	"slices"

	"github.com/activation/activation/internal/simd"
)

// A Mask says which elements of a tensor are kept. It is shared along some axes.
//
// The tensor is taken for blocks, in each of which some bytes of the mask repeat.
type Mask struct {
	keep          []byte // 0 or 1
	blocks        Walk   // whose offsets are in keep
	block, period int
	strides       []int // in keep, along each axis of the tensor
}

// Set makes m the mask of a tensor, given its own row-major bytes and shape. That lines up with the
// tensor's last axes, and has their length or 1. It uses m's memory again, to spare a call its allocations.
func (m *Mask) Set(keep []byte, own, tensor []int) {
	m.keep, m.block, m.period = keep, 1, 1
	m.strides = slices.Grow(m.strides[:0], len(tensor))[:len(tensor)]
	clear(m.strides)
	setRowMajor(m.strides[len(tensor)-len(own):], own)
	m.blocks.set(tensor, Layout{Strides: m.strides}, Layout{Strides: m.strides})
	if outer, last := m.blocks.Split(); last.StrideB != 0 {
		m.blocks, m.block, m.period = outer, last.Length, last.Length
	}
	if outer, last := m.blocks.Split(); last.StrideB == 0 {
		m.blocks, m.block = outer, m.block*last.Length
	}
}

// Forget lets go of the mask's bytes.
func (m *Mask) Forget() { m.keep = nil }

// write fills dst with a byte for each of the tensor's elements from first on.
func (m *Mask) write(dst []byte, first int) {
	skipped := first % m.block
	m.blocks.Each(first/m.block, ceilDiv(first+len(dst), m.block), func(_, at int) {
		part, pattern := dst[:min(m.block-skipped, len(dst))], m.keep[at:][:m.period]
		done := copy(part, pattern[skipped%m.period:])
		done += copy(part[done:], pattern[:skipped%m.period])
		for done < len(part) {
			done += copy(part[done:], part[:done])
		}
		dst, skipped = dst[len(part):], 0
	})
}

// maskLen is the most elements whose mask is written out at a time.
const maskLen = 4096

// maskRange copies src to dst, with fill where the mask is false. Both start at the
// tensor's element first.
func maskRange[T Float](m *Mask, s *scratch[T], dst, src []T, first int, fill T) {
	s.fill = fill
	for done := 0; done < len(dst); done += maskLen {
		keep := s.keep[:min(len(dst)-done, maskLen)]
		m.write(keep, first+done)
		simd.Select(dst[done:][:len(keep)], src[done:], keep, &s.fill)
	}
}

// ApplyMask copies a whole tensor, with fill where the mask is false.
func ApplyMask[T Float](m *Mask, dst, src []T, fill T) {
	InParts(len(dst), len(dst)/8, func(first, end int) {
		s := getScratch[T]()
		defer s.release()
		maskRange(m, s, dst[first:end], src[first:end], first, fill)
	})
}

func negativeInfinity[T Float]() T { return T(math.Inf(-1)) }

// RunMasked is [RunRows] for Softmax and SoftmaxGrad, which then take X for −Inf where the mask
// is false, and whose result is 0 there. dst may be X, and must not overlap an input otherwise.
func RunMasked[T Float](op *RowOp, m *Mask, dst []T, args *RowArgs[T]) {
	if args.Axis.Inner == 1 {
		runRows(op, m, dst, args)
		return
	}
	// A tile's rows are not in one piece.
	unmasked := *args
	unmasked.X = dst
	ApplyMask(m, dst, args.X, negativeInfinity[T]())
	RunRows(op, dst, &unmasked)
	ApplyMask(m, dst, dst, 0)
}

// runMasked masks the tile's rows into their place in the result, and computes them there.
func (t *tile[T]) runMasked(m *Mask, compute func(*tile[T])) {
	rows, first := t.rowsOf(t.result), t.first*t.Length
	maskRange(m, t.scratch, rows, t.rowsOf(t.args.X), first, negativeInfinity[T]())
	t.load(&buffers[T]{dst: t.result, x: t.result, g: t.args.G})
	t.lookAhead(&buffers[T]{dst: t.result, x: t.args.X, g: t.args.G})
	compute(t)
	t.store(t.result)
	if t.anySpoilt() {
		maskRange(m, t.scratch, rows, rows, first, 0)
	}
}

// anySpoilt reports whether some row of a softmax or its gradient is not finite.
func (t *tile[T]) anySpoilt() (found bool) {
	t.eachSpoilt(simd.SlotWeight, func(int) { found = true })
	return found
}
