package asmgen

// A family is a set of related routines that go into the same generated files,
// gen_<name>_<GOARCH>.s and .go.
type family struct {
	name       string
	recipes    []recipe
	folds      []fold
	overlapped []fold // folds that only run along long rows; see overlappedSoftmax
	updates    []update
	fusedOps   []fusedOp
}

var families = []family{arithmetic, elementary, piecewise, logisticFamily, eluFamily, swishFamily, geluFamily, rows}

// A recipe is the formula of an elementwise loop.
type recipe struct {
	name string // of the variable in package simd that the routines are bound to

	// formula describes the result in the comments of the generated declarations. It calls the
	// inputs x, g and a, and the parameters p0 to p3.
	formula string

	// body builds the result for one element, from the input x and the second input g, which is
	// usually the upstream gradient. It may also read input(inA) and the parameters.
	body func(f format, x, g *expr) *expr

	// sum says that the result is added to dst, which is then float64 for either input type.
	sum bool

	// cutOn lists the instruction sets on which the recipe is faster when it is split into passes
	// at its cuts. The others ignore the cuts, unless the recipe reads a table.
	cutOn []arch

	// safeBelow, if it is not 0, is a power of 2 such that the body needs none of its
	// guards for a smaller |x|. The routine then has a range check: see rangecheck.go.
	safeBelow float64
}

// build returns the format that the recipe computes in when its inputs are in
// format in, and the value that it stores in dst.
func (rc recipe) build(in format) (format, *expr) {
	if rc.sum {
		return double, input(dst).add(rc.body(double, input(inX), input(inG)))
	}
	return in, rc.body(in, input(inX), input(inG))
}
