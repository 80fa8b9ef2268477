// Package kernel runs activations over slices. It knows nothing of Gorgonia.
//
// A [Map] is a small program of loops, a [Sum] adds a term up for each slope or
// bias, and a [RowOp] works along an axis. Every loop exists as portable Go, and
// as assembly that package asmgen generates from a separately written formula.
package kernel

import "unsafe"

//go:generate go test ../asmgen -run=TestGeneratedFilesAreCurrent -generate

// Float is the set of element types.
type Float interface{ float32 | float64 }

// A Path is an instruction set.
type Path int

const (
	portable Path = iota
	avx2
	avx512
	neon
	pathCount
)

func (p Path) String() string { return [...]string{"go", "avx2", "avx512", "neon"}[p] }

var active = Paths()[0]

// Paths lists the paths that this CPU can run, fastest first and portable last.
func Paths() []Path { return append(vectorPaths(), portable) }

// Active returns the path in use.
func Active() Path { return active }

// Use makes p the path in use and returns the one before it. It is for tests,
// and must not be called while a kernel runs.
func Use(p Path) (previous Path) {
	previous, active = active, p
	return previous
}

func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

func isDouble[T Float]() bool { return sizeOf[T]() == 8 }

// past returns the address n elements after p.
func past[T Float](p *T, n int) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), n*sizeOf[T]())) }

// routine is the set of function types that assembly has.
type routine[T Float] interface {
	mapRoutine[T, T] | mapRoutine[float64, T] | foldRoutine[T] | spreadRoutine[T] | transposeRoutine[T]
}

// A dispatch holds one kernel for each dtype and path.
type dispatch[S routine[float32], D routine[float64]] struct {
	name string // of the formula, if there is assembly
	f32  [pathCount]S
	f64  [pathCount]D
}

func (d *dispatch[S, D]) setPortable(f32 S, f64 D) {
	for p := range d.f32 {
		d.f32[p], d.f64[p] = f32, f64
	}
}

// bind is how generated code installs its assembly.
func (d *dispatch[S, D]) bind(name string, p Path, f32 S, f64 D) {
	d.name, d.f32[p], d.f64[p] = name, f32, f64
}

// onPaths returns d's kernels for T, whose type is R. Go has no switch on a type
// parameter; the conversions change nothing.
func onPaths[T Float, R routine[T], S routine[float32], D routine[float64]](d *dispatch[S, D]) *[pathCount]R {
	if isDouble[T]() {
		return (*[pathCount]R)(unsafe.Pointer(&d.f64))
	}
	return (*[pathCount]R)(unsafe.Pointer(&d.f32))
}
