package calculus_test

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
	"github.com/activation/activation/internal/precise"
	"github.com/activation/activation/internal/simd"
)

// higherErrors returns the largest error over xs, for each kernel path and each order from 2 to
// top.
//
// A derivative crosses zero, where a relative error means nothing. So the unit is one ULP of the
// derivative's largest magnitude within 1/4 of x. If a parameter stretches the function, that
// window is stretched with it.
func higherErrors[T kernel.Float](t *testing.T, r optest.Row, top int, xs []T) map[simd.Path][]optest.Miss {
	want, sizes := make([]optest.Series, len(xs)), make([][]float64, len(xs))
	for i, x := range xs {
		sizes[i] = make([]float64, top+1)
		far, near := max(r.Width(), 1)/4, min(r.Width()/4, max(r.Width(), 1)/8)
		for _, step := range []float64{-far, -near, near, far, 0} {
			want[i] = r.Series(precise.Variable(float64(x)+step, top))
			for n := range sizes[i] {
				sizes[i][n] = max(sizes[i][n], math.Abs(want[i].Derivative(n).Float()))
			}
		}
		for n := 2; n <= top; n++ {
			trust(t, r, float64(x), want[i].Derivative(n), optest.ULP[T](sizes[i][n]))
		}
	}
	ones, worst := optest.Dense(optest.Repeat(T(1), len(xs))), map[simd.Path][]optest.Miss{}
	for _, p := range simd.Paths() {
		previous := simd.Use(p)
		worst[p] = make([]optest.Miss, top+1)
		for n := 2; n <= top; n++ {
			got := make([]float64, len(xs))
			if o := optest.DerivativeOp(r.Op, n); o != nil {
				got = optest.Do(t, o, ones, ones, optest.Dense(xs))
			}
			for i, x := range xs {
				exact := want[i].Derivative(n)
				switch {
				case math.IsInf(float64(T(sizes[i][n])), 0):
				case math.IsNaN(got[i]) || math.IsInf(got[i], 0):
					worst[p][n].Note(optest.Inf, float64(x))
				default:
					worst[p][n].Note(exact.Plus(-got[i]).Abs().Over(optest.ULP[T](sizes[i][n])).Float(), float64(x))
				}
			}
		}
		simd.Use(previous)
	}
	return worst
}

func TestOrdersTwoToFourKeepTheirDigits(t *testing.T) {
	optest.InBothDtypes(t, testLowOrders[float32], testLowOrders[float64])
}

func testLowOrders[T kernel.Float](t *testing.T) {
	for _, r := range optest.Table[T]() {
		if r.Series == nil || testing.Short() && r.Graph == nil {
			continue
		}
		xs := optest.SpreadOver[T](r, optest.Seeded(), optest.Effort(*optest.Samples/5))
		if !testing.Short() { // where the tails go subnormal
			for _, z := range []float64{optest.When(simd.IsDouble[T](), 709, 88), optest.When(simd.IsDouble[T](), 740, 103), optest.When(simd.IsDouble[T](), 752, 110)} {
				for _, x := range []float64{z * r.Width(), z / 2, math.Sqrt(2 * z), geluTanhInverse(z)} {
					xs = append(xs, T(x), T(-x))
				}
			}
		}
		for p, worst := range higherErrors(t, r, 4, optest.AwayFromKinks(r, xs)) {
			t.Logf("%v on %v: %.3g", r.Op, p, worst[2:])
			if max(worst[2].ULPs, worst[3].ULPs, worst[4].ULPs) > 32 {
				t.Errorf("%v on %v: orders 2 to 4 are off by %+v, want at most 32 ULP", r.Op, p, worst[2:])
			}
		}
	}
}

func TestEveryOrderIsRight(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, r := range optest.Defaults[float64]() {
		if r.Series == nil {
			continue
		}
		for p, worst := range higherErrors(t, r, 16, []float64{-30, -7.5, -2.25, -0.7, -0.01, 0.1, 0.75, 1.5, 4, 9}) {
			for n, m := range worst {
				if m.ULPs > 1e5 {
					t.Errorf("%v on %v: order %d is off by %+v", r.Op, p, n, m)
				}
			}
			t.Logf("%v on %v: %.3g", r.Op, p, worst[16])
		}
	}
}

func TestHigherDerivativesAtTheEnds(t *testing.T) {
	optest.OnEachPath(t, func(t *testing.T) {
		for _, r := range optest.Defaults[float32]() {
			for _, n := range []int{2, 3, 4, 16} {
				o := optest.DerivativeOp(r.Op, n)
				if o == nil || r.Limits[3] == optest.Inf {
					continue
				}
				for _, ends := range []G.Value{optest.Dense([]float32{float32(-optest.Inf), -3e38, 3e38, float32(optest.Inf)}), optest.Dense([]float64{-optest.Inf, -1e308, 1e308, optest.Inf})} {
					ones := optest.Dense(optest.Repeat(1.0, 4))
					optest.WantClose(t, fmt.Sprint(o, " in ", ends.Dtype()), optest.Do(t, o, ones, ones, ends), make([]float64, 4), 0)
				}
			}
		}
	})
}

// nthDerivative returns the nth derivative of layer at a scalar, through InputGrad.
func nthDerivative(layer func(*G.Node) (*G.Node, error), at float64, n int) (x, d *G.Node, err error) {
	x = optest.Input(G.NewGraph(), "x", G.NewF64(at))
	d, err = layer(x)
	for i := 0; i < n && err == nil; i++ {
		d, err = activation.InputGrad(d, x)
	}
	return x, d, err
}

func TestKnownThirdDerivativesOnBothMachines(t *testing.T) {
	for _, c := range []struct {
		op      activation.Op
		x, want float64
	}{{activation.NewTanhOp(), 0, -2}, {activation.NewTanhOp(), 0.75, 0.2508554732691885}, {activation.NewGELUOp(), 0.75, -0.7763699422741051}} {
		for _, lisp := range []bool{false, true} {
			x, second, err := nthDerivative(c.op.Apply, c.x, 2)
			optest.Check(t, err)
			if lisp {
				optest.RunAll(t, G.NewLispMachine(x.Graph().SubgraphRoots(second)))
			} else {
				_, err = G.Grad(second, x)
				optest.Check(t, err)
				optest.RunAll(t, G.NewTapeMachine(x.Graph()))
			}
			third, err := x.Grad()
			optest.Check(t, err)
			optest.WantClose(t, fmt.Sprint(c.op, " at ", c.x), optest.Elements(third), []float64{c.want}, 2e-15)
		}
	}
}

func TestOrderSixteenIsTheLimit(t *testing.T) {
	x, d, err := nthDerivative(activation.Tanh, 0.75, 16)
	optest.Check(t, err)
	if n := len(x.Graph().AllNodes()); n > 2000 {
		t.Errorf("the graph has %d nodes", n)
	}
	optest.RunAll(t, G.NewTapeMachine(x.Graph().SubgraphRoots(d)))
	optest.WantClose(t, "order 16", optest.Elements(d.Value()), []float64{precise.Variable(0.75, 16).Tanh().Derivative(16).Float()}, 1e-12)

	const says = "a derivative of order 17 is past the limit of 16"
	_, err = activation.InputGrad(d, x)
	optest.WantError(t, err, "activation: InputGrad: Tanh", says)
	_, err = G.Grad(d, x)
	optest.WantError(t, err, says)

	// The higher derivatives of a piecewise polynomial are all 0, so no order is too high for it.
	x, d, err = nthDerivative(activation.ReLU, 0.75, 20)
	optest.Check(t, err)
	optest.RunAll(t, G.NewTapeMachine(x.Graph()))
	optest.WantSame(t, "order 20 of ReLU", optest.Elements(d.Value()), []float64{0})
}
