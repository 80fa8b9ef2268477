package kernel

import "math"

// An operand says where a step finds a slice: in one of the Map's own, or in a
// block of scratch memory.
type operand int

const (
	inX operand = iota
	inGrad
	inFactor
	outDst
	inShared
	firstBlock
)

// A step is one call of a loop.
type step[T Float] struct {
	routines, uniform [pathCount]mapRoutine[T, T]
	dst, x, g, a      operand
	params            [maxParams]T
}

// A program is a Map for one dtype. Its steps run one after another over a block
// of elements, so what they hand on never leaves the cache. Only the last writes
// to the result, which may therefore be one of the inputs.
type program[T Float] struct {
	steps    []step[T]
	blocks   int // of scratch memory
	blockLen int
	reads    [firstBlock]bool
	heavy    bool
	zero     bool // the result is nil as a Term
}

const (
	// programBytes is how much of the L1 cache a program's blocks may fill.
	programBytes = 16 << 10

	minBlockBytes, maxBlockBytes = 512, 4 << 10
)

func compile[T Float](build func(Inputs) *Term) *program[T] {
	set := &termSet{double: isDouble[T](), known: map[recipe]*Term{}}
	input := func(o operand) *Term { return set.get(recipe{input: o}) }
	x := input(inX)
	result := build(Inputs{x, input(inGrad), input(inFactor), input(inShared)})

	p := &program[T]{zero: result == nil}
	switch {
	case p.zero:
		result = x.Const(0)
	case result.loop == nil:
		result = x.Step(Copy, nil, result)
	}
	order, uses := schedule(result)

	places := map[*Term]operand{}
	var free []operand
	place := func(t *Term) operand {
		switch {
		case t == nil:
			return inX
		case t.loop == nil:
			p.reads[t.input] = true
			return t.input
		}
		if uses[t]--; uses[t] == 0 {
			free = append(free, places[t])
		}
		return places[t]
	}
	for _, t := range order {
		// Freed last, g is where the result goes, which spares MendSin a copy.
		s := step[T]{dst: outDst, x: place(t.x), a: place(t.a), g: place(t.g)}
		if t != result {
			if len(free) == 0 {
				free = append(free, firstBlock+operand(p.blocks))
				p.blocks++
			}
			s.dst, free = free[len(free)-1], free[:len(free)-1]
		}
		places[t] = s.dst
		s.load(t)
		p.steps = append(p.steps, s)
		p.heavy = p.heavy || t.loop.heavy || len(p.steps) > 3
	}

	p.blockLen = chunkBytes / sizeOf[T]()
	if p.blocks > 0 {
		bytes := programBytes / p.blocks / minBlockBytes * minBlockBytes
		p.blockLen = min(max(bytes, minBlockBytes), maxBlockBytes) / sizeOf[T]()
	}
	return p
}

// load sets the step's code and parameters to those of t.
func (s *step[T]) load(t *Term) {
	s.routines = *routinesOf[T](t.loop)
	if t.portable {
		for path := range s.routines {
			s.routines[path] = s.routines[portable]
		}
	}
	if s.a == inShared {
		s.uniform = *routinesOf[T](t.loop.uniform)
	}
	for i, bits := range t.params {
		s.params[i] = T(math.Float64frombits(bits))
	}
}

// schedule lists the steps that result needs, each after its operands, and
// counts how often each is read.
func schedule(result *Term) (order []*Term, uses map[*Term]int) {
	uses = map[*Term]int{}
	var visit func(t *Term)
	visit = func(t *Term) {
		if t == nil || t.loop == nil {
			return
		}
		if uses[t]++; uses[t] == 1 {
			visit(t.x)
			visit(t.g)
			visit(t.a)
			order = append(order, t)
		}
	}
	visit(result)
	return order, uses
}
