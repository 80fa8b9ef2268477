package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/calculus"
	"github.com/activation/activation/internal/engine"
)

// HardShrink returns 0 where |x| ≤ lambda, and x elsewhere. At its kinks its slope is 0.
func HardShrink(x *G.Node, lambda float64) (*G.Node, error) { return NewHardShrinkOp(lambda).Apply(x) }

// NewHardShrinkOp returns [HardShrink] as an op. The usual lambda is 0.5.
func NewHardShrinkOp(lambda float64) Op {
	return describe(engine.Description{
		Name:     "HardShrink",
		Names:    engine.Names{ONNX: "Shrink"},
		Params:   []engine.Parameter{engine.Number.Of("lambda", lambda)},
		Function: calculus.HardShrink(lambda),
	})
}

// SoftShrink returns x − lambda above lambda, x + lambda below −lambda, and 0 in
// between, correctly rounded. At its kinks its slope is 0. Lambda must be finite and
// at least 0.
func SoftShrink(x *G.Node, lambda float64) (*G.Node, error) { return NewSoftShrinkOp(lambda).Apply(x) }

// NewSoftShrinkOp returns [SoftShrink] as an op. The usual lambda is 0.5.
func NewSoftShrinkOp(lambda float64) Op {
	return describe(engine.Description{
		Name:     "SoftShrink",
		Names:    engine.Names{ONNX: "Shrink"},
		Params:   []engine.Parameter{engine.Nonnegative.Of("lambda", lambda)},
		Function: calculus.SoftShrink(lambda),
	})
}

// TanhShrink returns x − tanh x, within 4 ULP. That includes small x, where the
// result is about x³/3 and the difference as written would be 0.
func TanhShrink(x *G.Node) (*G.Node, error) { return NewTanhShrinkOp().Apply(x) }

// NewTanhShrinkOp returns [TanhShrink] as an op.
func NewTanhShrinkOp() Op {
	return describe(engine.Description{Name: "TanhShrink", Function: calculus.TanhShrink})
}
