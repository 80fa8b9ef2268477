package kernel

import "github.com/activation/activation/internal/simd"

// This file gives a pass the values of its shared operands, for one stretch of elements after another.

// A sharedLayout says how the instructions find those values. A call picks one.
type sharedLayout int

const (
	// sideBySide has a value for each element, and those of a stretch are neighbours in their input.
	sideBySide sharedLayout = iota

	// uniform has one value for a whole stretch.
	uniform

	// expanded is for runs or spans too short to be a stretch. A strip gets a copy of each element's value.
	expanded
)

// stripRoom is what a strip takes of the scratch memory.
const stripRoom = stripLen + simd.SpreadSlack

func (r *pass[T]) strip(i int) []T { return r.strips[i*stripRoom:][:stripRoom] }

// readInPlace makes an operand read values where they lie, for a stretch of n elements.
func (r *pass[T]) readInPlace(i int, values []T, n int) {
	r.operands[i] = values
	if r.layout == uniform && r.shared[i].spread {
		r.spread(i, values[0], n)
	}
}

// spread writes an operand's one value out, for the instructions that take no other form.
func (r *pass[T]) spread(i int, value T, n int) {
	r.operands[i] = r.strip(i)[:min(n, stripLen)]
	Fill(r.operands[i], value)
}

// loadStrip sets the operands for the n elements from start on, and for their like in every row.
func (r *pass[T]) loadStrip(start, n int) {
	pairing := &r.inputs.Pairing
	first, left := pairing.locate(start)
	var prelude pass[T]
	if r.prelude != nil {
		// The values that are needed lie side by side, unless the strip has whole periods. No
		// program with a prelude varies along axes that are apart.
		prelude = r.runPrelude(first, min(max(quotient(n, pairing.run), 1), left))
	}
	for i, o := range r.shared {
		var values []T
		from, isSingle := 0, false // from is the number of the first of those values
		if o.result == 0 {
			values = r.inputs.Values[o.input]
			isSingle = r.inputs.isSingle(values)
		} else {
			values, from = prelude.block(o.result), first
		}
		switch {
		case isSingle && r.layout == uniform:
			r.readInPlace(i, values, n)
		case isSingle:
			r.spread(i, values[0], n)
		case r.layout == expanded:
			r.operands[i] = r.strip(i)
			expand(r.operands[i], values, from, pairing, start, n)
		default:
			r.readInPlace(i, values[first-from:], n)
		}
	}
}

// runPrelude returns the pass whose blocks hold its results, for count values from first on.
func (r *pass[T]) runPrelude(first, count int) pass[T] {
	own := len(r.shared)
	p := pass[T]{program: r.prelude, operands: r.scratch.operands[own:], strips: r.strips[own*stripRoom:]}
	p.memory = p.strips[len(p.shared)*stripRoom:]
	for i, o := range p.shared {
		if values := r.inputs.Values[o.input]; r.inputs.isSingle(values) {
			p.spread(i, values[0], count)
		} else {
			p.operands[i] = values[first:]
		}
	}
	unused := &p.memory[0]
	p.runBlock(&[views]*T{unused, unused, unused, unused}, count, 0)
	return p
}
