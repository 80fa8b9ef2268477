package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file turns the values of a gradient into nodes. It has the emitter for [Grad], and the helpers that
// proxy.go uses too. An emitter decides what is fused, overwritten and kept intact, so that rules need not.
//
// Gorgonia's compiler lets an op overwrite an input that no later node reads. But it does not see
// aliasing. Given r = Reshape(h), it lets an op overwrite r, although the backward pass will still read
// h from the same memory. So a gradient makes every aliased node an input of a late node, called a
// barrier. The compiler then sees a later reader for each of them, and overwrites none.

// An emitter adds the nodes for values. The implementations are [gradEmitter], [inputGradEmitter]
// and [bareEmitter].
type emitter interface {
	// emit adds a node for each of the values, and for the values that they are computed from.
	emit(values ...*value) error

	// adopt returns the value for n, a node that a third-party SymDiff has built from the given upstream gradient.
	// That SymDiff may have added nodes that alias others, so adopt may put a barrier after n.
	adopt(n *G.Node, upstream *value) *value
}

// copyNamed returns a copy of v. Copies with different names do not merge into one node. The values in
// waitsFor become extra inputs, so the copy runs after them.
func copyNamed(name string, v *value, waitsFor ...*value) *value {
	op := engine.Custom{Name: name, Result: v.Type, Kernel: engine.CopyFirst, Rule: engine.IdentityRule, InPlace: true}
	return op.Of(append([]*value{v}, waitsFor...)...)
}

// barrier returns a copy of v that also has the aliased nodes and the other values as inputs. The
// compiler lets no op overwrite those before the barrier has run.
func barrier(v *value, aliased G.Nodes, others ...*value) *value {
	return copyNamed("Barrier", v, append(engine.Givens(aliased), others...)...)
}

// A gradEmitter is the emitter for [Grad]. The user gets only the final gradients, so the nodes before
// them may be fused and overwritten.
type gradEmitter struct {
	*forwardGraph
	weights G.Nodes
	start   *value // the gradient of the cost with respect to itself, which is 1

	// private holds start and the values that are computed from it. These are safe to overwrite, because
	// no user has their nodes and none of them aliases another.
	private map[*value]bool
}

func newGradEmitter(f *forwardGraph, cost *G.Node, weights G.Nodes) *gradEmitter {
	// This call's nodes may be overwritten, so they must not merge with those of another call on the same cost.
	// A weight can be passed to Grad only once, so its ID gives the start a unique name.
	start := copyNamed(fmt.Sprint("Start for node ", weights[0].ID()), engine.Given(cost)).Fill(1)
	return &gradEmitter{forwardGraph: f, weights: weights, start: start, private: map[*value]bool{start: true}}
}

func (e *gradEmitter) emit(values ...*value) error {
	pending := engine.Pending(values...)
	readOutputs(pending)
	fuseParamGrads(pending)
	return engine.Emit(append(pending, values...), e.overwritePrivate)
}

// readOutputs switches each gradient to its cheaper form, if it has one, that reads its op's result. For example,
// the gradient of a softmax can read the probabilities instead of computing them again. Only Grad does this:
// under G.Grad, a stock op may have overwritten the result by then.
func readOutputs(pending []*value) {
	for _, v := range pending {
		if v.FromOutput != nil {
			v.Become(v.FromOutput)
		}
	}
}

// fuseParamGrads looks for layers with parameters, such as a PReLU, where both the gradient of x and the
// gradients of the parameters are pending. It makes each such layer compute both in one pass.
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
// Nothing else may read the buffer. The inputs of dparams are (dx, buffer), and their order matters. When the
// hashes of two nodes collide, package engine inserts a copy of the new node's first input. Such a copy of
// the buffer could be taken before dx had filled it.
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

// overwritePrivate chooses the op for v's node. If v can be computed in place over a private input, the
// op offers to do so. The compiler accepts the offer only if the node is the last to read that input.
// That cannot be decided here, because nodes that read the input may be added later.
// overwritePrivate also records that v is private if one of its inputs is.
func (e *gradEmitter) overwritePrivate(v *value) G.Op {
	for i, in := range v.Inputs {
		if !e.private[in] {
			continue
		}
		e.private[v] = true
		if v.Op.RunsInPlace(i) && in.Dtype == v.Dtype {
			return overwritingOp{Op: v.Op, input: i, result: v.Type}
		}
	}
	return v.Op
}

// adopt implements emitter.
func (e *gradEmitter) adopt(n *G.Node, upstream *value) *value {
	aliased, err := e.survey(n)
	if err != nil {
		return engine.Failed(err)
	}
	return barrier(engine.Given(n), aliased, upstream)
}

// deliver emits the gradients, and returns a node for each. Solvers overwrite a gradient, so each of
// these nodes has memory that no other node uses afterwards.
func (e *gradEmitter) deliver(grads []*value, aliased G.Nodes) (G.Nodes, error) {
	// Every returned node takes end as an input. So a subgraph that has any of the gradients also has the
	// barrier, which keeps the aliased nodes intact until all the gradients are computed.
	end := e.start
	if len(aliased) > 0 {
		end = barrier(e.start, aliased, grads...)
	}
	if err := e.emit(append([]*value{end}, grads...)...); err != nil {
		return nil, err
	}
	// Several weights may have the same gradient node, as a and b do in a + b. Only the last copy of that
	// node may offer to overwrite it. The compiler usually declines an unsafe offer, but not if G.Set reads
	// the op's result. It then lets the op overwrite even an input that is still to be read.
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

// An overwritingOp wraps an op, and tells the tape machine that it may write the result over one of its
// inputs. The machine does so only if no later node reads that input.
type overwritingOp struct {
	*engine.Op
	input  int
	result engine.Type
}

func (overwritingOp) ReturnsPtr() bool       { return true }
func (o overwritingOp) OverwritesInput() int { return o.input }

// UsePreallocDo works in place if the machine passes the chosen input as the output.
func (o overwritingOp) UsePreallocDo(out G.Value, inputs ...G.Value) (G.Value, error) {
	if o.input < len(inputs) && out == inputs[o.input] {
		return o.UnsafeDo(inputs...)
	}
	return o.Op.UsePreallocDo(out, inputs...)
}

// UnsafeDo writes the result over the chosen input's data. It returns a new tensor header, because the result
// may have another shape than the input. If the input's memory cannot be reused, it allocates the result.
func (o overwritingOp) UnsafeDo(inputs ...G.Value) (G.Value, error) {
	if o.input < len(inputs) {
		if out, ok := operand.Reshaped(inputs[o.input], o.result.Dtype, o.result.Shape); ok {
			return o.Op.UsePreallocDo(out, inputs...)
		}
	}
	return o.Do(inputs...)
}
