package simd

import "math"

// This file is the portable Go of the folds and merges, one lane at a time.

func mergeMaxLane[T Float](into, from lane[T])   { *into.first = max(*into.first, *from.first) }
func mergeCountLane[T Float](into, from lane[T]) { *into.first += *from.first }
func mergeSumLane[T Float](into, from lane[T])   { into.add(0, from.pair(0)) }

func maxLane[T Float](l lane[T], _ *T, x, _ T) { *l.at(SlotMax) = max(*l.at(SlotMax), x) }

func (l lane[T]) exp(x T) T {
	if !isDouble[T]() {
		return T(exp32(float64(x)-l.get(SlotMax)) * lift32)
	}
	m, k := exp(twoSum(float64(x), -l.get(SlotMax)))
	return T(ldexp(m.hi*Lift[T](), k))
}

func expLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = l.exp(x)
	l.add(SlotSum, exact(float64(*dst)))
}

func expRestLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = l.exp(x)
	if x-*l.at(SlotMax) == 0 {
		*l.at(SlotTies)++
	} else {
		l.add(SlotSum, exact(float64(*dst)))
	}
}

func restLane[T Float](l lane[T], _ *T, x, g T) { expRestLane(l, &g, x, 0) }

func totalLane[T Float](l lane[T], _ *T, _, g T) { l.add(SlotWeight, exact(float64(g))) }

// stored returns the exponential that an earlier fold left in dst, without the lift.
func stored[T Float](dst *T) dd { return exact(float64(*dst) / Lift[T]()) }

func dotLane[T Float](l lane[T], dst *T, _, g T) {
	l.add(SlotWeight, stored(dst).mul(exact(float64(g))))
}

func entropyLane[T Float](l lane[T], _ *T, x, g T) {
	if g != 0 {
		l.add(SlotWeight, exact(float64(g)*(l.get(SlotMax)-float64(x)+l.get(SlotLog))))
	}
}

func (l lane[T]) denominator() dd {
	return twoSum(l.get(SlotSum)/Lift[T](), l.get(SlotTies)).plus(l.get(SlotSumLow) / Lift[T]())
}

func divideLane[T Float](l lane[T], _ *T, _, _ T) {
	d := l.denominator()
	l.setPair(SlotInverse, exact(1).div(d))
	l.setPair(SlotWeight, l.pair(SlotWeight).div(d))
}

func logLane[T Float](l lane[T], _ *T, _, _ T) {
	d := l.denominator()
	l.set(SlotLog, math.Log(d.hi)+d.lo/d.hi)
}

func shareLane[T Float](l lane[T], dst *T, _, _ T) { *dst = T(stored(dst).mul(l.pair(SlotWeight)).hi) }

func softmaxGradLane[T Float](l lane[T], dst *T, _, g T) {
	*dst = T(stored(dst).mul(l.pair(SlotInverse)).mul(l.pair(SlotWeight).neg().plus(float64(g))).hi)
}

func residualLane[T Float](l lane[T], dst *T, _, g T) {
	e, w := stored(dst), l.pair(SlotWeight)
	if math.Abs(w.hi) > 1 { // which would magnify the rounding of a subnormal e
		e, w = exact(float64(*dst)), dd{w.hi / Lift[T](), w.lo / Lift[T]()}
	}
	*dst = T(e.mul(w).neg().plus(float64(g)).hi * l.get(SlotScale))
}

func logShareLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = T((float64(x) - l.get(SlotMax) - l.get(SlotLog)) * l.get(SlotScale))
}

func spreadLane[T Float](l lane[T], dst *T, _, _ T) { *dst = *l.at(SlotScale) }
