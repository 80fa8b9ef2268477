package engine

import G "gorgonia.org/gorgonia"

// A Handle holds an Op, and the root package's public op types embed one. That lets [OpOf] find the Op
// inside them. A Handle has no exported method, so it adds nothing to their API.
type Handle struct{ op *Op }

// NewHandle returns a Handle that holds o.
func NewHandle(o *Op) Handle { return Handle{op: o} }

// OpIn returns the Op that h holds, or nil for the zero Handle.
func OpIn(h Handle) *Op { return h.op }

func (h Handle) engineOp() *Op { return h.op }
func (o *Op) engineOp() *Op    { return o }

// OpOf returns the Op that o is or embeds, or nil if there is none.
func OpOf(o G.Op) *Op {
	if holder, ok := o.(interface{ engineOp() *Op }); ok {
		return holder.engineOp()
	}
	return nil
}
