package backprop_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

var deepUses = flag.Int("deep", 40, "uses of each stock op whose second derivatives TestStockOpsAreRightOrRefused checks")

// arguments are positive, exact in float32, and so far apart that no maximum is near a tie.
func (u stockUse) arguments(seed int64) (in []optest.Array) {
	var count int
	for _, shape := range u.shapes {
		count += kernel.Size(shape)
	}
	ranks := rand.New(rand.NewSource(int64(count) + seed)).Perm(count)
	for _, shape := range u.shapes {
		in = append(in, optest.Tabulate(shape, func([]int) float64 {
			v := 0.5 + 1.37*math.Pow(float64(ranks[0])/float64(count), 1.1)
			ranks = ranks[1:]
			return float64(float32(v))
		}))
	}
	return in
}

func valuesOf(dtype tensor.Dtype, in []optest.Array) (values []G.Value) {
	for _, a := range in {
		values = append(values, optest.InDtype(dtype, a))
	}
	return values
}

// caught turns a panic of f into an error.
func caught(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}

var sine, cosine = activation.Define("sine", activation.Expr.Sin), activation.Define("cosine", activation.Expr.Cos)

// weightAt is the weight of an element of the op's result in the cost.
func weightAt(i int) float64 { return float64(i%7-2) / 4 }

// cost is Σ cos(x) + Σ weight·sin(−y) + Σ sin(x), for y = op(x). So x is read before
// and after the op, and Gorgonia negates y in place, which harms x if y aliases it.
func (u stockUse) cost(in G.Nodes) (*G.Node, error) {
	copies, terms := make(G.Nodes, len(in)), G.Nodes{}
	for i, x := range in {
		copies[i] = G.Must(activation.NewIdentityOp().Apply(x))
		terms = append(terms, optest.Sum(cosine.Apply(copies[i])))
	}
	y, err := u.net(copies)
	if err != nil {
		return nil, err
	}
	weights := optest.Tabulate([]int{kernel.Size(y.Shape())}, func(i []int) float64 { return weightAt(i[0]) })
	w := optest.Input(y.Graph(), "weights", optest.InDtype(y.Dtype(), weights.Reshape(y.Shape()...)))
	terms = append(terms, optest.Sum(activation.NewIdentityOp().ApplyGate(w, G.Must(sine.Apply(G.Must(G.Neg(y)))))))
	for _, x := range copies {
		terms = append(terms, optest.Sum(sine.Apply(x)))
	}
	return G.ReduceAdd(terms)
}

// wantedGradients are central differences of the textbook's cost.
func (u stockUse) wantedGradients(in []optest.Array) (grads [][]float64) {
	const h = 1e-6
	for _, x := range in {
		grad := make([]float64, len(x.Data))
		for j, v := range x.Data {
			for _, step := range []float64{h, -h} {
				x.Data[j] = v + step
				for i, y := range u.want(in).Data {
					grad[j] += weightAt(i) * math.Sin(-y) / (2 * step)
				}
			}
			x.Data[j] = v
			grad[j] += math.Cos(v) - math.Sin(v)
		}
		grads = append(grads, grad)
	}
	return grads
}

var errHostRefuses = errors.New("the op returns an error of its own")

// hostFault returns an error that says how Gorgonia's value differs from the textbook's, or nil if they
// agree.
func (u stockUse) hostFault(dtype tensor.Dtype, in []optest.Array) error {
	return caught(func() error {
		y := G.Must(u.net(optest.InputsOf(valuesOf(dtype, in))))
		v, err := optest.EvaluateOpByOp(y, map[*G.Node]G.Value{})
		if err != nil {
			return errHostRefuses
		}
		if len(v.Shape()) == 0 && len(y.Shape()) > 0 {
			return fmt.Errorf("the node has shape %v, and its value is a scalar", y.Shape())
		}
		got, want := optest.Elements(v), u.want(in).Data // which panics for options that mean nothing
		agree := func(a, b float64) bool { return math.Abs(a-b) <= 1e-4*max(1, math.Abs(b)) }
		if kernel.Size(y.Shape()) != len(want) || !slices.EqualFunc(got, want, agree) {
			return fmt.Errorf("the node has shape %v and the value %.3g, want %.3g", y.Shape(), got, want)
		}
		return nil
	})
}

// check tests Grad on one use of a stock op. Grad must be right if Gorgonia's value is right, and must
// refuse the op otherwise. It reports whether there was a gradient to check.
func (u stockUse) check(t *testing.T, dtype tensor.Dtype, deep bool) bool {
	in := u.arguments(0)
	name := fmt.Sprint(u.shapes, " ", u.options, " in ", dtype)
	x := optest.InputsOf(valuesOf(dtype, in))
	var cost *G.Node
	if caught(func() (err error) { cost, err = u.cost(x); return err }) != nil {
		return false // Gorgonia itself refuses
	}
	grads, err := activation.Grad(cost, x...)
	refused := err != nil && strings.Contains(err.Error(), "Gorgonia has no right value")
	fault := u.hostFault(dtype, in)
	for seed := int64(1); refused && fault == nil && seed < 100; seed++ { // a maximum can be right by luck
		fault = u.hostFault(dtype, u.arguments(seed))
	}
	switch {
	case refused && fault == nil:
		t.Errorf("%s: the value is right, but: %v", name, err)
	case refused || errors.Is(fault, errHostRefuses):
	case fault != nil:
		t.Errorf("%s: not refused (%v), but: %.150v", name, err, fault)
	case err != nil:
		t.Errorf("%s: %v", name, err)
	default:
		if err := G.NewTapeMachine(cost.Graph()).RunAll(); err != nil {
			t.Errorf("%s: %.250v", name, err)
			return false
		}
		for i, wanted := range u.wantedGradients(in) {
			optest.WantClose(t, name, optest.Elements(grads[i].Value()), wanted, optest.Either(dtype == tensor.Float32, 2e-3, 1e-5))
		}
		if deep {
			optest.CheckInputGrad(t, name, u.cost, valuesOf(tensor.Float64, in), optest.Either(u.firstOnly, 1, 2))
		}
		return true
	}
	return false
}

func TestStockOpsAreRightOrRefused(t *testing.T) {
	for name, list := range stockUses {
		uses := list()
		t.Run(name, func(t *testing.T) {
			if !testing.Short() { // Gorgonia's shared constants would upset the race detector, which runs the short tests
				t.Parallel()
			}
			checked := 0
			slices.SortStableFunc(uses, func(a, b stockUse) int { return strings.Compare(a.options, b.options) })
			rng := optest.Seeded()
			rng.Shuffle(len(uses), func(i, j int) { uses[i], uses[j] = uses[j], uses[i] })
			if testing.Short() {
				uses = uses[:min(len(uses), 40)]
			}
			for i, u := range uses {
				if u.check(t, optest.Either(i%4 == 3, tensor.Float32, tensor.Float64), i < optest.Effort(*deepUses)) {
					checked++
				}
			}
			if checked < len(uses)/8 {
				t.Errorf("only %d of %d uses have a gradient", checked, len(uses))
			}
		})
	}
}

// The Lisp machine itself differentiates what comes after the last InputGrad. That is
// right, or the run returns an error.
func TestStockOpsAfterInputGradOnTheLispMachine(t *testing.T) {
	half := activation.Define("half a square", func(x activation.Expr) activation.Expr { return x.Mul(x).Scale(0.5) })
	for name, list := range stockUses {
		uses, right := list(), 0
		for i := 0; i < len(uses); i += 1 + len(uses)/optest.Effort(600) {
			u, in := uses[i], uses[i].arguments(0)
			if u.endsTheLispMachine(name) || u.hostFault(tensor.Float64, in) != nil {
				continue
			}
			x := optest.InputsOf(valuesOf(tensor.Float64, in))
			same := make(G.Nodes, len(x))
			for j := range x {
				same[j] = G.Must(activation.InputGrad(optest.Sum(half.Apply(x[j])), x[j]))
			}
			var cost *G.Node
			if caught(func() (err error) { cost, err = u.cost(same); return err }) != nil {
				continue
			}
			if err := optest.ByLispMachine(cost, x); err != nil {
				if strings.Contains(err.Error(), "activation: InputGrad: ") {
					optest.WantError(t, err, "use the tape machine")
				}
				continue
			}
			right++
			for j, want := range u.wantedGradients(in) {
				optest.WantClose(t, fmt.Sprint(name, u.shapes, u.options), optest.HeldGradients(t, x)[j], want, 1e-5)
			}
		}
		if right == 0 && slices.Contains([]string{"Functions", "Arithmetic", "Sum", "Mean", "Mul", "Slice", "Transpose"}, name) {
			t.Errorf("no use of %s runs", name)
		}
	}
}

// endsTheLispMachine reports whether Gorgonia's own DoDiff may panic, on a goroutine
// that nothing can guard.
func (u stockUse) endsTheLispMachine(op string) bool {
	switch op {
	case "Arithmetic":
		return (len(u.shapes[0]) == 0) != (len(u.shapes[1]) == 0)
	case "Functions":
		return len(u.shapes[0]) > 0 && kernel.Size(u.shapes[0]) == 1
	default:
		return slices.Contains([]string{"Concat", "Broadcast", "Norms"}, op)
	}
}
