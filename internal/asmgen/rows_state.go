package asmgen

// This file lays out the state of a row, and lists the reductions that accumulate into it.

// The slots of a row's state. A blank entry holds the low part of the pair that starts in the slot
// before it. Comments call slotMax just Max, and so on.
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

var slotNames = [slots]string{"Max", "Sum", "SumLow", "Ties", "Weight", "WeightLow", "Inverse", "InverseLow", "Log", "Scale", "Shift", "Rounder", "Floor", "NextMax", "LastMax", "LostGrad", "TermSizes", "Peak"}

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
