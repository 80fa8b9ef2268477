package activation

import (
	"sync"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// catalogue lists every activation that [ByName] knows, with its defaults and any other
// names that it has. One name may stand for two, if only one of them has parameters.
//
// It is made at first use, since each run of the collector visits all that a program holds.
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

		// These come through ByName alone, which keeps the reference short. The README has their formulas.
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

// An entry is an activation with its default parameters, and its constructor if it has any.
type entry struct {
	usual   Op
	build   func(params []float64) Op
	aliases []string
}

func (e entry) name() string {
	name, _ := e.usual.activation.Identify()
	return name
}

func plain(o Op, aliases ...string) entry { return entry{usual: o, aliases: aliases} }

func rare(d engine.Description, aliases ...string) entry { return plain(describe(d), aliases...) }

func withOne(build func(float64) Op, a float64, aliases ...string) entry {
	return entry{usual: build(a), build: func(p []float64) Op { return build(p[0]) }, aliases: aliases}
}

func withTwo(build func(float64, float64) Op, a, b float64, aliases ...string) entry {
	return entry{usual: build(a, b), build: func(p []float64) Op { return build(p[0], p[1]) }, aliases: aliases}
}
