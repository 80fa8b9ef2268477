package asmgen

import (
	"math"
	"slices"
)

// An opcode is one word of the vector vocabulary. Each gives the same bits on
// every instruction set, NaN payloads aside, so a recipe does too.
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
	opFMA    // a·b + c, rounded once
	opFNMA   // c − a·b, rounded once
	opMin    // see atMost
	opMax    // see atLeast
	opAnd    // a & b
	opAndNot // b &^ a
	opOr     // a | b
	opXor    // a ^ b
	opShl    // a's bits, shifted up by index places
	opShr    // a's bits, shifted down by index places
	opPick   // the lane of the constant a, of four float32, that the two lowest bits of b name
	opLess   // the mask a < b, false for NaN
	opLessEq // the mask a ≤ b, false for NaN
	opChoose // b where the mask a holds, else c
	opKeep   // b where the mask a holds, else 0
	opDrop   // 0 where the mask a holds, else b
	opStore  // writes a to one of the routine's slices
	opCut    // a; see cut
	opLookup // column index of the row of a table that is a bytes from its start

	// A row's lanes are merged with these two. Each takes every second unit of index bytes, from a
	// and then from b. Units below 16 bytes stay within their group of 16 bytes.
	opEvens
	opOdds

	// These two compare as integers, which leaves AMD's multipliers free. Each argument is 0, a power of 2 or +Inf.
	opMinPower
	opMaxPower

	opLeaveIfAny // jumps to guardedLabel if the mask a holds in any lane

	// A routine does an opLookup with these. Each works on groups of four lanes.
	opRow     // the row for lane index of the group
	opZipLow  // the first halves of a and b, interleaved in units of index bytes
	opZipHigh // the second halves
)

// An expr is a node of a recipe. A recipe that uses a node twice computes it
// once.
type expr struct {
	op     opcode
	args   []*expr
	slice  slice     // for opInput and opStore, and for an opParam from a row's state
	offset int       // in bytes, from that slice's pointer
	index  int       // for opParam, and the operations that mention it
	table  *table    // for opLookup and opRow
	num    float64   // for opConst; rounded to the routine's format
	four   [4]uint32 // for an opConst whose lanes differ: the bits that each group of four float32 holds
}

// A slice names the memory behind one of a routine's pointers.
type slice int

const (
	dst     slice = iota
	inX           // the activation's argument
	inG           // the incoming gradient
	inA           // a third input, or the states of rows that lie side by side
	inNext        // the rows after those in x, for a fold that looks ahead
	inRow         // the state of one long row, whose numbers serve every lane
	onStack       // places that the routine has reserved
	roving        // what passes hand on, or a mask
)

func input(s slice) *expr   { return &expr{op: opInput, slice: s} }
func param(i int) *expr     { return &expr{op: opParam, index: i} }
func num(v float64) *expr   { return &expr{op: opConst, num: v} }
func pow2(n int) *expr      { return num(math.Ldexp(1, n)) }
func signBit() *expr        { return num(math.Copysign(0, -1)) }
func (e *expr) fixed() bool { return e.op == opParam || e.op == opConst }
func (e *expr) mask() bool  { return e.op == opLess || e.op == opLessEq }

// set returns the store of v to the place that e reads.
func (e *expr) set(v *expr) *expr {
	return &expr{op: opStore, args: []*expr{v}, slice: e.slice, offset: e.offset}
}

func output(e *expr) *expr { return input(dst).set(e) }

func node(op opcode, args ...*expr) *expr { return &expr{op: op, args: args} }

func (e *expr) add(b *expr) *expr    { return node(opAdd, e, b) }
func (e *expr) sub(b *expr) *expr    { return node(opSub, e, b) }
func (e *expr) div(b *expr) *expr    { return node(opDiv, e, b) }
func (e *expr) sqrt() *expr          { return node(opSqrt, e) }
func (e *expr) less(b *expr) *expr   { return node(opLess, e, b) }
func (e *expr) lessEq(b *expr) *expr { return node(opLessEq, e, b) }
func (e *expr) neg() *expr           { return node(opXor, signBit(), e) }
func (e *expr) abs() *expr           { return node(opAndNot, signBit(), e) }
func (e *expr) negAbs() *expr        { return node(opOr, signBit(), e) }

func (e *expr) shl(n int) *expr { return &expr{op: opShl, args: []*expr{e}, index: n} }
func (e *expr) shr(n int) *expr { return &expr{op: opShr, args: []*expr{e}, index: n} }

func positive(x *expr) *expr { return num(0).less(x) }
func negative(x *expr) *expr { return x.less(num(0)) }
func finite(x *expr) *expr   { return x.abs().less(num(math.Inf(1))) }

// withSign returns e with the sign of b.
func (e *expr) withSign(b *expr) *expr {
	return node(opOr, e.abs(), node(opAnd, signBit(), b))
}

// atMost and atLeast bound e, and keep a NaN in it. x86 and NEON disagree on
// a NaN bound and on zeros of opposite sign, so a recipe must depend on neither.
func (e *expr) atMost(bound *expr) *expr  { return node(opMin, bound, e) }
func (e *expr) atLeast(bound *expr) *expr { return node(opMax, bound, e) }

// varies reports whether e is a constant whose lanes differ.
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

// order lists the nodes that the roots need, each after its arguments. The deepest
// argument goes first, which keeps few values alive at once. Stores come last, after
// every load.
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
