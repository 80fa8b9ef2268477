package asmgen

// An arch is the back end for one instruction set. The rest of the package decides what a routine
// does and in which vector registers, and the arch writes the instructions. A method that takes a
// routine appends to that routine's text, unless its comment says otherwise.
type arch interface {
	archProperties
	archEntry
	archCounters
	archPointers
	archBranches
	archMemory
	archVectors

	// spread and transpose each write a whole routine that only moves elements. See moves.go.
	spread(r *routine)
	transpose(r *routine)
}

// archProperties describes an instruction set. Its methods write no instructions.
type archProperties interface {
	// name returns the name of the instruction set, such as "AVX2".
	name() string
	// vectorBytes returns the size of a vector register.
	vectorBytes() int
	// unroll returns how many vectors the main loop of a recipe should interleave, given the
	// length of the recipe's longest chain of dependent operations.
	unroll(depth int) int
	// registers lists the registers that the allocator may use for masks, or else for numbers.
	registers(mask bool) []reg
	// overwrites lists the arguments of op whose register can receive the result, if op's
	// instruction must overwrite an argument. It returns nil if any register will do.
	overwrites(op opcode) []int
	// lowered returns a rewriter that expands the operations that take several instructions.
	lowered() func(*expr) *expr
	// fileData returns the definition of the data that all the recipes in one file use.
	fileData() string
}

// archEntry starts and ends a routine.
type archEntry interface {
	// enter loads the pointers that the routine uses. It is called last, when those are known,
	// and its instructions are placed first.
	enter(r *routine)
	// beginMap starts the routine of a recipe. If storeBlock needs it, it loads the argument level,
	// a simd.CacheLevel that says which cache the tensor fits.
	beginMap(r *routine)
	// leave returns to the caller.
	leave(r *routine)
}

// A counter is one of the seven integer registers that loops may use.
type counter int

// remaining counts the elements that are left in a slice, or in a long row.
const remaining counter = 0

// archCounters does arithmetic on counters.
type archCounters interface {
	// argument loads a counter from the Go argument with the given name, such as "n+40(FP)".
	argument(r *routine, to counter, name string)
	// setCounter sets a counter to a constant.
	setCounter(r *routine, c counter, value int)
	// copyCounter sets one counter to another.
	copyCounter(r *routine, to, from counter)
	// countDown subtracts from a counter. If the result is positive, it jumps to the label
	// whilePositive, unless that is empty.
	countDown(r *routine, c counter, by int, whilePositive string)
	// takeChunk subtracts as many whole blocks from remaining as it can, up to most elements, and
	// sets the counter bytes to their size. block is a number of elements, and a power of 2.
	takeChunk(r *routine, bytes counter, block, most int)
}

// archPointers moves the pointers into the slices, and the cursor (see atCursor).
type archPointers interface {
	// movePointer adds a constant to the pointer of s.
	movePointer(r *routine, s slice, bytes int)
	// subtractCounter moves the pointer of s back by the number of bytes in c.
	subtractCounter(r *routine, s slice, c counter)
	// skipRemaining moves the pointers of r.data by the remaining elements: forward if sign is 1,
	// and back if it is −1.
	skipRemaining(r *routine, sign int)
	// setCursor loads the cursor from a Go argument.
	setCursor(r *routine, argument string)
	// setCursorToStack points the cursor at an offset that routine.reserve returned.
	setCursorToStack(r *routine, offset int)
	// setCursorToEntry points the cursor at entry c mod entries of the array that starts at that
	// offset on the stack. entries and entryBytes are powers of 2.
	setCursorToEntry(r *routine, offset int, c counter, entries, entryBytes int)
}

// archBranches jumps to labels.
type archBranches interface {
	// jump always jumps.
	jump(r *routine, label string)
	// jumpIfFewer jumps if remaining < elements.
	jumpIfFewer(r *routine, elements int, label string)
	// jumpUnlessFewer jumps if remaining ≥ elements.
	jumpUnlessFewer(r *routine, elements int, label string)
	// jumpIfMultiple jumps if c is a multiple of the given power of 2.
	jumpIfMultiple(r *routine, c counter, of int, label string)
	// jumpIfAny jumps if the mask holds in any lane. It may overwrite the mask.
	jumpIfAny(r *routine, mask reg, label string)
}

// archMemory loads and stores vectors. A place is a node whose slice and offset give an address.
type archMemory interface {
	// load reads a vector, and widens its elements if they are narrower than the lanes.
	load(r *routine, to reg, place *expr)
	// broadcast fills a register with a constant or a parameter.
	broadcast(r *routine, to reg, leaf *expr)
	// loadTableRows reads two neighbouring 32-bit offsets for each 128-bit segment of a vector.
	// It loads the table rows at those offsets into that segment of first and of second.
	loadTableRows(r *routine, first, second reg, offsets *expr)
	// store writes a vector.
	store(r *routine, from reg, place *expr)
	// storeFirst writes only the first lane of a vector.
	storeFirst(r *routine, from reg, place *expr)
	// storeBlock writes consecutive vectors to dst, with the stores and prefetches that suit the
	// cache level.
	storeBlock(r *routine, from []reg)
	// prefetch prefetches the given number of bytes at several addresses. Each address is the pointer
	// to x plus one of the distances. The code does nothing if the first distance is 0.
	prefetch(r *routine, distances []counter, bytes int)

	// beginPart prepares for loadPart and storePart, when less than a vector remains.
	beginPart(r *routine)
	// loadPart reads some or all of the remaining elements of s, and no memory past them.
	loadPart(r *routine, to reg, s slice)
	// storePart writes as many elements to dst as loadPart read. If more remain, it advances to
	// them and jumps to again.
	storePart(r *routine, from reg, again string)
}

// archVectors carries out the register allocator's decisions.
type archVectors interface {
	// compute does the operation of e on the registers args, and leaves the result in out.
	compute(r *routine, e *expr, out reg, args []reg)
	// move copies a vector register.
	move(r *routine, to, from reg)
	// spill saves a register on the stack. place counts vectors from the start of the frame.
	spill(r *routine, from reg, place int)
	// unspill loads a register that spill saved.
	unspill(r *routine, to reg, place int)
}
