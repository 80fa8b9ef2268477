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
	name     string
	arity    int
	do       func(inputs []G.Value) (G.Value, error)
	backward func(ctx G.ExecutionContext, n *G.Node) error // for the Lisp machine; it may be nil
}

// node returns a node of the hook. A machine runs nodes in the order of their IDs, each after its children.
//
// The node belongs to an empty graph of its own. In the user's graph it could merge with another node, and every
// other machine on that graph would run it. It would also be a parent of the user's cost, and the Lisp machine
// takes only a node without parents for a cost.
func (h *hook) node(id int64, children G.Nodes) *G.Node {
	h.arity = len(children)
	n := G.NewUniqueNode(G.WithType(tensor.Float64), G.WithOp(h), G.In(G.NewGraph()))
	G.WithChildren(children)(n)
	setID(n, id)
	return n
}

func (h *hook) String() string                                 { return "activation.Subgraph " + h.name }
func (h *hook) Arity() int                                     { return h.arity }
func (h *hook) Type() hm.Type                                  { return tensor.Float64 }
func (h *hook) InferShape(...G.DimSizer) (tensor.Shape, error) { return tensor.ScalarShape(), nil }
func (h *hook) WriteHash(to hash.Hash)                         { to.Write([]byte(h.String())) }
func (h *hook) Hashcode() uint32                               { return engine.Hashcode(h.WriteHash) }
func (h *hook) Do(inputs ...G.Value) (G.Value, error)          { return h.do(inputs) }

func (h *hook) DoDiff(ctx G.ExecutionContext, _ G.Nodes, n *G.Node) error {
	if h.backward == nil {
		return nil
	}
	return h.backward(ctx, n)
}
