package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// RReLU adds two nodes: one that draws a slope for each element of x, and one that
// applies the slopes. The backward pass reads the same node of slopes.
func RReLU(x *G.Node, lower, upper Parameter, seed uint64) (*G.Node, error) {
	d := elementwise("RReLU", func(in terms) *term { return in.X.Leak(in.Factor) }, inputX, inputSlopes)
	grad := elementwise("RReLUGrad", func(in terms) *term { return in.X.LeakGrad(in.Grad, in.Factor) }, inputGrad, inputX, inputSlopes)
	d.label = newLabel("RReLU", []Parameter{lower, upper})
	if lower.Value > upper.Value {
		d.require([]Parameter{Fault(errors.Errorf("lower is %v, want it to be at most upper, %v", lower.Value, upper.Value))})
	}
	d.derive = func(in arguments, seed *value) gradients { return gradients{DX: grad.of(in.withGrad(seed))} }
	grad.derive = func(in arguments, seed *value) gradients { return gradients{DGrad: grad.of(in.withGrad(seed))} }
	if _, err := d.checkNodes(G.Nodes{x, x}); err != nil {
		return nil, err
	}

	// Its place among the graph's layers gives each a sequence of its own.
	var layer uint64
	for _, n := range x.Graph().AllNodes() {
		if _, ok := n.Op().(*draws); ok {
			layer++
		}
	}
	mean := Fill(lower.Value/2 + upper.Value/2)
	mean.label = newLabel("RReLUSlopes", []Parameter{lower, upper}, fmt.Sprint("seed=", seed), fmt.Sprint("layer=", layer))
	mean.inputs = []input{{name: "x", role: roleX, fixed: true}}
	source := &draws{SDOp: mean, lower: lower.Value, upper: upper.Value, key: mix(mix(seed) + layer)}
	slopes, err := mean.ApplyAs(source, x)
	if err != nil {
		return nil, err
	}
	return d.ApplyAs(randomLayer{Definition: d, TrainModeOp: source}, x, slopes)
}

var inputSlopes = input{name: "the slopes", role: roleFactor, fixed: true}

// A randomLayer lets a user set the mode through the node that RReLU returns.
type randomLayer struct {
	*Definition
	G.TrainModeOp
}

// draws is the op x → slopes. It is the one op with a state, which it cannot do without.
type draws struct {
	G.SDOp // the mean, for evaluation

	lower, upper float64
	key          uint64
	runs         atomic.Uint64
	evaluating   atomic.Bool
}

// SetTraining implements G.TrainModeOp.
func (d *draws) SetTraining(training bool) error {
	d.evaluating.Store(!training)
	return nil
}

// Do returns new slopes on each call in training.
func (d *draws) Do(inputs ...G.Value) (G.Value, error) {
	slopes, err := d.SDOp.Do(inputs...)
	if err != nil || d.evaluating.Load() {
		return slopes, err
	}
	var o operand.Operand
	if err := o.Set(slopes); err != nil {
		return nil, err
	}
	state := mix(d.key + d.runs.Add(1))
	if o.Double {
		draw[float64](&o, d.lower, d.upper, state)
	} else {
		draw[float32](&o, d.lower, d.upper, state)
	}
	return slopes, nil
}

// draw fills o from the SplitMix64 generator of Steele, Lea and Flood.
func draw[T kernel.Float](o *operand.Operand, lower, upper float64, state uint64) {
	slopes, _ := operand.Plain[T](o)
	middle, half := lower/2+upper/2, upper/2-lower/2
	for i := range slopes {
		state += golden
		u := float64(int64(mix(state))>>12)*0x1p-51 + 0x1p-52 // between −1 and 1
		slopes[i] = T(middle + float64(half*u))
	}
}

const golden = 0x9e3779b97f4a7c15

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
