package backprop

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// A run is what happens around the nodes of a subgraph, each time that a machine runs it. It has three hooks:
//
//   - The first runs before the inputs are loaded, and binds a row-major copy of each one that needs it.
//   - The second runs once they are loaded, and binds the user's own tensors again.
//   - The last has among its children all that must stay intact, since the compiler lets nothing write
//     over a node that is still to be read. It takes back the memory that nobody else can have.
//
// A clone of the subgraph has the same hooks, on other nodes. The hooks then leave the values alone.
type run struct {
	first, second, last *G.Node
	count               atomic.Uint64
	onLisp              bool

	roots  G.Nodes
	inputs []*input // that other packages' ops read
	held   int      // of the last hook's children: those whose memory a user or another package's op may keep

	// These are where nodes hold their values.
	results []*G.Value // of every op
	hidden  []*G.Value // of those whose node is neither a root nor a scalar
	ours    []*G.Value // of those of the hidden that are this module's
}

func newRun(f *forward, roots, shared G.Nodes) (r *run, err error) {
	r = &run{roots: roots}
	if r.inputs, err = inputsOf(f); err != nil {
		return nil, err
	}
	r.first = (&hook{name: "first", do: r.copyViews}).node(-3, nil)
	loaded := G.Nodes{r.first}
	for _, in := range r.inputs {
		loaded = append(loaded, in.node)
	}
	r.second = (&hook{name: "second", do: r.begin}).node(-2, loaded)

	held, visible := G.Nodes{r.second}, map[*G.Node]bool{}
	for _, root := range roots {
		if stockName(root.Op()) == "readOp" {
			root = f.children[root][0]
		}
		held, visible[root] = append(held, root), true
	}
	for _, n := range f.nodes {
		if len(f.children[n]) == 0 || n.Type() == nil { // an input, a constant or a statement
			continue
		}
		r.results = append(r.results, valueSlot(n))
		switch {
		case n.IsScalar():
			held = append(held, n)
		case !visible[n] && isOurs(n.Op()):
			r.hidden, r.ours = append(r.hidden, valueSlot(n)), append(r.ours, valueSlot(n))
		case !visible[n]:
			r.hidden = append(r.hidden, valueSlot(n))
		}
		if isOpaque(n.Op()) {
			held = append(held, f.children[n]...)
		}
	}
	r.held = len(held)
	r.last = (&hook{name: "last", do: r.end, backward: r.backwardOnLisp}).node(math.MaxInt64, append(held, shared...))
	r.results = append(r.results, valueSlot(r.first), valueSlot(r.last))
	return r, nil
}

// copyViews returns a number that no other run has.
func (r *run) copyViews([]G.Value) (G.Value, error) {
	// Without a value for each, the machine would stop before the second hook.
	if !slices.ContainsFunc(r.inputs, func(in *input) bool { return in.node.Value() == nil }) {
		for _, in := range r.inputs {
			in.bindCopy()
		}
	}
	return G.NewF64(float64(r.count.Add(1))), nil
}

func (r *run) begin(loaded []G.Value) (G.Value, error) {
	number, _ := r.first.Value().(*G.F64)
	onOwnNodes := number != nil && *number == *loaded[0].(*G.F64)
	if onOwnNodes {
		_, err := r.first.Grad()
		r.onLisp = err == nil // that machine gives every node a gradient
	}
	for _, in := range r.inputs {
		in.bindOriginal()
	}
	for i, in := range r.inputs {
		read := loaded[1+i]
		if onOwnNodes && r.onLisp { // which has no registers, and so goes back to the nodes
			read = in.node.Value()
		}
		if err := in.check(read); err != nil {
			return nil, errors.WithMessage(err, "activation: Subgraph")
		}
	}
	if onOwnNodes {
		unbind(r.results) // or else G.TraceExec would copy into values that the user has kept
	}
	return G.NewF64(0), nil
}

func (r *run) end(children []G.Value) (G.Value, error) {
	// Under G.TraceExec a node holds a copy of its value, and in a clone it is another node that does.
	if children[0] == r.second.Value() && !r.onLisp {
		r.recycle(children[:r.held])
		unbind(r.hidden)
	}
	return G.NewF64(0), nil
}

func unbind(slots []*G.Value) {
	for _, slot := range slots {
		*slot = nil
	}
}

// recycle takes back the memory of our ops' results, unless a held value lies in it. Only addresses can
// tell: a held value may be a view of a result, or the work of an op that wrote over one.
func (r *run) recycle(held []G.Value) {
	kept, spare := make([]uintptr, 0, len(held)), make([][]byte, 0, len(r.ours))
	for _, v := range held {
		if t, ok := v.(tensor.Tensor); ok && t.MemSize() > 0 {
			kept = append(kept, t.Uintptr())
		}
	}
	for _, slot := range r.ours {
		if t, ok := (*slot).(*tensor.Dense); ok {
			spare = append(spare, t.Raw)
		}
	}
	slices.Sort(kept)
	slices.SortFunc(spare, func(a, b []byte) int { return cmp.Compare(address(a), address(b)) })
	for i, memory := range spare {
		next, _ := slices.BinarySearch(kept, address(memory))
		isKept := next < len(kept) && kept[next] < address(memory)+uintptr(cap(memory))
		if !isKept && (i == 0 || address(spare[i-1]) != address(memory)) {
			operand.Recycle(memory)
		}
	}
}

func address(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// backwardOnLisp does all of that machine's backward pass.
func (r *run) backwardOnLisp(ctx G.ExecutionContext, last *G.Node) (err error) {
	defer finishError(&err, "Subgraph")
	if slices.ContainsFunc(r.roots, func(root *G.Node) bool { return len(root.DerivOf()) > 0 }) {
		return errors.New("a root is a gradient, which the Lisp machine would differentiate too; use the tape machine")
	}
	return finishBackwardPass(ctx, last)
}
