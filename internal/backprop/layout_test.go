package backprop_test

import (
	"fmt"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

// sliceOf returns a view of a larger tensor, in which a's elements are step apart from index 1 of an axis.
func sliceOf(a optest.Array, axis, step int, larger func(optest.Array) *tensor.Dense) *tensor.Dense {
	whole := larger(optest.Tabulate(optest.With(a.Shape, axis, 1+step*a.Shape[axis]), func(index []int) float64 {
		return optest.When(index[axis] > 0 && (index[axis]-1)%step == 0, a.At(optest.With(index, axis, max(index[axis]-1, 0)/step)...), -777)
	}))
	view, err := whole.Slice(append(make([]tensor.Slice, axis), G.S(1, 1+step*a.Shape[axis], step))...)
	if err != nil {
		panic(err)
	}
	return view.(*tensor.Dense)
}

func rowMajor(a optest.Array) *tensor.Dense { return optest.Dense(slices.Clone(a.Data), a.Shape...) }

func reversedAxes(a optest.Array) optest.Array {
	order := axisLists(len(a.Shape), len(a.Shape))[0]
	slices.Reverse(order)
	return a.Transpose(order)
}

func transposed(a optest.Array) *tensor.Dense {
	t := rowMajor(reversedAxes(a))
	if err := t.T(); err != nil {
		panic(err)
	}
	return t
}

// layouts give a's elements the layouts that Gorgonia's own methods make.
var layouts = map[string]func(a optest.Array) *tensor.Dense{
	"a range of rows":        func(a optest.Array) *tensor.Dense { return sliceOf(a, 0, 1, rowMajor) },
	"some columns":           func(a optest.Array) *tensor.Dense { return sliceOf(a, len(a.Shape)-1, 1, rowMajor) },
	"stepped rows":           func(a optest.Array) *tensor.Dense { return sliceOf(a, 0, 2, rowMajor) },
	"after T":                transposed,
	"a slice of a transpose": func(a optest.Array) *tensor.Dense { return sliceOf(a, 0, 1, transposed) },
	"a clone of a view": func(a optest.Array) *tensor.Dense {
		return sliceOf(a, len(a.Shape)-1, 1, rowMajor).Clone().(*tensor.Dense)
	},
	"column-major": func(a optest.Array) *tensor.Dense {
		return tensor.New(tensor.WithShape(a.Shape...), tensor.AsFortran(slices.Clone(a.Data)))
	},
}

// state is all that a run might change in a caller's tensor.
func state(t *tensor.Dense) string {
	return fmt.Sprint(t.Shape(), t.Strides(), t.DataOrder(), string(t.Raw))
}

// checkLayout gives each input the layout, by G.Let, and holds two runs to the textbook. It reports whether it could.
func (u stockUse) checkLayout(t *testing.T, name string, layout func(optest.Array) *tensor.Dense) bool {
	arguments := u.arguments(0)
	in := optest.InputsOf(valuesOf(tensor.Float64, arguments))
	if u.hostFault(tensor.Float64, arguments) != nil {
		return false
	}
	y := G.Must(u.net(in))
	sub, err := activation.Subgraph(y, G.Must(G.Neg(y)))
	if err != nil {
		return false
	}
	m, given := G.NewTapeMachine(sub), map[*G.Node]*tensor.Dense{}
	for i, a := range arguments {
		var v *tensor.Dense
		// Gorgonia's own views drop some axes of length 1.
		if len(a.Shape) > 0 && caught(func() error { v = layout(a); return nil }) == nil && slices.Equal(v.Shape(), a.Shape) && y != in[i] {
			optest.WantSame(t, name+", the layout", optest.Do(t, activation.NewIdentityOp(), v), a.Data)
			optest.Check(t, G.Let(in[i], v))
			given[in[i]] = v
		}
	}
	before := map[*G.Node]string{}
	for n, v := range given {
		before[n] = state(v)
	}
	for run := 0; run < 2; run++ {
		m.Reset()
		optest.Check(t, m.RunAll())
		optest.WantClose(t, name, optest.Elements(y.Value()), u.want(arguments).Data, 1e-6)
		for n, v := range given {
			if n.Value() != G.Value(v) || state(v) != before[n] {
				t.Fatalf("%s: the run has changed %v", name, n)
			}
		}
	}
	return len(given) > 0
}

func TestStockOpsAreRightOnEveryLayout(t *testing.T) {
	for op, list := range stockUses {
		uses := list()
		slices.SortStableFunc(uses, func(a, b stockUse) int { return kernel.Size(b.shapes[0]) - kernel.Size(a.shapes[0]) })
		step := 1 + len(uses)/optest.Effort(600)
		for name, layout := range layouts {
			checked := 0
			for i := 0; i < len(uses); i += optest.Either(op == "Mul", 1, step) {
				if u := uses[i]; u.checkLayout(t, fmt.Sprint(op, u.shapes, u.options, ", ", name), layout) {
					checked++
				}
			}
			if checked == 0 {
				t.Errorf("no use of %s was checked on %s", op, name)
			}
		}
	}
}

func TestViewsInTraining(t *testing.T) {
	data := optest.Array{Shape: []int{3, 2}, Data: []float64{1, 2, 4, 5, 7, 8}}
	for name, layout := range layouts {
		g := G.NewGraph()
		x, w := optest.Input(g, "x", layout(data)), optest.Input(g, "w", transposed(optest.Array{Shape: []int{2, 2}, Data: []float64{1, 0, 1, 2}}))
		dropped := G.Must(G.Dropout(x, 0.5))
		y := G.Must(G.Mul(x, G.Must(G.Reshape(G.Must(G.Ravel(w)), tensor.Shape{2, 2}))))
		grads, err := activation.Grad(optest.Sum(y, nil), w)
		optest.Check(t, err)
		machineFor(t, G.Nodes{y, dropped, grads[0]}, G.BindDualValues(w))()
		optest.WantSame(t, name, optest.Elements(y.Value()), []float64{3, 4, 9, 10, 15, 16})
		optest.Check(t, G.NewVanillaSolver(G.WithLearnRate(1)).Step([]G.ValueGrad{w}))
		optest.WantSame(t, name+", the weight", optest.Do(t, activation.NewIdentityOp(), w.Value()), []float64{-11, -12, -14, -13})
	}
}

func TestIndexesMayBeAView(t *testing.T) {
	column, err := optest.Ints([]int{2, 9, 0, 9, 1, 9}, 3, 2).Slice(nil, G.S(0))
	optest.Check(t, err)
	table := optest.Input(G.NewGraph(), "table", optest.Counting(3, 2))
	rows := G.Must(G.ByIndices(table, optest.Input(table.Graph(), "indexes", column), 0))
	machineFor(t, G.Nodes{rows})()
	optest.WantSame(t, "the rows", optest.Elements(rows.Value()), []float64{4, 5, 0, 1, 2, 3})
}

func TestLayoutsThatNeedNoCopy(t *testing.T) {
	optest.SkipUnderRace(t)
	big := optest.Array{Shape: []int{256, 256}, Data: make([]float64, 256*256)}
	for name, c := range map[string]struct {
		value *tensor.Dense
		root  func(w, row *G.Node) (*G.Node, error)
	}{
		"Mul of a transposed matrix": {transposed(big), func(w, row *G.Node) (*G.Node, error) { return G.Mul(row, w) }},
		"a range of rows":            {layouts["a range of rows"](big), func(w, row *G.Node) (*G.Node, error) { return G.Mul(row, w) }},
	} {
		g := G.NewGraph()
		run := machineFor(t, G.Nodes{G.Must(c.root(optest.Input(g, "w", c.value), optest.Input(g, "row", optest.Zeros(1, 256))))})
		if bytes := optest.AllocatedBy(t, func() (G.Value, error) { run(); return nil, nil }); bytes > 1<<17 {
			t.Errorf("%s: a run allocates %d bytes", name, bytes)
		}
	}
}

func TestLayoutsThatCannotBeCopiedAreRefused(t *testing.T) {
	view := layouts["some columns"](optest.Array{Shape: []int{2, 2}, Data: []float64{1, 2, 3, 4}})
	x := optest.Input(G.NewGraph(), "x", optest.Zeros(2, 2))
	_, err := activation.Subgraph(G.Must(G.Mul(x, G.NewConstant(view, G.WithName("c")))))
	optest.WantError(t, err, "activation: Subgraph: the value of c is not a plain row-major tensor, and Mul would misread it; give it a copy")

	ran := keeper{Op: activation.NewTanhOp(), kept: album{}, failing: new(bool)}
	first := G.Must(G.ApplyOp(ran, x))
	sub, err := activation.Subgraph(first, optest.Sum(G.Mul(x, x)))
	optest.Check(t, err)
	optest.Check(t, G.Let(x, tensor.New(tensor.WithShape(2, 2), tensor.WithBacking(make([]float64, 4), []bool{true, false, false, false}))))
	optest.WantError(t, G.NewTapeMachine(sub).RunAll(), "the value of x is sparse, masked", "and Mul cannot read it; give it a dense tensor")
	if len(ran.kept) > 0 {
		t.Error("an op ran before the error")
	}

	sub, err = activation.Subgraph(optest.Sum(G.Mul(x, x)))
	optest.Check(t, err)
	optest.Check(t, G.Let(x, view))
	// After an error, this machine would go on with its backward pass, and race with its caller.
	optest.WantError(t, G.NewLispMachine(sub, G.ExecuteFwdOnly()).RunAll(), "the value of x is not a plain row-major tensor")
}

func TestAnInputThatOurOpsCannotReadIsRefusedBeforeAnyOpRuns(t *testing.T) {
	tooShort := optest.Zeros(2, 2)
	tooShort.AP = tensor.MakeAP(tensor.Shape{2, 2}, []int{4, 1}, 0, 0)
	for _, v := range []G.Value{
		tensor.New(tensor.WithShape(2, 2), tensor.WithBacking(make([]float64, 4), []bool{true, false, false, false})),
		tensor.CSRFromCoord(tensor.Shape{2, 2}, []int{0}, []int{1}, []float64{1}),
		tooShort,
	} {
		in := optest.Placeholders([]int{2}, []int{2, 2})
		ran := keeper{Op: activation.NewTanhOp(), kept: album{}, failing: new(bool)}
		m := G.NewTapeMachine(subgraphOf(t, G.Must(G.ApplyOp(ran, in[0])), G.Must(activation.ReLU(in[1]))))
		optest.Check(t, G.Let(in[1], v))
		optest.WantError(t, m.RunAll(), "the value of in1 is", "ReLU cannot read it; give it a dense tensor")
		if len(ran.kept) > 0 {
			t.Error("an op ran before the error")
		}
	}
}

// The machine stops at an input without a value, and the others must still be the caller's.
func TestAViewStaysBoundAfterAFailedRun(t *testing.T) {
	view := layouts["some columns"](optest.Array{Shape: []int{2, 2}, Data: []float64{1, 2, 3, 4}})
	x := optest.Input(G.NewGraph(), "x", view)
	sub, err := activation.Subgraph(G.Must(G.Mul(x, G.NewMatrix(x.Graph(), tensor.Float64, G.WithShape(2, 2), G.WithName("unset")))))
	optest.Check(t, err)
	optest.WantError(t, G.NewTapeMachine(sub).RunAll(), "No value bound")
	if x.Value() != G.Value(view) {
		t.Error("x holds another tensor")
	}
}

// Mul takes a transposed matrix as it is, and Reshape does not, whichever comes first.
func TestEveryReaderOfAViewCounts(t *testing.T) {
	for _, mulFirst := range []bool{true, false} {
		g := G.NewGraph()
		w := optest.Input(g, "w", transposed(optest.Array{Shape: []int{2, 3}, Data: []float64{1, 2, 3, 4, 5, 6}}))
		product, flat := G.Must(G.Mul(w, optest.Input(g, "x", optest.Dense([]float64{1, 1, 1}, 3, 1)))), G.Must(G.Ravel(w))
		before := state(w.Value().(*tensor.Dense))
		if mulFirst {
			machineFor(t, G.Nodes{product, flat})()
		} else {
			machineFor(t, G.Nodes{flat, product})()
		}
		optest.WantSame(t, "the product", optest.Elements(product.Value()), []float64{6, 15})
		optest.WantSame(t, "the elements", optest.Elements(flat.Value()), []float64{1, 2, 3, 4, 5, 6})
		if state(w.Value().(*tensor.Dense)) != before {
			t.Error("the run has changed w")
		}
	}
}
