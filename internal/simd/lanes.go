package simd

import (
	"math"
	"unsafe"
)

// This file is the portable Go of the folds and updates, one element at a time.

// A lane is the state of one row.
type lane[T Float] struct{ first *T }

func (l lane[T]) at(s Slot) *T          { return (*T)(unsafe.Add(unsafe.Pointer(l.first), s*SlotBytes)) }
func (l lane[T]) get(s Slot) float64    { return float64(*l.at(s)) }
func (l lane[T]) set(s Slot, v float64) { *l.at(s) = T(v) }
func (l lane[T]) pair(s Slot) dd        { return dd{hi: l.get(s), lo: l.get(s + 1)} }

func (l lane[T]) setPair(s Slot, v dd) {
	hi := float64(T(v.hi))
	l.set(s, hi)
	l.set(s+1, choose(hi-hi == 0, v.hi-hi+v.lo, 0))
}

func (l lane[T]) add(s Slot, v dd) { l.setPair(s, l.pair(s).add(v)) }

func maxLane[T Float](l lane[T], _ *T, x, _ T) { *l.at(SlotMax) = max(*l.at(SlotMax), x) }

func (l lane[T]) exp(x T) T {
	if !IsDouble[T]() {
		return T(exp32(float64(x)-l.get(SlotMax)) * lift32)
	}
	// The remainder is rounded to one number, of which the polynomial is a rising function.
	// Carrying its low part along, as exp does, could make the result fall where x rises.
	gap := twoSum(float64(x), -l.get(SlotMax))
	if gap.hi < -expLimit {
		return 0
	}
	k := math.RoundToEven(gap.hi * math.Log2E)
	r := (gap.hi - k*ln2Hi) + (gap.lo - k*(math.Ln2-ln2Hi))
	return T(ldexp((1+expm1Long(r))*Lift[T](), int(k)))
}

func expLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = l.exp(x)
	l.add(SlotSum, exact(float64(*dst)))
}

func beginLane[T Float](l lane[T], _ *T, _, _ T) {
	l.setPair(SlotSum, exact(Lift[T]()))
}

func beginRestLane[T Float](l lane[T], _ *T, _, _ T) {
	l.setPair(SlotSum, exact(0))
	l.set(SlotTies, 0)
}

func restLane[T Float](l lane[T], _ *T, x, _ T) {
	if x-*l.at(SlotMax) == 0 {
		*l.at(SlotTies)++
	} else {
		l.add(SlotSum, exact(float64(l.exp(x))))
	}
}

func dotLane[T Float](l lane[T], _ *T, p, g T) {
	l.add(SlotSum, exact(float64(p)*Lift[T]()))
	l.add(SlotWeight, exact(float64(p)).mul(exact(float64(g))))
	*l.at(SlotTermSizes) += max(p*g, -p*g)
	if float64(p) < choose[float64](IsDouble[T](), 0x1p-1022, 0x1p-126) {
		l.set(SlotLostGrad, max(l.get(SlotLostGrad), 1+math.Abs(float64(g))))
	}
}

func centredLane[T Float](l lane[T], dst *T, p, g T) {
	*dst = T(exact(float64(p)).mul(l.pair(SlotWeight).neg().plus(float64(g))).hi)
	*l.at(SlotPeak) = max(*l.at(SlotPeak), *dst, -*dst)
}

func totalLane[T Float](l lane[T], _ *T, _, g T) { l.add(SlotWeight, exact(float64(g))) }

// stored returns the exponential that an earlier fold left in dst, without the lift.
func stored[T Float](dst *T) dd { return exact(float64(*dst) / Lift[T]()) }

// unlifted returns two factors of the same, of which the first is not subnormal.
func unlifted[T Float](e T) (factor dd, unit float64) {
	if e < 1 {
		return exact(float64(e)), 1 / Lift[T]()
	}
	return stored(&e), 1
}

func expDotLane[T Float](l lane[T], dst *T, x, g T) {
	expLane(l, dst, x, g)
	if !math.IsInf(float64(x), -1) {
		e, unit := unlifted(*dst)
		l.add(SlotWeight, e.mul(exact(float64(g)*unit)))
	}
}

func expTotalLane[T Float](l lane[T], dst *T, x, g T) {
	expLane(l, dst, x, g)
	totalLane(l, dst, x, g)
}

// timesSurprise returns v·(Max − x + Log), which may be in range when Max − x is not.
func (l lane[T]) timesSurprise(v, x float64) float64 {
	top, log := l.get(SlotMax), l.get(SlotLog)
	if math.IsInf(top-x, 1) {
		return 2 * (v * (top/2 - x/2 + log))
	}
	return v * (top - x + log)
}

func entropyLane[T Float](l lane[T], _ *T, x, g T) {
	if g != 0 {
		l.add(SlotWeight, exact(l.timesSurprise(float64(g), float64(x))))
	}
}

// sumPlus returns Sum without the lift, plus a whole number.
func (l lane[T]) sumPlus(n float64) dd {
	return twoSum(l.get(SlotSum)/Lift[T](), n).plus(l.get(SlotSumLow) / Lift[T]())
}

func invertLane[T Float](l lane[T], _ *T, _, _ T) {
	l.setPair(SlotWeight, exact(1/Lift[T]()).div(l.sumPlus(-1)))
}

func divideLane[T Float](l lane[T], _ *T, _, _ T) {
	d := l.sumPlus(-1)
	l.setPair(SlotInverse, exact(1).div(d))
	l.setPair(SlotWeight, l.pair(SlotWeight).div(d))
}

func shareOutLane[T Float](l lane[T], _ *T, _, _ T) {
	each := exact(l.get(SlotScale)).div(l.sumPlus(-1))
	l.set(SlotLog, -l.pair(SlotWeight).mul(exact(1/Lift[T]())).mul(each).hi)
	l.setPair(SlotWeight, each)
}

func logLane[T Float](l lane[T], _ *T, _, _ T) {
	d := l.sumPlus(l.get(SlotTies))
	l.set(SlotLog, math.Log(d.hi)+d.lo/d.hi)
}

func normalizeLane[T Float](l lane[T], dst *T, _, g T) {
	*dst = T(exact(float64(g)).mul(l.pair(SlotWeight)).hi)
}

func shareLane[T Float](l lane[T], dst *T, _, _ T) { *dst = T(stored(dst).mul(l.pair(SlotWeight)).hi) }

func softmaxGradLane[T Float](l lane[T], dst *T, _, g T) {
	g = choose(*dst == 0, 0, g)
	e, unit := unlifted(*dst)
	*dst = T(e.mul(l.pair(SlotInverse)).mul(l.pair(SlotWeight).neg().plus(float64(g))).hi * unit)
}

func residualLane[T Float](l lane[T], dst *T, _, g T) {
	e, w := stored(dst), l.pair(SlotWeight)
	if math.Abs(w.hi) > 1 { // which would magnify the rounding of a subnormal e
		e, w = exact(float64(*dst)), dd{hi: w.hi / Lift[T](), lo: w.lo / Lift[T]()}
	}
	*dst = T(e.mul(w).neg().plus(float64(g)).hi * l.get(SlotScale))
}

func logShareLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = T(float64(x) - l.get(SlotMax) - l.get(SlotLog))
}

func scaledLogShareLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = T(l.timesSurprise(-l.get(SlotScale), float64(x)))
}

func spreadLane[T Float](l lane[T], dst *T, _, _ T) { *dst = *l.at(SlotScale) }
