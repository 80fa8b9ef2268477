package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A location says where an instruction finds a slice: in one of the Map's own, or in a
// block of scratch memory.
type location int

const (
	inX location = iota
	inSecond
	inThird
	outDst
	inShared
	firstBlock
)

// An instruction is one call of a loop.
type instruction[T Float] struct {
	routines, uniform [simd.PathCount]simd.MapRoutine[T, T]
	dst, x, g, a      location
	params            [simd.MaxParams]T
}

// A program is a Map for one dtype. Its instructions run one after another over a block
// of elements, so what they hand on never leaves the cache. Only the last writes
// to the result, which may therefore be one of the inputs.
type program[T Float] struct {
	instructions []instruction[T]
	blocks       int // of scratch memory
	blockLen     int
	reads        [firstBlock]bool
	heavy        bool
	zero         bool // the result is nil as a Term
}

const (
	// programBytes is how much of the L1 cache a program's blocks may fill.
	programBytes = 16 << 10

	minBlockBytes, maxBlockBytes = 512, 4 << 10
)

func compile[T Float](build func(Inputs) *Term) *program[T] {
	set := &termSet{double: isDouble[T](), known: map[termKey]*Term{}}
	input := func(o location) *Term { return set.get(termKey{input: o}) }
	x := input(inX)
	result := build(Inputs{X: x, Second: input(inSecond), Third: input(inThird), Shared: input(inShared)})

	p := &program[T]{zero: result == nil}
	switch {
	case p.zero:
		result = x.Const(0)
	case result.loop == nil:
		result = x.with(simd.Copy, others{a: result})
	}
	order, uses := schedule(result)

	places := map[*Term]location{}
	var free []location
	place := func(t *Term) location {
		switch {
		case t == nil:
			return inX
		case t.loop == nil:
			p.reads[t.input] = true
			return t.input
		}
		uses[t]--
		if uses[t] == 0 {
			free = append(free, places[t])
		}
		return places[t]
	}
	for _, t := range order {
		// Freed last, g is where the result goes, which spares MendSin a copy.
		s := instruction[T]{dst: outDst, x: place(t.x), a: place(t.a), g: place(t.g)}
		if t != result {
			if len(free) == 0 {
				free = append(free, firstBlock+location(p.blocks))
				p.blocks++
			}
			s.dst, free = free[len(free)-1], free[:len(free)-1]
		}
		places[t] = s.dst
		s.load(t)
		p.instructions = append(p.instructions, s)
		p.heavy = p.heavy || t.loop.Heavy() || len(p.instructions) > 3
	}

	p.blockLen = chunkBytes / sizeOf[T]()
	if p.blocks > 0 {
		bytes := programBytes / p.blocks / minBlockBytes * minBlockBytes
		p.blockLen = min(max(bytes, minBlockBytes), maxBlockBytes) / sizeOf[T]()
	}
	return p
}

// load sets the instruction's code and parameters to those of t.
func (s *instruction[T]) load(t *Term) {
	s.routines = *simd.RoutinesOf[T](t.loop)
	if t.portable {
		for path := range s.routines {
			s.routines[path] = s.routines[simd.Portable]
		}
	}
	if s.a == inShared {
		s.uniform = *simd.RoutinesOf[T](t.loop.Uniform())
	}
	for i, bits := range t.params {
		s.params[i] = T(math.Float64frombits(bits))
	}
}

// schedule lists the instructions that result needs, each after its operands, and
// counts how often each is read.
func schedule(result *Term) (order []*Term, uses map[*Term]int) {
	uses = map[*Term]int{}
	var visit func(t *Term)
	visit = func(t *Term) {
		if t == nil || t.loop == nil {
			return
		}
		uses[t]++
		if uses[t] == 1 {
			visit(t.x)
			visit(t.g)
			visit(t.a)
			order = append(order, t)
		}
	}
	visit(result)
	return order, uses
}
