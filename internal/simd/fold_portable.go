package simd

import (
	"math"
	"unsafe"
)

// This file has the portable code of the folds and updates. foldMax implements FoldMax for one
// element, and so on. fold.go says what each computes, and defines the slots, the lift, e and D.

// A rowState gives access to the slots of one row. It points to the row's first slot.
type rowState[T Float] struct{ first *T }

func (row rowState[T]) at(s Slot) *T          { return (*T)(unsafe.Add(unsafe.Pointer(row.first), s*SlotBytes)) }
func (row rowState[T]) get(s Slot) float64    { return float64(*row.at(s)) }
func (row rowState[T]) set(s Slot, v float64) { *row.at(s) = T(v) }
func (row rowState[T]) pair(s Slot) dd        { return dd{hi: row.get(s), lo: row.get(s + 1)} }

// setPair stores v in slot s and the next: v rounded to T, and then the remainder. The remainder of
// an infinity or a NaN is stored as 0.
func (row rowState[T]) setPair(s Slot, v dd) {
	hi := float64(T(v.hi))
	row.set(s, hi)
	row.set(s+1, choose(hi-hi == 0, v.hi-hi+v.lo, 0))
}

// add adds v to the compensated sum in slot s and the next.
func (row rowState[T]) add(s Slot, v dd) { row.setPair(s, row.pair(s).add(v)) }

func foldMax[T Float](row rowState[T], _ *T, x, _ T) { *row.at(SlotMax) = max(*row.at(SlotMax), x) }

// exp returns e, which is lift·exp(x − Max).
func (row rowState[T]) exp(x T) T {
	if !IsDouble[T]() {
		return T(exp32(float64(x)-row.get(SlotMax)) * lift32)
	}
	// The reduced argument r is rounded to one float64, in which the polynomial is monotonic. Carrying
	// r's low part along, as the function exp does, could give a larger x a smaller result.
	gap := twoSum(float64(x), -row.get(SlotMax))
	if gap.hi < -expLimit {
		return 0
	}
	k := math.RoundToEven(gap.hi * math.Log2E)
	r := (gap.hi - k*ln2Hi) + (gap.lo - k*(math.Ln2-ln2Hi))
	return T(ldexp((1+expm1Poly(r))*Lift[T](), int(k)))
}

func foldExp[T Float](row rowState[T], dst *T, x, _ T) {
	*dst = row.exp(x)
	row.add(SlotSum, exact(float64(*dst)))
}

func updateBegin[T Float](row rowState[T], _ *T, _, _ T) {
	row.setPair(SlotSum, exact(Lift[T]()))
}

func updateBeginRest[T Float](row rowState[T], _ *T, _, _ T) {
	row.setPair(SlotSum, exact(0))
	row.set(SlotTies, 0)
}

func foldRest[T Float](row rowState[T], _ *T, x, _ T) {
	if x-*row.at(SlotMax) == 0 {
		*row.at(SlotTies)++
	} else {
		row.add(SlotSum, exact(float64(row.exp(x))))
	}
}

func foldDot[T Float](row rowState[T], _ *T, p, g T) {
	row.add(SlotSum, exact(float64(p)*Lift[T]()))
	row.add(SlotWeight, exact(float64(p)).mul(exact(float64(g))))
	*row.at(SlotTermSizes) += max(p*g, -p*g)
	if float64(p) < choose[float64](IsDouble[T](), 0x1p-1022, 0x1p-126) {
		row.set(SlotLostGrad, max(row.get(SlotLostGrad), 1+math.Abs(float64(g))))
	}
}

func foldCentred[T Float](row rowState[T], dst *T, p, g T) {
	*dst = T(exact(float64(p)).mul(row.pair(SlotWeight).neg().plus(float64(g))).hi)
	*row.at(SlotPeak) = max(*row.at(SlotPeak), *dst, -*dst)
}

func foldTotal[T Float](row rowState[T], _ *T, _, g T) { row.add(SlotWeight, exact(float64(g))) }

// withoutLift returns e/lift, for the exponential e that an earlier fold left in dst.
func withoutLift[T Float](dst *T) dd { return exact(float64(*dst) / Lift[T]()) }

// factorsWithoutLift returns e/lift as the product factor·unit. The quotient itself may be subnormal,
// and a large gradient would magnify its rounding error. So a small e keeps its lift in factor, and the
// caller applies unit to something else.
func factorsWithoutLift[T Float](e T) (factor dd, unit float64) {
	if e < 1 {
		return exact(float64(e)), 1 / Lift[T]()
	}
	return withoutLift(&e), 1
}

func foldExpDot[T Float](row rowState[T], dst *T, x, g T) {
	foldExp(row, dst, x, g)
	if !math.IsInf(float64(x), -1) {
		e, unit := factorsWithoutLift(*dst)
		row.add(SlotWeight, e.mul(exact(float64(g)*unit)))
	}
}

func foldExpTotal[T Float](row rowState[T], dst *T, x, g T) {
	foldExp(row, dst, x, g)
	foldTotal(row, dst, x, g)
}

// timesNegLogProb returns v·(−log p) for the element x, which is v·(Max − x + Log). That product may be
// finite although Max − x overflows, in which case it is computed from halves.
func (row rowState[T]) timesNegLogProb(v, x float64) float64 {
	rowMax, log := row.get(SlotMax), row.get(SlotLog)
	if math.IsInf(rowMax-x, 1) {
		return 2 * (v * (rowMax/2 - x/2 + log))
	}
	return v * (rowMax - x + log)
}

func foldEntropy[T Float](row rowState[T], _ *T, x, g T) {
	if g != 0 {
		row.add(SlotWeight, exact(row.timesNegLogProb(float64(g), float64(x))))
	}
}

// sumPlus returns Sum/lift + n, for an integer n. With n = −1 it removes the sum's starting value,
// and so returns D.
func (row rowState[T]) sumPlus(n float64) dd {
	return twoSum(row.get(SlotSum)/Lift[T](), n).plus(row.get(SlotSumLow) / Lift[T]())
}

func updateInvert[T Float](row rowState[T], _ *T, _, _ T) {
	row.setPair(SlotWeight, exact(1/Lift[T]()).div(row.sumPlus(-1)))
}

func updateDivide[T Float](row rowState[T], _ *T, _, _ T) {
	d := row.sumPlus(-1)
	row.setPair(SlotInverse, exact(1).div(d))
	row.setPair(SlotWeight, row.pair(SlotWeight).div(d))
}

func updateShareOut[T Float](row rowState[T], _ *T, _, _ T) {
	each := exact(row.get(SlotScale)).div(row.sumPlus(-1))
	row.set(SlotLog, -row.pair(SlotWeight).mul(exact(1/Lift[T]())).mul(each).hi)
	row.setPair(SlotWeight, each)
}

func updateLog[T Float](row rowState[T], _ *T, _, _ T) {
	d := row.sumPlus(row.get(SlotTies))
	row.set(SlotLog, math.Log(d.hi)+d.lo/d.hi)
}

func foldNormalize[T Float](row rowState[T], dst *T, _, g T) {
	*dst = T(exact(float64(g)).mul(row.pair(SlotWeight)).hi)
}

func foldShare[T Float](row rowState[T], dst *T, _, _ T) {
	*dst = T(withoutLift(dst).mul(row.pair(SlotWeight)).hi)
}

func foldSoftmaxGrad[T Float](row rowState[T], dst *T, _, g T) {
	g = choose(*dst == 0, 0, g)
	e, unit := factorsWithoutLift(*dst)
	*dst = T(e.mul(row.pair(SlotInverse)).mul(row.pair(SlotWeight).neg().plus(float64(g))).hi * unit)
}

func foldResidual[T Float](row rowState[T], dst *T, _, g T) {
	e, w := withoutLift(dst), row.pair(SlotWeight)
	if math.Abs(w.hi) > 1 { // A large w would magnify the rounding of a subnormal e/lift, so divide w instead.
		e, w = exact(float64(*dst)), dd{hi: w.hi / Lift[T](), lo: w.lo / Lift[T]()}
	}
	*dst = T(e.mul(w).neg().plus(float64(g)).hi * row.get(SlotScale))
}

func foldLogShare[T Float](row rowState[T], dst *T, x, _ T) {
	*dst = T(float64(x) - row.get(SlotMax) - row.get(SlotLog))
}

func foldScaledLogShare[T Float](row rowState[T], dst *T, x, _ T) {
	*dst = T(row.timesNegLogProb(-row.get(SlotScale), float64(x)))
}

func foldSpread[T Float](row rowState[T], dst *T, _, _ T) { *dst = *row.at(SlotScale) }
