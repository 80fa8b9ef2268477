package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// This file compiles a Map's terms to a program. The compiler puts the terms in topological order,
// emits an instruction for each, and assigns temps to the intermediate results as if they were registers.
//
// For example, take |x/(b·b)| + x, where b is a broadcast input. The term b·b depends on no element,
// so it is hoisted into a program of its own, which runs on the values of b and not on every element.
// Each program has its own temps:
//
//	hoisted:  temp 0 = Mul(b, b)          the main program reads this as its operand 0
//	main:     temp 0 = Div(x, operand 0)
//	          temp 0 = Abs(temp 0)        a temp is free again after its last read
//	          dst    = Add(temp 0, x)

// A location says where an instruction reads or writes. The four views are numbered first, then the
// program's operands, and then its temps.
type location int32

const (
	inX location = iota
	inSecond
	inThird
	outDst
	views // the number of views

	firstOperand = views
)

// An instruction is one call of a simd loop or sum. The inputs x, g and a are those of a
// [simd.MapRoutine]. For a sum, dst is not a location but the index of the total.
type instruction[T Float] struct {
	*code[T]
	dst, x, g, a location
	mayMissCache bool // it is the first to read some view, or it writes the result
}

// code holds the routines and parameters of an operation, for one dtype. Equal operations use one code.
type code[T Float] struct {
	routines, uniform [simd.PathCount]simd.MapRoutine[T, T] // for each path; uniform takes a as a scalar, and may be nil
	params            [simd.MaxParams]T
	sums              *[simd.PathCount]simd.MapRoutine[float64, T] // set only for a sum, which has no other routines
}

// A program is a Map compiled for one dtype. All its instructions run on one block of elements before
// the next block starts, so intermediate results stay in the L1 cache. Only the last instruction
// writes to the result, so the result may alias an input.
type program[T Float] struct {
	instructions []instruction[T]
	broadcast    []operand
	temps        int         // the number of temps
	blockLen     int         // the most elements in a block, and so the length of a temp
	reads        [views]bool // which views some instruction reads
	heavy        bool        // arithmetic and not memory limits its speed, so threads pay off sooner
	needsStrips  bool        // needsStrip is set for some operand

	// hoisted computes the terms that depend on broadcast inputs alone, and leaves them in its
	// temps. It is nil if there are no such terms.
	hoisted *program[T]
}

// An operand is a broadcast value that a program reads: a broadcast input, or a result of the hoisted program.
type operand struct {
	input      int      // the index of the broadcast input, if result is 0
	result     location // the hoisted program's temp that holds it; 0 for an input
	needsStrip bool     // some instruction cannot take it as a scalar, so even a uniform value must be written out
}

// firstTemp returns the location of the first temp.
func (p *program[T]) firstTemp() location { return firstOperand + location(len(p.broadcast)) }

const (
	// programBytes is how much of the L1 cache a program's temps should fill together.
	programBytes = 16 << 10

	// These bound one block. A shorter block spends too much of its time on calls, and a longer
	// one leaves too little of the L1 cache for the inputs and the result.
	minBlockBytes, maxBlockBytes = 512, 4 << 10

	// A program of more than maxLightTerms terms counts as heavy, even if each of its loops is light.
	maxLightTerms = 3
)

// compile builds the terms of m for the dtype T, and compiles the main program and the hoisted one.
func compile[T Float](m *Map) *program[T] {
	set := &termSet{double: simd.IsDouble[T](), known: map[termKey]*Term{}}
	in, roots := set.inputs(m.broadcast), make([]*Term, m.totals)
	for i := range roots {
		roots[i] = m.total(in, i)
	}
	c := compiler[T]{codes: map[*operation]*code[T]{}}
	if m.each != nil {
		c.result = m.each(in)
		if c.result == nil {
			c.result = in.X.Const(0)
		}
	}
	set.known = nil // Let the garbage collector free the terms that nothing uses.
	p := c.compile(roots)
	if c.result != nil {
		// No instruction reads the result, so its use was never counted off. Reset it, because a
		// constant result may also be a term of the hoisted program.
		c.result.uses = 0
	}

	// The operands that are not inputs are the terms to hoist.
	var toHoist []*Term
	for _, t := range c.operands {
		if !t.isInput() {
			toHoist = append(toHoist, t)
		}
	}
	if toHoist != nil {
		hoisted := compiler[T]{codes: c.codes, isHoisted: true}
		p.hoisted = hoisted.compile(toHoist)
		p.hoisted.blockLen = stripLen
	}
	for i, t := range c.operands {
		if !t.isInput() {
			p.broadcast[i].result = t.home
		}
	}
	return p
}

// A compiler turns terms into instructions.
type compiler[T Float] struct {
	codes     map[*operation]*code[T]
	isHoisted bool  // it compiles the hoisted program
	result    *Term // the term to write to dst; nil if there is none

	order    []*Term // the terms to compute, in topological order
	operands []*Term // the broadcast terms that the program reads and does not compute
}

// compile returns a program that computes the roots, and then c.result. In a main program the roots
// are the totals. In a hoisted program they are the terms to leave in temps.
func (c *compiler[T]) compile(roots []*Term) *program[T] {
	for _, t := range roots {
		c.schedule(t)
	}
	if t := c.result; t != nil {
		// The last instruction must write dst. If t is an input, is hoisted, or was already computed
		// for a total, then that instruction is a copy.
		if t.uses > 0 || t.isInput() || t.on == onBroadcast {
			c.result = t.terms.get(operation{loop: simd.Copy}, nil, others{a: t}).forEachElement()
		}
		c.schedule(c.result)
	}

	p := &program[T]{broadcast: make([]operand, len(c.operands)), heavy: len(c.order) > maxLightTerms}
	for i, t := range c.operands {
		t.uses, t.home, p.broadcast[i].input = 0, firstOperand+location(i), int(t.input-firstOperand)
	}
	var free []location
	// read returns t's location for one use, and frees t's temp after the last use. uniform says
	// that the instruction can take t as a scalar. An input that a loop ignores points at X.
	read := func(t *Term, uniform bool) location {
		switch {
		case t == nil:
			return inX
		case c.isOperand(t):
			if !uniform {
				p.broadcast[t.home-firstOperand].needsStrip, p.needsStrips = true, true
			}
			return t.home
		case t.isInput():
			p.reads[t.input] = true
			return t.input
		}
		t.uses--
		if t.uses == 0 {
			free = append(free, t.home)
		}
		return t.home
	}
	p.instructions = make([]instruction[T], 0, len(c.order))
	for _, t := range c.order {
		next := instruction[T]{code: c.codeOf(t.operation), dst: outDst}
		before := p.reads
		// g is read last, so if its temp is freed, this instruction writes to that temp. simd.MendSin
		// and simd.MendCos, which mostly copy g to their dst, can then skip the copy.
		next.x, next.a, next.g = read(t.x, false), read(t.a, next.uniform[simd.Portable] != nil), read(t.g, false)
		next.mayMissCache = p.reads != before || t == c.result
		if t.sum != nil {
			for i, total := range roots {
				if total == t {
					next.dst = location(i)
					p.instructions = append(p.instructions, next)
				}
			}
			continue
		}
		if t != c.result {
			if len(free) == 0 {
				free = append(free, p.firstTemp()+location(p.temps))
				p.temps++
			}
			next.dst, free = free[len(free)-1], free[:len(free)-1]
		}
		t.home, p.instructions = next.dst, append(p.instructions, next)
		p.heavy = p.heavy || t.loop.Heavy()
	}
	// A single instruction has no intermediate results to keep in the cache, so its blocks can be long.
	p.blockLen = chunkBytes / simd.SizeOf[T]()
	if len(p.instructions) > 1 {
		bytes := programBytes / max(p.temps, 1) / minBlockBytes * minBlockBytes
		p.blockLen = min(max(bytes, minBlockBytes), maxBlockBytes) / simd.SizeOf[T]()
	}
	return p
}

// isOperand reports whether t is a broadcast term that this program reads and does not compute.
func (c *compiler[T]) isOperand(t *Term) bool {
	return t.on == onBroadcast && (t.isInput() || !c.isHoisted)
}

// schedule counts one use of t. On the first use it appends t to c.operands, or to c.order after
// the terms that t depends on.
func (c *compiler[T]) schedule(t *Term) {
	if t == nil || t.isInput() && t.on == onElements {
		return
	}
	t.uses++
	switch {
	case t.uses > 1:
	case c.isOperand(t):
		c.operands = append(c.operands, t)
	default:
		c.schedule(t.x)
		c.schedule(t.g)
		c.schedule(t.a)
		c.order = append(c.order, t)
	}
}

// codeOf returns the code for an operation, and creates it on first use.
func (c *compiler[T]) codeOf(op *operation) *code[T] {
	if c.codes[op] != nil {
		return c.codes[op]
	}
	made := new(code[T])
	c.codes[op] = made
	if op.sum != nil {
		made.sums = simd.SumsOf[T](op.sum)
		return made
	}
	made.routines = *simd.RoutinesOf[T](op.loop)
	if op.portable {
		for path := range made.routines {
			made.routines[path] = made.routines[simd.Portable]
		}
	}
	if uniform := op.loop.Uniform(); uniform != nil {
		made.uniform = *simd.RoutinesOf[T](uniform)
	}
	for i, bits := range op.params {
		made.params[i] = T(math.Float64frombits(bits))
	}
	return made
}
