package asmgen

import (
	"fmt"
	"regexp"
	"strings"
)

// This file writes the Go side of the generated code: declarations and constants, with their comments.

// A declaration is what the Go declarations of one kind of routine have in common.
type declaration struct {
	params   string // the parameter list, with T for the element type
	argBytes int    // the size of the parameters

	// doc follows the first sentence of the comment. Its %s stands for the routine's formula.
	doc string
}

const (
	mapParams    = "dst, x, grad, a, params *T, n int, level CacheLevel"
	acrossParams = "dst, x, grad, a *T, length, width int, ahead Ahead"
	seeSlots     = "\n\nThe rows' states are at a. See [SlotMax] for the notation."
)

// The kinds of routine. The code that loads an argument names its offset, which go vet checks
// against these parameters.
var (
	mapDecl    = declaration{params: mapParams, argBytes: 49, doc: "For each i < n:\n\n\tdst[i] = %s"}
	fusedDecl  = declaration{params: mapParams, argBytes: 49, doc: "For each i < n, with Σ over all n elements:\n\n\tdst[i] = %s"}
	sumDecl    = declaration{params: "dst *float64, x, grad, a, params *T, n int, level CacheLevel", argBytes: 49, doc: "For each i < n, in float64:\n\n\tdst[i] += %s"}
	selectDecl = declaration{params: "dst, x *T, grad *byte, a, params *T, n int, level CacheLevel", argBytes: 49, doc: "n elements must be a multiple of GroupBytes. For each i < n:\n\n\tdst[i] = %s"}

	updateDecl = declaration{params: acrossParams, argBytes: 72, doc: "The rows take up width bytes of each slot. For each row:\n\n\t%s" + seeSlots}
	acrossDecl = declaration{params: acrossParams, argBytes: 72, doc: "The rows lie side by side, and a row's length elements are width bytes apart.\nFor each element i of each row:\n\n\t%s" + seeSlots}
	alongDecl  = declaration{params: "dst, x, grad, a, fresh *T, rows, length int, ahead Ahead, next *T", argBytes: 88, doc: "The rows lie one after another. For each element i of each row:\n\n\t%s" + seeSlots}

	spreadDecl    = declaration{params: "dst, src []T, run int", argBytes: 56, doc: "It may write up to SpreadSlack elements too many. For each i < len(src) and j < run:\n\n\tdst[i·run + j] = %s"}
	transposeDecl = declaration{params: "dst, src *T, dstPitch, srcPitch, dstStride, srcStride, blocks int", argBytes: 56, doc: "A pitch is the bytes from one row to the next, and a stride from one block to the next.\nIn each square block of 16-byte rows:\n\n\t%s"}
	tallDecl      = declaration{params: "dst, src *T, dstPitch, srcPitch int, inner, outer sweep", argBytes: 80, doc: "A block of src has 16-byte rows, and is twice as tall as it is wide. In each block of the sweeps:\n\n\t%s"}
)

var (
	elementName   = regexp.MustCompile(`\b(dst|x|g|a|next)\b(\[?)`)
	parameterName = regexp.MustCompile(`\bp(\d)\b`)
)

// spellOut rewrites a formula in terms of a routine's parameters, with one assignment on each line.
// For example, "x·p0 + g" becomes "x[i]·params[0] + grad[i]".
func spellOut(formula string) string {
	formula = elementName.ReplaceAllStringFunc(formula, func(name string) string {
		return pick(strings.HasSuffix(name, "["), name, pick(name == "g", "grad", name)+"[i]")
	})
	return strings.ReplaceAll(parameterName.ReplaceAllString(formula, "params[$1]"), "; ", "\n\t")
}

// source returns the Go declaration of r, a routine of the variable with the given name.
func (d declaration) source(r *routine, name, formula string) string {
	dtype := fmt.Sprint("float", r.in.bits)
	doc := fmt.Sprintf("%s is the %s routine of %s for %s.\n", r.symbol, r.arch.name(), name, dtype) + fmt.Sprintf(d.doc, spellOut(formula))
	return fmt.Sprintf("\n// %s\n//\n//go:noescape\nfunc %s(%s)\n", strings.ReplaceAll(doc, "\n", "\n// "), r.symbol, strings.ReplaceAll(d.params, "T", dtype))
}

// constantsSource is the start of gen_constants.go, as a format for goConstants.
const constantsSource = `package simd

// The sizes that folds work in.
const (
	lineBytes = %d // the size of a line: the part of a long row that is accumulated side by side, on every instruction set
	GroupBytes = %d // the bytes of a long row that one iteration of a fold's main loop takes
	SlotBytes = %d // the distance between two slots of one row's state
	MaxAlong = %d // the most elements of a long row that one call may be given
)

// The lift of each dtype: the factor that keeps an exponential from being subnormal.
const lift32, lift64 = 0x1p%d, 0x1p%d

// The slots of a row's state. The comments of the generated routines call SlotMax just Max, and so
// on. A slot that has a low part stands for the sum of both parts. They also use these names:
//
//   - lift is the dtype's [Lift].
//   - e(x) is lift·exp(x − Max), times a factor between 0.7 and 1.42 that is the same for a whole
//     row. The factor is exactly 1 in FoldExpDot and FoldExpTotal.
//   - D is Sum/lift − 1, which is the softmax's denominator if Sum started from lift.
const (
`

// goConstants returns the source of gen_constants.go, which has the constants on which the Go code
// of package simd must agree with the assembly.
func goConstants() string {
	var b strings.Builder
	fmt.Fprintf(&b, header+constantsSource, lineBytes, groupBytes, slotBytes, maxAlong, single.lift, double.lift)
	for i, s := range slotDocs {
		fmt.Fprintf(&b, "Slot%s Slot = %d // %s\n", s.name, i, s.holds)
	}
	fmt.Fprintf(&b, "Slots = %d // the number of slots\n)\n", slots)
	polynomial := func(name, equation string, coefficients []float64) {
		fmt.Fprintf(&b, "\n// %s has the coefficients of P in %s, lowest first.\nvar %[1]s = [...]float64{\n", name, equation)
		for _, c := range coefficients {
			fmt.Fprintf(&b, "%v,\n", c)
		}
		b.WriteString("}\n")
	}
	polynomial("expPoly64", "exp(r) − 1 = r + r²·P(r)", expPoly64)
	polynomial("sinPoly64", "sin r = r + r³·P(r²)", sinPoly64)
	polynomial("cosPoly64", "cos r = 1 + r²·P(r²)", cosPoly64)
	return b.String()
}
