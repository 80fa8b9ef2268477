package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A location says where an instruction finds a slice. After the views come the program's
// shared operands, and then its blocks of scratch memory.
type location int32

const (
	inX location = iota
	inSecond
	inThird
	outDst
	views // their number
)

// An instruction is one call of a loop or of a sum. For a sum, dst is the number of the total.
type instruction[T Float] struct {
	*code[T]
	dst, x, g, a location
	fetches      bool // it is the first to touch some view
}

// code is an operation for one dtype, which many instructions may share.
type code[T Float] struct {
	routines, uniform [simd.PathCount]simd.MapRoutine[T, T]
	params            [simd.MaxParams]T
	sums              *[simd.PathCount]simd.MapRoutine[float64, T] // in place of the others
}

// A program is a Map for one dtype. Its instructions run one after another over a block
// of elements, so what they hand on never leaves the cache. Only the last writes
// to the result, which may therefore be one of the inputs.
type program[T Float] struct {
	instructions []instruction[T]
	shared       []sharedOperand
	blocks       int // of scratch memory
	blockLen     int
	reads        [views]bool
	heavy        bool
	spreads      bool // some shared operand is spread

	// prelude makes the operands that come from shared inputs alone, once for each value and
	// not for each element. Its results stay in its blocks. It is nil if there are none.
	prelude *program[T]
}

// A sharedOperand is a shared input, or else a result of the prelude.
type sharedOperand struct {
	input  int
	result location // 0 for an input
	spread bool     // some instruction cannot take one value for a whole call
}

func (p *program[T]) firstBlock() location { return views + location(len(p.shared)) }

const (
	// programBytes is how much of the L1 cache a program's blocks may fill.
	programBytes = 16 << 10

	minBlockBytes, maxBlockBytes = 512, 4 << 10
)

func compile[T Float](m *Map) *program[T] {
	set := &termSet{double: simd.IsDouble[T](), known: map[termKey]*Term{}}
	in, roots := set.inputs(m.shared), make([]*Term, m.totals)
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
	set.known = nil // so that the collector may have the terms that nothing needs
	p := c.compile(roots)
	if c.result != nil {
		c.result.uses = 0 // the prelude may need it too, if it is a constant
	}

	var made []*Term
	for _, t := range c.operands {
		if !t.isInput() {
			made = append(made, t)
		}
	}
	if made != nil {
		prelude := compiler[T]{codes: c.codes, isPrelude: true}
		p.prelude = prelude.compile(made)
		p.prelude.blockLen = stripLen
	}
	for i, t := range c.operands {
		if !t.isInput() {
			p.shared[i].result = t.home
		}
	}
	return p
}

// A compiler turns terms into instructions.
type compiler[T Float] struct {
	codes     map[*operation]*code[T]
	isPrelude bool
	result    *Term // for dst; it may be nil

	order    []*Term // each after its inputs
	operands []*Term
}

// compile returns the program of some roots, which are totals or stay in their blocks, and then of the result.
func (c *compiler[T]) compile(roots []*Term) *program[T] {
	for _, t := range roots {
		c.schedule(t)
	}
	if t := c.result; t != nil {
		if t.uses > 0 || t.isInput() || t.on == onShared { // it is somewhere else already
			c.result = t.terms.get(operation{loop: simd.Copy}, nil, others{a: t}).forEachElement()
		}
		c.schedule(c.result)
	}

	p := &program[T]{shared: make([]sharedOperand, len(c.operands)), heavy: len(c.order) > 3}
	for i, t := range c.operands {
		t.uses, t.home, p.shared[i].input = 0, views+location(i), int(t.input-views)
	}
	var free []location
	read := func(t *Term, uniform bool) location {
		switch {
		case t == nil:
			return inX
		case c.isOperand(t):
			if !uniform {
				p.shared[t.home-views].spread, p.spreads = true, true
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
		// Freed last, g is where the result goes, which spares MendSin a copy.
		next.x, next.a, next.g = read(t.x, false), read(t.a, next.uniform[simd.Portable] != nil), read(t.g, false)
		next.fetches = p.reads != before || t == c.result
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
				free = append(free, p.firstBlock()+location(p.blocks))
				p.blocks++
			}
			next.dst, free = free[len(free)-1], free[:len(free)-1]
		}
		t.home, p.instructions = next.dst, append(p.instructions, next)
		p.heavy = p.heavy || t.loop.Heavy()
	}
	p.blockLen = chunkBytes / simd.SizeOf[T]()
	if len(p.instructions) > 1 {
		bytes := programBytes / max(p.blocks, 1) / minBlockBytes * minBlockBytes
		p.blockLen = min(max(bytes, minBlockBytes), maxBlockBytes) / simd.SizeOf[T]()
	}
	return p
}

// isOperand reports whether t comes from shared inputs, and is not for this program to compute.
func (c *compiler[T]) isOperand(t *Term) bool {
	return t.on == onShared && (t.isInput() || !c.isPrelude)
}

// schedule lists the terms that t needs, and counts their uses.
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
