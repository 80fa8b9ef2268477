package engine

import (
	"fmt"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// This file has the ops on equal parts of an axis: Split and GLU.

// A part is the number of one of x's, or whole.
type part int

// whole is all of a tensor that is as large as one part.
const whole part = -1

// A partMap runs a program between parts. Its Grad is the op's, and its X and
// Factor are parts of x.
type partMap struct {
	program        *kernel.Map
	dst, x, factor part
	span           int // the parts that it covers, from each of those on; 0 counts as 1
}

// An onParts runs programs between the equal parts of an axis.
type onParts struct {
	along
	parts int
	maps  []partMap
	takes *Part // for Split
}

func (k *onParts) check(c *call) error {
	err, x := k.along.check(c), c.shapes[c.x]
	switch {
	case err != nil || x[c.axis]%k.parts == 0:
		return err
	case k.parts == 2:
		return errors.Errorf("axis %d of x has the odd length %d, want an even one", k.axis, x[c.axis])
	default:
		return errors.Errorf("axis %d of x has length %d, want a multiple of the %d parts", k.axis, x[c.axis], k.parts)
	}
}

func (k *onParts) run(c *call) error {
	if c.double() {
		runParts[float64](k, c)
	} else {
		runParts[float32](k, c)
	}
	return nil
}

func runParts[T kernel.Float](k *onParts, c *call) {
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
		span := max(m.span, 1)
		args := kernel.Args[T]{X: view(x, m.x), Second: view(grad, whole), Third: view(x, m.factor), Size: len(x) / k.parts * span, Width: width * span}
		if span > 1 { // which only zeros do, and Grad is too short for
			args.Second = args.X
		}
		kernel.RunMap(m.program, view(dst, m.dst), &args)
	}
	finish(&c.out, dst)
}

// partOps make the ops on some number of parts.
type partOps struct {
	axis  Parameter
	parts int
}

func (p partOps) inputGrad() input {
	return input{name: "grad", role: roleGrad, form: onePart(p.parts)}
}

func (p partOps) runner(maps ...partMap) *onParts {
	return &onParts{along: along{axis: int(p.axis.Value)}, parts: p.parts, maps: maps}
}

// A Part is what an op of Split takes of its input.
type Part struct{ Axis, Index, Of int }

// PartTaken returns nil unless the op is one of Split's.
func (d *Definition) PartTaken() *Part {
	if k, ok := d.runner.(*onParts); ok {
		return k.takes
	}
	return nil
}

// take returns the op x → one part of x.
func (p partOps) take(which part) *Definition {
	k := p.runner(partMap{program: Copy.program(), dst: whole, x: which, factor: which})
	k.takes = &Part{Axis: k.axis, Index: int(which), Of: p.parts}
	return &Definition{
		label: p.label("Split", which), inputs: []input{inputX}, result: onePart(p.parts), runner: k,
		derive: func(in arguments, seed *value) gradients { return gradients{DX: p.padded(seed, in.X, which)} },
	}
}

// program returns that of an elementwise op.
func (d *Definition) program() *kernel.Map { return d.runner.(mapping).program }

func (p partOps) label(name string, which part) label {
	return newLabel(name, []Parameter{p.axis}, fmt.Sprintf("part %d of %d", which, p.parts))
}

// padded returns a tensor like x, with v for one part and zeros for the others.
func (p partOps) padded(v, x *value, which part) *value {
	maps := []partMap{{program: Cast.program(), dst: which, x: which, factor: which}}
	zero := func(first, end part) {
		if first < end {
			maps = append(maps, partMap{program: zeros.program(), dst: first, x: first, factor: first, span: int(end - first)})
		}
	}
	zero(0, which)
	zero(which+1, part(p.parts))
	d := &Definition{label: p.label("SplitGrad", which), inputs: []input{p.inputGrad(), inputX}, runner: p.runner(maps...)}
	d.derive = func(in arguments, seed *value) gradients {
		return gradients{DGrad: p.take(which).of(arguments{X: seed.like(in.X)})}
	}
	return d.of(arguments{Grad: v, X: x})
}

// maxParts is far more than the length of any unrolled sequence that Gorgonia can compile.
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
func GLU(axis Parameter) *Definition {
	const first, second part = 0, 1
	p := partOps{axis: axis, parts: 2}
	product := partMap{program: gluProgram, dst: whole, x: second, factor: first}
	linearGrad := partMap{program: sigmoid.Gate().program(), dst: first, x: second, factor: first}
	gateGrad := partMap{program: sigmoid.define(1, 2).program(), dst: second, x: second, factor: first}
	glu := &Definition{label: newLabel("GLU", []Parameter{axis}), inputs: []input{inputX}, result: onePart(2), runner: p.runner(product)}
	grad := &Definition{label: newLabel("GLUGrad", []Parameter{axis}), inputs: []input{p.inputGrad(), inputX}, runner: p.runner(linearGrad, gateGrad)}

	glu.derive = func(in arguments, seed *value) gradients { return gradients{DX: grad.of(in.withGrad(seed))} }
	grad.derive = func(in arguments, seed *value) gradients {
		halves := func(v *value) (a, b *value) {
			return p.take(first).of(arguments{X: v}), p.take(second).of(arguments{X: v})
		}
		linear, gate := halves(in.X)
		linearSeed, gateSeed := halves(seed.like(in.X))
		dLinear := sigmoid.derivative(1, gateSeed, in.Grad, gate)
		dGate := sigmoid.derivative(1, linearSeed, in.Grad, gate).
			plus(sigmoid.derivative(2, gateSeed.times(linear), in.Grad, gate))
		gated := sigmoid.Gate().of(arguments{X: gate, Grad: linearSeed})
		return gradients{
			DGrad: gated.plus(sigmoid.derivative(1, gateSeed, linear, gate)),
			DX:    p.padded(dLinear, in.X, first).plus(p.padded(dGate, in.X, second)),
		}
	}
	return glu
}
