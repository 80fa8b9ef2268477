package asmgen

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

// A Lane is what a recipe reads and writes for one element.
type Lane struct {
	Dst, X, G, A float64
	Params       []float64
	Tables       map[string][][4]float32 // keyed by the name of the rows' variable in package simd
}

// A State holds the slots of one row.
type State [slots]float64

func formatOf(bits int) format {
	if bits == 64 {
		return double
	}
	return single
}

// Interpret returns a function that computes one element of the named recipe, for inputs of the
// given size in bits. It uses neither the scheduler nor a back end, so it can check both. It panics
// if no recipe has the name.
func Interpret(name string, bits int) func(*Lane) {
	for _, fam := range families {
		if i := slices.IndexFunc(fam.recipes, func(rc recipe) bool { return rc.name == name }); i >= 0 {
			f, result := fam.recipes[i].build(formatOf(bits))
			nodes := order(output(result))
			return func(l *Lane) { f.run(nodes, l, nil) }
		}
	}
	panic("asmgen: no recipe is named " + name)
}

// InterpretFold returns a function that runs a fold or an update on one whole row. routine is a
// name and a direction, such as "FoldMax.along" or "FoldMax.across". The direction decides the
// order in which the row is summed.
func InterpretFold(routine string, bits int) func(row []Lane, state *State) {
	f := formatOf(bits)
	name, direction, _ := strings.Cut(routine, ".")
	inOrder := func(stores []*expr) func([]Lane, *State) {
		nodes := order(stores...)
		return func(row []Lane, state *State) {
			for i := range row {
				f.run(nodes, &row[i], state)
			}
		}
	}
	if i := slices.IndexFunc(rows.updates, func(u update) bool { return u.name == name }); i >= 0 {
		return inOrder(rows.updates[i].body(f))
	}
	e := rows.folds[slices.IndexFunc(rows.folds, func(fd fold) bool { return fd.name == name })].body(f, input(inX), input(inG))
	if direction == "across" {
		return inOrder(e.inOrder())
	}
	return func(row []Lane, state *State) { f.runAlong(e, row, state) }
}

// runAlong computes each element's terms, and then reduces them in the same order as an
// alongRoutine.
func (f format) runAlong(e effect, row []Lane, state *State) {
	nodes, each := order(e.roots()...), make([]effect, len(row))
	for i := range row {
		values := f.run(nodes, &row[i], state)
		each[i] = e.rewritten(rewriter(func(e *expr) *expr { return num(f.decode(values[e])) }))
		if e.out != nil {
			row[i].Dst = each[i].out.num
		}
	}
	width := lineBytes / f.bytes()
	var stores []*expr
	for n, t := range e.terms {
		lanes := make([][]*expr, width)
		for lane := range lanes {
			at := func(line int) term { return each[line*width+lane].terms[n] }
			sum, line := t.start(f), 0
			if part := len(row) % width; part > 0 {
				last := each[len(row)-width+lane].terms[n]
				sum = t.add(sum, last.only(positive(num(float64(lane+1+part-width)))))
			}
			for ; (line+4)*width <= len(row); line += 4 {
				sum = t.addFour(sum, []term{at(line), at(line + 1), at(line + 2), at(line + 3)})
			}
			for ; (line+1)*width <= len(row); line++ {
				sum = t.add(sum, at(line))
			}
			lanes[lane] = t.forMerging(f, sum)
		}
		stores = append(stores, setAll(t.state(), t.finish(t.state(), t.mergeAll(lanes)))...)
	}
	f.run(order(stores...), new(Lane), state)
}

// run evaluates the nodes for one element, and returns the bits of each. state is nil for a recipe.
func (f format) run(nodes []*expr, l *Lane, state *State) map[*expr]uint64 {
	place := func(e *expr) *float64 {
		if e.slice == inA && state != nil {
			return &state[e.offset/slotBytes]
		}
		return [...]*float64{dst: &l.Dst, inX: &l.X, inG: &l.G, inA: &l.A}[e.slice]
	}
	values := make(map[*expr]uint64, len(nodes))
	for _, e := range nodes {
		var args [3]uint64
		for i, arg := range e.args {
			args[i] = values[arg]
		}
		switch e.op {
		case opInput:
			values[e] = f.encode(*place(e))
		case opParam:
			values[e] = f.encode(l.Params[e.index])
		case opConst:
			values[e] = f.encode(e.num)
		case opStore:
			*place(e) = f.decode(args[0])
		case opLookup:
			values[e] = f.encode(float64(l.Tables[e.table.symbol][args[0]>>rowShift][e.index]))
		case opPermute:
			values[e] = uint64(e.args[0].four[args[1]%4])
		case opCut:
			values[e] = args[0]
		default:
			values[e] = f.apply(e, args[0], args[1], args[2])
		}
	}
	return values
}

// apply defines each arithmetic operation, on the bits of one lane. Float32 arithmetic is done in
// float64 and rounded again, which gives the correctly rounded result except for fused operations.
func (f format) apply(e *expr, a, b, c uint64) uint64 {
	x, y, z := f.decode(a), f.decode(b), f.decode(c)
	when := func(holds bool, yes, no uint64) uint64 {
		if holds {
			return yes
		}
		return no
	}
	switch e.op {
	case opAdd:
		return f.encode(x + y)
	case opSub:
		return f.encode(x - y)
	case opMul:
		return f.encode(x * y)
	case opDiv:
		return f.encode(x / y)
	case opSqrt:
		return f.encode(math.Sqrt(x))
	case opFMA:
		return f.encode(f.fma(x, y, z))
	case opFNMA:
		return f.encode(f.fma(-x, y, z))
	case opMin:
		return when(x < y, a, b)
	case opMax:
		return when(x > y, a, b)
	case opMinPower:
		return min(a, b)
	case opMaxPower:
		return max(a, b)
	case opAnd:
		return a & b
	case opAndNot:
		return b &^ a
	case opOr:
		return a | b
	case opXor:
		return a ^ b
	case opShl:
		return a << e.index & (math.MaxUint64 >> (64 - f.bits))
	case opShr:
		return a >> e.index
	case opLess:
		return when(x < y, 1, 0)
	case opLessEq:
		return when(x <= y, 1, 0)
	case opChoose:
		return when(a != 0, b, c)
	case opKeep:
		return when(a != 0, b, 0)
	case opDrop:
		return when(a != 0, 0, b)
	default:
		panic("asmgen: not an operation")
	}
}

// fma returns x·y + z, rounded once to the format.
func (f format) fma(x, y, z float64) float64 {
	sum := math.FMA(x, y, z)
	if f.bits == 64 || sum == 0 || math.IsNaN(sum) || math.IsInf(sum, 0) {
		return sum
	}
	const exact = 600 // bits, enough for any float32 product and sum
	rounded, _ := new(big.Float).SetPrec(exact).Add(big.NewFloat(x*y), big.NewFloat(z)).Float32()
	return float64(rounded)
}
