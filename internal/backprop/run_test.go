package backprop_test

import (
	"errors"
	"fmt"
	"hash"
	"math/rand"
	randv2 "math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

// These tests hold a Subgraph to what it promises after a run. Memory that it takes back is filled with NaN.

// An album has values that someone has kept, and the elements that they had then.
type album map[G.Value][]float64

func (a album) keep(v G.Value) {
	if _, isKept := a[v]; !isKept {
		a[v] = optest.Elements(v)
	}
}

func (a album) wantUnchanged(t *testing.T, name string) {
	t.Helper()
	for v, was := range a {
		optest.WantSame(t, name+", a value that was kept", optest.Elements(v), was)
	}
}

// A keeper is another package's op. It keeps its input, and fails when it is told to.
type keeper struct {
	G.Op
	kept    album
	failing *bool
}

func (keeper) WriteHash(h hash.Hash) { h.Write([]byte("keeper")) }
func (k keeper) Hashcode() uint32    { return engine.Hashcode(k.WriteHash) }

func (k keeper) Do(inputs ...G.Value) (G.Value, error) {
	if *k.failing {
		return nil, errors.New("the keeper fails")
	}
	k.kept.keep(inputs[0])
	return k.Op.Do(inputs...)
}

// A hazards is a random graph whose steps share memory, work in place and keep values, on tensors down to one element.
type hazards struct {
	grower
	keeper keeper
	drawn  map[*G.Node]*G.Value // a copy of each random result
	reads  map[*G.Node]*G.Value
}

func (h *hazards) grow() (*G.Node, error) {
	shape := [][]int{{1}, {1, 1}, {2, 1}, {4}, {2, 3}, {6}, {6}}[h.Intn(7)]
	x := h.shaped(shape...)
	random := func(n *G.Node, err error) (*G.Node, error) {
		if h.drawn[n] == nil {
			h.drawn[n] = new(G.Value)
			G.Read(n, h.drawn[n])
		}
		return n, err
	}
	switch h.Intn(13) {
	case 0:
		return random(G.Dropout(x, []float64{0, 0.5}[h.Intn(2)]))
	case 1:
		return G.Concat(0, x)
	case 2:
		return []func(a, b *G.Node) (*G.Node, error){G.Add, G.Sub, G.Mul, G.HadamardDiv}[h.Intn(4)](x, G.NewConstant(1.5))
	case 3:
		return []func(a, b *G.Node) (*G.Node, error){G.Add, G.Sub, G.Mul}[h.Intn(3)](G.NewConstant(0.5), x)
	case 4:
		return []func(a, b *G.Node) (*G.Node, error){G.Add, G.Sub, G.HadamardProd, G.MaxBetween}[h.Intn(4)](x, h.shaped(shape...))
	case 5:
		return []func(*G.Node) (*G.Node, error){G.Neg, G.Tanh, G.Square}[h.Intn(3)](G.Must(activation.Softsign(x)))
	case 6:
		return G.Ravel(G.Must(activation.Tanh(x)))
	case 7:
		return G.Slice(G.Must(activation.Tanh(h.shaped(2, 3))), G.S(0, 1+h.Intn(2)))
	case 8:
		return G.ApplyOp(h.keeper, G.Must(G.Ravel(G.Must(activation.Mish(x)))))
	case 9:
		return random(activation.Dropout(x, 0.5, randv2.NewPCG(1, 0)))
	case 10:
		n := G.Must(activation.GELU(x))
		if h.reads[n] == nil {
			h.reads[n] = new(G.Value)
			G.Read(n, h.reads[n])
		}
		return G.Neg(n)
	default:
		return h.grower.grow()
	}
}

func wantOpByOpValues(t *testing.T, name string, nodes G.Nodes, known map[*G.Node]G.Value) {
	t.Helper()
	for _, n := range nodes {
		want, err := optest.EvaluateOpByOp(n, known)
		optest.Check(t, err)
		optest.WantSame(t, name, optest.Elements(n.Value()), optest.Elements(want))
	}
}

// checkRun holds every node of a subgraph to its promise, and keeps what they show.
func (h *hazards) checkRun(t *testing.T, name string, sub *G.ExprGraph, roots G.Nodes, traced bool) {
	known := map[*G.Node]G.Value{}
	for n, drawn := range h.drawn {
		known[n] = *drawn
	}
	for _, n := range sub.AllNodes() {
		switch {
		case n.Graph() != roots[0].Graph() || n.Type() == nil || len(engine.Children(n)) == 0:
		case strings.HasPrefix(n.Name(), "DropoutDraws"): // which would be drawn anew
		case traced || n.IsScalar() || slices.Contains(roots, n):
			wantOpByOpValues(t, name, G.Nodes{n}, known)
			h.keeper.kept.keep(n.Value())
		case n.Value() != nil:
			t.Fatalf("%s: %v is neither a root nor a scalar, and shows %v", name, n, n.Value())
		}
		if read := h.reads[n]; read != nil {
			want, err := optest.EvaluateOpByOp(n, known)
			optest.Check(t, err)
			optest.WantSame(t, name+", read", optest.Elements(*read), optest.Elements(want))
		}
	}
}

// runHazards builds a graph, and returns a function that runs two of its subgraphs in turn. That is nil if one is refused.
func runHazards(t *testing.T, seed int) func() {
	in := optest.InputsOf(optest.RandomValues([]int{2, 3}, []int{4}, []int{1}))
	h := hazards{
		grower: grower{rand.New(rand.NewSource(int64(seed))), slices.Clone(in)},
		keeper: keeper{Op: activation.NewTanhOp(), kept: album{}, failing: new(bool)},
		drawn:  map[*G.Node]*G.Value{}, reads: map[*G.Node]*G.Value{},
	}
	var roots [2]G.Nodes
	for steps := 2 + h.Intn(10); steps > 0; steps-- {
		h.nodes = append(h.nodes, G.Must(h.grow()))
		for i := range roots {
			if steps == 1+i || h.Intn(4) == 0 {
				roots[i] = append(roots[i], h.nodes[len(h.nodes)-1])
			}
		}
	}
	var subs [2]*G.ExprGraph
	for i := range subs {
		var err error
		if subs[i], err = activation.Subgraph(roots[i]...); err != nil {
			optest.WantError(t, err, "activation: Subgraph: Gorgonia has no right value", "it is wrong along axis")
			return nil
		}
	}
	options := optest.TapeOptions()
	options = []optest.TapeOption{options[0], options[seed%len(options)], options[0]}
	var machines [][2]G.VM
	for _, option := range options {
		machines = append(machines, [2]G.VM{G.NewTapeMachine(subs[0], option.Options...), G.NewTapeMachine(subs[1], option.Options...)})
	}
	return func() {
		for run := 0; run < 4*len(options); run++ {
			option, which := options[run/4], run%4/2
			name := fmt.Sprint("graph ", seed, ", run ", run, " with ", option.Name)
			for _, n := range in {
				optest.Check(t, G.Let(n, optest.Dense(optest.Normals[float64](h.Rand, kernel.Size(n.Shape())), n.Shape()...)))
				h.keeper.kept.keep(n.Value())
			}
			*h.keeper.failing = run%5 == 2
			machines[run/4][which].Reset()
			if err := machines[run/4][which].RunAll(); err != nil {
				optest.WantError(t, err, "the keeper fails")
				continue
			}
			*h.keeper.failing = false
			h.checkRun(t, name, subs[which], roots[which], option.Name == "TraceExec")
		}
		h.keeper.kept.wantUnchanged(t, fmt.Sprint("graph ", seed))
	}
}

// Some graphs run at once, and so draw on the same spare memory.
func TestRandomSubgraphs(t *testing.T) {
	const atOnce = 4
	count, refused := optest.Effort(20**graphs), 0
	for first := 0; first < count; first += atOnce {
		var runs []func()
		for seed := first; seed < first+atOnce; seed++ {
			if run := runHazards(t, seed); run != nil {
				runs = append(runs, run)
			} else {
				refused++
			}
		}
		var all sync.WaitGroup
		for _, run := range runs {
			all.Add(1)
			go func(run func()) {
				defer all.Done()
				run()
			}(run)
		}
		all.Wait()
	}
	if refused > count/3+1 {
		t.Errorf("%d of %d graphs are refused", refused, count)
	}
}

func TestANodeThatIsNotARootShowsNoNumber(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{-2, 1, 3, 4}))
	h := G.Must(activation.LeakyReLU(x, 0.5))
	root := G.Must(activation.Softplus(G.Must(G.Sub(h, x))))
	machineFor(t, G.Nodes{root})()
	if h.Value() != nil {
		t.Errorf("h shows %v", h.Value())
	}
	for _, run := range []func(){machineFor(t, G.Nodes{root, h}), machineFor(t, G.Nodes{root}, G.TraceExec())} {
		run()
		optest.WantSame(t, "h", optest.Elements(h.Value()), []float64{-1, 1, 3, 4})
	}
}

func TestACloneOfASubgraphLeavesTheOriginalAlone(t *testing.T) {
	x := optest.Input(G.NewGraph(), "x", optest.Dense([]float64{-2, 1, 3, 4}))
	h := G.Must(activation.ReLU(x))
	sub, err := activation.Subgraph(G.Must(activation.ReLU6(h)))
	optest.Check(t, err)
	machineFor(t, G.Nodes{h})()
	optest.RunAll(t, G.NewTapeMachine(sub.Clone().(*G.ExprGraph)))
	optest.WantSame(t, "h", optest.Elements(h.Value()), []float64{0, 1, 3, 4})
}

func TestARootAliasesNoInput(t *testing.T) {
	for name, alias := range map[string]func(x *G.Node) (*G.Node, error){
		"Reshape":      G.Ravel,
		"Dropout":      func(x *G.Node) (*G.Node, error) { return G.Dropout(x, 0) },
		"Concat":       func(x *G.Node) (*G.Node, error) { return G.Concat(0, x) },
		"Slice":        func(x *G.Node) (*G.Node, error) { return G.Slice(x, G.S(0, 2)) },
		"a row":        func(x *G.Node) (*G.Node, error) { return G.Slice(x, G.S(1)) },
		"Transpose":    func(x *G.Node) (*G.Node, error) { return G.Transpose(x) },
		"two in a row": func(x *G.Node) (*G.Node, error) { return G.Ravel(G.Must(G.Dropout(x, 0))) },
		"third-party":  func(x *G.Node) (*G.Node, error) { return G.ApplyOp(struct{ G.Iop }{}, x) },
	} {
		for _, machine := range []func(*G.ExprGraph) G.VM{
			func(sub *G.ExprGraph) G.VM { return G.NewTapeMachine(sub) },
			func(sub *G.ExprGraph) G.VM { return G.NewTapeMachine(sub, G.TraceExec()) },
			func(sub *G.ExprGraph) G.VM { return G.NewLispMachine(sub, G.ExecuteFwdOnly()) },
		} {
			buffer, number := optest.Counting(2, 2), G.NewF64(7)
			g := G.NewGraph()
			root, scalar := G.Must(alias(optest.Input(g, "x", buffer))), G.Must(G.ApplyOp(G.Iop{}, optest.Input(g, "s", number)))
			optest.RunAll(t, machine(subgraphOf(t, root, G.Must(G.Neg(scalar)))))
			kept := album{}
			kept.keep(root.Value())
			buffer.Zero()
			*number = 0
			kept.wantUnchanged(t, name)
			optest.WantSame(t, "a scalar", optest.Elements(scalar.Value()), []float64{7})
		}
	}
}

func TestAGradientThatIsNotARootReachesTheSolver(t *testing.T) {
	w := optest.Input(G.NewGraph(), "w", optest.Dense([]float64{8, 16, 24, 32}))
	cost := optest.Sum(G.Square(w))
	grads, err := activation.Grad(cost, w)
	optest.Check(t, err)
	run, kept := machineFor(t, G.Nodes{cost, optest.Sum(G.Square(grads[0]))}), album{}
	for step := 0; step < 3; step++ {
		run()
		if grads[0].Value() == nil {
			t.Fatal("the gradient is cleared")
		}
		optest.Check(t, G.NewVanillaSolver(G.WithLearnRate(0.25)).Step([]G.ValueGrad{w}))
		kept.keep(grads[0].Value())
	}
	kept.wantUnchanged(t, "a gradient")
	optest.WantSame(t, "w, halved three times", optest.Elements(w.Value()), []float64{1, 2, 3, 4})
}

const chainWidth = 1024

var chainLayers = map[string]func(x, p *G.Node) (*G.Node, error){
	"GELU":    func(x, _ *G.Node) (*G.Node, error) { return activation.GELU(x) },
	"Softmax": func(x, _ *G.Node) (*G.Node, error) { return activation.Softmax(x, 1) },
	"PReLU":   activation.NewPReLUOp().Apply,
	"a bias":  func(x, p *G.Node) (*G.Node, error) { return activation.NewTanhOp().ApplyBias(x, p, 1) },
	"ACON":    func(x, p *G.Node) (*G.Node, error) { return optest.ACON.Along(1).Apply(x, p, G.NewConstant(0.5), p) },
}

// A chain is some like layers, with the gradients of x and of a parameter.
type chain struct {
	y     *G.Node
	grads G.Nodes
}

func newChain(t *testing.T, dtype tensor.Dtype, layer func(x, p *G.Node) (*G.Node, error), layers, rows int) (c chain) {
	g := G.NewGraph()
	x := optest.Input(g, "x", tensor.NewDense(dtype, tensor.Shape{rows, chainWidth}))
	p := optest.Input(g, "p", tensor.NewDense(dtype, tensor.Shape{chainWidth}))
	c.y = G.Must(activation.NewIdentityOp().ApplyBias(x, p, 1))
	for i := 1; i < layers; i++ {
		c.y = G.Must(layer(c.y, p))
	}
	parts, err := activation.Split(c.y, 0, rows)
	optest.Check(t, err)
	c.grads, err = activation.Grad(optest.Sum(parts[0], nil), x, p)
	optest.Check(t, err)
	return c
}

func TestASteadyRunAllocatesOnlyItsRoots(t *testing.T) {
	optest.SkipUnderRace(t)
	checkSteadyRuns(t, tensor.Float32)
	checkSteadyRuns(t, tensor.Float64)
}

func checkSteadyRuns(t *testing.T, dtype tensor.Dtype) {
	const rows, runs = 256, 4
	for name, layer := range chainLayers {
		c := newChain(t, dtype, layer, 16, rows)
		for what, roots := range map[string]G.Nodes{"predicting": {c.y}, "training": c.grads} {
			bytes := allocatedByLaterRuns(t, roots, runs)
			if tensors := float64(bytes) / float64(runs*rows*chainWidth*dtype.Size()); tensors > 1.5 {
				t.Errorf("%s, %s in %v: a run of 16 layers allocates %.2f tensors", name, what, dtype, tensors)
			}
		}
	}
}

// allocatedByLaterRuns returns what some runs of a Subgraph allocate after its first.
//
// The first run may have more or fewer threads than the measured ones, and a change in their number can lose
// the kernels' scratch memory. A run without Subgraph replaces that, and leaves the subgraph's spare memory alone.
func allocatedByLaterRuns(t *testing.T, roots G.Nodes, runs int) uint64 {
	run := machineFor(t, roots)
	run()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	plain := G.NewTapeMachine(roots[0].Graph().SubgraphRoots(roots...))
	optest.AllocatedBy(t, func() (G.Value, error) { return nil, plain.RunAll() })
	return optest.AllocatedBy(t, func() (G.Value, error) {
		for range runs {
			run()
		}
		return nil, nil
	})
}

// The copy that a stock op gets in place of a view is reused too.
func TestASteadyRunReusesItsCopyOfAView(t *testing.T) {
	optest.SkipUnderRace(t)
	g := G.NewGraph()
	x := optest.Input(g, "x", layouts["some columns"](optest.Array{Shape: []int{256, 256}, Data: make([]float64, 256*256)}))
	run := machineFor(t, G.Nodes{G.Must(G.Mul(x, optest.Input(g, "column", optest.Zeros(256, 1))))})
	run()
	if bytes := optest.AllocatedBy(t, func() (G.Value, error) { run(); return nil, nil }); bytes > 1<<17 {
		t.Errorf("a run allocates %d bytes", bytes)
	}
}

// Memory can pile up only if something outside the subgraphs keeps it. A later op of the same size would then get it.
// The collector is off, so that it cannot hide such memory.
func TestSpareMemoryStaysWithItsSubgraph(t *testing.T) {
	optest.SkipUnderRace(t)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const layers = 8
	sizes := []int{5000, 6000, 7000, 9000, 12000}
	for _, size := range sizes {
		run := machineFor(t, G.Nodes{reluChain(layers, size)})
		run()
		run()
	}
	for _, size := range sizes {
		bytes := optest.AllocatedBy(t, func() (G.Value, error) { return activation.NewReLUOp().Do(optest.Zeros(size)) })
		if bytes < uint64(2*8*size) { // the input and the result
			t.Errorf("memory for %d elements was kept outside its subgraph", size)
		}
	}
}

// reluChain returns the last of some layers in a new graph.
func reluChain(layers, size int) *G.Node {
	h := optest.Input(G.NewGraph(), "x", optest.Zeros(size))
	for i := 0; i < layers; i++ {
		h = G.Must(activation.ReLU6(h))
	}
	return h
}

// With a new graph for each batch size, memory that is kept for reuse must not pile up. No collection is forced
// while the graphs run, since that would empty a cache which a real program never empties.
//
// A machine's finalizer keeps its values for one more collection, which makes the heap's peak drift with the
// collector's timing. So the test removes the finalizers. A graph that is not from Subgraph reuses nothing.
func TestTheHeapStaysSmallOverManyBatchSizes(t *testing.T) {
	optest.SkipUnderRace(t)
	const layers, widest = 8, 1 << 16
	peak := func(graphOf func(root *G.Node) *G.ExprGraph) uint64 {
		for range 3 { // to be rid of what earlier tests have left
			runtime.GC()
		}
		var heap []uint64
		rng := optest.Seeded()
		for range max(300, optest.Effort(1000)) {
			m := G.NewTapeMachine(graphOf(reluChain(layers, widest/8+rng.Intn(widest))))
			runtime.SetFinalizer(m, nil)
			optest.Check(t, m.RunAll())
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			heap = append(heap, stats.HeapAlloc)
		}
		slices.Sort(heap)
		return heap[len(heap)*9/10] // the very highest come from collections that a busy CPU has held up
	}
	withoutReuse := peak((*G.Node).Graph)
	withReuse := peak(func(root *G.Node) *G.ExprGraph { return subgraphOf(t, root) })
	if withReuse > 2*withoutReuse {
		t.Errorf("the heap peaks at %d MiB, and at %d MiB with no reuse", withReuse>>20, withoutReuse>>20)
	}
}
