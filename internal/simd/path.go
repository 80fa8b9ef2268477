// Package simd holds the innermost loops of every op. Most exist twice: as portable Go, and as
// assembly that package asmgen generates from a separately written recipe. This package picks
// the fastest version that the CPU can run. It knows nothing of tensors, threads or programs.
//
// There are four kinds of computation:
//
//   - A [Loop] computes each element of its result from the same element of its inputs.
//   - A [Sum] adds a term for each element to that element's own running total.
//   - A [Fold] makes one pass over each row of a matrix, and can accumulate a result for the
//     row, such as its maximum. Softmax is made of folds; fold.go has an example.
//   - An [Update] does the arithmetic on those per-row results between two folds.
//
// [Transpose], [Spread] and [Select] only move data.
//
// The package uses three more words:
//
//   - A path is one implementation of the package: AVX-512, AVX2, NEON or portable Go.
//   - A routine is the code of one computation for one path and one dtype (element type).
//   - A lane is the place of one element in a vector register.
package simd

//go:generate go test ../asmgen -run=TestGeneratedFilesAreCurrent -generate

// A Path is an instruction set that has routines of its own, or portable Go.
type Path int

// The paths. PathCount is their number.
const (
	Portable Path = iota
	avx2
	avx512
	neon
	PathCount
)

// String returns the path's name in lower case, which is "go" for Portable.
func (p Path) String() string { return [...]string{"go", "avx2", "avx512", "neon"}[p] }

// active is the path whose routines run. It starts as the fastest one.
var active = Paths()[0]

// Paths lists the paths that this CPU can run, fastest first and portable last.
func Paths() []Path { return append(vectorPaths(), Portable) }

// Active returns the path in use.
func Active() Path { return active }

// Use makes p the active path and returns the previous one. It is for tests and benchmarks,
// and must not be called while a routine runs.
func Use(p Path) (previous Path) {
	previous, active = active, p
	return previous
}

// routine is the set of signatures that a generated assembly function can have.
type routine[T Float] interface {
	MapRoutine[T, T] | MapRoutine[float64, T] | acrossRoutine[T] | alongRoutine[T] |
		selectRoutine[T] | tallRoutine[T] | spreadRoutine[T] | transposeRoutine[T]
}

// A dispatch is the table of one computation's routines, for each dtype and path. S is the
// routines' type in single precision, and D is their type in double precision.
type dispatch[S routine[float32], D routine[float64]] struct {
	name string // the recipe's name in package asmgen, or "" if there is no assembly
	f32  [PathCount]S
	f64  [PathCount]D
}

// setPortable installs the portable routines on every path. A path keeps them unless bind replaces them.
func (d *dispatch[S, D]) setPortable(f32 S, f64 D) {
	for p := range d.f32 {
		d.f32[p], d.f64[p] = f32, f64
	}
}

// bind installs the assembly routines of one path. The generated init functions call it.
func (d *dispatch[S, D]) bind(name string, p Path, f32 S, f64 D) {
	d.name, d.f32[p], d.f64[p] = name, f32, f64
}

// routinesFor returns d's routines for the dtype T, indexed by path. R must be their type.
func routinesFor[T Float, R routine[T], S routine[float32], D routine[float64]](d *dispatch[S, D]) *[PathCount]R {
	return ForDtype[*[PathCount]R](&d.f32, &d.f64)
}
