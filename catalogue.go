package activation

import (
	"sync"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// catalogue lists every activation that [ByName] knows, with its default parameters and its
// aliases. Two entries may have a name in common, if only one of them has parameters.
//
// The list is built on first use. A program that never needs it then does not make the garbage
// collector scan it in every cycle.
var catalogue = sync.OnceValue(func() []entry {
	return []entry{
		withOne(NewLeakyReLUOp, DefaultAlpha, "lrelu"),
		withOne(NewReLU6Op, 0),
		withOne(NewSoftplusOp, 1),
		plain(NewReLUOp()),
		withOne(NewThresholdedReLUOp, 1),
		withTwo(NewHardTanhOp, -1, 1, "clip"),
		withTwo(NewHardSigmoidOp, 0.2, 0.5),
		plain(NewHardSwishOp(), "hard_silu"),
		plain(NewIdentityOp(), "linear"),
		withOne(NewELUOp, 1),
		withOne(NewCELUOp, 1),
		withTwo(NewSELUOp, seluAlpha, seluGamma),
		plain(NewSigmoidOp()),
		plain(NewLogSigmoidOp()),
		plain(NewTanhOp()),
		plain(NewSoftsignOp()),
		plain(NewSiLUOp(), "swish"),
		withOne(NewSwishOp, 1),
		plain(NewMishOp()),
		plain(NewGELUOp(), "gelu_python"),
		plain(NewGELUTanhOp(), "gelu_new", "gelu_pytorch_tanh", "gelu_python_tanh", "gelu_fast", "gelu_accurate", "precise_gelu"),
		withOne(NewHardShrinkOp, 0.5, "shrink"),
		withOne(NewSoftShrinkOp, 0.5),
		plain(NewTanhShrinkOp()),
		withOne(func(axis float64) Op { return newSoftmaxOp(axis, false) }, -1),
		withOne(func(axis float64) Op { return newSoftmaxOp(axis, true) }, -1),

		// The rare activations have no exported constructor, which keeps the package's API short.
		// Only ByName returns them. The manual gives their formulas.
		rare(engine.Description{Name: "Cube", Function: calculus.Cube, Names: engine.Names{ND4J: "cube"}}),
		rare(engine.Description{Name: "Exponential", Function: calculus.Exp, Names: engine.Names{ND4J: "exp", ONNX: "Exp", TensorFlow: "Exp"}}, "exp"),
		rare(engine.Description{Name: "QuickGELU", Function: calculus.Swish(1.702), Names: engine.Names{ND4J: "gelu"}}),
		rare(engine.Description{Name: "RationalTanh", Function: calculus.RationalTanh, Names: engine.Names{ND4J: "rationaltanh"}}),
		rare(engine.Description{Name: "RectifiedTanh", Function: calculus.RectifiedTanh, HasLevelPart: true, Names: engine.Names{ND4J: "rectifiedtanh"}}),
		rare(engine.Description{Name: "SparsePlus", Function: calculus.SparsePlus}),
		rare(engine.Description{Name: "SparseSigmoid", Function: calculus.HardSigmoid(0.5, 0.5)}),
		rare(engine.Description{Name: "SquaredReLU", Function: calculus.SquaredReLU}, "relu2"),
		withOne(newSquareplusOp, 4),
		withTwo(newThresholdOp, 1, 0),
	}
})

// An entry is one activation in the catalogue.
type entry struct {
	withDefaults Op                        // the op with its default parameters
	build        func(params []float64) Op // makes the op with other parameters; nil if it has none
	aliases      []string
}

func (e entry) name() string {
	name, _ := e.withDefaults.activation.Identify()
	return name
}

// plain returns the entry of an activation that has no parameters.
func plain(o Op, aliases ...string) entry { return entry{withDefaults: o, aliases: aliases} }

// rare returns the entry of an activation that has no parameters and no constructor.
func rare(d engine.Description, aliases ...string) entry { return plain(describe(d), aliases...) }

// withOne returns the entry of an activation that has one parameter, whose default is a.
func withOne(build func(float64) Op, a float64, aliases ...string) entry {
	return entry{withDefaults: build(a), build: func(p []float64) Op { return build(p[0]) }, aliases: aliases}
}

// withTwo returns the entry of an activation that has two parameters, whose defaults are a and b.
func withTwo(build func(float64, float64) Op, a, b float64, aliases ...string) entry {
	return entry{withDefaults: build(a, b), build: func(p []float64) Op { return build(p[0], p[1]) }, aliases: aliases}
}
