package simd

import "math"

// A table approximates a function in float32 by a piecewise cubic. Its nodes are the multiples of
// 1/steps from first to last. Each node has a row with the four coefficients of a cubic in the
// distance from that node, constant term first. The coefficients are multiplied by lift32, so that
// the tiny values in a function's tail are not subnormal.
//
// For example, with steps = 128 and first = 0, the argument 0.1 is nearest to the node 13/128.
// The result is the cubic of row 13, evaluated at 0.1 − 13/128.
//
// internal/asmgen/fit.py writes the tables to gen_tables.go. The assembly of Softplus, LogSigmoid
// and the GELUs reads their rows directly. The methods below serve only the portable GELU.
type table struct {
	steps, first, last float64
	rows               *tableRows
}

// tableRows is 64 KiB, which is more than any table fills. The assembly masks a row's offset to
// 16 bits, so even the arbitrary offset that a NaN gives stays inside the array.
type tableRows = [1 << 12][4]float32

// Tables maps the name of each table's rows to the rows, for the tests that interpret a recipe.
var Tables = map[string][][4]float32{
	"geluRows": geluRows[:], "geluGradRows": geluGradRows[:], "geluTanhRows": geluTanhRows[:], "geluTanhGradRows": geluTanhGradRows[:],
	"softplusRows": softplusRows[:],
}

// at evaluates a table whose first node is 0, for a ≥ 0. Past the last node, where the function has
// underflowed in float32, it returns a zero with the function's sign.
func (t *table) at(a float64) float64 {
	if a > t.last {
		return 0 * t.at(t.last)
	}
	node := int(a*t.steps + 0.5)
	c, d := &t.rows[node], a-float64(node)/t.steps
	return (float64(c[0]) + d*(float64(c[1])+d*(float64(c[2])+d*float64(c[3])))) / lift32
}

// value is the fast form of a function y with y(x) − y(−x) = x, such as GELU. The table holds −y(−a).
func (t *table) value(x, _ float64, _ scalarParams) float64 {
	tail := t.at(math.Abs(x))
	return choose(x < 0, -tail, x-tail)
}

// slope is the fast form of that function's gradient. The table holds y′(−a), and y′(a) is 1 − y′(−a).
func (t *table) slope(x, g float64, _ scalarParams) float64 {
	left := t.at(math.Abs(x))
	return g * choose(x > 0, 1-left, left)
}
