package kernel

import (
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// This file arranges rows in memory for the folds of package simd.
//
// A fold can use vectors in two ways. It goes along a long row: a vector holds consecutive elements
// of the row, and the lanes are merged at the end. That merge would dominate a short row, so a fold
// goes across short rows: each lane has a row of its own. For that, the rows must be interleaved.
// Three rows a, b and c of length 2 are transposed like this, where a dot is an idle lane:
//
//	tensor:  a0 a1 b0 b1 c0 c1
//	tile:    a0 b0 c0 . . .
//	         a1 b1 c1 . . .
//
// An op loads a tile, runs its folds while the tile is in the cache, and stores the result. These are
// the tiles for some float32 tensors:
//
//	Outer  Length  Inner   arrangement       rows in a tile
//	 1000      10      1   transposedAcross  384
//	    8      10   1024   copiedAcross      384
//	 1000     512      1   directAlong         8
//	    8     100   1024   transposedAlong    32
//
// Each row has a state of a few numbers, such as its maximum and its sum. The states are stored side
// by side, and an update always gives each state a vector lane. So a row's index in the tile is called
// its lane, even when the folds go along the rows. A group is the lanes that fill simd.GroupBytes, and
// updates and folds across rows take whole groups.

// An arrangement is how a tile lays its rows out for the folds.
//
// Only the length of a row decides whether folds go across or along, and so in which order it is
// summed. A row's result therefore depends neither on the other rows nor on the tensor's layout.
type arrangement int

const (
	copiedAcross     arrangement = iota // short rows that the tensor already interleaves
	transposedAcross                    // short rows with a small Inner, which a transpose interleaves
	directAlong                         // long contiguous rows, which need no copy
	transposedAlong                     // long strided rows, which a transpose makes contiguous
)

const (
	// longRowBytes is the length from which merging a row's lanes costs less than transposing it.
	longRowBytes = simd.GroupBytes

	// maxGroups is the number of groups of lanes that a tile's state has room for.
	maxGroups = simd.SlotBytes / simd.GroupBytes

	// tileBytes is the size to aim for in each of a tile's buffers. A larger tile needs fewer
	// calls, but it should stay in the L1 cache from one fold to the next.
	tileBytes = 16 << 10

	// largeTileBytes is the size above which a tile's copy of its rows is a real cost in memory.
	largeTileBytes = 1 << 20
)

// A tiling says how a tensor is cut into tiles, and how those are arranged.
type tiling struct {
	Axis
	arrangement
	capacity int // the most rows in a tile
}

// A tile is a batch of consecutive rows of a tensor, arranged for the folds. A goroutine has one tile
// struct, and reuses it for each batch with moveTo.
type tile[T Float] struct {
	tiling
	args    RowArgs[T]
	result  []T // the whole result, not only this tile's rows
	scratch *scratch[T]

	first, count int // the index of the first row, and the number of rows
	lanes        int // count, plus the idle lanes that fill up the groups
	state        []T // the slots of every lane; see slot

	ahead   simd.Ahead // what the folds should prefetch
	data    buffers[T] // what the folds read and write: the staging buffers, or the tensors themselves
	next    []T        // the logits of the next tile, for an overlapped fold
	staging buffers[T] // scratch memory for copies of the rows; dst aliases x
}

// buffers holds a result, an input x, and an upstream gradient or a target g. Each may be nil.
type buffers[T Float] struct{ dst, x, g []T }

// groupLen returns the number of lanes in a group: 64 in float32 and 32 in float64.
func groupLen[T Float]() int { return simd.GroupBytes / simd.SizeOf[T]() }

// plan chooses the arrangement and the size of the tiles. A tile is about tileBytes large, unless the
// fewest rows that its arrangement works well with are larger than that.
func plan[T Float](a Axis) tiling {
	t, group, rowBytes := tiling{Axis: a}, groupLen[T](), a.Length*simd.SizeOf[T]()
	switch {
	case rowBytes >= longRowBytes && a.Inner == 1:
		t.arrangement, t.capacity = directAlong, max(tileBytes/rowBytes, 1)
	case rowBytes >= longRowBytes:
		// Neighbouring rows have their elements in the same cache lines, so take whole lines of rows.
		line := cacheLine / simd.SizeOf[T]()
		t.arrangement, t.capacity = transposedAlong, min(a.Inner, max(tileBytes/rowBytes/line, 1)*line)
		// With few and very long rows, such a tile would be a copy of most of the tensor. That would double
		// the memory that a loss needs, so a large tile takes at most a quarter of the rows.
		if rowBytes*t.capacity > largeTileBytes {
			t.capacity = min(t.capacity, ceilDiv(a.Rows(), 4))
		}
	case a.Inner == 1 || a.Inner <= maxGroups && a.Outer >= group/4:
		// Plain copies would move only Inner elements at a time, so a transpose is quicker. It gives each
		// inner index whole groups of lanes, with a lane for each outer index. So the state needs room
		// for Inner groups, and Outer should fill at least a quarter of a group.
		groups := min(tileBytes/(a.Length*a.Inner*simd.GroupBytes), maxGroups/2/a.Inner)
		t.arrangement, t.capacity = transposedAcross, max(groups, 1)*group*a.Inner
	default:
		groups := min(tileBytes/(a.Length*simd.GroupBytes), maxGroups/2)
		t.arrangement, t.capacity = copiedAcross, max(groups, 1)*group
	}
	return t
}

// long reports whether the folds go along the tile's rows.
func (t *tile[T]) long() bool { return t.arrangement >= directAlong }

// newTile returns a tile that has its memory but no rows yet. The caller must release it.
//
// Long contiguous rows are normally not copied. Set stageG to give g a staging buffer even then, if
// the op modifies g or if the result aliases it.
func newTile[T Float](result []T, args *RowArgs[T], stageG bool) *tile[T] {
	s := getScratch[T]()
	t := &s.tile // A local tile would escape to the heap through the RowOp's function.
	t.tiling, t.args, t.result, t.scratch = plan[T](args.Axis), *args, result, s
	stateLen := simd.Slots * simd.SlotBytes / simd.SizeOf[T]()
	// simd.Transpose is quicker for rows of fewer than 4 elements if the buffer has room for 4.
	xLen := ceilDiv(t.capacity*max(t.Length, 4), groupLen[T]()) * groupLen[T]()
	gLen := xLen
	if t.arrangement == directAlong {
		xLen = 0
		if !stageG {
			gLen = 0
		}
	}
	memory := s.reserve(stateLen + xLen + gLen)
	t.state, t.staging.x, t.staging.g = memory[:stateLen], memory[stateLen:][:xLen:xLen], memory[stateLen+xLen:]
	t.staging.dst = t.staging.x
	return t
}

// release drops the references to the caller's tensors, and returns the tile's memory to the pool.
func (t *tile[T]) release() {
	t.args, t.result, t.data, t.next = RowArgs[T]{}, nil, buffers[T]{}, nil
	t.scratch.release()
}

// moveTo makes the tile cover as many of the rows from first up to end as it can. It copies no data.
func (t *tile[T]) moveTo(first, end int) {
	group := groupLen[T]()
	if simd.Active() == simd.Portable { // Portable Go computes one lane at a time, so it should get no idle lanes.
		group = 1
	}
	t.first, t.count = first, min(t.capacity, end-first)
	switch t.arrangement {
	case transposedAcross:
		t.lanes = ceilDiv(t.count/t.Inner, group) * t.Inner * group
		return
	case transposedAlong:
		t.count = min(t.count, t.Inner-first%t.Inner) // Stay within one outer index.
	}
	t.lanes = ceilDiv(t.count, group) * group
}

// load makes the tile's rows of the given tensors available in t.data. If rows are copied, then
// t.data.dst aliases t.data.x, so a fold that writes the result overwrites x.
func (t *tile[T]) load(all *buffers[T]) {
	t.data = t.staging
	if t.arrangement == directAlong {
		t.loadDirectly(all)
	} else {
		t.transfer(t.data.x, all.x, false)
		t.transfer(t.data.g, all.g, false)
	}
	t.lookAhead(all)
}

// lookAhead tells the folds to prefetch the next tile, if that tile is contiguous in the tensors.
// Otherwise the CPU would wait for memory in the quick folds, and leave memory idle in the slow ones.
func (t *tile[T]) lookAhead(all *buffers[T]) {
	t.ahead = simd.Ahead{}
	next := (t.first + t.count) * t.Length
	distance := func(tensor []T) uintptr {
		if next >= len(tensor) {
			return 0
		}
		return t.distanceTo(&tensor[next])
	}
	if t.arrangement == directAlong || t.arrangement == transposedAcross {
		t.ahead = simd.Ahead{X: distance(all.x), Dst: distance(all.dst), G: distance(all.g)}
	}
}

// distanceTo returns the number of bytes from the tile's x to p, as [simd.Ahead] wants it.
func (t *tile[T]) distanceTo(p *T) uintptr {
	return uintptr(unsafe.Pointer(p)) - uintptr(unsafe.Pointer(&t.data.x[0]))
}

// loadDirectly points t.data at the tensors' own rows. It copies only g, and only if g has a staging buffer.
func (t *tile[T]) loadDirectly(all *buffers[T]) {
	// A fold needs a valid pointer even for a buffer that it ignores, so another tensor stands in for a nil one.
	firstNonNil := func(a, b, c []T) []T {
		switch {
		case a != nil:
			return t.rowsOf(a)
		case b != nil:
			return t.rowsOf(b)
		default:
			return t.rowsOf(c)
		}
	}
	t.data.x = firstNonNil(all.x, all.dst, all.g)
	t.data.dst = firstNonNil(all.dst, all.x, all.g)
	if len(t.staging.g) == 0 {
		t.data.g = firstNonNil(all.g, all.x, all.dst)
	} else if all.g != nil {
		copy(t.staging.g, t.rowsOf(all.g))
	}
}

// rowsOf returns the tile's rows of a tensor whose rows are contiguous.
func (t *tile[T]) rowsOf(all []T) []T { return all[t.first*t.Length:][:t.count*t.Length] }

// store copies the tile's result to its place in dst, unless dst is nil or the folds wrote there directly.
func (t *tile[T]) store(dst []T) {
	if t.arrangement != directAlong {
		t.transfer(t.data.dst, dst, true)
	}
}

// transfer copies the tile's rows from the tensor all into a staging buffer. If store is set, it copies the other way.
func (t *tile[T]) transfer(stage, all []T, store bool) {
	if all == nil {
		return
	}
	slab := t.Length * t.Inner // the number of elements for one outer index
	start := t.first/t.Inner*slab + t.first%t.Inner
	// transpose takes the size of the matrix in the tensor, whichever way it copies.
	transpose := func(stagePitch int, whole simd.Matrix[T], rows, columns int) {
		staged := simd.Matrix[T]{Data: stage, Pitch: stagePitch}
		if store {
			simd.Transpose(whole, staged, columns, rows)
		} else {
			simd.Transpose(staged, whole, rows, columns)
		}
	}
	switch t.arrangement {
	case transposedAcross:
		transpose(t.lanes/t.Inner, simd.Matrix[T]{Data: all[start:][:t.count*t.Length], Pitch: slab}, t.count/t.Inner, slab)
	case transposedAlong:
		transpose(t.Length, simd.Matrix[T]{Data: all[start:][:slab-t.first%t.Inner], Pitch: t.Inner}, t.Length, t.count)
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

// A laneRange maps count consecutive lanes to rows of the tensor: lane+i holds row+i·stride.
type laneRange struct{ row, lane, count, stride int }

// eachLaneRange visits ranges that together cover the tile's rows, and no idle lanes. The caller loops
// over each range itself, because a function call for each short row would cost more than its folds.
func (t *tile[T]) eachLaneRange(visit func(laneRange)) {
	if t.arrangement != transposedAcross {
		visit(laneRange{row: t.first, count: t.count, stride: 1})
		return
	}
	for i := 0; i < t.Inner; i++ {
		visit(laneRange{row: t.first + i, lane: i * (t.lanes / t.Inner), count: t.count / t.Inner, stride: t.Inner})
	}
}

// pitches returns the distances in t.data between the rows of neighbouring lanes, and between neighbouring elements of a row.
func (t *tile[T]) pitches() (row, element int) {
	if t.long() {
		return t.Length, 1
	}
	return 1, t.lanes
}

// A stridedRow is one row in one of a tile's buffers. Its element i is data[i*pitch].
type stridedRow[T Float] struct {
	data          []T
	length, pitch int
}

// row returns the row of a lane, in one of the buffers of t.data.
func (t *tile[T]) row(buffer []T, lane int) stridedRow[T] {
	rowPitch, pitch := t.pitches()
	return stridedRow[T]{data: buffer[lane*rowPitch:], length: t.Length, pitch: pitch}
}

func (l stridedRow[T]) clear() {
	for i := 0; i < l.length; i++ {
		l.data[i*l.pitch] = 0
	}
}

func (l stridedRow[T]) isZero() bool {
	for i := 0; i < l.length; i++ {
		if l.data[i*l.pitch] != 0 {
			return false
		}
	}
	return true
}
