package simd

// A transposeRoutine transposes square blocks whose rows are 16 bytes long, and writes
// each block's rows in order. Pitches separate rows and strides separate blocks, in bytes.
type transposeRoutine[T Float] func(dst, src *T, dstPitch, srcPitch, dstStride, srcStride, blocks int)

// A tallRoutine transposes blocks that are twice as tall, in two nested loops.
type tallRoutine[T Float] func(dst, src *T, dstPitch, srcPitch int, inner, outer sweep)

// A sweep is a loop over blocks, which moves the pointers by some bytes after each.
type sweep struct{ dstStride, srcStride, blocks int }

var (
	transposeBlocks     = newDispatch[transposeRoutine[float32], transposeRoutine[float64]](nil, nil)
	transposeTallBlocks = newDispatch[tallRoutine[float32], tallRoutine[float64]](nil, nil)
)

// A Matrix is rows of elements that start Pitch apart.
type Matrix[T Float] struct {
	Data  []T
	Pitch int
}

// Transpose sets element (j, i) of dst to element (i, j) of src, for i < rows and
// j < columns.
//
// Blocks overlap at the far edges. A matrix that is narrower than a block and has
// no gaps is taken for a wider one whose rows overlap, if the other has the rows
// to spare: those take, or give, elements that do not count.
func Transpose[T Float](dst, src Matrix[T], rows, columns int) {
	f, size := onPaths[T, transposeRoutine[T]](transposeBlocks)[active], SizeOf[T]()
	side := 16 / size
	if tall := onPaths[T, tallRoutine[T]](transposeTallBlocks)[active]; tall != nil && rows >= 2*side && columns >= side {
		transposeTall(tall, dst, src, rows, columns)
		return
	}
	down := func(i, j, blocks int) {
		f(&dst.Data[j*dst.Pitch+i], &src.Data[i*src.Pitch+j], dst.Pitch*size, src.Pitch*size, 16, 16*src.Pitch, blocks)
	}
	across := func(i, j, blocks int) {
		f(&dst.Data[j*dst.Pitch+i], &src.Data[i*src.Pitch+j], dst.Pitch*size, src.Pitch*size, 16*dst.Pitch, 16, blocks)
	}
	doneRows, doneColumns := 0, 0
	switch {
	case f == nil:
	case columns >= side && rows >= columns:
		for j := 0; j < columns; j += side {
			down(0, min(j, columns-side), rows/side)
			if rows%side != 0 {
				down(rows-side, min(j, columns-side), 1)
			}
		}
		return
	case rows >= side && columns >= side:
		for i := 0; i < rows; i += side {
			across(min(i, rows-side), 0, columns/side)
			if columns%side != 0 {
				across(min(i, rows-side), columns-side, 1)
			}
		}
		return
	case rows >= 2*side && src.Pitch == columns && len(dst.Data) >= (side-1)*dst.Pitch+rows:
		doneRows = (len(src.Data) - side + columns) / columns
		doneRows = min(doneRows, rows) / side * side
		down(0, 0, doneRows/side)
	case columns >= 2*side && dst.Pitch == rows && len(src.Data) >= (side-1)*src.Pitch+columns:
		doneColumns = (columns*rows - side + rows) / rows / side * side
		across(0, 0, doneColumns/side)
	}
	for i := doneRows; i < rows; i++ {
		for j := doneColumns; j < columns; j++ {
			dst.Data[j*dst.Pitch+i] = src.Data[i*src.Pitch+j]
		}
	}
}

// transposeTall covers the matrix with whole blocks, and then the far edges with one more line of them.
func transposeTall[T Float](f tallRoutine[T], dst, src Matrix[T], rows, columns int) {
	size := SizeOf[T]()
	height, width := 32/size, 16/size
	cover := func(i, j, down, across int) {
		inner := sweep{dstStride: 16 * dst.Pitch, srcStride: 16, blocks: across}
		outer := sweep{dstStride: 32, srcStride: 32 * src.Pitch, blocks: down}
		if columns > rows { // the short way first, which is done with each cache line sooner
			inner, outer = outer, inner
		}
		outer.dstStride -= inner.blocks * inner.dstStride
		outer.srcStride -= inner.blocks * inner.srcStride
		f(&dst.Data[j*dst.Pitch+i], &src.Data[i*src.Pitch+j], dst.Pitch*size, src.Pitch*size, inner, outer)
	}
	_, _ = dst.Data[(columns-1)*dst.Pitch+rows-1], src.Data[(rows-1)*src.Pitch+columns-1]
	cover(0, 0, rows/height, columns/width)
	if rows%height != 0 {
		cover(rows-height, 0, 1, columns/width)
	}
	if columns%width != 0 {
		cover(0, columns-width, rows/height, 1)
	}
	if rows%height != 0 && columns%width != 0 {
		cover(rows-height, columns-width, 1, 1)
	}
}
