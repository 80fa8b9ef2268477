package simd

// A transposeRoutine transposes a series of square blocks whose rows are 16 bytes long: 4×4 in
// float32 and 2×2 in float64. A pitch is the distance from one row to the next, and a stride is the
// distance from one block to the next, both in bytes. The routine writes the rows of each block
// from first to last, which matters where they overlap.
type transposeRoutine[T Float] func(dst, src *T, dstPitch, srcPitch, dstStride, srcStride, blocks int)

// A tallRoutine is a transposeRoutine for blocks with twice as many source rows. It covers a grid of
// blocks with two nested loops. Only amd64 has one.
type tallRoutine[T Float] func(dst, src *T, dstPitch, srcPitch int, inner, outer sweep)

// A sweep describes one of a tallRoutine's loops: the number of its iterations, and the bytes that it
// adds to each pointer after an iteration.
type sweep struct{ dstStride, srcStride, blocks int }

// These have no portable routines. Without assembly, Transpose moves one element at a time.
var (
	transposeBlocks     = newDispatch[transposeRoutine[float32], transposeRoutine[float64]](nil, nil)
	transposeTallBlocks = newDispatch[tallRoutine[float32], tallRoutine[float64]](nil, nil)
)

// A Matrix is a row-major matrix whose element (i, j) is Data[i*Pitch+j].
type Matrix[T Float] struct {
	Data  []T
	Pitch int
}

// Transpose sets element (j, i) of dst to element (i, j) of src, for i < rows and j < columns.
//
// It works in blocks. Where a side is not a multiple of the block's, the last block overlaps the
// one before it. If src has fewer columns than a block and dst.Data has room for a block's rows,
// Transpose may also overwrite the rows of dst past the result.
func Transpose[T Float](dst, src Matrix[T], rows, columns int) {
	f, size := routinesFor[T, transposeRoutine[T]](transposeBlocks)[active], SizeOf[T]()
	side := 16 / size
	if tall := routinesFor[T, tallRoutine[T]](transposeTallBlocks)[active]; tall != nil && rows >= 2*side && columns >= side {
		transposeTall(tall, dst, src, rows, columns)
		return
	}
	// down and across transpose a line of blocks of src that starts at element (i, j).
	down := func(i, j, blocks int) {
		f(&dst.Data[j*dst.Pitch+i], &src.Data[i*src.Pitch+j], dst.Pitch*size, src.Pitch*size, 16, 16*src.Pitch, blocks)
	}
	across := func(i, j, blocks int) {
		f(&dst.Data[j*dst.Pitch+i], &src.Data[i*src.Pitch+j], dst.Pitch*size, src.Pitch*size, 16*dst.Pitch, 16, blocks)
	}
	doneRows, doneColumns := 0, 0
	switch {
	case f == nil: // There is no assembly, so the loop below does everything.
	case columns >= side && rows >= columns:
		// Each call goes along the longer side, so that there are few calls.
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
		// src is contiguous and narrower than a block. Each load runs on into the next row, and the
		// surplus elements land in spare rows of dst. The blocks stop before a load would leave src.
		doneRows = (len(src.Data) - side + columns) / columns
		doneRows = min(doneRows, rows) / side * side
		down(0, 0, doneRows/side)
	case columns >= 2*side && dst.Pitch == rows && len(src.Data) >= (side-1)*src.Pitch+columns:
		// dst is contiguous and narrower than a block. Each store runs on into the next row with
		// elements from spare rows of src, and the store of that next row then overwrites them.
		doneColumns = (columns*rows - side + rows) / rows / side * side
		across(0, 0, doneColumns/side)
	}
	for i := doneRows; i < rows; i++ {
		for j := doneColumns; j < columns; j++ {
			dst.Data[j*dst.Pitch+i] = src.Data[i*src.Pitch+j]
		}
	}
}

// transposeTall is Transpose for a matrix that holds at least one tall block. It covers as much as
// it can with a grid of blocks, and then the bottom and right edges with blocks that overlap the grid.
func transposeTall[T Float](f tallRoutine[T], dst, src Matrix[T], rows, columns int) {
	size := SizeOf[T]()
	height, width := 32/size, 16/size
	// cover transposes a grid of down × across blocks that starts at element (i, j) of src.
	cover := func(i, j, down, across int) {
		inner := sweep{dstStride: 16 * dst.Pitch, srcStride: 16, blocks: across}
		outer := sweep{dstStride: 32, srcStride: 32 * src.Pitch, blocks: down}
		if columns > rows { // An inner loop along the shorter side finishes each cache line sooner.
			inner, outer = outer, inner
		}
		// The outer loop's step must also undo what the inner loop has added to the pointers.
		outer.dstStride -= inner.blocks * inner.dstStride
		outer.srcStride -= inner.blocks * inner.srcStride
		f(&dst.Data[j*dst.Pitch+i], &src.Data[i*src.Pitch+j], dst.Pitch*size, src.Pitch*size, inner, outer)
	}
	// The assembly checks no bounds, so check the last element of each matrix here.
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
