package backprop

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// This file decides what a subgraph's nodes hold after a run, and which memory the next run may reuse.

// results groups the nodes that a run computes, which are all but the inputs, constants and statements. Roots,
// scalars and the gradients of weights are visible: the user can read their values after the run. The others
// are inner nodes, whose values an ordinary run drops when it ends.
type results struct {
	// escaping has the nodes whose memory may be used after the run, and so must not be reused. They are the
	// visible nodes, and the children of opaque ops, since such an op may hold on to its inputs.
	escaping G.Nodes
	aliases  []alias

	// Each of these is a slot: a pointer to the field in which a node holds its value.
	all      []*G.Value
	inner    []*G.Value
	reusable []*G.Value // the inner nodes with one of our ops, whose results come from package operand

	spare operand.Spare

	// recycle keeps its two lists here, so that it need not allocate them in each run.
	addresses  []uintptr
	candidates [][]byte
}

// An alias is a visible node whose value may lie in the memory of an input or a constant, as a Reshape's does.
type alias struct {
	node    *G.Node
	slot    *G.Value
	sources G.Nodes // the inputs and constants that node may alias
}

// resultsOf groups the nodes of f, for a subgraph with the given roots.
func resultsOf(f *forwardGraph, roots G.Nodes) *results {
	isRoot := map[*G.Node]bool{}
	for _, root := range roots {
		isRoot[f.unwrapRead(root)] = true
	}
	r := new(results)
	sources := map[*G.Node]G.Nodes{} // the inputs and constants that each node may alias
	for _, n := range f.nodes {
		if n.Type() == nil { // a statement has no value
			continue
		}
		if isGiven(n) {
			sources[n] = G.Nodes{n}
			continue
		}
		for _, child := range aliasedChildren(n, f.children[n]) {
			sources[n] = append(sources[n], sources[child]...).Set()
		}
		if isOpaque(n.Op()) {
			r.escaping = append(r.escaping, f.children[n]...)
		}
		r.add(n, isRoot[n] || n.IsScalar() || len(weightsOf(n)) > 0, sources[n])
	}
	return r
}

// add puts n in its groups. The sources are the inputs and constants that n may alias.
func (r *results) add(n *G.Node, visible bool, sources G.Nodes) {
	slot := valueSlot(n)
	r.all = append(r.all, slot)
	switch {
	case visible:
		r.escaping = append(r.escaping, n)
		if len(sources) > 0 {
			r.aliases = append(r.aliases, alias{node: n, slot: slot, sources: sources})
		}
	case isOurs(n.Op()):
		r.inner, r.reusable = append(r.inner, slot), append(r.reusable, slot)
	default:
		r.inner = append(r.inner, slot)
	}
}

// isGiven reports whether n is an input or a constant. A random node is neither, though it has no children.
func isGiven(n *G.Node) bool {
	return n.Op() == nil || strings.HasPrefix(stockName(n.Op()), "constant")
}

// weightsOf returns the input nodes whose gradient n is. It follows the links that Grad and G.Grad record
// for the solvers.
func weightsOf(n *G.Node) G.Nodes {
	return slices.DeleteFunc(slices.Clone(n.DerivOf()), func(of *G.Node) bool { return of.Op() != nil })
}

// clearAll makes the nodes forget the last run's values, which the user may have kept. G.TraceExec and
// the Lisp machine would otherwise write the new values into them.
func (r *results) clearAll() { unbind(r.all) }

func unbind(slots []*G.Value) {
	for _, slot := range slots {
		*slot = nil
	}
}

// separateFromInputs replaces each visible value that lies in an input's memory by a copy, so that it
// stays right when the user refills the input or a solver updates it.
func (r *results) separateFromInputs() error {
	for _, a := range r.aliases {
		v := a.node.Value()
		if !slices.ContainsFunc(a.sources, func(source *G.Node) bool { return overlap(v, source.Value()) }) {
			continue
		}
		separate, err := G.CloneValue(v)
		if err != nil {
			return err
		}
		// A node that also has a gradient holds a wrapper of the two, in which only the value is replaced.
		if withGradient, ok := (*a.slot).(interface{ SetValue(G.Value) error }); !ok {
			*a.slot = separate
		} else if err := withGradient.SetValue(separate); err != nil {
			return err
		}
	}
	return nil
}

// overlap reports whether the memory ranges of a and b intersect.
func overlap(a, b G.Value) bool {
	if a == nil || b == nil || a.MemSize() == 0 || b.MemSize() == 0 {
		return false
	}
	return a.Uintptr() < b.Uintptr()+b.MemSize() && b.Uintptr() < a.Uintptr()+a.MemSize()
}

// recycle clears the inner nodes, and saves memory for the next run. The candidates are the results of our ops
// and the row-major copies of inputs. A candidate is saved unless an escaping value lies in it. The graph cannot
// tell that, so recycle compares addresses: an escaping value may be a view of a candidate, or come from
// an op that overwrote the candidate in place.
func (r *results) recycle(escaping []G.Value, inputs []*input) {
	addresses, candidates := r.addresses[:0], r.candidates[:0]
	for _, v := range escaping {
		if v != nil && v.MemSize() > 0 {
			addresses = append(addresses, v.Uintptr())
		}
	}
	for _, slot := range r.reusable {
		if t, ok := (*slot).(*tensor.Dense); ok {
			candidates = append(candidates, t.Raw)
		}
	}
	for _, in := range inputs {
		if in.copyMemory != nil {
			candidates, in.copyMemory = append(candidates, in.copyMemory), nil
		}
	}
	unbind(r.inner)

	slices.Sort(addresses)
	slices.SortFunc(candidates, func(a, b []byte) int { return cmp.Compare(address(a), address(b)) })
	for i, memory := range candidates {
		// The first escaping address at or after the candidate's start is the only one to check.
		next, _ := slices.BinarySearch(addresses, address(memory))
		escapes := next < len(addresses) && addresses[next] < address(memory)+uintptr(cap(memory))
		isRepeat := i > 0 && address(candidates[i-1]) == address(memory) // an op worked in place
		if !escapes && !isRepeat {
			r.spare.Keep(memory)
		}
	}
	clear(candidates)
	r.addresses, r.candidates = addresses, candidates
}

func address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }
