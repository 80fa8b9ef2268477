package simd

type spreadRoutine[T Float] func(dst, src []T, run int)

// SpreadSlack is the room that [Spread] needs past its result.
const SpreadSlack = 32

// A transposeRoutine transposes square blocks whose rows are 16 bytes long, and
// writes each block's rows in order. Pitches separate rows and steps separate
// blocks, in bytes.
type transposeRoutine[T Float] func(dst, src *T, dstPitch, srcPitch, dstStep, srcStep, blocks int)

var (
	spread          = newDispatch[spreadRoutine[float32], spreadRoutine[float64]](spreadPortable[float32], spreadPortable[float64])
	transposeBlocks = newDispatch[transposeRoutine[float32], transposeRoutine[float64]](nil, nil)
)

func newDispatch[S routine[float32], D routine[float64]](f32 S, f64 D) *dispatch[S, D] {
	d := new(dispatch[S, D])
	d.setPortable(f32, f64)
	return d
}

func spreadPortable[T Float](dst, src []T, run int) {
	for i := range src {
		fillLoop(dst[i*run:][:run], nil, nil, nil, params[T]{&src[i]})
	}
}

// Spread writes each value of src run times to dst, and may overshoot by SpreadSlack
// elements. src is not empty.
func Spread[T Float](dst, src []T, run int) {
	onPaths[T, spreadRoutine[T]](spread)[active](dst, src, run)
}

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
	f, size := onPaths[T, transposeRoutine[T]](transposeBlocks)[active], sizeOf[T]()
	side := 16 / size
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
