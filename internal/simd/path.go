// Package simd holds single loops and folds. Each exists as portable Go, and as
// assembly that package asmgen generates from a separately written recipe. The package
// chooses between them. It knows nothing of tensors, threads or programs.
//
// The package's words:
//
//   - A path is an instruction set, or portable Go.
//   - A routine is the code of one loop, sum or fold for one path and one dtype.
//   - A [Loop] computes each element from the same element of its inputs.
//   - A [Sum] adds a term for each element to that element's running total.
//   - A [Fold] goes along rows, each of which has a state of a few numbers, its slots.
package simd

//go:generate go test ../asmgen -run=TestGeneratedFilesAreCurrent -generate

// A Path is an instruction set.
type Path int

// The paths.
const (
	Portable Path = iota
	avx2
	avx512
	neon
	PathCount
)

func (p Path) String() string { return [...]string{"go", "avx2", "avx512", "neon"}[p] }

var active = Paths()[0]

// Paths lists the paths that this CPU can run, fastest first and portable last.
func Paths() []Path { return append(vectorPaths(), Portable) }

// Active returns the path in use.
func Active() Path { return active }

// Use makes p the path in use and returns the one before it. It is for tests,
// and must not be called while a routine runs.
func Use(p Path) (previous Path) {
	previous, active = active, p
	return previous
}

// routine is the set of function types that assembly has.
type routine[T Float] interface {
	MapRoutine[T, T] | MapRoutine[float64, T] | acrossRoutine[T] | alongRoutine[T] |
		selectRoutine[T] | tallRoutine[T] | spreadRoutine[T] | transposeRoutine[T]
}

// A dispatch holds one routine for each dtype and path.
type dispatch[S routine[float32], D routine[float64]] struct {
	name string // of the recipe, if there is assembly
	f32  [PathCount]S
	f64  [PathCount]D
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

// onPaths returns d's routines for T, whose type is R.
func onPaths[T Float, R routine[T], S routine[float32], D routine[float64]](d *dispatch[S, D]) *[PathCount]R {
	return ForDtype[*[PathCount]R](&d.f32, &d.f64)
}
