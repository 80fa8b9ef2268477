package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// An Axis sees a row-major tensor as having the shape (Outer, Length, Inner). A
// row is the elements along the middle axis, and rows count in row-major order.
type Axis struct{ Outer, Length, Inner int }

// AxisOf returns the given axis of a shape.
func AxisOf(shape []int, axis int) Axis {
	a := Axis{Outer: 1, Length: shape[axis], Inner: 1}
	for _, n := range shape[:axis] {
		a.Outer *= n
	}
	for _, n := range shape[axis+1:] {
		a.Inner *= n
	}
	return a
}

// Rows returns the number of rows.
func (a Axis) Rows() int { return a.Outer * a.Inner }

// An arrangement is how a tile gives its rows to the lanes.
//
// A short row has one lane, which sums it in order. A long row has a group of
// lanes, which are merged after each sum. Only the length decides between the two,
// so a row's result depends neither on its neighbours nor on its place in memory.
type arrangement int

const (
	copiedAcross     arrangement = iota // short rows that lie side by side
	transposedAcross                    // short rows with few beside them
	inPlace                             // long rows without gaps
	transposedAlong                     // long rows with gaps
)

const (
	// longRowBytes is the length from which a row has a group of lanes.
	longRowBytes = 3 * simd.GroupBytes

	// maxGroups is the most groups of lanes in a tile.
	maxGroups = simd.SlotBytes / simd.GroupBytes

	// tileBytes is what a tile's operand should take of the L1 cache.
	tileBytes = 16 << 10
)

// A tile is some rows of a tensor, arranged for the folds.
type tile[T Float] struct {
	Axis
	arrangement
	capacity int // in rows

	first, count int // rows
	groups       int
	state        []T

	// The body is whole steps of every lane. The tail is the rest of long rows, padded to one step.
	body, tail       buffers[T]
	stages           buffers[T]
	bodySteps, width int // the width is in elements
}

type buffers[T Float] struct{ dst, x, g []T }

func groupLen[T Float]() int { return simd.GroupBytes / sizeOf[T]() }

// plan returns a tile without memory or rows.
func plan[T Float](a Axis) tile[T] {
	t, group, rowBytes := tile[T]{Axis: a}, groupLen[T](), a.Length*sizeOf[T]()
	switch {
	case rowBytes >= longRowBytes && a.Inner == 1:
		t.arrangement, t.capacity = inPlace, min(max(tileBytes/rowBytes, 1), maxGroups)
	case rowBytes >= longRowBytes:
		t.arrangement, t.capacity = transposedAlong, min(a.Inner, cacheLine/sizeOf[T]())
		if rowBytes*t.capacity > 64*tileBytes { // a loss must not copy all its logits
			t.capacity = min(t.capacity, ceilDiv(a.Rows(), 4))
		}
	case a.Inner == 1 || a.Inner <= maxGroups && a.Outer >= group/4:
		groups := min(tileBytes/(a.Length*a.Inner*simd.GroupBytes), maxGroups/2/a.Inner)
		t.arrangement, t.capacity = transposedAcross, max(groups, 1)*group*a.Inner
	default:
		t.arrangement, t.capacity = copiedAcross, min(max(tileBytes/(a.Length*simd.GroupBytes), 1), maxGroups/2)*group
	}
	return t
}

func (t *tile[T]) long() bool { return t.arrangement >= inPlace }

// allocate gives the tile its memory. A stage is where an operand is copied to.
func (t *tile[T]) allocate(s *scratch[T], stageG bool) {
	const stateBytes, tailBytes = simd.Slots * simd.SlotBytes, maxGroups * simd.GroupBytes
	stage := ceilDiv(t.capacity*max(t.Length, 4), groupLen[T]()) * groupLen[T]()
	xLen, gLen := stage, stage
	if t.arrangement == inPlace {
		xLen = 0
		if !stageG {
			gLen = 0
		}
	}
	memory := s.reserve((stateBytes+2*tailBytes)/sizeOf[T]() + xLen + gLen)
	take := func(n int) (part []T) {
		part, memory = memory[:n:n], memory[n:]
		return part
	}
	t.state, t.tail.x, t.tail.g = take(stateBytes/sizeOf[T]()), take(tailBytes/sizeOf[T]()), take(tailBytes/sizeOf[T]())
	t.stages.x, t.stages.g = take(xLen), take(gLen)
	t.tail.dst, t.stages.dst = t.tail.x, t.stages.x
}

// moveTo makes the tile hold the rows from first on, and none from end on.
func (t *tile[T]) moveTo(first, end int) {
	group := groupLen[T]()
	t.first, t.count = first, min(t.capacity, end-first)
	switch t.arrangement {
	case copiedAcross:
		t.groups = ceilDiv(t.count, group)
	case transposedAcross:
		t.groups = ceilDiv(t.count/t.Inner, group) * t.Inner
	case transposedAlong:
		t.count = min(t.count, t.Inner-first%t.Inner)
	}
	t.bodySteps, t.width = t.Length, t.groups*group
	if t.long() {
		t.groups, t.bodySteps, t.width = t.count, t.Length/group, group
	}
}

// load arranges the tile's part of each operand that is not nil. The result
// shares its stage with x.
func (t *tile[T]) load(all buffers[T]) {
	t.body = t.stages
	if t.arrangement == inPlace {
		t.body = buffers[T]{dst: t.rowsOf(all.dst), x: t.rowsOf(all.x), g: t.rowsOf(all.g)}
		if len(t.stages.g) > 0 {
			t.body.g = t.stages.g[:copy(t.stages.g, t.body.g)]
		}
	} else {
		t.exchange(t.body.x, all.x, false)
		t.exchange(t.body.g, all.g, false)
	}
	if all.x != nil {
		t.padTails(t.tail.x, t.body.x, math.Inf(-1))
	}
	if all.g != nil {
		t.padTails(t.tail.g, t.body.g, 0)
	}
	// A fold may read an operand that it makes no use of.
	if len(t.body.x) == 0 {
		t.body.x = t.body.dst
		if len(t.body.x) == 0 {
			t.body.x = t.body.g
		}
	}
	if len(t.body.dst) == 0 {
		t.body.dst = t.body.x
	}
	if len(t.body.g) == 0 {
		t.body.g = t.body.x
	}
}

func (t *tile[T]) rowsOf(all []T) []T {
	if all == nil {
		return nil
	}
	return all[t.first*t.Length:][:t.count*t.Length]
}

func (t *tile[T]) tailLen() int {
	if !t.long() {
		return 0
	}
	return t.Length % groupLen[T]()
}

func (t *tile[T]) padTails(tails, body []T, pad float64) {
	if n := t.tailLen(); n > 0 {
		t.fill(tails, pad)
		for row := 0; row < t.count; row++ {
			copy(tails[row*t.width:], body[(row+1)*t.Length-n:][:n])
		}
	}
}

// store writes the tile's result to its place in dst.
func (t *tile[T]) store(dst []T) {
	if n := t.tailLen(); n > 0 {
		for row := 0; row < t.count; row++ {
			copy(t.body.dst[(row+1)*t.Length-n:][:n], t.tail.dst[row*t.width:])
		}
	}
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
	flip := func(staged, whole simd.Matrix[T], rows, columns int) {
		if store {
			simd.Transpose(whole, staged, columns, rows)
		} else {
			simd.Transpose(staged, whole, rows, columns)
		}
	}
	start := t.first/t.Inner*slab + t.first%t.Inner
	switch t.arrangement {
	case transposedAcross:
		flip(simd.Matrix[T]{Data: stage, Pitch: t.width / t.Inner}, simd.Matrix[T]{Data: all[start:][:t.count*t.Length], Pitch: slab}, t.count/t.Inner, slab)
	case transposedAlong:
		flip(simd.Matrix[T]{Data: stage, Pitch: t.Length}, simd.Matrix[T]{Data: all[start:][:slab-t.first%t.Inner], Pitch: t.Inner}, t.Length, t.count)
	default:
		for done, column := 0, t.first%t.Inner; done < t.count; column = 0 {
			n := min(t.count-done, t.Inner-column)
			for step := 0; step < t.Length; step++ {
				to, from := stage[step*t.width+done:][:n], all[start+step*t.Inner:][:n]
				if store {
					to, from = from, to
				}
				copy(to, from)
			}
			done, start = done+n, start-column+slab
		}
	}
}

// eachRow calls visit with the number of each row and its first lane.
func (t *tile[T]) eachRow(visit func(row, lane int)) {
	switch {
	case t.long():
		for i := 0; i < t.count; i++ {
			visit(t.first+i, i*t.width)
		}
	case t.arrangement == transposedAcross && t.Inner > 1:
		for i := 0; i < t.Inner; i++ {
			for lane, row := i*(t.width/t.Inner), t.first+i; row < t.first+t.count; lane, row = lane+1, row+t.Inner {
				visit(row, lane)
			}
		}
	default:
		for i := 0; i < t.count; i++ {
			visit(t.first+i, i)
		}
	}
}

// element returns where the folds find one element of the row that starts at a lane.
func (t *tile[T]) element(body, tail []T, lane, i int) *T {
	if !t.long() {
		return &body[i*t.width+lane]
	}
	if whole := t.bodySteps * t.width; i >= whole {
		return &tail[lane+i-whole]
	}
	return &body[lane/t.width*t.Length+i]
}

func (t *tile[T]) slot(s simd.Slot) []T { return t.state[int(s)*simd.SlotBytes/sizeOf[T]():] }

// fill sets as many elements as the tile has lanes.
func (t *tile[T]) fill(lanes []T, v float64) {
	lanes[0] = T(v)
	p := &lanes[0]
	simd.RoutinesOf[T](simd.Fill)[simd.Active()](p, p, p, p, p, t.groups*groupLen[T](), false)
}

// set gives a slot one value in every lane.
func (t *tile[T]) set(s simd.Slot, v float64) { t.fill(t.slot(s), v) }

// setRow gives a slot one value in all the lanes of the row that starts at a lane.
func (t *tile[T]) setRow(s simd.Slot, lane int, v T) {
	p := &t.slot(s)[lane]
	*p = v
	if t.long() {
		simd.RoutinesOf[T](simd.Fill)[simd.Active()](p, p, p, p, p, t.width, false)
	}
}

// fold runs f over every element.
func (t *tile[T]) fold(f *simd.Fold) {
	run, width, state := simd.FoldOf[T](f), t.width*sizeOf[T](), &t.state[0]
	if !t.long() {
		run(&t.body.dst[0], &t.body.x[0], &t.body.g[0], state, 1, t.bodySteps, width, 0)
		return
	}
	const chunk = chunkBytes / simd.GroupBytes
	for step := 0; step < t.bodySteps; step += chunk {
		at, steps := step*t.width, min(t.bodySteps-step, chunk)
		run(&t.body.dst[at], &t.body.x[at], &t.body.g[at], state, t.count, steps, width, t.Length*sizeOf[T]()-steps*width)
	}
	if t.tailLen() > 0 {
		run(&t.tail.dst[0], &t.tail.x[0], &t.tail.g[0], state, t.count, 1, width, 0)
	}
}

// update runs a fold that has only the state to work on, from a slot on.
func (t *tile[T]) update(f *simd.Fold, from simd.Slot) {
	state := &t.slot(from)[0]
	simd.FoldOf[T](f)(state, state, state, state, 1, 1, t.groups*simd.GroupBytes, 0)
}

// merge completes a slot that a fold has worked on.
func (t *tile[T]) merge(f *simd.Fold, s simd.Slot) {
	if t.long() {
		t.update(f, s)
	}
}
