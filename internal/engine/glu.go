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
			X: view(all.X.Data, m.x), Second: all.Second, Third: view(all.X.Data, m.factor), Size: all.Size / 2, Width: width,
		}
		kernel.RunMap(m.program, view(dst, m.dst), &args)
	}
}

var (
	inputHalfGrad = input{name: "grad", role: roleGrad, form: halved}
	gluProgram    = newMap(func(in terms) *term { return sigmoid.Function(0, in.X).Mul(in.Factor) })
)

func (a axisOps) onHalves(name string, result form, maps []halfMap, inputs ...input) *Definition {
	return &Definition{
		label: newLabel(name, []Parameter{a.axis}), inputs: inputs, result: result,
		mode: onHalves, halves: maps, axis: int(a.axis.Value),
	}
}

// GLU returns the op x → first half · sigmoid(second half).
func GLU(axis Parameter) *Definition {
	a := axisOps{axis: axis}
	product := halfMap{program: gluProgram, dst: whole, x: secondHalf, factor: firstHalf}
	valueGrad := halfMap{program: sigmoid.Gate().program, dst: firstHalf, x: secondHalf, factor: firstHalf}
	gateGrad := halfMap{program: sigmoid.define(1, 2, nil).program, dst: secondHalf, x: secondHalf, factor: firstHalf}
	glu := a.onHalves("GLU", halved, []halfMap{product}, inputX)
	grad := a.onHalves("GLUGrad", likeX, []halfMap{valueGrad, gateGrad}, inputHalfGrad, inputX)

	glu.derive = func(in arguments, seed *value) gradients { return gradients{DX: grad.of(in.withGrad(seed))} }
	grad.derive = func(in arguments, seed *value) gradients {
		seed = seed.like(in.X)
		linear, gate := a.half(in.X, firstHalf), a.half(in.X, secondHalf)
		linearSeed, gateSeed := a.half(seed, firstHalf), a.half(seed, secondHalf)
		dLinear := sigmoid.derivative(1, gateSeed, in.Grad, gate)
		dGate := sigmoid.derivative(1, linearSeed, in.Grad, gate).
			plus(sigmoid.derivative(2, gateSeed.times(linear), in.Grad, gate))
		gated := sigmoid.Gate().of(arguments{X: gate, Grad: linearSeed})
		return gradients{
			DGrad: gated.plus(sigmoid.derivative(1, gateSeed, linear, gate)),
			DX:    a.padded(dLinear, in.X, firstHalf).plus(a.padded(dGate, in.X, secondHalf)),
		}
	}
	return glu
}

func (p part) String() string {
	return [...]string{firstHalf: "FirstHalf", secondHalf: "SecondHalf"}[p]
}

// half returns one half of x.
func (a axisOps) half(x *value, p part) *value {
	take := halfMap{program: Copy.program, dst: whole, x: p, factor: p}
	d := a.onHalves(p.String(), halved, []halfMap{take}, inputX)
	d.derive = func(in arguments, seed *value) gradients { return gradients{DX: a.padded(seed, in.X, p)} }
	return d.of(arguments{X: x})
}

// padded returns a tensor like x, with v for one half and zeros for the other.
func (a axisOps) padded(v, x *value, p part) *value {
	put := halfMap{program: Cast.program, dst: p, x: p, factor: p}
	zeroOther := halfMap{program: zeros.program, dst: firstHalf + secondHalf - p, x: p, factor: p}
	d := a.onHalves(p.String()+"Grad", likeX, []halfMap{put, zeroOther}, inputHalfGrad, inputX)
	d.derive = func(in arguments, seed *value) gradients { return gradients{DGrad: a.half(seed.like(in.X), p)} }
	return d.of(arguments{Grad: v, X: x})
}
