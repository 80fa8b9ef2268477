package engine

import (
	"fmt"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// This file has the ops that cut an axis of x into equal parts: Split and GLU.

// A part is the index of one part of a tensor, or the constant whole.
type part int

// whole means that a tensor is not cut into parts. It is for a tensor that is as large as one part of x,
// such as GLU's result.
const whole part = -1

// A partMap runs an elementwise program on parts. The program reads its X and its Factor from the given
// parts of x, and its Grad from the op's upstream gradient, if there is one. It writes to the part dst
// of the result.
type partMap struct {
	program        *kernel.Map
	dst, x, factor part
}

// A partsKernel holds the settings of runParts, which runs each of the maps in turn.
type partsKernel struct {
	parts int
	maps  []partMap
}

func runParts[T kernel.Float](k partsKernel, c *Call) error {
	x, grad, dst := elements[T](c, roleX, false), elements[T](c, roleGrad, false), destination[T](&c.out, nil)
	axis := c.alongAxis()
	width := axis.Length / k.parts * axis.Inner
	view := func(data []T, p part) kernel.View[T] {
		if p == whole {
			return kernel.View[T]{Data: data}
		}
		return kernel.View[T]{Data: data[int(p)*width:], Pitch: k.parts * width}
	}
	for i := 0; i < len(k.maps) && len(x) > 0; i++ {
		m := &k.maps[i]
		args := kernel.Args[T]{X: view(x, m.x), Second: view(grad, whole), Third: view(x, m.factor), Size: len(x) / k.parts, Width: width}
		kernel.RunMap(m.program, view(dst, m.dst), &args)
	}
	finish(&c.out, dst)
	return nil
}

// partOps makes the ops that cut the axis into a given number of equal parts.
type partOps struct {
	axis  Parameter
	parts int
}

func (p partOps) check(c *Call) error {
	err, x := c.setAxis(p.axis), c.shapes[c.x]
	switch {
	case err != nil || x[c.axis]%p.parts == 0:
		return err
	case p.parts == 2:
		return errors.Errorf("axis %d of x has the odd length %d, want an even one", int(p.axis.Value), x[c.axis])
	default:
		return errors.Errorf("axis %d of x has length %d, want a multiple of the %d parts", int(p.axis.Value), x[c.axis], p.parts)
	}
}

func (p partOps) define(l label, result form, inputs []input, maps ...partMap) *Op {
	k := byDtype(partsKernel{parts: p.parts, maps: maps}, runParts[float32], runParts[float64])
	return &Op{label: l, inputs: inputs, result: result, check: p.check, kernel: k}
}

var copyProgram = newMap(0, firstTerm)

// take returns the op x → one part of x.
func (p partOps) take(which part) *Op {
	l := newLabel("Split", []Parameter{p.axis}, fmt.Sprintf("part %d of %d", which, p.parts))
	o := p.define(l, onePart(p.parts), []input{inputX}, partMap{program: copyProgram, dst: whole, x: which, factor: which})
	o.rule = rule1(func(upstream, x *Value) *Value { return p.pad(upstream, x, which) })
	return o
}

// pad is the adjoint of take. It returns a value shaped like x, with v in one part and zeros in the others.
func (p partOps) pad(v, x *Value, which part) *Value {
	axis := kernel.AxisOf(x.Shape, (int(p.axis.Value)+len(x.Shape))%len(x.Shape))
	return v.Pad(Span(axis, int(which)*(axis.Length/p.parts), axis.Length/p.parts), x.Type)
}

// maxParts keeps a wrong argument from adding nodes without end. It is far more than the length of any
// unrolled sequence that Gorgonia can compile.
const maxParts = 1 << 16

// Split adds a node for each of the equal parts of x.
func Split(x *G.Node, axis Parameter, parts int) (G.Nodes, error) {
	if parts < 1 || parts > maxParts {
		return nil, errors.Errorf("activation: Split: got %d parts, want from 1 to %d", parts, maxParts)
	}
	nodes := make(G.Nodes, parts)
	for i := range nodes {
		n, err := partOps{axis: axis, parts: parts}.take(part(i)).Apply(x)
		if err != nil {
			return nil, err
		}
		nodes[i] = n
	}
	return nodes, nil
}

var gluProgram = newMap(0, func(in terms) *term { return sigmoid.Function(0, in.X).Mul(in.Factor) })

// GLU returns the op x → first half · sigmoid(second half).
func GLU(axis Parameter) *Op {
	const first, second part = 0, 1
	p := partOps{axis: axis, parts: 2}
	gated := partMap{program: gluProgram, dst: whole, x: second, factor: first}
	linearGrad := partMap{program: sigmoid.plain.program(derivative{factors: 1}), dst: first, x: second, factor: first}
	gateGrad := partMap{program: sigmoid.plain.program(derivative{order: 1, factors: 2}), dst: second, x: second, factor: first}
	halfGrad := input{name: "grad", role: roleGrad, form: onePart(2)}
	glu := p.define(newLabel("GLU", []Parameter{axis}), onePart(2), []input{inputX}, gated)
	grad := p.define(newLabel("GLUGrad", []Parameter{axis}), likeX, []input{halfGrad, inputX}, linearGrad, gateGrad)

	glu.rule = rule1(func(upstream, x *Value) *Value { return grad.Of(upstream, x) })
	grad.rule = rule2(func(upstream, g, x *Value) (dg, dx *Value) {
		halves := func(v *Value) (a, b *Value) { return p.take(first).Of(v), p.take(second).Of(v) }
		linear, gate := halves(x)
		linearUpstream, gateUpstream := halves(upstream.Reshape(x.Type))
		dLinear := sigmoid.derivative(1, gateUpstream, g, gate)
		dGate := sigmoid.derivative(1, linearUpstream, g, gate).Add(sigmoid.derivative(2, gateUpstream.Mul(linear), g, gate))
		dg = sigmoid.Gate().Of(gate, linearUpstream).Add(sigmoid.derivative(1, gateUpstream, linear, gate))
		return dg, Sum([]*Value{p.pad(dLinear, x, first), p.pad(dGate, x, second)})
	})
	return glu
}
