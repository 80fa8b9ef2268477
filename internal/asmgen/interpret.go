package asmgen

import (
	"math"
	"math/big"
	"slices"
)

// Interpret returns a function that computes one element of the named formula
// for inputs of the given size in bits. It shares nothing with the back ends.
// The elements of dst, x, g and a come in that order.
func Interpret(name string, bits int) func(elements [4]float64, params []float64) float64 {
	in := single
	if bits == 64 {
		in = double
	}
	f, result := formulas[slices.IndexFunc(formulas, func(fm formula) bool { return fm.name == name })].build(in)
	nodes := order(result)
	return func(elements [4]float64, params []float64) float64 {
		lane := make(map[*expr]uint64, len(nodes))
		for _, e := range nodes {
			switch e.op {
			case opInput:
				lane[e] = f.encode(elements[e.slice])
			case opParam:
				lane[e] = f.encode(params[e.index])
			case opConst:
				lane[e] = f.encode(e.num)
			default:
				var args [3]uint64
				for i, arg := range e.args {
					args[i] = lane[arg]
				}
				lane[e] = f.apply(e.op, args[0], args[1], args[2])
			}
		}
		return f.decode(lane[result])
	}
}

// apply defines the vocabulary on the bits of one lane. Float32 arithmetic by
// way of float64 is correctly rounded, except for the fused operations.
func (f format) apply(op opcode, a, b, c uint64) uint64 {
	x, y, z := f.decode(a), f.decode(b), f.decode(c)
	when := func(holds bool, yes, no uint64) uint64 {
		if holds {
			return yes
		}
		return no
	}
	switch op {
	case opAdd:
		return f.encode(x + y)
	case opSub:
		return f.encode(x - y)
	case opMul:
		return f.encode(x * y)
	case opDiv:
		return f.encode(x / y)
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
	case opPow2:
		return a << f.mantissa & (math.MaxUint64 >> (64 - f.bits))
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
