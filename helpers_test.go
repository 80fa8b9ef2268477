package activation

import (
	"fmt"
	"math"
	"math/rand"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// onEachPath runs test on every kernel path that this CPU has.
func onEachPath(t *testing.T, test func(t *testing.T)) {
	for _, p := range simd.Paths() {
		t.Run(p.String(), func(t *testing.T) {
			defer simd.Use(simd.Use(p))
			test(t)
		})
	}
}

func onVectorPaths(t *testing.T, test func(t *testing.T)) {
	onEachPath(t, func(t *testing.T) {
		if Kernels() == "go" {
			t.Skip("portable Go has other bits")
		}
		test(t)
	})
}

// inBothDtypes runs the two instances of a generic test.
func inBothDtypes(t *testing.T, f32, f64 func(t *testing.T)) {
	t.Run("float32", f32)
	t.Run("float64", f64)
}

// effort cuts a count down for -short, which emulators and the race detector use.
func effort(n int) int {
	if testing.Short() {
		return max(1, n/20)
	}
	return n
}

func isDouble[T kernel.Float]() bool { return unsafe.Sizeof(T(0)) == 8 }

// dense wraps data, as a vector if no shape is given.
func dense[T kernel.Float](data []T, shape ...int) *tensor.Dense {
	if shape == nil {
		shape = []int{len(data)}
	}
	defer runtime.KeepAlive(data) // WithBacking holds it as a uintptr for a moment
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

func convert[T, S kernel.Float](from []S) []T {
	to := make([]T, len(from))
	for i, v := range from {
		to[i] = T(v)
	}
	return to
}

// elements returns v's memory, so v is a scalar or a plain tensor.
func elements(v G.Value) []float64 {
	switch v := v.(type) {
	case *G.F32:
		return []float64{float64(*v)}
	case *G.F64:
		return []float64{float64(*v)}
	}
	if t := v.(*tensor.Dense); t.Dtype() == tensor.Float32 {
		return convert[float64](t.Float32s())
	}
	return convert[float64](v.(*tensor.Dense).Float64s())
}

func repeat[T kernel.Float](v T, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = v
	}
	return s
}

func normals[T kernel.Float](rng *rand.Rand, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(rng.NormFloat64())
	}
	return s
}

func seeded() *rand.Rand { return rand.New(rand.NewSource(1)) }

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// do returns the elements of o's result.
func do(t failer, o G.Op, inputs ...G.Value) []float64 {
	t.Helper()
	out, err := o.Do(inputs...)
	check(t, err)
	return elements(out)
}

// same treats all NaNs as one value, and tells 0 from −0.
func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func wantEach(t failer, what string, got, want []float64, agree func(got, want float64) bool) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: got %d elements, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !agree(got[i], want[i]) {
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), got[i], want[i])
		}
	}
}

func wantSame(t failer, what string, got, want []float64) {
	t.Helper()
	wantEach(t, what, got, want, same)
}

// wantClose allows an error of tolerance, relative to the larger of 1 and the wanted value.
func wantClose(t failer, what string, got, want []float64, tolerance float64) {
	t.Helper()
	wantEach(t, what, got, want, func(got, want float64) bool {
		return same(got, want) || math.Abs(got-want)/max(1, math.Abs(want)) <= tolerance
	})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func product(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// name returns an op's name without its parameters.
func name(o G.Op) string { return strings.Split(o.String(), "(")[0] }

// runner is the method set that all ops share.
type runner interface {
	G.SDOp
	G.ADOp
	G.UsePreallocDoer
	G.UnsafeDoer
}

// placeholders returns inputs of the given shapes, in a graph of their own.
func placeholders(shapes ...[]int) (nodes G.Nodes) {
	g := G.NewGraph()
	for i, shape := range shapes {
		nodes = append(nodes, input(g, fmt.Sprint("in", i), zeros(shape...)))
	}
	return nodes
}

// opOf returns the op of a node, for the ops that have no constructor.
func opOf(n *G.Node, err error) runner { return G.Must(n, err).Op().(runner) }

// gradOf returns the op that gives the gradient of one input of a node.
func gradOf(n *G.Node, inputs G.Nodes, i int) (*G.Node, G.Nodes) {
	seed := input(n.Graph(), fmt.Sprint("seed", n.ID()), zeros(n.Shape()...))
	grads, err := n.Op().(G.SDOp).SymDiff(inputs, n, seed)
	if err != nil {
		panic(err)
	}
	var children G.Nodes
	for it := n.Graph().From(grads[i].ID()); it.Next(); {
		children = append(children, it.Node().(*G.Node))
	}
	return grads[i], children
}

// biased returns the ops (x, bias) → y, (grad, x, bias) → dx and (dx, bias) → dbias.
func biased(o Op, axis int) (value, grad, total runner) {
	in := placeholders([]int{1, 1, 1, 1, 1, 1}, []int{1})
	y := G.Must(o.ApplyBias(in[0], in[1], axis))
	dx, _ := gradOf(y, in, 0)
	dbias, _ := gradOf(y, in, 1)
	return opOf(y, nil), opOf(dx, nil), opOf(dbias, nil)
}

// gated returns the ops (gate, value) → y and (grad, value, gate) → dgate.
func gated(o Op) (value, grad runner) {
	in := placeholders([]int{1}, []int{1})
	y := G.Must(o.ApplyGate(in[0], in[1]))
	dgate, _ := gradOf(y, in, 0)
	return opOf(y, nil), opOf(dgate, nil)
}

// derivativeOp returns the op (a, b, x) → a·b·y⁽ⁿ⁾(x) for n ≥ 2, or nil if that is 0 throughout.
func derivativeOp(o Op, n int) runner {
	in := placeholders([]int{1})
	y := G.Must(o.Apply(in[0]))
	for order := 1; order <= n; order++ {
		y, in = gradOf(y, in, len(in)-1)
		if name(y.Op()) == "Fill" {
			return nil
		}
	}
	return opOf(y, nil)
}

// input adds a named input that holds v.
func input(g *G.ExprGraph, name string, v G.Value) *G.Node {
	return G.NewTensor(g, v.Dtype(), len(v.Shape()), G.WithShape(v.Shape()...), G.WithName(name), G.WithValue(v))
}

func runAll(t failer, m G.VM) {
	t.Helper()
	check(t, m.RunAll())
	check(t, m.Close())
}

// either is when for any type. when makes float64s of untyped constants.
func either[T comparable](holds bool, yes, no T) T {
	if holds {
		return yes
	}
	return no
}
