package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// A location says where an instruction finds a slice: in one of the Map's own, or in a
// block of scratch memory.
type location int32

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
	*code[T]
	dst, x, g, a location
}

// code is an operation for one dtype, which many instructions may share.
type code[T Float] struct {
	routines, uniform [simd.PathCount]simd.MapRoutine[T, T]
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
}

const (
	// programBytes is how much of the L1 cache a program's blocks may fill.
	programBytes = 16 << 10

	minBlockBytes, maxBlockBytes = 512, 4 << 10
)

func compile[T Float](build func(Inputs) *Term) *program[T] {
	set := &termSet{double: isDouble[T](), known: map[termKey]*Term{}}
	in := set.inputs()
	result := build(in)
	switch {
	case result == nil:
		result = in.X.Const(0)
	case result.loop == nil:
		result = in.X.with(simd.Copy, others{a: result})
	}
	set.known = nil // so that the collector may have the terms that nothing needs
	order := schedule(result)

	p := &program[T]{instructions: make([]instruction[T], len(order)), heavy: len(order) > 3}
	codes := map[*operation]*code[T]{}
	var free []location
	read := func(t *Term) location {
		switch {
		case t == nil:
			return inX
		case t.loop == nil:
			p.reads[t.input] = true
			return t.input
		}
		t.uses--
		if t.uses == 0 {
			free = append(free, t.home)
		}
		return t.home
	}
	for i, t := range order {
		if codes[t.operation] == nil {
			codes[t.operation] = codeOf[T](t.operation)
		}
		// Freed last, g is where the result goes, which spares MendSin a copy.
		next := instruction[T]{code: codes[t.operation], dst: outDst, x: read(t.x), a: read(t.a), g: read(t.g)}
		if t != result {
			if len(free) == 0 {
				free = append(free, firstBlock+location(p.blocks))
				p.blocks++
			}
			next.dst, free = free[len(free)-1], free[:len(free)-1]
		}
		t.home, p.instructions[i] = next.dst, next
		p.heavy = p.heavy || t.loop.Heavy()
	}

	p.blockLen = chunkBytes / sizeOf[T]()
	if p.blocks > 0 {
		bytes := programBytes / p.blocks / minBlockBytes * minBlockBytes
		p.blockLen = min(max(bytes, minBlockBytes), maxBlockBytes) / sizeOf[T]()
	}
	return p
}

func codeOf[T Float](op *operation) *code[T] {
	c := &code[T]{routines: *simd.RoutinesOf[T](op.loop)}
	if op.portable {
		for path := range c.routines {
			c.routines[path] = c.routines[simd.Portable]
		}
	}
	if uniform := op.loop.Uniform(); uniform != nil {
		c.uniform = *simd.RoutinesOf[T](uniform)
	}
	for i, bits := range op.params {
		c.params[i] = T(math.Float64frombits(bits))
	}
	return c
}

// schedule lists the terms that result needs, each after its inputs, and counts their uses.
func schedule(result *Term) (order []*Term) {
	var visit func(t *Term)
	visit = func(t *Term) {
		if t == nil || t.loop == nil {
			return
		}
		t.uses++
		if t.uses == 1 {
			visit(t.x)
			visit(t.g)
			visit(t.a)
			order = append(order, t)
		}
	}
	visit(result)
	return order
}
