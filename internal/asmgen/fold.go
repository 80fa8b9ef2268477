package asmgen

// A fold runs along the rows of a tile. Each lane has a state of a few numbers,
// which the fold's stores may change. Lanes never mix, so the order of a sum is
// the same for any width of vector.
type fold struct {
	name string
	body func(f format, x, g *expr) (stores []*expr)
}

// A merge combines the states of the lanes of each group, in pairs that are half
// a group apart, then a quarter, and so on. Every lane gets the result, so
// combine must be commutative.
type merge struct {
	name    string
	slots   int // neighbours that make up one value
	combine func(a, b []*expr) []*expr
}

const (
	// groupBytes is the width of a group of lanes, on every instruction set.
	groupBytes = 256

	// foldCopies is how many vectors of the widest kind make a group.
	foldCopies = 4

	// slotBytes is the distance between a lane's numbers. The extra cache line
	// keeps them out of one set of the cache.
	slotBytes = 16*groupBytes + 64
)

// A slot is one number of a lane's state.
type slot int

func (s slot) get() *expr { return &expr{op: opInput, slice: inA, offset: int(s) * slotBytes} }

func (s slot) set(e *expr) *expr {
	return &expr{op: opStore, args: []*expr{e}, slice: inA, offset: int(s) * slotBytes}
}

func output(e *expr) *expr { return &expr{op: opStore, args: []*expr{e}, slice: dst} }

const (
	foldSignature = "dst, x, grad, a *T, rows, steps, width, skip int"
	foldArgBytes  = 64
)

// foldLoops emits the skeleton under all folds and merges. Each row has its own
// width bytes of state, takes steps times width bytes of data, and then skips some.
func (r *routine) foldLoops(copies, blockBytes int) {
	const rowsLeft, stepsLeft, bytesLeft, width, skip counter = 0, 1, 2, 3, 4
	a := r.arch
	a.argument(r, rowsLeft, "rows+32(FP)")
	a.argument(r, width, "width+48(FP)")
	a.argument(r, skip, "skip+56(FP)")
	r.pin()

	r.label("row")
	a.argument(r, stepsLeft, "steps+40(FP)")
	r.label("step")
	a.copyCounter(r, bytesLeft, width)
	r.label("block")
	newBody(r, copies).emit()
	for _, s := range r.slices() {
		a.movePointer(r, s, blockBytes)
	}
	a.countDown(r, bytesLeft, blockBytes, "block")
	a.subtractCounter(r, inA, width)
	a.countDown(r, stepsLeft, 1, "step")
	for _, s := range r.slices() {
		if s == inA {
			a.addCounter(r, s, width)
		} else {
			a.addCounter(r, s, skip)
		}
	}
	a.countDown(r, rowsLeft, 1, "row")
	a.leave(r)
}

// build returns the stores of the merge of one group.
func (m merge) build(f format, vectorBytes int) (stores []*expr) {
	each := func(part func(s slot) *expr) (value []*expr) {
		for s := 0; s < m.slots; s++ {
			value = append(value, part(slot(s)))
		}
		return value
	}
	at := func(e *expr, vector int) *expr {
		e.offset += vector * vectorBytes
		return e
	}
	vectors := make([][]*expr, groupBytes/vectorBytes)
	for i := range vectors {
		vectors[i] = each(func(s slot) *expr { return at(s.get(), i) })
	}
	for half := len(vectors) / 2; half > 0; half /= 2 {
		for i := 0; i < half; i++ {
			vectors[i] = m.combine(vectors[i], vectors[i+half])
		}
	}
	all := vectors[0]
	for bytes := vectorBytes / 2; bytes >= f.bytes(); bytes /= 2 {
		all = m.combine(all, each(func(s slot) *expr { return &expr{op: opSwap, args: []*expr{all[s]}, index: bytes} }))
	}
	for i := range vectors {
		stores = append(stores, each(func(s slot) *expr { return at(s.set(all[s]), i) })...)
	}
	return stores
}
