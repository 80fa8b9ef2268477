package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file decides how the values of a gradient become nodes. Gorgonia's compiler lets an op write over
// a node that nothing will read again, and does not see that a reshaped node shares its input's
// memory. So a gradient keeps all such nodes alive, as the inputs of a barrier.

// An emitter gives values their nodes.
type emitter interface {
	emit(values ...*value) error

	// adopt returns the value of a node that another package's SymDiff has made of a seed.
	adopt(n *G.Node, upstream *value) *value
}

// copyNamed returns a copy of v, which merges with no copy of another name.
func copyNamed(name string, v *value, waitsFor ...*value) *value {
	op := engine.Custom{Name: name, Result: v.Type, Kernel: engine.CopyFirst, Rule: engine.IdentityRule, InPlace: true}
	return op.Of(append([]*value{v}, waitsFor...)...)
}

// barrier returns a copy of v that waits for the others, which stay intact until then.
func barrier(v *value, shared G.Nodes, others ...*value) *value {
	return copyNamed("Barrier", v, append(engine.Givens(shared), others...)...)
}

// A gradEmitter is for [Grad], whose nodes only one another read until they are delivered.
type gradEmitter struct {
	*forward
	weights G.Nodes
	start   *value

	// private has the values that are made of the seed. No user holds their nodes, and each has memory of its own.
	private map[*value]bool
}

func newGradEmitter(f *forward, cost *G.Node, weights G.Nodes) *gradEmitter {
	// A weight has one gradient, so this name keeps each call's nodes apart from another's.
	start := copyNamed(fmt.Sprint("Start for node ", weights[0].ID()), engine.Given(cost)).Fill(1)
	return &gradEmitter{forward: f, weights: weights, start: start, private: map[*value]bool{start: true}}
}

func (e *gradEmitter) emit(values ...*value) error {
	pending := engine.Pending(values...)
	readOutputs(pending)
	fuseParamGrads(pending)
	return engine.Emit(append(pending, values...), e.overwritePrivate)
}

// readOutputs lets gradients read the results of the forward pass, which only Grad can keep intact.
func readOutputs(pending []*value) {
	for _, v := range pending {
		if v.FromOutput != nil {
			v.Become(v.FromOutput)
		}
	}
}

// fuseParamGrads finds the layers, such as a PReLU, of which both the gradient of x and the
// gradients of the parameters are needed. It makes each such layer compute both in one pass.
func fuseParamGrads(pending []*value) {
	readers := map[*value][]*value{} // the values so far, by their first input
	for _, v := range pending {
		first := v.Inputs[0]
		for _, earlier := range readers[first] {
			if op, ok := engine.Fused(earlier, v); ok {
				fuse(op, earlier, v)
			}
		}
		readers[first] = append(readers[first], v)
	}
}

// fuse makes op compute both dx and dparams. A node has only one value, so this takes three nodes:
//
//	buffer  = zeros, shaped like dparams
//	dx      = op(inputs..., buffer), which also writes the parameters' gradients to buffer
//	dparams = a copy of buffer, which takes dx as an input so that it runs later
//
// Nothing else may read the buffer. It is not the copy's first input, because engine replaces a
// first input with a copy when hashes collide, and that copy could run before dx.
func fuse(op *engine.Op, dx, dparams *value) {
	buffer := dparams.Op.WithKernel("Buffer", engine.OnFloats(0, zeroing[float32], zeroing[float64])).Of(dparams.Inputs...)
	dx.Become(op.Of(append(dx.Inputs, buffer)...))
	dparams.Become(engine.Custom{
		Name: "SecondResult", Result: buffer.Type, Kernel: engine.CopySecond,
		Rule:           func(s engine.Site) []*value { return []*value{nil, s.Upstream} },
		Differentiable: func(input int) bool { return input == 1 },
	}.Of(dx, buffer))
}

func zeroing[T kernel.Float](dst []T, _ [][]T) { clear(dst) }

// overwritePrivate returns an op that offers to write over a private input. Whether it is the
// last to read that, only a machine's compiler knows: a later cost may read the node too.
func (e *gradEmitter) overwritePrivate(v *value) G.Op {
	for i, in := range v.Inputs {
		if !e.private[in] {
			continue
		}
		e.private[v] = true
		if v.Op.RunsInPlace(i) && in.Dtype == v.Dtype {
			return overwriting{Op: v.Op, input: i, result: v.Type}
		}
	}
	return v.Op
}

func (e *gradEmitter) adopt(n *G.Node, upstream *value) *value {
	shared, err := e.survey(n)
	if err != nil {
		return engine.Failed(err)
	}
	return barrier(engine.Given(n), shared, upstream)
}

// deliver gives each gradient a node whose memory is its own, since solvers write over it.
func (e *gradEmitter) deliver(grads []*value, shared G.Nodes) (G.Nodes, error) {
	end := e.start
	if len(shared) > 0 {
		end = barrier(e.start, shared, grads...)
	}
	if err := e.emit(append([]*value{end}, grads...)...); err != nil {
		return nil, err
	}
	// If G.Set reads an op's result, the compiler lets it write over an input that is still to be read.
	// So of the weights that share a gradient, only the last may offer to.
	readers := map[*G.Node]int{}
	for _, grad := range grads {
		readers[grad.Node]++
	}
	delivered := make([]*value, len(grads))
	for i, grad := range grads {
		delivered[i] = copyNamed(fmt.Sprintf("Gradient of node %d, for the tape machine", e.weights[i].ID()), grad, end)
		opOf := e.overwritePrivate
		readers[grad.Node]--
		if readers[grad.Node] > 0 {
			opOf = engine.OwnOp
		}
		if err := engine.Emit(delivered[i:i+1], opOf); err != nil {
			return nil, err
		}
	}
	return engine.NodesOf(delivered), nil
}

// An overwriting is an op that a tape machine calls with one of its inputs for the output, if nothing will read that again.
type overwriting struct {
	*engine.Op
	input  int
	result engine.Type
}

func (overwriting) ReturnsPtr() bool       { return true }
func (o overwriting) OverwritesInput() int { return o.input }

func (o overwriting) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	if o.input < len(inputs) && out == inputs[o.input] {
		return o.UnsafeDo(inputs...)
	}
	return o.Op.UsePreallocDo(out, inputs...)
}

// UnsafeDo gives the result a header of its own, in the result's shape.
func (o overwriting) UnsafeDo(inputs ...G.Value) (G.Value, error) {
	if o.input < len(inputs) {
		if out, ok := operand.Reshaped(inputs[o.input], o.result.Dtype, o.result.Shape); ok {
			return o.Op.UsePreallocDo(out, inputs...)
		}
	}
	return o.Do(inputs...)
}
