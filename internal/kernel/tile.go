package kernel

import (
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// An arrangement is how a tile lays its rows out for the folds.
//
// Folds go across short rows, which lie side by side, and along long ones. Only the
// length decides between the two, so a row's result depends neither on its neighbours
// nor on its place in memory.
type arrangement int

const (
	copiedAcross     arrangement = iota // short rows that lie side by side
	transposedAcross                    // short rows with few beside them
	inPlace                             // long rows without gaps
	transposedAlong                     // long rows with gaps
)

const (
	// longRowBytes is the length from which merging a row's lanes costs less than transposing it.
	longRowBytes = simd.GroupBytes

	// maxGroups is the most groups of rows that have a state at one time.
	maxGroups = simd.SlotBytes / simd.GroupBytes

	// tileBytes is what each of a tile's buffers should take of the L1 cache.
	tileBytes = 16 << 10

	// acrossBytes is the same for short rows, whose calls cost more.
	acrossBytes = 16 << 10
)

// A layout is how the tiles of a tensor are arranged.
type layout struct {
	Axis
	arrangement
	capacity int // in rows
}

// A tile is some rows of a tensor, arranged for the folds.
type tile[T Float] struct {
	layout
	args    RowArgs[T]
	result  []T // all of it
	scratch *scratch[T]

	first, count int // rows
	lanes        int // states; the count and a few more, to make whole groups
	state        []T

	ahead  simd.Ahead
	body   buffers[T] // where the folds find the rows
	next   []T        // the logits of the next tile, for an overlapped fold
	stages buffers[T] // the memory that rows are copied to
}

// buffers hold a result, an x and a gradient or a target. Each may be nil.
type buffers[T Float] struct{ dst, x, g []T }

func groupLen[T Float]() int { return simd.GroupBytes / simd.SizeOf[T]() }

func plan[T Float](a Axis) layout {
	t, group, rowBytes := layout{Axis: a}, groupLen[T](), a.Length*simd.SizeOf[T]()
	switch {
	case rowBytes >= longRowBytes && a.Inner == 1:
		t.arrangement, t.capacity = inPlace, max(tileBytes/rowBytes, 1)
	case rowBytes >= longRowBytes:
		line := cacheLine / simd.SizeOf[T]()
		t.arrangement, t.capacity = transposedAlong, min(a.Inner, max(acrossBytes/rowBytes/line, 1)*line)
		if rowBytes*t.capacity > 1<<20 { // a loss must not copy all its logits
			t.capacity = min(t.capacity, ceilDiv(a.Rows(), 4))
		}
	case a.Inner == 1 || a.Inner <= maxGroups && a.Outer >= group/4:
		groups := min(acrossBytes/(a.Length*a.Inner*simd.GroupBytes), maxGroups/2/a.Inner)
		t.arrangement, t.capacity = transposedAcross, max(groups, 1)*group*a.Inner
	default:
		groups := min(acrossBytes/(a.Length*simd.GroupBytes), maxGroups/2)
		t.arrangement, t.capacity = copiedAcross, max(groups, 1)*group
	}
	return t
}

func (t *tile[T]) long() bool { return t.arrangement >= inPlace }

// newTile returns a tile that has its memory, and no rows yet. Rows that are in place need a
// stage only for g, and only if it is to be changed or written over.
func newTile[T Float](result []T, args *RowArgs[T], stageG bool) *tile[T] {
	s := getScratch[T]()
	t := &s.tile // which a RowOp's function could not be given from the stack
	t.layout, t.args, t.result, t.scratch = plan[T](args.Axis), *args, result, s
	stateLen := simd.Slots * simd.SlotBytes / simd.SizeOf[T]()
	xLen := ceilDiv(t.capacity*max(t.Length, 4), groupLen[T]()) * groupLen[T]()
	gLen := xLen
	if t.arrangement == inPlace {
		xLen = 0
		if !stageG {
			gLen = 0
		}
	}
	memory := s.reserve(stateLen + xLen + gLen)
	t.state, t.stages.x, t.stages.g = memory[:stateLen], memory[stateLen:][:xLen:xLen], memory[stateLen+xLen:]
	t.stages.dst = t.stages.x
	return t
}

func (t *tile[T]) release() {
	t.args, t.result, t.body, t.next = RowArgs[T]{}, nil, buffers[T]{}, nil
	t.scratch.release()
}

// moveTo makes the tile hold the rows from first on, and none from end on.
func (t *tile[T]) moveTo(first, end int) {
	group := groupLen[T]()
	if simd.Active() == simd.Portable { // which takes a lane at a time, so idle ones would cost as much as rows
		group = 1
	}
	t.first, t.count = first, min(t.capacity, end-first)
	switch t.arrangement {
	case transposedAcross:
		t.lanes = ceilDiv(t.count/t.Inner, group) * t.Inner * group
		return
	case transposedAlong:
		t.count = min(t.count, t.Inner-first%t.Inner)
	}
	t.lanes = ceilDiv(t.count, group) * group
}

// load arranges the tile's part of each buffer. The result shares its stage with x.
func (t *tile[T]) load(all *buffers[T]) {
	t.body = t.stages
	if t.arrangement == inPlace {
		t.point(all)
	} else {
		t.exchange(t.body.x, all.x, false)
		t.exchange(t.body.g, all.g, false)
	}
	t.lookAhead(all)
}

// lookAhead has the folds fetch the next tile, if that is in one piece. Or else the CPU
// would wait for memory in the quick folds, and leave memory idle in the slow ones.
func (t *tile[T]) lookAhead(all *buffers[T]) {
	t.ahead = simd.Ahead{}
	next := (t.first + t.count) * t.Length
	distance := func(tensor []T) uintptr {
		if next >= len(tensor) {
			return 0
		}
		return t.distanceTo(&tensor[next])
	}
	if t.arrangement == inPlace || t.arrangement == transposedAcross {
		t.ahead = simd.Ahead{X: distance(all.x), Dst: distance(all.dst), G: distance(all.g)}
	}
}

// distanceTo returns the number of bytes from the tile's x to p, as [simd.Ahead] wants it.
func (t *tile[T]) distanceTo(p *T) uintptr {
	return uintptr(unsafe.Pointer(p)) - uintptr(unsafe.Pointer(&t.body.x[0]))
}

// point is load for rows that are in place.
func (t *tile[T]) point(all *buffers[T]) {
	// A fold may be handed a buffer that it makes no use of.
	first := func(a, b, c []T) []T {
		switch {
		case a != nil:
			return t.rowsOf(a)
		case b != nil:
			return t.rowsOf(b)
		default:
			return t.rowsOf(c)
		}
	}
	t.body.x = first(all.x, all.dst, all.g)
	t.body.dst = first(all.dst, all.x, all.g)
	if len(t.stages.g) == 0 {
		t.body.g = first(all.g, all.x, all.dst)
	} else if all.g != nil {
		copy(t.stages.g, t.rowsOf(all.g))
	}
}

// rowsOf returns the tile's part of a tensor whose rows have no gaps.
func (t *tile[T]) rowsOf(all []T) []T { return all[t.first*t.Length:][:t.count*t.Length] }

// store writes the tile's result to its place in dst, unless that is nil.
func (t *tile[T]) store(dst []T) {
	if t.arrangement != inPlace {
		t.exchange(t.body.dst, dst, true)
	}
}

// exchange copies the tile's rows from a tensor to a stage or, if store is set, back.
func (t *tile[T]) exchange(stage, all []T, store bool) {
	if all == nil {
		return
	}
	slab := t.Length * t.Inner
	start := t.first/t.Inner*slab + t.first%t.Inner
	flip := func(stagePitch int, whole simd.Matrix[T], rows, columns int) {
		staged := simd.Matrix[T]{Data: stage, Pitch: stagePitch}
		if store {
			simd.Transpose(whole, staged, columns, rows)
		} else {
			simd.Transpose(staged, whole, rows, columns)
		}
	}
	switch t.arrangement {
	case transposedAcross:
		flip(t.lanes/t.Inner, simd.Matrix[T]{Data: all[start:][:t.count*t.Length], Pitch: slab}, t.count/t.Inner, slab)
	case transposedAlong:
		flip(t.Length, simd.Matrix[T]{Data: all[start:][:slab-t.first%t.Inner], Pitch: t.Inner}, t.Length, t.count)
	default:
		for done, column := 0, t.first%t.Inner; done < t.count; column = 0 {
			n := min(t.count-done, t.Inner-column)
			for i := 0; i < t.Length; i++ {
				to, from := stage[i*t.lanes+done:][:n], all[start+i*t.Inner:][:n]
				if store {
					to, from = from, to
				}
				copy(to, from)
			}
			done, start = done+n, start-column+slab
		}
	}
}

// A series is some of a tile's rows, apart by a fixed number, in neighbouring lanes.
type series struct{ row, lane, count, apart int }

// eachSeries covers the tile's rows. Callers loop over a series themselves, since a
// call for each row would cost a short row more than its folds do.
func (t *tile[T]) eachSeries(visit func(series)) {
	if t.arrangement != transposedAcross {
		visit(series{row: t.first, count: t.count, apart: 1})
		return
	}
	for i := 0; i < t.Inner; i++ {
		visit(series{row: t.first + i, lane: i * (t.lanes / t.Inner), count: t.count / t.Inner, apart: t.Inner})
	}
}

// pitches return how far apart the body has two rows, and two elements of a row.
func (t *tile[T]) pitches() (row, element int) {
	if t.long() {
		return t.Length, 1
	}
	return 1, t.lanes
}

// A line is one row of one of the body's buffers.
type line[T Float] struct {
	data          []T
	length, pitch int
}

func (t *tile[T]) line(buffer []T, lane int) line[T] {
	row, element := t.pitches()
	return line[T]{data: buffer[lane*row:], length: t.Length, pitch: element}
}

func (l line[T]) clear() {
	for i := 0; i < l.length; i++ {
		l.data[i*l.pitch] = 0
	}
}

func (l line[T]) isZero() bool {
	for i := 0; i < l.length; i++ {
		if l.data[i*l.pitch] != 0 {
			return false
		}
	}
	return true
}
