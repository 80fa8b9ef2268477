package kernel

import "github.com/activation/activation/internal/simd"

// This file supplies a runner with its operands, which are the broadcast values that its instructions
// read. The operands are set up for one range of elements at a time.

// An operandMode says how the operands are laid out. One mode holds for a whole call of a Map.
type operandMode int

const (
	// contiguous means that consecutive elements use consecutive values, as with a bias for each
	// column. The instructions read the values directly from the input.
	contiguous operandMode = iota

	// uniform means that the whole range uses one value, as with a bias for each channel of a large
	// image. An instruction takes the value as a scalar parameter if its loop has such a variant.
	uniform

	// expanded means that each element's value is copied into a strip. It serves runs and spans
	// that are too short to be worth a call each.
	expanded
)

// stripRoom is the number of elements of scratch memory that one strip takes.
const stripRoom = stripLen + simd.SpreadSlack

// strip returns the memory for the strip of operand i.
func (r *runner[T]) strip(i int) []T { return r.strips[i*stripRoom:][:stripRoom] }

// readDirectly makes operand i read from values for the next n elements. It copies nothing, unless
// the mode is uniform and some instruction cannot take a scalar.
func (r *runner[T]) readDirectly(i int, values []T, n int) {
	r.operands[i] = values
	if r.mode == uniform && r.broadcast[i].needsStrip {
		r.fillStrip(i, values[0], n)
	}
}

// fillStrip makes operand i a strip that repeats one value, n times or until the strip is full.
func (r *runner[T]) fillStrip(i int, value T, n int) {
	r.operands[i] = r.strip(i)[:min(n, stripLen)]
	Fill(r.operands[i], value)
}

// loadOperands sets up the operands for the n elements from start on. Those elements are the first
// row of a panel, and the operands then serve all of its rows (see [panelling]).
func (r *runner[T]) loadOperands(start, n int) {
	pairing := &r.inputs.Pairing
	first, left := pairing.locate(start)
	var hoisted runner[T]
	if r.hoisted != nil {
		// Compute only the values that the panel uses. A panel within a period uses one value for each
		// of its runs, from first on. A panel of whole periods uses the whole span. Both cases rely on
		// the axes that vary being adjacent, as they are for every Map that hoists terms.
		hoisted = r.runHoisted(first, min(max(quotient(n, pairing.run), 1), left))
	}
	for i, o := range r.broadcast {
		var values []T
		from, isSingle := 0, false // from is the index that values[0] has among all the values
		if o.result == 0 {
			values = r.inputs.Values[o.input]
			isSingle = r.inputs.isSingle(values)
		} else {
			values, from = hoisted.temp(o.result), first
		}
		switch {
		case isSingle && r.mode == uniform:
			r.readDirectly(i, values, n)
		case isSingle:
			r.fillStrip(i, values[0], n)
		case r.mode == expanded:
			r.operands[i] = r.strip(i)
			expand(r.operands[i], values, from, pairing, start, n)
		default:
			r.readDirectly(i, values[first-from:], n)
		}
	}
}

// runHoisted runs the hoisted program on count broadcast values, from index first on. The results
// are in the temps of the runner that it returns. That runner borrows r's scratch memory.
func (r *runner[T]) runHoisted(first, count int) runner[T] {
	own := len(r.broadcast)
	p := runner[T]{program: r.hoisted, operands: r.scratch.operands[own:], strips: r.strips[own*stripRoom:]}
	p.memory = p.strips[len(p.broadcast)*stripRoom:]
	for i, o := range p.broadcast {
		if values := r.inputs.Values[o.input]; r.inputs.isSingle(values) {
			p.fillStrip(i, values[0], count)
		} else {
			p.operands[i] = values[first:]
		}
	}
	unused := &p.memory[0] // A hoisted program reads and writes no view.
	p.runBlock(&[views]*T{unused, unused, unused, unused}, count, 0)
	return p
}
