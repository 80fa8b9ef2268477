package asmgen

import (
	"math"
	"math/big"
	"slices"
)

// A Lane is what a recipe reads and writes for one element.
type Lane struct {
	Dst, X, G, A float64
	Params       []float64
	State        [slots]float64 // of a fold
}

// Interpret returns a function that computes one element of the named recipe or
// fold, for inputs of the given size in bits. It shares nothing with the back ends.
func Interpret(name string, bits int) func(*Lane) {
	in := single
	if bits == 64 {
		in = double
	}
	for _, fam := range families {
		if i := slices.IndexFunc(fam.recipes, func(rc recipe) bool { return rc.name == name }); i >= 0 {
			f, result := fam.recipes[i].build(in)
			return f.interpreter(order(output(result)), false)
		}
		if i := slices.IndexFunc(fam.folds, func(fd fold) bool { return fd.name == name }); i >= 0 {
			return in.interpreter(order(fam.folds[i].body(in, input(inX), input(inG))...), true)
		}
	}
	panic("asmgen: no recipe is named " + name)
}

func (f format) interpreter(nodes []*expr, hasState bool) func(*Lane) {
	return func(l *Lane) {
		place := func(e *expr) *float64 {
			if e.slice == inA && hasState {
				return &l.State[e.offset/slotBytes]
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
			default:
				values[e] = f.apply(e, args[0], args[1], args[2])
			}
		}
	}
}

// apply defines the vocabulary on the bits of one lane. Float32 arithmetic by
// way of float64 is correctly rounded, except for the fused operations.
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

func (f format) fma(x, y, z float64) float64 {
	sum := math.FMA(x, y, z)
	if f.bits == 64 || sum == 0 || math.IsNaN(sum) || math.IsInf(sum, 0) {
		return sum
	}
	const exact = 600 // bits, enough for any float32 product and sum
	rounded, _ := new(big.Float).SetPrec(exact).Add(big.NewFloat(x*y), big.NewFloat(z)).Float32()
	return float64(rounded)
}
