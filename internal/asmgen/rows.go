package asmgen

// rows holds the folds and updates of Softmax, LogSoftmax and the cross-entropy losses. Package
// kernel runs them in the right order. For example, a softmax is FoldMax, UpdateBegin, FoldExp,
// UpdateInvert and FoldNormalize.
var rows = family{
	name: "rows",
	folds: []fold{
		{name: "FoldMax", body: foldMax},
		{name: "FoldExp", body: foldExp, prefetches: true},
		{name: "FoldExpDot", body: foldExpDot, prefetches: true, cutOn: []arch{avx512, avx2}},
		{name: "FoldExpTotal", body: foldExpTotal, prefetches: true, cutOn: []arch{avx2}},
		{name: "FoldRest", body: foldRest, prefetches: true, cutOn: []arch{avx2}},
		{name: "FoldDot", body: foldDot, prefetches: true},
		{name: "FoldTotal", body: foldTotal},
		{name: "FoldEntropy", body: foldEntropy},
		{name: "FoldNormalize", body: foldNormalize},
		{name: "FoldShare", body: foldShare},
		{name: "FoldSoftmaxGrad", body: foldSoftmaxGrad},
		{name: "FoldCentred", body: foldCentred},
		{name: "FoldResidual", body: foldResidual},
		{name: "FoldLogShare", body: foldLogShare},
		{name: "FoldScaledLogShare", body: foldScaledLogShare},
		{name: "FoldSpread", body: foldSpread},
	},
	overlapped: []fold{
		{name: "OverlappedSoftmax", body: overlappedSoftmax, prefetches: true},
		{name: "OverlappedLogSoftmax", body: overlappedLogSoftmax, prefetches: true},
	},
	updates: []update{
		{name: "UpdateBegin", body: updateBegin},
		{name: "UpdateBeginRest", body: updateBeginRest},
		{name: "UpdateInvert", body: updateInvert},
		{name: "UpdateDivide", body: updateDivide},
		{name: "UpdateShareOut", body: updateShareOut},
		{name: "UpdateLog", body: updateLog},
		{name: "AdvanceSoftmax", body: advance(updateInvert, updateBegin)},
		{name: "AdvanceLogSoftmax", body: advance(updateLog, updateBeginRest)},
	},
	fusedOps: []fusedOp{
		{name: "ShortSoftmax", steps: []step{
			{update: startMax}, {fold: foldMax}, {update: updateBegin}, {fold: foldExp}, {update: updateInvert}, {fold: foldNormalize},
		}},
		{name: "ShortLogSoftmax", steps: []step{
			{update: startMax}, {fold: foldMax}, {update: updateBeginRest}, {fold: foldRest}, {update: updateLog}, {fold: foldLogShare},
		}},
	},
}
