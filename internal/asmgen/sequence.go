package asmgen

import (
	"fmt"
	"math"
	"slices"
)

// A sequence is all the folds and updates of an op on one short row, as a single routine with a
// loop's signature. It takes an element at a time and keeps the state in registers, so it has
// the bits of the folds across, without their idle lanes and their calls.
type sequence struct {
	name   string
	stages []stage
}

// A stage is a fold, or else an update.
type stage struct {
	fold   func(f format, x, g *expr) effect
	update func(f format) (stores []*expr)
}

func startMax(format) []*expr { return []*expr{slotMax.set(num(math.Inf(-1)))} }

func (s stage) nodes(r *routine) []*expr {
	if s.fold == nil {
		return order(s.update(r.format)...)
	}
	return order(r.effectOf(s.fold).inOrder()...)
}

func (r *routine) sequenceLoops(s sequence) {
	r.oneLane, r.pinned = true, map[*expr]reg{}
	for _, st := range s.stages {
		r.nodes = append(r.nodes, st.nodes(r)...)
	}
	for _, e := range r.nodes {
		if e.slice == inA {
			place := r.canonical(&expr{op: opInput, slice: inA, offset: e.offset})
			if _, has := r.pinned[place]; !has {
				r.pinned[place] = r.arch.registers(false)[len(r.pinned)]
			}
		}
	}
	r.nodes = slices.DeleteFunc(r.nodes, func(e *expr) bool { return e.slice == inA })
	for i, st := range s.stages {
		if st.fold == nil {
			r.emitBody(st.nodes(r))
			continue
		}
		label := fmt.Sprint("stage", i+1)
		r.arch.argument(r, remaining, countArg)
		r.label(label)
		r.emitBody(st.nodes(r))
		r.advance(1, label)
		r.arch.argument(r, remaining, countArg)
		r.arch.skipRemaining(r, -1)
	}
	r.arch.leave(r)
}
