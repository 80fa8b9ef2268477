package asmgen

import (
	"fmt"
	"math"
	"slices"
)

// A fusedOp runs all the folds and updates of an op on one short row, as a single routine with the
// signature of a recipe's. It takes one element at a time and keeps the row's state in registers.
// It gives the same bits as running each fold across rows, but needs one call and no padding to
// whole vectors of rows.
type fusedOp struct {
	name, formula string // see recipe
	steps         []step
}

// A step is a fold or an update. Exactly one of its fields is set.
type step struct {
	fold   func(f format, x, g *expr) effect
	update func(f format) (stores []*expr)
}

// startMax is the update that prepares a row for foldMax.
func startMax(format) []*expr { return []*expr{slotMax.set(num(math.Inf(-1)))} }

// nodes returns the step's code, in topological order. For a fold, that is the code for one
// element.
func (s step) nodes(r *routine) []*expr {
	if s.fold == nil {
		return order(s.update(r.format)...)
	}
	return order(r.effectOf(s.fold).inOrder()...)
}

// fusedLoops emits the whole routine of a fusedOp. It pins each slot to a register, so the routine
// has no pointer to a state. Each fold is a loop over the row, after which the pointers move back.
func (r *routine) fusedLoops(s fusedOp) {
	r.oneLane, r.pinned = true, map[*expr]reg{}
	for _, st := range s.steps {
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
	for i, st := range s.steps {
		if st.fold == nil {
			r.emitCode(st.nodes(r))
			continue
		}
		label := fmt.Sprint("stage", i+1)
		r.arch.argument(r, remaining, countArg)
		r.label(label)
		r.emitCode(st.nodes(r))
		r.advance(1, label)
		r.arch.argument(r, remaining, countArg)
		r.arch.skipRemaining(r, -1)
	}
	r.arch.leave(r)
}
