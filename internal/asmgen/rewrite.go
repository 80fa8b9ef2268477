package asmgen

import "slices"

// rewriter returns a function that copies expressions, and copies a shared node once.
// replace may give a node's replacement. If it gives nil, the node's arguments are rewritten.
func rewriter(replace func(e *expr) *expr) func(*expr) *expr {
	done := map[*expr]*expr{}
	var rewrite func(e *expr) *expr
	rewrite = func(e *expr) *expr {
		if e == nil || done[e] != nil {
			return done[e]
		}
		result := replace(e)
		if result == nil {
			clone := *e
			clone.args = mapped(e.args, rewrite)
			result = &clone
		}
		done[e] = result
		return result
	}
	return rewrite
}

func mapped(list []*expr, f func(*expr) *expr) []*expr {
	result := make([]*expr, len(list))
	for i, e := range list {
		result[i] = f(e)
	}
	return result
}

// uniform reports whether e is made of constants and parameters alone.
func (e *expr) uniform() bool {
	return !slices.ContainsFunc(order(e), func(n *expr) bool { return n.op == opInput || n.op == opStore })
}

// A lockstep is several copies of some nodes, for different vectors of the data.
//
// A recipe is a long chain of dependent operations, more than a CPU can look past, so
// each node is followed by its copies.
type lockstep struct {
	nodes  []*expr
	copies []func(*expr) *expr // each gives a node's copy
}

// inLockstep copies what the roots need, once for each of the given vectors.
func (r *routine) inLockstep(roots []*expr, vectors ...int) (l lockstep) {
	for _, vector := range vectors {
		var shift func(*expr) *expr
		shift = rewriter(func(e *expr) *expr {
			switch {
			case e.uniform():
				return e
			case e.op != opInput && e.op != opStore:
				return nil
			}
			moved := *e
			moved.args = mapped(e.args, shift)
			moved.offset += vector * r.lanes() * r.elementBytes(e.slice)
			return &moved
		})
		l.copies = append(l.copies, shift)
	}
	for _, e := range order(roots...) {
		l.nodes = append(l.nodes, slices.Compact(l.all(e))...)
	}
	return l
}

// all returns the copies of e.
func (l lockstep) all(e *expr) (copies []*expr) {
	for _, copyOf := range l.copies {
		copies = append(copies, copyOf(e))
	}
	return copies
}

// then returns the nodes, and after them what some more roots need. All stores come last.
func (l lockstep) then(roots ...*expr) []*expr {
	var nodes, stores []*expr
	for _, e := range append(slices.Clone(l.nodes), order(roots...)...) {
		switch {
		case slices.Contains(nodes, e) || slices.Contains(stores, e):
		case e.op == opStore:
			stores = append(stores, e)
		default:
			nodes = append(nodes, e)
		}
	}
	return append(nodes, stores...)
}

// every returns count numbers from first on, apart by the given distance.
func every(first, apart, count int) (numbers []int) {
	for i := 0; i < count; i++ {
		numbers = append(numbers, first+i*apart)
	}
	return numbers
}
