package backprop_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

func weightLayouts() map[string]func(optest.Array) *tensor.Dense {
	all := map[string]func(optest.Array) *tensor.Dense{
		"row-major": rowMajor,
		"after T and Transpose": func(a optest.Array) *tensor.Dense {
			t := transposed(a)
			if err := t.Transpose(); err != nil {
				panic(err)
			}
			return t
		},
		"one matrix of a transposed stack": func(a optest.Array) *tensor.Dense {
			data := reversedAxes(a).Data
			stack := optest.Dense(append(slices.Clone(data), data...), append([]int{2}, reversedAxes(a).Shape...)...)
			if err := stack.T(0, 2, 1); err != nil {
				panic(err)
			}
			first, err := stack.Slice(G.S(0))
			if err != nil {
				panic(err)
			}
			return first.(*tensor.Dense)
		},
	}
	for name, layout := range layouts {
		all[name] = layout
	}
	for name, layout := range maps.Clone(all) {
		all[name+", cloned"] = func(a optest.Array) *tensor.Dense { return layout(a).Clone().(*tensor.Dense) }
		all[name+", materialized"] = func(a optest.Array) *tensor.Dense { return layout(a).Materialize().(*tensor.Dense) }
		for _, order := range [][]int{{1, 0}, {0, 2, 1}, {1, 2, 0}} {
			all[fmt.Sprint(name, ", then T", order)] = func(a optest.Array) *tensor.Dense {
				inverse := make([]int, len(order))
				for i, axis := range order {
					inverse[axis] = i
				}
				t := layout(a.Transpose(inverse))
				if err := t.T(order...); err != nil {
					panic(err)
				}
				return t
			}
		}
	}
	return all
}

// train takes three steps on Σw⁴, and returns the weight. The weight is bound after Grad, so only the run can refuse it.
func train(t *testing.T, weight *tensor.Dense, solver G.Solver, dual bool) ([]float64, error) {
	w := optest.Input(G.NewGraph(), "w", optest.Zeros(weight.Shape()...))
	grads, err := activation.Grad(optest.Sum(G.Square(G.Must(G.Square(w)))), w)
	optest.Check(t, err)
	optest.Check(t, G.Let(w, weight))
	var options []G.VMOpt
	if dual {
		options = append(options, G.BindDualValues(w))
	}
	m := G.NewTapeMachine(subgraphOf(t, grads...), options...)
	for step := 0; step < 3; step++ {
		m.Reset()
		if err := m.RunAll(); err != nil {
			return nil, err
		}
		optest.Check(t, solver.Step([]G.ValueGrad{w}))
	}
	return optest.Do(t, activation.NewIdentityOp(), weight), nil
}

// A solver's result must not depend on the layout, so a row-major weight gives the expected values.
func TestEverySolverUpdatesAWeightRightOrItIsRefused(t *testing.T) {
	accepted, checked := map[string]bool{}, map[string]bool{}
	for name, layout := range weightLayouts() {
		for _, shape := range [][]int{{3, 2}, {3, 3}, {4}, {1, 3}, {3, 1}, {2, 3, 2}} {
			a := optest.Array{Shape: shape, Data: optest.Normals[float64](optest.Seeded(), kernel.Size(shape))}
			var weight *tensor.Dense
			// Gorgonia's own views drop some axes of length 1.
			if caught(func() error { weight = layout(a); return nil }) != nil || !slices.Equal(weight.Shape(), shape) {
				continue
			}
			w := optest.Input(G.NewGraph(), "w", weight)
			_, refusal := activation.Grad(optest.Sum(G.Square(w)), w)
			if slices.Equal(shape, []int{3, 2}) {
				accepted[name] = refusal == nil
			}
			if refusal != nil {
				optest.WantError(t, refusal, "activation: Grad: the value of w is", "solvers", "give it a copy")
				_, err := train(t, weight, G.NewVanillaSolver(), true)
				optest.WantError(t, err, "activation: Subgraph: the value of w is", "solvers", "give it a copy")
				continue
			}
			// Many of the recipes lead to one layout.
			key := fmt.Sprint(shape, weight.Strides(), int(weight.DataOrder()), weight.IsView(), weight.IsMaterializable(), weight.RequiresIterator())
			if !checked[key] {
				checked[key] = true
				checkSolvers(t, fmt.Sprint(name, shape), func() *tensor.Dense { return layout(a) })
			}
		}
	}
	for _, name := range []string{"row-major", "a range of rows", "after T", "after T and Transpose", "some columns, materialized", "after T, materialized"} {
		if !accepted[name] {
			t.Errorf("%s is refused", name)
		}
	}
}

func checkSolvers(t *testing.T, name string, newWeight func() *tensor.Dense) {
	a := optest.Array{Shape: newWeight().Shape(), Data: optest.Do(t, activation.NewIdentityOp(), newWeight())}
	for solverName, newSolver := range solvers {
		for i, options := range [][]G.SolverOpt{
			{G.WithLearnRate(0.01)},
			{G.WithLearnRate(0.01), G.WithL1Reg(0.1), G.WithL2Reg(0.2), G.WithClip(2), G.WithBatchSize(2)},
		} {
			for _, dual := range []bool{false, true} {
				want, err := train(t, rowMajor(a), newSolver(options...), dual)
				optest.Check(t, err)
				got, err := train(t, newWeight(), newSolver(options...), dual)
				optest.Check(t, err)
				optest.WantClose(t, fmt.Sprint(name, ", ", solverName, ", options ", i, ", dual values ", dual), got, want, 1e-12)
			}
		}
	}
}

// That machine gives every float input a gradient, so any of them may be a weight.
func TestTheLispMachineRefusesAViewThatASolverMightGet(t *testing.T) {
	a := optest.Array{Shape: []int{2, 3}, Data: []float64{1, 2, 3, 4, 5, 6}}
	w := optest.Input(G.NewGraph(), "w", weightLayouts()["one matrix of a transposed stack"](a))
	cost := optest.Sum(activation.ReLU(w))
	sub := subgraphOf(t, cost)
	optest.RunAll(t, G.NewLispMachine(sub, G.ExecuteFwdOnly()))
	optest.WantSame(t, "the cost", optest.Elements(cost.Value()), []float64{21})
	optest.WantError(t, G.NewLispMachine(sub).RunAll(), "activation: Subgraph: the value of w is", "solvers")
}
