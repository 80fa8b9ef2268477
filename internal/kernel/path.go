// Package kernel runs activations over slices. It knows nothing of Gorgonia.
//
// Every loop exists as portable Go. Values, gradients and reductions also have
// assembly, which package asmgen generates from separately written formulas.
package kernel

import (
	"sync"
	"unsafe"
)

//go:generate go test ../asmgen -run=TestGeneratedFilesAreCurrent -generate

// Float is the set of element types.
type Float interface{ float32 | float64 }

// A loop computes dst[i] from x[i], g[i], a[i] and param, for each i in dst.
// It may ignore any of its inputs. An input may be dst itself.
type loop[D, T Float] func(dst []D, x, g, a []T, param T)

// An assembly is a loop over n elements, with a pointer for each slice. Calls
// are many and short, and this way their arguments fit in registers.
//
// stream says that the data does not fit the cache. A map may then write past the
// cache, so its dst must start on a cache line, and a storeFence must follow.
type assembly[D, T Float] func(dst *D, x, g, a, params *T, n int, stream bool)

// A formula indexes the assembly loops of a Path.
type formula int

// loops is the assembly for one element type.
type loops[T Float] struct {
	maps []assembly[T, T]
	sums []assembly[float64, T] // these add to dst

	// spread writes each value of src run times to dst, and may overshoot by
	// spreadSlack elements. src is not empty.
	spread func(dst, src []T, run int)
}

const spreadSlack = 32

// A Path is the set of loops for one instruction set.
type Path struct {
	name string
	f32  loops[float32]
	f64  loops[float64]
}

func (p *Path) String() string { return p.name }

var (
	portable = Path{name: "go"}
	active   = Paths()[0]
)

// Paths lists the paths that this CPU can run, fastest first and portable last.
func Paths() []*Path { return append(vectorPaths(), &portable) }

// Active returns the path in use.
func Active() *Path { return active }

// Use makes p the path in use and returns the one before it. It is for tests,
// and must not be called while a kernel runs.
func Use(p *Path) (previous *Path) {
	previous, active = active, p
	return previous
}

func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

func activeLoops[T Float]() *loops[T] {
	// Go has no switch on a type parameter; the conversions change nothing.
	if sizeOf[T]() == 4 {
		return (*loops[T])(unsafe.Pointer(&active.f32))
	}
	return (*loops[T])(unsafe.Pointer(&active.f64))
}

// code is one computation in both of its forms.
type code[D, T Float] struct {
	formula  formula // noFormula if there is only portable Go
	portable assembly[D, T]
}

// from returns c's entry in table or, if it has none, its portable Go.
func (c *code[D, T]) from(table []assembly[D, T]) assembly[D, T] {
	if c.formula == noFormula || table == nil {
		return c.portable
	}
	return table[c.formula]
}

// newCode gives a portable loop the form of assembly, so that callers need not
// tell them apart. The loop gets the first parameter, and closes over any others.
func newCode[D, T Float](f formula, portable loop[D, T]) code[D, T] {
	return code[D, T]{f, func(dst *D, x, g, a, params *T, n int, _ bool) {
		portable(unsafe.Slice(dst, n), unsafe.Slice(x, n), unsafe.Slice(g, n), unsafe.Slice(a, n), *params)
	}}
}

// scratch is one goroutine's working memory.
type scratch[T Float] struct {
	tile  [tileLen + spreadSlack]T // slopes or biases, one for each element
	block [tileLen]T               // x + bias
	acc   [tileLen]float64         // running sums, one for each element
	sums  []float64
}

var scratchPools [2]sync.Pool // for float32 and float64

func getScratch[T Float]() *scratch[T] {
	if s, ok := scratchPools[sizeOf[T]()/8].Get().(*scratch[T]); ok {
		return s
	}
	return new(scratch[T])
}

func (s *scratch[T]) release() { scratchPools[sizeOf[T]()/8].Put(s) }
