package engine

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// This file has the random layers. Each is two nodes: one that draws a number for each element
// of x, and one that applies those. The backward pass reads the same draws.

var inputDraws = input{name: "the draws", role: roleFactor, fixed: true}

// RReLU adds the layer whose draws are slopes.
func RReLU(x *G.Node, lower, upper Parameter, seed uint64) (*G.Node, error) {
	layer := elementwise("RReLU", func(in terms) *term { return in.X.Leak(in.Factor) }, inputX, inputDraws)
	layer.label = newLabel("RReLU", []Parameter{lower, upper})
	if lower.Value > upper.Value {
		layer.require([]Parameter{Fault(errors.Errorf("lower is %v, want it to be at most upper, %v", lower.Value, upper.Value))})
	}
	layer.rule = rule2(func(seed, x, slopes *Value) (dx, _ *Value) { return rreluGrad.Of(seed, x, slopes), nil })
	return addRandomLayer(layer, x, seed, func(g *generator) Kernel {
		return byDtype(uniform{generator: g, lower: lower.Value, upper: upper.Value}, drawSlopes[float32], drawSlopes[float64])
	})
}

var rreluGrad = selfAdjoint(elementwise("RReLUGrad", func(in terms) *term { return in.X.LeakGrad(in.Grad, in.Factor) }, inputGrad, inputX, inputDraws))

// Dropout adds the layer whose draws are 0 for an element that is dropped, and else its divisor.
func Dropout(x *G.Node, p Parameter, seed uint64) (*G.Node, error) {
	layer := selfAdjoint(elementwise("Dropout", func(in terms) *term { return in.Factor.ZeroUpTo(0, in.X.Div(in.Factor)) }, inputX, inputDraws))
	layer.label = newLabel("Dropout", []Parameter{p})
	return addRandomLayer(layer, x, seed, func(g *generator) Kernel {
		return byDtype(bernoulli{generator: g, p: p.Value}, drawDivisors[float32], drawDivisors[float64])
	})
}

func addRandomLayer(layer *Op, x *G.Node, seed uint64, draw func(*generator) Kernel) (*G.Node, error) {
	if err := layer.Of(Given(x), Given(x)).Err; err != nil {
		return nil, err
	}
	if x.Graph() == nil {
		return layer.Apply(x, x) // which says so
	}
	// Its place among the graph's layers gives each a sequence of its own.
	var place uint64
	for _, n := range x.Graph().AllNodes() {
		if _, ok := n.Op().(drawing); ok {
			place++
		}
	}
	g := &generator{key: mix(mix(seed) + place)}
	draws := &Op{
		label:  newLabel(layer.name+"Draws", nil, layer.params, fmt.Sprint("seed=", seed), fmt.Sprint("layer=", place)),
		inputs: []input{{name: "x", role: roleX, fixed: true}}, kernel: draw(g),
	}
	drawn, err := draws.ApplyAs(drawing{Op: draws, generator: g}, x)
	if err != nil {
		return nil, err
	}
	return layer.ApplyAs(randomLayer{Op: layer.On(x, drawn), generator: g}, x, drawn)
}

// The ops of a layer's two nodes. A machine or a user can set the mode through either.
type (
	drawing struct {
		*Op
		*generator
	}
	randomLayer drawing
)

// A generator is the state of a random layer, which is the one kind of op that has any.
// It is the SplitMix64 of Steele, Lea and Flood, started afresh for each run.
type generator struct {
	key        uint64
	runs       atomic.Uint64
	evaluating atomic.Bool
}

// SetTraining implements G.TrainModeOp.
func (g *generator) SetTraining(training bool) error {
	g.evaluating.Store(!training)
	return nil
}

// start returns the state for a new run.
func (g *generator) start() uint64 { return mix(g.key + g.runs.Add(1)) }

const golden = 0x9e3779b97f4a7c15

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

type uniform struct {
	*generator
	lower, upper float64
}

func drawSlopes[T kernel.Float](u uniform, c *Call) error {
	slopes, middle, half := destination[T](&c.out, nil), u.lower/2+u.upper/2, u.upper/2-u.lower/2
	if u.evaluating.Load() {
		kernel.Fill(slopes, T(middle))
	} else {
		state := u.start()
		for i := range slopes {
			state += golden
			offset := float64(int64(mix(state))>>12)*0x1p-51 + 0x1p-52 // between −1 and 1
			slopes[i] = T(middle + float64(half*offset))
		}
	}
	finish(&c.out, slopes)
	return nil
}

type bernoulli struct {
	*generator
	p float64 // of a 0
}

// drawDivisors takes 32 bits for each element, so p counts to the nearest 2⁻³².
func drawDivisors[T kernel.Float](b bernoulli, c *Call) error {
	divisors := destination[T](&c.out, nil)
	if b.evaluating.Load() {
		kernel.Fill(divisors, 1)
	} else {
		// Bits below the limit leave a difference whose sign bit is set.
		state, limit, bySign := b.start(), uint64(math.Round(b.p*0x1p32)), [2]T{T(1 - b.p), 0}
		rest := divisors
		for ; len(rest) >= 2; rest = rest[2:] {
			state += golden
			bits := mix(state)
			rest[0], rest[1] = bySign[(bits>>32-limit)>>63], bySign[(bits&math.MaxUint32-limit)>>63]
		}
		if len(rest) > 0 {
			rest[0] = bySign[(mix(state+golden)>>32-limit)>>63]
		}
	}
	finish(&c.out, divisors)
	return nil
}
