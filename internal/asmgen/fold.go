package asmgen

import (
	"fmt"
	"slices"
)

// A fold goes along rows, each of which has a state of a few numbers. Its body says what
// one element does, and gives two routines: one across short rows, and one along a long row.
type fold struct {
	name string
	body func(f format, x, g *expr) effect

	cutOn []arch // see recipe

	// slow says that the fold has time to fetch the next rows from memory meanwhile.
	slow bool
}

// An effect is what a fold does with one element.
type effect struct {
	out   *expr // for dst; it may be nil
	gOut  *expr // written over g; it may be nil
	terms []term
}

// A term is a value for one of the row's totals.
type term struct {
	total
	value  *expr
	excess *expr // the value's rounding error, or nil
}

// An update changes the state of each row, and reads no element.
type update struct {
	name string
	body func(f format) (stores []*expr)
}

// effectOf returns what a fold's body does with an element, in the operations that the instruction set has.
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
		result.terms = append(result.terms, term{total: t.total, value: rewrite(t.value), excess: rewrite(t.excess)})
	}
	return result
}

// inOrder returns the stores for a row that takes its elements one by one, with its
// totals in its state.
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

func setAll(places, values []*expr) (stores []*expr) {
	for i, place := range places {
		stores = append(stores, place.set(values[i]))
	}
	return stores
}

const (
	// groupBytes is what every instruction set takes in one turn of a fold's main loop.
	groupBytes = 256

	// slotBytes is the distance between a row's numbers. The extra cache line keeps them
	// out of one set of the cache.
	slotBytes = 16*groupBytes + 64
)

// A slot is one number of a row's state.
type slot int

func (s slot) get() *expr        { return &expr{op: opInput, slice: inA, offset: int(s) * slotBytes} }
func (s slot) set(e *expr) *expr { return s.get().set(e) }

const (
	acrossSignature = "dst, x, grad, a *T, length, width int, ahead Ahead"
	acrossArgBytes  = 72
)

// acrossLoops emits the skeleton for rows that lie side by side, each in a lane of its
// own. The data is length lines of width bytes, and a slot is one such line.
func (r *routine) acrossLoops(stores []*expr, slow bool) {
	const linesLeft, bytesLeft, width counter = 0, 1, 2
	a, block := r.arch, passCopies*r.arch.vectorBytes()
	r.nodes = order(stores...)
	a.argument(r, linesLeft, "length+32(FP)")
	a.argument(r, width, "width+40(FP)")
	fetch := r.fetcher(slow, 48)
	r.pinConstants()

	r.label("line")
	a.copyCounter(r, bytesLeft, width)
	r.label("block")
	fetch(block)
	r.emitBody(r.inLockstep(stores, every(0, 1, passCopies)...).then())
	for _, s := range r.data() {
		a.movePointer(r, s, block)
	}
	a.countDown(r, bytesLeft, block, "block")
	a.subtractCounter(r, inA, width)
	a.countDown(r, linesLeft, 1, "line")
	a.leave(r)
}

// fetcher loads the argument ahead, which is at the given offset. It returns a function
// that emits the fetch of some bytes of each tensor, if the fold is slow.
func (r *routine) fetcher(slow bool, offset int) func(bytes int) {
	const first counter = 4
	var fields []string
	if slow {
		fields = []string{"X", "Dst"}
	}
	if slow && r.has(opInput, inG) && !r.has(opInput, inNext) {
		fields = append(fields, "G")
	}
	var distances []counter
	for i, field := range fields {
		distances = append(distances, first+counter(i))
		r.arch.argument(r, distances[i], fmt.Sprintf("ahead_%s+%d(FP)", field, offset+8*i))
	}
	return func(bytes int) {
		if slow {
			r.arch.prefetch(r, distances, bytes)
		}
	}
}
