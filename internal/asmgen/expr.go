package asmgen

import (
	"math"
	"slices"
)

// An opcode is a vector operation. Each gives the same bits on every instruction set, apart from
// NaN payloads, so a recipe does too. In the comments, a, b and c are the node's arguments, and
// index is its field of that name.
type opcode int

const (
	opInput opcode = iota // a vector of one of the routine's slices
	opParam               // one of the routine's parameters, in every lane
	opConst               // a constant, in every lane
	opAdd
	opSub
	opMul
	opDiv
	opSqrt
	opFMA     // a·b + c, rounded once
	opFNMA    // c − a·b, rounded once
	opMin     // see atMost
	opMax     // see atLeast
	opAnd     // a & b
	opAndNot  // b &^ a
	opOr      // a | b
	opXor     // a ^ b
	opShl     // a's bits, shifted up by index places
	opShr     // a's bits, shifted down by index places
	opPermute // entry b&3 of a, which is a constant of four float32
	opLess    // the mask a < b, false for NaN
	opLessEq  // the mask a ≤ b, false for NaN
	opChoose  // b where the mask a holds, else c
	opKeep    // b where the mask a holds, else 0
	opDrop    // 0 where the mask a holds, else b
	opStore   // writes a to one of the routine's slices
	opCut     // a; see cut
	opLookup  // coefficient number index of the table row at byte offset a

	// opEvens and opOdds divide a and b into units of index bytes. They take the even or the odd
	// units, first from a and then from b. Units smaller than 16 bytes stay within their 128-bit
	// segment of the vector. mergeWithin uses them.
	opEvens
	opOdds

	// opMinPower and opMaxPower are the minimum and maximum of arguments that are each 0, a power
	// of 2 or +Inf. They compare the bits as integers, because AMD's cores would run the
	// floating-point instructions on their multipliers, which are busy.
	opMinPower
	opMaxPower

	opGuardIfAny // jumps to guardedLabel if the mask a holds in any lane

	// withTableRowLoads expands an opLookup into these operations. Each works within every 128-bit
	// segment of a vector, which has four lanes.
	opTableRow // the table row whose offset is in lane index of the segment
	opZipLow   // the first halves of a and b, interleaved in units of index bytes
	opZipHigh  // the second halves
)

// An expr is a node of an expression graph. A node that is used twice is computed once.
type expr struct {
	op     opcode
	args   []*expr
	slice  slice     // for opInput and opStore, and for an opParam from a row's state
	offset int       // in bytes, from that slice's pointer
	index  int       // for opParam, and the operations that mention it
	table  *table    // for opLookup and opTableRow
	num    float64   // for opConst; rounded to the routine's format
	four   [4]uint32 // for an opConst that is not one number: the bits of each 128-bit segment
}

// A slice names the memory behind one of a routine's pointers.
type slice int

const (
	dst      slice = iota // the result
	inX                   // the activation's argument
	inG                   // a second input, usually the upstream gradient
	inA                   // a third input, or the states of rows that lie side by side
	inNext                // the rows after those in x, for a fold that looks ahead
	inRow                 // the state of one long row, whose numbers serve every lane
	onStack               // places that the routine has reserved
	atCursor              // memory behind the cursor, a spare pointer for stack buffers and lastLine's mask
)

// These functions make the leaves of a graph. signBit is −0, whose only set bit is the sign.
func input(s slice) *expr { return &expr{op: opInput, slice: s} }
func param(i int) *expr   { return &expr{op: opParam, index: i} }
func num(v float64) *expr { return &expr{op: opConst, num: v} }
func pow2(n int) *expr    { return num(math.Ldexp(1, n)) }
func signBit() *expr      { return num(math.Copysign(0, -1)) }

// invariantLeaf reports whether e is a constant or a parameter.
func (e *expr) invariantLeaf() bool { return e.op == opParam || e.op == opConst }

// mask reports whether e's value is a mask, and not a number.
func (e *expr) mask() bool { return e.op == opLess || e.op == opLessEq }

// set returns the store of v to the place that e reads.
func (e *expr) set(v *expr) *expr {
	return &expr{op: opStore, args: []*expr{v}, slice: e.slice, offset: e.offset}
}

// output returns the store of e to dst.
func output(e *expr) *expr { return input(dst).set(e) }

// node returns the operation op on the arguments.
func node(op opcode, args ...*expr) *expr { return &expr{op: op, args: args} }

// These methods build arithmetic and comparisons. neg, abs and negAbs (−|e|) change only the sign
// bit.
func (e *expr) add(b *expr) *expr    { return node(opAdd, e, b) }
func (e *expr) sub(b *expr) *expr    { return node(opSub, e, b) }
func (e *expr) div(b *expr) *expr    { return node(opDiv, e, b) }
func (e *expr) sqrt() *expr          { return node(opSqrt, e) }
func (e *expr) less(b *expr) *expr   { return node(opLess, e, b) }
func (e *expr) lessEq(b *expr) *expr { return node(opLessEq, e, b) }
func (e *expr) neg() *expr           { return node(opXor, signBit(), e) }
func (e *expr) abs() *expr           { return node(opAndNot, signBit(), e) }
func (e *expr) negAbs() *expr        { return node(opOr, signBit(), e) }

// shl and shr shift the bits of each lane as an unsigned integer.
func (e *expr) shl(n int) *expr { return &expr{op: opShl, args: []*expr{e}, index: n} }
func (e *expr) shr(n int) *expr { return &expr{op: opShr, args: []*expr{e}, index: n} }

// positive, negative and finite return masks, none of which holds for NaN.
func positive(x *expr) *expr { return num(0).less(x) }
func negative(x *expr) *expr { return x.less(num(0)) }
func finite(x *expr) *expr   { return x.abs().less(num(math.Inf(1))) }

// withSign returns e with the sign of b.
func (e *expr) withSign(b *expr) *expr {
	return node(opOr, e.abs(), node(opAnd, signBit(), b))
}

// atMost and atLeast return the minimum and the maximum of e and a bound. If e is NaN, so is the
// result. x86 and NEON disagree on a NaN bound and on zeros of opposite sign, so a recipe must
// depend on neither.
func (e *expr) atMost(bound *expr) *expr  { return node(opMin, bound, e) }
func (e *expr) atLeast(bound *expr) *expr { return node(opMax, bound, e) }

// varies reports whether e is a constant that is given as four lanes, and not as one number.
func (e *expr) varies() bool { return e.four != [4]uint32{} }

func (e *expr) isOne() bool { return e.op == opConst && e.num == 1 }

// mul returns e·b, and leaves out a product with the constant 1.
func (e *expr) mul(b *expr) *expr {
	if b.isOne() {
		return e
	}
	return node(opMul, e, b)
}

// fma returns a·b + c, rounded once.
func fma(a, b, c *expr) *expr { return node(opFMA, a, b, c) }

// fnma returns c − a·b, rounded once.
func fnma(a, b, c *expr) *expr {
	if b.isOne() {
		return c.sub(a)
	}
	return node(opFNMA, a, b, c)
}

// choose returns a where the mask holds, and b elsewhere. A nil mask never holds.
func choose(mask, a, b *expr) *expr {
	if mask == nil || a == b {
		return b
	}
	return node(opChoose, mask, a, b)
}

// keep returns a where the mask holds, and 0 elsewhere.
func keep(mask, a *expr) *expr { return node(opKeep, mask, a) }

// drop returns 0 where the mask holds, and a elsewhere. A nil mask never holds.
func drop(mask, a *expr) *expr {
	if mask == nil {
		return a
	}
	return node(opDrop, mask, a)
}

// poly evaluates c[0] + c[1]·x + c[2]·x² + … by Horner's rule.
func poly(x *expr, c []float64) *expr {
	if len(c) == 1 {
		return num(c[0])
	}
	return fma(poly(x, c[1:]), x, num(c[0]))
}

// depths remembers the length of the longest chain of operations that ends in each node.
type depths map[*expr]int

// of returns the depth of e, which is 1 for a leaf.
func (d depths) of(e *expr) int {
	if d[e] == 0 {
		deepest := 0
		for _, a := range e.args {
			deepest = max(deepest, d.of(a))
		}
		d[e] = deepest + 1
	}
	return d[e]
}

// order returns the nodes that the roots depend on, in topological order. The deepest argument of
// each node goes first, which keeps few values live at once. Stores come after every load, because
// an output may alias an input.
func order(roots ...*expr) []*expr {
	depth := depths{}.of
	var list, stores []*expr
	seen := map[*expr]bool{}
	var visit func(*expr)
	visit = func(e *expr) {
		if seen[e] {
			return
		}
		seen[e] = true
		args := slices.Clone(e.args)
		slices.SortStableFunc(args, func(a, b *expr) int { return depth(b) - depth(a) })
		for _, a := range args {
			visit(a)
		}
		if e.op == opStore {
			stores = append(stores, e)
		} else {
			list = append(list, e)
		}
	}
	for _, root := range roots {
		visit(root)
	}
	return append(list, stores...)
}
