package asmgen

import "math"

// A total is a number of a row's state that its elements add to.
type total struct {
	slot slot
	kind totalKind

	// inFours lets a long row add four terms plainly before each compensated addition.
	// That costs up to 1 ULP of a sum of positive terms.
	inFours bool
}

type totalKind int

// A sum takes two slots: the rounded sum, and the sum of all its rounding errors.
const (
	largest     totalKind = iota // the maximum
	count                        // a plain sum, which is exact for whole numbers
	signedSum                    // of any terms; an infinite sum stays in the first slot
	positiveSum                  // of terms that are not negative
	boundedSum                   // of terms from 0 to less than twice the lift, which starts from no less than the lift
)

func (t total) of(value *expr) term { return term{total: t, value: value} }

func (t total) state() []*expr {
	if t.kind == largest || t.kind == count {
		return []*expr{t.slot.get()}
	}
	return []*expr{t.slot.get(), (t.slot + 1).get()}
}

// add returns the total after one more term.
func (t total) add(before []*expr, next term) []*expr {
	var s pair
	switch t.kind {
	case largest, count:
		return t.merge([]*expr{next.value}, before)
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

// merge returns the total of two parts of a row. It is commutative.
func (t total) merge(a, b []*expr) []*expr {
	switch t.kind {
	case largest:
		return []*expr{a[0].atLeast(b[0])}
	case count:
		return []*expr{a[0].add(b[0])}
	default:
		s := twoSum(a[0], b[0])
		return []*expr{s.hi, a[1].add(b[1]).add(s.lo)}
	}
}

// The rest of this file is for a long row, which has laneBytes of lanes on every
// instruction set. Each lane has totals of its own, which are merged at the row's end.

// addFour is add for the four terms that a lane has in a group.
func (t total) addFour(before []*expr, terms []term) []*expr {
	if t.kind == largest || t.kind == count || t.inFours {
		plain := (*expr).add
		if t.kind == largest {
			plain = (*expr).atLeast
		}
		terms = []term{t.of(plain(plain(terms[0].value, terms[1].value), plain(terms[2].value, terms[3].value)))}
	}
	for _, next := range terms {
		before = t.add(before, next)
	}
	return before
}

// start returns what a lane starts from.
func (t total) start(f format) []*expr {
	first := num(0)
	switch t.kind {
	case largest:
		first = num(math.Inf(-1))
	case boundedSum:
		first = pow2(f.lift)
	}
	return []*expr{first, num(0)}[:len(t.state())]
}

// maxAlong is the most elements of a long row that a routine may be given at a time.
const maxAlong = 1 << 13

// forMerging returns the total of a lane's terms alone. That of a bounded sum has a high part so
// coarse that the lanes' add up without error.
func (t total) forMerging(f format, lane []*expr) []*expr {
	if t.kind != boundedSum {
		return lane
	}
	rounder, sum := num(math.Ldexp(2*maxAlong, f.lift)), lane[0].sub(t.start(f)[0])
	coarse := sum.add(rounder).sub(rounder)
	return []*expr{coarse, sum.sub(coarse).add(lane[1])}
}

// mergeLanes is merge for what forMerging returns.
func (t total) mergeLanes(a, b []*expr) []*expr {
	if t.kind != boundedSum {
		return t.merge(a, b)
	}
	return []*expr{a[0].add(b[0]), a[1].add(b[1])}
}

// finish returns the row's state, given the one before and the total of its lanes. It
// keeps the errors' sum small, since a very long row comes here many times.
func (t total) finish(state, lanes []*expr) []*expr {
	all := t.merge(state, lanes)
	switch t.kind {
	case largest, count:
		return all
	case signedSum:
		s := twoSum(all[0], keep(finite(all[0]), all[1]))
		return []*expr{s.hi, s.lo}
	default:
		s := fastTwoSum(all[0], all[1])
		return []*expr{s.hi, s.lo}
	}
}

// only returns the term where the mask holds, and one that changes nothing elsewhere.
func (t term) only(mask *expr) term {
	if t.kind == largest { // which may see an element twice
		return t
	}
	t.value = keep(mask, t.value)
	if t.excess != nil {
		t.excess = keep(mask, t.excess)
	}
	return t
}
