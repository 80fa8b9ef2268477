package asmgen

// A book is the routines that share their generated files.
type book struct {
	name       string
	recipes    []recipe
	folds      []fold
	overlapped []fold // for long rows only
	updates    []update
	sequences  []sequence
}

var books = []book{arithmetic, elementary, piecewise, logisticBook, eluBook, swishBook, geluBook, rows}

// A recipe is what one loop computes for each element. It has the name of a
// variable in package simd, whose comment says what the parameters are.
type recipe struct {
	name string
	body func(f format, x, g *expr) *expr
	sum  bool // the body is added to dst, which is float64 for either dtype

	// cutOn lists the instruction sets on which the body is faster in passes.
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
