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

// results sorts the nodes that a run computes. A node is visible if it keeps its value after an ordinary run,
// as roots, scalars and the gradients of weights do. Any other is an inner node.
type results struct {
	// exposed has the nodes whose memory may outlive the run: the visible ones, and the inputs of
	// ops that might keep them.
	exposed G.Nodes
	aliases []alias

	// These point to where nodes hold their values.
	all      []*G.Value
	inner    []*G.Value
	reusable []*G.Value // of the inner nodes whose op is this module's

	spare operand.Spare

	// recycle keeps its two lists here, so that it need not allocate them in each run.
	addresses  []uintptr
	candidates [][]byte
}

// An alias is a visible node whose value may lie in the memory of an input or a constant, as a Reshape's does.
type alias struct {
	node    *G.Node
	slot    *G.Value
	sources G.Nodes
}

func resultsOf(f *forwardGraph, roots G.Nodes) *results {
	isRoot := map[*G.Node]bool{}
	for _, root := range roots {
		isRoot[f.readBy(root)] = true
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
		for _, child := range aliasedBy(n, f.children[n]) {
			sources[n] = append(sources[n], sources[child]...).Set()
		}
		if isOpaque(n.Op()) {
			r.exposed = append(r.exposed, f.children[n]...)
		}
		r.add(n, isRoot[n] || n.IsScalar() || len(weightsOf(n)) > 0, sources[n])
	}
	return r
}

func (r *results) add(n *G.Node, visible bool, sources G.Nodes) {
	slot := valueSlot(n)
	r.all = append(r.all, slot)
	switch {
	case visible:
		r.exposed = append(r.exposed, n)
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

// weightsOf returns the inputs whose gradient n is, by the marks that Grad and G.Grad leave for the solvers.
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
		if withGradient, ok := (*a.slot).(interface{ SetValue(G.Value) error }); !ok {
			*a.slot = separate
		} else if err := withGradient.SetValue(separate); err != nil {
			return err
		}
	}
	return nil
}

func overlap(a, b G.Value) bool {
	if a == nil || b == nil || a.MemSize() == 0 || b.MemSize() == 0 {
		return false
	}
	return a.Uintptr() < b.Uintptr()+b.MemSize() && b.Uintptr() < a.Uintptr()+a.MemSize()
}

// recycle clears the inner nodes. It keeps for the next run the memory of our ops' results and of the inputs'
// copies, unless an exposed value lies in it. Only addresses can tell that: an exposed value may be a view of
// a result, or come from an op that overwrote a result in place.
func (r *results) recycle(exposed []G.Value, inputs []*input) {
	addresses, candidates := r.addresses[:0], r.candidates[:0]
	for _, v := range exposed {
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
		if in.copied != nil {
			candidates, in.copied = append(candidates, in.copied), nil
		}
	}
	unbind(r.inner)

	slices.Sort(addresses)
	slices.SortFunc(candidates, func(a, b []byte) int { return cmp.Compare(address(a), address(b)) })
	for i, memory := range candidates {
		next, _ := slices.BinarySearch(addresses, address(memory))
		isExposed := next < len(addresses) && addresses[next] < address(memory)+uintptr(cap(memory))
		isRepeat := i > 0 && address(candidates[i-1]) == address(memory) // an op worked in place
		if !isExposed && !isRepeat {
			r.spare.Keep(memory)
		}
	}
	clear(candidates)
	r.addresses, r.candidates = addresses, candidates
}

func address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }
