package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A Mask says which elements of a tensor are kept. It is shared along some axes.
type Mask struct {
	keep []byte // 0 or 1
	axes []maskAxis
}

// A maskAxis is neighbouring axes of the tensor along which the mask is shared, or varies.
type maskAxis struct {
	inner  int // the tensor's elements for each index
	stride int // in the mask; 0 where it is shared
}

// NewMask returns the mask of a tensor, given its own row-major bytes and shape. That
// lines up with the tensor's last axes, and has their length or 1.
func NewMask(keep []byte, own, tensor []int) *Mask {
	var axes []maskAxis
	inner, stride := 1, 1
	for back := 1; back <= len(tensor); back++ {
		n, next := tensor[len(tensor)-back], maskAxis{inner: inner}
		if back <= len(own) && own[len(own)-back] > 1 {
			next.stride = stride
			stride *= n
		}
		if n > 1 && (len(axes) == 0 || (axes[0].stride == 0) != (next.stride == 0)) {
			axes = append([]maskAxis{next}, axes...)
		}
		inner *= n
	}
	if len(axes) == 0 {
		axes = []maskAxis{{inner: 1}}
	}
	return &Mask{keep: keep, axes: axes}
}

// writeMask fills dst with a byte for each element from first on, in the part of the tensor
// that has the given axes and whose mask starts with keep.
func writeMask(dst, keep []byte, axes []maskAxis, first int) {
	axis := axes[0]
	if len(axes) == 1 && axis.stride != 0 {
		copy(dst, keep[first:])
		return
	}
	index, offset := first/axis.inner, first%axis.inner
	for done := 0; done < len(dst); index, offset = index+1, 0 {
		n := min(axis.inner-offset, len(dst)-done)
		switch {
		case axis.stride == 0 && done >= axis.inner: // from here on it repeats
			n = copy(dst[done:], dst[done%axis.inner:done])
		case len(axes) == 1:
			dst[done] = keep[0]
		default:
			writeMask(dst[done:done+n], keep[index*axis.stride:], axes[1:], offset)
		}
		done += n
	}
}

// maskLen is the most elements whose mask is written out at a time.
const maskLen = 4096

// maskRange copies src to dst, with fill where the mask is false. Both start at the
// tensor's element first.
func maskRange[T Float](m *Mask, s *scratch[T], dst, src []T, first int, fill T) {
	s.fill = fill
	for done := 0; done < len(dst); done += maskLen {
		keep := s.keep[:min(len(dst)-done, maskLen)]
		writeMask(keep, m.keep, m.axes, first+done)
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
