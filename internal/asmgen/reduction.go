package asmgen

import "math"

// A reduction is a sum or a maximum over the elements of a row, which is kept in the row's state.
type reduction struct {
	slot slot
	kind reductionKind

	// inFours lets a long row add four terms without compensation, and then add their sum with
	// compensation. That is faster, and costs up to 1 ULP if the terms are positive.
	inFours bool
}

// A reductionKind says how terms are combined.
type reductionKind int

// The last three kinds are compensated sums, which take two slots: the rounded sum, and the sum of
// all its rounding errors. The more is known of the terms, the fewer operations an addition takes.
const (
	largest     reductionKind = iota // the maximum
	plainSum                         // a sum without compensation, which is enough for a count or an estimate
	signedSum                        // of any terms; an infinite sum stays in the first slot
	positiveSum                      // of terms that are not negative
	boundedSum                       // of terms in [0, 2·2^lift); it starts from 2^lift, so no term has a larger exponent
)

// of returns value as a term of the reduction.
func (rd reduction) of(value *expr) term { return term{reduction: rd, value: value} }

// state returns the reads of the reduction's one or two slots. The other methods take and return a
// partial result in the same form: a list of one or two nodes.
func (rd reduction) state() []*expr {
	if rd.kind == largest || rd.kind == plainSum {
		return []*expr{rd.slot.get()}
	}
	return []*expr{rd.slot.get(), (rd.slot + 1).get()}
}

// add returns the partial result after one more term.
func (rd reduction) add(before []*expr, next term) []*expr {
	var s pair
	switch rd.kind {
	case largest, plainSum:
		return rd.merge([]*expr{next.value}, before)
	case signedSum:
		s = twoSum(before[0], next.value)
	case positiveSum:
		s = fastTwoSum(next.value.atLeast(before[0]), next.value.atMost(before[0]))
	case boundedSum:
		s = fastTwoSum(before[0], next.value)
	}
	if next.excess != nil {
		s.lo = s.lo.sub(next.excess)
	}
	return []*expr{s.hi, before[1].add(s.lo)}
}

// merge combines the partial results of two parts of a row. It is commutative.
func (rd reduction) merge(a, b []*expr) []*expr {
	switch rd.kind {
	case largest:
		return []*expr{a[0].atLeast(b[0])}
	case plainSum:
		return []*expr{a[0].add(b[0])}
	default:
		s := twoSum(a[0], b[0])
		return []*expr{s.hi, a[1].add(b[1]).add(s.lo)}
	}
}

// The rest of this file is for long rows. Each lane of a line has accumulators of its own, which
// are merged at the row's end.

// addFour is add for the four terms that a lane has in a group.
func (rd reduction) addFour(before []*expr, terms []term) []*expr {
	if rd.kind == largest || rd.kind == plainSum || rd.inFours {
		plain := (*expr).add
		if rd.kind == largest {
			plain = (*expr).atLeast
		}
		terms = []term{rd.of(plain(plain(terms[0].value, terms[1].value), plain(terms[2].value, terms[3].value)))}
	}
	for _, next := range terms {
		before = rd.add(before, next)
	}
	return before
}

// start returns the initial value of a lane's accumulators.
func (rd reduction) start(f format) []*expr {
	first := num(0)
	switch rd.kind {
	case largest:
		first = num(math.Inf(-1))
	case boundedSum:
		first = pow2(f.lift)
	}
	return []*expr{first, num(0)}[:len(rd.state())]
}

// maxAlong is the most elements of a long row that one call may be given. It bounds a boundedSum,
// which forMerging relies on.
const maxAlong = 1 << 13

// forMerging prepares a lane's accumulators for mergeLanes. Only a boundedSum changes. Its initial
// value is subtracted, and its high part is rounded to so coarse a unit that the high parts of all
// lanes add up exactly. mergeLanes then needs no compensation.
func (rd reduction) forMerging(f format, lane []*expr) []*expr {
	if rd.kind != boundedSum {
		return lane
	}
	rounder, sum := num(math.Ldexp(2*maxAlong, f.lift)), lane[0].sub(rd.start(f)[0])
	coarse := sum.add(rounder).sub(rounder)
	return []*expr{coarse, sum.sub(coarse).add(lane[1])}
}

// mergeLanes is merge for what forMerging returns.
func (rd reduction) mergeLanes(a, b []*expr) []*expr {
	if rd.kind != boundedSum {
		return rd.merge(a, b)
	}
	return []*expr{a[0].add(b[0]), a[1].add(b[1])}
}

// finish merges the result of a row's lanes into the row's state, and returns the new state. It
// renormalizes a compensated sum so that the low part stays small, because a very long row is
// folded in many calls.
func (rd reduction) finish(state, lanes []*expr) []*expr {
	all := rd.merge(state, lanes)
	switch rd.kind {
	case largest, plainSum:
		return all
	case signedSum:
		s := twoSum(all[0], keep(finite(all[0]), all[1]))
		return []*expr{s.hi, s.lo}
	default:
		s := fastTwoSum(all[0], all[1])
		return []*expr{s.hi, s.lo}
	}
}

// only returns the term where the mask holds, and 0 elsewhere. It leaves the term of a maximum
// alone, because seeing an element twice does not change a maximum.
func (t term) only(mask *expr) term {
	if t.kind == largest {
		return t
	}
	t.value = keep(mask, t.value)
	if t.excess != nil {
		t.excess = keep(mask, t.excess)
	}
	return t
}
