package asmgen

// This file lays out the state of a row, and lists the reductions that accumulate into it.

// The slots of a row's state, which slotDocs describes. A blank entry holds the low part of the
// pair that starts in the slot before it. Comments call slotMax just Max, and so on.
const (
	slotMax slot = iota
	slotSum
	_
	slotTies
	slotWeight
	_
	slotInverse
	_
	slotLog
	slotScale
	slotShift
	slotRounder
	slotFloor
	slotNextMax
	slotLastMax
	slotLostGrad
	slotTermSizes
	slotPeak
	slots
)

// slotDocs names and describes the slots, in the same order, for gen_constants.go.
var slotDocs = [slots]struct{ name, holds string }{
	{name: "Max", holds: "the row's largest element"},
	{name: "Sum", holds: "the sum of e(x) over the row, which starts from lift or from 0"},
	{name: "SumLow", holds: "the low part of Sum"},
	{name: "Ties", holds: "how many elements equal Max"},
	{name: "Weight", holds: "a sum that involves the gradient, or a factor that an update has computed"},
	{name: "WeightLow", holds: "the low part of Weight"},
	{name: "Inverse", holds: "1/D"},
	{name: "InverseLow", holds: "the low part of Inverse"},
	{name: "Log", holds: "log Σ exp(x − Max); after UpdateShareOut, the gradient at the target class"},
	{name: "Scale", holds: "a factor for the row's results, which the caller sets"},
	{name: "Shift", holds: "what e subtracts from x: Max if that is far from 0, and otherwise 0"},
	{name: "Rounder", holds: "the constant with which e rounds its exponent and scales its result"},
	{name: "Floor", holds: "the x − Shift at which e(x) becomes 0"},
	{name: "NextMax", holds: "Max of the next row, in an overlapped fold"},
	{name: "LastMax", holds: "Max of the previous row, in an overlapped fold"},
	{name: "LostGrad", holds: "the largest 1 + |grad| whose probability is subnormal or 0"},
	{name: "TermSizes", holds: "the sum of the magnitudes of Weight's terms"},
	{name: "Peak", holds: "about the largest magnitude that FoldCentred wrote"},
}

// The reductions. Two of them can use the same slot, because no fold has both.
var (
	maximum         = reduction{slot: slotMax, kind: largest}
	nextMaximum     = reduction{slot: slotNextMax, kind: largest}
	maxCount        = reduction{slot: slotTies, kind: plainSum}
	peak            = reduction{slot: slotPeak, kind: largest}
	lostGrad        = reduction{slot: slotLostGrad, kind: largest}
	sumOfMagnitudes = reduction{slot: slotTermSizes, kind: plainSum}
	weight          = reduction{slot: slotWeight, kind: signedSum}
	sumOfAll        = reduction{slot: slotSum, kind: boundedSum}
	sumOfRest       = reduction{slot: slotSum, kind: positiveSum, inFours: true}
)

// setPair returns the stores of p to the slot and the one after it.
func (s slot) setPair(p pair) []*expr { return []*expr{s.set(p.hi), (s + 1).set(p.lo)} }

// pair returns the pair that is in the slot and the one after it.
func (s slot) pair() pair { return pair{hi: s.get(), lo: (s + 1).get()} }
