package engine

import G "gorgonia.org/gorgonia"

// A Handle is what the root package's ops embed. It has no exported method, so it
// gives their definition to [DefinitionOf] and adds nothing to their API.
type Handle struct{ def *Definition }

// NewHandle returns the handle of d.
func NewHandle(d *Definition) Handle { return Handle{def: d} }

// DefinitionIn returns the definition in h, which is nil for the zero Handle.
func DefinitionIn(h Handle) *Definition { return h.def }

func (h Handle) definition() *Definition      { return h.def }
func (d *Definition) definition() *Definition { return d }

// DefinitionOf returns the definition that o is or embeds, and nil if there is none.
func DefinitionOf(o G.Op) *Definition {
	if holder, ok := o.(interface{ definition() *Definition }); ok {
		return holder.definition()
	}
	return nil
}
