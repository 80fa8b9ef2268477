package engine

import "github.com/activation/activation/internal/kernel"

// A part is some of a tensor along an op's axis.
type part int

const (
	whole part = iota // of a tensor that is half as long as x
	firstHalf
	secondHalf
)

// A halfMap runs a program between halves. Its Grad is the op's, and its X and
// Factor are parts of x.
type halfMap struct {
	program        *kernel.Map
	dst, x, factor part
}

func runHalves[T kernel.Float](maps []halfMap, dst []T, all *kernel.Args[T]) {
	width := all.Axis.Length / 2 * all.Axis.Inner
	view := func(data []T, p part) kernel.View[T] {
		if p == whole {
			return kernel.View[T]{Data: data}
		}
		return kernel.View[T]{Data: data[int(p-firstHalf)*width:], Pitch: 2 * width}
	}
	for i := 0; i < len(maps) && all.Size > 0; i++ {
		m := &maps[i]
		args := kernel.Args[T]{
			X: view(all.X.Data, m.x), Grad: all.Grad, Factor: view(all.X.Data, m.factor), Size: all.Size / 2, Width: width,
		}
		kernel.RunMap(m.program, view(dst, m.dst), &args)
	}
}

var (
	inputHalfGrad = input{"grad", roleGrad, halved}
	gluProgram    = kernel.NewMap(func(in terms) *term { return sigmoid.Function(0, in.X).Mul(in.Factor) })
)

func (a axisOps) onHalves(name string, result form, maps []halfMap, inputs ...input) *Definition {
	return &Definition{
		label: newLabel(name, []Parameter{a.axis}), inputs: inputs, result: result,
		mode: onHalves, halves: maps, axis: int(a.axis.Value),
	}
}

// GLU returns the op x → first half · sigmoid(second half).
func GLU(axis Parameter) *Definition {
	a := axisOps{axis}
	glu := a.onHalves("GLU", halved, []halfMap{{gluProgram, whole, secondHalf, firstHalf}}, inputX)
	grad := a.onHalves("GLUGrad", likeX, []halfMap{
		{sigmoid.Gate().program, firstHalf, secondHalf, firstHalf},
		{sigmoid.define(1, 2, nil).program, secondHalf, secondHalf, firstHalf},
	}, inputHalfGrad, inputX)

	glu.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{X: b.apply(grad, Inputs{Grad: seed, X: in.X})}
	}
	grad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		seed = b.apply(Cast, Inputs{Grad: seed, X: in.X})
		value, gate := a.half(b, in.X, firstHalf), a.half(b, in.X, secondHalf)
		valueSeed, gateSeed := a.half(b, seed, firstHalf), a.half(b, seed, secondHalf)
		dValue := b.derivative(sigmoid, 1, gateSeed, in.Grad, gate)
		dGate := b.add(b.derivative(sigmoid, 1, valueSeed, in.Grad, gate), b.derivative(sigmoid, 2, b.mul(gateSeed, value), in.Grad, gate))
		return Inputs{
			Grad: b.add(b.apply(sigmoid.Gate(), Inputs{X: gate, Grad: valueSeed}), b.derivative(sigmoid, 1, gateSeed, value, gate)),
			X:    b.add(a.padded(b, dValue, in.X, firstHalf), a.padded(b, dGate, in.X, secondHalf)),
		}
	}
	return glu
}

func (p part) String() string {
	return [...]string{firstHalf: "FirstHalf", secondHalf: "SecondHalf"}[p]
}

// half returns one half of x.
func (a axisOps) half(b *Builder, x Value, p part) Value {
	d := a.onHalves(p.String(), halved, []halfMap{{Copy.program, whole, p, p}}, inputX)
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs { return Inputs{X: a.padded(b, seed, in.X, p)} }
	return b.apply(d, Inputs{X: x})
}

// padded returns a tensor like x, with v for one half and zeros for the other.
func (a axisOps) padded(b *Builder, v, x Value, p part) Value {
	other := firstHalf + secondHalf - p
	d := a.onHalves(p.String()+"Grad", likeX, []halfMap{{Cast.program, p, p, p}, {zeros.program, other, p, p}}, inputHalfGrad, inputX)
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{Grad: a.half(b, b.apply(Cast, Inputs{Grad: seed, X: in.X}), p)}
	}
	return b.apply(d, Inputs{Grad: v, X: x})
}
