package asmgen

// A family is the kernels that share their generated files.
type family struct {
	name     string
	formulas []formula
	folds    []fold
	merges   []merge
}

var families = []family{arithmetic, elementary, piecewise, logisticFamily, eluFamily, swishFamily, geluFamily, rows}

// A formula is what one loop computes for each element. It has the name of a
// variable in package kernel, whose comment says what the parameters are.
type formula struct {
	name string
	body func(f format, x, g *expr) *expr
	sum  bool // the body is added to dst, which is float64 for either dtype
}

// build returns the format that the formula computes in when its inputs are in
// format in, and the value that it stores in dst.
func (fm formula) build(in format) (format, *expr) {
	if fm.sum {
		return double, input(dst).add(fm.body(double, input(inX), input(inG)))
	}
	return in, fm.body(in, input(inX), input(inG))
}
