package asmgen

import "slices"

// rewriter returns a function that copies a graph, with replacements. It calls replace on each
// node, from the root down. If replace returns nil, the node is copied and its arguments are
// rewritten. Results are remembered, so a node with several users still has one copy.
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

// mapped returns f of each node in the list.
func mapped(list []*expr, f func(*expr) *expr) []*expr {
	result := make([]*expr, len(list))
	for i, e := range list {
		result[i] = f(e)
	}
	return result
}

// loopInvariant reports whether e depends only on constants and parameters.
func (e *expr) loopInvariant() bool {
	return !slices.ContainsFunc(order(e), func(n *expr) bool { return n.op == opInput || n.op == opStore })
}

// An interleaved holds the copies of a graph for several vectors of the data.
//
// A recipe is a long chain of dependent operations, often too long for a CPU to see past it to the
// next vector's. So each operation is directly followed by its copies, which are independent of it.
type interleaved struct {
	nodes  []*expr             // in the order in which they are emitted
	copies []func(*expr) *expr // for each vector, a function from a node to its copy
}

// interleave copies the nodes that the roots depend on, once for each of the given vectors. Vector n
// is n vectors past each slice's pointer. Loop-invariant nodes are not copied.
func (r *routine) interleave(roots []*expr, vectors ...int) (l interleaved) {
	for _, vector := range vectors {
		var shift func(*expr) *expr
		shift = rewriter(func(e *expr) *expr {
			switch {
			case e.loopInvariant():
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
func (l interleaved) all(e *expr) (copies []*expr) {
	for _, copyOf := range l.copies {
		copies = append(copies, copyOf(e))
	}
	return copies
}

// then returns the interleaved nodes, followed by any other nodes that the given roots depend on.
// All stores are moved to the end.
func (l interleaved) then(roots ...*expr) []*expr {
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

// every returns count numbers: first, first + apart, first + 2·apart, and so on.
func every(first, apart, count int) (numbers []int) {
	for i := 0; i < count; i++ {
		numbers = append(numbers, first+i*apart)
	}
	return numbers
}
