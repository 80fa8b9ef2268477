package engine

import G "gorgonia.org/gorgonia"

// A Handle is what the root package's ops embed. It has no exported method, so it
// gives their Op to [OpOf] and adds nothing to their API.
type Handle struct{ op *Op }

// NewHandle returns the handle of o.
func NewHandle(o *Op) Handle { return Handle{op: o} }

// OpIn returns the op in h, which is nil for the zero Handle.
func OpIn(h Handle) *Op { return h.op }

func (h Handle) engineOp() *Op { return h.op }
func (o *Op) engineOp() *Op    { return o }

// OpOf returns the Op that o is or embeds, and nil if there is none.
func OpOf(o G.Op) *Op {
	if holder, ok := o.(interface{ engineOp() *Op }); ok {
		return holder.engineOp()
	}
	return nil
}
