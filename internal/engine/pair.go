package engine

import (
	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// A Pair is the two results of one op: a gradient like x, and the totals that are the
// parameters' gradients. Each is also a value that can be computed alone, from the same inputs.
type Pair struct {
	Each, Totals *Value

	fused Kernel
}

// newPair marks two values as the results of one program. It does nothing if either is 0 or an error.
func newPair(each, totals *Value, both *kernel.Map) {
	if each != nil && totals != nil && each.Err == nil && totals.Err == nil {
		each.Pair = &Pair{Each: each, Totals: totals, fused: byDtype(both, runPair[float32], runPair[float64])}
		totals.Pair = each.Pair
	}
}

// Fuse makes one pass over x compute both results.
//
// A node has but one value, so the second result goes through an output argument. A buffer of
// zeros comes first. The op of Each takes it as a last input, and writes the totals there. Totals
// then is a copy of the buffer, which runs after Each. Nothing else may read the buffer.
func (p *Pair) Fuse() {
	bufferOp := *p.Totals.Op
	bufferOp.params += " buffer"
	bufferOp.kernel = clearResult
	buffer := bufferOp.Of(p.Totals.Inputs...)

	fused := p.Each.Op.withInput("WithTotals", inputBuffer, p.fused)
	p.Each.Become(fused.Of(append(p.Each.Inputs, buffer)...))

	p.Totals.Become(Custom{
		Name: "SecondResult", Result: buffer.Type, Kernel: byDtype(1, copyInput[float32], copyInput[float64]),
		Rule:           rule2(func(upstream, _, _ *Value) (_, dbuffer *Value) { return nil, upstream }),
		Differentiable: func(input int) bool { return input == 1 },
	}.Of(p.Each, buffer))
}

var inputBuffer = input{name: "the buffer", role: roleBuffer, form: anyShape, fixed: true}

func clearResult(c *Call) error {
	c.out.Clear()
	return nil
}

func runPair[T kernel.Float](both *kernel.Map, c *Call) error {
	buffer := &c.in[c.op.find(roleBuffer)]
	if want := both.Totals() * c.pairing.Count; buffer.Size() != want {
		return errors.Errorf("the totals have %d elements, want %d", buffer.Size(), want)
	}
	runWithTotals[T](both, c, buffer, &c.out)
	return nil
}
