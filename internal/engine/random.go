package engine

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// This file has the random layers, RReLU and Dropout. Each layer is two nodes. The first draws a
// random number for each element of x, and the second combines x with those draws. The backward
// pass reads the first node too, so it sees the same draws as the forward pass.

var inputDraws = input{name: "the draws", role: roleFactor, noGrad: true}

// RReLU adds a leaky ReLU with a random slope for each element. The draws are those slopes.
func RReLU(x *G.Node, lower, upper Parameter, src rand.Source) (*G.Node, error) {
	combine := elementwise("RReLU", func(in terms) *term { return in.X.Leak(in.Factor) }, inputX, inputDraws)
	combine.label = newLabel("RReLU", []Parameter{lower, upper})
	if lower.Value > upper.Value {
		combine.require([]Parameter{Fault(errors.Errorf("lower is %v, want it to be at most upper, %v", lower.Value, upper.Value))})
	}
	combine.rule = rule2(func(upstream, x, slopes *Value) (dx, _ *Value) { return rreluGrad.Of(upstream, x, slopes), nil })
	return addRandomLayer(combine, x, src, func(state *layerState) Kernel {
		return byDtype(uniform{layerState: state, lower: lower.Value, upper: upper.Value}, drawSlopes[float32], drawSlopes[float64])
	})
}

var rreluGrad = selfAdjoint(elementwise("RReLUGrad", func(in terms) *term { return in.X.LeakGrad(in.Grad, in.Factor) }, inputGrad, inputX, inputDraws))

// Dropout adds a dropout layer. Its draw is 0 for a dropped element, and the divisor 1 − p for a kept one.
func Dropout(x *G.Node, p Parameter, src rand.Source) (*G.Node, error) {
	combine := selfAdjoint(elementwise("Dropout", func(in terms) *term { return in.Factor.ZeroUpTo(0, in.X.Div(in.Factor)) }, inputX, inputDraws))
	combine.label = newLabel("Dropout", []Parameter{p})
	return addRandomLayer(combine, x, src, func(state *layerState) Kernel {
		return byDtype(bernoulli{layerState: state, p: p.Value}, drawDivisors[float32], drawDivisors[float64])
	})
}

// addRandomLayer adds the two nodes of a layer, and returns the second, whose op is combine. newKernel
// returns the kernel of the first node.
func addRandomLayer(combine *Op, x *G.Node, src rand.Source, newKernel func(*layerState) Kernel) (*G.Node, error) {
	// Check x before any node is added. The draws will have the type of x, so x stands in for them.
	if err := combine.Of(Given(x), Given(x)).Err; err != nil {
		return nil, err
	}
	if holdsNil(src) {
		return nil, combine.errorf("src is a nil %T, want a source, or a plain nil for the global generator", src)
	}
	if x.Graph() == nil {
		return combine.Apply(x, x) // x is in no graph. Apply returns the usual error for that.
	}
	state := &layerState{source: src, number: countRandomLayers(x.Graph())}
	// The layer's number is in the label, and so in the hash. Gorgonia would otherwise merge two layers on one x.
	draws := &Op{
		label:  newLabel(combine.name+"Draws", nil, combine.params, fmt.Sprint("layer=", state.number)),
		inputs: []input{{name: "x", role: roleX, noGrad: true}}, kernel: newKernel(state),
	}
	drawn, err := draws.ApplyAs(drawOp{Op: draws, layerState: state}, x)
	if err != nil {
		return nil, err
	}
	return combine.ApplyAs(combineOp{Op: combine.On(x, drawn), layerState: state}, x, drawn)
}

// holdsNil reports whether src is a typed nil, such as a *rand.PCG that was never set.
// Calling it would panic on the machine's goroutine, where no caller can recover.
func holdsNil(src rand.Source) bool {
	v := reflect.ValueOf(src)
	return (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}

func countRandomLayers(g *G.ExprGraph) (count uint64) {
	for _, n := range g.AllNodes() {
		if _, ok := n.Op().(drawOp); ok {
			count++
		}
	}
	return count
}

// A drawOp is the op of a layer's first node, and a combineOp is the op of its second. They have the
// same layerState, so a machine or a user can switch between training and evaluation through either.
type (
	drawOp struct {
		*Op
		*layerState
	}
	combineOp drawOp
)

// A layerState gives a random layer its mode, and a seed for each training run. It does not count the
// runs. Only the source advances, so a user who saves the source, or passes it to a new graph,
// continues the same sequence of draws.
type layerState struct {
	source   rand.Source // nil for the global generator of math/rand/v2
	number   uint64      // how many random layers the graph had before this one
	evalMode atomic.Bool
}

// SetTraining implements G.TrainModeOp.
func (state *layerState) SetTraining(training bool) error {
	state.evalMode.Store(!training)
	return nil
}

// sourceLock guards every source, since graphs that run at the same time may share one. A lock for
// each source would not do: two different sources, such as a *rand.Rand and the *rand.PCG inside
// it, can write to the same memory. A layer holds the lock only while it takes one number.
var sourceLock sync.Mutex

// nextSeed takes one number from the source, and returns the seed of a run's draws. The layer's
// number goes into the seed, so that two layers differ even if their sources give equal numbers.
func (state *layerState) nextSeed() uint64 {
	if state.source == nil {
		return rand.Uint64()
	}
	sourceLock.Lock()
	defer sourceLock.Unlock()
	return kernel.StreamSeed(state.source.Uint64(), state.number)
}

// uniform is the distribution of RReLU's slopes.
type uniform struct {
	*layerState
	lower, upper float64
}

func drawSlopes[T kernel.Float](u uniform, c *Call) error {
	slopes := destination[T](&c.out, nil)
	middle, radius := u.lower/2+u.upper/2, u.upper/2-u.lower/2 // halving first cannot overflow
	if u.evalMode.Load() {
		kernel.Fill(slopes, T(middle))
	} else {
		kernel.DrawUniform(slopes, u.nextSeed(), middle, radius)
	}
	finish(&c.out, slopes)
	return nil
}

// bernoulli is the distribution of Dropout's divisors.
type bernoulli struct {
	*layerState
	p float64 // the probability that an element is dropped
}

func drawDivisors[T kernel.Float](b bernoulli, c *Call) error {
	divisors := destination[T](&c.out, nil)
	if b.evalMode.Load() {
		kernel.Fill(divisors, 1)
	} else {
		kernel.DrawBernoulli(divisors, b.nextSeed(), b.p, T(1-b.p))
	}
	finish(&c.out, divisors)
	return nil
}
