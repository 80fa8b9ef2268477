package backprop

import (
	"hash"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
)

// A hook is an op that exists for its side effects. A machine calls it at a chosen point of a run: see [runHooks].
// Its result is a float64, because a machine that watches for NaN panics on other dtypes.
type hook struct {
	engine.Pure
	name  string
	arity int
	do    func(inputs []G.Value) (G.Value, error)
}

// hookNode returns a node of a hook. A machine runs nodes in the order of their IDs, each after its children.
//
// The node belongs to an empty graph of its own. In the user's graph it could merge with another node, and every
// other machine on that graph would run it. It would also be a parent of the user's cost, and the Lisp machine
// takes only a node without parents for a cost.
func hookNode(h G.Op, id int64, children G.Nodes) *G.Node {
	n := G.NewUniqueNode(G.WithType(tensor.Float64), G.WithOp(h), G.In(G.NewGraph()))
	G.WithChildren(children)(n)
	setID(n, id)
	return n
}

func isHook(op G.Op) bool {
	switch op.(type) {
	case *hook, differentiatedHook:
		return true
	default:
		return false
	}
}

func (h *hook) String() string                                 { return "activation.Subgraph " + h.name }
func (h *hook) Arity() int                                     { return h.arity }
func (h *hook) Type() hm.Type                                  { return tensor.Float64 }
func (h *hook) InferShape(...G.DimSizer) (tensor.Shape, error) { return tensor.ScalarShape(), nil }
func (h *hook) WriteHash(to hash.Hash)                         { to.Write([]byte(h.String())) }
func (h *hook) Hashcode() uint32                               { return engine.Hashcode(h.WriteHash) }
func (h *hook) Do(inputs ...G.Value) (G.Value, error)          { return h.do(inputs) }

// A differentiatedHook is a hook that the Lisp machine also calls in its backward pass. The other hooks must not
// have a DoDiff. After an error in the forward pass, that machine still goes back through the nodes that have one,
// on a goroutine of its own, and would panic at the marker, which holds no gradient.
type differentiatedHook struct {
	*hook
	backward func(ctx G.ExecutionContext, n *G.Node) error
}

func (h differentiatedHook) DoDiff(ctx G.ExecutionContext, _ G.Nodes, n *G.Node) error {
	return h.backward(ctx, n)
}
