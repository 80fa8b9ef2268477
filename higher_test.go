package activation

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/precise"
	"github.com/activation/activation/internal/simd"
)

// ulp returns the unit in the last place of a T near v.
func ulp[T kernel.Float](v float64) float64 {
	_, e := math.Frexp(v)
	if isDouble[T]() {
		return when(v == 0, 0x1p-1074, math.Ldexp(1, max(e-53, -1074)))
	}
	return when(v == 0, 0x1p-149, math.Ldexp(1, max(e-24, -149)))
}

// higherErrors returns, for each path and order, the largest error in ULP of the
// derivative's largest size within 1/4 of x. For a function that a parameter has
// widened, the window is as much wider.
func higherErrors[T kernel.Float](t *testing.T, r row, top int, xs []T) map[simd.Path][]miss {
	want, sizes := make([]series, len(xs)), make([][]float64, len(xs))
	for i, x := range xs {
		sizes[i] = make([]float64, top+1)
		far, near := max(r.width(), 1)/4, min(r.width()/4, max(r.width(), 1)/8)
		for _, step := range []float64{-far, -near, near, far, 0} {
			want[i] = r.series(precise.Variable(float64(x)+step, top))
			for n := range sizes[i] {
				sizes[i][n] = max(sizes[i][n], math.Abs(want[i].Derivative(n).Float()))
			}
		}
		for n := 2; n <= top; n++ {
			trust(t, r, float64(x), want[i].Derivative(n), ulp[T](sizes[i][n]))
		}
	}
	ones, worst := dense(repeat(T(1), len(xs))), map[simd.Path][]miss{}
	for _, p := range simd.Paths() {
		previous := simd.Use(p)
		worst[p] = make([]miss, top+1)
		for n := 2; n <= top; n++ {
			got := make([]float64, len(xs))
			if o := derivativeOp(r.op, n); o != nil {
				got = do(t, o, ones, ones, dense(xs))
			}
			for i, x := range xs {
				exact := want[i].Derivative(n)
				switch {
				case math.IsInf(float64(T(sizes[i][n])), 0):
				case math.IsNaN(got[i]) || math.IsInf(got[i], 0):
					worst[p][n].note(inf, float64(x))
				default:
					worst[p][n].note(exact.Plus(-got[i]).Abs().Over(ulp[T](sizes[i][n])).Float(), float64(x))
				}
			}
		}
		simd.Use(previous)
	}
	return worst
}

// awayFromKinks also drops the inputs that are too large for the reference.
func awayFromKinks[T kernel.Float](r row, all []T) (xs []T) {
	for _, x := range all {
		keep := math.Abs(float64(x)) < 1500*r.width() || r.limits[1] != inf && math.Abs(float64(x)) < inf && len(r.kinks) > 0
		for _, kink := range r.kinks {
			keep = keep && math.Abs(float64(x)) != math.Abs(kink)
		}
		if keep {
			xs = append(xs, x)
		}
	}
	return xs
}

func TestOrdersTwoToFourKeepTheirDigits(t *testing.T) {
	inBothDtypes(t, testLowOrders[float32], testLowOrders[float64])
}

func testLowOrders[T kernel.Float](t *testing.T) {
	for _, r := range table[T]() {
		if r.series == nil || testing.Short() && r.graph == nil {
			continue
		}
		xs := spreadOver[T](r, seeded(), effort(*samples/5))
		if !testing.Short() { // where the tails go subnormal
			for _, z := range []float64{when(isDouble[T](), 709, 88), when(isDouble[T](), 740, 103), when(isDouble[T](), 752, 110)} {
				for _, x := range []float64{z * r.width(), z / 2, math.Sqrt(2 * z), geluTanhInverse(z)} {
					xs = append(xs, T(x), T(-x))
				}
			}
		}
		for p, worst := range higherErrors(t, r, 4, awayFromKinks(r, xs)) {
			t.Logf("%v on %v: %.3g", r.op, p, worst[2:])
			if max(worst[2].ulps, worst[3].ulps, worst[4].ulps) > 32 {
				t.Errorf("%v on %v: orders 2 to 4 are off by %+v, want at most 32 ULP", r.op, p, worst[2:])
			}
		}
	}
}

func TestEveryOrderIsRight(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, r := range defaults[float64]() {
		if r.series == nil {
			continue
		}
		for p, worst := range higherErrors(t, r, 16, []float64{-30, -7.5, -2.25, -0.7, -0.01, 0.1, 0.75, 1.5, 4, 9}) {
			for n, m := range worst {
				if m.ulps > 1e5 {
					t.Errorf("%v on %v: order %d is off by %+v", r.op, p, n, m)
				}
			}
			t.Logf("%v on %v: %.3g", r.op, p, worst[16])
		}
	}
}

func TestHigherDerivativesAtTheEnds(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		for _, r := range defaults[float32]() {
			for _, n := range []int{2, 3, 4, 16} {
				o := derivativeOp(r.op, n)
				if o == nil || r.limits[3] == inf {
					continue
				}
				for _, ends := range []G.Value{dense([]float32{float32(-inf), -3e38, 3e38, float32(inf)}), dense([]float64{-inf, -1e308, 1e308, inf})} {
					ones := dense(repeat(1.0, 4))
					wantClose(t, fmt.Sprint(o, " in ", ends.Dtype()), do(t, o, ones, ones, ends), make([]float64, 4), 0)
				}
			}
		}
	})
}

// nthDerivative returns the nth derivative of layer at a scalar, through InputGrad.
func nthDerivative(layer func(*G.Node) (*G.Node, error), at float64, n int) (x, d *G.Node, err error) {
	x = input(G.NewGraph(), "x", G.NewF64(at))
	d, err = layer(x)
	for i := 0; i < n && err == nil; i++ {
		d, err = InputGrad(d, x)
	}
	return x, d, err
}

func TestKnownThirdDerivativesOnBothMachines(t *testing.T) {
	for _, c := range []struct {
		op      Op
		x, want float64
	}{{NewTanhOp(), 0, -2}, {NewTanhOp(), 0.75, 0.2508554732691885}, {NewGELUOp(), 0.75, -0.7763699422741051}} {
		for _, lisp := range []bool{false, true} {
			x, second, err := nthDerivative(c.op.Apply, c.x, 2)
			check(t, err)
			if lisp {
				runAll(t, G.NewLispMachine(x.Graph().SubgraphRoots(second)))
			} else {
				_, err = G.Grad(second, x)
				check(t, err)
				runAll(t, G.NewTapeMachine(x.Graph()))
			}
			third, err := x.Grad()
			check(t, err)
			wantClose(t, fmt.Sprint(c.op, " at ", c.x), elements(third), []float64{c.want}, 2e-15)
		}
	}
}

func TestOrderSixteenIsTheLimit(t *testing.T) {
	x, d, err := nthDerivative(Tanh, 0.75, 16)
	check(t, err)
	if n := len(x.Graph().AllNodes()); n > 2000 {
		t.Errorf("the graph has %d nodes", n)
	}
	runAll(t, G.NewTapeMachine(x.Graph().SubgraphRoots(d)))
	wantClose(t, "order 16", elements(d.Value()), []float64{precise.Variable(0.75, 16).Tanh().Derivative(16).Float()}, 1e-12)

	const says = "a derivative of order 17 is past the limit of 16"
	_, err = InputGrad(d, x)
	wantError(t, err, "activation: InputGrad: Tanh", says)
	_, err = G.Grad(d, x)
	wantError(t, err, says)

	// A polynomial's derivatives end, so there is nothing to refuse.
	x, d, err = nthDerivative(ReLU, 0.75, 20)
	check(t, err)
	runAll(t, G.NewTapeMachine(x.Graph()))
	wantSame(t, "order 20 of ReLU", elements(d.Value()), []float64{0})
}

// A program may take the op of a derivative's node, and run it on tensors.
func TestDerivativesAreGradOps(t *testing.T) {
	for order := 1; order <= 3; order++ {
		_, d, err := nthDerivative(Tanh, 0.75, order)
		check(t, err)
		if _, ok := d.Op().(GradOp); !ok {
			t.Errorf("the op of order %d is a %T", order, d.Op())
		}
	}
}
