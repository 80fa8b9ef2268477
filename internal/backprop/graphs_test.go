package backprop_test

import (
	"flag"
	"fmt"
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

var graphs = flag.Int("graphs", 60, "random graphs in TestRandomGraphs")

// A grower adds random nodes that are all smooth, and of a moderate size.
type grower struct {
	*rand.Rand
	nodes G.Nodes
}

func (g *grower) some() *G.Node {
	if g.Intn(2) == 0 {
		return g.nodes[len(g.nodes)-1]
	}
	return g.nodes[g.Intn(len(g.nodes))]
}

// shaped returns some node with the given shape, by way of reshapes, concatenations and slices.
func (g *grower) shaped(shape ...int) *G.Node {
	n, size := g.some(), kernel.Size(shape)
	if slices.Equal(n.Shape(), shape) && g.Intn(2) == 0 {
		return n
	}
	if kernel.Size(n.Shape()) != size {
		n = G.Must(G.Reshape(n, tensor.Shape{kernel.Size(n.Shape())}))
		for n.Shape()[0] <= size {
			n = G.Must(G.Concat(0, n, G.Must(activation.Softsign(n))))
		}
		start := g.Intn(n.Shape()[0] - size + 1)
		n = G.Must(G.Slice(n, G.S(start, start+size)))
	}
	return G.Must(G.Reshape(n, slices.Clone(shape)))
}

// distinct is shaped, with an offset for each element that keeps any two from a tie.
func (g *grower) distinct(shape ...int) *G.Node {
	x := G.Must(activation.Tanh(g.shaped(shape...)))
	offsets := optest.Input(x.Graph(), fmt.Sprint("offsets", shape), optest.Dense(optest.Normals[float64](optest.Seeded(), kernel.Size(shape)), shape...))
	return G.Must(G.Add(x, offsets))
}

func (g *grower) grow() (*G.Node, error) {
	shapes := [][]int{{4}, {6}, {2, 2}, {2, 3}, {3, 2}, {2, 3, 2}}
	shape := shapes[g.Intn(len(shapes))]
	x := g.shaped(shape...)
	unary := []func(*G.Node) (*G.Node, error){
		G.Tanh, G.Sigmoid, G.Sin, G.Cos, G.Neg, G.Softplus, activation.Tanh, activation.GELU, activation.Mish, optest.Snake.Apply, activation.NewSoftmaxOp(0).Apply,
		func(x *G.Node) (*G.Node, error) { return G.Log2(G.Must(G.Exp(G.Must(activation.Tanh(x))))) },
		func(x *G.Node) (*G.Node, error) {
			return G.InverseSqrt(G.Must(G.Add(G.Must(G.Square(x)), G.NewConstant(2.0))))
		},
	}
	binary := []func(a, b *G.Node) (*G.Node, error){G.Add, G.Add, G.Sub, G.HadamardProd, activation.NewSiLUOp().ApplyGate}
	switch g.Intn(22) {
	case 20: // the value equals the surrogate, so that differences can judge the gradient
		surrogate := G.Must(G.Tanh(x))
		return activation.StraightThrough(G.Must(activation.Tanh(x)), surrogate)
	case 21: // and here the stopped part is constant nearby
		return G.HadamardProd(x, G.Must(activation.StopGradient(G.Must(activation.ReLU6(G.Must(G.Add(G.Must(G.Square(x)), G.NewConstant(7.0))))))))
	case 17:
		return optest.ACON.Along(1).Apply(g.shaped(2, 3), g.shaped(3), G.Must(G.Mean(g.some())), g.shaped(1, 3))
	case 18:
		return activation.NewGELUOp().ApplyBias(g.shaped(2, 3), g.shaped(2), 0)
	case 19:
		return activation.PReLU(g.distinct(2, 3), g.shaped(3))
	case 0, 1, 2:
		return unary[g.Intn(len(unary))](x)
	case 3, 4, 5:
		return binary[g.Intn(len(binary))](x, g.shaped(shape...))
	case 6:
		return G.Div(x, G.Must(G.Add(G.Must(G.Mean(G.Must(G.Square(g.some())))), G.NewConstant(2.0))))
	case 7:
		pair := [][2][]int{{{2, 3}, {3, 2}}, {{2, 2}, {2}}, {{3}, {3, 2}}, {{3, 2}, {2, 1}}}[g.Intn(4)]
		return G.Mul(G.Must(activation.Tanh(g.shaped(pair[0]...))), g.shaped(pair[1]...))
	case 8:
		return G.OuterProd(G.Must(activation.Tanh(g.shaped(2))), g.shaped(3))
	case 9:
		return G.Transpose(g.shaped(2, 3, 2), g.Perm(3)...)
	case 10:
		return []func(*G.Node, ...int) (*G.Node, error){G.Sum, G.Mean}[g.Intn(2)](g.shaped(2, 3), g.Intn(2))
	case 11:
		axis := g.Intn(2)
		return G.BroadcastAdd(g.shaped(2, 3), g.shaped(3-axis), nil, []byte{byte(axis)})
	case 12:
		return []func(*G.Node, ...int) (*G.Node, error){G.Sum, G.Mean, G.Max}[g.Intn(3)](g.distinct(1, 2, 3, 2), g.Intn(4))
	case 13:
		indexes := optest.Input(x.Graph(), "indexes", optest.Ints([]int{1, 0, 1}))
		return G.ByIndices(g.shaped([][]int{{2, 3, 2}, {3, 2, 2}}[g.Intn(2)]...), indexes, g.Intn(3))
	case 14:
		return G.MaxPool2D(g.distinct(1, 2, 3, 2), tensor.Shape{2, 2}, []int{g.Intn(2), g.Intn(2)}, []int{1, 2})
	case 15:
		return activation.Softmax(g.shaped([][]int{{4, 1}, {2, 3}}[g.Intn(2)]...), g.Intn(2))
	default:
		return G.Conv2d(G.Must(activation.Tanh(g.shaped(1, 2, 3, 2))), g.shaped(2, 2, 2, 1), tensor.Shape{2, 1}, []int{1, 0}, []int{2, 1}, []int{1, 1})
	}
}

// randomNet ends in a sum over all its nodes' sines, so it has skip connections, and uses every input.
func randomNet(seed int64) optest.Net {
	return func(in G.Nodes) (*G.Node, error) {
		g := grower{rand.New(rand.NewSource(seed)), slices.Clone(in)}
		for steps := 2 + g.Intn(7); steps > 0; steps-- {
			g.nodes = append(g.nodes, G.Must(g.grow()))
		}
		total := optest.Sum(G.Sin(g.nodes[len(g.nodes)-1]))
		for i, n := range g.nodes {
			if i < len(in) || g.Intn(3) == 0 {
				total = G.Must(G.Add(total, G.Must(G.Mean(G.Must(G.Sin(n))))))
			}
		}
		return total, nil
	}
}

// A graph is refused only for a value that Gorgonia gets wrong, which
// TestStockOpsAreRightOrRefused holds to the textbook. Every other is checked.
func TestRandomGraphs(t *testing.T) {
	values, count, refused := optest.RandomValues([]int{2, 3}, []int{4}), optest.Effort(*graphs), 0
	for seed := 0; seed < count; seed++ {
		n := randomNet(int64(seed))
		cost, in := n.Build(t, values)
		if _, err := activation.InputGrad(cost, in[0]); err != nil && strings.Contains(err.Error(), "no right value") {
			_, err = activation.Grad(cost, in...)
			optest.WantError(t, err, "activation: Grad: Gorgonia has no right value", "it is wrong along axis")
			refused++
			continue
		}
		optest.CheckInputGrad(t, fmt.Sprint("graph ", seed), n, values, 2)
	}
	t.Logf("%d of %d graphs have a wrong value, and are refused", refused, count)
	if refused > count/3+1 {
		t.Errorf("%d of %d graphs are refused", refused, count)
	}
}

// Grad's nodes write over one another, which nothing that a user holds may show.
func TestGradLeavesWhatUsersHold(t *testing.T) {
	first, second := optest.RandomValues([]int{2, 3}, []int{4}), []G.Value{optest.Dense([]float64{1, -2, 0.3, 0.7, -0.1, 1.5}, 2, 3), optest.Dense([]float64{0.2, -1, 2, 0.6})}
	for seed := 0; seed < optest.Effort(3**graphs); seed++ {
		cost, in := randomNet(int64(seed)).Build(t, first)
		g, name := cost.Graph(), fmt.Sprint("graph ", seed)
		grads, err := activation.Grad(cost, in...)
		if err != nil {
			continue
		}
		// A later cost reads the nodes that the first backward pass would have written over.
		held := append(G.Nodes{cost}, grads...)
		if again, err := activation.InputGrad(optest.Sum(G.Sin(grads[0])), in[1]); seed%2 == 0 && err == nil {
			held = append(held, again)
		}
		var read G.Value
		sub, err := activation.Subgraph(append(slices.Clone(held), G.Read(grads[1], &read))...)
		optest.Check(t, err)
		machines := []G.VM{G.NewTapeMachine(sub), G.NewTapeMachine(sub, optest.TapeOptions()[seed%len(optest.TapeOptions())].Options...)}

		kept := map[G.Value][]float64{}
		for run, values := range [][]G.Value{first, second, first, second} {
			for i, n := range in {
				optest.Check(t, G.Let(n, optest.InputsOf(values)[i].Value()))
			}
			machines[run/2].Reset()
			optest.Check(t, machines[run/2].RunAll())
			wantOpByOpValues(t, name, held, map[*G.Node]G.Value{})
			optest.WantSame(t, name+", read", optest.Elements(read), optest.Elements(grads[1].Value()))
			for _, n := range held {
				kept[n.Value()] = optest.Elements(n.Value())
			}
		}
		for v, was := range kept {
			optest.WantSame(t, name+", a value from an earlier run", optest.Elements(v), was)
		}
		if len(kept) != 4*len(held) {
			t.Errorf("%s: the runs share some values", name)
		}

		clone := g.Clone().(*G.ExprGraph)
		optest.RunAll(t, G.NewTapeMachine(clone))
		for _, grad := range grads {
			optest.WantSame(t, name+", cloned", optest.Elements(clone.AllNodes()[slices.Index(g.AllNodes(), grad)].Value()), kept[grad.Value()])
		}
	}
}
