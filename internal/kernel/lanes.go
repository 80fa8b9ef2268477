package kernel

import "math"

// This file is the portable Go of the folds and merges, one lane at a time.

func mergeMaxLane[T Float](into, from lane[T])   { *into.first = max(*into.first, *from.first) }
func mergeCountLane[T Float](into, from lane[T]) { *into.first += *from.first }
func mergeSumLane[T Float](into, from lane[T])   { into.add(0, from.pair(0)) }

func maxLane[T Float](l lane[T], _ *T, x, _ T) { *l.at(slotMax) = max(*l.at(slotMax), x) }

func (l lane[T]) exp(x T) T {
	if !isDouble[T]() {
		return T(exp32(float64(x)-l.get(slotMax)) * lift32)
	}
	m, k := exp(twoSum(float64(x), -l.get(slotMax)))
	return T(ldexp(m.hi*lift[T](), k))
}

func expLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = l.exp(x)
	l.add(slotSum, exact(float64(*dst)))
}

func expRestLane[T Float](l lane[T], dst *T, x, _ T) {
	if *dst = l.exp(x); x-*l.at(slotMax) == 0 {
		*l.at(slotTies)++
	} else {
		l.add(slotSum, exact(float64(*dst)))
	}
}

func restLane[T Float](l lane[T], _ *T, x, g T) { expRestLane(l, &g, x, 0) }

func totalLane[T Float](l lane[T], _ *T, _, g T) { l.add(slotWeight, exact(float64(g))) }

// stored returns the exponential that an earlier fold left in dst, without the lift.
func stored[T Float](dst *T) dd { return exact(float64(*dst) / lift[T]()) }

func dotLane[T Float](l lane[T], dst *T, _, g T) {
	l.add(slotWeight, stored(dst).mul(exact(float64(g))))
}

func entropyLane[T Float](l lane[T], _ *T, x, g T) {
	if g != 0 {
		l.add(slotWeight, exact(float64(g)*(l.get(slotMax)-float64(x)+l.get(slotLog))))
	}
}

func (l lane[T]) denominator() dd {
	return twoSum(l.get(slotSum)/lift[T](), l.get(slotTies)).plus(l.get(slotSumLow) / lift[T]())
}

func divideLane[T Float](l lane[T], _ *T, _, _ T) {
	d := l.denominator()
	l.setPair(slotInverse, exact(1).div(d))
	l.setPair(slotWeight, l.pair(slotWeight).div(d))
}

func logLane[T Float](l lane[T], _ *T, _, _ T) {
	d := l.denominator()
	l.set(slotLog, math.Log(d.hi)+d.lo/d.hi)
}

func shareLane[T Float](l lane[T], dst *T, _, _ T) { *dst = T(stored(dst).mul(l.pair(slotWeight)).hi) }

func softmaxGradLane[T Float](l lane[T], dst *T, _, g T) {
	*dst = T(stored(dst).mul(l.pair(slotInverse)).mul(l.pair(slotWeight).neg().plus(float64(g))).hi)
}

func residualLane[T Float](l lane[T], dst *T, _, g T) {
	e, w := stored(dst), l.pair(slotWeight)
	if math.Abs(w.hi) > 1 { // which would magnify the rounding of a subnormal e
		e, w = exact(float64(*dst)), dd{w.hi / lift[T](), w.lo / lift[T]()}
	}
	*dst = T(e.mul(w).neg().plus(float64(g)).hi * l.get(slotScale))
}

func logShareLane[T Float](l lane[T], dst *T, x, _ T) {
	*dst = T((float64(x) - l.get(slotMax) - l.get(slotLog)) * l.get(slotScale))
}

func spreadLane[T Float](l lane[T], dst *T, _, _ T) { *dst = *l.at(slotScale) }
