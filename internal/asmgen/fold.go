package asmgen

import (
	"fmt"
	"slices"
)

// A fold is the formula of a loop over rows. Its body says what to do with one element, and can
// read the state of that element's row. It is compiled twice: to run across rows that lie side by
// side (acrossLoops), and along long rows (alongLoops).
type fold struct {
	name string

	// formula describes the fold in the comments of the generated declarations, as assignments that
	// are separated by semicolons. The comment on the slots in gen_constants.go has the notation.
	formula string

	body func(f format, x, g *expr) effect

	cutOn []arch // see recipe

	// prefetches says that the fold does enough arithmetic to hide the time of prefetching the next
	// rows from memory.
	prefetches bool
}

// An effect is what a fold does with one element.
type effect struct {
	out   *expr  // written to dst; it may be nil
	gOut  *expr  // written over g; it may be nil
	terms []term // one for each of the fold's reductions
}

// A term is what one element contributes to a reduction.
type term struct {
	reduction
	value  *expr
	excess *expr // the value's rounding error, or nil
}

// An update changes the state of each row, and reads no element.
type update struct {
	name, formula string // see fold
	body          func(f format) (stores []*expr)
}

// effectOf builds a fold's body for the routine's format, using only operations that the routine's
// instruction set has.
func (r *routine) effectOf(body func(f format, x, g *expr) effect) effect {
	return body(r.format, input(inX), input(inG)).rewritten(r.arch.lowered())
}

// roots lists all that the effect computes.
func (e effect) roots() []*expr {
	var roots []*expr
	for _, t := range e.terms {
		roots = append(roots, t.value, t.excess)
	}
	return slices.DeleteFunc(append(roots, e.out, e.gOut), func(e *expr) bool { return e == nil })
}

// rewritten returns the effect with each of its roots replaced.
func (e effect) rewritten(rewrite func(*expr) *expr) effect {
	result := effect{out: rewrite(e.out), gOut: rewrite(e.gOut)}
	for _, t := range e.terms {
		result.terms = append(result.terms, term{reduction: t.reduction, value: rewrite(t.value), excess: rewrite(t.excess)})
	}
	return result
}

// inOrder returns the stores that apply the effect to one element, with the reductions accumulated
// directly in the row's state. A row is then summed strictly from first element to last.
func (e effect) inOrder() (stores []*expr) {
	e = e.rewritten(uncut())
	for _, t := range e.terms {
		state := t.state()
		stores = append(stores, setAll(state, t.add(state, t))...)
	}
	return append(stores, e.outputs()...)
}

// outputs returns the stores of what the effect writes for an element.
func (e effect) outputs() (stores []*expr) {
	if e.out != nil {
		stores = append(stores, output(e.out))
	}
	if e.gOut != nil {
		stores = append(stores, input(inG).set(e.gOut))
	}
	return stores
}

// setAll returns the stores of each value to the place with the same index.
func setAll(places, values []*expr) (stores []*expr) {
	for i, place := range places {
		stores = append(stores, place.set(values[i]))
	}
	return stores
}

const (
	// groupBytes is the size of a group: the four lines that the main loop along a row takes in one
	// iteration. It is also a whole number of blocks of defaultUnroll vectors, on every instruction set.
	groupBytes = 256

	// slotBytes is the distance between two slots of one row. A slot is an array with an element
	// for each row. The extra cache line keeps the slots, which would otherwise be 4 KiB apart,
	// from competing for one set of the cache.
	slotBytes = 16*groupBytes + 64
)

// A slot is one number of a row's state.
type slot int

// get and set return a read of the slot, and a store to it.
func (s slot) get() *expr        { return &expr{op: opInput, slice: inA, offset: int(s) * slotBytes} }
func (s slot) set(e *expr) *expr { return s.get().set(e) }

// acrossLoops emits the whole routine for rows that lie side by side, each in a lane of its own.
// The data has the first element of every row, which takes width bytes, then the second element of
// every row, and so on, length times. The inner loop goes over the rows, and the outer loop over
// the elements.
func (r *routine) acrossLoops(stores []*expr, prefetches bool) {
	const elementsLeft, bytesLeft, width counter = 0, 1, 2
	a, block := r.arch, defaultUnroll*r.arch.vectorBytes()
	r.nodes = order(stores...)
	a.argument(r, elementsLeft, "length+32(FP)")
	a.argument(r, width, "width+40(FP)")
	fetch := r.prefetcher(prefetches, 48)
	r.pinConstants()

	r.label("line")
	a.copyCounter(r, bytesLeft, width)
	r.label("block")
	fetch(block)
	r.emitCode(r.interleave(stores, every(0, 1, defaultUnroll)...).then())
	for _, s := range r.data() {
		a.movePointer(r, s, block)
	}
	a.countDown(r, bytesLeft, block, "block")
	a.subtractCounter(r, inA, width)
	a.countDown(r, elementsLeft, 1, "line")
	a.leave(r)
}

// prefetcher loads the distances in the argument ahead, which is at the given offset, into
// counters. It returns a function that emits the prefetch of some bytes of each tensor. If
// prefetches is false, neither emits anything.
//
// A fold that reads inNext does not prefetch g, because the distance for g would need the register
// that holds the pointer of inNext.
func (r *routine) prefetcher(prefetches bool, offset int) func(bytes int) {
	const first counter = 4
	var fields []string
	if prefetches {
		fields = []string{"X", "Dst"}
	}
	if prefetches && r.has(opInput, inG) && !r.has(opInput, inNext) {
		fields = append(fields, "G")
	}
	var distances []counter
	for i, field := range fields {
		distances = append(distances, first+counter(i))
		r.arch.argument(r, distances[i], fmt.Sprintf("ahead_%s+%d(FP)", field, offset+8*i))
	}
	return func(bytes int) {
		if prefetches {
			r.arch.prefetch(r, distances, bytes)
		}
	}
}
